//! Calls whose names or records differ between the versions of libhdf5, under one name each,
//! and those that the bindings lack.

use std::ffi::{c_char, c_int, c_ulong, c_void};

use hdf5_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_sys::h5i::hid_t;

unsafe extern "C" {
    pub(super) fn H5Dget_chunk_storage_size(
        dataset: hid_t,
        corner: *const u64,
        len: *mut u64,
    ) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Lget_info2")]
    pub(super) fn H5Lget_info(
        group: hid_t,
        name: *const c_char,
        info: *mut LinkInfo,
        access: hid_t,
    ) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Oget_info3")]
    #[cfg_attr(not(hdf5_1_12), link_name = "H5Oget_info2")]
    pub(super) fn H5Oget_info(object: hid_t, info: *mut ObjectInfo, fields: u32) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Ovisit3")]
    #[cfg_attr(not(hdf5_1_12), link_name = "H5Ovisit2")]
    pub(super) fn H5Ovisit(
        object: hid_t,
        index: H5_index_t,
        order: H5_iter_order_t,
        visit: unsafe extern "C" fn(hid_t, *const c_char, *const c_void, *mut c_void) -> c_int,
        data: *mut c_void,
        fields: u32,
    ) -> c_int;
}

/// `H5L_info_t` of either era, for a hard link.
#[repr(C)]
#[derive(Default)]
pub(super) struct LinkInfo {
    kind: c_int,
    order_is_valid: u8,
    order: i64,
    charset: c_int,
    /// From 1.12 a 16-byte token, which in a native file starts with the address.
    pub address: u64,
    rest: u64,
}

/// The start of `H5O_info_t`, with room for the rest of it.
#[repr(C)]
#[derive(Default)]
pub(super) struct ObjectInfo {
    file: c_ulong,
    #[cfg(not(hdf5_1_12))]
    address: u64,
    /// A token is bytes, so on Windows it follows the short `long` without a gap.
    #[cfg(hdf5_1_12)]
    address: [u8; 8],
    rest: [u64; 32],
}

impl ObjectInfo {
    pub(super) fn address(&self) -> u64 {
        bytemuck::cast(self.address)
    }
}

#[cfg(not(hdf5_1_12))]
pub(super) use hdf5_sys::h5r::H5R_type_t::{
    H5R_DATASET_REGION as REGION_REFERENCE, H5R_OBJECT as OBJECT_REFERENCE,
};
#[cfg(hdf5_1_12)]
pub(super) use hdf5_sys::h5r::H5R_type_t::{
    H5R_DATASET_REGION1 as REGION_REFERENCE, H5R_OBJECT1 as OBJECT_REFERENCE,
};
