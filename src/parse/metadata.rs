//! Getting the bytes of a structure: from inside the file, within the limits, and checked.

use std::sync::Arc;
use std::time::Duration;

use super::fields::{Fields, Widths, damaged};
use super::structure::checksum;
use super::{Address, File};
use crate::base::error::{ErrorKind, Result};
use crate::base::memory;
use crate::base::operation::Operation;
use crate::base::system;

/// How long to wait before each new try at a structure that a writer may be in the middle of.
const RETRY_PAUSES_MS: [u64; 3] = [0, 1, 4];

/// The structures of one file, as one load reads them.
#[derive(Clone, Copy)]
pub(super) struct Metadata<'a> {
    pub file: &'a File,
    pub operation: &'a Operation,
}

impl Metadata<'_> {
    #[inline]
    pub(super) fn widths(self) -> Widths {
        self.file.superblock.widths
    }

    #[inline]
    pub(super) fn fields<'b>(self, bytes: &'b [u8], structure: &'static str) -> Fields<'b> {
        Fields::new(bytes, self.widths(), structure)
    }

    /// Counts bytes that are gone through toward the limit on the work of a load.
    #[inline]
    pub(super) fn count_work(self, bytes: usize) -> Result<()> {
        self.operation.budget.count_work(bytes)
    }

    /// Fails unless the file has `len` bytes at `address`.
    #[inline]
    pub(super) fn check_range(self, address: Address, len: u64, structure: &str) -> Result<()> {
        if len > self.file.bytes_from(address) {
            let cause = format_args!("its {len} bytes at address {address} pass the file's end");
            return Err(damaged(structure, cause));
        }
        Ok(())
    }

    pub(super) fn read(self, address: Address, len: usize, structure: &str) -> Result<Vec<u8>> {
        self.check_range(address, len as u64, structure)?;
        self.count_work(len)?;
        let mut bytes = memory::zeroed(len)?;
        self.file.read_nearby(address, &mut bytes)?;
        self.file.cache_image.lay_over(address, &mut bytes);
        Ok(bytes)
    }

    /// Reads the start of a structure that says itself how long it is. Near the end of the file
    /// there may be fewer than `len` bytes.
    pub(super) fn read_at_most(
        self,
        address: Address,
        len: usize,
        structure: &str,
    ) -> Result<Vec<u8>> {
        let available = self.file.bytes_from(address).max(1);
        self.read(address, available.min(len as u64) as usize, structure)
    }

    /// Reads `len` bytes that are followed by their checksum.
    pub(super) fn read_checked(
        self,
        address: Address,
        len: usize,
        structure: &str,
    ) -> Result<Vec<u8>> {
        self.settled(|| {
            let mut bytes = self.read(address, len.saturating_add(checksum::BYTES), structure)?;
            checksum::verify(&bytes, structure)?;
            bytes.truncate(len);
            Ok(bytes)
        })
    }

    /// Does the same for a structure that is used again and again, such as a node of a tree.
    pub(super) fn checked_block(
        self,
        address: Address,
        len: usize,
        structure: &str,
    ) -> Result<Arc<Vec<u8>>> {
        self.block(address, len, || self.read_checked(address, len, structure))
    }

    /// The `len` bytes at `address`, which `load` reads and checks. They are kept for the next time.
    pub(super) fn block(
        self,
        address: Address,
        len: usize,
        load: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Arc<Vec<u8>>> {
        self.file.blocks.get((address, len), load)
    }

    /// Runs `read` again if it finds damage in a file that has a writer.
    pub(super) fn settled<T>(self, read: impl Fn() -> Result<T>) -> Result<T> {
        let mut pauses = RETRY_PAUSES_MS.into_iter();
        loop {
            let error = match read() {
                Err(error) if self.file.has_writer && error.kind() == ErrorKind::Hdf5 => error,
                result => return result,
            };
            let Some(pause) = pauses.next() else {
                return Err(error.noting("the file is being written, or its writer was killed"));
            };
            // Waiting is charged as if a megabyte were read in each millisecond.
            self.count_work((pause as usize) << 20)?;
            system::sleep(Duration::from_millis(pause));
            self.file.catch_up()?;
        }
    }
}
