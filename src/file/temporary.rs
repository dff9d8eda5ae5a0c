//! The names of files that are still being written, and telling them from those that a kill has left.
//!
//! A writer raises two flags. The one on the folder is up before the file exists. The one on the file
//! is also seen by other machines that share the folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempPath;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::error::Result;
use crate::base::flag::{self, Flag};
use crate::base::system;

const PREFIX: &str = ".serde-hdf5-";
const SUFFIX: &str = ".tmp";

/// A name for a file that is about to be written. Dropping it removes the file.
pub(super) struct TemporaryName {
    path: TempPath,
    _in_use: Option<Flag>,
}

impl TemporaryName {
    /// Finds a name without creating the file. If the file existed, libhdf5 would truncate it, and
    /// ext4 flushes a file that is truncated and then written, which is slow.
    pub(super) fn unused_in(folder: &Path) -> io::Result<Self> {
        let check_unused = |name: &Path| match name.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => Ok(()),
        };
        let path = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .rand_bytes(12)
            .make_in(folder, check_unused)?
            .into_temp_path();
        let flag = flag_for(path.file_name().unwrap_or_default());
        let in_use = File::open(folder).and_then(|folder| Flag::raise(&Arc::new(folder), flag));
        Ok(Self {
            path,
            _in_use: in_use.ok(),
        })
    }

    pub(super) fn mark_as_in_use(file: &File) {
        // Where no flag can be raised, none can be looked for, and nothing counts as abandoned.
        let _ = flag::raise_until_closed(file, flag::STAGED);
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn rename_to<T>(
        mut self,
        target: &Path,
        announce: impl Fn() -> Result<T>,
    ) -> Result<()> {
        system::replace(&self.path, target, announce)?;
        self.path.disable_cleanup(true);
        Ok(())
    }
}

/// Removes the temporary files in a folder whose writers are gone.
///
/// One that cannot be examined or removed stays. It takes space, and does no other harm.
pub(crate) fn remove_abandoned_files(folder: &Path) -> io::Result<()> {
    // Windows does not open a folder so. Nor does it remove a file that libhdf5 has open.
    let opened_folder = File::open(folder).ok();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if is_abandoned(opened_folder.as_ref(), &entry).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn is_abandoned(folder: Option<&File>, entry: &fs::DirEntry) -> io::Result<bool> {
    let name = entry.file_name();
    let is_temporary = name
        .to_str()
        .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
    if !is_temporary || !entry.file_type()?.is_file() {
        return Ok(false);
    }
    let is_in_use = folder.is_some_and(|folder| flag::may_be_raised(folder, flag_for(&name)))
        || flag::is_raised(&File::open(entry.path())?, flag::STAGED)?;
    Ok(!is_in_use)
}

fn flag_for(name: &OsStr) -> u64 {
    let flags = flag::STAGED_NAMES;
    flags.start + xxh3_64(name.as_encoded_bytes()) % (flags.end - flags.start)
}
