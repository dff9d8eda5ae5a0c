//! One tensor, between candle and HDF5.

use bytemuck::cast_slice;
use candle_core::{CpuStorage, DType, Device, Error, Result, Storage, Tensor, bail};
use half::{bf16, f16};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_hdf5::{ElementType, TensorView, Value};

/// The attributes of a tensor whose elements are smaller than a byte, and so are stored packed.
const DTYPE_ATTRIBUTE: &str = "candle_dtype";
const SHAPE_ATTRIBUTE: &str = "candle_shape";

/// Those types, each with its bits.
const PACKED_TYPES: [(DType, usize); 3] = [(DType::F6E2M3, 6), (DType::F6E3M2, 6), (DType::F4, 4)];

/// Saves a tensor as a dataset. It is copied only if it is not contiguous in the CPU's memory.
pub(crate) fn serialize<S: Serializer>(
    tensor: &Tensor,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    let tensor = contiguous_on_cpu(tensor).map_err(S::Error::custom)?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else {
        unreachable!("the tensor is on the CPU");
    };
    let (element_type, bytes) = bytes_of(storage);
    let Some(element_type) = element_type else {
        let packed = packed_to_value(&tensor, bytes).map_err(S::Error::custom)?;
        return packed.serialize(serializer);
    };
    // A tensor may be a part of a larger one, whose storage it shares.
    let start = layout.start_offset() * element_type.size();
    let len = tensor.elem_count() * element_type.size();
    let bytes = bytes.get(start..start + len).unwrap_or_default();
    let view = TensorView::from_bytes(element_type, tensor.dims(), bytes);
    view.map_err(S::Error::custom)?.serialize(serializer)
}

fn contiguous_on_cpu(tensor: &Tensor) -> Result<Tensor> {
    tensor.detach().contiguous()?.to_device(&Device::Cpu)
}

/// All bytes of a storage, and their type unless they are packed.
fn bytes_of(storage: &CpuStorage) -> (Option<ElementType>, &[u8]) {
    match storage {
        CpuStorage::U8(elements) => (Some(ElementType::U8), elements),
        CpuStorage::U32(elements) => (Some(ElementType::U32), cast_slice(elements)),
        CpuStorage::I16(elements) => (Some(ElementType::I16), cast_slice(elements)),
        CpuStorage::I32(elements) => (Some(ElementType::I32), cast_slice(elements)),
        CpuStorage::I64(elements) => (Some(ElementType::I64), cast_slice(elements)),
        CpuStorage::BF16(elements) => (Some(ElementType::Bf16), cast_slice(elements)),
        CpuStorage::F16(elements) => (Some(ElementType::F16), cast_slice(elements)),
        CpuStorage::F32(elements) => (Some(ElementType::F32), cast_slice(elements)),
        CpuStorage::F64(elements) => (Some(ElementType::F64), cast_slice(elements)),
        CpuStorage::F8E4M3(elements) => (Some(ElementType::F8E4M3), cast_slice(elements)),
        CpuStorage::F8E8M0(bytes) => (Some(ElementType::F8E8M0), bytes),
        CpuStorage::F6E2M3(bytes) | CpuStorage::F6E3M2(bytes) | CpuStorage::F4(bytes) => {
            (None, bytes)
        }
    }
}

fn packed_to_value(tensor: &Tensor, bytes: &[u8]) -> Result<Value> {
    let dtype = tensor.dtype().as_str();
    packed_type(dtype, tensor.dims(), bytes.len())?;
    let shape = serde_hdf5::to_value(tensor.dims()).map_err(Error::wrap)?;
    let attributes = [
        (DTYPE_ATTRIBUTE.to_owned(), Value::from(dtype)),
        (SHAPE_ATTRIBUTE.to_owned(), shape),
    ];
    Ok(Value::Attributed {
        value: Box::new(Value::Tensor(bytes.to_vec().into())),
        attributes: attributes.into(),
    })
}

/// The packed type of this name, once it is known that `len` bytes of it fill the shape.
fn packed_type(name: &str, shape: &[usize], len: usize) -> Result<DType> {
    let mut types = PACKED_TYPES.into_iter();
    let Some((dtype, bits)) = types.find(|(dtype, _)| dtype.as_str() == name) else {
        bail!("candle has no packed type {name:?}");
    };
    let all_bits = shape
        .iter()
        .try_fold(bits, |bits, &len| bits.checked_mul(len));
    if all_bits.map(|bits| bits.div_ceil(8)) != Some(len) {
        bail!("{len} bytes are not a whole {name} tensor of shape {shape:?}");
    }
    Ok(dtype)
}

/// The tensor that a loaded dataset stands for.
pub(crate) fn from_value(value: Value, device: &Device) -> Result<Tensor> {
    match value {
        Value::Tensor(stored) => from_stored(stored, device),
        Value::Attributed {
            value,
            mut attributes,
        } => {
            let Some(dtype) = attributes.swap_remove(DTYPE_ATTRIBUTE) else {
                return from_value(*value, device);
            };
            let shape = attributes.swap_remove(SHAPE_ATTRIBUTE).unwrap_or_default();
            let shape: Vec<usize> = serde_hdf5::from_value(&shape).map_err(Error::wrap)?;
            let bytes: Vec<u8> = serde_hdf5::from_value(&value).map_err(Error::wrap)?;
            let dtype = packed_type(dtype.as_str().unwrap_or_default(), &shape, bytes.len())?;
            Tensor::from_raw_buffer(&bytes, dtype, &shape, device)
        }
        other => from_stored(serde_hdf5::from_value(&other).map_err(Error::wrap)?, device),
    }
}

/// The type that candle holds stored elements as. Where it lacks theirs, that is a wider one.
pub(crate) fn dtype_for(stored: ElementType) -> Result<DType> {
    Ok(match stored {
        ElementType::Bool | ElementType::U8 => DType::U8,
        ElementType::U16 | ElementType::U32 => DType::U32,
        ElementType::I8 | ElementType::I16 => DType::I16,
        ElementType::I32 => DType::I32,
        ElementType::I64 | ElementType::U64 => DType::I64,
        ElementType::F8E4M3 => DType::F8E4M3,
        ElementType::F8E8M0 => DType::F8E8M0,
        ElementType::F8E5M2 | ElementType::F8E4M3Fnuz | ElementType::F8E5M2Fnuz => DType::F32,
        ElementType::F16 => DType::F16,
        ElementType::Bf16 => DType::BF16,
        ElementType::F32 => DType::F32,
        ElementType::F64 => DType::F64,
        other => bail!("candle has no type for {other}"),
    })
}

fn from_stored(stored: serde_hdf5::Tensor, device: &Device) -> Result<Tensor> {
    match dtype_for(stored.element_type())? {
        DType::U8 => take_elements::<u8>(stored, device),
        DType::U32 => take_elements::<u32>(stored, device),
        DType::I16 => take_elements::<i16>(stored, device),
        DType::I32 => take_elements::<i32>(stored, device),
        DType::I64 => take_elements::<i64>(stored, device),
        DType::F16 => take_elements::<f16>(stored, device),
        DType::BF16 => take_elements::<bf16>(stored, device),
        DType::F32 => take_elements::<f32>(stored, device),
        DType::F64 => take_elements::<f64>(stored, device),
        byte_float => {
            Tensor::from_raw_buffer(stored.as_bytes(), byte_float, stored.shape(), device)
        }
    }
}

/// Hands the elements to candle, without a copy if they are of type `T` already.
fn take_elements<T>(stored: serde_hdf5::Tensor, device: &Device) -> Result<Tensor>
where
    T: serde_hdf5::Element + candle_core::WithDType,
{
    let shape = stored.shape().to_vec();
    let elements = stored.into_vec::<T>().map_err(Error::wrap)?;
    Tensor::from_vec(elements, shape, device)
}
