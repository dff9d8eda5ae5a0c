//! The faults that other libraries have had with names, values and files.

use std::collections::BTreeMap;
use std::fs;

use half::{bf16, f16};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{Compression, Layout, Options};
use serde_json::json;
use test_support::python::Scratch;

use crate::model::{Activation, Layer, convert, model, round_trip};

#[test]
fn keys_never_become_paths_or_markers() {
    let keys = [
        "m/s", "m", "/top", ".", "..", "", "q\0r", "q", "filetype", "$kind", "$=m", "100%", "%2F/",
    ];
    let mut arrays = BTreeMap::new();
    let mut filetypes = BTreeMap::new();
    for key in keys {
        arrays.insert(key.to_string(), vec![key.len() as f32]);
        filetypes.insert(key.to_string(), "serde-hdf5/9".to_string());
    }
    let file = Scratch::saved(&BTreeMap::from([("map", &arrays)]));
    file.check(
        r#"
        assert list(f) == ["map"]
        assert len(f["map"]) == 13
        assert f["map/100%"][0] == 4
        assert f["map/$=m%2Fs"][0] == 3
        "#,
    );
    round_trip(arrays);
    round_trip(filetypes);
}

#[test]
fn order_is_kept() {
    let map = IndexMap::from([
        ("z".to_string(), json!([1])),
        ("m".into(), json!(1)),
        ("a".into(), json!([2])),
    ]);
    let file = Scratch::saved(&map);
    file.edit(
        r#"
        assert list(f) == ["z", "a"]
        f.attrs["m"] = 2
        "#,
    );
    let loaded: IndexMap<String, serde_json::Value> = file.load();
    assert!(loaded.keys().eq(map.keys()));

    // In the order of their names, the members 10 and 11 would come before 2.
    let layer = |n: u8| Layer {
        activation: Activation::Leaky(n.into()),
        ..model().layers.remove(0)
    };
    round_trip((0..12).map(layer).collect::<Vec<_>>());
}

#[test]
fn large_attributes_save() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Weights {
        names: Vec<String>,
        bias: Vec<f64>,
    }
    let value = Weights {
        names: (0..10_000).map(|n| format!("weight {n}")).collect(),
        bias: vec![0.5; 10_000],
    };
    let file = Scratch::saved_with(&Options::new().layout("*", Layout::Attribute), &value);
    file.check(
        r#"
        assert len(f.attrs["names"]) == 10000
        assert len(f.attrs["bias"]) == 10000
        assert not list(f)
        "#,
    );
    assert_eq!(file.load::<Weights>(), value);
}

#[test]
fn compression_skips_scalars_and_empty_arrays() {
    let value = (
        "note".to_string(),
        ndarray::arr0(1f32),
        ndarray::Array2::<f32>::zeros((0, 3)),
    );
    let file = Scratch::saved_with(&Options::new().compression(Compression::Gzip(4)), &value);
    file.check(r#"assert f["1"].shape == () and f["2"].shape == (0, 3)"#);
    assert_eq!(value, file.load());
}

#[test]
fn none_is_neither_absence_nor_nan() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Defaulted {
        #[serde(default = "three")]
        depth: Option<u8>,
    }
    fn three() -> Option<u8> {
        Some(3)
    }
    round_trip(BTreeMap::from([("base".to_string(), None::<f64>)]));
    round_trip(Some(None::<u8>));
    round_trip(Defaulted { depth: None });
    round_trip(vec![Defaulted { depth: None }]);
    let loaded: Vec<Option<f64>> = convert(vec![Some(1.0), None, Some(f64::NAN)]).unwrap();
    assert!(matches!(loaded[..], [Some(1.0), None, Some(nan)] if nan.is_nan()));
}

#[test]
fn nul_is_never_cut() {
    round_trip((
        "a\0b".to_string(),
        "a\0".to_string(),
        '\0',
        ByteBuf::from([0, 255, 0]),
    ));
    round_trip((0..2000).map(|n| format!("{n:04}\0")).collect::<Vec<_>>());
}

#[test]
fn every_kind_of_string_loads() {
    let file = Scratch::written(
        r#"
        f["a"] = np.array([b"ab", b"c"], "S7")
        f["b"] = ["é", "x"]
        f.attrs["c"] = np.array([[b"id"]], "S16")
        "#,
    );
    #[derive(Deserialize)]
    struct Strings {
        a: Vec<String>,
        b: Vec<String>,
        c: String,
    }
    let Strings { a, b, c } = file.load();
    assert_eq!(a, ["ab", "c"]);
    assert_eq!(b, ["é", "x"]);
    assert_eq!(c, "id");
}

#[test]
fn bools_are_numpys() {
    Scratch::saved(&vec![true, false]).check(
        r#"
        assert f["value"].dtype == bool
        assert f["value"][:].tolist() == [True, False]
        "#,
    );
    let foreign = Scratch::written(r#"f["b"] = np.array([True, False])"#);
    let loaded: BTreeMap<String, Vec<bool>> = foreign.load();
    assert_eq!(loaded["b"], [true, false]);
}

#[test]
fn half_floats_are_floats() {
    let value = (vec![bf16::ONE], vec![f16::ONE], f16::ONE);
    Scratch::saved(&value).check(
        r#"
        assert f["0"][0] == f["1"][0] == f.attrs["2"] == 1
        assert f["1"].dtype == "f2"
        "#,
    );
    round_trip(value);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename = "f16")]
    struct LookAlike(f32);
    round_trip(LookAlike(0.1));
}

#[test]
fn read_only_folders_load_and_names_need_not_be_ascii() {
    let scratch = Scratch::new();
    let folder = scratch.beside("modèle");
    fs::create_dir(&folder).unwrap();
    let path = folder.join("重み.h5");
    serde_hdf5::to_file(&path, &7).unwrap();
    let files = fs::read_dir(&folder).unwrap();
    let names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
    assert_eq!(names, ["重み.h5"]);

    let before = [&path, &folder].map(|path| (path, path.metadata().unwrap().permissions()));
    for (path, permissions) in &before {
        let mut read_only = permissions.clone();
        read_only.set_readonly(true);
        fs::set_permissions(path, read_only).unwrap();
    }
    assert_eq!(serde_hdf5::from_file::<i32>(&path).unwrap(), 7);
    for (path, permissions) in before {
        fs::set_permissions(path, permissions).unwrap();
    }
}
