//! serde's calls, each turned into a row of a column.

use serde::Serialize;
use serde::ser::{self, SerializeSeq};

use super::access::{Entries, Fields, Items};
use super::{Mark, Serializer};
use crate::array::crates;
use crate::element::{Element, ElementType};
use crate::error::{Error, Result};
use crate::format::Form;

macro_rules! serialize_numbers {
    ($($method:ident: $ty:ty),*) => {$(
        #[inline(always)]
        fn $method(self, value: $ty) -> Result<()> {
            self.store.columns.push_numbers(self.slot, <$ty>::TYPE, bytemuck::bytes_of(&value));
            Ok(())
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Serializer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Items<'a>;
    type SerializeTupleVariant = Items<'a>;
    type SerializeMap = Entries<'a>;
    type SerializeStruct = Fields<'a>;
    type SerializeStructVariant = Fields<'a>;

    serialize_numbers! {
        serialize_bool: bool, serialize_f32: f32, serialize_f64: f64,
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128,
        serialize_u8: u8, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128
    }

    #[inline]
    fn serialize_u16(self, value: u16) -> Result<()> {
        let ty = self.half.take().filter(|half| half.0 == self.slot).map_or(ElementType::U16, |half| half.1);
        self.store.columns.push_numbers(self.slot, ty, &value.to_le_bytes());
        Ok(())
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<()> {
        self.store.columns.push_text(self.slot, value.as_bytes());
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        if self.planned(ElementType::U8, value, true)? {
            return Ok(());
        }
        self.mark(&Mark::Form(Form::Bytes));
        self.slice(ElementType::U8, value)
    }

    #[inline(always)]
    fn serialize_none(self) -> Result<()> {
        self.store.columns.push_optional(self.slot, false);
        Ok(())
    }

    #[inline(always)]
    fn serialize_some<T: ?Sized + Serialize>(self, value: &T) -> Result<()> {
        self.slot = self.store.columns.push_optional(self.slot, true);
        self.wrapped(value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.store.columns.row(self.slot, super::column::Key::Unit);
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, name: &'static str, index: u32, variant: &'static str) -> Result<()> {
        self.variant(name, index, variant, true).map(|pooled| self.leave(pooled))
    }

    #[inline]
    fn serialize_newtype_struct<T: ?Sized + Serialize>(self, name: &'static str, value: &T) -> Result<()> {
        let Some(ty) = crates::half(name) else { return self.wrapped(value) };
        self.half = Some((self.slot, ty));
        let result = self.wrapped(value);
        self.half = None;
        result
    }

    fn serialize_newtype_variant<T: ?Sized + Serialize>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        let pooled = self.variant(name, index, variant, false)?;
        self.put(self.slot, value).map_err(|error| error.within(variant))?;
        self.leave(pooled);
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Items<'a>> {
        Items::list(self, len)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Items<'a>> {
        Items::tuple(self, len, None)
    }

    #[inline]
    fn serialize_tuple_struct(self, name: &'static str, len: usize) -> Result<Items<'a>> {
        Items::tuple_struct(self, name, len)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Items<'a>> {
        let pooled = self.variant(name, index, variant, false)?;
        Items::tuple(self, len, Some((variant, pooled)))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Entries<'a>> {
        Entries::open(self, len)
    }

    #[inline(always)]
    fn serialize_struct(self, name: &'static str, len: usize) -> Result<Fields<'a>> {
        Fields::of_struct(self, name, len)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Fields<'a>> {
        let pooled = self.variant(name, index, variant, false)?;
        Fields::nameless(self, Some((variant, pooled)))
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        if let Some(result) = self.collection_by_identity(&items) {
            return result;
        }
        let mut items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut sequence = self.serialize_seq(most.filter(|&most| most == least))?;
        items.try_for_each(|item| sequence.serialize_element(&item))?;
        sequence.end()
    }
}
