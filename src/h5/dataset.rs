//! Reading a dataset, by the fastest way that its storage allows.

use std::ops::Range;

use hdf5_sys::h5::HADDR_UNDEF;
use hdf5_sys::h5d::*;
use hdf5_sys::h5p::*;

use super::codec::Filter;
use super::elsewhere::Segment;
use super::handle::{Id, h5, locked};
use super::virtuals::Mapping;
use super::{Cells, Datatype, Extent, MAX_RANK, Object, Region, Type, cells, ffi, plugin, raw, space};
use crate::element::count;
use crate::error::{Result, bail};

/// Below this, a system call for each run of a box is slower than libhdf5's buffering.
const LONG_RUN: usize = 1024;

pub(super) enum Placement {
    /// In one piece at this file offset.
    Contiguous(u64),
    /// In the object's header, or never written.
    Inside,
    Chunked(Vec<usize>, Vec<Filter>),
    Virtual(Vec<Mapping>),
    External(Vec<Segment>),
}

pub(crate) struct Dataset {
    pub object: Object,
    pub datatype: Datatype,
    pub extent: Extent,
    pub(super) placement: Placement,
}

impl Dataset {
    /// `likely` saves describing the datatype again when many datasets have the same one.
    pub(crate) fn new(object: Object, likely: Option<&Datatype>) -> Result<Self> {
        Self::nested(object, likely, 0)
    }

    /// Opens a dataset that `depth` virtual datasets lead to.
    pub(super) fn nested(object: Object, likely: Option<&Datatype>, depth: usize) -> Result<Self> {
        let id = object.id.0;
        // SAFETY: the calls take no pointers.
        let (stored, offset, stored_bytes) = unsafe {
            let offset = locked(|| H5Dget_offset(id));
            // With a user block, libhdf5 adds its size to the "undefined" of an unwritten dataset.
            let stored_bytes = if offset == HADDR_UNDEF { 0 } else { locked(|| H5Dget_storage_size(id)) };
            (Id(h5!(H5Dget_type(id))?), offset, stored_bytes)
        };
        let datatype =
            likely.filter(|likely| likely.is(&stored)).cloned().map_or_else(|| Datatype::describe(stored), Ok)?;
        let direct = stored_bytes > 0 && object.file.raw.is_some() && !object.file.writable && !datatype.is_variable();
        // Asking a virtual dataset for its shape may open its sources, so they are checked first.
        let placement =
            if direct { Placement::Contiguous(offset) } else { placement(&object, offset, stored_bytes, depth)? };
        // SAFETY: the call takes no pointers.
        let extent = Extent::of(&Id(unsafe { h5!(H5Dget_space(id))? }))?;
        match &placement {
            Placement::Contiguous(_)
                if !datatype.is_variable()
                    && (extent.len() as u128 * datatype.size() as u128) > stored_bytes.into() =>
            {
                bail!(Malformed, "an array of shape {:?} has only {stored_bytes} bytes of storage", extent.shape)
            }
            Placement::Chunked(chunk, _)
                if chunk.len() != extent.shape.len() || count(chunk).is_none_or(|len| len == 0) =>
            {
                bail!(Malformed, "an array of shape {:?} has chunks of shape {chunk:?}", extent.shape)
            }
            _ => Ok(Self { object, datatype, extent, placement }),
        }
    }

    pub(crate) fn chunk(&self) -> Option<&[usize]> {
        if let Placement::Chunked(chunk, _) = &self.placement { Some(chunk) } else { None }
    }

    pub(crate) fn filters(&self) -> Vec<String> {
        let Placement::Chunked(_, filters) = &self.placement else { return Vec::new() };
        filters.iter().map(|filter| filter.name.clone()).collect()
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        // SAFETY: the call takes no pointers.
        locked(|| unsafe { H5Dget_storage_size(self.object.id.0) })
    }

    /// The file and the offset in it, if the elements lie there as they do in memory.
    pub(crate) fn location(&self) -> Option<(&std::fs::File, u64)> {
        let Placement::Contiguous(offset) = self.placement else { return None };
        let file =
            self.object.file.raw.as_ref().filter(|_| !self.object.file.writable && !self.datatype.is_variable())?;
        Some((file, offset))
    }

    /// The elements of one row of filtered chunks, which are best read together.
    pub(crate) fn band(&self) -> usize {
        match &self.placement {
            Placement::Chunked(chunk, filters) if !filters.is_empty() => {
                super::chunks::band(&self.extent.shape, chunk).1
            }
            _ => 1,
        }
    }

    /// Whether the stored bytes are the elements, so that [`Dataset::read`] needs no second buffer.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.datatype.ty(), Type::Number(ty) if *ty != crate::ElementType::F80)
    }

    pub(crate) fn cells(&self, range: Range<usize>) -> Result<Cells> {
        // SAFETY: `read` has libhdf5 fill the buffer whenever the type holds pointers.
        unsafe { cells::read(&self.datatype, range.len(), &self.object.access, |buffer| self.read(range, buffer)) }
    }

    /// Reads a range of elements in row-major order, as stored.
    pub(crate) fn read(&self, range: Range<usize>, mut buffer: &mut [u8]) -> Result<()> {
        let size = self.datatype.size();
        assert!(range.end <= self.extent.len() && buffer.len() == range.len() * size);
        if let Some((file, offset)) = self.location() {
            return raw::read(file, offset.saturating_add((range.start * size) as u64), buffer, &self.object.access);
        }
        for region in Region::covering(&self.extent.shape, range) {
            self.read_region(&region, buffer.split_off_mut(..region.len() * size).expect("the boxes cover the range"))?;
        }
        Ok(())
    }

    /// Reads a box that lies inside the dataset, as stored.
    pub(crate) fn read_region(&self, region: &Region, mut buffer: &mut [u8]) -> Result<()> {
        let size = self.datatype.size();
        assert_eq!(buffer.len(), region.len() * size);
        let long_runs = || region.runs(&self.extent.shape).next().is_some_and(|run| run.len() * size >= LONG_RUN);
        match &self.placement {
            _ if buffer.is_empty() => Ok(()),
            Placement::Virtual(mappings) => self.read_virtual(mappings, region, buffer),
            Placement::External(segments) => self.read_external(segments, region, buffer),
            Placement::Chunked(chunk, filters) => self.read_chunks(chunk, filters, region, buffer),
            _ if self.location().is_some() && (long_runs() || self.has_external_list()?) => {
                region.runs(&self.extent.shape).try_for_each(|run| {
                    self.read(run.clone(), buffer.split_off_mut(..run.len() * size).expect("the runs cover the box"))
                })
            }
            _ => self.read_by_library(region, buffer),
        }
    }

    pub(super) fn read_by_library(&self, region: &Region, buffer: &mut [u8]) -> Result<()> {
        if let Placement::Chunked(_, filters) = &self.placement {
            filters.iter().try_for_each(|filter| plugin::require(filter, self.object.access.plugins))?;
        }
        assert_eq!(buffer.len(), region.len() * self.datatype.size());
        if !matches!(self.placement, Placement::Contiguous(_)) {
            // With a fill time of "never", libhdf5 leaves what was not written as it finds it.
            buffer.fill(0);
        }
        let (memory, file) = space::select(&self.extent.shape, region)?;
        // SAFETY: the buffer holds the selection, in the dataset's own type.
        unsafe {
            h5!(H5Dread(
                self.object.id.0,
                self.datatype.id(),
                memory.0,
                file.0,
                H5P_DEFAULT,
                buffer.as_mut_ptr().cast()
            ))?
        };
        self.object.access.report(buffer.len())
    }

    /// A crafted file can give a dataset an offset and external files, which libhdf5 would prefer.
    fn has_external_list(&self) -> Result<bool> {
        let dcpl = properties(&self.object)?;
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Pget_external_count(dcpl.0)) }.map(|count| count > 0)
    }
}

pub(super) fn properties(dataset: &Object) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Dget_create_plist(dataset.id.0)) }.map(Id)
}

fn placement(object: &Object, offset: u64, stored_bytes: u64, depth: usize) -> Result<Placement> {
    let dcpl = properties(object)?;
    // SAFETY: every buffer comes with its length.
    unsafe {
        let layout = h5!(ffi::H5Pget_layout(dcpl.0))?;
        if layout == H5D_layout_t::H5D_VIRTUAL as i32 {
            return Mapping::all(object, &dcpl, depth).map(Placement::Virtual);
        }
        if h5!(H5Pget_external_count(dcpl.0))? > 0 {
            return Segment::all(object, &dcpl).map(Placement::External);
        }
        if layout != H5D_layout_t::H5D_CHUNKED as i32 {
            return Ok(if stored_bytes > 0 { Placement::Contiguous(offset) } else { Placement::Inside });
        }
        let mut chunk = [0; MAX_RANK];
        let rank = h5!(H5Pget_chunk(dcpl.0, MAX_RANK as i32, chunk.as_mut_ptr()))? as usize;
        let filter = |stage| {
            let (mut name, none) = ([0u8; 64], std::ptr::null_mut());
            let id = h5!(H5Pget_filter2(
                dcpl.0,
                stage,
                &mut 0,
                &mut 0,
                none,
                name.len() - 1,
                name.as_mut_ptr().cast(),
                none
            ))?;
            Ok(Filter::new(id, &String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default())))
        };
        let filters = (0..h5!(H5Pget_nfilters(dcpl.0))? as u32).map(filter).collect::<Result<_>>()?;
        Ok(Placement::Chunked(chunk.iter().take(rank).map(|&n| n as usize).collect(), filters))
    }
}
