//! The formats of floats, and which of our types holds each exactly.

use super::{Class, ElementType};
use crate::base::error::{Result, bail};

/// The sizes of a float's fields, which decide the values that it has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatFormat {
    pub exponent_bits: usize,
    pub mantissa_bits: usize,
    pub bias: usize,
    /// Whether the mantissa has a leading 1 that is not stored.
    pub has_hidden_bit: bool,
}

impl FloatFormat {
    pub(crate) const fn ieee(exponent_bits: usize, mantissa_bits: usize) -> Self {
        let bias = (1 << (exponent_bits - 1)) - 1;
        Self {
            exponent_bits,
            mantissa_bits,
            bias,
            has_hidden_bit: true,
        }
    }

    /// The format of one of our float types of 16 bits or more.
    pub(crate) fn of(ty: ElementType) -> Self {
        match ty {
            ElementType::F16 => Self::ieee(5, 10),
            ElementType::Bf16 => Self::ieee(8, 7),
            ElementType::F32 => Self::ieee(8, 23),
            ElementType::F64 => Self::ieee(11, 52),
            ElementType::F80 => Self {
                has_hidden_bit: false,
                ..Self::ieee(15, 64)
            },
            ElementType::F128 => Self::ieee(15, 112),
            _ => unreachable!("{ty} is not a float of 16 bits or more"),
        }
    }

    /// Our type of this format, or else the first from `f32` on that holds every value of it.
    pub(crate) fn element_type(self) -> Result<ElementType> {
        let all = ElementType::ALL.iter().copied();
        let floats = all.filter(|ty| ty.class() == Class::Float && ty.size() > 1);
        if let Some(ty) = floats.clone().find(|&ty| Self::of(ty) == self) {
            return Ok(ty);
        }
        // No type of ours has a larger exponent, and the check below must not overflow.
        if self.exponent_bits <= 15 {
            let mut wide_floats = floats.filter(|ty| ty.size() >= size_of::<f32>());
            if let Some(ty) = wide_floats.find(|&ty| Self::of(ty).contains(self)) {
                return Ok(ty);
            }
        }
        let Self {
            exponent_bits,
            mantissa_bits,
            bias,
            ..
        } = self;
        bail!(
            Unsupported,
            "a float with {exponent_bits} exponent bits, {mantissa_bits} mantissa bits and a bias of {bias} cannot be read"
        )
    }

    fn contains(self, other: Self) -> bool {
        self.precision() >= other.precision()
            && self.largest_exponent() >= other.largest_exponent()
            && self.lowest_digit() <= other.lowest_digit()
    }

    /// The number of binary digits that a normal number has.
    pub(crate) fn precision(self) -> i64 {
        self.mantissa_bits as i64 + i64::from(self.has_hidden_bit)
    }

    fn largest_exponent(self) -> i64 {
        (1 << self.exponent_bits) - 2 - self.bias as i64
    }

    /// The power of two that the smallest subnormal number is.
    pub(crate) fn lowest_digit(self) -> i64 {
        2 - self.bias as i64 - self.precision()
    }
}
