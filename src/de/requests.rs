//! serde's requests, each answered from a cursor.

use std::borrow::Cow;

use serde::de::{self, Visitor};

use super::maps::visit_map;
use super::records::{visit_entry, visit_record};
use super::{
    Asked, CursorDeserializer, Frame, OBJECT, Purpose, any, enums, expected, identity, positional,
    sequences, structs,
};
use crate::array::crates;
use crate::base::depth::{Depth, with_debug_stack};
use crate::base::element::{Element, ElementType};
use crate::base::error::{Error, Result};
use crate::format::json;
use crate::node::{Bare, Body, Cursor, Peeled, RecordNode};

macro_rules! deserialize_numbers {
    ($($method:ident => $visit:ident,)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.number()?)
        }
    )*};
}

macro_rules! same_as {
    ($($method:ident($($unused:ty),*) => $target:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl CursorDeserializer<'_> {
    #[inline(always)]
    fn number<T: Element>(self) -> Result<T> {
        match self.cursor().held() {
            Some(number) => Ok(number),
            None => self.fetch_number(),
        }
    }

    #[cold]
    #[inline(never)]
    fn fetch_number<T: Element>(self) -> Result<T> {
        self.cursor().number()
    }

    #[inline(never)]
    fn find_option_content(self) -> Result<Option<Cursor>> {
        self.cursor().resolve()?.option_content()
    }
}

impl<'de> de::Deserializer<'de> for CursorDeserializer<'_> {
    type Error = Error;

    deserialize_numbers! {
        deserialize_bool => visit_bool,
        deserialize_f32 => visit_f32,
        deserialize_f64 => visit_f64,
        deserialize_i8 => visit_i8,
        deserialize_i16 => visit_i16,
        deserialize_i32 => visit_i32,
        deserialize_i64 => visit_i64,
        deserialize_i128 => visit_i128,
        deserialize_u8 => visit_u8,
        deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64,
        deserialize_u128 => visit_u128,
    }

    same_as! {
        deserialize_char() => deserialize_str,
        deserialize_string() => deserialize_str,
        deserialize_bytes() => deserialize_byte_buf,
        deserialize_identifier() => deserialize_any,
        deserialize_unit_struct(&'static str) => deserialize_unit,
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        any::visit(self.cursor().to_owned(), self.depth(), visitor)
    }

    #[inline]
    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let bits = match self.frame.purpose {
            Purpose::HalfBits(ElementType::F16) => self.number::<half::f16>()?.to_bits(),
            Purpose::HalfBits(_) => self.number::<half::bf16>()?.to_bits(),
            Purpose::Value | Purpose::MapKey => self.number()?,
        };
        visitor.visit_u16(bits)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.cursor().scalar()?;
        match value.text()? {
            Some(Cow::Borrowed(text)) => visitor.visit_str(text),
            Some(Cow::Owned(text)) => visitor.visit_string(text),
            None => match value.body() {
                Body::Numbers(numbers) if self.frame.purpose == Purpose::MapKey => {
                    visitor.visit_string(numbers.number(value.row())?.to_string())
                }
                _ => Err(value.mismatch(expected(&visitor))),
            },
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.cursor().resolve()?;
        let bare = value.clone().bare()?;
        if let Some(words) = identity::words::<V>(&bare) {
            return words;
        }
        if let Some(bytes) = bare.bytes()? {
            return visitor.visit_byte_buf(bytes.into_owned());
        }
        match value.scalar_of(bare.clone())?.bytes()? {
            Some(bytes) => visitor.visit_byte_buf(bytes.into_owned()),
            None => Err(bare.mismatch(expected(&visitor))),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let cursor = self.cursor().advance()?;
        let found;
        let content = if cursor.as_bare().is_some() {
            cursor.bare_option_content()
        } else {
            found = self.find_option_content()?;
            found.as_ref().map(Cursor::as_ref)
        };
        let Some(cursor) = content else {
            return visitor.visit_none();
        };
        let frame = Frame {
            context: cursor.context,
            depth: self.depth().wrapper()?,
            purpose: self.frame.purpose,
        };
        with_debug_stack(
            #[inline(always)]
            || visitor.visit_some(frame.deserializer(cursor.node)),
        )
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = self.cursor().resolve()?.bare()?;
        match value.body() {
            Body::Nothing(_) | Body::Null(_) | Body::NamedType => visitor.visit_unit(),
            Body::Record(record) if record.members.is_empty() => visitor.visit_unit(),
            _ => Err(value.mismatch(expected(&visitor))),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == json::RAW_VALUE {
            return self.deserialize_map(visitor);
        }
        let found;
        let mut content = self.cursor();
        if name == OBJECT {
            found = match self.cursor().resolve()?.peel_type()? {
                Peeled::Found(names, content) => {
                    return visit_entry(names.stored(), content, self.depth(), visitor);
                }
                Peeled::Bare(value) => Cursor::from(value),
            };
            content = found.as_ref();
        }
        let frame = Frame {
            context: content.context,
            depth: self.depth().wrapper()?,
            purpose: crates::half(name).map_or(self.frame.purpose, Purpose::HalfBits),
        };
        visitor.visit_newtype_struct(frame.deserializer(content.node))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        sequences::visit_seq(self, visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        sequences::visit_tuple(self, len, visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = structs::for_map(self.cursor().resolve()?)?;
        visit_record_or_map(value, Asked::Map, self.depth(), visitor)
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let found;
        let value = match self.cursor().advance()?.as_bare() {
            Some(row) if row.record().is_some_and(RecordNode::is_plain_row) => row,
            _ => {
                found = structs::for_struct(self, name, fields)?;
                found.as_ref()
            }
        };
        if let Some(record) = value.record()
            && let Some(columns) = positional::columns_for::<V>(record, value.row(), fields)
        {
            return positional::visit(value, record, columns, self.depth(), visitor);
        }
        visit_record_or_map(value.to_owned(), Asked::Struct, self.depth(), visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        enums::visit(self, name, variants, visitor)
    }

    /// Nothing is opened.
    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn is_human_readable(&self) -> bool {
        self.answer_probe();
        true
    }
}

#[inline(never)]
fn visit_record_or_map<'de, V: Visitor<'de>>(
    value: Bare,
    asked: Asked,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    if let Some(record) = value.record() {
        return visit_record(value.as_ref(), record, asked, depth, visitor);
    }
    match value.map()? {
        Some(map) => visit_map(map, depth, visitor),
        None => Err(value.mismatch(expected(&visitor))),
    }
}
