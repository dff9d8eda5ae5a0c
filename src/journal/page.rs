//! The unit in which a file's bytes are saved.

use std::collections::HashMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) const PAGE_BYTES: usize = 4096;

pub(super) type Page = [u8; PAGE_BYTES];

pub(super) const BLANK_PAGE: Page = [0; PAGE_BYTES];

/// Where a page starts in the file.
pub(super) fn start_of(page: u64) -> u64 {
    page * PAGE_BYTES as u64
}

/// The number of pages that hold so many bytes.
pub(super) fn pages_for(bytes: u64) -> u64 {
    bytes.div_ceil(PAGE_BYTES as u64)
}

/// The part of a read or a write that falls into one page.
pub(super) struct Piece {
    pub page: u64,
    pub in_page: Range<usize>,
    pub in_buffer: Range<usize>,
}

/// Splits `len` bytes at `offset` where the pages end.
pub(super) fn pieces(offset: u64, len: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    std::iter::from_fn(move || {
        if done == len {
            return None;
        }
        let position = offset + done as u64;
        let start = (position % PAGE_BYTES as u64) as usize;
        let piece_len = (PAGE_BYTES - start).min(len - done);
        let piece = Piece {
            page: position / PAGE_BYTES as u64,
            in_page: start..start + piece_len,
            in_buffer: done..done + piece_len,
        };
        done += piece_len;
        Some(piece)
    })
}

/// What replacing a page adds to a file's digest. A page that is new replaces nothing.
///
/// The digest is a sum over the pages, so that a commit need only look at those that it changes.
pub(super) fn digest_change(page: u64, old: Option<&Page>, new: &Page) -> u64 {
    let new_hash = xxh3_64_with_seed(new, page);
    match old {
        Some(old) => new_hash.wrapping_sub(xxh3_64_with_seed(old, page)),
        None => new_hash,
    }
}

/// A set of page numbers that takes about a bit for each, if they lie close together.
#[derive(Default)]
pub(super) struct PageSet {
    words: HashMap<u64, u64>,
}

impl PageSet {
    /// Adds a page, and tells whether it is new.
    pub(super) fn insert(&mut self, page: u64) -> bool {
        let is_new = !self.contains(page);
        *self.words.entry(page / 64).or_default() |= 1 << (page % 64);
        is_new
    }

    pub(super) fn contains(&self, page: u64) -> bool {
        let word = self.words.get(&(page / 64));
        word.is_some_and(|word| word & (1 << (page % 64)) != 0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}
