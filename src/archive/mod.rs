//! An open file: parts of it, boxes of its arrays, edits and appends.

mod edit;
mod entry;
mod slices;
mod target;

pub use entry::{Entry, EntryKind, Storage};
pub use slices::Mapped;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use self::edit::Editing;
use crate::error::{Result, error};
use crate::h5::{File, Mode};
use crate::node::At;
use crate::options::Options;

/// An open HDF5 file, ours or anyone's, of which only the parts asked for are read.
///
/// A path is field names, map keys and positions joined by `/`, whatever the layout.
///
/// ```
/// use serde_hdf5::{Archive, Region};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
///
/// let mut archive = Archive::create(&path)?;
/// archive.put("config/rate", &0.01)?;
/// archive.append("frames", &[[1u16, 2], [3, 4]])?;
/// archive.append("frames", &[[5u16, 6], [7, 8]])?;
/// archive.close()?;
///
/// let archive = Archive::open(&path)?;
/// assert_eq!(archive.get::<f64>("config/rate")?, 0.01);
/// let frames = archive.entry("frames")?;
/// assert_eq!(frames.shape(), Some(vec![2, 2, 2]));
/// assert_eq!(frames.slice::<u32>(&Region::new([1, 0, 1], [1, 2, 1]))?, [6, 8]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub struct Archive {
    /// `None` once it is closed.
    file: Option<Arc<File>>,
    path: PathBuf,
    options: Options,
    editing: Option<Editing>,
}

impl Options {
    /// [`Archive::open`] with these settings.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Archive> {
        let path = path.as_ref();
        let (file, _) = self.open_checked(path, Mode::Read, &self.access()).map_err(|error| error.in_file(path))?;
        Archive::new(file, path, self, None)
    }
}

impl Archive {
    /// Opens a file for reading. A seal is checked now, which reads the whole file once.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    fn new(file: Arc<File>, path: &Path, options: &Options, editing: Option<Editing>) -> Result<Self> {
        let archive = Self { file: Some(file), path: path.into(), options: options.clone(), editing };
        // A file of a newer format is refused now, and not at the first read.
        archive.root().map(drop).map_err(|error| error.in_file(path))?;
        Ok(archive)
    }

    /// Loads the value at `path`; `""` is the whole file.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.entry(path)?.get()
    }

    /// The value at `path`, to describe, walk or read in parts.
    ///
    /// Everything reached from one entry counts as one load toward [`Options::max_objects`].
    pub fn entry(&self, path: &str) -> Result<Entry<'_>> {
        Entry::root(self)?.entry(path)
    }

    /// The fields, entries or elements of the value at `path`.
    pub fn members(&self, path: &str) -> Result<Vec<Entry<'_>>> {
        self.entry(path)?.members()?.collect()
    }

    fn file(&self) -> Result<&Arc<File>> {
        self.file.as_ref().ok_or_else(|| error!(Invalid, "the file is closed"))
    }

    fn root(&self) -> Result<(At, Arc<crate::h5::Access>)> {
        let access = self.options.access();
        Ok((At::new(self.options.root_node(self.file()?.root(&access)?)?, 0), access))
    }
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Archive")
            .field("path", &self.path)
            .field("editable", &self.editing.is_some())
            .finish_non_exhaustive()
    }
}
