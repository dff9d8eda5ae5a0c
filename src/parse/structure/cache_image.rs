//! The metadata cache image, which libhdf5's `H5Cimage.c` describes and the specification does not.
//!
//! A writer can ask libhdf5 to store the structures in its cache as one block, and not each in its
//! own place. The places are still set aside, so the block is laid over them.

use std::collections::BTreeMap;

use super::checksum;
use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "the metadata cache image";

/// The bytes of each structure, by its address. Most files have none.
#[derive(Default)]
pub(in crate::parse) struct CacheImage(BTreeMap<Address, Vec<u8>>);

impl CacheImage {
    /// Reads the block that a message of the superblock's extension points to.
    pub(super) fn read(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, STRUCTURE);
        fields.version(0..=0)?;
        let Some(address) = fields.optional_address()? else {
            return Ok(Self::default());
        };
        let block = metadata.read(address, fields.size(fields.widths.length)?, STRUCTURE)?;
        checksum::verify(&block, STRUCTURE)?;

        let mut fields = metadata.fields(&block, STRUCTURE);
        fields.signature(b"MDCI")?;
        fields.version(0..=0)?;
        // Flags, and the size of the block.
        fields.skip(1 + fields.widths.length)?;
        let mut structures = BTreeMap::new();
        for _ in 0..fields.u32()? {
            // What the cache knew about the structure comes before and after its place.
            fields.skip(8)?;
            let parent_count = fields.size(2)?;
            fields.skip(4)?;
            let address = fields.address()?;
            let len = fields.size(fields.widths.length)?;
            fields.skip(parent_count * fields.widths.address)?;
            structures.insert(address, fields.bytes(len)?.to_vec());
        }
        Ok(Self(structures))
    }

    /// Corrects bytes that have been read from `address` on.
    #[inline]
    pub(in crate::parse) fn lay_over(&self, address: Address, bytes: &mut [u8]) {
        if self.0.is_empty() {
            return;
        }
        let end = address + bytes.len() as u64;
        for (&start, structure) in self.0.range(..end).rev() {
            let from = size::clamped(address.saturating_sub(start));
            let Some(part) = structure.get(from..) else {
                break;
            };
            let target = &mut bytes[start.saturating_sub(address) as usize..];
            let len = part.len().min(target.len());
            target[..len].copy_from_slice(&part[..len]);
            if start <= address {
                break;
            }
        }
    }
}
