//! A value with no type at hand.

mod load;
mod node;
mod portable;
mod save;

use std::sync::Arc;

use half::{bf16, f16};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::array::{Matrix, Tensor};
use crate::de::Deserializer;
use crate::element::{Element, ElementType};
use crate::error::Result;
use crate::format::{Form, names};
use crate::node::At;
use crate::options::Options;
use crate::ser::Serializer;

/// Any file, or any part of one, with its types, shapes and attributes.
///
/// Saving a `Value` that was loaded from one of our files gives a file that loads into the same
/// types. An enum's unit variant is a string, and one with data a struct of one field.
///
/// ```
/// use serde_hdf5::Value;
/// # use std::collections::BTreeMap;
///
/// let bytes = serde_hdf5::to_vec(&BTreeMap::from([("bias", vec![0.5f32, 1.5])]))?;
/// let value: Value = serde_hdf5::from_slice(&bytes)?;
/// let Some(Value::Tensor(bias)) = value.get("bias") else { panic!() };
/// assert_eq!(bias.as_slice::<f32>()?, [0.5, 1.5]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the numbers speak for themselves")]
pub enum Value {
    /// `None`, a null dataspace or a null reference.
    #[default]
    None,
    /// A `Some` around `None`, `Unit` or another `Some`. Any other `Some(x)` is just `x`.
    Some(Box<Value>),
    /// `()` or a unit struct.
    Unit,
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    I128(i128),
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    U128(u128),
    F16(f16),
    Bf16(bf16),
    F32(f32),
    F64(f64),
    String(String),
    /// Bytes, opaque data, or a stored string that is not UTF-8.
    Bytes(Vec<u8>),
    /// An array of numbers. A complex or long double scalar is one of rank 0.
    Tensor(Tensor),
    /// A sparse vector: its dimension, increasing indices, and a 1-D tensor of as many values.
    Sparse {
        dim: usize,
        indices: Vec<usize>,
        values: Tensor,
    },
    /// A sequence or a tuple of anything but numbers of one type.
    Sequence(Vec<Value>),
    /// A struct, a compound, or a map with distinct text keys.
    Struct(IndexMap<String, Value>),
    /// Any other map.
    Map(Vec<(Value, Value)>),
    /// A trait object: the registered name of its type, and its value.
    Object {
        name: String,
        value: Box<Value>,
    },
    /// The value of a type that declares a version.
    Versioned {
        version: u32,
        value: Box<Value>,
    },
    /// A value that has several holders, all of which point to this allocation.
    Shared(Arc<Value>),
    /// A dataset with its attributes.
    Attributed {
        value: Box<Value>,
        attributes: IndexMap<String, Value>,
    },
    /// The path that an object reference points to, or that of a soft link which leads nowhere.
    Link(String),
}

/// Expands `$each!(Variant, type)` for the scalars that have a variant.
macro_rules! for_each_scalar {
    ($each:ident) => {
        $crate::value::for_each_scalar!($each: Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, I128 i128, U8 u8, U16 u16, U32 u32,
            U64 u64, U128 u128, F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64);
    };
    ($each:ident: $($variant:ident $ty:ty),*) => { $($each!($variant, $ty);)* };
}

pub(crate) use for_each_scalar;

macro_rules! from_scalar {
    ($variant:ident, $ty:ty) => {
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self::$variant(value)
            }
        }
    };
}

for_each_scalar!(from_scalar);
from_scalar!(String, String);
from_scalar!(Tensor, Tensor);

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::U64(value as u64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl<T: Element> From<Vec<T>> for Value {
    fn from(elements: Vec<T>) -> Self {
        Self::tensor(Form::Plain, elements.into())
    }
}

impl<T: Element> From<Matrix<T>> for Value {
    fn from(matrix: Matrix<T>) -> Self {
        Self::tensor(Form::Matrix, matrix.into())
    }
}

impl Value {
    /// The value at a path of field names, text keys and positions, such as `layers/0/weights`.
    ///
    /// It looks through [`Value::content`] on the way, and also finds a dataset's attributes.
    pub fn get(&self, path: &str) -> Option<&Self> {
        names::segments(path).try_fold(self, |value, name| {
            let member = match value.content() {
                Self::Struct(fields) => fields.get(&*name),
                Self::Sequence(items) => items.get(names::index(&name)?),
                Self::Map(entries) => entries
                    .iter()
                    .find(|entry| matches!(&entry.0, Self::String(key) if *key == name))
                    .map(|entry| &entry.1),
                _ => None,
            };
            member
                .or_else(|| if let Self::Attributed { attributes, .. } = value { attributes.get(&*name) } else { None })
        })
    }

    /// The value without its type name, version, sharing and attributes.
    pub fn content(&self) -> &Self {
        match self {
            Self::Object { value, .. } | Self::Versioned { value, .. } | Self::Attributed { value, .. } => {
                value.content()
            }
            Self::Shared(value) => value.content(),
            _ => self,
        }
    }

    pub(crate) fn tensor(form: Form, mut tensor: Tensor) -> Self {
        tensor.form = form;
        Self::Tensor(tensor)
    }

    /// One element, from its bytes.
    pub(crate) fn number(ty: ElementType, bytes: &[u8]) -> Result<Self> {
        macro_rules! try_scalar {
            ($variant:ident, $ty:ty) => {
                if let (ElementType::$variant, Ok(value)) = (ty, bytemuck::checked::try_pod_read_unaligned(bytes)) {
                    return Ok(Self::$variant(value));
                }
            };
        }
        for_each_scalar!(try_scalar);
        Tensor::from_bytes(ty, [], bytes).map(|tensor| Self::tensor(Form::Plain, tensor))
    }

    /// The type and the bytes of a scalar number.
    pub(crate) fn as_number(&self) -> Option<(ElementType, &[u8])> {
        macro_rules! try_scalar {
            ($variant:ident, $ty:ty) => {
                if let Self::$variant(value) = self {
                    return Some((ElementType::$variant, bytemuck::bytes_of(value)));
                }
            };
        }
        for_each_scalar!(try_scalar);
        None
    }

    /// `Some(self)`.
    fn some(self) -> Self {
        if self.is_nullish() { Self::Some(Box::new(self)) } else { self }
    }

    fn is_nullish(&self) -> bool {
        match self {
            Self::Versioned { value, .. } | Self::Attributed { value, .. } => value.is_nullish(),
            Self::Shared(value) => value.is_nullish(),
            _ => matches!(self, Self::None | Self::Unit | Self::Some(_)),
        }
    }

    /// A struct if the keys are distinct strings, else a map.
    fn map(entries: Vec<(Self, Self)>) -> Self {
        let mut seen = std::collections::HashSet::new();
        if !entries.iter().all(|(key, _)| matches!(key, Self::String(key) if seen.insert(key))) {
            return Self::Map(entries);
        }
        Self::Struct(
            entries
                .into_iter()
                .filter_map(|(key, value)| if let Self::String(key) = key { Some((key, value)) } else { None })
                .collect(),
        )
    }
}

/// Turns anything that serializes into the [`Value`] that its file would load as.
pub fn to_value<T: ?Sized + Serialize>(value: &T) -> Result<Value> {
    save::shown(Serializer::of(value, None, &Options::new())?.view()?, &mut Default::default())
}

/// Loads a type from a [`Value`], with the conversions of loading it from a file.
///
/// ```
/// let value = serde_hdf5::to_value(&[1u8, 2, 3])?;
/// assert_eq!(serde_hdf5::from_value::<Vec<f64>>(&value)?, [1.0, 2.0, 3.0]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value.deserializer()?)
}

impl Value {
    pub(crate) fn deserializer(&self) -> Result<Deserializer> {
        Ok(Deserializer::start(At::new(node::of(self)?, 0), &Options::new()))
    }
}

impl Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        crate::ser::if_ours(serializer, |ours| save::native(self, ours))
            .unwrap_or_else(|other| portable::serialize(self, other))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::de::if_ours(deserializer, |ours| load::value(ours.at, ours.depth))
            .unwrap_or_else(|other| other.deserialize_any(portable::AnyValue))
    }
}
