//! Between a [`Value`] and the serializer's columns, in both directions.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use serde::ser::{SerializeMap, SerializeStruct, Serializer as _};

use super::Value;
use crate::array::crates::{SPARSE, SparseShape};
use crate::array::{Tensor, check_indices};
use crate::base::depth::with_stack;
use crate::base::error::{Result, bail};
use crate::base::size;
use crate::column::{Annotation, ArrayType, NumberGrid, Shown, SparseLines, View};
use crate::format::{Form, names};
use crate::ser::{Native, Serializer};

/// A value inside another.
///
/// A `Value` does not show the `Some` around it, so any may have been one. It is serialized as a
/// `Some`, which lets it share a column with the `None`s of its neighbours.
struct Inner<'a>(&'a Value);

impl Serialize for Inner<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_nullish() {
            self.0.serialize(serializer)
        } else {
            serializer.serialize_some(self.0)
        }
    }
}

/// The struct that a sparse vector with these values is to serde.
pub(super) fn sparse_shape(values: &Tensor) -> &'static SparseShape {
    let of_its_form = SPARSE.iter().find(|shape| shape.form == values.form);
    of_its_form.unwrap_or(&SPARSE[0])
}

/// Pushes a value to our own serializer, which can keep all that the value holds.
pub(super) fn native(value: &Value, serializer: &mut Serializer) -> Result<()> {
    match value {
        Value::Some(inner) => {
            // `Value::Some` must load back as `Value::Some`, so it may not share a column with the
            // `Some` of an `Inner`, which is not stored. An annotation that says nothing keeps it apart.
            serializer.mark(&Annotation::Form(Form::Plain));
            serializer.serialize_some(&**inner)
        }
        Value::Sequence(items) => serializer.collect_seq(items.iter().map(Inner)),
        Value::Struct(fields) => push_struct(fields, serializer),
        Value::Map(entries) => serializer.collect_map(
            entries
                .iter()
                .map(|(key, value)| (Inner(key), Inner(value))),
        ),
        Value::Object { name, value } => {
            serializer.mark(&Annotation::Type(name.clone().into()));
            serializer.wrapped(&**value)
        }
        Value::Versioned { version, value } => {
            serializer.mark(&Annotation::Version(*version));
            serializer.wrapped(&**value)
        }
        Value::Labelled { label, value } => {
            if label.contains('\0') {
                bail!(Invalid, "a label cannot hold NUL");
            }
            serializer.mark(&Annotation::Label(label.clone()));
            with_stack(|| value.serialize(serializer))
        }
        Value::Embedded(embedded) => embedded.push(serializer),
        Value::Shared(inner) => serializer.shared(
            Arc::as_ptr(inner).addr(),
            || Box::new(inner.clone()),
            |serializer| serializer.wrapped(&**inner),
        ),
        Value::Attributed { value, attributes } => {
            serializer.mark(&Annotation::Form(Form::Attributed));
            let attributes =
                Native(|serializer: &mut Serializer| push_struct(attributes, serializer));
            let mut pair = serializer.nameless_struct()?;
            pair.serialize_field(names::VALUE, &**value)?;
            pair.serialize_field(names::ATTRIBUTES, &attributes)?;
            pair.end()
        }
        _ => push_leaf(value, serializer),
    }
}

/// Pushes a value, and a struct as the map of its fields.
pub(super) fn as_collection(value: &Value, serializer: &mut Serializer) -> Result<()> {
    match value {
        Value::Struct(fields) => {
            let mut map = serializer.serialize_map(Some(fields.len()))?;
            for (name, value) in fields {
                map.serialize_entry(name, &Inner(value))?;
            }
            map.end_as_struct()
        }
        _ => native(value, serializer),
    }
}

fn push_struct(fields: &IndexMap<String, Value>, serializer: &mut Serializer) -> Result<()> {
    serializer.dynamic_struct(
        fields
            .iter()
            .map(|(name, value)| (name.as_str(), Inner(value))),
    )
}

/// It is not inlined, so that its locals take no stack at each level of a deep value.
#[inline(never)]
fn push_leaf(value: &Value, serializer: &mut Serializer) -> Result<()> {
    if let Some((element, bytes)) = value.as_number() {
        serializer.push_number(element, bytes);
        return Ok(());
    }
    match value {
        Value::Unit => serializer.serialize_unit(),
        Value::String(text) => serializer.serialize_str(text),
        Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
        Value::Tensor(tensor) => {
            let ty = ArrayType {
                form: tensor.form,
                element: tensor.element_type(),
                shape: tensor.shape().to_vec(),
            };
            serializer.push_row_major(ty, tensor.as_bytes())
        }
        Value::Link(path) => {
            serializer.mark(&Annotation::Form(Form::Link));
            serializer.serialize_str(path)
        }
        Value::Sparse {
            dim,
            indices,
            values,
        } => push_sparse(*dim, indices, values, serializer),
        _ => serializer.serialize_none(),
    }
}

fn push_sparse(
    dim: usize,
    indices: &[usize],
    values: &Tensor,
    serializer: &mut Serializer,
) -> Result<()> {
    check_indices(dim, indices, values.len())?;
    let flat_values = Native(|serializer: &mut Serializer| {
        let ty = ArrayType::plain(values.element_type(), [values.len()]);
        serializer.push_row_major(ty, values.as_bytes())
    });
    let shape = sparse_shape(values);
    let [dim_name, indices_name, values_name] = shape.fields;
    let mut fields = serializer.serialize_struct(shape.name, shape.fields.len())?;
    fields.serialize_field(dim_name, &dim)?;
    fields.serialize_field(indices_name, indices)?;
    fields.serialize_field(values_name, &flat_values)?;
    fields.end()
}

/// The shared values that have been met, by their numbers.
type SharedValues = HashMap<usize, Arc<Value>>;

/// The value of a view's only row.
pub(super) fn shown(view: View<'_>, shared: &mut SharedValues) -> Result<Value> {
    with_stack(|| shown_on_this_stack(view, shared))
}

fn shown_on_this_stack(view: View<'_>, shared: &mut SharedValues) -> Result<Value> {
    match view.show() {
        Shown::Some(inner) => Ok(shown(inner, shared)?.some()),
        Shown::Sequence(items) => {
            let items = items.into_iter().map(|item| shown(item, shared));
            Ok(Value::Sequence(items.collect::<Result<_>>()?))
        }
        Shown::Struct(fields) => {
            let mut values = IndexMap::with_capacity(fields.len());
            for (name, field) in fields {
                values.insert(name.to_owned(), shown(field, shared)?);
            }
            Ok(Value::Struct(values))
        }
        Shown::Map(entries) => {
            let mut values = Vec::with_capacity(entries.len());
            for (key, value) in entries {
                values.push((shown(key, shared)?, shown(value, shared)?));
            }
            Ok(Value::map(values))
        }
        Shown::Annotated(annotation, inner) => Ok(annotated(annotation, shown(inner, shared)?)),
        Shown::Shared(number, inner) => {
            if !shared.contains_key(&number) {
                let value = Arc::new(shown(inner, shared)?);
                shared.insert(number, value);
            }
            Ok(Value::Shared(shared[&number].clone()))
        }
        leaf => shown_leaf(view, leaf),
    }
}

#[inline(never)]
fn shown_leaf(view: View<'_>, leaf: Shown<'_>) -> Result<Value> {
    match leaf {
        Shown::None => Ok(Value::None),
        Shown::Text(text) => Ok(text.into()),
        Shown::Numbers(NumberGrid {
            row_shape,
            element,
            bytes,
        }) => {
            if row_shape.is_empty() {
                return Value::number(element, &bytes);
            }
            let tensor = Tensor::from_bytes(element, row_shape, &bytes)?;
            Ok(Value::tensor(Form::Plain, tensor))
        }
        Shown::Array(array) => {
            let bytes = view.store.bytes_of(array)?;
            let tensor = Tensor::from_bytes(array.ty.element, array.ty.shape.clone(), &bytes)?;
            Ok(Value::tensor(array.ty.form, tensor))
        }
        Shown::SparseVector(vector) => sparse_value(&vector),
        _ => Ok(Value::Unit),
    }
}

fn sparse_value(vector: &SparseLines<'_>) -> Result<Value> {
    let indices = size::from_bytes(&vector.indices).expect("they are below the dimension");
    let mut values = Tensor::from_bytes(vector.element, [indices.len()], vector.values)?;
    values.form = vector.form;
    Ok(Value::Sparse {
        dim: vector.dims[0],
        indices,
        values,
    })
}

#[inline(never)]
fn annotated(annotation: &Annotation, value: Value) -> Value {
    match (annotation, value) {
        (Annotation::Type(name), value) => Value::Object {
            name: name.to_string(),
            value: Box::new(value),
        },
        (Annotation::Version(version), value) => Value::Versioned {
            version: *version,
            value: Box::new(value),
        },
        (Annotation::Label(label), value) => Value::Labelled {
            label: label.clone(),
            value: Box::new(value),
        },
        (Annotation::Form(Form::Bytes), Value::Tensor(bytes)) => {
            Value::Bytes(bytes.as_bytes().to_vec())
        }
        (Annotation::Form(Form::Link), Value::String(path)) => Value::Link(path),
        (Annotation::Form(Form::Attributed), Value::Struct(mut pair)) => {
            let value = pair.swap_remove(names::VALUE).unwrap_or_default();
            match pair.swap_remove(names::ATTRIBUTES) {
                Some(Value::Struct(attributes)) => Value::Attributed {
                    value: Box::new(value),
                    attributes,
                },
                _ => value,
            }
        }
        (_, value) => value,
    }
}
