//! Objects that stay open from one edit to the next. Opening a dataset takes libhdf5 longer than
//! adding a row to it.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use super::handle::Id;
use super::{Builder, LibraryFile};
use crate::base::error::Result;
use crate::parse::Address;

/// Each flush goes through all open datasets, so their number is bounded.
const MAX_KEPT: usize = 128;

impl Builder {
    /// Does what [`Builder::open_address`] does, and keeps the object open for the next time.
    pub(super) fn open_and_keep(&self, address: Address) -> Result<Self> {
        let file = self.file();
        if file.is_foreign() {
            return self.open_address(address);
        }
        if let Some(id) = file.kept().get(&address) {
            return Ok(self.relative(Id::share(id.0)?));
        }
        let object = self.open_address(address)?;
        let mut kept = file.kept();
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        kept.insert(address, Id::share(object.id())?);
        Ok(object)
    }
}

impl LibraryFile {
    pub(super) fn close_kept_objects(&self) {
        self.kept().clear();
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<Address, Id>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
