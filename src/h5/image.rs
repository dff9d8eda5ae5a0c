//! New files in memory, through libhdf5's core driver and without copying their bytes.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hdf5_sys::h5fd::{H5FD_file_image_callbacks_t as Callbacks, H5FD_file_image_op_t as Occasion};
use hdf5_sys::h5p::{H5Pset_fapl_core, H5Pset_file_image_callbacks};

use super::file::{self, Backing, LibraryFile};
use super::handle::{Id, h5};
use super::properties::{self, Versions};
use crate::base::error::{Result, bail};
use crate::base::memory;
use crate::base::source::{Medium, Source};

/// How much the core driver grows a file by.
const GROWTH: usize = 8 << 10;
/// Where a superblock of version 2 stores the length of the file.
const END_OF_FILE_FIELD: usize = 28;

/// The bytes of a file that libhdf5 is writing.
#[derive(Default)]
pub(super) struct ImageBuffer(Mutex<Vec<u8>>);

impl ImageBuffer {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for ImageBuffer {
    fn medium(&self) -> Medium {
        Medium::Memory
    }

    fn size(&self) -> Result<u64> {
        self.bytes().size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.bytes().read_at(offset, buffer)
    }
}

/// A new file in memory.
///
/// The [`LibraryFile`] shares the buffer, so the buffer lasts as long as any object that could write to it.
pub(crate) struct OwnedImage {
    file: Arc<LibraryFile>,
    buffer: Arc<ImageBuffer>,
    user_block: u64,
}

impl OwnedImage {
    /// Creates one of our own files.
    pub(crate) fn create(user_block: u64) -> Result<Self> {
        Self::create_with(user_block, Versions::Only18)
    }

    pub(super) fn create_for_any_object() -> Result<Self> {
        Self::create_with(0, Versions::From18)
    }

    fn create_with(user_block: u64, versions: Versions) -> Result<Self> {
        extern "C" fn resize(
            _: *mut c_void,
            size: usize,
            _: Occasion,
            buffer: *mut c_void,
        ) -> *mut c_void {
            // SAFETY: this is the buffer below, which the file keeps alive.
            let mut bytes = unsafe { &*buffer.cast::<ImageBuffer>() }.bytes();
            if size > bytes.capacity() {
                let more = size - bytes.len();
                memory::grow(&mut bytes, more);
            }
            bytes.resize(size, 0);
            bytes.as_mut_ptr().cast()
        }
        extern "C" fn allocate(
            size: usize,
            occasion: Occasion,
            buffer: *mut c_void,
        ) -> *mut c_void {
            resize(std::ptr::null_mut(), size, occasion, buffer)
        }

        let buffer = Arc::<ImageBuffer>::default();
        let callbacks = Callbacks {
            image_malloc: Some(allocate),
            image_realloc: Some(resize),
            udata: Arc::as_ptr(&buffer).cast_mut().cast(),
            ..Callbacks::default()
        };
        let fapl = properties::for_writing(versions)?;
        use_core_driver(&fapl, callbacks)?;
        let fcpl = properties::for_new_file(user_block)?;
        let id = file::create_id(unique_name().as_os_str().as_encoded_bytes(), &fcpl, &fapl)?;
        let file = LibraryFile::new(id, Backing::Image(buffer.clone()), None)?;
        Ok(Self {
            file,
            buffer,
            user_block,
        })
    }

    pub(crate) fn file(&self) -> &Arc<LibraryFile> {
        &self.file
    }

    /// Closes the file and returns its bytes. It fails if an object of the file is still open.
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        self.file.close_any()?;
        let mut bytes = std::mem::take(&mut *self.buffer.bytes());

        // The driver grows the buffer in steps, and only the superblock knows where the file ends.
        let field = self.user_block as usize + END_OF_FILE_FIELD;
        let Some(end) = bytes.get(field..field + size_of::<u64>()) else {
            bail!(Hdf5, "libhdf5 wrote no superblock");
        };
        bytes.resize(bytemuck::pod_read_unaligned(end), 0);
        bytes.shrink_to_fit();
        Ok(bytes)
    }
}

/// Selects the core driver, with memory that `callbacks` provide and libhdf5 never frees.
fn use_core_driver(fapl: &Id, callbacks: Callbacks) -> Result<()> {
    extern "C" fn keep_image(_: *mut c_void, _: Occasion, _: *mut c_void) -> i32 {
        0
    }
    unsafe extern "C" fn share_data(data: *mut c_void) -> *mut c_void {
        data
    }
    unsafe extern "C" fn keep_data(_: *mut c_void) -> i32 {
        0
    }

    let mut callbacks = Callbacks {
        image_free: Some(keep_image),
        udata_copy: Some(share_data),
        udata_free: Some(keep_data),
        ..callbacks
    };
    // SAFETY: libhdf5 copies the table, and the callers keep its data alive.
    unsafe {
        h5!(H5Pset_fapl_core(fapl.0, GROWTH, 0))?;
        h5!(H5Pset_file_image_callbacks(fapl.0, &mut callbacks))?;
    }
    Ok(())
}

/// The driver tells files apart by name, and looks for the name on disk, where this one cannot exist.
pub(super) fn unique_name() -> PathBuf {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    format!("/dev/null/serde-hdf5-{number}").into()
}
