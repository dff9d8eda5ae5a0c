//! The extensible array, which indexes the chunks of a dataset that can grow along one axis
//! (section VII.D).
//!
//! Its index block holds the first few entries. The others are in data blocks, which come in
//! groups, and each group holds twice as many entries as the one before. The index block points to
//! the data blocks of the first groups. Each later group has a "secondary block" that does so.

use std::ops::Range;

use super::checksum;
use super::fixed_array::{Pages, Stretch, check_block_prefix, is_page_written};
use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::fields::damaged;
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "an extensible array";
/// libhdf5 uses 32. With no more than this, none of the sizes below can overflow.
const MAX_INDEX_BITS: u32 = 48;

pub(in crate::parse) struct ExtensibleArray {
    address: Address,
    pub entry_bytes: usize,
    /// The width of a block's field for its first index.
    offset_bytes: usize,
    /// The number of entries in the index block.
    inline_len: u64,
    min_block_len: u64,
    page_len: u64,
    group_count: u32,
    /// The number of groups that have no secondary block.
    direct_groups: u32,
    /// No entry has been written from this index on.
    written_len: u64,
    index_block: Option<Address>,
}

/// One group of data blocks.
struct Group {
    number: u32,
    first_index: u64,
    block_count: u64,
    block_len: u64,
}

impl Group {
    fn indexes_of(&self, blocks: Range<u64>) -> Range<u64> {
        let start = self.first_index + blocks.start * self.block_len;
        start..self.first_index + blocks.end * self.block_len
    }
}

/// The number of data blocks in a group. It doubles with every second group.
fn block_count(group: u32) -> u64 {
    1 << (group / 2)
}

impl ExtensibleArray {
    pub(in crate::parse) fn read(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        let widths = metadata.widths();
        let header_bytes = 12 + 6 * widths.length + widths.address;
        let header = metadata.read_checked(address, header_bytes, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"EAHD")?;
        fields.version(0..=0)?;
        let _client = fields.u8()?;
        let entry_bytes = fields.size(1)?;
        let index_bits = u32::from(fields.u8()?);
        let inline_len = fields.u8()?;
        let min_block_len = fields.u8()?;
        let min_block_count = fields.u8()?;
        let page_bits = u32::from(fields.u8()?);
        // The numbers and the sizes of its blocks.
        fields.skip(4 * widths.length)?;
        let written_len = fields.length()?;
        let _allocated_len = fields.length()?;

        let is_possible = entry_bytes > 0
            && min_block_len.is_power_of_two()
            && min_block_count.is_power_of_two()
            && (min_block_len.ilog2()..=MAX_INDEX_BITS).contains(&index_bits)
            && page_bits <= index_bits;
        if !is_possible {
            return Err(fields.damaged("its sizes are not possible"));
        }
        Ok(Self {
            address,
            entry_bytes,
            offset_bytes: index_bits.div_ceil(8) as usize,
            inline_len: inline_len.into(),
            min_block_len: min_block_len.into(),
            page_len: 1 << page_bits,
            group_count: 1 + index_bits - min_block_len.ilog2(),
            direct_groups: 2 * min_block_count.ilog2(),
            written_len,
            index_block: fields.optional_address()?,
        })
    }

    /// The entries that are stored together with the one at `index`.
    pub(in crate::parse) fn stretch(&self, metadata: Metadata<'_>, index: u64) -> Result<Stretch> {
        let Some(address) = self.index_block.filter(|_| index < self.written_len) else {
            return Ok(Stretch::unwritten(index..u64::MAX));
        };
        let address_bytes = metadata.widths().address;
        let blocks_before = |group: u32| (0..group).map(block_count).sum::<u64>();
        let direct_blocks = blocks_before(self.direct_groups);
        let secondary_blocks = self.group_count.saturating_sub(self.direct_groups);

        let prefix_bytes = 6 + address_bytes;
        let inline_bytes = self.inline_len as usize * self.entry_bytes;
        let pointer_bytes = (direct_blocks as usize + secondary_blocks as usize) * address_bytes;
        let len = prefix_bytes + inline_bytes + pointer_bytes;
        let index_block = metadata.checked_block(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&index_block, STRUCTURE);
        check_block_prefix(&mut fields, b"EAIB", self.address)?;
        if index < self.inline_len {
            return Ok(Stretch {
                indexes: 0..self.inline_len,
                stored: Some((index_block, prefix_bytes)),
            });
        }

        let group = self.group_of(index)?;
        let block = (index - group.first_index) / group.block_len;
        fields.skip(inline_bytes)?;
        if group.number < self.direct_groups {
            fields.skip((blocks_before(group.number) + block) as usize * address_bytes)?;
            let indexes = group.indexes_of(block..block + 1);
            return self.data_block(metadata, fields.optional_address()?, indexes);
        }
        let position = direct_blocks + u64::from(group.number - self.direct_groups);
        fields.skip(position as usize * address_bytes)?;
        match fields.optional_address()? {
            Some(address) => self.through_secondary_block(metadata, address, &group, index),
            None => Ok(Stretch::unwritten(group.indexes_of(0..group.block_count))),
        }
    }

    fn group_of(&self, index: u64) -> Result<Group> {
        let small_blocks_before = (index - self.inline_len) / self.min_block_len;
        let number = small_blocks_before.saturating_add(1).ilog2();
        if number >= self.group_count {
            return Err(damaged(STRUCTURE, "it is too short for its dataset"));
        }
        Ok(Group {
            number,
            first_index: self.inline_len + ((1 << number) - 1) * self.min_block_len,
            block_count: block_count(number),
            block_len: self.min_block_len << number.div_ceil(2),
        })
    }

    /// The size of what a secondary block and a data block start with.
    fn prefix_bytes(&self, metadata: Metadata<'_>) -> usize {
        6 + metadata.widths().address + self.offset_bytes
    }

    fn through_secondary_block(
        &self,
        metadata: Metadata<'_>,
        address: Address,
        group: &Group,
        index: u64,
    ) -> Result<Stretch> {
        // A data block that is longer than a page is cut into pages, each of which has a bit here.
        let mut pages_per_block = 0;
        if group.block_len > self.page_len {
            pages_per_block = group.block_len / self.page_len;
        }
        let address_bytes = metadata.widths().address;
        let bitmap_bytes = group.block_count * pages_per_block.div_ceil(8);
        let pointer_bytes = group.block_count * address_bytes as u64;
        let len = size::checked(self.prefix_bytes(metadata) as u64 + bitmap_bytes + pointer_bytes)?;
        let secondary_block = metadata.checked_block(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&secondary_block, STRUCTURE);
        check_block_prefix(&mut fields, b"EASB", self.address)?;
        fields.skip(self.offset_bytes)?;
        let bitmap = metadata.fields(fields.bytes(size::clamped(bitmap_bytes))?, STRUCTURE);

        let block = (index - group.first_index) / group.block_len;
        let block_indexes = group.indexes_of(block..block + 1);
        fields.skip(block as usize * address_bytes)?;
        let block_address = match fields.optional_address()? {
            Some(address) if pages_per_block > 0 => address,
            address => return self.data_block(metadata, address, block_indexes),
        };

        let page = (index - block_indexes.start) / self.page_len;
        let start = block_indexes.start + page * self.page_len;
        let indexes = start..start + self.page_len;
        if !is_page_written(bitmap, block * pages_per_block + page)? {
            return Ok(Stretch::unwritten(indexes));
        }
        // Such a block is only its prefix, and its pages follow it.
        let prefix =
            metadata.checked_block(block_address, self.prefix_bytes(metadata), STRUCTURE)?;
        check_block_prefix(
            &mut metadata.fields(&prefix, STRUCTURE),
            b"EADB",
            self.address,
        )?;
        let pages = Pages {
            first: block_address + (prefix.len() + checksum::BYTES) as u64,
            page_len: self.page_len,
            entry_bytes: self.entry_bytes,
        };
        pages.read(metadata, page, indexes, STRUCTURE)
    }

    fn data_block(
        &self,
        metadata: Metadata<'_>,
        address: Option<Address>,
        indexes: Range<u64>,
    ) -> Result<Stretch> {
        let Some(address) = address else {
            return Ok(Stretch::unwritten(indexes));
        };
        let prefix_bytes = self.prefix_bytes(metadata);
        let content_bytes = (indexes.end - indexes.start) * self.entry_bytes as u64;
        let len = size::checked(prefix_bytes as u64 + content_bytes)?;
        let block = metadata.checked_block(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&block, STRUCTURE);
        check_block_prefix(&mut fields, b"EADB", self.address)?;
        Ok(Stretch {
            indexes,
            stored: Some((block, prefix_bytes)),
        })
    }
}
