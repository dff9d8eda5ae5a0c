//! Saving a whole value to a path, a vector or a writer.

use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::new_file;
use crate::base::error::Result;
use crate::options::Options;
use crate::ser::Serializer;

/// Saves a value as an HDF5 file.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.h5");
/// #[derive(serde::Serialize)]
/// struct Model {
///     weights: Vec<f32>,
///     bias: f32,
/// }
///
/// serde_hdf5::to_file(&path, &Model { weights: vec![0.5, -1.0], bias: 0.25 })?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// The file is written beside `path`, synced and then renamed. So after an error, a panic or a kill,
/// the path still holds the old file.
///
/// # Errors
/// It fails if the file cannot be written, is read-only or is open for changes. It also fails if the
/// value's `Serialize` does, or if the value nests deeper than [`Options::max_depth`].
pub fn to_file<T: ?Sized + Serialize>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    Options::new().to_file(path, value)
}

/// The bytes of the file that [`to_file`] would write.
///
/// ```
/// let bytes = serde_hdf5::to_vec(&("adam", 0.001))?;
/// assert!(bytes.starts_with(b"\x89HDF"));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails if the value's `Serialize` fails, or if the value nests deeper than
/// [`Options::max_depth`].
pub fn to_vec<T: ?Sized + Serialize>(value: &T) -> Result<Vec<u8>> {
    Options::new().to_vec(value)
}

/// Writes the bytes of the file that [`to_file`] would write, and flushes the writer.
///
/// ```
/// let mut upload = Vec::new();
/// serde_hdf5::to_writer(&mut upload, &[1, 2, 3])?;
/// assert_eq!(serde_hdf5::from_slice::<Vec<i32>>(&upload)?, [1, 2, 3]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// HDF5 is not written from front to back, so the whole file is built in memory first.
///
/// # Errors
/// It fails as [`to_vec`] does, and then writes nothing. It also fails if the writer does.
pub fn to_writer<T: ?Sized + Serialize>(writer: impl Write, value: &T) -> Result<()> {
    Options::new().to_writer(writer, value)
}

impl Options {
    /// [`to_file`] with these settings.
    pub fn to_file<T: ?Sized + Serialize>(&self, path: impl AsRef<Path>, value: &T) -> Result<()> {
        self.file_serializer(path)?.save(value)
    }

    /// [`to_vec`] with these settings.
    pub fn to_vec<T: ?Sized + Serialize>(&self, value: &T) -> Result<Vec<u8>> {
        new_file::write_to_memory(self, value)
    }

    /// [`to_writer`] with these settings.
    pub fn to_writer<T: ?Sized + Serialize>(
        &self,
        mut writer: impl Write,
        value: &T,
    ) -> Result<()> {
        let bytes = self.to_vec(value)?;
        writer.write_all(&bytes)?;
        writer.flush()?;
        Ok(())
    }

    /// [`Serializer::create`] with these settings.
    pub fn file_serializer(&self, path: impl AsRef<Path>) -> Result<Serializer> {
        let destination = new_file::FileDestination::create(path.as_ref(), self)?;
        Ok(Serializer::for_destination(Box::new(destination), self))
    }
}

impl Serializer {
    /// A serializer for one value, which becomes the file at `path` as with [`to_file`].
    ///
    /// # Errors
    /// It fails if no file can be created beside `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().file_serializer(path)
    }
}
