//! Groups and files that the caller has opened with the [`hdf5`] crate.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::sync::Arc;

use hdf5::globals::H5FD_SEC2;
use hdf5_sys::h5d::H5Dflush;
use hdf5_sys::h5f::*;
use hdf5_sys::h5i::{H5Iget_file_id, H5Iget_name, hid_t};
use hdf5_sys::h5p::{H5P_DEFAULT, H5Pget_driver};

use super::file::Backing;
use super::handle::{Id, fetch_name, h5, locked};
use super::{Builder, LibraryFile};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::operation::Operation;
use crate::base::source::{Medium, SharedSource, Source};
use crate::base::system;
use crate::parse::Name;

pub(crate) struct ForeignGroup {
    pub group: Builder,
    /// The path from the root of its file.
    pub path: String,
}

impl ForeignGroup {
    pub(crate) fn adopt(group: &hdf5::Group, operation: &Arc<Operation>) -> Result<Self> {
        let group_id = group.id();
        // SAFETY: the group is open.
        let file_id = Id(unsafe { h5!(H5Iget_file_id(group_id))? });
        // SAFETY: the buffer comes with its length.
        let file_name =
            fetch_name(|buffer, len| unsafe { h5!(H5Fget_name(group_id, buffer, len)) })?;
        // SAFETY: the buffer comes with its length.
        let path = fetch_name(|buffer, len| unsafe { h5!(H5Iget_name(group_id, buffer, len)) })?;

        let file_path = system::path_from_bytes(&file_name);
        let file = LibraryFile::new(file_id, Backing::Foreign, Some(&file_path))?;
        Ok(Self {
            group: Builder::new(Id::share(group_id)?, file, operation.clone()),
            path: Name::new(&path).to_string(),
        })
    }
}

pub(super) fn is_writable(file: &Id) -> Result<bool> {
    let mut intent = 0;
    // SAFETY: `intent` outlives the call.
    unsafe { h5!(H5Fget_intent(file.0, &mut intent))? };
    Ok(intent & H5F_ACC_RDWR != 0)
}

/// A flush of a file leaves out the datasets that are open through another opening of the same file.
pub(super) fn flush_open_datasets(file: &Id) -> Result<()> {
    if !is_writable(file)? {
        return Ok(());
    }
    // SAFETY: the buffer comes with its length. With the lock held, no dataset is closed meanwhile.
    locked(|| unsafe {
        let mut datasets = vec![0; h5!(H5Fget_obj_count(file.0, H5F_OBJ_DATASET))? as usize];
        if datasets.is_empty() {
            return Ok(());
        }
        h5!(H5Fget_obj_ids(
            file.0,
            H5F_OBJ_DATASET,
            datasets.len(),
            datasets.as_mut_ptr()
        ))?;
        for dataset in datasets {
            h5!(H5Dflush(dataset))?;
        }
        Ok(())
    })
}

pub(super) fn driver_of(file: &Id) -> Result<hid_t> {
    // SAFETY: the calls take no pointers.
    unsafe {
        let fapl = Id(h5!(H5Fget_access_plist(file.0))?);
        h5!(H5Pget_driver(fapl.0))
    }
}

/// libhdf5's descriptor of a file that has been opened with the driver "sec2".
fn descriptor_of(file: &Id) -> Result<c_int> {
    let mut handle: *mut c_void = std::ptr::null_mut();
    // SAFETY: the handle of the driver "sec2" is an `int` descriptor, which is open as long as the file.
    unsafe {
        h5!(H5Fget_vfd_handle(file.0, H5P_DEFAULT, &mut handle))?;
        Ok(*handle.cast::<c_int>())
    }
}

/// The bytes of a file that has been flushed.
pub(super) fn source_of(file: &Id) -> Result<SharedSource> {
    if driver_of(file)? == *H5FD_SEC2 {
        // SAFETY: the descriptor is open as long as the file.
        let shared = unsafe { system::share_descriptor(descriptor_of(file)?) }?;
        if system::READS_MOVE_POSITION {
            return Ok(Arc::new(SharedFile(shared)));
        }
        return Ok(Arc::new(shared));
    }
    // With the lock held, no other thread can make the file grow between the two calls.
    locked(|| {
        // SAFETY: without a buffer, the call only measures.
        let size = unsafe { h5!(H5Fget_file_image(file.0, std::ptr::null_mut(), 0))? };
        let mut image = memory::zeroed::<u8>(size as usize)?;
        // SAFETY: the buffer comes with its length.
        unsafe {
            h5!(H5Fget_file_image(
                file.0,
                image.as_mut_ptr().cast(),
                image.len()
            ))?
        };
        Ok(Arc::new(image) as SharedSource)
    })
}

/// A file whose position libhdf5 remembers, on a system where a read moves that.
struct SharedFile(File);

impl Source for SharedFile {
    fn medium(&self) -> Medium {
        // Only the loading thread can take libhdf5's lock, which it may be holding already.
        Medium::Stream
    }

    fn size(&self) -> Result<u64> {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut file = &self.0;
        locked(|| {
            let position = file.stream_position()?;
            let read = file.read_at(offset, buffer);
            file.seek(SeekFrom::Start(position))?;
            read
        })
    }
}
