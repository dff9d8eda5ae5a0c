//! A value for a visitor that gave no hint: as it was saved if it is ours, else as it is stored.

use serde::de::{IntoDeserializer, Visitor};

use super::Deserializer;
use super::access::{visit_entries, visit_entry, visit_items, visit_record};
use crate::element::{ElementType, Number};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{Form, Nothing, version};
use crate::node::{At, Mark, Node, Numbers, present};

pub(super) fn visit<'de, V: Visitor<'de>>(
    Deserializer { at, depth, .. }: Deserializer,
    visitor: V,
) -> Result<V::Value> {
    let at = match said_or_path(at)? {
        Ok(at) => at,
        Err(path) => return visitor.visit_string(path),
    };
    match &*at.node {
        Node::Marked(Mark::Type(names), inner) => visit_entry(&names[0], &at.beside(inner), depth, visitor),
        Node::Marked(Mark::Version(number), inner) => {
            visit_entry(&version::key(*number), &at.beside(inner), depth, visitor)
        }
        Node::Nothing(Nothing::None) | Node::Null => visitor.visit_none(),
        Node::Nothing(Nothing::Unit) | Node::NamedType => visitor.visit_unit(),
        Node::Some(inner) => visitor.visit_some(Deserializer::at(at.beside(inner), depth.wrapper()?)),
        Node::Numbers(numbers) if numbers.ty.part().is_none() => visit_number(numbers, at.row, visitor),
        Node::Labels(numbers, _) if at.text_bytes()?.is_none() => visit_number(numbers, at.row, visitor),
        Node::Text(..) | Node::Labels(..) | Node::Bytes(Form::Text, _) => match at.text() {
            Ok(Some(text)) => visitor.visit_str(&text),
            _ => visit_bytes(&at, visitor),
        },
        Node::Bytes(..) | Node::Raw(..) => visit_bytes(&at, visitor),
        Node::Record(record) => visit_record(&at, record, false, depth, visitor),
        Node::Map(..) => visit_entries(at.entries()?.expect("it is a map"), depth, visitor),
        _ => match (present::as_saved(&at)?, &*at.node) {
            (Some(saved), _) => visit(Deserializer::at(saved, depth), visitor),
            (None, Node::Array(array)) if array.shape.is_empty() => {
                visit(Deserializer::at(at.scalar()?, depth.wrapper()?), visitor)
            }
            (None, _) => visit_items(&at, at.items()?.ok_or_else(|| at.mismatch("a value"))?, depth, visitor),
        },
    }
}

/// The value with its type and version; or the path of a link that leads nowhere or in a circle.
fn said_or_path(at: At) -> Result<Result<At, String>> {
    let mut at = at.resolve()?;
    if let (Some(_), Node::Marked(_, inner)) = (at.origin(), &*at.node) {
        at = at.beside(inner).resolve()?;
    }
    match (at.clone().until(|mark| matches!(mark, Mark::Type(_) | Mark::Version(_))), &*at.node) {
        (Err(error), Node::Link(link)) if matches!(error.kind(), ErrorKind::Cycle | ErrorKind::NotFound) => {
            (link.path)()?.map(Err).ok_or(error)
        }
        (found, _) => found.map(Ok),
    }
}

fn visit_bytes<'de, V: Visitor<'de>>(at: &At, visitor: V) -> Result<V::Value> {
    let bytes = at.bytes()?.ok_or_else(|| at.mismatch("bytes"))?.into_owned();
    // `serde_json::Value` refuses bytes, and holds them as numbers when it serializes them.
    if std::any::type_name::<V::Value>() == "serde_json::value::Value" {
        return visitor.visit_seq(serde::de::value::SeqDeserializer::new(bytes.into_iter()));
    }
    visitor.visit_byte_buf(bytes)
}

fn visit_number<'de, V: Visitor<'de>>(numbers: &Numbers, row: usize, visitor: V) -> Result<V::Value> {
    match numbers.ty {
        ElementType::F16 | ElementType::Bf16 if numbers.as_saved => {
            let mut bits = [0; 2];
            numbers.read(row..row + 1, numbers.ty, &mut bits)?;
            visitor.visit_newtype_struct(IntoDeserializer::<Error>::into_deserializer(u16::from_le_bytes(bits)))
        }
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => visitor.visit_f32(numbers.get(row)?),
        ElementType::F64 => visitor.visit_f64(numbers.get(row)?),
        ty => match (numbers.number(row)?, ty.class() == crate::element::Class::Signed, ty.size()) {
            (Number::Bool(value), ..) => visitor.visit_bool(value),
            (Number::Float(value), ..) => visitor.visit_f64(value),
            (_, true, 1) => visitor.visit_i8(numbers.get(row)?),
            (_, true, 2) => visitor.visit_i16(numbers.get(row)?),
            (_, true, 4) => visitor.visit_i32(numbers.get(row)?),
            (_, true, 8) => visitor.visit_i64(numbers.get(row)?),
            (_, true, _) => visitor.visit_i128(numbers.get(row)?),
            (_, false, 1) => visitor.visit_u8(numbers.get(row)?),
            (_, false, 2) => visitor.visit_u16(numbers.get(row)?),
            (_, false, 4) => visitor.visit_u32(numbers.get(row)?),
            (_, false, 8) => visitor.visit_u64(numbers.get(row)?),
            (_, false, _) => visitor.visit_u128(numbers.get(row)?),
        },
    }
}
