//! Creating a dataset that can grow, and adding rows to one.

use super::slot::{Slot, another_type, fixed_size};
use super::undo::{Change, UndoLog};
use crate::base::element::{ByteFloat, Class, convert_exactly};
use crate::base::error::{Error, Result, bail};
use crate::h5::{Data, DatasetOptions, Editor, GrowingDataset, LibraryType};
use crate::layout::early::dataset_options;
use crate::options::Options;
use crate::parse::{ObjectKind, Type};

/// Creates the dataset of a slot. It starts with a filler for each of the earlier rows.
pub(super) fn create(
    slot: &Slot<'_>,
    datatype: &LibraryType,
    row_shape: &[usize],
    options: &Options,
    undo: &mut UndoLog,
) -> Result<()> {
    // An 8-bit float is a compound to libhdf5, which cannot convert a NaN to it.
    let is_float = datatype
        .element()
        .is_some_and(|ty| ty.class() == Class::Float && ByteFloat::of(ty).is_none());
    let options = DatasetOptions {
        extendable: true,
        fill_with_nan: slot.may_have_gaps && is_float,
        ..dataset_options(slot.hint, options)
    };
    let shape = [&[0], row_shape].concat();
    let writer =
        slot.group
            .as_builder()
            .create_dataset(Some(slot.name), datatype, &shape, options)?;
    let dataset = Editor::new(writer.finish())?;
    slot.adopt(&dataset, undo)?;
    GrowingDataset::new(dataset)?.resize(slot.rows)
}

/// Adds `len` rows of the given shape.
pub(super) fn add_rows(
    slot: &Slot<'_>,
    len: usize,
    row_shape: &[usize],
    data: &Data<'_>,
    undo: &mut UndoLog,
) -> Result<()> {
    let mut dataset = open_with_room(slot, len)?;
    let stored = dataset.as_dataset();
    slot.check_markers(&stored.object)?;
    let stored_row_shape = &stored.extent.shape[1..];
    let mismatch = || {
        let wanted = format!("rows of {}{stored_row_shape:?}", stored.datatype);
        Error::mismatch(wanted, format!("{}{row_shape:?}", data.datatype()))
    };
    if stored_row_shape != row_shape {
        return Err(mismatch());
    }

    let converted = match (data.datatype().element(), stored.datatype.element()) {
        (Some(from), Some(to)) if from != to => {
            let original = data.fixed_bytes().expect("numbers have a fixed size");
            let converted = convert_exactly(from, original, to)?.ok_or_else(mismatch)?;
            Some(Data::numbers(to, converted)?)
        }
        (Some(_), Some(_)) => None,
        // Strings are the same bytes whether a dataset calls them ASCII or UTF-8.
        _ if data.datatype().is_text() && *stored.datatype.ty() == Type::Text => None,
        _ if data.datatype().equals(&stored.datatype) => None,
        _ if data.datatype().is_text() && matches!(stored.datatype.ty(), Type::FixedText(_)) => {
            bail!(Mismatch, "a dataset of fixed-length strings takes no rows")
        }
        _ => return Err(mismatch()),
    };

    slot.record(Change::Grew(slot.rows), undo);
    dataset.resize(slot.rows + len)?;
    dataset.write_rows(slot.rows, converted.as_ref().unwrap_or(data))?;
    dataset.close()
}

/// Adds `len` rows that hold the dataset's fill value.
pub(super) fn add_fillers(slot: &Slot<'_>, len: usize, undo: &mut UndoLog) -> Result<()> {
    let mut dataset = open_with_room(slot, len)?;
    slot.record(Change::Grew(slot.rows), undo);
    dataset.resize(slot.rows + len)?;
    dataset.close()
}

/// Opens a dataset, and checks that it has the expected rows and can take `len` more.
fn open_with_room(slot: &Slot<'_>, len: usize) -> Result<GrowingDataset> {
    let object = slot.open()?;
    if object.parsed()?.kind() != ObjectKind::Dataset {
        return Err(another_type());
    }
    let growing = GrowingDataset::new(object)?;
    let dataset = growing.as_dataset();
    if dataset.chunk().is_none() {
        return Err(fixed_size());
    }

    let rows = dataset.extent.shape[0];
    let new_rows = slot.rows + len;
    match dataset.extent.max[0] {
        Some(max) if max == rows => Err(fixed_size()),
        Some(max) if new_rows > max => bail!(
            Range,
            "the dataset can grow to {max} rows, and would have {new_rows}"
        ),
        _ if rows != slot.rows => bail!(
            Malformed,
            "the column has {rows} rows in place of {}",
            slot.rows
        ),
        _ => Ok(growing),
    }
}
