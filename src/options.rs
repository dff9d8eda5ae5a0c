//! Settings for saving and loading.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::depth::Depth;
use crate::format::names;
use crate::h5::{Access, Compression, ExternalFiles, Limits, Progress};

/// Settings for saving and loading; the methods that do either are here too.
///
/// ```
/// use serde_hdf5::{Compression, Layout, Options};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.h5");
///
/// let options = Options::new().compression(Compression::Gzip(4)).layout("**", Layout::Dataset).seal(true);
/// options.to_file(&path, &vec![0.5f32; 10_000])?;
/// assert_eq!(options.from_file::<Vec<f32>>(&path)?.len(), 10_000);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
#[must_use]
pub struct Options {
    pub(crate) sync: bool,
    pub(crate) seal: Option<bool>,
    /// `None` until it is set, which a repack tells from no compression.
    pub(crate) compression: Option<Compression>,
    pub(crate) descriptions: bool,
    max_depth: u32,
    #[cfg_attr(not(feature = "shogun"), allow(dead_code, reason = "only Shogun's reader asks"))]
    pub(crate) unwritten_as_zeros: bool,
    layouts: Vec<(Vec<String>, Layout)>,
    limits: Limits,
    external: ExternalFiles,
    plugins: bool,
    threads: Option<usize>,
    progress: Option<Progress>,
}

/// A way to store a value, in place of the one that would be chosen. Every one loads alike.
///
/// A layout is ignored where it does not apply, such as [`Layout::Compound`] on nested records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// A scalar, or a plain sequence of scalars, as an attribute of its group.
    Attribute,
    /// A scalar as a dataset.
    Dataset,
    /// A sequence, map or tree as one member for each element.
    Groups,
    /// A sequence, map or tree as one dataset for each leaf field.
    Columns,
    /// A sequence of flat records as one compound dataset.
    Compound,
    /// A sequence of sparse vectors as one CSR matrix.
    Packed,
}

/// What `#[serde_hdf5::storage]` says about a field.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hint {
    pub layout: Option<Layout>,
    pub compression: Option<Compression>,
    pub chunk: Option<&'static [usize]>,
    pub description: Option<&'static str>,
}

impl Hint {
    /// What passes from a field to everything inside it.
    pub(crate) fn inherited(self) -> Self {
        Self { layout: None, description: None, ..self }
    }

    pub(crate) fn over(self, outer: Self) -> Self {
        Self { compression: self.compression.or(outer.compression), chunk: self.chunk.or(outer.chunk), ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The settings of [`to_file`](crate::to_file) and [`from_file`](crate::from_file).
    pub fn new() -> Self {
        Self {
            sync: true,
            seal: None,
            compression: None,
            descriptions: false,
            max_depth: 256,
            unwritten_as_zeros: false,
            layouts: Vec::new(),
            limits: Limits::default(),
            external: ExternalFiles::Refuse,
            plugins: false,
            threads: None,
            progress: None,
        }
    }

    /// Whether a save waits until the file is on the disk (default: yes).
    ///
    /// Without it a save still survives a killed process, but not a power cut.
    pub fn sync(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    /// Compresses arrays of 4 KiB or more.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }

    /// With `true`, a save adds a digest of the whole file and a load requires one. With `false`, a
    /// load ignores the digest. By default a save adds none, and a load checks one that it finds.
    pub fn seal(self, seal: bool) -> Self {
        Self { seal: Some(seal), ..self }
    }

    /// Stores the values at `path` in this layout. `*` stands for one name and `**` for any number.
    ///
    /// A later rule wins over an earlier one, and any rule over a field's own hint.
    pub fn layout(mut self, path: &str, layout: Layout) -> Self {
        self.layouts.push((names::segments(path).map(|name| names::escape(&name).into()).collect(), layout));
        self
    }

    /// Saves the doc comments on the fields of [`storage`](crate::storage) types as attributes.
    pub fn descriptions(self, descriptions: bool) -> Self {
        Self { descriptions, ..self }
    }

    /// How many threads read, compress and hash (default: all cores). The file's bytes are the same.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads.max(1)), ..self }
    }

    /// Calls `progress` with the bytes of array data done so far, every few megabytes and possibly
    /// from another thread. [`ControlFlow::Break`] cancels, and leaves an old file whole.
    pub fn progress(self, progress: impl Fn(u64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// The most data that one load may expand to (default: 64 MiB plus 256 times the file's size).
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.limits.bytes = Some(bytes);
        self
    }

    /// The most objects and attributes that one load may open (default: 10,000 plus one for every
    /// 8 bytes of the file).
    pub fn max_objects(mut self, objects: u64) -> Self {
        self.limits.objects = Some(objects);
        self
    }

    /// How deep structs, sequences, maps and enums may nest, on save and on load (default: 256).
    ///
    /// The default fits a 2 MiB stack; a limit in the thousands needs a larger one.
    pub fn max_depth(self, max_depth: u32) -> Self {
        Self { max_depth, ..self }
    }

    /// Which other files a file may lead to (default: none).
    pub fn external_files(self, external: ExternalFiles) -> Self {
        Self { external, ..self }
    }

    /// Lets libhdf5 load shared libraries from `HDF5_PLUGIN_PATH` for filters that it lacks.
    pub fn filter_plugins(self, plugins: bool) -> Self {
        Self { plugins, ..self }
    }

    /// Loads what Shogun declared and never wrote as zeros, empty strings and empty sparse vectors,
    /// in place of failing.
    pub fn unwritten_as_zeros(self, unwritten_as_zeros: bool) -> Self {
        Self { unwritten_as_zeros, ..self }
    }

    pub(crate) fn depth(&self) -> Depth {
        Depth::new(self.max_depth)
    }

    /// A fresh account for one save or load.
    pub(crate) fn access(&self) -> Arc<Access> {
        let Self { limits, external, plugins, threads, .. } = *self;
        let check = |path: &std::path::Path, access: &Access| {
            crate::file::seal::Content::File(&std::fs::File::open(path)?).check(None, access).map(drop)
        };
        Arc::new(Access {
            limits,
            external,
            plugins,
            threads,
            check_other: (self.seal != Some(false)).then_some(check),
            progress: self.progress.clone(),
            totals: Default::default(),
        })
    }

    pub(crate) fn has_layouts(&self) -> bool {
        !self.layouts.is_empty()
    }

    /// The layout among `choices` that the last matching rule asks for.
    pub(crate) fn layout_at(&self, path: &str, choices: &[Layout]) -> Option<Layout> {
        fn matches(pattern: &[String], path: &str) -> bool {
            let (name, rest) = path.split_once('/').unwrap_or((path, ""));
            match pattern.split_first() {
                None => path.is_empty(),
                Some((first, more)) if first == "**" => {
                    matches(more, path) || !path.is_empty() && matches(pattern, rest)
                }
                Some((first, more)) => !path.is_empty() && (first == "*" || first == name) && matches(more, rest),
            }
        }
        let mut rules = self.layouts.iter().rev();
        rules
            .find(|(pattern, layout)| choices.contains(layout) && matches(pattern, path.trim_start_matches('/')))
            .map(|rule| rule.1)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("sync", &self.sync)
            .field("seal", &self.seal)
            .field("compression", &self.compression)
            .field("layouts", &self.layouts)
            .field("limits", &self.limits)
            .field("max_depth", &self.max_depth)
            .field("external_files", &self.external)
            .finish_non_exhaustive()
    }
}
