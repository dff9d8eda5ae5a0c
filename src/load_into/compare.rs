//! Deciding what becomes of one part of the value, given what the file has in its place.

use crate::archive::{Entry, EntryKind};
use crate::column::{Annotation, Shown, View};
use crate::format::names;

/// The version of a type that does not say.
const FIRST_VERSION: u32 = 1;

/// How a part of the value relates to the file's.
pub(super) enum Relation {
    /// Both are collections of one sort, and are merged member by member.
    SameCollection,
    /// The file's part replaces the value's, which is a leaf or is empty.
    Replacement,
    /// The file has another version, type or variant, which can only be loaded as a whole.
    OtherType,
    OtherShape {
        own: Vec<usize>,
        stored: Vec<usize>,
    },
}

/// A part of the value, with its annotations set apart.
pub(super) struct OwnPart<'a> {
    /// The outermost comes first.
    pub annotations: Vec<&'a Annotation>,
    pub content: View<'a>,
}

impl<'a> OwnPart<'a> {
    pub(super) fn of(mut content: View<'a>) -> Self {
        let mut annotations = Vec::new();
        while let Shown::Annotated(annotation, inner) = content.show() {
            annotations.push(annotation);
            content = inner;
        }
        Self {
            annotations,
            content,
        }
    }

    pub(super) fn relation_to(&self, entry: &Entry<'_>) -> Relation {
        if self.has_other_type_than(entry) {
            return Relation::OtherType;
        }
        // Bytes, links and the like are leaves, whatever they are stored as.
        let is_form = |annotation: &&Annotation| matches!(annotation, Annotation::Form(_));
        if self.annotations.iter().any(is_form) {
            return Relation::Replacement;
        }
        if let Some(own) = shape_of(self.content)
            && let Some(stored) = stored_shape(entry)
            && !shapes_agree(&own, &stored)
        {
            return Relation::OtherShape { own, stored };
        }
        if are_collections_of_one_sort(self.content, entry) {
            return Relation::SameCollection;
        }
        Relation::Replacement
    }

    fn has_other_type_than(&self, entry: &Entry<'_>) -> bool {
        let mut own_version = FIRST_VERSION;
        let mut own_type = None;
        for annotation in &self.annotations {
            match annotation {
                Annotation::Version(version) => own_version = *version,
                Annotation::Type(name) => own_type = Some(&**name),
                Annotation::Hint(_) | Annotation::Form(_) => {}
            }
        }
        if entry.version().unwrap_or(FIRST_VERSION) != own_version {
            return true;
        }
        if let (Some(own), Some(stored)) = (own_type, entry.type_name())
            && own != stored
        {
            return true;
        }
        match self.content.lone().variant() {
            Some((variant, _)) => !is_keyed(entry) || entry.entry(&names::escape(variant)).is_err(),
            None => false,
        }
    }
}

/// The shape of a number, an array, a sparse vector or a list of strings.
///
/// An empty array shows no shape that the file could be held to.
fn shape_of(own: View<'_>) -> Option<Vec<usize>> {
    let is_text = |item: &View<'_>| matches!(item.show(), Shown::Text(_));
    let shape = match own.show() {
        Shown::Numbers(grid) => grid.row_shape,
        Shown::Array(array) => array.ty.shape.clone(),
        Shown::SparseVector(vector) => vec![vector.dims[0]],
        Shown::Sequence(items) if items.iter().all(is_text) => vec![items.len()],
        _ => return None,
    };
    (!shape.contains(&0)).then_some(shape)
}

/// The shape of an array. Any other sequence shows only its length.
fn stored_shape(entry: &Entry<'_>) -> Option<Vec<usize>> {
    match entry.kind() {
        EntryKind::Sequence => entry.shape().or(entry.len().map(|len| vec![len])),
        _ => entry.shape(),
    }
}

/// Some tools store a single number as an array.
fn shapes_agree(own: &[usize], stored: &[usize]) -> bool {
    own == stored || (own.is_empty() && stored.iter().all(|&len| len == 1))
}

fn is_keyed(entry: &Entry<'_>) -> bool {
    matches!(entry.kind(), EntryKind::Struct | EntryKind::Map)
}

/// Whether the two can have members in common. A collection that is empty in the value has none.
fn are_collections_of_one_sort(own: View<'_>, entry: &Entry<'_>) -> bool {
    match own.show() {
        Shown::Struct(_) => is_keyed(entry),
        Shown::Map(entries) => !entries.is_empty() && is_keyed(entry),
        Shown::Sequence(items) if items.is_empty() => false,
        // Rows of differing lengths are each held to their own shape. An empty list of anything is
        // stored as an array too.
        Shown::Sequence(items) if entry.kind() == EntryKind::Array => {
            entry.len() == Some(0) || items.iter().any(|item| shape_of(*item).is_some())
        }
        Shown::Sequence(_) => is_keyed(entry) || entry.kind() == EntryKind::Sequence,
        _ => false,
    }
}
