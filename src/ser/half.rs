//! Getting at the bits of `half`'s floats, which serde shows as a newtype around a `u16`.

use serde::Serialize;
use serde::ser::{self, Impossible};

/// The `u16` that `value` serializes as. It is `None` inside another type that is named like a float.
#[inline]
pub(super) fn bits_of<T: ?Sized + Serialize>(value: &T) -> Option<u16> {
    value.serialize(OnlyU16).ok()
}

/// A serializer that returns a `u16`, and refuses anything else at its first call.
struct OnlyU16;

#[derive(Debug, thiserror::Error)]
#[error("the value is not a u16")]
struct NotU16;

impl ser::Error for NotU16 {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Name = &'static str;
type Never = Impossible<u16, NotU16>;

macro_rules! refuse {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method $(<$value: ?Sized + Serialize>)? (self, $(_: $argument),*) -> Result<$output, NotU16> {
            Err(NotU16)
        }
    )*};
}

impl ser::Serializer for OnlyU16 {
    type Ok = u16;
    type Error = NotU16;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    #[inline]
    fn serialize_u16(self, bits: u16) -> Result<u16, NotU16> {
        Ok(bits)
    }

    /// The reader also looks through further newtypes for the bits.
    fn serialize_newtype_struct<T: ?Sized + Serialize>(
        self,
        _: Name,
        value: &T,
    ) -> Result<u16, NotU16> {
        value.serialize(self)
    }

    refuse! {
        serialize_bool(bool) -> u16;
        serialize_i8(i8) -> u16;
        serialize_i16(i16) -> u16;
        serialize_i32(i32) -> u16;
        serialize_i64(i64) -> u16;
        serialize_u8(u8) -> u16;
        serialize_u32(u32) -> u16;
        serialize_u64(u64) -> u16;
        serialize_f32(f32) -> u16;
        serialize_f64(f64) -> u16;
        serialize_char(char) -> u16;
        serialize_str(&str) -> u16;
        serialize_bytes(&[u8]) -> u16;
        serialize_none() -> u16;
        serialize_some<T>(&T) -> u16;
        serialize_unit() -> u16;
        serialize_unit_struct(Name) -> u16;
        serialize_unit_variant(Name, u32, Name) -> u16;
        serialize_newtype_variant<T>(Name, u32, Name, &T) -> u16;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct(Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}
