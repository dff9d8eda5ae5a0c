//! Boxes in row-major arrays, and the arithmetic on them.

use std::ops::Range;

use super::error::{Result, bail};

/// The highest rank that HDF5 allows an array to have.
pub(crate) const MAX_RANK: usize = 32;

/// A box in an array: on each axis, `shape` elements from `offset`, `stride` apart.
///
/// ```
/// # use serde_hdf5::Region;
/// // NumPy's `[2:4, 0:10:2]`.
/// let region = Region::new([2, 0], [2, 5]).stride([1, 2]);
/// assert_eq!(region.shape(), [2, 5]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub(crate) offset: Vec<usize>,
    pub(crate) shape: Vec<usize>,
    pub(crate) stride: Vec<usize>,
}

impl Region {
    /// The box of `shape` whose first corner is `offset`.
    pub fn new(offset: impl Into<Vec<usize>>, shape: impl Into<Vec<usize>>) -> Self {
        let shape = shape.into();
        Self {
            offset: offset.into(),
            stride: vec![1; shape.len()],
            shape,
        }
    }

    /// Takes every `stride`-th element of each axis. The shape still counts the elements taken.
    #[must_use]
    pub fn stride(self, stride: impl Into<Vec<usize>>) -> Self {
        Self {
            stride: stride.into(),
            ..self
        }
    }

    /// The shape of the array that reading this box gives.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn whole(shape: &[usize]) -> Self {
        Self::new(vec![0; shape.len()], shape)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Checks that it lies inside an array of this shape.
    pub(crate) fn check(&self, array_shape: &[usize]) -> Result<()> {
        let rank = array_shape.len();
        for (name, sizes) in [
            ("shape", &self.shape),
            ("offset", &self.offset),
            ("stride", &self.stride),
        ] {
            if sizes.len() != rank {
                bail!(
                    Mismatch,
                    "the region's {name} has rank {}, and the array of shape {array_shape:?} has rank {rank}",
                    sizes.len()
                );
            }
        }
        for (axis, &extent) in array_shape.iter().enumerate() {
            if self.stride[axis] == 0 {
                bail!(Invalid, "the region's stride is 0 on axis {axis}");
            }
            let end = self.end(axis);
            if end > extent as u128 {
                bail!(
                    Range,
                    "the region is out of bounds on axis {axis}: it ends at {end}, and the array at {extent}"
                );
            }
        }
        Ok(())
    }

    /// The position after its last element on an axis, in a type that cannot overflow.
    fn end(&self, axis: usize) -> u128 {
        let offset = self.offset[axis] as u128;
        match self.shape[axis] as u128 {
            0 => offset,
            count => offset + (count - 1) * self.stride[axis] as u128 + 1,
        }
    }

    /// The part of this unstrided region that lies inside an array, as a chunk at its edge needs.
    pub(crate) fn clipped_to(&self, array_shape: &[usize]) -> Self {
        let mut clipped = self.clone();
        for (axis, extent) in array_shape.iter().enumerate() {
            clipped.shape[axis] = self.shape[axis].min(extent - self.offset[axis]);
        }
        clipped
    }

    /// The few regions that hold a row-major range of an array's elements, in order.
    pub(crate) fn covering(array_shape: &[usize], mut range: Range<usize>) -> Vec<Self> {
        let rank = array_shape.len();
        let steps = steps(array_shape);
        let mut regions = Vec::new();
        while !range.is_empty() {
            let mut region = Self::new(unravel(array_shape, range.start), vec![1; rank]);
            // Take as many whole rows as fit, on the outermost axis on which a row starts here.
            let starts_a_row =
                |step: &usize| range.start.is_multiple_of(*step) && *step <= range.len();
            if let Some(axis) = steps.iter().position(starts_a_row) {
                let rows_left = array_shape[axis] - region.offset[axis];
                region.shape[axis] = (range.len() / steps[axis]).min(rows_left);
                region.shape[axis + 1..].copy_from_slice(&array_shape[axis + 1..]);
            }
            range.start += region.len();
            regions.push(region);
        }
        regions
    }

    /// The shortest row-major range of an array that holds all its elements. It must have some.
    pub(crate) fn span(&self, array_shape: &[usize]) -> Range<usize> {
        let mut first = 0;
        let mut last = 0;
        for (axis, extent) in array_shape.iter().enumerate() {
            first = first * extent + self.offset[axis];
            last = last * extent + (self.end(axis) - 1) as usize;
        }
        first..last + 1
    }

    /// Its elements as the longest possible row-major ranges of an array, in order.
    pub(crate) fn runs(&self, array_shape: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
        let steps = steps(array_shape);

        // The innermost axes join into one run, for as long as they leave no gap.
        let mut outer_rank = array_shape.len();
        let mut run_len = 1;
        for axis in (0..array_shape.len()).rev() {
            let has_gaps = self.stride[axis] != 1 && self.shape[axis] != 1;
            if has_gaps || run_len != steps[axis] {
                break;
            }
            outer_rank = axis;
            run_len *= self.shape[axis];
        }

        // For each other axis, innermost first: how many runs there are, and how far apart.
        let mut outer_axes = Vec::new();
        for axis in (0..outer_rank).rev() {
            outer_axes.push((
                self.shape[axis],
                self.stride[axis].wrapping_mul(steps[axis]),
            ));
        }

        let first: usize = self
            .offset
            .iter()
            .zip(&steps)
            .map(|(offset, step)| offset * step)
            .sum();
        let run_count = self.len().checked_div(run_len).unwrap_or(0);
        (0..run_count).map(move |mut number| {
            let mut start = first;
            for (count, distance) in &outer_axes {
                start += number % count * distance;
                number /= count;
            }
            start..start + run_len
        })
    }

    /// The elements that this region shares with an unstrided `block`, if there are any.
    pub(crate) fn overlap(&self, block: &Self) -> Option<Overlap> {
        let mut in_block = self.clone();
        let mut in_region = Self::whole(&self.shape);
        for axis in 0..self.shape.len() {
            let block_start = block.offset[axis];
            let first = self.elements_before(axis, block_start);
            let end = self.elements_before(axis, block_start.saturating_add(block.shape[axis]));
            if first == end {
                return None;
            }
            in_block.offset[axis] = self.offset[axis] + first * self.stride[axis] - block_start;
            in_block.shape[axis] = end - first;
            in_region.offset[axis] = first;
            in_region.shape[axis] = end - first;
        }
        Some(Overlap {
            in_block,
            in_region,
        })
    }

    /// How many of its elements on an axis come before a position of the array.
    fn elements_before(&self, axis: usize, position: usize) -> usize {
        let distance = position.saturating_sub(self.offset[axis]);
        distance.div_ceil(self.stride[axis]).min(self.shape[axis])
    }
}

/// The same elements, in the coordinates of a block and in those of a region.
pub(crate) struct Overlap {
    pub in_block: Region,
    pub in_region: Region,
}

/// Copies the elements of some runs into other runs of the same total length.
pub(crate) fn copy_runs(
    source: &[u8],
    source_runs: impl Iterator<Item = Range<usize>>,
    target: &mut [u8],
    mut target_runs: impl Iterator<Item = Range<usize>>,
    element_size: usize,
) {
    let mut to = 0..0;
    for mut from in source_runs {
        while !from.is_empty() {
            if to.is_empty() {
                to = target_runs
                    .next()
                    .expect("both sides hold as many elements");
            }
            let len = from.len().min(to.len());
            let bytes = &source[from.start * element_size..][..len * element_size];
            target[to.start * element_size..][..bytes.len()].copy_from_slice(bytes);
            from.start += len;
            to.start += len;
        }
    }
}

/// How many elements lie between neighbours on each axis of a row-major array.
pub(crate) fn steps(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len())
        .map(|axis| shape[axis..].iter().product())
        .collect()
}

/// The coordinates of the `index`-th element of a row-major array.
pub(crate) fn unravel(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, extent) in coordinates.iter_mut().zip(shape).rev() {
        *coordinate = index % extent;
        index /= extent;
    }
    coordinates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_cover_every_range_exactly() {
        let shape = [3, 1, 4, 2];
        for start in 0..24 {
            for end in start..=24 {
                let boxes = Region::covering(&shape, start..end);
                let elements: Vec<_> = boxes
                    .iter()
                    .flat_map(|region| region.runs(&shape))
                    .flatten()
                    .collect();
                assert_eq!(elements, (start..end).collect::<Vec<_>>());
                assert!(boxes.len() <= 2 * shape.len());
            }
        }
    }

    #[test]
    fn strided_box_visits_numpys_elements() {
        let region = Region::new([1, 0], [2, 3]).stride([2, 2]);
        assert_eq!(
            region.runs(&[4, 5]).flatten().collect::<Vec<_>>(),
            [5, 7, 9, 15, 17, 19]
        );
    }
}
