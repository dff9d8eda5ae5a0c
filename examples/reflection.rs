//! Trait objects, parameters by name, shared values and an upgrade, in an SVM and a network.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Matrix, Options, Reflect, Result, Shared, SparseVector};

type Features = Shared<Vec<SparseVector<f64>>>;

#[serde_hdf5::object]
trait Kernel {
    /// The similarity of a training example and `x`.
    fn eval(&self, example: usize, x: &[f64]) -> f64;
}

#[derive(Serialize, Deserialize, Reflect)]
struct Polynomial {
    /// The power that the dot product is raised to.
    degree: i32,
    features: Features,
}

#[serde_hdf5::object(alias = "Poly")]
impl Kernel for Polynomial {
    fn eval(&self, example: usize, x: &[f64]) -> f64 {
        let features = self.features.read();
        let mut dot_product = 0.0;
        for (index, value) in features[example].iter() {
            dot_product += value * x[index];
        }
        f64::powi(dot_product, self.degree)
    }
}

/// What the first release of this program saved.
#[derive(Serialize, Deserialize)]
struct SvmV1 {
    kernel: Box<dyn Kernel>,
    alphas: Vec<f64>,
    features: Features,
}

#[serde_hdf5::storage(version = 2, from = SvmV1)]
#[derive(Serialize, Deserialize, Reflect)]
struct Svm {
    kernel: Box<dyn Kernel>,
    /// The weight of each training example.
    alphas: Vec<f64>,
    /// Added to every decision.
    bias: f64,
    #[hdf5(packed)]
    features: Features,
}

impl From<SvmV1> for Svm {
    fn from(old: SvmV1) -> Self {
        Self {
            kernel: old.kernel,
            alphas: old.alphas,
            bias: 0.0,
            features: old.features,
        }
    }
}

impl Svm {
    fn decide(&self, x: &[f64]) -> f64 {
        let mut decision = self.bias;
        for (example, alpha) in self.alphas.iter().enumerate() {
            decision += alpha * self.kernel.eval(example, x);
        }
        decision
    }
}

#[serde_hdf5::object]
trait Layer {
    fn forward(&self, x: Vec<f32>) -> Vec<f32>;
}

#[derive(Serialize, Deserialize, Reflect)]
struct Dense {
    /// One row for each output.
    weights: Shared<Matrix<f32>>,
}

#[derive(Serialize, Deserialize)]
struct Relu;

#[serde_hdf5::object]
impl Layer for Dense {
    fn forward(&self, x: Vec<f32>) -> Vec<f32> {
        let weights = self.weights.read();
        let mut outputs = Vec::new();
        for row in 0..weights.rows() {
            let pairs = weights.row(row).iter().zip(&x);
            outputs.push(pairs.map(|(weight, x)| weight * x).sum());
        }
        outputs
    }
}

#[serde_hdf5::object]
impl Layer for Relu {
    fn forward(&self, x: Vec<f32>) -> Vec<f32> {
        x.into_iter().map(|x| x.max(0.0)).collect()
    }
}

fn list(title: &str, model: &dyn Reflect) {
    println!("{title}");
    for parameter in model.parameters() {
        println!(
            "  {:18} {:22} {}",
            parameter.path, parameter.type_name, parameter.description
        );
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.h5");
    upgrade_and_tune_an_svm(&path)?;
    change_tied_weights(&path)
}

fn upgrade_and_tune_an_svm(path: &Path) -> Result<()> {
    let features = Shared::new(vec![
        SparseVector::new(3, vec![0, 2], vec![1.0, 2.0])?,
        SparseVector::new(3, vec![1], vec![1.0])?,
    ]);
    let old = SvmV1 {
        kernel: Box::new(Polynomial {
            degree: 1,
            features: features.clone(),
        }),
        alphas: vec![1.0, -1.0],
        features,
    };
    serde_hdf5::to_file(path, &old)?;
    let mut svm: Svm = serde_hdf5::from_file(path)?;
    list("An SVM of version 1, loaded as version 2:", &svm);
    assert_eq!(svm.decide(&[1.0; 3]), 2.0);
    svm.set_parameter("kernel/degree", 2.into())?;
    Options::new().descriptions(true).to_file(path, &svm)?;
    assert_eq!(serde_hdf5::from_file::<Svm>(path)?.decide(&[1.0; 3]), 8.0);
    println!("With kernel/degree = 2, it decides 8 in place of 2.\n");
    Ok(())
}

fn change_tied_weights(path: &Path) -> Result<()> {
    let weights = Shared::new(Matrix::new(2, 2, vec![1.0, 0.0, 0.0, 1.0])?);
    let network: Vec<Box<dyn Layer>> = vec![
        Box::new(Dense {
            weights: weights.clone(),
        }),
        Box::new(Relu),
        Box::new(Dense { weights }),
    ];
    serde_hdf5::to_file(path, &network)?;
    let mut network: Vec<Box<dyn Layer>> = serde_hdf5::from_file(path)?;
    list("A network with tied weights:", &network);

    let tripled = Matrix::new(2, 2, vec![3.0f32, 0.0, 0.0, 3.0])?;
    network.set_parameter("0/weights", tripled.into())?;
    let mut x = vec![1.0, -1.0];
    for layer in &network {
        x = layer.forward(x);
    }
    assert_eq!(x, [9.0, 0.0]);
    println!("Tripling 0/weights triples 2/weights too: the output is nine times larger.");
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
