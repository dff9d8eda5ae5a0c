//! The seal that releases up to 89041fd wrote: one digest of the whole file, in its user block.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::blocks::PIECE_BYTES;
use super::{Seal, broken};
use crate::base::error::Result;
use crate::base::size;
use crate::base::source::{Medium, Source};
#[cfg(saving)]
use crate::base::store::ByteStore;
use crate::base::threads::Threads;

const MAGIC: &[u8; 16] = b"serde-hdf5 seal\n";
/// It stood in for the seal from the first edit until the file was closed.
const UNDER_EDIT: &[u8; SEAL_BYTES] = b"serde-hdf5 seal: the file is under edit\n";
/// Blocks are digested apart, and the seal is a digest of their digests.
const BLOCK_BYTES: usize = 4 << 20;

/// A seal is the magic, the length of the file and the digest of everything after the seal.
const SEAL_BYTES: usize = MAGIC.len() + size_of::<u64>() + size_of::<u128>();

pub(super) fn kind_in(file: &dyn Source) -> Result<Seal> {
    Ok(match start_of(file)? {
        start if start.starts_with(MAGIC) => Seal::Old,
        start if start == *UNDER_EDIT => Seal::OldAndSuspended,
        _ => Seal::Absent,
    })
}

/// Reads all of a file that has such a seal.
pub(super) fn check(file: &(dyn Source + Sync), threads: Threads) -> Result<()> {
    let start = start_of(file)?;
    let (stored_len, stored_digest) = start[MAGIC.len()..].split_at(size_of::<u64>());
    let stored_len: u64 = bytemuck::pod_read_unaligned(stored_len);
    let len = file.size()?;
    if stored_len != len {
        return Err(broken(format_args!(
            "the file had {stored_len} bytes and has {len}"
        )));
    }
    if stored_digest != digest_of_file(file, threads)?.to_le_bytes() {
        return Err(broken("the file has changed since it was saved"));
    }
    Ok(())
}

/// Puts zeros in the place of such a seal, if the file has one.
#[cfg(saving)]
pub(super) fn remove(file: &dyn ByteStore) -> Result<()> {
    if kind_in(file)? == Seal::Absent {
        return Ok(());
    }
    file.write_at(0, &[0; SEAL_BYTES])
}

/// The bytes that hold the seal if there is one.
fn start_of(file: &dyn Source) -> Result<[u8; SEAL_BYTES]> {
    let mut start = [0; SEAL_BYTES];
    if file.size()? >= SEAL_BYTES as u64 {
        file.read_at(0, &mut start)?;
    }
    Ok(start)
}

fn digest_of_file(file: &(dyn Source + Sync), threads: Threads) -> Result<u128> {
    let body_len = size::checked(file.size()?)?.saturating_sub(SEAL_BYTES);
    let mut digests = vec![0u128; body_len.div_ceil(BLOCK_BYTES)];
    let threads = file.medium().readers(threads);
    threads.run(digests.iter_mut().enumerate(), |buffer, (block, digest)| {
        let start = block * BLOCK_BYTES;
        let len = BLOCK_BYTES.min(body_len - start);
        *digest = digest_of_block(file, SEAL_BYTES + start, len, buffer)?;
        Ok(())
    })?;
    Ok(xxh3_128(bytemuck::cast_slice(&digests)))
}

fn digest_of_block(
    file: &dyn Source,
    start: usize,
    len: usize,
    buffer: &mut Vec<u8>,
) -> Result<u128> {
    let piece_bytes = match file.medium() {
        Medium::Memory | Medium::Disk => PIECE_BYTES,
        Medium::Stream => BLOCK_BYTES,
    };
    let mut digest = Xxh3Default::new();
    for offset in (0..len).step_by(piece_bytes) {
        buffer.resize(piece_bytes.min(len - offset), 0);
        file.read_at((start + offset) as u64, buffer)?;
        digest.update(buffer);
    }
    Ok(digest.digest128())
}
