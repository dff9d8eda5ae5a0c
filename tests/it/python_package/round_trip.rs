//! `save(p, load(q))` in Python gives a file that the original type loads equal.
//!
//! The property test does this for serde's own data model. Here is what lies outside that.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use serde_hdf5::{Layout, Matrix, Options, Shared, SparseVector, Tensor, Value};
use test_support::python::{self, Scratch};

use super::types::{Command, Gaussian, Kernel, Linear, Polynomial, Shape, Step, Switch};

/// Saves each `NAME.h5` in the folder again as `NAME.back`.
const RESAVE: &str = r#"
    import pathlib, serde_hdf5
    for file in list(pathlib.Path(path).glob("*.h5")):
        serde_hdf5.save(file.with_suffix(".back"), serde_hdf5.load(file))
"#;

#[derive(Debug, Serialize, Deserialize)]
struct Tree {
    label: u32,
    left: Option<Box<Tree>>,
    right: Option<Box<Tree>>,
}

fn tree(depth: u32, label: u32) -> Option<Box<Tree>> {
    let below = depth.checked_sub(1)?;
    Some(Box::new(Tree {
        label,
        left: tree(below, 2 * label),
        right: tree(below, 2 * label + 1),
    }))
}

/// serde buffers its content, so each part must be stored as the very type that saved it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Buffered {
    Dense { weights: Matrix<f32>, scale: bf16 },
    Other { array: ndarray::Array2<u8>, x: f16 },
}

#[derive(Debug, Serialize, Deserialize)]
struct Model {
    kernels: Vec<Box<dyn Kernel>>,
    alike: Vec<Box<dyn Kernel>>,
    maybe: Option<Box<dyn Kernel>>,
    shape: Shape,
    shapes: Vec<Shape>,
    log: Vec<Step>,
    commands: BTreeMap<Vec<Polygon>, Command>,
    tied: [Shared<Vec<f32>>; 2],
    tied_numbers: [Shared<u8>; 2],
    tied_kernels: [Shared<dyn Kernel>; 2],
    tensor: Tensor,
    narrow: Vec<Option<bf16>>,
    support: Vec<SparseVector<f32>>,
    buffered: Vec<Buffered>,
    json: serde_json::Value,
    tree: Option<Box<Tree>>,
}

/// A key that Python cannot hash.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Polygon {
    sides: u8,
}

fn model(seed: u8) -> Model {
    let shape = Shape {
        inputs: seed.into(),
        outputs: 2,
    };
    let step = |epoch: u32| Step {
        epoch,
        loss: (epoch > 0).then_some(f64::NAN),
        note: (epoch == 1).then(|| "é".into()),
    };
    let weights = Shared::new(vec![f32::from(seed)]);
    let number = Shared::new(seed);
    let kernel: Shared<dyn Kernel> = Shared::from_box(Box::new(Gaussian { width: 3.0 }));
    let dense = Buffered::Dense {
        weights: Matrix::new(1, 2, vec![0.5, 1.5]).unwrap(),
        scale: bf16::E,
    };
    let other = Buffered::Other {
        array: ndarray::arr2(&[[seed], [2]]),
        x: f16::PI,
    };
    Model {
        kernels: vec![
            Box::new(Gaussian { width: 2.0 }),
            Box::new(Linear),
            Box::new(Polynomial(vec![1.0; seed.into()])),
            Box::new(Switch(true)),
        ],
        alike: vec![Box::new(Gaussian { width: 1.0 })],
        maybe: Some(Box::new(Linear)),
        shapes: vec![shape.clone(); 2],
        shape,
        log: (0..3).map(step).collect(),
        commands: BTreeMap::from([(vec![Polygon { sides: seed }], Command::Scale(0.1))]),
        tied: [weights.clone(), weights],
        tied_numbers: [number.clone(), number],
        tied_kernels: [kernel.clone(), kernel],
        tensor: Tensor::new([usize::from(seed), 1], vec![bf16::PI; seed.into()]).unwrap(),
        narrow: vec![Some(bf16::MIN_POSITIVE_SUBNORMAL), None],
        support: vec![SparseVector::new(9, vec![1, 4], vec![0.0, -2.0]).unwrap(); 2],
        buffered: vec![dense, other],
        json: serde_json::json!([seed, -1, 2.0, "a", null, {"b": [1, 0.5]}]),
        tree: tree(3, 1),
    }
}

/// Equal values have equal bytes here, and those bytes also show which values are tied.
fn fingerprint(value: &impl Serialize) -> Vec<u8> {
    serde_hdf5::to_vec(value).unwrap()
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn trait_objects_versions_and_shared_values_survive_in_every_layout() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        (2, Options::new()),
        (2, Options::new().layout("**", Layout::Groups)),
        (2, Options::new().layout("**", Layout::Compound)),
        (2, Options::new().layout("**", Layout::Packed)),
        (2, Options::new().layout("**", Layout::Dataset)),
        (2, Options::new().layout("**", Layout::Columns)),
        (70, Options::new()),
    ];
    let models = |count| (0..count).map(model).collect::<Vec<_>>();
    for (number, (count, options)) in cases.iter().enumerate() {
        let path = folder.path().join(format!("{number}.h5"));
        options.to_file(path, &models(*count)).unwrap();
    }
    python::run(folder.path(), RESAVE);

    for (number, (count, _)) in cases.iter().enumerate() {
        let path = folder.path().join(format!("{number}.back"));
        let back: Vec<Model> = serde_hdf5::from_file(path).unwrap();
        assert_eq!(format!("{back:?}"), format!("{:?}", models(*count)));
        assert!(
            fingerprint(&back) == fingerprint(&models(*count)),
            "{number}"
        );
    }
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_large_tree_stays_one_table() {
    let scratch = Scratch::saved(&tree(12, 1));
    python::run(scratch.folder.path(), RESAVE);
    let back = scratch.path.with_extension("back");
    let loaded: Option<Box<Tree>> = serde_hdf5::from_file(&back).unwrap();
    assert_eq!(format!("{loaded:?}"), format!("{:?}", tree(12, 1)));
    assert!(back.metadata().unwrap().len() < 2 * scratch.size());
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn what_only_a_value_holds_survives() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/1");
    let folder = tempfile::tempdir().unwrap();
    // They hold a sparse matrix, attributes, a link, long doubles and complex numbers.
    let names = ["csr.h5", "value.h5"];
    for name in names {
        fs::copy(golden.join(name), folder.path().join(name)).unwrap();
    }
    python::run(folder.path(), RESAVE);

    for name in names {
        let original: Value = serde_hdf5::from_file(golden.join(name)).unwrap();
        let back = folder.path().join(name).with_extension("back");
        let back: Value = serde_hdf5::from_file(back).unwrap();
        // To Python, a link is its path.
        let expected = format!("{original:?}").replace("Link(", "String(");
        assert_eq!(format!("{back:?}"), expected);
    }
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_copy_of_a_dict_keeps_its_version_and_its_type() {
    let shape = Shape {
        inputs: 1,
        outputs: 2,
    };
    let kernel: Box<dyn Kernel> = Box::new(Gaussian { width: 2.0 });
    let scratch = Scratch::saved(&(&shape, vec![&shape; 100], &kernel));
    let script = r#"
        import pandas, serde_hdf5
        shape, shapes, kernel = serde_hdf5.load(path)
        assert shape["$version"] == 2
        serde_hdf5.save(path, [shape.copy(), pandas.DataFrame(shapes), {**kernel}])
    "#;
    python::run(&scratch.path, script);
    let (one, many, back): (Shape, Vec<Shape>, Box<dyn Kernel>) = scratch.load();
    assert_eq!((&one, many), (&shape, vec![shape.clone(); 100]));
    assert_eq!(format!("{back:?}"), format!("{kernel:?}"));
}
