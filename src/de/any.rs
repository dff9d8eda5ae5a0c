//! A value for a visitor that gave no hint: as it was saved if it is ours, else as it is stored.

use serde::de::value::{SeqDeserializer, U16Deserializer};
use serde::de::{Deserializer as _, Visitor};

use super::maps::visit_map;
use super::records::{visit_entry, visit_record};
use super::sequences::FoundSequence;
use super::{Asked, Frame, expected, tickets};
use crate::base::depth::Depth;
use crate::base::element::{ByteFloat, ElementType};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::{Nothing, version};
use crate::node::{Author, Bare, Body, Cursor, Mark, Numbers, Peeled, Resolved, Wrapper, present};

/// What the visitor of `serde_json::Value` says that it takes.
const EXPECTING_JSON: &str = "any valid JSON value";

/// What a value is to a visitor that takes anything.
enum Unhinted {
    Bare(Bare),
    /// A trait object or a versioned value, which other formats store as a map of one entry.
    Keyed(String, Cursor),
    /// The path of a link that leads nowhere, or in a circle.
    Path(String),
}

pub(super) fn visit<'de, V: Visitor<'de>>(
    cursor: Cursor,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    let value = cursor.resolve()?;
    if let Some(holder) = value.holder()
        && tickets::is_for_buffer::<V>()
        && let Some(ticketed) = tickets::issue(holder, depth)?
    {
        return ticketed.deserialize_any(visitor);
    }
    match look_at(value)? {
        Unhinted::Bare(value) => visit_bare(&value, depth, visitor),
        Unhinted::Keyed(key, value) => visit_entry(&key, value, depth, visitor),
        Unhinted::Path(path) => visitor.visit_string(path),
    }
}

fn look_at(mut value: Resolved) -> Result<Unhinted> {
    while let Resolved::Wrapped(wrapped) = &value
        && let Wrapper::Marked {
            mark: Mark::Origin(_) | Mark::Sole(_),
            inner,
        } = wrapped.wrapper()
    {
        value = wrapped.beside(inner).resolve()?;
    }
    let wrapped = match value {
        Resolved::Bare(bare) => return Ok(Unhinted::Bare(bare)),
        Resolved::Wrapped(wrapped) => wrapped,
    };
    let error = match Resolved::Wrapped(wrapped.clone()).peel(key_of) {
        Ok(Peeled::Bare(bare)) => return Ok(Unhinted::Bare(bare)),
        Ok(Peeled::Found(key, inner)) => return Ok(Unhinted::Keyed(key, inner)),
        Err(error) => error,
    };
    if let Wrapper::Link(link) = wrapped.wrapper()
        && matches!(error.kind(), ErrorKind::Cycle | ErrorKind::NotFound)
        && let Some(path) = (link.path)()?
    {
        return Ok(Unhinted::Path(path));
    }
    Err(error)
}

fn key_of(mark: &Mark) -> Option<String> {
    match mark {
        Mark::Type(names) => Some(names.stored().to_owned()),
        Mark::Version(number) => Some(version::key(*number)),
        _ => None,
    }
}

fn visit_bare<'de, V: Visitor<'de>>(value: &Bare, depth: Depth, visitor: V) -> Result<V::Value> {
    match value.body() {
        Body::Nothing(Nothing::None) | Body::Null(_) => visitor.visit_none(),
        Body::Nothing(Nothing::Unit) | Body::NamedType => visitor.visit_unit(),
        Body::Some(inner) => {
            let frame = Frame::new(value.as_ref().context, depth.wrapper()?);
            visitor.visit_some(frame.deserializer(inner))
        }
        Body::Numbers(numbers) if numbers.ty.part().is_none() => {
            visit_number(numbers.for_any_type(value.row()), value.row(), visitor)
        }
        Body::Labels(labels) => match labels.label(value.row())? {
            Some(label) => visitor.visit_str(label),
            None => visit_number(&labels.numbers, value.row(), visitor),
        },
        Body::Text(_) | Body::Utf8(_) => match value.text() {
            Ok(Some(text)) => visitor.visit_str(&text),
            _ => visit_bytes(value, visitor),
        },
        Body::Bytes(_) | Body::RawBytes(_) => visit_bytes(value, visitor),
        Body::Record(record) => visit_record(value.as_ref(), record, Asked::Map, depth, visitor),
        _ => visit_collection(value, depth, visitor),
    }
}

fn visit_collection<'de, V: Visitor<'de>>(
    value: &Bare,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    if let Some(map) = value.map()? {
        return visit_map(map, depth, visitor);
    }
    if let Some(saved) = present::as_saved(value)? {
        return visit_bare(&saved, depth, visitor);
    }
    if let Some(text) = value.matlab_text() {
        return visitor.visit_string(text);
    }
    if let Some(element) = value.element_without_axes() {
        return visit(element, depth.wrapper()?, visitor);
    }
    match value.sequence()? {
        Some(items) => {
            let found = FoundSequence::new(value.clone(), items);
            found.as_ref().visit(depth, visitor)
        }
        None => Err(value.mismatch("a value")),
    }
}

fn visit_bytes<'de, V: Visitor<'de>>(value: &Bare, visitor: V) -> Result<V::Value> {
    let Some(bytes) = value.bytes()? else {
        return Err(value.mismatch("bytes"));
    };
    let bytes = bytes.into_owned();
    // `serde_json::Value` refuses bytes, and holds them as numbers when it serializes them.
    if expected(&visitor).to_string() == EXPECTING_JSON {
        return visitor.visit_seq(SeqDeserializer::new(bytes.into_iter()));
    }
    visitor.visit_byte_buf(bytes)
}

fn visit_number<'de, V: Visitor<'de>>(
    numbers: &Numbers,
    row: usize,
    visitor: V,
) -> Result<V::Value> {
    match numbers.ty {
        // `half` gave us a newtype of the bits, and takes nothing else back.
        ElementType::F16 | ElementType::Bf16 if numbers.author == Author::Serde => {
            let mut bits = [0; 2];
            numbers.read(row..row + 1, numbers.ty, &mut bits)?;
            visitor.visit_newtype_struct(U16Deserializer::<Error>::new(u16::from_le_bytes(bits)))
        }
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => {
            visitor.visit_f32(numbers.get(row)?)
        }
        ElementType::Bool => visitor.visit_bool(numbers.get(row)?),
        ElementType::I8 => visitor.visit_i8(numbers.get(row)?),
        ElementType::I16 => visitor.visit_i16(numbers.get(row)?),
        ElementType::I32 => visitor.visit_i32(numbers.get(row)?),
        ElementType::I64 => visitor.visit_i64(numbers.get(row)?),
        ElementType::I128 => visitor.visit_i128(numbers.get(row)?),
        ElementType::U8 => visitor.visit_u8(numbers.get(row)?),
        ElementType::U16 => visitor.visit_u16(numbers.get(row)?),
        ElementType::U32 => visitor.visit_u32(numbers.get(row)?),
        ElementType::U64 => visitor.visit_u64(numbers.get(row)?),
        ElementType::U128 => visitor.visit_u128(numbers.get(row)?),
        ty if ByteFloat::of(ty).is_some() => visitor.visit_f32(numbers.get(row)?),
        // serde has no wider float.
        _ => visitor.visit_f64(numbers.get(row)?),
    }
}
