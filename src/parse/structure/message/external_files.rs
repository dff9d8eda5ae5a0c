//! The external data files message: the plain files that hold a dataset (section IV.A.2.h).

use crate::base::error::Result;
use crate::parse::Name;
use crate::parse::fields::all_ones;
use crate::parse::metadata::Metadata;
use crate::parse::structure::local_heap::LocalHeap;

/// A stretch of a plain file that holds part of a dataset.
pub(crate) struct Segment {
    pub file: Name,
    pub offset: u64,
    /// It is `u64::MAX` if the stretch has no end.
    pub len: u64,
}

pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Vec<Segment>> {
    let mut fields = metadata.fields(message, "a list of external files");
    fields.version(1..=1)?;
    // Reserved bytes, and the number of slots that there is room for.
    fields.skip(5)?;
    let count = fields.u16()?;
    let names = LocalHeap::read(metadata, fields.address()?)?;

    let mut segments = Vec::new();
    for _ in 0..count {
        let file = names.string(metadata, fields.length()?)?;
        metadata.operation.budget.spend(file.len(), 1)?;
        let offset = fields.length()?;
        let mut len = fields.length()?;
        if len == all_ones(fields.widths.length) {
            len = u64::MAX;
        }
        segments.push(Segment {
            file: Name::new(&file),
            offset,
            len,
        });
    }
    Ok(segments)
}
