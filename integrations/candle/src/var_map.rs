//! The variables of a model that is being trained.

use std::collections::BTreeMap;
use std::path::Path;

use candle_core::{Error, Result, Var, bail};
use candle_nn::VarMap;
use serde_hdf5::Archive;

#[cfg(feature = "save")]
use crate::fields::Saved;
use crate::lookup::StoredTensor;
use crate::tensor::dtype_for;

/// Saves each variable as a dataset of its name.
///
/// # Errors
/// It fails as [`serde_hdf5::to_file`] does, or if a tensor cannot be read from its device.
#[cfg(feature = "save")]
pub fn save_var_map(path: impl AsRef<Path>, var_map: &VarMap) -> Result<()> {
    let variables = sorted_variables(var_map)?;
    let mut tensors = BTreeMap::new();
    for (name, variable) in &variables {
        tensors.insert(name, Saved(variable.as_tensor()));
    }
    serde_hdf5::to_file(path, &tensors).map_err(Error::wrap)
}

/// Sets each variable of the map to the tensor of its name. The file may hold others too.
///
/// # Errors
/// It fails if the map is empty, or if a variable is missing from the file or has another shape or
/// type there. No variable has then been set. It also fails if the data cannot be read.
pub fn load_var_map(path: impl AsRef<Path>, var_map: &mut VarMap) -> Result<()> {
    let path = path.as_ref();
    let archive = Archive::open(path).map_err(Error::wrap)?;
    set_variables(&archive, var_map).map_err(|error| error.with_path(path))
}

fn set_variables(archive: &Archive, var_map: &VarMap) -> Result<()> {
    let variables = sorted_variables(var_map)?;
    if variables.is_empty() {
        bail!("the VarMap has no variables to set; build the model on it first");
    }
    for (name, variable) in &variables {
        check_fits(&StoredTensor::find(archive, name)?, variable)?;
    }
    for (name, variable) in &variables {
        let stored = StoredTensor::find(archive, name)?;
        let tensor = stored.read(variable.device())?;
        variable.set(&tensor).map_err(|cause| stored.error(cause))?;
    }
    Ok(())
}

fn check_fits(stored: &StoredTensor<'_>, variable: &Var) -> Result<()> {
    let (Some(element_type), Some(shape)) = (stored.entry.element_type(), stored.entry.shape())
    else {
        return Err(stored.error("it is not an array of numbers"));
    };
    stored.check_shape(&shape, variable.shape())?;
    let wanted = variable.dtype();
    if dtype_for(element_type).ok() != Some(wanted) {
        let cause = format!("expected {}, found {element_type}", wanted.as_str());
        return Err(stored.error(cause));
    }
    Ok(())
}

/// Handles to the variables. They share their data with the map's own.
fn sorted_variables(var_map: &VarMap) -> Result<BTreeMap<String, Var>> {
    let variables = var_map.data().lock().map_err(Error::msg)?;
    Ok(variables.clone().into_iter().collect())
}
