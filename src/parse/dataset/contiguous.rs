//! Reading a dataset that lies in one piece.

use std::ops::Range;

use super::Dataset;
use crate::base::error::Result;
use crate::base::region::{Region, copy_runs};
use crate::base::source::Medium;
use crate::base::{bulk, memory};
use crate::parse::Address;

/// A dataset up to this size is read through the file's pages, which hold its neighbours too.
const SMALL_BYTES: u64 = 8 << 10;
/// Runs that are at most this far apart are read together with the gap between them.
const MAX_GAP_BYTES: usize = 4 << 10;
const MAX_STREAM_GAP_BYTES: usize = 256 << 10;
/// The most that is read for such runs at once.
const MAX_SPAN_BYTES: usize = 1 << 20;
const MAX_RUNS_IN_SPAN: usize = 1 << 16;

impl Dataset {
    /// Fills `buffer` from the element `first` on, and reports the progress.
    pub(super) fn read_run(&self, start: Address, first: usize, buffer: &mut [u8]) -> Result<()> {
        let file = self.object.file();
        let operation = &self.object.operation;
        let address = self.address_of(start, first);
        if self.data_bytes() <= SMALL_BYTES {
            file.read_nearby(address, buffer)?;
            return operation.progress.report(buffer.len());
        }
        bulk::read(file.source()?, file.offset_of(address), buffer, operation)
    }

    fn address_of(&self, start: Address, element: usize) -> Address {
        start.saturating_add((element as u64).saturating_mul(self.datatype.size() as u64))
    }

    pub(super) fn read_contiguous(
        &self,
        start: Address,
        region: &Region,
        mut buffer: &mut [u8],
    ) -> Result<()> {
        let size = self.datatype.size();
        let file = self.object.file();
        let source = file.source()?;
        let max_gap = match source.medium() {
            Medium::Memory | Medium::Disk => MAX_GAP_BYTES / size,
            Medium::Stream => MAX_STREAM_GAP_BYTES / size,
        };

        let mut runs = region.runs(&self.extent.shape).peekable();
        let mut span_bytes = Vec::new();
        while let Some(first) = runs.next() {
            let mut span = first.clone();
            let mut close_runs = vec![first];
            while close_runs.len() < MAX_RUNS_IN_SPAN
                && let Some(next) = runs.next_if(|next| {
                    next.start - span.end <= max_gap
                        && next.end - span.start <= MAX_SPAN_BYTES / size
                })
            {
                span.end = next.end;
                close_runs.push(next);
            }

            let len: usize = close_runs.iter().map(Range::len).sum();
            let (part, rest) = buffer.split_at_mut(len * size);
            buffer = rest;
            if len == span.len() {
                self.read_run(start, span.start, part)?;
                continue;
            }
            memory::resize(&mut span_bytes, span.len() * size)?;
            let offset = file.offset_of(self.address_of(start, span.start));
            source.read_at(offset, &mut span_bytes)?;
            let in_span = close_runs
                .iter()
                .map(|run| run.start - span.start..run.end - span.start);
            copy_runs(&span_bytes, in_span, part, std::iter::once(0..len), size);
            self.object.operation.progress.report(part.len())?;
        }
        Ok(())
    }
}
