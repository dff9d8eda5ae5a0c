//! Writing beside a file and renaming over it, so that its path always holds a whole file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::lock::{self, WriterLock};
use super::temporary::TemporaryName;
use crate::base::error::{Error, Result, bail};
use crate::base::system::{self, Permissions, sync_folder};

/// As many symbolic links as Linux follows.
const MAX_SYMBOLIC_LINKS: usize = 40;

/// A file that will replace another. If it is dropped before [`Staged::commit`], it is removed.
pub(crate) struct Staged {
    temporary: TemporaryName,
    target: PathBuf,
    /// Those of the file that is replaced, if there is one.
    permissions: Option<Permissions>,
}

impl Staged {
    /// Chooses a name beside `path`, or beside what it is a symbolic link to. No file has it yet.
    pub(crate) fn beside(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let old = match fs::metadata(&path) {
            Ok(metadata) => Some(metadata),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => return Err(cause.into()),
        };
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        if names_a_folder || old.as_ref().is_some_and(|old| !old.is_file()) {
            bail!(Io, "this is not a regular file, and is not replaced");
        }

        let target = follow_symbolic_links(path);
        let permissions = match &old {
            Some(_) => Some(Permissions::of(&target)?),
            None => None,
        };
        Ok(Self {
            temporary: TemporaryName::unused_in(folder_of(&target))?,
            target,
            permissions,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Takes on the file that has been created at [`Staged::path`], and gives it the old one's
    /// permissions. Call it before writing anything private.
    pub(crate) fn adopt(&self, file: &File) -> Result<()> {
        TemporaryName::mark_as_in_use(file);
        if let Some(permissions) = &self.permissions {
            permissions.apply_to(file, self.path())?;
        }
        Ok(())
    }

    /// Creates the file, for a format that libhdf5 does not write.
    pub(crate) fn create(&self) -> Result<File> {
        let file = File::create_new(self.path())?;
        self.adopt(&file)?;
        Ok(file)
    }

    /// Puts the complete file in place. With `sync`, it is on the disk when this returns.
    ///
    /// It fails if the old file is being edited, because the rest of those edits would be lost.
    pub(crate) fn commit(self, file: &File, sync: bool) -> Result<()> {
        if sync {
            system::sync_with(file, File::sync_all)?;
        }
        let target = self.target.clone();
        self.rename(|| lock::announce_replacement(&target), sync)
    }

    /// Does the same for the old file's own writer.
    pub(crate) fn commit_as(self, writer: &WriterLock, file: &File, sync: bool) -> Result<()> {
        if sync {
            system::sync_with(file, File::sync_all)?;
        }
        writer.check_is_still_there()?;
        self.rename(|| Ok(()), sync)
    }

    fn rename<T>(self, announce: impl Fn() -> Result<T>, sync: bool) -> Result<()> {
        self.temporary.rename_to(&self.target, announce)?;
        if sync {
            sync_folder(folder_of(&self.target))?;
        }
        Ok(())
    }
}

/// Replaces the file at `path` with what `write` writes, as a save does.
///
/// It is public for the program's JSON export alone.
pub fn replace_file<E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&File) -> Result<(), E>,
) -> Result<(), E> {
    let in_file = |error: Error| error.in_file(path);
    let staged = Staged::beside(path).map_err(in_file)?;
    let file = staged.create().map_err(in_file)?;
    write(&file)?;
    staged.commit(&file, true).map_err(in_file)?;
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_symbolic_links(mut path: PathBuf) -> PathBuf {
    for _ in 0..MAX_SYMBOLIC_LINKS {
        let Ok(next) = fs::read_link(&path) else {
            break;
        };
        path = folder_of(&path).join(next);
    }
    path
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Creates a folder and any that are missing above it. With `sync`, they are on the disk after this.
pub(crate) fn create_folder(path: &Path, sync: bool) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|path| !path.exists()).collect();
    fs::create_dir_all(path)?;
    if sync {
        for created in missing {
            sync_folder(folder_of(created))?;
        }
    }
    Ok(())
}
