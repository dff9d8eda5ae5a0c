//! Checking that the ranks' boxes cover each array exactly once.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::inventory::FoundArray;
use crate::part::{Bounds, len_of};
use crate::team::Seat;

/// The start and the end of each range of each of this rank's boxes.
pub(crate) fn corners_of(arrays: &[FoundArray]) -> Vec<usize> {
    let mut corners = Vec::new();
    for array in arrays {
        for range in &array.part.bounds().ranges {
            corners.extend([range.start, range.end]);
        }
    }
    corners
}

/// `corners` are those of all ranks. Each rank compares only its own boxes with the others.
pub(crate) fn check(arrays: &[FoundArray], corners: &[usize], seat: Seat) -> Result<()> {
    let ranges: Vec<_> = corners.chunks(2).map(|ends| ends[0]..ends[1]).collect();
    let ranges_of_one_rank = ranges.len() / seat.ranks;

    let mut first_axis = 0;
    for array in arrays {
        let own = array.part.bounds();
        let axes = first_axis..first_axis + own.shape.len();
        let by_rank = ranges.chunks(ranges_of_one_rank);
        let boxes: Vec<_> = by_rank.map(|ranges| &ranges[axes.clone()]).collect();
        check_array(own, &boxes, seat).map_err(|error| error.at(&array.path))?;
        first_axis = axes.end;
    }
    Ok(())
}

fn check_array(own: &Bounds, boxes: &[&[Range<usize>]], seat: Seat) -> Result<()> {
    for (rank, other) in boxes.iter().enumerate() {
        if rank != seat.rank && overlap(&own.ranges, other) {
            return Err(Error::invalid(format_args!(
                "this rank's box {:?} overlaps the box {other:?} of rank {rank}",
                own.ranges
            )));
        }
    }
    // If no rank finds an overlap, boxes with enough elements leave no gap.
    let lengths = boxes.iter().map(|ranges| len_of(ranges));
    let covered = lengths.fold(0, usize::saturating_add);
    let len = own.shape.iter().product();
    if covered < len {
        return Err(Error::invalid(format_args!(
            "the boxes leave a gap: they hold {covered} of the {len} elements of shape {:?}",
            own.shape
        )));
    }
    Ok(())
}

fn overlap(first: &[Range<usize>], second: &[Range<usize>]) -> bool {
    let mut axes = first.iter().zip(second);
    axes.all(|(first, second)| first.start.max(second.start) < first.end.min(second.end))
}
