//! One tensor's data, between burn and HDF5.

use burn::tensor::quantization::{QuantScheme, quantized_data_len};
use burn::tensor::{BoolStore, DType, Shape, TensorData, bf16, f16};
use indexmap::IndexMap;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_hdf5::{ElementType, Tensor, TensorView, Value};

/// The attribute that names a type which HDF5 lacks, in burn's own JSON.
const DTYPE_ATTRIBUTE: &str = "burn_dtype";
/// The attribute that has the shape of a tensor which is stored as packed bytes.
const SHAPE_ATTRIBUTE: &str = "burn_shape";

/// Why data cannot be converted. The caller adds the tensor's name.
pub(crate) type Cause = Box<dyn std::error::Error>;

/// Lists the types that both sides have, as burn's, as ours and as Rust's.
macro_rules! shared_types {
    ($($dtype:pat => $element_type:ident, $rust:ty;)*) => {
        fn element_type_of(dtype: DType) -> Option<ElementType> {
            match dtype {
                $($dtype => Some(ElementType::$element_type),)*
                _ => None,
            }
        }

        /// The same elements, which are not copied.
        fn from_tensor(tensor: Tensor) -> Result<TensorData, Cause> {
            let shape = tensor.shape().to_vec();
            match tensor.element_type() {
                $(ElementType::$element_type => Ok(TensorData::new(tensor.into_vec::<$rust>()?, shape)),)*
                other => Err(format!("burn has no type for {other}").into()),
            }
        }
    };
}

shared_types! {
    DType::F64 => F64, f64;
    DType::F32 => F32, f32;
    DType::F16 => F16, f16;
    DType::BF16 => Bf16, bf16;
    DType::I64 => I64, i64;
    DType::I32 => I32, i32;
    DType::I16 => I16, i16;
    DType::I8 => I8, i8;
    DType::U64 => U64, u64;
    DType::U32 => U32, u32;
    DType::U16 => U16, u16;
    DType::U8 => U8, u8;
    DType::Bool(BoolStore::Native) => Bool, bool;
}

/// Saves data as a dataset, straight from where it is.
pub(crate) fn serialize<S: Serializer>(
    data: &TensorData,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let Some(element_type) = element_type_of(data.dtype()) else {
        let value = unusual_to_value(data).map_err(S::Error::custom)?;
        return value.serialize(serializer);
    };
    let view = TensorView::from_bytes(element_type, data.shape().as_slice(), data.as_bytes());
    view.map_err(S::Error::custom)?.serialize(serializer)
}

/// Data of a type that HDF5 lacks.
fn unusual_to_value(data: &TensorData) -> Result<Value, Cause> {
    let shape = data.shape().to_vec();
    let dtype = serde_json::to_string(&data.dtype())?;
    let mut attributes = IndexMap::from([(DTYPE_ATTRIBUTE.to_owned(), Value::String(dtype))]);
    let tensor = match data.dtype() {
        DType::Bool(_) => {
            let truths = data.try_to_vec_as::<bool>()?;
            return Ok(Value::Tensor(Tensor::new(shape, truths)?));
        }
        DType::Flex32 => Tensor::from_bytes(ElementType::F32, shape, data.as_bytes())?,
        _ => {
            attributes.insert(SHAPE_ATTRIBUTE.to_owned(), serde_hdf5::to_value(&shape)?);
            Tensor::from(data.as_bytes().to_vec())
        }
    };
    let value = Box::new(Value::Tensor(tensor));
    Ok(Value::Attributed { value, attributes })
}

/// The data that a loaded dataset stands for.
pub(crate) fn from_value(value: Value) -> Result<TensorData, Cause> {
    match value {
        Value::Tensor(tensor) => from_tensor(tensor),
        Value::Attributed { value, attributes } => declared(from_value(*value)?, attributes),
        other => from_tensor(serde_hdf5::from_value(&other)?),
    }
}

/// Gives stored data the type that its attributes name, if they name one.
fn declared(
    stored: TensorData,
    mut attributes: IndexMap<String, Value>,
) -> Result<TensorData, Cause> {
    let Some(dtype) = attributes.swap_remove(DTYPE_ATTRIBUTE) else {
        return Ok(stored);
    };
    let dtype: DType = serde_json::from_str(&serde_hdf5::from_value::<String>(&dtype)?)?;
    let (bytes, mut shape, stored_dtype) = stored.into_parts();
    match (dtype, stored_dtype) {
        (DType::Flex32, DType::F32) => {}
        (DType::QFloat(scheme), DType::U8) => {
            let declared_shape = attributes.swap_remove(SHAPE_ATTRIBUTE).unwrap_or_default();
            shape = serde_hdf5::from_value::<Vec<usize>>(&declared_shape)?.into();
            check_packed_len(bytes.len(), &scheme, &shape)?;
        }
        _ => return Err(format!("{stored_dtype:?} is declared to be {dtype:?}").into()),
    }
    Ok(TensorData::try_from_bytes(bytes, shape, dtype)?)
}

/// burn panics on quantized data of another length.
fn check_packed_len(len: usize, scheme: &QuantScheme, shape: &Shape) -> Result<(), Cause> {
    // No element takes less than a bit. This check keeps burn's own sum from overflowing.
    let mut lengths = shape.as_slice().iter();
    let element_count = lengths.try_fold(1usize, |count, &len| count.checked_mul(len));
    let is_possible = element_count.is_some_and(|count| count / 8 <= len);
    if !is_possible || quantized_data_len(scheme, shape) != len {
        let shape = shape.as_slice();
        return Err(format!("{len} bytes are not a quantized tensor of shape {shape:?}").into());
    }
    Ok(())
}
