//! Keeping a tally of what has been written, and making a file larger than its content needs.
//!
//! The default limit of a load grows with the size of the file. `layout::loadable` uses the tally to
//! notice a file that is too small for what it holds, and pads it.

use std::sync::atomic::Ordering::Relaxed;

use super::Builder;
use crate::base::error::Result;
use crate::base::limits::READS_OF_A_COLUMN;
use crate::h5::LibraryFile;

impl LibraryFile {
    /// The most that a load can be charged for what has been written since the file was opened.
    pub(crate) fn tally(&self) -> u64 {
        self.tally.load(Relaxed)
    }

    /// Adds to the tally what the datasets do not show, such as rows that hold no data.
    pub(crate) fn count_load_cost(&self, cost: u64) {
        self.tally.store(self.tally().saturating_add(cost), Relaxed);
    }

    /// Adds data that costs so much to read once.
    pub(in crate::h5) fn count_dataset(&self, cost: u64) {
        self.count_load_cost(cost.saturating_mul(READS_OF_A_COLUMN));
    }
}

impl Builder {
    /// Makes the file at least `size` bytes long, with zeros that no name leads to.
    pub(crate) fn pad_file_to(&self, size: u64) -> Result<()> {
        self.erase_before_reuse()?;
        // A block may land in space that an edit has freed, so each one is twice as long as the last.
        let mut block_bytes = 0;
        loop {
            let missing = size.saturating_sub(self.file().size()?);
            if missing == 0 {
                return Ok(());
            }
            block_bytes = missing.max(2 * block_bytes);
            self.create_blank(block_bytes as usize)?.keep_forever()?;
        }
    }
}
