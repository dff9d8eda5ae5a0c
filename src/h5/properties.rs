//! libhdf5's property lists, for files, groups and names.
//!
//! libhdf5's abbreviations are kept for them: `fapl` is for file access, and `fcpl`, `gcpl`, `dcpl`,
//! `lcpl` and `acpl` are for creating a file, a group, a dataset, a link and an attribute. `dxpl` is
//! for a transfer to a dataset.

use std::sync::OnceLock;

use hdf5::globals::{
    H5GlobalConstant, H5P_ATTRIBUTE_CREATE, H5P_DATASET_XFER, H5P_FILE_ACCESS, H5P_FILE_CREATE,
    H5P_GROUP_CREATE, H5P_LINK_CREATE,
};
use hdf5_sys::h5ac::{H5AC__CURR_CACHE_CONFIG_VERSION, H5AC_cache_config_t};
use hdf5_sys::h5f::{H5F_LIBVER_LATEST, H5F_libver_t};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::*;
use hdf5_sys::h5t::H5T_cset_t;

use super::handle::{Id, h5};
use crate::base::error::Result;
use crate::parse::CreationOrder;

/// Arrays of [`ALIGNED_FROM`] bytes or more start at a multiple of this, so that they can be mapped.
const ALIGNMENT: u64 = 64;
const ALIGNED_FROM: u64 = 4096;

/// Which versions of HDF5's structures libhdf5 may write.
#[derive(Clone, Copy)]
pub(super) enum Versions {
    /// Those of HDF5 1.8, which every reader knows, and every libhdf5 writes to the same bytes.
    Only18,
    /// The same where they suffice. Another tool's datatypes or layouts may need newer ones.
    From18,
}

/// A new property list of the given class.
pub(super) fn new_list(class: &H5GlobalConstant) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    Ok(Id(unsafe { h5!(H5Pcreate(**class))? }))
}

/// A property list that is made once and never changed.
pub(super) fn cached(cell: &OnceLock<Id>, make: impl FnOnce() -> Result<Id>) -> Result<hid_t> {
    if let Some(list) = cell.get() {
        return Ok(list.0);
    }
    let list = make()?;
    Ok(cell.get_or_init(|| list).0)
}

/// Access to a file that we write. The caller selects the driver.
pub(super) fn for_writing(versions: Versions) -> Result<Id> {
    let fapl = new_list(&H5P_FILE_ACCESS)?;
    let oldest = H5F_libver_t::H5F_LIBVER_V18;
    let newest = match versions {
        Versions::Only18 => oldest,
        Versions::From18 => H5F_LIBVER_LATEST,
    };
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Pset_libver_bounds(fapl.0, oldest, newest))?;
        h5!(H5Pset_alignment(fapl.0, ALIGNED_FROM, ALIGNMENT))?;
        // We write whole pieces, which a cache of chunks would only copy.
        h5!(H5Pset_cache(fapl.0, 0, 0, 0, 0.0))?;
    }
    // libhdf5 starts with this size, and would grow to 32 MiB. An object's header takes twenty times
    // its stored size in memory.
    set_metadata_cache(&fapl, 2 << 20)?;
    Ok(fapl)
}

/// The same for a file that is edited.
pub(super) fn for_editing() -> Result<Id> {
    /// Each flush goes through the whole cache of metadata, so a larger one makes every edit slower.
    const CACHE_BYTES: usize = 512 << 10;

    let fapl = for_writing(Versions::From18)?;
    set_metadata_cache(&fapl, CACHE_BYTES)?;
    Ok(fapl)
}

/// Fixes the size of the cache, which counts metadata as it is stored.
fn set_metadata_cache(fapl: &Id, bytes: usize) -> Result<()> {
    let mut cache = H5AC_cache_config_t {
        version: H5AC__CURR_CACHE_CONFIG_VERSION,
        ..Default::default()
    };
    // SAFETY: the record outlives both calls.
    unsafe {
        h5!(H5Pget_mdc_config(fapl.0, &mut cache))?;
        cache.initial_size = bytes;
        cache.min_size = bytes;
        cache.max_size = bytes;
        h5!(H5Pset_mdc_config(fapl.0, &cache))?;
    }
    Ok(())
}

/// Creation of one of our own files.
pub(super) fn for_new_file() -> Result<Id> {
    let fcpl = new_list(&H5P_FILE_CREATE)?;
    GroupOrder::TRACKED.apply_to(&fcpl)?;
    Ok(fcpl)
}

pub(super) fn set_user_block(fcpl: &Id, size: u64) -> Result<()> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_userblock(fcpl.0, size))? };
    Ok(())
}

/// Creation of one of our own groups.
pub(super) fn for_new_group() -> Result<hid_t> {
    static GCPL: OnceLock<Id> = OnceLock::new();
    cached(&GCPL, || {
        let gcpl = new_list(&H5P_GROUP_CREATE)?;
        GroupOrder::TRACKED.apply_to(&gcpl)?;
        Ok(gcpl)
    })
}

/// Whether a group remembers the order of its links and of its attributes.
pub(super) struct GroupOrder {
    pub links: CreationOrder,
    pub attributes: CreationOrder,
}

impl GroupOrder {
    const TRACKED: Self = Self {
        links: CreationOrder::Tracked,
        attributes: CreationOrder::Tracked,
    };

    pub(super) fn apply_to(&self, list: &Id) -> Result<()> {
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Pset_link_creation_order(list.0, order_flags(self.links)))? };
        set_object_options(list, self.attributes)
    }
}

/// Sets what every kind of object has. Timestamps are off, or two saves of one value would differ.
pub(super) fn set_object_options(list: &Id, attributes: CreationOrder) -> Result<()> {
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Pset_attr_creation_order(list.0, order_flags(attributes)))?;
        h5!(H5Pset_obj_track_times(list.0, 0))?;
    }
    Ok(())
}

fn order_flags(order: CreationOrder) -> u32 {
    match order {
        CreationOrder::Forgotten => 0,
        CreationOrder::Tracked => H5P_CRT_ORDER_TRACKED,
        CreationOrder::Indexed => H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED,
    }
}

/// The transfer of so many bytes to a dataset.
///
/// libhdf5 converts strings through a buffer of a megabyte, which it clears for each call.
pub(super) fn for_transfer_of(bytes: usize) -> Result<hid_t> {
    /// It holds the converted elements too, which are at most twice as large.
    const SMALL_BUFFER_BYTES: usize = 8 << 10;
    static DXPL: OnceLock<Id> = OnceLock::new();
    if bytes > SMALL_BUFFER_BYTES / 2 {
        return Ok(H5P_DEFAULT);
    }
    cached(&DXPL, || {
        let dxpl = new_list(&H5P_DATASET_XFER)?;
        let by_library = std::ptr::null_mut();
        // SAFETY: without pointers, libhdf5 allocates the buffers itself.
        unsafe {
            h5!(H5Pset_buffer(
                dxpl.0,
                SMALL_BUFFER_BYTES,
                by_library,
                by_library
            ))?
        };
        Ok(dxpl)
    })
}

/// Creation of a link, which declares the character set of its name.
pub(super) fn for_link_named(name: &[u8]) -> Result<hid_t> {
    static LCPL: OnceLock<Id> = OnceLock::new();
    for_name(name, &LCPL, &H5P_LINK_CREATE)
}

/// Creation of an attribute, which declares the character set of its name.
pub(super) fn for_attribute_named(name: &[u8]) -> Result<hid_t> {
    static ACPL: OnceLock<Id> = OnceLock::new();
    for_name(name, &ACPL, &H5P_ATTRIBUTE_CREATE)
}

fn for_name(name: &[u8], utf8_list: &OnceLock<Id>, class: &H5GlobalConstant) -> Result<hid_t> {
    if name.is_ascii() || std::str::from_utf8(name).is_err() {
        return Ok(H5P_DEFAULT);
    }
    cached(utf8_list, || {
        let list = new_list(class)?;
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Pset_char_encoding(list.0, H5T_cset_t::H5T_CSET_UTF8))? };
        Ok(list)
    })
}
