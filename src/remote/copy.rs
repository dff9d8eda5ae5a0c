//! Whole objects of any format.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use object_store::ObjectStoreExt;

use super::failure::{at_url, request_failed};
use super::file::RemoteFile;
use super::object::RemoteObject;
use super::runtime;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::file::check_is_regular;
use crate::options::Options;

/// Copies an object to a file, which replaces any at `path` only once it is whole.
///
/// Of the options, `sync` and `progress` count.
///
/// # Errors
/// It fails if the store refuses or cannot be reached, if the object is replaced meanwhile, and as
/// [`Options::replace_file`] does.
pub fn download(url: impl AsRef<str>, path: impl AsRef<Path>, options: &Options) -> Result<()> {
    let url = url.as_ref();
    let path = path.as_ref();
    at_url(url, || {
        let Some(remote) = RemoteFile::open_unless_empty(url)? else {
            return options.replace_file(path, |_| Ok(()));
        };
        let progress = &options.operation().progress;
        progress.expect(|| remote.size())?;
        options.replace_file(path, |mut file| {
            remote.download(|block| {
                let written = file.write_all(block);
                written.map_err(|cause| Error::from(cause).in_file(path))?;
                progress.report(block.len())
            })
        })
    })
}

/// Copies a file to an object, which appears whole or not at all.
///
/// Nothing may write to the file meanwhile. Of the options, only `progress` counts.
///
/// # Errors
/// It fails if the file cannot be read, and if the store refuses or cannot be reached. The parts that
/// have been uploaded are then removed.
pub fn upload(path: impl AsRef<Path>, url: impl AsRef<str>, options: &Options) -> Result<()> {
    let url = url.as_ref();
    let path = path.as_ref();
    let opened = check_is_regular(path).and_then(|()| Ok(File::open(path)?));
    let file = opened.map_err(|error| error.in_file(path))?;
    at_url(url, || {
        let object = RemoteObject::for_writing(url)?;
        super::upload::upload(&file, &object, &options.operation().progress)
    })
}

/// Whether a save or an upload to this URL would replace an object.
///
/// # Errors
/// It fails if the store refuses or cannot be reached, and for a web server, which takes no uploads.
pub fn is_taken(url: impl AsRef<str>) -> Result<bool> {
    let url = url.as_ref();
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
