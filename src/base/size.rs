//! A file's sizes have 64 bits. On wasm32, those in memory have only 32.

use super::error::{Result, error};

/// A size from a file as one in memory.
#[inline]
pub(crate) fn checked(size: u64) -> Result<usize> {
    usize::try_from(size).map_err(|_| {
        let bits = usize::BITS;
        error!(
            Limit,
            "a size of {size} does not fit in the {bits} bits of this machine"
        )
    })
}

/// The same for a position or a length that is about to be checked against what is in memory. One
/// that does not fit becomes the largest, which fails that check.
#[inline]
pub(crate) fn clamped(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

/// Sizes that are given as the bytes of `u64`s. It is `None` if one does not fit.
pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Vec<usize>> {
    let (sizes, _) = bytes.as_chunks();
    let size = |bytes: &[u8; 8]| usize::try_from(u64::from_le_bytes(*bytes)).ok();
    sizes.iter().map(size).collect()
}

/// Sizes as the bytes of `u64`s, which is what serde makes of them on any machine.
pub(crate) fn to_bytes(sizes: &[usize]) -> Vec<u8> {
    let wide = sizes.iter().map(|&size| size as u64);
    wide.flat_map(u64::to_le_bytes).collect()
}
