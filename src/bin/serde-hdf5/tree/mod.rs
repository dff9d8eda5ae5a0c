//! The command `tree`.

mod draw;
mod outline;
mod stats;

use std::io::Write;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;

pub use self::outline::name as kind_name;
use self::outline::{Node, Totals, Walk};
use crate::failure::{Failure, Result};
use crate::reading::Reading;
use crate::{Status, json, terminal};

const HELP: &str = "\
It reads no array unless --stats asks for that, and does not check a seal.

Examples:
  serde-hdf5 tree model.h5
  serde-hdf5 tree model.h5 layers/0 --stats
  serde-hdf5 tree model.h5 --json | jq .totals.parameters";

/// Show what a file holds: types, shapes and sizes
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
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
    reading: Reading,
}

#[derive(Serialize)]
struct Report {
    root: Node,
    /// From a safetensors file.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_object")]
    metadata: Option<IndexMap<String, String>>,
    totals: Totals,
    file_bytes: u64,
}

fn as_object<S: serde::Serializer>(map: &Option<IndexMap<String, String>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(map.iter().flatten())
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let Arguments { file, path, stats, all, .. } = arguments;
    // Checking a seal would read the whole file.
    let archive = arguments.reading.options().seal(false).open(file)?;
    let (entry, mut walk) = (archive.entry(path)?, Walk::new(*stats, *all || arguments.json));
    let metadata = if entry.path() == "/" { serde_hdf5::safetensors::metadata(&archive)? } else { None };
    let report = Report {
        root: walk.root(&entry),
        metadata: metadata.map(IndexMap::from_iter),
        totals: walk.totals,
        file_bytes: file.metadata().map_err(|cause| Failure::in_file(file, cause))?.len(),
    };
    if arguments.json {
        json::print(&report)?;
    } else {
        let mut out = terminal::styled();
        draw::report(&mut out, file, &report).and_then(|()| out.flush())?;
    }
    Ok(if walk.found_damage { Status::Bad } else { Status::Good })
}

/// The bytes of array data in a file, once it is read.
pub fn array_bytes(root: &serde_hdf5::Entry<'_>) -> u64 {
    let mut walk = Walk::new(false, false);
    walk.root(root);
    walk.totals.bytes
}
