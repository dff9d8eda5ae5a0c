//! The functions behind `#[serde(with = "serde_hdf5_candle")]`.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use candle_core::{Device, Tensor};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_hdf5::Value;

use self::sealed::Field;
use crate::tensor;

/// A [`Tensor`], or any nesting of `Option`, `Vec`, `HashMap` and `BTreeMap` around tensors.
pub trait Tensors: Field {}

impl<T: Field> Tensors for T {}

/// Saves a field of tensors. serde calls it for `#[serde(with = "serde_hdf5_candle")]`.
///
/// # Errors
/// It fails if a tensor cannot be read from its device.
pub fn serialize<T: Tensors, S: Serializer>(tensors: &T, serializer: S) -> Result<S::Ok, S::Error> {
    tensors.save(serializer)
}

/// Loads such a field onto the CPU.
///
/// # Errors
/// It fails if what is stored is not an array of a type that candle can hold.
pub fn deserialize<'de, T: Tensors, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::load(deserializer)
}

mod sealed {
    use serde::{Deserializer, Serializer};

    /// serde's two traits, which we may not implement for another crate's type.
    pub trait Field: Sized {
        fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
        fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
    }
}

/// A part of a field on its way to serde.
pub(crate) struct Saved<'a, T>(pub &'a T);

impl<T: Field> Serialize for Saved<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.save(serializer)
    }
}

/// A part of a field on its way from serde.
struct Loaded<T>(T);

impl<'de, T: Field> Deserialize<'de> for Loaded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::load(deserializer).map(Self)
    }
}

impl Field for Tensor {
    fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        tensor::serialize(self, serializer)
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        tensor::from_value(value, &Device::Cpu).map_err(|error| match error {
            // With `RUST_BACKTRACE` set, candle prints a backtrace as a part of its message.
            candle_core::Error::WithBacktrace { inner, .. } => D::Error::custom(inner),
            other => D::Error::custom(other),
        })
    }
}

impl<T: Field> Field for Option<T> {
    fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Saved).serialize(serializer)
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let loaded = Option::<Loaded<T>>::deserialize(deserializer)?;
        Ok(loaded.map(|Loaded(content)| content))
    }
}

impl<T: Field> Field for Vec<T> {
    fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Saved))
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let loaded = Vec::<Loaded<T>>::deserialize(deserializer)?;
        Ok(loaded.into_iter().map(|Loaded(item)| item).collect())
    }
}

impl<K: Serialize + DeserializeOwned + Ord, T: Field> Field for BTreeMap<K, T> {
    fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, Saved(value))))
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let loaded = BTreeMap::<K, Loaded<T>>::deserialize(deserializer)?;
        let entries = loaded.into_iter().map(|(key, Loaded(value))| (key, value));
        Ok(entries.collect())
    }
}

impl<K, T, H> Field for HashMap<K, T, H>
where
    K: Serialize + DeserializeOwned + Ord + Hash,
    T: Field,
    H: BuildHasher + Default,
{
    /// The entries are sorted, so that equal maps give equal files.
    fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self.iter().map(|(key, value)| (key, Saved(value)));
        BTreeMap::from_iter(entries).serialize(serializer)
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(BTreeMap::load(deserializer)?.into_iter().collect())
    }
}
