//! The framing that the LZ4 filter and Bitshuffle share. A chunk is cut into blocks, each of which
//! is compressed by itself. All numbers are big-endian.

/// A chunk of compressed blocks.
pub(super) struct Blocks<'a> {
    /// The size of the whole chunk once it is decompressed.
    pub chunk_bytes: usize,
    /// The size of each block but the last once it is decompressed.
    pub block_bytes: usize,
    /// What follows the blocks that have been taken.
    pub rest: &'a [u8],
}

impl<'a> Blocks<'a> {
    pub(super) fn parse(chunk: &'a [u8]) -> Option<Self> {
        let (chunk_bytes, rest) = chunk.split_first_chunk()?;
        let (block_bytes, rest) = rest.split_first_chunk()?;
        Some(Self {
            chunk_bytes: u64::from_be_bytes(*chunk_bytes).try_into().ok()?,
            block_bytes: u32::from_be_bytes(*block_bytes) as usize,
            rest,
        })
    }

    /// The stored bytes of the next block.
    pub(super) fn take(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = self.rest.split_first_chunk()?;
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
        self.rest = rest;
        Some(block)
    }
}
