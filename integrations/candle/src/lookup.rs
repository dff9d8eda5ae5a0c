//! Finding a tensor in a file by the dotted name that candle has for it.

use candle_core::{Device, Error, Result, Shape, Tensor};
use serde_hdf5::{Archive, Entry, EntryKind, ErrorKind, escape_name};

use crate::tensor;

/// A tensor in a file. Its data has not been read.
pub(crate) struct StoredTensor<'a> {
    pub entry: Entry<'a>,
    name: &'a str,
}

impl<'a> StoredTensor<'a> {
    /// The tensor `head.weight` may have that very name, or be `weight` in the group `head`.
    pub(crate) fn find(archive: &'a Archive, name: &'a str) -> Result<Self> {
        match find_below(archive, "", name).map_err(Error::wrap)? {
            Some(entry) => Ok(Self { entry, name }),
            None => Err(Error::CannotFindTensor { path: name.into() }),
        }
    }

    pub(crate) fn read(&self, device: &Device) -> Result<Tensor> {
        let value = self.entry.get().map_err(Error::wrap)?;
        tensor::from_value(value, device).map_err(|cause| self.error(cause))
    }

    pub(crate) fn check_shape(&self, found: &[usize], wanted: &Shape) -> Result<()> {
        let wanted = wanted.dims();
        if found != wanted {
            return Err(self.error(format_args!(
                "expected the shape {wanted:?}, found {found:?}"
            )));
        }
        Ok(())
    }

    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::msg(format!("tensor `{}`: {cause}", self.name))
    }
}

fn find_below<'a>(
    archive: &'a Archive,
    group: &str,
    name: &str,
) -> serde_hdf5::Result<Option<Entry<'a>>> {
    if let Some(entry) = member(archive, group, name)? {
        return Ok(Some(entry));
    }
    for (dot, _) in name.match_indices('.') {
        if let Some(inner) = member(archive, group, &name[..dot])?
            && let Some(entry) = find_below(archive, inner.path(), &name[dot + 1..])?
        {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

fn member<'a>(
    archive: &'a Archive,
    group: &str,
    name: &str,
) -> serde_hdf5::Result<Option<Entry<'a>>> {
    match archive.entry(&format!("{group}/{}", escape_name(name))) {
        // A dotted prefix of other names is no member.
        Ok(entry) if entry.kind() == EntryKind::Struct && entry.object_id().is_none() => Ok(None),
        Ok(entry) => Ok(Some(entry)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Range) => Ok(None),
        Err(error) => Err(error),
    }
}
