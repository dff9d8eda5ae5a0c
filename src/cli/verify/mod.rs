//! The command `verify`.
//!
//! A filter that runs inside libhdf5 can crash or hang on damage, and limits of time and memory are
//! those of a process. So the program starts itself again as a child process, which reads the file
//! and sends what it finds to its parent, one line of JSON at a time.

mod child;
mod diagnosis;
mod supervisor;

use std::env;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::diagnosis::Diagnosis;
use crate::cli::Invocation;
use crate::cli::Status;
use crate::cli::damage::WriterWatch;
use crate::cli::failure::{Failure, Result};
use crate::cli::location::Location;
use crate::cli::reading::ReadingFlags;

/// This environment variable names the file for the child, which gets the same arguments as its
/// parent. It is a copy if the arguments name a URL.
const CHILD_VARIABLE: &str = "SERDE_HDF5_VERIFY_CHILD";

const HELP: &str = "\
It checks the seal and any checksums, decodes every dataset and attribute, and then reads the values
that they make up. A changed number goes unnoticed unless the file has a seal or checksums.

Exit status: 0 if the file is sound, 1 if damage was seen, 2 if part of it could not be checked.

Examples:
  serde-hdf5 verify download.h5
  serde-hdf5 verify scan.h5 --external-files same-folder --timeout 3600";

/// Read all of a file under limits, and say what is damaged
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct VerifyArguments {
    /// Any HDF5 file
    file: PathBuf,
    /// The time allowed [default: 60, plus 1 for every 10 MB of the file]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// The memory allowed
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(64..))]
    memory: u32,
    #[command(flatten)]
    reading: ReadingFlags,
}

/// A line from the child to its parent.
#[derive(Serialize, Deserialize)]
enum ChildMessage {
    /// The child is about to read this path, which the parent names if the child then dies.
    Reading(String),
    Damaged(Problem),
    NotChecked(Problem),
    Done(Completion),
}

#[derive(Serialize, Deserialize)]
struct Problem {
    path: String,
    cause: String,
}

/// What the child knows once it has reached the end of the file.
#[derive(Default, Serialize, Deserialize)]
struct Completion {
    objects: u64,
    is_sealed: bool,
    needs_recovery: bool,
}

pub(super) fn run(arguments: &VerifyArguments, invocation: &Invocation<'_>) -> Result<Status> {
    if let Some(file) = env::var_os(CHILD_VARIABLE) {
        let file = Path::new(&file);
        child::run(arguments, file, arguments.seconds_for(file)?)?;
        return Ok(Status::Good);
    }
    let location = Location::of(&arguments.file);
    let diagnosis = match &location {
        Location::Local(file) => diagnose(arguments, invocation, file)?,
        Location::Remote(url) => diagnose(arguments, invocation, &url.download()?.path)?,
    };
    diagnosis.print(location.name())?;
    Ok(diagnosis.status())
}

fn diagnose(
    arguments: &VerifyArguments,
    invocation: &Invocation<'_>,
    file: &Path,
) -> Result<Diagnosis> {
    let seconds = arguments.seconds_for(file)?;
    let watch = WriterWatch::start(file);
    let mut diagnosis = supervisor::run(arguments, invocation, file, seconds).map_err(|cause| {
        Failure::in_file(file, format_args!("the reading process failed: {cause}"))
    })?;
    if watch.saw_writer() {
        diagnosis.blame_writer();
    }
    Ok(diagnosis)
}

impl VerifyArguments {
    /// The time allowed for a file. It fails if the file cannot be read.
    fn seconds_for(&self, file: &Path) -> Result<u64> {
        let size = readable_size(file).map_err(|cause| Failure::in_file(file, cause))?;
        match self.timeout {
            Some(seconds) => Ok(u64::from(seconds)),
            None => Ok(60 + size / 10_000_000),
        }
    }
}

fn readable_size(file: &Path) -> io::Result<u64> {
    // Opening a named pipe would wait for a writer.
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("this is not a regular file"));
    }
    Ok(File::open(file)?.metadata()?.len())
}
