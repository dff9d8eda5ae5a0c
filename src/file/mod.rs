//! Whole files on disk: replacing one atomically, locking it, and sealing it.

#[cfg(saving)]
mod atomic;
#[cfg(saving)]
pub(crate) mod claim;
#[cfg(saving)]
pub(crate) mod lock;
#[cfg(saving)]
mod lock_file;
pub(crate) mod other_tools;
#[cfg(saving)]
mod place;
pub(crate) mod seal;
#[cfg(saving)]
mod temporary;

#[cfg(saving)]
pub use atomic::replace_file;
#[cfg(saving)]
pub(crate) use atomic::{Staged, create_folder};
#[cfg(saving)]
pub(crate) use lock::WriterLock;
#[cfg(saving)]
pub(crate) use temporary::remove_abandoned_files;

use std::path::Path;

use crate::base::error::{Result, bail};

/// Opening a pipe would wait for its other end.
pub(crate) fn check_is_regular(path: &Path) -> Result<()> {
    if !path.metadata()?.is_file() {
        bail!(Io, "this is not a regular file");
    }
    Ok(())
}
