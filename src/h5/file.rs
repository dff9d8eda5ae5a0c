//! Creating, opening and closing files.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hdf5::globals::{H5P_FILE_ACCESS, H5P_FILE_CREATE};
use hdf5_sys::h5f::*;
use hdf5_sys::h5p::*;

use super::handle::{Id, c_name, fetch_name, h5, plist};
use super::object::{Address, Object, track_order};
use super::room::{self, Room};
use super::{Access, plugin};
use crate::error::{Error, Result, error};

/// The size of the user block that holds a seal; a multiple of [`ALIGNMENT`].
pub(super) const USER_BLOCK: usize = 512;
/// Arrays of [`ALIGNED_FROM`] bytes or more start at a multiple of this, so that they can be mapped.
const ALIGNMENT: u64 = 64;
const ALIGNED_FROM: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Read,
    Edit,
}

pub(crate) struct File {
    pub(super) id: Id,
    /// The descriptor that libhdf5 uses, if the file is on disk and we opened it.
    pub(super) raw: Option<std::fs::File>,
    /// Whether libhdf5 may hold data that is not on disk yet.
    pub(super) writable: bool,
    pub(super) path: Option<PathBuf>,
    /// Tells this file's addresses from another's.
    pub(super) serial: u64,
    pub(super) others: Mutex<HashMap<PathBuf, Arc<File>>>,
    /// A path to each object; empty until it is needed, and again after a change.
    pub(super) paths: Mutex<HashMap<Address, String>>,
    pub(super) room: Mutex<Room>,
}

impl File {
    pub(super) fn new(id: Id, path: Option<&Path>, ours: bool) -> Result<Arc<Self>> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        plugin::register()?;
        let mut intent = 0;
        // SAFETY: `intent` outlives the call.
        unsafe { h5!(H5Fget_intent(id.0, &mut intent))? };
        Ok(Arc::new(Self {
            raw: if ours && path.is_some() { Some(descriptor(&id)?) } else { None },
            id,
            writable: intent & H5F_ACC_RDWR != 0,
            path: path.map(std::path::absolute).transpose()?,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            others: Mutex::default(),
            paths: Mutex::default(),
            room: Mutex::default(),
        }))
    }

    /// Creates a file under a name that is not in use.
    pub(crate) fn create(path: &Path, user_block: bool) -> Result<Arc<Self>> {
        room::check_size_limit(room::SLACK)?;
        let fapl = writing()?;
        // Nobody else knows the name, and a child process that inherited a lock would keep it.
        unlocked(&fapl)?;
        Self::new(create(path, &fapl, user_block)?, Some(path), true)
    }

    pub(crate) fn open(path: &Path, mode: Mode) -> Result<Arc<Self>> {
        let name = c_name(path.as_os_str().as_bytes())?;
        let (fapl, flags) = match mode {
            Mode::Read => (on_disk(plist(&H5P_FILE_ACCESS)?)?, H5F_ACC_RDONLY),
            Mode::Edit => (editing()?, H5F_ACC_RDWR),
        };
        // SAFETY: the name outlives the call.
        let open = || unsafe { h5!(H5Fopen(name.as_ptr(), flags, fapl.0)) }.map(Id);
        let mut opened = open();
        // A child between fork and exec holds its parent's locks for a moment.
        for pause in [1, 4, 16, 64, 256] {
            match opened.as_ref().err().and_then(lock_failure) {
                Some(std::io::ErrorKind::WouldBlock) => std::thread::sleep(Duration::from_millis(pause)),
                Some(_) => unlocked(&fapl)?,
                None => break,
            }
            opened = open();
        }
        Self::new(opened.map_err(explain)?, Some(path), true)
    }

    /// A group that the caller opened, the root of its file, and the path from one to the other.
    pub(crate) fn of(group: &hdf5::Group, access: &Arc<Access>) -> Result<(Object, Object, String)> {
        // SAFETY: the group is open, and each buffer comes with its length.
        let (id, name, path) = unsafe {
            (
                Id(h5!(hdf5_sys::h5i::H5Iget_file_id(group.id()))?),
                fetch_name(|buffer, len| h5!(H5Fget_name(group.id(), buffer, len))).ok(),
                fetch_name(|buffer, len| h5!(hdf5_sys::h5i::H5Iget_name(group.id(), buffer, len)))?,
            )
        };
        let root = Self::new(id, name.as_deref().map(Path::new), false)?.root(access)?;
        Ok((root.relative(Id::share(group.id())?), root, path))
    }

    /// The root group, through which everything done to the file is counted in `access`.
    pub(crate) fn root(self: &Arc<Self>, access: &Arc<Access>) -> Result<Object> {
        access.admit_file(self.size()?);
        self.open_root(access)
    }

    pub(super) fn open_root(self: &Arc<Self>, access: &Arc<Access>) -> Result<Object> {
        // SAFETY: the name is a C string.
        let id = Id(unsafe { h5!(hdf5_sys::h5g::H5Gopen2(self.id.0, c"/".as_ptr(), H5P_DEFAULT))? });
        Ok(Object { id, file: self.clone(), access: access.clone() })
    }

    pub(crate) fn size(&self) -> Result<u64> {
        let mut size = 0;
        // SAFETY: `size` outlives the call.
        unsafe { h5!(H5Fget_filesize(self.id.0, &mut size))? };
        Ok(size)
    }

    pub(crate) fn raw(&self) -> Option<&std::fs::File> {
        self.raw.as_ref()
    }

    /// Writes what is buffered and closes the file, returning its descriptor.
    pub(crate) fn close(self: Arc<Self>) -> Result<Option<std::fs::File>> {
        // With an object still open, libhdf5 would report success and write nothing.
        let file = Arc::into_inner(self).ok_or_else(|| error!(Invalid, "an object of the file is still open"))?;
        file.id.close()?;
        // Setting the length gives back the space that was claimed beyond it.
        file.raw.as_ref().filter(|_| file.writable).map(|raw| raw.set_len(raw.metadata()?.len())).transpose()?;
        Ok(file.raw)
    }
}

/// A copy of libhdf5's descriptor, which stays the same file whatever happens to its name.
fn descriptor(file: &Id) -> Result<std::fs::File> {
    let mut handle: *mut c_void = std::ptr::null_mut();
    // SAFETY: the file was opened with the sec2 driver, whose handle is an open `int` descriptor.
    unsafe {
        h5!(H5Fget_vfd_handle(file.0, H5P_DEFAULT, &mut handle))?;
        let descriptor = *handle.cast::<c_int>();
        // libhdf5 would leave it, and its lock, to every child process.
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        Ok(BorrowedFd::borrow_raw(descriptor).try_clone_to_owned()?.into())
    }
}

/// Puts the usual reasons why a file does not open into plain words.
pub(super) fn explain(error: Error) -> Error {
    match lock_failure(&error) {
        Some(_) => error.during("another program has the file open"),
        None if error.cause().contains("signature not found") => error!(Hdf5, "not an HDF5 file"),
        None => error,
    }
}

fn lock_failure(error: &Error) -> Option<std::io::ErrorKind> {
    let cause = std::error::Error::source(error)?.downcast_ref::<std::io::Error>()?;
    error.cause().contains("unable to lock").then(|| cause.kind())
}

fn unlocked(fapl: &Id) -> Result<()> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_file_locking(fapl.0, 0, 1)) }.map(drop)
}

fn on_disk(fapl: Id) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_fapl_sec2(fapl.0))? };
    Ok(fapl)
}

fn editing() -> Result<Id> {
    let fapl = on_disk(plist(&H5P_FILE_ACCESS)?)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Pset_libver_bounds(fapl.0, H5F_libver_t::H5F_LIBVER_V18, H5F_libver_t::H5F_LIBVER_V110))?;
        h5!(H5Pset_alignment(fapl.0, ALIGNED_FROM, ALIGNMENT))?;
        // Data left in these buffers would fail to be written where libhdf5 cannot recover.
        h5!(H5Pset_sieve_buf_size(fapl.0, 0))?;
        h5!(H5Pset_cache(fapl.0, 0, 0, 0, 0.0))?;
    }
    Ok(fapl)
}

/// The 1.8 format, which every reader knows and every libhdf5 writes to the same bytes.
pub(super) fn writing() -> Result<Id> {
    let fapl = editing()?;
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_libver_bounds(fapl.0, H5F_libver_t::H5F_LIBVER_V18, H5F_libver_t::H5F_LIBVER_V18))? };
    Ok(fapl)
}

pub(super) fn create(path: &Path, fapl: &Id, user_block: bool) -> Result<Id> {
    let (name, fcpl) = (c_name(path.as_os_str().as_bytes())?, plist(&H5P_FILE_CREATE)?);
    track_order(&fcpl)?;
    // SAFETY: the name outlives the call.
    unsafe {
        h5!(H5Pset_userblock(fcpl.0, if user_block { USER_BLOCK as u64 } else { 0 }))?;
        h5!(H5Fcreate(name.as_ptr(), H5F_ACC_EXCL, fcpl.0, fapl.0)).map(Id)
    }
}
