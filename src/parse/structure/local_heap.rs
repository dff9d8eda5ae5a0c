//! A local heap, which holds the names of an old group's links (section III.D).

use std::ops::Range;

use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
#[cfg(saving)]
use crate::parse::CleanBlock;
use crate::parse::fields::{damaged, until_nul};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a local heap";
/// Most names are shorter than this.
const FIRST_READ_BYTES: u64 = 64;
/// No block can start at this offset, so libhdf5 ends the list of free ones with it.
const NO_FREE_BLOCK: u64 = 1;

pub(in crate::parse) struct LocalHeap {
    address: Address,
    data: Address,
    /// The offset of the first free block, if it lies inside the data.
    first_free: u64,
    pub data_bytes: u64,
}

impl LocalHeap {
    pub(in crate::parse) fn read(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        let widths = metadata.widths();
        let bytes = metadata.read(address, 8 + 2 * widths.length + widths.address, STRUCTURE)?;
        let mut fields = metadata.fields(&bytes, STRUCTURE);
        fields.signature(b"HEAP")?;
        fields.version(0..=0)?;
        fields.skip(3)?;
        let data_bytes = fields.length()?;
        let first_free = fields.length()?;
        let data = fields.address()?;
        metadata.check_range(data, data_bytes, STRUCTURE)?;
        Ok(Self {
            address,
            data,
            first_free,
            data_bytes,
        })
    }

    pub(super) fn data_range(&self) -> Range<Address> {
        self.data..self.data + self.data_bytes
    }

    /// Its header, and its data with nothing but the list of free blocks and the strings at these
    /// offsets. That list is not enough to go by, since the room of a short name is not put on it.
    #[cfg(saving)]
    pub(super) fn clean(&self, metadata: Metadata<'_>, strings: &[u64]) -> Result<[CleanBlock; 2]> {
        let bytes = metadata.read(self.data, size::checked(self.data_bytes)?, STRUCTURE)?;
        let rest = |offset: u64| bytes.get(size::clamped(offset)..).unwrap_or_default();
        let mut used = Vec::new();
        for &offset in strings {
            used.push((offset as usize, until_nul(rest(offset)).len()));
        }
        // A free block starts with the offset of the next one and with its own size.
        let free_header_bytes = 2 * metadata.widths().length;
        let mut free = self.first_free;
        while free != NO_FREE_BLOCK && free < self.data_bytes {
            if used.len() > strings.len() + bytes.len() {
                return Err(damaged(STRUCTURE, "its free blocks lead in a circle"));
            }
            used.push((free as usize, free_header_bytes));
            free = metadata.fields(rest(free), STRUCTURE).length()?;
        }

        used.push((bytes.len(), 0));
        used.sort_unstable();
        let mut unused = Vec::new();
        let mut used_end = 0;
        for (start, len) in used {
            if used_end < start && start <= bytes.len() {
                unused.push(used_end..start);
            }
            used_end = used_end.max(start + len);
        }
        let header = CleanBlock {
            address: self.address,
            bytes: None,
        };
        Ok([header, CleanBlock::new(self.data, bytes, unused, |_| {})])
    }

    /// The string at an offset. Only it is read, because the heap of a large group is large.
    pub(in crate::parse) fn string(&self, metadata: Metadata<'_>, offset: u64) -> Result<Vec<u8>> {
        let available = self.data_bytes.saturating_sub(offset);
        let mut len = 0;
        while len < available {
            len = (4 * len).max(FIRST_READ_BYTES).min(available);
            let mut bytes = metadata.read(self.data + offset, size::checked(len)?, STRUCTURE)?;
            let string_len = until_nul(&bytes).len();
            if string_len < bytes.len() {
                bytes.truncate(string_len);
                return Ok(bytes);
            }
        }
        Err(damaged(STRUCTURE, "a name does not end inside it"))
    }
}
