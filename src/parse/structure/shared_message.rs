//! Messages that several objects share (the start of section IV.A.2), and the table of the heaps
//! that hold them (section III.I).

use super::fractal_heap::FractalHeap;
use super::message::MessageType;
use super::object_header::{ObjectHeader, is_shared};
use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::fields::damaged;
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a shared message";
const TABLE: &str = "the table of shared messages";
const IN_HEAP: u8 = 1;
const HEAP_ID_BYTES: usize = 8;

/// Where a shared message is.
pub(in crate::parse) enum Home<'a> {
    /// In the header of another object, as a named datatype is.
    Object(Address),
    /// In one of the file's heaps for shared messages, under this ID.
    Heap(&'a [u8]),
}

impl<'a> Home<'a> {
    pub(in crate::parse) fn parse(metadata: Metadata<'_>, pointer: &'a [u8]) -> Result<Self> {
        let mut fields = metadata.fields(pointer, STRUCTURE);
        let version = fields.version(1..=3)?;
        let kind = fields.u8()?;
        if version == 1 {
            // Reserved bytes, and the offset of a name that is not used.
            fields.skip(6 + fields.widths.length)?;
        } else if kind == IN_HEAP {
            return Ok(Self::Heap(fields.bytes(HEAP_ID_BYTES)?));
        }
        Ok(Self::Object(fields.address()?))
    }

    pub(in crate::parse) fn object(self) -> Option<Address> {
        match self {
            Self::Object(address) => Some(address),
            Self::Heap(_) => None,
        }
    }
}

/// The body of the message that `pointer` stands for.
pub(in crate::parse) fn fetch(
    metadata: Metadata<'_>,
    kind: MessageType,
    pointer: &[u8],
) -> Result<Vec<u8>> {
    let address = match Home::parse(metadata, pointer)? {
        Home::Heap(id) => return fetch_from_heap(metadata, kind, id),
        Home::Object(address) => address,
    };
    let header = ObjectHeader::read(metadata, address)?;
    match header.all(kind).next() {
        Some(message) if !is_shared(message.flags) => Ok(header.stored_body(message).to_vec()),
        _ => Err(damaged(STRUCTURE, "it is not where it is said to be")),
    }
}

pub(in crate::parse) fn fetch_from_heap(
    metadata: Metadata<'_>,
    kind: MessageType,
    id: &[u8],
) -> Result<Vec<u8>> {
    let heap = FractalHeap::read(metadata, heap_for(metadata, kind)?)?;
    heap.with_object(metadata, id, |body| Ok(body.to_vec()))
}

/// The address of the heap that holds the shared messages of one type.
fn heap_for(metadata: Metadata<'_>, mut kind: MessageType) -> Result<Address> {
    let Some(extension) = metadata.file.superblock.read_extension(metadata)? else {
        return Err(damaged(STRUCTURE, "the file has no table for it"));
    };
    // Section IV.A.2.p.
    let Some(message) = extension.all(MessageType::SharedMessageTable).next() else {
        return Err(damaged(STRUCTURE, "the file has no table for it"));
    };
    let mut fields = metadata.fields(extension.stored_body(message), TABLE);
    fields.version(0..=0)?;
    let address = fields.address()?;
    let index_count = fields.size(1)?;

    let index_bytes = 14 + 2 * fields.widths.address;
    let table = metadata.checked_block(address, 4 + index_count * index_bytes, TABLE)?;
    let mut fields = metadata.fields(&table, TABLE);
    fields.signature(b"SMTB")?;
    if kind == MessageType::OldFillValue {
        kind = MessageType::FillValue;
    }
    for _ in 0..index_count {
        fields.version(0..=0)?;
        let _index_type = fields.u8()?;
        let message_types = u32::from(fields.u16()?);
        // Three thresholds, the number of messages, and the index, which only a writer needs.
        fields.skip(10 + fields.widths.address)?;
        let heap = fields.optional_address()?;
        if message_types >> kind as u32 & 1 == 1
            && let Some(heap) = heap
        {
            return Ok(heap);
        }
    }
    Err(damaged(STRUCTURE, "the file has no heap for it"))
}
