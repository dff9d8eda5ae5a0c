//! An empty file whose name says who claims what, for folders that take no flags.
//!
//! Each side first creates its own file and then looks for the other's, so two never both go on. No
//! name is used twice, so removing the file of a killed process cannot hit a living one's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::flag;
use crate::base::process::ProcessBound;
use crate::base::system;

const SUFFIX: &str = ".lock";

/// Its name is `.serde-hdf5-KEY-HOST-PROCESS-RANDOM.lock`. Dropping it removes the file.
pub(crate) struct LockFile {
    _file: ProcessBound<NamedTempFile>,
    path: PathBuf,
}

impl LockFile {
    pub(super) fn create(folder: &Path, key: u64) -> io::Result<Self> {
        create_file(folder, key).map(Self::new)
    }

    /// Fails with `WouldBlock` if another has a lock file of this key.
    pub(super) fn create_alone(folder: &Path, key: u64) -> io::Result<Self> {
        let own = create_file(folder, key)?;
        check_for_others(folder, key, Some(own.path()))?;
        Ok(Self::new(own))
    }

    /// Fails in the same way, and creates nothing.
    pub(super) fn check_there_is_none(folder: &Path, key: u64) -> io::Result<()> {
        match check_for_others(folder, key, None) {
            // A file can be edited in a folder that cannot be listed.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            checked => checked,
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    fn new(file: NamedTempFile) -> Self {
        Self {
            path: file.path().to_owned(),
            _file: ProcessBound::new(file),
        }
    }
}

fn create_file(folder: &Path, key: u64) -> io::Result<NamedTempFile> {
    let prefix = format!("{}{}{}-", key_part(key), host_part(), system::process_id());
    let file = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .make_in(folder, |path| File::create_new(path))?;
    // Where there are no locks, the name shows whether the file is in use.
    let _ = flag::raise_until_closed(file.as_file(), flag::STAGED);
    Ok(file)
}

fn key_part(key: u64) -> String {
    format!(".serde-hdf5-{key:016x}-")
}

fn host_part() -> String {
    format!("{:016x}-", xxh3_64(&system::host_identity()))
}

fn check_for_others(folder: &Path, key: u64, own: Option<&Path>) -> io::Result<()> {
    let key_part = key_part(key);
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(&key_part));
        let Some(owner) = owner.and_then(|owner| owner.strip_suffix(SUFFIX)) else {
            continue;
        };
        let path = folder.join(&name);
        if Some(&*path) == own {
            continue;
        }
        if !is_abandoned(&path, owner) {
            let advice = format!(
                "if that program has ended, remove its lock file `{}`",
                path.display()
            );
            return Err(io::Error::new(io::ErrorKind::WouldBlock, advice));
        }
        // One that stays does no harm.
        let _ = fs::remove_file(&path);
    }
    Ok(())
}

/// Whether the owner is certainly gone. Without locks, that cannot be known of another host.
fn is_abandoned(path: &Path, owner: &str) -> bool {
    let in_use = File::open(path).and_then(|file| flag::is_raised(&file, flag::STAGED));
    match in_use {
        Ok(in_use) => !in_use,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => true,
        Err(_) => process_on_this_host(owner).is_some_and(system::has_ended),
    }
}

fn process_on_this_host(owner: &str) -> Option<u32> {
    let (process, _) = owner.strip_prefix(&host_part())?.split_once('-')?;
    process.parse().ok()
}
