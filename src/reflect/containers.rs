//! [`Reflect`] for the types that a path ends at or passes through.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parameters::{get_leaf, join, no_parameter, set_leaf, split_path, under};
use super::{Parameter, Reflect, Shared};
use crate::array::{Matrix, SparseVector, Tensor};
use crate::error::Result;
use crate::format::names;
use crate::value::Value;

macro_rules! leaves {
    ($($ty:ty $(where $generic:ident)?),*) => {$(
        impl $(<$generic: Serialize + DeserializeOwned>)? Reflect for $ty {
            fn parameter(&self, path: &str) -> Result<Value> {
                get_leaf(self, path)
            }

            fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
                set_leaf(self, path, value)
            }

            fn list_parameters(&self, _: &str, _: &mut Vec<Parameter>) {}

            fn is_leaf(&self) -> bool {
                true
            }
        }
    )*};
}

leaves! {
    bool, char, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, half::f16, half::bf16,
    String, Tensor, Value, Matrix<T> where T, SparseVector<T> where T
}

/// Setting the whole of a boxed trait object can give it another type.
impl<T: ?Sized + Reflect + Serialize> Reflect for Box<T>
where
    Self: DeserializeOwned,
{
    fn parameter(&self, path: &str) -> Result<Value> {
        if split_path(path).is_none() { get_leaf(self, path) } else { T::parameter(self, path) }
    }

    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
        if split_path(path).is_none() { set_leaf(self, path, value) } else { T::set_parameter(self, path, value) }
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        T::list_parameters(self, prefix, parameters);
    }
}

impl<T: ?Sized + Reflect + Serialize> Reflect for Shared<T>
where
    Box<T>: DeserializeOwned,
{
    fn parameter(&self, path: &str) -> Result<Value> {
        let inner = self.enter()?;
        if split_path(path).is_none() { get_leaf(&*inner, path) } else { inner.parameter(path) }
    }

    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
        self.change(|inner| inner.set_parameter(path, value))
    }

    /// A value is not listed again inside itself.
    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        if let Ok(inner) = self.enter() {
            inner.list_parameters(prefix, parameters);
        }
    }
}

impl<T: Reflect + Serialize + DeserializeOwned> Reflect for Option<T> {
    fn parameter(&self, path: &str) -> Result<Value> {
        match (self, split_path(path)) {
            (Some(inner), Some(_)) => inner.parameter(path),
            _ => get_leaf(self, path),
        }
    }

    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
        match self {
            // Going through the content keeps a shared value tied.
            Some(inner)
                if split_path(path).is_some() || !matches!(value, Value::None | Value::Unit | Value::Some(_)) =>
            {
                inner.set_parameter(path, value)
            }
            _ => set_leaf(self, path, value),
        }
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        self.iter().for_each(|inner| inner.list_parameters(prefix, parameters));
    }

    fn is_leaf(&self) -> bool {
        self.as_ref().is_some_and(T::is_leaf)
    }
}

impl<T: Reflect + Serialize + DeserializeOwned> Reflect for Vec<T> {
    fn parameter(&self, path: &str) -> Result<Value> {
        let Some((name, rest)) = split_path(path) else { return get_leaf(self, path) };
        under(
            &name,
            names::index(&name)
                .and_then(|index| self.get(index))
                .ok_or_else(|| no_parameter(&name, &[]))?
                .parameter(rest),
        )
    }

    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
        let Some((name, rest)) = split_path(path) else { return set_leaf(self, path, value) };
        under(
            &name,
            names::index(&name)
                .and_then(|index| self.get_mut(index))
                .ok_or_else(|| no_parameter(&name, &[]))?
                .set_parameter(rest, value),
        )
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        for (index, item) in self.iter().enumerate().take_while(|(_, item)| !item.is_leaf()) {
            item.list_parameters(&join(prefix, &index.to_string()), parameters);
        }
    }

    fn is_leaf(&self) -> bool {
        self.first().is_some_and(T::is_leaf)
    }
}

macro_rules! maps {
    ($($map:ident),*) => {$(
        impl<T: Reflect + Serialize + DeserializeOwned> Reflect for $map<String, T> {
            fn parameter(&self, path: &str) -> Result<Value> {
                let Some((name, rest)) = split_path(path) else { return get_leaf(self, path) };
                under(&name, self.get(&*name).ok_or_else(|| no_parameter(&name, &[]))?.parameter(rest))
            }

            fn set_parameter(&mut self, path: &str, value: Value) -> Result<()> {
                let Some((name, rest)) = split_path(path) else { return set_leaf(self, path, value) };
                under(&name, self.get_mut(&*name).ok_or_else(|| no_parameter(&name, &[]))?.set_parameter(rest, value))
            }

            fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
                let mut entries: Vec<_> = self.iter().filter(|(_, item)| !item.is_leaf()).collect();
                entries.sort_by_key(|entry| entry.0);
                entries.into_iter().for_each(|(name, item)| item.list_parameters(&join(prefix, name), parameters));
            }
        }
    )*};
}

maps!(BTreeMap, HashMap);
