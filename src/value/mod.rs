//! A value with no type at hand.

mod access;
mod embedded;
mod equality;
mod load;
mod portable;
mod save;
mod sparse_matrix;
mod to_node;

pub use embedded::Embedded;
pub(crate) use load::{Loader, Outliner, Surroundings};
pub use sparse_matrix::SparseMatrix;

use std::collections::HashSet;
use std::sync::Arc;

use half::{bf16, f16};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::array::{Matrix, Tensor};
use crate::base::depth::Depth;
use crate::base::element::{Element, ElementType};
use crate::base::error::Result;
use crate::column::View;
use crate::de::{self, Deserializer};
use crate::format::Form;
use crate::node::Cursor;
use crate::options::Options;
use crate::ser::{self, Serializer};

/// Any file, or any part of one, with its types, shapes and attributes.
///
/// Saving a `Value` that was loaded from one of our files gives a file that loads into the same
/// types. An enum's unit variant is a string, and one with data a struct of one field.
///
/// An array remembers the type that it came from, and is saved as that type was. So one from a `Vec`
/// does not equal one from a `Tensor`, though what [`Value::as_tensor`] gives for them does.
///
/// ```
/// use serde_hdf5::Value;
/// # use std::collections::BTreeMap;
///
/// let bytes = serde_hdf5::to_vec(&BTreeMap::from([("bias", vec![0.5f32, 1.5])]))?;
/// let value: Value = serde_hdf5::from_slice(&bytes)?;
/// let bias = value.get("bias").and_then(Value::as_tensor).unwrap();
/// assert_eq!(bias.as_slice::<f32>()?, [0.5, 1.5]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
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
    /// A value with what another language calls it, such as `tuple`. Typed loads ignore the label,
    /// and a `Value` has it only with [`Options::labels`].
    Labelled {
        label: String,
        value: Box<Value>,
    },
    /// A value that stays in its own type. Of the loads, only [`Entry::outline`](crate::Entry::outline)
    /// gives one.
    Embedded(Embedded),
}

/// Expands `$each!(Variant, type)` for the scalars that have a variant.
macro_rules! for_each_scalar {
    ($each:ident) => {
        $each!(Bool, bool);
        $each!(I8, i8);
        $each!(I16, i16);
        $each!(I32, i32);
        $each!(I64, i64);
        $each!(I128, i128);
        $each!(U8, u8);
        $each!(U16, u16);
        $each!(U32, u32);
        $each!(U64, u64);
        $each!(U128, u128);
        $each!(F16, half::f16);
        $each!(Bf16, half::bf16);
        $each!(F32, f32);
        $each!(F64, f64);
    };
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
    /// A deserializer for it, to give to a `DeserializeSeed` or to one of serde's adapters.
    ///
    /// [`from_value`] makes one and uses it for you. It holds a copy of the value's data.
    ///
    /// ```
    /// use serde::Deserialize;
    ///
    /// let value = serde_hdf5::to_value(&[1u8, 2])?;
    /// assert_eq!(<(f32, i64)>::deserialize(value.deserializer()?)?, (1.0, 2));
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Limit`](crate::ErrorKind::Limit) if the value is nested deeper than
    /// [`Options::max_depth`] allows by default.
    pub fn deserializer(&self) -> Result<Deserializer> {
        self.deserializer_within(Options::new().depth())
    }

    pub(crate) fn deserializer_within(&self, depth: Depth) -> Result<Deserializer> {
        let node = to_node::convert(self, depth)?;
        Ok(Deserializer::at(Cursor::lone(node), depth))
    }

    /// The value of a view's only row.
    pub(crate) fn of_row(row: View<'_>) -> Result<Self> {
        save::shown(row, &mut Default::default())
    }

    /// An array that was saved in this `form`.
    pub(crate) fn tensor(form: Form, mut tensor: Tensor) -> Self {
        tensor.form = form;
        Self::Tensor(tensor)
    }

    /// One element, from its bytes.
    pub(crate) fn number(ty: ElementType, bytes: &[u8]) -> Result<Self> {
        macro_rules! try_scalar {
            ($variant:ident, $ty:ty) => {
                if ty == ElementType::$variant
                    && let Ok(value) = bytemuck::checked::try_pod_read_unaligned(bytes)
                {
                    return Ok(Self::$variant(value));
                }
            };
        }
        for_each_scalar!(try_scalar);
        // A number that has no variant is an array without axes.
        let tensor = Tensor::from_bytes(ty, [], bytes)?;
        Ok(Self::tensor(Form::Plain, tensor))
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

    /// What `Some(self)` loads as.
    fn some(self) -> Self {
        if self.is_nullish() {
            Self::Some(Box::new(self))
        } else {
            self
        }
    }

    /// Whether a `Some` around it must be stored, since it could not be told from the value itself.
    pub(crate) fn is_nullish(&self) -> bool {
        match self {
            Self::Versioned { value, .. }
            | Self::Attributed { value, .. }
            | Self::Labelled { value, .. } => value.is_nullish(),
            Self::Shared(value) => value.is_nullish(),
            _ => matches!(self, Self::None | Self::Unit | Self::Some(_)),
        }
    }

    /// A [`Value::Struct`] if the keys are distinct strings, and else a [`Value::Map`].
    pub fn map(entries: Vec<(Self, Self)>) -> Self {
        let mut seen = HashSet::new();
        let is_struct = entries.iter().all(|(key, _)| match key {
            Self::String(name) => seen.insert(name),
            _ => false,
        });
        if !is_struct {
            return Self::Map(entries);
        }
        let mut fields = IndexMap::with_capacity(entries.len());
        for (key, value) in entries {
            if let Self::String(name) = key {
                fields.insert(name, value);
            }
        }
        Self::Struct(fields)
    }
}

/// Turns anything that serializes into the [`Value`] that its file would load as.
///
/// ```
/// use serde_hdf5::Value;
///
/// let value = serde_hdf5::to_value(&("adam", 0.5f32))?;
/// assert_eq!(value, Value::Sequence(vec!["adam".into(), Value::F32(0.5)]));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails if the value's `Serialize` does, or if the value is nested too deep or contains itself.
pub fn to_value<T: ?Sized + Serialize>(value: &T) -> Result<Value> {
    Value::of_row(Serializer::of(value, None, &Options::new())?.view()?)
}

/// Loads a type from a [`Value`], with the conversions of loading it from a file.
///
/// ```
/// let value = serde_hdf5::to_value(&[1u8, 2, 3])?;
/// assert_eq!(serde_hdf5::from_value::<Vec<f64>>(&value)?, [1.0, 2.0, 3.0]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails if the value does not fit `T`. The error's path says where.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    value.deserializer()?.load()
}

impl Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ser::if_ours(serializer, |ours| save::native(self, ours))
            .unwrap_or_else(|other| portable::serialize(self, other))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let native = |ours: Deserializer| Loader::plain(ours.depth()).value(ours.cursor().clone());
        de::if_ours(deserializer, native)
            .unwrap_or_else(|other| other.deserialize_any(portable::ValueVisitor))
    }
}
