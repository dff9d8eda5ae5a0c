//! Files in object storage, on the object_store crate.
//!
//! | Module | Job |
//! |---|---|
//! | `object` | from a URL to a store and a key |
//! | `settings` | checking the environment variables that configure a store |
//! | `file`, `read_ahead` | reading one revision of an object by ranges |
//! | `upload` | writing an object wholly or not at all |
//! | `failure` | errors that hold no credentials |
//! | `runtime` | waiting for a request, from any thread |

mod failure;
mod file;
mod object;
pub mod program;
mod read_ahead;
mod runtime;
mod settings;
mod upload;

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::failure::{at_url, name_of, of_temporary_file};
use self::file::RemoteFile;
use self::object::RemoteObject;
use crate::archive::Archive;
use crate::base::error::Result;
use crate::file::seal;
use crate::options::Options;

/// Saves a value as an HDF5 file in S3, Google Cloud Storage or Azure.
///
/// ```no_run
/// serde_hdf5::to_url("s3://models/run 7/losses.h5", &[0.9, 0.4])?;
///
/// let losses: Vec<f64> = serde_hdf5::from_url("s3://models/run 7/losses.h5")?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// The store is configured by its usual environment variables, such as `AWS_ACCESS_KEY_ID`. All that
/// follows the bucket is the key, exactly as it is written.
///
/// The file is written in the folder for temporary files, and then uploaded in parts. The object
/// appears whole or not at all. The call blocks its thread, also inside a tokio runtime.
///
/// # Errors
/// It fails as [`to_file`](crate::to_file) does, and if the store refuses or cannot be reached. The
/// parts that have been uploaded are then removed.
pub fn to_url<T: ?Sized + Serialize>(url: impl AsRef<str>, value: &T) -> Result<()> {
    Options::new().to_url(url, value)
}

/// Loads a value from an HDF5 file in object storage or on a web server. [`to_url`] has an example.
///
/// Only what `T` asks for is fetched, unless the file has a seal. A sealed file is downloaded once,
/// to the folder for temporary files.
///
/// # Errors
/// It fails as [`from_file`](crate::from_file) does, if the store refuses or cannot be reached, and
/// if the object is replaced meanwhile.
pub fn from_url<T: DeserializeOwned>(url: impl AsRef<str>) -> Result<T> {
    Options::new().from_url(url)
}

#[allow(
    clippy::wrong_self_convention,
    reason = "these are the free functions, with settings"
)]
impl Options {
    /// [`to_url`] with these settings. Progress is reported for the upload.
    pub fn to_url<T: ?Sized + Serialize>(&self, url: impl AsRef<str>, value: &T) -> Result<()> {
        let url = url.as_ref();
        at_url(url, || {
            let object = RemoteObject::for_writing(url)?;
            let file = self.without_progress().write_nameless(value);
            let file = file.map_err(of_temporary_file)?;
            upload::upload(&file, &object, &self.operation().progress)
        })
    }

    /// [`from_url`] with these settings.
    pub fn from_url<T: DeserializeOwned>(&self, url: impl AsRef<str>) -> Result<T> {
        let url = url.as_ref();
        at_url(url, || {
            let remote = RemoteFile::open(url)?;
            if self.seal == Some(false) || !seal::is_present(&remote)? {
                return self.load_nameless(Arc::new(remote));
            }
            // The check needs every byte, and the load would fetch each of them again.
            let copy = remote.download(tempfile::tempfile)?;
            self.load_nameless(Arc::new(copy))
        })
    }

    /// [`Archive::open_url`] with these settings. With `seal(true)`, the seal is required and checked.
    pub fn open_url(&self, url: impl AsRef<str>) -> Result<Archive> {
        let url = url.as_ref();
        at_url(url, || {
            let remote = RemoteFile::open(url)?;
            let opening = self.clone().seal(self.seal == Some(true));
            let file = opening.open_nameless(Arc::new(remote))?;
            Archive::reading(file, Some(&name_of(url)), self)
        })
    }
}

impl Archive {
    /// Opens a file in object storage or on a web server for reading. See [`to_url`] for the URLs.
    ///
    /// ```no_run
    /// let archive = serde_hdf5::Archive::open_url("s3://models/run.h5")?;
    /// let bias: Vec<f32> = archive.get("layers/7/bias")?;
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// Getting one value fetches the way to it, and then its own bytes. A seal is not checked, since
    /// that would download the whole file.
    ///
    /// # Errors
    /// It fails as [`Archive::open`] does, and if the store refuses or cannot be reached. Once the
    /// object has been replaced, each read that needs the store fails.
    pub fn open_url(url: impl AsRef<str>) -> Result<Self> {
        Options::new().open_url(url)
    }
}
