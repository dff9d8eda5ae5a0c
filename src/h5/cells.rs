//! Elements of any datatype, taken apart into owned columns.

use std::ffi::{CStr, c_char};

use hdf5_sys::h5p::H5P_DEFAULT;

use super::handle::locked;
use super::{Access, Address, Datatype, Padding, Type, ffi, memory, space};
use crate::element::{ElementType, Number};
use crate::error::Result;

pub(crate) enum Cells {
    Numbers(ElementType, Vec<u8>),
    /// The numbers of an enum, and its members.
    Labels(ElementType, Vec<u8>, Vec<(String, Number)>),
    /// Strings as stored, and what fills the end of each.
    Text(Strings, Option<Padding>),
    Record(Vec<(String, Cells)>),
    /// Arrays of one shape, and their elements back to back.
    Arrays(Vec<usize>, Box<Cells>),
    /// Where each sequence starts, then where the last ends; and their elements.
    Sequences(Vec<usize>, Box<Cells>),
    References(Vec<Address>),
    Opaque(usize, Vec<u8>),
}

/// Byte strings back to back.
#[derive(Default)]
pub(crate) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    #[inline]
    pub(crate) fn push(&mut self, string: &[u8]) {
        memory::extend(&mut self.bytes, string);
        memory::extend(&mut self.ends, &[self.bytes.len()]);
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        self.joined(index..index + 1)
    }

    /// The bytes of several strings in a row.
    #[inline]
    pub(crate) fn joined(&self, range: std::ops::Range<usize>) -> &[u8] {
        let start = |index: usize| index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start(range.start)..start(range.end)]
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut strings = Self::default();
        items.into_iter().for_each(|item| strings.push(item.as_ref()));
        strings
    }
}

/// Gives `fill` a buffer for `len` elements, and takes apart what it leaves there.
///
/// # Safety
/// `fill` must have libhdf5 read into the buffer with this datatype, or leave parts of it zero.
pub(super) unsafe fn read(
    datatype: &Datatype,
    len: usize,
    access: &Access,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Cells> {
    access.spend(len, datatype.size())?;
    let mut buffer = memory::zeroed::<u8>(len * datatype.size())?;
    let filled = if len == 0 { Ok(()) } else { fill(&mut buffer) };
    if !datatype.is_variable() {
        // SAFETY: a type of fixed size holds no pointers.
        return filled.and_then(|()| unsafe { split(datatype, buffer, access) });
    }
    // SAFETY: the pointers in the buffer are libhdf5's or null, and are freed after their last use.
    unsafe {
        let cells = filled.and_then(|()| split(datatype, buffer.clone(), access));
        let space = space::create(Some(&[len]), false)?;
        locked(|| ffi::H5Treclaim(datatype.id(), space.0, H5P_DEFAULT, buffer.as_mut_ptr().cast()));
        cells
    }
}

/// # Safety
/// Any pointers in `bytes` must be null or valid, as the datatype describes them.
unsafe fn split(datatype: &Datatype, bytes: Vec<u8>, access: &Access) -> Result<Cells> {
    let elements = bytes.chunks_exact(datatype.size());
    let word = |bytes: &[u8]| bytemuck::pod_read_unaligned::<usize>(bytes);
    // SAFETY: the caller vouches for the pointers, and with them for those that they lead to.
    Ok(unsafe {
        match datatype.ty() {
            Type::Number(ty) | Type::Converted(ty, _) => Cells::Numbers(*ty, datatype.widen(bytes)?),
            Type::Labels(base, members) => {
                Cells::Labels(base.element().expect("checked when described"), base.widen(bytes)?, members.clone())
            }
            Type::FixedText(padding) => {
                let ends = (1..=elements.len()).map(|n| n * datatype.size()).collect();
                Cells::Text(Strings { bytes, ends }, Some(*padding))
            }
            Type::Text => {
                let mut strings = Strings::default();
                for start in elements.map(|element| std::ptr::with_exposed_provenance::<c_char>(word(element))) {
                    let string = if start.is_null() { &[] } else { CStr::from_ptr(start).to_bytes() };
                    access.spend(string.len(), 1)?;
                    strings.push(string);
                }
                Cells::Text(strings, None)
            }
            Type::Compound(members) => {
                let column = |(name, offset, member): &(String, usize, Datatype)| {
                    let mut column = Vec::with_capacity(elements.len() * member.size());
                    elements.clone().for_each(|element| column.extend_from_slice(&element[*offset..][..member.size()]));
                    Ok((name.clone(), split(member, column, access)?))
                };
                Cells::Record(members.iter().map(column).collect::<Result<_>>()?)
            }
            Type::Array(shape, item) => Cells::Arrays(shape.clone(), Box::new(split(item, bytes, access)?)),
            Type::Sequence(item) => {
                let (mut offsets, mut items) = (vec![0], Vec::new());
                for element in elements {
                    let (len, start) =
                        (word(&element[..8]), std::ptr::with_exposed_provenance::<u8>(word(&element[8..])));
                    if !start.is_null() {
                        access.spend(len, item.size())?;
                        items.extend_from_slice(std::slice::from_raw_parts(start, len * item.size()));
                    }
                    offsets.push(items.len() / item.size());
                }
                Cells::Sequences(offsets, Box::new(split(item, items, access)?))
            }
            Type::Reference => Cells::References(elements.map(bytemuck::pod_read_unaligned).collect()),
            Type::Opaque => Cells::Opaque(datatype.size(), bytes),
        }
    })
}
