//! Opening a file whose declared lengths are checked against its real one.

use std::fs::File;
use std::path::Path;

use crate::base::error::{Result, bail};

/// Editors on Windows put it before a text.
#[cfg(any(feature = "recordio", feature = "safetensors"))]
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An open regular file.
pub(super) struct InputFile {
    pub file: File,
    pub len: u64,
}

impl InputFile {
    /// Refuses a pipe or a device, which has no length and would pass for an empty file.
    pub(super) fn open(path: &Path) -> Result<Self> {
        // The check comes first because opening a pipe can block.
        if !path.metadata()?.is_file() {
            bail!(Io, "this is not a regular file");
        }
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        Ok(Self { file, len })
    }
}
