//! Reading array data straight from its place in a file.

use std::fs::File;

#[cfg(not(target_family = "wasm"))]
use memmap2::{Mmap, MmapOptions};

use super::error::Result;
use super::operation::Operation;
use super::source::{Medium, Source, ends_early};

/// What one thread reads between two reports of progress.
const BLOCK_BYTES: usize = 2 << 20;
/// The same for a stream, where each read may be a request to a server.
const STREAM_BLOCK_BYTES: usize = 64 << 20;

/// Fills `buffer` from `offset` on, on several threads, and reports the progress.
pub(crate) fn read(
    source: &(dyn Source + Sync),
    offset: u64,
    buffer: &mut [u8],
    operation: &Operation,
) -> Result<()> {
    let medium = source.medium();
    let block_bytes = match medium {
        Medium::Memory | Medium::Disk => BLOCK_BYTES,
        Medium::Stream => STREAM_BLOCK_BYTES,
    };
    let read_block = |index: usize, block: &mut [u8]| {
        let start = offset.saturating_add((index * block_bytes) as u64);
        source.read_at(start, block)?;
        operation.progress.report(block.len())
    };
    if buffer.len() <= block_bytes {
        return read_block(0, buffer);
    }
    let blocks = buffer.chunks_mut(block_bytes).enumerate();
    let threads = medium.readers(operation.threads);
    threads.run(blocks, |(): &mut (), (index, block)| {
        read_block(index, block)
    })
}

/// Maps part of a file into memory.
///
/// # Safety
/// Nothing may change or shorten that part while the map lives.
#[cfg(not(target_family = "wasm"))]
pub(crate) unsafe fn map(file: &File, offset: u64, len: usize) -> Result<Mmap> {
    if offset.saturating_add(len as u64) > file.size()? {
        return Err(ends_early(offset));
    }
    // SAFETY: the caller has promised what `map` needs.
    let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file) }?;
    Ok(map)
}
