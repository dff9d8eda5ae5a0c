//! Turning many small reads in a row into few requests.
//!
//! A load of many small objects goes through the file page by page, and would wait for the server at
//! each. So a read that goes on where an earlier one ended fetches more than it needs, twice as much
//! each time. A read that stands alone fetches only its own bytes.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::error::Result;

const FIRST_AHEAD_BYTES: u64 = 64 << 10;
const MAX_AHEAD_BYTES: u64 = 4 << 20;
/// A read of this size is worth a request of its own, and goes straight to its buffer.
pub(super) const LARGE_READ_BYTES: usize = 2 << 20;
/// A read still goes on from a window if it skips this much.
const MAX_GAP_BYTES: u64 = 64 << 10;
/// A table is read at several places in turn, one for each column.
const MAX_WINDOWS: usize = 8;

pub(super) struct ReadAhead {
    file_size: u64,
    /// The oldest comes first.
    windows: Mutex<VecDeque<Window>>,
}

/// The bytes that one request has brought.
struct Window {
    start: u64,
    bytes: Vec<u8>,
    /// How much more than its read it was to fetch.
    ahead: u64,
}

impl Window {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ReadAhead {
    /// `start` is the bytes that the file starts with.
    pub(super) fn new(file_size: u64, start: Vec<u8>) -> Self {
        let first = Window {
            start: 0,
            bytes: start,
            ahead: 0,
        };
        Self {
            file_size,
            windows: Mutex::new(VecDeque::from([first])),
        }
    }

    /// Fills `buffer` from `offset` on, with at most one call of `fetch`. It must lie inside the file.
    pub(super) fn read(
        &self,
        offset: u64,
        buffer: &mut [u8],
        fetch: impl FnOnce(u64, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let copied = self.copy_from_window(offset, buffer);
        let rest = &mut buffer[copied..];
        let start = offset + copied as u64;
        if rest.is_empty() {
            return Ok(());
        }
        if rest.len() >= LARGE_READ_BYTES {
            return fetch(start, rest);
        }

        let ahead = match self.take_window_before(start) {
            Some(window) => (2 * window.ahead).clamp(FIRST_AHEAD_BYTES, MAX_AHEAD_BYTES),
            None => 0,
        };
        let len = (rest.len() as u64 + ahead).min(self.file_size - start);
        let mut bytes = vec![0; len as usize];
        fetch(start, &mut bytes)?;
        rest.copy_from_slice(&bytes[..rest.len()]);
        self.keep(Window {
            start,
            bytes,
            ahead,
        });
        Ok(())
    }

    /// Fills as much of the start of `buffer` as one window holds, and returns that number of bytes.
    fn copy_from_window(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let windows = self.windows();
        let holders = windows
            .iter()
            .filter(|window| (window.start..window.end()).contains(&offset));
        let Some(window) = holders.max_by_key(|window| window.end()) else {
            return 0;
        };
        let available = &window.bytes[(offset - window.start) as usize..];
        let len = available.len().min(buffer.len());
        buffer[..len].copy_from_slice(&available[..len]);
        len
    }

    /// Removes the window that a read at `offset` goes on from.
    fn take_window_before(&self, offset: u64) -> Option<Window> {
        let mut windows = self.windows();
        let position = windows
            .iter()
            .position(|window| (window.end()..=window.end() + MAX_GAP_BYTES).contains(&offset))?;
        windows.remove(position)
    }

    fn keep(&self, window: Window) {
        let mut windows = self.windows();
        if windows.len() == MAX_WINDOWS {
            windows.pop_front();
        }
        windows.push_back(window);
    }

    fn windows(&self) -> MutexGuard<'_, VecDeque<Window>> {
        self.windows.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::source::Source;

    #[test]
    fn any_reads_give_the_bytes_of_the_file() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut file = vec![0; 6 << 20];
        random.fill(&mut file);
        let read_ahead = ReadAhead::new(file.len() as u64, file[..100].to_vec());

        let mut end = 0;
        for _ in 0..500 {
            let start = match random.u8(0..4) {
                0 => random.usize(0..=file.len()),
                1 => end / 2,
                _ => end,
            };
            let max_len = 1 << random.u8(0..=22);
            end = file.len().min(start + random.usize(0..max_len));
            let mut buffer = vec![0; end - start];
            let fetch = |offset, buffer: &mut [u8]| file.read_at(offset, buffer);
            read_ahead.read(start as u64, &mut buffer, fetch).unwrap();
            assert!(buffer == file[start..end], "{start}..{end}");
        }
    }
}
