//! Between a [`Value`] and the serializer's columns, in both directions.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer as _};

use super::Value;
use crate::array::crates::{SPARSE, SparseShape};
use crate::array::{Tensor, check_indices};
use crate::error::Result;
use crate::format::{Form, names};
use crate::ser::{Mark, Native, Serializer, Shown, View};

/// A value inside another. Any may have been a `Some`, and so shares a column with `None`.
struct Inner<'a>(&'a Value);

impl Serialize for Inner<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_nullish() { self.0.serialize(serializer) } else { serializer.serialize_some(self.0) }
    }
}

pub(super) fn sparse_shape(values: &Tensor) -> &'static SparseShape {
    SPARSE.iter().find(|shape| shape.form == values.form).unwrap_or(&SPARSE[0])
}

fn record(fields: &IndexMap<String, Value>, serializer: &mut Serializer) -> Result<()> {
    serializer.record(fields.iter().map(|(name, value)| (name.as_str(), Inner(value))))
}

pub(super) fn native(value: &Value, serializer: &mut Serializer) -> Result<()> {
    let marked = |serializer: &mut Serializer, mark, value: &Value| {
        serializer.mark(&mark);
        serializer.wrapped(value)
    };
    match value {
        Value::Some(inner) => {
            // The mark says nothing, and keeps this out of the column of the `Some`s that go without saying.
            serializer.mark(&Mark::Form(Form::Plain));
            serializer.serialize_some(&**inner)
        }
        Value::Sequence(items) => serializer.collect_seq(items.iter().map(Inner)),
        Value::Struct(fields) => record(fields, serializer),
        Value::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (Inner(key), Inner(value)))),
        Value::Object { name, value } => marked(serializer, Mark::Type(name.clone().into()), value),
        Value::Versioned { version, value } => marked(serializer, Mark::Version(*version), value),
        Value::Shared(inner) => serializer.shared(
            Arc::as_ptr(inner).addr(),
            || Box::new(inner.clone()),
            |serializer| serializer.wrapped(&**inner),
        ),
        Value::Attributed { value, attributes } => {
            serializer.mark(&Mark::Form(Form::Attributed));
            let mut pair = serializer.nameless_struct()?;
            pair.serialize_field(names::VALUE, &**value)?;
            pair.serialize_field(
                names::ATTRIBUTES,
                &Native(|serializer: &mut Serializer| record(attributes, serializer)),
            )?;
            pair.end()
        }
        _ => leaf(value, serializer),
    }
}

#[inline(never)]
fn leaf(value: &Value, serializer: &mut Serializer) -> Result<()> {
    match value {
        Value::Unit => serializer.serialize_unit(),
        Value::String(text) => serializer.serialize_str(text),
        Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
        Value::Tensor(tensor) => {
            serializer.row_major(tensor.form, tensor.element_type(), tensor.shape(), tensor.as_bytes())
        }
        Value::Link(path) => {
            serializer.mark(&Mark::Form(Form::Link));
            serializer.serialize_str(path)
        }
        Value::Sparse { dim, indices, values } => {
            check_indices(*dim, indices, values.len())?;
            let (shape, flat) = (sparse_shape(values), |serializer: &mut Serializer| {
                serializer.row_major(Form::Plain, values.element_type(), &[values.len()], values.as_bytes())
            });
            let mut parts = serializer.serialize_struct(shape.name, 3)?;
            parts.serialize_field(shape.fields[0], dim)?;
            parts.serialize_field(shape.fields[1], indices)?;
            parts.serialize_field(shape.fields[2], &Native(flat))?;
            parts.end()
        }
        _ => match value.as_number() {
            Some((ty, bytes)) => serializer.row_major(Form::Plain, ty, &[], bytes),
            None => serializer.serialize_none(),
        },
    }
}

/// The value of one row. `shared` holds the shared values that have been met.
pub(super) fn shown(view: View<'_>, shared: &mut HashMap<usize, Arc<Value>>) -> Result<Value> {
    crate::depth::with_stack(|| shown_here(view, shared))
}

fn shown_here(view: View<'_>, shared: &mut HashMap<usize, Arc<Value>>) -> Result<Value> {
    Ok(match view.show() {
        Shown::Some(inner) => shown(inner, shared)?.some(),
        Shown::Sequence(items) => {
            Value::Sequence(items.into_iter().map(|item| shown(item, shared)).collect::<Result<_>>()?)
        }
        Shown::Struct(fields) => Value::Struct(
            fields.into_iter().map(|(name, field)| Ok((name.into(), shown(field, shared)?))).collect::<Result<_>>()?,
        ),
        Shown::Map(entries) => Value::map(
            entries
                .into_iter()
                .map(|(key, value)| Ok((shown(key, shared)?, shown(value, shared)?)))
                .collect::<Result<_>>()?,
        ),
        Shown::Marked(mark, inner) => with_mark(mark, shown(inner, shared)?),
        Shown::Shared(number, inner) => {
            if !shared.contains_key(&number) {
                let value = Arc::new(shown(inner, shared)?);
                shared.insert(number, value);
            }
            Value::Shared(shared[&number].clone())
        }
        leaf => shown_leaf(leaf)?,
    })
}

#[inline(never)]
fn shown_leaf(leaf: Shown<'_>) -> Result<Value> {
    Ok(match leaf {
        Shown::None => Value::None,
        Shown::Number(ty, bytes) => Value::number(ty, bytes)?,
        Shown::Text(text) => text.into(),
        Shown::Grid(ty, shape, bytes) => Value::tensor(Form::Plain, Tensor::from_bytes(ty, shape, &bytes)?),
        Shown::Array(array) => {
            Value::tensor(array.form, Tensor::from_bytes(array.ty, array.shape.clone(), &array.bytes()?)?)
        }
        Shown::Sparse(form, dim, indices, ty, bytes) => {
            let mut values = Tensor::from_bytes(ty, [indices.len()], bytes)?;
            values.form = form;
            Value::Sparse { dim, indices, values }
        }
        _ => Value::Unit,
    })
}

#[inline(never)]
fn with_mark(mark: &Mark, value: Value) -> Value {
    match (mark, value) {
        (Mark::Type(name), value) => Value::Object { name: name.to_string(), value: Box::new(value) },
        (Mark::Version(version), value) => Value::Versioned { version: *version, value: Box::new(value) },
        (Mark::Form(Form::Bytes), Value::Tensor(bytes)) => Value::Bytes(bytes.as_bytes().to_vec()),
        (Mark::Form(Form::Link), Value::String(path)) => Value::Link(path),
        (Mark::Form(Form::Attributed), Value::Struct(mut pair)) => {
            match (pair.swap_remove(names::VALUE), pair.swap_remove(names::ATTRIBUTES)) {
                (Some(value), Some(Value::Struct(attributes))) => {
                    Value::Attributed { value: Box::new(value), attributes }
                }
                (value, _) => value.unwrap_or_default(),
            }
        }
        (_, value) => value,
    }
}
