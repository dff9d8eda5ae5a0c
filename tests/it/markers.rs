//! Markers and masks mean the same wherever an object stands, and other tools' names stay theirs.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{
    Archive, EntryKind, ErrorKind, Layout, Matrix, Options, Shared, SparseVector, Value, hdf5,
};
use serde_json::json;
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    id: u8,
    level: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "a/b")]
    note: Option<u8>,
}

fn readings() -> Vec<Reading> {
    let reading = |id, level, note| Reading { id, level, note };
    vec![reading(1, Some(3), None), reading(2, None, Some(7))]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Step {
    Rest,
    Move(f32),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Branch {
    weight: u8,
    child: Option<Box<Branch>>,
}

#[serde_hdf5::object]
trait Shape: Debug {}

#[derive(Debug, Serialize, Deserialize)]
struct Disc {
    radius: f64,
}

#[serde_hdf5::object]
impl Shape for Disc {}

#[derive(Serialize, Deserialize)]
struct RateInPercent {
    rate: f64,
}

#[serde_hdf5::storage(version = 2, from = RateInPercent)]
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Rate {
    rate: f64,
}

impl From<RateInPercent> for Rate {
    fn from(old: RateInPercent) -> Self {
        let rate = old.rate / 100.0;
        Self { rate }
    }
}

#[track_caller]
fn get<T: DeserializeOwned>(file: &Scratch, path: &str) -> T {
    Archive::open(file).unwrap().get(path).unwrap()
}

fn from_group<T: DeserializeOwned>(file: &Scratch, group: &str, name: &str) -> T {
    let file = file.open_with_libhdf5(hdf5::OpenMode::Read);
    serde_hdf5::from_group(&file.group(group).unwrap(), name).unwrap()
}

/// A file of h5py's into whose root it has copied these objects of `source`.
fn copied(source: &Scratch, paths: &[&str]) -> Scratch {
    Scratch::written(&format!(
        "for name in {paths:?}: f.copy(h5py.File({:?})[name], name.split('/')[-1] or 'root')",
        source.path
    ))
}

#[track_caller]
fn survives_a_copy<T>(layout: Option<Layout>, value: T)
where
    T: Debug + PartialEq + Serialize + DeserializeOwned,
{
    let mut options = Options::new();
    if let Some(layout) = layout {
        options = options.layout("x", layout);
    }
    let ours = Scratch::saved_with(&options, &BTreeMap::from([("x", &value)]));
    let theirs = copied(&ours, &["x"]);
    assert_eq!(get::<T>(&theirs, "x"), value);
    assert_eq!(from_group::<T>(&theirs, "/", "x"), value);
    assert_eq!(get::<Value>(&theirs, "x"), get::<Value>(&ours, "x"));
}

#[test]
fn tables_keep_their_masks_in_another_tools_file() {
    survives_a_copy(Some(Layout::Compound), readings());
    survives_a_copy(Some(Layout::Columns), readings());
    survives_a_copy(None, vec![Some(3), None]);
}

#[test]
fn every_kind_and_form_survives_a_copy_into_another_tools_file() {
    let mut tree = None;
    for weight in 0..70 {
        let child = tree.map(Box::new);
        tree = Some(Branch { weight, child });
    }
    survives_a_copy(None, tree.unwrap());
    survives_a_copy(Some(Layout::Columns), vec![Step::Rest, Step::Move(0.5)]);
    survives_a_copy(Some(Layout::Columns), vec![vec![1], vec![2, 3]]);
    survives_a_copy(None, BTreeMap::from([(1, 2.5)]));
    survives_a_copy(None, Some(None::<u8>));
    survives_a_copy(None, ("pair".to_owned(), 2));
    survives_a_copy(None, "with\0nul".to_owned());
    survives_a_copy(None, Matrix::new(1, 2, vec![1, 2]).unwrap());
    survives_a_copy(None, Rate { rate: 0.5 });
    survives_a_copy(None, Shared::new(vec![1]));
    survives_a_copy(None, BTreeMap::from([("$a/b".to_owned(), 1)]));
    let vector = SparseVector::new(4, vec![2], vec![1.5]).unwrap();
    survives_a_copy(Some(Layout::Packed), vec![vector]);
}

#[test]
fn a_copied_root_keeps_its_order_and_loses_its_filetype() {
    let value = serde_hdf5::to_value(&json!({"z": [1, 2], "filetype": "mine", "a": 1})).unwrap();
    let theirs = copied(&Scratch::saved(&value), &["/"]);
    let loaded: Value = get(&theirs, "root");
    assert_eq!(loaded, value);
    assert!(
        loaded
            .as_struct()
            .unwrap()
            .keys()
            .eq(["z", "filetype", "a"])
    );
}

#[test]
fn markers_written_by_hand_count_without_a_filetype() {
    let file = Scratch::written(
        r#"
        f["table/id"] = [1, 2]; f["table/level"] = [3, 0]; f["table/$some.level"] = [True, False]
        f["table/$=a%2Fb"] = [0, 7]; f["table/$has.$=a%2Fb"] = np.array([0, 1], "u1")
        f["table"].attrs["$rows"] = 2
        f.create_group("shape").attrs.update({"$type": "Disc", "radius": 2.0})
        f.create_group("rate").attrs.update({"$version": 2, "rate": 0.5})
        f["tied/0"] = [1]; f["tied/0"].attrs["$shared"] = True; f["tied/1"] = f["tied/0"]
        "#,
    );
    assert_eq!(get::<Vec<Reading>>(&file, "table"), readings());
    let shape: Box<dyn Shape> = get(&file, "shape");
    assert_eq!(format!("{shape:?}"), "Disc { radius: 2.0 }");
    assert_eq!(get::<Rate>(&file, "rate"), Rate { rate: 0.5 });
    let [first, second]: [Shared<Vec<u8>>; 2] = get(&file, "tied");
    assert!(first.ptr_eq(&second));

    #[derive(Deserialize)]
    struct Columns {
        level: Vec<Option<i32>>,
    }
    assert_eq!(get::<Columns>(&file, "table").level, [Some(3), None]);
}

#[test]
fn a_column_that_is_read_by_itself_obeys_its_mask() {
    let ours = Scratch::saved(&BTreeMap::from([("log", readings())]));
    let theirs = copied(&ours, &["log/level", "log/$some.level"]);
    let levels = vec![Some(3), None];
    assert_eq!(get::<Vec<Option<i32>>>(&ours, "log/level"), levels);
    assert_eq!(
        from_group::<Vec<Option<i32>>>(&ours, "log", "level"),
        levels
    );
    assert_eq!(
        from_group::<Vec<Option<i32>>>(&theirs, "/", "level"),
        levels
    );
    assert_eq!(theirs.load::<serde_json::Value>(), json!({"level": levels}));
    assert_eq!(
        from_group::<Vec<Option<u8>>>(&ours, "log", "a/b"),
        [None, Some(7)]
    );

    let refusal = Archive::edit(&theirs).unwrap().put("level", &[1, 2]);
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_nested_column_that_is_read_by_itself_is_the_sequence_of_its_rows() {
    #[derive(Serialize)]
    struct Row {
        step: Step,
        path: Vec<u8>,
        rate: Rate,
        extra: Option<Vec<u8>>,
    }
    let row = |step, path: &[u8], extra| Row {
        step,
        path: path.to_vec(),
        rate: Rate { rate: 0.5 },
        extra,
    };
    let rows = vec![
        row(Step::Rest, &[1], None),
        row(Step::Move(0.5), &[2, 3], Some(vec![4])),
    ];
    let ours = Scratch::saved_with(&Options::new().layout("", Layout::Columns), &rows);
    let theirs = copied(&ours, &["step", "path", "extra", "$some.extra"]);
    for file in [&ours, &theirs] {
        let steps: Vec<Step> = from_group(file, "/", "step");
        assert_eq!(steps, [Step::Rest, Step::Move(0.5)]);
        let paths: Vec<Vec<u8>> = from_group(file, "/", "path");
        assert_eq!(paths, [vec![1], vec![2, 3]]);
        let extras: Vec<Option<Vec<u8>>> = from_group(file, "/", "extra");
        assert_eq!(extras, [None, Some(vec![4])]);
    }
    let rates: Vec<Rate> = from_group(&ours, "/", "rate");
    assert_eq!(rates, [Rate { rate: 0.5 }, Rate { rate: 0.5 }]);
}

#[test]
fn columns_without_a_length_say_what_to_add() {
    let file = Scratch::written(r#"f["id"] = [1, 2]; f["level"] = [3, 4]"#);
    assert!(file.error::<Vec<Reading>>().message().contains("`$rows`"));
}

#[test]
fn other_tools_conventions_hold_inside_our_files() {
    let file = Scratch::saved(&BTreeMap::from([("epoch", 1)]));
    file.edit(
        r#"
        import anndata, scipy.sparse as sp
        anndata.io.write_elem(f, "X", sp.csr_matrix(np.array([[0, 1.5]])))
        for n in range(11): f[f"list/{n}"] = n
        "#,
    );
    let expected = [SparseVector::new(2, vec![1], vec![1.5]).unwrap()];
    assert_eq!(get::<Vec<SparseVector<f64>>>(&file, "X"), expected);
    let archive = Archive::open(&file).unwrap();
    assert_eq!(archive.entry("X").unwrap().kind(), EntryKind::SparseMatrix);
    assert_eq!(get::<Vec<u8>>(&file, "list"), (0..11).collect::<Vec<_>>());

    let matrix: Value = get(&file, "X");
    let rows: Vec<SparseVector<f64>> = serde_hdf5::from_value(&matrix).unwrap();
    assert_eq!(rows, expected);
}

#[test]
fn a_struct_that_only_looks_like_a_convention_comes_back_as_saved() {
    let lookalike = json!({
        "data": [1.5], "encoding-type": "csr_matrix", "indices": [9], "indptr": [0, 1],
        "shape": "wide",
    });
    survives_a_copy(None, lookalike.clone());
    assert_eq!(
        Scratch::saved(&lookalike).load::<serde_json::Value>(),
        lookalike
    );

    let scalars = Scratch::saved(&json!({"a": 1}));
    assert_eq!(scalars.error::<Vec<u8>>().kind(), ErrorKind::Mismatch);
}

#[test]
fn another_tools_names_may_start_with_a_dollar() {
    let file = Scratch::written(
        r#"
        f.attrs.update({"$version": "1.2", "$kind": "theirs", "$order": "up", "$shared": "no", "$rows": 9})
        f["$ref"] = [1]; f["$=x"] = [2]; f["$some.thing"] = [True]; f["x"] = [3]; f["$has.x"] = "yes"
        f.create_group("page").attrs.update({"$kind": "list", "$form": "text"})
        f["pairs"] = np.array([(1, 2.5)], [("$id", "u1"), ("$some.$id", "f8")])
        "#,
    );
    let expected = json!({
        "$version": "1.2", "$kind": "theirs", "$order": "up", "$shared": "no", "$rows": 9,
        "$ref": [1], "$=x": [2], "$some.thing": [true], "x": [3], "$has.x": "yes",
        "page": {"$kind": "list", "$form": "text"},
        "pairs": [{"$id": 1, "$some.$id": 2.5}],
    });
    assert_eq!(file.load::<serde_json::Value>(), expected);
}

#[test]
fn an_attribute_that_passes_for_a_marker_can_still_be_named() {
    #[derive(Deserialize)]
    struct Document {
        #[serde(rename = "$type")]
        class: String,
        #[serde(rename = "$version")]
        version: u8,
        #[serde(rename = "$id")]
        id: u8,
    }
    let file = Scratch::written(r#"f.attrs.update({"$type": "Note", "$version": 3, "$id": 5})"#);
    let document: Document = file.load();
    assert_eq!(document.class, "Note");
    assert_eq!([document.version, document.id], [3, 5]);
    assert_eq!(get::<String>(&file, "$type"), "Note");
}

#[test]
fn what_cannot_be_read_is_not_called_damaged() {
    let newer = Scratch::saved(&readings());
    newer.edit(r#"f.attrs["$kind"] = "novel""#);
    let crowded = Scratch::written(r#"f["x"] = 1; f.attrs["x"] = 2; f["@x"] = 3"#);
    for file in [newer, crowded] {
        assert_eq!(file.error::<Value>().kind(), ErrorKind::Unsupported);
    }
    let partial = Scratch::written(r#"f.attrs["encoding-type"] = "csr_matrix"; f["data"] = [1]"#);
    assert_eq!(get::<Vec<u8>>(&partial, "data"), [1]);
}
