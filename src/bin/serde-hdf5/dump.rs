//! The command `dump`.

use std::io::{BufWriter, stdout};
use std::path::PathBuf;

use crate::Status;
use crate::failure::Result;
use crate::json::Json;
use crate::reading::Reading;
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
  serde-hdf5 dump model.h5 layers/0/weights --slice '0, -3:'"#;

/// Print a value as JSON
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// Any HDF5 file
    file: PathBuf,
    /// The value to print, such as layers/0/weights
    #[arg(default_value = "/")]
    path: String,
    /// Part of an array or a sequence, in NumPy's notation: '0, -3:, ::2'
    #[arg(long, allow_hyphen_values = true)]
    slice: Option<Slice>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let archive = arguments.reading.options().open(&arguments.file)?;
    let entry = archive.entry(&arguments.path)?;
    let mut json = Json::new(BufWriter::new(stdout().lock()), &arguments.file, false);
    match &arguments.slice {
        Some(slice) => json.sliced(&entry, slice)?,
        None if entry.path() == "/" => json.root(&entry, serde_hdf5::safetensors::metadata(&archive)?)?,
        None => json.value(&entry)?,
    }
    json.finish().map(|()| Status::Good)
}
