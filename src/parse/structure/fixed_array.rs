//! The fixed array, which indexes the chunks of a dataset with a maximum size (section VII.C).

use std::ops::Range;
use std::sync::Arc;

use super::checksum;
use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::fields::{Fields, damaged};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a fixed array";

/// Neighbouring entries of a fixed or an extensible array.
pub(in crate::parse) struct Stretch {
    pub indexes: Range<u64>,
    /// A block, and where the entries start in it. It is `None` if none of them has been written.
    pub stored: Option<(Arc<Vec<u8>>, usize)>,
}

impl Stretch {
    pub(super) fn unwritten(indexes: Range<u64>) -> Self {
        Self {
            indexes,
            stored: None,
        }
    }
}

pub(in crate::parse) struct FixedArray {
    address: Address,
    pub entry_bytes: usize,
    page_len: u64,
    len: u64,
    data_block: Option<Address>,
}

impl FixedArray {
    pub(in crate::parse) fn read(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        let widths = metadata.widths();
        let header_bytes = 8 + widths.length + widths.address;
        let header = metadata.read_checked(address, header_bytes, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"FAHD")?;
        fields.version(0..=0)?;
        let _client = fields.u8()?;
        let entry_bytes = fields.size(1)?;
        let page_bits = fields.u8()?;
        let len = fields.length()?;
        if entry_bytes == 0 || page_bits > 32 {
            return Err(fields.damaged("its sizes are not possible"));
        }
        Ok(Self {
            address,
            entry_bytes,
            page_len: 1 << page_bits,
            len,
            data_block: fields.optional_address()?,
        })
    }

    /// The entries that are stored together with the one at `index`.
    pub(in crate::parse) fn stretch(&self, metadata: Metadata<'_>, index: u64) -> Result<Stretch> {
        if index >= self.len {
            return Err(damaged(STRUCTURE, "it is too short for its dataset"));
        }
        let Some(address) = self.data_block else {
            return Ok(Stretch::unwritten(0..self.len));
        };

        // The data block holds the entries if they are few. Otherwise it has a bit for each page
        // that follows it.
        let is_paged = self.len > self.page_len;
        let content_bytes = if is_paged {
            self.len.div_ceil(self.page_len).div_ceil(8)
        } else {
            self.len * self.entry_bytes as u64
        };
        let prefix_bytes = 6 + metadata.widths().address;
        let len = size::checked(prefix_bytes as u64 + content_bytes)?;
        let block = metadata.checked_block(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&block, STRUCTURE);
        check_block_prefix(&mut fields, b"FADB", self.address)?;
        if !is_paged {
            return Ok(Stretch {
                indexes: 0..self.len,
                stored: Some((block, prefix_bytes)),
            });
        }

        let page = index / self.page_len;
        let start = page * self.page_len;
        let indexes = start..self.len.min(start.saturating_add(self.page_len));
        if !is_page_written(fields, page)? {
            return Ok(Stretch::unwritten(indexes));
        }
        let pages = Pages {
            first: address + (block.len() + checksum::BYTES) as u64,
            page_len: self.page_len,
            entry_bytes: self.entry_bytes,
        };
        pages.read(metadata, page, indexes, STRUCTURE)
    }
}

/// The pages that follow a data block of either kind of array. Each is entries and a checksum.
pub(super) struct Pages {
    pub first: Address,
    pub page_len: u64,
    pub entry_bytes: usize,
}

impl Pages {
    /// Reads the page that holds the entries of `indexes`.
    pub(super) fn read(
        &self,
        metadata: Metadata<'_>,
        page: u64,
        indexes: Range<u64>,
        structure: &str,
    ) -> Result<Stretch> {
        let page_bytes = self.page_len * self.entry_bytes as u64 + checksum::BYTES as u64;
        let address = self.first.saturating_add(page.saturating_mul(page_bytes));
        let len = size::checked((indexes.end - indexes.start) * self.entry_bytes as u64)?;
        let entries = metadata.checked_block(address, len, structure)?;
        Ok(Stretch {
            indexes,
            stored: Some((entries, 0)),
        })
    }
}

/// Passes what each block of either kind of array starts with.
pub(super) fn check_block_prefix(
    fields: &mut Fields<'_>,
    signature: &[u8; 4],
    header: Address,
) -> Result<()> {
    fields.signature(signature)?;
    fields.version(0..=0)?;
    let _client = fields.u8()?;
    if fields.address()? != header {
        return Err(fields.damaged("a block belongs to another array"));
    }
    Ok(())
}

/// Looks a page up in a bitmap, whose first bit is the highest of its first byte.
pub(super) fn is_page_written(mut bitmap: Fields<'_>, page: u64) -> Result<bool> {
    bitmap.skip(size::clamped(page / 8))?;
    Ok(bitmap.u8()? & (0x80 >> (page % 8)) != 0)
}
