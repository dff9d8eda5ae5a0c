//! The rule that decides whether a collection becomes groups or columns.
//!
//! The layout applies it to each finished collection. The serializer applies it to collections that
//! are still open, to foresee which arrays will be datasets of their own.

use super::Form;
use crate::base::codec::Compression;

/// A collection of up to this many elements is a group. The exceptions are numbers and flat records,
/// which are always columns, and a layout that the user has asked for.
pub(crate) const MAX_GROUP_LEN: usize = 64;
/// An array of this many bytes is large. Only large arrays count toward a collection's weight.
pub(crate) const LARGE_ARRAY_BYTES: usize = 64 << 10;
/// A longer collection is still a group if its weight is this much for each element.
pub(crate) const HEAVY_ELEMENT_BYTES: usize = 8 << 10;
/// An array whose elements are written later cannot be a part of a column. It weighs so much that
/// each collection around it is a group.
pub(crate) const RESERVED_ARRAY_WEIGHT: usize = usize::MAX >> 24;

/// The two ways to store a sequence, a map or a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arrangement {
    /// One HDF5 object for each element, which is easy to browse and costs about 300 bytes each.
    Groups,
    /// One dataset for each leaf field, with a row for each element.
    Columns,
}

impl Arrangement {
    /// Few elements, or heavy ones, are worth an object each.
    ///
    /// `weight` is the sum of [`weight_of_array`] over everything in the collection.
    pub(crate) fn of(len: usize, weight: usize) -> Self {
        if len <= max_group_len(weight) {
            Self::Groups
        } else {
            Self::Columns
        }
    }
}

/// The most elements that a collection of this weight can have and still be a group.
pub(crate) fn max_group_len(weight: usize) -> usize {
    MAX_GROUP_LEN.max(weight / HEAVY_ELEMENT_BYTES)
}

/// What an array of so many bytes adds to the weight of the collections around it.
#[inline]
pub(crate) fn weight_of_array(bytes: usize) -> usize {
    if bytes >= LARGE_ARRAY_BYTES { bytes } else { 0 }
}

/// Whether an array of this form is some type's vector, matrix or tensor, as a `Vec` is not. A map from
/// strings that holds one is taken for a model's parameters, and is a group however long and light it is.
pub(crate) fn is_tensor(form: Form) -> bool {
    !matches!(form, Form::Plain | Form::Bytes | Form::Text)
}

/// Filler costs next to nothing once it is compressed, so a large column of mostly filler always is.
pub(crate) const FILLER_COMPRESSION: Compression = Compression::Gzip(1);

pub(crate) fn is_mostly_filler(fillers: usize, rows: usize) -> bool {
    fillers * 5 > rows * 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_collection_is_groups_only_if_it_is_heavy() {
        assert_eq!(Arrangement::of(64, 0), Arrangement::Groups);
        assert_eq!(Arrangement::of(65, 0), Arrangement::Columns);
        assert_eq!(Arrangement::of(100, 100 * 8192), Arrangement::Groups);
        assert_eq!(Arrangement::of(100, 100 * 8192 - 1), Arrangement::Columns);
    }
}
