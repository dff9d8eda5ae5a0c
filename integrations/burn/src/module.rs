//! The parameters of a module.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use burn::module::{Module, ModuleVisitor, Param};
use burn::tensor::{Bool, Int, Tensor, TensorData};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_hdf5::{Archive, Value};

use crate::data::{self, Cause};
use crate::error::{Error, Result};
use crate::restore::restore;
use crate::running;
use crate::tree::{self, Leaves};

/// Saves a module's parameters as a file, one tensor at a time.
///
/// # Errors
/// It fails as [`serde_hdf5::to_file`] does, or if a tensor cannot be read from its device.
#[cfg(feature = "save")]
pub fn save_module(path: impl AsRef<Path>, module: &impl Module) -> Result<()> {
    Ok(serde_hdf5::to_file(path, &ModuleState::of(module))?)
}

/// Gives a module the parameters that a file holds, one tensor at a time.
///
/// The file may have groups, or dotted names as an import from safetensors has.
///
/// # Errors
/// It fails as [`ModuleState::restore`] does, or if the file cannot be read.
pub fn load_module<M: Module>(path: impl AsRef<Path>, module: M) -> Result<M> {
    let path = path.as_ref();
    let archive = Archive::open(path)?;
    let entries = tree::leaves_of_entry(archive.entry("")?).map_err(|error| error.in_file(path))?;
    let restored = restore(module, entries, |name, entry| {
        data::from_value(entry.get()?).map_err(|cause| Error::tensor(name, cause))
    });
    restored.map_err(|error| error.in_file(path))
}

/// A module's parameters, as a value that serde can save and load.
#[derive(Clone)]
pub struct ModuleState {
    parameters: Leaves<Parameter>,
}

#[derive(Clone)]
enum Parameter {
    /// The function copies it from its device.
    OnDevice(Arc<dyn Fn() -> Result<TensorData, Cause> + Send + Sync>),
    Loaded(TensorData),
}

impl ModuleState {
    /// The module's parameters as they are now. Nothing is copied until they are saved.
    pub fn of(module: &impl Module) -> Self {
        running::apply_pending_updates(module);
        let mut collector = Collector::default();
        module.visit(&mut collector);
        Self {
            parameters: collector.parameters,
        }
    }

    /// Puts the parameters in the place of a module's own.
    ///
    /// # Errors
    /// [`Error::Tensor`] if a parameter is missing or is left over, if it has another shape or kind, or
    /// if the module's device does not support its type.
    pub fn restore<M: Module>(self, module: M) -> Result<M> {
        restore(module, self.parameters, |name, parameter| match parameter {
            Parameter::OnDevice(read) => read().map_err(|cause| Error::tensor(name, cause)),
            Parameter::Loaded(data) => Ok(data),
        })
    }
}

impl fmt::Debug for ModuleState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ModuleState")
            .field(&self.parameters.keys())
            .finish()
    }
}

impl Serialize for ModuleState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        tree::serialize(&self.parameters, serializer)
    }
}

impl Serialize for Parameter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::OnDevice(read) => {
                data::serialize(&read().map_err(ser::Error::custom)?, serializer)
            }
            Self::Loaded(data) => data::serialize(data, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ModuleState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl ModuleState {
    fn from_value(value: Value) -> Result<Self> {
        let mut parameters = Leaves::new();
        for (name, leaf) in tree::leaves_of_value(value)? {
            let data = data::from_value(leaf).map_err(|cause| Error::tensor(&name, cause))?;
            parameters.insert(name, Parameter::Loaded(data));
        }
        Ok(Self { parameters })
    }
}

#[derive(Default)]
struct Collector {
    path: Vec<String>,
    parameters: Leaves<Parameter>,
}

/// Defines the method for one kind of tensor. burn has no public trait that covers all three.
macro_rules! collect {
    ($method:ident, $tensor:ty) => {
        fn $method<const D: usize>(&mut self, param: &Param<$tensor>) {
            let param = param.clone();
            let read = move || Ok(param.transform_for_save().val().try_into_data()?);
            let parameter = Parameter::OnDevice(Arc::new(read));
            self.parameters.insert(self.path.join("."), parameter);
        }
    };
}

impl ModuleVisitor for Collector {
    fn enter_module(&mut self, name: &str, _container: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _name: &str, _container: &str) {
        self.path.pop();
    }

    collect!(visit_float, Tensor<D>);
    collect!(visit_int, Tensor<D, Int>);
    collect!(visit_bool, Tensor<D, Bool>);
}
