//! A row-major array of numbers, read with its axes in reverse.

use super::numbers::Numbers;
use crate::array::transpose::{blocks, transpose};
use crate::base::error::Result;

/// The array is inside another column, from `start` on. It has two axes at least.
pub(super) struct Transposed {
    pub column: Box<dyn AsRef<Numbers>>,
    pub start: usize,
    pub shape: Vec<usize>,
}

impl Transposed {
    pub(super) fn numbers(&self) -> &Numbers {
        (*self.column).as_ref()
    }

    /// At each position on the inner axes, the first axis and the last one span a matrix.
    pub(super) fn read_all(&self, target: &mut [u8]) -> Result<()> {
        let [first_len, ref inner_shape @ .., last_len] = self.shape[..] else {
            unreachable!("it has two axes at least");
        };
        let matrix_count: usize = inner_shape.iter().product();
        let row_len = matrix_count * last_len;
        let target_step = matrix_count * first_len;
        let numbers = self.numbers();
        let size = numbers.ty.size();

        let mut block = Vec::new();
        for (rows, cols) in blocks(first_len, row_len, size) {
            let first = self.start + rows.start * row_len + cols.start;
            let len = rows.len() * cols.len();
            block.resize(len * size, 0);
            numbers.read(first..first + len, numbers.ty, &mut block)?;

            for matrix in cols.start / last_len..cols.end.div_ceil(last_len) {
                let left_edge = matrix * last_len;
                let part = cols.start.max(left_edge)..cols.end.min(left_edge + last_len);
                let corner = (part.start - left_edge) * target_step
                    + reversed_position(matrix, inner_shape) * first_len
                    + rows.start;
                let source = &block[(part.start - cols.start) * size..];
                let part_shape = [rows.len(), part.len()];
                let target = &mut target[corner * size..];
                transpose(source, cols.len(), target, target_step, part_shape, size);
            }
        }
        Ok(())
    }
}

/// Where an element of a row-major array of this shape comes to lie when the axes are reversed.
pub(super) fn reversed_position(mut position: usize, shape: &[usize]) -> usize {
    let mut reversed = 0;
    for &len in shape.iter().rev() {
        reversed = reversed * len + position % len;
        position /= len;
    }
    reversed
}
