//! Whether two columns can hold values of one type, however each is stored.

use std::fmt;

use super::stored::{Marks, Stored, StoredObject};
use crate::base::element::ElementType;
use crate::column::{ColumnContent, View};
use crate::format::{Form, GroupKind};
use crate::parse::{Dataset, Type};

/// What all values of one type have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    TraitObject,
    Bool,
    Number,
    Text,
    Variant,
    Sequence,
    /// A struct or a map.
    Keyed,
    Tree,
    /// The outermost level does not show it.
    Unknown,
}

impl Kind {
    pub(super) fn of_rows(marks: &Marks, content: View<'_>) -> Self {
        Self::of_marks(marks).unwrap_or_else(|| match content.content() {
            ColumnContent::Numbers { ty, .. } => Self::of_element(*ty),
            ColumnContent::Text(_) => Self::Text,
            ColumnContent::Enum(_) if content.is_scalar() => Self::Text,
            ColumnContent::Enum(_) => Self::Variant,
            ColumnContent::List { .. } | ColumnContent::Tuple(_) | ColumnContent::Arrays(_) => {
                Self::Sequence
            }
            ColumnContent::Record(_) | ColumnContent::Map { .. } => Self::Keyed,
            ColumnContent::Nested(_) => Self::Tree,
            _ => Self::Unknown,
        })
    }

    pub(super) fn of_stored(stored: &Stored) -> Self {
        Self::of_marks(&stored.marks).unwrap_or_else(|| match &stored.object {
            StoredObject::Dataset(dataset) => Self::of_dataset(dataset.as_dataset()),
            StoredObject::Group(_, kind) => match kind {
                None | Some(GroupKind::Map) => Self::Keyed,
                Some(GroupKind::List | GroupKind::Sequence) => Self::Sequence,
                Some(GroupKind::Enum) => Self::Variant,
                Some(GroupKind::Tree) => Self::Tree,
                Some(GroupKind::Value | GroupKind::Some | GroupKind::Mixed) => Self::Unknown,
            },
        })
    }

    fn of_marks(marks: &Marks) -> Option<Self> {
        if marks.type_name.is_some() {
            return Some(Self::TraitObject);
        }
        Some(match marks.form {
            Form::Plain => return None,
            Form::Text | Form::Link => Self::Text,
            Form::Sparse | Form::SprsVector => Self::Keyed,
            Form::Shared | Form::Attributed => Self::Unknown,
            _ => Self::Sequence,
        })
    }

    fn of_dataset(dataset: &Dataset) -> Self {
        match (dataset.datatype.element(), dataset.datatype.ty()) {
            _ if dataset.extent.shape.len() > 1 => Self::Sequence,
            (Some(element), _) => Self::of_element(element),
            (None, Type::Text | Type::FixedText(_) | Type::Labels(..)) => Self::Text,
            (None, Type::Compound(_)) => Self::Keyed,
            (None, _) => Self::Unknown,
        }
    }

    pub(super) fn of_element(element: ElementType) -> Self {
        match element {
            ElementType::Bool => Self::Bool,
            _ => Self::Number,
        }
    }

    pub(super) fn resembles(self, other: Self) -> bool {
        self == other || self.may_be_stored_as(other) || other.may_be_stored_as(self)
    }

    fn may_be_stored_as(self, other: Self) -> bool {
        match self {
            Self::Unknown => true,
            Self::Variant => matches!(other, Self::Text | Self::Keyed),
            Self::Tree => !matches!(other, Self::Bool | Self::Number),
            _ => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TraitObject => "a trait object",
            Self::Bool => "a bool",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Variant => "an enum",
            Self::Sequence => "a sequence",
            Self::Keyed => "a struct or a map",
            Self::Tree => "a tree",
            Self::Unknown => "a value",
        })
    }
}
