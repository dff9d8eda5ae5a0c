//! A `VarBuilder` that reads from a file.

use candle_core::{DType, Device, Error, Result, Shape, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};
use serde_hdf5::Archive;

use crate::lookup::StoredTensor;

/// A builder that reads each tensor from the file when a model asks for it.
///
/// For a model inside a larger value, call [`VarBuilder::pp`] with its field's name.
pub fn var_builder(archive: Archive, dtype: DType, device: &Device) -> VarBuilder<'static> {
    VarBuilder::from_backend(Box::new(FileBackend(archive)), dtype, device.clone())
}

struct FileBackend(Archive);

impl SimpleBackend for FileBackend {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: Init,
        dtype: DType,
        device: &Device,
    ) -> Result<Tensor> {
        let stored = StoredTensor::find(&self.0, name)?;
        let tensor = read_as(&stored, dtype, device)?;
        stored.check_shape(tensor.dims(), &shape)?;
        Ok(tensor)
    }

    fn get_unchecked(&self, name: &str, dtype: DType, device: &Device) -> Result<Tensor> {
        read_as(&StoredTensor::find(&self.0, name)?, dtype, device)
    }

    /// A tensor that cannot be opened counts, so that the model asks for it and learns why.
    fn contains_tensor(&self, name: &str) -> bool {
        match StoredTensor::find(&self.0, name) {
            Ok(stored) => stored.entry.element_type().is_some(),
            Err(error) => !matches!(error, Error::CannotFindTensor { .. }),
        }
    }
}

fn read_as(stored: &StoredTensor<'_>, dtype: DType, device: &Device) -> Result<Tensor> {
    let converted = stored.read(device)?.to_dtype(dtype);
    converted.map_err(|cause| stored.error(cause))
}
