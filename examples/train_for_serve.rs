//! Trains the model that `examples/serve` loads: it tells what kind of characters a text mostly has.
//!
//! ```text
//! cargo run --example train_for_serve -- FOLDER STEPS
//! ```

use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_hdf5::{Checkpoints, Matrix, Options};

const CLASSES: [(&str, RangeInclusive<u8>); 4] = [
    ("digits", b'0'..=b'9'),
    ("capitals", b'A'..=b'Z'),
    ("letters", b'a'..=b'z'),
    ("punctuation", b'!'..=b'/'),
];
const BYTE_VALUES: usize = 256;
const STEPS_PER_CHECKPOINT: u64 = 100;

#[derive(Serialize)]
struct Model {
    labels: Vec<&'static str>,
    /// What each byte adds to the score of each label.
    weights: Matrix<f32>,
}

impl Model {
    /// Takes one step of gradient descent toward a score of 1 for each byte's label, and returns the loss.
    fn train(&mut self) -> f32 {
        let mut loss = 0.0;
        for (label, (_, bytes)) in CLASSES.into_iter().enumerate() {
            for byte in bytes {
                let weight = &mut self.weights[(label, usize::from(byte))];
                let error = 1.0 - *weight;
                *weight += 0.01 * error;
                loss += error * error;
            }
        }
        loss
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, steps] = &arguments[..] else {
        bail!("expected a folder and a number of steps");
    };
    let folder = PathBuf::from(folder);
    let checkpoints = Checkpoints::open(folder.join("checkpoints"))?.keep_last(2);
    let mut log = Options::new().sync(false).create(folder.join("log.h5"))?;

    let zeros = vec![0.0; CLASSES.len() * BYTE_VALUES];
    let mut model = Model {
        labels: CLASSES.map(|(label, _)| label).into(),
        weights: Matrix::new(CLASSES.len(), BYTE_VALUES, zeros)?,
    };
    for step in 1..=steps.parse()? {
        log.append("loss", &model.train())?;
        if step % STEPS_PER_CHECKPOINT == 0 {
            checkpoints.save(step, &model)?;
        }
    }
    checkpoints.wait()?;
    Ok(log.close()?)
}
