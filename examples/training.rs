//! A training run that can be killed at any moment, and started again until it is done.
//!
//! ```sh
//! cargo run --example training -- run
//! serde-hdf5 dump run/log.h5 steps --follow   # in another terminal
//! ```

use std::error::Error;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Better, Checkpoints, Compression, Options};

const STEPS: u64 = 1000;
const STEPS_PER_CHECKPOINT: u64 = 25;
const FEATURES: usize = 32;
const BATCH_LEN: usize = 16;

/// All that the next step depends on, the random numbers included.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Trainer {
    weights: Vec<f32>,
    momentum: Vec<f32>,
    seed: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Logged {
    step: u64,
    loss: f32,
}

impl Trainer {
    fn new() -> Self {
        Self {
            weights: vec![0.0; FEATURES],
            momentum: vec![0.0; FEATURES],
            seed: 1,
        }
    }

    /// One step of logistic regression on random points. It returns the loss.
    fn train(&mut self) -> f32 {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let mut gradient = [0.0; FEATURES];
        let mut loss = 0.0;
        for _ in 0..BATCH_LEN {
            let point: [f32; FEATURES] = std::array::from_fn(|_| random.f32() - 0.5);
            let sign = (point[0] + point[1] - point[2]).signum();
            let score: f32 = point.iter().zip(&self.weights).map(|(x, w)| x * w).sum();
            loss += (-sign * score).exp().ln_1p();
            let slope = -sign / (1.0 + (sign * score).exp());
            for (sum, x) in gradient.iter_mut().zip(point) {
                *sum += slope * x;
            }
        }
        for (feature, gradient) in gradient.into_iter().enumerate() {
            self.momentum[feature] = 0.9 * self.momentum[feature] + gradient;
            self.weights[feature] -= 0.01 * self.momentum[feature];
        }
        self.seed = random.get_seed();
        loss / BATCH_LEN as f32
    }
}

fn run(folder: &Path) -> Result<(), Box<dyn Error>> {
    let checkpoints = Checkpoints::open(folder)?
        .keep_last(2)
        .keep_best(1, Better::Lower);
    let resumed = checkpoints.latest::<Trainer>()?;

    let options = Options::new().compression(Compression::Gzip(4));
    let log_path = folder.join("log.h5");
    let (done, mut trainer, mut log) = match resumed {
        Some((done, trainer)) => {
            // The steps after the checkpoint are about to be trained, and logged, again.
            let mut log = options.edit(&log_path)?;
            log.truncate("steps", done as usize)?;
            (done, trainer, log)
        }
        None => (0, Trainer::new(), options.create(&log_path)?),
    };
    println!("starting after step {done}");

    for step in done + 1..=STEPS {
        let loss = trainer.train();
        log.append("steps", &Logged { step, loss })?;
        if step.is_multiple_of(STEPS_PER_CHECKPOINT) {
            // With the log on the disk first, not even a power cut leaves a checkpoint ahead of it.
            log.sync()?;
            checkpoints.save_with_metric(step, &trainer, loss.into())?;
        }
    }
    checkpoints.wait()?;
    log.close()?;

    let last: Logged = Archive::open(&log_path)?.get(&format!("steps/{}", STEPS - 1))?;
    println!("the last loss was {}", last.loss);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1).ok_or("usage: training FOLDER")?;
    run(folder.as_ref())
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    const FOLDER: &str = "TRAINING_FOLDER";
    const TEST: &str = "tests::a_run_that_is_killed_again_and_again_ends_like_an_undisturbed_one";

    /// The names in the folder, the last and the best checkpoint, and the log.
    fn outcome(folder: &Path) -> impl PartialEq + std::fmt::Debug + use<> {
        let checkpoints = Checkpoints::open(folder).unwrap();
        let checkpoints = checkpoints.keep_last(2).keep_best(1, Better::Lower);
        let last = checkpoints.latest::<Trainer>().unwrap().unwrap();
        let best = checkpoints.best::<Trainer>().unwrap().unwrap();
        let log = Archive::open(folder.join("log.h5")).unwrap();
        let log: Vec<Logged> = log.get("steps").unwrap();
        assert_eq!((last.0, log.len() as u64), (STEPS, STEPS));
        assert!(log[log.len() - 1].loss < log[0].loss / 3.0);

        // A kill just after the last save leaves old checkpoints, which go with the next save.
        let last_loss = log[log.len() - 1].loss;
        checkpoints
            .save_with_metric(STEPS, &last.1, last_loss.into())
            .unwrap();
        checkpoints.wait().unwrap();
        drop(checkpoints);
        let files = std::fs::read_dir(folder).unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        names.sort();
        (names, last, best, log)
    }

    #[test]
    fn a_run_that_is_killed_again_and_again_ends_like_an_undisturbed_one() {
        if let Some(folder) = std::env::var_os(FOLDER) {
            return run(folder.as_ref()).unwrap();
        }
        let start = |folder: &Path| {
            let mut trainer = Command::new(std::env::current_exe().unwrap());
            trainer.args([TEST, "--exact"]).env(FOLDER, folder);
            trainer.stdout(Stdio::null()).spawn().unwrap()
        };
        let undisturbed = tempfile::tempdir().unwrap();
        assert!(start(undisturbed.path()).wait().unwrap().success());

        let mut longest_life = Duration::from_millis(5);
        let disturbed = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(15);
        let mut kills = 0;
        loop {
            let mut trainer = start(disturbed.path());
            std::thread::sleep(longest_life.mul_f64(random.f64()));
            trainer.kill().unwrap();
            match trainer.wait().unwrap().code() {
                // On Windows, a kill has a status.
                None => kills += 1,
                Some(1) if cfg!(windows) => kills += 1,
                Some(0) => break,
                Some(status) => panic!("the trainer failed with status {status}"),
            }
            // The lives grow, so that a slow machine gets to the end too.
            longest_life = longest_life.mul_f64(1.02);
        }
        assert!(kills >= 5, "only {kills} kills");
        assert_eq!(outcome(disturbed.path()), outcome(undisturbed.path()));
    }
}
