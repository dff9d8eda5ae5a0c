//! What a training loop pays for each step: an append, a put, or a checkpoint.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde::Serialize;
use serde_hdf5::{Archive, Checkpoints, Compression, Options};
use serde_json::{Value, json};

use crate::measure::{Run, best};

/// So many calls are timed together, so that the occasional sync counts too.
const CALLS: u64 = 1000;

#[derive(Serialize)]
struct Step {
    step: u64,
    epoch: u32,
    loss: f32,
    accuracy: Option<f32>,
    rate: f64,
    phase: &'static str,
}

fn step(step: u64) -> Step {
    Step {
        step,
        epoch: (step / 500) as u32,
        loss: 1.0 / (step + 1) as f32,
        accuracy: step.is_multiple_of(10).then_some(0.5),
        rate: 0.001,
        phase: "train",
    }
}

pub fn measure(run: &Run<'_>) -> Value {
    let plain = Options::new();
    let gzip = Options::new().compression(Compression::Gzip(4));
    match run.peer {
        "append at 1,000 rows" => append(&run.path, &plain, 1000),
        "append at 100,000 rows" => append(&run.path, &plain, 100_000),
        "append at 100,000 rows, unsealed" => append(&run.path, &plain.seal(false), 100_000),
        "append at 1,000 rows, gzip" => append(&run.path, &gzip, 1000),
        "append at 100,000 rows, gzip" => append(&run.path, &gzip, 100_000),
        "put beside 300 scalars" => put(&run.path, 300),
        "put beside 30,000 scalars" => put(&run.path, 30_000),
        "256 MiB, unsynced save" => unsynced_save(&run.path),
        "256 MiB, checkpoint" => checkpoint(&run.path),
        other => panic!("no task is called {other}"),
    }
}

/// The mean time of a call, in the best of five rounds that each start from a new file.
fn mean_of_calls(start: impl Fn() -> Archive, call: impl Fn(&mut Archive, u64)) -> Value {
    let round = |_| {
        let mut archive = start();
        let started = Instant::now();
        for number in 0..CALLS {
            call(&mut archive, number);
        }
        started.elapsed()
    };
    let fastest = (0..5).map(round).min().unwrap();
    json!({ "save": fastest.as_secs_f64() * 1e3 / CALLS as f64 })
}

fn append(path: &Path, options: &Options, rows: u64) -> Value {
    let start = || {
        let mut archive = options.create(path).unwrap();
        archive.extend("log", (0..rows).map(step)).unwrap();
        archive
    };
    mean_of_calls(start, |archive, number| {
        archive.append("log", &step(rows + number)).unwrap();
    })
}

fn put(path: &Path, scalars: u64) -> Value {
    let start = || {
        let mut archive = Archive::create(path).unwrap();
        for number in 0..scalars {
            archive.put(&format!("config/{number}"), &0.5).unwrap();
        }
        archive
    };
    mean_of_calls(start, |archive, number| {
        archive.put(&format!("config/new{number}"), &0.5).unwrap();
    })
}

fn weights() -> Vec<f32> {
    (0..1 << 26).map(|index| index as f32).collect()
}

fn unsynced_save(path: &Path) -> Value {
    let weights = weights();
    let remove_old_file = || {
        // There is none before the first round.
        let _ = fs::remove_file(path);
    };
    let options = Options::new().sync(false);
    let saving = best(remove_old_file, || options.to_file(path, &weights).unwrap());
    fs::remove_file(path).unwrap();
    json!({ "save": saving.milliseconds, "save_memory": saving.extra_mib })
}

fn checkpoint(path: &Path) -> Value {
    let weights = weights();
    let checkpoints = Checkpoints::open(path).unwrap();
    let remove_old_file = || {
        for step in checkpoints.steps().unwrap() {
            fs::remove_file(checkpoints.path(step)).unwrap();
        }
    };
    let saving = best(remove_old_file, || checkpoints.save(1, &weights).unwrap());
    checkpoints.wait().unwrap();
    fs::remove_dir_all(path).unwrap();
    json!({ "save": saving.milliseconds, "save_memory": saving.extra_mib })
}
