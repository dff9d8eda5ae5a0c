//! NumPy's notation for a part of an array, such as `0, -3:, ::2`.

use std::str::FromStr;

#[derive(Clone, Copy)]
enum Index {
    One(isize),
    Range(Option<isize>, Option<isize>, isize),
    /// `...`, which is all of the axes that the others leave.
    Rest,
}

#[derive(Clone, Default)]
pub struct Slice(Vec<Index>);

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
    pub fn position(self, index: usize) -> usize {
        (self.first as i128 + index as i128 * self.step as i128) as usize
    }

    /// `len` of its positions, from the one numbered `start`.
    pub fn part(self, start: usize, len: usize) -> Self {
        Self { first: self.position(start), len, ..self }
    }

    pub fn lowest(self) -> usize {
        self.position(if self.step < 0 { self.len.saturating_sub(1) } else { 0 })
    }
}

impl FromStr for Slice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let text = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        let number = |text: &str| text.parse::<isize>().map_err(|_| format!("{text:?} is not a whole number"));
        let bound = |text: &str| (!text.is_empty()).then(|| number(text)).transpose();
        let index = |text: &str| match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["..."] => Ok(Index::Rest),
            [one] => number(one).map(Index::One),
            [start, stop] => Ok(Index::Range(bound(start)?, bound(stop)?, 1)),
            [start, stop, step] => match bound(step)? {
                Some(0) => Err("a step cannot be 0".into()),
                step => Ok(Index::Range(bound(start)?, bound(stop)?, step.unwrap_or(1))),
            },
            _ => Err(format!("{text:?} has more than start, stop and step")),
        };
        let indices: Vec<_> = text.split_terminator(',').map(index).collect::<Result<_, String>>()?;
        if indices.iter().filter(|index| matches!(index, Index::Rest)).count() > 1 {
            return Err("`...` can be used only once".into());
        }
        Ok(Self(indices))
    }
}

impl Slice {
    /// What it takes of each axis of an array.
    pub fn axes(&self, shape: &[usize]) -> Result<Vec<Axis>, String> {
        let rest = self.0.iter().position(|index| matches!(index, Index::Rest));
        let (before, after) = rest.map_or((&self.0[..], &[][..]), |rest| (&self.0[..rest], &self.0[rest + 1..]));
        let given = before.len() + after.len();
        let Some(whole) = shape.len().checked_sub(given) else {
            return Err(format!("the slice has {given} axes, and the shape is {shape:?}"));
        };
        let indices = before.iter().chain(std::iter::repeat_n(&Index::Rest, whole)).chain(after);
        indices.zip(shape).map(|(index, &len)| index.within(len)).collect()
    }
}

impl Index {
    fn within(self, len: usize) -> Result<Axis, String> {
        let end = len as i128;
        let from_start = |index: isize| index as i128 + if index < 0 { end } else { 0 };
        match self {
            Self::Rest => Ok(Axis { first: 0, len, step: 1, is_dropped: false }),
            Self::One(index) if (0..end).contains(&from_start(index)) => {
                Ok(Axis { first: from_start(index) as usize, len: 1, step: 1, is_dropped: true })
            }
            Self::One(index) => Err(format!("the index {index} is out of bounds for an axis of {len}")),
            Self::Range(start, stop, step) => {
                let (low, high) = if step > 0 { (0, end) } else { (-1, end - 1) };
                let clamped = |bound: Option<isize>, open| bound.map_or(open, |at| from_start(at).clamp(low, high));
                let start = clamped(start, if step > 0 { low } else { high });
                let span = (clamped(stop, if step > 0 { high } else { low }) - start) * step.signum() as i128;
                let len = (span.max(0) as usize).div_ceil(step.unsigned_abs());
                Ok(Axis { first: start.max(0) as usize, len, step, is_dropped: false })
            }
        }
    }
}
