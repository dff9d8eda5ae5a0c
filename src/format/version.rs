//! The version of the format, and the keys under which a type's own version travels.

use super::{names, text_attribute};
use crate::base::element::{ByteFloat, ElementType};
use crate::base::error::{Error, Result, bail, error};
use crate::parse::Object;

const FILETYPE_PREFIX: &str = "serde-hdf5/";

/// A version of the format. A file says the lowest one that can hold its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FormatVersion {
    #[default]
    V1,
    /// It adds the 8-bit floats.
    V2,
}

impl FormatVersion {
    const ALL: [Self; 2] = [Self::V1, Self::V2];

    /// The first version that has an element type.
    pub(crate) fn introducing(ty: ElementType) -> Self {
        match ByteFloat::of(ty) {
            Some(_) => Self::V2,
            None => Self::V1,
        }
    }

    pub(crate) fn filetype(self) -> &'static str {
        match self {
            Self::V1 => "serde-hdf5/1",
            Self::V2 => "serde-hdf5/2",
        }
    }

    /// The version that a `filetype` names, or `None` for another tool's. A version that this
    /// library does not know is an error.
    pub(crate) fn named(filetype: &str) -> Result<Option<Self>> {
        let known = Self::ALL
            .into_iter()
            .find(|version| version.filetype() == filetype);
        if known.is_none() && filetype.starts_with(FILETYPE_PREFIX) {
            bail!(
                Version,
                "the file has format {filetype}, and this version of the library reads {}; \
                 a newer one is needed",
                Self::ALL.map(Self::filetype).join(" and ")
            );
        }
        Ok(known)
    }
}

/// Whether a `filetype` is ours. A version that this library does not know is an error.
pub(crate) fn is_ours(filetype: &str) -> Result<bool> {
    Ok(FormatVersion::named(filetype)?.is_some())
}

/// Whether a file with this root group is in our own format, of any version.
pub(crate) fn is_root_of_ours(root: &Object) -> Result<bool> {
    let filetype = text_attribute(root, names::FILETYPE)?;
    Ok(filetype.is_some_and(|filetype| filetype.starts_with(FILETYPE_PREFIX)))
}

/// Where no marker can go, as in JSON, a value of this version is a map with this one key.
pub(crate) fn key(version: u32) -> String {
    format!("$v{version}")
}

/// The version that a [`key`] stands for.
pub(crate) fn from_key(key: &str) -> Option<u32> {
    key.strip_prefix("$v")?.parse().ok()
}

/// The error for a value that a later version of the user's type `name` has saved.
pub(crate) fn too_new(stored: u32, name: &str, known: u32) -> Error {
    error!(
        Version,
        "the file has version {stored} of `{name}`, and this program knows version {known}"
    )
}
