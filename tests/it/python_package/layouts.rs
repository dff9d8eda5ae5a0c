//! What Python users plausibly save loads into derived types. `tests/python_layouts.py` has the values.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use serde_hdf5::{Matrix, Shared, SparseVector};
use test_support::python;

use super::types::{Command, Kernel, Shape, Step};

/// How often the long form of a list repeats the short one.
const LONG: usize = 100;

/// The bytes of each file by its name. One Python process writes them all.
static FILES: LazyLock<HashMap<String, Vec<u8>>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let script = "import python_layouts; python_layouts.save_all(path)";
    python::run(folder.path(), script);

    let mut files = HashMap::new();
    for entry in fs::read_dir(folder.path()).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        files.insert(name.to_owned(), fs::read(&path).unwrap());
    }
    files
});

#[track_caller]
fn load<T: DeserializeOwned>(name: &str) -> T {
    serde_hdf5::from_slice(&FILES[name]).unwrap()
}

#[track_caller]
fn assert_loads<T: DeserializeOwned + PartialEq + Debug>(name: &str, expected: T) {
    assert_eq!(load::<T>(name), expected);
}

/// Checks a list in its short and its long form, which are stored differently.
#[track_caller]
fn assert_lists_load<T: DeserializeOwned + PartialEq + Debug + Clone>(name: &str, items: Vec<T>) {
    let long = vec![items.clone(); LONG].concat();
    assert_loads(name, (items, long));
}

fn steps() -> Vec<Step> {
    let step = |epoch, loss, note: Option<&str>| Step {
        epoch,
        loss,
        note: note.map(String::from),
    };
    vec![
        step(0, Some(1.0), None),
        step(1, Some(0.5), Some("é")),
        step(2, None, None),
    ]
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
enum Activation {
    Relu,
    Tanh,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Point {
    x: i32,
    y: f64,
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn an_int_loads_into_any_type_that_holds_it() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Scalars {
        small: u8,
        count: usize,
        rate: f64,
        large: u64,
        huge: i128,
        flag: bool,
    }
    let expected = Scalars {
        small: 200,
        count: 7,
        rate: 1.0,
        large: u64::MAX,
        huge: -(1 << 100),
        flag: true,
    };
    assert_loads("scalars", expected);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn numpy_scalars() {
    assert_loads("numpy_scalars", (3u8, 0.1f32, true, 'a', 5u16, (1.0, 2.0)));
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn text_and_bytes() {
    let expected = (
        String::new(),
        "é".to_string(),
        "a\0b".to_string(),
        ByteBuf::from([0, 255]),
        'x',
        PathBuf::from("/a/b"),
    );
    assert_loads("text", expected);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn dicts_with_missing_keys() {
    assert_lists_load("dicts", steps());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn dicts_whose_keys_differ_in_order() {
    assert_lists_load("shuffled_dicts", steps());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn dataclasses_with_optional_fields() {
    assert_lists_load("dataclasses", steps());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn data_frames_and_tables() {
    assert_loads("frame", steps());
    assert_loads("indexed_frame", steps());
    assert_loads("table", steps());
    assert_loads("empty_frame", Vec::<Step>::new());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn nullable_categorical_and_ragged_columns() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Row {
        id: Option<u64>,
        seen: Option<bool>,
        activation: Option<Activation>,
        name: Option<String>,
        tokens: Vec<u16>,
    }
    let first = Row {
        id: Some(u64::MAX),
        seen: None,
        activation: Some(Activation::Tanh),
        name: Some("a".into()),
        tokens: vec![1, 2],
    };
    let second = Row {
        id: None,
        seen: Some(true),
        activation: None,
        name: None,
        tokens: vec![],
    };
    assert_loads("typed_frame", vec![first, second]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn structured_arrays_and_named_tuples() {
    for name in ["structured", "named_tuples"] {
        assert_loads(name, vec![Point { x: 1, y: 2.5 }, Point { x: 3, y: 4.5 }]);
    }
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_dict_of_arrays_is_a_struct_of_vectors() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Points {
        x: Vec<u8>,
        y: Vec<f32>,
    }
    let expected = Points {
        x: vec![1, 3],
        y: vec![2.5, 4.5],
    };
    assert_loads("columns", expected);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn ragged_lists() {
    for name in ["ragged", "ragged_arrays"] {
        assert_lists_load(name, vec![vec![1u32], vec![], vec![2, 3]]);
    }
    let words = vec![strings(&["a"]), vec![], strings(&["b", "c"])];
    assert_lists_load("ragged_text", words);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn options() {
    assert_lists_load("options", vec![Some(1u8), None, Some(3)]);
    assert_lists_load("nested_options", vec![None, Some(None), Some(Some(3u8))]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn tuples() {
    assert_lists_load("tuples", vec![('a', 1u8, 0.5f32), ('b', 2, 1.0)]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn keys_that_are_not_text() {
    assert_loads("integer_keys", HashMap::from([(3i8, 'c'), (-1, 'a')]));
    let by_tuple = BTreeMap::from([((1u8, 'a'), vec![0.5]), ((2, 'b'), vec![])]);
    assert_loads("tuple_keys", by_tuple);
    assert_loads("enum_keys", BTreeMap::from([(Activation::Tanh, 1)]));
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_large_dict() {
    let entries = (0..1000).map(|number| (format!("word {number}"), number));
    assert_loads("many_keys", entries.collect::<HashMap<String, usize>>());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn keys_that_hdf5_cannot_hold() {
    let keys = strings(&["a/b", "", ".", "$kind", "filetype", "\0"]);
    let mut expected: BTreeMap<String, u8> = keys.into_iter().zip(1..).collect();
    assert_loads("odd_names", expected.clone());
    expected.insert("k".repeat(70_000), 7);
    assert_loads("odd_keys", expected);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn empty_collections() {
    let expected = (
        Vec::<Step>::new(),
        Vec::<String>::new(),
        BTreeMap::<u8, Step>::new(),
        Matrix::<f32>::new(0, 3, vec![]).unwrap(),
        Vec::<Vec<bool>>::new(),
        (),
    );
    assert_loads("empty", expected);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn two_axes_in_any_order_load_into_any_matrix() {
    let matrix = Matrix::new(2, 3, vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
    assert_loads("grids", vec![matrix; 6]);
    assert_loads("grids", vec![vec![vec![0u8, 1, 2], vec![3, 4, 5]]; 6]);
    assert_loads("grids", vec![ndarray::arr2(&[[0, 1, 2], [3, 4, 5]]); 6]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn arrays_of_strings() {
    let flat = strings(&["a", "é"]);
    let nested = vec![strings(&["a"]), strings(&["é"])];
    assert_loads("string_arrays", (flat.clone(), flat, nested));
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn dataclasses_with_matrices_and_enums() {
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    struct Layer {
        weights: Matrix<i32>,
        activation: Activation,
    }
    let wide = Layer {
        weights: Matrix::new(2, 3, vec![0, 1, 2, 3, 4, 5]).unwrap(),
        activation: Activation::Relu,
    };
    let tall = Layer {
        weights: Matrix::new(3, 2, vec![0, 3, 1, 4, 2, 5]).unwrap(),
        activation: Activation::Tanh,
    };
    assert_lists_load("layers", vec![wide, tall]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn variants() {
    let commands = vec![
        Command::Stop,
        Command::Scale(2.0),
        Command::Swap(1, "a".into()),
        Command::Move { x: 1, y: -1 },
    ];
    assert_lists_load("variants", commands);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn trait_objects() {
    let [short, long]: [Vec<Box<dyn Kernel>>; 2] = load("trait_objects");
    assert_eq!(long.len(), 2 * LONG);
    for pair in short.chunks(2).chain(long.chunks(2)) {
        assert_eq!(format!("{pair:?}"), "[Gaussian { width: 2.0 }, Linear]");
    }
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_value_without_a_version_is_upgraded() {
    let shape = |inputs, outputs| Shape { inputs, outputs };
    assert_lists_load("versions", vec![shape(3, 3), shape(1, 2)]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn shared_values_are_tied() {
    let [short, long]: [Vec<Shared<Vec<f64>>>; 2] = load("shared");
    short[0].write()[0] = 5.0;
    let firsts: Vec<f64> = short.iter().chain(&long).map(|v| v.read()[0]).collect();
    assert_eq!(firsts, [5.0, 5.0, 1.0].repeat(LONG + 1));
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn sparse_matrices_load_as_sparse_vectors() {
    let rows = vec![
        SparseVector::new(4, vec![1, 3], vec![1.0, 2.0]).unwrap(),
        SparseVector::new(4, vec![2], vec![0.75]).unwrap(),
    ];
    assert_loads("sparse", vec![rows; 4]);
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn sets() {
    assert_loads("sets", BTreeSet::from([1u8, 2, 3]));
}
