//! A serializer that stores nothing, and finds the path of each sharded array in a value.
//!
//! The ranks know each other's arrays by these paths. Their order would not do, because a `HashMap`
//! has another one in each process.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize, ser};
use serde_hdf5::ErrorKind;

use crate::error::{Error, Result, printable};

/// The unit struct that a sharded array gives to this serializer.
pub(crate) const SHARDED: &str = "$serde_hdf5_mpi::Sharded";

/// This many levels fit on the stack of any thread. Each `Some` and each newtype counts as one.
const MAX_DEPTH: usize = 1024;

/// The field names, keys and positions that lead to a value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ValuePath(Vec<String>);

impl Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", printable(&self.0.join("/")))
    }
}

/// The path of each sharded array, in the order that they are serialized.
pub(crate) fn paths_in<T: ?Sized + Serialize>(value: &T) -> Result<Vec<ValuePath>> {
    let mut found = Vec::new();
    value.serialize(Walker {
        trail: None,
        depth: 0,
        found: &mut found,
    })?;
    Ok(found)
}

/// The way to the current value, from its end. It becomes text only if an array is found there.
struct Trail<'a> {
    name: &'a dyn Display,
    before: Option<&'a Trail<'a>>,
}

struct Walker<'a> {
    trail: Option<&'a Trail<'a>>,
    depth: usize,
    found: &'a mut Vec<ValuePath>,
}

impl<'a> Walker<'a> {
    fn visit<T: ?Sized + Serialize>(&mut self, name: &dyn Display, value: &T) -> Result<()> {
        let before = self.trail;
        value.serialize(Walker {
            trail: Some(&Trail { name, before }),
            depth: self.depth_inside()?,
            found: self.found,
        })
    }

    /// Visits the content of a wrapper, which has no name of its own.
    fn visit_content<T: ?Sized + Serialize>(mut self, value: &T) -> Result<()> {
        self.depth = self.depth_inside()?;
        value.serialize(self)
    }

    fn depth_inside(&self) -> Result<usize> {
        if self.depth == MAX_DEPTH {
            let message = format!("the value is nested more than {MAX_DEPTH} levels deep");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(self.depth + 1)
    }

    fn path(&self) -> ValuePath {
        let backwards = std::iter::successors(self.trail, |trail| trail.before);
        let mut names: Vec<_> = backwards.map(|trail| trail.name.to_string()).collect();
        names.reverse();
        ValuePath(names)
    }

    fn members(self, variant: Option<&'static str>) -> Result<Members<'a>> {
        Ok(Members {
            walker: self,
            variant,
            position: 0,
            key: String::new(),
        })
    }
}

macro_rules! pass_over {
    ($($method:ident($($ty:ty),*))*) => {$(
        fn $method(self, $(_: $ty),*) -> Result<()> {
            Ok(())
        }
    )*};
}

impl<'a> ser::Serializer for Walker<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Members<'a>;
    type SerializeTuple = Members<'a>;
    type SerializeTupleStruct = Members<'a>;
    type SerializeTupleVariant = Members<'a>;
    type SerializeMap = Members<'a>;
    type SerializeStruct = Members<'a>;
    type SerializeStructVariant = Members<'a>;

    pass_over! {
        serialize_bool(bool) serialize_f32(f32) serialize_f64(f64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128)
        serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_variant(&'static str, u32, &'static str)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<()> {
        if name == SHARDED {
            let path = self.path();
            self.found.push(path);
        }
        Ok(())
    }

    fn serialize_some<T: ?Sized + Serialize>(self, value: &T) -> Result<()> {
        self.visit_content(value)
    }

    fn serialize_newtype_struct<T: ?Sized + Serialize>(
        self,
        _name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.visit_content(value)
    }

    fn serialize_newtype_variant<T: ?Sized + Serialize>(
        mut self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        self.visit(&variant, value)
    }

    fn serialize_seq(self, _len: Option<usize>) -> Result<Members<'a>> {
        self.members(None)
    }

    fn serialize_tuple(self, _len: usize) -> Result<Members<'a>> {
        self.members(None)
    }

    fn serialize_tuple_struct(self, _name: &'static str, _len: usize) -> Result<Members<'a>> {
        self.members(None)
    }

    fn serialize_tuple_variant(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        _len: usize,
    ) -> Result<Members<'a>> {
        self.members(Some(variant))
    }

    fn serialize_map(self, _len: Option<usize>) -> Result<Members<'a>> {
        self.members(None)
    }

    fn serialize_struct(self, _name: &'static str, _len: usize) -> Result<Members<'a>> {
        self.members(None)
    }

    fn serialize_struct_variant(
        self,
        _name: &'static str,
        _index: u32,
        variant: &'static str,
        _len: usize,
    ) -> Result<Members<'a>> {
        self.members(Some(variant))
    }
}

/// The inside of any collection.
struct Members<'a> {
    walker: Walker<'a>,
    variant: Option<&'static str>,
    position: usize,
    /// The key of a map whose value comes next.
    key: String,
}

impl Members<'_> {
    fn named<T: ?Sized + Serialize>(&mut self, name: &dyn Display, value: &T) -> Result<()> {
        match self.variant {
            Some(variant) => self.walker.visit(&format_args!("{variant}/{name}"), value),
            None => self.walker.visit(name, value),
        }
    }

    fn numbered<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        let position = self.position;
        self.position += 1;
        self.named(&position, value)
    }
}

/// Implements those of serde's traits that take one member at a time.
macro_rules! collections {
    ($($serde_trait:ident::$method:ident($($name:ident)?) => $visit:ident,)*) => {$(
        impl ser::$serde_trait for Members<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: ?Sized + Serialize>(
                &mut self,
                $($name: &'static str,)?
                value: &T,
            ) -> Result<()> {
                self.$visit($(&$name,)? value)
            }

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

collections! {
    SerializeSeq::serialize_element() => numbered,
    SerializeTuple::serialize_element() => numbered,
    SerializeTupleStruct::serialize_field() => numbered,
    SerializeTupleVariant::serialize_field() => numbered,
    SerializeStruct::serialize_field(name) => named,
    SerializeStructVariant::serialize_field(name) => named,
}

impl ser::SerializeMap for Members<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<K: ?Sized + Serialize>(&mut self, key: &K) -> Result<()> {
        self.key = KeyText(key).to_string();
        Ok(())
    }

    fn serialize_value<V: ?Sized + Serialize>(&mut self, value: &V) -> Result<()> {
        self.walker.visit(&self.key, value)
    }

    fn serialize_entry<K, V>(&mut self, key: &K, value: &V) -> Result<()>
    where
        K: ?Sized + Serialize,
        V: ?Sized + Serialize,
    {
        self.walker.visit(&KeyText(key), value)
    }

    fn end(self) -> Result<()> {
        Ok(())
    }
}

/// A map's key as text.
struct KeyText<'a, K: ?Sized>(&'a K);

impl<K: ?Sized + Serialize> Display for KeyText<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Ok(serde_json::Value::String(text)) = serde_json::to_value(self.0) {
            return f.write_str(&text);
        }
        // If a key that JSON cannot spell makes two paths alike, the save refuses them.
        f.write_str(&serde_json::to_string(self.0).unwrap_or_default())
    }
}
