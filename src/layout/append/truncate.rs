//! Taking rows off the end of a sequence that can grow.

use super::slot::{fixed_size, is_group_of_kind};
use crate::base::depth::with_stack;
use crate::base::error::{Result, bail};
use crate::format::GroupKind;
use crate::format::names::{self, Beside};
use crate::format::survey::count_at;
use crate::h5::{Editor, GrowingDataset};
use crate::parse::ObjectKind;

/// Cuts a sequence back to so many rows. It must have as many.
pub(crate) fn truncate(sequence: Editor, rows: usize) -> Result<()> {
    if sequence.has_attribute(names::ROWS)? {
        sequence.set_count_attribute(names::ROWS, rows as u64)?;
    }
    column(sequence, rows)
}

fn column(object: Editor, rows: usize) -> Result<()> {
    let parsed = object.parsed()?;
    if parsed.kind() != ObjectKind::Group {
        return dataset(object, rows);
    }
    if is_group_of_kind(&parsed, Some(GroupKind::List))? {
        return lists(&object, rows);
    }
    if !is_group_of_kind(&parsed, None)? && !is_group_of_kind(&parsed, Some(GroupKind::Sequence))? {
        return Err(fixed_size());
    }
    // Each field and each mask has a row for each record.
    for name in parsed.link_names()? {
        with_stack(|| column(member(&object, &name)?, rows))
            .map_err(|error| error.within(&name))?;
    }
    Ok(())
}

fn lists(group: &Editor, rows: usize) -> Result<()> {
    let offsets = member(group, names::OFFSETS)?;
    let items = count_at(&offsets.parsed_dataset()?, rows)?;
    dataset(offsets, rows + 1)?;
    // The items are no object while they are all `None`, and have a mask only once one is.
    for name in [names::ITEMS, &Beside::Some.of(names::ITEMS)] {
        if let Some(member) = group.member(name)? {
            with_stack(|| column(member, items))?;
        }
    }
    Ok(())
}

fn dataset(object: Editor, rows: usize) -> Result<()> {
    let mut growing = GrowingDataset::new(object)?;
    let stored = growing.as_dataset();
    if stored.chunk().is_none() {
        return Err(fixed_size());
    }
    let stored_rows = stored.extent.shape[0];
    if stored_rows < rows {
        bail!(
            Malformed,
            "the column has {stored_rows} rows, and should have {rows} at least"
        );
    }
    // libhdf5 encodes the last chunk again, with the rows that stay.
    growing.check_can_be_encoded()?;
    growing.resize(rows)?;
    growing.close()
}

fn member(group: &Editor, name: &str) -> Result<Editor> {
    match group.member(name)? {
        Some(member) => Ok(member),
        None => bail!(Malformed, "the column `{name}` is missing"),
    }
}
