//! Writing to a file with MPI-IO, for which the `mpi` crate has no safe calls.
//!
//! Each rank opens and writes the file by itself. A collective write would pass the bytes through
//! other ranks, and can leave them waiting if it fails on one.

use std::ffi::{CString, c_char, c_int};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mpi::ffi;
use mpi::point_to_point::Status;
use mpi::traits::Equivalence;

use crate::error::{Error, Result};

/// MPI counts in 32 bits.
const MAX_WRITE_BYTES: usize = 1 << 30;

pub(crate) struct MpiFile {
    /// MPI sets it to its null handle when the file is closed.
    handle: ffi::MPI_File,
}

impl MpiFile {
    /// Opens a file that exists. MPI must be running.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::options().write(true).open(path).map_err(|cause| {
            Error::io(format_args!(
                "the new file cannot be opened, and all ranks must be able to write to it: {cause}"
            ))
        })?;
        let mut name = path.as_os_str().as_bytes().to_vec();
        // MPI takes what stands before a colon for the name of a file system.
        if name.contains(&b':') {
            name = format!("/dev/fd/{}", file.as_raw_fd()).into_bytes();
        }
        let name = CString::new(name).map_err(Error::io)?;

        // SAFETY: the name and the handle outlive the call.
        unsafe {
            let mut handle = ffi::RSMPI_FILE_NULL;
            check(ffi::MPI_File_open(
                ffi::RSMPI_COMM_SELF,
                name.as_ptr(),
                ffi::MPI_MODE_WRONLY as c_int,
                ffi::RSMPI_INFO_NULL,
                &mut handle,
            ))?;
            Ok(Self { handle })
        }
    }

    pub(crate) fn write_at(&mut self, mut offset: u64, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(MAX_WRITE_BYTES) {
            let mut status = MaybeUninit::zeroed();
            // SAFETY: the bytes come with their number, and a status is made of plain integers.
            let status = unsafe {
                check(ffi::MPI_File_write_at(
                    self.handle,
                    offset as ffi::MPI_Offset,
                    piece.as_ptr().cast(),
                    piece.len() as c_int,
                    ffi::RSMPI_UINT8_T,
                    status.as_mut_ptr(),
                ))?;
                Status::from_raw(status.assume_init())
            };
            if status.count(u8::equivalent_datatype()) as usize != piece.len() {
                return Err(Error::io("MPI-IO has written only a part of the bytes"));
            }
            offset += piece.len() as u64;
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        // SAFETY: the file is open.
        check(unsafe { ffi::MPI_File_sync(self.handle) })
    }

    /// A network file system may report a failed write only now.
    pub(crate) fn close(mut self) -> Result<()> {
        self.close_once()
    }

    fn close_once(&mut self) -> Result<()> {
        // SAFETY: the handle is closed only if it is open, and is forgotten whatever the outcome.
        unsafe {
            let mut handle = std::mem::replace(&mut self.handle, ffi::RSMPI_FILE_NULL);
            if handle == ffi::RSMPI_FILE_NULL {
                return Ok(());
            }
            check(ffi::MPI_File_close(&mut handle))
        }
    }
}

impl Drop for MpiFile {
    fn drop(&mut self) {
        // The file is still open only after an error, which is the one to report.
        let _ = self.close_once();
    }
}

fn check(code: c_int) -> Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let mut text = vec![0u8; ffi::MPI_MAX_ERROR_STRING as usize];
    let mut len = 0;
    // SAFETY: the buffer has the length that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast::<c_char>(), &mut len) };
    let text = String::from_utf8_lossy(&text[..len as usize]);
    let words: Vec<_> = text.split_whitespace().collect();
    Err(Error::io(format_args!("MPI-IO: {}", words.join(" "))))
}
