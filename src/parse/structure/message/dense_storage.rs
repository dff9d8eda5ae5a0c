//! The link info and attribute info messages (sections IV.A.2.c and v).
//!
//! An object with many links or attributes keeps their messages in a fractal heap, and indexes them
//! with a B-tree by the hashes of their names. The specification calls that "dense" storage.

use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::metadata::Metadata;
use crate::parse::structure::btree2::{BTree2, RecordType};
use crate::parse::structure::fractal_heap::FractalHeap;
use crate::parse::structure::object_header::CreationOrder;

const TRACKS_ORDER: u8 = 0x01;
const INDEXES_ORDER: u8 = 0x02;

/// What both messages say.
pub(in crate::parse) struct StorageInfo {
    pub order: CreationOrder,
    record_type: RecordType,
    /// Both are `None` while the messages are in the object's header.
    heap: Option<Address>,
    name_index: Option<Address>,
}

pub(in crate::parse) struct DenseStorage {
    pub heap: FractalHeap,
    pub name_index: BTree2,
}

impl StorageInfo {
    pub(in crate::parse) fn of_links(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        Self::parse(metadata, message, RecordType::LinkName, 8)
    }

    pub(in crate::parse) fn of_attributes(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        Self::parse(metadata, message, RecordType::AttributeName, 2)
    }

    fn parse(
        metadata: Metadata<'_>,
        message: &[u8],
        record_type: RecordType,
        creation_index_bytes: usize,
    ) -> Result<Self> {
        let mut fields = metadata.fields(message, "an object's list of names");
        fields.version(0..=0)?;
        let flags = fields.u8()?;
        if flags & TRACKS_ORDER != 0 {
            fields.skip(creation_index_bytes)?;
        }
        let heap = fields.optional_address()?;
        let name_index = match heap {
            Some(_) => Some(fields.address()?),
            None => None,
        };
        Ok(Self {
            order: CreationOrder::new(flags & TRACKS_ORDER != 0, flags & INDEXES_ORDER != 0),
            record_type,
            heap,
            name_index,
        })
    }

    /// It is `None` if the messages are in the object's header.
    pub(in crate::parse) fn open_dense(
        &self,
        metadata: Metadata<'_>,
    ) -> Result<Option<DenseStorage>> {
        let (Some(heap), Some(name_index)) = (self.heap, self.name_index) else {
            return Ok(None);
        };
        Ok(Some(DenseStorage {
            heap: FractalHeap::read(metadata, heap)?,
            name_index: BTree2::read(metadata, name_index, self.record_type)?,
        }))
    }
}
