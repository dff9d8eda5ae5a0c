//! Reading array data straight from its place in a file.

use std::fs::File;

#[cfg(not(target_family = "wasm"))]
use memmap2::MmapOptions;

use super::error::Result;
use super::operation::Operation;
use super::source::{Medium, Source, ends_early};

/// What one thread reads between two reports of progress.
pub(crate) const BLOCK_BYTES: usize = 2 << 20;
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
    let read_block = |start: u64, block: &mut [u8]| {
        source.read_at(start, block)?;
        operation.progress.report(block.len())
    };
    if buffer.len() <= block_bytes {
        return read_block(offset, buffer);
    }
    let blocks: Vec<_> = aligned_pieces(offset, buffer, block_bytes).collect();
    let threads = medium.readers(operation.threads);
    threads.run(blocks.into_iter(), |(): &mut (), (start, block)| {
        read_block(start, block)
    })
}

/// Cuts the buffer for a read from `offset` on at each multiple of `piece_bytes` in the file, and
/// gives each piece with its offset. No block of a seal is then a part of two pieces.
pub(crate) fn aligned_pieces(
    mut offset: u64,
    mut buffer: &mut [u8],
    piece_bytes: usize,
) -> impl Iterator<Item = (u64, &mut [u8])> {
    std::iter::from_fn(move || {
        if buffer.is_empty() {
            return None;
        }
        let start = offset;
        let room = piece_bytes - (start % piece_bytes as u64) as usize;
        let piece = buffer.split_off_mut(..room.min(buffer.len()))?;
        offset = start.saturating_add(piece.len() as u64);
        Some((start, piece))
    })
}

/// The settings that map a part of a file. It fails if the file ends before that part does.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn part_to_map(file: &File, offset: u64, len: usize) -> Result<MmapOptions> {
    if offset.saturating_add(len as u64) > file.size()? {
        return Err(ends_early(offset));
    }
    let mut part = MmapOptions::new();
    part.offset(offset).len(len);
    Ok(part)
}
