//! Finding out what a stored datatype is.

use std::ffi::CStr;

use hdf5::globals::H5T_STD_REF_OBJ;
use hdf5_sys::h5::H5free_memory;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::*;

use super::create::integer;
use super::{Datatype, HALVES, PARTS, Padding, TRUTHS, Type};
use crate::element::{Class, ElementType, Number, count};
use crate::error::{Result, bail, error};
use crate::h5::handle::{Id, h5, locked, utf8_name};
use crate::h5::{MAX_RANK, ffi};

const MAX_NESTING: usize = 32;

impl Datatype {
    pub(in crate::h5) fn describe(id: Id) -> Result<Self> {
        Self::describe_nested(id, 0)
    }

    fn describe_nested(id: Id, depth: usize) -> Result<Self> {
        use H5T_class_t::*;
        if depth > MAX_NESTING {
            bail!(Limit, "a datatype is nested more than {MAX_NESTING} deep");
        }
        let nested = |inner: hid_t| Self::describe_nested(Id(inner), depth + 1);
        // SAFETY: each buffer below is as large as the call can need, and names are freed once.
        let (size, ty) = unsafe {
            let (class, size) = (h5!(ffi::H5Tget_class(id.0))?, locked(|| H5Tget_size(id.0)));
            let is = |wanted: H5T_class_t| class == wanted as i32;
            let member_name = |index| {
                let name = locked(|| H5Tget_member_name(id.0, index));
                if name.is_null() {
                    bail!(Malformed, "a member of a datatype has no name");
                }
                let text = utf8_name(CStr::from_ptr(name).to_bytes());
                locked(|| H5free_memory(name.cast()));
                text
            };
            let ty = if size == 0 {
                bail!(Malformed, "a datatype has no size");
            } else if is(H5T_INTEGER) || is(H5T_BITFIELD) || is(H5T_FLOAT) {
                number(&id, class, size)?
            } else if is(H5T_STRING) && h5!(H5Tis_variable_str(id.0))? > 0 {
                Type::Text
            } else if is(H5T_STRING) {
                Type::FixedText(match h5!(ffi::H5Tget_strpad(id.0))? {
                    0 => Padding::Terminated,
                    2 => Padding::Space,
                    _ => Padding::Nul,
                })
            } else if is(H5T_ENUM) {
                let base = nested(h5!(H5Tget_super(id.0))?)?;
                let Some(element) = base.element().filter(|_| base.size() == size) else {
                    bail!(Malformed, "an enum is not made of numbers")
                };
                let member = |index| {
                    let mut value = vec![0; size];
                    h5!(H5Tget_member_value(id.0, index, value.as_mut_ptr().cast()))?;
                    Ok((member_name(index)?, Number::read(element, &base.widen(value)?)?))
                };
                let members = (0..h5!(H5Tget_nmembers(id.0))? as u32).map(member).collect::<Result<Vec<_>>>()?;
                let has = |value: usize| members.contains(&(TRUTHS[value].into(), Number::Natural(value as u128)));
                if size == 1 && members.len() == 2 && has(0) && has(1) {
                    Type::Number(ElementType::Bool)
                } else {
                    Type::Labels(base, members)
                }
            } else if is(H5T_COMPOUND) {
                let member = |index| {
                    Ok((
                        member_name(index)?,
                        locked(|| H5Tget_member_offset(id.0, index)),
                        nested(h5!(H5Tget_member_type(id.0, index))?)?,
                    ))
                };
                compound((0..h5!(H5Tget_nmembers(id.0))? as u32).map(member).collect::<Result<_>>()?, size)?
            } else if is(H5T_ARRAY) {
                let (mut shape, item) = ([0; MAX_RANK], nested(h5!(H5Tget_super(id.0))?)?);
                let rank = h5!(H5Tget_array_dims2(id.0, shape.as_mut_ptr()))? as usize;
                let shape: Vec<_> = shape[..rank].iter().map(|&n| n as usize).collect();
                if count(&shape).and_then(|n| n.checked_mul(item.size())) != Some(size) {
                    bail!(Malformed, "an array datatype of shape {shape:?} is {size} bytes long");
                }
                Type::Array(shape, item)
            } else if is(H5T_VLEN) {
                Type::Sequence(nested(h5!(H5Tget_super(id.0))?)?)
            } else if is(H5T_REFERENCE) && h5!(H5Tequal(id.0, *H5T_STD_REF_OBJ))? > 0 {
                Type::Reference
            } else if is(H5T_REFERENCE) && size > 12 {
                bail!(Unsupported, "references in the format of HDF5 1.12 cannot be read");
            } else if class == NATIVE_COMPLEX {
                let part = nested(h5!(H5Tget_super(id.0))?)?;
                compound(vec![(PARTS[0].into(), 0, part.clone()), (PARTS[1].into(), part.size(), part)], size)?
            } else {
                Type::Opaque
            };
            (size, ty)
        };
        let expected = match ty {
            Type::Text | Type::Reference => 8,
            Type::Sequence(_) => 16,
            _ => size,
        };
        if size != expected {
            bail!(Malformed, "a datatype is {size} bytes long in place of {expected}");
        }
        Ok(Self::new(id, size, ty))
    }
}

/// The class of HDF5 2.0's own complex numbers.
const NATIVE_COMPLEX: i32 = 11;

fn number(id: &Id, class: i32, size: usize) -> Result<Type> {
    // SAFETY: every pointer is to a local.
    let (ty, target) = unsafe {
        if class == H5T_class_t::H5T_FLOAT as i32 {
            let [mut sign, mut exponent_at, mut exponent, mut mantissa_at, mut mantissa] = [0; 5];
            h5!(H5Tget_fields(id.0, &mut sign, &mut exponent_at, &mut exponent, &mut mantissa_at, &mut mantissa))?;
            let ty = match (exponent, mantissa) {
                (5, 10) => ElementType::F16,
                (8, 7) => ElementType::Bf16,
                (..=7, ..=23) | (8, 23) => ElementType::F32,
                (..=11, ..=52) => ElementType::F64,
                (..=15, _) => ElementType::F80,
                _ => bail!(Unsupported, "a float with {exponent} exponent bits cannot be read"),
            };
            (ty, Datatype::number(ty)?)
        } else {
            let bits = class == H5T_class_t::H5T_BITFIELD as i32;
            let kind = if !bits && h5!(ffi::H5Tget_sign(id.0))? == 1 { Class::Signed } else { Class::Unsigned };
            let ty = ElementType::of(kind, size.next_power_of_two())
                .ok_or_else(|| error!(Unsupported, "an integer of {size} bytes cannot be read"))?;
            match (bits, ty.size()) {
                (false, ..=8) => (ty, Datatype::number(ty)?),
                _ => (ty, Datatype::new(integer(ty, bits)?, ty.size(), Type::Number(ty))),
            }
        }
    };
    Ok(if target.is(id) { Type::Number(ty) } else { Type::Converted(ty, target) })
}

/// A compound, or the one number that it stands for.
fn compound(members: Vec<(String, usize, Datatype)>, size: usize) -> Result<Type> {
    if members.iter().any(|(_, offset, member)| offset.saturating_add(member.size()) > size) {
        bail!(Malformed, "a member of a compound lies outside it");
    }
    if let [(first, 0, low), (second, half, high)] = members.as_slice()
        && [low.size(), high.size(), *half] == [size / 2; 3]
    {
        let names = [first.as_str(), second.as_str()];
        // SAFETY: the call takes no pointers.
        let big_endian = || locked(|| unsafe { ffi::H5Tget_order(low.id()) }) == 1;
        let complex = ElementType::of(Class::Complex, size)
            .filter(|ty| names == PARTS && ty.part() == low.element() && low.equals(high));
        match (complex, low.ty(), high.ty()) {
            (Some(ty), Type::Number(_), _) => return Ok(Type::Number(ty)),
            (Some(ty), ..) if big_endian() => return Ok(Type::Converted(ty, Datatype::number(ty)?)),
            (None, Type::Number(ElementType::U64), Type::Number(high)) if names == HALVES && high.is_integer() => {
                return Ok(ElementType::of(high.class(), 16).map_or(Type::Opaque, Type::Number));
            }
            _ => {}
        }
    }
    Ok(Type::Compound(members))
}
