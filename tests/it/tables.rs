//! Tables as columns: `Table`, one column by its path, and `gather`.

use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::table::{Buffers, Field, Table, Variant};
use serde_hdf5::{
    Archive, Compression, ElementType, ErrorKind, Layout, Matrix, Options, Region, Shared,
    SparseVector, Tensor, Value, from_slice, to_vec,
};
use test_support::allocator::peak_during;
use test_support::io_counts::IoCounts;
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    epoch: u32,
    loss: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    split: Split,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Split {
    Train,
    Unused,
    Test,
}

fn step(n: u32) -> Step {
    Step {
        epoch: n,
        loss: (n % 3 != 1).then(|| f64::from(n) / 4.0),
        note: n.is_multiple_of(4).then(|| format!("né {n}")),
        split: [Split::Test, Split::Train][n as usize % 2],
    }
}

fn steps(len: u32) -> Vec<Step> {
    (0..len).map(step).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Action {
    Wait,
    Move { x: f32, y: f32 },
    Say(String),
    Pair(u8, bool),
}

#[serde_hdf5::storage(version = 2, from = Step)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Epoch {
    number: u32,
}

impl From<Step> for Epoch {
    fn from(step: Step) -> Self {
        Self { number: step.epoch }
    }
}

/// A record with a column of each kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    step: Step,
    action: Action,
    tokens: Vec<u16>,
    history: Option<Vec<Step>>,
    nested: Option<Option<i8>>,
    position: [f32; 3],
    span: (u32, String),
    counts: BTreeMap<u32, bool>,
    blob: ByteBuf,
    frame: Matrix<i16>,
    image: Matrix<u8>,
    features: SparseVector<f32>,
    epoch: Epoch,
    nothing: (),
    never: Option<u8>,
}

fn event(n: u32) -> Event {
    let size = n as usize % 4;
    Event {
        step: step(n),
        action: match n % 5 {
            0 => Action::Say(format!("word {n}")),
            1 | 2 => Action::Move {
                x: n as f32,
                y: 1.0,
            },
            3 => Action::Wait,
            _ => Action::Pair(n as u8, true),
        },
        tokens: vec![n as u16; size],
        history: (n % 7 < 3).then(|| steps(n % 3)),
        nested: [None, Some(None), Some(Some(n as i8))][n as usize % 3],
        position: [n as f32, 0.5, -1.0],
        span: (n, "x".repeat(size)),
        counts: (0..n % 3).map(|key| (key + n, key == 1)).collect(),
        blob: ByteBuf::from(vec![n as u8; size]),
        frame: Matrix::new(2, 2, vec![n as i16; 4]).unwrap(),
        image: Matrix::new(size, 2, vec![n as u8; 2 * size]).unwrap(),
        features: SparseVector::new(9, (0..size).collect(), vec![n as f32; size]).unwrap(),
        epoch: Epoch { number: n },
        nothing: (),
        never: None,
    }
}

fn events(len: u32) -> Vec<Event> {
    (0..len).map(event).collect()
}

fn table(buffers: Buffers) -> Table {
    Table::new(buffers).unwrap()
}

fn numbers<T: serde_hdf5::Element>(elements: Vec<T>) -> Table {
    table(Buffers::Numbers(elements.into()))
}

fn field(name: &str, mask: Option<Vec<bool>>, values: Table) -> Field {
    let name = name.into();
    Field { name, mask, values }
}

fn rows_of<T: DeserializeOwned>(table: &Table) -> Vec<T> {
    from_slice(&to_vec(table).unwrap()).unwrap()
}

fn log_of<T: Serialize>(options: &Options, rows: &T) -> Scratch {
    Scratch::saved_with(options, &BTreeMap::from([("log", rows)]))
}

fn appended<T: Serialize>(options: Options, rows: &[T]) -> Scratch {
    let file = Scratch::new();
    let mut archive = options.sync(false).create(&file).unwrap();
    archive.extend("log", rows).unwrap();
    archive.close().unwrap();
    file
}

/// The steps 0 to 3, built from buffers.
fn four_steps() -> Table {
    let loss = Buffers::Optional {
        mask: vec![true, false, true, true],
        values: Box::new(numbers(vec![0.0, 0.5, 0.75])),
    };
    let note = Buffers::Text {
        offsets: vec![0, 5],
        text: "né 0".into(),
    };
    let variant = |name: &str, number| Variant {
        name: name.into(),
        number,
        data: None,
    };
    let split = Buffers::Enums {
        tags: vec![1, 0, 1, 0],
        variants: vec![variant("Train", 0), variant("Test", 2)],
    };
    let fields = vec![
        field("epoch", None, numbers(vec![0u32, 1, 2, 3])),
        field("loss", None, table(loss)),
        field("note", Some(vec![true, false, false, false]), table(note)),
        field("split", None, table(split)),
    ];
    table(Buffers::Records { len: 4, fields })
}

#[test]
fn records_read_as_their_buffers_from_columns_and_from_compounds() {
    for layout in [Layout::Columns, Layout::Compound] {
        let file = log_of(&Options::new().layout("log", layout), &steps(4));
        let archive = Archive::open(&file).unwrap();
        assert_eq!(
            archive.entry("log").unwrap().table(..).unwrap(),
            four_steps()
        );
    }
}

#[test]
fn buffers_are_saved_as_columns_that_h5py_reads() {
    log_of(&Options::new(), &four_steps()).check(
        r#"
        log = f["log"]
        assert log.attrs["$rows"] == 4
        assert log["epoch"].dtype == "u4" and list(log["epoch"]) == [0, 1, 2, 3]
        assert np.array_equal(log["loss"], [0, np.nan, 0.5, 0.75], equal_nan=True)
        assert list(log["$some.loss"]) == [True, False, True, True]
        assert list(log["$has.note"]) == [True, False, False, False]
        assert log["note"].asstr()[0] == "né 0"
        assert h5py.check_enum_dtype(log["split"].dtype) == {"Train": 0, "Test": 2}
        assert list(log["split"]) == [2, 0, 2, 0]
        "#,
    );
}

#[track_caller]
fn assert_saves_as_its_rows<T: Serialize>(rows: &Vec<T>) {
    let file = to_vec(rows).unwrap();
    let table: Table = from_slice(&file).unwrap();
    assert_eq!(table.len(), rows.len());
    assert!(
        to_vec(&table).unwrap() == file,
        "the files differ for {} rows",
        rows.len()
    );
}

#[serde_hdf5::object]
trait Shape: Debug {}

#[derive(Debug, Serialize, Deserialize)]
struct Circle {
    radius: f64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Polygon {
    corners: Vec<u8>,
}

#[serde_hdf5::object]
impl Shape for Circle {}

#[serde_hdf5::object]
impl Shape for Polygon {}

fn shape(n: u32) -> Box<dyn Shape> {
    match n % 3 {
        0 => Box::new(Circle { radius: n.into() }),
        _ => Box::new(Polygon {
            corners: vec![1; n as usize % 4],
        }),
    }
}

#[test]
fn table_gives_the_same_file_as_its_rows_byte_for_byte() {
    // These lengths are stored as groups, as columns, and as columns that go to the file early.
    for len in [0, 1, 7, 100, 20_000] {
        let each = || 0..len;
        assert_saves_as_its_rows(&steps(len));
        assert_saves_as_its_rows(&events(len));
        assert_saves_as_its_rows(&each().map(shape).collect());
        assert_saves_as_its_rows(&each().map(f64::from).collect());
        assert_saves_as_its_rows(&each().map(|n| vec![n; 3]).collect());
        assert_saves_as_its_rows(&each().map(|n| vec![n; n as usize % 3]).collect());
        assert_saves_as_its_rows(&each().map(|n| step(n).loss).collect());
        assert_saves_as_its_rows(&each().map(|n| "a".repeat(n as usize % 200)).collect());
        assert_saves_as_its_rows(&each().map(|n| event(n).action).collect());
        assert_saves_as_its_rows(&each().map(|n| event(n).image).collect());
        assert_saves_as_its_rows(&each().take(200).map(|n| event(n).features).collect());
        let json = |n| match n % 3 {
            0 => serde_json::json!({ "a": null }),
            1 => serde_json::json!({ "a": n, "b": [n, "x"] }),
            _ => serde_json::json!({ "a": 0.5 }),
        };
        let rows: Vec<_> = each().map(json).collect();
        let table: Table = from_slice(&to_vec(&rows).unwrap()).unwrap();
        assert_eq!(rows_of::<serde_json::Value>(&table), rows);
    }
}

#[test]
fn any_range_of_any_layout_holds_those_rows() {
    let rows = events(90);
    let gzip = Options::new().compression(Compression::Gzip(1));
    for options in [
        Options::new(),
        Options::new().layout("log", Layout::Groups),
        gzip,
    ] {
        let file = log_of(&options, &rows);
        let archive = Archive::open(&file).unwrap();
        let log = archive.entry("log").unwrap();
        for range in [0..90, 0..0, 3..4, 5..8, 17..88, 90..90] {
            let table = log.table(range.clone()).unwrap();
            assert_eq!(rows_of::<Event>(&table), rows[range]);
        }
        let error = log.table(80..91).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Range, "/log"));
    }

    let rows = steps(10_000);
    let file = appended(Options::new(), &rows);
    let archive = Archive::open(&file).unwrap();
    let table = archive.entry("log").unwrap().table(4000..9000).unwrap();
    assert_eq!(rows_of::<Step>(&table), rows[4000..9000]);
}

#[test]
fn rows_far_into_a_long_enum_column_are_found() {
    let row = |n: u32| {
        if n.is_multiple_of(3) {
            Err(n)
        } else {
            Ok(n as u8)
        }
    };
    let file = Scratch::saved(&(0..1_100_000).map(row).collect::<Vec<_>>());
    let archive = Archive::open(&file).unwrap();
    let entry = archive.entry("").unwrap();

    let table = entry.table(1_045_000..1_060_001).unwrap();
    let expected: Vec<_> = (1_045_000..1_060_001).map(row).collect();
    assert_eq!(rows_of::<Result<u8, u32>>(&table), expected);
    let gathered: Vec<Result<u8, u32>> = entry.gather(&[1_099_999, 7, 1_050_000]).unwrap();
    assert_eq!(gathered, [1_099_999, 7, 1_050_000].map(row));
}

#[test]
fn other_tools_sequences_are_tables() {
    let file = Scratch::written(
        r#"
        f["records"] = np.array([(1, b"ab", [1, 2]), (2, b"", [3, 4])], [("id", ">i2"), ("name", "S3"), ("pair", "f4", 2)])
        f["latin"] = np.array([b"ok", b"\xb0C"])
        f["colors"] = np.array([-1, 5, 7], h5py.enum_dtype({"red": -1, "blue": 5}, "i1"))
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    let name = Buffers::Text {
        offsets: vec![0, 2, 2],
        text: "ab".into(),
    };
    let pair = Tensor::new([2, 2], vec![1f32, 2.0, 3.0, 4.0]).unwrap();
    let fields = vec![
        field("id", None, numbers(vec![1i16, 2])),
        field("name", None, table(name)),
        field("pair", None, table(Buffers::Numbers(pair))),
    ];
    assert_eq!(
        archive.get::<Table>("records").unwrap(),
        table(Buffers::Records { len: 2, fields })
    );

    let values = |path| rows_of::<Value>(&archive.get(path).unwrap());
    assert_eq!(
        values("latin"),
        ["ok".into(), Value::Bytes(b"\xb0C".into())]
    );
    assert_eq!(
        values("colors"),
        ["red".into(), "blue".into(), Value::I8(7)]
    );
}

#[test]
fn table_is_a_field_a_put_and_a_sequence_in_other_formats() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Run<Log> {
        log: Log,
    }
    let run = Run { log: four_steps() };
    let file = Scratch::saved(&run);
    assert_eq!(file.load::<Run<Table>>(), run);

    let mut archive = Archive::edit(&file).unwrap();
    archive.put("copy", &run.log).unwrap();
    assert_eq!(archive.get::<Vec<Step>>("copy").unwrap(), steps(4));

    let json = serde_json::to_string(&run.log).unwrap();
    assert_eq!(json, serde_json::to_string(&steps(4)).unwrap());
    let parsed: Table = serde_json::from_str(r#"[{"a": 1}, {"a": 2, "b": "x"}]"#).unwrap();
    let b = Buffers::Text {
        offsets: vec![0, 1],
        text: "x".into(),
    };
    let fields = vec![
        field("a", None, numbers(vec![1u64, 2])),
        field("b", Some(vec![false, true]), table(b)),
    ];
    assert_eq!(parsed, table(Buffers::Records { len: 2, fields }));
}

#[test]
fn long_table_is_saved_without_a_copy_of_its_numbers() {
    let len = 1_000_000;
    let fields = ["a", "b"].map(|name| field(name, None, numbers(vec![0.5; len])));
    let records = table(Buffers::Records {
        len,
        fields: fields.into(),
    });
    let (peak, file) = peak_during(|| Scratch::saved(&records));
    assert!(peak < records.memory_bytes() / 4, "{peak}");
    file.check(r#"assert f["b"].shape == (1_000_000,) and (f["b"][:] == 0.5).all()"#);
}

#[test]
fn what_a_table_cannot_hold_is_refused_by_its_path() {
    #[derive(Serialize)]
    struct Tied {
        weights: Shared<Vec<f32>>,
    }
    #[derive(Serialize)]
    struct Tree {
        next: Option<Box<Tree>>,
    }
    let weights = Shared::new(vec![1.0]);
    let tied: Vec<_> = (0..100)
        .map(|_| Tied {
            weights: weights.clone(),
        })
        .collect();
    let error = Scratch::saved(&tied).error::<Table>();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Unsupported, "/weights")
    );
    assert!(
        error
            .message()
            .starts_with("a table cannot hold shared values")
    );

    let tree = |_| Tree {
        next: Some(Box::new(Tree { next: None })),
    };
    let error = Scratch::saved(&(0..100).map(tree).collect::<Vec<_>>()).error::<Table>();
    assert!(
        error.message().starts_with("a table cannot hold a tree"),
        "{error}"
    );

    let error = Scratch::saved(&step(0)).error::<Table>();
    assert_eq!(error.message(), "expected a sequence, found a group");
}

#[test]
fn buffers_that_do_not_fit_together_are_refused() {
    let two = || numbers(vec![1u8, 2]);
    let boxed = || Box::new(two());
    let lists = |offsets: &[usize]| Buffers::Lists {
        offsets: offsets.into(),
        items: boxed(),
    };
    let records = |fields| Buffers::Records { len: 2, fields };
    let formed = |form: &str, values| Buffers::Formed {
        form: form.into(),
        values: Box::new(values),
    };
    let one_list = || table(lists(&[0, 2]));
    let one_record = |fields| table(Buffers::Records { len: 1, fields });
    let ragged = one_record(vec![
        field("shape", None, one_list()),
        field(
            "data",
            None,
            table(Buffers::Lists {
                offsets: vec![0, 1],
                items: Box::new(numbers(vec![0.5])),
            }),
        ),
    ]);
    let sparse = one_record(vec![
        field("dim", None, numbers(vec![2u64])),
        field("indices", None, one_list()),
        field("values", None, one_list()),
    ]);

    let offsets = "the offsets must run from 0 to 2, and not decrease";
    let cases = [
        (lists(&[]), offsets),
        (lists(&[1, 2]), offsets),
        (lists(&[0, 3, 2]), offsets),
        (lists(&[0, 1]), offsets),
        (
            Buffers::Numbers(Tensor::new([], vec![1u8]).unwrap()),
            "need an axis",
        ),
        (
            Buffers::Text {
                offsets: vec![0, 1, 2],
                text: "é".into(),
            },
            "the offset 1 lies inside a character",
        ),
        (
            Buffers::Optional {
                mask: vec![true, false],
                values: boxed(),
            },
            "has 2 rows, and needs 1",
        ),
        (Buffers::Tuples(Vec::new()), "at least one element"),
        (
            Buffers::Tuples(vec![two(), numbers(vec![1u8])]),
            "the element 1 has 1 rows, and needs 2",
        ),
        (
            records(vec![field("a", None, two()), field("a", None, two())]),
            "two fields have the name `a`",
        ),
        (
            records(vec![field("a", Some(vec![true]), two())]),
            "the mask of the field `a` has 1 rows",
        ),
        (
            records(vec![field("a", Some(vec![true, false]), two())]),
            "the field `a` has 2 rows, and needs 1",
        ),
        (
            Buffers::Enums {
                tags: vec![0],
                variants: Vec::new(),
            },
            "the tag 0 is not below 0",
        ),
        (
            Buffers::Mixed {
                tags: vec![0],
                parts: vec![two()],
            },
            "the part 0 has 2 rows, and needs 1",
        ),
        (formed("row", two()), "cannot have the form `row`"),
        (formed("bytes", two()), "must be a sequence of u8"),
        (
            formed("tensor", ragged),
            "the array in row 0 has the shape [1, 2] and 1 elements",
        ),
        (formed("sparse", sparse), "in row 0"),
    ];
    for (buffers, message) in cases {
        let error = Table::new(buffers).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn table_keeps_to_the_limits_and_finds_damage() {
    let file = Scratch::saved(&events(100));
    file.edit(r#"f["tokens/offsets"][50] = 1000"#);
    let error = file.error::<Table>();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Malformed, "/tokens")
    );

    let file = Scratch::saved(&vec![None::<u8>; 100]);
    file.edit(r#"f.attrs["$rows"] = np.uint64(1 << 50)"#);
    assert_eq!(file.error::<Table>().kind(), ErrorKind::Limit);

    let rows: Vec<_> = (0..100_000u32).map(|n| (n, n.to_string())).collect();
    let file = Scratch::saved(&rows);
    let archive = Options::new().max_bytes(100_000).open(&file).unwrap();
    let log = archive.entry("").unwrap();
    assert_eq!(log.table(..).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(
        rows_of::<(u32, String)>(&log.table(500..600).unwrap()),
        rows[500..600]
    );
}

fn any_row(depth: u32) -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        Just(Value::None),
        Just(Value::Unit),
        any::<u8>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[aé]{0,2}".prop_map(Value::String),
        prop::collection::vec(any::<u8>(), 0..3).prop_map(Value::Bytes),
    ];
    if depth == 0 {
        return leaf.boxed();
    }
    let inner = any_row(depth - 1);
    // A struct inside one with the same names would be stored as a tree.
    let name = "[abc]".prop_map(move |letter| format!("{letter}{depth}"));
    let members = prop::collection::vec((name, inner.clone()), 1..3);
    let object = |(name, value)| Value::Object {
        name,
        value: Box::new(value),
    };
    let entry = |(key, value): (u8, Value)| Value::Map(vec![(key.into(), value)]);
    prop_oneof![
        leaf,
        prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Sequence),
        members.prop_map(|members| Value::Struct(members.into_iter().collect())),
        (any::<u8>(), inner.clone()).prop_map(entry),
        Just(Value::Some(Box::new(Value::None))),
        ("[AB]", inner).prop_map(object),
    ]
    .boxed()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn any_rows_come_back_through_a_table(
        rows in prop::collection::vec(any_row(3), 0..8),
        layout in prop_oneof![Just(Layout::Groups), Just(Layout::Columns)],
    ) {
        let file = Options::new().layout("", layout).to_vec(&rows).unwrap();
        let table: Table = from_slice(&file).unwrap();
        // JSON shows an array as it shows a sequence of numbers.
        let as_json = |rows: Vec<Value>| serde_json::to_string(&rows).unwrap();
        prop_assert_eq!(as_json(rows_of(&table)), as_json(rows));
    }
}

#[test]
fn one_column_is_an_array_that_can_be_sliced_and_mapped() {
    let file = log_of(&Options::new(), &events(2000));
    let archive = Archive::open(&file).unwrap();

    let epochs = archive.entry("log/step/epoch").unwrap();
    assert_eq!(epochs.element_type(), Some(ElementType::U32));
    assert_eq!(epochs.shape(), Some(vec![2000]));
    assert_eq!(epochs.slice::<u64>(&Region::new([5], [2])).unwrap(), [5, 6]);
    // SAFETY: nothing changes the file.
    let mapped = unsafe { epochs.map::<u32>() }.unwrap();
    assert_eq!(*mapped, Vec::from_iter(0..2000));

    let positions = archive.entry("log/position").unwrap();
    assert_eq!(positions.shape(), Some(vec![2000, 3]));
    let corner = positions
        .slice::<f32>(&Region::new([7, 0], [2, 2]))
        .unwrap();
    assert_eq!(corner, [7.0, 0.5, 8.0, 0.5]);

    // These are some rows from the middle of a column, and a column inside a version.
    assert_eq!(
        archive.get::<Vec<u32>>("log/14/history/epoch").unwrap(),
        [0, 1]
    );
    assert_eq!(
        archive.entry("log/epoch/number").unwrap().shape(),
        Some(vec![2000])
    );
}

#[test]
fn one_column_never_gives_its_filler() {
    let rows = steps(5000);
    let compound = Options::new().layout("log", Layout::Compound);
    for file in [
        log_of(&Options::new(), &rows),
        log_of(&compound, &rows),
        appended(Options::new(), &rows),
    ] {
        let archive = Archive::open(&file).unwrap();
        let epochs = archive.entry("log/epoch").unwrap();
        assert_eq!(epochs.element_type(), Some(ElementType::U32));
        assert_eq!(
            epochs.slice::<u32>(&Region::new([4998], [2])).unwrap(),
            [4998, 4999]
        );
        assert_eq!(epochs.get::<Vec<u32>>().unwrap(), Vec::from_iter(0..5000));

        let loss = archive.entry("log/loss").unwrap();
        let expected: Vec<_> = rows.iter().map(|row| row.loss).collect();
        assert_eq!(loss.get::<Vec<Option<f64>>>().unwrap(), expected);
        assert_eq!(loss.element_type(), None);
        let error = loss.get::<Vec<f64>>().unwrap_err();
        assert_eq!(
            (error.path(), error.message()),
            ("/log/loss/1", "expected f64, found None")
        );
        let error = loss.slice::<f64>(&Region::new([0], [2])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Mismatch);

        let notes: Vec<_> = rows.iter().map(|row| row.note.clone()).collect();
        assert_eq!(
            archive.get::<Vec<Option<String>>>("log/note").unwrap(),
            notes
        );
    }
}

#[test]
fn gather_gives_those_rows_in_that_order() {
    let rows = events(300);
    let positions = [299, 0, 17, 17, 150, 0];
    let groups = Options::new().layout("log", Layout::Groups);
    for options in [Options::new(), groups] {
        let file = log_of(&options, &rows);
        let archive = Archive::open(&file).unwrap();
        let log = archive.entry("log").unwrap();
        assert_eq!(
            log.gather::<Event>(&positions).unwrap(),
            positions.map(|row| rows[row].clone())
        );
        assert_eq!(log.gather::<Event>(&[]).unwrap(), []);

        let error = log.gather::<Event>(&[3, 300]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Range);
        assert_eq!(
            error.message(),
            "the row 300 is out of bounds for 300 elements"
        );
        assert_eq!(log.gather::<Step>(&[7]).unwrap_err().path(), "/log/7/epoch");
    }

    let file = Scratch::written(r#"f["x"] = np.arange(12).reshape(3, 2, 2)"#);
    let archive = Archive::open(&file).unwrap();
    let frames: Vec<[[u8; 2]; 2]> = archive.entry("x").unwrap().gather(&[2, 0]).unwrap();
    assert_eq!(frames, [[[8, 9], [10, 11]], [[0, 1], [2, 3]]]);
}

#[test]
fn many_shuffled_batches_stay_right_under_a_low_limit() {
    let rows = steps(30_000);
    let mut order: Vec<_> = (0..rows.len()).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut order);
    for file in [
        log_of(&Options::new(), &rows),
        appended(Options::new(), &rows),
    ] {
        let archive = Options::new().max_bytes(2 << 20).open(&file).unwrap();
        let log = archive.entry("log").unwrap();
        for batch in order.chunks(256).take(20) {
            let expected: Vec<_> = batch.iter().map(|&row| rows[row].clone()).collect();
            assert_eq!(log.gather::<Step>(batch).unwrap(), expected);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn one_random_row_reads_little() {
    let rows: Vec<_> = (0..100_000u64)
        .map(|n| (n, n as f64, n as u32, Some(n), [n; 4]))
        .collect();
    for file in [
        log_of(&Options::new(), &rows),
        appended(Options::new(), &rows),
    ] {
        // The seal's blocks have 4 KiB here, and each of the five columns costs one.
        for (is_checked, most_bytes) in [(false, 2000), (true, 25_000)] {
            let archive = Options::new().seal(is_checked).open(&file).unwrap();
            let log = archive.entry("log").unwrap();
            let mut gather = |row| assert_eq!(log.gather(&[row]).ok(), Some(vec![rows[row]]));
            // These open the columns, and the indexes of their chunks.
            [10, 99_000, 50_000].into_iter().for_each(&mut gather);
            let before = IoCounts::of_thread().read;
            gather(51_234);
            let bytes = IoCounts::of_thread().read - before;
            assert!(bytes < most_bytes, "{bytes}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn gather_reads_each_compressed_chunk_once() {
    let file = Scratch::written(
        r#"
        data = np.random.default_rng(0).integers(0, 1 << 30, (40_000, 8), "u4")
        f.create_dataset("x", data=data, chunks=(1000, 8), compression=1)
        "#,
    );
    let archive = Options::new().threads(1).open(&file).unwrap();
    let entry = archive.entry("x").unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    let batch: Vec<_> = (0..256).map(|_| random.usize(..40_000)).collect();
    let before = IoCounts::of_thread().read;
    let gathered: Vec<[u32; 8]> = entry.gather(&batch).unwrap();
    let bytes = IoCounts::of_thread().read - before;
    assert!(bytes <= file.size(), "{bytes}");

    let all: Vec<[u32; 8]> = entry.get().unwrap();
    assert_eq!(gathered, Vec::from_iter(batch.iter().map(|&row| all[row])));
}
