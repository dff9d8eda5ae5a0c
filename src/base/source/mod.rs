//! Where the bytes of a file come from.

mod disk;
mod loan;
mod prefetched;
mod stream;

pub(crate) use disk::{ClosedFile, WriteStamp};
pub(crate) use loan::{lend_bytes, lend_reader};
pub(crate) use prefetched::Prefetched;
pub(crate) use stream::Stream;

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use super::error::{Error, Result, error};
use super::size;
use super::threads::Threads;

/// Bytes that can be read at any offset.
pub(crate) trait Source {
    fn medium(&self) -> Medium;

    /// The number of bytes that it has now.
    fn size(&self) -> Result<u64>;

    /// Fills `buffer` from `offset` on. A source that ends too early is damaged.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// A descriptor of the file on disk, if there is one. It fails unless that file holds this part
    /// of the source as it is.
    fn descriptor(&self, _part: Range<u64>) -> Result<Option<fs::File>> {
        Ok(None)
    }

    /// What changes with each write, if it is a file on disk.
    fn write_stamp(&self) -> Result<Option<WriteStamp>> {
        Ok(None)
    }
}

/// A source that an open file can keep.
pub(crate) type SharedSource = Arc<dyn Source + Send + Sync>;

/// What a read from a [`Source`] costs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    /// A read is only a copy.
    Memory,
    /// A read is a system call, and several threads can read at once.
    Disk,
    /// A read may cross a network, so there should be few. Only the loading thread may read.
    Stream,
}

impl Medium {
    /// Which of the `allowed` threads may read.
    pub(crate) fn readers(self, allowed: Threads) -> Threads {
        match self {
            Self::Memory | Self::Disk => allowed,
            Self::Stream => Threads::AtMost(1),
        }
    }
}

impl Source for &[u8] {
    fn medium(&self) -> Medium {
        Medium::Memory
    }

    fn size(&self) -> Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let rest = self.get(size::clamped(offset)..).unwrap_or_default();
        let Some(bytes) = rest.get(..buffer.len()) else {
            return Err(ends_early(offset));
        };
        buffer.copy_from_slice(bytes);
        Ok(())
    }
}

impl Source for Vec<u8> {
    fn medium(&self) -> Medium {
        Medium::Memory
    }

    fn size(&self) -> Result<u64> {
        self.as_slice().size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.as_slice().read_at(offset, buffer)
    }
}

pub(crate) fn ends_early(offset: u64) -> Error {
    error!(
        Malformed,
        "the file ends inside the data at offset {offset}"
    )
}
