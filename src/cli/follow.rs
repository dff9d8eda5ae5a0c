//! `dump --follow`: the rows of a sequence as JSON lines, as its writer adds them.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write, stdout};
use std::path::Path;
use std::time::Duration;

use serde_hdf5::{Archive, Entry, EntryKind, ErrorKind};

use crate::cli::failure::{Failure, Result};
use crate::cli::json::{Inexact, JsonWriter};

const PAUSE: Duration = Duration::from_millis(100);
/// A new row may equal the old one by chance. After so many equal rows, the earlier ones are trusted.
const CONVINCING_RUN: usize = 16;

/// Prints the rows that there are, and then the new ones until the program is stopped.
pub fn follow(mut archive: Archive, file: &Path, path: &str) -> Result<Infallible> {
    let mut printed = Printed::default();
    let mut has_warned = false;
    loop {
        match archive.entry(path) {
            Ok(sequence) => printed.catch_up(&sequence, file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if !std::mem::replace(&mut has_warned, true) {
                    Failure::at(file, path, "waiting for this to be written").report();
                }
            }
            Err(error) => return Err(error.into()),
        }
        std::thread::sleep(PAUSE);
        archive.refresh()?;
    }
}

/// A hash of each row that has been printed. It shows how far a sequence has been cut back.
#[derive(Default)]
struct Printed {
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl Printed {
    fn catch_up(&mut self, sequence: &Entry<'_>, file: &Path) -> Result<()> {
        let (EntryKind::Array | EntryKind::Sequence, Some(len)) = (sequence.kind(), sequence.len())
        else {
            let cause = "only a sequence can be followed; name one, such as `log`";
            return Err(Failure::at(file, sequence.path(), cause));
        };
        let unchanged = self.unchanged_rows(sequence, len, file)?;
        if unchanged < self.hashes.len() {
            let notice = format_args!("the sequence has been cut back to {unchanged} rows");
            Failure::at(file, sequence.path(), notice).report();
            self.hashes.truncate(unchanged);
        }
        if unchanged == 0 {
            sequence.reserve_all()?;
        }

        let mut out = BufWriter::new(stdout().lock());
        for row in unchanged..len {
            let line = line_of(sequence, row, file)?;
            writeln!(out, "{line}")?;
            self.hashes.push(self.hasher.hash_one(line));
        }
        Ok(out.flush()?)
    }

    /// The number of rows before the first that is no longer as it was printed.
    ///
    /// It looks from the end, and stops after a run of unchanged rows. While the length stays, one is
    /// enough, so that waiting costs little.
    fn unchanged_rows(&self, sequence: &Entry<'_>, len: usize, file: &Path) -> Result<usize> {
        let mut unchanged = len.min(self.hashes.len());
        let mut is_as_printed = len == self.hashes.len();
        for row in (0..unchanged).rev() {
            if self.hasher.hash_one(line_of(sequence, row, file)?) != self.hashes[row] {
                unchanged = row;
                is_as_printed = false;
            } else if is_as_printed || unchanged - row >= CONVINCING_RUN {
                break;
            }
        }
        Ok(unchanged)
    }
}

fn line_of(sequence: &Entry<'_>, row: usize, file: &Path) -> Result<String> {
    let mut text = Vec::new();
    let mut json = JsonWriter::new(&mut text, file, Inexact::Approximate);
    json.value(&sequence.entry(&row.to_string())?)?;
    json.finish()?;
    // A line break inside a string is escaped, so these are all layout.
    let text = String::from_utf8_lossy(&text);
    Ok(text.lines().map(str::trim_start).collect())
}
