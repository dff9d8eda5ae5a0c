//! The classes of datatype that are one number: fixed-point, bit field and floating-point.

use super::Type;
use crate::base::element::{Class, ElementType, FloatFormat};
use crate::base::error::{Result, bail};
use crate::parse::fields::Fields;

const IS_BIG_ENDIAN: u32 = 0x01;
const IS_SIGNED: u32 = 0x08;
const HAS_VAX_ORDER: u32 = 0x40;
/// The "normalization" of a float whose leading 1 is not stored.
const IMPLIED_LEADING_BIT: u32 = 2;
/// No number of ours is larger.
const MAX_SIZE: usize = size_of::<u128>();

/// How a stored number differs from its element type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NumberEncoding {
    /// Only in the order of its bytes.
    BigEndian,
    Integer(StoredInteger),
    Float(StoredFloat),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
    /// Words of two bytes are in big-endian order, and each is little-endian.
    Vax,
}

/// An integer that has an unusual size, or does not use all its bits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StoredInteger {
    pub order: ByteOrder,
    pub lowest_bit: usize,
    pub bits: usize,
}

/// A float of an unusual format or with its fields in unusual places.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StoredFloat {
    pub order: ByteOrder,
    pub format: FloatFormat,
    pub sign_at: usize,
    pub exponent_at: usize,
    pub mantissa_at: usize,
}

fn byte_order(flags: u32) -> ByteOrder {
    match flags & IS_BIG_ENDIAN {
        0 => ByteOrder::Little,
        _ => ByteOrder::Big,
    }
}

/// A number that has the size and the fields of `ty`.
fn ordinary(ty: ElementType, order: ByteOrder) -> Type {
    if order == ByteOrder::Little || ty.size() == 1 {
        return Type::Number(ty);
    }
    Type::Converted(ty, NumberEncoding::BigEndian)
}

pub(super) fn parse_bit_field(fields: &mut Fields<'_>, flags: u32, size: usize) -> Result<Type> {
    parse_integer(fields, flags & !IS_SIGNED, size)
}

pub(super) fn parse_integer(fields: &mut Fields<'_>, flags: u32, size: usize) -> Result<Type> {
    let integer = StoredInteger {
        order: byte_order(flags),
        lowest_bit: fields.size(2)?,
        bits: fields.size(2)?,
    };
    if integer.bits == 0 || integer.lowest_bit + integer.bits > size.saturating_mul(8) {
        return Err(fields.damaged("the bits of an integer lie outside it"));
    }
    let class = match flags & IS_SIGNED {
        0 => Class::Unsigned,
        _ => Class::Signed,
    };
    let whole_size = size.checked_next_power_of_two();
    let Some(ty) = whole_size.and_then(|size| ElementType::of(class, size)) else {
        bail!(Unsupported, "an integer of {size} bytes cannot be read");
    };
    if integer.bits == 8 * ty.size() {
        return Ok(ordinary(ty, integer.order));
    }
    Ok(Type::Converted(ty, NumberEncoding::Integer(integer)))
}

pub(super) fn parse_float(fields: &mut Fields<'_>, flags: u32, size: usize) -> Result<Type> {
    let order = match flags & HAS_VAX_ORDER {
        0 => byte_order(flags),
        _ => ByteOrder::Vax,
    };
    // The range of the bits that are used, which the places of the fields give too.
    fields.skip(4)?;
    let sign_at = (flags >> 8 & 0xff) as usize;
    let exponent_at = fields.size(1)?;
    let exponent_bits = fields.size(1)?;
    let mantissa_at = fields.size(1)?;
    let mantissa_bits = fields.size(1)?;
    let format = FloatFormat {
        exponent_bits,
        mantissa_bits,
        bias: fields.size(4)?,
        has_hidden_bit: flags >> 4 & 0b11 == IMPLIED_LEADING_BIT,
    };

    let mut parts = [
        sign_at..sign_at + 1,
        exponent_at..exponent_at + exponent_bits,
        mantissa_at..mantissa_at + mantissa_bits,
    ];
    parts.sort_by_key(|part| part.start);
    let are_apart = parts.windows(2).all(|pair| pair[0].end <= pair[1].start);
    if exponent_bits == 0
        || mantissa_bits == 0
        || !are_apart
        || parts[2].end > size.saturating_mul(8)
    {
        return Err(fields.damaged("the fields of a float do not fit it"));
    }
    if size > MAX_SIZE {
        bail!(Unsupported, "a float of {size} bytes cannot be read");
    }

    let ty = format.element_type()?;
    let is_ordinary = format == FloatFormat::of(ty)
        && size == ty.size()
        && order != ByteOrder::Vax
        && [mantissa_at, exponent_at, sign_at] == [0, mantissa_bits, mantissa_bits + exponent_bits];
    if is_ordinary {
        return Ok(ordinary(ty, order));
    }
    let float = StoredFloat {
        order,
        format,
        sign_at,
        exponent_at,
        mantissa_at,
    };
    Ok(Type::Converted(ty, NumberEncoding::Float(float)))
}
