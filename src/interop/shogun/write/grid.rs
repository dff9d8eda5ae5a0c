//! A scalar, vector or matrix of things that are not numbers: strings, sparse lists or objects.

use std::borrow::Cow;

use super::cannot_hold;
use crate::array::Tensor;
use crate::base::error::Result;
use crate::value::Value;

pub(super) struct Grid<'a> {
    pub shape: Vec<usize>,
    /// In row-major order.
    pub cells: Vec<Cow<'a, Value>>,
}

impl<'a> Grid<'a> {
    /// Takes the outer `rank` levels of nested sequences as axes.
    pub(super) fn of(value: &'a Value, rank: usize) -> Result<Self> {
        let mut shape = Vec::new();
        let mut cells = vec![Cow::Borrowed(value)];
        for _ in 0..rank {
            let rows: Vec<_> = cells.into_iter().map(elements_of).collect::<Result<_>>()?;
            let len = rows.first().map_or(0, Vec::len);
            if rows.iter().any(|row| row.len() != len) {
                return Err(cannot_hold(
                    "rows of strings, objects or sparse vectors that differ in length",
                ));
            }
            shape.push(len);
            cells = rows.into_iter().flatten().collect();
        }
        Ok(Self { shape, cells })
    }

    /// The positions of the cells, in the column-major order of Shogun's files.
    pub(super) fn file_order(&self) -> Vec<usize> {
        let [rows, columns] = self.shape[..] else {
            return (0..self.cells.len()).collect();
        };
        let mut order = Vec::new();
        for column in 0..columns {
            order.extend((0..rows).map(|row| row * columns + column));
        }
        order
    }
}

/// The elements of a sequence. Rows of one length arrive as one array, and are cut apart again.
pub(super) fn elements_of(sequence: Cow<'_, Value>) -> Result<Vec<Cow<'_, Value>>> {
    // A cell is owned only if it is the row of an array, so a `Sequence` is always borrowed.
    if let Cow::Borrowed(sequence) = sequence
        && let Value::Sequence(items) = sequence.content()
    {
        return Ok(items.iter().map(Cow::Borrowed).collect());
    }
    if let Value::Tensor(tensor) = sequence.content()
        && let Some((&len, row_shape)) = tensor.shape().split_first()
    {
        let bytes = tensor.as_bytes();
        let mut rows = Vec::new();
        for index in 0..len {
            let row_size = bytes.len() / len;
            let row_bytes = &bytes[index * row_size..][..row_size];
            let row = Tensor::from_bytes(tensor.element_type(), row_shape, row_bytes)?;
            rows.push(Cow::Owned(Value::Tensor(row)));
        }
        return Ok(rows);
    }
    Err(cannot_hold("a sequence of mixed values"))
}
