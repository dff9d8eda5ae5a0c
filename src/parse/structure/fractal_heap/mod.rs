//! The fractal heap, which holds the links and the attributes of large objects (section III.G).
//!
//! Its space is a "doubling table". Each row has the same number of blocks. The blocks of the first
//! two rows have the starting size, and those of each further row are twice as large. Small blocks
//! are "direct" and hold objects. Larger ones are "indirect", and are such a table again.

#[cfg(saving)]
mod leftovers;

use std::sync::Arc;

use super::btree2::{BTree2, RecordType};
use super::checksum;
use super::message::filter_pipeline;
use super::message::layout::FilteredChunk;
use crate::base::codec::{Codec, Filter};
use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::fields::{Fields, bytes_for, damaged};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a fractal heap";
const HAS_BLOCK_CHECKSUMS: u8 = 0x02;

/// The types of object, which the first byte of an ID tells.
const MANAGED: u8 = 0;
const HUGE: u8 = 1;
const TINY: u8 = 2;
/// In a longer ID, the length of a tiny object takes a second byte.
const MAX_SHORT_TINY_ID_BYTES: usize = 18;

pub(in crate::parse) struct FractalHeap {
    address: Address,
    id_bytes: usize,
    has_block_checksums: bool,
    huge_objects: Option<Address>,
    free_space: Option<Address>,
    /// The widths of an object's offset and length in an ID.
    offset_bytes: usize,
    length_bytes: usize,
    table: DoublingTable,
    root: Option<StoredBlock>,
    /// It is 0 if the root is a direct block.
    root_rows: u32,
    filters: Vec<Filter>,
}

/// All sizes in the table are powers of two, and these are the exponents.
struct DoublingTable {
    width_bits: u32,
    start_block_bits: u32,
    max_direct_block_bits: u32,
}

/// Where a block or a huge object is.
#[derive(Clone, Copy)]
struct StoredBlock {
    address: Address,
    /// It is `None` in a heap without filters.
    filtered: Option<FilteredChunk>,
}

/// A block that holds objects.
struct DirectBlock {
    block: StoredBlock,
    /// The offset in the heap at which it starts.
    start: u64,
    len: usize,
}

/// The block of a table that holds some offset.
struct Slot {
    row: u32,
    column: u64,
    /// The offset at which the block starts.
    start: u64,
}

impl DoublingTable {
    fn block_bits(&self, row: u32) -> u32 {
        self.start_block_bits + row.saturating_sub(1)
    }

    fn direct_rows(&self) -> u32 {
        self.max_direct_block_bits - self.start_block_bits + 2
    }

    /// The rows that a block of this row has itself: none if it is direct, and else as many as make
    /// up its size. Those are fewer than its parent has, so every descent ends.
    fn rows_of_block(&self, row: u32) -> Option<u32> {
        if row < self.direct_rows() {
            return Some(0);
        }
        row.checked_sub(self.width_bits).filter(|&rows| rows > 0)
    }

    fn slot(&self, offset: u64) -> Slot {
        // Each row but the first starts at an offset that is as large as the row itself.
        let first_rows = offset >> (self.width_bits + self.start_block_bits);
        let row = u64::BITS - first_rows.leading_zeros();
        let block_bits = self.block_bits(row);
        let blocks_before = offset >> block_bits;
        Slot {
            row,
            column: blocks_before % (1 << self.width_bits),
            start: blocks_before << block_bits,
        }
    }
}

impl FractalHeap {
    pub(in crate::parse) fn read(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        let widths = metadata.widths();
        let start = metadata.read(address, 9, STRUCTURE)?;
        let mut fields = metadata.fields(&start, STRUCTURE);
        fields.signature(b"FRHP")?;
        fields.version(0..=0)?;
        let id_bytes = fields.size(2)?;
        let pipeline_bytes = fields.size(2)?;

        let mut len = 22 + 12 * widths.length + 3 * widths.address;
        if pipeline_bytes > 0 {
            len += widths.length + 4 + pipeline_bytes;
        }
        let header = metadata.read_checked(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&header[start.len()..], STRUCTURE);
        let flags = fields.u8()?;
        let max_managed_bytes = fields.u32()?;
        let _next_huge_id = fields.length()?;
        let huge_objects = fields.optional_address()?;
        let _free_bytes = fields.length()?;
        let free_space = fields.optional_address()?;
        // Statistics, which only a writer needs.
        fields.skip(8 * widths.length)?;

        let table = DoublingTable {
            width_bits: exponent(fields.u16()?.into())?,
            start_block_bits: exponent(fields.length()?)?,
            max_direct_block_bits: exponent(fields.length()?)?,
        };
        if table.start_block_bits > table.max_direct_block_bits {
            return Err(fields.damaged("its blocks start larger than they may be"));
        }
        let offset_bits = fields.size(2)?;
        let _starting_rows = fields.u16()?;
        let root = fields.optional_address()?;
        let root_rows = fields.u16()?.into();
        let mut filtered = None;
        let mut filters = Vec::new();
        if pipeline_bytes > 0 {
            filtered = Some(FilteredChunk::parse(&mut fields, widths.length)?);
            filters = filter_pipeline::parse(metadata, fields.rest())?;
        }

        let max_block_length_bytes = table.max_direct_block_bits.div_ceil(8) as usize;
        Ok(Self {
            address,
            id_bytes,
            has_block_checksums: flags & HAS_BLOCK_CHECKSUMS != 0,
            huge_objects,
            free_space,
            offset_bytes: offset_bits.div_ceil(8),
            length_bytes: max_block_length_bytes.min(bytes_for(max_managed_bytes.into())),
            table,
            root: root.map(|address| StoredBlock { address, filtered }),
            root_rows,
            filters,
        })
    }

    /// The most that all objects of a sound heap can take together.
    pub(in crate::parse) fn max_content_bytes(&self, metadata: Metadata<'_>) -> u64 {
        if self.filters.is_empty() {
            return metadata.file.size();
        }
        metadata.operation.budget.max_bytes()
    }

    /// Shows `look` the object that has this ID.
    pub(in crate::parse) fn with_object<T>(
        &self,
        metadata: Metadata<'_>,
        id: &[u8],
        look: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut id = metadata.fields(id, STRUCTURE);
        let first_byte = id.u8()?;
        // The two highest bits are a version, and are zero.
        match first_byte >> 4 {
            MANAGED => {
                let offset = id.number(self.offset_bytes)?;
                let len = id.size(self.length_bytes)?;
                metadata.count_work(len)?;
                let place = self.place_of(metadata, offset)?;
                let block = self.direct_block(metadata, &place)?;
                let mut fields = metadata.fields(&block, STRUCTURE);
                fields.skip(size::clamped(offset - place.start))?;
                look(fields.bytes(len)?)
            }
            HUGE => look(&self.huge_object(metadata, id)?),
            TINY => {
                let mut len = usize::from(first_byte & 0x0f);
                if self.id_bytes > MAX_SHORT_TINY_ID_BYTES {
                    len = len << 8 | id.size(1)?;
                }
                look(id.bytes(len + 1)?)
            }
            _ => Err(id.damaged("an ID is of no known type")),
        }
    }

    /// The direct block that holds an offset.
    fn place_of(&self, metadata: Metadata<'_>, offset: u64) -> Result<DirectBlock> {
        let mut next = self.root;
        let mut rows = self.root_rows;
        let mut block_start = 0;
        let mut block_bits = self.table.start_block_bits;
        while let Some(block) = next {
            if rows == 0 {
                return Ok(DirectBlock {
                    block,
                    start: block_start,
                    len: 1 << block_bits,
                });
            }
            let slot = self.table.slot(offset - block_start);
            if slot.row >= rows {
                break;
            }
            next = self.child(metadata, block.address, block_start, rows, &slot)?;
            block_start += slot.start;
            block_bits = self.table.block_bits(slot.row);
            let Some(child_rows) = self.table.rows_of_block(slot.row) else {
                break;
            };
            rows = child_rows;
        }
        Err(damaged(STRUCTURE, "an object lies outside its blocks"))
    }

    /// The size of what every block starts with.
    fn prefix_bytes(&self, metadata: Metadata<'_>) -> usize {
        5 + metadata.widths().address + self.offset_bytes
    }

    fn check_prefix(&self, fields: &mut Fields<'_>, signature: &[u8; 4], start: u64) -> Result<()> {
        fields.signature(signature)?;
        fields.version(0..=0)?;
        if fields.address()? != self.address || fields.number(self.offset_bytes)? != start {
            return Err(fields.damaged("a block belongs elsewhere"));
        }
        Ok(())
    }

    /// The block in one slot of the indirect block at `address`.
    fn child(
        &self,
        metadata: Metadata<'_>,
        address: Address,
        start: u64,
        rows: u32,
        slot: &Slot,
    ) -> Result<Option<StoredBlock>> {
        let widths = metadata.widths();
        let direct_rows = self.table.direct_rows();
        let filter_bytes = if self.filters.is_empty() {
            0
        } else {
            widths.length + 4
        };
        let bytes_of_entries = |count: u64| {
            let direct_count = count.min(u64::from(direct_rows) << self.table.width_bits);
            count * widths.address as u64 + direct_count * filter_bytes as u64
        };

        let entry_count = u64::from(rows) << self.table.width_bits;
        let len =
            size::checked(self.prefix_bytes(metadata) as u64 + bytes_of_entries(entry_count))?;
        let block = metadata.checked_block(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&block, STRUCTURE);
        self.check_prefix(&mut fields, b"FHIB", start)?;
        let position = (u64::from(slot.row) << self.table.width_bits) + slot.column;
        fields.skip(size::clamped(bytes_of_entries(position)))?;

        let child = fields.optional_address()?;
        let mut filtered = None;
        if filter_bytes > 0 && slot.row < direct_rows {
            filtered = Some(FilteredChunk::parse(&mut fields, widths.length)?);
        }
        Ok(child.map(|address| StoredBlock { address, filtered }))
    }

    /// The bytes of a direct block, with zeros in place of its checksum.
    fn direct_block(&self, metadata: Metadata<'_>, place: &DirectBlock) -> Result<Arc<Vec<u8>>> {
        let DirectBlock { block, start, len } = *place;
        metadata.block(block.address, len, || {
            let mut bytes = self.read_block(metadata, block, len)?;
            let mut fields = metadata.fields(&bytes, STRUCTURE);
            self.check_prefix(&mut fields, b"FHDB", start)?;
            if self.has_block_checksums {
                // The checksum is that of the whole block, with zeros in its own place.
                let stored = fields.u32()?;
                bytes[self.prefix_bytes(metadata)..][..checksum::BYTES].fill(0);
                checksum::verify_apart(&bytes, stored, STRUCTURE)?;
            }
            Ok(bytes)
        })
    }

    /// The `len` bytes of a direct block or a huge object, with any filters undone.
    fn read_block(
        &self,
        metadata: Metadata<'_>,
        block: StoredBlock,
        len: usize,
    ) -> Result<Vec<u8>> {
        let Some(filtered) = block.filtered else {
            return metadata.read(block.address, len, STRUCTURE);
        };
        metadata.operation.budget.afford(len, 1)?;
        metadata.count_work(len)?;
        let mut codec = Codec::default();
        codec.chunk = metadata.read(block.address, filtered.stored_bytes, STRUCTURE)?;
        let skipped = filtered.skipped_filters;
        codec.decode(&self.filters, skipped, 1, len, metadata.operation)?;
        if codec.chunk.len() != len {
            return Err(damaged(
                STRUCTURE,
                "a block has another size than it should",
            ));
        }
        Ok(codec.chunk)
    }

    /// An object that is too large for a block. A long ID says where it is, and else a tree does.
    fn huge_object(&self, metadata: Metadata<'_>, mut id: Fields<'_>) -> Result<Vec<u8>> {
        let widths = metadata.widths();
        let mut location_bytes = widths.address + widths.length;
        let mut record_type = RecordType::HugeObject;
        if !self.filters.is_empty() {
            location_bytes += 4 + widths.length;
            record_type = RecordType::FilteredHugeObject;
        }
        if location_bytes < self.id_bytes {
            return self.read_huge_object(metadata, id);
        }

        let number = id.number(self.id_bytes.saturating_sub(1).min(8))?;
        let compare = |record: &[u8]| {
            let mut fields = metadata.fields(record, STRUCTURE);
            fields.skip(location_bytes)?;
            Ok(fields.length()?.cmp(&number))
        };
        if let Some(tree) = self.huge_objects
            && let Some(record) =
                BTree2::read(metadata, tree, record_type)?.find(metadata, compare)?
        {
            return self.read_huge_object(metadata, metadata.fields(&record, STRUCTURE));
        }
        Err(id.damaged("a huge object is missing"))
    }

    fn read_huge_object(
        &self,
        metadata: Metadata<'_>,
        mut location: Fields<'_>,
    ) -> Result<Vec<u8>> {
        let address = location.address()?;
        let mut filtered = None;
        if !self.filters.is_empty() {
            filtered = Some(FilteredChunk::parse(
                &mut location,
                metadata.widths().length,
            )?);
        }
        let len = location.size(location.widths.length)?;
        self.read_block(metadata, StoredBlock { address, filtered }, len)
    }
}

/// The exponent of one of the table's sizes.
fn exponent(size: u64) -> Result<u32> {
    if !size.is_power_of_two() || size > u32::MAX.into() {
        return Err(damaged(STRUCTURE, format_args!("it has a size of {size}")));
    }
    Ok(size.ilog2())
}
