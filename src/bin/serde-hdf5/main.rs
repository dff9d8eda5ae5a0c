//! The program `serde-hdf5`, which uses the library's public API only.

mod completions;
mod convert;
mod damage;
mod diff;
mod dump;
mod failure;
mod follow;
mod json;
mod location;
mod preview;
mod reading;
mod recover;
mod row_blocks;
mod scalar;
mod slice;
mod system;
mod terminal;
mod tree;
mod verify;

use std::io;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::Parser;

use crate::failure::Failure;

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let ours = env!("CARGO_PKG_VERSION");
    let (major, minor, patch) = serde_hdf5::hdf5::library_version();
    format!("{ours} (libhdf5 {major}.{minor}.{patch})")
});

/// The status that a shell reports for any tool whose reader has gone away: 128 and `SIGPIPE`.
const CLOSED_PIPE: u8 = 141;

const EXAMPLES: &str = "\
Examples:
  serde-hdf5 tree model.h5
  serde-hdf5 dump model.h5 layers/0/weights --slice ':2, :3'
  serde-hdf5 diff old.h5 new.h5 --atol 1e-6
  serde-hdf5 convert model.safetensors model.h5
  serde-hdf5 verify download.h5

Exit status: 0 if all is well, 1 if files differ or are damaged, 2 after an error.";

/// Look at, compare and convert model files. It reads any HDF5 file.
#[derive(Parser)]
#[command(name = "serde-hdf5", version = VERSION.as_str(), after_help = EXAMPLES)]
enum Command {
    Tree(tree::TreeArguments),
    Dump(dump::DumpArguments),
    Diff(diff::DiffArguments),
    Convert(convert::ConvertArguments),
    Verify(verify::VerifyArguments),
    Recover(recover::RecoverArguments),
    Completions(completions::CompletionsArguments),
}

/// How a command ended, in the numbers of diff(1).
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Good = 0,
    /// The files differ, or damage was seen. Scripts delete files on this status.
    Bad = 1,
    /// The command could not do all of its job.
    Trouble = 2,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Tree(arguments) => tree::run(&arguments),
        Command::Dump(arguments) => dump::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Recover(arguments) => recover::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    };
    let status = match result {
        Ok(status) => status as u8,
        Err(Failure::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => CLOSED_PIPE,
        Err(failure) => {
            failure.report();
            Status::Trouble as u8
        }
    };
    ExitCode::from(status)
}
