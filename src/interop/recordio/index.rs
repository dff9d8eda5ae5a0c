//! The `.idx` file, which has a line for each record: a key, a tab and an offset.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::writer::create_output;
use crate::base::error::{Error, Result, bail, error};
use crate::interop::input::{BYTE_ORDER_MARK, InputFile};
use crate::interop::output::Output;
use crate::options::Options;

/// Keeps a file that is no index from being read whole in search of a newline.
const MAX_LINE_LEN: usize = 64 << 10;

/// One line of an index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexEntry {
    /// The key as it is written. It is normally an integer, but MXNet allows any text.
    pub key: String,
    /// Where the record starts, for [`Reader::seek`](super::Reader::seek).
    pub offset: u64,
}

/// Reads a `.idx` file, as an iterator over its lines.
///
/// Blank lines are passed over. Any other line that is not a key, a tab and an offset gives an error,
/// which is the last item.
#[derive(Debug)]
pub struct IndexReader {
    file: BufReader<File>,
    path: PathBuf,
    /// The bytes of the line that was read last.
    line: Vec<u8>,
    line_number: u64,
    line_offset: u64,
    failed: bool,
}

impl IndexReader {
    /// Opens a file at its first line.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if it cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::from(cause).in_file(path))?;
        Ok(Self::new(file, path))
    }

    /// The same, but a pipe is refused.
    pub(super) fn open_regular_file(path: &Path) -> Result<Self> {
        let input = InputFile::open(path).map_err(|error| error.in_file(path))?;
        Ok(Self::new(input.file, path))
    }

    fn new(file: File, path: &Path) -> Self {
        Self {
            file: BufReader::new(file),
            path: path.into(),
            line: Vec::new(),
            line_number: 0,
            line_offset: 0,
            failed: false,
        }
    }

    /// Places an error in the line that was read last.
    pub(super) fn locate(&self, error: Error) -> Error {
        let place = format!("line {}, at offset {}", self.line_number, self.line_offset);
        error.during(place).in_file(&self.path)
    }

    fn read_entry(&mut self) -> Result<Option<IndexEntry>> {
        loop {
            self.line_number += 1;
            self.line_offset += self.line.len() as u64;
            self.line.clear();
            let mut limited = self.file.by_ref().take(MAX_LINE_LEN as u64);
            let len = limited.read_until(b'\n', &mut self.line)?;
            if len == 0 {
                return Ok(None);
            }
            if len == MAX_LINE_LEN && !self.line.ends_with(b"\n") {
                bail!(Malformed, "the line has no newline after {len} bytes");
            }
            let line = self
                .line
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(&self.line);
            if line.trim_ascii().is_empty() {
                continue;
            }
            let Some(entry) = parse_line(line) else {
                bail!(Malformed, "expected a key, a tab and an offset, in UTF-8");
            };
            return Ok(Some(entry));
        }
    }
}

impl Iterator for IndexReader {
    type Item = Result<IndexEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        match self.read_entry() {
            Ok(entry) => entry.map(Ok),
            Err(error) => {
                self.failed = true;
                Some(Err(self.locate(error)))
            }
        }
    }
}

/// Writes a `.idx` file. [`Writer`](super::Writer) has an example.
///
/// The file appears at [`IndexWriter::finish`]. Dropping the writer leaves any old one as it was.
#[derive(Debug)]
#[must_use = "the file appears only at `finish`"]
pub struct IndexWriter {
    pub(super) output: Output,
}

impl IndexWriter {
    /// Starts a file with no lines.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be created.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, &Options::new())
    }

    /// The same as [`IndexWriter::create`], with the `sync` and `progress` of the options.
    ///
    /// # Errors
    ///
    /// As [`IndexWriter::create`], and [`Unsupported`](crate::ErrorKind::Unsupported) if the
    /// options ask for compression or a seal.
    pub fn create_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let output = create_output(path.as_ref(), options)?;
        Ok(Self { output })
    }

    /// Adds a line, for the record at the offset that the [`Writer`](super::Writer) returned.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) for a key that is empty, makes the line longer than
    /// 64 KiB, or has a tab, a line break or NUL in it. After [`Io`](crate::ErrorKind::Io) or
    /// [`Cancelled`](crate::ErrorKind::Cancelled), every further call fails too.
    pub fn write(&mut self, key: impl Display, offset: u64) -> Result<()> {
        let key = key.to_string();
        let line = format_line(&key, offset);
        if !is_valid_key(&key) || line.len() > MAX_LINE_LEN {
            let error = error!(
                Invalid,
                "the key `{key:.40}`: a key must be 1 byte to 64 KiB long, with no tab, line break \
                 or NUL"
            );
            return Err(error.in_file(self.output.path()));
        }
        self.output.write(line.as_bytes())
    }

    /// Syncs the file, unless the options say not to, and puts it in place.
    ///
    /// # Errors
    ///
    /// As [`Writer::finish`](super::Writer::finish).
    pub fn finish(self) -> Result<()> {
        self.output.commit()
    }
}

fn is_valid_key(key: &str) -> bool {
    !key.is_empty() && !key.contains(['\t', '\n', '\r', '\0'])
}

fn format_line(key: &str, offset: u64) -> String {
    format!("{key}\t{offset}\n")
}

fn parse_line(line: &[u8]) -> Option<IndexEntry> {
    let line = str::from_utf8(line).ok()?;
    let (key, offset) = line.split_once('\t')?;
    if !is_valid_key(key) {
        return None;
    }
    Some(IndexEntry {
        key: key.into(),
        offset: offset.trim().parse().ok()?,
    })
}
