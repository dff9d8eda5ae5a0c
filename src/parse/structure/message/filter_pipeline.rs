//! The filter pipeline message: what has been done to each chunk (section IV.A.2.l).

use crate::base::codec::Filter;
use crate::base::error::Result;
use crate::parse::fields::{Fields, until_nul};
use crate::parse::metadata::Metadata;

/// A chunk has one bit for each filter that was skipped.
const MAX_FILTERS: u32 = u32::BITS;
const IS_OPTIONAL: u16 = 0x01;

/// The filters in the order that they were applied.
pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Vec<Filter>> {
    let mut fields = metadata.fields(message, "a list of filters");
    let version = fields.version(1..=2)?;
    let count = u32::from(fields.u8()?);
    if count > MAX_FILTERS {
        return Err(fields.damaged(format_args!("it has {count} entries")));
    }
    if version == 1 {
        fields.skip(6)?;
    }
    (0..count)
        .map(|_| parse_filter(&mut fields, version))
        .collect()
}

fn parse_filter(fields: &mut Fields<'_>, version: u8) -> Result<Filter> {
    let id = i32::from(fields.u16()?);
    let mut name_bytes = 0;
    // Version 2 stores no names for HDF5's own filters.
    if version == 1 || id >= Filter::FIRST_FOREIGN_ID {
        name_bytes = fields.size(2)?;
    }
    let flags = fields.u16()?;
    let parameter_count = fields.size(2)?;
    let name = String::from_utf8_lossy(until_nul(fields.bytes(name_bytes)?));
    let mut parameters = Vec::new();
    for _ in 0..parameter_count {
        parameters.push(fields.u32()?);
    }
    // Version 1 pads each filter to a multiple of eight bytes.
    if version == 1 && parameter_count % 2 == 1 {
        fields.skip(4)?;
    }
    Ok(Filter {
        id,
        name: Filter::name_of(id, &name),
        parameters,
        is_optional: flags & IS_OPTIONAL != 0,
    })
}
