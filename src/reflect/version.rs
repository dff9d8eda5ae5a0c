//! Saving a type with its version, and loading any older one.
//!
//! In our files the version is a mark on the value. A human-readable format gets a map of one
//! entry, such as `{"$v2": value}`. Any other format stores no version, because it could not tell
//! an old value from a new one anyway.

use std::fmt::{self, Display};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{
    self, DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde::ser::SerializeMap;

use super::text::TextDeserializer;
use crate::base::cast;
use crate::base::error::Result;
use crate::de::{self as our_de, Deserializer};
use crate::format::version;
use crate::ser::{self, Annotation, Serializer};

/// The version of a value that is stored without one.
pub(super) const FIRST_VERSION: u32 = 1;

/// A type that declares a version.
pub trait Versioned<'de>: Sized {
    const VERSION: u32;
    const NAME: &'static str;

    /// Loads the given version, which is at most its own.
    fn load<D: de::Deserializer<'de>>(version: u32, deserializer: D) -> Result<Self, D::Error>;
}

/// Serializes a value, as serde derived it, under its version.
pub fn serialize_versioned<Content: Serialize, S: serde::Serializer>(
    number: u32,
    content: &Content,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let save_marked = |ours: &mut Serializer| {
        ours.mark(&Annotation::Version(number));
        ours.wrapped(content)
    };
    match ser::if_ours(serializer, save_marked) {
        Ok(outcome) => outcome,
        Err(other) if other.is_human_readable() => {
            let mut map = other.serialize_map(Some(1))?;
            map.serialize_entry(version::key(number).as_str(), content)?;
            map.end()
        }
        Err(other) => content.serialize(other),
    }
}

pub fn deserialize_versioned<'de, T: Versioned<'de>, D: de::Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let load_marked = |ours: Deserializer| {
        let (stored, content) = ours.split_version()?;
        check_is_known::<T>(stored)?;
        T::load(stored, content)
    };
    let other = match our_de::if_ours(deserializer, load_marked) {
        Ok(outcome) => return outcome,
        Err(other) => other,
    };
    // Whoever sets a parameter from text means the type as it is today.
    if other.is_human_readable() && !TextDeserializer::is::<D>() {
        other.deserialize_any(AnyVersionVisitor(PhantomData))
    } else {
        T::load(T::VERSION, other)
    }
}

/// Converts the previous version, with `From` or `TryFrom`.
pub fn upgrade<Old, New: TryFrom<Old, Error: Display>, E: de::Error>(old: Old) -> Result<New, E> {
    match New::try_from(old) {
        Ok(new) => Ok(new),
        Err(cause) => Err(E::custom(format_args!(
            "the stored version cannot be upgraded: {cause}"
        ))),
    }
}

fn check_is_known<'de, T: Versioned<'de>>(stored: u32) -> Result<()> {
    if stored > T::VERSION {
        return Err(version::too_new(stored, T::NAME, T::VERSION));
    }
    Ok(())
}

/// Loads a value whose version has been read.
struct VersionSeed<T> {
    stored: u32,
    target: PhantomData<T>,
}

impl<'de, T: Versioned<'de>> DeserializeSeed<'de> for VersionSeed<T> {
    type Value = T;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        check_is_known::<T>(self.stored).map_err(de::Error::custom)?;
        T::load(self.stored, deserializer)
    }
}

/// Takes a value from a human-readable format, with or without a version around it.
struct AnyVersionVisitor<T>(PhantomData<T>);

macro_rules! visit_as_first_version {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $ty) -> Result<T, E> {
            T::load(FIRST_VERSION, value.into_deserializer())
        }
    )*};
}

impl<'de, T: Versioned<'de>> Visitor<'de> for AnyVersionVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "some version of `{}`", T::NAME)
    }

    visit_as_first_version! {
        visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        T::load(FIRST_VERSION, ().into_deserializer())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<T, A::Error> {
        T::load(FIRST_VERSION, SeqAccessDeserializer::new(seq))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let first_key = map.next_key::<String>()?;
        let mut entries = UnversionedEntries {
            version: first_key.as_deref().and_then(version::from_key),
            peeked: Some(first_key),
            has_given_value: false,
            map: &mut map,
        };
        let stored = match entries.version {
            Some(stored) => stored,
            None => match T::load(FIRST_VERSION, MapAccessDeserializer::new(&mut entries)) {
                Ok(value) => return Ok(value),
                Err(error) => entries.version.ok_or(error)?,
            },
        };
        let target = PhantomData;
        map.next_value_seed(VersionSeed { stored, target })
    }
}

/// The entries of a map that is taken for the first version, until a key says otherwise. A flattened
/// value is shown the entries of its neighbours too, which may come before its own.
struct UnversionedEntries<'a, A> {
    /// The answer to the first request for a key, until that request comes.
    peeked: Option<Option<String>>,
    /// What a key has said. Its value is the map's next.
    version: Option<u32>,
    /// Whether the first version has found a field of its own. A later version is then a neighbour's.
    has_given_value: bool,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for UnversionedEntries<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        let key = match self.peeked.take() {
            Some(first_key) => first_key,
            None => self.map.next_key::<String>()?,
        };
        let Some(key) = key else {
            return Ok(None);
        };
        let version = version::from_key(&key);
        if version.is_some() && self.has_given_value {
            return Err(de::Error::custom(
                "a flattened type with a version has found both its own fields and a version",
            ));
        }
        if version.is_some() {
            self.version = version;
            return Err(de::Error::custom("the value has a later version"));
        }
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.has_given_value |= !cast::same::<V::Value, IgnoredAny>();
        self.map.next_value_seed(seed)
    }
}
