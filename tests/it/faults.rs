//! The faults that other libraries have had with names, values and files.

use std::collections::BTreeMap;

use half::{bf16, f16};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{Compression, Layout, Options};

use crate::model::{Activation, Layer, convert, model, round_trip};
use crate::python::Scratch;

#[test]
fn keys_never_become_paths_or_markers() {
    let keys = ["m/s", "m", "/top", ".", "..", "", "q\0r", "q", "filetype", "$kind", "$=m", "100%", "%2F/"];
    let map: BTreeMap<String, Vec<f32>> = keys.iter().map(|key| (key.to_string(), vec![key.len() as f32])).collect();
    let file = Scratch::saved(&BTreeMap::from([("map", &map)]));
    file.check(
        r#"assert list(f) == ["map"] and len(f["map"]) == 13 and f["map/100%"][0] == 4 and f["map/$=m%2Fs"][0] == 3"#,
    );
    round_trip(map);
    round_trip(keys.iter().map(|key| (key.to_string(), "serde-hdf5/9".to_string())).collect::<BTreeMap<_, _>>());
}

#[test]
fn order_is_kept() {
    let map = IndexMap::from([
        ("z".to_string(), serde_json::json!([1])),
        ("m".into(), 1.into()),
        ("a".into(), serde_json::json!([2])),
    ]);
    let file = Scratch::saved(&map);
    file.edit(r#"assert list(f) == ["z", "a"]; f.attrs["m"] = 2"#);
    assert!(file.load::<IndexMap<String, serde_json::Value>>().keys().eq(map.keys()));
    round_trip(
        (0..12)
            .map(|n| Layer { activation: Activation::Leaky(n as f32), ..model().layers.remove(0) })
            .collect::<Vec<_>>(),
    );
}

#[test]
fn large_attributes_save() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct M {
        names: Vec<String>,
        bias: Vec<f64>,
    }
    let value = M { names: (0..10_000).map(|n| format!("weight {n}")).collect(), bias: vec![0.5; 10_000] };
    let file = Scratch::saved_with(&Options::new().layout("*", Layout::Attribute), &value);
    file.check(r#"assert len(f.attrs["names"]) == 10000 == len(f.attrs["bias"]) and not list(f)"#);
    assert_eq!(file.load::<M>(), value);
}

#[test]
fn compression_skips_scalars_and_empty_arrays() {
    let value = ("note".to_string(), ndarray::arr0(1f32), ndarray::Array2::<f32>::zeros((0, 3)));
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
    round_trip(("a\0b".to_string(), "a\0".to_string(), '\0', ByteBuf::from([0, 255, 0])));
    round_trip((0..2000).map(|n| format!("{n:04}\0")).collect::<Vec<_>>());
}

#[test]
fn every_kind_of_string_loads() {
    let file = Scratch::written(
        r#"f["a"] = np.array([b"ab", b"c"], "S7"); f["b"] = ["é", "x"]; f.attrs["c"] = np.array([[b"id"]], "S16")"#,
    );
    #[derive(Deserialize)]
    struct Strings {
        a: Vec<String>,
        b: Vec<String>,
        c: String,
    }
    let Strings { a, b, c } = file.load();
    assert_eq!([a, b, vec![c]].concat(), ["ab", "c", "é", "x", "id"]);
}

#[test]
fn bools_are_numpys() {
    Scratch::saved(&vec![true, false])
        .check(r#"assert f["value"].dtype == bool and f["value"][:].tolist() == [True, False]"#);
    assert_eq!(
        Scratch::written(r#"f["b"] = np.array([True, False])"#).load::<BTreeMap<String, Vec<bool>>>()["b"],
        [true, false]
    );
}

#[test]
fn half_floats_are_floats() {
    let value = (vec![bf16::ONE], vec![f16::ONE], f16::ONE);
    Scratch::saved(&value).check(r#"assert f["0"][0] == 1 == f["1"][0] == f.attrs["2"] and f["1"].dtype == "f2""#);
    round_trip(value);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename = "f16")]
    struct LookAlike(f32);
    round_trip(LookAlike(0.1));
}

#[test]
fn read_only_folders_load_and_names_need_not_be_ascii() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    let folder = scratch.folder.path().join("modèle");
    std::fs::create_dir(&folder).unwrap();
    let path = folder.join("重み.h5");
    serde_hdf5::to_file(&path, &7).unwrap();
    assert_eq!(
        std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(),
        ["重み.h5"]
    );
    let set = |path, mode| std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
    set(&path, 0o444);
    set(&folder, 0o555);
    assert_eq!(serde_hdf5::from_file::<i32>(&path).unwrap(), 7);
    set(&folder, 0o755);
}
