//! The statistics of one array.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_hdf5::{Entry, Result};

use crate::reading::BLOCK;
use crate::scalar::{Scalar, scalars};
use crate::terminal::rounded;

const BINS: usize = 10;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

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

fn each(array: &Entry<'_>, mut visit: impl FnMut(f64)) -> Result<()> {
    for block in array.blocks(BLOCK)? {
        scalars(block?)?.for_each(|scalar| match (scalar, scalar.parts()) {
            (Scalar::Complex64(..) | Scalar::Complex128(..), (real, imaginary)) => visit(real.hypot(imaginary)),
            (_, (real, _)) => visit(real),
        });
    }
    Ok(())
}

impl Stats {
    /// Reads the array twice, since the bins depend on its range.
    pub fn of(array: &Entry<'_>) -> Result<Self> {
        let (mut stats, mut min, mut max, mut finite) = (Self::default(), f64::INFINITY, f64::NEG_INFINITY, 0u64);
        each(array, |number| match number {
            _ if number.is_nan() => stats.nan += 1,
            _ if number.is_infinite() => stats.infinite += 1,
            _ => (min, max, finite) = (min.min(number), max.max(number), finite + 1),
        })?;
        if finite == 0 {
            return Ok(stats);
        }
        // Scaled so that neither the sum nor the range can overflow.
        let (mut sum, scale) = (0.0, if max.max(-min) > 1e280 { 2f64.powi(-64) } else { 1.0 });
        let (low, width) = (min * scale, max * scale - min * scale);
        each(array, |number| {
            if number.is_finite() {
                sum += number * scale;
                stats.histogram[(((number * scale - low) / width * BINS as f64) as usize).min(BINS - 1)] += 1;
            }
        })?;
        Ok(Self { min: Some(min), max: Some(max), mean: Some(sum / finite as f64 / scale), ..stats })
    }
}

impl Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tallest = self.histogram.iter().copied().max().unwrap_or(0);
        let bar = |&count: &u64| if count == 0 { '·' } else { BARS[((count * 8).div_ceil(tallest) - 1) as usize] };
        write!(f, "{}", self.histogram.iter().map(bar).collect::<String>())?;
        for (name, number) in [("min", self.min), ("max", self.max), ("mean", self.mean)] {
            number.map_or(Ok(()), |number| write!(f, "  {name} {}", rounded(number)))?;
        }
        write!(f, "  NaN {}", self.nan)?;
        if self.infinite > 0 { write!(f, "  infinite {}", self.infinite) } else { Ok(()) }
    }
}
