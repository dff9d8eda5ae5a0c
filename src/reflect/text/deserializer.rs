//! serde's requests, each answered from a piece of text.

use std::any::{TypeId, type_name};
use std::str::FromStr;

use serde::de::{self, Deserialize, Visitor};

use super::access::{self, TextVariant};
use super::arrays::array_deserializer;
use super::syntax::{self, TextEntry};
use crate::array::crates;
use crate::base::decimal::Decimal;
use crate::base::depth::{Depth, with_stack};
use crate::base::error::{Error, Result, bail, error};
use crate::de::{OBJECT, nalgebra_form};
use crate::options::Options;
use crate::value::Value;

/// Reads a piece of text as whichever type asks for it.
#[derive(Clone, Copy)]
pub struct TextDeserializer<'a> {
    text: &'a str,
    extent: TextExtent,
    depth: Depth,
}

/// How much of the user's text a deserializer has.
#[derive(Clone, Copy, PartialEq)]
enum TextExtent {
    /// All of it. A string is taken as it is, and a sequence needs no brackets.
    Whole,
    /// One item of a sequence or a map, which may be in quotes.
    Item,
    /// An item such as the `000` of `1,000`, which is ambiguous if it is to be a number.
    Thousands,
}

impl<'a> TextDeserializer<'a> {
    pub(in crate::reflect) fn new(text: &'a str) -> Self {
        Self {
            text,
            extent: TextExtent::Whole,
            depth: Options::new().depth(),
        }
    }

    /// Whether the type `D` is this deserializer.
    pub(in crate::reflect) fn is<D>() -> bool {
        typeid::of::<D>() == TypeId::of::<TextDeserializer<'static>>()
    }

    /// Whether an option takes the text for `None`.
    pub(in crate::reflect) fn is_none(self) -> bool {
        is_word_for_none(self.word())
    }

    /// A deserializer for one of the items that the text was cut into.
    pub(super) fn item(self, text: &'a str) -> Result<Self> {
        let extent = if syntax::continues_number(self.text, text) {
            TextExtent::Thousands
        } else {
            TextExtent::Item
        };
        Ok(Self {
            text,
            extent,
            depth: self.depth.container()?,
        })
    }

    /// The same text for what is inside an option or a newtype, which can recurse without end.
    fn unwrapped(self) -> Result<Self> {
        let depth = self.depth.wrapper()?;
        Ok(Self { depth, ..self })
    }

    pub(super) fn word(self) -> &'a str {
        self.text.trim()
    }

    fn string(self) -> Result<String> {
        match self.extent {
            TextExtent::Whole => Ok(self.text.to_owned()),
            TextExtent::Item | TextExtent::Thousands => syntax::unquote(self.text),
        }
    }

    /// The text of a number, as Rust's `parse` takes it.
    fn digits(self) -> Result<String> {
        self.check_is_not_thousands()?;
        Ok(syntax::without_digit_separators(self.word()))
    }

    fn check_is_not_thousands(self) -> Result<()> {
        if self.extent == TextExtent::Thousands {
            bail!(
                Mismatch,
                "`,{}` may be the thousands of one number or an element of its own; \
                 write the number without commas, or put a space after the comma",
                self.text
            );
        }
        Ok(())
    }

    fn truth(self) -> Option<bool> {
        self.word().to_ascii_lowercase().parse().ok()
    }

    pub(super) fn mismatch(self, wanted: impl std::fmt::Display) -> Error {
        Error::mismatch(wanted, format_args!("the text `{}`", self.text))
    }

    fn out_of_range<T>(self) -> Error {
        let wanted = type_name::<T>();
        error!(
            Range,
            "expected {wanted}, found {}, which it cannot hold",
            self.word()
        )
    }

    /// A whole number may be written in any way, such as `1e3`.
    fn integer<T: FromStr>(self) -> Result<T> {
        let decimal = Decimal::parse(&self.digits()?);
        let Some(digits) = decimal.and_then(|decimal| decimal.to_integer_text()) else {
            return Err(self.mismatch(type_name::<T>()));
        };
        digits.parse().map_err(|_| self.out_of_range::<T>())
    }

    pub(super) fn float<T: FromStr + Into<f64> + Copy>(self) -> Result<T> {
        let Ok(float) = self.digits()?.parse::<T>() else {
            return Err(self.mismatch(type_name::<T>()));
        };
        // `parse` turns digits that are too large into infinity. The word `inf` has no digits.
        if float.into().is_infinite() && self.word().contains(|c: char| c.is_ascii_digit()) {
            return Err(self.out_of_range::<T>());
        }
        Ok(float)
    }

    /// The items of a sequence.
    pub(super) fn items(self) -> Result<Vec<&'a str>> {
        match syntax::list_content(self.text) {
            Some(content) => syntax::split_items(content),
            None if self.extent == TextExtent::Whole => syntax::split_items(self.text),
            None => Err(self.mismatch("a sequence in brackets")),
        }
    }

    /// The entries of a map or a struct.
    fn entries(self) -> Result<Vec<TextEntry<'a>>> {
        match syntax::map_content(self.text) {
            Some(content) => syntax::split_entries(content),
            None if self.extent == TextExtent::Whole || self.text.is_empty() => {
                syntax::split_entries(self.text)
            }
            None => Err(self.mismatch("`{name: value, ...}`")),
        }
    }

    /// The name and the data of an enum's variant or a trait object: `Name` or `{Name: data}`.
    fn named_data(self) -> Result<TextEntry<'a>> {
        let Some(content) = syntax::map_content(self.text) else {
            return Ok(TextEntry {
                key: self.word(),
                value: "",
            });
        };
        match syntax::split_entries(content)?[..] {
            [only] => Ok(only),
            _ => Err(self.mismatch("`Name` or `{Name: data}`")),
        }
    }

    /// Answers a type that takes anything, by what the text looks like.
    fn guess<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.check_is_not_thousands()?;
        // A name such as `2024_01` is no number, unless the type asks for one.
        let word = self.word();
        if self.is_none() {
            visitor.visit_none()
        } else if let Some(truth) = self.truth() {
            visitor.visit_bool(truth)
        } else if let Ok(integer) = word.parse() {
            visitor.visit_i64(integer)
        } else if let Ok(integer) = word.parse() {
            visitor.visit_u64(integer)
        } else if let Ok(integer) = word.parse() {
            visitor.visit_i128(integer)
        } else if let Ok(integer) = word.parse() {
            visitor.visit_u128(integer)
        } else if word.parse::<f64>().is_ok() {
            visitor.visit_f64(self.float()?)
        } else if syntax::list_content(word).is_some() {
            access::visit_items(self, self.items()?, visitor)
        } else if syntax::map_content(word).is_some() {
            access::visit_entries(self, self.entries()?, visitor)
        } else {
            visitor.visit_string(syntax::unquote(self.text)?)
        }
    }
}

fn is_word_for_none(word: &str) -> bool {
    matches!(word, "None" | "none" | "null")
}

macro_rules! deserialize_numbers {
    ($parse:ident: $($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.$parse()?)
        }
    )*};
}

macro_rules! deserialize_strings {
    ($($method:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.visit_string(self.string()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for TextDeserializer<'_> {
    type Error = Error;

    deserialize_numbers! { integer:
        deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32,
        deserialize_i64 => visit_i64, deserialize_i128 => visit_i128,
        deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32,
        deserialize_u64 => visit_u64, deserialize_u128 => visit_u128
    }
    deserialize_numbers!(float: deserialize_f32 => visit_f32, deserialize_f64 => visit_f64);
    deserialize_strings!(
        deserialize_char,
        deserialize_str,
        deserialize_string,
        deserialize_identifier
    );

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.guess(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.truth() {
            Some(truth) => visitor.visit_bool(truth),
            None => Err(self.mismatch("`true` or `false`")),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_byte_buf(Vec::deserialize(self)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_none() {
            return visitor.visit_none();
        }
        let mut content = self.unwrapped()?;
        // Quotes tell the string `none` from no string, also where others need none.
        if syntax::unquote(self.word()).is_ok_and(|string| is_word_for_none(&string)) {
            content.text = self.word();
            content.extent = TextExtent::Item;
        }
        with_stack(|| visitor.visit_some(content))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.word() {
            "" | "()" | "null" => visitor.visit_unit(),
            _ => Err(self.mismatch("no value, or `()`")),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == OBJECT {
            return access::visit_entries(self, vec![self.named_data()?], visitor);
        }
        // `half`'s floats ask for their bits, which a load knows how to make from a number.
        if crates::half(name).is_some() {
            let number = Value::F64(self.float()?);
            return number
                .deserializer()?
                .deserialize_newtype_struct(name, visitor);
        }
        with_stack(|| visitor.visit_newtype_struct(self.unwrapped()?))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        access::visit_items(self, self.items()?, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        // nalgebra's dynamic matrices ask for a tuple of their data, rows and columns.
        if nalgebra_form::<V>(len).is_some() {
            return array_deserializer(self)?.deserialize_tuple(len, visitor);
        }
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        access::visit_entries(self, self.entries()?, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        // Matrices and n-dimensional arrays are structs to serde, and a load knows their fields.
        match (self.entries(), array_deserializer(self)) {
            (Ok(entries), _) => access::visit_entries(self, entries, visitor),
            (_, Ok(array)) => array.deserialize_struct(name, fields, visitor),
            (_, Err(error)) if syntax::list_content(self.text).is_some() => Err(error),
            (Err(error), _) => Err(error),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let entry = self.named_data()?;
        let variant = TextVariant {
            name: syntax::unquote(entry.key)?,
            data: self.item(entry.value)?,
        };
        with_stack(|| visitor.visit_enum(variant))
    }

    /// A struct asks this for a field that it does not have. In text that is a slip of the pen.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(error!(NotFound, "there is no such field"))
    }
}
