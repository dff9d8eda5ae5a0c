//! The version of the format, and the keys under which a type's own version travels.

use crate::error::{Result, bail};

pub(crate) const CURRENT: &str = "serde-hdf5/1";

/// Whether a `filetype` is ours. A version that this library does not know is an error.
pub(crate) fn is_ours(filetype: &str) -> Result<bool> {
    match filetype {
        CURRENT => Ok(true),
        _ if filetype.starts_with("serde-hdf5/") => {
            bail!(
                Version,
                "the file has format {filetype}, and this version of the library reads {CURRENT}; a newer one is needed"
            )
        }
        _ => Ok(false),
    }
}

/// Where no marker can go, a type of this version is a map with this one key.
pub(crate) fn key(version: u32) -> String {
    format!("$v{version}")
}

pub(crate) fn too_new(stored: u32, name: &str, known: u32) -> crate::Error {
    crate::error::error!(Version, "the file has version {stored} of `{name}`, and this program knows version {known}")
}

pub(crate) fn from_key(key: &str) -> Option<u32> {
    key.strip_prefix("$v")?.parse().ok()
}
