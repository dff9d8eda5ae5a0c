//! A digest of the whole file in its user block, checked before libhdf5 parses anything.

use std::fs::File;
use std::os::unix::fs::FileExt;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::error::{Result, bail};
use crate::h5::{Access, raw};

const MAGIC: &[u8; 16] = b"serde-hdf5 seal\n";
/// The magic, the length of the file and the digest. Everything after them is digested.
const HEADER: usize = MAGIC.len() + 8 + 16;
/// Blocks are digested apart, so that all cores can work, and then their digests together.
const BLOCK: usize = 4 << 20;
const READ: usize = 128 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    File(&'a File),
    Bytes(&'a [u8]),
}

impl Content<'_> {
    fn len(self) -> Result<u64> {
        Ok(match self {
            Self::File(file) => file.metadata()?.len(),
            Self::Bytes(bytes) => bytes.len() as u64,
        })
    }

    fn digest_of(self, start: u64, len: usize, buffer: &mut Vec<u8>) -> Result<u128> {
        let file = match self {
            Self::Bytes(bytes) => return Ok(xxh3_128(&bytes[start as usize..][..len])),
            Self::File(file) => file,
        };
        let mut digest = Xxh3Default::new();
        for offset in (0..len).step_by(READ) {
            buffer.resize(READ.min(len - offset), 0);
            raw::read_at(file, start + offset as u64, buffer)?;
            digest.update(buffer);
        }
        Ok(digest.digest128())
    }

    fn header(self, access: &Access) -> Result<[u8; HEADER]> {
        let len = self.len()?;
        let body = len.saturating_sub(HEADER as u64) as usize;
        let mut digests = vec![0u128; body.div_ceil(BLOCK)];
        access.parallel(digests.iter_mut().enumerate(), |buffer, (block, digest)| {
            self.digest_of((HEADER + block * BLOCK) as u64, BLOCK.min(body - block * BLOCK), buffer)
                .map(|found| *digest = found)
        })?;
        let header = [&MAGIC[..], &len.to_le_bytes(), &xxh3_128(bytemuck::cast_slice(&digests)).to_le_bytes()].concat();
        Ok(header.try_into().expect("the parts add up"))
    }

    /// The start of the file, if it is a seal.
    fn stored(self) -> Result<Option<[u8; HEADER]>> {
        let mut header = [0; HEADER];
        match self {
            _ if self.len()? < HEADER as u64 => return Ok(None),
            Self::File(file) => raw::read_at(file, 0, &mut header)?,
            Self::Bytes(bytes) => header.copy_from_slice(&bytes[..HEADER]),
        }
        Ok(header.starts_with(MAGIC).then_some(header))
    }

    /// Checks the seal as [`Options::seal`](crate::Options::seal) says, and tells if there is one.
    pub(crate) fn check(self, required: Option<bool>, access: &Access) -> Result<bool> {
        let Some(stored) = self.stored()? else {
            if required == Some(true) {
                bail!(Seal, "a seal is required, and the file has none or its start is damaged");
            }
            return Ok(false);
        };
        if required != Some(false) {
            let (sealed_len, len) = (bytemuck::pod_read_unaligned::<u64>(&stored[MAGIC.len()..][..8]), self.len()?);
            let remedy = "if it was edited on purpose, load it with `Options::seal(false)`";
            if sealed_len != len {
                bail!(Seal, "the seal is broken: the file had {sealed_len} bytes and has {len}; {remedy}");
            }
            if stored != self.header(access)? {
                bail!(Seal, "the seal is broken: the file has changed since it was saved; {remedy}");
            }
        }
        Ok(true)
    }
}

/// Seals a closed file that has a user block.
pub(crate) fn write(file: &File, access: &Access) -> Result<()> {
    Ok(file.write_all_at(&Content::File(file).header(access)?, 0)?)
}

pub(crate) fn write_bytes(bytes: &mut [u8], access: &Access) -> Result<()> {
    Content::Bytes(bytes).header(access).map(|header| bytes[..HEADER].copy_from_slice(&header))
}
