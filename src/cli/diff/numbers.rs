//! Comparing the numbers of two arrays.

use std::fmt::{self, Display};
use std::iter::repeat_n;

use serde::Serialize;
use serde_hdf5::{ElementType, Result, Tensor};

use super::exact::{Dyadic, ExactReal, times_power_of_two};
use crate::cli::scalar::{Scalar, is_long_double, scalars};
use crate::cli::terminal::{counted, rounded};

/// The smallest positive `f64`, which stands for any difference that is smaller still.
const TINIEST: f64 = 5e-324;

/// Two numbers agree if |old − new| ≤ `absolute` + `relative` × |new|.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

/// How far apart the numbers are that do not agree.
#[derive(Clone, Default, Serialize)]
pub struct Deviation {
    pub differing: u64,
    /// How many of them are NaN or infinite on one side. The maxima leave these out.
    not_finite: u64,
    max_absolute: f64,
    /// It is infinite, and so `null` in JSON, where the new number is 0.
    max_relative: f64,
}

/// How one number relates to its counterpart.
enum Difference {
    Equal,
    /// They differ, and one of them is NaN or infinite.
    NotFinite,
    /// They differ. Both sizes count in units of 2^`unit`, which keeps them in the range of `f64`.
    Finite {
        distance: f64,
        new_magnitude: f64,
        unit: i32,
    },
}

/// A real or complex number without rounding.
struct ExactNumber {
    real: ExactReal,
    imaginary: f64,
}

impl Deviation {
    /// Compares two tensors of one shape, and takes in the numbers that do not agree.
    pub fn compare(&mut self, old: Tensor, new: Tensor, tolerance: Tolerance) -> Result<()> {
        if old == new {
            return Ok(());
        }
        for_each_difference(old, new, |difference| self.record(difference, tolerance))
    }

    /// Compares two tensors that hold arrays of these `lens` back to back, each array by itself.
    pub fn of_each(
        old: Tensor,
        new: Tensor,
        lens: impl ExactSizeIterator<Item = usize>,
        tolerance: Tolerance,
    ) -> Result<Vec<Self>> {
        let mut deviations = vec![Self::default(); lens.len()];
        let mut owners = lens
            .enumerate()
            .flat_map(|(array, len)| repeat_n(array, len));
        for_each_difference(old, new, |difference| {
            let array = owners
                .next()
                .expect("the lengths add up to that of the tensors");
            deviations[array].record(difference, tolerance);
        })?;
        Ok(deviations)
    }

    fn record(&mut self, difference: Difference, tolerance: Tolerance) {
        match difference {
            Difference::Equal => {}
            Difference::NotFinite => {
                self.differing += 1;
                self.not_finite += 1;
            }
            Difference::Finite {
                distance,
                new_magnitude,
                unit,
            } => {
                let accepted = times_power_of_two(tolerance.absolute, -unit)
                    + tolerance.relative * new_magnitude;
                if distance > accepted {
                    let absolute = times_power_of_two(distance, unit).max(TINIEST);
                    self.differing += 1;
                    self.max_absolute = self.max_absolute.max(absolute);
                    self.max_relative = self.max_relative.max(distance / new_magnitude);
                }
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.differing += other.differing;
        self.not_finite += other.not_finite;
        self.max_absolute = self.max_absolute.max(other.max_absolute);
        self.max_relative = self.max_relative.max(other.max_relative);
    }
}

fn for_each_difference(old: Tensor, new: Tensor, mut take: impl FnMut(Difference)) -> Result<()> {
    if scalars_suffice(old.element_type(), new.element_type()) {
        for (old, new) in scalars(old)?.zip(scalars(new)?) {
            take(Difference::of_scalars(old, new));
        }
    } else {
        for (old, new) in exact_numbers(old)?.zip(exact_numbers(new)?) {
            take(Difference::of_exact(&old, &new));
        }
    }
    Ok(())
}

/// Whether [`Difference::of_scalars`], which is the quicker way, compares two types exactly.
fn scalars_suffice(old: ElementType, new: ElementType) -> bool {
    use ElementType::{I64, I128, U64, U128};

    if is_long_double(old) || is_long_double(new) {
        return false;
    }
    // An integer that meets a float would be rounded to one.
    let is_wide_integer = |element_type| matches!(element_type, I64 | U64 | I128 | U128);
    old == new || !(is_wide_integer(old) || is_wide_integer(new))
}

fn exact_numbers(tensor: Tensor) -> Result<Box<dyn Iterator<Item = ExactNumber>>> {
    if is_long_double(tensor.element_type()) {
        let reals = ExactReal::of_long_doubles(&tensor).into_iter();
        return Ok(Box::new(reals.map(|real| ExactNumber {
            real,
            imaginary: 0.0,
        })));
    }
    Ok(Box::new(scalars(tensor)?.map(|scalar| ExactNumber {
        real: ExactReal::of_scalar(scalar),
        imaginary: scalar.imaginary().unwrap_or(0.0),
    })))
}

fn is_same(old: f64, new: f64) -> bool {
    old == new || (old.is_nan() && new.is_nan())
}

fn magnitude([real, imaginary]: [f64; 2]) -> f64 {
    // `hypot` is slow, and most numbers are real.
    if imaginary == 0.0 {
        real.abs()
    } else {
        real.hypot(imaginary)
    }
}

impl Difference {
    fn of_scalars(old: Scalar, new: Scalar) -> Self {
        if old == new {
            return Self::Equal;
        }
        // Doubles cannot tell large integers of one sign apart.
        if let Scalar::Integer {
            is_negative,
            magnitude: old_magnitude,
        } = old
            && let Scalar::Integer {
                is_negative: is_new_negative,
                magnitude: new_magnitude,
            } = new
            && is_negative == is_new_negative
        {
            return Self::Finite {
                distance: old_magnitude.abs_diff(new_magnitude) as f64,
                new_magnitude: new_magnitude as f64,
                unit: 0,
            };
        }
        Self::of_doubles(old, new)
    }

    fn of_doubles(old: Scalar, new: Scalar) -> Self {
        let old = [old.real(), old.imaginary().unwrap_or(0.0)];
        let new = [new.real(), new.imaginary().unwrap_or(0.0)];
        if is_same(old[0], new[0]) && is_same(old[1], new[1]) {
            return Self::Equal;
        }
        if !old.iter().chain(&new).all(|part| part.is_finite()) {
            return Self::NotFinite;
        }
        let mut distance = magnitude([old[0] - new[0], old[1] - new[1]]);
        let mut new_magnitude = magnitude(new);
        let mut unit = 0;
        if distance.is_infinite() || new_magnitude.is_infinite() {
            // In units of four, not even the largest complex numbers overflow.
            let old = old.map(|part| part / 4.0);
            let new = new.map(|part| part / 4.0);
            distance = magnitude([old[0] - new[0], old[1] - new[1]]).max(TINIEST);
            new_magnitude = magnitude(new);
            unit = 2;
        }
        Self::Finite {
            distance,
            new_magnitude,
            unit,
        }
    }

    /// At most one of the two is complex, since complex numbers fit in doubles.
    fn of_exact(old: &ExactNumber, new: &ExactNumber) -> Self {
        let imaginary_distance = (old.imaginary - new.imaginary).abs();
        match (old.real, new.real) {
            (ExactReal::Finite(old_real), ExactReal::Finite(new_real))
                if imaginary_distance.is_finite() =>
            {
                Self::of_finite(old_real, new_real, imaginary_distance, new.imaginary)
            }
            (ExactReal::NotFinite(old_real), ExactReal::NotFinite(new_real))
                if is_same(old_real, new_real) && imaginary_distance == 0.0 =>
            {
                Self::Equal
            }
            _ => Self::NotFinite,
        }
    }

    fn of_finite(old: Dyadic, new: Dyadic, imaginary_distance: f64, new_imaginary: f64) -> Self {
        if old == new && imaginary_distance == 0.0 {
            return Self::Equal;
        }
        let unit = old.common_unit(new);
        let distance = old.distance(new);
        if imaginary_distance == 0.0 {
            return Self::Finite {
                distance,
                new_magnitude: new.magnitude(unit),
                unit,
            };
        }
        let real_distance = times_power_of_two(distance, unit);
        Self::Finite {
            distance: real_distance.hypot(imaginary_distance),
            new_magnitude: new.magnitude(0).hypot(new_imaginary).min(f64::MAX),
            unit: 0,
        }
    }
}

impl Display for Deviation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed", counted(self.differing, "number"))?;
        if self.differing > self.not_finite {
            let absolute = rounded(self.max_absolute);
            let relative = rounded(self.max_relative);
            write!(f, ", by up to {absolute} (relative {relative})")?;
        }
        if self.not_finite > 0 {
            write!(f, ", {} to or from NaN or infinity", self.not_finite)?;
        }
        Ok(())
    }
}
