//! The way into options, boxes, sequences, tuples and maps.

use std::collections::{BTreeMap, HashMap, VecDeque};

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Merge;
use super::compare::Shapes;
use super::derived::MergeContent;
use super::keys::key_text;
use super::long_map::MatchedMap;
use super::members::{Items, Members};
use super::part::{Content, Part, SequenceKind};
use super::path::Name;
use super::slot::{MergeParts, Reading, Slot, Verdict, Walk};
use super::staged::Staged;
use crate::base::cast;
use crate::base::error::Result;
use crate::reflect::Shared;
use crate::value::{Value, to_value};

/// A type that is merged item by item, whether or not its items implement `Reflect`.
pub trait Container {
    type Item;

    fn merge_items(&mut self, slot: Slot<'_>, parts: MergeParts<Self::Item>) -> Result<Verdict>
    where
        Self: 'static;
}

/// Implements [`Container`] for a type whose items are `T`, with its further parameters in brackets.
macro_rules! container {
    ([$($parameters:tt)*] $ty:ty, |$this:ident, $slot:ident, $parts:ident| $merge:expr) => {
        impl<T: Serialize + DeserializeOwned, $($parameters)*> Container for $ty {
            type Item = T;

            fn merge_items(&mut self, $slot: Slot<'_>, $parts: MergeParts<T>) -> Result<Verdict>
            where
                Self: 'static,
            {
                let $this = self;
                $merge
            }
        }
    };
}

container!([] Option<T>, |option, slot, parts| slot.option(option, parts));
container!([] Box<T>, |content, slot, parts| parts(content, slot));
container!([] Shared<T>, |shared, slot, parts| {
    slot.shared(shared, move |content, slot| parts(content, slot))
});
container!([] Vec<T>, |items, slot, parts| slot.sequence(items, parts));
container!([] Box<[T]>, |items, slot, parts| slot.sequence(items, parts));
container!([const N: usize] [T; N], |items, slot, parts| slot.sequence(items, parts));
container!([] VecDeque<T>, |items, slot, parts| slot.sequence(items.make_contiguous(), parts));
container!([K: Serialize] BTreeMap<K, T>, |map, slot, parts| slot.map(map.iter_mut(), parts));
container!([K: Serialize, S] HashMap<K, T, S>, |map, slot, parts| slot.map(map.iter_mut(), parts));
container!([K: Serialize, S] IndexMap<K, T, S>, |map, slot, parts| slot.map(map.iter_mut(), parts));

/// How the file's part lines up with a sequence of the value's.
enum Alignment {
    ByPosition(Items),
    /// It is an array of another length.
    OtherLength,
    /// It is no sequence, or is an empty one, which is an empty array too.
    None,
}

impl Slot<'_> {
    fn option<T: Serialize + DeserializeOwned + 'static>(
        self,
        option: &mut Option<T>,
        parts: MergeParts<T>,
    ) -> Result<Verdict> {
        let Some(content) = option else {
            return Ok(Verdict::Vacant);
        };
        let Walk::Reading(mut reading) = self.0 else {
            return self.merge(content, parts);
        };
        let Some(stored) = &reading.stored else {
            return reading.same_place().merge(content, parts);
        };
        let Content::Stored(cursor) = &stored.content else {
            return reading.same_place().merge(content, parts);
        };
        let value = stored.locate(cursor.clone().resolve())?;
        let Some(cursor) = stored.locate(value.option_content())? else {
            return Ok(Verdict::OtherType);
        };
        let inner = Part::stored(stored.path.clone(), cursor);
        reading.with_part(inner)?.merge(content, parts)
    }

    fn sequence<T: Serialize + DeserializeOwned + 'static>(
        self,
        own: &mut [T],
        parts: MergeParts<T>,
    ) -> Result<Verdict> {
        let len = own.len();
        let Some(first) = own.first_mut() else {
            return Ok(Verdict::Replace);
        };
        if let Walk::Reading(reading) = &self.0
            && let Some(verdict) = reading.verdict_as_array(first, len, parts)?
        {
            return Ok(verdict);
        }
        self.elements(len, &mut |index, slot| slot.merge(&mut own[index], parts))
    }

    /// Goes through the elements of a tuple, a tuple struct or a tuple variant.
    pub fn tuple(self, elements: &mut [MergeContent<'_>]) -> Result<Verdict> {
        self.elements(elements.len(), &mut |index, slot| elements[index](slot))
    }

    fn elements(
        self,
        len: usize,
        merge: &mut dyn FnMut(usize, Slot<'_>) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let mut reading = match self.0 {
            Walk::Reading(reading) => reading,
            Walk::Writing(staged) => {
                for index in 0..len {
                    merge(index, Slot::writing(staged))?;
                }
                return Ok(Verdict::Merged);
            }
        };
        let items = match reading.align(len)? {
            Alignment::ByPosition(items) => items,
            Alignment::None => return Ok(Verdict::Opaque),
            Alignment::OtherLength => {
                (0..len).for_each(|_| reading.staged.keep());
                return Ok(Verdict::Merged);
            }
        };
        for index in 0..len {
            let slot = reading.member(Name::Position(index), items.get(index))?;
            merge(index, slot)?;
        }
        items.list_unused(len, reading.unused());
        Ok(Verdict::Merged)
    }

    fn map<'m, K: Serialize + 'm, T: Serialize + DeserializeOwned + 'static>(
        self,
        entries: impl ExactSizeIterator<Item = (&'m K, &'m mut T)>,
        parts: MergeParts<T>,
    ) -> Result<Verdict> {
        if entries.len() == 0 {
            return Ok(Verdict::Replace);
        }
        let mut reading = match self.0 {
            Walk::Reading(reading) => reading,
            Walk::Writing(staged) => {
                for (_, value) in entries {
                    Slot::writing(staged).merge(value, parts)?;
                }
                return Ok(Verdict::Merged);
            }
        };
        let entries = Vec::from_iter(entries);
        let keys = || entries.iter().map(|(key, _)| key_value(*key));
        if let Some(stored) = &reading.stored
            && let Some(matched) = MatchedMap::new(stored, keys())?
        {
            for (index, (key, value)) in entries.into_iter().enumerate() {
                let name = key_text(&key_value(key)?).unwrap_or_default();
                let part = matched.part(index, &name);
                reading
                    .member(Name::Text(name), part)?
                    .merge(value, parts)?;
            }
            reading.unused().extend(matched.unused);
            return Ok(Verdict::Merged);
        }

        let Some(mut members) = reading.keyed_members()? else {
            return Ok(Verdict::Opaque);
        };
        let dealt = members.deal_entries(keys());
        let dealt = dealt.map_err(|error| error.within(&reading.path))?;
        for ((_, value), (name, part)) in entries.into_iter().zip(dealt) {
            reading.member(name, part)?.merge(value, parts)?;
        }
        members.list_paths(reading.unused());
        Ok(Verdict::Merged)
    }
}

fn key_value<K: Serialize>(key: &K) -> Result<Value> {
    match cast::borrowed::<K, String>(key) {
        Some(text) => Ok(Value::String(text.clone())),
        None => to_value(key),
    }
}

impl Reading<'_> {
    /// The verdict of a sequence as a whole, if the file has an array and the sequence's `first`
    /// element shows that there is nothing to keep inside the elements.
    fn verdict_as_array<T>(
        &self,
        first: &mut T,
        len: usize,
        parts: MergeParts<T>,
    ) -> Result<Option<Verdict>> {
        let Some(stored) = &self.stored else {
            return Ok(None);
        };
        if stored.sequence_kind()? != Some(SequenceKind::Array) {
            return Ok(None);
        }
        let Some(element) = stored.first_item()? else {
            return Ok(None);
        };
        // What this trial stages and reports is thrown away. The real walk meets its errors again.
        let mut trial = Merge::new(self.merge.settings.clone());
        let mut staged = Staged::default();
        let verdict = parts(first, Slot::reading(&mut trial, &mut staged, element)?);
        Ok(match verdict {
            Ok(Verdict::Replace) if stored.shape()? == Some(vec![len]) => Some(Verdict::Replace),
            Ok(Verdict::Replace | Verdict::Opaque) => Some(Verdict::Opaque),
            _ => None,
        })
    }

    fn align(&mut self, len: usize) -> Result<Alignment> {
        let Some(stored) = &self.stored else {
            return Ok(Alignment::None);
        };
        match stored.sequence_kind()? {
            Some(SequenceKind::Array) => {
                let shape = stored.shape()?.unwrap_or_default();
                if shape.first() == Some(&0) {
                    return Ok(Alignment::None);
                }
                if shape.first() != Some(&len) {
                    let shapes = Shapes {
                        own: vec![len],
                        stored: shape,
                    };
                    self.merge.skip(&shapes, stored, &self.path)?;
                    return Ok(Alignment::OtherLength);
                }
            }
            Some(SequenceKind::Other) => {}
            None if stored.is_keyed()? && Members::of(stored)?.has_numbered() => {}
            None => return Ok(Alignment::None),
        }
        Items::of(stored, len).map(Alignment::ByPosition)
    }
}
