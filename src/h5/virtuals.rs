//! Virtual datasets, assembled here because libhdf5 searches for sources wherever it likes and
//! reads a missing one as zeros.

use std::ops::Range;

use hdf5_sys::h5p::*;
use hdf5_sys::h5s::{
    H5S_UNLIMITED, H5S_sel_type, H5Sget_regular_hyperslab, H5Sget_simple_extent_ndims, H5Sis_regular_hyperslab,
};

use super::dataset::properties;
use super::handle::{Id, fetch_name, h5};
use super::region::{steps, unravel};
use super::{Dataset, Kind, MAX_RANK, Object, Region, ffi, memory};
use crate::error::{Result, bail, error};

const MAX_NESTING: usize = 8;

/// On one axis: `count` blocks of `block` elements, `stride` apart.
#[derive(Clone, Copy)]
struct Blocks {
    start: usize,
    stride: usize,
    count: usize,
    block: usize,
}

impl Blocks {
    /// Cuts an unlimited selection to an axis of this length.
    fn clipped(mut self, extent: usize) -> Self {
        let room = extent.saturating_sub(self.start);
        if self.block == H5S_UNLIMITED as usize {
            self.block = room;
        } else if self.count == H5S_UNLIMITED as usize {
            self.count = room.div_ceil(self.stride.max(1));
        }
        if self.count == 1 || self.stride == self.block {
            let block = self.count.saturating_mul(self.block);
            return Self { start: self.start, stride: block.max(1), count: 1, block };
        }
        Self { stride: self.stride.max(1), ..self }
    }

    /// Which of the selected positions this is, and how many follow it without a gap.
    fn rank(self, position: usize) -> Option<(usize, usize)> {
        let along = position.checked_sub(self.start)?;
        let (number, inside) = (along / self.stride, along % self.stride);
        (number < self.count && inside < self.block).then(|| (number * self.block + inside, self.block - inside))
    }

    /// The inverse of [`Blocks::rank`].
    fn position(self, rank: usize) -> (usize, usize) {
        let inside = rank % self.block;
        (
            self.start.saturating_add((rank / self.block).saturating_mul(self.stride)).saturating_add(inside),
            self.block - inside,
        )
    }
}

/// A regular selection, or `None` for everything.
struct Selection(Option<Vec<Blocks>>);

impl Selection {
    fn of(space: Id) -> Result<Self> {
        let [mut start, mut stride, mut count, mut block] = [[0; MAX_RANK]; 4];
        // SAFETY: each array has room for the highest rank.
        let rank = unsafe {
            let kind = h5!(ffi::H5Sget_select_type(space.0))?;
            if kind == H5S_sel_type::H5S_SEL_ALL as i32 {
                return Ok(Self(None));
            }
            let rank = h5!(H5Sget_simple_extent_ndims(space.0))? as usize;
            if kind == H5S_sel_type::H5S_SEL_NONE as i32 {
                return Ok(Self(Some(vec![Blocks { start: 0, stride: 1, count: 1, block: 0 }; rank])));
            }
            if !h5!(H5Sis_regular_hyperslab(space.0)).is_ok_and(|regular| regular > 0) {
                bail!(Unsupported, "a virtual dataset with an irregular selection cannot be read");
            }
            h5!(H5Sget_regular_hyperslab(
                space.0,
                start.as_mut_ptr(),
                stride.as_mut_ptr(),
                count.as_mut_ptr(),
                block.as_mut_ptr()
            ))?;
            rank
        };
        let axis = |n: usize| Blocks {
            start: start[n] as usize,
            stride: stride[n] as usize,
            count: count[n] as usize,
            block: block[n] as usize,
        };
        Ok(Self(Some((0..rank).map(axis).collect())))
    }

    /// Its axes in an array of this shape, and how many positions each selects.
    fn within(&self, shape: &[usize]) -> Result<(Vec<Blocks>, Vec<usize>)> {
        let axes: Vec<_> = match &self.0 {
            None => shape.iter().map(|&block| Blocks { start: 0, stride: block.max(1), count: 1, block }).collect(),
            Some(axes) if axes.len() == shape.len() => {
                axes.iter().zip(shape).map(|(axis, &extent)| axis.clipped(extent)).collect()
            }
            Some(axes) => {
                bail!(Malformed, "a virtual dataset selects {} axes of an array with {}", axes.len(), shape.len())
            }
        };
        let counts: Vec<_> = axes.iter().map(|axis| axis.count.saturating_mul(axis.block)).collect();
        crate::element::count(&counts)
            .ok_or_else(|| error!(Malformed, "a virtual dataset selects more than can be counted"))?;
        Ok((axes, counts))
    }
}

/// The n-th element of `from` in the source is the n-th element of `to` in the virtual dataset.
pub(super) struct Mapping {
    source: Dataset,
    name: String,
    from: Selection,
    to: Selection,
}

impl Mapping {
    pub(super) fn all(dataset: &Object, dcpl: &Id, depth: usize) -> Result<Vec<Self>> {
        if depth >= MAX_NESTING {
            bail!(Cycle, "virtual datasets are nested more than {MAX_NESTING} deep");
        }
        let mapping = |index| {
            // SAFETY: each buffer comes with its length.
            let (file, path) = unsafe {
                (
                    fetch_name(|buffer, len| h5!(H5Pget_virtual_filename(dcpl.0, index, buffer, len)))?,
                    fetch_name(|buffer, len| h5!(H5Pget_virtual_dsetname(dcpl.0, index, buffer, len)))?,
                )
            };
            if [&file, &path].iter().any(|name| name.replace("%%", "").contains("%b")) {
                bail!(
                    Unsupported,
                    "a virtual dataset whose sources are numbered by the pattern `{file}:{path}` cannot be read"
                );
            }
            let (file, path) = (file.replace("%%", "%"), path.replace("%%", "%"));
            let root = if file == "." {
                dataset.file.open_root(&dataset.access)?
            } else {
                dataset.other_file("a virtual dataset", &file)?
            };
            let name = format!("`{path}` in `{file}`");
            let source = root.find(&path)?.filter(|source| source.kind() == Kind::Dataset);
            let source = Dataset::nested(
                source.ok_or_else(|| error!(External, "a virtual dataset's source {name} is missing"))?,
                None,
                depth + 1,
            )?;
            // SAFETY: the calls take no pointers.
            let (from, to) = unsafe {
                (Id(h5!(H5Pget_virtual_srcspace(dcpl.0, index))?), Id(h5!(H5Pget_virtual_vspace(dcpl.0, index))?))
            };
            Ok(Self { source, name, from: Selection::of(from)?, to: Selection::of(to)? })
        };
        let mut count = 0;
        // SAFETY: `count` outlives the call.
        unsafe { h5!(H5Pget_virtual_count(dcpl.0, &mut count))? };
        (0..count).map(mapping).collect()
    }

    /// For the part of a box that this mapping fills: where in the box, and which source elements.
    fn pieces(&self, shape: &[usize], region: &Region) -> Result<Vec<(usize, Range<usize>)>> {
        let source_shape = &self.source.extent.shape;
        let (to, to_counts) = self.to.within(shape)?;
        if to_counts.contains(&0) {
            return Ok(Vec::new());
        }
        let (from, from_counts) = self.from.within(source_shape)?;
        // A source may have more or fewer rows than its mapping, but not rows of another shape.
        let long_axes = |counts: &[usize]| counts.iter().copied().filter(|&count| count != 1).collect::<Vec<_>>();
        let same_len = from_counts.iter().product::<usize>() == to_counts.iter().product::<usize>();
        if !same_len && !long_axes(&to_counts).ends_with(&long_axes(from_counts.get(1..).unwrap_or_default())) {
            bail!(
                External,
                "a virtual dataset's source {} has the shape {source_shape:?}, which does not fit its mapping",
                self.name
            );
        }
        let (to_steps, source_steps) = (steps(&to_counts), steps(source_shape));
        let mut bounds = Region::whole(shape);
        for (axis, blocks) in to.iter().enumerate() {
            bounds.offset[axis] = blocks.start;
            bounds.shape[axis] = blocks.position(to_counts[axis] - 1).0.saturating_add(1) - blocks.start;
        }
        let mut pieces = Vec::<(usize, Range<usize>)>::new();
        let Some((mut inside, part)) = region.overlap(&bounds) else { return Ok(pieces) };
        inside.offset.iter_mut().zip(&bounds.offset).for_each(|(offset, corner)| *offset += corner);
        let (mut runs, mut run) = (inside.runs(shape), 0..0);
        for mut target in part.runs(&region.shape) {
            while !target.is_empty() {
                if run.is_empty() {
                    run = runs.next().expect("both boxes hold as many elements");
                }
                let ranks: Option<Vec<_>> =
                    unravel(shape, run.start).iter().zip(&to).map(|(&position, axis)| axis.rank(position)).collect();
                let mut len = 1;
                if let Some(ranks) = ranks {
                    let rank: usize = ranks.iter().zip(&to_steps).map(|(rank, step)| rank.0 * step).sum();
                    let short =
                        || error!(External, "a virtual dataset's source {} is smaller than its mapping", self.name);
                    if rank >= from_counts.iter().product() {
                        return Err(short());
                    }
                    let positions: Vec<_> = unravel(&from_counts, rank)
                        .iter()
                        .zip(&from)
                        .map(|(&rank, axis)| axis.position(rank))
                        .collect();
                    if positions.iter().zip(source_shape).any(|(position, &extent)| position.0 >= extent) {
                        return Err(short());
                    }
                    let source_room = positions
                        .last()
                        .zip(source_shape.last())
                        .map_or(1, |(last, extent)| last.1.min(extent - last.0));
                    len = target.len().min(run.len()).min(ranks.last().map_or(1, |last| last.1)).min(source_room);
                    let start: usize =
                        positions.iter().zip(&source_steps).map(|(position, step)| position.0 * step).sum();
                    match pieces.last_mut() {
                        Some((at, last)) if *at + last.len() == target.start && last.end == start => last.end += len,
                        _ => pieces.push((target.start, start..start + len)),
                    }
                }
                (target.start, run.start) = (target.start + len, run.start + len);
            }
        }
        Ok(pieces)
    }
}

impl Dataset {
    pub(super) fn read_virtual(&self, mappings: &[Mapping], region: &Region, buffer: &mut [u8]) -> Result<()> {
        if self.datatype.is_variable() {
            bail!(Unsupported, "a virtual dataset of variable-length data cannot be read");
        }
        let size = self.datatype.size();
        // What no mapping covers is meant to be the fill value.
        let (dcpl, mut fill) = (properties(&self.object)?, vec![0u8; size]);
        // SAFETY: the buffer holds one element. It stays zero if no fill value is defined.
        let _ = unsafe { h5!(H5Pget_fill_value(dcpl.0, self.datatype.id(), fill.as_mut_ptr().cast())) };
        buffer.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&fill));
        for mapping in mappings {
            // The rows of a tile are apart in the box and neighbours in the source.
            for pieces in mapping.pieces(&self.extent.shape, region)?.chunk_by(|a, b| a.1.end == b.1.start) {
                let range = pieces[0].1.start..pieces[pieces.len() - 1].1.end;
                let bytes = mapping
                    .source
                    .read_as(&self.datatype, range.clone())
                    .map_err(|error| error.during(&mapping.name))?;
                for (at, piece) in pieces {
                    buffer[at * size..][..piece.len() * size]
                        .copy_from_slice(&bytes[(piece.start - range.start) * size..][..piece.len() * size]);
                }
            }
        }
        Ok(())
    }

    fn read_as(&self, datatype: &super::Datatype, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = memory::zeroed(range.len() * datatype.size())?;
        if self.datatype.equals(datatype) {
            return self.read(range, &mut bytes).map(|()| bytes);
        }
        match (self.cells(range)?, datatype.element().filter(|_| datatype.holds_every_element())) {
            (super::Cells::Numbers(from, numbers), Some(to)) => {
                crate::element::convert(from, &numbers, to, &mut bytes).map_err(|(_, error)| error)?;
                // A change of byte order is its own inverse.
                datatype.widen(bytes)
            }
            _ => bail!(Unsupported, "a source of {} cannot fill a virtual dataset of {datatype}", self.datatype),
        }
    }
}
