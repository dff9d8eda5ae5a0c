//! Rows of derived types.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{
    Archive, Compression, ErrorKind, Layout, Matrix, Options, Shared, SparseVector, Tensor, Value,
};
use test_support::python::Scratch;

use super::{appended, assert_logs, create, edit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row<T> {
    step: u32,
    value: T,
}

fn rows<T>(values: impl IntoIterator<Item = T>) -> Vec<Row<T>> {
    let numbered = (0..).zip(values);
    numbered.map(|(step, value)| Row { step, value }).collect()
}

/// Checks the values as rows of their own, and as a field.
#[track_caller]
fn assert_logs_anywhere<T>(values: &[T])
where
    T: Clone + Debug + PartialEq + Serialize + DeserializeOwned,
{
    assert_logs(values);
    assert_logs(&rows(values.to_vec()));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Event {
    Start,
    Loss(f32),
    Eval { accuracy: Option<f64>, set: String },
    Pair(u8, String),
    Stop,
}

fn events() -> Vec<Event> {
    let eval = |accuracy| Event::Eval {
        accuracy,
        set: "test".into(),
    };
    vec![
        Event::Start,
        Event::Loss(0.5),
        eval(None),
        Event::Pair(1, "one".into()),
        eval(Some(0.75)),
        Event::Loss(0.25),
        Event::Stop,
    ]
}

#[test]
fn enums_with_data_are_tags_and_a_column_for_each_variant() {
    assert_logs_anywhere(&events());
    let optional = events()
        .into_iter()
        .map(|event| (event != Event::Stop).then_some(event));
    assert_logs_anywhere(&Vec::from_iter([None].into_iter().chain(optional)));

    appended(&rows(events())).check(
        r#"
        value = f["log/value"]
        assert value.attrs["$kind"] == "enum"
        assert list(value["$tag"].asstr()) == ["Start", "Loss", "Eval", "Pair", "Eval", "Loss", "Stop"]
        assert list(value["Loss"]) == [0.5, 0.25]
        assert list(value["Eval/$some.accuracy"]) == [False, True]
        "#,
    );
}

#[test]
fn tagged_enums_may_give_one_field_several_types() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal {
        Step { value: u64 },
        Loss { value: f64 },
        Note { value: String },
    }
    assert_logs_anywhere(&[
        Internal::Step { value: 3 },
        Internal::Loss { value: 0.5 },
        Internal::Step { value: 4 },
        Internal::Note { value: "a".into() },
        Internal::Loss { value: 2.0 },
    ]);

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind", content = "content")]
    enum Adjacent {
        Losses(Vec<f32>),
        Note(String),
        Stop,
    }
    assert_logs_anywhere(&[
        Adjacent::Stop,
        Adjacent::Losses(vec![0.5]),
        Adjacent::Note("a".into()),
    ]);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Step { value: u64 },
    Loss { value: Option<f64> },
    Note { value: Option<String> },
}

fn tagged() -> [Tagged; 5] {
    [
        Tagged::Step { value: 3 },
        Tagged::Loss { value: None },
        Tagged::Note { value: None },
        Tagged::Loss { value: Some(0.5) },
        Tagged::Note {
            value: Some("a".into()),
        },
    ]
}

#[test]
fn an_integer_of_a_users_type_stays_one() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        step: u32,
        #[serde(flatten)]
        event: Tagged,
    }
    assert_logs(&tagged().map(|event| Flat { step: 0, event }));
    assert_logs(&tagged().map(|event| BTreeMap::from([("event".to_owned(), event)])));

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Whole(i64),
        Fraction(f64),
    }
    assert_logs(&rows([
        Number::Whole(1),
        Number::Fraction(0.5),
        Number::Fraction(2.0),
        Number::Whole(-1),
    ]));

    // These rows are read back from the file, which does not show their type.
    let mut log = vec![Some(tagged().to_vec()); 64];
    let file = Scratch::saved(&BTreeMap::from([("log", &log)]));
    let mut archive = edit(&file);
    log.push(None);
    archive.append("log", &log[64]).unwrap();
    assert_eq!(archive.get::<Vec<Option<Vec<Tagged>>>>("log").unwrap(), log);

    let source = Archive::open(Scratch::saved(&tagged().to_vec())).unwrap();
    archive
        .append_table("table", &source.entry("").unwrap().table(..).unwrap())
        .unwrap();
    assert_eq!(archive.get::<Vec<Tagged>>("table").unwrap(), tagged());
}

#[test]
fn a_string_that_is_no_tag_lets_no_other_type_in() {
    #[derive(Serialize)]
    struct Named<T> {
        name: &'static str,
        loss: T,
    }
    let file = appended(&[Named {
        name: "a",
        loss: 0.5f64,
    }]);
    let mut archive = edit(&file);
    let error = archive
        .append(
            "log",
            &Named {
                name: "b",
                loss: "low",
            },
        )
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Mismatch, "/log/loss")
    );
    archive
        .append(
            "log",
            &Named {
                name: "c",
                loss: 0.25f32,
            },
        )
        .unwrap();
    archive.truncate("log", 0).unwrap();
    archive
        .append(
            "log",
            &Named {
                name: "d",
                loss: 0.5f32,
            },
        )
        .unwrap();
    archive
        .append(
            "log",
            &Named {
                name: "e",
                loss: 0.1f64,
            },
        )
        .unwrap();
    archive.close().unwrap();
    file.check("assert list(f['log/loss']) == [0.5, 0.1]");
}

#[test]
fn a_log_that_we_start_in_another_tools_file_is_ours() {
    let file = Scratch::written("f['theirs'] = [1]");
    let mut archive = edit(&file);
    let log = [Some(vec![1]), Some(vec![2, 3]), None];
    for row in &log {
        archive.append("log", row).unwrap();
    }
    assert_eq!(archive.get::<Vec<Option<Vec<i32>>>>("log").unwrap(), log);
}

#[test]
fn groups_that_become_columns_keep_their_compression_and_attributes() {
    let log = rows(vec![vec![0.5f32; 2000]; 65]);
    let gzip = Options::new().compression(Compression::Gzip(3));
    let file = Scratch::saved_with(&gzip, &BTreeMap::from([("log", &log[..64])]));
    file.edit("f['log'].attrs['unit'] = 'nats'");
    edit(&file).append("log", &log[64]).unwrap();
    assert_eq!(edit(&file).get::<Vec<Row<Vec<f32>>>>("log").unwrap(), log);
    file.check(
        "assert f['log/value/items'].compression_opts == 3 and f['log'].attrs['unit'] == 'nats'",
    );
}

#[test]
fn a_variant_cannot_gain_or_lose_its_data() {
    #[derive(Serialize)]
    enum Changed {
        Start(u8),
        Loss,
    }
    let file = appended(&events());
    let mut archive = edit(&file);
    for (row, cause) in [
        (Changed::Start(1), "`Start` has no data"),
        (Changed::Loss, "`Loss` has data"),
    ] {
        let error = archive.append("log", &row).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);
        assert!(error.message().ends_with(cause), "{error}");
    }
    assert_eq!(archive.get::<Vec<Event>>("log").unwrap(), events());
}

#[test]
fn anything_can_be_optional() {
    assert_logs_anywhere(&[Some(0.5f32), None, Some(1.5)]);
    assert_logs_anywhere(&[Some(vec![1u8, 2]), None, Some(vec![]), Some(vec![3]), None]);
    assert_logs_anywhere(&[None, Some([1i16, 2]), None, Some([3, 4])]);
    assert_logs_anywhere(&[Some(Some(1u8)), None, Some(None), Some(Some(2))]);
    assert_logs_anywhere(&[None, Some(()), None]);
    assert_logs_anywhere(&[
        Some(Row {
            step: 1,
            value: 'a',
        }),
        None,
    ]);

    appended(&rows([Some(vec![1u8, 2]), None, Some(vec![3])])).check(
        r#"
        assert list(f["log/$some.value"]) == [True, False, True]
        assert list(f["log/value/offsets"]) == [0, 2, 3] and list(f["log/value/items"]) == [1, 2, 3]
        "#,
    );
}

fn image(height: usize, width: usize) -> Matrix<u8> {
    Matrix::new(
        height,
        width,
        (0..height * width).map(|n| n as u8).collect(),
    )
    .unwrap()
}

#[test]
fn arrays_may_differ_in_shape() {
    let images = [
        image(2, 2),
        image(2, 2),
        image(1, 3),
        image(0, 0),
        image(2, 2),
    ];
    assert_logs_anywhere(&images);
    assert_logs_anywhere(
        &images
            .clone()
            .map(|image| (image.as_slice().len() != 3).then_some(image)),
    );
    assert_logs_anywhere(&[
        vec![vec![1, 2]],
        vec![vec![3, 4]],
        vec![vec![5]],
        vec![],
        vec![vec![], vec![6]],
    ]);
    assert_logs_anywhere(&[vec!["a".to_owned()], vec!["b".into()], vec![]]);

    appended(&images[..2]).check("assert f['log'].shape == (2, 2, 2)");
    appended(&images[..3]).check(
        r#"
        assert f["log/shape"][:].tolist() == [[2, 2], [2, 2], [1, 3]]
        assert list(f["log/data/offsets"]) == [0, 4, 8, 11]
        "#,
    );
}

#[test]
fn a_tensor_that_is_not_exact_in_the_earlier_type_keeps_its_own() {
    assert_logs_anywhere(&[
        Tensor::new([2], vec![1u8, 2]).unwrap(),
        Tensor::new([2], vec![0.5f32, 1.0]).unwrap(),
        Tensor::new([1, 1], vec![-1i64]).unwrap(),
        Tensor::new([3], vec![1u8, 2, 3]).unwrap(),
    ]);
}

#[test]
fn strings_maps_and_sparse_vectors_of_any_kind_are_taken() {
    assert_logs_anywhere(&["a", "b\0c", "", "d"].map(String::from));
    assert_logs_anywhere(&[
        BTreeMap::new(),
        BTreeMap::from([(1, 2)]),
        BTreeMap::from([(3, 4), (5, 6)]),
    ]);

    let vector = |dim, indices: &[usize]| {
        SparseVector::new(dim, indices.to_vec(), vec![0.5f32; indices.len()]).unwrap()
    };
    let vectors = [
        vector(5, &[1, 3]),
        vector(5, &[]),
        vector(9, &[8]),
        vector(5, &[0]),
    ];
    assert_logs_anywhere(&vectors);
    appended(&vectors).check(
        r#"
        log = f["log"]
        assert list(log.attrs["shape"]) == [4, 9] and list(log["$dim"]) == [5, 5, 9, 5]
        assert list(log["indptr"]) == [0, 2, 2, 3, 4] and list(log["indices"]) == [1, 3, 8, 0]
        "#,
    );

    let file = Scratch::saved(&BTreeMap::from([("log", &vectors[..2])]));
    let mut archive = edit(&file);
    archive.extend("log", &vectors[2..]).unwrap();
    assert_eq!(
        archive.get::<Vec<SparseVector<f32>>>("log").unwrap(),
        vectors
    );
}

#[test]
fn maps_with_ever_new_keys_stop_making_columns() {
    let map = |row: usize| BTreeMap::from_iter((0..200).map(|n| (format!("{row}.{n}"), n)));
    let maps: Vec<_> = (0..12).map(map).collect();
    let file = appended(&maps);
    assert_eq!(
        file.load::<BTreeMap<String, Vec<BTreeMap<String, i32>>>>()["log"],
        maps
    );
    file.check("assert f['log/1'].attrs['$kind'] == 'map' and len(f['log/1/keys']) == 1400");
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf(f32),
    Split(Box<Tree>, Box<Tree>),
}

fn tree(depth: usize) -> Tree {
    match depth {
        0 => Tree::Leaf(0.5),
        _ => Tree::Split(Box::new(tree(depth - 1)), Box::new(tree(depth / 2))),
    }
}

#[test]
fn a_deep_tree_is_one_table_of_its_nodes() {
    assert_logs_anywhere(&[0, 1, 7, 2, 6].map(tree));
    let objects = appended(&[tree(30), tree(31)]).objects();
    assert!(objects < 30, "{objects}");

    let forest = Vec::from_iter((0..60).map(|number| tree(if number % 20 == 19 { 1 } else { 6 })));
    assert_eq!(
        edit(&appended(&forest)).get::<Vec<Tree>>("log").unwrap(),
        forest
    );
}

#[serde_hdf5::object]
trait Schedule {
    fn rate(&self) -> f64;
}

#[derive(Serialize, Deserialize)]
struct Constant(f64);

#[derive(Serialize, Deserialize)]
struct Cosine {
    peak: f64,
}

#[serde_hdf5::object]
impl Schedule for Constant {
    fn rate(&self) -> f64 {
        self.0
    }
}

#[serde_hdf5::object]
impl Schedule for Cosine {
    fn rate(&self) -> f64 {
        -self.peak
    }
}

#[test]
fn trait_objects_get_a_part_for_each_type() {
    let schedules: Vec<Box<dyn Schedule>> = vec![
        Box::new(Constant(1.0)),
        Box::new(Cosine { peak: 2.0 }),
        Box::new(Constant(3.0)),
    ];
    let file = appended(&schedules);
    let mut archive = edit(&file);
    archive.extend("log", &schedules).unwrap();
    archive.truncate("log", 5).unwrap();
    let error = archive.append("log", &3.5).unwrap_err();
    assert_eq!(
        error.message(),
        "expected a trait object, as in the earlier rows, found a number"
    );

    let loaded: Vec<Box<dyn Schedule>> = archive.get("log").unwrap();
    let rates: Vec<_> = loaded.iter().map(|schedule| schedule.rate()).collect();
    assert_eq!(rates, [1.0, -2.0, 3.0, 1.0, -2.0]);
    archive.close().unwrap();
    file.check(
        r#"
        log = f["log"]
        assert list(log["$tag"]) == [0, 1, 0, 0, 1]
        assert log["0"].attrs["$type"] == "Constant" and list(log["0"]) == [1, 3, 1]
        assert log["1"].attrs["$type"] == "Cosine" and list(log["1/peak"]) == [2, 2]
        "#,
    );
}

#[test]
fn values_are_tied_within_one_call_and_each_call_stores_them_as_they_are_then() {
    type Weights = Shared<Vec<f32>>;
    let weights = Weights::new(vec![1.0]);
    let file = Scratch::new();
    let mut archive = create(&file);
    for _ in 0..2 {
        archive.extend("log", [(&weights, &weights); 2]).unwrap();
        weights.write().push(2.0);
    }
    archive
        .append("log", &(Weights::new(vec![]), &weights))
        .unwrap();

    let log: Vec<(Weights, Weights)> = archive.get("log").unwrap();
    let lens: Vec<_> = log.iter().map(|(_, last)| last.read().len()).collect();
    assert_eq!(lens, [1, 1, 2, 2, 3]);
    assert!(Shared::ptr_eq(&log[0].0, &log[1].1) && Shared::ptr_eq(&log[2].1, &log[3].0));
}

#[test]
fn a_table_of_compounds_becomes_columns() {
    let mut log = rows([(); 3].map(|()| None));
    let options = Options::new().layout("log", Layout::Compound);
    let file = Scratch::saved_with(&options, &BTreeMap::from([("log", &log)]));
    let mut archive = edit(&file);
    archive.truncate("log", 2).unwrap();
    log[2].value = Some(0.1f32);
    archive.append("log", &log[2]).unwrap();
    assert_eq!(archive.get::<Vec<Row<Option<f32>>>>("log").unwrap(), log);
    archive.close().unwrap();
    file.check("assert list(f['log/step']) == [0, 1, 2] and f['log/value'].dtype == 'f4'");
}

#[test]
fn a_saved_table_that_is_cut_is_stored_as_before() {
    let log = rows(events().into_iter().cycle().take(3000));
    let file = Scratch::saved(&BTreeMap::from([("log", &log)]));
    edit(&file).truncate("log", 2000).unwrap();
    assert_eq!(
        file.load::<BTreeMap<String, Vec<Row<Event>>>>()["log"],
        log[..2000]
    );
    file.check(
        r#"
        assert f["log/step"].chunks is None and list(f["log/step"]) == list(range(2000))
        assert h5py.check_enum_dtype(f["log/value/$tag"].dtype)["Stop"] == 4
        "#,
    );
}

#[test]
fn the_whole_file_can_change_its_form() {
    let mut log: Vec<_> = rows([1u8, 2]).into_iter().map(Some).collect();
    let file = Scratch::saved(&log);
    log.extend([None, Some(Row { step: 7, value: 3 })]);
    edit(&file).extend("", &log[2..]).unwrap();
    assert_eq!(file.load::<Vec<Option<Row<u8>>>>(), log);

    let images = vec![image(1, 2); 70];
    let file = Scratch::saved(&images[..2]);
    edit(&file).extend("", &images[2..]).unwrap();
    assert_eq!(file.load::<Vec<Matrix<u8>>>(), images);
    file.check("assert f['value'].shape == (70, 1, 2)");
}

type Rich = (Event, Vec<f32>, [u8; 2]);

fn rich_rows(len: usize) -> Vec<Row<Rich>> {
    let events = events().into_iter().cycle().enumerate().take(len);
    rows(events.map(|(n, event)| (event, vec![0.5; n % 3], [n as u8; 2])))
}

#[test]
fn a_short_sequence_that_grows_ends_up_as_columns() {
    let log = rich_rows(200);
    let file = Scratch::saved(&BTreeMap::from([("log", &log[..2])]));
    let mut archive = edit(&file);
    archive.extend("log", &log[2..64]).unwrap();
    assert!(archive.entry("log/63").unwrap().raw().unwrap().is_some());
    for row in &log[64..] {
        archive.append("log", row).unwrap();
    }
    assert_eq!(archive.get::<Vec<Row<Rich>>>("log").unwrap(), log);
    archive.close().unwrap();
    file.check(
        r#"
        assert list(f["log/step"]) == list(range(200))
        assert f["log/value/0"].attrs["$kind"] == "enum" and f["log/value/2"].shape == (200, 2)
        "#,
    );
}

#[test]
fn a_table_is_appended_as_its_rows_would_be() {
    let log = rich_rows(200);
    let source = Scratch::saved(&log);
    let source = Archive::open(&source).unwrap();
    let table = |rows: Range<usize>| source.entry("").unwrap().table(rows).unwrap();
    for saved in [0, 2, 100] {
        let file = Scratch::saved(&BTreeMap::from([("log", &log[..saved])]));
        let mut archive = edit(&file);
        archive.append_table("log", &table(saved..150)).unwrap();
        archive.append_table("log", &table(150..150)).unwrap();
        archive.extend("log", &log[150..]).unwrap();
        assert_eq!(archive.get::<Vec<Row<Rich>>>("log").unwrap(), log);
        archive.close().unwrap();
        file.check("assert list(f['log/step']) == list(range(200)) and 'Loss' in f['log/value/0']");
    }
}

#[test]
fn a_sequence_stays_groups_if_it_is_heavy_or_tied_or_if_that_is_asked_for() {
    #[track_caller]
    fn assert_stays_groups<T: Serialize>(options: Options, first: T, later: impl Serialize) {
        let file = Scratch::saved(&BTreeMap::from([("log", vec![first])]));
        let mut archive = options.sync(false).edit(&file).unwrap();
        archive.extend("log", [&later; 70]).unwrap();
        archive.close().unwrap();
        file.check("assert len(f['log']) == 71");
    }
    let row = |len: usize| Row {
        step: 0,
        value: vec![0u8; len],
    };
    assert_stays_groups(Options::new(), row(1 << 20), row(1));
    assert_stays_groups(Options::new().layout("log", Layout::Groups), row(1), row(1));
    let shared = Shared::new(vec![1u8]);
    assert_stays_groups(Options::new(), (&shared, &shared), (&shared, &shared));
}

#[test]
fn a_row_of_another_kind_is_refused() {
    let log = rich_rows(3);
    let file = appended(&log);
    let mut archive = Archive::edit(&file).unwrap();
    let step = |step: Value| Value::Struct([("step".to_owned(), step)].into_iter().collect());
    let misfits = [
        (
            Value::from(3.5),
            "/log",
            "a struct or a map, as in the earlier rows, found a number",
        ),
        (
            Value::Unit,
            "/log",
            "a struct, as in the earlier rows, found a unit",
        ),
        (
            step("three".into()),
            "/log/step",
            "a number, as in the earlier rows, found a string",
        ),
        (
            step(true.into()),
            "/log/step",
            "a number, as in the earlier rows, found a bool",
        ),
    ];
    for (misfit, path, cause) in misfits {
        let error = archive.append("log", &misfit).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Mismatch, path));
        assert_eq!(error.message(), format!("expected {cause}"));
    }
    assert_eq!(archive.get::<Vec<Row<Rich>>>("log").unwrap(), log);
}
