//! The unused room of a fractal heap, in which a removed link or attribute stays as it was.

use std::ops::Range;

use super::{DirectBlock, FractalHeap, STRUCTURE, StoredBlock};
use crate::base::error::Result;
use crate::parse::fields::damaged;
use crate::parse::metadata::Metadata;
use crate::parse::structure::{checksum, free_space, lookup3};
use crate::parse::{Address, CleanBlock};

impl FractalHeap {
    /// The direct blocks that have unused room. Those of a compressed heap cannot be changed in place.
    pub(in crate::parse) fn clean_blocks(&self, metadata: Metadata<'_>) -> Result<Vec<CleanBlock>> {
        let Some(manager) = self.free_space.filter(|_| self.filters.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut sections = free_space::in_direct_blocks(metadata, manager, self.offset_bytes)?;
        sections.sort_unstable_by_key(|section| section.start);

        let mut blocks = Vec::new();
        let mut rest = &sections[..];
        while let Some(first) = rest.first() {
            let place = self.place_of(metadata, first.start)?;
            let end = place.start + place.len as u64;
            let count = rest.partition_point(|section| section.start < end).max(1);
            let (inside, after) = rest.split_at(count);
            blocks.push(self.clean_block(metadata, &place, inside)?);
            rest = after;
        }
        Ok(blocks)
    }

    /// Where its direct blocks are. The first one that is missing ends them.
    pub(in crate::parse) fn direct_block_ranges(
        &self,
        metadata: Metadata<'_>,
    ) -> Vec<Range<Address>> {
        let mut ranges = Vec::new();
        let mut offset = 0;
        while let Ok(place) = self.place_of(metadata, offset)
            && place.start == offset
            && self.direct_block(metadata, &place).is_ok()
        {
            let StoredBlock { address, filtered } = place.block;
            let len = filtered.map_or(place.len, |filtered| filtered.stored_bytes);
            ranges.push(address..address + len as u64);
            offset += place.len as u64;
        }
        ranges
    }

    fn clean_block(
        &self,
        metadata: Metadata<'_>,
        place: &DirectBlock,
        sections: &[Range<u64>],
    ) -> Result<CleanBlock> {
        let prefix_bytes = self.prefix_bytes(metadata);
        let checksum_bytes = usize::from(self.has_block_checksums) * checksum::BYTES;
        let mut unused = Vec::new();
        for section in sections {
            let start = (section.start - place.start) as usize;
            let end = (section.end - place.start) as usize;
            if start < prefix_bytes + checksum_bytes || end > place.len {
                return Err(damaged(STRUCTURE, "its free space lies outside its blocks"));
            }
            unused.push(start..end);
        }
        let bytes = self.direct_block(metadata, place)?.to_vec();
        Ok(CleanBlock::new(
            place.block.address,
            bytes,
            unused,
            |bytes| {
                let checksum = lookup3::hash(bytes).to_le_bytes();
                bytes[prefix_bytes..][..checksum_bytes]
                    .copy_from_slice(&checksum[..checksum_bytes]);
            },
        ))
    }
}
