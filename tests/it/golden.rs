//! Files of format 1, as a release wrote them. They must load for ever, and are never written again.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{
    Archive, Compression, ElementType, Layout, Matrix, Options, Shared, SparseVector, Tensor, Value,
};
use serde_json::json;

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

/// Checks that a golden file loads as `value`, both directly and by way of a [`Value`].
///
/// With `SERDE_HDF5_GOLDEN=1`, `save` creates the missing file of a new case.
#[track_caller]
fn golden_saved_by<T: DeserializeOwned + PartialEq>(
    name: &str,
    value: &T,
    save: impl Fn(&Path) -> serde_hdf5::Result<()>,
) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/1/{name}.h5"));
    if !path.exists() && env::var_os("SERDE_HDF5_GOLDEN").is_some() {
        save(&path).unwrap();
    }
    let loaded: T = serde_hdf5::from_file(&path).unwrap();
    assert!(loaded == *value, "{name}");

    let untyped: Value = serde_hdf5::from_file(&path).unwrap();
    let converted: T = serde_hdf5::from_value(&untyped).unwrap();
    assert!(converted == *value, "{name} as a Value");
}

/// The same for a file that was saved with these options.
#[track_caller]
fn golden<T: Serialize + DeserializeOwned + PartialEq>(name: &str, value: &T, options: &Options) {
    golden_saved_by(name, value, |path| options.to_file(path, value));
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
    let children = (0..depth).map(tree).collect();
    Tree(depth, Branches { children })
}

fn sparse() -> Vec<SparseVector<f32>> {
    vec![
        SparseVector::new(4, vec![1, 3], vec![1.0, 2.0]).unwrap(),
        SparseVector::new(5, vec![], vec![]).unwrap(),
    ]
}

/// A value with a part of every kind. Two values of different `n` differ in their shapes.
fn everything(n: usize) -> impl Serialize + DeserializeOwned + PartialEq {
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
        json!([n, "a", null, {"b": [0.5]}]),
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
}

#[test]
fn every_kind_of_value_in_every_layout() {
    let plain = Options::new();
    golden("lone", &everything(1), &plain);
    golden("tree", &tree(7), &plain);
    golden("scalar", &7u8, &plain);

    let groups = Options::new()
        .layout("**", Layout::Groups)
        .layout("**", Layout::Dataset);
    golden("groups", &everything(1), &groups);

    let columns = Options::new().layout("**", Layout::Columns);
    let rows = vec![Some(everything(1)), None, Some(everything(2))];
    golden("columns", &rows, &columns);

    let compound = Options::new().layout("*", Layout::Compound);
    golden("compound", &(records(), vec![(1u8, 0.5f32)]), &compound);

    let packed = Options::new().layout("", Layout::Packed);
    golden("packed", &sparse(), &packed);
}

#[test]
fn long_columns_compression_seals_and_appends() {
    let words = |first_len: usize| {
        let mut words = vec!["ww".to_string(); 1100];
        words[0] = "w".repeat(first_len);
        words
    };
    let numbers: BTreeMap<String, u8> = (0..70).map(|n| (n.to_string(), n)).collect();
    golden("strings", &(words(3), words(99), numbers), &Options::new());

    let gzip = Options::new().compression(Compression::Gzip(4));
    let counting: Vec<u32> = (0..5000).collect();
    golden("sealed", &counting, &gzip.clone().seal(true));

    let log = BTreeMap::from([("log".to_string(), records())]);
    golden_saved_by("appended", &log, |path| {
        let mut archive: Archive = gzip.create(path)?;
        for record in records() {
            archive.append("log", &record)?;
        }
        archive.close()
    });
}

#[test]
fn what_only_a_value_or_another_crate_writes() {
    let attributed = |attribute| Value::Attributed {
        value: Box::new(vec![1u8].into()),
        attributes: [("unit".to_string(), attribute)].into(),
    };
    let zero = |ty: ElementType| {
        let tensor = Tensor::from_bytes(ty, [1], &vec![0; ty.size()]);
        Value::Tensor(tensor.unwrap())
    };
    let list = Value::Sequence(vec![
        attributed("m".into()),
        attributed(Value::Link("/a".into())),
        zero(ElementType::F80),
        zero(ElementType::Complex128),
    ]);
    golden("value", &list, &Options::new());

    // These are the fields of a matrix of the crate sprs.
    let csr = json!({
        "storage": "CSR",
        "nrows": 1u64,
        "ncols": 2u64,
        "indptr": [0u64, 1],
        "indices": [1u64],
        "data": [0.5],
    });
    let matrix = serde_hdf5::to_value(&csr).unwrap();
    golden_saved_by("csr", &csr, |path| serde_hdf5::to_file(path, &matrix));
}
