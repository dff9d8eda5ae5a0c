//! Files as the releases wrote them. They must load for ever, and are never written again.
//!
//! `tests/golden/1` is from commit 3c40cf7, and `tests/golden/2` from commit 89041fd.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{
    Archive, Better, Checkpoints, Compression, ElementType, Layout, Matrix, Options, Shared,
    SparseVector, Tensor, Value,
};
use serde_json::json;
use test_support::python::Scratch;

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

pub fn golden_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}"))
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
    let path = golden_path(&format!("{name}.h5"));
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
    golden("1/lone", &everything(1), &plain);
    golden("1/tree", &tree(7), &plain);
    golden("1/scalar", &7u8, &plain);

    let groups = Options::new()
        .layout("**", Layout::Groups)
        .layout("**", Layout::Dataset);
    golden("1/groups", &everything(1), &groups);

    let columns = Options::new().layout("**", Layout::Columns);
    let rows = vec![Some(everything(1)), None, Some(everything(2))];
    golden("1/columns", &rows, &columns);

    let compound = Options::new().layout("*", Layout::Compound);
    golden("1/compound", &(records(), vec![(1u8, 0.5f32)]), &compound);

    let packed = Options::new().layout("", Layout::Packed);
    golden("1/packed", &sparse(), &packed);
}

#[test]
fn long_columns_compression_seals_and_appends() {
    let words = |first_len: usize| {
        let mut words = vec!["ww".to_string(); 1100];
        words[0] = "w".repeat(first_len);
        words
    };
    let numbers: BTreeMap<String, u8> = (0..70).map(|n| (n.to_string(), n)).collect();
    golden(
        "1/strings",
        &(words(3), words(99), numbers),
        &Options::new(),
    );

    let gzip = Options::new().compression(Compression::Gzip(4));
    let counting: Vec<u32> = (0..5000).collect();
    golden("1/sealed", &counting, &gzip);

    let log = BTreeMap::from([("log".to_string(), records())]);
    golden_saved_by("1/appended", &log, |path| {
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
    golden("1/value", &list, &Options::new());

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
    golden_saved_by("1/csr", &csr, |path| serde_hdf5::to_file(path, &matrix));
}

#[test]
fn the_second_release_in_both_formats() {
    let plain = Options::new();
    golden("2/lone", &everything(1), &plain);

    let columns = Options::new().layout("**", Layout::Columns);
    let rows = vec![Some(everything(1)), None, Some(everything(2))];
    golden("2/columns", &rows, &columns);

    let byte_floats = [
        ElementType::F8E4M3,
        ElementType::F8E5M2,
        ElementType::F8E4M3Fnuz,
        ElementType::F8E5M2Fnuz,
        ElementType::F8E8M0,
    ];
    let tensors = byte_floats.map(|ty| Tensor::from_bytes(ty, [2], &[0x38, 0x7e]).unwrap());
    golden("2/byte_floats", &tensors, &plain);
}

#[test]
fn a_sealed_file_of_the_second_release() {
    let counting: Vec<u32> = (0..5000).collect();
    golden("2/sealed", &counting, &Options::new());
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Logged {
    step: u64,
    loss: Option<f32>,
    phase: String,
}

fn logged(step: u64) -> Logged {
    Logged {
        step,
        loss: step.is_multiple_of(2).then_some(0.5),
        phase: format!("phase {step}"),
    }
}

/// Each writer had appended five rows, and was killed while it overwrote the file for the sixth.
#[test]
fn the_journal_of_a_killed_writer_is_read_and_finished() {
    for name in ["2/killed.h5", "2/killed_sealed.h5"] {
        let file = Scratch::new();
        fs::copy(golden_path(name), &file).unwrap();
        let rows: Vec<Logged> = Archive::open(&file).unwrap().get("log").unwrap();
        assert_eq!(rows, Vec::from_iter((0..5).map(logged)), "{name}");

        let mut archive = Archive::edit(&file).unwrap();
        archive.append("log", &logged(5)).unwrap();
        archive.close().unwrap();
        let options = Options::new().seal(true);
        let rows: Vec<Logged> = options.open(&file).unwrap().get("log").unwrap();
        assert_eq!(rows, Vec::from_iter((0..6).map(logged)), "{name}");
        file.check("assert list(f['log/step']) == [0, 1, 2, 3, 4, 5] and f.attrs['rate'] == 0.01");
    }
}

#[test]
fn a_folder_of_checkpoints_is_resumed_and_rotated() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(golden_path("2/checkpoints")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let checkpoints = Checkpoints::open(&folder).unwrap();
    let checkpoints = checkpoints.keep_last(2).keep_best(1, Better::Lower);
    assert_eq!(checkpoints.latest().unwrap(), Some((300, [300u64; 4])));
    assert_eq!(checkpoints.best().unwrap(), Some((100, [100u64; 4])));

    checkpoints.save(400, &[400u64; 4]).unwrap();
    assert_eq!(checkpoints.steps().unwrap(), [100, 300, 400]);
}

#[test]
fn a_file_from_the_python_package() {
    #[derive(Deserialize)]
    struct Model {
        weights: Matrix<f32>,
        step: Step,
        log: Vec<Logged>,
        kernel: Box<dyn Kernel>,
        tied: [Shared<Vec<u8>>; 2],
        support: Vec<SparseVector<f32>>,
        sizes: BTreeMap<u32, String>,
    }
    let model: Model = serde_hdf5::from_file(golden_path("2/python.h5")).unwrap();
    assert_eq!(model.weights, Matrix::new(2, 3, vec![0.5; 6]).unwrap());
    assert!(model.step == Step::Move { x: 1, y: -1 });
    assert_eq!(model.log, Vec::from_iter((0..3).map(logged)));
    assert_eq!(format!("{:?}", model.kernel), "Gaussian { width: 2.0 }");
    assert!(model.tied[0].ptr_eq(&model.tied[1]));
    assert_eq!(*model.tied[0].read(), [1, 2]);
    assert_eq!(model.support, sparse()[..1]);
    assert_eq!(model.sizes, BTreeMap::from([(7, "seven".into())]));
}
