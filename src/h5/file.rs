//! Creating, opening and closing files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, Weak};

use hdf5_sys::h5f::*;
use hdf5_sys::h5g::H5Gopen2;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::driver::{self, FILE_NAME, MetadataWrites};
use super::erase::Erasure;
use super::handle::{Id, h5};
use super::properties::{self, Versions};
use super::shield::Shield;
use super::snapshot::Snapshot;
use super::space_strategy::SpaceStrategy;
use super::{Builder, foreign, plugin};
use crate::base::error::{Result, bail, error};
use crate::base::operation::Operation;
use crate::base::source::SharedSource;
use crate::base::store::ByteStore;
use crate::journal::JournaledFile;
use crate::parse::{self, Address};

/// A file that libhdf5 has open. Every [`Builder`] in it keeps it open.
pub(crate) struct LibraryFile {
    /// See [`Builder::open_and_keep`].
    pub(super) kept: Mutex<HashMap<Address, Id>>,
    /// It is closed after those.
    pub(super) id: Id,
    pub(super) backing: Backing,
    pub(super) path: Option<PathBuf>,
    /// Its size when it was opened.
    first_size: u64,
    pub(super) snapshot: Mutex<Option<Snapshot>>,
    /// All parses of it that may still be in use.
    pub(super) parses: Mutex<Vec<Weak<parse::File>>>,
    pub(super) erasure: Mutex<Erasure>,
    /// The datasets that have been resized since it was opened.
    pub(super) resized: Mutex<HashSet<Address>>,
    /// See [`LibraryFile::tally`].
    pub(super) tally: AtomicU64,
}

/// Where the bytes of a [`LibraryFile`] are.
pub(super) enum Backing {
    /// In a store that was empty, on disk or in memory.
    New(Arc<Shield>),
    /// In a file that is edited in place. All that passes the shield ends in that journal.
    Journaled(Arc<Shield>, Arc<JournaledFile>),
    /// Wherever the caller opened it, with any driver.
    Foreign,
}

impl LibraryFile {
    pub(super) fn new(id: Id, backing: Backing, path: Option<&Path>) -> Result<Arc<Self>> {
        plugin::register()?;
        Ok(Arc::new(Self {
            first_size: size_of_file(&id)?,
            id,
            backing,
            path: path.map(std::path::absolute).transpose()?,
            kept: Mutex::default(),
            snapshot: Mutex::default(),
            parses: Mutex::default(),
            erasure: Mutex::default(),
            resized: Mutex::default(),
            tally: AtomicU64::new(0),
        }))
    }

    /// Makes an empty store one of our files.
    pub(crate) fn create(store: Arc<dyn ByteStore>) -> Result<Arc<Self>> {
        let fcpl = properties::for_new_file()?;
        Self::create_with(store, &fcpl, Versions::Only18)
    }

    pub(super) fn create_with(
        store: Arc<dyn ByteStore>,
        fcpl: &Id,
        versions: Versions,
    ) -> Result<Arc<Self>> {
        let shield = Shield::new(store);
        let fapl = properties::for_writing(versions)?;
        driver::select(&fapl, &shield, MetadataWrites::Joined)?;
        // SAFETY: the name is a C string.
        let id = Id(unsafe { h5!(H5Fcreate(FILE_NAME.as_ptr(), H5F_ACC_TRUNC, fcpl.0, fapl.0))? });
        Self::new(id, Backing::New(shield), None)
    }

    /// Opens a file for changes, which reach it only when `journal` commits them.
    ///
    /// `store` is that journal, or stands on it.
    pub(crate) fn open(
        store: Arc<dyn ByteStore>,
        journal: &Arc<JournaledFile>,
        path: &Path,
    ) -> Result<Arc<Self>> {
        let shield = Shield::new(store);
        let fapl = properties::for_editing()?;
        driver::select(&fapl, &shield, MetadataWrites::Apart)?;
        // SAFETY: the name is a C string.
        let opened = unsafe { h5!(H5Fopen(FILE_NAME.as_ptr(), H5F_ACC_RDWR, fapl.0)) }.map(Id);
        // libhdf5 cannot say why one of its reads has failed.
        shield.check()?;
        let id = opened?;
        SpaceStrategy::of(&id)?.check_can_be_edited()?;
        Self::new(id, Backing::Journaled(shield, journal.clone()), Some(path))
    }

    pub(crate) fn root(self: &Arc<Self>, operation: &Arc<Operation>) -> Result<Builder> {
        // SAFETY: the name is a C string.
        let id = Id(unsafe { h5!(H5Gopen2(self.id.0, c"/".as_ptr(), H5P_DEFAULT))? });
        Ok(Builder::new(id, self.clone(), operation.clone()))
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What stands before its store. The caller's own file has none.
    pub(super) fn shield(&self) -> Option<&Arc<Shield>> {
        match &self.backing {
            Backing::New(shield) | Backing::Journaled(shield, _) => Some(shield),
            Backing::Foreign => None,
        }
    }

    /// Its bytes, as far as libhdf5 has written them.
    pub(super) fn source(&self) -> Result<SharedSource> {
        match self.shield() {
            Some(shield) => Ok(shield.store().clone()),
            None => foreign::source_of(&self.id),
        }
    }

    /// The size that the file has, or will have once libhdf5 has written what it has allocated.
    pub(crate) fn size(&self) -> Result<u64> {
        match &self.backing {
            // The store may still end in an array that has been taken back.
            Backing::New(shield) => Ok(shield.allocated_end()),
            _ => size_of_file(&self.id),
        }
    }

    /// Whether the object at an address may be older than this opening of the file.
    pub(crate) fn was_there_at_opening(&self, address: Address) -> bool {
        address < self.first_size
    }

    pub(super) fn is_foreign(&self) -> bool {
        matches!(self.backing, Backing::Foreign)
    }

    /// Fails if a write has failed that libhdf5 was not told of.
    ///
    /// All later writes pile up in memory, so this is asked before each object and each piece of data.
    pub(crate) fn check_writes(&self) -> Result<()> {
        match self.shield() {
            Some(shield) => shield.check(),
            None => Ok(()),
        }
    }

    /// Keeps all that libhdf5 writes from now on out of the store, also as it closes the file.
    pub(crate) fn abandon(&self) {
        if let Some(shield) = self.shield() {
            shield.fail(error!(Io, "the change was given up"));
        }
    }

    /// Writes what libhdf5 has buffered.
    pub(crate) fn flush(&self) -> Result<()> {
        self.note_change();
        if self.is_foreign() {
            foreign::flush_open_datasets(&self.id)?;
        }
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Fflush(self.id.0, H5F_scope_t::H5F_SCOPE_LOCAL))? };
        self.check_writes()
    }

    /// Closes the file. Only if this succeeds does the store have all of it.
    pub(crate) fn close(self: Arc<Self>) -> Result<()> {
        let file = match Arc::try_unwrap(self) {
            Ok(file) => file,
            // libhdf5 would report success, and write only when that object closes.
            Err(shared) => {
                shared.abandon();
                bail!(Invalid, "an object of the file is still open");
            }
        };
        let shield = file.shield().cloned();
        file.close_kept_objects();
        let closed = file.id.close();
        if let Some(shield) = shield {
            shield.check()?;
        }
        closed
    }
}

fn size_of_file(file: &Id) -> Result<u64> {
    let mut size = 0;
    // SAFETY: `size` outlives the call.
    unsafe { h5!(H5Fget_filesize(file.0, &mut size))? };
    Ok(size)
}
