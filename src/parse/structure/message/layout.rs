//! The data layout message: where a dataset's elements are (section IV.A.2.i).

use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::fields::Fields;
use crate::parse::metadata::Metadata;
use crate::parse::structure::global_heap::HeapId;

const COMPACT: u8 = 0;
const CONTIGUOUS: u8 = 1;
const CHUNKED: u8 = 2;
const VIRTUAL: u8 = 3;

/// The flags of a chunked layout, from version 4 on.
const HAS_UNFILTERED_EDGES: u8 = 0x01;
const SINGLE_CHUNK_IS_FILTERED: u8 = 0x02;

pub(in crate::parse) enum Layout {
    /// The elements are in the message itself.
    Compact(Vec<u8>),
    Contiguous {
        /// It is `None` if nothing has been written, or if the elements are in external files.
        address: Option<Address>,
        /// Versions 1 and 2 do not store it.
        size: Option<u64>,
    },
    Chunked(ChunkLayout),
    /// The list of its sources, if it has any.
    Virtual(Option<HeapId>),
}

pub(in crate::parse) struct ChunkLayout {
    pub shape: Vec<usize>,
    pub element_size: usize,
    pub index_type: IndexType,
    /// Where the index is. It is `None` until a chunk has been written.
    pub address: Option<Address>,
    /// Whether the chunks that reach past the dataset's end are stored without their filters.
    pub has_unfiltered_edges: bool,
}

/// How chunks are found. The last five are described in section VII.
#[derive(Clone, Copy)]
pub(in crate::parse) enum IndexType {
    BTree1,
    /// The address is that of the only chunk.
    Single(Option<FilteredChunk>),
    /// The address is that of the first chunk, and all others follow it.
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

/// What is stored about a chunk, or a block of a heap, that has gone through filters.
#[derive(Clone, Copy)]
pub(in crate::parse) struct FilteredChunk {
    pub stored_bytes: usize,
    pub skipped_filters: u32,
}

impl FilteredChunk {
    pub(in crate::parse) fn parse(fields: &mut Fields<'_>, size_width: usize) -> Result<Self> {
        Ok(Self {
            stored_bytes: fields.size(size_width)?,
            skipped_filters: fields.u32()?,
        })
    }
}

impl Layout {
    pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, "a dataset's layout");
        let version = fields.version(1..=5)?;
        if version < 3 {
            return Self::parse_old(fields);
        }
        match (fields.u8()?, version) {
            (COMPACT, _) => {
                let len = fields.size(2)?;
                Ok(Self::Compact(fields.bytes(len)?.to_vec()))
            }
            (CONTIGUOUS, _) => Ok(Self::Contiguous {
                address: fields.optional_address()?,
                size: Some(fields.length()?),
            }),
            (CHUNKED, 3) => {
                let size_count = fields.size(1)?;
                let address = fields.optional_address()?;
                let layout = ChunkLayout::parse_sizes(&mut fields, size_count, 4)?;
                Ok(Self::Chunked(ChunkLayout { address, ..layout }))
            }
            (CHUNKED, _) => ChunkLayout::parse_with_index(fields).map(Self::Chunked),
            (VIRTUAL, 4..) => HeapId::parse(&mut fields).map(Self::Virtual),
            _ => Err(fields.damaged("it is of no known class")),
        }
    }

    /// Versions 1 and 2.
    fn parse_old(mut fields: Fields<'_>) -> Result<Self> {
        let size_count = fields.size(1)?;
        let class = fields.u8()?;
        fields.skip(5)?;
        match class {
            COMPACT => {
                fields.skip(4 * size_count)?;
                let len = fields.size(4)?;
                Ok(Self::Compact(fields.bytes(len)?.to_vec()))
            }
            CONTIGUOUS => Ok(Self::Contiguous {
                address: fields.optional_address()?,
                size: None,
            }),
            CHUNKED => {
                let address = fields.optional_address()?;
                let layout = ChunkLayout::parse_sizes(&mut fields, size_count, 4)?;
                Ok(Self::Chunked(ChunkLayout { address, ..layout }))
            }
            _ => Err(fields.damaged("it is of no known class")),
        }
    }
}

impl ChunkLayout {
    /// Reads the length of each axis, and then the size of an element.
    fn parse_sizes(fields: &mut Fields<'_>, count: usize, width: usize) -> Result<Self> {
        let mut shape = Vec::new();
        for _ in 1..count {
            shape.push(fields.size(width)?);
        }
        Ok(Self {
            shape,
            element_size: fields.size(width)?,
            index_type: IndexType::BTree1,
            address: None,
            has_unfiltered_edges: false,
        })
    }

    /// Versions 4 and 5. They differ only in how wide an index stores the size of a chunk.
    fn parse_with_index(mut fields: Fields<'_>) -> Result<Self> {
        let flags = fields.u8()?;
        let size_count = fields.size(1)?;
        let size_width = fields.size(1)?;
        let layout = Self::parse_sizes(&mut fields, size_count, size_width)?;

        // The settings that are passed over here are in the header of the index too.
        let (index_type, settings_bytes) = match fields.u8()? {
            1 if flags & SINGLE_CHUNK_IS_FILTERED != 0 => {
                let width = fields.widths.length;
                let chunk = FilteredChunk::parse(&mut fields, width)?;
                (IndexType::Single(Some(chunk)), 0)
            }
            1 => (IndexType::Single(None), 0),
            2 => (IndexType::Implicit, 0),
            3 => (IndexType::FixedArray, 1),
            4 => (IndexType::ExtensibleArray, 5),
            5 => (IndexType::BTree2, 6),
            _ => return Err(fields.damaged("its index is of no known type")),
        };
        fields.skip(settings_bytes)?;
        Ok(Self {
            index_type,
            address: fields.optional_address()?,
            has_unfiltered_edges: flags & HAS_UNFILTERED_EDGES != 0,
            ..layout
        })
    }
}
