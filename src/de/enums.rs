//! A value as a variant of an enum.

use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer as _, Expected, Visitor};

use super::structs::check_unversioned;
use super::{CursorDeserializer, Frame, expected};
use crate::base::depth::{Depth, with_debug_stack};
use crate::base::error::{Error, Result, bail};
use crate::format::names;
use crate::node::{Bare, Body, Cursor, CursorRef, Peeled, RecordKind, TypeNames};

/// A variant that had to be opened or converted.
enum FoundVariant {
    WithData {
        name: Rc<str>,
        data: Cursor,
        depth: Depth,
        named_by: VariantName,
    },
    Unit(String),
}

/// What a value is as an enum.
enum Variant<'a> {
    WithData(VariantWithData<'a>),
    Unit(&'a str),
}

struct VariantWithData<'a> {
    name: &'a str,
    data: CursorRef<'a>,
    depth: Depth,
    named_by: VariantName,
}

/// Where the name of a variant with data comes from.
#[derive(Clone, Copy, PartialEq)]
enum VariantName {
    /// The data is a member of that name.
    Member,
    /// The data is a trait object, and that is the name of its type.
    TypeMark,
}

#[inline]
pub(super) fn visit<'de, V: Visitor<'de>>(
    stored: CursorDeserializer<'_>,
    name: &str,
    variants: &[&str],
    visitor: V,
) -> Result<V::Value> {
    let found;
    let variant = match Variant::in_column(stored.cursor().advance_far()?, stored.depth())? {
        Some(variant) => variant,
        None => {
            found = find_variant(stored, name, variants, expected(&visitor))?;
            found.as_ref()
        }
    };
    match variant {
        Variant::WithData(variant) => visitor.visit_enum(variant),
        Variant::Unit(name) => visitor.visit_enum(StrDeserializer::<Error>::new(name)),
    }
}

impl<'a> Variant<'a> {
    /// The variant that the cursor stands at, if it is stored as those of a column are.
    #[inline(always)]
    fn in_column(cursor: CursorRef<'a>, depth: Depth) -> Result<Option<Self>> {
        let Some(value) = cursor.as_bare() else {
            return Ok(None);
        };
        if let Some(record) = value.record()
            && record.kind == RecordKind::Fields
            && let [member] = &record.members[..]
            && !member.is_masked()
        {
            return Ok(Some(Self::WithData(VariantWithData {
                name: &member.name,
                data: value.beside(&member.node),
                depth: depth.container()?,
                named_by: VariantName::Member,
            })));
        }
        Ok(value.stored_text()?.map(Self::Unit))
    }
}

impl FoundVariant {
    fn with_data(name: Rc<str>, data: Cursor, depth: Depth, named_by: VariantName) -> Self {
        Self::WithData {
            name,
            data,
            depth,
            named_by,
        }
    }

    fn as_ref(&self) -> Variant<'_> {
        match self {
            Self::Unit(name) => Variant::Unit(name),
            Self::WithData {
                name,
                data,
                depth,
                named_by,
            } => Variant::WithData(VariantWithData {
                name,
                data: data.as_ref(),
                depth: *depth,
                named_by: *named_by,
            }),
        }
    }
}

#[inline(never)]
fn find_variant(
    stored: CursorDeserializer<'_>,
    name: &str,
    variants: &[&str],
    wanted: &dyn Expected,
) -> Result<FoundVariant> {
    let depth = stored.depth();
    let value = stored.cursor().resolve()?;
    check_unversioned(&value.marks()?, name)?;
    let sole = value.sole_item();
    let bare = match value.peel_type()? {
        Peeled::Bare(bare) => bare,
        Peeled::Found(type_names, content) => {
            let bare = content.clone().bare()?;
            if let Some(name) = variant_for_type(&type_names, &bare, variants) {
                let depth = depth.container()?;
                return Ok(FoundVariant::with_data(
                    name.into(),
                    content,
                    depth,
                    VariantName::TypeMark,
                ));
            }
            bare
        }
    };
    let value = bare.scalar_or_spread(sole)?;

    if let Some(record) = value.record() {
        let mut members = value.present_members()?;
        if members.len() > 1 {
            members.retain(|member| variants.contains(&&*member.name));
        }
        let [member] = members[..] else {
            bail!(
                Mismatch,
                "expected a group with one of the members {variants:?}, found one with {} of them",
                members.len()
            );
        };
        let depth = record.depth_of_members(depth)?;
        let data = value.beside(&member.node);
        return Ok(FoundVariant::with_data(
            member.name.clone(),
            data,
            depth,
            VariantName::Member,
        ));
    }
    if let Some(map) = value.map()?
        && map.len() == 1
    {
        let name = map.keys.get(0).key_text()?.unwrap_or_default();
        let depth = depth.container()?;
        return Ok(FoundVariant::with_data(
            name.into(),
            map.values.get(0),
            depth,
            VariantName::Member,
        ));
    }
    match value.text()? {
        Some(name) => Ok(FoundVariant::Unit(name.into_owned())),
        None => Err(value.mismatch(wanted)),
    }
}

/// The variant that stands for a trait object's type, unless the object itself is an enum.
fn variant_for_type<'a>(
    type_names: &'a TypeNames,
    object: &Bare,
    variants: &[&str],
) -> Option<&'a str> {
    for name in type_names.all() {
        if variants.contains(&name.as_str()) {
            return Some(name);
        }
    }
    // With the stored name, serde reports an unknown variant or picks `#[serde(other)]`.
    match object.record() {
        Some(record) if record.members.len() != 1 => Some(type_names.stored()),
        _ => None,
    }
}

impl VariantWithData<'_> {
    #[inline(always)]
    fn load<T>(self, load: impl FnOnce(CursorDeserializer<'_>) -> Result<T>) -> Result<T> {
        let frame = Frame::new(self.data.context, self.depth);
        let result = with_debug_stack(
            #[inline(always)]
            || load(frame.deserializer(self.data.node)),
        );
        result.map_err(|error| match self.named_by {
            VariantName::Member => error.within(names::escape(self.name)),
            VariantName::TypeMark => error,
        })
    }
}

impl<'de> de::EnumAccess<'de> for VariantWithData<'_> {
    type Error = Error;
    type Variant = Self;

    /// The default is not always inlined, and a tree's speed depends on that.
    #[inline(always)]
    fn variant<T: de::Deserialize<'de>>(self) -> Result<(T, Self)> {
        self.variant_seed(PhantomData)
    }

    #[inline(always)]
    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self)> {
        let variant = seed.deserialize(StrDeserializer::<Error>::new(self.name))?;
        Ok((variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for VariantWithData<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        // A unit variant can stand for a whole class of stored objects, whatever they hold.
        let ignores_data = self.named_by == VariantName::TypeMark;
        self.load(|data| {
            let data = data.cursor().resolve()?.bare()?;
            if ignores_data || matches!(data.body(), Body::Nothing(_)) {
                return Ok(());
            }
            Err(data.mismatch("a unit variant"))
        })
    }

    #[inline]
    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.load(|data| data.load(seed))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.load(|data| data.deserialize_tuple(len, visitor))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.load(|data| data.deserialize_struct("", fields, visitor))
    }
}
