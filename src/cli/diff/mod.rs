//! The command `diff`.

mod columns;
mod compare;
mod exact;
mod findings;
mod numbers;
mod pairing;
mod parts;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use self::compare::Comparison;
use self::numbers::Tolerance;
use crate::cli::failure::Result;
use crate::cli::location::Location;
use crate::cli::reading::ReadingFlags;
use crate::cli::{Status, json, terminal};

const HELP: &str = "\
Values are compared, not how they are stored: layout, compression and the order of members make no
difference, and NaN equals NaN. Two numbers agree if |a - b| <= atol + rtol * |b|. The rows of a
table are summed up under a path with `*`.

Exit status: 0 if the files agree, 1 if they differ, 2 if something could not be read.

Examples:
  serde-hdf5 diff before.h5 after.h5
  serde-hdf5 diff cpu.h5 gpu.h5 --atol 1e-6 --rtol 1e-4";

/// Show what was added, removed or changed between two files
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct DiffArguments {
    /// The old file
    a: PathBuf,
    /// The new file
    b: PathBuf,
    /// The absolute difference to accept
    #[arg(long, default_value_t = 0.0, value_parser = parse_tolerance)]
    atol: f64,
    /// The difference to accept, relative to the number in B
    #[arg(long, default_value_t = 0.0, value_parser = parse_tolerance)]
    rtol: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadingFlags,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err("expected a number from 0 up"),
    }
}

pub fn run(arguments: &DiffArguments) -> Result<Status> {
    let options = arguments.reading.options();
    let old = Location::of(&arguments.a).open(&options)?;
    let new = Location::of(&arguments.b).open(&options)?;
    old.entry("")?.reserve_all()?;
    new.entry("")?.reserve_all()?;

    let mut comparison = Comparison::new(Tolerance {
        absolute: arguments.atol,
        relative: arguments.rtol,
    });
    comparison.files(&old, &new)?;
    let findings = comparison.findings.into_vec();

    if arguments.json {
        json::print(&findings)?;
    } else {
        let mut out = terminal::styled();
        for finding in &findings {
            finding.print(&mut out)?;
        }
        out.flush()?;
    }

    if comparison.is_incomplete {
        Ok(Status::Trouble)
    } else if findings.is_empty() {
        Ok(Status::Good)
    } else {
        Ok(Status::Bad)
    }
}
