//! Loading a whole value from a path, a slice or a reader.

use std::io::{Read, Seek};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::base::error::Result;
use crate::base::source::{lend_bytes, lend_reader};
use crate::de::Deserializer;
use crate::options::Options;

/// Loads a value from an HDF5 file: one of ours, one of Shogun's, or anyone else's.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("losses.h5");
/// serde_hdf5::to_file(&path, &[0.9f32, 0.4])?;
///
/// let losses: Vec<f32> = serde_hdf5::from_file(&path)?;
/// assert_eq!(losses, [0.9, 0.4]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails if the file cannot be read, is damaged, does not fit the type, or expands past the
/// limits of [`Options`]. [`Error::kind`](crate::Error::kind) tells which.
pub fn from_file<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    Options::new().from_file(path)
}

/// Loads a value from the bytes of an HDF5 file.
///
/// ```
/// let bytes = serde_hdf5::to_vec(&("adam", 0.001))?;
///
/// let (name, rate): (String, f64) = serde_hdf5::from_slice(&bytes)?;
/// assert_eq!((name.as_str(), rate), ("adam", 0.001));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails as [`from_file`] does.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Options::new().from_slice(bytes)
}

/// Loads a value from anything that can read and seek through an HDF5 file.
///
/// ```
/// use std::io::Cursor;
///
/// let download = Cursor::new(serde_hdf5::to_vec(&[0.9, 0.4])?);
/// let losses: Vec<f64> = serde_hdf5::from_reader(download)?;
/// assert_eq!(losses, [0.9, 0.4]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// The file is all that the reader holds, wherever it stands now. Reads are few and large, so a
/// `BufReader` adds nothing. They all come from the calling thread.
///
/// # Errors
/// It fails as [`from_file`] does, and if the reader does.
pub fn from_reader<T: DeserializeOwned>(reader: impl Read + Seek) -> Result<T> {
    Options::new().from_reader(reader)
}

#[allow(
    clippy::wrong_self_convention,
    reason = "these are the free functions, with settings"
)]
impl Options {
    /// [`from_file`] with these settings.
    pub fn from_file<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<T> {
        let path = path.as_ref();
        let deserializer = self.file_deserializer(path)?;
        // A `Deserialize` can also fail after its last request, when it checks what it has got.
        deserializer.load().map_err(|error| error.in_file(path))
    }

    /// [`from_slice`] with these settings.
    pub fn from_slice<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        lend_bytes(bytes, |source| self.load_nameless(source))
    }

    /// [`from_reader`] with these settings.
    pub fn from_reader<T: DeserializeOwned>(&self, reader: impl Read + Seek) -> Result<T> {
        lend_reader(reader, |source| self.load_nameless(source))
    }

    /// [`Deserializer::open`] with these settings.
    pub fn file_deserializer(&self, path: impl AsRef<Path>) -> Result<Deserializer> {
        let path = path.as_ref();
        self.open_deserializer(path)
            .map_err(|error| error.in_file(path))
    }
}

impl Deserializer {
    /// A deserializer for the whole file at `path`.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("losses.h5");
    /// use std::marker::PhantomData;
    ///
    /// use serde::de::DeserializeSeed;
    /// use serde_hdf5::Deserializer;
    ///
    /// serde_hdf5::to_file(&path, &[0.9, 0.4])?;
    ///
    /// let seed = PhantomData::<Vec<f64>>;
    /// assert_eq!(seed.deserialize(Deserializer::open(&path)?)?, [0.9, 0.4]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the file cannot be opened, if its root is damaged, or if its format is newer than
    /// this library.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().file_deserializer(path)
    }
}
