//! Turning stored numbers into elements of the type that holds them all exactly.

use super::structure::message::datatype::{ByteOrder, NumberEncoding, StoredFloat, StoredInteger};
use super::{Datatype, Type};
use crate::base::element::{Class, ElementType, FloatFormat};
use crate::base::error::Result;
use crate::base::memory;

/// The bytes of an x87 long double that hold its value.
const F80_BYTES: usize = 10;

/// The formats of the Open Compute Project use their largest exponent for ordinary numbers. HDF5
/// cannot say that, so they are known by their sizes. Only the first of them has a NaN.
const E4M3: FloatFormat = FloatFormat::ieee(4, 3);
const WITHOUT_INFINITY: [FloatFormat; 4] = [
    E4M3,
    FloatFormat::ieee(2, 3),
    FloatFormat::ieee(3, 2),
    FloatFormat::ieee(2, 1),
];

impl Datatype {
    /// Turns stored numbers into elements of [`Datatype::element`].
    pub(super) fn widen(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let size = self.size();
        match *self.ty() {
            Type::Converted(ty, NumberEncoding::BigEndian) => {
                let part_size = ty.part().unwrap_or(ty).size();
                reverse_each(&mut bytes, part_size);
            }
            Type::Converted(ty, NumberEncoding::Integer(integer)) => {
                bytes = convert_each(&bytes, size, integer.order, ty, |bits| {
                    widen_integer(integer, ty, bits)
                })?;
            }
            Type::Converted(ty, NumberEncoding::Float(float)) => {
                let is_tiny = size == 1 && WITHOUT_INFINITY.contains(&float.format);
                let format = FloatFormat::of(ty);
                bytes = convert_each(&bytes, size, float.order, ty, |bits| {
                    widen_float(float, is_tiny, format, bits)
                })?;
            }
            _ => {}
        }
        if self.element() == Some(ElementType::F80) {
            // Writers leave the unused bytes as they found them.
            for element in bytes.chunks_exact_mut(ElementType::F80.size()) {
                element[F80_BYTES..].fill(0);
            }
        }
        Ok(bytes)
    }
}

fn reverse_each(bytes: &mut [u8], size: usize) {
    /// With the size a constant, the compiler vectorises the loop.
    fn sized<const SIZE: usize>(bytes: &mut [u8]) {
        for number in bytes.as_chunks_mut::<SIZE>().0 {
            number.reverse();
        }
    }
    match size {
        2 => sized::<2>(bytes),
        4 => sized::<4>(bytes),
        8 => sized::<8>(bytes),
        _ => bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse),
    }
}

/// Runs `convert` on the bits of each stored number, to get the bits of an element of type `ty`.
fn convert_each(
    stored: &[u8],
    size: usize,
    order: ByteOrder,
    ty: ElementType,
    convert: impl Fn(u128) -> u128,
) -> Result<Vec<u8>> {
    let mut elements = memory::zeroed(stored.len() / size * ty.size())?;
    let targets = elements.chunks_exact_mut(ty.size());
    for (number, target) in stored.chunks_exact(size).zip(targets) {
        let mut word = [0; size_of::<u128>()];
        let used = &mut word[..size];
        used.copy_from_slice(number);
        if order != ByteOrder::Little {
            used.reverse();
        }
        if order == ByteOrder::Vax {
            reverse_each(used, 2);
        }
        let element = convert(u128::from_le_bytes(word));
        target.copy_from_slice(&element.to_le_bytes()[..target.len()]);
    }
    Ok(elements)
}

fn widen_integer(integer: StoredInteger, ty: ElementType, bits: u128) -> u128 {
    // With the number at the top of the word, shifting it back down brings in its sign or zeros.
    let unused_bits = u128::BITS as usize - integer.bits;
    let at_top = bits >> integer.lowest_bit << unused_bits;
    match ty.class() {
        Class::Signed => (at_top as i128 >> unused_bits) as u128,
        _ => at_top >> unused_bits,
    }
}

/// The fields of a float, as unsigned numbers.
struct Magnitude {
    exponent: u128,
    mantissa: u128,
}

fn ones(count: usize) -> u128 {
    (1 << count) - 1
}

fn widen_float(float: StoredFloat, is_tiny: bool, to: FloatFormat, bits: u128) -> u128 {
    let from = float.format;
    let stored = Magnitude {
        exponent: bits >> float.exponent_at & ones(from.exponent_bits),
        mantissa: bits >> float.mantissa_at & ones(from.mantissa_bits),
    };
    let has_largest_exponent = stored.exponent == ones(from.exponent_bits);
    let fraction_mask = ones(from.precision() as usize - 1);
    let fraction = stored.mantissa & fraction_mask;

    let mut sign = bits >> float.sign_at & 1;
    let widened = if from == to {
        stored
    } else if has_largest_exponent && is_tiny && from == E4M3 && fraction == fraction_mask {
        sign = 0;
        nan(to)
    } else if !has_largest_exponent || is_tiny {
        finite(stored, from, to)
    } else if fraction == 0 {
        infinity(to)
    } else {
        nan(to)
    };
    let sign_and_exponent = sign << to.exponent_bits | widened.exponent;
    sign_and_exponent << to.mantissa_bits | widened.mantissa & ones(to.mantissa_bits)
}

/// The mantissa includes its leading bit here and below. A format that hides it cuts it off.
fn infinity(format: FloatFormat) -> Magnitude {
    Magnitude {
        exponent: ones(format.exponent_bits),
        mantissa: 1 << (format.precision() - 1),
    }
}

fn nan(format: FloatFormat) -> Magnitude {
    Magnitude {
        mantissa: 0b11 << (format.precision() - 2),
        ..infinity(format)
    }
}

/// The same number in a format that holds every value of the stored one.
fn finite(stored: Magnitude, from: FloatFormat, to: FloatFormat) -> Magnitude {
    let mut digits = stored.mantissa;
    if from.has_hidden_bit && stored.exponent != 0 {
        digits |= 1 << from.mantissa_bits;
    }
    if digits == 0 {
        return Magnitude {
            exponent: 0,
            mantissa: 0,
        };
    }

    // The number is `digits` times two to this power.
    let power = from.lowest_digit() + stored.exponent.max(1) as i64 - 1;
    let highest_digit = i64::from(digits.ilog2());
    let exponent = power + highest_digit + to.bias as i64;
    if exponent < 1 {
        return Magnitude {
            exponent: 0,
            mantissa: digits << (power - to.lowest_digit()),
        };
    }
    Magnitude {
        exponent: exponent as u128,
        mantissa: digits << (to.precision() - 1 - highest_digit),
    }
}
