//! Finding the columns of logs that a repack stores as if they had been saved whole.
//!
//! What grows row by row lies in chunks, and only an array in one piece can be mapped. The next append
//! copies such a dataset into one that can grow, but only in our own layout.

use std::collections::HashSet;

use crate::base::codec::{Compression, Filter};
use crate::base::error::Result;
use crate::format::{names, text_attribute, version};
use crate::parse::{Address, CreationOrder, Dataset, Object, ObjectKind, PointerKind, Target};

/// Rows that a column lacks take space once it is in one piece. It may then be at most so many times
/// as large as the whole original.
const MAX_COLUMN_GROWTH: u64 = 8;

/// The uncompressed datasets of numbers in a file's logs. `compression` is that of the copy, if it has its own.
pub(super) fn columns_of_logs(
    root: &Object,
    compression: Option<Compression>,
) -> Result<HashSet<Address>> {
    let mut found = HashSet::new();
    if compression.is_some_and(|compression| compression != Compression::None) {
        return Ok(found);
    }
    let mut seen = HashSet::new();
    let mut referenced = HashSet::new();
    let mut unvisited = vec![(root.address(), false)];
    while let Some((address, is_inside_ours)) = unvisited.pop() {
        if !seen.insert(address) {
            continue;
        }
        let object = root.relative(address)?;
        let is_ours = is_inside_ours || says_it_is_ours(&object);
        for link in object.links()? {
            if let Target::Hard(member) = link.target {
                unvisited.push((member, is_ours));
            }
        }
        referenced.extend(object.pointers(PointerKind::Object)?.objects);
        if is_ours && object.kind() == ObjectKind::Dataset {
            let column = Dataset::without_sources(object, None)?;
            if can_be_joined(&column, compression) {
                found.insert(address);
            }
        }
    }
    // A reference would not follow the dataset to its copy.
    Ok(&found - &referenced)
}

/// Any HDF5 file can be copied, so a marker that we do not understand is no error.
fn says_it_is_ours(object: &Object) -> bool {
    let marker = if object.is_root() {
        names::FILETYPE
    } else {
        names::INNER_FILETYPE
    };
    match text_attribute(object, marker) {
        Ok(Some(filetype)) => version::is_ours(&filetype).unwrap_or(false),
        _ => false,
    }
}

fn can_be_joined(column: &Dataset, compression: Option<Compression>) -> bool {
    let is_dropped = |filter: &Filter| compression.is_some() && filter.id != Filter::FLETCHER32;
    let max_bytes = MAX_COLUMN_GROWTH.saturating_mul(column.object.file().size());
    let grows_by_rows = column.chunk().is_some() && column.extent.max[0].is_none();
    // An append would put the new sequence under one of the names only.
    let has_one_name = column.object.link_count().is_ok_and(|count| count == 1);
    let has_numbers = column.is_plain() && column.extent.len() > 0;
    // Another tool may have added it to our file. h5py tracks no order of attributes, or indexes it too.
    let is_made_by_us = column.object.attribute_order() == CreationOrder::Tracked;
    grows_by_rows
        && is_made_by_us
        && has_numbers
        && has_one_name
        && column.filters().iter().all(is_dropped)
        && (column.data_bytes() <= max_bytes || column.is_wholly_stored().unwrap_or(false))
}
