//! Going through a table in blocks of rows that take little memory.

use std::ops::Range;

/// About so much of a table is in memory at once.
const BLOCK_BYTES: usize = 1 << 20;
const MAX_BLOCK_ROWS: usize = 32 << 10;
/// A block has at most so many times the rows of the one before.
const BLOCK_GROWTH: usize = 4;

/// The rows of each block. The size of a row shows only once it has been read, so the blocks grow
/// step by step.
pub struct RowBlocks {
    table_len: usize,
    last: Range<usize>,
    next_len: usize,
}

impl RowBlocks {
    pub fn new(table_len: usize) -> Self {
        Self {
            table_len,
            last: 0..0,
            next_len: 1,
        }
    }

    /// Says how much memory the last block took, which may make the next one shorter.
    pub fn note_size(&mut self, bytes: usize) {
        let rows_that_fit = self.last.len() * BLOCK_BYTES / bytes.max(1);
        self.next_len = self.next_len.min(rows_that_fit).max(1);
    }
}

impl Iterator for RowBlocks {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let start = self.last.end;
        let len = self.next_len.min(self.table_len - start);
        if len == 0 {
            return None;
        }
        self.last = start..start + len;
        self.next_len = MAX_BLOCK_ROWS.min(BLOCK_GROWTH * len);
        Some(self.last.clone())
    }
}
