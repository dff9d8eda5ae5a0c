//! The global heap, which holds strings and sequences of any length (section III.E).

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Result;
#[cfg(saving)]
use crate::parse::CleanBlock;
use crate::parse::cache::Weighed;
use crate::parse::fields::{Fields, damaged};
use crate::parse::metadata::Metadata;
use crate::parse::{Address, File};

const STRUCTURE: &str = "a global heap";
/// The collection's header, each object's header and each object are padded to a multiple of this.
const ALIGNMENT: usize = 8;
/// The object of this index is the unused end of its collection.
const FREE_SPACE: u16 = 0;

/// Names one object of the global heap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HeapId {
    pub collection: Address,
    index: u32,
}

impl HeapId {
    /// It is `None` for the null ID.
    #[inline]
    pub(in crate::parse) fn parse(fields: &mut Fields<'_>) -> Result<Option<Self>> {
        let collection = fields.optional_address()?;
        let index = fields.u32()?;
        Ok(match collection {
            None | Some(0) => None,
            Some(collection) => Some(Self { collection, index }),
        })
    }

    /// What an element of variable length points to, after its count of items.
    pub(in crate::parse) fn of_element(
        metadata: Metadata<'_>,
        element: &[u8],
    ) -> Result<Option<Self>> {
        let mut fields = metadata.fields(element, STRUCTURE);
        fields.skip(size_of::<u32>())?;
        Self::parse(&mut fields)
    }

    /// An element of variable length that points to it, and claims to have one item.
    pub(crate) fn to_element(self, file: &File) -> Vec<u8> {
        let address = &self.collection.to_le_bytes()[..file.superblock.widths.address];
        [&1u32.to_le_bytes(), address, &self.index.to_le_bytes()].concat()
    }
}

/// Where the objects are in one block of the heap.
pub(in crate::parse) struct Collection {
    /// Each object's index and its place in the block, in the order of the indexes.
    objects: Vec<(u32, Range<usize>)>,
}

impl Weighed for Collection {
    fn memory_bytes(&self) -> usize {
        size_of_val(&self.objects[..])
    }
}

impl Collection {
    /// Leaves the whole block in `bytes`.
    fn read(metadata: Metadata<'_>, address: Address, bytes: &mut Vec<u8>) -> Result<Self> {
        let header_bytes = header_bytes(metadata);
        let header = metadata.read(address, header_bytes, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"GCOL")?;
        fields.version(1..=1)?;
        fields.skip(3)?;
        *bytes = metadata.read(address, fields.size(fields.widths.length)?, STRUCTURE)?;

        let mut objects = Vec::new();
        let mut fields = metadata.fields(bytes, STRUCTURE);
        fields.skip(header_bytes)?;
        while fields.rest().len() >= header_bytes {
            let mut header = metadata.fields(fields.bytes(header_bytes)?, STRUCTURE);
            let index = header.u16()?;
            if index == FREE_SPACE {
                break;
            }
            // A count of references, and reserved bytes.
            header.skip(6)?;
            let len = header.size(header.widths.length)?;
            let start = bytes.len() - fields.rest().len();
            fields.skip(len)?;
            objects.push((index.into(), start..start + len));

            let padding = len.next_multiple_of(ALIGNMENT) - len;
            fields.skip(padding.min(fields.rest().len()))?;
        }

        objects.sort_unstable_by_key(|(index, _)| *index);
        if objects.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(damaged(STRUCTURE, "two objects have the same index"));
        }
        objects.shrink_to_fit();
        Ok(Self { objects })
    }

    pub(in crate::parse) fn ids(metadata: Metadata<'_>, address: Address) -> Result<Vec<HeapId>> {
        let collection = Self::read(metadata, address, &mut Vec::new())?;
        let id = |&(index, _): &(u32, _)| HeapId {
            collection: address,
            index,
        };
        Ok(collection.objects.iter().map(id).collect())
    }

    /// libhdf5 closes the gap of a removed object by moving the later ones, and leaves the end as it was.
    #[cfg(saving)]
    pub(in crate::parse) fn clean(metadata: Metadata<'_>, address: Address) -> Result<CleanBlock> {
        let mut bytes = Vec::new();
        let collection = Self::read(metadata, address, &mut bytes)?;
        let header_bytes = header_bytes(metadata);
        let ends = collection.objects.iter().map(|(_, place)| place.end);
        let used_end = ends.max().unwrap_or(header_bytes);
        let mut unused_start = used_end.next_multiple_of(ALIGNMENT);
        // The unused end has a header of its own, if there is room for one.
        if unused_start + header_bytes <= bytes.len() {
            unused_start += header_bytes;
        }
        let unused = unused_start.min(bytes.len())..bytes.len();
        Ok(CleanBlock::new(address, bytes, [unused], |_| {}))
    }

    #[inline]
    fn place_of(&self, index: u32) -> Result<Range<usize>> {
        // The indexes count from 1, and have gaps only where objects were deleted.
        let mut position = (index as usize).wrapping_sub(1);
        if self.objects.get(position).map(|object| object.0) != Some(index) {
            position = self
                .objects
                .binary_search_by_key(&index, |object| object.0)
                .map_err(|_| damaged(STRUCTURE, format_args!("it has no object {index}")))?;
        }
        Ok(self.objects[position].1.clone())
    }
}

/// The collection's header and that of each object happen to be equally long.
fn header_bytes(metadata: Metadata<'_>) -> usize {
    (8 + metadata.widths().length).next_multiple_of(ALIGNMENT)
}

/// Fetches objects from the global heap.
///
/// A collection is read whole only the first time, to find its objects. The next objects that are
/// asked for are mostly its other ones. Later, each is read by itself, since they may come in any order.
pub(in crate::parse) struct GlobalHeap<'a> {
    metadata: Metadata<'a>,
    last: Option<(Address, Arc<Collection>)>,
    /// The bytes of the last collection. It is empty unless that has just been read.
    block: Vec<u8>,
    object: Vec<u8>,
}

impl<'a> GlobalHeap<'a> {
    pub(in crate::parse) fn new(metadata: Metadata<'a>) -> Self {
        Self {
            metadata,
            last: None,
            block: Vec::new(),
            object: Vec::new(),
        }
    }

    #[inline]
    pub(in crate::parse) fn object(&mut self, id: HeapId) -> Result<&[u8]> {
        let metadata = self.metadata;
        let collection = match self.last.take() {
            Some((address, collection)) if address == id.collection => collection,
            _ => {
                self.block.clear();
                let read = || Collection::read(metadata, id.collection, &mut self.block);
                metadata.file.collections.get(id.collection, read)?
            }
        };
        let (_, collection) = self.last.insert((id.collection, collection));
        let place = collection.place_of(id.index)?;
        if !self.block.is_empty() {
            return Ok(&self.block[place]);
        }
        self.object = metadata.read(id.collection + place.start as u64, place.len(), STRUCTURE)?;
        Ok(&self.object)
    }

    /// The items that an element of variable length stands for. It is their count and a [`HeapId`].
    #[inline]
    pub(in crate::parse) fn items(&mut self, element: &[u8], item_size: usize) -> Result<&[u8]> {
        let mut fields = self
            .metadata
            .fields(element, "an element of variable length");
        let len = u64::from(fields.u32()?) * item_size as u64;
        let id = match HeapId::parse(&mut fields)? {
            _ if len == 0 => return Ok(&[]),
            Some(id) => id,
            None => return Err(fields.damaged("it has a length and no content")),
        };
        let items = self.object(id)?;
        if items.len() as u64 != len {
            let cause = format_args!("it has {} bytes in place of {len}", items.len());
            return Err(fields.damaged(cause));
        }
        Ok(items)
    }
}
