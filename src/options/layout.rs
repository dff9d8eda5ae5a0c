//! Choosing how a value is stored: by a rule for its path, or by a hint on its field.

use crate::base::codec::Compression;
use crate::format::arrangement::Arrangement;
use crate::format::names;

/// A way to store a value, in place of the one that would be chosen. They all load alike.
///
/// ```
/// use serde_hdf5::{Layout, Options};
///
/// // Every scalar becomes a dataset, where MATLAB's `h5read` finds it.
/// let options = Options::new().layout("**", Layout::Dataset);
/// let bytes = options.to_vec(&("adam", 0.001))?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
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

impl Layout {
    /// What it means for the elements of a collection, if it is about collections.
    pub(crate) fn arrangement(self) -> Option<Arrangement> {
        match self {
            Self::Attribute | Self::Dataset => None,
            Self::Groups => Some(Arrangement::Groups),
            Self::Columns | Self::Compound | Self::Packed => Some(Arrangement::Columns),
        }
    }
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
        Self {
            layout: None,
            description: None,
            ..self
        }
    }

    /// This hint for a field that is inside another. It inherits what it does not say itself.
    pub(crate) fn inside(self, outer: Self) -> Self {
        Self {
            compression: self.compression.or(outer.compression),
            chunk: self.chunk.or(outer.chunk),
            ..self
        }
    }
}

/// One call of [`Options::layout`](crate::Options::layout).
#[derive(Clone, Debug)]
pub(super) struct LayoutRule {
    /// HDF5 names, and the wildcards `*` and `**`.
    pattern: Vec<String>,
    pub layout: Layout,
}

impl LayoutRule {
    pub(super) fn new(pattern: &str, layout: Layout) -> Self {
        let pattern = names::segments(pattern).map(|name| names::escape(&name).into_owned());
        Self {
            pattern: pattern.collect(),
            layout,
        }
    }

    pub(super) fn applies_to(&self, path: &str) -> bool {
        matches(&self.pattern, path.trim_start_matches('/'))
    }
}

fn matches(pattern: &[String], path: &str) -> bool {
    let Some((first, later)) = pattern.split_first() else {
        return path.is_empty();
    };
    // `**` may stand for no name at all.
    if first == "**" && matches(later, path) {
        return true;
    }
    if path.is_empty() {
        return false;
    }
    let (name, rest) = path.split_once('/').unwrap_or((path, ""));
    match first.as_str() {
        "**" => matches(pattern, rest),
        "*" => matches(later, rest),
        literal => literal == name && matches(later, rest),
    }
}
