//! Looking into a [`Value`]: by path, and as one of Rust's types.

use indexmap::IndexMap;

use super::Value;
use crate::array::Tensor;
use crate::base::element::{Class, Element, convert};
use crate::format::names;

impl Value {
    /// The value at a path of field names, text keys and positions, such as `layers/0/weights`.
    ///
    /// It looks through [`Value::content`] on the way, and also finds a dataset's attributes.
    ///
    /// ```
    /// # use std::collections::BTreeMap;
    /// let value = serde_hdf5::to_value(&BTreeMap::from([("names", ["sepal", "petal"])]))?;
    /// assert_eq!(value.get("names/1").and_then(|name| name.as_str()), Some("petal"));
    /// assert_eq!(value.get("names/2"), None);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    pub fn get(&self, path: &str) -> Option<&Self> {
        let mut value = self;
        for name in names::segments(path) {
            value = value.member(&name).or_else(|| value.attribute(&name))?;
        }
        Some(value)
    }

    fn member(&self, name: &str) -> Option<&Self> {
        match self.content() {
            Self::Struct(fields) => fields.get(name),
            Self::Sequence(items) => items.get(names::index(name)?),
            Self::Map(entries) => {
                let is_wanted = |key: &Self| matches!(key, Self::String(key) if key == name);
                let (_, value) = entries.iter().find(|(key, _)| is_wanted(key))?;
                Some(value)
            }
            _ => None,
        }
    }

    fn attribute(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Attributed { attributes, .. } => attributes.get(name),
            _ => None,
        }
    }

    /// The value without its type name, version, sharing, label and attributes.
    ///
    /// All the `as_` methods look through these too.
    pub fn content(&self) -> &Self {
        match self {
            Self::Object { value, .. }
            | Self::Versioned { value, .. }
            | Self::Attributed { value, .. }
            | Self::Labelled { value, .. } => value.content(),
            Self::Shared(value) => value.content(),
            _ => self,
        }
    }

    /// Whether it is [`Value::None`].
    pub fn is_none(&self) -> bool {
        matches!(self.content(), Self::None)
    }

    /// The value if it is a bool.
    pub fn as_bool(&self) -> Option<bool> {
        match self.content() {
            Self::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The value if it is a number that an `i64` holds exactly.
    ///
    /// ```
    /// use serde_hdf5::Value;
    ///
    /// assert_eq!(Value::U8(3).as_i64(), Some(3));
    /// assert_eq!(Value::F32(3.0).as_i64(), Some(3));
    /// assert_eq!(Value::F32(3.5).as_i64(), None);
    /// assert_eq!(Value::U64(u64::MAX).as_i64(), None);
    /// ```
    pub fn as_i64(&self) -> Option<i64> {
        self.as_exactly()
    }

    /// The value if it is a number that a `u64` holds exactly.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_exactly()
    }

    /// The value if it is a number that an `i128` holds exactly.
    pub fn as_i128(&self) -> Option<i128> {
        self.as_exactly()
    }

    /// The value if it is a number that a `u128` holds exactly.
    pub fn as_u128(&self) -> Option<u128> {
        self.as_exactly()
    }

    /// The value if it is a number that an `f64` holds exactly.
    ///
    /// ```
    /// use serde_hdf5::Value;
    ///
    /// assert_eq!(Value::F32(0.5).as_f64(), Some(0.5));
    /// assert_eq!(Value::I64(1 << 53).as_f64(), Some(9007199254740992.0));
    /// assert_eq!(Value::I64((1 << 53) + 1).as_f64(), None);
    /// ```
    pub fn as_f64(&self) -> Option<f64> {
        self.as_exactly()
    }

    /// A number as `T`, which must be a type that a load never rounds to.
    fn as_exactly<T: Element + bytemuck::Pod>(&self) -> Option<T> {
        let (ty, bytes) = self.content().as_number()?;
        if ty.class() == Class::Bool {
            return None;
        }
        let mut number = T::zeroed();
        convert(ty, bytes, T::TYPE, bytemuck::bytes_of_mut(&mut number)).ok()?;
        Some(number)
    }

    /// The text if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self.content() {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The bytes if it is [`Value::Bytes`].
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self.content() {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The array if it is one of numbers. A `Vec` of numbers is one too.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self.content() {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The items if it is a [`Value::Sequence`]. For numbers of one type see [`Value::as_tensor`].
    pub fn as_sequence(&self) -> Option<&[Self]> {
        match self.content() {
            Self::Sequence(items) => Some(items),
            _ => None,
        }
    }

    /// The fields if it is a struct, or a map with distinct text keys.
    pub fn as_struct(&self) -> Option<&IndexMap<String, Self>> {
        match self.content() {
            Self::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    /// The entries if it is a [`Value::Map`]. For text keys see [`Value::as_struct`].
    pub fn as_map(&self) -> Option<&[(Self, Self)]> {
        match self.content() {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The path if it is a [`Value::Link`].
    pub fn as_link(&self) -> Option<&str> {
        match self.content() {
            Self::Link(path) => Some(path),
            _ => None,
        }
    }
}
