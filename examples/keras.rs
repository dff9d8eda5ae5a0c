//! Loads the weights that Keras saved into a struct, and reproduces Keras's prediction.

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
    fn forward(&self, x: &[f32]) -> impl Iterator<Item = f32> {
        let (kernel, bias) = &self.vars;
        bias.iter().enumerate().map(move |(unit, bias)| {
            bias + x.iter().enumerate().map(|(input, x)| x * kernel[(input, unit)]).sum::<f32>()
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/keras_mlp.weights.h5");
    let Weights { layers } = serde_hdf5::from_file(&path)?;

    let recorded: serde_json::Value = serde_json::from_slice(&std::fs::read(path.with_extension("json"))?)?;
    let numbers = |name: &str| serde_json::from_value::<Vec<f32>>(recorded[name]["values"].clone());
    let (inputs, predictions) = (numbers("input")?, numbers("prediction")?);
    for (input, keras) in inputs.chunks(4).zip(predictions.chunks(3)) {
        let hidden: Vec<_> = layers.dense.forward(input).map(|x| x.max(0.0)).collect();
        let scores: Vec<_> = layers.dense_1.forward(&hidden).map(f32::exp).collect();
        let ours: Vec<_> = scores.iter().map(|score| score / scores.iter().sum::<f32>()).collect();
        println!("{ours:.6?}, and Keras: {keras:.6?}");
        assert!(ours.iter().zip(keras).all(|(ours, keras)| (ours - keras).abs() < 1e-6));
    }
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
