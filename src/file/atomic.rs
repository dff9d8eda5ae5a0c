//! Writing beside a file and renaming over it, so that its path always holds a whole file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Result, bail};

/// As many as Linux follows.
const MAX_SYMBOLIC_LINKS: usize = 40;

/// A file that will replace another. If it is dropped first, it is removed.
pub(crate) struct Staged {
    temporary: TempPath,
    target: PathBuf,
    old: Option<fs::Metadata>,
}

impl Staged {
    /// Chooses a name beside `path`, or beside what it is a symbolic link to. No file has it yet.
    pub(crate) fn beside(path: &Path) -> Result<Self> {
        let mut target = std::path::absolute(path)?;
        let old = match fs::metadata(&target) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            other => Some(other?),
        };
        if old.as_ref().is_some_and(|old| !old.is_file()) || target.as_os_str().as_encoded_bytes().ends_with(b"/") {
            bail!(Io, "this is not a regular file, and is not replaced");
        }
        for _ in 0..MAX_SYMBOLIC_LINKS {
            let Ok(next) = fs::read_link(&target) else { break };
            target = target.parent().unwrap_or(&target).join(next);
        }
        // libhdf5 creates the file itself: ext4 flushes one that is truncated and then written.
        let unused = |name: &Path| {
            if name.symlink_metadata().is_ok() { Err(io::ErrorKind::AlreadyExists.into()) } else { Ok(()) }
        };
        let temporary = tempfile::Builder::new()
            .prefix(".serde-hdf5-")
            .suffix(".tmp")
            .rand_bytes(12)
            .make_in(target.parent().unwrap_or(&target), unused)?;
        Ok(Self { temporary: temporary.into_temp_path(), target, old })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.temporary
    }

    /// Gives the new file the old one's permissions. Call it before writing anything private.
    pub(crate) fn inherit(&self, file: &File) -> Result<()> {
        let Some(old) = &self.old else { return Ok(()) };
        // Only some users may give a file away; for the others it becomes theirs.
        let _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| std::os::unix::fs::fchown(file, None, Some(old.gid())));
        Ok(file.set_permissions(old.permissions())?)
    }

    /// Creates the file, for a format that libhdf5 does not write.
    pub(crate) fn create(&self) -> Result<File> {
        let file = File::options().read(true).write(true).create_new(true).open(self.path())?;
        self.inherit(&file).map(|()| file)
    }

    /// Puts the complete file in place.
    pub(crate) fn commit(self, file: &File, sync: bool) -> Result<()> {
        if sync {
            file.sync_all()?;
        }
        self.temporary.persist(&self.target).map_err(|failure| failure.error)?;
        if sync {
            // A folder that cannot be listed or synced still has the file in it.
            match File::open(self.target.parent().unwrap_or(&self.target)).and_then(|folder| folder.sync_all()) {
                Err(cause)
                    if !matches!(
                        cause.kind(),
                        io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
                    ) =>
                {
                    return Err(cause.into());
                }
                _ => {}
            }
        }
        Ok(())
    }
}
