//! Going through a module, and replacing each parameter with the stored one of its name.

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{Bool, DType, Device, Int, Shape, Tensor, TensorData};

use crate::error::{Error, Result};
use crate::running;
use crate::tree::Leaves;

/// `read` gets each stored tensor with its name, just when the module is ready to take it.
pub(crate) fn restore<M: Module, T>(
    module: M,
    stored: Leaves<T>,
    read: impl Fn(&str, T) -> Result<TensorData>,
) -> Result<M> {
    if running::may_have_run(&module) {
        running::apply_pending_updates(&module);
    }
    let mut restorer = Restorer {
        path: Vec::new(),
        stored,
        read,
        first_error: None,
    };
    let module = module.map(&mut restorer);
    if let Some(error) = restorer.first_error {
        return Err(error);
    }
    match restorer.stored.keys().min() {
        Some(name) => Err(Error::tensor(name, "the module has no such parameter")),
        None => Ok(module),
    }
}

struct Restorer<T, F> {
    path: Vec<String>,
    /// The tensors that no parameter has taken yet.
    stored: Leaves<T>,
    read: F,
    /// burn's mappers cannot fail, so an error waits here until the walk ends.
    first_error: Option<Error>,
}

/// What a parameter asks of the tensor that replaces it.
struct Wanted<'a> {
    kind: Kind,
    shape: Shape,
    device: &'a Device,
}

impl<T, F: Fn(&str, T) -> Result<TensorData>> Restorer<T, F> {
    /// The data for the current parameter, unless there has been an error.
    fn take(&mut self, wanted: &Wanted<'_>) -> Option<TensorData> {
        if self.first_error.is_some() {
            return None;
        }
        match self.try_take(wanted) {
            Ok(data) => Some(data),
            Err(error) => {
                self.first_error = Some(error);
                None
            }
        }
    }

    fn try_take(&mut self, wanted: &Wanted<'_>) -> Result<TensorData> {
        let name = self.path.join(".");
        let Some(stored) = self.stored.swap_remove(&name) else {
            return Err(Error::tensor(&name, "it is missing"));
        };
        let data = (self.read)(&name, stored)?;
        match wanted.objection_to(&data) {
            Some(objection) => Err(Error::tensor(&name, objection)),
            None => Ok(data),
        }
    }
}

impl Wanted<'_> {
    fn objection_to(&self, data: &TensorData) -> Option<String> {
        let dtype = data.dtype();
        if *data.shape() != self.shape {
            let wanted = self.shape.as_slice();
            let found = data.shape().as_slice();
            return Some(format!("expected the shape {wanted:?}, found {found:?}"));
        }
        if Kind::of(dtype) != self.kind {
            return Some(format!("expected {}, found {dtype:?}", self.kind.name()));
        }
        let is_plain_number = !matches!(dtype, DType::Bool(_) | DType::QFloat(_));
        if is_plain_number && !self.device.supports_dtype(dtype) {
            return Some(format!("the device does not support {dtype:?}"));
        }
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Floats,
    Integers,
    Bools,
}

impl Kind {
    fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool(_) => Self::Bools,
            DType::QFloat(_) => Self::Floats,
            _ if dtype.is_float() => Self::Floats,
            _ => Self::Integers,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Floats => "floats",
            Self::Integers => "integers",
            Self::Bools => "bools",
        }
    }
}

/// Defines the method for one kind of tensor. burn has no public trait that covers all three.
macro_rules! replace {
    ($method:ident, $tensor:ty, $kind:expr) => {
        fn $method<const D: usize>(&mut self, param: Param<$tensor>) -> Param<$tensor> {
            let device = param.lazy_device();
            let wanted = Wanted {
                kind: $kind,
                shape: param.lazy_shape(),
                device: &device,
            };
            let Some(data) = self.take(&wanted) else {
                return param;
            };
            let tensor = match data.dtype() {
                // Each device has its own way to store bools.
                DType::Bool(_) => Tensor::from_data(data, &device),
                dtype => Tensor::from_data(data, (&device, dtype)),
            };
            let id = param.id;
            param.transform_for_load(tensor, id)
        }
    };
}

impl<T, F: Fn(&str, T) -> Result<TensorData>> ModuleMapper for Restorer<T, F> {
    fn enter_module(&mut self, name: &str, _container: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _name: &str, _container: &str) {
        self.path.pop();
    }

    replace!(map_float, Tensor<D>, Kind::Floats);
    replace!(map_int, Tensor<D, Int>, Kind::Integers);
    replace!(map_bool, Tensor<D, Bool>, Kind::Bools);
}
