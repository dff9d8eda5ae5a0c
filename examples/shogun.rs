//! Loads the Gaussian `LibSVM` models of three Shogun releases, and reproduces their predictions.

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
    GaussianKernel { lhs: Features, width: Option<f64>, log_width: Option<f64> },
}

#[derive(Deserialize)]
struct Features {
    /// One example in each column.
    feature_matrix: Matrix<f64>,
}

impl LibSvm {
    fn decide(&self, x: &[f64]) -> f64 {
        let Kernel::GaussianKernel { lhs, width, log_width } = &self.kernel;
        let width = width.or(log_width.map(|log_width| 2.0 * (2.0 * log_width).exp())).expect("a kernel has a width");
        let distance = |example| {
            x.iter().enumerate().map(|(feature, x)| (lhs.feature_matrix[(feature, example)] - x).powi(2)).sum::<f64>()
        };
        self.m_bias
            + self
                .m_alpha
                .iter()
                .zip(&self.m_svs)
                .map(|(alpha, &example)| alpha * (-distance(example) / width).exp())
                .sum::<f64>()
    }
}

/// What Shogun itself predicted.
#[derive(Deserialize)]
struct Prediction {
    test_inputs: Vec<Vec<f64>>,
    outputs: Vec<f64>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for release in ["v0_10_0", "v3_2_0", "v6_1_4"] {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/shogun/{release}_libsvm_gaussian.h5"));
        let svm: LibSvm = serde_hdf5::from_file(&path)?;

        let recorded: serde_json::Value = serde_json::from_slice(&std::fs::read(path.with_extension("json"))?)?;
        let Prediction { test_inputs, outputs } = Prediction::deserialize(&recorded["prediction"])?;
        let error =
            test_inputs.iter().zip(&outputs).map(|(x, output)| (svm.decide(x) - output).abs()).fold(0.0, f64::max);
        println!("{release}: {} predictions, off by at most {error:.1e}", outputs.len());
        assert!(error < 1e-12);
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
