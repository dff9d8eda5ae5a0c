//! What the rows must be in order to have a form.

use std::ops::Range;

use super::{Buffers, Table};
use crate::array::crates::{SPARSE, SparseShape};
use crate::array::{Tensor, check_indices};
use crate::base::element::{Element, ElementType, convert, count};
use crate::base::error::{Error, Result, bail, error};
use crate::base::size;
use crate::format::{Form, names};

/// The forms that the rows of a table can have.
#[derive(Clone, Copy)]
pub(super) enum RowForm {
    Bytes,
    Link,
    Attributed,
    Array(Form),
    Sparse(&'static SparseShape),
}

/// Rows that are each a sequence of numbers, whether or not they have one length.
pub(super) struct NumberLists<'a> {
    pub items: &'a Tensor,
    /// Without them, the rows are those of `items`, which has two axes.
    offsets: Option<&'a [usize]>,
}

/// Arrays whose shapes may differ.
pub(super) struct RaggedArrays<'a> {
    pub shapes: NumberLists<'a>,
    pub data: NumberLists<'a>,
}

impl RowForm {
    pub(super) fn named(name: &str) -> Result<Self> {
        let form = Form::named(name);
        if let Some(shape) = SPARSE.iter().find(|shape| Some(shape.form) == form) {
            return Ok(Self::Sparse(shape));
        }
        match form {
            Some(Form::Bytes) => Ok(Self::Bytes),
            Some(Form::Link) => Ok(Self::Link),
            Some(Form::Attributed) => Ok(Self::Attributed),
            None
            | Some(Form::Plain | Form::Text | Form::Row | Form::Shared | Form::Tuple)
            | Some(Form::SprsMatrix | Form::NalgebraSparse) => {
                bail!(Invalid, "the rows of a table cannot have the form `{name}`")
            }
            Some(array) => Ok(Self::Array(array)),
        }
    }
}

impl<'a> NumberLists<'a> {
    pub(super) fn of(rows: &'a Table) -> Option<Self> {
        let (items, offsets, rank) = match rows.buffers() {
            Buffers::Lists { offsets, items } => (items.buffers(), Some(&offsets[..]), 1),
            numbers => (numbers, None, 2),
        };
        match items {
            Buffers::Numbers(items) if items.shape().len() == rank => Some(Self { items, offsets }),
            _ => None,
        }
    }

    /// Which of the items a row holds.
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        match self.offsets {
            Some(offsets) => offsets[row]..offsets[row + 1],
            None => row * self.items.shape()[1]..(row + 1) * self.items.shape()[1],
        }
    }

    pub(super) fn bytes(&self, row: usize) -> &'a [u8] {
        let size = self.items.element_type().size();
        let range = self.range(row);
        &self.items.as_bytes()[range.start * size..range.end * size]
    }

    /// A row as the lengths of axes, or as indices.
    pub(super) fn sizes(&self, row: usize) -> Result<Vec<usize>> {
        let mut sizes = vec![0usize; self.range(row).len()];
        let target = bytemuck::cast_slice_mut(&mut sizes);
        let size_type = usize::TYPE;
        match convert(
            self.items.element_type(),
            self.bytes(row),
            size_type,
            target,
        ) {
            Ok(()) => Ok(sizes),
            Err((_, cause)) => bail!(Invalid, "a size is not valid: {}", cause.message()),
        }
    }
}

impl<'a> RaggedArrays<'a> {
    pub(super) fn of(records: &'a Table) -> Option<Self> {
        let [shapes, data] = exact_fields(records, [names::SHAPE, names::DATA])?;
        Some(Self {
            shapes: NumberLists::of(shapes)?,
            data: NumberLists::of(data)?,
        })
    }
}

/// The fields of records that have just these, in this order and in every row.
fn exact_fields<'a, const N: usize>(
    records: &'a Table,
    names: [&str; N],
) -> Option<[&'a Table; N]> {
    let Buffers::Records { len, fields } = records.buffers() else {
        return None;
    };
    let fields: &[_; N] = fields[..].try_into().ok()?;
    let mut named = fields.iter().zip(names);
    let are_exact = named.all(|(field, name)| field.name == name && field.values.len() == *len);
    are_exact.then(|| fields.each_ref().map(|field| &field.values))
}

pub(super) fn check(name: &str, rows: &Table) -> Result<()> {
    let form = RowForm::named(name)?;
    if rows.is_empty() {
        return Ok(());
    }
    let unfit = |wanted: &str| error!(Invalid, "each row of the form `{name}` must be {wanted}");
    match (form, rows.buffers()) {
        (RowForm::Bytes, _) if holds_bytes(rows) => Ok(()),
        (RowForm::Bytes, _) => Err(unfit("a sequence of u8")),
        (RowForm::Link, Buffers::Text { .. }) => Ok(()),
        (RowForm::Link, _) => Err(unfit("a string")),
        (RowForm::Attributed, _) if has_attributes(rows) => Ok(()),
        (RowForm::Attributed, _) => Err(unfit("a record of `value` and the record `attributes`")),
        (RowForm::Array(_), Buffers::Numbers(_)) => Ok(()),
        // Arrays of several element types have a part for each.
        (RowForm::Array(_), Buffers::Mixed { parts, .. }) => {
            parts.iter().try_for_each(|part| check(name, part))
        }
        (RowForm::Array(_), _) => match RaggedArrays::of(rows) {
            Some(arrays) => check_shapes(&arrays, rows.len()),
            None => Err(unfit(
                "numbers, or a record of the sequences `shape` and `data`",
            )),
        },
        (RowForm::Sparse(shape), _) => check_sparse(shape, rows, || {
            let [dim, indices, values] = shape.fields;
            unfit(&format!(
                "a record of the u64 `{dim}` and the sequences `{indices}` and `{values}`"
            ))
        }),
    }
}

fn holds_bytes(rows: &Table) -> bool {
    NumberLists::of(rows).is_some_and(|lists| lists.items.element_type() == ElementType::U8)
}

fn has_attributes(rows: &Table) -> bool {
    let fields = exact_fields(rows, [names::VALUE, names::ATTRIBUTES]);
    fields.is_some_and(|[_, attributes]| holds_structs(attributes))
}

/// Records whose fields disagree in their order are maps.
fn holds_structs(rows: &Table) -> bool {
    match rows.buffers() {
        Buffers::Mixed { parts, .. } => parts.iter().all(holds_structs),
        Buffers::Maps { keys, .. } => matches!(keys.buffers(), Buffers::Text { .. }),
        buffers => matches!(buffers, Buffers::Records { .. }),
    }
}

fn check_shapes(arrays: &RaggedArrays<'_>, rows: usize) -> Result<()> {
    for row in 0..rows {
        let shape = arrays.shapes.sizes(row)?;
        let len = arrays.data.range(row).len();
        if count(&shape) != Some(len) {
            bail!(
                Invalid,
                "the array in row {row} has the shape {shape:?} and {len} elements"
            );
        }
    }
    Ok(())
}

fn check_sparse(shape: &SparseShape, rows: &Table, unfit: impl Fn() -> Error) -> Result<()> {
    let [dims, indices, values] = exact_fields(rows, shape.fields).ok_or_else(&unfit)?;
    let dims = match dims.buffers() {
        Buffers::Numbers(dims) if dims.shape().len() == 1 => dims.as_slice::<u64>().ok(),
        _ => None,
    };
    let dims = dims.ok_or_else(&unfit)?;
    let indices = NumberLists::of(indices).ok_or_else(&unfit)?;
    let values = NumberLists::of(values).ok_or_else(&unfit)?;
    for (row, &dim) in dims.iter().enumerate() {
        let dim = size::checked(dim)?;
        check_indices(dim, &indices.sizes(row)?, values.range(row).len())
            .map_err(|cause| error!(Invalid, "in row {row}: {}", cause.message()))?;
    }
    Ok(())
}
