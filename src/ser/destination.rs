//! A member of a group that the caller opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format::names;
use crate::h5::{Access, File, Object};

pub(crate) struct Destination {
    file: Option<PathBuf>,
    /// The group's path.
    pub group: String,
    /// The member's name in HDF5.
    pub name: String,
}

impl Destination {
    /// The group, the root of its file, and the member.
    pub(crate) fn of(group: &hdf5::Group, name: &str, access: &Arc<Access>) -> Result<(Object, Object, Self)> {
        let (group, root, path) = File::of(group, access)?;
        let name = if path == "/" { names::escape_in_root(name) } else { names::escape(name) };
        let destination = Self { file: group.file_path().map(Path::to_owned), group: path, name: name.into() };
        Ok((group, root, destination))
    }

    /// Completes an error whose path starts at the member.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let error = error.within(&self.name).within(&self.group);
        if let Some(file) = &self.file { error.in_file(file) } else { error }
    }
}
