//! Files that are still being written, and telling them from those that a kill has left.
//!
//! A writer raises two flags. The one on the folder is up before the file exists. The one on the file
//! is also seen by other machines that share the folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::claim::{Claim, Claims, Locks, Purpose};
use crate::base::error::Result;
use crate::base::flag;
use crate::base::process::ProcessBound;
use crate::base::system;

const PREFIX: &str = ".serde-hdf5-";
const SUFFIX: &str = ".tmp";

/// A file that is being written. Dropping it removes the file.
pub(super) struct TemporaryFile {
    file: Arc<File>,
    path: PathBuf,
    remover: ProcessBound<TempPath>,
    locks: Locks,
    _in_use: Option<Claim>,
}

impl TemporaryFile {
    /// `create` makes a file at a path, and fails if there is one.
    pub(super) fn create_in(
        folder: &Path,
        create: impl Fn(&Path) -> io::Result<File>,
    ) -> io::Result<Self> {
        // Whether the file itself takes flags shows only once it exists.
        let claims = Claims::new(folder, Locks::Working);
        let claim_and_create = |path: &Path| {
            let name = path.file_name().unwrap_or_default();
            let in_use = claims.make_by_flag(Purpose::Staging(name));
            Ok((create(path)?, in_use))
        };
        let ((file, in_use), path) = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .rand_bytes(12)
            .make_in(folder, claim_and_create)?
            .into_parts();
        // Where no flag can be raised, none can be looked for, and nothing counts as abandoned.
        let locks = Locks::after(&flag::raise_until_closed(&file, flag::STAGED));
        Ok(Self {
            file: Arc::new(file),
            path: path.to_path_buf(),
            remover: ProcessBound::new(path),
            locks,
            _in_use: in_use,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub(super) fn locks(&self) -> Locks {
        self.locks
    }

    pub(super) fn rename_to<T>(
        self,
        target: &Path,
        announce: impl Fn() -> Result<T>,
    ) -> Result<()> {
        let mut remover = self.remover.into_inner()?;
        system::replace(&self.path, target, announce)?;
        remover.disable_cleanup(true);
        // A checkpoint stays open until it has been synced. If this fails, closing it lowers the flag.
        let _ = flag::lower(&self.file, flag::STAGED);
        Ok(())
    }
}

/// Removes the temporary files in a folder whose writers are gone.
///
/// One that cannot be examined or removed stays. It takes space, and does no other harm.
pub(crate) fn remove_abandoned_files(folder: &Path) -> io::Result<()> {
    let claims = Claims::new(folder, Locks::Working);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if is_abandoned(&claims, &entry).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn is_abandoned(claims: &Claims<'_>, entry: &fs::DirEntry) -> io::Result<bool> {
    let name = entry.file_name();
    let is_temporary = name
        .to_str()
        .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
    if !is_temporary || !entry.file_type()?.is_file() {
        return Ok(false);
    }
    let is_in_use = claims.may_be_flagged(Purpose::Staging(&name))
        || flag::is_raised(&File::open(entry.path())?, flag::STAGED)?;
    Ok(!is_in_use)
}
