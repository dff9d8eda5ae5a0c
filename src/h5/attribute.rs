//! Reading and writing attributes.

use std::sync::OnceLock;

use hdf5::globals::H5P_ATTRIBUTE_CREATE;
use hdf5_sys::h5::H5_iter_order_t;
use hdf5_sys::h5a::*;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::handle::{Id, c_name, h5, plist};
use super::object::{cached, names, utf8};
use super::{Cells, Data, Datatype, Extent, Object, cells, ffi};
use crate::error::Result;

/// The attribute properties that declare a name's character set.
pub(super) fn naming(name: &str) -> Result<i64> {
    static UTF8: OnceLock<Id> = OnceLock::new();
    if name.is_ascii() { Ok(H5P_DEFAULT) } else { cached(&UTF8, || utf8(plist(&H5P_ATTRIBUTE_CREATE)?)) }
}

impl Object {
    /// The names of the attributes: as they were created if the file knows, else by name.
    pub(crate) fn attributes(&self) -> Result<Vec<String>> {
        // SAFETY: `names` passes a callback together with the data that it expects.
        let mut names = names(|index, visit, data| unsafe {
            h5!(ffi::H5Aiterate2(self.id.0, index, H5_iter_order_t::H5_ITER_INC, &mut 0, visit, data))
        })?;
        // The first byte says whether the order is tracked. If not, libhdf5 gives that of its hashes.
        if names.iter().any(|(_, tracked)| *tracked == 0) {
            names.sort();
        }
        Ok(names.into_iter().map(|(name, _)| name).collect())
    }

    pub(crate) fn has_attribute(&self, name: &str) -> Result<bool> {
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        unsafe { h5!(H5Aexists(self.id.0, name.as_ptr())) }.map(|exists| exists > 0)
    }

    pub(crate) fn read_attribute(&self, name: &str) -> Result<(Extent, Cells)> {
        self.access.count_object()?;
        let (listed, name) = (name, c_name(name)?);
        // SAFETY: the name outlives the call, and `cells::read` sizes the buffer by type and extent.
        unsafe {
            let attribute = Id(h5!(H5Aopen(self.id.0, name.as_ptr(), H5P_DEFAULT))
                .map_err(|error| super::object::unopenable(listed, error))?);
            let datatype = Datatype::describe(Id(h5!(H5Aget_type(attribute.0))?))?;
            let extent = Extent::of(&Id(h5!(H5Aget_space(attribute.0))?))?;
            let cells = cells::read(&datatype, extent.len(), &self.access, |buffer| {
                h5!(H5Aread(attribute.0, datatype.id(), buffer.as_mut_ptr().cast())).map(drop)
            })?;
            Ok((extent, cells))
        }
    }

    /// Writes a new attribute; `shape` is `None` for a null dataspace.
    pub(crate) fn write_attribute(&self, name: &str, shape: Option<&[usize]>, data: &Data<'_>) -> Result<()> {
        let acpl = naming(name)?;
        self.make_room(name.len() + data.datatype().description_bytes() + data.heap_bytes(), data.bytes.len())?;
        let (name, space) = (c_name(name)?, super::space::create(shape, false)?);
        let (datatype, bytes) = (data.datatype(), data.bytes_for(shape));
        // SAFETY: `bytes_for` has checked that the buffer fits the type and the shape.
        unsafe {
            let attribute = Id(h5!(H5Acreate2(self.id.0, name.as_ptr(), datatype.id(), space.0, acpl, H5P_DEFAULT))?);
            if !bytes.is_empty() {
                h5!(H5Awrite(attribute.0, datatype.id(), bytes.as_ptr().cast()))?;
            }
            attribute.close()
        }
    }

    /// Removes an attribute if there is one.
    pub(crate) fn remove_attribute(&self, name: &str) -> Result<()> {
        if self.has_attribute(name)? {
            let name = c_name(name)?;
            // SAFETY: the name outlives the call.
            unsafe { h5!(H5Adelete(self.id.0, name.as_ptr()))? };
        }
        Ok(())
    }

    /// Gives this object's attribute to `target`, in place of any that it has of that name.
    ///
    /// If that fails, `target` keeps what it had. `spare` is a name that neither has.
    pub(crate) fn give_attribute(&self, name: &str, target: &Self, spare: &str) -> Result<()> {
        let (c_text, c_spare) = (c_name(name)?, c_name(spare)?);
        // SAFETY: the names outlive the calls, and the buffer is one that libhdf5 has just filled
        // for this type and extent.
        unsafe {
            let open = |object: &Self| {
                let attribute = Id(h5!(H5Aopen(object.id.0, c_text.as_ptr(), H5P_DEFAULT))?);
                let (datatype, space) =
                    (Datatype::describe(Id(h5!(H5Aget_type(attribute.0))?))?, Id(h5!(H5Aget_space(attribute.0))?));
                Extent::of(&space).map(|extent| (attribute, datatype, space, extent))
            };
            let (source, datatype, space, extent) = open(self)?;
            let old = target.has_attribute(name)?.then(|| open(target)).transpose()?;
            let same =
                old.filter(|old| old.1.equals(&datatype) && (old.3.null, &old.3.shape) == (extent.null, &extent.shape));
            let in_place = same.is_some();
            let acpl = naming(name)?;
            let attribute = same.map_or_else(
                || h5!(H5Acreate2(target.id.0, c_spare.as_ptr(), datatype.id(), space.0, acpl, H5P_DEFAULT)).map(Id),
                |same| Ok(same.0),
            )?;
            cells::read(&datatype, extent.len(), &self.access, |buffer| {
                h5!(H5Aread(source.0, datatype.id(), buffer.as_mut_ptr().cast()))?;
                h5!(H5Awrite(attribute.0, datatype.id(), buffer.as_ptr().cast())).map(drop)
            })?;
            attribute.close()?;
            if !in_place {
                target.remove_attribute(name)?;
                h5!(H5Arename(target.id.0, c_spare.as_ptr(), c_text.as_ptr()))?;
            }
        }
        Ok(())
    }

    /// Sets a counter in place, or creates it.
    ///
    /// An object that tracks the order of its attributes allows only 65,535 creations.
    pub(crate) fn set_counter(&self, name: &str, value: u64) -> Result<()> {
        let data = Data::numbers(crate::ElementType::U64, bytemuck::bytes_of(&value))?;
        if !self.has_attribute(name)? {
            return self.write_attribute(name, Some(&[]), &data);
        }
        let name = c_name(name)?;
        // SAFETY: the buffer holds one element, and the attribute is checked to hold one too.
        unsafe {
            let attribute = Id(h5!(H5Aopen(self.id.0, name.as_ptr(), H5P_DEFAULT))?);
            if Extent::of(&Id(h5!(H5Aget_space(attribute.0))?))?.len() != 1 {
                crate::error::bail!(Malformed, "the attribute {name:?} is not one number");
            }
            h5!(H5Awrite(attribute.0, data.datatype().id(), (&raw const value).cast()))?;
            attribute.close()
        }
    }
}
