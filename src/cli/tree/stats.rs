//! The statistics of one array.

use std::fmt::{self, Display, Write};

use serde::Serialize;
use serde_hdf5::{Entry, Result};

use crate::cli::reading::BLOCK_LEN;
use crate::cli::scalar::scalars;
use crate::cli::terminal::rounded;

const BINS: usize = 10;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Numbers beyond this are scaled down, so that neither their sum nor their range can overflow.
const HUGE: f64 = 1e280;

/// All but the counts describe the finite elements. A complex number stands for its magnitude.
#[derive(Default, Serialize)]
pub struct Stats {
    min: Option<f64>,
    max: Option<f64>,
    mean: Option<f64>,
    nan: u64,
    infinite: u64,
    /// Bins of one width from the minimum to the maximum.
    histogram: [u64; BINS],
}

fn for_each_number(array: &Entry<'_>, mut visit: impl FnMut(f64)) -> Result<()> {
    for block in array.blocks(BLOCK_LEN)? {
        for scalar in scalars(block?)? {
            match scalar.imaginary() {
                Some(imaginary) => visit(scalar.real().hypot(imaginary)),
                None => visit(scalar.real()),
            }
        }
    }
    Ok(())
}

impl Stats {
    /// Reads the array twice, since the bins depend on its range.
    pub fn of(array: &Entry<'_>) -> Result<Self> {
        let mut stats = Self::default();
        let mut min = f64::INFINITY;
        let mut max = f64::NEG_INFINITY;
        let mut finite = 0u64;
        for_each_number(array, |number| {
            if number.is_nan() {
                stats.nan += 1;
            } else if number.is_infinite() {
                stats.infinite += 1;
            } else {
                min = min.min(number);
                max = max.max(number);
                finite += 1;
            }
        })?;
        if finite == 0 {
            return Ok(stats);
        }

        let is_huge = max > HUGE || min < -HUGE;
        let scale = if is_huge { 2f64.powi(-64) } else { 1.0 };
        let lowest = min * scale;
        let range = max * scale - lowest;
        let mut sum = 0.0;
        for_each_number(array, |number| {
            if number.is_finite() {
                let scaled = number * scale;
                sum += scaled;
                let bin = ((scaled - lowest) / range * BINS as f64) as usize;
                stats.histogram[bin.min(BINS - 1)] += 1;
            }
        })?;

        stats.min = Some(min);
        stats.max = Some(max);
        stats.mean = Some(sum / finite as f64 / scale);
        Ok(stats)
    }
}

fn bar(count: u64, tallest: u64) -> char {
    if count == 0 {
        return '·';
    }
    let height = (count * BARS.len() as u64).div_ceil(tallest);
    BARS[height as usize - 1]
}

impl Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tallest = self.histogram.into_iter().max().unwrap_or(0);
        for count in self.histogram {
            f.write_char(bar(count, tallest))?;
        }
        for (name, number) in [("min", self.min), ("max", self.max), ("mean", self.mean)] {
            if let Some(number) = number {
                write!(f, "  {name} {}", rounded(number))?;
            }
        }
        write!(f, "  NaN {}", self.nan)?;
        if self.infinite > 0 {
            write!(f, "  infinite {}", self.infinite)?;
        }
        Ok(())
    }
}
