//! Putting a region of a virtual dataset together from its sources.

use std::ops::Range;

use super::mapping::Mapping;
use super::selected::Run;
use super::{Dataset, Filler};
use crate::base::element::convert;
use crate::base::error::{Result, bail};
use crate::base::limits::DECODED_BYTES_PER_WORK;
use crate::base::region::Region;
use crate::parse::{Cells, Datatype};

/// Pieces that lie within so many bytes of their source are read together with the gaps between them.
const MIN_SPAN_BYTES: usize = 1 << 20;
const MAX_PIECES_IN_SPAN: usize = 1 << 20;

/// Elements that are neighbours both in their source and in the buffer.
struct Piece {
    in_source: Range<usize>,
    in_buffer: usize,
}

/// The copy of one mapping's elements into the buffer of a region.
struct Gather<'a> {
    mapping: &'a Mapping,
    datatype: &'a Datatype,
    /// Whether the source's elements need no conversion.
    has_same_type: bool,
    buffer: &'a mut [u8],
    max_span_len: usize,
    /// The pieces that have not been read yet, in the order of their source.
    pending: Vec<Piece>,
}

impl Dataset {
    pub(super) fn read_virtual(
        &self,
        mappings: &[Mapping],
        region: &Region,
        buffer: &mut [u8],
    ) -> Result<()> {
        // What no mapping covers is meant to be the fill value.
        Filler(self.fill_value()?.value.unwrap_or_default()).fill(buffer);
        let budget = self.object.budget();
        for mapping in mappings {
            let is_in_same_file = mapping.source.object.identity().0 == self.object.identity().0;
            if !is_in_same_file && !self.datatype.is_self_contained() {
                bail!(
                    Unsupported,
                    "a virtual dataset cannot take variable-length data or references from another file"
                );
            }
            mapping.check_fit()?;
            budget.count_work(mapping.in_virtual.memory_bytes() + self.datatype.message().len())?;
            let mut gather = Gather {
                mapping,
                datatype: &self.datatype,
                has_same_type: mapping.source.datatype == self.datatype,
                buffer,
                max_span_len: mapping.source.batch_len(MIN_SPAN_BYTES),
                pending: Vec::new(),
            };
            let add = |run| gather.add_run(run);
            mapping
                .in_virtual
                .for_each_run_in(&self.extent.shape, region, add)?;
            gather.read_pending()?;
        }
        Ok(())
    }
}

impl Gather<'_> {
    fn add_run(&mut self, mut run: Run) -> Result<()> {
        let Mapping {
            source, in_source, ..
        } = self.mapping;
        // Mappings may overlap, so this is not bounded by the size of the region.
        let bytes = run.len * self.datatype.size();
        source.object.budget().count_work(bytes)?;
        while run.len > 0 {
            let Some(available) = in_source.locate(&source.extent.shape, run.ordinal) else {
                return Err(self.mapping.too_small());
            };
            let len = available.len().min(run.len);
            self.add_piece(Piece {
                in_source: available.start..available.start + len,
                in_buffer: run.start,
            })?;
            run.start += len;
            run.ordinal += len;
            run.len -= len;
        }
        Ok(())
    }

    fn add_piece(&mut self, piece: Piece) -> Result<()> {
        if let Some(last) = self.pending.last_mut()
            && last.in_source.end == piece.in_source.start
            && last.in_buffer + last.in_source.len() == piece.in_buffer
        {
            last.in_source.end = piece.in_source.end;
            return Ok(());
        }
        if let (Some(first), Some(last)) = (self.pending.first(), self.pending.last()) {
            let joins_span = piece.in_source.start >= last.in_source.end
                && piece.in_source.end - first.in_source.start <= self.max_span_len
                && self.pending.len() < MAX_PIECES_IN_SPAN;
            if !joins_span {
                self.read_pending()?;
            }
        }
        self.pending.push(piece);
        Ok(())
    }

    fn read_pending(&mut self) -> Result<()> {
        let result = self.copy_pending();
        self.pending.clear();
        result.map_err(|error| error.during(&self.mapping.name))
    }

    fn copy_pending(&mut self) -> Result<()> {
        let source = &self.mapping.source;
        let size = self.datatype.size();
        let (Some(first), Some(last)) = (self.pending.first(), self.pending.last()) else {
            return Ok(());
        };
        let span = first.in_source.start..last.in_source.end;
        if self.pending.len() == 1 && self.has_same_type {
            let target = &mut self.buffer[first.in_buffer * size..][..span.len() * size];
            return source.read(span, target);
        }

        let source_size = source.datatype.size();
        let budget = source.object.budget();
        budget.afford(span.len(), source_size)?;
        budget.count_work(span.len() * source_size / DECODED_BYTES_PER_WORK)?;
        let stored = source.read_to_vec(span.clone())?;
        for piece in &self.pending {
            let len = piece.in_source.len();
            let start = piece.in_source.start - span.start;
            let elements = &stored[start * source_size..][..len * source_size];
            let target = &mut self.buffer[piece.in_buffer * size..][..len * size];
            if self.has_same_type {
                target.copy_from_slice(elements);
            } else {
                store_as(self.datatype, source, elements, target)?;
            }
        }
        Ok(())
    }
}

/// Stores elements of `source` as another datatype would, if they all keep their values.
fn store_as(
    datatype: &Datatype,
    source: &Dataset,
    elements: &[u8],
    target: &mut [u8],
) -> Result<()> {
    if let Some(to) = datatype.element()
        && datatype.holds_every_element()
        && let Cells::Numbers(from, numbers) =
            source.object.cells(&source.datatype, elements.to_vec())?
    {
        convert(from, &numbers, to, target).map_err(|(_, error)| error)?;
        // A change of byte order is its own inverse.
        let stored = datatype.widen(target.to_vec())?;
        target.copy_from_slice(&stored);
        return Ok(());
    }
    bail!(
        Unsupported,
        "a source of {} in {} bytes cannot fill a virtual dataset of {datatype} in {}, since only numbers are converted",
        source.datatype,
        source.datatype.size(),
        datatype.size()
    )
}
