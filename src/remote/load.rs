//! Loading from an object, whole or in parts.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::failure::{at_url, without_credentials};
use super::file::RemoteFile;
use crate::archive::Archive;
use crate::base::error::Result;
use crate::options::Options;

/// Loads a value from an HDF5 file in object storage or on a web server. [`to_url`](crate::to_url) has an example.
///
/// Only what `T` asks for is fetched, and it is checked against the file's seal.
///
/// # Errors
/// It fails as [`from_file`](crate::from_file) does, if the store refuses or cannot be reached, and
/// if the object is replaced meanwhile.
pub fn from_url<T: DeserializeOwned>(url: impl AsRef<str>) -> Result<T> {
    Options::new().from_url(url)
}

#[allow(
    clippy::wrong_self_convention,
    reason = "this is the free function, with settings"
)]
impl Options {
    /// [`from_url`] with these settings.
    pub fn from_url<T: DeserializeOwned>(&self, url: impl AsRef<str>) -> Result<T> {
        let url = url.as_ref();
        at_url(url, || self.load_nameless(Arc::new(RemoteFile::open(url)?)))
    }

    /// [`Archive::open_url`] with these settings.
    pub fn open_url(&self, url: impl AsRef<str>) -> Result<Archive> {
        let url = url.as_ref();
        at_url(url, || {
            let remote = RemoteFile::open(url)?;
            let file = self.open_nameless(Arc::new(remote))?;
            Archive::reading(file, Some(without_credentials(url).as_ref()), self)
        })
    }
}

impl Archive {
    /// Opens a file in object storage or on a web server for reading. See [`to_url`](crate::to_url) for the URLs.
    ///
    /// ```no_run
    /// let archive = serde_hdf5::Archive::open_url("s3://models/run.h5")?;
    /// let bias: Vec<f32> = archive.get("layers/7/bias")?;
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// Getting one value fetches the way to it, and then its own bytes. Both are checked against
    /// the file's seal.
    ///
    /// # Errors
    /// It fails as [`Archive::open`] does, and if the store refuses or cannot be reached. Once the
    /// object has been replaced, each read that needs the store fails.
    pub fn open_url(url: impl AsRef<str>) -> Result<Self> {
        Options::new().open_url(url)
    }
}
