//! Which box of an array a rank gets.

use std::ops::Range;

use mpi::traits::Communicator;

use crate::error::{Error, Result};
use crate::part::Bounds;
use crate::team::Seat;

/// Which box of an array a rank gets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// An even share of this axis, and all of the others. If the axis does not divide, the lowest
    /// ranks get one position more, as with NumPy's `array_split`.
    Along(usize),
    /// The whole array.
    Whole,
    /// These positions on each axis.
    Ranges(Vec<Range<usize>>),
}

impl Split {
    /// This rank's box of an array of `shape`. It does not communicate.
    ///
    /// # Errors
    /// It fails if the array has no such axis, or if the ranges do not lie inside it.
    pub fn ranges(
        self,
        communicator: &impl Communicator,
        shape: &[usize],
    ) -> Result<Vec<Range<usize>>> {
        Ok(self.bounds(Seat::in_group(communicator), shape)?.ranges)
    }

    pub(crate) fn bounds(self, seat: Seat, shape: &[usize]) -> Result<Bounds> {
        let mut ranges: Vec<_> = shape.iter().map(|&len| 0..len).collect();
        match self {
            Self::Whole => {}
            Self::Ranges(chosen) => ranges = chosen,
            Self::Along(axis) if axis < shape.len() => ranges[axis] = even_share(shape[axis], seat),
            Self::Along(axis) => {
                let message = format!("an array of shape {shape:?} has no axis {axis} to split");
                return Err(Error::invalid(message));
            }
        }
        Bounds::new(shape.to_vec(), ranges)
    }
}

fn even_share(len: usize, seat: Seat) -> Range<usize> {
    let shortest = len / seat.ranks;
    let longer_shares = len % seat.ranks;
    let start_of = |rank: usize| rank * shortest + rank.min(longer_shares);
    start_of(seat.rank)..start_of(seat.rank + 1)
}
