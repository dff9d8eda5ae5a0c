//! Reserved names, and how users' names are kept apart from them.

use std::borrow::Cow;

pub(crate) const FILETYPE: &str = "filetype";
/// The version, on the top object of a value inside someone else's file.
pub(crate) const INNER_FILETYPE: &str = "$filetype";

pub(crate) const KIND: &str = "$kind";
pub(crate) const FORM: &str = "$form";
pub(crate) const ROWS: &str = "$rows";
pub(crate) const TYPE: &str = "$type";
pub(crate) const VERSION: &str = "$version";
pub(crate) const SHARED: &str = "$shared";
pub(crate) const ORDER: &str = "$order";
pub(crate) const DIM: &str = "$dim";
pub(crate) const TAG: &str = "$tag";
/// Where an edit builds a value before it replaces the old one.
pub(crate) const STAGE: &str = "$stage";
/// The field through which a struct takes a dataset's data, beside its attributes.
pub(crate) const OWN_VALUE: &str = "$value";

/// What a name starts with to mean the attribute, or the link, where a group has both.
pub(crate) const AS_ATTRIBUTE: char = '@';
pub(crate) const AS_LINK: char = '/';

pub(crate) const VALUE: &str = "value";
pub(crate) const KEYS: &str = "keys";
pub(crate) const VALUES: &str = "values";
pub(crate) const OFFSETS: &str = "offsets";
pub(crate) const ITEMS: &str = "items";
pub(crate) const NODES: &str = "nodes";
pub(crate) const ATTRIBUTES: &str = "attributes";
pub(crate) const INDEX: &str = "index";

/// anndata's names, of which `shape` and `data` also serve arrays of differing shapes.
pub(crate) const SHAPE: &str = "shape";
pub(crate) const DATA: &str = "data";
pub(crate) const INDICES: &str = "indices";
pub(crate) const INDPTR: &str = "indptr";
pub(crate) const ENCODING_TYPE: &str = "encoding-type";
pub(crate) const ENCODING_VERSION: (&str, &str) = ("encoding-version", "0.1.0");
pub(crate) const CSR: &str = "csr_matrix";
pub(crate) const CSC: &str = "csc_matrix";

const RESERVED: char = '$';
const ESCAPED: &str = "$=";
/// Joins the names in [`ORDER`], none of which can hold it.
pub(crate) const ORDER_SEPARATOR: &str = "/";
/// libhdf5 accepts attribute names of 64 KiB, and can then no longer list them.
const MAX_NAME: usize = 60_000;

/// Something that sits beside a member and is named after it.
#[derive(Clone, Copy)]
pub(crate) enum Beside {
    /// A column's mask: which rows are `Some`.
    Some,
    /// A column's mask: which rows have the field.
    Has,
    /// The group of the objects that a dataset's references point to.
    Referenced,
    Description,
}

impl Beside {
    pub(crate) fn of(self, member: &str) -> String {
        let prefix = match self {
            Self::Some => "some",
            Self::Has => "has",
            Self::Referenced => "refs",
            Self::Description => "doc",
        };
        format!("{RESERVED}{prefix}.{member}")
    }
}

/// The HDF5 name for a user's name.
pub(crate) fn escape(name: &str) -> Cow<'_, str> {
    let plain = !matches!(name, "" | ".") && !name.starts_with(RESERVED) && !name.contains(['/', '\0']);
    if plain { name.into() } else { escaped(name).into() }
}

/// The same in the root group, where `filetype` is taken.
pub(crate) fn escape_in_root(name: &str) -> Cow<'_, str> {
    if name == FILETYPE { escaped(name).into() } else { escape(name) }
}

fn escaped(name: &str) -> String {
    format!("{ESCAPED}{}", name.replace('%', "%25").replace('/', "%2F").replace('\0', "%00"))
}

/// The user's name that an HDF5 name stands for, or `None` if it is reserved.
pub(crate) fn unescape(name: &str) -> Option<Cow<'_, str>> {
    match name.strip_prefix(ESCAPED) {
        Some(rest) => Some(rest.replace("%00", "\0").replace("%2F", "/").replace("%25", "%").into()),
        None => (!name.starts_with(RESERVED)).then_some(name.into()),
    }
}

pub(crate) fn fits(name: &str) -> bool {
    name.len() <= MAX_NAME / 3 || escape(name).len() <= MAX_NAME
}

/// The number that a member's name is, in its one spelling.
pub(crate) fn index(name: &str) -> Option<usize> {
    name.parse().ok().filter(|index: &usize| index.to_string() == name)
}

/// The names in a path such as `layers/0/weights`.
pub(crate) fn segments(path: &str) -> impl DoubleEndedIterator<Item = Cow<'_, str>> {
    path.split('/').filter(|segment| !segment.is_empty()).map(|segment| unescape(segment).unwrap_or(segment.into()))
}
