//! The filters that libhdf5 applies: adding ours, and keeping it from loading others unasked.

use std::ffi::{CStr, c_uint, c_void};

use hdf5_sys::h5z::{
    H5Z_CLASS_T_VERS, H5Z_class2_t, H5Zfilter_avail, H5Zget_filter_info, H5Zregister,
};

use super::handle::h5;
use crate::base::codec::Filter;
use crate::base::error::{Result, error};
use crate::base::operation::Operation;

/// What libhdf5 calls to apply or undo a filter. It returns the new length, or 0 if it fails.
type FilterFunction = unsafe extern "C" fn(
    c_uint,
    usize,
    *const c_uint,
    usize,
    *mut usize,
    *mut *mut c_void,
) -> usize;

/// Whether libhdf5 has a filter. Any other question about it would make it search for a plugin.
pub(super) fn is_registered(filter: &Filter) -> bool {
    // SAFETY: the pointer is to a temporary that outlives the call.
    unsafe { h5!(H5Zget_filter_info(filter.id, &mut 0)) }.is_ok()
}

/// Checks that libhdf5 can apply a filter, and loads a plugin for it if that is allowed.
pub(super) fn require(filter: &Filter, operation: &Operation) -> Result<()> {
    if is_registered(filter) {
        return Ok(());
    }
    // SAFETY: the call takes no pointers. It loads the plugin, if there is one.
    if operation.filter_plugins && unsafe { h5!(H5Zfilter_avail(filter.id))? } > 0 {
        return Ok(());
    }

    let Filter { name, id, .. } = filter;
    let missing = error!(
        Unsupported,
        "the data needs the missing filter `{name}` (id {id})"
    );
    // A filter that is ours is missing only for writing, and no feature helps with that.
    Err(match filter.feature().filter(|_| !filter.is_ours()) {
        Some(feature) => missing.noting(format_args!("it needs the feature `{feature}`")),
        None if filter.id == Filter::SZIP => missing.noting("this libhdf5 was built without it"),
        None if operation.filter_plugins => {
            missing.noting("no plugin on `HDF5_PLUGIN_PATH` provides it")
        }
        None => missing
            .noting("`Options::filter_plugins` allows loading a plugin for it")
            .with_remedy("Options::filter_plugins"),
    })
}

/// Gives libhdf5 one more filter.
pub(super) fn add(id: i32, name: &'static CStr, function: FilterFunction) -> Result<()> {
    let class = H5Z_class2_t {
        version: H5Z_CLASS_T_VERS as i32,
        id,
        encoder_present: 1,
        decoder_present: 1,
        name: name.as_ptr(),
        can_apply: None,
        set_local: None,
        filter: Some(function),
    };
    // SAFETY: libhdf5 copies the record, whose name and function are static.
    unsafe { h5!(H5Zregister((&raw const class).cast()))? };
    Ok(())
}

/// Gives libhdf5 the filters that it needs from us.
pub(super) fn register() -> Result<()> {
    #[cfg(feature = "zstd")]
    zstd_filter::register()?;
    Ok(())
}

/// libhdf5 needs zstd to append to a dataset that has it.
#[cfg(feature = "zstd")]
mod zstd_filter {
    use std::ffi::{c_uint, c_void};
    use std::sync::atomic::{AtomicBool, Ordering};

    use hdf5_sys::h5::{H5allocate_memory, H5free_memory};
    use hdf5_sys::h5z::H5Z_FLAG_REVERSE;

    use crate::base::codec::Filter;
    use crate::base::error::Result;

    /// No chunk is larger, so a frame that claims more is not believed.
    const MAX_CHUNK_BYTES: u64 = 1 << 32;
    /// What a filter returns to libhdf5 when it fails.
    const FAILED: usize = 0;

    pub(super) fn register() -> Result<()> {
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        if IS_REGISTERED.load(Ordering::Acquire) {
            return Ok(());
        }
        super::add(Filter::ZSTD, c"zstd", apply)?;
        IS_REGISTERED.store(true, Ordering::Release);
        Ok(())
    }

    unsafe extern "C" fn apply(
        flags: c_uint,
        parameter_count: usize,
        parameters: *const c_uint,
        len: usize,
        capacity: *mut usize,
        buffer: *mut *mut c_void,
    ) -> usize {
        // SAFETY: libhdf5 passes `len` bytes in a buffer of its own, which a filter may replace, and
        // as many parameters as it says.
        unsafe {
            let input = std::slice::from_raw_parts((*buffer).cast::<u8>(), len);
            let output = if flags & H5Z_FLAG_REVERSE == 0 {
                let level = if parameter_count > 0 {
                    *parameters as i32
                } else {
                    0
                };
                zstd::bulk::compress(input, level).ok()
            } else {
                decompress(input)
            };
            let Some(output) = output else {
                return FAILED;
            };
            let replacement = H5allocate_memory(output.len(), 0);
            if replacement.is_null() {
                return FAILED;
            }
            std::ptr::copy_nonoverlapping(output.as_ptr(), replacement.cast(), output.len());
            H5free_memory(*buffer);
            *buffer = replacement;
            *capacity = output.len();
            output.len()
        }
    }

    fn decompress(frame: &[u8]) -> Option<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
        if size >= MAX_CHUNK_BYTES {
            return None;
        }
        zstd::bulk::decompress(frame, size as usize).ok()
    }
}
