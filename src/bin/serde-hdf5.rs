//! The program `serde-hdf5`.

use std::env;
use std::process::ExitCode;

use serde_hdf5::cli::{self, Launcher};

fn main() -> ExitCode {
    ExitCode::from(cli::run(&Launcher::OwnExecutable, env::args_os().skip(1)))
}
