//! Floats of every width, as their bits and as `f64`.

use half::{bf16, f16};

use super::{ByteFloat, ElementType};
use crate::base::error::{Result, bail};

/// Both 16-byte types have 15 exponent bits, with this bias.
const WIDE_BIAS: i32 = 16383;
/// The exponent that marks an infinity or a NaN in those types.
const WIDE_NOT_FINITE: i32 = 0x7fff;

/// The `f64` nearest to the float of type `ty` that is in the low end of `bits`.
pub(super) fn from_bits(ty: ElementType, bits: u128) -> Result<f64> {
    match ty {
        ElementType::F16 => Ok(f16::from_bits(bits as u16).to_f64()),
        ElementType::Bf16 => Ok(bf16::from_bits(bits as u16).to_f64()),
        ElementType::F32 => Ok(f32::from_bits(bits as u32).into()),
        ElementType::F80 => WideFloat::extended(bits).to_f64(),
        ElementType::F128 => WideFloat::quadruple(bits).to_f64(),
        ElementType::F64 => Ok(f64::from_bits(bits as u64)),
        _ => {
            let float = ByteFloat::of(ty).expect("the other floats have 8 bits");
            Ok(float.decode(bits as u8))
        }
    }
}

/// The bits of `value` as a float of type `ty`, or `None` if that type does not take it.
///
/// An `f32` may round, but not overflow. The narrower types take only what they hold exactly.
pub(super) fn to_bits(ty: ElementType, value: f64) -> Option<u128> {
    let survives = |narrowed: f64| narrowed == value || value.is_nan();
    match ty {
        ElementType::F16 => {
            let narrowed = f16::from_f64(value);
            survives(narrowed.to_f64()).then_some(narrowed.to_bits().into())
        }
        ElementType::Bf16 => {
            let narrowed = bf16::from_f64(value);
            survives(narrowed.to_f64()).then_some(narrowed.to_bits().into())
        }
        ElementType::F32 => {
            let narrowed = value as f32;
            let overflowed = value.is_finite() && !narrowed.is_finite();
            (!overflowed).then_some(narrowed.to_bits().into())
        }
        ElementType::F64 => Some(value.to_bits().into()),
        _ => Some(ByteFloat::of(ty)?.encode(value)?.into()),
    }
}

/// The fields of a float that is wider than `f64`.
struct WideFloat {
    is_negative: bool,
    biased_exponent: i32,
    /// The digit before the binary point.
    leading_bit: bool,
    /// The digits after it, and how many there are.
    fraction: u128,
    fraction_bits: i32,
}

impl WideFloat {
    /// An x87 long double, which stores its leading bit.
    fn extended(bits: u128) -> Self {
        Self {
            is_negative: bits >> 79 & 1 == 1,
            biased_exponent: (bits >> 64) as i32 & WIDE_NOT_FINITE,
            leading_bit: bits >> 63 & 1 == 1,
            fraction: bits & ((1 << 63) - 1),
            fraction_bits: 63,
        }
    }

    /// An IEEE binary128, whose leading bit follows from its exponent.
    fn quadruple(bits: u128) -> Self {
        let biased_exponent = (bits >> 112) as i32 & WIDE_NOT_FINITE;
        Self {
            is_negative: bits >> 127 == 1,
            biased_exponent,
            leading_bit: biased_exponent != 0,
            fraction: bits & ((1 << 112) - 1),
            fraction_bits: 112,
        }
    }

    fn to_f64(&self) -> Result<f64> {
        let sign = if self.is_negative { -1.0 } else { 1.0 };
        if self.biased_exponent == WIDE_NOT_FINITE {
            let is_infinite = self.fraction == 0;
            return Ok(if is_infinite {
                sign * f64::INFINITY
            } else {
                f64::NAN
            });
        }

        let digits = u128::from(self.leading_bit) << self.fraction_bits | self.fraction;
        let exponent = self.biased_exponent - WIDE_BIAS;
        // One power of two cannot span the range down to the subnormals, so there are two factors.
        let power = (exponent - self.fraction_bits).clamp(-2000, 2000);
        let magnitude = digits as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
        if magnitude.is_infinite() {
            bail!(
                Range,
                "found a long double near 2^{exponent}, which no f64 holds"
            );
        }
        Ok(sign * magnitude)
    }
}
