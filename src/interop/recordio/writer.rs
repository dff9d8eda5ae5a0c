//! Writing a `.rec` file.

use std::path::Path;

use super::ImageRecord;
use super::part::{self, MAGIC, Part};
use crate::error::{Result, error};
use crate::interop::output::Output;

/// Writes a `.rec` file one record at a time, with the bytes that MXNet would write.
///
/// The file appears at [`Writer::finish`]. Dropping the writer leaves any old one as it was.
#[derive(Debug)]
#[must_use = "the file appears only at `finish`"]
pub struct Writer(pub(super) Output);

impl Writer {
    /// Starts a file with no records.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Output::create(path.as_ref()).map(Self)
    }

    /// Adds a record of any bytes, shorter than 512 MiB, and returns its offset for the index.
    pub fn write_raw(&mut self, record: &[u8]) -> Result<u64> {
        if record.len() > part::MAX_LEN {
            let error = error!(Range, "a record has {} bytes, and RecordIO allows {}", record.len(), part::MAX_LEN);
            return Err(error.in_file(&self.0.path));
        }
        let (offset, mut rest) = (self.0.offset, record);
        loop {
            let cut = part::find_magic(rest);
            let part = Part { first: self.0.offset == offset, last: cut.is_none(), len: cut.unwrap_or(rest.len()) };
            for bytes in [&MAGIC, &part.word().to_le_bytes(), &rest[..part.len], &[0; 3][..part.padding()]] {
                self.0.write(bytes)?;
            }
            let Some(cut) = cut else { return Ok(offset) };
            rest = &rest[cut + MAGIC.len()..];
        }
    }

    /// Adds an image record, and returns its offset for the index.
    pub fn write_image(&mut self, record: &ImageRecord) -> Result<u64> {
        self.write_raw(&record.pack())
    }

    /// Syncs the file and puts it in place.
    pub fn finish(self) -> Result<()> {
        self.0.commit(true)
    }
}
