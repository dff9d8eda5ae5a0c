//! The entries of a map that is stored as keys and values, one at a time.

use serde::de::{self, DeserializeSeed, Visitor};

use super::records::value_before_key;
use super::{Frame, Purpose};
use crate::base::depth::{Depth, with_stack};
use crate::base::error::{Error, Result};
use crate::format::names;
use crate::node::MapView;

struct EntryAccess {
    map: MapView,
    next: usize,
    depth: Depth,
}

pub(super) fn visit_map<'de, V: Visitor<'de>>(
    map: MapView,
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    let access = EntryAccess {
        map,
        next: 0,
        depth: depth.container()?,
    };
    with_stack(|| visitor.visit_map(access))
}

impl EntryAccess {
    /// Names an entry in an error's path: by its key if that is text or a number.
    #[cold]
    fn within(&self, error: Error, index: usize) -> Error {
        match self.map.keys.get(index).key_text() {
            Ok(Some(key)) => error.within(names::escape(&key)),
            _ => error.within(index),
        }
    }
}

impl<'de> de::MapAccess<'de> for EntryAccess {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let index = self.next;
        if index == self.map.len() {
            return Ok(None);
        }
        self.next += 1;
        let key = self.map.keys.as_ref().get(index);
        let frame = Frame {
            purpose: Purpose::MapKey,
            ..Frame::new(key.context, self.depth)
        };
        match frame.deserializer(key.node).load(seed) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(self.within(error, index)),
        }
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let index = self.next.checked_sub(1).ok_or_else(value_before_key)?;
        let value = self.map.values.as_ref().get(index);
        let frame = Frame::new(value.context, self.depth);
        frame
            .deserializer(value.node)
            .load(seed)
            .map_err(|error| self.within(error, index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.map.len() - self.next)
    }
}
