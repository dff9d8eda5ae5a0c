//! Dataspaces: the shape of what is stored, and selections in it.

use hdf5_sys::h5s::*;

use super::handle::{Id, h5};
use crate::base::error::{Result, bail};
use crate::base::region::{MAX_RANK, Region};
use crate::parse::{Blocks, Extent, Selection};

/// Sizes as the integers that libhdf5 takes.
pub(super) fn wide(sizes: &[usize]) -> &[u64] {
    bytemuck::cast_slice(sizes)
}

/// A dataspace without elements or a shape.
pub(super) fn null() -> Result<Id> {
    // SAFETY: the call takes no pointers.
    Ok(Id(unsafe { h5!(H5Screate(H5S_class_t::H5S_NULL))? }))
}

/// A dataspace that cannot grow. An empty shape makes a scalar.
pub(super) fn fixed(shape: &[usize]) -> Result<Id> {
    if shape.is_empty() {
        // SAFETY: the call takes no pointers.
        return Ok(Id(unsafe { h5!(H5Screate(H5S_class_t::H5S_SCALAR))? }));
    }
    simple(shape, wide(shape))
}

/// A dataspace that can grow along its first axis.
pub(super) fn extendable(shape: &[usize]) -> Result<Id> {
    let mut max = wide(shape).to_vec();
    for (axis, max) in max.iter_mut().enumerate() {
        // An empty axis needs this too: a chunk cannot be empty, nor larger than a fixed axis.
        if axis == 0 || *max == 0 {
            *max = H5S_UNLIMITED;
        }
    }
    simple(shape, &max)
}

/// A dataspace like one that has been parsed.
pub(super) fn like(extent: &Extent) -> Result<Id> {
    if extent.null {
        return null();
    }
    if extent.shape.is_empty() {
        return fixed(&[]);
    }
    let limit = |max: &Option<usize>| max.map_or(H5S_UNLIMITED, |max| max as u64);
    let max: Vec<_> = extent.max.iter().map(limit).collect();
    simple(&extent.shape, &max)
}

/// Gives a dataspace of this rank a selection that has been parsed.
pub(super) fn select(space: &Id, rank: usize, selection: &Selection) -> Result<()> {
    if selection.rank().is_some_and(|selected| selected != rank) {
        bail!(
            Malformed,
            "a selection does not have the {rank} axes of its array"
        );
    }
    if let Selection::All = selection {
        return Ok(());
    }
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Sselect_none(space.0))? };
    match selection {
        Selection::Regular(axes) => select_blocks(space, H5S_seloper_t::H5S_SELECT_SET, axes)?,
        Selection::Boxes(boxes) => {
            for axes in boxes {
                select_blocks(space, H5S_seloper_t::H5S_SELECT_OR, axes)?;
            }
        }
        Selection::Points(points) if !points.is_empty() => {
            let coordinates = points.concat();
            let set = H5S_seloper_t::H5S_SELECT_SET;
            // SAFETY: each point has a coordinate for each axis.
            unsafe {
                h5!(H5Sselect_elements(
                    space.0,
                    set,
                    points.len(),
                    wide(&coordinates).as_ptr()
                ))?
            };
        }
        _ => {}
    }
    Ok(())
}

/// `axes` must have an entry for each axis of the dataspace.
fn select_blocks(space: &Id, operator: H5S_seloper_t, axes: &[Blocks]) -> Result<()> {
    let gather = |field: fn(&Blocks) -> usize| -> Vec<u64> {
        axes.iter().map(|axis| field(axis) as u64).collect()
    };
    let start = gather(|axis| axis.start);
    let stride = gather(|axis| axis.stride);
    let count = gather(|axis| axis.count);
    let block = gather(|axis| axis.block);
    // SAFETY: each array has an entry for each axis.
    unsafe {
        h5!(H5Sselect_hyperslab(
            space.0,
            operator,
            start.as_ptr(),
            stride.as_ptr(),
            count.as_ptr(),
            block.as_ptr()
        ))?
    };
    Ok(())
}

fn simple(shape: &[usize], max: &[u64]) -> Result<Id> {
    let rank = shape.len();
    if rank > MAX_RANK {
        bail!(
            Unsupported,
            "HDF5 allows {MAX_RANK} axes, and this array has {rank}"
        );
    }
    assert_eq!(max.len(), rank);
    // SAFETY: both arrays have an entry for each axis.
    Ok(Id(unsafe {
        h5!(H5Screate_simple(
            rank as i32,
            wide(shape).as_ptr(),
            max.as_ptr()
        ))?
    }))
}

/// The two dataspaces that libhdf5 needs to move a region between a buffer and a dataset.
pub(super) struct Transfer {
    pub memory: Id,
    pub file: Id,
}

impl Transfer {
    pub(super) fn of(array_shape: &[usize], region: &Region) -> Result<Self> {
        assert_eq!(array_shape.len(), region.shape.len());
        let memory = fixed(&region.shape)?;
        let file = fixed(array_shape)?;
        if !array_shape.is_empty() {
            // SAFETY: each array has an entry for each axis.
            unsafe {
                h5!(H5Sselect_hyperslab(
                    file.0,
                    H5S_seloper_t::H5S_SELECT_SET,
                    wide(&region.offset).as_ptr(),
                    wide(&region.stride).as_ptr(),
                    wide(&region.shape).as_ptr(),
                    std::ptr::null()
                ))?
            };
        }
        Ok(Self { memory, file })
    }
}
