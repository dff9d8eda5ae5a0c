//! Where a file really is: past any symbolic links, as a name in a folder.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// As many symbolic links as Linux follows.
const MAX_SYMBOLIC_LINKS: usize = 40;

/// An absolute path whose last name is no symbolic link. There need not be a file.
pub(super) struct FilePlace(PathBuf);

impl FilePlace {
    /// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let mut place = Self(std::path::absolute(path)?);
        for _ in 0..MAX_SYMBOLIC_LINKS {
            let Ok(next) = fs::read_link(place.path()) else {
                break;
            };
            place = Self(place.folder().join(next));
        }
        Ok(place)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    pub(super) fn name(&self) -> &OsStr {
        self.0.file_name().unwrap_or_default()
    }
}
