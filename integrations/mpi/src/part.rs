//! One rank's part of an array.

use std::ops::Range;

use serde_hdf5::{Element, ElementType, Region};

use crate::error::{Error, Result};

/// A box that is known to lie inside an array.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bounds {
    /// The shape of the whole array.
    pub shape: Vec<usize>,
    pub ranges: Vec<Range<usize>>,
}

impl Bounds {
    pub(crate) fn new(shape: Vec<usize>, ranges: Vec<Range<usize>>) -> Result<Self> {
        if shape.is_empty() {
            return Err(Error::invalid("a sharded array needs at least one axis"));
        }
        let mut lengths = shape.iter().map(|&len| len.max(1));
        if lengths.try_fold(1, usize::checked_mul).is_none() {
            let message = format!("an array of shape {shape:?} is larger than any file");
            return Err(Error::invalid(message));
        }
        let fits = |(range, &len): (&Range<usize>, _)| range.start <= range.end && range.end <= len;
        if ranges.len() != shape.len() || !ranges.iter().zip(&shape).all(fits) {
            let message = format!("the box {ranges:?} is not inside an array of shape {shape:?}");
            return Err(Error::invalid(message));
        }
        Ok(Self { shape, ranges })
    }

    pub(crate) fn is_whole(&self) -> bool {
        len_of(&self.ranges) == self.shape.iter().product::<usize>()
    }

    pub(crate) fn region(&self) -> Region {
        let offset: Vec<_> = self.ranges.iter().map(|range| range.start).collect();
        let shape: Vec<_> = self.ranges.iter().map(Range::len).collect();
        Region::new(offset, shape)
    }
}

/// The number of elements in a box.
pub(crate) fn len_of(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).product()
}

#[derive(Clone, PartialEq)]
pub(crate) struct Part<T> {
    pub bounds: Bounds,
    pub elements: Vec<T>,
}

/// A [`Part`] of any element type.
pub(crate) trait AnyPart {
    fn bounds(&self) -> &Bounds;
    fn element_type(&self) -> ElementType;
    fn bytes(&self) -> &[u8];

    /// What tells it from every other part that exists now.
    fn identity(&self) -> *const Bounds {
        self.bounds()
    }
}

impl<T: Element> AnyPart for Part<T> {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn element_type(&self) -> ElementType {
        T::TYPE
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.elements)
    }
}
