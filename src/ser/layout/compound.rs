//! Flat records as one compound dataset.

use super::columns::{named_parts, somes};
use super::leaves::Text;
use crate::element::ElementType;
use crate::error::Result;
use crate::format::names::Beside;
use crate::h5::{Data, Datatype, memory};
use crate::ser::View;
use crate::ser::column::{Kind, Mark};

/// The records' version and their data, or `None` if a compound cannot hold them.
pub(super) fn records(view: View<'_>) -> Result<Option<(Option<u32>, Data<'static>)>> {
    let (version, view) = match view.kind() {
        Kind::Marked(Mark::Version(version), _) => (Some(*version), view.children()[0].narrow()),
        _ => (None, view),
    };
    let Some((_, fields)) = named_parts(view).filter(|(kind, _)| kind.is_none() || version.is_none()) else {
        return Ok(None);
    };
    let mut members = Vec::new();
    for (name, values, has) in fields {
        let values = values.unhinted();
        let optional = somes(values, has.as_deref());
        let data = match &optional {
            Some((_, content)) if content.len() == 0 => Some(Data::numbers(ElementType::U8, vec![0; view.len()])?),
            Some((some, content)) => content.scalars(Some(some), Text::Fixed)?,
            None => values.scalars(has.as_deref(), Text::Fixed)?,
        };
        let Some(data) = data else { return Ok(None) };
        members.push((name.to_string(), data));
        for (beside, mask) in [(Beside::Has, has), (Beside::Some, optional.map(|optional| optional.0.into_owned()))] {
            members.extend(
                mask.map(|mask| Data::numbers(ElementType::Bool, mask))
                    .transpose()?
                    .map(|mask| (beside.of(&name), mask)),
            );
        }
    }
    let types: Vec<_> = members.iter().map(|(name, data)| (name.as_str(), data.datatype().clone())).collect();
    if !Datatype::can_pack(&types) {
        return Ok(None);
    }
    let columns: Vec<_> =
        members.iter().filter_map(|(_, data)| Some((data.fixed_bytes()?, data.datatype().size()))).collect();
    if columns.len() < members.len() {
        return Ok(None);
    }
    Ok(Some((version, Data::new(Datatype::packed(&types)?, interleave(&columns, view.len())?))))
}

/// Rows that take one element of the given size from each column.
pub(super) fn interleave(columns: &[(&[u8], usize)], rows: usize) -> Result<Vec<u8>> {
    let width = columns.iter().map(|column| column.1).sum();
    let (mut bytes, mut offset) = (memory::zeroed(rows * width)?, 0);
    for &(column, size) in columns {
        bytes
            .chunks_exact_mut(width)
            .zip(column.chunks_exact(size))
            .for_each(|(row, cell)| row[offset..offset + size].copy_from_slice(cell));
        offset += size;
    }
    Ok(bytes)
}
