//! The parts of sequences, records, maps and enums, one at a time.

use std::rc::Rc;

use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::key::Key;
use super::{Deserializer, Mode};
use crate::depth::{Depth, with_debug_stack, with_stack};
use crate::error::{Error, Result};
use crate::format::names;
use crate::node::{At, Field, Items, Node, Record, RecordKind};

struct Elements {
    items: Items,
    next: usize,
    depth: Depth,
}

#[inline]
pub(super) fn visit_items<'de, V: Visitor<'de>>(
    sequence: &At,
    items: Items,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    sequence.spend(&items)?;
    let mut elements = Elements { items, next: 0, depth: depth.container()? };
    let value = with_debug_stack(|| visitor.visit_seq(&mut elements))?;
    if elements.next < elements.items.len {
        return Err(Error::mismatch(format_args!("{} elements", elements.next), elements.items.len));
    }
    Ok(value)
}

impl<'de> de::SeqAccess<'de> for Elements {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let index = self.next;
        if index == self.items.len {
            return Ok(None);
        }
        self.next += 1;
        seed.deserialize(Deserializer::at(self.items.get(index), self.depth))
            .map(Some)
            .map_err(|error| error.within(index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len - self.next)
    }
}

struct Fields<'a> {
    at: &'a At,
    fields: std::slice::Iter<'a, Field>,
    kind: RecordKind,
    /// Whether every member will be read, so that looking at one early costs nothing.
    open_early: bool,
    current: Option<&'a Field>,
    opened: Option<At>,
    depth: Depth,
}

#[inline(always)]
pub(super) fn visit_record<'de, V: Visitor<'de>>(
    at: &At,
    record: &Record,
    as_struct: bool,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    let (open_early, depth) = (!as_struct && record.kind == RecordKind::Group, depth.container()?);
    with_debug_stack(|| {
        visitor.visit_map(Fields {
            at,
            fields: record.fields.iter(),
            kind: record.kind,
            open_early,
            current: None,
            opened: None,
            depth,
        })
    })
}

impl Fields<'_> {
    /// A named datatype is a member of its group, but not an entry of the map that the group is.
    #[cold]
    fn is_entry(&mut self, field: &Field) -> bool {
        self.opened = self.at.beside(&field.node).unambiguous().resolve().ok();
        !self
            .opened
            .as_ref()
            .and_then(At::origin)
            .is_some_and(|origin| origin.object.kind() == crate::h5::Kind::Datatype)
    }

    #[cold]
    fn within(&self, error: Error, field: &Field) -> Error {
        if self.kind == RecordKind::Presented { error } else { error.within(names::escape(&field.name)) }
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        while let Some(field) = self.fields.next() {
            if self.at.has(field)? && (!self.open_early || self.is_entry(field)) {
                self.current = Some(field);
                return seed.deserialize(Key(&field.name)).map(Some).map_err(|error| self.within(error, field));
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let field = self.current.ok_or_else(value_before_key)?;
        let at = if self.open_early { self.opened.take() } else { None };
        seed.deserialize(Deserializer::at(at.unwrap_or_else(|| self.at.beside(&field.node)), self.depth))
            .map_err(|error| self.within(error, field))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.fields.len())
    }
}

#[cold]
fn value_before_key() -> Error {
    de::Error::custom("a value was asked for before its key")
}

/// A map of one entry, whose key is not a place in the file.
pub(super) fn visit_entry<'de, V: Visitor<'de>>(key: &str, value: &At, depth: Depth, visitor: V) -> Result<V::Value> {
    let record = Record { fields: vec![Field::new(key, value.node.clone())], kind: RecordKind::Presented };
    // On save this was a mark, which costs a wrapper and not a container.
    let depth = depth.wrapper()?;
    visitor.visit_map(Fields {
        at: value,
        fields: record.fields.iter(),
        kind: record.kind,
        open_early: false,
        current: None,
        opened: None,
        depth,
    })
}

struct Entries {
    keys: Items,
    values: Items,
    next: usize,
    depth: Depth,
}

pub(super) fn visit_entries<'de, V: Visitor<'de>>(
    (keys, values): (Items, Items),
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    with_stack(|| visitor.visit_map(Entries { keys, values, next: 0, depth: depth.container()? }))
}

impl Entries {
    #[cold]
    fn within(&self, error: Error, index: usize) -> Error {
        error.within(
            self.keys
                .get(index)
                .key_text()
                .ok()
                .flatten()
                .map_or_else(|| index.to_string(), |key| names::escape(&key).into()),
        )
    }
}

impl<'de> de::MapAccess<'de> for Entries {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let index = self.next;
        if index == self.keys.len {
            return Ok(None);
        }
        self.next += 1;
        seed.deserialize(Deserializer { at: self.keys.get(index), depth: self.depth, mode: Mode::Key })
            .map(Some)
            .map_err(|error| self.within(error, index))
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let index = self.next.checked_sub(1).ok_or_else(value_before_key)?;
        seed.deserialize(Deserializer::at(self.values.get(index), self.depth))
            .map_err(|error| self.within(error, index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.keys.len - self.next)
    }
}

/// A variant with data.
pub(super) struct Variant {
    pub name: Rc<str>,
    pub data: Deserializer,
    /// Whether the name is a member in the file, and not the stored name of a type.
    pub is_member: bool,
}

impl Variant {
    fn run<T>(self, load: impl FnOnce(Deserializer) -> Result<T>) -> Result<T> {
        with_debug_stack(|| load(self.data))
            .map_err(|error| if self.is_member { error.within(names::escape(&self.name)) } else { error })
    }
}

impl<'de> de::EnumAccess<'de> for Variant {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self)> {
        seed.deserialize(IntoDeserializer::<Error>::into_deserializer(&*self.name)).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        // A unit variant can stand for a whole class of stored objects.
        let is_member = self.is_member;
        self.run(|data| match &*data.at.clone().bare()?.node {
            Node::Nothing(_) => Ok(()),
            _ if is_member => Err(data.at.mismatch("a unit variant")),
            _ => Ok(()),
        })
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.run(|data| seed.deserialize(data))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.run(|data| de::Deserializer::deserialize_tuple(data, len, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.run(|data| de::Deserializer::deserialize_struct(data, "", fields, visitor))
    }
}
