//! A digest of the whole file in its user block, which is checked before anything is parsed.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::base::error::{Error, Result, bail, error};
use crate::base::size;
use crate::base::source::{Medium, SharedSource, Source};
#[cfg(saving)]
use crate::base::store::{ByteStore, WriteOrder};
use crate::base::threads::Threads;
use crate::journal;

/// The smallest user block that HDF5 allows.
pub(crate) const USER_BLOCK_BYTES: u64 = 512;

const MAGIC: &[u8; 16] = b"serde-hdf5 seal\n";
/// It stands in for the seal from the first edit until the file is closed.
const UNDER_EDIT: &[u8; SEAL_BYTES] = b"serde-hdf5 seal: the file is under edit\n";
/// Blocks are digested apart, so that all cores can work. The seal is a digest of their digests.
const BLOCK_BYTES: usize = 4 << 20;
/// A block is read in pieces that stay in the processor's cache.
const PIECE_BYTES: usize = 128 << 10;

/// A seal is the magic, the length of the file and the digest of everything after the seal.
const SEAL_BYTES: usize = MAGIC.len() + size_of::<u64>() + size_of::<u128>();

#[derive(PartialEq)]
struct Seal {
    file_len: u64,
    digest: u128,
}

impl Seal {
    fn parse(bytes: &[u8; SEAL_BYTES]) -> Option<Self> {
        let (file_len, digest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        Some(Self {
            file_len: u64::from_le_bytes(*file_len),
            digest: u128::from_le_bytes(*digest.first_chunk()?),
        })
    }

    fn to_bytes(&self) -> Vec<u8> {
        [
            &MAGIC[..],
            &self.file_len.to_le_bytes(),
            &self.digest.to_le_bytes(),
        ]
        .concat()
    }
}

/// Checks the seal as the setting of [`Options::seal`](crate::Options::seal) says, and tells whether
/// there is one.
pub(crate) fn check(
    file: &(dyn Source + Sync),
    setting: Option<bool>,
    threads: Threads,
) -> Result<bool> {
    let start = start_of(file)?;
    if start == *UNDER_EDIT {
        return Ok(true);
    }
    let Some(stored) = Seal::parse(&start) else {
        if setting == Some(true) {
            bail!(
                Seal,
                "a seal is required, and the file has none or its start is damaged"
            );
        }
        return Ok(false);
    };
    if setting == Some(false) {
        return Ok(true);
    }
    let len = file.size()?;
    if stored.file_len != len {
        return Err(broken(&format!(
            "the file had {} bytes and has {len}",
            stored.file_len
        )));
    }
    if stored != compute_seal(file, threads)? {
        return Err(broken("the file has changed since it was saved"));
    }
    Ok(true)
}

/// Whether a file has a seal. Only its start is read.
pub(crate) fn is_present(file: &dyn Source) -> Result<bool> {
    Ok(Seal::parse(&start_of(file)?).is_some())
}

/// The bytes that hold the seal if there is one.
fn start_of(file: &dyn Source) -> Result<[u8; SEAL_BYTES]> {
    let mut start = [0; SEAL_BYTES];
    if file.size()? >= SEAL_BYTES as u64 {
        file.read_at(0, &mut start)?;
    }
    Ok(start)
}

/// Whether two files have the same seal, or the same bytes in its place.
pub(crate) fn are_alike(first: &dyn Source, second: &dyn Source) -> Result<bool> {
    Ok(first.size()? == second.size()? && start_of(first)? == start_of(second)?)
}

fn compute_seal(file: &(dyn Source + Sync), threads: Threads) -> Result<Seal> {
    let file_len = file.size()?;
    let body_len = size::checked(file_len)?.saturating_sub(SEAL_BYTES);
    let mut digests = vec![0u128; body_len.div_ceil(BLOCK_BYTES)];
    let threads = file.medium().readers(threads);
    threads.run(digests.iter_mut().enumerate(), |buffer, (block, digest)| {
        let start = block * BLOCK_BYTES;
        let len = BLOCK_BYTES.min(body_len - start);
        *digest = digest_of(file, SEAL_BYTES + start, len, buffer)?;
        Ok(())
    })?;
    Ok(Seal {
        file_len,
        digest: xxh3_128(bytemuck::cast_slice(&digests)),
    })
}

fn digest_of(file: &dyn Source, start: usize, len: usize, buffer: &mut Vec<u8>) -> Result<u128> {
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

fn broken(reason: &str) -> Error {
    let error = error!(
        Seal,
        "the seal is broken: {reason}; if it was edited on purpose, load it with `Options::seal(false)`"
    );
    error.with_remedy("Options::seal(false)")
}

/// Seals a file that has a user block, and that libhdf5 has closed.
#[cfg(saving)]
pub(crate) fn write(file: &dyn ByteStore, threads: Threads) -> Result<()> {
    let seal = compute_seal(file, threads)?;
    file.write_in_order(0, &seal.to_bytes(), WriteOrder::Header)
}

/// Takes the digest out of a sealed file that is about to change, as a part of that change.
#[cfg(saving)]
pub(crate) fn suspend(file: &dyn ByteStore) -> Result<()> {
    file.write_at(0, UNDER_EDIT)
}

/// The last commit of a file that another one leads to, once any seal on it has been checked.
pub(crate) fn checked_last_commit_of(file: SharedSource, threads: Threads) -> Result<SharedSource> {
    let file = journal::last_commit_of(file)?;
    check(&*file, None, threads)?;
    Ok(file)
}
