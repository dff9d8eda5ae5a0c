//! Shogun's sparse parameters: a group of lists, and beside it a table of references to them.

use std::borrow::Cow;

use super::annotated::Annotated;
use super::grid::{Grid, elements_of};
use super::stored::{self, to_int32};
use super::{Era, cannot_hold};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::region::unravel;
use crate::h5::{Builder, Data, DatasetOptions, LibraryType};
use crate::interop::shogun::{
    ENTRY, FEATURES_PTR, IS_SPARSE, PRIMITIVE, VEC_INDEX, cell_name, lists_of,
};
use crate::value::{Value, from_value};

const INDEX_SIZE: usize = size_of::<i32>();
/// A row of the table is a `vec_index`, or padding in its place, and then a reference.
const TABLE_ROW_SIZE: usize = INDEX_SIZE + size_of::<u64>();
/// The type of lists that are all empty and declare none.
const DEFAULT_TYPE: ElementType = ElementType::F64;

/// Writes a parameter whose cells are sparse lists.
pub(super) fn write(
    group: &Builder,
    name: &str,
    parameter: &Annotated<'_>,
    grid: &Grid<'_>,
    era: Era,
) -> Result<()> {
    let mut lists = Vec::new();
    for cell in &grid.cells {
        lists.push(SparseListToWrite::of(cell)?);
    }
    let ty = parameter.element_type(lists.iter().filter_map(|list| list.ty))?;
    let entry_layout = EntryLayout::new(ty.unwrap_or(DEFAULT_TYPE))?;
    let addresses = write_lists(group, name, &lists, &grid.shape, &entry_layout)?;

    let rows = table_rows(parameter, grid, &addresses, era)?;
    stored::write_dataset(
        group,
        name,
        &grid.shape,
        &Data::new(table_datatype(era)?, rows),
    )
}

/// The entries of one sparse vector, in their given order.
struct SparseListToWrite {
    indices: Vec<usize>,
    /// An empty list may have none.
    ty: Option<ElementType>,
    value_bytes: Vec<u8>,
}

impl SparseListToWrite {
    /// Takes a sparse vector, or a sequence of entries as it was read from Shogun.
    fn of(cell: &Value) -> Result<Self> {
        let cell = Annotated::of(cell);
        if let Value::Sparse {
            indices, values, ..
        } = cell.content
        {
            return Ok(Self {
                indices: indices.clone(),
                ty: Some(values.element_type()),
                value_bytes: values.as_bytes().to_vec(),
            });
        }

        let mut indices = Vec::new();
        let mut types = Vec::new();
        let mut value_bytes = Vec::new();
        for entry in elements_of(Cow::Borrowed(cell.content))? {
            let [Some(index), Some(value)] = ENTRY.map(|member| entry.get(member)) else {
                return Err(cannot_hold("a sequence of mixed values"));
            };
            let Some((ty, bytes)) = as_scalar(value) else {
                return Err(cannot_hold("a sparse entry that is no number"));
            };
            indices.push(from_value(index)?);
            types.push(ty);
            value_bytes.extend_from_slice(bytes);
        }

        let mut ty = cell.element_type(types)?;
        if cell.attribute(PRIMITIVE).is_some() {
            ty.get_or_insert(DEFAULT_TYPE);
        }
        Ok(Self {
            indices,
            ty,
            value_bytes,
        })
    }
}

/// The type and the bytes of a number. A long double is a tensor of rank 0.
fn as_scalar(value: &Value) -> Option<(ElementType, &[u8])> {
    match value {
        Value::Tensor(scalar) => Some((scalar.element_type(), scalar.as_bytes())),
        _ => value.as_number(),
    }
}

/// Shogun's C struct of an index and a value.
struct EntryLayout {
    datatype: LibraryType,
    value_offset: usize,
    value_size: usize,
}

impl EntryLayout {
    fn new(ty: ElementType) -> Result<Self> {
        // C aligns the value to its own size, and pads the struct to a multiple of that.
        let value_offset = ty.size().max(INDEX_SIZE);
        let [index_name, value_name] = ENTRY;
        let members = vec![
            (index_name.into(), 0, LibraryType::number(ElementType::I32)?),
            (value_name.into(), value_offset, stored::datatype(ty)?),
        ];
        Ok(Self {
            datatype: LibraryType::compound(members, 2 * value_offset)?,
            value_offset,
            value_size: ty.size(),
        })
    }

    fn encode(&self, list: &SparseListToWrite) -> Result<Data<'static>> {
        let entry_size = self.datatype.size();
        let mut bytes = vec![0; list.indices.len() * entry_size];
        let entries = list
            .indices
            .iter()
            .zip(list.value_bytes.chunks(self.value_size));
        for (target, (&index, value)) in bytes.chunks_exact_mut(entry_size).zip(entries) {
            target[..INDEX_SIZE].copy_from_slice(&to_int32(index)?.to_le_bytes());
            target[self.value_offset..][..value.len()].copy_from_slice(value);
        }
        Ok(Data::new(self.datatype.clone(), bytes))
    }
}

/// Writes the group of a parameter's lists, and returns the address of each.
fn write_lists(
    group: &Builder,
    parameter_name: &str,
    lists: &[SparseListToWrite],
    shape: &[usize],
    entry_layout: &EntryLayout,
) -> Result<Vec<u64>> {
    let mut addresses = Vec::new();
    if lists.is_empty() {
        return Ok(addresses);
    }
    let holder = group.create_group(&lists_of(parameter_name))?;
    stored::write_flag(&holder, IS_SPARSE)?;
    for (position, list) in lists.iter().enumerate() {
        let name = cell_name(&unravel(shape, position));
        let entries = entry_layout.encode(list)?;
        // An empty list gets the shape [0]. Shogun gives it a null dataspace, and then refuses
        // that.
        let list_shape = [list.indices.len()];
        let dataset =
            holder.write_dataset(&name, &list_shape, &entries, DatasetOptions::default())?;
        addresses.push(dataset.address()?);
        dataset.close()?;
    }
    holder.close()?;
    Ok(addresses)
}

fn table_datatype(era: Era) -> Result<LibraryType> {
    let mut members = Vec::new();
    if era == Era::Old {
        members.push((VEC_INDEX.into(), 0, LibraryType::number(ElementType::I32)?));
    }
    members.push((FEATURES_PTR.into(), INDEX_SIZE, LibraryType::reference()?));
    LibraryType::compound(members, TABLE_ROW_SIZE)
}

fn table_rows(
    parameter: &Annotated<'_>,
    grid: &Grid<'_>,
    addresses: &[u64],
    era: Era,
) -> Result<Vec<u8>> {
    let declared_indices: Vec<i32> = match parameter.attribute(VEC_INDEX) {
        Some(indices) => from_value(indices)?,
        None => Vec::new(),
    };
    let order = match grid.shape[..] {
        // Shogun's reader looks for the rows of a square matrix's table in row-major order.
        [rows, columns] if rows == columns => (0..grid.cells.len()).collect(),
        _ => grid.file_order(),
    };

    let mut bytes = Vec::new();
    for (row, position) in order.into_iter().enumerate() {
        let vec_index = match (era, declared_indices.get(row)) {
            (Era::New, _) => 0,
            (Era::Old, Some(&declared)) => declared,
            (Era::Old, None) => to_int32(position)?,
        };
        bytes.extend(vec_index.to_le_bytes());
        bytes.extend(addresses[position].to_le_bytes());
    }
    Ok(bytes)
}
