//! Keeping a file to one writer at a time, in this process and in others.
//!
//! Each side first raises its own [flag](crate::base::flag) and then looks for the other's, so two
//! never both go on. Where the file system has no locks, [claims](super::claim) stand in for them.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::claim::{Claim, Claims, Locks, Purpose};
use super::place::FilePlace;
use super::{check_is_regular, other_tools};
use crate::base::error::{Error, Result, bail};
use crate::base::flag::{self, Flag};
use crate::base::system::{self, FileIdentity};

/// The right to change a file, or to replace it with a changed copy.
pub(crate) struct WriterLock {
    file: Arc<File>,
    _claim: Claim,
    /// Whether the file had a name when it was locked.
    had_name: bool,
}

impl WriterLock {
    /// Opens the file at `path` for reading and writing, and locks it.
    pub(crate) fn for_editing(path: &Path) -> Result<Self> {
        Self::acquire(path, File::options().read(true).write(true))
    }

    /// Opens it for reading, and locks it.
    pub(crate) fn for_copying(path: &Path) -> Result<Self> {
        Self::acquire(path, File::options().read(true))
    }

    fn acquire(path: &Path, access: &fs::OpenOptions) -> Result<Self> {
        check_is_regular(path)?;
        let place = FilePlace::of(path)?;
        let attempt = || Self::try_acquire(path, &place, access);
        flag::patiently(attempt).map_err(name_the_other_writer)
    }

    fn try_acquire(path: &Path, place: &FilePlace, access: &fs::OpenOptions) -> io::Result<Self> {
        let file = Arc::new(access.open(path)?);
        let flag = Flag::raise_alone(&file, flag::WRITER);
        let locks = Locks::after(&flag);
        let claims = Claims::new(place.folder(), locks);
        let claim = match locks {
            Locks::Working => Claim::Flag(flag?),
            Locks::Missing => claims.make_alone(Purpose::Editing(place.name()))?,
        };
        let lock = Self {
            _claim: claim,
            had_name: system::has_name(&file)?,
            file,
        };
        claims.check_is_free(Purpose::Replacing(place.name()))?;
        let is_taken = !other_tools::keep_from_writing(&lock.file)
            || flag::may_be_raised(&lock.file, flag::REPLACER)
            // A save may have replaced the file before the flag was up.
            || FileIdentity::of(&lock.file)? != FileIdentity::at(path)?;
        if is_taken {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(lock)
    }

    pub(crate) fn file(&self) -> &Arc<File> {
        &self.file
    }

    /// Fails if a program that knows nothing of the lock has deleted or replaced the file.
    pub(crate) fn check_is_still_there(&self) -> Result<()> {
        if self.had_name && !system::has_name(&self.file)? {
            bail!(
                Io,
                "the file has been deleted or replaced since it was opened, so changes would be lost"
            );
        }
        Ok(())
    }
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        // A child process has a copy of the descriptor between `fork` and `exec`.
        other_tools::let_write(&self.file);
    }
}

/// It keeps writers out while a save replaces a file.
pub(super) struct Replacement {
    /// This one holds also if there is no file yet, or if another save replaces it first.
    _on_name: Claim,
    /// This one is also seen by other machines that share the folder.
    _on_file: Option<Flag>,
}

impl Replacement {
    /// Fails if the file has a writer. Any number of saves may replace one file at a time.
    pub(super) fn announce(place: &FilePlace, locks: Locks) -> Result<Self> {
        flag::patiently(|| Self::try_announce(place, locks)).map_err(name_the_other_writer)
    }

    fn try_announce(place: &FilePlace, locks: Locks) -> io::Result<Self> {
        let claims = Claims::new(place.folder(), locks);
        let on_name = claims.make(Purpose::Replacing(place.name()))?;
        let mut on_file = None;
        if locks == Locks::Missing {
            claims.check_is_free(Purpose::Editing(place.name()))?;
        } else if let Ok(file) = File::open(place.path()).map(Arc::new) {
            on_file = Flag::raise(&file, flag::REPLACER).ok();
            if flag::may_be_raised(&file, flag::WRITER) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
        }
        Ok(Self {
            _on_name: on_name,
            _on_file: on_file,
        })
    }
}

fn name_the_other_writer(cause: io::Error) -> Error {
    let conflict = "another program has the file open for writing, or this one has";
    explain_conflict(cause, conflict, "a file has one writer at a time")
}

/// The error for a lock that could not be had. A `WouldBlock` may carry advice, which is kept.
pub(crate) fn explain_conflict(cause: io::Error, conflict: &str, rule: &str) -> Error {
    if cause.kind() != io::ErrorKind::WouldBlock {
        return cause.into();
    }
    let error = Error::from(io::Error::new(cause.kind(), rule)).during(conflict);
    match cause.get_ref() {
        Some(advice) => error.noting(advice),
        None => error,
    }
}
