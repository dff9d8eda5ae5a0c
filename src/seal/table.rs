//! The table of a sealed file, which is read as it is needed.

use std::ops::Range;

use rangemap::RangeSet;

use super::blocks::Blocks;
use super::broken;
use super::checksums::{CHECKSUM_BYTES, Checksums};
use super::footer::{FOOTER_BYTES, Footer};
use crate::base::error::Result;
use crate::base::source::{Medium, Source};

/// So many checksums are read together. From a stream, they cover 8 GiB of a large file.
fn window_len(medium: Medium) -> usize {
    match medium {
        Medium::Memory | Medium::Disk => 1 << 10,
        Medium::Stream => 128 << 10,
    }
}

pub(super) struct Table {
    /// Those of the `unread` blocks mean nothing yet.
    pub checksums: Checksums,
    unread: RangeSet<usize>,
    /// Where the unread ones are.
    pub footer: Footer,
}

impl Table {
    /// One that is all in memory.
    #[cfg(saving)]
    pub(super) fn new(checksums: Checksums) -> Self {
        Self {
            footer: Footer::of(&checksums),
            checksums,
            unread: RangeSet::new(),
        }
    }

    /// Looks for a table in `tail`, the part of a file that follows its HDF5 data.
    ///
    /// This takes one read, which brings the last window of checksums along with the footer.
    pub(super) fn find(file: &dyn Source, tail: Range<u64>) -> Result<Option<Self>> {
        let most_bytes = window_len(file.medium()) * CHECKSUM_BYTES + FOOTER_BYTES;
        let mut bytes = vec![0; (tail.end - tail.start).min(most_bytes as u64) as usize];
        file.read_at(tail.end - bytes.len() as u64, &mut bytes)?;
        let Some((before_footer, footer)) = bytes.split_last_chunk() else {
            return Ok(None);
        };
        let Some(footer) = Footer::parse(footer, tail.end - FOOTER_BYTES as u64)? else {
            return Ok(None);
        };

        let mut checksums = Checksums::of_zeros_in_blocks(footer.len, footer.block_bytes)?;
        let count = checksums.all_blocks().end;
        let count_read = count.min(before_footer.len() / CHECKSUM_BYTES);
        let first_read = count - count_read;
        let stored = &before_footer[before_footer.len() - count_read * CHECKSUM_BYTES..];
        checksums.decode(first_read, stored);
        let mut unread = RangeSet::new();
        if first_read > 0 {
            unread.insert(0..first_read);
        }
        Ok(Some(Self {
            checksums,
            unread,
            footer,
        }))
    }

    /// Makes sure that the checksums of these blocks have been read.
    pub(super) fn fetch(&mut self, file: &dyn Source, blocks: &Range<usize>) -> Result<()> {
        let window = window_len(file.medium());
        loop {
            let Some(unread) = self.unread.overlapping(blocks).next() else {
                return Ok(());
            };
            let start = unread.start.max(blocks.start - blocks.start % window);
            let end = unread.end.min(blocks.end.next_multiple_of(window));
            let mut stored = vec![0; (end - start) * CHECKSUM_BYTES];
            file.read_at(self.footer.offset_of(start), &mut stored)?;
            self.checksums.decode(start, &stored);
            self.unread.remove(start..end);
        }
    }

    pub(super) fn fetch_all(&mut self, file: &dyn Source) -> Result<()> {
        self.fetch(file, &self.checksums.all_blocks())
    }

    /// The blocks that hold these bytes of the data.
    pub(super) fn blocks_around(&mut self, file: &dyn Source, part: &Range<u64>) -> Result<Blocks> {
        let blocks = self.checksums.blocks_of(part);
        self.fetch(file, &blocks)?;
        Ok(Blocks {
            start: self.checksums.bytes_of(&blocks).start,
            expected: self.checksums.excerpt(blocks),
        })
    }

    /// Fails unless all of the table is from the state of the file that the footer is from.
    pub(super) fn check_digest(&mut self, file: &dyn Source) -> Result<()> {
        self.fetch_all(file)?;
        let digest = self.checksums.digest(self.checksums.all_blocks());
        if digest != self.footer.digest && !cfg!(fuzzing) {
            return Err(broken(
                "its table is damaged, or the file was copied while it was being changed",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// The trailer of a large file. It keeps the length of each read.
    struct RemoteTrailer {
        offset: u64,
        bytes: Vec<u8>,
        reads: RefCell<Vec<usize>>,
    }

    impl Source for RemoteTrailer {
        fn medium(&self) -> Medium {
            Medium::Stream
        }

        fn size(&self) -> Result<u64> {
            Ok(self.offset + self.bytes.len() as u64)
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            self.reads.borrow_mut().push(buffer.len());
            self.bytes.read_at(offset - self.offset, buffer)
        }
    }

    #[test]
    fn a_stream_gives_the_checksums_of_16_gibibytes_in_two_reads() {
        for (gibibytes, read_count) in [(1, 1), (8, 1), (10, 2), (16, 2)] {
            let len: u64 = gibibytes << 30;
            let file = RemoteTrailer {
                offset: len,
                bytes: Checksums::of_zeros(len).unwrap().to_trailer(),
                reads: RefCell::default(),
            };
            let tail = len..file.size().unwrap();
            let mut table = Table::find(&file, tail).unwrap().unwrap();
            for offset in (0..len).step_by(1 << 29) {
                table.blocks_around(&file, &(offset..offset + 1)).unwrap();
            }
            table.check_digest(&file).unwrap();

            let reads = file.reads.into_inner();
            assert_eq!(reads.len(), read_count, "{gibibytes} GiB");
            assert!(reads.iter().sum::<usize>() <= (1 << 20) + FOOTER_BYTES);
        }
    }
}
