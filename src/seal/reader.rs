//! The HDF5 data of a sealed file, as a source whose every read is checked.

use std::fs::File;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::blocks::{Blocks, PIECE_BYTES, read_checked};
use super::broken;
use super::footer::Footer;
use super::table::Table;
use crate::base::error::Result;
use crate::base::source::{Medium, SharedSource, Source, ends_early};
use crate::base::threads::Threads;
use crate::base::{memory, size};

/// The check of a whole file takes it from a stream in pieces of this size.
const STREAM_PIECE_BYTES: usize = 8 << 20;

pub(super) struct SealedFile {
    file: SharedSource,
    footer: Footer,
    table: Mutex<Table>,
}

impl SealedFile {
    pub(super) fn new(file: SharedSource, table: Table) -> Self {
        Self {
            file,
            footer: table.footer,
            table: Mutex::new(table),
        }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn blocks_around(&self, part: &Range<u64>) -> Result<Blocks> {
        self.table().blocks_around(&*self.file, part)
    }

    fn check_holds(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        if offset.saturating_add(bytes.len() as u64) > self.footer.len {
            return Err(ends_early(offset));
        }
        Ok(())
    }

    /// Splits some of the file into pieces, and runs `check` on each with a buffer of its size.
    fn check_in_pieces(
        &self,
        part: Range<u64>,
        threads: Threads,
        check: impl Fn(u64, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let medium = self.file.medium();
        let piece_bytes = match medium {
            Medium::Memory | Medium::Disk => PIECE_BYTES as u64,
            Medium::Stream => STREAM_PIECE_BYTES as u64,
        };
        let pieces = 0..size::checked((part.end - part.start).div_ceil(piece_bytes))?;
        medium.readers(threads).run(pieces, |buffer, piece| {
            let offset = part.start + piece as u64 * piece_bytes;
            memory::resize(buffer, piece_bytes.min(part.end - offset) as usize)?;
            check(offset, buffer)
        })
    }
}

impl Source for SealedFile {
    fn medium(&self) -> Medium {
        match self.file.medium() {
            // Each read checks whole blocks, so small ones are worth keeping, as those from a disk are.
            Medium::Memory => Medium::Disk,
            other => other,
        }
    }

    fn size(&self) -> Result<u64> {
        Ok(self.footer.len)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_holds(offset, buffer)?;
        read_checked(&*self.file, offset, buffer, |part| self.blocks_around(part))
    }

    fn descriptor(&self, part: Range<u64>) -> Result<Option<File>> {
        if part.end > self.footer.len {
            return Err(ends_early(part.start));
        }
        self.file.descriptor(part)
    }

    fn check_copy(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check_holds(offset, bytes)?;
        let blocks = self.blocks_around(&(offset..offset + bytes.len() as u64))?;
        blocks.check_copy(&*self.file, offset, bytes)
    }

    fn check_all(&self, threads: Threads) -> Result<()> {
        let data = 0..self.footer.len;
        self.check_in_pieces(data, threads, |offset, buffer| self.read_at(offset, buffer))?;
        let room = self.footer.len..self.footer.table_offset;
        self.check_in_pieces(room, threads, |offset, buffer| {
            self.file.read_at(offset, buffer)?;
            if buffer.iter().any(|&byte| byte != 0) {
                return Err(broken("the unused room before its table is damaged"));
            }
            Ok(())
        })?;
        self.table().check_digest(&*self.file)
    }
}
