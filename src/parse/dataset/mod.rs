//! A dataset's elements as they are stored, read by the fastest way that its layout allows.

mod chunk_index;
mod chunks;
mod contiguous;
mod external;
mod mapping;
mod selected;
mod stored;
mod virtual_dataset;

pub(crate) use chunk_index::StoredChunk;

use std::fs;
use std::ops::Range;

use self::chunks::Chunks;
use self::external::OpenSegment;
use self::mapping::Mapping;
use super::fields::damaged;
use super::structure::message::layout::Layout;
use super::structure::message::{MessageType, external_files};
use super::structure::virtual_mappings;
use super::{Address, Cells, Datatype, Extent, FillValue, Object, Segment, StoredMapping, Type};
use crate::base::codec::Filter;
use crate::base::element::ElementType;
use crate::base::error::{Result, bail, error};
use crate::base::memory;
use crate::base::region::{Region, copy_runs};
use crate::base::source::SharedSource;
use crate::base::threads::Threads;

/// The most memory that is spent on holding a whole row of chunks, so that none is decoded twice.
const MAX_BAND_BYTES: usize = 256 << 20;

pub(crate) struct Dataset {
    pub object: Object,
    pub datatype: Datatype,
    pub extent: Extent,
    placement: Placement,
    /// What a virtual dataset or external storage leads to.
    sources: Sources,
}

/// Where a dataset's elements are.
pub(crate) enum Placement {
    /// In the dataset's header.
    Compact(Vec<u8>),
    /// In one piece, which has no address until something is written.
    Contiguous(Option<Address>),
    Chunked(Box<Chunks>),
    /// In other datasets.
    Virtual(Vec<StoredMapping>),
    /// In plain files.
    External(Vec<Segment>),
}

enum Sources {
    NotOpened,
    Datasets(Vec<Mapping>),
    Files(Vec<OpenSegment>),
}

/// Where the elements of a dataset can be mapped from.
pub(crate) struct Location {
    pub descriptor: fs::File,
    pub offset: u64,
    /// What checks them, and on how many threads.
    pub source: SharedSource,
    pub threads: Threads,
}

impl Dataset {
    /// Opens a dataset, and any other datasets or files that hold its elements.
    ///
    /// `likely` saves parsing the datatype again when many datasets have the same one.
    pub(crate) fn new(object: Object, likely: Option<&Datatype>) -> Result<Self> {
        Self::nested(object, likely, 0)
    }

    /// Opens a dataset that `depth` virtual datasets lead to.
    fn nested(object: Object, likely: Option<&Datatype>, depth: usize) -> Result<Self> {
        let mut dataset = Self::without_sources(object, likely)?;
        match &dataset.placement {
            Placement::Virtual(stored) => {
                let mappings =
                    Mapping::open_all(&dataset.object, &dataset.extent.shape, stored, depth)?;
                mapping::fit_extent(stored, &mappings, &mut dataset.extent)?;
                dataset.sources = Sources::Datasets(mappings);
            }
            Placement::External(segments) => {
                dataset.sources = Sources::Files(OpenSegment::all(&dataset.object, segments)?);
            }
            _ => {}
        }
        Ok(dataset)
    }

    /// Opens only the dataset itself. If its elements are elsewhere, they cannot be read.
    pub(crate) fn without_sources(object: Object, likely: Option<&Datatype>) -> Result<Self> {
        let metadata = object.metadata();
        let datatype = object.datatype(likely)?;
        let dataspace = object
            .header()
            .required_body(metadata, MessageType::Dataspace)?;
        let extent = Extent::parse(metadata, &dataspace)?;
        Ok(Self {
            placement: Placement::read(&object, &datatype, &extent)?,
            object,
            datatype,
            extent,
            sources: Sources::NotOpened,
        })
    }

    pub(crate) fn placement(&self) -> &Placement {
        &self.placement
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        matches!(self.placement, Placement::Contiguous(_))
    }

    pub(crate) fn chunks(&self) -> Option<&Chunks> {
        match &self.placement {
            Placement::Chunked(chunks) => Some(chunks),
            _ => None,
        }
    }

    /// The shape of its chunks, if it has any.
    pub(crate) fn chunk(&self) -> Option<&[usize]> {
        Some(&self.chunks()?.shape)
    }

    /// Its filters, in the order that they were applied.
    pub(crate) fn filters(&self) -> &[Filter] {
        match self.chunks() {
            Some(chunks) => &chunks.filters,
            None => &[],
        }
    }

    pub(crate) fn fill_value(&self) -> Result<FillValue> {
        let fill_value = FillValue::read(self.object.metadata(), self.object.header())?;
        match fill_value.chosen() {
            Some(value) if value.len() != self.datatype.size() => {
                Err(damaged("a fill value", "it is not as long as an element"))
            }
            _ => Ok(fill_value),
        }
    }

    /// The size of all its elements once they are decoded.
    pub(crate) fn data_bytes(&self) -> u64 {
        data_bytes(&self.datatype, &self.extent)
    }

    /// The bytes that its elements take where they are stored.
    pub(crate) fn stored_bytes(&self) -> Result<u64> {
        match &self.placement {
            Placement::Contiguous(None) | Placement::Virtual(_) => Ok(0),
            Placement::Chunked(_) => {
                let mut total = 0u64;
                self.for_each_stored_chunk(|_, chunk| {
                    total = total.saturating_add(chunk.stored_bytes as u64);
                    Ok(())
                })?;
                Ok(total)
            }
            _ => Ok(self.data_bytes()),
        }
    }

    /// It is `None` unless the elements lie in one piece in a file on disk.
    pub(crate) fn location(&self) -> Result<Option<Location>> {
        let Placement::Contiguous(Some(address)) = self.placement else {
            return Ok(None);
        };
        let file = self.object.file();
        let start = file.offset_of(address);
        let end = start.saturating_add(self.data_bytes());
        let descriptor = file.source()?.descriptor(start..end)?;
        Ok(descriptor.map(|descriptor| Location {
            descriptor,
            offset: start,
            source: file.shared_source(),
            threads: self.object.operation.threads,
        }))
    }

    /// The number of consecutive elements that are best read together, because each chunk among
    /// them would otherwise be read more than once.
    pub(crate) fn band(&self) -> usize {
        match (&self.placement, &self.sources) {
            (Placement::Chunked(chunks), _) => chunks.band_len(&self.extent.shape),
            (_, Sources::Datasets(mappings)) => {
                let bands = mappings.iter().map(|mapping| mapping.band_in(&self.extent));
                bands.max().unwrap_or(1)
            }
            _ => 1,
        }
    }

    /// How many elements to read at once on a way through the whole dataset. They take at least
    /// `min_bytes`, and are whole bands unless those are too large.
    pub(crate) fn batch_len(&self, min_bytes: usize) -> usize {
        let min_len = min_bytes.div_ceil(self.datatype.size());
        let band = self.band().min(self.max_band_len());
        min_len.next_multiple_of(band)
    }

    /// The most elements of a band that are held in memory at once.
    pub(crate) fn max_band_len(&self) -> usize {
        // The limit must also leave room for the chunks' own price, and for other columns.
        let affordable_bytes = self.object.budget().max_bytes() / 4;
        let bytes = affordable_bytes.min(MAX_BAND_BYTES as u64) as usize;
        (bytes / self.datatype.size()).max(1)
    }

    /// Whether the stored bytes are the elements, so that [`Dataset::read`] needs no second buffer.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.datatype.ty(), Type::Number(ty) if *ty != ElementType::F80)
    }

    /// Reads a range of elements for a load, which counts them toward its limits.
    pub(crate) fn cells(&self, range: Range<usize>) -> Result<Cells> {
        let size = self.datatype.size();
        self.object.budget().spend(range.len(), size)?;
        let stored = self.read_to_vec(range)?;
        self.object.cells(&self.datatype, stored)
    }

    /// Does [`Dataset::read`] into new memory. The caller checks the limits first.
    pub(crate) fn read_to_vec(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut stored = memory::zeroed(range.len().saturating_mul(self.datatype.size()))?;
        self.read(range, &mut stored)?;
        Ok(stored)
    }

    /// Reads a range of elements in row-major order, as stored.
    pub(crate) fn read(&self, range: Range<usize>, mut buffer: &mut [u8]) -> Result<()> {
        let size = self.datatype.size();
        assert!(range.end <= self.extent.len() && buffer.len() == range.len() * size);
        if let Placement::Contiguous(Some(address)) = self.placement {
            return self.read_run(address, range.start, buffer);
        }
        for region in Region::covering(&self.extent.shape, range) {
            let (part, rest) = buffer.split_at_mut(region.len() * size);
            self.read_region(&region, part)?;
            buffer = rest;
        }
        Ok(())
    }

    /// Reads a box that lies inside the dataset, as stored.
    pub(crate) fn read_region(&self, region: &Region, buffer: &mut [u8]) -> Result<()> {
        let size = self.datatype.size();
        assert_eq!(buffer.len(), region.len() * size);
        let progress = &self.object.operation.progress;
        match (&self.placement, &self.sources) {
            _ if buffer.is_empty() => Ok(()),
            (Placement::Compact(elements), _) => {
                let runs = region.runs(&self.extent.shape);
                copy_runs(
                    elements,
                    runs,
                    buffer,
                    std::iter::once(0..region.len()),
                    size,
                );
                progress.report(buffer.len())
            }
            (Placement::Contiguous(None), _) => {
                self.unwritten_element()?.fill(buffer);
                progress.report(buffer.len())
            }
            (Placement::Contiguous(Some(address)), _) => {
                self.read_contiguous(*address, region, buffer)
            }
            (Placement::Chunked(chunks), _) => self.read_chunks(chunks, region, buffer),
            (_, Sources::Datasets(mappings)) => self.read_virtual(mappings, region, buffer),
            (_, Sources::Files(segments)) => self.read_external(segments, region, buffer),
            (_, Sources::NotOpened) => bail!(Invalid, "the dataset's sources are not open"),
        }
    }

    /// What an element reads as if it has no place in the file.
    fn unwritten_element(&self) -> Result<Filler> {
        let fill_value = self.fill_value()?;
        if fill_value.write_time == FillValue::NEVER_WRITTEN {
            return Ok(Filler(Vec::new()));
        }
        Ok(Filler(fill_value.value.unwrap_or_default()))
    }
}

/// One stored element to repeat. If it is empty, it stands for zeros.
struct Filler(Vec<u8>);

impl Filler {
    fn fill(&self, elements: &mut [u8]) {
        if self.0.is_empty() {
            return elements.fill(0);
        }
        for element in elements.chunks_exact_mut(self.0.len()) {
            element.copy_from_slice(&self.0);
        }
    }
}

fn data_bytes(datatype: &Datatype, extent: &Extent) -> u64 {
    (extent.len() as u64).saturating_mul(datatype.size() as u64)
}

impl Placement {
    fn read(object: &Object, datatype: &Datatype, extent: &Extent) -> Result<Self> {
        let metadata = object.metadata();
        let header = object.header();
        let message = header.required_body(metadata, MessageType::Layout)?;
        let needed_bytes = data_bytes(datatype, extent);
        let wrong_size = |stored_bytes: u64| {
            let only = if stored_bytes < needed_bytes {
                "only "
            } else {
                ""
            };
            let shape = &extent.shape;
            error!(
                Malformed,
                "an array of shape {shape:?} has {only}{stored_bytes} bytes of storage"
            )
        };

        match Layout::parse(metadata, &message)? {
            Layout::Compact(elements) if elements.len() as u64 != needed_bytes => {
                Err(wrong_size(elements.len() as u64))
            }
            Layout::Compact(elements) => Ok(Self::Compact(elements)),
            Layout::Contiguous { address, size } => {
                if let Some(message) = header.body(metadata, MessageType::ExternalFiles)? {
                    return Ok(Self::External(external_files::parse(metadata, &message)?));
                }
                // An array in one piece cannot grow, so a shape below its maximum has been damaged.
                let mut axes = extent.shape.iter().zip(&extent.max);
                let has_shrunk = axes.any(|(&len, &max)| max != Some(len));
                match (address, size) {
                    (Some(0), _) if needed_bytes > 0 => Err(damaged(
                        "a dataset's layout",
                        "its data lies on the superblock",
                    )),
                    (Some(_), Some(size)) if size < needed_bytes => Err(wrong_size(size)),
                    (Some(_), Some(size)) if size > needed_bytes && has_shrunk => {
                        Err(wrong_size(size))
                    }
                    _ => Ok(Self::Contiguous(address)),
                }
            }
            Layout::Chunked(layout) => {
                let chunks = Chunks::new(object, layout, datatype, extent)?;
                Ok(Self::Chunked(Box::new(chunks)))
            }
            Layout::Virtual(None) => Ok(Self::Virtual(Vec::new())),
            Layout::Virtual(Some(list)) => {
                Ok(Self::Virtual(virtual_mappings::read(metadata, list)?))
            }
        }
    }
}
