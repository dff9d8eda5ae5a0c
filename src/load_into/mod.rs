//! Loading a file into a value that exists, as far as the two have the same parts.

mod compare;
mod keys;
mod merge;
mod parts;

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::merge::Exceptions;
use self::parts::Part;
use crate::base::error::{ErrorKind, Result};
use crate::options::Options;
use crate::ser::Serializer;

/// Replaces the parts of a value that a file has too, and leaves the others as they are.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// # use std::collections::BTreeMap;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pretrained.h5");
///
/// #[derive(Serialize, Deserialize)]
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
/// The value is serialized, and then built anew from the merged parts. So a field that serde skips
/// gets its default, as in any load.
///
/// # Errors
/// It fails as [`from_file`](crate::from_file) does, and if an array in the file has another shape
/// than the one that it would replace. The value is then unchanged.
pub fn load_into<T: Serialize + DeserializeOwned>(
    path: impl AsRef<Path>,
    value: &mut T,
) -> Result<LoadReport> {
    LoadInto::new().load(path, value)
}

impl Options {
    /// [`load_into`] with these settings.
    pub fn load_into<T: Serialize + DeserializeOwned>(
        &self,
        path: impl AsRef<Path>,
        value: &mut T,
    ) -> Result<LoadReport> {
        LoadInto::new().options(self).load(path, value)
    }
}

/// Where a file and a value did not match. A path stands for all that is below it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadReport {
    /// The parts of the value that the file does not have, by their paths in the value.
    pub missing: Vec<String>,
    /// The parts of the file that the value has no place for, by their paths in the file.
    pub unused: Vec<String>,
    /// The arrays that have another shape in the file, by their paths in the value. See
    /// [`LoadInto::skip_wrong_shapes`].
    pub skipped: Vec<String>,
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
pub struct LoadInto {
    options: Options,
    renames: Vec<(String, String)>,
    skips_wrong_shapes: bool,
}

impl LoadInto {
    /// The settings of [`load_into`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the file with these settings.
    pub fn options(mut self, options: &Options) -> Self {
        self.options = options.clone();
        self
    }

    /// Takes all that the file has at the path `in_file` for what is at the path `in_value`.
    ///
    /// Either path may be empty, which is the root. All renames apply at once, so two can swap names.
    /// Where one path is below another, the longer one counts.
    pub fn rename(mut self, in_file: &str, in_value: &str) -> Self {
        self.renames.push((in_file.into(), in_value.into()));
        self
    }

    /// Keeps the value's own array where the file's has another shape, in place of failing.
    pub fn skip_wrong_shapes(mut self, skip: bool) -> Self {
        self.skips_wrong_shapes = skip;
        self
    }

    /// [`load_into`] with these settings.
    ///
    /// # Errors
    /// It fails as [`load_into`] does.
    pub fn load<T: Serialize + DeserializeOwned>(
        &self,
        path: impl AsRef<Path>,
        value: &mut T,
    ) -> Result<LoadReport> {
        let path = path.as_ref();
        let (loaded, report) = self
            .merged_copy(path, value)
            .map_err(|error| error.in_file(path))?;
        *value = loaded;
        Ok(report)
    }

    fn merged_copy<T: Serialize + DeserializeOwned>(
        &self,
        path: &Path,
        value: &T,
    ) -> Result<(T, LoadReport)> {
        let archive = self.options.open(path)?;
        let (stored, displaced) = Part::renamed(archive.entry("")?, &self.renames)?;

        let mut exceptions = Exceptions {
            skips_wrong_shapes: self.skips_wrong_shapes,
            replaced_whole: HashSet::new(),
        };
        loop {
            // Each step copies the arrays, so each copy is dropped as soon as the next one is made.
            let own = Serializer::of(value, None, &self.options)?;
            let (merged, mut report) = merge::merge(own.view()?, stored.clone(), &exceptions)?;
            drop(own);
            let deserializer = merged.deserializer_within(self.options.depth())?;
            drop(merged);

            let error = match deserializer.load() {
                Ok(loaded) => {
                    report.unused.extend(displaced);
                    return Ok((loaded, report));
                }
                Err(error) => error,
            };
            // An enum with `#[serde(tag)]` looks like a struct. If the file has another variant, the
            // merge has given that variant's tag to the fields of the value's.
            let may_be_tagged = error.kind() == ErrorKind::NotFound;
            if !may_be_tagged || !exceptions.replaced_whole.insert(error.path().to_owned()) {
                return Err(error);
            }
        }
    }
}
