//! The datatypes that we write.

use std::sync::OnceLock;

use hdf5::globals::{H5T_C_S1, H5T_IEEE_F64LE, H5T_STD_B8LE, H5T_STD_I8LE, H5T_STD_REF_OBJ, H5T_STD_U8LE};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::*;

use super::{Datatype, HALVES, PARTS, Padding, TRUTHS, Type};
use crate::element::{Class, ElementType, Number};
use crate::error::Result;
use crate::h5::handle::{Id, c_name, h5};

/// A datatype must fit an object header message of 64 KiB.
const MAX_DESCRIPTION: usize = 60_000;

fn copy(base: hid_t) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Tcopy(base)) }.map(Id)
}

pub(super) fn integer(ty: ElementType, bitfield: bool) -> Result<Id> {
    let id = copy(if bitfield {
        *H5T_STD_B8LE
    } else if ty.class() == Class::Signed {
        *H5T_STD_I8LE
    } else {
        *H5T_STD_U8LE
    })?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Tset_size(id.0, ty.size()))?;
        h5!(H5Tset_precision(id.0, 8 * ty.size()))?;
    }
    Ok(id)
}

fn float(ty: ElementType) -> Result<Id> {
    let (exponent, mantissa) = match ty {
        ElementType::F16 => (5, 10),
        ElementType::Bf16 => (8, 7),
        ElementType::F32 => (8, 23),
        ElementType::F64 => (11, 52),
        _ => (15, 64),
    };
    let id = copy(*H5T_IEEE_F64LE)?;
    // SAFETY: the calls take no pointers. The fields must fit the precision at every step.
    unsafe {
        h5!(H5Tset_size(id.0, 16))?;
        h5!(H5Tset_precision(id.0, 128))?;
        h5!(H5Tset_fields(id.0, exponent + mantissa, mantissa, exponent, 0, mantissa))?;
        h5!(H5Tset_precision(id.0, 1 + exponent + mantissa))?;
        h5!(H5Tset_size(id.0, ty.size()))?;
        h5!(H5Tset_ebias(id.0, (1 << (exponent - 1)) - 1))?;
        if ty == ElementType::F80 {
            h5!(H5Tset_norm(id.0, H5T_norm_t::H5T_NORM_NONE))?;
        }
    }
    Ok(id)
}

impl Datatype {
    fn once(cell: &OnceLock<Self>, make: impl FnOnce() -> Result<Self>) -> Result<Self> {
        cell.get().cloned().map_or_else(|| make().map(|made| cell.get_or_init(|| made).clone()), Ok)
    }

    pub(crate) fn number(ty: ElementType) -> Result<Self> {
        static TYPES: [OnceLock<Datatype>; ElementType::ALL.len()] =
            [const { OnceLock::new() }; ElementType::ALL.len()];
        let pair = |names: [&str; 2], low, high| {
            copy(Self::packed(&[(names[0], Self::number(low)?), (names[1], Self::number(high)?)])?.id())
        };
        Self::once(&TYPES[ty as usize], || {
            let id = match (ty.class(), ty.part()) {
                (_, Some(part)) => pair(PARTS, part, part)?,
                (Class::Bool, _) => copy(Self::labels(ElementType::I8, &[(TRUTHS[0], 0), (TRUTHS[1], 1)])?.id())?,
                (Class::Float, _) => float(ty)?,
                (Class::Signed, _) if ty.size() == 16 => pair(HALVES, ElementType::U64, ElementType::I64)?,
                _ if ty.size() == 16 => pair(HALVES, ElementType::U64, ElementType::U64)?,
                _ => integer(ty, false)?,
            };
            Ok(Self::new(id, ty.size(), Type::Number(ty)))
        })
    }

    /// Whether an enum can hold these names, and h5py would not take it for a bool.
    pub(crate) fn can_label(names: &[&str]) -> bool {
        let size: usize = names.iter().map(|name| name.len() + 16).sum();
        size < MAX_DESCRIPTION
            && !names.is_empty()
            && names.iter().all(|name| !name.is_empty() && !name.contains('\0') && !TRUTHS.contains(name))
    }

    pub(crate) fn labels(base: ElementType, members: &[(&str, u32)]) -> Result<Self> {
        let base = Self::number(base)?;
        // SAFETY: the base type is at most eight bytes, the low ones of `value`.
        unsafe {
            let id = Id(h5!(H5Tenum_create(base.id()))?);
            for &(name, value) in members {
                let (name, value) = (c_name(name)?, u64::from(value));
                h5!(H5Tenum_insert(id.0, name.as_ptr(), (&raw const value).cast()))?;
            }
            let members = members.iter().map(|&(name, value)| (name.into(), Number::Natural(value.into()))).collect();
            Ok(Self::new(id, base.size(), Type::Labels(base, members)))
        }
    }

    /// UTF-8 of any length.
    pub(in crate::h5) fn text() -> Result<Self> {
        static TEXT: OnceLock<Datatype> = OnceLock::new();
        Self::once(&TEXT, || {
            Ok(Self::new(string(H5T_VARIABLE, H5T_cset_t::H5T_CSET_UTF8, H5T_str_t::H5T_STR_NULLTERM)?, 8, Type::Text))
        })
    }

    /// UTF-8 padded with NUL to `width` bytes.
    pub(crate) fn fixed_text(width: usize) -> Result<Self> {
        Ok(Self::new(
            string(width, H5T_cset_t::H5T_CSET_UTF8, H5T_str_t::H5T_STR_NULLPAD)?,
            width,
            Type::FixedText(Padding::Nul),
        ))
    }

    /// ASCII that ends in a NUL, in `size` bytes.
    #[cfg(feature = "shogun")]
    pub(crate) fn c_string(size: usize) -> Result<Self> {
        Ok(Self::new(
            string(size, H5T_cset_t::H5T_CSET_ASCII, H5T_str_t::H5T_STR_NULLTERM)?,
            size,
            Type::FixedText(Padding::Terminated),
        ))
    }

    /// Sequences of any length.
    #[cfg(feature = "shogun")]
    pub(in crate::h5) fn sequence(item: Self) -> Result<Self> {
        // SAFETY: the call takes no pointers.
        Ok(Self::new(Id(unsafe { h5!(H5Tvlen_create(item.id()))? }), 16, Type::Sequence(item)))
    }

    pub(crate) fn reference() -> Result<Self> {
        Ok(Self::new(copy(*H5T_STD_REF_OBJ)?, 8, Type::Reference))
    }

    /// Whether a compound of these members fits a header message, and would not be taken for a number.
    pub(crate) fn can_pack(members: &[(&str, Self)]) -> bool {
        let size: usize = members.iter().map(|(name, member)| name.len() + 128 + member.description_bytes()).sum();
        size < MAX_DESCRIPTION && !members.is_empty() && !members.iter().map(|member| member.0).eq(PARTS)
    }

    /// A compound without padding.
    pub(crate) fn packed(members: &[(&str, Self)]) -> Result<Self> {
        let mut size = 0;
        let placed = members.iter().map(|(name, member)| {
            size += member.size();
            (name.to_string(), size - member.size(), member.clone())
        });
        Self::compound(placed.collect(), size)
    }

    pub(crate) fn compound(members: Vec<(String, usize, Self)>, size: usize) -> Result<Self> {
        // SAFETY: the names outlive the calls.
        unsafe {
            let id = Id(h5!(H5Tcreate(H5T_class_t::H5T_COMPOUND, size))?);
            for (name, offset, member) in &members {
                let name = c_name(name.as_str())?;
                h5!(H5Tinsert(id.0, name.as_ptr(), *offset, member.id()))?;
            }
            Ok(Self::new(id, size, Type::Compound(members)))
        }
    }
}

fn string(size: usize, charset: H5T_cset_t, padding: H5T_str_t) -> Result<Id> {
    let id = copy(*H5T_C_S1)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Tset_size(id.0, size))?;
        h5!(H5Tset_cset(id.0, charset))?;
        h5!(H5Tset_strpad(id.0, padding))?;
    }
    Ok(id)
}
