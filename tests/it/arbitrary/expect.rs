//! A seed that asks for a value as its type would, and fails on any difference.

use std::fmt;

use serde::de::{self, DeserializeSeed, VariantAccess, Visitor};

use super::{Any, Fields, NAMES, Payload};

/// The visitor for one value, or for its elements or fields.
#[derive(Clone, Copy)]
enum Expect<'a> {
    Any(&'a Any),
    Items(&'a [Any]),
    Fields(&'a Fields),
}

fn require<E: de::Error>(holds: bool, what: &str) -> Result<(), E> {
    if holds { Ok(()) } else { Err(E::custom(what)) }
}

impl<'de> DeserializeSeed<'de> for &Any {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self {
            Any::Leaf(leaf) => leaf.expect(deserializer),
            Any::Option(_) => deserializer.deserialize_option(Expect::Any(self)),
            Any::Newtype(_) => {
                deserializer.deserialize_newtype_struct("Newtype", Expect::Any(self))
            }
            Any::Seq(items, _) => deserializer.deserialize_seq(Expect::Items(items)),
            Any::Tuple(items, _) => {
                deserializer.deserialize_tuple(items.len(), Expect::Items(items))
            }
            Any::Map(_) => deserializer.deserialize_map(Expect::Any(self)),
            Any::Struct(name, fields) => {
                deserializer.deserialize_struct(name, NAMES, Expect::Fields(fields))
            }
            Any::Variant(name, ..) => deserializer.deserialize_enum(name, NAMES, Expect::Any(self)),
        }
    }
}

/// The entries of a map must come in their order.
fn expect_entries<'de, A: de::MapAccess<'de>>(
    entries: &[(Any, Any)],
    mut map: A,
) -> Result<(), A::Error> {
    for (key, value) in entries {
        let entry = map.next_entry_seed(key, value)?;
        require(entry.is_some(), "too few entries")?;
    }
    let extra = map.next_key::<de::IgnoredAny>()?;
    require(extra.is_none(), "too many entries")
}

/// The fields of a struct may come in any order.
fn expect_fields<'de, A: de::MapAccess<'de>>(fields: &Fields, mut map: A) -> Result<(), A::Error> {
    let mut missing: Vec<_> = fields.iter().collect();
    while let Some(found) = map.next_key::<String>()? {
        let Some(position) = missing.iter().position(|(name, _)| *name == found) else {
            return require(false, "an unexpected field");
        };
        let (_, value) = missing.remove(position);
        map.next_value_seed(value)?;
    }
    require(missing.is_empty(), "a missing field")
}

impl<'de> Visitor<'de> for Expect<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the saved value")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        require(
            matches!(self, Self::Any(Any::Option(None))),
            "an unexpected None",
        )
    }

    fn visit_some<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Self::Any(Any::Option(Some(inner))) = self else {
            return require(false, "an unexpected Some");
        };
        DeserializeSeed::deserialize(&**inner, deserializer)
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<(), D::Error> {
        let Self::Any(Any::Newtype(inner)) = self else {
            return require(false, "an unexpected newtype");
        };
        DeserializeSeed::deserialize(&**inner, deserializer)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Self::Items(items) = self else {
            return require(false, "an unexpected sequence");
        };
        for item in items {
            require(seq.next_element_seed(item)?.is_some(), "too few elements")?;
        }
        let extra = seq.next_element::<de::IgnoredAny>()?;
        require(extra.is_none(), "too many elements")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        match self {
            Self::Any(Any::Map(entries)) => expect_entries(entries, map),
            Self::Fields(fields) => expect_fields(fields, map),
            _ => require(false, "an unexpected map"),
        }
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, access: A) -> Result<(), A::Error> {
        let Self::Any(Any::Variant(_, index, payload)) = self else {
            return require(false, "an unexpected enum");
        };
        let (name, variant) = access.variant::<String>()?;
        require(name == NAMES[*index], "another variant")?;
        match payload {
            Payload::Unit => variant.unit_variant(),
            Payload::Newtype(inner) => variant.newtype_variant_seed(&**inner),
            Payload::Tuple(items) => variant.tuple_variant(items.len(), Self::Items(items)),
            Payload::Struct(fields) => variant.struct_variant(NAMES, Self::Fields(fields)),
        }
    }
}
