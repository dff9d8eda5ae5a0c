//! Moving elements from one file to the other, with their references pointed to the copies.

use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5r::{H5Rcreate, H5Rdereference2, H5Rget_region};
use hdf5_sys::h5t::H5T_class_t;

use super::Copier;
use crate::error::{Result, bail, error};
use crate::h5::handle::{Id, h5, locked};
use crate::h5::{Address, Datatype, Type, cells, ffi, memory};

/// The bytes of a reference to a region: the address of a heap, and an index in it.
const REGION: usize = 12;

pub(super) fn has_references(datatype: &Datatype) -> bool {
    match datatype.ty() {
        Type::Reference => true,
        // SAFETY: the call takes no pointers.
        Type::Opaque => locked(|| unsafe { ffi::H5Tget_class(datatype.id()) }) == H5T_class_t::H5T_REFERENCE as i32,
        Type::Compound(members) => members.iter().any(|member| has_references(&member.2)),
        Type::Array(_, item) | Type::Sequence(item) => has_references(item),
        _ => false,
    }
}

impl Copier<'_> {
    /// Passes `len` elements from `read` to `write`.
    ///
    /// # Safety
    /// `read` must have libhdf5 read into the buffer with this datatype, or leave parts of it zero.
    pub(super) unsafe fn transfer(
        &self,
        datatype: &Datatype,
        len: usize,
        read: impl FnOnce(&mut [u8]) -> Result<()>,
        write: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let pass = |buffer: &mut [u8]| {
            read(buffer)?;
            // SAFETY: any pointers are those that libhdf5 has just put there.
            unsafe { self.repoint(datatype, buffer)? };
            write(buffer)
        };
        let access = &self.source.access;
        access.separately(|| match len {
            0 => Ok(()),
            // SAFETY: passed on to the caller. This frees what libhdf5 allocates.
            _ if datatype.is_variable() => unsafe { cells::read(datatype, len, access, pass) }.map(drop),
            _ => access.afford(len, datatype.size()).and_then(|_| pass(&mut memory::zeroed(len * datatype.size())?)),
        })
    }

    /// # Safety
    /// Any pointers in `bytes` must be null or valid, as the datatype describes them.
    unsafe fn repoint(&self, datatype: &Datatype, bytes: &mut [u8]) -> Result<()> {
        if !has_references(datatype) {
            return Ok(());
        }
        // SAFETY: the caller vouches for the pointers, and with them for those that they lead to.
        bytes.chunks_exact_mut(datatype.size()).try_for_each(|element| unsafe {
            match datatype.ty() {
                Type::Compound(members) => members
                    .iter()
                    .try_for_each(|(_, offset, member)| self.repoint(member, &mut element[*offset..][..member.size()])),
                Type::Array(_, item) => self.repoint(item, element),
                Type::Sequence(item) => match bytemuck::pod_read_unaligned::<[usize; 2]>(element) {
                    [_, 0] => Ok(()),
                    [len, start] => {
                        let start = std::ptr::with_exposed_provenance_mut(start);
                        self.repoint(item, std::slice::from_raw_parts_mut(start, len * item.size()))
                    }
                },
                // A null reference.
                _ if element.iter().all(|&byte| byte == 0) => Ok(()),
                Type::Reference => self
                    .copy_at(bytemuck::pod_read_unaligned(element))
                    .map(|address| element.copy_from_slice(&address.to_ne_bytes())),
                _ => self.repoint_region(element),
            }
        })
    }

    fn copy_at(&self, address: Address) -> Result<Address> {
        let copy = self.copies.get(&address).copied();
        copy.ok_or_else(|| error!(Malformed, "a reference points to address {address}, where no named object is"))
    }

    fn repoint_region(&self, reference: &mut [u8]) -> Result<()> {
        if reference.len() != REGION {
            bail!(Malformed, "a reference to a region is {} bytes long in place of {REGION}", reference.len());
        }
        let (file, kind, reference) =
            (self.source.id.0, crate::h5::ffi::REGION_REFERENCE, reference.as_mut_ptr().cast::<std::ffi::c_void>());
        // SAFETY: the buffer is as long as such a reference, and the name is a C string.
        unsafe {
            let original = self.source.relative(Id(h5!(H5Rdereference2(file, H5P_DEFAULT, kind, reference))?));
            let copy = self.target.dereference(self.copy_at(original.address()?)?)?;
            let region = Id(h5!(H5Rget_region(file, kind, reference))?);
            h5!(H5Rcreate(reference, copy.id.0, c".".as_ptr(), kind, region.0)).map(drop)
        }
    }
}
