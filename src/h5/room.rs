//! Finding a full disk before libhdf5 does.
//!
//! When one of libhdf5's own writes fails, it cannot close the file: it leaks the identifier with a
//! pointer to freed memory behind it, and leaves a file that is edited in place damaged. So before
//! each change, the space that it can need is claimed from the file system.

use std::io;
use std::sync::PoisonError;

use super::handle::h5;
use super::{File, Object};
use crate::error::Result;

/// What libhdf5 allocates ahead, in blocks of metadata.
pub(super) const SLACK: u64 = 16 << 10;
/// An object's header and its entries in the indexes of its group.
const OVERHEAD: u64 = 512;
/// A heap grows by doubling, in blocks of up to this size.
const HEAP_STEP: u64 = 128 << 10;

#[derive(Default)]
pub(super) struct Room {
    /// The most that the file can take once everything so far is written; 0 if not known yet.
    promised: u64,
    claimed: u64,
    metadata: u64,
}

/// Fails if this process may not have a file of this size.
pub(super) fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}

/// Gives the file blocks up to `end` without changing its length. That also makes writing faster.
fn claim(file: &std::fs::File, start: u64, end: u64) -> io::Result<()> {
    check_size_limit(end)?;
    // SAFETY: the descriptor is open.
    #[cfg(target_os = "linux")]
    if unsafe {
        libc::fallocate(
            std::os::fd::AsRawFd::as_raw_fd(file),
            libc::FALLOC_FL_KEEP_SIZE,
            start as i64,
            (end - start) as i64,
        )
    } != 0
    {
        // A file system that cannot do this is no reason to stop.
        return Some(io::Error::last_os_error())
            .filter(|cause| matches!(cause.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG)))
            .map_or(Ok(()), Err);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, start);
    Ok(())
}

impl File {
    fn make_room(&self, metadata: u64, data: u64) -> Result<()> {
        let Some(raw) = &self.raw else { return Ok(()) };
        let mut room = self.room.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = data.saturating_add(2 * (metadata + OVERHEAD));
        for exact in [false, true] {
            if exact {
                // The estimates are generous. What was promised has its space, so this is safe.
                self.write_out()?;
            }
            if exact || room.promised == 0 {
                room.claimed = self.size()?;
                room.promised = room.claimed
                    + SLACK
                    + if exact { room.metadata.min(HEAP_STEP) } else { room.claimed.min(HEAP_STEP) };
            }
            let end = room.promised.saturating_add(wanted);
            let ahead = if exact { end } else { end.saturating_add((end / 2).clamp(HEAP_STEP / 4, 4 << 20)) };
            match if end > room.claimed { claim(raw, room.claimed, ahead).map(|()| ahead) } else { Ok(room.claimed) } {
                Ok(claimed) => {
                    *room = Room { promised: end, claimed, metadata: room.metadata + metadata + OVERHEAD };
                    break;
                }
                Err(cause) if exact => return Err(cause.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn write_out(&self) -> Result<()> {
        // SAFETY: the call takes no pointers.
        unsafe { h5!(hdf5_sys::h5f::H5Fflush(self.id.0, hdf5_sys::h5f::H5F_scope_t::H5F_SCOPE_LOCAL)) }.map(drop)
    }

    /// Writes what is buffered. That may cut the file, and with it the space that was claimed.
    pub(crate) fn flush(&self) -> Result<()> {
        self.room.lock().unwrap_or_else(PoisonError::into_inner).promised = 0;
        self.paths.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.write_out()
    }
}

impl Object {
    /// Claims the space for one change that adds so many bytes of names and attributes, and of data.
    pub(super) fn make_room(&self, metadata: usize, data: usize) -> Result<()> {
        self.file.make_room(metadata as u64, data as u64)
    }
}
