//! The command `dump`.

use std::io::{BufWriter, stdout};
use std::path::PathBuf;

use serde_hdf5::Entry;

use crate::cli::Status;
use crate::cli::damage::is_refusal;
use crate::cli::failure::{Failure, Result};
use crate::cli::follow::follow;
use crate::cli::json::{Inexact, JsonWriter};
use crate::cli::location::Location;
use crate::cli::reading::ReadingFlags;
use crate::cli::slice::{Axis, Slice};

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
        reserve_selection(&archive.entry(path)?, &axes)?;
        json.selection(&entry, &axes)?;
    } else {
        entry.reserve_all()?;
        if entry.path() == "/" {
            json.whole_file(&archive)?;
        } else {
            json.value(&entry)?;
        }
    }
    json.finish()?;
    Ok(Status::Good)
}

/// Fails if the part of a value that the axes select is past the limits.
fn reserve_selection(entry: &Entry<'_>, axes: &[Axis]) -> serde_hdf5::Result<()> {
    let shape: Vec<usize> = axes.iter().map(|axis| axis.len).collect();
    entry.reserve_part(&shape)?;
    if entry.element_type().is_some() {
        return Ok(());
    }
    match reserve_rows(entry, axes) {
        // Any other fault is reported where the printing meets it.
        Err(error) if is_refusal(&error) => Err(error),
        _ => Ok(()),
    }
}

fn reserve_rows(entry: &Entry<'_>, axes: &[Axis]) -> serde_hdf5::Result<()> {
    let Some((axis, inner_axes)) = axes.split_first() else {
        entry.reserve_all()?;
        return Ok(());
    };
    for index in 0..axis.len {
        reserve_rows(&axis.row_of(entry, index)?, inner_axes)?;
    }
    Ok(())
}
