//! Ordinary models: what h5py sees of them, serde's attributes, conversions and errors.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Debug};
use std::net::Ipv4Addr;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};
use std::{fs, mem};

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_hdf5::{
    Archive, Compression, ErrorKind, Layout, Matrix, Options, SparseVector, Tensor, Value,
    from_group, from_slice, hdf5, to_group, to_vec,
};
use serde_json::json;
use test_support::python::Scratch;

/// Checks that a value comes back equal, both directly and after a detour through [`Value`].
#[track_caller]
pub fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    let bytes = to_vec(&value).unwrap();
    assert!(from_slice::<T>(&bytes).unwrap() == value);

    let untyped: Value = from_slice(&bytes).unwrap();
    let resaved = to_vec(&untyped).unwrap();
    assert!(from_slice::<T>(&resaved).unwrap() == value, "through Value");
}

/// Saves a value and loads it as another type.
#[track_caller]
pub fn convert<T: DeserializeOwned>(value: impl Serialize) -> serde_hdf5::Result<T> {
    from_slice(&to_vec(&value).unwrap())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Activation {
    Relu,
    Leaky(f32),
    Clamp(f32, f64),
    Elu { alpha: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub weights: Matrix<f32>,
    pub bias: Vec<f32>,
    pub activation: Activation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    pub layers: Vec<Layer>,
    pub rate: f64,
    pub trained: bool,
    pub seed: Option<u128>,
    pub grid: Vec<Vec<i16>>,
    pub words: Vec<String>,
    pub support: Vec<SparseVector<f64>>,
}

pub fn model() -> Model {
    let layer = |activation| Layer {
        weights: Matrix::new(2, 3, vec![1., 2., 3., 4., 5., 6.]).unwrap(),
        bias: vec![],
        activation,
    };
    Model {
        name: "modèle".into(),
        layers: vec![
            layer(Activation::Relu),
            layer(Activation::Elu { alpha: 0.5 }),
        ],
        rate: 0.01,
        trained: true,
        seed: None,
        grid: vec![vec![1, 2, 3], vec![4, 5, 6]],
        words: vec!["é".into(), String::new()],
        support: vec![
            SparseVector::new(9, vec![1, 8], vec![0.5, -2.0]).unwrap(),
            SparseVector::new(9, vec![], vec![]).unwrap(),
        ],
    }
}

#[test]
fn h5py_sees_types_shapes_and_values() {
    let file = Scratch::saved(&model());
    file.check(
        r#"
        assert f.attrs["filetype"] == "serde-hdf5/1" and f.attrs["name"] == "modèle"
        assert f.attrs["rate"] == 0.01 and f.attrs["trained"] is np.True_
        assert isinstance(f.attrs["seed"], h5py.Empty)
        w = f["layers/1/weights"]
        assert w.dtype == "f4" and w[:].tolist() == [[1, 2, 3], [4, 5, 6]]
        assert (f["layers/0/bias"].dtype, f["layers/0/bias"].shape) == ("f4", (0,))
        assert f["layers/0"].attrs["activation"] == "Relu"
        assert f["layers/1/activation/Elu"].attrs["alpha"] == 0.5
        assert f["grid"].dtype == "i2" and f["grid"][:].tolist() == [[1, 2, 3], [4, 5, 6]]
        assert list(f["words"].asstr()) == ["é", ""]
        first, empty = (f[reference] for reference in f["support"])
        assert first["index"].tolist() == [1, 8] and first["value"].tolist() == [0.5, -2]
        assert empty.shape == (0,) and empty.dtype["value"] == "f8"
        assert f["support"].attrs["$dim"] == 9
        "#,
    );
    assert_eq!(file.load::<Model>(), model());
    round_trip(model());
}

#[test]
fn scalars_become_datasets_on_request() {
    let options = Options::new()
        .layout("**", Layout::Dataset)
        .layout("name", Layout::Attribute);
    let file = Scratch::saved_with(&options, &model());
    file.check(
        r#"
        assert f["rate"][()] == 0.01
        assert f["layers/0/activation"].asstr()[()] == "Relu"
        assert "name" in f.attrs
        "#,
    );
    assert_eq!(file.load::<Model>(), model());
}

#[test]
fn file_and_bytes_are_the_same_every_time() {
    let value = (model(), vec![1.5f32; 50_000]);
    for options in [
        Options::new(),
        Options::new().seal(false),
        Options::new().compression(Compression::Gzip(4)),
    ] {
        let bytes = fs::read(Scratch::saved_with(&options, &value)).unwrap();
        assert!(bytes == fs::read(Scratch::saved_with(&options, &value)).unwrap());
        assert!(bytes == options.to_vec(&value).unwrap());
    }
}

#[test]
fn anything_can_be_the_root() {
    round_trip(u128::MAX);
    round_trip(i128::MIN);
    round_trip("x".repeat(3 << 20));
    round_trip(Some(Some(None::<u8>)));
    round_trip(Some(()));
    round_trip(Activation::Clamp(1.0, 2.0));
    round_trip(SparseVector::new(3, vec![2], vec![true]).unwrap());
    round_trip(BTreeMap::from([(
        (1u8, 'a'),
        vec![None, Some(Activation::Leaky(0.1))],
    )]));
    round_trip(BTreeMap::from([("k".repeat(70_000), 1)]));
    round_trip(Tensor::new(vec![1; 40], vec![1u8]).unwrap());
    Scratch::saved(&vec![1u8, 2]).check(r#"assert f["value"][:].tolist() == [1, 2]"#);
}

/// Checks a few items, which become groups, and 30 times as many, which become columns.
#[track_caller]
fn round_trip_few_and_many<T>(items: impl Fn() -> Vec<T>)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    for copies in [1, 30] {
        let repeated: Vec<T> = (0..copies).flat_map(|_| items()).collect();
        round_trip(repeated);
    }
}

fn one_layer() -> Layer {
    model().layers.remove(1)
}

#[test]
fn internally_tagged_enums_come_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal {
        Unit,
        Layer(Layer),
        Half {
            x: half::f16,
            xs: Vec<half::bf16>,
            sparse: SparseVector<f32>,
        },
    }
    round_trip_few_and_many(|| {
        let half = Internal::Half {
            x: half::f16::ONE,
            xs: vec![half::bf16::PI],
            sparse: SparseVector::new(2, vec![1], vec![1.0]).unwrap(),
        };
        vec![Internal::Unit, Internal::Layer(one_layer()), half]
    });
}

#[test]
fn adjacently_tagged_enums_come_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        Pair(u8, Vec<u8>),
        Unit,
    }
    round_trip_few_and_many(|| vec![Adjacent::Unit, Adjacent::Pair(1, vec![2]), Adjacent::Unit]);

    let rows: Vec<_> = (0..100).map(|n| Adjacent::Pair(n, vec![n])).collect();
    Scratch::saved(&rows).check("assert set(f) == {'t', 'c'} and len(f['t']) == 100");
}

#[test]
fn untagged_enums_come_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(f32),
        Tensor(Tensor),
        Array(ndarray::Array2<f64>),
        Address(Ipv4Addr),
    }
    round_trip_few_and_many(|| {
        vec![
            Untagged::Number(0.1),
            Untagged::Tensor(vec![1i8].into()),
            Untagged::Array(ndarray::Array2::zeros((2, 3))),
            Untagged::Address([1, 2, 3, 4].into()),
        ]
    });
}

#[test]
fn flattened_and_skipped_fields_come_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        layer: Layer,
        #[serde(skip_serializing_if = "Option::is_none", default)]
        note: Option<String>,
        #[serde(flatten)]
        rest: BTreeMap<String, Option<Option<()>>>,
    }
    let outer = |n: u32| Outer {
        layer: one_layer(),
        note: (n % 2 == 1).then(|| "n".into()),
        rest: BTreeMap::from([
            ("a".into(), None),
            ("b".into(), Some(None)),
            ("c".into(), Some(Some(()))),
        ]),
    };
    for len in [3, 90] {
        round_trip((0..len).map(outer).collect::<Vec<_>>());
    }
}

#[test]
fn aliases_defaults_and_unknown_fields_work() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        #[serde(alias = "lr")]
        rate: f32,
        #[serde(default)]
        epochs: u8,
    }
    let strict: Strict = convert(json!({"lr": 0.5})).unwrap();
    assert_eq!(strict.rate, 0.5);
    assert_eq!(strict.epochs, 0);

    let error = convert::<Strict>(json!({"lr": 0.5, "x": [1]})).unwrap_err();
    assert!(error.to_string().contains("unknown field `x`"));
}

#[test]
fn json_values_come_back_equal() {
    let row = |n: u64| {
        let integer_or_float = if n.is_multiple_of(3) {
            json!(-1)
        } else {
            json!(0.5)
        };
        json!({
            "id": n,
            "x": integer_or_float,
            "tags": [n, "a", null, {}, []],
            "deep": {"a": [[1, 2], [3]]},
        })
    };
    let rows: Vec<_> = (0..200).map(row).collect();
    round_trip(json!({"empty": {}, "list": [], "null": null, "big": u64::MAX, "rows": rows}));

    // This is long enough to be streamed to the file before its last element shows that it is mixed.
    let mut numbers: Vec<_> = (0..100_000).map(|n| json!(n)).collect();
    numbers.push(json!(0.5));
    round_trip(serde_json::Value::Array(numbers));

    let bytes_by_number = HashMap::from([(7, serde_bytes::Bytes::new(&[1]))]);
    let loaded: serde_json::Value = convert(bytes_by_number).unwrap();
    assert_eq!(loaded, json!({"7": [1]}));
}

#[test]
fn serialize_is_called_once_and_lengths_are_not_trusted() {
    /// A sequence that is used up by being serialized.
    struct Drain {
        numbers: RefCell<Range<u32>>,
        announced: usize,
    }
    impl Serialize for Drain {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut seq = serializer.serialize_seq(Some(self.announced))?;
            for number in self.numbers.take() {
                seq.serialize_element(&number)?;
            }
            seq.end()
        }
    }
    for options in [
        Options::new(),
        Options::new().compression(Compression::Gzip(1)),
    ] {
        for announced in [100_000, 200_000, 300_000] {
            let numbers = RefCell::new(0..200_000);
            let file = Scratch::saved_with(&options, &Drain { numbers, announced });
            assert!(file.load::<Vec<u32>>().into_iter().eq(0..200_000));
        }
    }
}

#[test]
fn numbers_convert_only_when_they_survive() {
    assert_eq!(convert::<u8>(255i64).unwrap(), 255);
    assert_eq!(
        convert::<Vec<f32>>(vec![1u64 << 24]).unwrap(),
        [16_777_216.0]
    );
    assert_eq!(convert::<f32>(0.1f64).unwrap(), 0.1);
    assert_eq!(convert::<f32>(f64::INFINITY).unwrap(), f32::INFINITY);
    assert_eq!(convert::<i8>(-3.0).unwrap(), -3);
    let refused = [
        convert::<u8>(256).err(),
        convert::<u64>(-1i64).err(),
        convert::<Vec<i64>>(vec![u64::MAX; 10_000]).err(),
        convert::<f64>((1u64 << 53) + 1).err(),
        convert::<f32>((1 << 24) + 1).err(),
        convert::<f64>(u128::MAX).err(),
        convert::<i32>(1.9).err(),
        convert::<i32>(f64::NAN).err(),
        convert::<f32>(1e300).err(),
        convert::<half::f16>(0.1f32).err(),
    ];
    for (case, error) in refused.into_iter().enumerate() {
        let kind = error.map(|error| error.kind());
        assert_eq!(kind, Some(ErrorKind::Range), "case {case}");
    }
}

#[test]
fn a_users_own_visitor_for_a_vec_is_not_bypassed() {
    struct Doubling;
    impl<'de> Visitor<'de> for Doubling {
        type Value = Vec<f32>;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("numbers")
        }
        fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<f32>, A::Error> {
            let mut doubled = Vec::new();
            while let Some(number) = seq.next_element::<f32>()? {
                doubled.push(2.0 * number);
            }
            Ok(doubled)
        }
    }
    #[derive(Deserialize)]
    struct Doubled(#[serde(deserialize_with = "double")] Vec<f32>);
    fn double<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
        deserializer.deserialize_seq(Doubling)
    }
    assert_eq!(convert::<Doubled>(vec![1f32]).unwrap().0, [2.0]);
}

#[test]
fn errors_name_file_path_found_and_wanted() {
    let file = Scratch::saved(&model());
    file.edit(
        r#"
        del f["layers/1/weights"]
        f["layers/1/weights"] = [1, 2]
        "#,
    );
    let error = file.error::<Model>();
    let cause = "expected a 2-D array, found 1-D i64 of shape [2]";
    let expected = format!("{}: /layers/1/weights: {cause}", file.path.display());
    assert_eq!(error.to_string(), expected);
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    assert_eq!(error.path(), "/layers/1/weights");
    assert_eq!(error.file(), Some(&*file.path));

    let missing = convert::<Layer>(json!({"bias": []})).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);

    let escaped = convert::<HashMap<String, u8>>(json!({"\u{1b}[2J": "x"})).unwrap_err();
    assert_eq!(
        escaped.to_string(),
        r"/\u{1b}[2J: expected u8, found a string"
    );

    let text = from_slice::<u8>(b"plain text").unwrap_err();
    assert_eq!(text.to_string(), "not an HDF5 file");
    assert_eq!(Scratch::new().error::<u8>().kind(), ErrorKind::Io);
    let level = Options::new()
        .compression(Compression::Gzip(10))
        .to_vec(&1)
        .unwrap_err();
    assert_eq!(level.kind(), ErrorKind::Invalid);
}

#[test]
fn a_field_that_is_not_asked_for_is_not_read() {
    #[derive(Deserialize)]
    struct Rate {
        rate: f64,
    }
    let file = Scratch::saved(&model());
    file.edit(
        r#"
        f.create_dataset("huge", (2**50,), "f4", chunks=(9,))
        f["away"] = h5py.ExternalLink("other.h5", "/")
        "#,
    );
    assert_eq!(file.load::<Rate>().rate, 0.01);
}

#[test]
fn a_newer_format_is_refused_naming_both() {
    let file = Scratch::saved(&1);
    file.edit(r#"f.attrs["filetype"] = "serde-hdf5/3""#);
    let error = file.error::<i32>();
    assert_eq!(error.kind(), ErrorKind::Version);
    assert!(error.to_string().contains("serde-hdf5/3"));
    assert!(error.to_string().contains("serde-hdf5/1"));
}

#[test]
fn values_live_inside_someone_elses_file() {
    let scratch = Scratch::new();
    let file = scratch.open_with_libhdf5(hdf5::OpenMode::Create);
    let group = file.create_group("runs").unwrap();
    let big = vec![0.25f64; 20_000];
    to_group(&group, "best", &model()).unwrap();
    to_group(&group, "a/b", &big).unwrap();
    to_group(&group, "none", &Some(None::<u8>)).unwrap();
    let name_in_use = to_group(&group, "best", &1).unwrap_err();
    assert_eq!(name_in_use.path(), "/runs/best");

    assert_eq!(from_group::<Model>(&group, "best").unwrap(), model());
    assert_eq!(from_group::<Vec<f64>>(&group, "a/b").unwrap(), big);
    let nested: Option<Option<u8>> = from_group(&group, "none").unwrap();
    assert_eq!(nested, Some(None));
    let layers: Vec<Layer> = from_group(&group.group("best").unwrap(), "layers").unwrap();
    assert_eq!(layers, model().layers);

    drop(group);
    file.close().unwrap();
    scratch.check(
        r#"
        assert not f.attrs
        assert f["runs/best"].attrs["$filetype"] == "serde-hdf5/1"
        "#,
    );
    let archive = Archive::open(&scratch).unwrap();
    assert_eq!(archive.get::<Model>("runs/best").unwrap(), model());
}

#[test]
fn sparse_vectors_check_their_indices() {
    use serde_hdf5::ErrorKind::{Invalid, Range};

    for (indices, values, kind, cause) in [
        (vec![1, 1], 2, Invalid, "1 is followed by 1"),
        (vec![2, 1], 2, Invalid, "2 is followed by 1"),
        (vec![3], 1, Range, "the index 3 is outside"),
        (vec![0], 2, Invalid, "1 indices and 2 values"),
    ] {
        let error = SparseVector::new(3, indices, vec![0.0; values]).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.message().contains(cause), "{error}");
    }
    let out_of_bounds = r#"{"dim": 1, "indices": [1], "values": [0]}"#;
    let error = serde_json::from_str::<SparseVector<f32>>(out_of_bounds).unwrap_err();
    assert!(
        error.to_string().contains("the index 1 is outside"),
        "{error}"
    );
}

#[test]
fn compression_is_read_by_h5py_and_does_not_depend_on_threads() {
    let mut rng = fastrand::Rng::with_seed(1);
    let elements: Vec<u16> = (0..3 * 700 * 501).map(|_| rng.u16(..999)).collect();
    let sum: u64 = elements.iter().map(|&n| u64::from(n)).sum();
    let tensor = Tensor::new([3, 700, 501], elements).unwrap();

    let mut filters = vec![(Compression::Gzip(4), 1)];
    if cfg!(feature = "zstd") {
        filters.push((Compression::Zstd(3), 32015));
    }
    for (compression, filter_id) in filters {
        let options = Options::new().compression(compression);
        let file = Scratch::saved_with(&options.clone().threads(3), &tensor);
        assert!(fs::read(&file).unwrap() == options.threads(1).to_vec(&tensor).unwrap());
        assert!(file.size() < tensor.as_bytes().len() as u64 * 3 / 4);
        assert!(file.load::<Tensor>() == tensor);
        file.check(&format!(
            r#"
            import hdf5plugin
            dataset = f["value"]
            assert dataset.shuffle
            assert dataset.id.get_create_plist().get_filter(1)[0] == {filter_id}
            assert dataset[:].sum() == {sum}
            "#
        ));
    }
}

#[test]
fn progress_counts_bytes_and_can_cancel() {
    let file = Scratch::saved(&1);
    let big = vec![7u8; 40 << 20];
    let cancelling = Options::new().progress(|done| {
        if done > 10 << 20 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    let cancelled_save = cancelling.to_file(&file, &big).unwrap_err();
    assert_eq!(cancelled_save.kind(), ErrorKind::Cancelled);
    assert_eq!(file.load::<i32>(), 1);
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1);

    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let watching = Options::new().sync(false).progress(move |done| {
        record.lock().unwrap().push(done);
        ControlFlow::Continue(())
    });
    let take_steps = || mem::take(&mut *seen.lock().unwrap());
    watching.to_file(&file, &big).unwrap();
    let saving = take_steps();
    watching.from_file::<Vec<u8>>(&file).unwrap();
    let loading = take_steps();
    for steps in [saving, loading] {
        assert!(steps.len() > 3);
        assert!(steps.is_sorted());
        assert_eq!(steps.last(), Some(&(40 << 20)));
    }

    let cancelled_load = cancelling.from_file::<Vec<u8>>(&file).unwrap_err();
    assert_eq!(cancelled_load.kind(), ErrorKind::Cancelled);
}

/// A visitor with the path that serde's derive gives its own, which takes only names.
#[test]
fn a_table_loads_through_a_visitor_that_only_looks_derived() {
    use std::cell::Cell;

    use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};

    thread_local!(static REFUSALS: Cell<u32> = const { Cell::new(0) });

    #[derive(Debug, PartialEq, Serialize)]
    struct Row {
        x: u32,
    }
    const _: () = {
        struct __Visitor;

        impl<'de> Visitor<'de> for __Visitor {
            type Value = Row;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a row")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Row, A::Error> {
                let (_, x) = map.next_entry::<String, u32>()?.unwrap();
                Ok(Row { x })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<Row, A::Error> {
                REFUSALS.set(REFUSALS.get() + 1);
                Err(A::Error::custom("a row has names"))
            }
        }

        impl<'de> Deserialize<'de> for Row {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_struct("Row", &["x"], __Visitor)
            }
        }
    };

    let rows = Vec::from_iter((0..100).map(|x| Row { x }));
    let file = Scratch::saved(&rows);
    assert_eq!(file.load::<Vec<Row>>(), rows);
    assert_eq!(REFUSALS.get(), 1, "fields are no longer given by position");

    let archive = Archive::open(&file).unwrap();
    let table = archive.entry("").unwrap();
    assert_eq!(Vec::<Row>::deserialize(table.deserializer()).unwrap(), rows);
    assert_eq!(table.rows::<Row>(..).unwrap(), rows);
}
