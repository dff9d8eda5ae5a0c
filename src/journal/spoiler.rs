//! Keeping other tools out of a file that is between two states.
//!
//! They do not know the journal. They would read a mixture, and libhdf5 would cut the journal off as
//! it closes a file that it may write to. So the superblock gets a version that nobody accepts before
//! the first overwrite of a change, and its own again after the last.
//!
//! The superblock's page is saved first, as any page is, so no generation has the wrong version.

use super::page::PAGE_BYTES;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::base::store::ByteStore;
use crate::parse::{SPOILED_VERSION, find_superblock_version};

/// The byte of a file that holds the version of its superblock.
#[derive(Clone, Copy)]
pub(super) struct Spoiler {
    offset: u64,
}

impl Spoiler {
    /// It is `None` for a file that has no superblock.
    pub(super) fn find(file: &dyn Source) -> Result<Option<Self>> {
        Ok(find_superblock_version(file)?.map(|offset| Self { offset }))
    }

    pub(super) fn page(self) -> u64 {
        self.offset / PAGE_BYTES as u64
    }

    /// The byte itself, if it is among those that start at `offset`.
    pub(super) fn byte_in(self, offset: u64, bytes: &mut [u8]) -> Option<&mut u8> {
        bytes.get_mut(self.offset.checked_sub(offset)? as usize)
    }

    /// Its page must have been saved.
    pub(super) fn spoil(self, file: &dyn ByteStore) -> Result<()> {
        file.write_at(self.offset, &[SPOILED_VERSION])
    }

    /// Makes bytes that are about to be written at `offset` leave the file spoiled.
    pub(super) fn keep_spoiled(self, offset: u64, bytes: &mut [u8]) {
        if let Some(version) = self.byte_in(offset, bytes) {
            *version = SPOILED_VERSION;
        }
    }

    pub(super) fn mend(self, file: &dyn ByteStore, version: u8) -> Result<()> {
        file.write_at(self.offset, &[version])
    }
}
