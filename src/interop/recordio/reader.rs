//! Reading a `.rec` file.
//!
//! Only what MXNet would write passes. The format has no checksum, so that is the one test for
//! damage. It also makes writing the records back exact.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::iter;
use std::path::{Path, PathBuf};

use super::ImageRecord;
use super::part::{ALIGNMENT, HEADER_BYTES, MAGIC, MAX_LEN, PartHeader, find_magic};
use crate::base::error::{Error, Result, bail, error};
use crate::interop::input::InputFile;

/// Reads a `.rec` file one record at a time.
///
/// Nothing in a file says whether its records are images or raw bytes, so the caller chooses.
///
/// ```no_run
/// use serde_hdf5::recordio::{IndexReader, Reader};
///
/// let mut reader = Reader::open("train.rec")?;
/// for entry in IndexReader::open("subset.idx")? {
///     reader.seek(entry?.offset)?;
///     let image = reader.read_image()?;
/// }
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Debug)]
pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    len: u64,
    offset: u64,
    /// Whether `file` is elsewhere than at `offset`, as it is after a seek or an error.
    needs_seek: bool,
}

impl Reader {
    /// Opens a file at its first record.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if it cannot be opened, or is not a regular file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let input = InputFile::open(path).map_err(|error| error.in_file(path))?;
        Ok(Self {
            file: BufReader::new(input.file),
            path: path.into(),
            len: input.len,
            offset: 0,
            needs_seek: false,
        })
    }

    /// The offset of the next record. An error leaves it at the record that failed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes to the record at an offset, as an [`IndexEntry`](super::IndexEntry) gives it.
    ///
    /// # Errors
    ///
    /// [`Range`](crate::ErrorKind::Range) if the offset is outside the file or not a multiple of 4.
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        if offset >= self.len || !offset.is_multiple_of(ALIGNMENT as u64) {
            let error = error!(
                Range,
                "no record can start here in a file of {} bytes", self.len
            );
            return Err(self.locate(offset, error));
        }
        self.offset = offset;
        self.needs_seek = true;
        Ok(())
    }

    /// The next record's bytes, with its parts joined, or `None` at the end of the file.
    ///
    /// # Errors
    ///
    /// [`Malformed`](crate::ErrorKind::Malformed), with the offset, if the record is cut short or
    /// is not as MXNet writes one. [`Io`](crate::ErrorKind::Io) if reading fails.
    pub fn read_raw(&mut self) -> Result<Option<Vec<u8>>> {
        self.read(Ok)
    }

    /// The next record as an image record, or `None` at the end of the file.
    ///
    /// # Errors
    ///
    /// As [`Reader::read_raw`]. A record that is too short for its header and labels is
    /// [`Malformed`](crate::ErrorKind::Malformed) too.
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

    fn locate(&self, offset: u64, error: Error) -> Error {
        error
            .during(format_args!("at offset {offset}"))
            .in_file(&self.path)
    }

    fn read<T>(&mut self, unpack: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<Option<T>> {
        let start = self.offset;
        if start == self.len {
            return Ok(None);
        }
        if self.needs_seek {
            let sought = self.file.seek(SeekFrom::Start(start));
            sought.map_err(|cause| self.locate(start, cause.into()))?;
        }

        // This stays set if anything below fails.
        self.needs_seek = true;
        let mut record = Vec::new();
        let mut next_part = start;
        loop {
            let part = self.read_part(next_part, &mut record);
            let part = part.map_err(|error| self.locate(next_part, error))?;
            next_part += (HEADER_BYTES + part.padded_len()) as u64;
            if part.position.ends_record() {
                break;
            }
        }
        let record = unpack(record).map_err(|error| self.locate(start, error))?;
        self.offset = next_part;
        self.needs_seek = false;
        Ok(Some(record))
    }

    /// Adds the part at `offset` to a record.
    fn read_part(&mut self, offset: u64, record: &mut Vec<u8>) -> Result<PartHeader> {
        let part = self.read_header(offset)?;
        let is_record_start = offset == self.offset;
        if is_record_start && !part.position.starts_record() {
            bail!(
                Malformed,
                "expected the start of a record, found a later part of one"
            );
        }
        if !is_record_start {
            if part.position.starts_record() {
                bail!(
                    Malformed,
                    "expected the rest of a record, found the start of another"
                );
            }
            // The record was cut here because it held the magic number.
            record.extend(MAGIC);
        }

        let padded_len = part.padded_len();
        let remaining = self.len - offset - HEADER_BYTES as u64;
        if padded_len as u64 > remaining {
            bail!(
                Malformed,
                "expected a part of {padded_len} bytes, and only {remaining} remain"
            );
        }
        let record_len = record.len() + part.len;
        if record_len > MAX_LEN {
            bail!(
                Malformed,
                "the record is longer than the {MAX_LEN} bytes that RecordIO allows"
            );
        }
        if !part.position.ends_record() && padded_len != part.len {
            bail!(
                Malformed,
                "the record is cut after {record_len} bytes, which is not a multiple of 4"
            );
        }
        self.read_data(part, record)?;
        Ok(part)
    }

    fn read_header(&mut self, offset: u64) -> Result<PartHeader> {
        let remaining = self.len - offset;
        if remaining < HEADER_BYTES as u64 {
            bail!(
                Malformed,
                "expected the 8 bytes that start a part, and only {remaining} remain"
            );
        }
        let mut header = [[0; 4]; 2];
        self.file.read_exact(header.as_flattened_mut())?;
        let [magic, word] = header;
        if magic != MAGIC {
            let found = u32::from_le_bytes(magic);
            bail!(
                Malformed,
                "expected RecordIO's magic number, found {found:#010X}"
            );
        }
        let word = u32::from_le_bytes(word);
        PartHeader::from_word(word)
            .ok_or_else(|| error!(Malformed, "{word:#010X} is no known kind of part"))
    }

    fn read_data(&mut self, part: PartHeader, record: &mut Vec<u8>) -> Result<()> {
        let start = record.len();
        let len = part.len;
        let padded_len = part.padded_len();
        if record.try_reserve(padded_len).is_err() {
            bail!(Limit, "no memory for a part of {padded_len} bytes");
        }
        record.resize(start + padded_len, 0);
        self.file.read_exact(&mut record[start..])?;

        let (data, padding) = record[start..].split_at(len);
        if padding.iter().any(|&byte| byte != 0) {
            bail!(
                Malformed,
                "the padding after a part of {len} bytes is not zero"
            );
        }
        if let Some(inside) = find_magic(data) {
            bail!(
                Malformed,
                "a part of {len} bytes runs into another after {inside}"
            );
        }
        record.truncate(start + len);
        Ok(())
    }
}

/// What `read` gives, up to and including its first error.
fn until_error<T>(mut read: impl FnMut() -> Result<Option<T>>) -> impl Iterator<Item = Result<T>> {
    let mut failed = false;
    iter::from_fn(move || {
        if failed {
            return None;
        }
        let outcome = read();
        failed = outcome.is_err();
        outcome.transpose()
    })
}
