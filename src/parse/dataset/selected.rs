//! A selection as it applies to an array of a known shape.
//!
//! The selected elements have an order. An element's *ordinal* is the number of those before it.

use std::ops::Range;

use crate::base::element::count;
use crate::base::error::{Result, bail};
use crate::base::limits::Budget;
use crate::base::region::{Region, unravel};
use crate::parse::structure::selection::{Blocks, Selection, UNLIMITED};

pub(super) enum Selected {
    Regular(Vec<Axis>),
    /// Any other selection, as runs in the order of their ordinals. Each lies within one row.
    Runs(Vec<Run>),
}

/// The positions that are selected on one axis. They come in blocks, of which the last may be cut short.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    start: usize,
    stride: usize,
    block: usize,
    pub len: usize,
}

/// Selected elements that are neighbours in row-major order, and also by their ordinals.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Where the first of them is, in the array or in some region of it.
    pub start: usize,
    pub ordinal: usize,
    pub len: usize,
}

impl Axis {
    /// An unlimited selection ends where the axis of length `extent` does.
    fn new(blocks: Blocks, extent: usize) -> Self {
        let Blocks {
            start,
            stride,
            count,
            block,
        } = blocks;
        let room = extent.saturating_sub(start);
        let len = match (count, block) {
            (_, UNLIMITED) => room,
            (UNLIMITED, _) => room / stride * block + block.min(room % stride),
            _ => count.saturating_mul(block),
        };
        if count <= 1 || stride == block || block == 0 {
            return Self::without_gaps(start, len);
        }
        Self {
            start,
            stride,
            block,
            len,
        }
    }

    /// It is the first part of one block that never ends.
    fn without_gaps(start: usize, len: usize) -> Self {
        Self {
            start,
            stride: usize::MAX,
            block: usize::MAX,
            len,
        }
    }

    /// The position that has this ordinal, and how many are selected from there on without a gap.
    fn locate(self, ordinal: usize) -> (usize, usize) {
        let within_block = ordinal % self.block;
        let block_start = (ordinal / self.block).saturating_mul(self.stride);
        let position = self
            .start
            .saturating_add(block_start)
            .saturating_add(within_block);
        (
            position,
            (self.block - within_block).min(self.len - ordinal),
        )
    }

    /// The position after the last one that is selected, or 0 if none is.
    fn end(self) -> usize {
        match self.len {
            0 => 0,
            len => self.locate(len - 1).0.saturating_add(1),
        }
    }

    /// The ordinal of the first position from `position` on that is selected.
    fn ordinal_from(self, position: usize) -> usize {
        let distance = position.saturating_sub(self.start);
        distance / self.stride * self.block + self.block.min(distance % self.stride)
    }

    /// The selected positions among those that a region has on this axis.
    fn runs_in(self, region: &Region, axis: usize) -> impl Iterator<Item = Run> {
        let first = region.offset[axis];
        let stride = region.stride[axis];
        let region_len = region.shape[axis];
        // This is a position in the region.
        let mut next = 0;
        std::iter::from_fn(move || {
            while next < region_len {
                let ordinal = self.ordinal_from(first + next * stride);
                if ordinal >= self.len {
                    break;
                }
                let (position, room) = self.locate(ordinal);
                if position != first + next * stride {
                    next = (position - first).div_ceil(stride);
                    continue;
                }
                let start = next;
                let len = if stride == 1 {
                    room.min(region_len - start)
                } else {
                    1
                };
                next += len;
                return Some(Run {
                    start,
                    ordinal,
                    len,
                });
            }
            None
        })
    }
}

impl Selected {
    pub(super) fn new(selection: &Selection, shape: &[usize], budget: &Budget) -> Result<Self> {
        let selected = match selection {
            Selection::Nothing => Self::Runs(Vec::new()),
            Selection::All => {
                let whole = |&len: &usize| Axis::new(Blocks::single(0, len), len);
                Self::Regular(shape.iter().map(whole).collect())
            }
            Selection::Regular(axes) => {
                check_rank(axes.len(), shape)?;
                let axes = axes.iter().zip(shape);
                Self::Regular(axes.map(|(&blocks, &len)| Axis::new(blocks, len)).collect())
            }
            Selection::Points(points) => {
                let single = |point: &Vec<usize>| Region::new(&point[..], vec![1; point.len()]);
                Self::Runs(numbered(rows_of(points.iter().map(single), shape, budget)?))
            }
            Selection::Boxes(boxes) => {
                let rows = rows_of(boxes.iter().map(|axes| region_of(axes)), shape, budget)?;
                Self::Runs(numbered(merged(rows)))
            }
        };
        selected.check_len()?;
        Ok(selected)
    }

    pub(super) fn check_len(&self) -> Result<()> {
        if self.counts().is_some_and(|counts| count(&counts).is_none()) {
            bail!(
                Malformed,
                "a virtual dataset selects more than can be counted"
            );
        }
        Ok(())
    }

    pub(super) fn memory_bytes(&self) -> usize {
        match self {
            Self::Regular(axes) => size_of_val(&axes[..]),
            Self::Runs(runs) => size_of_val(&runs[..]),
        }
    }

    /// How long an axis must be to hold the selection, which has been made for `shape`.
    pub(super) fn end(&self, shape: &[usize], axis: usize) -> usize {
        match self {
            Self::Regular(axes) => axes[axis].end(),
            Self::Runs(runs) => {
                let end = |run: &Run| unravel(shape, run.start + run.len - 1)[axis] + 1;
                runs.iter().map(end).max().unwrap_or(0)
            }
        }
    }

    /// How many positions a regular selection has on each axis.
    pub(super) fn counts(&self) -> Option<Vec<usize>> {
        match self {
            Self::Regular(axes) => Some(axes.iter().map(|axis| axis.len).collect()),
            Self::Runs(_) => None,
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Regular(axes) => axes.iter().map(|axis| axis.len).product(),
            Self::Runs(runs) => runs.last().map_or(0, |last| last.ordinal + last.len),
        }
    }

    /// The elements of the array that start with the one of this ordinal and follow it without a gap.
    ///
    /// It is `None` if there is no such element in the array.
    pub(super) fn locate(&self, shape: &[usize], ordinal: usize) -> Option<Range<usize>> {
        if ordinal >= self.len() {
            return None;
        }
        let axes = match self {
            Self::Regular(axes) => axes,
            Self::Runs(runs) => {
                let run = runs[runs.partition_point(|run| run.ordinal <= ordinal) - 1];
                return Some(run.start + ordinal - run.ordinal..run.start + run.len);
            }
        };
        let mut start = 0;
        let mut len = 1;
        let mut outer_ordinal = ordinal;
        let mut step = 1;
        for (number, (axis, &extent)) in axes.iter().zip(shape).rev().enumerate() {
            let (position, room) = axis.locate(outer_ordinal % axis.len);
            if position >= extent {
                return None;
            }
            if number == 0 {
                len = room.min(extent - position);
            }
            start += position * step;
            step *= extent;
            outer_ordinal /= axis.len;
        }
        Some(start..start + len)
    }

    /// Visits the selected elements that lie in a region of the array, as runs of that region.
    pub(super) fn for_each_run_in(
        &self,
        shape: &[usize],
        region: &Region,
        mut visit: impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Regular(axes) => {
                let is_missed =
                    |(number, axis): (usize, &Axis)| axis.runs_in(region, number).next().is_none();
                if axes.iter().enumerate().any(is_missed) {
                    return Ok(());
                }
                Product { axes, region }.visit_from(0, 0, 0, &mut visit)
            }
            Self::Runs(runs) => {
                let span = region.span(shape);
                let near = |run: &&Run| run.start < span.end && run.start + run.len > span.start;
                runs.iter()
                    .filter(near)
                    .try_for_each(|run| visit_overlap(*run, shape, region, &mut visit))
            }
        }
    }
}

/// The elements of a region that are selected on each of its axes.
struct Product<'a> {
    axes: &'a [Axis],
    region: &'a Region,
}

impl Product<'_> {
    /// `start` and `rank` count, in row-major order, what has been chosen on the axes before `axis`.
    fn visit_from(
        &self,
        axis: usize,
        start: usize,
        ordinal: usize,
        visit: &mut impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        if self.axes.is_empty() {
            return visit(Run {
                start,
                ordinal,
                len: 1,
            });
        }
        for run in self.axes[axis].runs_in(self.region, axis) {
            let start = start * self.region.shape[axis] + run.start;
            let ordinal = ordinal * self.axes[axis].len + run.ordinal;
            if axis + 1 == self.axes.len() {
                visit(Run {
                    start,
                    ordinal,
                    ..run
                })?;
                continue;
            }
            for further in 0..run.len {
                self.visit_from(axis + 1, start + further, ordinal + further, visit)?;
            }
        }
        Ok(())
    }
}

/// Visits the elements that a run of the array shares with a region.
fn visit_overlap(
    run: Run,
    shape: &[usize],
    region: &Region,
    visit: &mut impl FnMut(Run) -> Result<()>,
) -> Result<()> {
    let mut row_shape = vec![1; shape.len()];
    row_shape[shape.len() - 1] = run.len;
    let row = Region::new(unravel(shape, run.start), row_shape);
    let Some(overlap) = region.overlap(&row) else {
        return Ok(());
    };
    let mut start = overlap.in_region.span(&region.shape).start;
    for part in overlap.in_block.runs(&row.shape) {
        let ordinal = run.ordinal + part.start;
        let len = part.len();
        visit(Run {
            start,
            ordinal,
            len,
        })?;
        start += len;
    }
    Ok(())
}

fn check_rank(rank: usize, shape: &[usize]) -> Result<()> {
    if rank != shape.len() {
        bail!(
            Malformed,
            "a virtual dataset selects {rank} axes of an array with {}",
            shape.len()
        );
    }
    Ok(())
}

fn region_of(axes: &[Blocks]) -> Region {
    let corner: Vec<_> = axes.iter().map(|axis| axis.start).collect();
    let shape: Vec<_> = axes.iter().map(|axis| axis.block).collect();
    Region::new(corner, shape)
}

/// The rows of some boxes, as ranges of the array's elements.
fn rows_of(
    boxes: impl Iterator<Item = Region>,
    shape: &[usize],
    budget: &Budget,
) -> Result<Vec<Range<usize>>> {
    let mut rows = Vec::new();
    for region in boxes {
        check_rank(region.shape.len(), shape)?;
        if region.check(shape).is_err() {
            bail!(
                External,
                "a virtual dataset selects elements outside an array of shape {shape:?}"
            );
        }
        let row_len = region.shape[shape.len() - 1];
        budget.spend(region.len() / row_len, size_of::<Run>())?;
        for run in region.runs(shape) {
            rows.extend(run.step_by(row_len).map(|start| start..start + row_len));
        }
    }
    Ok(rows)
}

/// Puts rows in row-major order, with each element only once.
fn merged(mut rows: Vec<Range<usize>>) -> Vec<Range<usize>> {
    rows.sort_by_key(|row| row.start);
    let mut end = 0;
    rows.retain_mut(|row| {
        row.start = row.start.max(end);
        end = end.max(row.end);
        row.start < row.end
    });
    rows
}

fn numbered(rows: Vec<Range<usize>>) -> Vec<Run> {
    let mut ordinal = 0;
    let mut runs = Vec::with_capacity(rows.len());
    for row in rows {
        let len = row.len();
        runs.push(Run {
            start: row.start,
            ordinal,
            len,
        });
        ordinal += len;
    }
    runs
}
