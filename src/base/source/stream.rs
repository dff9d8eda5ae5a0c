//! The caller's `Read + Seek` as a source.

use std::io::{Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use super::{Medium, Source, ends_early};
use crate::base::error::Result;

/// A reader that holds one file, from its start to its end.
pub(crate) struct Stream<R> {
    reader: Mutex<R>,
    size: u64,
}

impl<R: Read + Seek> Stream<R> {
    pub(crate) fn new(mut reader: R) -> Result<Self> {
        let size = reader.seek(SeekFrom::End(0))?;
        let reader = Mutex::new(reader);
        Ok(Self { reader, size })
    }
}

impl<R: Read + Seek> Source for Stream<R> {
    fn medium(&self) -> Medium {
        Medium::Stream
    }

    fn size(&self) -> Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(ends_early(offset));
        }
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        reader.seek(SeekFrom::Start(offset))?;
        // A reader that now ends before its announced size has failed. That is no damage to the file.
        reader.read_exact(buffer)?;
        Ok(())
    }
}
