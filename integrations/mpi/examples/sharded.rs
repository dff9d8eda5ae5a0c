//! Saves an array that is spread over the ranks by rows, or loads it by columns and checks it.
//!
//! ```sh
//! cargo build --package serde-hdf5-mpi --example sharded
//! mpiexec -n 4 target/debug/examples/sharded save model.h5
//! mpiexec -n 3 target/debug/examples/sharded load model.h5
//! ```

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::process::ExitCode;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use serde::{Deserialize, Serialize};
use serde_hdf5_mpi::{Sharded, Split};

const SHAPE: [usize; 2] = [1001, 257];

#[derive(Serialize, Deserialize)]
struct Model {
    step: u64,
    weights: Sharded<f32>,
}

/// A box of the array whose elements count up from 0 in row-major order.
fn counting(ranges: &[Range<usize>]) -> Vec<f32> {
    let mut elements = Vec::new();
    for row in ranges[0].clone() {
        for column in ranges[1].clone() {
            elements.push((row * SHAPE[1] + column) as f32);
        }
    }
    elements
}

fn save(world: &SimpleCommunicator, path: &OsStr) -> Result<(), Box<dyn Error>> {
    let ranges = Split::Along(0).ranges(world, &SHAPE)?;
    let elements = counting(&ranges);
    let model = Model {
        step: 100,
        weights: Sharded::new(SHAPE, ranges, elements)?,
    };
    serde_hdf5_mpi::save(world, path, &model)?;
    println!("rank {} saved {:?}", world.rank(), model.weights);
    Ok(())
}

fn load(world: &SimpleCommunicator, path: &OsStr) -> Result<(), Box<dyn Error>> {
    /// A struct may name only the fields that it needs.
    #[derive(Deserialize)]
    struct Weights {
        weights: Sharded<f32>,
    }

    let Weights { weights } = serde_hdf5_mpi::load(world, path, |_, _| Split::Along(1))?;
    if weights.shape() != SHAPE || weights.as_slice() != counting(weights.ranges()) {
        return Err(format!("{weights:?} is not what `save` writes").into());
    }
    println!("rank {} checked {weights:?}", world.rank());
    Ok(())
}

fn main() -> ExitCode {
    let universe = mpi::initialize().expect("MPI has not been started before");
    let world = universe.world();

    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [command, path] if command == "save" => save(&world, path),
        [command, path] if command == "load" => load(&world, path),
        _ => Err("usage: sharded save FILE, or sharded load FILE".into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
