//! Converting [safetensors](https://github.com/huggingface/safetensors) files to HDF5 and back, a
//! few megabytes at a time.
//!
//! ```
//! use std::collections::BTreeMap;
//! use serde_hdf5::{Options, Tensor, safetensors};
//! # let folder = tempfile::tempdir()?;
//! # let [first, packed, second] = ["a.h5", "b.safetensors", "c.h5"].map(|name| folder.path().join(name));
//!
//! let weights = BTreeMap::from([("bias".to_owned(), Tensor::from(vec![0.5f32, 1.5]))]);
//! serde_hdf5::to_file(&first, &weights)?;
//! safetensors::export(&first, &packed, &Options::new())?;
//! safetensors::import(&packed, &second, &Options::new())?;
//! assert_eq!(serde_hdf5::from_file::<BTreeMap<String, Tensor>>(&second)?, weights);
//! # Ok::<(), serde_hdf5::Error>(())
//! ```
//!
//! Each tensor is a dataset of the root group, in the order of the data. So the HDF5 file loads as
//! a map of [`Tensor`](crate::Tensor)s.
//!
//! The metadata is the root's attribute `$metadata`, with a row for each key and value. A load
//! passes over it, and h5py reads it as `dict(f.attrs["$metadata"])`.
//!
//! Names such as `layers.0.weight` stay whole in the file, and load into nested structs and `Vec`s too.
//!
//! A tensor of 8-bit floats is a dataset of `u8`, whose attribute `safetensors_dtype` names its
//! type. It loads as those floats.

mod export;
mod header;
#[cfg(saving)]
mod import;
#[cfg(saving)]
mod shards;

use safetensors::Dtype;

pub use self::export::{export, export_entry};
#[cfg(saving)]
pub use self::import::import;
use crate::archive::Archive;
use crate::base::element::ElementType;
use crate::base::error::{IfReadable, Result};

const METADATA_ATTRIBUTE: &str = "$metadata";
/// How much of a tensor is in memory at a time.
const BLOCK_BYTES: usize = 8 << 20;

/// The types that both sides have.
const SHARED_TYPES: [(Dtype, ElementType); 19] = [
    (Dtype::BOOL, ElementType::Bool),
    (Dtype::I8, ElementType::I8),
    (Dtype::I16, ElementType::I16),
    (Dtype::I32, ElementType::I32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U8, ElementType::U8),
    (Dtype::U16, ElementType::U16),
    (Dtype::U32, ElementType::U32),
    (Dtype::U64, ElementType::U64),
    (Dtype::F8_E4M3, ElementType::F8E4M3),
    (Dtype::F8_E5M2, ElementType::F8E5M2),
    (Dtype::F8_E4M3FNUZ, ElementType::F8E4M3Fnuz),
    (Dtype::F8_E5M2FNUZ, ElementType::F8E5M2Fnuz),
    (Dtype::F8_E8M0, ElementType::F8E8M0),
    (Dtype::F16, ElementType::F16),
    (Dtype::BF16, ElementType::Bf16),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
    (Dtype::C64, ElementType::Complex64),
];

fn element_type_of(dtype: Dtype) -> Option<ElementType> {
    let (_, ty) = SHARED_TYPES.iter().find(|(known, _)| *known == dtype)?;
    Some(*ty)
}

fn dtype_of(ty: ElementType) -> Option<Dtype> {
    let (dtype, _) = SHARED_TYPES.iter().find(|(_, known)| *known == ty)?;
    Some(*dtype)
}

fn element_size(dtype: Dtype) -> usize {
    dtype.bitsize() / 8
}

/// The keys and values of the metadata that [`import()`] kept in a file, if there was any.
///
/// # Errors
///
/// It fails as a load does if the attribute is there and is not rows of two strings.
pub fn metadata(archive: &Archive) -> Result<Option<Vec<(String, String)>>> {
    // Opening the root lists all its members, so that is put off.
    if !archive.has_root_attribute(METADATA_ATTRIBUTE)? {
        return Ok(None);
    }
    let root = archive.entry("")?;
    // In another tool's file the name is not reserved, and stands for an ordinary member.
    if root.entry(METADATA_ATTRIBUTE).ok_if_readable()?.is_some() {
        return Ok(None);
    }
    let Some(raw_root) = root.raw()? else {
        return Ok(None);
    };
    raw_root.entry(METADATA_ATTRIBUTE)?.get().map(Some)
}
