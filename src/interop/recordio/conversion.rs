//! What importing and exporting share: the layout of the HDF5 file, and a check of the paths.

use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::image::as_bytes;
use crate::base::error::{Result, error};

/// The attribute that holds the [`Content`].
pub(super) const CONTENT: &str = "recordio";
/// The sequence of the records.
pub(super) const RECORDS: &str = "records";
/// The sequence of the index's keys.
pub(super) const KEYS: &str = "keys";

/// What the records of a file hold. The file itself does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Content {
    /// Each is an [`ImageRecord`](super::ImageRecord).
    Image,
    /// Each is bytes with no header. Any file can be taken as this.
    Raw,
}

/// A row of [`RECORDS`] when the content is [`Content::Raw`].
#[derive(Serialize, Deserialize)]
pub(super) struct RawRecord {
    #[serde(with = "as_bytes")]
    pub payload: Vec<u8>,
}

/// Refuses to put one of the files of a conversion in the place of another.
pub(super) fn check_distinct(rec: &Path, index: Option<&Path>, hdf5: &Path) -> Result<()> {
    let mut seen = Vec::new();
    for path in [rec, hdf5].into_iter().chain(index) {
        let real = real_path(path);
        if seen.contains(&real) {
            let error = error!(
                Invalid,
                "the records, the index and the HDF5 file need a path each"
            );
            return Err(error.in_file(&real));
        }
        seen.push(real);
    }
    Ok(())
}

/// One spelling for a path, as far as that can be had for a file that may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let resolved = path.canonicalize().or_else(|_| path::absolute(path));
    resolved.unwrap_or_else(|_| path.into())
}
