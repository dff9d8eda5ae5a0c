//! Copying one dataset: choosing its storage, and moving its data a piece at a time.

use hdf5_sys::h5d::*;
use hdf5_sys::h5p::*;
use hdf5_sys::h5z::{H5Z_FILTER_ALL, H5Z_FILTER_FLETCHER32, H5Z_FLAG_OPTIONAL};

use super::Copier;
use super::references::has_references;
use crate::error::{Result, bail};
use crate::h5::chunks::{UNFILTERED, touched};
use crate::h5::codec::Codec;
use crate::h5::dataset::{Placement, properties};
use crate::h5::handle::{Id, h5};
use crate::h5::region::copy_runs;
use crate::h5::space::{self, wide};
use crate::h5::writer::{BATCH_BYTES, WORTH_COMPRESSING};
use crate::h5::{Address, Dataset, Object, Region, Storage, Type, memory, plugin};

/// How many elements of variable length are moved at once, since their size shows only once they are read.
const BATCH_ELEMENTS: usize = 256;

/// How the copy is stored.
enum Plan {
    Unchanged,
    /// Its data is in other datasets or files, and stays there.
    Elsewhere,
    Contiguous,
    /// In chunks of this shape, with this filter and level or with none.
    Chunks(Vec<usize>, Option<(i32, u32)>),
}

impl Copier<'_> {
    fn plan(&self, dataset: &Dataset) -> Result<Plan> {
        let (extent, size) = (&dataset.extent, dataset.datatype.size());
        if let Placement::Virtual(_) | Placement::External(_) = dataset.placement {
            return Ok(Plan::Elsewhere);
        }
        let Some(compression) = self.compression else { return Ok(Plan::Unchanged) };
        let is_fixed = extent.shape.iter().zip(&extent.max).all(|(&len, &max)| max == Some(len));
        let is_large = extent.len().saturating_mul(size) >= WORTH_COMPRESSING && !extent.shape.is_empty();
        let filter = compression.filter()?.filter(|_| !dataset.datatype.is_variable() && (is_large || !is_fixed));
        Ok(match (&dataset.placement, filter) {
            (Placement::Chunked(_, filters), None)
                if is_fixed && !filters.is_empty() && !is_checksummed(dataset) && !has_holes(dataset)? =>
            {
                Plan::Contiguous
            }
            (Placement::Chunked(chunk, _), _) => Plan::Chunks(chunk.clone(), filter),
            (Placement::Contiguous(_), Some(_)) if is_large => {
                Plan::Chunks(Storage::default().chunk_for(&extent.shape, size, true).expect("it has elements"), filter)
            }
            _ => Plan::Unchanged,
        })
    }

    /// Creates the copy without data or a name.
    pub(super) fn create_dataset(&self, dataset: &Dataset, datatype: &Id, fill_target: Option<Address>) -> Result<Id> {
        let (plan, dcpl) = (self.plan(dataset)?, properties(&dataset.object)?);
        if let Placement::Chunked(_, filters) = &dataset.placement {
            filters.iter().try_for_each(|filter| plugin::require(filter, self.source.access.plugins))?;
        }
        let (has_references, is_variable) = (has_references(&dataset.datatype), dataset.datatype.is_variable());
        if matches!(plan, Plan::Elsewhere) && has_references
            || matches!(dataset.placement, Placement::External(_)) && is_variable
        {
            bail!(Unsupported, "the data is stored elsewhere and holds addresses in this file, which would change");
        }
        if has_references
            && fill_target.is_none()
            && (is_variable && has_fill(&dcpl)? || fill(dataset)?.iter().any(|&byte| byte != 0))
        {
            bail!(Unsupported, "a fill value with a reference inside it, or to a region, cannot be copied");
        }
        // SAFETY: every array comes with its length, and the fill value with its type.
        unsafe {
            h5!(H5Pset_obj_track_times(dcpl.0, 0))?;
            if let Some(address) = fill_target {
                h5!(H5Pset_fill_value(dcpl.0, dataset.datatype.id(), (&raw const address).cast()))?;
            }
            if matches!(plan, Plan::Contiguous | Plan::Chunks(..)) && !dataset.filters().is_empty() {
                h5!(H5Premove_filter(dcpl.0, H5Z_FILTER_ALL))?;
            }
            match plan {
                Plan::Unchanged | Plan::Elsewhere => {}
                Plan::Contiguous => {
                    h5!(H5Pset_layout(dcpl.0, H5D_layout_t::H5D_CONTIGUOUS))?;
                    h5!(H5Pset_alloc_time(dcpl.0, H5D_alloc_time_t::H5D_ALLOC_TIME_LATE))?;
                }
                Plan::Chunks(chunk, filter) => {
                    h5!(H5Pset_chunk(dcpl.0, chunk.len() as i32, wide(&chunk).as_ptr()))?;
                    h5!(H5Pset_alloc_time(dcpl.0, H5D_alloc_time_t::H5D_ALLOC_TIME_INCR))?;
                    if let Some((filter, level)) = filter {
                        h5!(H5Pset_shuffle(dcpl.0))?;
                        h5!(H5Pset_filter(dcpl.0, filter, H5Z_FLAG_OPTIONAL, 1, &level))?;
                    }
                    if is_checksummed(dataset) {
                        h5!(H5Pset_fletcher32(dcpl.0))?;
                    }
                }
            }
            let space = Id(h5!(H5Dget_space(dataset.object.id.0))?);
            h5!(H5Dcreate_anon(self.target.id.0, datatype.0, space.0, dcpl.0, H5P_DEFAULT)).map(Id)
        }
    }

    pub(super) fn fill_dataset(&self, dataset: &Dataset, copy: &Object) -> Result<()> {
        if dataset.extent.len() == 0 || dataset.stored_bytes() == 0 {
            return Ok(());
        }
        let is_plain = !dataset.datatype.is_variable() && !has_references(&dataset.datatype);
        let by_library = |block: Region| self.move_region(dataset, copy, &clipped(&block, &dataset.extent.shape));
        match (self.plan(dataset)?, dataset.chunk()) {
            (Plan::Elsewhere, _) => Ok(()),
            (Plan::Unchanged, Some(chunk)) if is_plain => {
                each_chunk(dataset, chunk, |block| match dataset.stored_size(&block) {
                    0 => by_library(block),
                    size => move_stored(dataset, copy, &block, size),
                })
            }
            (Plan::Unchanged, Some(chunk)) => each_chunk(dataset, chunk, by_library),
            (Plan::Chunks(chunk, Some(filter)), _) if is_plain && !is_checksummed(dataset) => {
                let (fill, mut batch) = (fill(dataset)?, Vec::new());
                let per_batch = BATCH_BYTES.div_ceil(chunk.iter().product::<usize>().saturating_mul(fill.len()));
                each_chunk(dataset, &chunk, |block| {
                    batch.push(block);
                    if batch.len() < per_batch {
                        return Ok(());
                    }
                    compress(dataset, copy, &std::mem::take(&mut batch), &fill, filter)
                })?;
                compress(dataset, copy, &batch, &fill, filter)
            }
            (Plan::Chunks(chunk, _), _) => each_chunk(dataset, &chunk, by_library),
            (Plan::Unchanged | Plan::Contiguous, _) => {
                let (len, batch) = (dataset.extent.len(), BATCH_BYTES.div_ceil(dataset.datatype.size()));
                // Whole rows of chunks where they fit, so that none is decoded twice.
                let bands = batch.next_multiple_of(dataset.band().clamp(1, 4 * batch));
                let step = if dataset.datatype.is_variable() { BATCH_ELEMENTS } else { bands };
                (0..len)
                    .step_by(step)
                    .flat_map(|start| Region::covering(&dataset.extent.shape, start..len.min(start + step)))
                    .try_for_each(by_library)
            }
        }
    }

    fn move_region(&self, dataset: &Dataset, copy: &Object, region: &Region) -> Result<()> {
        let (datatype, (memory, file)) = (&dataset.datatype, space::select(&dataset.extent.shape, region)?);
        // SAFETY: `read_region` has libhdf5 fill the buffer whenever the type holds pointers, and the
        // buffer holds the selection.
        unsafe {
            self.transfer(
                datatype,
                region.len(),
                |buffer| dataset.read_region(region, buffer),
                |buffer| {
                    h5!(H5Dwrite(copy.id.0, datatype.id(), memory.0, file.0, H5P_DEFAULT, buffer.as_ptr().cast()))
                        .map(drop)
                },
            )
        }
    }
}

fn is_checksummed(dataset: &Dataset) -> bool {
    let Placement::Chunked(_, filters) = &dataset.placement else { return false };
    filters.iter().any(|filter| filter.id == H5Z_FILTER_FLETCHER32)
}

fn has_fill(dcpl: &Id) -> Result<bool> {
    let mut status = H5D_fill_value_t::H5D_FILL_VALUE_DEFAULT;
    // SAFETY: `status` outlives the call, which stores one of the enum's members.
    unsafe { h5!(H5Pfill_value_defined(dcpl.0, &mut status))? };
    Ok(status == H5D_fill_value_t::H5D_FILL_VALUE_USER_DEFINED)
}

/// The bytes of an element that was never written; zeros for a type of variable length.
fn fill(dataset: &Dataset) -> Result<Vec<u8>> {
    dataset.object.access.afford(1, dataset.datatype.size())?;
    let (dcpl, mut fill) = (properties(&dataset.object)?, memory::zeroed::<u8>(dataset.datatype.size())?);
    if !dataset.datatype.is_variable() && has_fill(&dcpl)? {
        // SAFETY: the buffer holds one element.
        unsafe { h5!(H5Pget_fill_value(dcpl.0, dataset.datatype.id(), fill.as_mut_ptr().cast()))? };
    }
    Ok(fill)
}

/// What a dataset of object references points to where it was never written.
pub(super) fn fill_reference(dataset: &Dataset) -> Result<Option<Address>> {
    let Type::Reference = dataset.datatype.ty() else { return Ok(None) };
    Ok(Some(bytemuck::pod_read_unaligned(&fill(dataset)?)).filter(|&address| address != 0))
}

/// The part of a chunk that is inside the array.
fn clipped(block: &Region, shape: &[usize]) -> Region {
    let inside = |axis: usize| block.shape[axis].min(shape[axis] - block.offset[axis]);
    Region::new(&block.offset[..], (0..shape.len()).map(inside).collect::<Vec<_>>())
}

/// Whether some chunks were never written. libhdf5 says the same of a chunk in a damaged index, so
/// the others must account for all the stored bytes.
fn has_holes(dataset: &Dataset) -> Result<bool> {
    let Some(chunk) = dataset.chunk().filter(|_| dataset.extent.len() > 0) else { return Ok(false) };
    let (whole, stored) = (Region::whole(&dataset.extent.shape), dataset.stored_bytes());
    let (mut blocks, mut found, mut missing) = (touched(chunk, &whole), 0u64, 0);
    while found < stored {
        let Some(block) = blocks.next() else { return Ok(false) };
        let size = dataset.stored_size(&block);
        (found, missing) = (found.saturating_add(size), missing + usize::from(size == 0));
        // A small file can declare more chunks than can be looked for.
        dataset.object.access.afford(missing, size_of::<u64>())?;
    }
    Ok(missing > 0 || blocks.len() > 0)
}

/// Visits the chunks of the copy that have data.
fn each_chunk(dataset: &Dataset, chunk: &[usize], mut visit: impl FnMut(Region) -> Result<()>) -> Result<()> {
    let (has_holes, mut left) = (has_holes(dataset)?, dataset.stored_bytes());
    for block in touched(chunk, &Region::whole(&dataset.extent.shape)) {
        match has_holes.then(|| dataset.stored_size(&block)) {
            Some(0) if left == 0 => break,
            Some(0) => continue,
            size => left = left.saturating_sub(size.unwrap_or(0)),
        }
        visit(block)?;
    }
    Ok(())
}

/// Moves a chunk without decoding it.
fn move_stored(dataset: &Dataset, copy: &Object, block: &Region, size: u64) -> Result<()> {
    let mut bytes = Vec::new();
    let skipped = dataset.read_stored(block, size, &mut bytes)?;
    copy.write_chunk(block, skipped, &bytes)?;
    dataset.object.access.report(clipped(block, &dataset.extent.shape).len().saturating_mul(dataset.datatype.size()))
}

/// Compresses some chunks on all cores, and writes them in order.
fn compress(dataset: &Dataset, copy: &Object, blocks: &[Region], fill: &[u8], filter: (i32, u32)) -> Result<()> {
    let (size, access) = (fill.len(), &dataset.object.access);
    let mut jobs: Vec<_> = blocks.iter().map(|block| (block, Vec::new(), Vec::new())).collect();
    access.parallel(jobs.iter_mut(), |codec: &mut Codec, (block, plain, packed)| {
        access.afford(block.len(), size)?;
        let part = clipped(block, &dataset.extent.shape);
        *plain = memory::zeroed(part.len() * size)?;
        dataset.read_region(&part, plain)?;
        if part != **block {
            // What lies past the edge shows if the dataset grows.
            let (inside, mut padded) = (Region::whole(&part.shape), fill.repeat(block.len()));
            copy_runs(plain, inside.runs(&part.shape), &mut padded, inside.runs(&block.shape), size);
            *plain = padded;
        }
        codec.encode(plain, size, filter).map(|bytes| *packed = bytes)
    })?;
    for (block, plain, packed) in &jobs {
        let (skipped, bytes) =
            if copy.admits_compressed(plain.len(), packed.len()) { (0, packed) } else { (UNFILTERED, plain) };
        copy.write_chunk(block, skipped, bytes)?;
    }
    Ok(())
}
