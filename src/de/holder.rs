//! Loading a holder of a shared value from serde's buffer, where it may come with a
//! [ticket](super::tickets).

use std::any::{Any, TypeId};
use std::{fmt, iter};

use serde::Deserialize;
use serde::de::value::{
    BytesDeserializer, MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer,
};
use serde::de::{self, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::{native, tickets};
use crate::base::cast;
use crate::base::error::Error;

/// Loads a holder from any deserializer but ours. `share` makes the first holder of a content.
pub(crate) fn load_holder<
    'de,
    Content: Deserialize<'de>,
    Holder: Any + Clone,
    D: Deserializer<'de>,
>(
    deserializer: D,
    share: fn(Content) -> Holder,
) -> Result<Holder, D::Error> {
    let visitor = HolderVisitor {
        is_in_newtype: false,
        without_ticket: share,
        share,
    };
    visitor.load(deserializer)
}

/// Loads what is inside a newtype, for a type that has a variant of its own for a shared value.
pub(crate) fn load_inside_newtype<'de, T: Deserialize<'de> + Any + Clone, D: Deserializer<'de>>(
    deserializer: D,
    share: fn(T) -> T,
) -> Result<T, D::Error> {
    let visitor = HolderVisitor {
        is_in_newtype: true,
        without_ticket: |content| content,
        share,
    };
    visitor.load(deserializer)
}

/// A buffer has the error type of the deserializer that filled it.
fn may_be_buffer<'de, D: Deserializer<'de>>(deserializer: &D) -> bool {
    let has_our_errors =
        cast::same::<D::Error, Error>() || cast::same::<D::Error, erased_serde::Error>();
    has_our_errors && !native::is_behind(deserializer) && !is_flattening::<D>()
}

/// Whether `D` gives a flattened value the fields of the struct around it. Those have no ticket.
fn is_flattening<'de, D: Deserializer<'de>>() -> bool {
    struct TypeOfDeserializer(TypeId);
    impl<'de> Deserialize<'de> for TypeOfDeserializer {
        fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            Ok(Self(typeid::of::<D>()))
        }
    }
    #[derive(Deserialize)]
    struct Flattening {
        #[serde(flatten)]
        inner: TypeOfDeserializer,
    }
    let no_fields = MapDeserializer::<_, D::Error>::new(iter::empty::<((), ())>());
    Flattening::deserialize(no_fields).is_ok_and(|found| found.inner.0 == typeid::of::<D>())
}

/// Takes a ticket with its value. Anything else is the content itself, and is shown to that again.
struct HolderVisitor<Content, Holder> {
    is_in_newtype: bool,
    without_ticket: fn(Content) -> Holder,
    share: fn(Content) -> Holder,
}

impl<'de, Content: Deserialize<'de>, Holder: Any + Clone> HolderVisitor<Content, Holder> {
    fn load<D: Deserializer<'de>>(self, deserializer: D) -> Result<Holder, D::Error> {
        if may_be_buffer(&deserializer) && tickets::meet_buffered_holder() {
            return deserializer.deserialize_any(self);
        }
        Content::deserialize(deserializer).map(self.without_ticket)
    }

    fn replay<D: Deserializer<'de>>(self, value: D) -> Result<Holder, D::Error> {
        let is_nothing = false;
        Content::deserialize(Replay { value, is_nothing }).map(self.without_ticket)
    }
}

macro_rules! replay_scalars {
    ($($method:ident($ty:ty))*) => {$(
        fn $method<E: de::Error>(self, value: $ty) -> Result<Holder, E> {
            self.replay(value.into_deserializer())
        }
    )*};
}

impl<'de, Content, Holder> Visitor<'de> for HolderVisitor<Content, Holder>
where
    Content: Deserialize<'de>,
    Holder: Any + Clone,
{
    type Value = Holder;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a shared value")
    }

    replay_scalars! {
        visit_bool(bool) visit_f32(f32) visit_f64(f64) visit_str(&str)
        visit_i8(i8) visit_i16(i16) visit_i32(i32) visit_i64(i64)
        visit_u8(u8) visit_u16(u16) visit_u32(u32) visit_u64(u64)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Holder, E> {
        self.replay(BytesDeserializer::new(bytes))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Holder, E> {
        let nothing = Replay {
            value: ().into_deserializer(),
            is_nothing: true,
        };
        Content::deserialize(nothing).map(self.without_ticket)
    }

    fn visit_none<E: de::Error>(self) -> Result<Holder, E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Holder, D::Error> {
        Content::deserialize(SomeOf(inner)).map(self.without_ticket)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Holder, D::Error> {
        inner.deserialize_any(Self {
            is_in_newtype: true,
            ..self
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Holder, A::Error> {
        self.replay(MapAccessDeserializer::new(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Holder, A::Error> {
        if !self.is_in_newtype {
            return self.replay(SeqAccessDeserializer::new(items));
        }
        let incomplete = || de::Error::custom("a shared value has lost its ticket");
        let sharing = items.next_element()?.and_then(tickets::redeem);
        let sharing = sharing.ok_or_else(incomplete)?;
        if let Some(holder) = sharing.handle() {
            items.next_element::<IgnoredAny>()?;
            return Ok(holder);
        }
        let content = items.next_element()?;
        let holder = (self.share)(content.ok_or_else(incomplete)?);
        sharing.remember(holder.clone());
        Ok(holder)
    }
}

/// A value that a visitor has been given, which answers requests as the buffer would have.
struct Replay<D> {
    value: D,
    is_nothing: bool,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Replay<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.value.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        if self.is_nothing {
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.value.deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// The same for a `Some` that is stored, because it is around none, a unit or another `Some`.
struct SomeOf<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for SomeOf<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_some(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
