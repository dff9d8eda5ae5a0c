//! Loads the Gaussian `LibSVM` models of three Shogun releases, and reproduces their predictions.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_hdf5::Matrix;

#[derive(Deserialize)]
struct LibSvm {
    kernel: Kernel,
    m_bias: f64,
    m_alpha: Vec<f64>,
    m_svs: Vec<usize>,
}

/// The object's `instance_name` picks the variant.
#[derive(Deserialize)]
enum Kernel {
    /// 6.1.4 stores `log_width` in place of `width`.
    GaussianKernel {
        lhs: Features,
        width: Option<f64>,
        log_width: Option<f64>,
    },
}

#[derive(Deserialize)]
struct Features {
    /// One example in each column.
    feature_matrix: Matrix<f64>,
}

impl Kernel {
    /// The similarity of a training example and `x`.
    fn eval(&self, example: usize, x: &[f64]) -> f64 {
        let Self::GaussianKernel {
            lhs,
            width,
            log_width,
        } = self;
        let width = match (width, log_width) {
            (Some(width), _) => *width,
            (None, Some(log_width)) => 2.0 * (2.0 * log_width).exp(),
            (None, None) => panic!("the kernel has no width"),
        };
        let mut squared_distance = 0.0;
        for (feature, x) in x.iter().enumerate() {
            squared_distance += (lhs.feature_matrix[(feature, example)] - x).powi(2);
        }
        (-squared_distance / width).exp()
    }
}

impl LibSvm {
    fn decide(&self, x: &[f64]) -> f64 {
        let mut sum = 0.0;
        for (alpha, &example) in self.m_alpha.iter().zip(&self.m_svs) {
            sum += alpha * self.kernel.eval(example, x);
        }
        self.m_bias + sum
    }
}

/// What Shogun itself predicted.
#[derive(Deserialize)]
struct Prediction {
    test_inputs: Vec<Vec<f64>>,
    outputs: Vec<f64>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/shogun");
    for release in ["v0_10_0", "v3_2_0", "v6_1_4"] {
        let path = folder.join(format!("{release}_libsvm_gaussian.h5"));
        let svm: LibSvm = serde_hdf5::from_file(&path)?;

        let json = fs::read(path.with_extension("json"))?;
        let recorded: serde_json::Value = serde_json::from_slice(&json)?;
        let prediction = Prediction::deserialize(&recorded["prediction"])?;

        let mut error = 0f64;
        for (x, output) in prediction.test_inputs.iter().zip(&prediction.outputs) {
            error = error.max((svm.decide(x) - output).abs());
        }
        let count = prediction.outputs.len();
        println!("{release}: {count} predictions, off by at most {error:.1e}");
        assert!(error < 1e-12);
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
