//! Creating, opening and closing files.

use std::collections::{HashMap, HashSet};
use std::ffi::{c_int, c_void};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, Weak};

use hdf5_sys::h5f::*;
use hdf5_sys::h5g::H5Gopen2;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::erase::Erasure;
use super::handle::{Id, c_name, h5};
use super::image::ImageBuffer;
use super::properties::{self, Versions};
use super::snapshot::Snapshot;
use super::space_strategy::SpaceStrategy;
use super::write::{Preallocation, preallocate};
use super::{Builder, driver, foreign, plugin};
use crate::base::error::{Result, bail};
use crate::base::operation::Operation;
use crate::base::process::Process;
use crate::base::source::SharedSource;
use crate::base::system;
use crate::journal::JournaledFile;
use crate::parse::{self, Address};

/// A file that libhdf5 has open. Every [`Builder`] in it keeps it open.
pub(crate) struct LibraryFile {
    /// See [`Builder::open_and_keep`].
    pub(super) kept: Mutex<HashMap<Address, Id>>,
    /// It is closed after those, and while any image is still there.
    pub(super) id: Id,
    pub(super) backing: Backing,
    pub(super) path: Option<PathBuf>,
    /// The process that has opened it. A child of `fork` must not write to it.
    pub(super) opener: Process,
    /// Its size when it was opened.
    first_size: u64,
    pub(super) snapshot: Mutex<Option<Snapshot>>,
    /// All parses of it that may still be in use.
    pub(super) parses: Mutex<Vec<Weak<parse::File>>>,
    pub(super) preallocation: Mutex<Preallocation>,
    pub(super) erasure: Mutex<Erasure>,
    /// The datasets that have been resized since it was opened.
    pub(super) resized: Mutex<HashSet<Address>>,
    /// See [`LibraryFile::tally`].
    pub(super) tally: AtomicU64,
}

/// Where the bytes of a [`LibraryFile`] are.
pub(super) enum Backing {
    /// In a new file on disk. This is a copy of libhdf5's descriptor.
    Disk(Arc<fs::File>),
    /// In a file that is edited in place.
    Journaled(Arc<JournaledFile>),
    /// In memory that libhdf5 writes to.
    Image(Arc<ImageBuffer>),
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
            opener: Process::current(),
            kept: Mutex::default(),
            snapshot: Mutex::default(),
            parses: Mutex::default(),
            preallocation: Mutex::default(),
            erasure: Mutex::default(),
            resized: Mutex::default(),
            tally: AtomicU64::new(0),
        }))
    }

    fn on_disk(id: Id, path: &Path) -> Result<Arc<Self>> {
        // SAFETY: the descriptor is open as long as the file.
        let file = unsafe { system::adopt_descriptor(descriptor_of(&id)?) }?;
        let backing = Backing::Disk(Arc::new(file));
        Self::new(id, backing, Some(path))
    }

    /// Makes the empty file at `path` one of ours.
    pub(crate) fn create(path: &Path, user_block: u64) -> Result<Arc<Self>> {
        let fcpl = properties::for_new_file(user_block)?;
        Self::create_with(path, &fcpl, Versions::Only18)
    }

    pub(super) fn create_with(path: &Path, fcpl: &Id, versions: Versions) -> Result<Arc<Self>> {
        preallocate::check_room_for_new_file(path)?;
        let fapl = properties::for_writing(versions)?;
        // Nobody else knows the name, and a child process that inherited a lock would keep it.
        properties::disable_locking(&fapl)?;
        let id = create_id(&system::name_for_library(path)?, fcpl, &fapl)?;
        // libhdf5 has truncated the file. ext4 answers that with a slow flush at the next close of the
        // file, so that close is made now, while there is nothing to flush.
        drop(fs::File::open(path));
        Self::on_disk(id, path)
    }

    /// Opens a file for changes, which reach it only when `file` commits them.
    pub(crate) fn open(file: &Arc<JournaledFile>, path: &Path) -> Result<Arc<Self>> {
        // Our driver opens nothing, so the name only appears in messages.
        let name = c_name(path.as_os_str().as_encoded_bytes())?;
        let fapl = properties::for_editing()?;
        driver::select(&fapl, file)?;
        // SAFETY: the name outlives the call.
        let id = Id(unsafe { h5!(H5Fopen(name.as_ptr(), H5F_ACC_RDWR, fapl.0))? });
        SpaceStrategy::of(&id)?.check_can_be_edited()?;
        Self::new(id, Backing::Journaled(file.clone()), Some(path))
    }

    pub(crate) fn root(self: &Arc<Self>, operation: &Arc<Operation>) -> Result<Builder> {
        // SAFETY: the name is a C string.
        let id = Id(unsafe { h5!(H5Gopen2(self.id.0, c"/".as_ptr(), H5P_DEFAULT))? });
        Ok(Builder::new(id, self.clone(), operation.clone()))
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Its bytes, as far as libhdf5 has written them.
    pub(super) fn source(&self) -> Result<SharedSource> {
        match &self.backing {
            Backing::Disk(descriptor) => Ok(descriptor.clone()),
            Backing::Journaled(file) => Ok(file.clone()),
            Backing::Image(buffer) => Ok(buffer.clone()),
            Backing::Foreign => foreign::source_of(&self.id),
        }
    }

    /// The size that the file has, or will have once libhdf5 has written what it has allocated.
    pub(crate) fn size(&self) -> Result<u64> {
        size_of_file(&self.id)
    }

    /// Whether the object at an address may be older than this opening of the file.
    pub(crate) fn was_there_at_opening(&self, address: Address) -> bool {
        address < self.first_size
    }

    pub(super) fn is_foreign(&self) -> bool {
        matches!(self.backing, Backing::Foreign)
    }

    /// Fails if a write has failed that libhdf5 was not told of.
    pub(super) fn check_writes(&self) -> Result<()> {
        match &self.backing {
            Backing::Journaled(file) => file.check(),
            _ => Ok(()),
        }
    }

    /// Whether it is a new file on disk, so that we can write to it ourselves.
    pub(super) fn has_descriptor(&self) -> bool {
        matches!(self.backing, Backing::Disk(_))
    }

    /// The descriptor of a file that [`LibraryFile::create`] returned.
    pub(crate) fn descriptor(&self) -> &Arc<fs::File> {
        match &self.backing {
            Backing::Disk(descriptor) => descriptor,
            _ => unreachable!("the file is on disk"),
        }
    }

    /// Writes what libhdf5 has buffered.
    pub(crate) fn flush(&self) -> Result<()> {
        // A flush may cut the file, and with it the space that was claimed beyond its end.
        self.forget_claims();
        self.note_change();
        if self.is_foreign() {
            foreign::flush_open_datasets(&self.id)?;
        }
        self.write_buffers()
    }

    pub(super) fn write_buffers(&self) -> Result<()> {
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Fflush(self.id.0, H5F_scope_t::H5F_SCOPE_LOCAL))? };
        Ok(())
    }

    /// Closes a file that was written on disk, and returns its descriptor.
    pub(crate) fn close(self: Arc<Self>) -> Result<Arc<fs::File>> {
        let descriptor = self.descriptor().clone();
        self.close_any()?;
        // Setting the length gives back the space that was claimed beyond it.
        descriptor.set_len(descriptor.metadata()?.len())?;
        Ok(descriptor)
    }

    pub(crate) fn close_any(self: Arc<Self>) -> Result<()> {
        // With an object still open, libhdf5 would report success and write nothing.
        let Some(file) = Arc::into_inner(self) else {
            bail!(Invalid, "an object of the file is still open");
        };
        file.close_kept_objects();
        file.id.close()
    }
}

fn size_of_file(file: &Id) -> Result<u64> {
    let mut size = 0;
    // SAFETY: `size` outlives the call.
    unsafe { h5!(H5Fget_filesize(file.0, &mut size))? };
    Ok(size)
}

pub(super) fn create_id(name: &[u8], fcpl: &Id, fapl: &Id) -> Result<Id> {
    let name = c_name(name)?;
    // SAFETY: the name outlives the call.
    Ok(Id(unsafe {
        h5!(H5Fcreate(name.as_ptr(), H5F_ACC_TRUNC, fcpl.0, fapl.0))?
    }))
}

/// libhdf5's descriptor of a file that has been opened with the driver "sec2".
pub(super) fn descriptor_of(file: &Id) -> Result<c_int> {
    let mut handle: *mut c_void = std::ptr::null_mut();
    // SAFETY: the handle of the driver "sec2" is an `int` descriptor, which is open as long as the file.
    unsafe {
        h5!(H5Fget_vfd_handle(file.0, H5P_DEFAULT, &mut handle))?;
        Ok(*handle.cast::<c_int>())
    }
}
