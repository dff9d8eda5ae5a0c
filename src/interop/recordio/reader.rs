//! Reading a `.rec` file.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::ImageRecord;
use super::part::{self, MAGIC, Part};
use crate::error::{Error, Result, bail, error};

/// Reads a `.rec` file one record at a time.
///
/// Nothing in a file says whether its records are images or raw bytes; the caller chooses.
#[derive(Debug)]
pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    len: u64,
    offset: u64,
    /// Whether `file` is at `offset`, which it is not after a seek or an error.
    in_place: bool,
}

impl Reader {
    /// Opens a file at its first record.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || {
            // A pipe has no length to check against, and would pass for an empty file.
            if !path.metadata()?.is_file() {
                bail!(Io, "this is not a regular file");
            }
            let file = File::open(path)?;
            let len = file.metadata()?.len();
            Ok(Self { file: BufReader::new(file), path: path.into(), len, offset: 0, in_place: true })
        };
        open().map_err(|error| error.in_file(path))
    }

    /// The offset of the next record. An error leaves it at the record that failed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes to the record at an offset, as an [`IndexEntry`](super::IndexEntry) gives it.
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        if offset >= self.len || !offset.is_multiple_of(4) {
            return Err(self.at(offset, error!(Range, "no record can start here in a file of {} bytes", self.len)));
        }
        (self.offset, self.in_place) = (offset, false);
        Ok(())
    }

    /// The next record's bytes, with its parts joined; `None` at the end of the file.
    pub fn read_raw(&mut self) -> Result<Option<Vec<u8>>> {
        self.read(Ok)
    }

    /// The next record as an image record; `None` at the end of the file.
    pub fn read_image(&mut self) -> Result<Option<ImageRecord>> {
        self.read(ImageRecord::unpack)
    }

    /// The bytes of the remaining records. An error is the last item.
    pub fn raw(mut self) -> impl Iterator<Item = Result<Vec<u8>>> {
        until_error(move || self.read_raw())
    }

    /// The remaining records as image records. An error is the last item.
    pub fn images(mut self) -> impl Iterator<Item = Result<ImageRecord>> {
        until_error(move || self.read_image())
    }

    fn at(&self, offset: u64, error: Error) -> Error {
        error.during(format_args!("at offset {offset}")).in_file(&self.path)
    }

    fn read<T>(&mut self, unpack: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<Option<T>> {
        if self.offset == self.len {
            return Ok(None);
        }
        if !std::mem::take(&mut self.in_place) {
            self.file.seek(SeekFrom::Start(self.offset)).map_err(|cause| self.at(self.offset, cause.into()))?;
        }
        let (mut record, mut next) = (Vec::new(), self.offset);
        loop {
            let part = self.part(next, &mut record).map_err(|error| self.at(next, error))?;
            next += (part::HEADER_BYTES + part.len + part.padding()) as u64;
            if part.last {
                break;
            }
        }
        let record = unpack(record).map_err(|error| self.at(self.offset, error))?;
        (self.offset, self.in_place) = (next, true);
        Ok(Some(record))
    }

    /// Adds the part at `offset` to a record. Only what MXNet would write passes: with no checksum
    /// in the format that is the one test for damage, and it makes writing back exact.
    fn part(&mut self, offset: u64, record: &mut Vec<u8>) -> Result<Part> {
        let Some(left) = (self.len - offset).checked_sub(part::HEADER_BYTES as u64) else {
            bail!(Malformed, "expected the 8 bytes that start a part, and only {} remain", self.len - offset);
        };
        let mut header = [[0; 4]; 2];
        self.file.read_exact(header.as_flattened_mut())?;
        let [magic, word] = header.map(u32::from_le_bytes);
        if header[0] != MAGIC {
            bail!(Malformed, "expected RecordIO's magic number, found {magic:#010X}");
        }
        let part = Part::from_word(word).ok_or_else(|| error!(Malformed, "{word:#010X} is no known kind of part"))?;
        match (offset == self.offset, part.first) {
            (true, false) => bail!(Malformed, "expected the start of a record, found a later part of one"),
            (false, true) => bail!(Malformed, "expected the rest of a record, found the start of another"),
            (false, false) => record.extend(MAGIC),
            (true, true) => {}
        }
        let (start, padded) = (record.len(), part.len + part.padding());
        if padded as u64 > left {
            bail!(Malformed, "expected a part of {padded} bytes, and only {left} remain");
        }
        if start + part.len > part::MAX_LEN {
            bail!(Malformed, "the record is longer than the {} bytes that RecordIO allows", part::MAX_LEN);
        }
        if !part.last && part.padding() > 0 {
            bail!(Malformed, "the record is cut after {} bytes, which is not a multiple of 4", start + part.len);
        }
        record.try_reserve(padded).map_err(|_| error!(Limit, "no memory for a part of {padded} bytes"))?;
        record.resize(start + padded, 0);
        self.file.read_exact(&mut record[start..])?;
        if record.drain(start + part.len..).any(|byte| byte != 0) {
            bail!(Malformed, "the padding after a part of {} bytes is not zero", part.len);
        }
        if let Some(inside) = part::find_magic(&record[start..]) {
            bail!(Malformed, "a part of {} bytes runs into another after {inside}", part.len);
        }
        Ok(part)
    }
}

fn until_error<T>(mut read: impl FnMut() -> Result<Option<T>>) -> impl Iterator<Item = Result<T>> {
    let mut failed = false;
    std::iter::from_fn(move || if failed { None } else { read().inspect_err(|_| failed = true).transpose() })
}
