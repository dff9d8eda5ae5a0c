//! Converting one number to another type only when its value survives.

use std::fmt;

use half::{bf16, f16};

use super::{Class, ElementType};
use crate::error::{Error, Result, bail, error};

/// The value of one element, whatever its width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Bool(bool),
    Negative(i128),
    Natural(u128),
    Float(f64),
    Complex(f64, f64),
}

impl Number {
    /// Reads the `ty.size()` bytes of one element.
    pub(crate) fn read(ty: ElementType, bytes: &[u8]) -> Result<Self> {
        let mut wide = [0; 16];
        wide[..bytes.len()].copy_from_slice(bytes);
        let bits = u128::from_le_bytes(wide);
        Ok(match ty.class() {
            Class::Bool if bits > 1 => bail!(Malformed, "expected a bool, found the byte {bits}"),
            Class::Bool => Self::Bool(bits == 1),
            Class::Unsigned => Self::Natural(bits),
            Class::Signed => {
                let unused = 128 - 8 * bytes.len();
                Self::integer(((bits << unused) as i128) >> unused)
            }
            Class::Float => Self::Float(float(ty, bits)?),
            Class::Complex => {
                let part = ty.part().expect("a complex type has parts");
                Self::Complex(float(part, bits)?, float(part, bits >> (8 * part.size()))?)
            }
        })
    }

    fn integer(value: i128) -> Self {
        u128::try_from(value).map_or(Self::Negative(value), Self::Natural)
    }

    /// The bits of this value as `ty`, if it has them.
    fn bits(self, ty: ElementType) -> Option<u128> {
        let unused = 128 - 8 * ty.size();
        match (ty.class(), self) {
            (Class::Bool, Self::Natural(n)) => (n <= 1).then_some(n),
            (Class::Signed | Class::Unsigned, Self::Bool(b)) => Some(b.into()),
            (Class::Unsigned, Self::Natural(n)) => (n <= u128::MAX >> unused).then_some(n),
            (Class::Signed, Self::Natural(n)) => (n <= u128::MAX >> (unused + 1)).then_some(n),
            (Class::Signed, Self::Negative(n)) => (n >= i128::MIN >> unused).then_some(n as u128),
            (Class::Signed | Class::Unsigned, Self::Float(x)) => whole(x)?.bits(ty),
            (Class::Float, Self::Float(x)) => float_bits(ty, x),
            (Class::Float, Self::Natural(n)) => self.exact_float(ty, n as f64),
            (Class::Float, Self::Negative(n)) => self.exact_float(ty, n as f64),
            (Class::Complex, Self::Complex(re, im)) => {
                let part = ty.part()?;
                Some(float_bits(part, re)? | float_bits(part, im)? << (8 * part.size()))
            }
            _ => None,
        }
    }

    fn exact_float(self, ty: ElementType, nearest: f64) -> Option<u128> {
        float_bits(ty, nearest).filter(|&bits| float(ty, bits).ok().and_then(whole) == Some(self))
    }
}

fn whole(x: f64) -> Option<Number> {
    // `u128::MAX as f64` is 2^128, the first value that a cast would clamp.
    (x.fract() == 0.0 && x >= i128::MIN as f64 && x < u128::MAX as f64).then_some(if x < 0.0 {
        Number::Negative(x as i128)
    } else {
        Number::Natural(x as u128)
    })
}

fn float(ty: ElementType, bits: u128) -> Result<f64> {
    Ok(match ty {
        ElementType::F16 => f16::from_bits(bits as u16).to_f64(),
        ElementType::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        ElementType::F32 => f32::from_bits(bits as u32).into(),
        ElementType::F80 => extended(bits)?,
        _ => f64::from_bits(bits as u64),
    })
}

/// Narrowing to `f32` may round; the 16-bit types take only what they hold exactly.
fn float_bits(ty: ElementType, x: f64) -> Option<u128> {
    let exact = |back: f64| back == x || x.is_nan();
    match ty {
        ElementType::F16 => Some(f16::from_f64(x)).filter(|h| exact(h.to_f64())).map(|h| h.to_bits().into()),
        ElementType::Bf16 => Some(bf16::from_f64(x)).filter(|h| exact(h.to_f64())).map(|h| h.to_bits().into()),
        ElementType::F32 => Some(x as f32).filter(|y| y.is_finite() == x.is_finite()).map(|y| y.to_bits().into()),
        ElementType::F64 => Some(x.to_bits().into()),
        _ => None,
    }
}

/// The `f64` nearest to an x87 long double.
fn extended(bits: u128) -> Result<f64> {
    let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let sign = if bits >> 79 & 1 == 1 { -1.0 } else { 1.0 };
    if exponent == 0x7fff {
        return Ok(if mantissa << 1 == 0 { sign * f64::INFINITY } else { f64::NAN });
    }
    // Two factors, because one power of two cannot span the range down to the subnormals.
    let power = (exponent - 16383 - 63).clamp(-2000, 2000);
    let x = mantissa as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
    if x.is_infinite() {
        bail!(Range, "found a long double near 2^{}, which no f64 holds", exponent - 16383);
    }
    Ok(sign * x)
}

/// Converts the elements of `source` to fill `target`. An error comes with its element's position.
pub(crate) fn convert(
    from: ElementType,
    source: &[u8],
    to: ElementType,
    target: &mut [u8],
) -> Result<(), (usize, Error)> {
    if from == to || from.is_integer() && to.is_integer() && from.size() == to.size() {
        target.copy_from_slice(source);
        return check_in_place(from, to, target);
    }
    let pairs = source.chunks_exact(from.size()).zip(target.chunks_exact_mut(to.size()));
    for (index, (source, target)) in pairs.enumerate() {
        let number = Number::read(from, source).map_err(|error| (index, error))?;
        let bits = number.bits(to).ok_or_else(|| (index, refusal(from, number, to)))?;
        target.copy_from_slice(&bits.to_le_bytes()[..to.size()]);
    }
    Ok(())
}

/// Checks that elements keep their values if their bytes are taken as `to`: the same type, or the
/// integer of the other sign.
pub(crate) fn check_in_place(from: ElementType, to: ElementType, bytes: &[u8]) -> Result<(), (usize, Error)> {
    let forbidden = match to {
        ElementType::Bool => 0xfe,
        _ if from == to => return Ok(()),
        _ => 0x80,
    };
    let last_bytes = bytes.chunks_exact(from.size()).map(|element| element[from.size() - 1]);
    let Some(index) = last_bytes.into_iter().position(|byte| byte & forbidden != 0) else { return Ok(()) };
    let number = Number::read(from, &bytes[index * from.size()..][..from.size()]);
    Err((index, number.map_or_else(|error| error, |number| refusal(from, number, to))))
}

fn refusal(from: ElementType, number: Number, to: ElementType) -> Error {
    let complex = |ty: ElementType| ty.class() == Class::Complex;
    if complex(from) != complex(to) || from == ElementType::Bool || to == ElementType::Bool {
        return Error::mismatch(to, format_args!("the {from} {number}"));
    }
    error!(Range, "expected {to}, found the {from} {number}, which it cannot hold")
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(b) => b.fmt(f),
            Self::Negative(n) => n.fmt(f),
            Self::Natural(n) => n.fmt(f),
            Self::Float(x) => write!(f, "{x:?}"),
            Self::Complex(re, im) => write!(f, "{re:?}{im:+?}i"),
        }
    }
}
