//! A [`Value`] in other serde formats, where an array is nested sequences.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, SerializeMap, SerializeTuple};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::save::sparse_shape;
use super::{Value, for_each_scalar, to_value};
use crate::array::Tensor;
use crate::base::element::{ElementType, Number};
use crate::format::{json, names, version};
use crate::{de, ser};

pub(super) fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Value::Unit => serializer.serialize_unit(),
        Value::Some(inner) => serializer.serialize_some(inner),
        Value::String(text) | Value::Link(text) => serializer.serialize_str(text),
        Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
        Value::Tensor(tensor) => NestedArray::of(tensor).serialize(serializer),
        Value::Sequence(items) => serializer.collect_seq(items),
        Value::Struct(fields) => serializer.collect_map(fields),
        Value::Map(entries) => {
            serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
        }
        Value::Object { name, value } => serializer.collect_map([(name, value)]),
        Value::Versioned { version, value } => {
            serializer.collect_map([(version::key(*version), value)])
        }
        Value::Labelled { value, .. } => value.serialize(serializer),
        Value::Embedded(_) => to_value(value)
            .map_err(S::Error::custom)?
            .serialize(serializer),
        Value::Shared(inner) => {
            let address = Arc::as_ptr(inner).addr();
            ser::send_shared(address, || Rc::new(inner.clone()), &**inner, serializer)
        }
        Value::Attributed { value, attributes } => {
            serialize_attributed(value, attributes, serializer)
        }
        Value::Sparse {
            dim,
            indices,
            values,
        } => serialize_sparse(*dim, indices, values, serializer),
        _ => serialize_scalar(value, serializer),
    }
}

fn serialize_scalar<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    // `half` would give the bits, which mean nothing to the reader of a text format.
    match value {
        Value::F16(number) => return serializer.serialize_f32(number.to_f32()),
        Value::Bf16(number) => return serializer.serialize_f32(number.to_f32()),
        _ => {}
    }
    macro_rules! try_scalar {
        ($variant:ident, $ty:ty) => {
            if let Value::$variant(number) = value {
                return number.serialize(serializer);
            }
        };
    }
    for_each_scalar!(try_scalar);
    serializer.serialize_none()
}

fn serialize_attributed<S: Serializer>(
    value: &Value,
    attributes: &IndexMap<String, Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(attributes.len() + 1))?;
    map.serialize_entry(names::OWN_VALUE, value)?;
    for (name, attribute) in attributes {
        map.serialize_entry(name, attribute)?;
    }
    map.end()
}

fn serialize_sparse<S: Serializer>(
    dim: usize,
    indices: &[usize],
    values: &Tensor,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let [dim_name, indices_name, values_name] = sparse_shape(values).fields;
    let mut map = serializer.serialize_map(Some(3))?;
    map.serialize_entry(dim_name, &dim)?;
    map.serialize_entry(indices_name, indices)?;
    map.serialize_entry(values_name, &NestedArray::of(values))?;
    map.end()
}

/// An array, or a part of one, that serializes as nested sequences.
struct NestedArray<'a> {
    ty: ElementType,
    shape: &'a [usize],
    bytes: &'a [u8],
}

impl<'a> NestedArray<'a> {
    fn of(tensor: &'a Tensor) -> Self {
        Self {
            ty: tensor.element_type(),
            shape: tensor.shape(),
            bytes: tensor.as_bytes(),
        }
    }

    /// An array without axes. A complex number is the pair of its parts.
    fn serialize_element<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(ty) = self.ty.part() {
            let mut parts = serializer.serialize_tuple(2)?;
            for bytes in self.bytes.chunks(ty.size()) {
                let shape = &[];
                parts.serialize_element(&NestedArray { ty, shape, bytes })?;
            }
            return parts.end();
        }
        match Number::read(self.ty, self.bytes).map_err(S::Error::custom)? {
            // serde has no wider float.
            Number::Float(nearest) if self.ty.size() > size_of::<f64>() => {
                serializer.serialize_f64(nearest)
            }
            _ => {
                let value = Value::number(self.ty, self.bytes).map_err(S::Error::custom)?;
                serialize_scalar(&value, serializer)
            }
        }
    }
}

impl Serialize for NestedArray<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some((&rows, shape)) = self.shape.split_first() else {
            return self.serialize_element(serializer);
        };
        let row_bytes = self.bytes.len().checked_div(rows).unwrap_or(0);
        serializer.collect_seq((0..rows).map(|row| NestedArray {
            ty: self.ty,
            shape,
            bytes: &self.bytes[row * row_bytes..][..row_bytes],
        }))
    }
}

/// Builds a [`Value`] from whatever a self-describing format holds.
pub(super) struct ValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident($ty:ty),)*) => {$(
        fn $method<E>(self, value: $ty) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars! {
        visit_bool(bool),
        visit_i8(i8),
        visit_i16(i16),
        visit_i32(i32),
        visit_i64(i64),
        visit_i128(i128),
        visit_u8(u8),
        visit_u16(u16),
        visit_u32(u32),
        visit_u64(u64),
        visit_u128(u128),
        visit_f32(f32),
        visit_f64(f64),
        visit_str(&str),
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::Bytes(bytes.to_vec()))
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Unit)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        Value::deserialize(inner).map(Value::some)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        let share = |content| Value::Shared(Arc::new(content));
        de::load_inside_newtype(inner, share)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Value::Sequence)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        if let [(Value::String(name), Value::String(text))] = &entries[..]
            && name == json::NUMBER
            && let Some((ty, bytes)) = json::exact_number(text)
        {
            return Value::number(ty, &bytes).map_err(serde::de::Error::custom);
        }
        Ok(Value::map(entries))
    }
}
