//! Loads the last checkpoint and the log that `fine_tune.py` has left in a folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use half::bf16;
use serde::Deserialize;
use serde_hdf5::{Archive, Checkpoints, Matrix, Tensor};

/// A struct takes only the fields that it names, and PyTorch's dotted names load as nested ones.
#[derive(Deserialize)]
struct State {
    config: Config,
    model: Bert,
    optimizer: AdamW,
}

#[derive(Deserialize)]
struct Config {
    model: String,
    steps: u64,
    betas: (f64, f64),
}

#[derive(Deserialize)]
struct Bert {
    encoder: Encoder,
}

#[derive(Deserialize)]
struct Encoder {
    layer: Vec<Layer>,
}

#[derive(Deserialize)]
struct Layer {
    #[serde(rename = "attention.self.query")]
    query: Linear,
}

#[derive(Deserialize)]
struct Linear {
    weight: Matrix<bf16>,
    bias: Vec<f32>,
}

#[derive(Deserialize)]
struct AdamW {
    state: BTreeMap<u32, Moments>,
}

#[derive(Deserialize)]
struct Moments {
    step: u64,
    exp_avg: Tensor,
}

#[derive(Deserialize)]
struct Step {
    loss: f64,
}

fn main() -> anyhow::Result<()> {
    let Some(folder) = std::env::args_os().nth(1).map(PathBuf::from) else {
        anyhow::bail!("name the folder that fine_tune.py was given");
    };
    let Some((step, state)) = Checkpoints::open(folder.join("checkpoints"))?.latest::<State>()?
    else {
        anyhow::bail!("the run has no checkpoint yet");
    };
    let Config {
        model,
        steps,
        betas,
    } = &state.config;
    println!("{model} at step {step} of {steps}, with the betas {betas:?}");

    for (number, Layer { query }) in state.model.encoder.layer.iter().enumerate() {
        let (rows, cols) = (query.weight.rows(), query.weight.cols());
        let bias: f64 = query.bias.iter().copied().map(f64::from).sum();
        println!("layer {number}: queries of {rows} x {cols}, whose bias sums to {bias:.4}");
    }
    let moments = state.optimizer.state.values();
    anyhow::ensure!(moments.clone().all(|moments| moments.step == step));
    let count: usize = moments.map(|moments| moments.exp_avg.len()).sum();
    println!("the optimizer has moments for {count} numbers");

    let log: Vec<Step> = Archive::open(folder.join("log.h5"))?.get("steps")?;
    let losses = Vec::from_iter(log.iter().map(|row| format!("{:.4}", row.loss)));
    println!("losses: {}", losses.join(" "));
    Ok(())
}
