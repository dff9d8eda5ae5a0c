//! Keeping an object that has no name yet from being freed under the name that it gets later.
//!
//! The header of the 1.8 format cannot say that an object has no links. If libhdf5 drops such a
//! header from its cache, it reads it back as having one. The first real link then counts as the second,
//! and does not call off the removal that awaits a nameless object. The object is freed as it closes,
//! and its name leads to whatever gets its space. So it counts a link that is not there, until it has one.

use std::sync::{Mutex, PoisonError};

use hdf5_sys::h5o::{H5Odecr_refcount, H5Oincr_refcount};

use crate::base::error::Result;
use crate::h5::handle::{Id, h5};

/// One more in an open object's count of links. It holds the object until it is released.
pub(super) struct SpareLink(Mutex<Option<Id>>);

impl SpareLink {
    pub(super) fn to(object: &Id) -> Result<Self> {
        let object = Id::share(object.0)?;
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Oincr_refcount(object.0))? };
        Ok(Self(Mutex::new(Some(object))))
    }

    /// An object that has no other link is then freed when it closes.
    pub(super) fn release(&self) -> Result<()> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(object) = held {
            // SAFETY: the call takes no pointers.
            unsafe { h5!(H5Odecr_refcount(object.0))? };
        }
        Ok(())
    }
}

impl Drop for SpareLink {
    fn drop(&mut self) {
        // If this fails, the object only keeps its space.
        let _ = self.release();
    }
}
