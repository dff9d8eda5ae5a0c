//! Writing an attribute that has been parsed from a file.

use hdf5_sys::h5a::{H5Acreate2, H5Awrite};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::Builder;
use crate::base::error::Result;
use crate::h5::handle::{Id, c_name, h5};
use crate::h5::in_memory::{Carrier, InMemory, MemoryLayout};
use crate::h5::{LibraryType, properties, space};
use crate::parse::Attribute;

/// An attribute that is ready to be written to the target of a [`Carrier`].
pub(in crate::h5) struct AttributeCopy<'a> {
    original: &'a Attribute<'a>,
    pub datatype: LibraryType,
    elements: InMemory<'a>,
}

impl<'a> AttributeCopy<'a> {
    pub(in crate::h5) fn new(original: &'a Attribute<'a>, carrier: &Carrier<'_>) -> Result<Self> {
        let datatype = LibraryType::like(&original.datatype)?;
        let layout = MemoryLayout::of(&original.datatype, &datatype)?;
        let elements = carrier.carry(&original.datatype, &layout, original.elements)?;
        Ok(Self {
            original,
            datatype,
            elements,
        })
    }

    /// Creates it under `name`. `stored_type` is its own type, or a named one that equals that.
    pub(in crate::h5) fn create(
        &self,
        owner: &Builder,
        name: &[u8],
        stored_type: hid_t,
    ) -> Result<()> {
        owner.file().check_writes()?;
        let space = space::like(&self.original.extent)?;
        let acpl = properties::for_attribute_named(self.original.name.as_bytes())?;
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        let attribute = Id(unsafe {
            h5!(H5Acreate2(
                owner.id_for_change(),
                name.as_ptr(),
                stored_type,
                space.0,
                acpl,
                H5P_DEFAULT
            ))?
        });
        // SAFETY: it has been created with the original's shape.
        unsafe { self.write_into(attribute) }
    }

    /// Overwrites an attribute and closes it.
    ///
    /// # Safety
    /// It must not have more elements than the original.
    pub(in crate::h5) unsafe fn write_into(&self, attribute: Id) -> Result<()> {
        if !self.elements.bytes.is_empty() {
            let buffer = self.elements.bytes.as_ptr().cast();
            // SAFETY: the buffer holds the original's elements as this type lays them out.
            unsafe { h5!(H5Awrite(attribute.0, self.datatype.id(), buffer))? };
        }
        attribute.close()
    }
}
