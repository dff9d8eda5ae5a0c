//! The command `dump`.

use std::io::{BufWriter, stdout};
use std::path::PathBuf;

use crate::Status;
use crate::declared;
use crate::failure::{Failure, Result};
use crate::follow::follow;
use crate::json::{Inexact, JsonWriter};
use crate::location::Location;
use crate::reading::ReadingFlags;
use crate::slice::Slice;

const HELP: &str = r#"How values are written:
  NaN and the infinities   "NaN", "Infinity" and "-Infinity"
  bytes                    a list of numbers from 0 to 255
  a complex number         [real, imaginary]
  None and ()              null
  a trait object           {"TypeName": value}
  a dataset's attributes   {"$value": data, "name": attribute}
  a reference              {"$link": path}

Examples:
  serde-hdf5 dump model.h5 config
  serde-hdf5 dump model.h5 layers/0/weights --slice '0, -3:'
  serde-hdf5 dump run.h5 log --follow"#;

/// Print a value as JSON
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct DumpArguments {
    /// Any HDF5 file
    file: PathBuf,
    /// The value to print, such as layers/0/weights
    #[arg(default_value = "/")]
    path: String,
    /// Part of an array or a sequence, in NumPy's notation: '0, -3:, ::2'
    #[arg(long, allow_hyphen_values = true)]
    slice: Option<Slice>,
    /// Print a sequence as JSON lines, and go on printing the rows that are appended to it
    #[arg(long, short, conflicts_with = "slice")]
    follow: bool,
    #[command(flatten)]
    reading: ReadingFlags,
}

pub fn run(arguments: &DumpArguments) -> Result<Status> {
    let path = &arguments.path;
    let location = Location::of(&arguments.file);
    let file = location.name();
    if arguments.follow && matches!(location, Location::Remote(_)) {
        let cause = "only a file on this machine can be followed";
        return Err(Failure::in_file(file, cause));
    }
    let archive = location.open(&arguments.reading.options())?;
    if arguments.follow {
        match follow(archive, file, path)? {}
    }
    let entry = archive.entry(path)?;
    let out = BufWriter::new(stdout().lock());
    let mut json = JsonWriter::new(out, file, Inexact::Approximate);

    if let Some(slice) = &arguments.slice {
        let axes = slice.axes_of(&entry, file)?;
        declared::check_slice(&archive, path, &axes)?;
        json.selection(&entry, &axes)?;
    } else {
        declared::check(&archive, path)?;
        if entry.path() == "/" {
            json.whole_file(&archive)?;
        } else {
            json.value(&entry)?;
        }
    }
    json.finish()?;
    Ok(Status::Good)
}
