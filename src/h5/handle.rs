//! Calling libhdf5 under its lock, and owning the identifiers that it returns.

use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;

use hdf5_sys::h5i::{H5Idec_ref, H5Iinc_ref, hid_t};

use super::failure;
use crate::base::error::{Result, error};

/// Runs one libhdf5 call under the library's lock. A negative result becomes an error.
macro_rules! h5 {
    ($call:expr) => {
        $crate::h5::handle::checked(|| $call)
    };
}

pub(super) use h5;

/// Runs a call that cannot fail, or whose failure is not a negative number.
pub(super) use hdf5::sync::sync as locked;

pub(super) fn checked<T: PartialOrd + Default>(call: impl FnOnce() -> T) -> Result<T> {
    locked(|| {
        let status = call();
        if status < T::default() {
            // The next call clears the error stack, so it is read before the lock is released.
            return Err(failure::of_last_call());
        }
        Ok(status)
    })
}

/// One reference to an identifier of any kind.
#[derive(Debug)]
pub(super) struct Id(pub hid_t);

impl Id {
    /// Takes another reference to an identifier that someone else owns.
    pub(super) fn share(id: hid_t) -> Result<Self> {
        // SAFETY: libhdf5 validates identifiers.
        unsafe { h5!(H5Iinc_ref(id))? };
        Ok(Self(id))
    }

    /// Closes it and reports the result. In a caller's file, a full disk may show only now.
    pub(super) fn close(self) -> Result<()> {
        let id = ManuallyDrop::new(self).0;
        // SAFETY: this reference is ours, and is not released again.
        unsafe { h5!(H5Idec_ref(id))? };
        Ok(())
    }
}

impl Drop for Id {
    /// This ignores errors, which suits writing that has failed already. Any other writing
    /// ends with [`Id::close`].
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        locked(|| unsafe { H5Idec_ref(self.0) });
    }
}

pub(super) fn c_name(name: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(name).map_err(|_| error!(Invalid, "a name in HDF5 cannot hold NUL"))
}

/// Gets a name from a function that fills a buffer, and that returns the length if given none.
pub(super) fn fetch_name(call: impl Fn(*mut c_char, usize) -> Result<isize>) -> Result<Vec<u8>> {
    let len = call(std::ptr::null_mut(), 0)? as usize;
    let mut buffer = vec![0u8; len + 1];
    call(buffer.as_mut_ptr().cast(), buffer.len())?;
    buffer.truncate(len);
    Ok(buffer)
}
