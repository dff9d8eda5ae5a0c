//! Creating datasets and filling them in row-major order, block by block.

use std::borrow::Cow;
use std::sync::OnceLock;

use hdf5::globals::H5P_DATASET_CREATE;
use hdf5_sys::h5d::*;
use hdf5_sys::h5p::*;
use hdf5_sys::h5s::H5S_ALL;

use super::chunks::{UNFILTERED, band, touched};
use super::codec::{Codec, Compression};
use super::handle::{Id, c_name, h5, locked, plist};
use super::object::{cached, naming};
use super::region::copy_runs;
use super::space::{self, wide};
use super::{Data, Dataset, Datatype, Object, Region, raw};
use crate::element::ElementType;
use crate::error::{Result, bail};

/// From this size, data is written at its file offset in place of through libhdf5.
const BULK: usize = 64 << 10;
/// Below this size, a chunk index costs more than compression saves.
pub(super) const WORTH_COMPRESSING: usize = 4 << 10;
/// The default chunk cache of other readers holds one such chunk.
const CHUNK_BYTES: usize = 1 << 20;
/// An extendable dataset always allocates a whole chunk.
const EXTENDABLE_CHUNK_BYTES: usize = 16 << 10;
/// The most that a chunk adds to its dataset's index.
const CHUNK_ENTRY: usize = 1024;
/// How much is compressed at once.
pub(super) const BATCH_BYTES: usize = 8 << 20;

/// How a dataset is to be stored.
#[derive(Clone, Copy, Default)]
pub(crate) struct Storage<'a> {
    pub compression: Compression,
    /// Used for arrays of its rank.
    pub chunk: Option<&'a [usize]>,
    pub extendable: bool,
    /// What a float that was never written reads as.
    pub fill_with_nan: bool,
}

impl Storage<'_> {
    pub(super) fn chunk_for(&self, shape: &[usize], size: usize, compressed: bool) -> Option<Vec<usize>> {
        let mut bounds: Vec<_> = shape.iter().map(|&n| n.max(1)).collect();
        if self.extendable {
            bounds[0] = usize::MAX;
        } else if shape.is_empty() || shape.contains(&0) {
            return None;
        }
        if let Some(chunk) = self.chunk.filter(|chunk| chunk.len() == shape.len()) {
            return Some(chunk.iter().zip(&bounds).map(|(&n, &bound)| n.clamp(1, bound)).collect());
        }
        (self.extendable || compressed).then(|| {
            // Whole trailing axes, so that a chunk is one range of the array.
            let mut room = (CHUNK_BYTES / size).max(1);
            for (axis, extent) in bounds.iter_mut().enumerate().rev() {
                let whole = *extent;
                *extent = match axis {
                    0 if self.extendable => (room / (CHUNK_BYTES / EXTENDABLE_CHUNK_BYTES)).max(1),
                    _ => whole.div_ceil(whole.div_ceil(room)),
                };
                room = if *extent == whole { room / whole } else { 1 };
            }
            bounds
        })
    }
}

enum Route {
    Library,
    Offset(u64),
    /// The chunk shape, the filter with its level, and bytes that do not fill a band yet.
    Chunks(Vec<usize>, (i32, u32), Vec<u8>),
}

/// A new dataset that is being filled.
pub(crate) struct Writer {
    object: Object,
    datatype: Datatype,
    shape: Vec<usize>,
    /// Elements that have reached the file.
    written: usize,
    route: Route,
}

impl Object {
    /// Writes a whole dataset and leaves it open.
    pub(crate) fn write_dataset(
        &self,
        name: &str,
        shape: &[usize],
        data: &Data<'_>,
        storage: Storage<'_>,
    ) -> Result<Self> {
        let mut writer = self.create_dataset(Some(name), data.datatype(), shape, storage)?;
        if data.heap_bytes() > 0 {
            self.make_room(0, data.heap_bytes())?;
        }
        writer.send(data.bytes_for(Some(shape)))?;
        writer.finish()
    }

    /// A dataset without a name is freed when it closes, unless it has been given one.
    pub(crate) fn create_dataset(
        &self,
        name: Option<&str>,
        datatype: &Datatype,
        shape: &[usize],
        storage: Storage<'_>,
    ) -> Result<Writer> {
        let Some(bytes) = crate::element::count(shape).and_then(|len| len.checked_mul(datatype.size())) else {
            bail!(Invalid, "an array of shape {shape:?} is larger than any file");
        };
        let worthwhile = !datatype.is_variable() && (storage.extendable || bytes >= WORTH_COMPRESSING);
        let filter = storage.compression.filter()?.filter(|_| worthwhile);
        let chunk = storage.chunk_for(shape, datatype.size(), filter.is_some());
        let bulk = chunk.is_none() && bytes >= BULK && !datatype.is_variable();
        let (own_dcpl, space) = (
            chunk.as_deref().map(|chunk| chunked(chunk, filter, storage.fill_with_nan)).transpose()?,
            space::create(Some(shape), storage.extendable)?,
        );
        let dcpl = own_dcpl.as_ref().map_or_else(|| contiguous(bulk), |dcpl| Ok(dcpl.0))?;
        // Compressed chunks claim their space one by one; others are padded, and have an index.
        let padded = |chunk: &[usize]| {
            shape
                .iter()
                .zip(chunk)
                .map(|(len, chunk)| len.div_ceil(*chunk))
                .product::<usize>()
                .saturating_mul(chunk.iter().product::<usize>() * datatype.size() + CHUNK_ENTRY)
        };
        let data = if filter.is_some() { 0 } else { chunk.as_deref().map_or(bytes, padded) };
        let object = self.new_dataset(name, datatype, &space, dcpl, data)?;
        let route = match (chunk.zip(filter), &self.file.raw) {
            (Some((chunk, filter)), _) => Route::Chunks(chunk, filter, Vec::new()),
            (None, Some(_)) if bulk => {
                // SAFETY: the call takes no pointers.
                let offset = locked(|| unsafe { H5Dget_offset(object.id.0) });
                Route::Offset(offset)
            }
            _ => Route::Library,
        };
        Ok(Writer { object, datatype: datatype.clone(), shape: shape.to_vec(), written: 0, route })
    }

    /// A dataset with a null dataspace, which has a type and no elements.
    pub(crate) fn create_null_dataset(&self, name: &str, datatype: &Datatype) -> Result<Self> {
        self.new_dataset(Some(name), datatype, &space::create(None, false)?, contiguous(false)?, 0)
    }

    fn new_dataset(&self, name: Option<&str>, datatype: &Datatype, space: &Id, dcpl: i64, data: usize) -> Result<Self> {
        self.make_room(name.map_or(0, str::len) + datatype.description_bytes(), data)?;
        let (here, ty) = (self.id.0, datatype.id());
        // SAFETY: the name outlives the call.
        let id = unsafe {
            match name {
                Some(name) => {
                    let (lcpl, name) = (naming(name)?, c_name(name)?);
                    h5!(H5Dcreate2(here, name.as_ptr(), ty, space.0, lcpl, dcpl, H5P_DEFAULT))?
                }
                None => h5!(H5Dcreate_anon(here, ty, space.0, dcpl, H5P_DEFAULT))?,
            }
        };
        Ok(self.relative(Id(id)))
    }
}

fn untimed() -> Result<Id> {
    let dcpl = plist(&H5P_DATASET_CREATE)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Pset_obj_track_times(dcpl.0, 0))?;
        h5!(H5Pset_attr_creation_order(dcpl.0, H5P_CRT_ORDER_TRACKED))?;
    }
    Ok(dcpl)
}

fn contiguous(bulk: bool) -> Result<i64> {
    static PLISTS: [OnceLock<Id>; 2] = [const { OnceLock::new() }; 2];
    cached(&PLISTS[usize::from(bulk)], || {
        let dcpl = untimed()?;
        if bulk {
            // SAFETY: the call takes no pointers.
            unsafe { h5!(H5Pset_alloc_time(dcpl.0, H5D_alloc_time_t::H5D_ALLOC_TIME_EARLY))? };
        }
        Ok(dcpl)
    })
}

fn chunked(chunk: &[usize], filter: Option<(i32, u32)>, fill_with_nan: bool) -> Result<Id> {
    let dcpl = untimed()?;
    // SAFETY: every array comes with its length, and the fill value with its type.
    unsafe {
        h5!(H5Pset_chunk(dcpl.0, chunk.len() as i32, wide(chunk).as_ptr()))?;
        if let Some((filter, level)) = filter {
            h5!(H5Pset_shuffle(dcpl.0))?;
            h5!(H5Pset_filter(dcpl.0, filter, hdf5_sys::h5z::H5Z_FLAG_OPTIONAL, 1, &level))?;
        }
        if fill_with_nan {
            let datatype = Datatype::number(ElementType::F64)?;
            h5!(H5Pset_fill_value(dcpl.0, datatype.id(), std::ptr::from_ref(&f64::NAN).cast()))?;
        }
    }
    Ok(dcpl)
}

impl Writer {
    /// The bytes to gather for one write; few enough to stay in the processor's cache.
    pub(crate) const BLOCK: usize = 256 << 10;

    /// Writes many pieces, gathering the short ones.
    pub(crate) fn write_pieces<'a>(&mut self, pieces: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let mut block = Vec::new();
        for piece in pieces {
            if block.len() + piece.len() > Self::BLOCK {
                self.write(&block)?;
                block.clear();
            }
            if piece.len() > Self::BLOCK { self.write(piece)? } else { block.extend_from_slice(piece) }
        }
        self.write(&block)
    }

    /// Writes the next whole elements of a type of fixed size.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        assert!(!self.datatype.is_variable());
        self.send(bytes)
    }

    fn send(&mut self, mut bytes: &[u8]) -> Result<()> {
        let size = self.datatype.size();
        match &mut self.route {
            Route::Library => write_range(&self.object, &self.datatype, &self.shape, self.written, bytes)?,
            Route::Offset(offset) => {
                let file = self.object.file.raw.as_ref().expect("chosen only with a descriptor");
                raw::write(file, *offset + (self.written * size) as u64, bytes, &self.object.access)?;
            }
            Route::Chunks(_, _, pending) => {
                let mut pending = std::mem::take(pending);
                while !bytes.is_empty() {
                    let (bands, len) = self.next_batch();
                    assert!(len > 0, "more data than the shape holds");
                    let part = bytes.split_off(..bytes.len().min(len - pending.len())).expect("within the slice");
                    if part.len() == len {
                        self.compress(&bands, part)?;
                    } else {
                        pending.extend_from_slice(part);
                        if pending.len() == len {
                            self.compress(&bands, &pending)?;
                            pending.clear();
                        }
                    }
                }
                if let Route::Chunks(_, _, kept) = &mut self.route {
                    *kept = pending;
                }
                return Ok(());
            }
        }
        self.written += bytes.len() / size;
        Ok(())
    }

    /// The bands to compress next, and their bytes. They do not depend on the number of threads.
    fn next_batch(&self) -> (Vec<Region>, usize) {
        let Route::Chunks(chunk, ..) = &self.route else { unreachable!("only chunks come in batches") };
        let (axis, full) = band(&self.shape, chunk);
        let (line, total): (usize, usize) = (self.shape[axis..].iter().product(), self.shape.iter().product());
        let (mut bands, mut end) = (Vec::new(), self.written);
        while end < total && (end - self.written) * self.datatype.size() < BATCH_BYTES {
            let len = full.min(line - end % line);
            bands.extend(Region::covering(&self.shape, end..end + len));
            end += len;
        }
        (bands, (end - self.written) * self.datatype.size())
    }

    fn compress(&mut self, bands: &[Region], mut bytes: &[u8]) -> Result<()> {
        let Route::Chunks(chunk, filter, _) = &self.route else { unreachable!("only chunks are compressed") };
        let (size, access) = (self.datatype.size(), &self.object.access);
        let (chunk_bytes, total) = (chunk.iter().product::<usize>() * size, bytes.len());
        let mut jobs = Vec::new();
        for band in bands {
            let source = bytes.split_off(..band.len() * size).expect("the bands cover the batch");
            jobs.extend(touched(chunk, band).map(|block| (band, source, block, Vec::new())));
        }
        let gather = |band: &Region, source: &[u8], block: &Region| {
            let (inside, part) = band.overlap(block).expect("the band touches the chunk");
            let mut padded = vec![0; chunk_bytes];
            copy_runs(source, part.runs(&band.shape), &mut padded, inside.runs(chunk), size);
            padded
        };
        access.parallel(jobs.iter_mut(), |codec: &mut Codec, (band, source, block, packed)| {
            let whole = if band.shape == *chunk { Cow::Borrowed(*source) } else { gather(band, source, block).into() };
            codec.encode(&whole, size, *filter).map(|bytes| *packed = bytes)
        })?;
        for (band, source, block, packed) in jobs {
            let (skipped, bytes) = if self.object.admits_compressed(chunk_bytes, packed.len()) {
                (0, packed)
            } else {
                (UNFILTERED, gather(band, source, &block))
            };
            self.object.make_room(CHUNK_ENTRY, bytes.len())?;
            self.object.write_chunk(&block, skipped, &bytes)?;
        }
        self.written += total / size;
        access.report(total)
    }

    pub(crate) fn finish(self) -> Result<Object> {
        assert_eq!(self.written, self.shape.iter().product::<usize>(), "less data than the shape holds");
        Ok(self.object)
    }

    /// Gives up the dataset, and returns the elements written so far.
    pub(crate) fn take_back(self) -> Result<Vec<u8>> {
        let mut bytes = super::memory::zeroed(self.written * self.datatype.size())?;
        if let (Route::Offset(offset), Some(file)) = (&self.route, &self.object.file.raw) {
            raw::read_at(file, *offset, &mut bytes)?;
        } else {
            Dataset::new(self.object, None)?.read(0..self.written, &mut bytes)?;
        }
        if let Route::Chunks(_, _, pending) = self.route {
            bytes.extend(pending);
        }
        Ok(bytes)
    }
}

/// Has libhdf5 write elements from `start` on. Any pointers in `bytes` are those of a [`Data`].
fn write_range(dataset: &Object, datatype: &Datatype, shape: &[usize], start: usize, bytes: &[u8]) -> Result<()> {
    let (len, total) = (bytes.len() / datatype.size(), shape.iter().product::<usize>());
    assert!(start + len <= total);
    // SAFETY: each call is given as many elements as its selection holds.
    let write = |memory, file, bytes: &[u8]| unsafe {
        h5!(H5Dwrite(dataset.id.0, datatype.id(), memory, file, H5P_DEFAULT, bytes.as_ptr().cast()))
    };
    if len == total && len > 0 {
        write(H5S_ALL, H5S_ALL, bytes)?;
    } else {
        let mut rest = bytes;
        for region in Region::covering(shape, start..start + len) {
            let (memory, file) = space::select(shape, &region)?;
            write(
                memory.0,
                file.0,
                rest.split_off(..region.len() * datatype.size()).expect("the boxes cover the range"),
            )?;
        }
    }
    dataset.access.report(bytes.len())
}

impl Dataset {
    /// Sets the length of the first axis.
    pub(crate) fn resize(&mut self, rows: usize) -> Result<()> {
        let mut shape = self.extent.shape.clone();
        shape[0] = rows;
        // SAFETY: the shape has the dataset's rank.
        unsafe { h5!(H5Dset_extent(self.object.id.0, wide(&shape).as_ptr()))? };
        self.extent.shape = shape;
        Ok(())
    }

    /// Writes whole rows from `row` on, which must exist.
    pub(crate) fn write_rows(&self, row: usize, data: &Data<'_>) -> Result<()> {
        if let super::dataset::Placement::Chunked(_, filters) = &self.placement {
            filters.iter().try_for_each(|filter| super::plugin::require(filter, self.object.access.plugins))?;
        }
        if !self.datatype.holds_every_element() {
            bail!(
                Unsupported,
                "the dataset's numbers have fewer bits than {}, and libhdf5 would clamp new ones",
                self.datatype
            );
        }
        let shape = &self.extent.shape;
        // The rows may start and end in the middle of a band of chunks.
        let padding = self.chunk().map_or(0, |chunk| {
            chunk[0]
                * shape[1..].iter().zip(&chunk[1..]).map(|(len, chunk)| len.next_multiple_of(*chunk)).product::<usize>()
        });
        let stored = |elements: usize| elements.saturating_mul(2 * self.datatype.size());
        self.object.make_room(
            CHUNK_ENTRY,
            stored(2 * padding) + stored(data.bytes.len() / data.datatype().size()) + data.heap_bytes(),
        )?;
        write_range(&self.object, data.datatype(), shape, row * shape[1..].iter().product::<usize>(), &data.bytes)
    }
}
