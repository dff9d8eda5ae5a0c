//! Converting safetensors files, which these tests lay out by hand as its specification says.
#![cfg(feature = "safetensors")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_hdf5::{Archive, Compression, ErrorKind, Options, Tensor, safetensors};

use crate::python::Scratch;

fn file(scratch: &Scratch, header: &str, data: &[u8]) -> PathBuf {
    let (path, header) =
        (scratch.path.with_extension("safetensors"), header.to_owned() + &" ".repeat(header.len().wrapping_neg() % 8));
    std::fs::write(&path, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()).unwrap();
    path
}

#[test]
fn tensors_order_and_metadata_come_back_byte_for_byte() {
    let header = concat!(
        r#"{"__metadata__":{"z":"1","a/b":"é"},"w":{"dtype":"F32","shape":[3,1000000],"data_offsets":[0,12000000]},"#,
        r#""filetype":{"dtype":"I16","shape":[],"data_offsets":[12000000,12000002]},"#,
        r#""a/b":{"dtype":"BF16","shape":[0,2],"data_offsets":[12000002,12000002]},"#,
        r#""fp8":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[12000002,12000004]},"#,
        r#""mask":{"dtype":"BOOL","shape":[2],"data_offsets":[12000004,12000006]}}"#
    );
    let data: Vec<_> = (0..3_000_000).flat_map(|n| (n as f32).to_le_bytes()).chain([7, 0, 56, 64, 1, 0]).collect();
    let scratch = Scratch::new();
    let (original, back) = (file(&scratch, header, &data), scratch.path.with_extension("back"));
    for (compression, name) in [(Compression::None, "None"), (Compression::Gzip(1), "'gzip'")] {
        safetensors::import(&original, &scratch, &Options::new().compression(compression)).unwrap();
        scratch.check(&format!(
            r#"
            assert list(f) == ["w", "$=filetype", "$=a%2Fb", "fp8", "mask"] and f["w"].compression == {name}
            assert dict(f.attrs["$metadata"]) == {{"z": "1", "a/b": "é"}} and f["$=filetype"][()] == 7
            assert (f["w"][:] == np.arange(3e6).reshape(3, -1)).all() and list(f["mask"]) == [True, False]
            "#
        ));
        let tensors: BTreeMap<String, Tensor> = scratch.load();
        assert_eq!(Vec::from_iter(tensors.keys()), ["a/b", "filetype", "fp8", "mask", "w"]);
        assert_eq!(Archive::open(&scratch).unwrap().get::<Vec<bool>>("mask").unwrap(), [true, false]);
        safetensors::export(&scratch, &back, &Options::new()).unwrap();
        assert!(std::fs::read(&back).unwrap() == std::fs::read(&original).unwrap());
    }
}

#[test]
fn empty_metadata_is_not_missing_metadata() {
    for (header, expected) in [(r#"{"__metadata__":{}}"#, Some(vec![])), ("{}", None)] {
        let scratch = Scratch::new();
        safetensors::import(file(&scratch, header, &[]), &scratch, &Options::new()).unwrap();
        assert_eq!(safetensors::metadata(&Archive::open(&scratch).unwrap()).unwrap(), expected);
    }
}

#[test]
fn nested_names_are_joined_by_dots() {
    let scratch = Scratch::written("f['layer/bias'] = np.array([1, 2], '>u2')");
    let output = scratch.path.with_extension("out");
    safetensors::export(&scratch, &output, &Options::new()).unwrap();
    let expected = file(&scratch, r#"{"layer.bias":{"dtype":"U16","shape":[2],"data_offsets":[0,4]}}"#, &[1, 0, 2, 0]);
    assert_eq!(std::fs::read(output).unwrap(), std::fs::read(expected).unwrap());
}

#[test]
fn bad_input_names_the_file_and_the_tensor() {
    for (info, data, cause) in [
        (r#""dtype":"U8","shape":[4],"data_offsets":[0,4]"#, &[1u8, 2][..], "/a: the file is cut short"),
        (r#""dtype":"U8","shape":[1],"data_offsets":[0,1]"#, &[1, 2], "1 bytes follow"),
        (r#""dtype":"U8","shape":[1],"data_offsets":[1,2]"#, &[1, 2], "/a: the data starts at offset 1"),
        (r#""dtype":"F32","shape":[4611686018427387904],"data_offsets":[0,0]"#, &[], "/a: the offsets"),
        (r#""dtype":"F4","shape":[2],"data_offsets":[0,1]"#, &[1], "/a: HDF5 has no type for F4"),
        (r#""dtype":"BOOL","shape":[1],"data_offsets":[0,1]"#, &[2], "/a: expected a bool"),
        (r#"},"a":{"#, &[], "the key `a` is there twice"),
    ] {
        let scratch = Scratch::new();
        let input = file(&scratch, &format!(r#"{{"a":{{{info}}}}}"#), data);
        let error = safetensors::import(&input, &scratch, &Options::new()).unwrap_err();
        assert!(error.to_string().contains(cause) && error.file() == Some(&input), "{error}");
        assert!(!scratch.path.exists());
    }
}

#[test]
fn what_safetensors_cannot_hold_is_an_error() {
    for (script, path) in [
        ("f.attrs['name'] = 'x'", "/name"),
        ("f['a'] = [1]; f['a'].attrs['unit'] = 1", "/a"),
        ("f.create_group('g')", "/g"),
        ("f['a/b'] = 1; f['a.b'] = 2", "/a.b"),
        ("f['c'] = [1j]", "/c"),
    ] {
        let scratch = Scratch::written(script);
        let error = safetensors::export(&scratch, scratch.path.with_extension("out"), &Options::new()).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Unsupported, path));
    }
}
