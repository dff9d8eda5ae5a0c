//! Files of format 1, as a release wrote them. They must load for ever, and are never written again.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{Archive, Compression, ElementType, Layout, Matrix, Options, Shared, SparseVector, Tensor, Value};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Step {
    Stop,
    Scale(f32),
    Move { x: i8, y: i8 },
}

#[serde_hdf5::storage(version = 1)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    id: u32,
    name: String,
    step: Step,
    loss: Option<f64>,
    never: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Tree(u8, Branches);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Branches {
    children: Vec<Tree>,
}

#[serde_hdf5::object]
trait Kernel: std::fmt::Debug {}

#[derive(Debug, Serialize, Deserialize)]
struct Gaussian {
    width: f64,
}

#[serde_hdf5::object]
impl Kernel for Gaussian {}

impl PartialEq for dyn Kernel {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

/// Loads a golden file. `SERDE_HDF5_GOLDEN=1` creates the missing file of a new case.
#[track_caller]
fn golden<T: Serialize + DeserializeOwned + PartialEq>(
    name: &str,
    value: T,
    save: impl Fn(&Path, &T) -> serde_hdf5::Result<()>,
) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/1/{name}.h5"));
    if !path.exists() && std::env::var_os("SERDE_HDF5_GOLDEN").is_some() {
        save(&path, &value).unwrap();
    }
    assert!(serde_hdf5::from_file::<T>(&path).unwrap() == value, "{name}");
    assert!(serde_hdf5::from_value::<T>(&serde_hdf5::from_file(&path).unwrap()).unwrap() == value, "{name} as a Value");
}

fn with<T: Serialize>(options: Options) -> impl Fn(&Path, &T) -> serde_hdf5::Result<()> {
    move |path, value| options.to_file(path, value)
}

fn records() -> Vec<Record> {
    (0..3)
        .map(|id| Record {
            id,
            name: format!("r{id}"),
            step: Step::Stop,
            loss: (id > 0).then_some(0.5),
            never: None,
            note: (id == 1).then_some(true),
        })
        .collect()
}

fn tree(depth: u8) -> Tree {
    Tree(depth, Branches { children: (0..depth).map(tree).collect() })
}

fn sparse() -> Vec<SparseVector<f32>> {
    vec![SparseVector::new(4, vec![1, 3], vec![1.0, 2.0]).unwrap(), SparseVector::new(5, vec![], vec![]).unwrap()]
}

#[test]
fn every_kind_of_value_in_every_layout() {
    let value = |n: usize| {
        let tied = Shared::new(vec![n as u8]);
        let scalars = (
            true,
            i128::MIN,
            u128::MAX,
            'é',
            "a\0b".to_string(),
            ByteBuf::from(vec![7; n]),
            (),
            Some(None::<u8>),
            half::f16::PI,
            half::bf16::E,
        );
        let arrays = (
            vec![vec![1i16, 2], vec![3, 4]],
            Matrix::new(n, 1, vec![0.5f32; n]).unwrap(),
            Tensor::new([1, 1, 2], vec![true, false]).unwrap(),
            ndarray::arr2(&[[1u8, 2]]),
            sparse(),
        );
        let maps = (
            BTreeMap::from([("m/s".to_string(), 1), ("$kind".into(), 2)]),
            BTreeMap::from([((1, 2), Step::Scale(2.0))]),
            serde_json::json!([n, "a", null, {"b": [0.5]}]),
        );
        let kernel: Box<dyn Kernel> = Box::new(Gaussian { width: 2.0 });
        (
            scalars,
            arrays,
            maps,
            [Step::Stop, Step::Move { x: 1, y: -1 }][n % 2].clone(),
            records(),
            tree(2),
            vec![kernel],
            tied.clone(),
            tied,
        )
    };
    golden("lone", value(1), with(Options::new()));
    golden("groups", value(1), with(Options::new().layout("**", Layout::Groups).layout("**", Layout::Dataset)));
    golden("columns", vec![Some(value(1)), None, Some(value(2))], with(Options::new().layout("**", Layout::Columns)));
    golden("compound", (records(), vec![(1u8, 0.5f32)]), with(Options::new().layout("*", Layout::Compound)));
    golden("packed", sparse(), with(Options::new().layout("", Layout::Packed)));
    golden("tree", tree(7), with(Options::new()));
    golden("scalar", 7u8, with(Options::new()));
}

#[test]
fn long_columns_compression_seals_and_appends() {
    let words = |long: usize| (0..1100).map(|n| "w".repeat(if n == 0 { long } else { 2 })).collect::<Vec<_>>();
    golden(
        "strings",
        (words(3), words(99), (0..70).map(|n| (n.to_string(), n)).collect::<BTreeMap<_, u8>>()),
        with(Options::new()),
    );
    golden(
        "sealed",
        (0..5000).collect::<Vec<u32>>(),
        with(Options::new().seal(true).compression(Compression::Gzip(4))),
    );
    golden("appended", BTreeMap::from([("log".to_string(), records())]), |path, value| {
        let mut archive = Options::new().compression(Compression::Gzip(4)).create(path)?;
        value["log"].iter().try_for_each(|record| archive.append("log", record)).and(Archive::close(archive))
    });
}

#[test]
fn what_only_a_value_or_another_crate_writes() {
    let attributed = |attribute| Value::Attributed {
        value: Box::new(vec![1u8].into()),
        attributes: [("unit".to_string(), attribute)].into(),
    };
    let tensor = |ty: ElementType| Value::Tensor(Tensor::from_bytes(ty, [1], &vec![0; ty.size()]).unwrap());
    let csr = serde_json::json!({"storage": "CSR", "nrows": 1u64, "ncols": 2u64, "indptr": [0u64, 1], "indices": [1u64], "data": [0.5]});
    let values = [
        attributed("m".into()),
        attributed(Value::Link("/a".into())),
        tensor(ElementType::F80),
        tensor(ElementType::Complex128),
        serde_hdf5::to_value(&csr).unwrap(),
    ];
    let (list, matrix) = (Value::Sequence(values[..4].to_vec()), values[4].clone());
    golden("value", list, with(Options::new()));
    golden("csr", csr, |path, _| serde_hdf5::to_file(path, &matrix));
}
