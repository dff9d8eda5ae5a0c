//! The last bytes of a sealed file. They say what the table before them covers.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::broken;
use super::checksums::{CHECKSUM_BYTES, Checksums, MAX_BLOCK_BYTES, block_bytes_for};
use crate::base::error::Result;

const MAGIC: &[u8; 16] = b"serde-hdf5 crcs\n";
/// The magic is followed by three numbers and a checksum.
pub(super) const FOOTER_BYTES: usize = MAGIC.len() + size_of::<[u64; 4]>();

#[derive(Clone, Copy)]
pub(super) struct Footer {
    /// The length of the HDF5 data.
    pub len: u64,
    pub block_bytes: u64,
    /// See [`Checksums::digest`]. It tells whether all of the table is from one state of the file.
    pub digest: u64,
    /// Where the table starts. This is not stored, since the table ends where the footer starts.
    pub table_offset: u64,
}

impl Footer {
    /// That of a table which is written whole, with room for the data to grow.
    pub(super) fn of(checksums: &Checksums) -> Self {
        let mut footer = Self {
            len: checksums.len(),
            block_bytes: checksums.block_bytes(),
            digest: checksums.digest(checksums.all_blocks()),
            table_offset: checksums.len(),
        };
        footer.table_offset += footer.usual_room();
        footer
    }

    /// The table must move when the data reaches it. With this much room, the cost of that is in
    /// proportion to what has been added.
    pub(super) fn usual_room(self) -> u64 {
        self.table_bytes() / 2
    }

    fn table_bytes(self) -> u64 {
        self.len.div_ceil(self.block_bytes) * CHECKSUM_BYTES as u64
    }

    /// Where the checksum of a block is.
    pub(super) fn offset_of(self, block: usize) -> u64 {
        self.table_offset + block as u64 * CHECKSUM_BYTES as u64
    }

    /// Where the footer itself is.
    pub(super) fn offset(self) -> u64 {
        self.table_offset + self.table_bytes()
    }

    /// Takes apart the last bytes of a file, which are at `offset`. They may be no footer at all.
    ///
    /// The magic and the checksum each prove a footer, so no single damaged byte can hide one.
    pub(super) fn parse(bytes: &[u8; FOOTER_BYTES], offset: u64) -> Result<Option<Self>> {
        let words: [u64; 4] = bytemuck::pod_read_unaligned(&bytes[MAGIC.len()..]);
        let [len, block_bytes, digest, checksum] = words;
        let mut footer = Self {
            len,
            block_bytes,
            digest,
            table_offset: offset,
        };
        let has_magic = bytes.starts_with(MAGIC);
        // A fuzzer cannot guess checksums, and would never reach what lies behind them.
        let has_checksum = checksum == footer.checksum(offset) || cfg!(fuzzing) && has_magic;
        if !has_magic && !has_checksum {
            return Ok(None);
        }
        if !has_magic || !has_checksum || !footer.fits_before(offset) {
            return Err(broken("its last bytes are damaged"));
        }
        footer.table_offset = offset - footer.table_bytes();
        Ok(Some(footer))
    }

    fn fits_before(self, offset: u64) -> bool {
        let allowed_sizes = block_bytes_for(self.len)..=MAX_BLOCK_BYTES;
        self.block_bytes.is_power_of_two()
            && allowed_sizes.contains(&self.block_bytes)
            && self.len <= offset
            && self.table_bytes() <= offset - self.len
    }

    fn content(self) -> Vec<u8> {
        let words = [self.len, self.block_bytes, self.digest];
        [MAGIC, bytemuck::bytes_of(&words)].concat()
    }

    fn checksum(self, offset: u64) -> u64 {
        xxh3_64_with_seed(&self.content(), offset)
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        let mut bytes = self.content();
        bytes.extend(self.checksum(self.offset()).to_le_bytes());
        bytes
    }
}

impl Checksums {
    /// The bytes that seal the data when they follow it.
    pub(crate) fn to_trailer(&self) -> Vec<u8> {
        let footer = Footer::of(self);
        let mut trailer = vec![0; footer.usual_room() as usize];
        trailer.extend(self.encode(self.all_blocks()));
        trailer.extend(footer.to_bytes());
        trailer
    }
}
