//! Serves the newest checkpoint of a folder: it answers each line of standard input with a label.
//!
//! It is built without the feature `save`, and so needs no libhdf5. From the root of the repository:
//!
//! ```text
//! cargo run --example train_for_serve -- target/run 300
//! echo 1984 | cargo run --manifest-path examples/serve/Cargo.toml -- target/run/checkpoints
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use serde_hdf5::{Archive, Mapped};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BYTE_VALUES: usize = 256;

struct Model {
    labels: Vec<String>,
    /// A row for each label, with what each byte adds to its score.
    weights: Mapped<f32>,
}

impl Model {
    fn load(path: &Path) -> Result<Self> {
        // Each read is checked against the seal, so damaged weights are never served.
        let archive = Archive::open(path)?;
        let labels: Vec<String> = archive.get("labels")?;
        let weights = archive.entry("weights")?;
        if weights.shape() != Some(vec![labels.len(), BYTE_VALUES]) {
            return Err(format!("{}: the weights do not fit the labels", path.display()).into());
        }
        // SAFETY: a checkpoint may be replaced or removed, but is never changed in place.
        let weights = unsafe { weights.map()? };
        Ok(Self { labels, weights })
    }

    fn classify(&self, text: &str) -> &str {
        let mut best = ("none", 0.0);
        for (label, row) in self.labels.iter().zip(self.weights.chunks(BYTE_VALUES)) {
            let score: f32 = text.bytes().map(|byte| row[usize::from(byte)]).sum();
            if score > best.1 {
                best = (label, score);
            }
        }
        best.0
    }
}

fn newest_checkpoint(folder: &Path) -> Result<PathBuf> {
    let mut checkpoints = Vec::new();
    let listing = fs::read_dir(folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;
    for entry in listing {
        let path = entry?.path();
        if let Some(step) = step_of(&path) {
            checkpoints.push((step, path));
        }
    }
    match checkpoints.into_iter().max() {
        Some((_, path)) => Ok(path),
        None => Err(format!("{}: there is no checkpoint", folder.display()).into()),
    }
}

/// The step in a name such as `step-00000300.h5`.
fn step_of(path: &Path) -> Option<u64> {
    let name = path.file_name()?.to_str()?;
    let digits = name.strip_prefix("step-")?.strip_suffix(".h5")?;
    digits.parse().ok()
}

fn serve() -> Result<()> {
    let folder = env::args_os().nth(1).ok_or("expected a folder")?;
    let path = newest_checkpoint(folder.as_ref())?;
    let model = Model::load(&path)?;
    eprintln!("serving {}", path.display());
    for line in io::stdin().lines() {
        writeln!(io::stdout(), "{}", model.classify(&line?))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
