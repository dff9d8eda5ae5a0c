//! Saving loaded rows again as their own type would have been saved.

use std::collections::HashMap;

use serde::ser::SerializeTuple;
use serde::{Serialize, Serializer as _};

use crate::array::Tensor;
use crate::base::depth::{Depth, with_stack};
use crate::base::error::Result;
use crate::column::{Annotation, ColumnContent, View};
use crate::format::{Form, GroupKind, names};
use crate::node::text_attribute;
use crate::parse::{Object, ObjectKind};
use crate::ser::{Native, Serializer};
use crate::value::Value;

/// Where the type of a row has lists, and where it has tuples and arrays.
///
/// A [`Value`] does not tell them apart, and neither does a save if the lengths agree. A sequence that
/// can grow stores them differently, so its old rows must follow the pattern of the new ones.
pub(super) enum Pattern {
    /// Nothing shows it. A list is assumed, because that takes any length.
    Unknown,
    Array,
    List(Box<Pattern>),
    Tuple(Vec<Pattern>),
    Record(Vec<(String, Pattern)>),
    Map(Box<Pattern>),
}

impl Pattern {
    /// The pattern of rows that have just been serialized.
    pub(super) fn of(rows: View<'_>) -> Self {
        let rows = rows.narrow();
        if rows.is_empty() {
            return Self::Unknown;
        }
        let mut children = rows.children().into_iter().map(Self::of);
        match rows.content() {
            ColumnContent::Arrays(_) => Self::Array,
            ColumnContent::Tuple(_) => Self::Tuple(children.collect()),
            ColumnContent::List { .. } => Self::List(Box::new(Self::last_of(children))),
            ColumnContent::Map { .. } => Self::Map(Box::new(Self::last_of(children))),
            ColumnContent::Record(record) => {
                let names = record.fields.iter().map(|field| field.name.to_string());
                Self::Record(names.zip(children).collect())
            }
            ColumnContent::Optional { .. } | ColumnContent::Annotated { .. } => {
                children.next().unwrap_or(Self::Unknown)
            }
            _ => Self::Unknown,
        }
    }

    /// The pattern of stored columns, as far as they show it.
    pub(super) fn of_columns(columns: &Object, depth: Depth) -> Result<Self> {
        if columns.kind() != ObjectKind::Group {
            return Ok(Self::Unknown);
        }
        let member = |name: &str| match columns.follow(name)? {
            Some(member) => with_stack(|| Self::of_columns(&member, depth.sequence()?)),
            None => Ok(Self::Unknown),
        };
        let kind = text_attribute(columns, names::KIND)?;
        Ok(match kind.as_deref().and_then(GroupKind::named) {
            Some(GroupKind::List) => Self::List(Box::new(member(names::ITEMS)?)),
            Some(GroupKind::Sequence) => {
                let mut items = Vec::new();
                let mut name = 0.to_string();
                while columns.has_link(&name)? || columns.has_attribute(&name)? {
                    items.push(member(&name)?);
                    name = items.len().to_string();
                }
                Self::Tuple(items)
            }
            Some(_) => Self::Unknown,
            None => {
                let mut fields = Vec::new();
                for stored in columns.link_names()? {
                    if let Some(name) = names::unescape(&stored) {
                        fields.push((name.into_owned(), member(&stored)?));
                    }
                }
                Self::Record(fields)
            }
        })
    }

    /// This pattern, with what it does not show taken from another of the same type.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, other) => other,
            (Self::List(items), Self::List(other)) => Self::List(Box::new(items.or(*other))),
            (Self::Tuple(items), Self::Tuple(others)) if items.len() == others.len() => {
                let pairs = items.into_iter().zip(others);
                Self::Tuple(pairs.map(|(item, other)| item.or(other)).collect())
            }
            (Self::Record(fields), Self::Record(others)) => {
                let mut others: HashMap<_, _> = others.into_iter().collect();
                let mut merged = Vec::new();
                for (name, field) in fields {
                    let other = others.remove(&name).unwrap_or(Self::Unknown);
                    merged.push((name, field.or(other)));
                }
                Self::Record(merged)
            }
            (own, _) => own,
        }
    }

    fn last_of(children: impl Iterator<Item = Self>) -> Self {
        children.last().unwrap_or(Self::Unknown)
    }

    fn field(&self, name: &str) -> &Self {
        match self {
            Self::Map(values) => values,
            Self::Record(fields) => match fields.iter().find(|(field, _)| field == name) {
                Some((_, pattern)) => pattern,
                None => &Self::Unknown,
            },
            _ => &Self::Unknown,
        }
    }

    /// Pushes a value as its own type would have.
    pub(super) fn push(&self, value: &Value, out: &mut Serializer) -> Result<()> {
        match (value, self) {
            (Value::Tensor(tensor), Self::List(_) | Self::Tuple(_) | Self::Unknown)
                if is_nested_list(tensor) =>
            {
                self.push(&Value::Sequence(rows_of(tensor)?), out)
            }
            (Value::Sequence(items), Self::Tuple(patterns)) if items.len() == patterns.len() => {
                let mut tuple = out.serialize_tuple(items.len())?;
                for (item, pattern) in items.iter().zip(patterns) {
                    tuple.serialize_element(&pattern.inner(item))?;
                }
                tuple.end()
            }
            (Value::Sequence(items), Self::List(pattern)) => {
                out.collect_seq(items.iter().map(|item| pattern.inner(item)))
            }
            (Value::Sequence(items), _) => {
                out.collect_seq(items.iter().map(|item| Self::Unknown.inner(item)))
            }
            (Value::Struct(fields), _) => {
                let fields = fields.iter();
                out.dynamic_struct(
                    fields.map(|(name, field)| (name.as_str(), self.field(name).inner(field))),
                )
            }
            (Value::Versioned { version, value }, _) => {
                out.mark(&Annotation::Version(*version));
                out.wrapped(&Native(|out: &mut Serializer| self.push(value, out)))
            }
            _ => value.serialize(out),
        }
    }

    /// A value inside another. It may have been a `Some`, and must share a column with any `None`.
    fn inner<'a>(&'a self, value: &'a Value) -> impl Serialize + 'a {
        Native(move |out: &mut Serializer| {
            if value.is_nullish() {
                return value.serialize(out);
            }
            out.serialize_some(&Native(|out: &mut Serializer| self.push(value, out)))
        })
    }
}

fn is_nested_list(tensor: &Tensor) -> bool {
    tensor.form == Form::Plain && !tensor.shape().is_empty()
}

/// The elements of an array's first axis.
fn rows_of(tensor: &Tensor) -> Result<Vec<Value>> {
    let element = tensor.element_type();
    let row_shape = &tensor.shape()[1..];
    let row_bytes = row_shape.iter().product::<usize>() * element.size();
    let mut rows = Vec::new();
    for row in 0..tensor.shape()[0] {
        let bytes = &tensor.as_bytes()[row * row_bytes..][..row_bytes];
        rows.push(match row_shape {
            [] => Value::number(element, bytes)?,
            _ => Value::tensor(Form::Plain, Tensor::from_bytes(element, row_shape, bytes)?),
        });
    }
    Ok(rows)
}
