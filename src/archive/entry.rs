//! One value in an open file: what it is, and what is in it.

use std::ops::{Bound, RangeBounds};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Archive;
use crate::de::Deserializer;
use crate::element::ElementType;
use crate::error::{Error, Result, bail};
use crate::format::{Form, Nothing, names};
use crate::h5::{Access, Dataset};
use crate::node::{At, Items, Mark, Node, Source};

/// A value in an [`Archive`]. Making one reads no array data.
#[derive(Clone)]
pub struct Entry<'a> {
    archive: &'a Archive,
    pub(super) access: Arc<Access>,
    /// Resolved, with its marks.
    pub(super) at: At,
    /// Without them; a link is not followed.
    pub(super) content: At,
    name: String,
    path: String,
    key: Option<At>,
    depth: crate::depth::Depth,
}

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

impl<'a> Entry<'a> {
    pub(super) fn root(archive: &'a Archive) -> Result<Self> {
        let (at, access) = archive.root().map_err(|error| error.in_file(&archive.path))?;
        let depth = archive.options.depth();
        let root = Self {
            archive,
            access,
            content: at.clone(),
            at,
            name: String::new(),
            path: String::new(),
            key: None,
            depth,
        };
        root.moved(root.at.clone())
    }

    /// The same place with another value.
    fn moved(&self, at: At) -> Result<Self> {
        let at = self.located(at.unambiguous().resolve())?;
        let (mut content, mut depth) = (at.clone(), self.depth);
        while let Node::Marked(_, inner) = &*content.node {
            depth = self.located(depth.wrapper())?;
            content = self.located(content.beside(inner).resolve())?;
        }
        Ok(Self { at, content, ..self.clone() })
    }

    fn child(&self, name: String, at: At, key: Option<At>) -> Result<Self> {
        let (path, depth) = (format!("{}/{}", self.path, names::escape(&name)), self.located(self.depth.container())?);
        Self { name, path, key, depth, ..self.clone() }.moved(at)
    }

    pub(super) fn located<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.within(&self.path).in_file(&self.archive.path))
    }

    /// Runs one read, under limits of its own.
    pub(super) fn read<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.located(self.access.separately(read))
    }

    /// Its field name, its key as text, or its position.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its path from the root, as [`Archive::get`] takes it.
    pub fn path(&self) -> &str {
        if self.path.is_empty() { "/" } else { &self.path }
    }

    /// What it is.
    pub fn kind(&self) -> EntryKind {
        match &*self.content.node {
            Node::Nothing(Nothing::None) | Node::Null => EntryKind::None,
            Node::Nothing(Nothing::Unit) | Node::NamedType => EntryKind::Unit,
            Node::Some(_) => EntryKind::Some,
            Node::Numbers(_) => EntryKind::Number,
            Node::Text(..) | Node::Labels(..) | Node::Bytes(Form::Text, _) => EntryKind::String,
            Node::Bytes(..) => EntryKind::Bytes,
            Node::Record(_) => EntryKind::Struct,
            Node::Map(..) => EntryKind::Map,
            Node::Sparse(_) => EntryKind::SparseVector,
            Node::Compressed(_) => EntryKind::SparseMatrix,
            Node::Link(_) => EntryKind::Link,
            _ if self.element_type().is_some() => EntryKind::Array,
            _ => EntryKind::Sequence,
        }
    }

    /// It as an array, if it is stored as one.
    pub(super) fn dense(&self) -> Option<crate::node::Dense> {
        let is_list = |at: &At| {
            matches!(*at.node, Node::List(_))
                && at.items().ok().flatten().is_some_and(|items| items.numbers().is_some())
        };
        let is_dense = matches!(*self.content.node, Node::Numbers(_) | Node::Array(_) | Node::Bytes(Form::Bytes, _))
            || is_list(&self.content);
        is_dense.then(|| self.content.dense().ok().flatten())?
    }

    /// The type of a number, of an array's elements, or of bytes.
    pub fn element_type(&self) -> Option<ElementType> {
        self.dense()?.numbers().map(|numbers| numbers.ty)
    }

    /// The shape of an array of anything, of a sparse matrix or of a sparse vector; empty for a number.
    pub fn shape(&self) -> Option<Vec<usize>> {
        match &*self.content.node {
            Node::Compressed(matrix) => Some(matrix.shape.into()),
            Node::Sparse(vector) => self.content.beside(&vector.parts[0]).number().ok().map(|dim| vec![dim]),
            _ => self.dense().map(|dense| dense.shape),
        }
    }

    /// The registered name of its type, if it is a trait object.
    pub fn type_name(&self) -> Option<&str> {
        self.at.marks().find_map(|mark| if let Mark::Type(names) = mark { Some(&*names[0]) } else { None })
    }

    /// The version that its type declared.
    pub fn version(&self) -> Option<u32> {
        self.at.marks().find_map(|mark| if let Mark::Version(version) = mark { Some(*version) } else { None })
    }

    /// A number that two entries share exactly if they are one HDF5 object, as tied weights are.
    pub fn object_id(&self) -> Option<u128> {
        self.at.origin()?.object.identity().ok().map(|(file, address)| u128::from(file) << 64 | u128::from(address))
    }

    pub(super) fn dataset(&self) -> Option<&Rc<Dataset>> {
        self.at.origin()?.dataset.as_ref()
    }

    /// How it is stored, if it is a dataset of its own.
    pub fn storage(&self) -> Option<Storage> {
        self.dataset().map(|dataset| Storage {
            datatype: dataset.datatype.to_string(),
            shape: dataset.extent.shape.clone(),
            max_shape: dataset.extent.max.clone(),
            chunk_shape: dataset.chunk().map(Vec::from),
            filters: dataset.filters(),
            stored_bytes: dataset.stored_bytes(),
        })
    }

    /// Whether it is an empty sequence that cannot grow, as a saved `vec![]` is.
    pub(super) fn is_fixed_and_empty(&self) -> bool {
        self.shape().is_some_and(|shape| shape.first() == Some(&0))
            && self.dataset().is_none_or(|dataset| dataset.chunk().is_none())
    }

    /// Whether it is a sequence or a tree that is stored as columns.
    pub fn is_columns(&self) -> bool {
        self.at.origin().is_some_and(|origin| origin.columns)
    }

    /// Its HDF5 object as h5py sees it, columns and markers included; `None` if it is no object.
    pub fn raw(&self) -> Result<Option<Self>> {
        let Some(origin) = self.at.origin() else { return Ok(None) };
        self.moved(At::new(self.located(origin.object.share().and_then(|object| Source::raw().value(object)))?, 0))
            .map(Some)
    }

    /// The value at a path below this one.
    pub fn entry(&self, path: &str) -> Result<Self> {
        names::segments(path).try_fold(self.clone(), |entry, name| {
            let found = entry
                .at
                .member(&name)
                .and_then(|found| found.ok_or_else(|| crate::error::error!(NotFound, "there is no such member")));
            entry.child(
                name.to_string(),
                entry.located(found.map_err(|error| error.within(names::escape(&name))))?,
                None,
            )
        })
    }

    /// Its key, if it came from the members of a map that is stored as keys and values.
    pub fn key<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.key.clone().map(|key| self.read(|| T::deserialize(Deserializer::at(key, self.depth)))).transpose()
    }

    fn items(&self) -> Result<Items> {
        self.located(
            self.content.clone().bare().and_then(|bare| bare.items()?.ok_or_else(|| bare.mismatch("a sequence"))),
        )
    }

    /// The fields of a struct, the values of a map, or the elements of a sequence, opened one by one.
    ///
    /// A member that cannot be opened gives an error, and the others still follow.
    pub fn members(&self) -> Result<impl ExactSizeIterator<Item = Result<Self>> + use<'a>> {
        type Member<'a> = Box<dyn Fn(usize) -> Result<Entry<'a>> + 'a>;
        let (this, content) = (self.clone(), self.content.clone());
        let content =
            if let Node::Compressed(matrix) = &*content.node { content.beside(&matrix.group) } else { content };
        let (len, member): (usize, Member<'a>) = match (&*content.node, self.located(content.entries())?) {
            (Node::Record(record), _) => {
                let fields: Vec<_> = self
                    .located(content.fields(record))?
                    .into_iter()
                    .map(|field| (field.name.clone(), content.beside(&field.node)))
                    .collect();
                (
                    fields.len(),
                    Box::new(move |index| this.child(fields[index].0.to_string(), fields[index].1.clone(), None)),
                )
            }
            (_, Some((keys, values))) => (
                keys.len,
                Box::new(move |index| {
                    let name = this.read(|| keys.get(index).key_text())?.unwrap_or_else(|| index.to_string());
                    this.child(name, values.get(index), Some(keys.get(index)))
                }),
            ),
            _ => {
                let items = self.items()?;
                (items.len, Box::new(move |index| this.child(index.to_string(), items.get(index), None)))
            }
        };
        Ok((0..len).map(member))
    }

    /// The attributes of a dataset. Those of a group are among its members.
    pub fn attributes(&self) -> Result<Vec<Self>> {
        self.at.attributes().map_or(Ok(Vec::new()), |attributes| self.moved(attributes)?.members()?.collect())
    }

    /// Loads it.
    pub fn get<T: DeserializeOwned>(&self) -> Result<T> {
        self.read(|| T::deserialize(Deserializer::start(self.at.clone(), &self.archive.options)))
    }

    fn element<T: DeserializeOwned>(&self, items: &Items, index: usize) -> Result<T> {
        T::deserialize(Deserializer::start(items.get(index), &self.archive.options))
            .map_err(|error: Error| error.within(index))
    }

    /// Loads a range of a sequence's elements: records, sparse rows, or an array's first axis.
    pub fn rows<T: DeserializeOwned>(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let items = self.items()?;
        let position = |bound: Bound<&usize>, past: bool, open| match bound {
            Bound::Included(&row) => row.saturating_add(past.into()),
            Bound::Excluded(&row) => row.saturating_add((!past).into()),
            Bound::Unbounded => open,
        };
        let (start, end) = (position(range.start_bound(), false, 0), position(range.end_bound(), true, items.len));
        self.read(|| {
            if start > end || end > items.len {
                bail!(Range, "the rows {start}..{end} are out of bounds for {} elements", items.len);
            }
            self.access.spend(end - start, 1)?;
            (start..end).map(|index| self.element(&items, index)).collect()
        })
    }

    /// Loads a sequence's elements one at a time, in constant memory: the frames of a stack as
    /// [`Tensor`](crate::Tensor)s or [`Matrix`](crate::Matrix)es, or the records of a log.
    pub fn iter<T: DeserializeOwned>(&self) -> Result<impl ExactSizeIterator<Item = Result<T>> + use<'a, T>> {
        let (this, items) = (self.clone(), self.items()?);
        Ok((0..items.len).map(move |index| this.read(|| this.element(&items, index))))
    }
}

impl std::fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Entry")
            .field("path", &self.path())
            .field("kind", &self.kind())
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
