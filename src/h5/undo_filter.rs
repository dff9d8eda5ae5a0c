//! Undoing a filter that only libhdf5 has: szip, Blosc, or one from a plugin.
//!
//! This is the one way by which bytes of a loaded file reach libhdf5. It gets one chunk and the
//! filter's parameters, in a [`StandIn`].
//!
//! libhdf5 does not tell how long a decoded chunk is, and some versions read past the end of a short
//! one. So the stand-in's last step is a filter of ours, which takes the result away as it is.

use std::cell::Cell;
use std::ffi::{c_uint, c_void};
use std::sync::OnceLock;

use hdf5_sys::h5d::H5Dread;
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5s::H5S_ALL;

use super::LibraryType;
use super::handle::h5;
use super::plugin;
use super::stand_in::StandIn;
use crate::base::codec::Filter;
use crate::base::element::ElementType;
use crate::base::error::{Error, ErrorKind, Result, bail, error};
use crate::base::operation::Operation;

/// HDF5 leaves the numbers from 32,768 on to private use.
const CAPTURE_ID: i32 = 65_021;
/// szip and Blosc read this many of their parameters without checking that they are there.
const MIN_PARAMETERS: usize = 4;

thread_local! {
    static CAPTURED: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

pub(crate) fn undo_filter(filter: &Filter, chunk: &[u8], operation: &Operation) -> Result<Vec<u8>> {
    static IS_REGISTERED: OnceLock<()> = OnceLock::new();
    plugin::require(filter, operation)?;
    if IS_REGISTERED.get().is_none() {
        plugin::add(CAPTURE_ID, c"serde-hdf5", capture)?;
        IS_REGISTERED.get_or_init(|| ());
    }
    let lacks_parameters = matches!(filter.id, Filter::SZIP | Filter::BLOSC)
        && filter.parameters.len() < MIN_PARAMETERS;
    if lacks_parameters || chunk.is_empty() {
        bail!(
            Malformed,
            "a {} chunk is empty, or lacks parameters",
            filter.name
        );
    }

    let capture = Filter {
        id: CAPTURE_ID,
        name: String::new(),
        parameters: Vec::new(),
        is_optional: false,
    };
    let stand_in = StandIn::holding(chunk, &[capture, filter.clone()])?;
    let byte_type = LibraryType::number(ElementType::U8)?;
    let mut byte = 0u8;
    // SAFETY: the dataset is one byte, and so is the buffer.
    let outcome = unsafe {
        h5!(H5Dread(
            stand_in.dataset.0,
            byte_type.id(),
            H5S_ALL,
            H5S_ALL,
            H5P_DEFAULT,
            (&raw mut byte).cast()
        ))
    };
    outcome.map_err(|error| refusal(filter, error))?;
    CAPTURED
        .take()
        .ok_or_else(|| error!(Limit, "no memory for a decoded chunk"))
}

/// A plugin also fails for a sound chunk that another version of it has written.
fn refusal(filter: &Filter, error: Error) -> Error {
    let is_built_in = filter.id == Filter::SZIP || filter.feature().is_some();
    if is_built_in || error.kind() != ErrorKind::Hdf5 {
        return error;
    }
    error!(
        Unsupported,
        "the plugin for the filter `{}` refuses a chunk, which another version of it may have written: {}",
        filter.name,
        error.message()
    )
}

unsafe extern "C" fn capture(
    _flags: c_uint,
    _parameter_count: usize,
    _parameters: *const c_uint,
    len: usize,
    _capacity: *mut usize,
    buffer: *mut *mut c_void,
) -> usize {
    // SAFETY: libhdf5 passes a buffer of `len` bytes.
    let decoded = unsafe { std::slice::from_raw_parts((*buffer).cast::<u8>(), len) };
    let mut copy = Vec::new();
    if copy.try_reserve_exact(len).is_ok() {
        copy.extend_from_slice(decoded);
        CAPTURED.set(Some(copy));
    }
    // What is left for libhdf5 is the stand-in's one byte.
    1
}
