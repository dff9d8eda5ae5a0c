//! Finding a full disk before libhdf5 does, while it writes a new file.
//!
//! When one of libhdf5's own writes fails, it cannot close the file. It leaks the identifier with a
//! pointer to freed memory behind it. So before each change, we claim from the file system all the
//! space that the change can need. An edit needs no claims, since its journal hides a failed write.
//!
//! Claimed space lies beyond the file's length, and a killed process leaves it there. So the claims
//! run only a bounded distance ahead of what has been written.

use std::path::Path;
use std::sync::{MutexGuard, PoisonError};

use crate::base::error::Result;
use crate::base::system::{self, allocate};
use crate::h5::LibraryFile;

/// What libhdf5 allocates ahead, in blocks of metadata.
pub(in crate::h5) const SLACK: u64 = 16 << 10;
/// The most that a chunk adds to its dataset's index.
pub(in crate::h5) const CHUNK_ENTRY_BYTES: usize = 1024;
/// The most array data that space is claimed for at once.
pub(super) const MAX_CLAIM_BYTES: usize = 8 << 20;

/// An object's header, and its entries in the indexes of its group.
const OBJECT_BYTES: u64 = 512;
/// A heap grows by doubling, in blocks of up to this size.
const HEAP_STEP: u64 = 128 << 10;
/// libhdf5 gives some metadata a place only when it leaves the cache, which holds at most this.
const MAX_UNPLACED_BYTES: u64 = 32 << 20;
/// A claim takes half as much again as is needed, within these bounds, to save system calls.
const MIN_AHEAD: u64 = HEAP_STEP / 4;
const MAX_AHEAD: u64 = 4 << 20;

/// The bytes that one change adds to a file.
#[derive(Clone, Copy)]
pub(in crate::h5) struct Growth {
    /// Names, attributes and index entries.
    pub metadata: usize,
    pub data: usize,
}

impl Growth {
    pub(in crate::h5) fn of_metadata(metadata: usize) -> Self {
        Self { metadata, data: 0 }
    }

    pub(in crate::h5) fn of_data(data: usize) -> Self {
        Self { metadata: 0, data }
    }

    pub(in crate::h5) fn of_chunk(data: usize) -> Self {
        Self {
            metadata: CHUNK_ENTRY_BYTES,
            data,
        }
    }

    /// The most that the file can grow by. Metadata may be copied once when its container grows.
    fn upper_bound(self) -> u64 {
        let metadata = 2 * (self.metadata as u64 + OBJECT_BYTES);
        metadata.saturating_add(self.data as u64)
    }
}

/// How far a file may reach, and how far its space has been claimed.
#[derive(Default)]
pub(in crate::h5) struct Preallocation {
    /// The most that the file can take once all changes so far are written.
    promised_end: u64,
    /// It is 0 while nothing is known about the file.
    claimed_end: u64,
    /// All the metadata that has been added.
    metadata: u64,
}

/// How a claim treats its estimates.
#[derive(Clone, Copy)]
enum Estimate {
    Generous,
    /// After a generous claim has failed, and libhdf5 has written everything out.
    Tight,
}

impl LibraryFile {
    /// Claims the space for one change.
    pub(in crate::h5) fn claim_space(&self, growth: Growth) -> Result<()> {
        self.claim_around(growth, 0)
    }

    /// Runs `create`, which makes libhdf5 allocate `growth.data` bytes without writing them.
    ///
    /// If they are many, only the space around them is claimed. The caller writes them later and a
    /// piece at a time, where a full disk is an ordinary error. The size may also be a false one,
    /// which a `Serialize` impl has announced and will never deliver.
    pub(in crate::h5) fn allocate_unwritten<T>(
        &self,
        growth: Growth,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if growth.data <= MAX_CLAIM_BYTES {
            self.claim_space(growth)?;
            return create();
        }
        self.claim_around(growth, growth.data as u64)?;
        let expected_size = self.size()?.saturating_add(growth.data as u64);
        let created = create()?;

        // If libhdf5 has reused a freed part of the file, the file goes on where nothing is claimed.
        let size = self.size()?;
        if size + SLACK < expected_size {
            let mut state = self.preallocation();
            state.promised_end = state.promised_end.saturating_sub(expected_size - size);
            state.claimed_end = size;
        }
        Ok(created)
    }

    /// Makes the next claim start afresh, because the file may have shrunk.
    pub(in crate::h5) fn forget_claims(&self) {
        self.preallocation().claimed_end = 0;
    }

    /// Claims the space for one change, but for `gap` bytes from the file's present end on.
    fn claim_around(&self, growth: Growth, gap: u64) -> Result<()> {
        if !self.has_descriptor() {
            return self.check_writes();
        }
        self.opener.check_is_current()?;
        let mut state = self.preallocation();
        if state.claimed_end == 0 {
            let size = self.size()?;
            state.start_at(size, size.min(HEAP_STEP));
        }
        if self
            .extend_claim(&mut state, growth, gap, Estimate::Generous)
            .is_err()
        {
            // What has been promised has its space, so writing it out is safe.
            self.write_buffers()?;
            let heap_growth = state.metadata.min(HEAP_STEP);
            state.start_at(self.size()?, heap_growth);
            self.extend_claim(&mut state, growth, gap, Estimate::Tight)?;
        }
        state.metadata += growth.metadata as u64 + OBJECT_BYTES;
        Ok(())
    }

    fn extend_claim(
        &self,
        state: &mut Preallocation,
        growth: Growth,
        gap: u64,
        estimate: Estimate,
    ) -> Result<()> {
        let wanted = growth.upper_bound();
        if state.promised_end.saturating_add(wanted) <= state.claimed_end {
            state.promised_end += wanted;
            return Ok(());
        }

        // Each estimate is too high, and without this cap their sum would run ever further ahead.
        let size = self.size()?;
        let promised_before = state.promised_end.min(size + MAX_UNPLACED_BYTES);
        let promised_end = promised_before.saturating_add(wanted);
        let claimed_end = match estimate {
            Estimate::Generous => {
                promised_end.saturating_add((promised_end / 2).clamp(MIN_AHEAD, MAX_AHEAD))
            }
            Estimate::Tight => promised_end,
        };
        system::check_size_limit(claimed_end)?;

        let file = self.descriptor();
        if gap == 0 {
            allocate(file, state.claimed_end..claimed_end)?;
        } else {
            allocate(file, state.claimed_end..promised_end - gap)?;
            allocate(file, size.saturating_add(gap) - SLACK..claimed_end)?;
        }
        state.promised_end = promised_end;
        state.claimed_end = state.claimed_end.max(claimed_end);
        Ok(())
    }

    fn preallocation(&self) -> MutexGuard<'_, Preallocation> {
        self.preallocation
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Preallocation {
    fn start_at(&mut self, size: u64, heap_growth: u64) {
        self.claimed_end = size;
        self.promised_end = size + SLACK + heap_growth;
    }
}

/// Fails unless the disk has room for the start of a new file at `path`. libhdf5 writes that as it
/// creates the file, before any space can be claimed in it.
pub(in crate::h5) fn check_room_for_new_file(path: &Path) -> Result<()> {
    system::check_size_limit(SLACK)?;
    // If no file can be made in the folder, libhdf5 is about to report why.
    if let Some(folder) = path.parent()
        && let Ok(probe) = tempfile::tempfile_in(folder)
    {
        allocate(&probe, 0..SLACK)?;
    }
    Ok(())
}
