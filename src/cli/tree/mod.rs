//! The command `tree`.

mod draw;
mod outline;
mod outliner;
mod stats;

use std::io::Write;
use std::path::PathBuf;

use serde_hdf5::safetensors;

use self::outline::TreeReport;
use self::outliner::{ArrayData, Folding, Outliner};
use crate::cli::damage::WriterWatch;
use crate::cli::failure::Result;
use crate::cli::location::Location;
use crate::cli::reading::ReadingFlags;
use crate::cli::{Status, json, terminal};

const HELP: &str = "\
It reads no array unless --stats asks for that.

Examples:
  serde-hdf5 tree model.h5
  serde-hdf5 tree model.h5 layers/0 --stats
  serde-hdf5 tree model.h5 --json | jq .totals.parameters";

/// Show what a file holds: types, shapes and sizes
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct TreeArguments {
    /// Any HDF5 file
    file: PathBuf,
    /// The value to start from, such as layers/0
    #[arg(default_value = "/")]
    path: String,
    /// Read each array for its minimum, maximum, mean, NaN count and histogram
    #[arg(long)]
    stats: bool,
    /// Do not fold long lists
    #[arg(long, short)]
    all: bool,
    /// Print JSON, in which nothing is folded
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadingFlags,
}

pub fn run(arguments: &TreeArguments) -> Result<Status> {
    let path = &arguments.path;
    let location = Location::of(&arguments.file);
    let file = location.name();
    let watch = WriterWatch::start(file);
    let archive = location.open(&arguments.reading.options())?;
    let folding = if arguments.all || arguments.json {
        Folding::Never
    } else {
        Folding::LongLists
    };

    let mut array_data = ArrayData::Ignore;
    if arguments.stats {
        // A rehearsal refuses a file that declares too much before any array is read.
        Outliner::new(ArrayData::Reserve, folding).outline(&archive.entry(path)?)?;
        array_data = ArrayData::Read;
    }

    let entry = archive.entry(path)?;
    let mut metadata = None;
    if entry.path() == "/" {
        metadata = safetensors::metadata(&archive)?;
    }
    let mut outliner = Outliner::new(array_data, folding);
    let root = outliner.outline(&entry)?;
    let report = TreeReport {
        root,
        metadata,
        totals: outliner.totals,
        file_bytes: archive.file_size()?,
    };

    let status = match outliner.status {
        Status::Bad if watch.saw_writer() => Status::Trouble,
        status => status,
    };
    if arguments.json {
        json::print(&report)?;
    } else {
        let mut out = terminal::styled();
        draw::report(&mut out, file, &report)?;
        out.flush()?;
    }
    Ok(status)
}
