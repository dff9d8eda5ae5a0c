//! Parts of a stream that have been fetched in few reads, so that all cores can work on them.

use std::ops::Range;

use super::{Medium, Source, ends_early};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::size;

/// Parts that are at most this far apart are fetched together with the gap between them.
const MAX_GAP_BYTES: u64 = 8 << 10;

pub(crate) struct Prefetched {
    size: u64,
    /// Each stretch with its offset, in the order of the offsets.
    stretches: Vec<(u64, Vec<u8>)>,
}

impl Prefetched {
    pub(crate) fn new(
        stream: &dyn Source,
        parts: impl Iterator<Item = Range<u64>>,
    ) -> Result<Self> {
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|part| part.start);
        let mut parts = parts.into_iter().peekable();

        let mut stretches = Vec::new();
        while let Some(mut stretch) = parts.next() {
            while let Some(next) = parts.next_if(|next| next.start <= stretch.end + MAX_GAP_BYTES) {
                stretch.end = stretch.end.max(next.end);
            }
            let mut bytes = memory::zeroed(size::checked(stretch.end - stretch.start)?)?;
            stream.read_at(stretch.start, &mut bytes)?;
            stretches.push((stretch.start, bytes));
        }
        Ok(Self {
            size: stream.size()?,
            stretches,
        })
    }
}

impl Source for Prefetched {
    fn medium(&self) -> Medium {
        Medium::Memory
    }

    fn size(&self) -> Result<u64> {
        Ok(self.size)
    }

    /// Only the parts that were asked for can be read.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let not_after = self
            .stretches
            .partition_point(|(start, _)| *start <= offset);
        match self.stretches[..not_after].last() {
            Some((start, bytes)) => bytes.read_at(offset - start, buffer),
            None => Err(ends_early(offset)),
        }
    }
}
