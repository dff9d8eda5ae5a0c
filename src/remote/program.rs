//! Whole objects of any format. This module is public for the program alone.

use std::fs::File;
use std::path::Path;

use object_store::ObjectStoreExt;

pub use super::failure::name_of;
use super::failure::{at_url, request_failed};
use super::file::RemoteFile;
use super::object::RemoteObject;
use super::runtime;
use crate::base::error::Result;
use crate::base::progress::Progress;

/// Copies an object to a new temporary file.
pub fn download(url: &str, path: &Path) -> Result<()> {
    at_url(url, || {
        RemoteFile::open(url)?.download(|| File::create_new(path))?;
        Ok(())
    })
}

/// Copies a file to an object.
pub fn upload(path: &Path, url: &str) -> Result<()> {
    at_url(url, || {
        let object = RemoteObject::for_writing(url)?;
        super::upload::upload(&File::open(path)?, &object, &Progress::default())
    })
}

/// Whether an upload to this URL would replace an object.
pub fn is_taken(url: &str) -> Result<bool> {
    at_url(url, || {
        let object = RemoteObject::for_writing(url)?;
        runtime::wait_for(async {
            match object.store()?.head(&object.key).await {
                Ok(_) => Ok(true),
                Err(object_store::Error::NotFound { .. }) => Ok(false),
                Err(cause) => Err(request_failed(cause)),
            }
        })
    })
}
