//! The selected elements of a stored array, read a block at a time.

use std::iter;

use serde_hdf5::{Entry, Region, Result};

use crate::cli::reading::BLOCK_LEN;
use crate::cli::scalar::{Scalar, ScalarIter, scalars};
use crate::cli::slice::Axis;

/// Gives the elements that a slice selects, in the order in which they are printed.
pub struct SelectedElements<'a> {
    array: &'a Entry<'a>,
    unread: BlockAxes,
    held: ScalarIter,
}

/// The axes of each block of a selection.
type BlockAxes = Box<dyn Iterator<Item = Vec<Axis>>>;

impl<'a> SelectedElements<'a> {
    pub fn new(array: &'a Entry<'a>, axes: &[Axis]) -> Self {
        Self {
            array,
            unread: split_into_blocks(axes.to_vec()),
            held: Box::new(iter::empty()),
        }
    }

    /// The next element. The caller knows from the axes how many there are.
    pub fn next_element(&mut self) -> Result<Scalar> {
        loop {
            if let Some(scalar) = self.held.next() {
                return Ok(scalar);
            }
            let block = self.unread.next().expect("the blocks hold every element");
            self.held = read_block(self.array, &block)?;
        }
    }
}

/// Cuts a selection into consecutive ones of at most [`BLOCK_LEN`] elements.
fn split_into_blocks(axes: Vec<Axis>) -> BlockAxes {
    let len: usize = axes.iter().map(|axis| axis.len).product();
    if len <= BLOCK_LEN {
        return Box::new(iter::once(axes));
    }
    let outermost = axes.iter().position(|axis| axis.len > 1);
    let outermost = outermost.expect("there is more than one element");
    let axis = axes[outermost];
    let row_len = len / axis.len;
    let rows_per_block = (BLOCK_LEN / row_len).max(1);

    let starts = (0..axis.len).step_by(rows_per_block);
    Box::new(starts.flat_map(move |start| {
        let mut part = axes.clone();
        part[outermost] = axis.part(start, rows_per_block.min(axis.len - start));
        // One row alone may still be too long.
        split_into_blocks(part)
    }))
}

/// The library reads only upwards, so the axes that run downwards are reversed afterwards.
fn read_block(array: &Entry<'_>, axes: &[Axis]) -> Result<ScalarIter> {
    let offset: Vec<_> = axes.iter().map(|axis| axis.lowest()).collect();
    let shape: Vec<_> = axes.iter().map(|axis| axis.len).collect();
    let stride: Vec<_> = axes.iter().map(|axis| axis.step.unsigned_abs()).collect();
    let region = Region::new(offset, shape).stride(stride);
    let elements = scalars(array.slice_tensor(&region)?)?;
    if axes.iter().all(|axis| axis.step > 0) {
        return Ok(elements);
    }

    let mut elements: Vec<Scalar> = elements.collect();
    let mut row_len = 1;
    for axis in axes.iter().rev() {
        if axis.step < 0 {
            for rows in elements.chunks_mut(row_len * axis.len) {
                reverse_rows(rows, row_len);
            }
        }
        row_len *= axis.len;
    }
    Ok(Box::new(elements.into_iter()))
}

/// Reverses the order of the rows, and keeps the order within each.
fn reverse_rows(rows: &mut [Scalar], row_len: usize) {
    rows.reverse();
    for row in rows.chunks_mut(row_len) {
        row.reverse();
    }
}
