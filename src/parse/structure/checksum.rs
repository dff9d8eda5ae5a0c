//! The checksum that ends each of the newer structures (section I.A).

use super::lookup3;
use crate::base::error::Result;
use crate::parse::fields::damaged;

/// The size of a checksum.
pub(in crate::parse) const BYTES: usize = 4;

/// Fails unless the last four bytes are the checksum of the others.
pub(in crate::parse) fn verify(bytes: &[u8], structure: &str) -> Result<()> {
    let Some((content, stored)) = bytes.split_last_chunk() else {
        return Err(damaged(structure, "it has no room for its checksum"));
    };
    verify_apart(content, u32::from_le_bytes(*stored), structure)
}

/// Fails unless `stored` is the checksum of `content`.
pub(in crate::parse) fn verify_apart(content: &[u8], stored: u32, structure: &str) -> Result<()> {
    // A fuzzer cannot guess checksums, and would never reach what lies behind them.
    if cfg!(fuzzing) || lookup3::hash(content) == stored {
        return Ok(());
    }
    Err(damaged(structure, "it fails its checksum"))
}

/// Makes the last four bytes the checksum of the others.
pub(in crate::parse) fn renew(bytes: &mut [u8]) {
    if let Some((content, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = lookup3::hash(content).to_le_bytes();
    }
}
