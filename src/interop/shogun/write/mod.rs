//! Writing the layout that Shogun's strict reader accepts.
//!
//! The value first becomes a `Value`. `objects` walks that and decides what each parameter is.
//! `strings` and `sparse` write two kinds of parameter, and `stored` writes attributes and datasets
//! in the types that Shogun expects.

mod annotated;
mod grid;
mod losses;
mod objects;
mod sparse;
mod stored;
mod strings;

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use self::annotated::Annotated;
use super::FILETYPE;
use crate::base::error::{Error, Result, error};
use crate::format::names;
use crate::interop::settings::refuse_compression;
use crate::options::Options;
use crate::value::to_value;

/// Which releases are to read the file. No sparse parameter is readable by both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Era {
    /// 0.10.0 to 1.x, whose sparse tables have a `vec_index`.
    Old,
    /// 2.0.0 to 6.1.4.
    #[default]
    New,
}

/// Saves a struct as a Shogun object. It replaces any file at `path` only once it is whole.
///
/// Shogun converts nothing and has no defaults, so the struct needs exactly the parameters of the
/// class, in exactly their types. A nested object is a trait object, or an enum's variant that has
/// the name of its class.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("labels.h5");
/// use serde_hdf5::shogun::{self, Era};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Labels { labels: Vec<f64> }
///
/// shogun::to_file(&path, &Labels { labels: vec![1.0, -1.0] }, Era::New)?;
/// assert_eq!(serde_hdf5::from_file::<Labels>(&path)?.labels, [1.0, -1.0]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported), with the field's path, for what Shogun cannot
/// hold, such as a map, an array of three axes, a type's version or tied values. Otherwise it fails as
/// [`to_file`](crate::to_file) does.
pub fn to_file<T: ?Sized + Serialize>(path: impl AsRef<Path>, value: &T, era: Era) -> Result<()> {
    to_file_with(path, value, era, &Options::new())
}

/// The same as [`to_file`], with the `sync` and `progress` of the options.
///
/// The layout is always Shogun's, whatever [`Options::layout`] says.
///
/// # Errors
///
/// As [`to_file`]. It is also [`Unsupported`](crate::ErrorKind::Unsupported) for the options to ask
/// for compression, and the progress callback can have it
/// [`Cancelled`](crate::ErrorKind::Cancelled).
pub fn to_file_with<T: ?Sized + Serialize>(
    path: impl AsRef<Path>,
    value: &T,
    era: Era,
    options: &Options,
) -> Result<()> {
    let path = path.as_ref();
    refuse_compression(options, "Shogun").map_err(|error| error.in_file(path))?;
    let value = to_value(value).map_err(|error| error.in_file(path))?;
    losses::check_nothing_is_lost(&value).map_err(|error| error.in_file(path))?;
    // Another system's file is sealed only on request.
    let options = options.clone().seal(options.seal == Some(true));
    options.replace(path, |root| {
        stored::write_text(root, names::FILETYPE, FILETYPE)?;
        objects::write_parameters(root, &Annotated::of(&value), era)
    })
}

fn cannot_hold(what: impl Display) -> Error {
    error!(Unsupported, "Shogun cannot hold {what}")
}
