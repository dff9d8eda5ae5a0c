//! Loads the weights that Keras saved into a struct, and reproduces Keras's prediction.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_hdf5::Matrix;

#[derive(Deserialize)]
struct Weights {
    layers: Layers,
}

#[derive(Deserialize)]
struct Layers {
    dense: Dense,
    dense_1: Dense,
}

#[derive(Deserialize)]
struct Dense {
    /// The members `0` and `1`: the kernel and the bias.
    vars: (Matrix<f32>, Vec<f32>),
}

impl Dense {
    fn forward(&self, inputs: &[f32]) -> Vec<f32> {
        let (kernel, biases) = &self.vars;
        let mut outputs = Vec::new();
        for (unit, bias) in biases.iter().enumerate() {
            let mut sum = 0.0;
            for (position, input) in inputs.iter().enumerate() {
                sum += input * kernel[(position, unit)];
            }
            outputs.push(bias + sum);
        }
        outputs
    }
}

fn relu(values: &[f32]) -> Vec<f32> {
    values.iter().map(|value| value.max(0.0)).collect()
}

fn softmax(values: &[f32]) -> Vec<f32> {
    let total: f32 = values.iter().map(|value| value.exp()).sum();
    values.iter().map(|value| value.exp() / total).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/keras_mlp.weights.h5");
    let Weights { layers } = serde_hdf5::from_file(&path)?;

    // The JSON file beside the weights has some inputs, and what Keras made of them.
    let json = fs::read(path.with_extension("json"))?;
    let recorded: serde_json::Value = serde_json::from_slice(&json)?;
    let inputs = Vec::<f32>::deserialize(&recorded["input"]["values"])?;
    let predictions = Vec::<f32>::deserialize(&recorded["prediction"]["values"])?;

    for (input, keras) in inputs.chunks(4).zip(predictions.chunks(3)) {
        let hidden = relu(&layers.dense.forward(input));
        let ours = softmax(&layers.dense_1.forward(&hidden));
        println!("{ours:.6?}, and Keras: {keras:.6?}");
        for (ours, keras) in ours.iter().zip(keras) {
            assert!((ours - keras).abs() < 1e-6);
        }
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
