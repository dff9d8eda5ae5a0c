//! Loading a file into a value that exists, as far as the two have the same parts.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::Result;
use crate::options::Options;
pub use crate::reflect::LoadReport;
use crate::reflect::{self, MergeSettings, Reflect};

/// Replaces the parts of a value that a file has too, and leaves the others as they are.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use serde_hdf5::Reflect;
/// # use std::collections::BTreeMap;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pretrained.h5");
///
/// #[derive(Serialize, Deserialize, Reflect)]
/// struct Classifier {
///     body: Vec<f32>,
///     head: Vec<f32>,
/// }
///
/// serde_hdf5::to_file(&path, &BTreeMap::from([("body", [1.0, 2.0]), ("decoder", [3.0, 4.0])]))?;
///
/// let mut model = Classifier { body: vec![0.0; 2], head: vec![0.5; 3] };
/// let report = serde_hdf5::load_into(&path, &mut model)?;
/// assert_eq!((model.body, model.head), (vec![1.0, 2.0], vec![0.5; 3]));
/// assert_eq!(report.missing, ["/head"]);
/// assert_eq!(report.unused, ["/decoder"]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// [`LoadInto`] can also rename paths and skip arrays of another shape.
///
/// The value is changed in place. A field that serde skips stays as it is, and each holder of a
/// [`Shared`](crate::Shared) sees the new content. A field whose type does not implement [`Reflect`]
/// is built anew, from what it serializes and what the file has.
///
/// # Errors
/// It fails as [`from_file`](crate::from_file) does, if an array in the file has another shape than
/// the one that it would replace, and if no part of the file matches a part of the value. It also
/// fails rather than untie a `Shared` inside a type that would be built anew. The value is then
/// unchanged.
pub fn load_into<T: Reflect + Serialize + DeserializeOwned + 'static>(
    path: impl AsRef<Path>,
    value: &mut T,
) -> Result<LoadReport> {
    LoadInto::new().load(path, value)
}

impl Options {
    /// [`load_into`] with these settings.
    pub fn load_into<T: Reflect + Serialize + DeserializeOwned + 'static>(
        &self,
        path: impl AsRef<Path>,
        value: &mut T,
    ) -> Result<LoadReport> {
        LoadInto::new().options(self).load(path, value)
    }
}

/// [`load_into`] for a file whose names or shapes differ from the value's.
///
/// ```
/// use serde_hdf5::LoadInto;
/// # use std::collections::BTreeMap;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pretrained.h5");
///
/// serde_hdf5::to_file(&path, &BTreeMap::from([("encoder", vec![1, 2]), ("head", vec![3])]))?;
///
/// let mut model = BTreeMap::from([("body".to_owned(), vec![0, 0]), ("head".into(), vec![0, 0])]);
/// let report = LoadInto::new()
///     .rename("encoder", "body")
///     .skip_wrong_shapes(true)
///     .load(&path, &mut model)?;
/// assert_eq!(model["body"], [1, 2]);
/// assert_eq!(report.skipped, ["/head"]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadInto(MergeSettings);

impl LoadInto {
    /// The settings of [`load_into`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the file with these settings.
    pub fn options(mut self, options: &Options) -> Self {
        self.0.options = options.clone();
        self
    }

    /// Takes all that the file has at the path `in_file` for what is at the path `in_value`.
    ///
    /// Either path may be empty, which is the root. All renames apply at once, so two can swap names.
    /// Where one path is below another, the longer one counts.
    pub fn rename(mut self, in_file: &str, in_value: &str) -> Self {
        self.0.renames.push((in_file.into(), in_value.into()));
        self
    }

    /// Keeps the value's own array where the file's has another shape, in place of failing.
    pub fn skip_wrong_shapes(mut self, skip: bool) -> Self {
        self.0.skips_wrong_shapes = skip;
        self
    }

    /// [`load_into`] with these settings.
    ///
    /// # Errors
    /// It fails as [`load_into`] does.
    pub fn load<T: Reflect + Serialize + DeserializeOwned + 'static>(
        &self,
        path: impl AsRef<Path>,
        value: &mut T,
    ) -> Result<LoadReport> {
        let path = path.as_ref();
        let archive = self.0.options.open(path)?;
        let root = archive.entry("")?.deserializer().cursor().clone();
        reflect::merge(root, value, &self.0).map_err(|error| error.in_file(path))
    }
}
