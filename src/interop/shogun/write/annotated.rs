//! A value together with what is said about it.

use indexmap::IndexMap;

use super::cannot_hold;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::interop::shogun::{CONTAINER_TYPE, PRIMITIVE, RANK, primitive_named};
use crate::value::{Value, from_value};

/// A value with its wrappers taken off.
pub(super) struct Annotated<'a> {
    pub content: &'a Value,
    /// The name of its type, if it is a trait object.
    pub class: Option<&'a str>,
    attributes: Option<&'a IndexMap<String, Value>>,
}

impl<'a> Annotated<'a> {
    pub(super) fn of(value: &'a Value) -> Self {
        match value {
            Value::Object { name, value } => Self {
                class: Some(name),
                ..Self::of(value)
            },
            Value::Attributed { value, attributes } => Self {
                attributes: Some(attributes),
                ..Self::of(value)
            },
            Value::Versioned { value, .. } => Self::of(value),
            Value::Shared(value) => Self::of(value),
            content => Self {
                content,
                class: None,
                attributes: None,
            },
        }
    }

    /// The same, but an enum's variant with fields counts as an object of the class that it is
    /// named after, as it does on load.
    pub(super) fn of_object(value: &'a Value) -> Self {
        let annotated = Self::of(value);
        if annotated.class.is_none()
            && let Value::Struct(variant) = annotated.content
            && variant.len() == 1
            && let Some((name, fields)) = variant.first()
            && name.starts_with(char::is_uppercase)
            && let Value::Struct(_) = fields.content()
        {
            return Self {
                class: Some(name),
                ..Self::of(fields)
            };
        }
        annotated
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&'a Value> {
        self.attributes?.get(name)
    }

    pub(super) fn text_attribute(&self, name: &str) -> Option<&'a str> {
        match self.attribute(name)? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number of axes that it says it has, if it was read from Shogun.
    pub(super) fn declared_rank(&self) -> Result<Option<usize>> {
        if let Some(rank) = self.attribute(RANK) {
            return Ok(Some(from_value(rank)?));
        }
        match self.text_attribute(CONTAINER_TYPE) {
            Some(container) if container.contains("Matrix") => Ok(Some(2)),
            Some(_) => Ok(Some(1)),
            None => Ok(None),
        }
    }

    /// The one element type that it declares and that its parts have, if either tells.
    pub(super) fn element_type(
        &self,
        types_of_parts: impl IntoIterator<Item = ElementType>,
    ) -> Result<Option<ElementType>> {
        let mut agreed = self.text_attribute(PRIMITIVE).and_then(primitive_named);
        for found in types_of_parts {
            let ty = *agreed.get_or_insert(found);
            if found != ty {
                return Err(cannot_hold(format_args!(
                    "a sequence of both {ty} and {found}"
                )));
            }
        }
        Ok(agreed)
    }
}
