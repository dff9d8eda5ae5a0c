//! Shogun's files, read and written.
#![cfg(feature = "shogun")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_hdf5::shogun::{self, Era};
use serde_hdf5::{Archive, ErrorKind, Matrix, Options, SparseVector, Value};
use serde_json::{Value as Json, json};
use test_support::python::{self, Scratch};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/shogun")
        .join(name)
}

#[test]
fn parameters_load_into_plain_types() {
    let archive = Archive::open(fixture("v6_1_4_primitives.h5")).unwrap();
    let matrix: Matrix<f64> = archive.get("matrix_float64").unwrap();
    let on_disk = python::run(
        &fixture("v6_1_4_primitives.h5"),
        r#"print(h5py.File(path)["matrix_float64"][:].T.tolist())"#,
    );
    assert_eq!(
        json!([matrix.row(0), matrix.row(1)]),
        on_disk.parse::<Json>().unwrap()
    );
    assert!(
        archive
            .get::<Vec<bool>>("vector_bool")
            .unwrap()
            .contains(&true)
    );

    #[derive(Deserialize)]
    struct Features {
        sparse_feature_matrix: Vec<SparseVector<f64>>,
    }
    let rows = serde_hdf5::from_file::<Features>(fixture("v0_10_0_sparse_features.h5"))
        .unwrap()
        .sparse_feature_matrix;
    assert_eq!(rows.len(), 12);
    for row in rows {
        assert_eq!(row.dim(), 8);
        assert!(!row.values().is_empty());
    }
}

#[test]
fn the_instance_name_selects_a_variant_or_a_registered_type() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Kernel {
        Linear,
        GaussianKernel { width: f64 },
    }
    #[serde_hdf5::object]
    trait Features: std::fmt::Debug {}
    #[derive(Debug, Serialize, Deserialize)]
    struct DenseFeatures<T> {
        feature_matrix: Matrix<T>,
    }
    #[serde_hdf5::object(instances(DenseFeatures<f32>, DenseFeatures<f64>))]
    impl<T: std::fmt::Debug> Features for DenseFeatures<T> {}

    let archive = Archive::open(fixture("v3_2_0_libsvm_gaussian.h5")).unwrap();
    assert_eq!(
        archive.get::<Kernel>("kernel").unwrap(),
        Kernel::GaussianKernel {
            width: archive.get("kernel/width").unwrap()
        }
    );
    let features: Box<dyn Features> = archive.get("kernel/lhs").unwrap();
    assert!(
        features
            .add_the_attribute_serde_hdf5_object_to_this_impl()
            .ends_with("DenseFeatures<f64>")
    );
    assert!(
        archive
            .get::<Option<Box<dyn Features>>>("kernel/rhs")
            .unwrap()
            .is_none()
    );
}

#[test]
fn data_that_was_never_written_is_not_zeros() {
    let path = fixture("v6_1_4_strings_last_empty.h5");
    let error = Archive::open(&path)
        .unwrap()
        .get::<Vec<String>>("vector")
        .unwrap_err();
    assert_eq!(error.path(), "/vector");
    assert!(error.to_string().contains("never wrote them"));
    assert_eq!(
        Archive::open(&path).unwrap().get::<i32>("after").unwrap(),
        42
    );
    assert_eq!(
        Options::new()
            .unwritten_as_zeros(true)
            .open(&path)
            .unwrap()
            .get::<Vec<String>>("vector")
            .unwrap(),
        ["", "", ""]
    );
}

#[test]
fn a_struct_is_written_as_shoguns_reader_wants_it() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Class {
        Node { id: i32 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Bag {
        flag: bool,
        matrix: Matrix<f32>,
        words: Vec<String>,
        num_features: i32,
        rows: Vec<SparseVector<f64>>,
        children: Vec<Option<Class>>,
    }
    let rows = vec![
        SparseVector::new(4, vec![3], vec![0.5]).unwrap(),
        SparseVector::new(4, vec![], vec![]).unwrap(),
    ];
    let matrix = Matrix::new(2, 3, vec![1., 2., 3., 4., 5., 6.]).unwrap();
    let bag = Bag {
        flag: true,
        matrix,
        words: vec!["a\0b".into(), String::new()],
        num_features: 4,
        rows,
        children: vec![Some(Class::Node { id: 1 }), None],
    };
    for (era, members) in [
        (Era::Old, r#"("vec_index", "features_ptr")"#),
        (Era::New, r#"("features_ptr",)"#),
    ] {
        let file = Scratch::new();
        shogun::to_file(&file, &bag, era).unwrap();
        file.check(&format!(
            r#"
            name = f.attrs.get_id("filetype").get_type()
            assert (name.get_size(), name.get_strpad(), name.get_cset()) == (37, h5py.h5t.STR_NULLTERM, h5py.h5t.CSET_ASCII)
            assert f["flag"].dtype == "u1" and f["flag"].shape == () and f["matrix"][:].tolist() == [[1, 4], [2, 5], [3, 6]]
            assert h5py.check_vlen_dtype(f["words"].dtype) == "i1" and f["words"][0].tobytes() == b"a\0b"
            table = f["rows"].id.get_type()
            assert f["rows"].dtype.names == {members} and table.get_size() == 12 and table.get_member_offset(table.get_nmembers() - 1) == 4
            entry = f[f["rows"][0]["features_ptr"]]
            assert entry == f["$rows/y0"] and entry.dtype.itemsize == 16 and entry[0].tolist() == (3, 0.5) and f["$rows/y1"].shape == (0,)
            assert f["children"].attrs["length_y"].dtype == "i4" and f["children/y0"].attrs["instance_name"] == b"Node"
            assert set(f["children/y1"].attrs) == {{"is_sgserializable", "is_null"}} and "is_sparse" in f["$rows"].attrs
            "#
        ));
        assert_eq!(file.load::<Bag>(), bag);
        assert_eq!(
            Archive::edit(&file).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
}

#[test]
fn what_shogun_cannot_hold_is_named() {
    let values = [
        1i128.into(),
        serde_hdf5::Tensor::new([1, 1, 1], vec![1u8])
            .unwrap()
            .into(),
        Value::Unit,
        serde_hdf5::to_value(&json!({"a": 1})).unwrap(),
    ];
    for value in values {
        let file = Scratch::new();
        let error =
            shogun::to_file(&file, &BTreeMap::from([("field", value)]), Era::New).unwrap_err();
        assert_eq!(
            (error.kind(), error.path()),
            (ErrorKind::Unsupported, "/field"),
            "{error}"
        );
        assert!(!file.path.exists());
    }
}

/// Whether a value is the number that the fixtures' JSON has.
fn is_number(value: &Value, expected: &Json) -> bool {
    let float = || serde_hdf5::from_value::<f64>(value).unwrap();
    match (value, expected) {
        (Value::Tensor(long_double), Json::Object(expected)) => {
            let significant = &long_double.as_bytes()[..10];
            let hex: String = significant
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            hex == expected["x87_le_hex"]
        }
        (_, Json::Bool(expected)) => serde_hdf5::from_value::<bool>(value).unwrap() == *expected,
        (_, Json::String(special)) => float().to_string() == special.replace("Infinity", "inf"),
        (Value::F32(_) | Value::F64(_), _) => {
            float().to_bits() == expected.as_f64().unwrap().to_bits()
        }
        _ => {
            let integer: i128 = serde_hdf5::from_value(value).unwrap();
            Some(integer) == expected.as_number().unwrap().as_i128()
        }
    }
}

/// Checks the value at a path against a fixture's JSON, by its type as Shogun spells it.
fn assert_agrees(archive: &Archive, path: &str, ty: &str, expected: &Json) {
    let template = ty
        .strip_suffix('>')
        .and_then(|ty| ty.trim_start_matches("SG").split_once('<'));
    match template {
        Some(("String", "char")) => {
            let bytes: serde_bytes::ByteBuf = archive.get(path).unwrap();
            let latin_1: String = bytes.iter().copied().map(char::from).collect();
            assert_eq!(latin_1, *expected, "{archive:?} {path}");
        }
        Some(("Matrix", element)) => {
            assert_items_agree(archive, path, &format!("Vector<{element}>"), expected)
        }
        Some(("Vector" | "String", element)) => {
            assert_items_agree(archive, path, element, expected)
        }
        Some(("Sparse", element)) => {
            assert_items_agree(
                archive,
                path,
                &format!("Entry<{element}>"),
                &expected["entries"],
            );
        }
        Some((_entry, element)) => {
            assert_agrees(
                archive,
                &format!("{path}/feat_index"),
                "int32",
                &expected[0],
            );
            assert_agrees(archive, &format!("{path}/entry"), element, &expected[1]);
        }
        None if ty == "SGSerializable*" => assert_object_agrees(archive, path, expected),
        None => {
            let value = archive.get(path).unwrap();
            assert!(
                is_number(&value, expected),
                "{archive:?} {path}: {value:?} is not {expected}"
            );
        }
    }
}

fn assert_items_agree(archive: &Archive, path: &str, item_type: &str, expected: &Json) {
    let items = expected.as_array().unwrap();
    let len = archive.entry(path).unwrap().members().unwrap().len();
    // Shogun stores no shape for a matrix that has rows but no columns.
    if len == 0 && items.iter().all(|row| *row == json!([])) {
        return;
    }
    assert_eq!(len, items.len(), "{archive:?} {path}");
    for (index, item) in items.iter().enumerate() {
        assert_agrees(archive, &format!("{path}/{index}"), item_type, item);
    }
}

fn assert_object_agrees(archive: &Archive, path: &str, expected: &Json) {
    if expected.is_null() {
        assert_eq!(
            archive.get::<Value>(path).unwrap(),
            Value::None,
            "{archive:?} {path}"
        );
        return;
    }
    let entry = archive.entry(path).unwrap();
    let parameters = expected["params"].as_object().unwrap();
    assert_eq!(
        entry.members().unwrap().len(),
        parameters.len(),
        "{archive:?} {path}"
    );

    for (name, parameter) in parameters {
        let ty = parameter["type"].as_str().unwrap();
        let value = if ty.contains("Sparse<") && parameter["null_buffer"] == true {
            &json!([{"entries": []}, {"entries": []}])
        } else {
            parameter.get("stored_value").unwrap_or(&parameter["value"])
        };
        assert_agrees(archive, &format!("{path}/{name}"), ty, value);
    }

    // The root has no class in the file.
    if !path.is_empty() {
        let mut class = expected["class"].as_str().unwrap().to_owned();
        if let Some(generic) = expected["generic"].as_str() {
            class += &format!("<{generic}>");
        }
        assert_eq!(entry.type_name(), Some(&*class), "{archive:?} {path}");
    }
}

/// Checks that a fixture loads by default exactly if Shogun wrote all that it declared.
fn assert_loads_unless_data_is_lost(path: &Path, name: &str) {
    let faults = ["last_empty", "null_buffer", "2x4", "sparse_scalar"];
    let loses_data = faults.iter().any(|fault| name.contains(fault));
    match serde_hdf5::from_file::<Value>(path) {
        Ok(_) => assert!(!loses_data, "{name}"),
        Err(error) => assert!(
            loses_data && error.message().contains("never wrote"),
            "{error}"
        ),
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_give_their_values_and_are_written_again() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures/shogun");
    let copies = Scratch::new();
    let mut pairs = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() != "h5" {
            continue;
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        let expected: Json = fs::read_to_string(path.with_extension("json"))
            .unwrap()
            .parse()
            .unwrap();
        assert_loads_unless_data_is_lost(&path, name);

        let archive = Options::new().unwritten_as_zeros(true).open(&path).unwrap();
        if expected["shogun_save_ok"] == false {
            let before = &expected["object"]["params"]["before"]["value"];
            assert_agrees(&archive, "before", "int32", before);
            assert_eq!(
                archive.entry("after").unwrap_err().kind(),
                ErrorKind::NotFound
            );
            continue;
        }
        assert_object_agrees(&archive, "", &expected["object"]);

        // It goes through our own format too, which must lose nothing of it.
        let value: Value = Scratch::saved(&archive.get::<Value>("").unwrap()).load();
        let era = if name.starts_with("v0_") {
            Era::Old
        } else {
            Era::New
        };
        let copy = copies.folder.path().join(name);
        shogun::to_file(&copy, &value, era).unwrap();
        pairs.push((path, copy));
    }

    assert!(pairs.len() >= 40);
    fs::write(&copies, serde_json::to_vec(&pairs).unwrap()).unwrap();
    let report = python::run(
        &copies.path,
        "import compare_shogun; compare_shogun.compare(path)",
    );
    print!("{report}");
}

#[test]
fn a_version_or_a_tie_is_not_dropped() {
    #[derive(Deserialize)]
    struct InPercent {
        rate: f64,
    }
    #[serde_hdf5::storage(version = 2, from = InPercent)]
    #[derive(Serialize, Deserialize)]
    struct Rate {
        rate: f64,
    }
    impl From<InPercent> for Rate {
        fn from(old: InPercent) -> Self {
            let rate = old.rate / 100.0;
            Self { rate }
        }
    }

    let file = Scratch::new();
    let error = shogun::to_file(&file, &Rate { rate: 0.5 }, Era::New).unwrap_err();
    assert!(error.message().contains("version"), "{error}");

    let weights = serde_hdf5::Shared::new(vec![1.0]);
    let tied = BTreeMap::from([("a", weights.clone()), ("b", weights)]);
    let error = shogun::to_file(&file, &tied, Era::New).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Unsupported, "/b"));
    assert!(!file.path.exists());
}
