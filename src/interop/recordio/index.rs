//! The `.idx` file: for each record a line of a key, a tab and an offset.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, bail, error};
use crate::interop::output::Output;

/// Keeps a file that is no index from being read whole in search of a newline.
const MAX_LINE: usize = 64 << 10;

/// One line of an index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexEntry {
    /// The key as it is written: normally an integer, but MXNet allows any text.
    pub key: String,
    /// Where the record starts, for [`Reader::seek`](super::Reader::seek).
    pub offset: u64,
}

/// Reads a `.idx` file, as an iterator over its lines. An error is the last item.
#[derive(Debug)]
pub struct IndexReader {
    file: BufReader<File>,
    path: PathBuf,
    /// The number of the line that was read last, its offset, and its bytes.
    number: u64,
    offset: u64,
    line: Vec<u8>,
    failed: bool,
}

impl IndexReader {
    /// Opens a file at its first line.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = BufReader::new(File::open(path).map_err(|cause| Error::from(cause).in_file(path))?);
        Ok(Self { file, path: path.into(), number: 0, offset: 0, line: Vec::new(), failed: false })
    }

    /// Places an error in the line that was read last.
    pub(super) fn here(&self, error: Error) -> Error {
        error.during(format_args!("line {}, at offset {}", self.number, self.offset)).in_file(&self.path)
    }

    /// Whether [`IndexWriter`] would spell the line that was read last as the file does.
    pub(super) fn is_exactly(&self, entry: &IndexEntry) -> bool {
        self.line == line(&entry.key, entry.offset).as_bytes()
    }

    fn read(&mut self) -> Result<Option<IndexEntry>> {
        (self.number, self.offset) = (self.number + 1, self.offset + self.line.len() as u64);
        self.line.clear();
        if self.file.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        // Without its newline, the last line may have lost digits too.
        let Some(line) = self.line.strip_suffix(b"\n") else {
            bail!(Malformed, "the line has no newline after {} bytes", self.line.len());
        };
        let entry = str::from_utf8(line).ok().and_then(|line| {
            let (key, offset) = line.strip_suffix('\r').unwrap_or(line).split_once('\t')?;
            Some(IndexEntry { key: key.into(), offset: offset.parse().ok()? }).filter(|_| is_key(key))
        });
        entry.map(Some).ok_or_else(|| error!(Malformed, "expected a key, a tab and an offset, in UTF-8"))
    }
}

impl Iterator for IndexReader {
    type Item = Result<IndexEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.read().inspect_err(|_| self.failed = true).map_err(|error| self.here(error)).transpose()
    }
}

/// Writes a `.idx` file.
///
/// The file appears at [`IndexWriter::finish`]. Dropping the writer leaves any old one as it was.
#[derive(Debug)]
#[must_use = "the file appears only at `finish`"]
pub struct IndexWriter(pub(super) Output);

impl IndexWriter {
    /// Starts a file with no lines.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Output::create(path.as_ref()).map(Self)
    }

    /// Adds a line, for the record at the offset that the [`Writer`](super::Writer) returned.
    pub fn write(&mut self, key: impl Display, offset: u64) -> Result<()> {
        let key = key.to_string();
        let line = line(&key, offset);
        if !is_key(&key) || line.len() > MAX_LINE {
            let error = error!(Invalid, "a key must be 1 byte to 64 KiB long, with no tab, line break or NUL");
            return Err(error.during(format_args!("the key `{key:.40}`")).in_file(&self.0.path));
        }
        self.0.write(line.as_bytes())
    }

    /// Syncs the file and puts it in place.
    pub fn finish(self) -> Result<()> {
        self.0.commit(true)
    }
}

fn is_key(key: &str) -> bool {
    !key.is_empty() && !key.contains(['\t', '\n', '\r', '\0'])
}

fn line(key: &str, offset: u64) -> String {
    format!("{key}\t{offset}\n")
}
