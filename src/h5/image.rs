//! Files in memory, through libhdf5's core driver and without copying their bytes.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use hdf5::globals::H5P_FILE_ACCESS;
use hdf5_sys::h5f::{H5F_ACC_RDONLY, H5Fopen};
use hdf5_sys::h5fd::{H5FD_file_image_callbacks_t as Callbacks, H5FD_file_image_op_t as Operation};
use hdf5_sys::h5p::{H5Pset_fapl_core, H5Pset_file_image, H5Pset_file_image_callbacks};

use super::file::{self, File, USER_BLOCK};
use super::handle::{Id, c_name, h5, plist};
use super::memory;
use crate::error::{Result, error};

pub(crate) struct Image;

impl Image {
    /// The bytes of the file that `fill` writes. It must keep no object of the file.
    pub(crate) fn write(user_block: bool, fill: impl FnOnce(&Arc<File>) -> Result<()>) -> Result<Vec<u8>> {
        extern "C" fn resize(_: *mut c_void, size: usize, _: Operation, bytes: *mut c_void) -> *mut c_void {
            // SAFETY: `bytes` is the mutex below, which outlives the file.
            let mut bytes = unsafe { &*bytes.cast::<Mutex<Vec<u8>>>() }.lock().unwrap_or_else(PoisonError::into_inner);
            if size > bytes.capacity() {
                let more = size - bytes.len();
                memory::grow(&mut bytes, more);
            }
            bytes.resize(size, 0);
            bytes.as_mut_ptr().cast()
        }
        extern "C" fn allocate(size: usize, operation: Operation, bytes: *mut c_void) -> *mut c_void {
            resize(std::ptr::null_mut(), size, operation, bytes)
        }
        let bytes = Mutex::new(Vec::<u8>::new());
        let fapl = file::writing()?;
        let callbacks = Callbacks { image_malloc: Some(allocate), image_realloc: Some(resize), ..Callbacks::default() };
        in_memory(&fapl, callbacks, (&raw const bytes).cast_mut().cast())?;
        let file = File::new(file::create(&unique_name(), &fapl, user_block)?, None, true)?;
        fill(&file)?;
        file.close()?;
        drop(fapl);

        // The driver grows in steps. The superblock, version 2, has the true end at offset 28.
        let mut bytes = bytes.into_inner().unwrap_or_else(PoisonError::into_inner);
        let field = if user_block { USER_BLOCK + 28 } else { 28 };
        let end = bytes.get(field..field + 8).ok_or_else(|| error!(Hdf5, "libhdf5 wrote no superblock"))?;
        bytes.resize(bytemuck::pod_read_unaligned(end), 0);
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    /// Opens `bytes` as a file for `read`, which must keep no object of the file.
    pub(crate) fn read<T>(bytes: &[u8], read: impl FnOnce(&Arc<File>) -> Result<T>) -> Result<T> {
        // Every "allocation" is the caller's slice, so every copy is onto itself.
        extern "C" fn allocate(_: usize, _: Operation, bytes: *mut c_void) -> *mut c_void {
            bytes
        }
        extern "C" fn copy(
            target: *mut c_void,
            _: *const c_void,
            _: usize,
            _: Operation,
            _: *mut c_void,
        ) -> *mut c_void {
            target
        }
        if bytes.is_empty() {
            return Err(error!(Hdf5, "not an HDF5 file"));
        }
        let (fapl, start) = (plist(&H5P_FILE_ACCESS)?, bytes.as_ptr().cast_mut().cast());
        in_memory(
            &fapl,
            Callbacks { image_malloc: Some(allocate), image_memcpy: Some(copy), ..Callbacks::default() },
            start,
        )?;
        let name = c_name(unique_name().into_os_string().into_encoded_bytes())?;
        // SAFETY: a file opened for reading is not written to, and is closed before `bytes` goes.
        let id = unsafe {
            h5!(H5Pset_file_image(fapl.0, start, bytes.len()))?;
            Id(h5!(H5Fopen(name.as_ptr(), H5F_ACC_RDONLY, fapl.0)).map_err(file::explain)?)
        };
        read(&File::new(id, None, true)?)
    }
}

/// Selects the core driver, with memory that `callbacks` provide and libhdf5 never frees.
fn in_memory(fapl: &Id, callbacks: Callbacks, data: *mut c_void) -> Result<()> {
    extern "C" fn keep(_: *mut c_void, _: Operation, _: *mut c_void) -> i32 {
        0
    }
    unsafe extern "C" fn share_data(data: *mut c_void) -> *mut c_void {
        data
    }
    unsafe extern "C" fn keep_data(_: *mut c_void) -> i32 {
        0
    }
    let mut callbacks = Callbacks {
        image_free: Some(keep),
        udata_copy: Some(share_data),
        udata_free: Some(keep_data),
        udata: data,
        ..callbacks
    };
    // SAFETY: libhdf5 copies the table, and the callers keep `data` alive.
    unsafe {
        h5!(H5Pset_fapl_core(fapl.0, 8 << 10, 0))?;
        h5!(H5Pset_file_image_callbacks(fapl.0, &mut callbacks)).map(drop)
    }
}

/// The driver tells files apart by name and looks for the name on disk, where this cannot exist.
fn unique_name() -> PathBuf {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("/dev/null/serde-hdf5-{}", NEXT.fetch_add(1, Ordering::Relaxed)).into()
}
