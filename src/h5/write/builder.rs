//! Adding groups, links and attributes to an object.

use std::sync::Arc;

use hdf5_sys::h5a::{H5Acreate2, H5Awrite};
use hdf5_sys::h5d::H5Dwrite_chunk;
use hdf5_sys::h5g::H5Gcreate2;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5o::{H5O_INFO_BASIC, H5Oincr_refcount, H5Olink};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5r::H5Rdereference2;

use super::Data;
use super::spare_link::SpareLink;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::operation::Operation;
use crate::base::region::Region;
use crate::h5::handle::{Id, c_name, h5};
use crate::h5::{LibraryFile, ffi, properties, space};
use crate::parse::Address;

/// An open group or dataset that things are being added to.
///
/// In a caller's file, a failed write may show only when the object closes, so end with [`Builder::close`].
pub(crate) struct Builder {
    /// It and `id` come first, so that they are closed before their file.
    spare_link: Option<SpareLink>,
    id: Id,
    file: Arc<LibraryFile>,
    operation: Arc<Operation>,
}

impl Builder {
    pub(in crate::h5) fn new(id: Id, file: Arc<LibraryFile>, operation: Arc<Operation>) -> Self {
        Self {
            spare_link: None,
            id,
            file,
            operation,
        }
    }

    pub(in crate::h5) fn id(&self) -> hid_t {
        self.id.0
    }

    /// The identifier, for a call that changes an object, a link or an attribute.
    pub(in crate::h5) fn id_for_change(&self) -> hid_t {
        self.file.note_change();
        self.id()
    }

    pub(crate) fn file(&self) -> &Arc<LibraryFile> {
        &self.file
    }

    pub(crate) fn operation(&self) -> &Arc<Operation> {
        &self.operation
    }

    /// A builder for another object of the same file.
    pub(in crate::h5) fn relative(&self, id: Id) -> Self {
        Self::new(id, self.file.clone(), self.operation.clone())
    }

    /// A builder for the object of the same file that is at `address`.
    pub(crate) fn open_address(&self, address: Address) -> Result<Self> {
        let reference = (&raw const address).cast();
        // SAFETY: a classic reference to an object is these eight bytes.
        let id = unsafe {
            h5!(H5Rdereference2(
                self.id(),
                H5P_DEFAULT,
                ffi::OBJECT_REFERENCE,
                reference
            ))?
        };
        Ok(self.relative(Id(id)))
    }

    /// A second handle to the same object.
    pub(crate) fn share(&self) -> Result<Self> {
        Ok(self.relative(Id::share(self.id())?))
    }

    /// The same, for writes that are no progress of the operation.
    pub(in crate::h5) fn unreported(&self) -> Result<Self> {
        let id = Id::share(self.id())?;
        Ok(Self::new(id, self.file.clone(), self.operation.uncounted()))
    }

    /// The same builder, for an object that may have no name for a while. See [`SpareLink`].
    pub(in crate::h5) fn awaiting_name(mut self) -> Result<Self> {
        self.spare_link = Some(SpareLink::to(&self.id)?);
        Ok(self)
    }

    fn release_spare_link(&self) -> Result<()> {
        self.spare_link.as_ref().map_or(Ok(()), SpareLink::release)
    }

    pub(crate) fn close(self) -> Result<()> {
        self.release_spare_link()?;
        self.id.close()
    }

    pub(crate) fn address(&self) -> Result<Address> {
        let mut info = ffi::ObjectInfo::default();
        // SAFETY: `info` is larger than any version's record.
        unsafe { h5!(ffi::H5Oget_info(self.id(), &mut info, H5O_INFO_BASIC))? };
        Ok(info.address())
    }

    /// The address of a member that has just been added.
    pub(crate) fn address_of(&self, name: &str) -> Result<Address> {
        let name = c_name(name)?;
        let mut info = ffi::LinkInfo::default();
        // SAFETY: the name outlives the call, and `info` is as large as any version's record.
        unsafe {
            h5!(ffi::H5Lget_info(
                self.id(),
                name.as_ptr(),
                &mut info,
                H5P_DEFAULT
            ))?
        };
        Ok(info.address)
    }

    pub(crate) fn create_group(&self, name: &str) -> Result<Self> {
        self.file.check_writes()?;
        let gcpl = properties::for_new_group()?;
        let lcpl = properties::for_link_named(name.as_bytes())?;
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        let id = unsafe {
            h5!(H5Gcreate2(
                self.id_for_change(),
                name.as_ptr(),
                lcpl,
                gcpl,
                H5P_DEFAULT
            ))?
        };
        Ok(self.relative(Id(id)))
    }

    /// Gives `target` a name, or one more, in this group.
    pub(crate) fn add_link(&self, name: impl AsRef<[u8]>, target: &Self) -> Result<()> {
        let name = name.as_ref();
        self.file.check_writes()?;
        let lcpl = properties::for_link_named(name)?;
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        unsafe {
            h5!(H5Olink(
                target.id(),
                self.id_for_change(),
                name.as_ptr(),
                lcpl,
                H5P_DEFAULT
            ))?
        };
        target.release_spare_link()
    }

    /// Gives the object at `address` one more name in this group.
    pub(crate) fn add_link_to_address(&self, name: &str, address: Address) -> Result<()> {
        self.add_link(name, &self.open_address(address)?)
    }

    /// Keeps libhdf5 from ever freeing this object, by counting a link that is not there, and closes it.
    pub(crate) fn keep_forever(self) -> Result<()> {
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Oincr_refcount(self.id_for_change()))? };
        self.close()
    }

    /// Writes a new attribute. A `shape` of `None` gives it a null dataspace.
    pub(crate) fn write_attribute(
        &self,
        name: &str,
        shape: Option<&[usize]>,
        data: &Data<'_>,
    ) -> Result<()> {
        self.file.check_writes()?;
        let datatype = data.datatype();
        let (space, len) = match shape {
            Some(shape) => (space::fixed(shape)?, shape.iter().product()),
            None => (space::null()?, 0),
        };
        assert_eq!(data.len(), len, "the data must fill the shape");
        let acpl = properties::for_attribute_named(name.as_bytes())?;
        let name = c_name(name)?;
        // SAFETY: the name outlives the call, and the buffer has been checked against the shape.
        unsafe {
            let attribute = Id(h5!(H5Acreate2(
                self.id_for_change(),
                name.as_ptr(),
                datatype.id(),
                space.0,
                acpl,
                H5P_DEFAULT
            ))?);
            if len > 0 {
                h5!(H5Awrite(
                    attribute.0,
                    datatype.id(),
                    data.bytes.as_ptr().cast()
                ))?;
            }
            attribute.close()
        }
    }

    /// Writes a new attribute that is one string.
    pub(crate) fn write_text_attribute(&self, name: &str, text: &str) -> Result<()> {
        self.write_attribute(name, Some(&[]), &Data::text([text])?)
    }

    /// Writes a new attribute that is one `u64`.
    pub(crate) fn write_count_attribute(&self, name: &str, count: u64) -> Result<()> {
        let data = Data::numbers(ElementType::U64, bytemuck::bytes_of(&count))?;
        self.write_attribute(name, Some(&[]), &data)
    }

    #[allow(
        deprecated,
        reason = "libhdf5 would rather have attributes, and still keeps comments"
    )]
    pub(crate) fn set_comment(&self, comment: impl AsRef<[u8]>) -> Result<()> {
        let comment = c_name(comment.as_ref())?;
        // SAFETY: the text outlives the call.
        unsafe {
            h5!(hdf5_sys::h5o::H5Oset_comment(
                self.id_for_change(),
                comment.as_ptr()
            ))?
        };
        Ok(())
    }

    /// Writes one chunk of this dataset exactly as it is to be stored.
    ///
    /// `skipped` has a bit set for each filter that has not been applied to it.
    pub(in crate::h5) fn write_chunk(
        &self,
        chunk: &Region,
        skipped: u32,
        bytes: &[u8],
    ) -> Result<()> {
        self.file.check_writes()?;
        let corner = space::wide(&chunk.offset);
        // SAFETY: the corner has an entry for each axis, and the buffer comes with its length.
        unsafe {
            h5!(H5Dwrite_chunk(
                self.id(),
                H5P_DEFAULT,
                skipped,
                corner.as_ptr(),
                bytes.len(),
                bytes.as_ptr().cast()
            ))?
        };
        Ok(())
    }

    /// Overwrites a stored chunk with as many zeros, after which it cannot be decoded.
    pub(super) fn zero_chunk(&self, chunk: &Region) -> Result<()> {
        let corner = space::wide(&chunk.offset);
        let mut len = 0;
        // SAFETY: the corner has an entry for each axis.
        unsafe {
            h5!(ffi::H5Dget_chunk_storage_size(
                self.id(),
                corner.as_ptr(),
                &mut len
            ))?
        };
        self.write_chunk(chunk, 0, &vec![0; len as usize])
    }

    /// Closes a dataset that has no name, which frees its space.
    pub(super) fn discard(self) -> Result<()> {
        let file = self.file.clone();
        self.close()?;
        file.erasure().note_freed_space();
        Ok(())
    }
}
