//! Calling libhdf5 under its lock, and owning the identifiers that it returns.

use std::ffi::{CStr, CString, c_uint, c_void};

use hdf5_sys::h5e::{H5E_DEFAULT, H5E_direction_t, H5E_error2_t, H5Ewalk2};
use hdf5_sys::h5i::{H5Idec_ref, H5Iinc_ref, hid_t};

use crate::error::{Error, Result, error};

/// Runs one libhdf5 call under the library's lock; a negative result becomes an error.
macro_rules! h5 {
    ($call:expr) => {
        $crate::h5::handle::checked(|| $call)
    };
}

pub(super) use h5;

pub(super) fn checked<T: PartialOrd + Default>(call: impl FnOnce() -> T) -> Result<T> {
    // The next call clears the error stack, so it is read before the lock is released.
    hdf5::sync::sync(|| Some(call()).filter(|status| *status >= T::default()).ok_or_else(last_error))
}

/// Runs a call that cannot fail, or whose failure is not a negative number.
pub(super) use hdf5::sync::sync as locked;

#[cold]
fn last_error() -> Error {
    unsafe extern "C" fn collect(_: c_uint, frame: *const H5E_error2_t, causes: *mut c_void) -> i32 {
        // SAFETY: libhdf5 passes a valid frame, and `causes` is the vector below.
        unsafe {
            if !(*frame).desc.is_null() {
                (*causes.cast::<Vec<String>>()).push(CStr::from_ptr((*frame).desc).to_string_lossy().into());
            }
        }
        0
    }
    let mut causes = Vec::<String>::new();
    // SAFETY: the lock is held, and the vector outlives the walk.
    unsafe { H5Ewalk2(H5E_DEFAULT, H5E_direction_t::H5E_WALK_DOWNWARD, Some(collect), (&raw mut causes).cast()) };
    let errno = causes.iter().find_map(|cause| {
        let (action, rest) = cause.split_once("errno = ")?;
        let code = rest.split(',').next()?.trim().parse().ok().filter(|&code| code != 0)?;
        Some((action.split([':', ',']).next()?, code))
    });
    match (errno, causes.as_slice()) {
        (Some((action, code)), _) => Error::from(std::io::Error::from_raw_os_error(code)).during(action),
        (None, []) => error!(Hdf5, "libhdf5 failed without giving a reason"),
        (None, [only]) => error!(Hdf5, "libhdf5: {only}"),
        (None, [first, .., last]) => error!(Hdf5, "libhdf5: {first}: {last}"),
    }
}

/// One reference to an identifier of any kind.
#[derive(Debug)]
pub(super) struct Id(pub hid_t);

impl Id {
    /// Takes another reference to an identifier that someone else owns.
    pub(super) fn share(id: hid_t) -> Result<Self> {
        // SAFETY: libhdf5 validates identifiers.
        unsafe { h5!(H5Iinc_ref(id)) }.map(|_| Self(id))
    }

    /// Closes it and reports the result. libhdf5 may report a full disk only now.
    pub(super) fn close(self) -> Result<()> {
        let id = std::mem::ManuallyDrop::new(self).0;
        // SAFETY: this reference is ours, and is not released again.
        unsafe { h5!(H5Idec_ref(id)) }.map(drop)
    }
}

impl Drop for Id {
    /// For reading, and for writes that have failed already; others go through [`Id::close`].
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        locked(|| unsafe { H5Idec_ref(self.0) });
    }
}

/// A new property list of the given class.
pub(super) fn plist(class: &hdf5::globals::H5GlobalConstant) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(hdf5_sys::h5p::H5Pcreate(**class)) }.map(Id)
}

pub(super) fn c_name(name: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(name).map_err(|_| error!(Invalid, "a name in HDF5 cannot hold NUL"))
}

/// The text of a name that came from a file.
pub(super) fn utf8_name(name: &[u8]) -> Result<String> {
    String::from_utf8(name.to_vec()).map_err(|_| error!(Malformed, "the name `{}` is not UTF-8", name.escape_ascii()))
}

/// Calls a function that fills a buffer with a name, and returns the name's length when asked.
pub(super) fn fetch_name(call: impl Fn(*mut std::ffi::c_char, usize) -> Result<isize>) -> Result<String> {
    let mut name = vec![0u8; call(std::ptr::null_mut(), 0)? as usize + 1];
    call(name.as_mut_ptr().cast(), name.len())?;
    utf8_name(&name[..name.len() - 1])
}
