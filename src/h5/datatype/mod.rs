//! HDF5 datatypes, each with a description that the rest of the crate can match on.

mod create;
mod describe;

use std::sync::Arc;

use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::{H5Tconvert, H5Tequal};

use super::handle::{Id, h5, locked};
use crate::element::{ElementType, Number};
use crate::error::Result;

/// The halves of a 128-bit integer, which h5py cannot read as one number.
const HALVES: [&str; 2] = ["$low", "$high"];
/// What h5py calls the parts of a complex number, and the values of a bool.
const PARTS: [&str; 2] = ["r", "i"];
const TRUTHS: [&str; 2] = ["FALSE", "TRUE"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Padding {
    Terminated,
    Nul,
    Space,
}

#[derive(Clone)]
pub(crate) enum Type {
    /// Stored exactly as the element type is laid out in memory.
    Number(ElementType),
    /// A number of another byte order or precision, and the type that libhdf5 widens it to.
    Converted(ElementType, Datatype),
    /// An enum: its base type and its members.
    Labels(Datatype, Vec<(String, Number)>),
    FixedText(Padding),
    Text,
    /// Members with their offsets.
    Compound(Vec<(String, usize, Datatype)>),
    Array(Vec<usize>, Datatype),
    Sequence(Datatype),
    Reference,
    /// Bytes that mean nothing to us: opaque data, times and references to regions.
    Opaque,
}

#[derive(Clone)]
pub(crate) struct Datatype(Arc<(Id, usize, Type)>);

impl Datatype {
    fn new(id: Id, size: usize, ty: Type) -> Self {
        Self(Arc::new((id, size, ty)))
    }

    pub(super) fn id(&self) -> hid_t {
        self.0.0.0
    }

    /// The bytes of one element in memory.
    pub(crate) fn size(&self) -> usize {
        self.0.1
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.0.2
    }

    /// The element type, if this is a number however it is stored.
    pub(crate) fn element(&self) -> Option<ElementType> {
        match self.ty() {
            Type::Number(ty) | Type::Converted(ty, _) => Some(*ty),
            _ => None,
        }
    }

    /// Whether reading it makes libhdf5 allocate, so that its stored bytes are not its value.
    pub(super) fn is_variable(&self) -> bool {
        match self.ty() {
            Type::Text | Type::Sequence(_) => true,
            Type::Compound(members) => members.iter().any(|member| member.2.is_variable()),
            Type::Array(_, item) => item.is_variable(),
            _ => false,
        }
    }

    /// The most that describing it takes in an object's header.
    pub(super) fn description_bytes(&self) -> usize {
        match self.ty() {
            Type::Labels(_, labels) => labels.iter().map(|label| label.0.len() + 16).sum(),
            Type::Compound(members) => {
                members.iter().map(|member| member.0.len() + 128 + member.2.description_bytes()).sum()
            }
            _ => 0,
        }
    }

    /// For a number: whether it differs from [`Datatype::element`] in byte order at most.
    pub(super) fn holds_every_element(&self) -> bool {
        let Type::Converted(ty, target) = self.ty() else { return true };
        // SAFETY: the call takes no pointers.
        let precision = |datatype: &Self| locked(|| unsafe { hdf5_sys::h5t::H5Tget_precision(datatype.id()) });
        ty.size() == self.size() && (ty.part().is_some() || precision(self) == precision(target))
    }

    pub(crate) fn equals(&self, other: &Self) -> bool {
        self.is(&other.0.0)
    }

    pub(super) fn is(&self, other: &Id) -> bool {
        // SAFETY: the call takes no pointers.
        locked(|| unsafe { H5Tequal(self.id(), other.0) }) > 0
    }

    /// Turns stored numbers into elements of [`Datatype::element`], which holds them all exactly.
    pub(super) fn widen(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let len = bytes.len() / self.size();
        if let Type::Converted(ty, target) = self.ty() {
            bytes.resize(len * ty.size().max(self.size()), 0);
            if ty.part().is_some() {
                bytes.chunks_exact_mut(ty.size() / 2).for_each(<[u8]>::reverse);
            } else if len > 0 {
                // SAFETY: the buffer holds `len` elements of the larger of the two types.
                unsafe {
                    h5!(H5Tconvert(self.id(), target.id(), len, bytes.as_mut_ptr().cast(), std::ptr::null_mut(), 0))?
                };
            }
            bytes.truncate(len * ty.size());
        }
        if self.element() == Some(ElementType::F80) {
            // Writers leave the padding as they found it.
            bytes.chunks_exact_mut(16).for_each(|element| element[10..].fill(0));
        }
        Ok(bytes)
    }
}

impl std::fmt::Display for Datatype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.ty() {
            Type::Number(ty) | Type::Converted(ty, _) => ty.fmt(f),
            Type::Labels(..) => f.write_str("enum"),
            Type::FixedText(_) | Type::Text => f.write_str("str"),
            Type::Compound(members) => {
                let members: Vec<_> = members.iter().map(|(name, _, member)| format!("{name}: {member}")).collect();
                write!(f, "{{{}}}", members.join(", "))
            }
            Type::Array(shape, item) => write!(f, "{item}{shape:?}"),
            Type::Sequence(item) => write!(f, "[{item}]"),
            Type::Reference => f.write_str("reference"),
            Type::Opaque => f.write_str("opaque"),
        }
    }
}
