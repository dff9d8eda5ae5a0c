//! Finding a chunk in whichever of the six indexes its dataset has.
//!
//! A chunk is known here by its position: on each axis, the number of chunks before it.

use std::cmp::Ordering;

use crate::base::error::Result;
use crate::base::region::unravel;
use crate::base::size;
use crate::parse::fields::damaged;
use crate::parse::metadata::Metadata;
use crate::parse::structure::btree1::{BTree1, Node, NodeType};
use crate::parse::structure::btree2::{BTree2, RecordType};
use crate::parse::structure::extensible_array::ExtensibleArray;
use crate::parse::structure::fixed_array::{FixedArray, Stretch};
use crate::parse::structure::message::layout::{FilteredChunk, IndexType};
use crate::parse::{Address, Extent};

const STRUCTURE: &str = "the index of a dataset's chunks";
/// A key of a B-tree of version 1 starts with the chunk's size and its mask of filters.
const KEY_PREFIX_BYTES: usize = 8;
const COORDINATE_BYTES: usize = 8;

/// A chunk that is in the file.
#[derive(Clone, Copy)]
pub(crate) struct StoredChunk {
    pub(super) address: Address,
    pub stored_bytes: usize,
    /// It has a bit set for each filter that has not been applied to the chunk.
    pub skipped_filters: u32,
}

/// What an index needs to know about its dataset.
pub(super) struct IndexedChunks {
    pub shape: Vec<usize>,
    /// The size of a chunk without filters.
    pub chunk_bytes: usize,
    pub are_filtered: bool,
}

pub(super) struct ChunkIndex {
    chunks: IndexedChunks,
    structure: IndexStructure,
}

enum IndexStructure {
    BTree1(BTree1),
    BTree2(BTree2),
    Single(StoredChunk),
    Implicit(Address, Numbering),
    Array(Array, Numbering),
}

enum Array {
    Fixed(FixedArray),
    Extensible(ExtensibleArray),
}

/// The order in which an index without keys numbers the chunks.
///
/// It is row-major over the dataset's maximum shape, with any unlimited axis moved to the front.
struct Numbering {
    slowest_axis: usize,
    /// The most chunks on each axis, in that order.
    grid: Vec<usize>,
}

impl Numbering {
    fn new(extent: &Extent, chunk: &[usize]) -> Result<Self> {
        let slowest_axis = extent.max.iter().position(Option::is_none).unwrap_or(0);
        let mut grid = Vec::new();
        for (axis, chunk_len) in chunk.iter().enumerate() {
            let len = match extent.max[axis] {
                Some(max) => max,
                None if axis == slowest_axis => extent.shape[axis],
                None => return Err(damaged(STRUCTURE, "it cannot have two unlimited axes")),
            };
            grid.push(len.div_ceil(*chunk_len));
        }
        grid[..=slowest_axis].rotate_right(1);
        Ok(Self { slowest_axis, grid })
    }

    /// A maximum shape can be too large to count. No index is that long, so the count just stops.
    fn len(&self) -> u64 {
        let lens = self.grid.iter().map(|&len| len as u64);
        lens.fold(1, u64::saturating_mul)
    }

    fn number(&self, position: &[usize]) -> u64 {
        let before = &position[..self.slowest_axis];
        let after = &position[self.slowest_axis + 1..];
        let mut number = position[self.slowest_axis] as u64;
        for (coordinate, len) in before.iter().chain(after).zip(&self.grid[1..]) {
            number = number
                .saturating_mul(*len as u64)
                .saturating_add(*coordinate as u64);
        }
        number
    }

    fn position(&self, number: u64) -> Vec<usize> {
        let mut position = unravel(&self.grid, size::clamped(number));
        position[..=self.slowest_axis].rotate_left(1);
        position
    }
}

impl Array {
    fn entry_bytes(&self) -> usize {
        match self {
            Self::Fixed(array) => array.entry_bytes,
            Self::Extensible(array) => array.entry_bytes,
        }
    }

    fn stretch(&self, metadata: Metadata<'_>, index: u64) -> Result<Stretch> {
        match self {
            Self::Fixed(array) => array.stretch(metadata, index),
            Self::Extensible(array) => array.stretch(metadata, index),
        }
    }

    /// The entry at `index`, which must be in `stretch`. It is `None` if it has not been written.
    fn entry<'a>(&self, stretch: &'a Stretch, index: u64) -> Option<&'a [u8]> {
        let (block, start) = stretch.stored.as_ref()?;
        let position = (index - stretch.indexes.start) as usize;
        Some(&block[start + position * self.entry_bytes()..][..self.entry_bytes()])
    }
}

impl ChunkIndex {
    pub(super) fn open(
        metadata: Metadata<'_>,
        index_type: IndexType,
        address: Address,
        extent: &Extent,
        chunks: IndexedChunks,
    ) -> Result<Self> {
        let numbering = || Numbering::new(extent, &chunks.shape);
        let structure = match index_type {
            IndexType::BTree1 => IndexStructure::BTree1(BTree1 {
                root: address,
                node_type: NodeType::Chunks,
                // The last coordinate is a byte within an element, and is zero.
                key_bytes: KEY_PREFIX_BYTES + (chunks.shape.len() + 1) * COORDINATE_BYTES,
            }),
            IndexType::BTree2 if chunks.are_filtered => {
                IndexStructure::BTree2(BTree2::read(metadata, address, RecordType::FilteredChunk)?)
            }
            IndexType::BTree2 => {
                IndexStructure::BTree2(BTree2::read(metadata, address, RecordType::Chunk)?)
            }
            IndexType::Single(_) if numbering()?.len() > 1 => {
                return Err(damaged(STRUCTURE, "it has room for only one of them"));
            }
            IndexType::Single(filtered) => IndexStructure::Single(chunks.stored(address, filtered)),
            IndexType::Implicit => {
                let numbering = numbering()?;
                let bytes = numbering.len().saturating_mul(chunks.chunk_bytes as u64);
                metadata.check_range(address, bytes, STRUCTURE)?;
                IndexStructure::Implicit(address, numbering)
            }
            IndexType::FixedArray => {
                let array = FixedArray::read(metadata, address)?;
                IndexStructure::Array(Array::Fixed(array), numbering()?)
            }
            IndexType::ExtensibleArray => {
                let array = ExtensibleArray::read(metadata, address)?;
                IndexStructure::Array(Array::Extensible(array), numbering()?)
            }
        };
        Ok(Self { chunks, structure })
    }

    /// The chunk at a position inside the dataset, unless it has never been written.
    pub(super) fn find(
        &self,
        metadata: Metadata<'_>,
        position: &[usize],
    ) -> Result<Option<StoredChunk>> {
        match &self.structure {
            IndexStructure::BTree1(tree) => self.find_in_btree1(metadata, tree, position),
            IndexStructure::BTree2(tree) => {
                let wanted = position.iter().map(|&coordinate| coordinate as u64);
                let compare = |record: &[u8]| {
                    let (_, coordinates) = self.split_record(record)?;
                    Ok(coordinates_in(coordinates).cmp(wanted.clone()))
                };
                match tree.find(metadata, compare)? {
                    Some(record) => self.parse_entry(metadata, self.split_record(&record)?.0),
                    None => Ok(None),
                }
            }
            IndexStructure::Single(chunk) => Ok(Some(*chunk)),
            IndexStructure::Implicit(first, numbering) => {
                let offset = numbering.number(position) * self.chunks.chunk_bytes as u64;
                Ok(Some(self.chunks.stored(first + offset, None)))
            }
            IndexStructure::Array(array, numbering) => {
                let index = numbering.number(position);
                match array.entry(&array.stretch(metadata, index)?, index) {
                    Some(entry) => self.parse_entry(metadata, entry),
                    None => Ok(None),
                }
            }
        }
    }

    /// Visits each chunk that has been written, with its position. Some may lie outside the dataset.
    pub(super) fn for_each(
        &self,
        metadata: Metadata<'_>,
        mut visit: impl FnMut(Vec<usize>, StoredChunk) -> Result<()>,
    ) -> Result<()> {
        match &self.structure {
            IndexStructure::BTree1(tree) => {
                tree.for_each(metadata, &|keys| self.check_keys(keys), |key, address| {
                    let corner = self.corner_in_key(key).zip(&self.chunks.shape);
                    let position = corner.map(|(corner, len)| size::clamped(corner / *len as u64));
                    visit(position.collect(), parse_key(metadata, key, address)?)
                })
            }
            IndexStructure::BTree2(tree) => tree.for_each(metadata, |record| {
                let (entry, coordinates) = self.split_record(record)?;
                let position = coordinates_in(coordinates).map(size::clamped);
                match self.parse_entry(metadata, entry)? {
                    Some(chunk) => visit(position.collect(), chunk),
                    None => Ok(()),
                }
            }),
            IndexStructure::Single(chunk) => visit(vec![0; self.chunks.shape.len()], *chunk),
            IndexStructure::Implicit(first, numbering) => {
                metadata.count_work(size::clamped(numbering.len()))?;
                (0..numbering.len()).try_for_each(|number| {
                    let address = first + number * self.chunks.chunk_bytes as u64;
                    visit(
                        numbering.position(number),
                        self.chunks.stored(address, None),
                    )
                })
            }
            IndexStructure::Array(array, numbering) => {
                self.for_each_in_array(metadata, array, numbering, visit)
            }
        }
    }

    fn for_each_in_array(
        &self,
        metadata: Metadata<'_>,
        array: &Array,
        numbering: &Numbering,
        mut visit: impl FnMut(Vec<usize>, StoredChunk) -> Result<()>,
    ) -> Result<()> {
        /// Looking a stretch up takes about as long as going through so many bytes.
        const LOOKUP_COST: usize = 256;

        let mut next = 0;
        while next < numbering.len() {
            metadata.count_work(LOOKUP_COST)?;
            let stretch = array.stretch(metadata, next)?;
            for index in next..stretch.indexes.end.min(numbering.len()) {
                let Some(entry) = array.entry(&stretch, index) else {
                    break;
                };
                metadata.count_work(entry.len())?;
                if let Some(chunk) = self.parse_entry(metadata, entry)? {
                    visit(numbering.position(index), chunk)?;
                }
            }
            next = stretch.indexes.end;
        }
        Ok(())
    }

    /// An entry of the newer indexes is an address. If there are filters, it goes on with a size of
    /// any width, and a mask of four bytes.
    fn parse_entry(&self, metadata: Metadata<'_>, entry: &[u8]) -> Result<Option<StoredChunk>> {
        let mut fields = metadata.fields(entry, STRUCTURE);
        let Some(address) = fields.optional_address()? else {
            return Ok(None);
        };
        let mut filtered = None;
        if self.chunks.are_filtered {
            let size_width = fields.rest().len().saturating_sub(size_of::<u32>());
            filtered = Some(FilteredChunk::parse(&mut fields, size_width)?);
        }
        if !fields.rest().is_empty() {
            return Err(fields.damaged("it is one for filtered chunks"));
        }
        Ok(Some(self.chunks.stored(address, filtered)))
    }

    /// A record of a B-tree of version 2 is an entry and a position.
    fn split_record<'a>(&self, record: &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
        let position_bytes = self.chunks.shape.len() * COORDINATE_BYTES;
        match record.len().checked_sub(position_bytes) {
            Some(entry_bytes) => Ok(record.split_at(entry_bytes)),
            None => Err(damaged(STRUCTURE, "its records are too short")),
        }
    }

    /// The first element of the chunk that a key of a B-tree of version 1 stands for.
    fn corner_in_key(&self, key: &[u8]) -> impl Iterator<Item = u64> + Clone {
        coordinates_in(&key[KEY_PREFIX_BYTES..]).take(self.chunks.shape.len())
    }

    /// These trees have no checksums. With a damaged key, a chunk would pass for one never written.
    fn check_keys(&self, keys: &mut dyn Iterator<Item = &[u8]>) -> Result<()> {
        let mut previous: Option<&[u8]> = None;
        for key in keys {
            let mut axes = self.corner_in_key(key).zip(&self.chunks.shape);
            let is_a_corner = axes.all(|(corner, &len)| corner.is_multiple_of(len as u64));
            let is_in_order = previous
                .is_none_or(|previous| self.corner_in_key(previous).lt(self.corner_in_key(key)));
            if !is_a_corner || !is_in_order {
                return Err(damaged(STRUCTURE, "its keys are out of place"));
            }
            previous = Some(key);
        }
        Ok(())
    }

    fn find_in_btree1(
        &self,
        metadata: Metadata<'_>,
        tree: &BTree1,
        position: &[usize],
    ) -> Result<Option<StoredChunk>> {
        let axes = position.iter().zip(&self.chunks.shape);
        let wanted = axes.map(|(coordinate, len)| (coordinate * len) as u64);
        let compare = |key: &[u8]| self.corner_in_key(key).cmp(wanted.clone());
        // The key before a child is that of the first chunk in it.
        let mut key_in_parent = Vec::new();
        let choose = |node: &Node| {
            if !key_in_parent.is_empty()
                && self
                    .corner_in_key(node.key(0))
                    .lt(self.corner_in_key(&key_in_parent))
            {
                return Err(damaged(
                    STRUCTURE,
                    "a node holds chunks that its parent leads past",
                ));
            }
            let not_after = node.partition_point(|child| Ok(compare(node.key(child)).is_le()))?;
            let child = not_after.checked_sub(1);
            node.key(child.unwrap_or(0)).clone_into(&mut key_in_parent);
            Ok(child)
        };
        match tree.find(metadata, &|keys| self.check_keys(keys), choose)? {
            Some((key, address)) if compare(&key) == Ordering::Equal => {
                parse_key(metadata, &key, address).map(Some)
            }
            _ => Ok(None),
        }
    }
}

impl IndexedChunks {
    fn stored(&self, address: Address, filtered: Option<FilteredChunk>) -> StoredChunk {
        let unfiltered = FilteredChunk {
            stored_bytes: self.chunk_bytes,
            skipped_filters: 0,
        };
        StoredChunk::new(address, filtered.unwrap_or(unfiltered))
    }
}

impl StoredChunk {
    pub(in crate::parse) fn range(self) -> std::ops::Range<Address> {
        self.address..self.address.saturating_add(self.stored_bytes as u64)
    }

    fn new(address: Address, chunk: FilteredChunk) -> Self {
        Self {
            address,
            stored_bytes: chunk.stored_bytes,
            skipped_filters: chunk.skipped_filters,
        }
    }
}

fn parse_key(metadata: Metadata<'_>, key: &[u8], address: Address) -> Result<StoredChunk> {
    let mut fields = metadata.fields(key, STRUCTURE);
    Ok(StoredChunk::new(
        address,
        FilteredChunk::parse(&mut fields, 4)?,
    ))
}

fn coordinates_in(bytes: &[u8]) -> impl Iterator<Item = u64> + Clone {
    let (coordinates, _) = bytes.as_chunks::<COORDINATE_BYTES>();
    coordinates.iter().copied().map(u64::from_le_bytes)
}
