//! Noticing a type that derives `Reflect`, and has a `Deserialize` that is written by hand.
//!
//! Its fields need not be what it stores, and it may compute or check some of them when it is loaded.

use std::fmt;

use serde::de::{self, DeserializeOwned, Visitor};

use super::derived::MergeContent;
use super::slot::{Slot, Verdict, Walk};
use crate::base::error::Result;

impl Slot<'_> {
    /// Goes on to `content` if `T` asks a deserializer for a type of this name, as a derive does.
    pub fn if_derived<T: DeserializeOwned>(
        self,
        name: &str,
        content: MergeContent<'_>,
    ) -> Result<Verdict> {
        if let Walk::Reading(_) = self.0
            && !matches!(T::deserialize(Listener), Err(Request(Some(asked))) if asked == name)
        {
            return Ok(Verdict::Opaque);
        }
        content(self)
    }
}

/// Fails at once, with what it has been asked for.
struct Listener;

/// The name of the type that was asked for, if it has one.
#[derive(Debug, thiserror::Error)]
#[error("no value was to be loaded")]
struct Request(Option<&'static str>);

impl de::Error for Request {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(None)
    }
}

/// Defines methods whose first argument is a type's name. The types of any others follow.
macro_rules! report_name {
    ($($method:ident($($other:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, name: &'static str, $(_: $other,)* _: V) -> Result<V::Value, Request> {
            Err(Request(Some(name)))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Listener {
    type Error = Request;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Request> {
        Err(Request(None))
    }

    report_name!(
        deserialize_unit_struct(),
        deserialize_newtype_struct(),
        deserialize_tuple_struct(usize),
        deserialize_struct(&'static [&'static str]),
        deserialize_enum(&'static [&'static str])
    );

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        seq tuple map identifier ignored_any
    }
}
