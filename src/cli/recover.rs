//! The command `recover`.

use std::io::Write;
use std::path::PathBuf;

use crate::cli::Status;
use crate::cli::failure::Result;
use crate::cli::reading::ReadingFlags;
use crate::cli::terminal::{self, TerminalSafe};

const HELP: &str = "\
Other tools refuse a file whose writer was killed in the middle of a change. This puts it back to its
last finished change, which is what the other commands show anyway. It mends no damage.

Example:
  serde-hdf5 recover run.h5";

/// Finish the journal that a killed writer has left
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct RecoverArguments {
    /// A file that has no writer now
    file: PathBuf,
    #[command(flatten)]
    reading: ReadingFlags,
}

pub fn run(arguments: &RecoverArguments) -> Result<Status> {
    let outcome = if arguments.reading.options().recover(&arguments.file)? {
        "recovered"
    } else {
        "nothing to recover"
    };
    let file = arguments.file.to_string_lossy();
    let mut out = terminal::styled();
    writeln!(out, "{}: {outcome}", TerminalSafe(&file))?;
    out.flush()?;
    Ok(Status::Good)
}
