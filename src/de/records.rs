//! The members of a record, one at a time.

use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Visitor};

use super::name::NameDeserializer;
use super::{Asked, CursorDeserializer, Frame, advice};
use crate::base::depth::{Depth, with_debug_stack};
use crate::base::error::{Error, Result};
use crate::format::names;
use crate::node::{BareRef, Cursor, Member, MemberPlace, Origin, RecordKind, RecordNode};

struct MemberAccess<'a> {
    value: BareRef<'a>,
    record: &'a RecordNode,
    remaining: std::slice::Iter<'a, Member>,
    /// Whether each member is opened before its name is given, to see if it is an entry at all.
    opens_early: bool,
    current: Option<&'a Member>,
    opened: Option<Cursor>,
    depth: Depth,
}

/// Gives a visitor the members of `value`, which is a row of `record`, by name.
#[inline]
pub(super) fn visit_record<'a, 'de, V: Visitor<'de>>(
    value: BareRef<'a>,
    record: &'a RecordNode,
    asked: Asked,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    let access = MemberAccess {
        value,
        record,
        remaining: record.members.iter(),
        opens_early: asked == Asked::Map && record.is_group(),
        current: None,
        opened: None,
        depth: record.depth_of_members(depth)?,
    };
    with_debug_stack(|| visitor.visit_map(access))
        .map_err(|error| advice::on_record(error, &value.to_owned(), asked))
}

impl MemberAccess<'_> {
    /// A named datatype is a member of its group, but not an entry of the map that the group is.
    #[cold]
    fn open_as_entry(&mut self, member: &Member) -> bool {
        let cursor = self.value.beside(member.node.unambiguous());
        // If it cannot be opened, that is reported when its value is asked for.
        let Ok(value) = cursor.resolve() else {
            self.opened = None;
            return true;
        };
        let is_entry = !value.origin().is_some_and(Origin::is_named_type);
        self.opened = Some(value.into());
        is_entry
    }

    #[cold]
    fn within(&self, mut error: Error, member: &Member) -> Error {
        if self.opens_early && member.is_attribute() {
            error = advice::on_attribute_as_entry(error, self.record);
        }
        within_member(error, self.record, member)
    }
}

/// Adds a member to the path of an error, if it is a place in the file.
#[cold]
pub(super) fn within_member(error: Error, record: &RecordNode, member: &Member) -> Error {
    if record.kind == RecordKind::Presented || member.place == MemberPlace::Unstored {
        return error;
    }
    error.within(names::escape(&member.name))
}

impl<'de> de::MapAccess<'de> for MemberAccess<'_> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        while let Some(member) = self.remaining.next() {
            if !self.value.has(member)? || (self.opens_early && !self.open_as_entry(member)) {
                continue;
            }
            self.current = Some(member);
            return match seed.deserialize(NameDeserializer(&member.name)) {
                Ok(key) => Ok(Some(key)),
                Err(error) => Err(self.within(error, member)),
            };
        }
        Ok(None)
    }

    #[inline(always)]
    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let member = self.current.ok_or_else(value_before_key)?;
        let cursor = match &self.opened {
            Some(opened) => opened.as_ref(),
            None => self.value.beside(&member.node),
        };
        let frame = Frame::new(cursor.context, self.depth);
        match frame.deserializer(cursor.node).load(seed) {
            Ok(value) => Ok(value),
            Err(error) => Err(self.within(error, member)),
        }
    }

    // The defaults of these two are not always inlined, and a table's speed depends on that.

    #[inline(always)]
    fn next_value<T: de::Deserialize<'de>>(&mut self) -> Result<T> {
        self.next_value_seed(PhantomData)
    }

    #[inline(always)]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(PhantomData)
    }

    fn size_hint(&self) -> Option<usize> {
        // An adapter may pass the hint on as a length, so it is given only if it is exact.
        let remaining = self.remaining.as_slice();
        if self.record.kind == RecordKind::ForeignGroup || remaining.iter().any(Member::is_masked) {
            return None;
        }
        Some(remaining.len())
    }
}

#[cold]
pub(super) fn value_before_key() -> Error {
    de::Error::custom("a value was asked for before its key")
}

/// A map of one entry whose key is not a place in the file: a type's name or a version.
struct MarkAccess<'a> {
    key: Option<&'a str>,
    value: Option<CursorDeserializer<'a>>,
}

pub(super) fn visit_entry<'de, V: Visitor<'de>>(
    key: &str,
    value: Cursor,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    // On a save this was a mark, which costs a wrapper and not a container.
    let value = value.as_ref();
    let frame = Frame::new(value.context, depth.wrapper()?);
    let access = MarkAccess {
        key: Some(key),
        value: Some(frame.deserializer(value.node)),
    };
    with_debug_stack(|| visitor.visit_map(access))
}

impl<'de> de::MapAccess<'de> for MarkAccess<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        match self.key.take() {
            Some(key) => seed.deserialize(NameDeserializer(key)).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        seed.deserialize(self.value.take().ok_or_else(value_before_key)?)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(usize::from(self.key.is_some()))
    }
}
