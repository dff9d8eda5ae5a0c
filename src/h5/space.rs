//! Dataspaces: the shape of what is stored, and selections in it.

use hdf5_sys::h5s::*;

use super::handle::{Id, h5};
use super::{MAX_RANK, Region, ffi};
use crate::element::count;
use crate::error::{Result, bail};

#[derive(Clone, Debug)]
pub(crate) struct Extent {
    /// A null dataspace has no elements and no shape.
    pub null: bool,
    /// Its element count is known not to overflow.
    pub shape: Vec<usize>,
    /// `None` on an axis that can grow without limit.
    pub max: Vec<Option<usize>>,
}

impl Extent {
    pub(super) fn of(space: &Id) -> Result<Self> {
        let (mut shape, mut max) = ([0; MAX_RANK], [0; MAX_RANK]);
        // SAFETY: libhdf5 refuses ranks above `MAX_RANK` when it decodes a dataspace.
        let (class, rank) = unsafe {
            (
                h5!(ffi::H5Sget_simple_extent_type(space.0))?,
                h5!(H5Sget_simple_extent_dims(space.0, shape.as_mut_ptr(), max.as_mut_ptr()))? as usize,
            )
        };
        let shape: Vec<_> = shape[..rank].iter().map(|&n| n as usize).collect();
        if count(&shape).is_none() {
            bail!(Limit, "the shape {shape:?} has more elements than can be counted");
        }
        let max = max[..rank].iter().map(|&n| (n != H5S_UNLIMITED).then_some(n as usize)).collect();
        Ok(Self { null: class == H5S_class_t::H5S_NULL as i32, shape, max })
    }

    pub(crate) fn len(&self) -> usize {
        if self.null { 0 } else { self.shape.iter().product() }
    }
}

pub(super) fn wide(sizes: &[usize]) -> &[u64] {
    bytemuck::cast_slice(sizes)
}

/// A dataspace of this shape, or a null one. An extendable one can grow along its first axis.
pub(super) fn create(shape: Option<&[usize]>, extendable: bool) -> Result<Id> {
    // SAFETY: both arrays have `shape.len()` entries.
    let id = unsafe {
        match shape {
            None => h5!(H5Screate(H5S_class_t::H5S_NULL)),
            Some([]) => h5!(H5Screate(H5S_class_t::H5S_SCALAR)),
            Some(shape) if shape.len() > MAX_RANK => {
                bail!(Unsupported, "HDF5 allows {MAX_RANK} axes, and this array has {}", shape.len())
            }
            Some(shape) => {
                let mut max = wide(shape).to_vec();
                if extendable {
                    // A chunk cannot be empty, nor larger than an axis of fixed size.
                    max.iter_mut()
                        .enumerate()
                        .filter(|(axis, n)| *axis == 0 || **n == 0)
                        .for_each(|(_, n)| *n = H5S_UNLIMITED);
                }
                h5!(H5Screate_simple(shape.len() as i32, wide(shape).as_ptr(), max.as_ptr()))
            }
        }
    };
    id.map(Id)
}

/// The memory and file dataspaces for moving `region` of an array of this shape.
pub(super) fn select(shape: &[usize], region: &Region) -> Result<(Id, Id)> {
    assert_eq!(shape.len(), region.shape.len());
    let (memory, file) = (create(Some(&region.shape), false)?, create(Some(shape), false)?);
    if !shape.is_empty() {
        let [offset, stride, count] = [&region.offset, &region.stride, &region.shape].map(|sizes| wide(sizes).as_ptr());
        // SAFETY: each array has one entry for each axis.
        unsafe {
            h5!(H5Sselect_hyperslab(file.0, H5S_seloper_t::H5S_SELECT_SET, offset, stride, count, std::ptr::null()))?
        };
    }
    Ok((memory, file))
}
