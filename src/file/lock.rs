//! Keeping a file to one writer at a time, in this process and in others.
//!
//! Each side first raises its own [flag](crate::base::flag) and then looks for the other's, so two
//! never both go on. Where the file system has no locks, nobody is kept out.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{check_is_regular, other_tools};
use crate::base::error::{Error, Result, bail};
use crate::base::flag::{self, Flag};
use crate::base::system::{self, FileIdentity};

/// The right to change a file, or to replace it with a changed copy.
pub(crate) struct WriterLock {
    file: Arc<File>,
    _flag: Option<Flag>,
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
        flag::patiently(|| Self::try_acquire(path, access)).map_err(name_the_other_writer)
    }

    fn try_acquire(path: &Path, access: &fs::OpenOptions) -> io::Result<Self> {
        let file = Arc::new(access.open(path)?);
        let flag = match Flag::raise_alone(&file, flag::WRITER) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Err(cause),
            raised => raised.ok(),
        };
        let lock = Self {
            _flag: flag,
            had_name: system::has_name(&file)?,
            file,
        };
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

/// Fails if the file at `path` has a writer, and else keeps writers out until the flag is dropped.
///
/// Any number of saves may replace one file at a time.
pub(super) fn announce_replacement(path: &Path) -> Result<Option<Flag>> {
    let attempt = || {
        let Ok(file) = File::open(path).map(Arc::new) else {
            return Ok(None);
        };
        let announced = Flag::raise(&file, flag::REPLACER).ok();
        if flag::may_be_raised(&file, flag::WRITER) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(announced)
    };
    flag::patiently(attempt).map_err(name_the_other_writer)
}

fn name_the_other_writer(cause: io::Error) -> Error {
    if cause.kind() != io::ErrorKind::WouldBlock {
        return cause.into();
    }
    let cause = io::Error::new(cause.kind(), "a file has one writer at a time");
    Error::from(cause).during("another program has the file open for writing, or this one has")
}
