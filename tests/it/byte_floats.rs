//! The 8-bit floats, and the version of the format that they need.

use std::collections::BTreeMap;

use serde_hdf5::{
    Archive, Compression, ElementType, ErrorKind, Options, Tensor, TensorView, Value,
};
use test_support::python::Scratch;

/// Each type with its name in ml_dtypes, the reference implementation.
const TYPES: [(ElementType, &str); 5] = [
    (ElementType::F8E4M3, "float8_e4m3fn"),
    (ElementType::F8E5M2, "float8_e5m2"),
    (ElementType::F8E4M3Fnuz, "float8_e4m3fnuz"),
    (ElementType::F8E5M2Fnuz, "float8_e5m2fnuz"),
    (ElementType::F8E8M0, "float8_e8m0fnu"),
];

fn every_value(ty: ElementType) -> Tensor {
    Tensor::from_bytes(ty, [16, 16], &Vec::from_iter(0..=u8::MAX)).unwrap()
}

fn weights() -> Tensor {
    Tensor::from_bytes(ElementType::F8E4M3, [2], &[0x38, 0x7E]).unwrap()
}

#[test]
fn every_byte_means_what_it_means_to_ml_dtypes() {
    for (ty, name) in TYPES {
        let narrow = every_value(ty);
        let wide = narrow.clone().into_type(ElementType::F32).unwrap();
        let file = Scratch::saved(&(&narrow, &wide));
        file.check(&format!(
            r#"
            import ml_dtypes
            assert f.attrs["filetype"] == "serde-hdf5/2" and f["0"].dtype.names == ("${ty}",)
            expected = f["0"][:].view(ml_dtypes.{name}).astype("f4")
            np.testing.assert_array_equal(f["1"][:], expected)
            numbers = ~np.isnan(expected)
            assert (np.signbit(f["1"][:]) == np.signbit(expected))[numbers].all()
            "#
        ));
        assert_eq!(file.load::<(Tensor, Tensor)>().0, narrow);

        let narrowed = wide.clone().into_type(ty).unwrap();
        assert_eq!(narrowed.into_type(ElementType::F32).unwrap(), wide);
    }
}

#[test]
fn a_number_that_would_be_rounded_is_refused() {
    for number in [0.3f32, 480.0, f32::INFINITY] {
        let error = Tensor::from(vec![number]).into_type(ElementType::F8E4M3);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Range);
    }
}

#[test]
fn they_come_back_from_every_layout() {
    let large = Tensor::from_bytes(ElementType::F8E5M2, [1 << 20], &vec![0x3C; 1 << 20]).unwrap();
    let scalar = Tensor::from_bytes(ElementType::F8E8M0, [], &[128]).unwrap();
    let optional = (0..100).map(|row| (row % 3 == 0).then(weights));
    let value = (
        large,
        scalar,
        vec![weights(); 100],
        Vec::from_iter(optional),
    );
    for compression in [Compression::None, Compression::Gzip(1)] {
        let file = Scratch::saved_with(&Options::new().compression(compression), &value);
        assert_eq!(value, file.load());

        let copy = Scratch::saved(&file.load::<Value>());
        serde_hdf5::repack(&copy, &copy).unwrap();
        assert_eq!(value, copy.load());
        copy.check("assert f.attrs['filetype'] == 'serde-hdf5/2'");
    }
}

#[test]
fn an_edit_raises_the_version_only_when_it_adds_them() {
    type Edit = fn(&mut Archive) -> serde_hdf5::Result<()>;
    let edits: [(Edit, &str); 4] = [
        (|archive| archive.put("a/b", &Tensor::from(vec![1u8])), "1"),
        (|archive| archive.put("a/b", &weights()), "2"),
        (
            |archive| archive.extend("a/log", [(1, weights()), (2, weights())]),
            "2",
        ),
        (|archive| archive.append("a/layers", &weights()), "2"),
    ];
    let layers = [Tensor::from(vec![1.5]), Tensor::from(vec![2.5, 3.5])];
    let start = BTreeMap::from([("layers", layers)]);
    for (edit, version) in edits {
        let ours = Scratch::saved(&BTreeMap::from([("a", &start)]));
        edit(&mut Archive::edit(&ours).unwrap()).unwrap();
        ours.check(&format!("assert f.attrs['filetype'][-1] == '{version}'"));
        ours.load::<Value>();

        let foreign = Scratch::written("f.attrs['filetype'] = 'other'");
        let mut archive = Archive::edit(&foreign).unwrap();
        archive.put("a", &start).unwrap();
        edit(&mut archive).unwrap();
        archive.close().unwrap();
        foreign.check(&format!(
            "assert f.attrs['filetype'] == 'other' and f['a'].attrs['$filetype'][-1] == '{version}'"
        ));
    }
}

#[test]
fn a_view_saves_as_its_tensor_does() {
    for tensor in [weights(), Tensor::from(vec![0.5f64; 100_000])] {
        let view = TensorView::from(&tensor);
        let saved = serde_hdf5::to_vec(&view).unwrap();
        assert!(saved == serde_hdf5::to_vec(&tensor).unwrap());
        assert!(bincode::serialize(&view).unwrap() == bincode::serialize(&tensor).unwrap());
    }
    let too_few = TensorView::new(&[2, 2], &[1, 2, 3]).unwrap_err();
    assert_eq!(
        too_few.message(),
        "a tensor of shape [2, 2] cannot be made of 3 elements of i32"
    );
    let no_bool = TensorView::from_bytes(ElementType::Bool, &[1], &[2]).unwrap_err();
    assert_eq!(no_bool.message(), "expected a bool, found the byte 2");
}
