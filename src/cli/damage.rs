//! What counts as proof that a file is damaged.
//!
//! Scripts delete a file that we call damaged, so anything short of proof is "not checked".

use std::fs::{File, Metadata, TryLockError};
use std::path::Path;

use serde_hdf5::{Error, ErrorKind};

use crate::cli::system::revision;

/// Whether an error says that the bytes which were read contradict the format or the seal.
pub fn is_damage(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Malformed | ErrorKind::Seal | ErrorKind::Hdf5
    )
}

/// Whether an error refuses the size of the file as a whole, so that going on would be pointless.
pub fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Limit
        && matches!(
            error.remedy(),
            Some("Options::max_bytes" | "Options::max_objects")
        )
}

/// Notices a program that writes to a file while we read it.
///
/// A file that is half written looks damaged, and is sound as soon as its writer has finished.
pub struct WriterWatch<'a> {
    file: &'a Path,
    before: Option<Metadata>,
}

impl<'a> WriterWatch<'a> {
    /// Call this before the first read.
    pub fn start(file: &'a Path) -> Self {
        let before = file.metadata().ok();
        Self { file, before }
    }

    /// Whether the file has changed since the start, or a writer holds its lock now.
    pub fn saw_writer(&self) -> bool {
        let now = self.file.metadata().ok();
        now.as_ref().map(revision) != self.before.as_ref().map(revision) || self.is_locked()
    }

    fn is_locked(&self) -> bool {
        let Ok(file) = File::open(self.file) else {
            return false;
        };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }
}
