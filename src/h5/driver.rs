//! A file driver, through which libhdf5 reads and writes a store behind its [`Shield`].
//!
//! The bindings' record of a driver fits none of the versions that we link to, so it is declared
//! here, after `H5FDpublic.h` of 1.10 and 1.12, and `H5FDdevelop.h` from 1.14 on.

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::sync::{Arc, OnceLock};

use hdf5_sys::h5fd::{
    H5FD_FEAT_ACCUMULATE_METADATA, H5FD_FEAT_AGGREGATE_METADATA, H5FD_FEAT_AGGREGATE_SMALLDATA,
    H5FDregister,
};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::{H5Pget_driver_info, H5Pset_driver};

use super::handle::{Id, h5};
use super::properties;
use super::shield::Shield;
use crate::base::error::Result;
use crate::base::store::WriteOrder;
use crate::parse;

/// The driver opens nothing by name, but libhdf5 wants one.
pub(super) const FILE_NAME: &CStr = c"/serde-hdf5";

// The kinds of bytes in `H5FD_mem_t`.
const SUPERBLOCK: c_int = 1;
const RAW_DATA: c_int = 3;
const GLOBAL_HEAP: c_int = 4;
const OBJECT_HEADER: c_int = 6;

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;
const UNDEFINED_ADDRESS: u64 = u64::MAX;

/// How libhdf5 passes its metadata on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MetadataWrites {
    /// Neighbours are joined into fewer writes, which no longer say what they hold.
    Joined,
    /// Each write has one kind of bytes, and so its right [`WriteOrder`].
    Apart,
}

/// Makes `fapl` open this store, whatever the name. It must be opened while `shield` is borrowed.
pub(super) fn select(fapl: &Id, shield: &Arc<Shield>, metadata: MetadataWrites) -> Result<()> {
    static DRIVER: OnceLock<Id> = OnceLock::new();
    let register = || {
        let class: &Class = &CLASS;
        // SAFETY: libhdf5 copies the record, whose layout is that of the linked version.
        let id = unsafe { h5!(H5FDregister(std::ptr::from_ref(class).cast()))? };
        Ok(Id(id))
    };
    let driver = properties::cached(&DRIVER, register)?;
    let settings = Settings { shield, metadata };
    // SAFETY: libhdf5 copies `settings_size` bytes.
    unsafe { h5!(H5Pset_driver(fapl.0, driver, (&raw const settings).cast()))? };
    Ok(())
}

/// What a property list holds for this driver.
struct Settings {
    shield: *const Arc<Shield>,
    metadata: MetadataWrites,
}

/// A file that libhdf5 has open.
#[repr(C)]
struct OpenFile {
    /// Room for `H5FD_t`, which libhdf5 fills and we never read. No version takes more than 9 words.
    library_part: [u64; 16],
    shield: Arc<Shield>,
    metadata: MetadataWrites,
}

/// A callback that this driver does without.
type Unused = Option<extern "C" fn()>;

/// `H5FD_class_t`.
#[repr(C)]
struct Class {
    #[cfg(hdf5_1_14)]
    version: c_uint,
    #[cfg(hdf5_1_14)]
    number: c_int,
    name: *const c_char,
    max_address: u64,
    close_degree: c_int,
    terminate_and_superblock: [Unused; 4],
    settings_size: usize,
    settings_callbacks: [Unused; 3],
    transfer_settings_size: usize,
    transfer_settings_callbacks: [Unused; 2],
    open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, u64) -> *mut OpenFile,
    close: unsafe extern "C" fn(*mut OpenFile) -> c_int,
    /// Without it, no two openings are taken for the same file.
    compare: Unused,
    query: unsafe extern "C" fn(*const OpenFile, *mut c_ulong) -> c_int,
    allocation: [Unused; 3],
    get_allocated_end: unsafe extern "C" fn(*const OpenFile, c_int) -> u64,
    set_allocated_end: unsafe extern "C" fn(*mut OpenFile, c_int, u64) -> c_int,
    get_len: unsafe extern "C" fn(*const OpenFile, c_int) -> u64,
    get_handle: Unused,
    read: unsafe extern "C" fn(*mut OpenFile, c_int, hid_t, u64, usize, *mut c_void) -> c_int,
    write: unsafe extern "C" fn(*mut OpenFile, c_int, hid_t, u64, usize, *const c_void) -> c_int,
    #[cfg(hdf5_1_14)]
    vectors_and_selections: [Unused; 4],
    flush: Unused,
    truncate: unsafe extern "C" fn(*mut OpenFile, hid_t, bool) -> c_int,
    lock_and_unlock: [Unused; 2],
    #[cfg(hdf5_1_14)]
    delete_and_control: [Unused; 2],
    /// Which kind's free space each kind of bytes may use.
    free_lists: [c_int; 7],
}

const CLASS: Class = Class {
    #[cfg(hdf5_1_14)]
    version: 1,
    // The numbers from 256 to 511 are for drivers that The HDF Group has not registered.
    #[cfg(hdf5_1_14)]
    number: 485,
    name: c"serde-hdf5".as_ptr(),
    max_address: i64::MAX as u64,
    // This is `H5F_CLOSE_WEAK`, as in the default driver.
    close_degree: 1,
    terminate_and_superblock: [None; 4],
    settings_size: size_of::<Settings>(),
    settings_callbacks: [None; 3],
    transfer_settings_size: 0,
    transfer_settings_callbacks: [None; 2],
    open,
    close,
    compare: None,
    query,
    allocation: [None; 3],
    get_allocated_end,
    set_allocated_end,
    get_len,
    get_handle: None,
    read,
    write,
    #[cfg(hdf5_1_14)]
    vectors_and_selections: [None; 4],
    flush: None,
    truncate,
    lock_and_unlock: [None; 2],
    #[cfg(hdf5_1_14)]
    delete_and_control: [None; 2],
    // Data and metadata are kept apart, as in the default driver.
    free_lists: [
        SUPERBLOCK, SUPERBLOCK, SUPERBLOCK, RAW_DATA, RAW_DATA, SUPERBLOCK, SUPERBLOCK,
    ],
};

// libhdf5 calls the functions below under its lock, and only with what `open` has returned.

unsafe extern "C" fn open(_: *const c_char, _: c_uint, fapl: hid_t, _: u64) -> *mut OpenFile {
    // SAFETY: `select` has put the settings there.
    let Some(settings) = (unsafe { H5Pget_driver_info(fapl).cast::<Settings>().as_ref() }) else {
        return std::ptr::null_mut();
    };
    Box::into_raw(Box::new(OpenFile {
        library_part: [0; 16],
        // SAFETY: the caller of `select` keeps it borrowed.
        shield: Arc::clone(unsafe { &*settings.shield }),
        metadata: settings.metadata,
    }))
}

unsafe extern "C" fn close(open: *mut OpenFile) -> c_int {
    // SAFETY: it is the box from `open`, and libhdf5 does not use it again.
    drop(unsafe { Box::from_raw(open) });
    SUCCESS
}

unsafe extern "C" fn query(open: *const OpenFile, features: *mut c_ulong) -> c_int {
    // SAFETY: either pointer may be null, and is valid otherwise.
    let (open, features) = unsafe { (open.as_ref(), features.as_mut()) };
    let mut wanted = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    if open.is_some_and(|open| open.metadata == MetadataWrites::Joined) {
        wanted |= H5FD_FEAT_ACCUMULATE_METADATA;
    }
    if let Some(features) = features {
        *features = wanted.into();
    }
    SUCCESS
}

unsafe extern "C" fn get_allocated_end(open: *const OpenFile, _: c_int) -> u64 {
    // SAFETY: the file is open.
    unsafe { &*open }.shield.allocated_end()
}

unsafe extern "C" fn set_allocated_end(open: *mut OpenFile, _: c_int, end: u64) -> c_int {
    // SAFETY: the file is open.
    unsafe { &*open }.shield.set_allocated_end(end);
    SUCCESS
}

unsafe extern "C" fn get_len(open: *const OpenFile, _: c_int) -> u64 {
    // SAFETY: the file is open.
    let store = unsafe { &*open }.shield.store();
    store.size().unwrap_or(UNDEFINED_ADDRESS)
}

unsafe extern "C" fn truncate(open: *mut OpenFile, _: hid_t, _: bool) -> c_int {
    // SAFETY: the file is open.
    unsafe { &*open }.shield.truncate();
    SUCCESS
}

unsafe extern "C" fn read(
    open: *mut OpenFile,
    _: c_int,
    _: hid_t,
    offset: u64,
    len: usize,
    buffer: *mut c_void,
) -> c_int {
    if len == 0 {
        return SUCCESS;
    }
    let buffer = buffer.cast::<u8>();
    // SAFETY: the file is open. The buffer has `len` bytes, which may not have been initialised.
    let (open, buffer) = unsafe {
        buffer.write_bytes(0, len);
        (&*open, std::slice::from_raw_parts_mut(buffer, len))
    };
    match open.shield.read(offset, buffer) {
        Ok(()) => SUCCESS,
        Err(error) => {
            open.shield.fail(error);
            FAILURE
        }
    }
}

unsafe extern "C" fn write(
    open: *mut OpenFile,
    kind: c_int,
    _: hid_t,
    offset: u64,
    len: usize,
    buffer: *const c_void,
) -> c_int {
    if len == 0 {
        return SUCCESS;
    }
    // SAFETY: the file is open, and the buffer has `len` bytes.
    let (open, bytes) = unsafe { (&*open, std::slice::from_raw_parts(buffer.cast(), len)) };
    match kind {
        // The mark of a writer would keep h5py out, also after a kill. The journal stands in for it.
        SUPERBLOCK => {
            let unmarked = parse::without_writer_mark(bytes);
            open.shield.write(offset, &unmarked, WriteOrder::Superblock);
        }
        RAW_DATA | GLOBAL_HEAP => open.shield.write(offset, bytes, WriteOrder::Data),
        OBJECT_HEADER => open.shield.write(offset, bytes, WriteOrder::Header),
        _ => open.shield.write(offset, bytes, WriteOrder::Index),
    }
    SUCCESS
}
