//! The filters that libhdf5 applies: adding ours, and keeping it from loading others unasked.

use hdf5_sys::h5z::{H5Zfilter_avail, H5Zget_filter_info};

use super::codec::{Filter, SZIP, ZSTD};
use super::handle::h5;
use crate::error::{Result, bail};

/// Checks that libhdf5 can apply a filter. Reading without this would search the plugin path.
pub(super) fn require(filter: &Filter, plugins: bool) -> Result<()> {
    // SAFETY: the pointer is to a temporary that outlives the call.
    if unsafe { h5!(H5Zget_filter_info(filter.id, &mut 0)).is_ok() || plugins && h5!(H5Zfilter_avail(filter.id))? > 0 }
    {
        return Ok(());
    }
    let remedy = match filter.id {
        ZSTD => "it needs the feature `zstd`",
        32001 => "it needs the feature `blosc`",
        SZIP => "this libhdf5 was built without it",
        _ if plugins => "no plugin on `HDF5_PLUGIN_PATH` provides it",
        _ => "`Options::filter_plugins` allows loading a plugin for it",
    };
    bail!(Unsupported, "the data needs the missing filter `{}` (id {}); {remedy}", filter.name, filter.id)
}

/// Gives libhdf5 zstd, for appends and for pipelines that mix it with other filters.
#[cfg(feature = "zstd")]
pub(super) fn register() -> Result<()> {
    use std::ffi::{c_uint, c_void};

    use hdf5_sys::h5::{H5allocate_memory, H5free_memory};
    use hdf5_sys::h5z::{H5Z_CLASS_T_VERS, H5Z_FLAG_REVERSE, H5Z_class2_t, H5Zregister};

    /// No chunk is larger, and the frame's own claim is not trusted beyond it.
    const MAX_CHUNK: u64 = 1 << 32;

    unsafe extern "C" fn apply(
        flags: c_uint,
        count: usize,
        values: *const c_uint,
        len: usize,
        capacity: *mut usize,
        buffer: *mut *mut c_void,
    ) -> usize {
        // SAFETY: libhdf5 passes `len` bytes in a buffer of its own, which a filter may replace.
        unsafe {
            let input = std::slice::from_raw_parts((*buffer).cast::<u8>(), len);
            let output = if flags & H5Z_FLAG_REVERSE == 0 {
                zstd::bulk::compress(input, if count > 0 { *values as i32 } else { 0 }).ok()
            } else {
                let size =
                    zstd::zstd_safe::get_frame_content_size(input).ok().flatten().filter(|&size| size < MAX_CHUNK);
                size.and_then(|size| zstd::bulk::decompress(input, size as usize).ok())
            };
            let Some(output) = output else { return 0 };
            let replacement = H5allocate_memory(output.len(), 0);
            if replacement.is_null() {
                return 0;
            }
            std::ptr::copy_nonoverlapping(output.as_ptr(), replacement.cast(), output.len());
            H5free_memory(std::mem::replace(&mut *buffer, replacement));
            *capacity = output.len();
            output.len()
        }
    }

    static DONE: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    if DONE.get().is_none() {
        let class = H5Z_class2_t {
            version: H5Z_CLASS_T_VERS as i32,
            id: ZSTD,
            encoder_present: 1,
            decoder_present: 1,
            name: c"zstd".as_ptr(),
            can_apply: None,
            set_local: None,
            filter: Some(apply),
        };
        // SAFETY: libhdf5 copies the record, whose name and function are static.
        unsafe { h5!(H5Zregister((&raw const class).cast()))? };
        DONE.get_or_init(|| ());
    }
    Ok(())
}

#[cfg(not(feature = "zstd"))]
pub(super) fn register() -> Result<()> {
    Ok(())
}
