//! Reading a stored dataset a block at a time, as data that can be written again.

use std::ops::Range;

use crate::base::element::Number;
use crate::base::error::{Result, bail};
use crate::base::strings::Strings;
use crate::h5::{Data, LibraryType};
use crate::parse::{Cells, Dataset};

/// About so many bytes of a column are in memory at once, unless one row has more.
const BLOCK_BYTES: usize = 1 << 20;

/// Cuts so many rows of a size into blocks. There is always one, so that even no rows show their type.
pub(super) fn of_rows(rows: usize, row_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let block_len = (BLOCK_BYTES / row_bytes.max(1)).max(1);
    let starts = (0..rows.max(1)).step_by(block_len);
    starts.map(move |start| start..rows.min(start + block_len))
}

/// The same for the first rows of a dataset.
pub(super) fn of_dataset(
    dataset: &Dataset,
    rows: usize,
) -> impl Iterator<Item = Range<usize>> + use<> {
    of_rows(rows, row_bytes(dataset))
}

pub(super) fn row_bytes(dataset: &Dataset) -> usize {
    /// A string is taken to have this many bytes.
    const VARIABLE_BYTES: usize = 256;

    let datatype = &dataset.datatype;
    let element_bytes = if datatype.is_variable() {
        VARIABLE_BYTES
    } else {
        datatype.size()
    };
    row_len(dataset).saturating_mul(element_bytes)
}

/// The number of elements in each row.
pub(super) fn row_len(dataset: &Dataset) -> usize {
    dataset.extent.shape[1..].iter().product()
}

fn elements(dataset: &Dataset, rows: Range<usize>) -> Range<usize> {
    let row_len = row_len(dataset);
    rows.start * row_len..rows.end * row_len
}

pub(super) fn cells(dataset: &Dataset, rows: Range<usize>) -> Result<Cells> {
    dataset.cells(elements(dataset, rows))
}

/// Some rows in a type that takes any later row of their kind.
pub(super) fn read(dataset: &Dataset, rows: Range<usize>) -> Result<Data<'static>> {
    data_of(cells(dataset, rows)?)
}

/// Some rows in the type that they have.
pub(super) fn read_as_stored(dataset: &Dataset, rows: Range<usize>) -> Result<Data<'static>> {
    let datatype = &dataset.datatype;
    if datatype.element().is_some() || !datatype.is_self_contained() {
        return read(dataset, rows);
    }
    let bytes = dataset.read_to_vec(elements(dataset, rows))?;
    Ok(Data::new(LibraryType::like(datatype)?, bytes))
}

/// The entries of a mask for some rows, as ones and zeros.
pub(super) fn read_mask(mask: &Dataset, rows: Range<usize>) -> Result<Vec<u8>> {
    match cells(mask, rows)? {
        Cells::Numbers(ty, flags) if ty.size() == 1 => Ok(flags),
        _ => bail!(Malformed, "a mask is not a column of bools"),
    }
}

pub(super) fn data_of(cells: Cells) -> Result<Data<'static>> {
    match cells {
        Cells::Numbers(ty, bytes) => Data::numbers(ty, bytes),
        Cells::References(addresses) => {
            let bytes = bytemuck::cast_slice(&addresses).to_vec();
            Ok(Data::new(LibraryType::reference()?, bytes))
        }
        cells => {
            let strings = strings_of(cells)?;
            Data::text((0..strings.len()).map(|index| strings.get(index)))
        }
    }
}

/// The rows for which a mask is true.
pub(super) fn selected(cells: Cells, mask: &[u8]) -> Result<Cells> {
    fn select<T: Copy>(all: &[T], mask: &[u8]) -> Vec<T> {
        let row_len = all.len().checked_div(mask.len()).unwrap_or(0);
        let rows = all.chunks(row_len.max(1)).zip(mask);
        let kept = rows.filter(|(_, flag)| **flag != 0);
        kept.flat_map(|(row, _)| row).copied().collect()
    }

    Ok(match cells {
        Cells::Numbers(ty, bytes) => Cells::Numbers(ty, select(&bytes, mask)),
        Cells::References(addresses) => Cells::References(select(&addresses, mask)),
        cells => {
            let strings = strings_of(cells)?;
            let all: Vec<_> = (0..strings.len()).map(|index| strings.get(index)).collect();
            Cells::Text(select(&all, mask).into_iter().collect(), None)
        }
    })
}

/// Strings without their padding, or the names of an enum's members.
pub(super) fn strings_of(cells: Cells) -> Result<Strings> {
    match cells {
        Cells::Text(strings, None) => Ok(strings),
        Cells::Text(strings, Some(padding)) => {
            let stored = (0..strings.len()).map(|index| strings.get(index));
            Ok(stored.map(|string| padding.strip(string)).collect())
        }
        Cells::Labels(ty, bytes, members) => {
            let mut names = Strings::default();
            for element in bytes.chunks_exact(ty.size()) {
                let number = Number::read(ty, element)?;
                // A number that names no member can only be a filler.
                let member = members.iter().find(|(_, known)| *known == number);
                names.push(member.map_or("", |(name, _)| name).as_bytes());
            }
            Ok(names)
        }
        _ => bail!(
            Unsupported,
            "a dataset of this type can only be replaced as a whole"
        ),
    }
}
