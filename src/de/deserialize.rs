//! serde's requests, each answered from a node.

use std::rc::Rc;

use serde::de::{self, IntoDeserializer, Visitor};

use super::access::{Variant, visit_entries, visit_entry, visit_items, visit_record};
use super::{Deserializer, Mode, OBJECT, any, identity};
use crate::array::crates;
use crate::array::words::WordsVisitor;
use crate::cast;
use crate::element::{Element, ElementType};
use crate::error::{Error, Result, bail};
use crate::format::names;
use crate::node::{At, Field, Mark, Node, RecordKind, present};

fn expected<'a, 'de>(visitor: &'a impl Visitor<'de>) -> &'a dyn de::Expected {
    visitor
}

impl Deserializer {
    #[inline(always)]
    fn number<T: Element>(self) -> Result<T> {
        match &*self.at.node {
            Node::Numbers(numbers) => numbers.get(self.at.row),
            _ => self.at.number(),
        }
    }

    /// The bare value as a tuple of `len`, where that needs another view of it.
    fn as_tuple(at: At, len: usize) -> Result<At> {
        match &*at.node {
            Node::Shape(shape) if shape.len() != len => {
                let mut squeezed = shape.clone();
                while let Some(axis) = squeezed.iter().position(|&n| n == 1).filter(|_| squeezed.len() > len) {
                    squeezed.remove(axis);
                }
                if *shape == [0] && len > 0 {
                    squeezed.resize(len, 0);
                }
                if squeezed.len() != len {
                    return Err(Error::mismatch(
                        format_args!("a {len}-D array"),
                        format_args!("a {}-D one of shape {shape:?}", shape.len()),
                    ));
                }
                Ok(At::new(Rc::new(Node::Shape(squeezed)), 0))
            }
            Node::Array(array) if crates::is_nalgebra(array.form) => {
                let saved = present::nalgebra(&at, array.form)?;
                Ok(if saved.items()?.is_some_and(|items| items.len == len) { saved } else { at })
            }
            Node::Array(array) if len != 1 && array.shape.len() > 1 && array.shape[0] == 1 => {
                at.items()?.expect("it has an axis").get(0).bare()
            }
            _ => Ok(at),
        }
    }

    /// A type that declares a version has taken its mark off by now. Any other is version 1.
    fn check_unversioned(at: &At, name: &str) -> Result<()> {
        match at.marks().find_map(|mark| if let Mark::Version(stored @ 2..) = mark { Some(*stored) } else { None }) {
            Some(stored) => Err(crate::format::version::too_new(stored, name, 1)),
            None => Ok(()),
        }
    }

    /// A value that is not a record as the struct that was asked for.
    #[inline(never)]
    fn as_struct(at: At, name: &str, fields: &[&str]) -> Result<At> {
        let (bare, attributes) = (at.clone().bare()?, at.attributes().map(At::bare).transpose()?);
        let own = if let Some(Node::Record(record)) = attributes.as_ref().map(|attributes| &*attributes.node) {
            &record.fields[..]
        } else {
            &[]
        };
        Self::check_unversioned(&at, name)?;
        let is_group = matches!(&*bare.node, Node::Record(record) if record.kind != RecordKind::Compound || record.fields.iter().any(|field| &*field.name == names::OWN_VALUE));
        if fields.contains(&names::OWN_VALUE) && !is_group {
            let data = Field::new(names::OWN_VALUE, bare.node.clone());

            return Ok(bare.beside(&Node::record(RecordKind::Presented, own.iter().cloned().chain([data]))));
        }
        let sparse = at
            .marks()
            .find_map(|mark| if let Mark::Also(sparse) = mark { Some(At::new(sparse.clone(), 0)) } else { None });
        if let Node::Record(record) = &*bare.node
            && fields.iter().any(|field| field.starts_with(names::AS_LINK))
        {
            let chosen = |field: &Field| match (&*field.node, format!("{}{}", names::AS_LINK, field.name)) {
                (Node::Ambiguous(link), name) if fields.contains(&&*name) => Field::new(name, link.clone()),
                _ => field.clone(),
            };
            return Ok(bare.beside(&Node::record(record.kind, record.fields.iter().map(chosen))));
        }
        if let Node::Record(_) | Node::Map(..) = *bare.node {
            return Ok(bare);
        }
        if let Some(presented) = present::as_struct(sparse.as_ref().unwrap_or(&bare), name, fields)? {
            return Ok(presented);
        }
        let wants_attributes = own.iter().any(|field| fields.contains(&&*field.name));
        // A struct that was saved as an array may list more names, such as aliases.
        let scalar = present::as_saved(&bare)?.map_or_else(|| bare.scalar(), Ok)?;
        Ok(attributes
            .filter(|_| {
                wants_attributes
                    && !matches!(&*scalar.node, Node::Record(record) if record.kind == RecordKind::Compound)
            })
            .unwrap_or(scalar))
    }

    /// The variant that a value is, or its text if it is a unit variant.
    #[inline(never)]
    fn variant(self, name: &str, variants: &[&str]) -> Result<Result<Variant, At>> {
        let at = self.at.resolve()?;
        Self::check_unversioned(&at, name)?;
        let (at, depth) = (at.until(|mark| matches!(mark, Mark::Type(_)))?, self.depth);
        let with_data = |name: &str, data, is_member| {
            Ok(Ok(Variant { name: name.into(), data: Self::at(data, depth.container()?), is_member }))
        };
        if let Node::Marked(Mark::Type(names), inner) = &*at.node {
            let chosen = names.iter().find(|name| variants.contains(&name.as_str()));
            let is_object = matches!(&*at.beside(inner).bare()?.node, Node::Record(record) if record.fields.len() != 1);
            if let Some(name) = chosen.or(is_object.then(|| &names[0])) {
                return with_data(name, at.beside(inner), false);
            }
        }
        let at = at.scalar()?;
        if let Node::Record(record) = &*at.node {
            let mut fields = at.fields(record)?;
            if fields.len() > 1 {
                fields.retain(|field| variants.contains(&&*field.name));
            }
            let [field] = fields[..] else {
                bail!(
                    Mismatch,
                    "expected a group with one of the members {variants:?}, found one with {} of them",
                    fields.len()
                )
            };
            return with_data(&field.name, at.beside(&field.node), true);
        }
        match at.entries()?.filter(|(keys, _)| keys.len == 1) {
            Some((keys, values)) => with_data(&keys.get(0).key_text()?.unwrap_or_default(), values.get(0), true),
            None => Ok(Err(at)),
        }
    }

    /// What is inside an option, if anything.
    #[inline(always)]
    fn content(at: At) -> Result<Option<At>> {
        let at = at.resolve()?;
        match &*at.node {
            Node::Numbers(_) => Ok(Some(at)),
            Node::Nothing(_) => Ok(None),
            _ => Self::marked_content(at),
        }
    }

    #[inline(never)]
    fn marked_content(at: At) -> Result<Option<At>> {
        // A shared value that was loaded before must not be opened just to see that it is there.
        if let Node::Marked(Mark::Shared(identity, loaded), _) = &*at.node
            && loaded.borrow().contains_key(identity)
        {
            return Ok(Some(at));
        }
        let inner = at.clone().until(|mark| matches!(mark, Mark::Type(_)))?;
        Ok(match &*inner.node {
            Node::Nothing(_) | Node::Null => None,
            Node::Some(content) => Some(inner.beside(content)),
            _ => Some(at),
        })
    }
}

macro_rules! deserialize_numbers {
    ($($method:ident => $visit:ident),*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.number()?)
        }
    )*};
}

macro_rules! forward {
    ($($method:ident($($unused:ty),*) => $target:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Deserializer {
    type Error = Error;

    deserialize_numbers! {
        deserialize_bool => visit_bool, deserialize_f32 => visit_f32, deserialize_f64 => visit_f64,
        deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32,
        deserialize_i64 => visit_i64, deserialize_i128 => visit_i128,
        deserialize_u8 => visit_u8, deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64, deserialize_u128 => visit_u128
    }

    forward! {
        deserialize_char() => deserialize_str, deserialize_string() => deserialize_str,
        deserialize_bytes() => deserialize_byte_buf, deserialize_identifier() => deserialize_any,
        deserialize_unit_struct(&'static str) => deserialize_unit
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        any::visit(self, visitor)
    }

    #[inline]
    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u16(match self.mode {
            Mode::Half(ElementType::F16) => self.number::<half::f16>()?.to_bits(),
            Mode::Half(_) => self.number::<half::bf16>()?.to_bits(),
            _ => self.number()?,
        })
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let at = self.at.scalar()?;
        match (at.text()?, self.mode, &*at.node) {
            (Some(std::borrow::Cow::Owned(text)), ..) => visitor.visit_string(text),
            (Some(text), ..) => visitor.visit_str(&text),
            (None, Mode::Key, Node::Numbers(numbers)) => visitor.visit_string(numbers.number(at.row)?.to_string()),
            _ => Err(at.mismatch(expected(&visitor))),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let at = self.at.bare()?;
        if let (Node::Raw(leaf, range), true) = (&*at.node, cast::same::<V, WordsVisitor>())
            && let Node::Numbers(numbers) = &**leaf
        {
            return cast::returned(numbers.words(range.clone())).expect("that visitor returns words");
        }
        let scalar = at.clone().scalar()?;
        match at.bytes()?.map_or_else(|| scalar.bytes(), |bytes| Ok(Some(bytes)))? {
            Some(bytes) => visitor.visit_byte_buf(bytes.into_owned()),
            None => Err(at.mismatch(expected(&visitor))),
        }
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match Self::content(self.at)? {
            Some(at) => crate::depth::with_debug_stack(|| {
                visitor.visit_some(Self { at, depth: self.depth.wrapper()?, mode: self.mode })
            }),
            None => visitor.visit_none(),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let at = self.at.bare()?;
        match &*at.node {
            Node::Nothing(_) | Node::Null | Node::NamedType => visitor.visit_unit(),
            Node::Record(record) if record.fields.is_empty() => visitor.visit_unit(),
            _ => Err(at.mismatch(expected(&visitor))),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        let (mut at, depth) = (self.at, self.depth.wrapper()?);
        if name == OBJECT {
            at = at.until(|mark| matches!(mark, Mark::Type(_)))?;
            if let Node::Marked(Mark::Type(names), inner) = &*at.node {
                return visit_entry(&names[0], &at.beside(inner), depth, visitor);
            }
        }
        visitor.visit_newtype_struct(Self { at, depth, mode: crates::half(name).map_or(self.mode, Mode::Half) })
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let at = self.at.bare()?;
        if let Some(whole) = identity::vec::<V>(&at) {
            return whole;
        }
        let items = if identity::wants_vector::<V>() { at.vector()? } else { at.items()? };
        visit_items(&at, items.ok_or_else(|| at.mismatch(expected(&visitor)))?, self.depth, visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        #[allow(unused_mut, reason = "changed behind a feature")]
        let mut at = self.at.bare()?;
        #[cfg(feature = "nalgebra")]
        if let Some(form) = (len == 3).then(identity::nalgebra::<V>).flatten() {
            // A build without the feature saved the tuple itself.
            let is_tuple = matches!(&*at.node, Node::Tuple(_)) && at.dense()?.is_none();
            at = if is_tuple { at } else { present::nalgebra(&at, form)? };
        }
        let at = if let Node::Tuple(_) = *at.node { at } else { Self::as_tuple(at, len)? };
        visit_items(&at, at.items()?.ok_or_else(|| at.mismatch(expected(&visitor)))?, self.depth, visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let at = self.at.bare()?;
        let at = present::as_saved(&at)?.map_or_else(|| at.scalar(), Ok)?;
        match (&*at.node, at.entries()?) {
            (Node::Record(record), _) => visit_record(&at, record, false, self.depth, visitor),
            (_, Some(entries)) => visit_entries(entries, self.depth, visitor),
            _ => Err(at.mismatch(expected(&visitor))),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let at = self.at.resolve()?;
        let at = if matches!(*at.node, Node::Record(_)) { at } else { Self::as_struct(at, name, fields)? };
        match &*at.node {
            Node::Record(record) => visit_record(&at, record, true, self.depth, visitor),
            _ => visit_entries(at.entries()?.ok_or_else(|| at.mismatch(expected(&visitor)))?, self.depth, visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.variant(name, variants)? {
            Ok(variant) => visitor.visit_enum(variant),
            Err(at) => match at.text()? {
                Some(name) => visitor.visit_enum(IntoDeserializer::<Error>::into_deserializer(&*name)),
                None => Err(at.mismatch(expected(&visitor))),
            },
        }
    }

    /// Nothing is opened.
    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}
