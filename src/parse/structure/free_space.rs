//! The free-space manager of a fractal heap (section III.H).

use std::ops::Range;

use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::fields::bytes_for;
use crate::parse::metadata::Metadata;
use crate::parse::structure::checksum;

const STRUCTURE: &str = "a free-space manager";

/// The type of a section that lies inside a direct block.
const SINGLE: u8 = 0;
/// The type of one that stands for whole blocks which do not exist yet.
const FIRST_ROW: u8 = 1;
/// Such a one says the offset of its indirect block, and then a row, a column and a count.
const ROW_NUMBERS_BYTES: usize = 6;

/// The free sections inside direct blocks, as ranges of offsets in the heap.
pub(super) fn in_direct_blocks(
    metadata: Metadata<'_>,
    address: Address,
    heap_offset_bytes: usize,
) -> Result<Vec<Range<u64>>> {
    let widths = metadata.widths();
    let len = 14 + 7 * widths.length + widths.address;
    let header = metadata.read_checked(address, len, STRUCTURE)?;
    let mut fields = metadata.fields(&header, STRUCTURE);
    fields.signature(b"FSHD")?;
    fields.version(0..=0)?;
    // Its client, its free bytes, and the count of all sections.
    fields.skip(1 + 2 * widths.length)?;
    let listed_count = fields.length()?;
    // The count of the unlisted sections and of the types, and when the list shrinks and grows.
    fields.skip(widths.length + 6)?;
    let offset_bytes = fields.size(2)?.div_ceil(8);
    let size_bytes = bytes_for(fields.length()?);
    let Some(list_address) = fields.optional_address()?.filter(|_| listed_count > 0) else {
        return Ok(Vec::new());
    };
    let list_len = fields.size(widths.length)?.saturating_sub(checksum::BYTES);

    let list = metadata.read_checked(list_address, list_len, STRUCTURE)?;
    let mut fields = metadata.fields(&list, STRUCTURE);
    fields.signature(b"FSSE")?;
    fields.version(0..=0)?;
    if fields.address()? != address {
        return Err(fields.damaged("its list belongs elsewhere"));
    }
    let mut sections = Vec::new();
    let mut seen = 0;
    // The sections come in sets of one size.
    while seen < listed_count {
        let count = fields.number(bytes_for(listed_count))?;
        let size = fields.number(size_bytes)?;
        for _ in 0..count {
            let start = fields.number(offset_bytes)?;
            match fields.u8()? {
                SINGLE => sections.push(start..start.saturating_add(size)),
                FIRST_ROW => fields.skip(heap_offset_bytes + ROW_NUMBERS_BYTES)?,
                _ => return Err(fields.damaged("a section is of no known type")),
            }
        }
        seen += count;
    }
    Ok(sections)
}
