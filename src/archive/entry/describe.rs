//! What an entry is, and how it is stored.

use super::Entry;
use crate::base::element::ElementType;
use crate::format::Nothing;
use crate::node::{ArrayView, Bare, Body, Resolved};
use crate::parse::{Dataset, Object};

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryKind {
    /// `None`, a null dataspace or a null reference.
    None,
    /// A unit, or a named datatype.
    Unit,
    /// A `Some` around `None`, a unit or another `Some`.
    Some,
    /// One number or bool.
    Number,
    /// A string, or a member of an enum.
    String,
    /// Bytes or opaque data.
    Bytes,
    /// An array of numbers, of any rank.
    Array,
    /// Any other sequence or tuple.
    Sequence,
    /// A struct, a group, a compound, or a map stored as a group.
    Struct,
    /// A map stored as keys and values.
    Map,
    /// A sparse vector.
    SparseVector,
    /// A CSR or CSC matrix.
    SparseMatrix,
    /// An object reference, or a soft link that leads nowhere.
    Link,
}

/// How a dataset is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Storage {
    /// The stored type in words, such as `f32`, `str` or `{x: f64, tag: enum}`.
    pub datatype: String,
    /// The dataset's shape.
    pub shape: Vec<usize>,
    /// How far each axis can grow; `None` is without limit.
    pub max_shape: Vec<Option<usize>>,
    /// The shape of its chunks, if it has any.
    pub chunk_shape: Option<Vec<usize>>,
    /// The names of its filters, in the order that they were applied.
    pub filters: Vec<String>,
    /// The bytes that its data takes in the file, without variable-length parts.
    pub stored_bytes: u64,
}

impl Entry<'_> {
    /// The value itself, unless it is a link.
    fn bare(&self) -> Option<&Bare> {
        match &self.content {
            Resolved::Bare(bare) => Some(bare),
            Resolved::Wrapped(_) => None,
        }
    }

    /// It as an array, if it is stored as one.
    pub(in crate::archive) fn array(&self) -> Option<ArrayView> {
        // What is wrong with a broken array is reported when it is read.
        self.bare()?.stored_array().ok()?
    }

    /// Its HDF5 object, if it is one of its own.
    pub(crate) fn object(&self) -> Option<&Object> {
        Some(&self.value.origin()?.object)
    }

    /// What it is, in words for an error.
    pub(in crate::archive) fn description(&self) -> String {
        match self.bare() {
            Some(bare) => bare.describe(),
            None => "a link".into(),
        }
    }

    pub(in crate::archive) fn dataset(&self) -> Option<&Dataset> {
        self.value.origin()?.dataset.as_deref()
    }

    /// What it is.
    pub fn kind(&self) -> EntryKind {
        let Some(bare) = self.bare() else {
            return EntryKind::Link;
        };
        match bare.body() {
            Body::Nothing(Nothing::None) | Body::Null(_) => EntryKind::None,
            Body::Nothing(Nothing::Unit) | Body::NamedType => EntryKind::Unit,
            Body::Some(_) => EntryKind::Some,
            Body::Numbers(_) => EntryKind::Number,
            Body::Text(_) | Body::Labels(_) | Body::Utf8(_) => EntryKind::String,
            Body::Bytes(_) | Body::RawBytes(_) => EntryKind::Bytes,
            Body::Record(_) => EntryKind::Struct,
            Body::Map(_) => EntryKind::Map,
            Body::Sparse(_) => EntryKind::SparseVector,
            Body::Compressed(_) => EntryKind::SparseMatrix,
            Body::Array(_) | Body::List(_) if self.element_type().is_some() => EntryKind::Array,
            Body::Array(_) | Body::List(_) | Body::Tuple(_) | Body::Shape(_) => EntryKind::Sequence,
        }
    }

    /// The type of a number, of an array's elements, or of bytes.
    pub fn element_type(&self) -> Option<ElementType> {
        Some(self.array()?.stored_numbers()?.numbers().ty)
    }

    /// The shape of an array of anything, of a sparse matrix or of a sparse vector.
    ///
    /// A number has the empty shape.
    pub fn shape(&self) -> Option<Vec<usize>> {
        let bare = self.bare()?;
        match bare.body() {
            Body::Compressed(matrix) => Some(matrix.shape.into()),
            Body::Sparse(vector) => {
                let dim = bare.beside(&vector.parts.dim).number().ok()?;
                Some(vec![dim])
            }
            _ => Some(self.array()?.shape),
        }
    }

    /// How many fields, entries or elements it has, without opening any of them.
    ///
    /// For an array that is the length of the first axis. It is always the number of entries that
    /// [`Entry::members`] gives, so for a sparse matrix see [`Entry::shape`] instead. It is `None`
    /// for what is not a collection, such as a number, a string or a link.
    #[allow(clippy::len_without_is_empty, reason = "not every entry has a length")]
    pub fn len(&self) -> Option<usize> {
        let bare = self.bare()?.as_stored_group();
        match bare.body() {
            Body::Record(_) => Some(bare.present_members().ok()?.len()),
            Body::Map(_) => self.read(|| bare.map_len()).ok()?,
            Body::Array(_) | Body::List(_) | Body::Tuple(_) | Body::Bytes(_) => {
                Some(self.indexed().ok()?.sequence().ok()??.len())
            }
            _ => None,
        }
    }

    /// The registered name of its type, if it is a trait object.
    pub fn type_name(&self) -> Option<&str> {
        self.value.marks().ok()?.type_name
    }

    /// The version that its type declared.
    pub fn version(&self) -> Option<u32> {
        self.value.marks().ok()?.version
    }

    /// Its [label](crate::Value::Labelled), if it has one and the options ask for labels.
    pub fn label(&self) -> Option<&str> {
        self.value.marks().ok()?.label
    }

    /// A number that two entries share exactly if they are one HDF5 object, as tied weights are.
    pub fn object_id(&self) -> Option<u128> {
        let (file, address) = self.value.origin()?.object.identity();
        Some(u128::from(file) << 64 | u128::from(address))
    }

    /// How it is stored, if it is a dataset of its own.
    pub fn storage(&self) -> Option<Storage> {
        let dataset = self.dataset()?;
        let filters = dataset.filters().iter();
        Some(Storage {
            datatype: dataset.datatype.to_string(),
            shape: dataset.extent.shape.clone(),
            max_shape: dataset.extent.max.clone(),
            chunk_shape: dataset.chunk().map(Vec::from),
            filters: filters.map(|filter| filter.name.clone()).collect(),
            // What is wrong with a damaged index is reported when the data is read.
            stored_bytes: self.read(|| dataset.stored_bytes()).unwrap_or(0),
        })
    }

    /// Whether it is a sequence or a tree that is stored as columns.
    pub fn is_columns(&self) -> bool {
        self.value
            .origin()
            .is_some_and(|origin| origin.is_columns())
    }
}
