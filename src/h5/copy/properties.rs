//! Telling libhdf5 what the parser has found out about how a dataset is stored.

use hdf5::globals::H5P_DATASET_CREATE;
use hdf5_sys::h5d::{
    H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS, H5D_alloc_time_t, H5D_fill_time_t, H5D_layout_t,
};
use hdf5_sys::h5p::*;
use hdf5_sys::h5s::H5Sget_select_npoints;
use hdf5_sys::h5z::{H5Z_FLAG_MANDATORY, H5Z_FLAG_OPTIONAL};

use super::Copier;
use super::create::{CopyPlan, is_checksummed};
use crate::base::codec::Filter;
use crate::base::error::{Result, bail};
use crate::h5::handle::{Id, c_name, h5};
use crate::h5::in_memory::{Carrier, MemoryLayout};
use crate::h5::write::dataset::set_chunks;
use crate::h5::{LibraryType, properties, space};
use crate::parse::{Dataset, Extent, FillValue, Placement, Segment, StoredMapping};

impl Copier<'_> {
    pub(super) fn properties_for_copy(
        &self,
        dataset: &Dataset,
        datatype: &LibraryType,
        plan: &CopyPlan,
    ) -> Result<Id> {
        let dcpl = properties::new_list(&H5P_DATASET_CREATE)?;
        properties::set_object_options(&dcpl, dataset.object.attribute_order())?;
        let fill_value = dataset.fill_value()?;
        match plan {
            CopyPlan::Unchanged | CopyPlan::Elsewhere => {
                set_placement(&dcpl, dataset)?;
                // A small file can ask for any amount of space, so it gets only what it has itself.
                if fill_value.is_allocated_early() && dataset.is_wholly_stored()? {
                    let early = H5D_alloc_time_t::H5D_ALLOC_TIME_EARLY;
                    // SAFETY: the call takes no pointers.
                    unsafe { h5!(H5Pset_alloc_time(dcpl.0, early))? };
                }
            }
            CopyPlan::Contiguous => {}
            CopyPlan::Chunked { chunk, filter } => {
                set_chunks(&dcpl, chunk, *filter)?;
                if is_checksummed(dataset) {
                    // SAFETY: the call takes no pointers.
                    unsafe { h5!(H5Pset_fletcher32(dcpl.0))? };
                }
            }
        }
        self.set_fill_value(&dcpl, dataset, datatype, &fill_value)?;
        Ok(dcpl)
    }

    fn set_fill_value(
        &self,
        dcpl: &Id,
        dataset: &Dataset,
        datatype: &LibraryType,
        fill_value: &FillValue,
    ) -> Result<()> {
        let write_time = match fill_value.write_time {
            FillValue::WRITTEN_ON_ALLOCATION => H5D_fill_time_t::H5D_FILL_TIME_ALLOC,
            FillValue::NEVER_WRITTEN => H5D_fill_time_t::H5D_FILL_TIME_NEVER,
            _ => H5D_fill_time_t::H5D_FILL_TIME_IFSET,
        };
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Pset_fill_time(dcpl.0, write_time))? };
        let Some(value) = fill_value.chosen() else {
            if fill_value.value.is_none() && write_time != H5D_fill_time_t::H5D_FILL_TIME_ALLOC {
                // SAFETY: a null pointer makes the value undefined.
                unsafe { h5!(H5Pset_fill_value(dcpl.0, datatype.id(), std::ptr::null()))? };
            }
            return Ok(());
        };

        let stored = &dataset.datatype;
        if stored.has_references()
            && !stored.is_object_reference()
            && value.iter().any(|&byte| byte != 0)
        {
            bail!(
                Unsupported,
                "a fill value with a reference inside it, or to a region, cannot be copied"
            );
        }
        // Other tools copy a reference here as it is. It then points nowhere, as a null one does.
        let new_address = |address| Ok(self.copy_address(address).unwrap_or(0));
        let carrier = Carrier {
            source: self.source,
            target: self.target,
            new_address: &new_address,
        };
        let value = carrier.carry(stored, &MemoryLayout::of(stored, datatype)?, value)?;
        // SAFETY: the buffer holds one element as the type lays it out, and libhdf5 copies it whole.
        unsafe {
            h5!(H5Pset_fill_value(
                dcpl.0,
                datatype.id(),
                value.bytes.as_ptr().cast()
            ))?
        };
        Ok(())
    }
}

fn set_placement(dcpl: &Id, dataset: &Dataset) -> Result<()> {
    match dataset.placement() {
        Placement::Contiguous(_) => {}
        Placement::Compact(_) => set_layout(dcpl, H5D_layout_t::H5D_COMPACT)?,
        Placement::Chunked(chunks) => {
            set_chunks(dcpl, &chunks.shape, None)?;
            if chunks.has_unfiltered_edges {
                // SAFETY: the call takes no pointers.
                unsafe {
                    h5!(H5Pset_chunk_opts(
                        dcpl.0,
                        H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS
                    ))?
                };
            }
            for filter in &chunks.filters {
                add_filter(dcpl, filter)?;
            }
        }
        Placement::Virtual(mappings) => {
            set_layout(dcpl, H5D_layout_t::H5D_VIRTUAL)?;
            for mapping in mappings {
                add_mapping(dcpl, &dataset.extent, mapping)?;
            }
        }
        Placement::External(segments) => {
            for segment in segments {
                add_segment(dcpl, segment)?;
            }
        }
    }
    Ok(())
}

fn set_layout(dcpl: &Id, layout: H5D_layout_t) -> Result<()> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_layout(dcpl.0, layout))? };
    Ok(())
}

fn add_filter(dcpl: &Id, filter: &Filter) -> Result<()> {
    let flags = if filter.is_optional {
        H5Z_FLAG_OPTIONAL
    } else {
        H5Z_FLAG_MANDATORY
    };
    let parameters = &filter.parameters;
    // SAFETY: the parameters come with their number.
    unsafe {
        h5!(H5Pset_filter(
            dcpl.0,
            filter.id,
            flags,
            parameters.len(),
            parameters.as_ptr()
        ))?
    };
    Ok(())
}

fn add_segment(dcpl: &Id, segment: &Segment) -> Result<()> {
    let name = c_name(segment.file.as_bytes())?;
    // SAFETY: the name outlives the call.
    unsafe {
        h5!(H5Pset_external(
            dcpl.0,
            name.as_ptr(),
            segment.offset as i64,
            segment.len
        ))?
    };
    Ok(())
}

fn add_mapping(dcpl: &Id, extent: &Extent, mapping: &StoredMapping) -> Result<()> {
    let in_virtual = space::like(extent)?;
    space::select(&in_virtual, extent.shape.len(), &mapping.in_virtual)?;

    // A file does not store the shape of a source. libhdf5 only wants both selections equally long.
    let source_shape = match mapping.in_source.rank() {
        Some(rank) => vec![1; rank],
        None => vec![len_of_one_source(&in_virtual, mapping)?],
    };
    let in_source = space::fixed(&source_shape)?;
    space::select(&in_source, source_shape.len(), &mapping.in_source)?;

    let file = c_name(mapping.file.as_bytes())?;
    let dataset = c_name(mapping.dataset.as_bytes())?;
    // SAFETY: the names outlive the call.
    unsafe {
        h5!(H5Pset_virtual(
            dcpl.0,
            in_virtual.0,
            file.as_ptr(),
            dataset.as_ptr(),
            in_source.0
        ))?
    };
    Ok(())
}

/// The number of elements that a mapping takes from a source that it takes whole.
fn len_of_one_source(in_virtual: &Id, mapping: &StoredMapping) -> Result<usize> {
    if let Some(len) = mapping.in_virtual.len_per_unlimited_block() {
        return Ok(len);
    }
    // SAFETY: the call takes no pointers.
    Ok(unsafe { h5!(H5Sget_select_npoints(in_virtual.0))? } as usize)
}
