//! A local heap, which holds the names of an old group's links (section III.D).

use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::fields::{damaged, until_nul};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a local heap";
/// Most names are shorter than this.
const FIRST_READ_BYTES: u64 = 64;

pub(in crate::parse) struct LocalHeap {
    data: Address,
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
        let _free_list = fields.length()?;
        let data = fields.address()?;
        metadata.check_range(data, data_bytes, STRUCTURE)?;
        Ok(Self { data, data_bytes })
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
