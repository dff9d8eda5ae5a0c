//! Bulk reads and writes at a file offset, which need neither libhdf5 nor its lock.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::Access;
use crate::error::{Error, Result, error};

/// The work of one thread between two reports of progress.
const BLOCK: usize = 2 << 20;

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> Result<()> {
    file.read_exact_at(buffer, offset).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => error!(Malformed, "the file ends inside the data at offset {offset}"),
        _ => Error::from(cause),
    })
}

pub(super) fn read(file: &File, offset: u64, buffer: &mut [u8], access: &Access) -> Result<()> {
    let read_block = |(): &mut (), (index, block): (usize, &mut [u8])| {
        read_at(file, offset.saturating_add((index * BLOCK) as u64), block)?;
        access.report(block.len())
    };
    if buffer.len() <= BLOCK {
        return read_block(&mut (), (0, buffer));
    }
    access.parallel(buffer.chunks_mut(BLOCK).enumerate(), read_block)
}

pub(super) fn write(file: &File, mut offset: u64, bytes: &[u8], access: &Access) -> Result<()> {
    for block in bytes.chunks(4 * BLOCK) {
        file.write_all_at(block, offset)?;
        offset += block.len() as u64;
        access.report(block.len())?;
    }
    Ok(())
}

/// Maps part of a file into memory.
///
/// # Safety
/// Nothing may change or shorten that part while the map lives.
pub(crate) unsafe fn map(file: &File, offset: u64, len: usize) -> Result<memmap2::Mmap> {
    if offset.saturating_add(len as u64) > file.metadata()?.len() {
        return Err(error!(Malformed, "the file ends inside the data at offset {offset}"));
    }
    // SAFETY: passed on to the caller.
    Ok(unsafe { memmap2::MmapOptions::new().offset(offset).len(len).map(file) }?)
}
