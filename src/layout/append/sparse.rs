//! A column of sparse vectors, which is a matrix in CSR form with a row for each.

use super::ColumnEditor;
use super::slot::Slot;
use super::stored::open_dataset;
use crate::base::element::ElementType;
use crate::base::error::{Result, bail};
use crate::base::size;
use crate::column::SparseLines;
use crate::format::names;
use crate::h5::{Data, Editor};
use crate::parse::Cells;

impl ColumnEditor<'_> {
    pub(super) fn add_sparse(
        &self,
        vectors: &SparseLines<'_>,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let [rows, width] = shape_of(group)?;
        let earlier_entries =
            self.add_offsets(&slot.member(group, names::INDPTR), &vectors.offsets)?;
        let indices = Data::numbers(ElementType::I64, &*vectors.indices)?;
        let values = Data::numbers(vectors.element, vectors.values)?;
        for (name, entries) in [(names::INDICES, indices), (names::DATA, values)] {
            let mut column = slot.member(group, name);
            column.set_earlier(earlier_entries);
            self.add_numbers(&column, open_dataset(column.open()?)?, &entries)?;
        }

        // The vectors say their dimensions only once those differ.
        let mut dims_slot = slot.member(group, names::DIM);
        dims_slot.set_earlier(rows);
        let mut stored_dims = group.member(names::DIM)?.map(open_dataset).transpose()?;
        if stored_dims.is_none() && vectors.dims != [width] {
            let dim = (ElementType::I64, bytemuck::bytes_of(&width));
            stored_dims = Some(self.fill_with(&dims_slot, rows, &[], dim)?);
        }
        if let Some(stored_dims) = stored_dims {
            let dims = vectors.dims.iter().copied().cycle().take(vectors.len());
            self.add_numbers(
                &dims_slot,
                stored_dims,
                &Data::sizes(&Vec::from_iter(dims))?,
            )?;
        }
        let width = vectors.dims.iter().copied().fold(width, usize::max);
        set_shape(group, [rows + vectors.len(), width])
    }

    pub(super) fn cut_sparse(&self, group: &Editor, slot: &Slot<'_>, rows: usize) -> Result<()> {
        let entries = self.cut_offsets(&slot.member(group, names::INDPTR), rows)?;
        for (name, kept) in [
            (names::INDICES, entries),
            (names::DATA, entries),
            (names::DIM, rows),
        ] {
            if let Some(column) = group.member(name)? {
                self.cut_dataset(open_dataset(column)?, &slot.member(group, name), kept)?;
            }
        }
        let [_, width] = shape_of(group)?;
        set_shape(group, [rows, width])
    }
}

fn shape_of(matrix: &Editor) -> Result<[usize; 2]> {
    if let (_, Cells::Numbers(ElementType::I64, bytes)) =
        matrix.parsed()?.read_attribute(names::SHAPE)?
        && let Some(&[rows, width]) = size::from_bytes(&bytes).as_deref()
    {
        return Ok([rows, width]);
    }
    bail!(Malformed, "the shape of a sparse matrix is not two numbers")
}

fn set_shape(matrix: &Editor, shape: [usize; 2]) -> Result<()> {
    matrix.set_numbers_attribute(names::SHAPE, &Data::sizes(&shape)?)
}
