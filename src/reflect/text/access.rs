//! Handing a visitor the items, entries or variant that a text was cut into.

use std::vec;

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::TextDeserializer;
use super::syntax::TextEntry;
use crate::base::depth::with_stack;
use crate::base::error::{Error, Result};
use crate::format::names;

pub(super) fn visit_items<'a, 'de, V: Visitor<'de>>(
    whole: TextDeserializer<'a>,
    items: Vec<&'a str>,
    visitor: V,
) -> Result<V::Value> {
    let len = items.len();
    let mut access = TextItems {
        whole,
        items,
        taken: 0,
    };
    let value = with_stack(|| visitor.visit_seq(&mut access))?;
    // A tuple stops asking once it is full, which must not drop the rest silently.
    if access.taken < len {
        return Err(Error::mismatch(
            format_args!("{} elements", access.taken),
            len,
        ));
    }
    Ok(value)
}

struct TextItems<'a> {
    whole: TextDeserializer<'a>,
    items: Vec<&'a str>,
    taken: usize,
}

impl<'de> de::SeqAccess<'de> for TextItems<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let index = self.taken;
        let Some(item) = self.items.get(index) else {
            return Ok(None);
        };
        self.taken += 1;
        match seed.deserialize(self.whole.item(item)?) {
            Ok(element) => Ok(Some(element)),
            Err(error) => Err(error.within(index)),
        }
    }
}

pub(super) fn visit_entries<'a, 'de, V: Visitor<'de>>(
    whole: TextDeserializer<'a>,
    entries: Vec<TextEntry<'a>>,
    visitor: V,
) -> Result<V::Value> {
    let access = TextEntries {
        whole,
        entries: entries.into_iter(),
        current: None,
    };
    with_stack(|| visitor.visit_map(access))
}

struct TextEntries<'a> {
    whole: TextDeserializer<'a>,
    entries: vec::IntoIter<TextEntry<'a>>,
    /// The entry whose key has been taken, and whose value has not.
    current: Option<TextEntry<'a>>,
}

impl<'de> de::MapAccess<'de> for TextEntries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.entries.next();
        match self.current {
            Some(entry) => seed.deserialize(self.whole.item(entry.key)?).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let Some(entry) = self.current.take() else {
            return Err(de::Error::custom("a value was asked for before its key"));
        };
        let value = seed.deserialize(self.whole.item(entry.value)?);
        value.map_err(|error| error.within(names::escape(entry.key.trim_matches('"'))))
    }
}

/// An enum's variant. The data of a unit variant is the empty text.
pub(super) struct TextVariant<'a> {
    pub name: String,
    pub data: TextDeserializer<'a>,
}

impl<'de> de::EnumAccess<'de> for TextVariant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = IntoDeserializer::<Error>::into_deserializer(self.name.as_str());
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'a> TextVariant<'a> {
    /// Reads the data of a variant that must have some.
    fn read_data<T>(self, read: impl FnOnce(TextDeserializer<'a>) -> Result<T>) -> Result<T> {
        let name = &self.name;
        if self.data.word().is_empty() {
            return Err(Error::mismatch(
                format_args!("`{{{name}: data}}`"),
                "the name alone",
            ));
        }
        read(self.data).map_err(|error| error.within(names::escape(name)))
    }
}

impl<'de> de::VariantAccess<'de> for TextVariant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self.data)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.read_data(|data| seed.deserialize(data))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.read_data(|data| data.deserialize_seq(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.read_data(|data| data.deserialize_map(visitor))
    }
}
