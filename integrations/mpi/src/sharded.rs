//! The array type of a model's sharded fields.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_hdf5::piecewise::{ReservedArray, deserialize_region};
use serde_hdf5::{Element, TensorView};

use crate::context::{self, Pass};
use crate::error::{Error, Result};
use crate::part::{Bounds, Part, len_of};
use crate::walk;

/// This rank's box of an array that is spread over all ranks.
///
/// ```
/// use serde_hdf5_mpi::Sharded;
///
/// // The last two rows of a 4 × 3 array.
/// let weights = Sharded::new([4, 3], [2..4, 0..3], vec![0.5f32; 6])?;
/// assert_eq!(weights.shape(), [4, 3]);
/// assert_eq!(weights.as_slice().len(), 6);
/// # Ok::<(), serde_hdf5_mpi::Error>(())
/// ```
///
/// Outside [`save`](crate::save()) and [`load`](crate::load()), it loads as the whole array, and saves
/// only if it is the whole array. So one process can use the same model with `from_file` and `to_file`.
#[derive(PartialEq)]
pub struct Sharded<T> {
    /// A save keeps a second handle, so that it can write the elements after serde has passed them.
    part: Arc<Part<T>>,
}

impl<T: Element> Sharded<T> {
    /// The box `ranges` of an array of `shape`, with its elements in row-major order. It may be empty.
    ///
    /// # Errors
    /// It fails unless the box lies inside the array and has as many elements as are given.
    pub fn new(
        shape: impl Into<Vec<usize>>,
        ranges: impl Into<Vec<Range<usize>>>,
        elements: Vec<T>,
    ) -> Result<Self> {
        let bounds = Bounds::new(shape.into(), ranges.into())?;
        let len = len_of(&bounds.ranges);
        if elements.len() != len {
            return Err(Error::invalid(format_args!(
                "the box {:?} has {len} elements, and {} were given",
                bounds.ranges,
                elements.len()
            )));
        }
        let part = Arc::new(Part { bounds, elements });
        Ok(Self { part })
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> &[usize] {
        &self.part.bounds.shape
    }

    /// This rank's positions on each axis.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.part.bounds.ranges
    }

    /// This rank's elements, in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.part.elements
    }

    /// The same, to change them.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut Arc::make_mut(&mut self.part).elements
    }

    /// The same, without a copy.
    pub fn into_vec(self) -> Vec<T> {
        Arc::unwrap_or_clone(self.part).elements
    }
}

/// A clone gets a part of its own, because a save tells arrays apart by their parts.
impl<T: Clone> Clone for Sharded<T> {
    fn clone(&self) -> Self {
        let part = Arc::new(Part::clone(&self.part));
        Self { part }
    }
}

impl<T: Element> fmt::Debug for Sharded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.ranges();
        write!(f, "Sharded({ranges:?} of {}{:?})", T::TYPE, self.shape())
    }
}

impl<T: Element> Serialize for Sharded<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match context::note(self.part.clone()) {
            Some(Pass::Finding) => serializer.serialize_unit_struct(walk::SHARDED),
            Some(Pass::Reserving) => {
                ReservedArray::new(T::TYPE, self.shape()).serialize(serializer)
            }
            None if self.part.bounds.is_whole() => {
                let view = TensorView::new(self.shape(), self.as_slice());
                view.map_err(ser::Error::custom)?.serialize(serializer)
            }
            None => Err(ser::Error::custom(
                "this is only a part of an array; `serde_hdf5_mpi::save` saves all parts together",
            )),
        }
    }
}

impl<'de, T: Element> Deserialize<'de> for Sharded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut chosen = None;
        let elements = deserialize_region(deserializer, |path, shape| {
            match context::choose_box(path, shape) {
                Ok(bounds) => Ok(chosen.insert(bounds).region()),
                Err(error) => Err(error.message),
            }
        })?;
        let Bounds { shape, ranges } = chosen.expect("a box is chosen before it is read");
        Self::new(shape, ranges, elements).map_err(de::Error::custom)
    }
}
