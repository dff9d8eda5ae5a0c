//! A [`Value`] in other serde formats, where an array is nested sequences.

use serde::de::{self, Visitor};
use serde::ser::{SerializeMap, SerializeTuple};
use serde::{Serialize, Serializer};

use super::Value;
use crate::element::{ElementType, Number};
use crate::format::{names, version};

struct Nested<'a> {
    ty: ElementType,
    shape: &'a [usize],
    bytes: &'a [u8],
}

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { ty, bytes, .. } = *self;
        if let Some((&len, shape)) = self.shape.split_first() {
            let step = bytes.len().checked_div(len).unwrap_or(0);
            return serializer.collect_seq((0..len).map(|row| Nested {
                ty,
                shape,
                bytes: &bytes[row * step..][..step],
            }));
        }
        match (ty.part(), Number::read(ty, bytes).map_err(serde::ser::Error::custom)?) {
            (Some(ty), _) => {
                let mut parts = serializer.serialize_tuple(2)?;
                bytes
                    .chunks(ty.size())
                    .try_for_each(|bytes| parts.serialize_element(&Nested { ty, shape: &[], bytes }))?;
                parts.end()
            }
            (None, Number::Float(value)) if ty == ElementType::F80 => serializer.serialize_f64(value),
            (None, _) => serialize(&Value::number(ty, bytes).map_err(serde::ser::Error::custom)?, serializer),
        }
    }
}

pub(super) fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    macro_rules! try_scalar {
        ($variant:ident, $ty:ty) => {
            if let Value::$variant(number) = value {
                return number.serialize(serializer);
            }
        };
    }
    match value {
        Value::F16(number) => serializer.serialize_f32(number.to_f32()),
        Value::Bf16(number) => serializer.serialize_f32(number.to_f32()),
        Value::Unit => serializer.serialize_unit(),
        Value::Some(inner) => serializer.serialize_some(inner),
        Value::String(text) | Value::Link(text) => serializer.serialize_str(text),
        Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
        Value::Tensor(tensor) => {
            Nested { ty: tensor.element_type(), shape: tensor.shape(), bytes: tensor.as_bytes() }.serialize(serializer)
        }
        Value::Sequence(items) => serializer.collect_seq(items),
        Value::Struct(fields) => serializer.collect_map(fields),
        Value::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        Value::Object { name, value } => serializer.collect_map([(name, value)]),
        Value::Versioned { version, value } => serializer.collect_map([(version::key(*version), value)]),
        Value::Shared(inner) => inner.serialize(serializer),
        Value::Attributed { value, attributes } => {
            let mut map = serializer.serialize_map(Some(attributes.len() + 1))?;
            map.serialize_entry(names::OWN_VALUE, value)?;
            attributes.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
            map.end()
        }
        Value::Sparse { dim, indices, values } => {
            let (mut map, [dim_name, indices_name, values_name]) =
                (serializer.serialize_map(Some(3))?, super::save::sparse_shape(values).fields);
            map.serialize_entry(dim_name, dim)?;
            map.serialize_entry(indices_name, indices)?;
            map.serialize_entry(
                values_name,
                &Nested { ty: values.element_type(), shape: values.shape(), bytes: values.as_bytes() },
            )?;
            map.end()
        }
        _ => {
            super::for_each_scalar!(try_scalar);
            serializer.serialize_none()
        }
    }
}

pub(super) struct AnyValue;

macro_rules! visit {
    ($($method:ident($ty:ty) => $make:expr),*) => {$(
        fn $method<E>(self, value: $ty) -> Result<Value, E> {
            Ok($make(value))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(bool) => Value::Bool, visit_f32(f32) => Value::F32, visit_f64(f64) => Value::F64,
        visit_i8(i8) => Value::I8, visit_i16(i16) => Value::I16, visit_i32(i32) => Value::I32,
        visit_i64(i64) => Value::I64, visit_i128(i128) => Value::I128,
        visit_u8(u8) => Value::U8, visit_u16(u16) => Value::U16, visit_u32(u32) => Value::U32,
        visit_u64(u64) => Value::U64, visit_u128(u128) => Value::U128,
        visit_str(&str) => Value::from, visit_bytes(&[u8]) => |bytes: &[u8]| Value::Bytes(bytes.to_vec())
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Unit)
    }

    fn visit_some<D: de::Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        de::Deserialize::deserialize(inner).map(Value::some)
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        de::Deserialize::deserialize(inner)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, seq: A) -> Result<Value, A::Error> {
        de::Deserialize::deserialize(de::value::SeqAccessDeserializer::new(seq)).map(Value::Sequence)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Value::map)
    }
}
