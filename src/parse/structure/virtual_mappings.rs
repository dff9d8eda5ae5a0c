//! Where the parts of a virtual dataset come from. The list is an object of the global heap
//! (section III.F).

use std::sync::Arc;

use super::checksum;
use super::global_heap::{GlobalHeap, HeapId};
use super::selection::Selection;
use crate::base::error::Result;
use crate::parse::Name;
use crate::parse::fields::Fields;
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "the list of a virtual dataset's sources";

/// From version 1 on, a mapping can take a name from an earlier one.
const SHARES_FILE_NAME: u8 = 0x01;
const SHARES_DATASET_NAME: u8 = 0x02;
const IS_IN_SAME_FILE: u8 = 0x04;

/// The n-th element of `in_source` is the n-th element of `in_virtual`.
///
/// In both names, `%b` stands for the number of a block and `%%` for a percent sign.
pub(crate) struct StoredMapping {
    pub file: Arc<Name>,
    pub dataset: Arc<Name>,
    pub in_source: Selection,
    pub in_virtual: Selection,
}

impl StoredMapping {
    /// The name of the file that the virtual dataset itself is in.
    pub(in crate::parse) const SAME_FILE: &[u8] = b".";
}

pub(in crate::parse) fn read(metadata: Metadata<'_>, id: HeapId) -> Result<Vec<StoredMapping>> {
    let mut heap = GlobalHeap::new(metadata);
    let bytes = heap.object(id)?;
    metadata.count_work(bytes.len())?;
    checksum::verify(bytes, STRUCTURE)?;
    let mut fields = metadata.fields(bytes, STRUCTURE);
    let version = fields.version(0..=1)?;

    let mut mappings = Vec::new();
    for _ in 0..fields.length()? {
        let flags = if version == 0 { 0 } else { fields.u8()? };
        let file = if flags & IS_IN_SAME_FILE != 0 {
            Arc::new(Name::new(StoredMapping::SAME_FILE))
        } else if flags & SHARES_FILE_NAME != 0 {
            earlier(&mut fields, &mappings)?.file.clone()
        } else {
            Arc::new(Name::new(fields.c_string()?))
        };
        let dataset = if flags & SHARES_DATASET_NAME != 0 {
            earlier(&mut fields, &mappings)?.dataset.clone()
        } else {
            Arc::new(Name::new(fields.c_string()?))
        };
        mappings.push(StoredMapping {
            file,
            dataset,
            in_source: Selection::read(metadata, &mut fields)?,
            in_virtual: Selection::read(metadata, &mut fields)?,
        });
    }
    Ok(mappings)
}

fn earlier<'a>(
    fields: &mut Fields<'_>,
    mappings: &'a [StoredMapping],
) -> Result<&'a StoredMapping> {
    let position = fields.size(fields.widths.length)?;
    let mapping = mappings.get(position);
    mapping.ok_or_else(|| fields.damaged("a name is taken from a later source"))
}
