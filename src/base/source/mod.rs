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

/// Copying so many bytes costs less than two more reads.
const MAX_COPIED_BYTES: usize = 64 << 10;

/// Bytes that can be read at any offset.
pub(crate) trait Source {
    fn medium(&self) -> Medium;

    /// The number of bytes that it has now.
    fn size(&self) -> Result<u64>;

    /// Fills `buffer` from `offset` on. A source that ends too early is damaged.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Does the same, and also fills the margins with what is just before and after that part.
    fn read_with_margins(
        &self,
        offset: u64,
        before: &mut [u8],
        buffer: &mut [u8],
        after: &mut [u8],
    ) -> Result<()> {
        let start = offset - before.len() as u64;
        let end = offset + buffer.len() as u64;
        let has_margins = !before.is_empty() || !after.is_empty();
        if has_margins && buffer.len() <= MAX_COPIED_BYTES {
            return read_through_copy(self, start, [before, buffer, after]);
        }
        for (offset, part) in [(start, before), (offset, buffer), (end, after)] {
            if !part.is_empty() {
                self.read_at(offset, part)?;
            }
        }
        Ok(())
    }

    /// Checks bytes that the caller has from `offset` on, as a read of them would.
    fn check_copy(&self, _offset: u64, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Checks all that it has checksums for.
    fn check_all(&self, _threads: Threads) -> Result<()> {
        Ok(())
    }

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

/// Fills buffers that follow each other in the source, with one read.
pub(crate) fn read_through_copy(
    source: &(impl Source + ?Sized),
    offset: u64,
    buffers: [&mut [u8]; 3],
) -> Result<()> {
    let mut joined = vec![0; buffers.iter().map(|buffer| buffer.len()).sum()];
    source.read_at(offset, &mut joined)?;
    let mut rest = &joined[..];
    for buffer in buffers {
        let (own, after) = rest.split_at(buffer.len());
        buffer.copy_from_slice(own);
        rest = after;
    }
    Ok(())
}

pub(crate) fn ends_early(offset: u64) -> Error {
    error!(
        Malformed,
        "the file ends inside the data at offset {offset}"
    )
}
