//! Putting zeros over whatever an edit has removed, as a part of that edit.
//!
//! libhdf5 leaves removed bytes in two kinds of place:
//!
//! - Whole blocks become free space, which it lists for us.
//! - Names, attributes and strings stay in the unused room of blocks that live on. The parser finds
//!   that room. libhdf5 has those blocks in its cache as they were, so each time that it writes one of
//!   them again, it is cleaned again.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, MutexGuard, PoisonError};

use hdf5_sys::h5f::{H5F_mem_t, H5F_sect_info_t, H5Fget_free_sections};

use super::file::Backing;
use super::handle::h5;
use super::space_strategy::SpaceStrategy;
use super::{Builder, LibraryFile};
use crate::base::error::Result;
use crate::base::operation::Operation;
use crate::base::store::WriteOrder;
use crate::journal::JournaledFile;
use crate::parse::{self, Address, CleanBlock};

/// Something in the file that has blocks with unused room.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Structure {
    Object(Address),
    /// A collection of the global heap.
    Collection(Address),
}

/// What there is to erase in one opening of a file.
#[derive(Default)]
pub(super) struct Erasure {
    /// Whether the present change may have freed any space.
    has_freed: bool,
    /// What the present change has taken something out of.
    due: HashSet<Structure>,
    /// What earlier changes have cleaned and is still there, and the offsets of its blocks.
    cleaned: HashSet<Structure>,
    blocks: BTreeMap<u64, Structure>,
    /// Where objects are that nothing leads to any more, and that libhdf5 cannot free.
    abandoned: Vec<Range<Address>>,
}

impl Erasure {
    pub(super) fn note_freed_space(&mut self) {
        self.has_freed = true;
    }

    pub(super) fn note_removal_from(&mut self, structure: Structure) {
        self.has_freed = true;
        self.due.insert(structure);
    }

    /// Its place may soon hold something else.
    pub(super) fn note_gone(&mut self, structure: Structure) {
        self.has_freed = true;
        self.due.remove(&structure);
        self.cleaned.remove(&structure);
    }

    pub(super) fn note_abandoned(&mut self, ranges: Vec<Range<Address>>) {
        self.abandoned.extend(ranges);
    }

    fn add_rewritten_to_due(&mut self, journal: &JournaledFile) {
        if self.cleaned.is_empty() {
            return;
        }
        for written in journal.writes() {
            let structures = self.blocks.range(written).map(|(_, structure)| structure);
            let rewritten = structures.filter(|structure| self.cleaned.contains(structure));
            self.due.extend(rewritten);
        }
    }
}

impl Builder {
    /// Erases what has been removed so far. Once libhdf5 has used its space again, that is no longer
    /// listed as free, and a new object need not overwrite all of it.
    pub(crate) fn erase_before_reuse(&self) -> Result<()> {
        if self.file().erases() {
            self.file().erase_removed(self.operation())?;
        }
        Ok(())
    }
}

impl LibraryFile {
    /// Only a file that is edited in place is erased in.
    pub(super) fn erases(&self) -> bool {
        matches!(self.backing, Backing::Journaled(..))
    }

    pub(super) fn erasure(&self) -> MutexGuard<'_, Erasure> {
        self.erasure.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Flushes the file, and erases what the present change has removed.
    pub(crate) fn erase_removed(&self, operation: &Arc<Operation>) -> Result<()> {
        let parsed = self.parse_afresh()?;
        let Backing::Journaled(shield, journal) = &self.backing else {
            return Ok(());
        };
        let store = shield.store();
        let offset_of = |address: Address| address + parsed.user_block_bytes();
        let mut erasure = self.erasure();

        erasure.add_rewritten_to_due(journal);
        for structure in std::mem::take(&mut erasure.due) {
            let blocks = clean_blocks(&parsed, structure, &operation.uncounted())?;
            if blocks.iter().all(|block| block.bytes.is_none()) {
                continue;
            }
            erasure.cleaned.insert(structure);
            for CleanBlock { address, bytes } in blocks {
                erasure.blocks.insert(offset_of(address), structure);
                if let Some(bytes) = bytes {
                    store.write_in_order(offset_of(address), &bytes, WriteOrder::Header)?;
                }
            }
        }

        let mut unused = std::mem::take(&mut erasure.abandoned);
        if std::mem::take(&mut erasure.has_freed) {
            unused.extend(self.free_space()?);
            // What is freed at the end of the file is not listed. It makes the file shorter.
            store.erase(store.size()?..u64::MAX)?;
        }
        for range in unused {
            store.erase(offset_of(range.start)..offset_of(range.end))?;
        }
        Ok(())
    }

    /// What libhdf5 has freed since it opened the file, and has not used again.
    pub(super) fn free_space(&self) -> Result<Vec<Range<Address>>> {
        SpaceStrategy::of(&self.id)?.check_lists_all_free_space()?;
        let all_kinds = H5F_mem_t::H5FD_MEM_DEFAULT;
        // SAFETY: without a buffer, it only counts.
        let count = unsafe {
            h5!(H5Fget_free_sections(
                self.id.0,
                all_kinds,
                0,
                std::ptr::null_mut()
            ))?
        };
        let mut sections = vec![H5F_sect_info_t { addr: 0, size: 0 }; count as usize];
        if !sections.is_empty() {
            let (len, buffer) = (sections.len(), sections.as_mut_ptr());
            // SAFETY: the buffer comes with its length.
            unsafe { h5!(H5Fget_free_sections(self.id.0, all_kinds, len, buffer))? };
        }
        let range = |section: H5F_sect_info_t| section.addr..section.addr + section.size;
        Ok(sections.into_iter().map(range).collect())
    }
}

fn clean_blocks(
    file: &Arc<parse::File>,
    structure: Structure,
    operation: &Arc<Operation>,
) -> Result<Vec<CleanBlock>> {
    match structure {
        Structure::Object(address) => file.object(address, operation)?.clean_blocks(),
        Structure::Collection(address) => {
            Ok(vec![file.root(operation)?.clean_collection(address)?])
        }
    }
}
