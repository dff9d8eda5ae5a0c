//! Real numbers of any stored type without rounding, which `f64` cannot offer.

use std::fmt::{self, Display};

use serde_hdf5::{ElementType, Tensor};

use crate::cli::scalar::Scalar;

/// Both kinds of long double have an exponent of 15 bits, with this bias.
const LONG_BIAS: i32 = 16383;
/// With this exponent, a long double is infinite or NaN.
const LONG_NOT_FINITE: i32 = 0x7fff;

/// A real number exactly as it is stored.
#[derive(Clone, Copy)]
pub enum ExactReal {
    Finite(Dyadic),
    /// NaN or an infinity.
    NotFinite(f64),
}

/// The number ±`mantissa` × 2^`exponent`.
///
/// The mantissa's top bit is set unless the number is zero, so equal numbers have equal fields.
#[derive(Clone, Copy, PartialEq)]
pub struct Dyadic {
    is_negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Dyadic {
    const ZERO: Self = Self {
        is_negative: false,
        mantissa: 0,
        // It is below any other number's, so that ordering by exponent orders by magnitude.
        exponent: -1 << 20,
    };

    fn new(is_negative: bool, mantissa: u128, exponent: i32) -> Self {
        if mantissa == 0 {
            return Self::ZERO;
        }
        let shift = mantissa.leading_zeros();
        Self {
            is_negative,
            mantissa: mantissa << shift,
            exponent: exponent - shift as i32,
        }
    }

    /// The power of two that [`Dyadic::distance`] and [`Dyadic::magnitude`] best count in.
    pub fn common_unit(self, other: Self) -> i32 {
        self.exponent.max(other.exponent)
    }

    /// Its absolute value, in units of 2^`unit`.
    pub fn magnitude(self, unit: i32) -> f64 {
        times_power_of_two(self.mantissa as f64, self.exponent - unit)
    }

    /// The absolute difference, in their common unit. It is 0 only if they are equal.
    pub fn distance(self, other: Self) -> f64 {
        let unit = self.common_unit(other);
        if self.is_negative != other.is_negative {
            return self.magnitude(unit) + other.magnitude(unit);
        }
        let (larger, smaller) = if self.exponent == unit {
            (self, other)
        } else {
            (other, self)
        };
        let shift = (unit - smaller.exponent) as u32;
        let aligned = smaller.mantissa.unbounded_shr(shift);
        let shifted_out = smaller.mantissa - aligned.unbounded_shl(shift);
        let whole_units = larger.mantissa.abs_diff(aligned) as f64;
        whole_units - times_power_of_two(shifted_out as f64, smaller.exponent - unit)
    }
}

/// `number` × 2^`power`, for powers far beyond those that an `f64` holds.
pub fn times_power_of_two(mut number: f64, power: i32) -> f64 {
    // Beyond this, every finite number becomes zero or infinite.
    let mut left = power.clamp(-2200, 2200);
    while left != 0 {
        let step = left.clamp(-1000, 1000);
        number *= 2f64.powi(step);
        left -= step;
    }
    number
}

impl ExactReal {
    /// The real part of a scalar.
    pub fn of_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Integer {
                is_negative,
                magnitude,
            } => Self::Finite(Dyadic::new(is_negative, magnitude, 0)),
            _ => Self::of_double(scalar.real()),
        }
    }

    /// The elements of a tensor of `f80` or `f128`.
    pub fn of_long_doubles(tensor: &Tensor) -> Vec<Self> {
        let decode = match tensor.element_type() {
            ElementType::F80 => Self::of_x87,
            _ => Self::of_binary128,
        };
        let (elements, _) = tensor.as_bytes().as_chunks();
        let bits = elements.iter().map(|&bytes| u128::from_le_bytes(bytes));
        bits.map(decode).collect()
    }

    fn of_double(number: f64) -> Self {
        if !number.is_finite() {
            return Self::NotFinite(number);
        }
        let bits = number.to_bits();
        let biased_exponent = (bits >> 52) as i32 & 0x7ff;
        let mut mantissa = u128::from(bits) & ((1 << 52) - 1);
        if biased_exponent > 0 {
            mantissa |= 1 << 52;
        }
        let exponent = biased_exponent.max(1) - 1023 - 52;
        Self::Finite(Dyadic::new(number < 0.0, mantissa, exponent))
    }

    /// The x87 format has a sign, an exponent, and 64 bits that include the leading one.
    fn of_x87(bits: u128) -> Self {
        let is_negative = (bits >> 79) & 1 == 1;
        let biased_exponent = (bits >> 64) as i32 & LONG_NOT_FINITE;
        let mantissa = bits & ((1 << 64) - 1);
        if biased_exponent == LONG_NOT_FINITE {
            return Self::not_finite(is_negative, mantissa & ((1 << 63) - 1));
        }
        let exponent = biased_exponent.max(1) - LONG_BIAS - 63;
        Self::Finite(Dyadic::new(is_negative, mantissa, exponent))
    }

    /// IEEE binary128 has a sign, an exponent, and 112 bits after an implied leading one.
    fn of_binary128(bits: u128) -> Self {
        let is_negative = bits >> 127 == 1;
        let biased_exponent = (bits >> 112) as i32 & LONG_NOT_FINITE;
        let mut mantissa = bits & ((1 << 112) - 1);
        if biased_exponent == LONG_NOT_FINITE {
            return Self::not_finite(is_negative, mantissa);
        }
        if biased_exponent > 0 {
            mantissa |= 1 << 112;
        }
        let exponent = biased_exponent.max(1) - LONG_BIAS - 112;
        Self::Finite(Dyadic::new(is_negative, mantissa, exponent))
    }

    fn not_finite(is_negative: bool, fraction: u128) -> Self {
        if fraction != 0 {
            Self::NotFinite(f64::NAN)
        } else if is_negative {
            Self::NotFinite(f64::NEG_INFINITY)
        } else {
            Self::NotFinite(f64::INFINITY)
        }
    }
}

/// It prints in C's hexadecimal notation, such as `0x1.8p+3`, which is exact.
impl Display for ExactReal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = match *self {
            Self::NotFinite(number) => return write!(f, "{number:?}"),
            Self::Finite(Dyadic::ZERO) => return f.write_str("0x0p+0"),
            Self::Finite(number) => number,
        };
        let sign = if number.is_negative { "-" } else { "" };
        let fraction = format!("{:032x}", number.mantissa << 1);
        let fraction = fraction.trim_end_matches('0');
        let point = if fraction.is_empty() { "" } else { "." };
        write!(f, "{sign}0x1{point}{fraction}p{:+}", number.exponent + 127)
    }
}
