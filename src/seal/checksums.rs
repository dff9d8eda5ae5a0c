//! The checksums of a file's blocks, and how they follow a change.
//!
//! A file stores the usual CRC-32 of each block. In memory we keep its *remainder*, which is the same
//! CRC without the inversions at its start and its end. That of zeros is 0, and that of a block is the
//! XOR of those of its parts. So parts can be written in any order and by any process, and a change
//! needs only the bytes that it replaces.

use std::ops::Range;

use crc32fast::Hasher;

use crate::base::error::Result;
use crate::base::{memory, size};

pub(super) const CHECKSUM_BYTES: usize = size_of::<u32>();

const MIN_BLOCK_BYTES: u64 = 64;
pub(super) const MAX_BLOCK_BYTES: u64 = 64 << 10;

/// The smallest blocks that a file of this length may have.
///
/// A small block makes a small read cheap, and loses little to damage. A large one keeps the table
/// short. With the square root, both grow equally slowly.
pub(super) fn block_bytes_for(len: u64) -> u64 {
    let root = len.isqrt().next_power_of_two();
    root.clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES)
}

/// A remainder for each block of some data. The last block counts as filled up with zeros.
#[derive(Clone, Debug)]
pub(crate) struct Checksums {
    len: u64,
    block_bytes: u64,
    remainders: Vec<u32>,
}

impl Checksums {
    /// Those of a file of `len` zeros.
    pub(crate) fn of_zeros(len: u64) -> Result<Self> {
        Self::of_zeros_in_blocks(len, block_bytes_for(len))
    }

    pub(super) fn of_zeros_in_blocks(len: u64, block_bytes: u64) -> Result<Self> {
        let count = size::checked(len.div_ceil(block_bytes))?;
        Ok(Self {
            len,
            block_bytes,
            remainders: memory::zeroed(count)?,
        })
    }

    /// The number of bytes that they cover.
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn block_bytes(&self) -> u64 {
        self.block_bytes
    }

    pub(super) fn all_blocks(&self) -> Range<usize> {
        0..self.remainders.len()
    }

    /// The blocks that hold any of these bytes.
    pub(super) fn blocks_of(&self, part: &Range<u64>) -> Range<usize> {
        let first = part.start / self.block_bytes;
        first as usize..part.end.div_ceil(self.block_bytes) as usize
    }

    pub(super) fn bytes_of(&self, blocks: &Range<usize>) -> Range<u64> {
        let start_of = |block: usize| self.len.min(block as u64 * self.block_bytes);
        start_of(blocks.start)..start_of(blocks.end)
    }

    pub(crate) fn remainders(&self) -> &[u32] {
        &self.remainders
    }

    pub(crate) fn remainders_mut(&mut self) -> &mut [u32] {
        &mut self.remainders
    }

    /// Those of some blocks, as if the data started with the first of them.
    pub(super) fn excerpt(&self, blocks: Range<usize>) -> Self {
        let bytes = self.bytes_of(&blocks);
        Self {
            len: bytes.end - bytes.start,
            block_bytes: self.block_bytes,
            remainders: self.remainders[blocks].to_vec(),
        }
    }

    /// Accounts for `bytes` where there were zeros, or for zeros where there were these bytes.
    pub(crate) fn toggle(&mut self, offset: u64, mut bytes: &[u8]) {
        let mut block = (offset / self.block_bytes) as usize;
        let mut room = (self.block_bytes - offset % self.block_bytes) as usize;
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            let zeros_after = (room - piece.len()) as u64;
            self.remainders[block] ^= followed_by_zeros(remainder_of(piece), zeros_after);
            bytes = rest;
            block += 1;
            room = self.block_bytes as usize;
        }
    }

    /// Accounts for bytes that are added at the end.
    #[cfg(feature = "systemds")]
    pub(crate) fn append(&mut self, bytes: &[u8]) {
        let offset = self.len;
        self.resize(offset + bytes.len() as u64);
        self.toggle(offset, bytes);
    }

    /// Accounts for all that `other` does. Its blocks must not be larger than these.
    #[cfg(saving)]
    pub(super) fn toggle_all(&mut self, mut other: Self) {
        other.join_blocks(self.block_bytes);
        for (own, others) in self.remainders.iter_mut().zip(other.remainders) {
            *own ^= others;
        }
    }

    /// Adds zeros at the end, or takes zeros away there.
    pub(crate) fn resize(&mut self, len: u64) {
        self.join_blocks(block_bytes_for(len));
        let count = len.div_ceil(self.block_bytes) as usize;
        self.remainders.resize(count, 0);
        self.len = len;
    }

    /// Makes the blocks at least so large. Damage that one had is kept in the larger one.
    pub(super) fn join_blocks(&mut self, block_bytes: u64) {
        while self.block_bytes < block_bytes {
            let joined = self.remainders.chunks(2).map(|pair| {
                let second = pair.get(1).copied().unwrap_or(0);
                followed_by_zeros(pair[0], self.block_bytes) ^ second
            });
            self.remainders = joined.collect();
            self.block_bytes *= 2;
        }
    }

    /// The XOR of a block's CRC-32 and its remainder, which is the CRC-32 of a block of zeros.
    fn inversions(&self) -> u32 {
        !followed_by_zeros(u32::MAX, self.block_bytes)
    }

    /// The CRC-32 of each of these blocks.
    fn crcs(&self, blocks: Range<usize>) -> impl Iterator<Item = u32> {
        let inversions = self.inversions();
        let remainders = self.remainders[blocks].iter();
        remainders.map(move |remainder| remainder ^ inversions)
    }

    /// A part of the table, as a file stores it.
    pub(super) fn encode(&self, blocks: Range<usize>) -> Vec<u8> {
        self.crcs(blocks).flat_map(u32::to_le_bytes).collect()
    }

    pub(super) fn decode(&mut self, first_block: usize, stored: &[u8]) {
        let inversions = self.inversions();
        let (crcs, _) = stored.as_chunks();
        for (remainder, crc) in self.remainders[first_block..].iter_mut().zip(crcs) {
            *remainder = u32::from_le_bytes(*crc) ^ inversions;
        }
    }

    /// What these blocks add to the digest of the table. That is a sum, so that an edit need only look
    /// at the blocks that it changes.
    pub(super) fn digest(&self, blocks: Range<usize>) -> u64 {
        let weights = blocks.start as u64 + 1..;
        let weighted = weights.zip(self.crcs(blocks));
        let terms = weighted.map(|(weight, crc)| weight.wrapping_mul(crc.into()));
        terms.fold(0, u64::wrapping_add)
    }
}

pub(super) fn remainder_of(bytes: &[u8]) -> u32 {
    let mut hasher = Hasher::new_with_initial(u32::MAX);
    hasher.update(bytes);
    !hasher.finalize()
}

/// The remainder of the same bytes with so many zeros after them.
pub(super) fn followed_by_zeros(remainder: u32, zeros: u64) -> u32 {
    if remainder == 0 || zeros == 0 {
        return remainder;
    }
    let mut hasher = Hasher::new_with_initial(remainder);
    hasher.combine(&Hasher::new_with_initial_len(0, zeros));
    hasher.finalize()
}
