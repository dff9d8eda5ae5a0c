//! The LZ4 filter, which Dectris' detectors write.

use super::blocks::Blocks;

/// Returns the number of bytes written, or `None` if the input is damaged or the output too short.
pub(super) fn decompress(input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut blocks = Blocks::parse(input)?;
    if blocks.block_bytes == 0 {
        return None;
    }
    let output = output.get_mut(..blocks.chunk_bytes)?;
    for target in output.chunks_mut(blocks.block_bytes) {
        let block = blocks.take()?;
        // A block that did not shrink is stored as it is.
        if block.len() == target.len() {
            target.copy_from_slice(block);
        } else if decompress_block(block, target)? != target.len() {
            return None;
        }
    }
    Some(output.len())
}

pub(super) fn decompress_block(block: &[u8], output: &mut [u8]) -> Option<usize> {
    lz4_flex::block::decompress_into(block, output).ok()
}
