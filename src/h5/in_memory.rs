//! Stored elements in the form that libhdf5 takes for writing them again.
//!
//! In a file, a string or a sequence names an object of the global heap. For libhdf5 it is a pointer,
//! which has another size, so the members of a compound move too. A reference must point to the
//! copy of its target.

use std::borrow::Cow;

use hdf5_sys::h5r::H5Rcreate;
use hdf5_sys::h5t::{
    H5Tget_member_index, H5Tget_member_offset, H5Tget_member_type, H5Tget_size, H5Tget_super,
};

use super::handle::{Id, c_name, h5, locked};
use super::{Builder, LibraryType, ffi, space};
use crate::base::error::{Result, bail};
use crate::base::memory;
use crate::parse::{Address, Dataset, Datatype, Object, ReferenceEncoding, ReferencedPart, Type};

/// Where the parts of an element are in memory.
pub(super) struct MemoryLayout {
    size: usize,
    /// The members of a compound with their offsets, or else the item of an array or a sequence.
    parts: Vec<(usize, MemoryLayout)>,
}

/// Elements that are ready to be written.
pub(super) struct InMemory<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// What the pointers among them lead to.
    _contents: Vec<Vec<u8>>,
}

/// Carries elements from the file of one object to that of another, which may be the same.
pub(super) struct Carrier<'a> {
    pub source: &'a Object,
    pub target: &'a Builder,
    /// The address that a referenced object has in the target's file.
    pub new_address: &'a dyn Fn(Address) -> Result<Address>,
}

/// Whether the type has an array of something that holds strings or sequences. Some versions of
/// libhdf5 then free what they have just written for one item while they write the next.
pub(super) fn may_be_miswritten(datatype: &Datatype) -> bool {
    match datatype.ty() {
        Type::Array(_, item) => item.is_variable() && !matches!(item.ty(), Type::Text),
        Type::Sequence(item) => may_be_miswritten(item),
        Type::Compound(fields) => fields
            .iter()
            .any(|field| may_be_miswritten(&field.datatype)),
        _ => false,
    }
}

impl MemoryLayout {
    /// `library_type` must be [like](LibraryType::like) the stored one.
    pub(super) fn of(stored: &Datatype, library_type: &LibraryType) -> Result<Self> {
        Self::ask(stored, &Id::share(library_type.id())?)
    }

    fn ask(stored: &Datatype, id: &Id) -> Result<Self> {
        let mut parts = Vec::new();
        match stored.ty() {
            _ if stored.is_self_contained() => {}
            Type::Compound(fields) => {
                for field in fields {
                    let name = c_name(field.name.as_bytes())?;
                    // SAFETY: the name outlives the call.
                    let (offset, member) = unsafe {
                        let index = h5!(H5Tget_member_index(id.0, name.as_ptr()))? as u32;
                        let offset = locked(|| H5Tget_member_offset(id.0, index));
                        (offset, Id(h5!(H5Tget_member_type(id.0, index))?))
                    };
                    parts.push((offset, Self::ask(&field.datatype, &member)?));
                }
            }
            Type::Array(_, item) | Type::Sequence(item) => {
                // SAFETY: the call takes no pointers.
                let item_id = Id(unsafe { h5!(H5Tget_super(id.0))? });
                parts.push((0, Self::ask(item, &item_id)?));
            }
            _ => {}
        }
        // SAFETY: the call takes no pointers.
        let size = locked(|| unsafe { H5Tget_size(id.0) });
        let layout = Self { size, parts };
        if !layout.fits(stored) {
            bail!(
                Unsupported,
                "libhdf5 lays out the type {stored} in an unknown way"
            );
        }
        Ok(layout)
    }

    /// Whether it is as [`Carrier`] expects it.
    fn fits(&self, stored: &Datatype) -> bool {
        match stored.ty() {
            _ if stored.is_self_contained() => self.size == stored.size(),
            Type::Text => self.size == size_of::<usize>(),
            Type::Sequence(_) => self.size == 2 * size_of::<usize>(),
            Type::Reference(ReferenceEncoding::Object) => self.size == size_of::<Address>(),
            Type::Reference(_) => self.size == size_of::<Address>() + size_of::<u32>(),
            Type::Array(shape, _) => {
                self.size == shape.iter().product::<usize>() * self.item().size
            }
            _ => self
                .parts
                .iter()
                .all(|(offset, part)| offset.saturating_add(part.size) <= self.size),
        }
    }

    fn item(&self) -> &Self {
        &self.parts[0].1
    }
}

impl Carrier<'_> {
    pub(super) fn carry<'b>(
        &self,
        datatype: &Datatype,
        layout: &MemoryLayout,
        stored: &'b [u8],
    ) -> Result<InMemory<'b>> {
        let mut contents = Vec::new();
        let mut bytes = Cow::Borrowed(stored);
        if !datatype.is_self_contained() {
            bytes = self
                .convert_all(datatype, layout, stored, &mut contents)?
                .into();
        }
        Ok(InMemory {
            bytes,
            _contents: contents,
        })
    }

    fn convert_all(
        &self,
        datatype: &Datatype,
        layout: &MemoryLayout,
        stored: &[u8],
        contents: &mut Vec<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let mut converted = memory::zeroed(stored.len() / datatype.size() * layout.size)?;
        let targets = converted.chunks_exact_mut(layout.size);
        for (element, target) in stored.chunks_exact(datatype.size()).zip(targets) {
            self.convert(datatype, layout, element, target, contents)?;
        }
        Ok(converted)
    }

    /// Converts one element. `target` starts as zeros, which are a null pointer or reference.
    fn convert(
        &self,
        datatype: &Datatype,
        layout: &MemoryLayout,
        element: &[u8],
        target: &mut [u8],
        contents: &mut Vec<Vec<u8>>,
    ) -> Result<()> {
        match datatype.ty() {
            _ if element.iter().all(|&byte| byte == 0) => {}
            _ if datatype.is_self_contained() => target.copy_from_slice(element),
            Type::Compound(fields) => {
                for (field, (offset, part)) in fields.iter().zip(&layout.parts) {
                    let member = &element[field.offset..][..field.datatype.size()];
                    let target = &mut target[*offset..][..part.size];
                    self.convert(&field.datatype, part, member, target, contents)?;
                }
            }
            Type::Array(_, item) => {
                target.copy_from_slice(&self.convert_all(
                    item,
                    layout.item(),
                    element,
                    contents,
                )?);
            }
            Type::Text => {
                let mut text = self.source.variable_items(element, 1)?;
                text.push(0);
                target.copy_from_slice(&keep(text, contents).to_ne_bytes());
            }
            Type::Sequence(item) => {
                let items = self.source.variable_items(element, item.size())?;
                let len = items.len() / item.size();
                if len > 0 {
                    let items = self.convert_all(item, layout.item(), &items, contents)?;
                    // This is libhdf5's `hvl_t`.
                    target.copy_from_slice(bytemuck::bytes_of(&[len, keep(items, contents)]));
                }
            }
            Type::Reference(encoding) => self.repoint(*encoding, element, target)?,
            _ => unreachable!("all other types are self-contained"),
        }
        Ok(())
    }

    fn repoint(
        &self,
        encoding: ReferenceEncoding,
        element: &[u8],
        target: &mut [u8],
    ) -> Result<()> {
        let Some(reference) = self.source.reference(encoding, element)? else {
            return Ok(());
        };
        let address = (self.new_address)(reference.object)?;
        let ReferencedPart::Region(selection) = &reference.part else {
            target.copy_from_slice(&address.to_ne_bytes());
            return Ok(());
        };

        let original = Dataset::without_sources(self.source.dereference(reference.object)?, None)?;
        let region = space::like(&original.extent)?;
        space::select(&region, original.extent.shape.len(), selection)?;
        let dataset = self.target.open_address(address)?;
        // SAFETY: `MemoryLayout::fits` has checked that the buffer is as long as such a reference.
        unsafe {
            h5!(H5Rcreate(
                target.as_mut_ptr().cast(),
                dataset.id(),
                c".".as_ptr(),
                ffi::REGION_REFERENCE,
                region.0
            ))?
        };
        Ok(())
    }
}

/// Keeps `content` alive, and returns a pointer to it. Moving a vector does not move its content.
fn keep(content: Vec<u8>, contents: &mut Vec<Vec<u8>>) -> usize {
    let pointer = content.as_ptr().expose_provenance();
    contents.push(content);
    pointer
}
