//! Parts of a file, edits and appends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{
    Archive, Compression, ElementType, EntryKind, ErrorKind, Layout, Matrix, Options, Region,
    SparseVector, Tensor, Value,
};
use test_support::python::Scratch;

use crate::columns::{Row, rows};
use crate::model::{Model, model};

#[track_caller]
fn assert_fails<T>(result: serde_hdf5::Result<T>, kind: ErrorKind) {
    let error = result.err().expect("it succeeded");
    assert_eq!(error.kind(), kind, "{error}");
}

const STACK_SHAPE: [usize; 3] = [6, 70, 300];

/// One array in four kinds of storage. Each element is its own position.
fn stacks() -> Scratch {
    Scratch::written(
        r#"
        a = np.arange(6 * 70 * 300, dtype="u4").reshape(6, 70, 300)
        f["plain"] = a
        f["big_endian"] = a.astype(">f8")
        f.create_dataset("gzip", data=a, chunks=(4, 32, 17), maxshape=(None, 70, 400), compression="gzip", shuffle=True, fletcher32=True)
        f.create_dataset("lzf", data=a, chunks=(1, 70, 300), compression="lzf")
        f["plain"].attrs["unit"] = "counts"
        "#,
    )
}

#[test]
fn members_are_listed_with_their_storage() {
    let file = stacks();
    let archive = Archive::open(&file).unwrap();
    let members = archive.members("").unwrap();
    let names: Vec<_> = members.iter().map(|member| member.name()).collect();
    assert_eq!(names, ["big_endian", "gzip", "lzf", "plain"]);

    let gzip = &members[1];
    assert_eq!(gzip.kind(), EntryKind::Array);
    assert_eq!(gzip.element_type(), Some(ElementType::U32));
    assert_eq!(gzip.shape().unwrap(), STACK_SHAPE);
    let storage = gzip.storage().unwrap();
    assert_eq!(storage.max_shape, [None, Some(70), Some(400)]);
    assert_eq!(storage.filters, ["shuffle", "gzip", "fletcher32"]);
    assert_eq!(archive.get::<String>("plain/unit").unwrap(), "counts");
}

/// A box inside a stack, and the elements that it has.
fn random_box(rng: &mut fastrand::Rng) -> (Region, Vec<u32>) {
    let stride = [
        rng.usize(1..3),
        rng.usize(1..40),
        *rng.choice(&[1, 1, 2, 50]).unwrap(),
    ];
    let offset = STACK_SHAPE.map(|len| rng.usize(..len));
    let shape: [usize; 3] = std::array::from_fn(|axis| {
        let longest = (STACK_SHAPE[axis] - offset[axis]).div_ceil(stride[axis]);
        rng.usize(..=longest)
    });

    let along =
        |axis: usize| (0..shape[axis]).map(move |n| (offset[axis] + n * stride[axis]) as u32);
    let mut elements = Vec::new();
    for frame in along(0) {
        for row in along(1) {
            elements.extend(along(2).map(|col| (frame * 70 + row) * 300 + col));
        }
    }
    (Region::new(offset, shape).stride(stride), elements)
}

#[test]
fn boxes_hold_the_right_elements_however_they_are_stored() {
    let file = stacks();
    let mut rng = fastrand::Rng::with_seed(5);
    let archive = Archive::open(&file).unwrap();
    for stack in archive.members("").unwrap() {
        for _ in 0..40 {
            let (region, expected) = random_box(&mut rng);
            let mut buffer = vec![0; expected.len()];
            stack.slice_into(&region, &mut buffer).unwrap();
            assert!(buffer == expected);
            let tensor = stack.slice_tensor(&region).unwrap();
            assert!(tensor.into_vec::<u32>().unwrap() == expected);
        }

        let frames = stack.iter::<Matrix<u32>>().unwrap();
        let corners = frames.map(|frame| frame.unwrap()[(69, 299)]);
        assert!(corners.eq((1..=6).map(|frame| frame * 21_000 - 1)));
        let last_frame = stack.iter::<Tensor>().unwrap().last().unwrap();
        assert_eq!(last_frame.unwrap().shape(), [70, 300]);
    }
}

#[test]
fn a_wrong_box_says_what_is_wrong() {
    let file = stacks();
    let archive = Archive::open(&file).unwrap();
    let stack = archive.entry("plain").unwrap();
    let corner = Region::new([5, 0, 0], [1, 1, 2]);
    let errors = [
        (
            "rank 2",
            stack.slice::<u32>(&Region::new([0, 0], [1, 1])).err(),
        ),
        (
            "out of bounds on axis 1",
            stack
                .slice::<u32>(&Region::new([0, 69, 0], [1, 2, 1]))
                .err(),
        ),
        (
            "out of bounds on axis 0",
            stack
                .slice::<u32>(&Region::new([usize::MAX, 0, 0], [usize::MAX, 1, 1]))
                .err(),
        ),
        (
            "stride is 0",
            stack.slice::<u32>(&corner.clone().stride([1, 0, 1])).err(),
        ),
        (
            "buffer has 3 elements",
            stack.slice_into(&corner, &mut [0u32; 3]).err(),
        ),
        (
            "expected u8, found the u32 105000",
            stack.slice::<u8>(&corner).err(),
        ),
        (
            "rows 5..7 are out of bounds",
            stack.rows::<Tensor>(5..7).err(),
        ),
        ("no such member", archive.entry("plain/x").err()),
    ];
    for (expected, error) in errors {
        let message = error.unwrap().to_string();
        assert!(
            message.contains(expected) && message.contains("model.h5: /plain"),
            "{message}"
        );
    }
}

#[test]
fn rows_are_read_without_the_rest() {
    let vectors: Vec<_> = (0..3000)
        .map(|n| SparseVector::new(4000, (n..n + 50).collect(), vec![n as f32; 50]).unwrap())
        .collect();
    let file = Scratch::saved_with(
        &Options::new().layout("2", Layout::Packed),
        &(rows(200_000), &vectors, &vectors),
    );
    // Under this limit, no column could be read whole.
    let archive = Options::new().max_bytes(100_000).open(&file).unwrap();
    assert_eq!(
        archive.get::<Row>("0/150001").unwrap(),
        rows(150_002)[150_001]
    );
    let table = archive.entry("0").unwrap();
    assert_eq!(table.rows::<Row>(10..13).unwrap(), rows(13)[10..]);
    for path in ["1", "2"] {
        let sparse = archive.entry(path).unwrap();
        assert_eq!(
            sparse.rows::<SparseVector<f32>>(2998..).unwrap(),
            vectors[2998..]
        );
    }
    let first_rows = table.iter::<Row>().unwrap().take(100);
    assert!(first_rows.map(Result::unwrap).eq(rows(100)));
    assert_fails(archive.get::<Vec<Row>>("0"), ErrorKind::Limit);

    let unlimited = Archive::open(&file).unwrap();
    let cuts: Vec<Option<f64>> = unlimited.get("0/cut").unwrap();
    assert_eq!(cuts[..2], [None, Some(1.0)]);
}

#[test]
fn large_arrays_are_mapped() {
    let value = (1u8, (0..100_000).map(f64::from).collect::<Vec<_>>());
    for options in [Options::new(), Options::new().seal(false)] {
        let file = Scratch::saved_with(&options, &value);
        // SAFETY: the file is only ever replaced.
        let mapped = unsafe {
            Archive::open(&file)
                .unwrap()
                .entry("1")
                .unwrap()
                .map::<f64>()
        }
        .unwrap();
        serde_hdf5::to_file(&file, &0).unwrap();
        assert!(*mapped == value.1);
    }
    let compressed = Scratch::saved_with(&Options::new().compression(Compression::Gzip(1)), &value);
    // SAFETY: nothing writes to the file.
    let refused = unsafe {
        Archive::open(&compressed)
            .unwrap()
            .entry("1")
            .unwrap()
            .map::<f64>()
    };
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
}

struct Failing;

impl Serialize for Failing {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom("no"))
    }
}

#[test]
fn values_are_put_replaced_and_removed() {
    let file = Scratch::saved(&model());
    let mut archive = Archive::edit(&file).unwrap();
    let mut expected = model();
    expected.name = "a\0b".into();
    expected.rate = 0.5;
    expected.seed = Some(3);
    expected.layers[0].bias = vec![1.0; 50_000];
    expected.support.remove(0);
    expected.layers.pop();
    archive.put("name", &expected.name).unwrap();
    archive.put("rate", &expected.rate).unwrap();
    archive.put("seed", &expected.seed).unwrap();
    archive
        .put("layers/0/bias", &expected.layers[0].bias)
        .unwrap();
    archive.put("support", &expected.support).unwrap();
    assert_fails(archive.remove("layers/0"), ErrorKind::Unsupported);
    archive.remove("layers/1").unwrap();
    archive.put("others/best", &model()).unwrap();
    let error = archive
        .put("grid", &(vec![1u8; 100_000], Failing))
        .unwrap_err();
    assert_eq!(error.path(), "/grid/1");
    let error = archive.put("new/group", &Failing).unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Custom, "/new/group")
    );
    assert_fails(archive.put("grid/0", &1), ErrorKind::Unsupported);
    assert_fails(archive.remove("new"), ErrorKind::NotFound);
    archive.close().unwrap();

    assert_eq!(
        Options::new().seal(true).from_file::<Model>(&file).unwrap(),
        expected
    );
    let mut reading = Archive::open(&file).unwrap();
    assert_eq!(reading.get::<Model>("others/best").unwrap(), model());
    let Value::Struct(fields) = file.load() else {
        panic!("not a struct")
    };
    assert!(fields.keys().eq([
        "name", "layers", "rate", "trained", "seed", "grid", "words", "support", "others"
    ]));
    file.check(r#"assert f.attrs["rate"] == 0.5 and f[f["support"][0]].shape == (0,) and "$stage" not in f"#);
    assert_fails(reading.put("rate", &1), ErrorKind::Invalid);
}

#[test]
fn attributes_of_a_crowded_group_are_replaced() {
    let mut expected: BTreeMap<_, _> = (0..30).map(|n| (format!("é{n}"), Value::I32(n))).collect();
    let file = Scratch::saved(&expected);
    let mut archive = Archive::edit(&file).unwrap();
    for value in [
        Value::from("text"),
        1.5.into(),
        Value::None,
        2.5.into(),
        3.5.into(),
    ] {
        archive.put("é7", &value).unwrap();
        expected.insert("é7".into(), value);
    }
    drop(archive);
    assert_eq!(file.load::<BTreeMap<String, Value>>(), expected);
    file.check(r#"assert f.attrs["é7"] == 3.5"#);
}

#[test]
fn an_edit_through_a_copy_changes_nothing_until_it_is_closed() {
    let file = Scratch::saved(&model());
    for close in [false, true] {
        let mut archive = Archive::edit_copy(&file).unwrap();
        archive.put("rate", &2.0).unwrap();
        assert_eq!(file.load::<Model>(), model());
        if close {
            archive.close().unwrap();
        }
    }
    assert_eq!(file.load::<Model>().rate, 2.0);
    assert_eq!(std::fs::read_dir(&file.folder).unwrap().count(), 1);
}

#[test]
fn other_tools_files_are_edited_and_extended() {
    let file = Scratch::written(
        r#"
        f["count"] = 1
        f.create_dataset("frames", (1, 2), ">i2", maxshape=(3, 2), compression="gzip")
        f["fixed"] = [1]
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.put("count", &2).unwrap();
    archive.put("note", "hello").unwrap();
    archive.put("model", &model()).unwrap();
    archive.extend("log", rows(3)).unwrap();
    assert_fails(archive.append("frames", &[1, 70_000]), ErrorKind::Range);
    assert_fails(archive.append("frames", &[1, 2, 3]), ErrorKind::Mismatch);
    archive.extend("frames", [[1, 2], [3, 4]]).unwrap();
    assert_fails(archive.append("frames", &[5, 6]), ErrorKind::Unsupported);
    assert_fails(archive.append("fixed", &2), ErrorKind::Unsupported);
    assert_eq!(archive.get::<Model>("model").unwrap(), model());
    assert_eq!(archive.get::<Vec<Row>>("log").unwrap(), rows(3));
    archive.close().unwrap();
    file.check(
        r#"
        assert f["count"][()] == 2
        assert dict(f.attrs) == {"note": "hello"}
        assert f["frames"][:].tolist() == [[0, 0], [1, 2], [3, 4]]
        "#,
    );
}

#[test]
fn a_log_grows_record_by_record() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Step {
        row: Row,
        losses: Vec<f32>,
        #[serde(with = "serde_bytes")]
        raw: Vec<u8>,
        frame: Matrix<u8>,
        pair: (u8, f32),
        unit: (),
    }
    let step = |row: Row| Step {
        losses: vec![0.5; row.id as usize % 3],
        raw: vec![1; row.id as usize % 2],
        frame: Matrix::new(1, 2, vec![1, 2]).unwrap(),
        pair: (1, 2.0),
        unit: (),
        row,
    };
    let steps: Vec<_> = rows(50).into_iter().map(step).collect();
    for compression in [Compression::None, Compression::Gzip(4)] {
        let file = Scratch::saved(&BTreeMap::from([("log", [0u8; 0])]));
        for part in steps.chunks(20) {
            let mut archive = Options::new()
                .compression(compression)
                .sync(false)
                .edit(&file)
                .unwrap();
            for step in &part[..8] {
                archive.append("log", step).unwrap();
            }
            archive.extend("log", &part[8..]).unwrap();
            archive.close().unwrap();
        }
        assert_eq!(file.load::<BTreeMap<String, Vec<Step>>>()["log"], steps);
        file.check(
            r#"
        c = f["log/row/cut"]
        assert c.maxshape == (None,)
        assert np.isnan(c[0])
        assert c[49] == 49
        assert f["log/frame"].shape == (50, 1, 2)
        "#,
        );
    }
}

#[test]
fn ragged_rows_append_whatever_their_batch() {
    let file = Scratch::new();
    let mut archive = Archive::create(&file).unwrap();
    let rows = [vec![], vec![1], vec![1, 2], vec![3, 4]];
    for row in &rows {
        archive.append("one by one", row).unwrap();
    }
    for pair in rows.chunks(2) {
        archive.extend("in pairs", pair).unwrap();
    }
    for path in ["one by one", "in pairs"] {
        assert_eq!(archive.get::<Vec<Vec<i32>>>(path).unwrap(), rows);
    }
}

#[test]
fn many_puts_keep_the_file_small_and_readable() {
    let file = Scratch::new();
    let mut archive = Options::new().sync(false).create(&file).unwrap();
    for step in 0..500 {
        archive.put(&format!("step_{step:06}"), &step).unwrap();
    }
    for name in ["first", "second"] {
        archive
            .put(name, &vec![serde_hdf5::Shared::new(1u8); 70])
            .unwrap();
        assert_eq!(archive.get::<Vec<u8>>(name).unwrap(), [1; 70]);
    }
    archive.close().unwrap();
    assert!(file.size() < 200_000, "{} bytes", file.size());
}

#[test]
fn edits_that_would_change_something_else_are_refused() {
    let file = Scratch::written(
        r#"
        f["x"] = 1; f.attrs["x"] = 2
        narrow = h5py.h5t.STD_U16LE.copy(); narrow.set_precision(12)
        f.create_dataset("narrow", (0,), h5py.Datatype(narrow), maxshape=(None,))
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    let refused = [
        archive.put("x", &3),
        archive.remove("x"),
        archive.put("@x", &3),
        archive.append("narrow", &5000u16),
    ];
    assert_eq!(
        refused.map(|result| result.unwrap_err().kind()),
        [ErrorKind::Unsupported; 4]
    );
    assert_eq!(
        archive.get::<serde_json::Value>("").unwrap(),
        serde_json::json!({"x": 1, "@x": 2, "narrow": []})
    );
}
