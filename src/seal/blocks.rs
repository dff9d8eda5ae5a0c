//! Comparing some blocks of a file with their checksums.

use std::ops::Range;

use super::broken;
use super::checksums::Checksums;
use crate::base::bulk;
use crate::base::error::Result;
use crate::base::source::{Medium, Source};

/// So much is read and checked at a time, while it is still in the processor's cache.
pub(super) const PIECE_BYTES: usize = 2 << 20;

/// Fills `buffer` from `offset` on, and checks all blocks that hold any of it.
pub(super) fn read_checked(
    file: &dyn Source,
    offset: u64,
    buffer: &mut [u8],
    mut blocks_around: impl FnMut(&Range<u64>) -> Result<Blocks>,
) -> Result<()> {
    let piece_bytes = match file.medium() {
        Medium::Memory | Medium::Disk => PIECE_BYTES,
        Medium::Stream => usize::MAX,
    };
    for (offset, piece) in bulk::aligned_pieces(offset, buffer, piece_bytes) {
        let blocks = blocks_around(&(offset..offset + piece.len() as u64))?;
        let (mut before, mut after) = blocks.margins_around(offset, piece);
        file.read_with_margins(offset, &mut before, piece, &mut after)?;
        blocks.check([&before, piece, &after])?;
    }
    Ok(())
}

/// Neighbouring blocks of a file.
pub(super) struct Blocks {
    /// Where the first one starts.
    pub start: u64,
    pub expected: Checksums,
}

impl Blocks {
    /// Checks bytes that the caller has already. The rest of the blocks is read for that.
    pub(super) fn check_copy(&self, file: &dyn Source, offset: u64, bytes: &[u8]) -> Result<()> {
        let (mut before, mut after) = self.margins_around(offset, bytes);
        file.read_at(self.start, &mut before)?;
        file.read_at(offset + bytes.len() as u64, &mut after)?;
        self.check([&before, bytes, &after])
    }

    /// Buffers for what the blocks hold before and after these bytes.
    fn margins_around(&self, offset: u64, bytes: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let before = (offset - self.start) as usize;
        let after = self.expected.len() as usize - before - bytes.len();
        (vec![0; before], vec![0; after])
    }

    fn check(&self, content: [&[u8]; 3]) -> Result<()> {
        // A fuzzer cannot guess checksums, and would never reach what lies behind them.
        let Some(fault) = self.first_fault(&content).filter(|_| !cfg!(fuzzing)) else {
            return Ok(());
        };
        Err(broken(format_args!(
            "the file has changed between the offsets {} and {}",
            fault.bytes.start, fault.bytes.end
        )))
    }

    /// Compares the blocks with all of their content, which comes in any parts.
    pub(super) fn first_fault(&self, content: &[&[u8]]) -> Option<Fault> {
        // Taking the right bytes out of a remainder leaves 0.
        let mut left = self.expected.clone();
        let mut offset = 0;
        for part in content {
            left.toggle(offset, part);
            offset += part.len() as u64;
        }
        let block = left.remainders().iter().position(|&left| left != 0)?;
        let bytes = left.bytes_of(&(block..block + 1));
        Some(Fault {
            bytes: self.start + bytes.start..self.start + bytes.end,
            difference: left.remainders()[block],
        })
    }
}

/// A block that does not have its checksum.
pub(super) struct Fault {
    pub bytes: Range<u64>,
    /// The XOR of the checksum that it has and the one that it should have.
    pub difference: u32,
}
