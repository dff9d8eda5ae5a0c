//! What `#[serde_hdf5::storage]` wraps values in: hints on fields, and versions on types.

use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use crate::de::Deserializer;
use crate::error::{Error, Result};
use crate::format::version;
use crate::node::{Mark, Node};
use crate::options::Hint;

/// A field under its hint. Other formats see only the field.
#[inline]
pub fn hinted<T: ?Sized + Serialize, S: Serializer>(hint: Hint, value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    crate::ser::if_ours(serializer, |ours| ours.hinted(hint, value)).unwrap_or_else(|other| value.serialize(other))
}

/// The same for a field with a `serialize_with` function, given once for each kind of serializer.
#[inline]
pub fn hinted_with<T, S: Serializer>(
    hint: Hint,
    value: &T,
    serializer: S,
    native: impl Fn(&T, &mut crate::Serializer) -> Result<()>,
    portable: impl FnOnce(&T, S) -> Result<S::Ok, S::Error>,
) -> Result<S::Ok, S::Error> {
    let field = crate::ser::Native(|ours: &mut crate::Serializer| native(value, ours));
    crate::ser::if_ours(serializer, |ours| ours.hinted(hint, &field)).unwrap_or_else(|other| portable(value, other))
}

/// A type that declares a version.
pub trait Versioned<'de>: Sized {
    const VERSION: u32;
    const NAME: &'static str;

    /// Loads the given version, which is at most its own.
    fn load<D: de::Deserializer<'de>>(version: u32, deserializer: D) -> Result<Self, D::Error>;
}

/// Serializes a value, as serde derived it, under its version.
pub fn serialize_versioned<Content: Serialize, S: Serializer>(
    number: u32,
    content: &Content,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let native = |ours: &mut crate::ser::Serializer| {
        ours.mark(&crate::ser::Mark::Version(number));
        ours.wrapped(content)
    };
    crate::ser::if_ours(serializer, native).unwrap_or_else(|other| {
        // Only a format that describes itself could tell an old value from a new one.
        if other.is_human_readable() {
            other.collect_map([(version::key(number), content)])
        } else {
            content.serialize(other)
        }
    })
}

/// Converts the previous version, with `From` or `TryFrom`.
pub fn upgrade<Old, New: TryFrom<Old, Error: std::fmt::Display>, E: de::Error>(old: Old) -> Result<New, E> {
    New::try_from(old).map_err(|cause| E::custom(format_args!("the stored version cannot be upgraded: {cause}")))
}

fn too_new<'de, T: Versioned<'de>>(stored: u32) -> Option<Error> {
    (stored > T::VERSION).then(|| version::too_new(stored, T::NAME, T::VERSION))
}

pub fn deserialize_versioned<'de, T: Versioned<'de>, D: de::Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    let native = |ours: Deserializer| {
        let (at, depth) = (ours.at.resolve()?, ours.depth.wrapper()?);
        let marked = at.clone().until(|mark| matches!(mark, Mark::Version(_)))?;
        let keyed = if let Node::Record(record) = &*marked.node { marked.fields(record)? } else { Vec::new() };
        let (stored, content) = match (&*marked.node, &keyed[..]) {
            (Node::Marked(Mark::Version(stored), inner), _) => (*stored, marked.beside(inner)),
            (_, [only]) => version::from_key(&only.name).map_or((1, at), |stored| (stored, marked.beside(&only.node))),
            _ => (1, at),
        };
        too_new::<T>(stored).map_or_else(|| T::load(stored, Deserializer::at(content, depth)), Err)
    };
    crate::de::if_ours(deserializer, native).unwrap_or_else(|other| {
        if other.is_human_readable() {
            other.deserialize_any(Portable(1, PhantomData))
        } else {
            T::load(T::VERSION, other)
        }
    })
}

/// As a visitor, takes a value with or without a version; as a seed, takes this version.
struct Portable<T>(u32, PhantomData<T>);

impl<'de, T: Versioned<'de>> DeserializeSeed<'de> for Portable<T> {
    type Value = T;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        too_new::<T>(self.0).map_or_else(|| T::load(self.0, deserializer), |error| Err(de::Error::custom(error)))
    }
}

macro_rules! visit_unversioned {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $ty) -> Result<T, E> {
            T::load(1, value.into_deserializer())
        }
    )*};
}

impl<'de, T: Versioned<'de>> Visitor<'de> for Portable<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "some version of `{}`", T::NAME)
    }

    visit_unversioned!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        T::load(1, ().into_deserializer())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<T, A::Error> {
        T::load(1, SeqAccessDeserializer::new(seq))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let first = map.next_key::<String>()?;
        match first.as_deref().and_then(version::from_key) {
            Some(stored) => map.next_value_seed(Self(stored, PhantomData)),
            None => T::load(1, MapAccessDeserializer::new(Rewound { first: Some(first), map })),
        }
    }
}

/// A map whose first key has been looked at.
struct Rewound<A> {
    first: Option<Option<String>>,
    map: A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Rewound<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        match self.first.take().map_or_else(|| self.map.next_key::<String>(), Ok)? {
            Some(key) if version::from_key(&key).is_some() => {
                Err(de::Error::custom("a versioned type that is flattened must come before other flattened fields"))
            }
            key => key.map(|key| seed.deserialize(key.into_deserializer())).transpose(),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
