//! Boxes in row-major arrays, and the arithmetic on them.

use std::ops::Range;

use crate::error::{Result, bail};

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
        Self { offset: offset.into(), stride: vec![1; shape.len()], shape }
    }

    /// Takes every `stride`-th element of each axis. The shape still counts the elements taken.
    #[must_use]
    pub fn stride(self, stride: impl Into<Vec<usize>>) -> Self {
        Self { stride: stride.into(), ..self }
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

    /// Checks that it lies in an array of this shape.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<()> {
        for (name, sizes) in [("shape", &self.shape), ("offset", &self.offset), ("stride", &self.stride)] {
            if sizes.len() != shape.len() {
                bail!(
                    Mismatch,
                    "the region's {name} has rank {}, and the array of shape {shape:?} has rank {}",
                    sizes.len(),
                    shape.len()
                );
            }
        }
        for (axis, &extent) in shape.iter().enumerate() {
            let (offset, count, stride) = (self.offset[axis], self.shape[axis], self.stride[axis]);
            if stride == 0 {
                bail!(Invalid, "the region's stride is 0 on axis {axis}");
            }
            let end = offset as u128 + count.checked_sub(1).map_or(0, |steps| steps as u128 * stride as u128 + 1);
            if end > extent as u128 {
                bail!(Range, "the region is out of bounds on axis {axis}: it ends at {end}, and the array at {extent}");
            }
        }
        Ok(())
    }

    /// The few boxes that hold, in order, a range of an array's elements.
    pub(crate) fn covering(shape: &[usize], mut range: Range<usize>) -> Vec<Self> {
        let (mut boxes, steps) = (Vec::new(), steps(shape));
        while !range.is_empty() {
            let mut region = Self::new(unravel(shape, range.start), vec![1; shape.len()]);
            let fits = |&axis: &usize| range.start.is_multiple_of(steps[axis]) && steps[axis] <= range.len();
            if let Some(axis) = (0..shape.len()).find(fits) {
                region.shape[axis] = (range.len() / steps[axis]).min(shape[axis] - region.offset[axis]);
                region.shape[axis + 1..].copy_from_slice(&shape[axis + 1..]);
            }
            range.start += region.len();
            boxes.push(region);
        }
        boxes
    }

    /// The longest runs of neighbouring elements that make up this box of an array, in order.
    pub(crate) fn runs(&self, shape: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
        let steps = steps(shape);
        let (mut outer, mut len) = (shape.len(), 1);
        while outer > 0 && len == steps[outer - 1] && (self.stride[outer - 1] == 1 || self.shape[outer - 1] == 1) {
            outer -= 1;
            len *= self.shape[outer];
        }
        let first: usize = self.offset.iter().zip(&steps).map(|(offset, step)| offset * step).sum();
        let axes: Vec<_> =
            (0..outer).rev().map(|axis| (self.shape[axis], self.stride[axis].wrapping_mul(steps[axis]))).collect();
        (0..self.len().checked_div(len).unwrap_or(0)).map(move |mut run| {
            let mut start = first;
            for (count, step) in &axes {
                start += run % count * step;
                run /= count;
            }
            start..start + len
        })
    }

    /// The part of this box inside `block`: as a box of the block, and as a box of this box.
    pub(super) fn overlap(&self, block: &Self) -> Option<(Self, Self)> {
        let (mut inside, mut part) = (self.clone(), Self::whole(&self.shape));
        for axis in 0..self.shape.len() {
            let index = |position: usize| {
                position.saturating_sub(self.offset[axis]).div_ceil(self.stride[axis]).min(self.shape[axis])
            };
            let (first, end) = (index(block.offset[axis]), index(block.offset[axis].saturating_add(block.shape[axis])));
            if first == end {
                return None;
            }
            inside.offset[axis] = self.offset[axis] + first * self.stride[axis] - block.offset[axis];
            (inside.shape[axis], part.shape[axis], part.offset[axis]) = (end - first, end - first, first);
        }
        Some((inside, part))
    }
}

/// Copies the elements of some runs into other runs of the same total length.
pub(super) fn copy_runs(
    source: &[u8],
    from: impl Iterator<Item = Range<usize>>,
    target: &mut [u8],
    mut to: impl Iterator<Item = Range<usize>>,
    size: usize,
) {
    let mut room = 0..0;
    for mut run in from {
        while !run.is_empty() {
            if room.is_empty() {
                room = to.next().expect("both sides hold as many elements");
            }
            let len = run.len().min(room.len());
            target[room.start * size..][..len * size].copy_from_slice(&source[run.start * size..][..len * size]);
            (run.start, room.start) = (run.start + len, room.start + len);
        }
    }
}

/// How many elements lie between neighbours on each axis.
pub(super) fn steps(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
}

/// The coordinates of the `index`-th element.
pub(crate) fn unravel(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, extent) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % extent, index / extent);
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
                let elements: Vec<_> = boxes.iter().flat_map(|region| region.runs(&shape)).flatten().collect();
                assert_eq!(elements, (start..end).collect::<Vec<_>>());
                assert!(boxes.len() <= 2 * shape.len());
            }
        }
    }

    #[test]
    fn strided_box_visits_numpys_elements() {
        let region = Region::new([1, 0], [2, 3]).stride([2, 2]);
        assert_eq!(region.runs(&[4, 5]).flatten().collect::<Vec<_>>(), [5, 7, 9, 15, 17, 19]);
    }
}
