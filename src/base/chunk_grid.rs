//! The grid of chunks that an array is cut into.

use super::region::{Region, unravel};

/// A row of chunks. It is the shortest range of an array's elements that holds only whole chunks.
pub(crate) struct Band {
    /// The first axis on which a chunk is longer than one element.
    pub axis: usize,
    /// The number of elements in a band that does not reach the end of that axis.
    pub len: usize,
}

impl Band {
    pub(crate) fn of(shape: &[usize], chunk: &[usize]) -> Self {
        let last_axis = chunk.len() - 1;
        let axis = chunk
            .iter()
            .position(|&extent| extent > 1)
            .unwrap_or(last_axis);
        let row_len: usize = shape[axis + 1..].iter().product();
        Self {
            axis,
            len: chunk[axis].saturating_mul(row_len),
        }
    }
}

/// The number of chunks that cover an array.
pub(crate) fn count(shape: &[usize], chunk: &[usize]) -> usize {
    let axes = shape.iter().zip(chunk);
    axes.map(|(extent, chunk)| extent.div_ceil(*chunk))
        .product()
}

/// The chunks that a region touches, each as a region of the array, in row-major order.
pub(crate) fn touched(
    chunk: &[usize],
    region: &Region,
) -> impl ExactSizeIterator<Item = Region> + Send {
    let axes: Vec<_> = (0..chunk.len())
        .map(|axis| TouchedAxis::of(region, axis, chunk[axis]))
        .collect();
    let grid: Vec<_> = axes.iter().map(|axis| axis.chunks).collect();
    (0..grid.iter().product()).map(move |index| {
        let positions = unravel(&grid, index);
        let corner: Vec<_> = axes
            .iter()
            .zip(positions)
            .map(|(axis, position)| axis.corner(position))
            .collect();
        Region::new(corner, chunk)
    })
}

/// The chunks that a region touches along one axis.
struct TouchedAxis {
    chunks: usize,
    chunk_len: usize,
    /// The `n`-th of them holds the element `first + n * step`.
    first: usize,
    step: usize,
}

impl TouchedAxis {
    fn of(region: &Region, axis: usize, chunk_len: usize) -> Self {
        let first = region.offset[axis];
        let stride = region.stride[axis];
        if stride >= chunk_len {
            // Every element of the region is in a chunk of its own.
            return Self {
                chunks: region.shape[axis],
                chunk_len,
                first,
                step: stride,
            };
        }
        let last = first + (region.shape[axis] - 1) * stride;
        Self {
            chunks: last / chunk_len - first / chunk_len + 1,
            chunk_len,
            first: first / chunk_len * chunk_len,
            step: chunk_len,
        }
    }

    /// Where the `position`-th of these chunks starts.
    fn corner(&self, position: usize) -> usize {
        let element = self.first + position * self.step;
        element / self.chunk_len * self.chunk_len
    }
}
