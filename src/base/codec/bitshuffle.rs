//! Bitshuffle. Within each block it stores the first bits of all elements, then all second bits,
//! and so on. Each block may then be compressed with LZ4 or zstd.

use super::Decompress;
use super::blocks::Blocks;

/// Elements are shuffled in groups of this many. Those left over at the end are stored as they are.
const GROUP_LEN: usize = 8;
/// A block whose length the writer did not choose is about this large, and at least so long.
const DEFAULT_BLOCK_BYTES: usize = 8192;
const MIN_DEFAULT_BLOCK_LEN: usize = 128;

/// Where the settings are among the filter's parameters. The first two are a version.
const ELEMENT_SIZE: usize = 2;
const BLOCK_LEN: usize = 3;
const COMPRESSION: usize = 4;

/// What each block is compressed with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockCompression {
    None,
    Lz4,
    Zstd,
    Unknown,
}

impl BlockCompression {
    pub(super) fn of(parameters: &[u32]) -> Self {
        match parameters.get(COMPRESSION) {
            None | Some(0) => Self::None,
            Some(2) => Self::Lz4,
            Some(3) => Self::Zstd,
            Some(_) => Self::Unknown,
        }
    }

    /// It is `None` if there is no compression, or if this build lacks it.
    pub(super) fn decompressor(self) -> Option<Decompress> {
        match self {
            #[cfg(feature = "lz4")]
            Self::Lz4 => Some(super::lz4::decompress_block),
            #[cfg(feature = "zstd")]
            Self::Zstd => Some(super::decompress_zstd),
            _ => None,
        }
    }
}

/// Returns the number of bytes written, or `None` if the input is damaged or the output too short.
pub(super) fn undo(parameters: &[u32], input: &[u8], output: &mut [u8]) -> Option<usize> {
    let element_size = *parameters.get(ELEMENT_SIZE)? as usize;
    if element_size == 0 || element_size > usize::MAX / GROUP_LEN {
        return None;
    }
    let compression = BlockCompression::of(parameters);
    if compression == BlockCompression::None {
        let block_len = parameters.get(BLOCK_LEN).copied().unwrap_or(0) as usize;
        let output = output.get_mut(..input.len())?;
        return undo_uncompressed(input, output, element_size, block_len);
    }
    undo_compressed(input, output, element_size, compression.decompressor()?)
}

fn undo_uncompressed(
    input: &[u8],
    output: &mut [u8],
    element_size: usize,
    block_len: usize,
) -> Option<usize> {
    let block_bytes = block_bytes(element_size, block_len)?;
    let (shuffled, left_over) = split_left_over(output, element_size);
    let (planes, stored_left_over) = input.split_at(shuffled.len());
    for (planes, elements) in planes
        .chunks(block_bytes)
        .zip(shuffled.chunks_mut(block_bytes))
    {
        unshuffle_block(planes, elements, element_size);
    }
    left_over.copy_from_slice(stored_left_over);
    Some(input.len())
}

fn undo_compressed(
    input: &[u8],
    output: &mut [u8],
    element_size: usize,
    decompress: Decompress,
) -> Option<usize> {
    let mut blocks = Blocks::parse(input)?;
    let block_bytes = block_bytes(element_size, blocks.block_bytes / element_size)?;
    let output = output.get_mut(..blocks.chunk_bytes)?;
    let (shuffled, left_over) = split_left_over(output, element_size);

    let mut planes = Vec::new();
    for elements in shuffled.chunks_mut(block_bytes) {
        planes.resize(elements.len(), 0);
        if decompress(blocks.take()?, &mut planes)? != elements.len() {
            return None;
        }
        unshuffle_block(&planes, elements, element_size);
    }
    left_over.copy_from_slice(blocks.rest.get(..left_over.len())?);
    Some(blocks.chunk_bytes)
}

/// The size of a block of `block_len` elements. A length of zero asks for the default.
fn block_bytes(element_size: usize, mut block_len: usize) -> Option<usize> {
    if block_len == 0 {
        let groups = DEFAULT_BLOCK_BYTES / element_size / GROUP_LEN;
        block_len = (groups * GROUP_LEN).max(MIN_DEFAULT_BLOCK_LEN);
    }
    if !block_len.is_multiple_of(GROUP_LEN) {
        return None;
    }
    block_len.checked_mul(element_size)
}

/// Splits a chunk after its last whole group of elements.
fn split_left_over(chunk: &mut [u8], element_size: usize) -> (&mut [u8], &mut [u8]) {
    let group_bytes = GROUP_LEN * element_size;
    chunk.split_at_mut(chunk.len() / group_bytes * group_bytes)
}

/// There is a plane for each bit of an element, and each plane has one byte for each group.
fn unshuffle_block(planes: &[u8], elements: &mut [u8], element_size: usize) {
    let groups = elements.len() / element_size / GROUP_LEN;
    for (byte, eight_planes) in planes.chunks_exact(8 * groups).enumerate() {
        let planes: [&[u8]; 8] = std::array::from_fn(|bit| &eight_planes[bit * groups..][..groups]);
        let groups = elements.chunks_exact_mut(GROUP_LEN * element_size);
        for (number, group) in groups.enumerate() {
            let bits = u64::from_le_bytes(planes.map(|plane| plane[number]));
            let bytes = transpose_bits(bits).to_le_bytes();
            for (element, value) in group.chunks_exact_mut(element_size).zip(bytes) {
                element[byte] = value;
            }
        }
    }
}

/// Transposes a matrix of 8 × 8 bits whose rows are bytes.
///
/// It swaps the two corners off the diagonal in each square of 2 × 2, then of 4 × 4, then of 8 × 8.
fn transpose_bits(mut bits: u64) -> u64 {
    const CORNERS: [(u64, u32); 3] = [
        (0x00aa_00aa_00aa_00aa, 7),
        (0x0000_cccc_0000_cccc, 14),
        (0x0000_0000_f0f0_f0f0, 28),
    ];
    for (corner, distance) in CORNERS {
        let difference = (bits ^ (bits >> distance)) & corner;
        bits ^= difference | (difference << distance);
    }
    bits
}
