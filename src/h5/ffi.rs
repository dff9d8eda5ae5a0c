//! Calls whose `-sys` declarations use Rust enums for values that come from a file. A damaged file
//! can put any integer there, so they are declared again with plain integers.

use std::ffi::{c_char, c_int, c_void};

use hdf5_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_sys::h5i::hid_t;

/// Receives a name and its record.
pub(super) type Visit = unsafe extern "C" fn(hid_t, *const c_char, *const u8, *mut c_void) -> c_int;

unsafe extern "C" {
    pub(super) fn H5Tget_class(ty: hid_t) -> c_int;
    pub(super) fn H5Tget_sign(ty: hid_t) -> c_int;
    pub(super) fn H5Tget_order(ty: hid_t) -> c_int;
    pub(super) fn H5Tget_strpad(ty: hid_t) -> c_int;
    pub(super) fn H5Sget_simple_extent_type(space: hid_t) -> c_int;
    pub(super) fn H5Sget_select_type(space: hid_t) -> c_int;
    pub(super) fn H5Pget_layout(plist: hid_t) -> c_int;
    pub(super) fn H5Iget_type(id: hid_t) -> c_int;
    /// Not in `-sys` at all.
    pub(super) fn H5Dget_chunk_storage_size(dataset: hid_t, corner: *const u64, size: *mut u64) -> c_int;

    pub(super) fn H5Aiterate2(
        object: hid_t,
        index: H5_index_t,
        order: H5_iter_order_t,
        start: *mut u64,
        visit: Visit,
        data: *mut c_void,
    ) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Literate2")]
    pub(super) fn H5Literate(
        group: hid_t,
        index: H5_index_t,
        order: H5_iter_order_t,
        start: *mut u64,
        visit: Visit,
        data: *mut c_void,
    ) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Lget_info2")]
    pub(super) fn H5Lget_info(group: hid_t, name: *const c_char, info: *mut LinkInfo, access: hid_t) -> c_int;

    #[cfg_attr(hdf5_1_12, link_name = "H5Oget_info3")]
    #[cfg_attr(not(hdf5_1_12), link_name = "H5Oget_info2")]
    pub(super) fn H5Oget_info(object: hid_t, info: *mut ObjectInfo, fields: u32) -> c_int;

    #[cfg_attr(not(hdf5_1_12), link_name = "H5Dvlen_reclaim")]
    pub(super) fn H5Treclaim(ty: hid_t, space: hid_t, transfer: hid_t, buffer: *mut c_void) -> c_int;
}

/// `H5L_info_t` of either era.
#[repr(C)]
#[derive(Default)]
pub(super) struct LinkInfo {
    pub kind: c_int,
    order_is_valid: u8,
    order: i64,
    charset: c_int,
    /// The length of a soft or external link's value, or a hard link's address.
    pub size: usize,
    rest: u64,
}

/// The start of `H5O_info_t`, with room for the rest of it.
#[repr(C)]
#[derive(Default)]
pub(super) struct ObjectInfo {
    file: std::ffi::c_ulong,
    /// From 1.12 a 16-byte token, which in a native file starts with the address.
    pub address: u64,
    rest: [u64; 32],
}

#[cfg(not(hdf5_1_12))]
pub(super) use hdf5_sys::h5r::H5R_type_t::{H5R_DATASET_REGION as REGION_REFERENCE, H5R_OBJECT as OBJECT_REFERENCE};
#[cfg(hdf5_1_12)]
pub(super) use hdf5_sys::h5r::H5R_type_t::{H5R_DATASET_REGION1 as REGION_REFERENCE, H5R_OBJECT1 as OBJECT_REFERENCE};
