//! Reserved names, and how users' names are kept apart from them.
//!
//! Every name that starts with `$` is the format's. A user's name that starts so, or that HDF5
//! cannot hold, is escaped.

use std::borrow::Cow;

use crate::base::error::{Result, bail};

/// The root's attribute that says which format the file has.
pub(crate) const FILETYPE: &str = "filetype";
/// The same on the top object of a value inside someone else's file.
pub(crate) const INNER_FILETYPE: &str = "$filetype";

/// The marker that holds a [`GroupKind`](super::GroupKind).
pub(crate) const KIND: &str = "$kind";
/// The marker that holds a [`Form`](super::Form).
pub(crate) const FORM: &str = "$form";
/// The marker of a sequence that is stored as columns. It holds the number of rows.
pub(crate) const ROWS: &str = "$rows";
/// The marker that holds the registered name of a trait object's type.
pub(crate) const TYPE: &str = "$type";
/// The marker that holds the version which a type declares.
pub(crate) const VERSION: &str = "$version";
/// The marker that holds what another language calls a value, such as `tuple`.
pub(crate) const LABEL: &str = "$label";
/// The marker of a value that has several holders.
pub(crate) const SHARED: &str = "$shared";
/// The marker that lists a struct's fields in order, where some are attributes and some are links.
pub(crate) const ORDER: &str = "$order";
/// The dimensions of sparse vectors.
pub(crate) const DIM: &str = "$dim";
/// The dataset that says which member of an enum or a mixed column has each row.
pub(crate) const TAG: &str = "$tag";
/// The root's marker for the number by which `Checkpoints` ranks the file.
pub(crate) const METRIC: &str = "$metric";
/// The attribute by which an import from safetensors says that a dataset of `u8` holds 8-bit floats.
pub(crate) const SAFETENSORS_DTYPE: &str = "safetensors_dtype";
/// Where an edit builds a value before it replaces the old one.
pub(crate) const STAGE: &str = "$stage";
/// The field through which a struct takes a dataset's data, beside its attributes.
pub(crate) const OWN_VALUE: &str = "$value";

/// The HDF5 comment on the group of a variant with data, which only an edit needs to tell from a
/// struct. An attribute would stand among the members, where a script looks for the variant.
pub(crate) const VARIANT_COMMENT: &str = "enum";
/// The same for a map that an export to a flat format must not take for a struct.
pub(crate) const MAP_COMMENT: &str = "map";

/// Where a group has an attribute and a link of one name, this prefix chooses the attribute.
pub(crate) const AS_ATTRIBUTE: char = '@';
/// This prefix chooses the link.
pub(crate) const AS_LINK: char = '/';

/// What joins the names on the way to a nested tensor, in formats that are flat.
pub(crate) const DOT: char = '.';

// The members of groups that have a kind or a form. No user's name stands beside them.
pub(crate) const VALUE: &str = "value";
pub(crate) const KEYS: &str = "keys";
pub(crate) const VALUES: &str = "values";
pub(crate) const OFFSETS: &str = "offsets";
pub(crate) const ITEMS: &str = "items";
pub(crate) const NODES: &str = "nodes";
pub(crate) const ATTRIBUTES: &str = "attributes";
pub(crate) const INDEX: &str = "index";

// anndata's names for a sparse matrix. `shape` and `data` also serve arrays of differing shapes.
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
const MAX_NAME_BYTES: usize = 60_000;

/// Something that sits beside a member and is named after it.
#[derive(Clone, Copy)]
pub(crate) enum Beside {
    /// A column's mask: which rows are `Some`.
    Some,
    /// A column's mask: which rows have the field.
    Has,
    /// The group of the objects that a dataset's references point to.
    Referenced,
    /// The attribute that holds a field's doc comment.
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

/// A name as one step of a path. It is also the name that HDF5 has for it.
///
/// ```
/// assert_eq!(serde_hdf5::escape_name("weights"), "weights");
/// assert_eq!(serde_hdf5::escape_name("m/s"), "$=m%2Fs");
/// ```
pub fn escape(name: &str) -> Cow<'_, str> {
    if is_valid_in_hdf5(name) && !name.starts_with(RESERVED) {
        name.into()
    } else {
        escaped(name).into()
    }
}

/// Whether HDF5 can have this as the name of a link.
pub(crate) fn is_valid_in_hdf5(name: &str) -> bool {
    !matches!(name, "" | ".") && !name.contains(['/', '\0'])
}

/// The same in the root group, where `filetype` is taken.
pub(crate) fn escape_in_root(name: &str) -> Cow<'_, str> {
    if name == FILETYPE {
        escaped(name).into()
    } else {
        escape(name)
    }
}

fn escaped(name: &str) -> String {
    // The percent sign comes first, because the other replacements add more of them.
    let encoded = name
        .replace('%', "%25")
        .replace('/', "%2F")
        .replace('\0', "%00");
    format!("{ESCAPED}{encoded}")
}

/// The user's name that an HDF5 name stands for, or `None` if it is reserved.
pub(crate) fn unescape(name: &str) -> Option<Cow<'_, str>> {
    if let Some(encoded) = name.strip_prefix(ESCAPED) {
        let decoded = encoded
            .replace("%00", "\0")
            .replace("%2F", "/")
            .replace("%25", "%");
        return Some(decoded.into());
    }
    if name.starts_with(RESERVED) {
        None
    } else {
        Some(name.into())
    }
}

/// Whether a user's name is short enough for HDF5 once it is escaped.
pub(crate) fn fits(name: &str) -> bool {
    // Escaping makes a name at most three times as long, so a short one need not be escaped to tell.
    name.len() <= MAX_NAME_BYTES / 3 || escape(name).len() <= MAX_NAME_BYTES
}

/// The position that a name such as `12` stands for. `012` and `+12` are ordinary names.
pub(crate) fn index(name: &str) -> Option<usize> {
    let index: usize = name.parse().ok()?;
    (index.to_string() == name).then_some(index)
}

/// What follows `prefix` and a dot in a name, as `0.weight` follows `layers` in `layers.0.weight`.
pub(crate) fn after_dotted_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix)?.strip_prefix(DOT)
}

/// The user's names in a path such as `layers/0/weights`.
pub(crate) fn segments(path: &str) -> impl DoubleEndedIterator<Item = Cow<'_, str>> {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| unescape(segment).unwrap_or(segment.into()))
}

/// Fails for a path such as `users/`. It is what `format!("users/{key}")` gives for an empty key, and
/// an edit there would hit all users.
pub(crate) fn check_has_no_empty_name(path: &str) -> Result<()> {
    let below_root = path.strip_prefix('/').unwrap_or(path);
    if !below_root.is_empty() && below_root.split('/').any(str::is_empty) {
        bail!(
            Invalid,
            "the path `{path}` has an empty name; an empty key is written `{ESCAPED}`"
        );
    }
    Ok(())
}
