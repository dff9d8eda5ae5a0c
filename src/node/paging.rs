//! Which part of a dataset to keep in memory: little for one element, more for a walk through it.

use std::ops::Range;

use crate::h5::Dataset;

const FIRST_BYTES: usize = 4 << 10;
/// Small enough to stay in the processor's cache beside the pages of the other columns.
const PAGE_BYTES: usize = 64 << 10;
/// Enough compressed chunks to keep several cores busy.
const FILTERED_BYTES: usize = 4 << 20;
const MAX_BAND_BYTES: usize = 16 << 20;
/// After this many steps back, as in a tree, the whole dataset is read.
const PATIENCE: usize = 4;

#[derive(Default)]
pub(super) struct Paging {
    pub held: Range<usize>,
    pages: u32,
    steps_back: usize,
}

impl Paging {
    /// The elements to read so that `wanted` is among them.
    pub(super) fn next(&mut self, dataset: &Dataset, wanted: Range<usize>) -> Range<usize> {
        let (len, size) = (dataset.extent.len(), dataset.datatype.size());
        self.steps_back += usize::from(wanted.start < self.held.start);
        if self.steps_back > PATIENCE {
            return 0..len;
        }
        let band = Some(dataset.band()).filter(|band| band.saturating_mul(size) <= MAX_BAND_BYTES).unwrap_or(1).max(1);
        let bytes = (FIRST_BYTES << (4 * self.pages.min(3))).min(if band > 1 { FILTERED_BYTES } else { PAGE_BYTES });
        self.pages += 1;
        let end = wanted.end.max(wanted.start.saturating_add(bytes / size));
        wanted.start / band * band..end.checked_next_multiple_of(band).unwrap_or(len).min(len)
    }
}
