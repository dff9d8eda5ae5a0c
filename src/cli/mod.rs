//! The program `serde-hdf5` as a function, so that a package for another language can carry it.

// It names the library as any user does, and keeps to its public API.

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

use std::ffi::OsString;
use std::sync::LazyLock;
use std::{env, io, process};

use clap::Parser;

use crate::cli::failure::Failure;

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

/// How the program starts itself again, as `verify` does to read in a process of its own.
#[derive(Clone, Debug)]
pub enum Launcher {
    /// The executable of this process is the program.
    OwnExecutable,
    /// An interpreter runs it, if it is given these arguments before the program's own.
    Interpreter(OsString, Vec<OsString>),
}

/// One run of the program.
struct Invocation<'a> {
    launcher: &'a Launcher,
    arguments: Vec<OsString>,
}

impl Invocation<'_> {
    /// The command that starts the same run again.
    fn again(&self) -> io::Result<process::Command> {
        let (executable, first_arguments) = match self.launcher {
            Launcher::OwnExecutable => (env::current_exe()?.into(), &[][..]),
            Launcher::Interpreter(executable, arguments) => (executable.clone(), &arguments[..]),
        };
        let mut command = process::Command::new(executable);
        command.args(first_arguments).args(&self.arguments);
        Ok(command)
    }
}

/// Runs the program with the arguments that follow its name, and returns its exit status.
///
/// It ends the process after printing its help, or a complaint about the arguments.
pub fn run(launcher: &Launcher, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let invocation = Invocation {
        launcher,
        arguments: Vec::from_iter(arguments),
    };
    let command_line = [&["serde-hdf5".into()], &invocation.arguments[..]].concat();
    let result = match Command::parse_from(command_line) {
        Command::Tree(arguments) => tree::run(&arguments),
        Command::Dump(arguments) => dump::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Convert(arguments) => convert::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments, &invocation),
        Command::Recover(arguments) => recover::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    };
    match result {
        Ok(status) => status as u8,
        Err(Failure::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => CLOSED_PIPE,
        Err(failure) => {
            failure.report();
            Status::Trouble as u8
        }
    }
}
