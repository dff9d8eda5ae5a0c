//! NumPy's notation for a part of an array, such as `0, -3:, ::2`.

use std::path::Path;
use std::str::FromStr;

use serde_hdf5::{Entry, EntryKind};

use crate::cli::failure::{Failure, Result};

/// The argument of `--slice`.
#[derive(Clone)]
pub struct Slice(Vec<Subscript>);

/// What stands between two commas of a slice.
#[derive(Clone, Copy, PartialEq)]
enum Subscript {
    One(isize),
    Range {
        start: Option<isize>,
        stop: Option<isize>,
        step: isize,
    },
    /// `...`, which takes the whole of every axis that the other subscripts leave.
    Ellipsis,
}

/// The positions that a slice takes on one axis.
#[derive(Clone, Copy)]
pub struct Axis {
    first: usize,
    pub len: usize,
    pub step: isize,
    /// Whether a single index removes the axis from the result.
    pub is_dropped: bool,
}

impl Axis {
    /// Every position of an axis, in order.
    pub fn whole(len: usize) -> Self {
        Self {
            first: 0,
            len,
            step: 1,
            is_dropped: false,
        }
    }

    /// The position in the array of the selected element with this index.
    fn position(self, index: usize) -> usize {
        (self.first as i128 + index as i128 * self.step as i128) as usize
    }

    /// The selected element of a sequence that has this index.
    pub fn row_of<'a>(self, sequence: &Entry<'a>, index: usize) -> serde_hdf5::Result<Entry<'a>> {
        sequence.entry(&self.position(index).to_string())
    }

    /// `len` of its positions, beginning with the one that has the index `start`.
    pub fn part(self, start: usize, len: usize) -> Self {
        Self {
            first: self.position(start),
            len,
            ..self
        }
    }

    /// The smallest of its positions.
    pub fn lowest(self) -> usize {
        if self.step < 0 {
            self.position(self.len.saturating_sub(1))
        } else {
            self.first
        }
    }
}

impl FromStr for Slice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut text = text.trim();
        if let Some(opened) = text.strip_prefix('[')
            && let Some(inside) = opened.strip_suffix(']')
        {
            text = inside;
        }
        let mut subscripts = Vec::new();
        for part in text.split_terminator(',') {
            let subscript = part.parse()?;
            if subscript == Subscript::Ellipsis && subscripts.contains(&subscript) {
                return Err("`...` can be used only once".into());
            }
            subscripts.push(subscript);
        }
        Ok(Self(subscripts))
    }
}

impl FromStr for Subscript {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        match parts[..] {
            ["..."] => Ok(Self::Ellipsis),
            [index] => Ok(Self::One(parse_number(index)?)),
            [start, stop] => parse_range(start, stop, ""),
            [start, stop, step] => parse_range(start, stop, step),
            _ => Err(format!("{text:?} has more than start, stop and step")),
        }
    }
}

fn parse_range(start: &str, stop: &str, step: &str) -> Result<Subscript, String> {
    let step = parse_optional_number(step)?.unwrap_or(1);
    if step == 0 {
        return Err("a step cannot be 0".into());
    }
    Ok(Subscript::Range {
        start: parse_optional_number(start)?,
        stop: parse_optional_number(stop)?,
        step,
    })
}

fn parse_optional_number(text: &str) -> Result<Option<isize>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(parse_number(text)?))
}

fn parse_number(text: &str) -> Result<isize, String> {
    text.parse()
        .map_err(|_| format!("{text:?} is not a whole number"))
}

impl Slice {
    /// What it takes of each axis of an array or a sequence in `file`.
    pub fn axes_of(&self, entry: &Entry<'_>, file: &Path) -> Result<Vec<Axis>> {
        let refuse = |cause: &str| Failure::at(file, entry.path(), cause);
        let can_be_sliced = matches!(
            entry.kind(),
            EntryKind::Number | EntryKind::Bytes | EntryKind::Array | EntryKind::Sequence
        );
        let shape = match entry.shape() {
            Some(shape) if can_be_sliced => shape,
            None if entry.kind() == EntryKind::Sequence => vec![entry.members()?.len()],
            _ => return Err(refuse("only an array or a sequence can be sliced")),
        };
        self.axes(&shape).map_err(|cause| refuse(&cause))
    }

    fn axes(&self, shape: &[usize]) -> Result<Vec<Axis>, String> {
        // A slice without `...` behaves as if it ended in one.
        let mut sides = self.0.split(|&subscript| subscript == Subscript::Ellipsis);
        let before = sides.next().unwrap_or_default();
        let after = sides.next().unwrap_or_default();

        let given = before.len() + after.len();
        if given > shape.len() {
            return Err(format!(
                "the slice has {given} axes, and the shape is {shape:?}"
            ));
        }
        let mut subscripts = before.to_vec();
        subscripts.resize(shape.len() - after.len(), Subscript::Ellipsis);
        subscripts.extend(after);

        let mut axes = Vec::new();
        for (subscript, &len) in subscripts.iter().zip(shape) {
            axes.push(subscript.on_axis(len)?);
        }
        Ok(axes)
    }
}

impl Subscript {
    fn on_axis(self, len: usize) -> Result<Axis, String> {
        match self {
            Self::Ellipsis => Ok(Axis::whole(len)),
            Self::One(index) => single_position(index, len),
            Self::Range { start, stop, step } => Ok(range_of_positions(start, stop, step, len)),
        }
    }
}

/// A negative index counts from the end.
fn from_start(index: isize, len: usize) -> i128 {
    if index < 0 {
        index as i128 + len as i128
    } else {
        index as i128
    }
}

fn single_position(index: isize, len: usize) -> Result<Axis, String> {
    let position = from_start(index, len);
    if position < 0 || position >= len as i128 {
        return Err(format!(
            "the index {index} is out of bounds for an axis of {len}"
        ));
    }
    Ok(Axis {
        first: position as usize,
        len: 1,
        step: 1,
        is_dropped: true,
    })
}

/// As in Python, a bound beyond either end is moved to that end.
fn range_of_positions(start: Option<isize>, stop: Option<isize>, step: isize, len: usize) -> Axis {
    // A range that runs downwards starts at the last element and stops before the first.
    let open_start = if step > 0 { 0 } else { len as i128 - 1 };
    let open_stop = if step > 0 { len as i128 } else { -1 };
    let lowest = open_start.min(open_stop);
    let highest = open_start.max(open_stop);
    let resolve = |bound: Option<isize>, open: i128| match bound {
        Some(index) => from_start(index, len).clamp(lowest, highest),
        None => open,
    };

    let start = resolve(start, open_start);
    let stop = resolve(stop, open_stop);
    let distance = if step > 0 { stop - start } else { start - stop };
    Axis {
        first: start.max(0) as usize,
        len: (distance.max(0) as usize).div_ceil(step.unsigned_abs()),
        step,
        is_dropped: false,
    }
}
