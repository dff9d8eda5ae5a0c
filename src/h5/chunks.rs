//! Chunks past libhdf5's pipeline: written as they are stored, and decoded on all cores but never
//! beyond their size.

use std::sync::{Mutex, PoisonError};

use hdf5_sys::h5d::*;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::codec::{Codec, Filter};
use super::handle::h5;
use super::region::{copy_runs, unravel};
use super::space::wide;
use super::{Dataset, Limits, Object, Region, memory};
use crate::error::{Result, bail};

/// What a chunk counts toward the limit on bytes, since libhdf5 keeps about as much for each.
const CHUNK_COST: usize = 4096;
/// The mask of a chunk that was neither shuffled nor compressed.
pub(super) const UNFILTERED: u32 = 0b11;

/// The first axis on which a chunk is longer than 1, and the elements in one row of chunks on it.
/// Such a band is the shortest range of elements that holds only whole chunks.
pub(super) fn band(shape: &[usize], chunk: &[usize]) -> (usize, usize) {
    let axis = chunk.iter().position(|&n| n > 1).unwrap_or(chunk.len() - 1);
    (axis, chunk[axis].saturating_mul(shape[axis + 1..].iter().product()))
}

/// The chunks that the bounds of a box touch, each as a box of the array.
pub(super) fn touched(chunk: &[usize], region: &Region) -> impl ExactSizeIterator<Item = Region> + Send {
    let first: Vec<_> = region.offset.iter().zip(chunk).map(|(offset, chunk)| offset / chunk).collect();
    let last = |axis: usize| (region.offset[axis] + (region.shape[axis] - 1) * region.stride[axis]) / chunk[axis];
    // A stride of a chunk or more meets a new chunk with every element.
    let sparse: Vec<_> = region.stride.iter().zip(chunk).map(|(stride, chunk)| stride >= chunk).collect();
    let grid: Vec<_> = (0..chunk.len())
        .map(|axis| if sparse[axis] { region.shape[axis] } else { last(axis) - first[axis] + 1 })
        .collect();
    (0..grid.iter().product()).map(move |index| {
        let corner = |(axis, step): (usize, usize)| {
            let number = if sparse[axis] {
                (region.offset[axis] + step * region.stride[axis]) / chunk[axis]
            } else {
                first[axis] + step
            };
            number * chunk[axis]
        };
        Region::new(unravel(&grid, index).into_iter().enumerate().map(corner).collect::<Vec<_>>(), chunk)
    })
}

impl Dataset {
    pub(super) fn read_chunks(
        &self,
        chunk: &[usize],
        filters: &[Filter],
        region: &Region,
        buffer: &mut [u8],
    ) -> Result<()> {
        let (access, size) = (&self.object.access, self.datatype.size());
        let chunk_bytes =
            access.afford(chunk.iter().product(), size).map(|_| chunk.iter().product::<usize>() * size)?;
        access.spend(touched(chunk, region).len(), CHUNK_COST)?;
        if filters.is_empty() || self.has_unfiltered_edges()? {
            return self.read_by_library(region, buffer);
        }
        if self.datatype.is_variable() || !filters.iter().all(Filter::is_ours) {
            self.check_for_library(chunk, filters, region, chunk_bytes)?;
            return self.read_by_library(region, buffer);
        }
        let buffer = Mutex::new(buffer);
        access.parallel(touched(chunk, region), |codec: &mut Codec, block| {
            let Some((inside, part)) = region.overlap(&block) else { return Ok(()) };
            let from = if self.decode(&block, filters, 0, chunk_bytes, codec)?.is_some() {
                if codec.chunk.len() != chunk_bytes {
                    bail!(Malformed, "a chunk holds {} bytes in place of {chunk_bytes}", codec.chunk.len());
                }
                access.report(part.len() * size)?;
                inside.runs(chunk)
            } else {
                // libhdf5 gives the fill value of a chunk that was never written, or says what is wrong.
                let offset: Vec<_> =
                    inside.offset.iter().zip(&block.offset).map(|(inside, block)| inside + block).collect();
                codec.chunk = memory::zeroed(part.len() * size)?;
                self.read_by_library(&Region { offset, ..inside }, &mut codec.chunk)?;
                Region::whole(&part.shape).runs(&part.shape)
            };
            copy_runs(
                &codec.chunk,
                from,
                &mut buffer.lock().unwrap_or_else(PoisonError::into_inner),
                part.runs(&region.shape),
                size,
            );
            Ok(())
        })
    }

    /// Whether the chunks that cross the array's end were stored as they are, which no mask shows.
    fn has_unfiltered_edges(&self) -> Result<bool> {
        let (dcpl, mut options) = (super::dataset::properties(&self.object)?, 0);
        // SAFETY: `options` outlives the call.
        unsafe { h5!(hdf5_sys::h5p::H5Pget_chunk_opts(dcpl.0, &mut options))? };
        Ok(options != 0)
    }

    /// libhdf5 inflates without bound, and reads past a chunk that turns out short. So the last
    /// filters are undone here first, as far as they are ours.
    fn check_for_library(
        &self,
        chunk: &[usize],
        filters: &[Filter],
        region: &Region,
        chunk_bytes: usize,
    ) -> Result<()> {
        let theirs = filters.iter().rposition(|filter| !filter.is_ours()).map_or(0, |last| u32::MAX >> (31 - last));
        // On disk a pointer takes from three quarters to twice its size in memory.
        let least = if self.datatype.is_variable() { chunk_bytes / 4 * 3 } else { chunk_bytes };
        let mut codec = Codec::default();
        for block in touched(chunk, region) {
            let skipped = self.decode(&block, filters, theirs, 2 * chunk_bytes + CHUNK_COST, &mut codec)?;
            if skipped.is_some_and(|skipped| skipped & theirs == theirs) && codec.chunk.len() < least {
                bail!(Malformed, "a chunk holds {} bytes in place of {chunk_bytes}", codec.chunk.len());
            }
        }
        Ok(())
    }

    /// Leaves a chunk's bytes in `codec`, with the filters in the mask `leave` still applied.
    /// Returns the mask of those that its writer skipped, or `None` if it is not in the file.
    fn decode(
        &self,
        block: &Region,
        filters: &[Filter],
        leave: u32,
        limit: usize,
        codec: &mut Codec,
    ) -> Result<Option<u32>> {
        let stored = self.stored_size(block);
        if stored == 0 {
            return Ok(None);
        }
        let skipped = self.read_stored(block, stored, &mut codec.chunk)?;
        codec.decode(filters, skipped | leave, self.datatype.size(), limit).map(|()| Some(skipped))
    }

    /// The bytes that a chunk takes in the file, or 0 if it cannot be found.
    pub(super) fn stored_size(&self, block: &Region) -> u64 {
        let mut size = 0;
        // SAFETY: the corner has one entry for each axis.
        unsafe { h5!(super::ffi::H5Dget_chunk_storage_size(self.object.id.0, wide(&block.offset).as_ptr(), &mut size)) }
            .map_or(0, |_| size)
    }

    /// Reads a chunk of its [`stored_size`](Self::stored_size) without decoding it, and returns the
    /// mask of the filters that its writer skipped.
    pub(super) fn read_stored(&self, block: &Region, stored: u64, bytes: &mut Vec<u8>) -> Result<u32> {
        if stored > self.object.file.size()? {
            bail!(Malformed, "a chunk of {stored} bytes is larger than the file");
        }
        if bytes.capacity() < stored as usize {
            *bytes = memory::zeroed(stored as usize)?;
        }
        bytes.resize(stored as usize, 0);
        let (id, corner, mut skipped) = (self.object.id.0, wide(&block.offset), 0);
        let buffer = bytes.as_mut_ptr().cast();
        // SAFETY: the buffer is as large as libhdf5 has just said that the chunk is.
        unsafe {
            #[cfg(hdf5_2)]
            h5!(H5Dread_chunk2(id, H5P_DEFAULT, corner.as_ptr(), &mut skipped, buffer, &mut (stored as usize)))?;
            #[cfg(not(hdf5_2))]
            h5!(H5Dread_chunk1(id, H5P_DEFAULT, corner.as_ptr(), &mut skipped, buffer))?;
        }
        Ok(skipped)
    }
}

impl Object {
    /// Counts a new chunk, and says whether it may be stored compressed. A file that expands as a bomb
    /// does would not load under the default limits, so a few chunks of very regular data may not.
    pub(super) fn admits_compressed(&self, plain: usize, packed: usize) -> bool {
        let mut totals = self.access.totals.compressed.lock().unwrap_or_else(PoisonError::into_inner);
        totals.0 += plain as u64;
        let admitted = totals.0 <= Limits::FREE_BYTES / 4 + (totals.1 + packed as u64) * (Limits::EXPANSION / 4);
        totals.1 += if admitted { packed } else { plain } as u64;
        admitted
    }

    /// Writes a chunk of this dataset as it is to be stored, with the mask of the filters it skips.
    pub(super) fn write_chunk(&self, block: &Region, skipped: u32, bytes: &[u8]) -> Result<()> {
        let corner = wide(&block.offset);
        // SAFETY: the corner has one entry for each axis, and the buffer comes with its length.
        unsafe {
            h5!(H5Dwrite_chunk(self.id.0, H5P_DEFAULT, skipped, corner.as_ptr(), bytes.len(), bytes.as_ptr().cast()))
        }
        .map(drop)
    }
}
