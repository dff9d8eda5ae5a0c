//! A field of a long table whose numbers go to the file while the table is being serialized.

use std::cell::OnceCell;

use super::{ArraySink, ArrayType, EarlyArrayId, spread_numbers};
use crate::base::codec::Compression;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::format::arrangement::{FILLER_COMPRESSION, is_mostly_filler};
use crate::options::Hint;

/// At most so many rows get their fillers at once.
const BLOCK_ROWS: usize = 64 << 10;

/// The newest rows of a column of numbers or of optional numbers.
#[derive(Clone, Copy)]
pub(crate) struct NumberRows<'a> {
    pub element: ElementType,
    /// The numbers of the rows that have one.
    pub packed: &'a [u8],
    /// Which rows have one, if the numbers are optional.
    pub somes: Option<&'a [u8]>,
}

/// A column in the file, as the layout stores one: a dataset with fillers, and a mask beside it.
pub(crate) struct EarlyColumn {
    pub element: ElementType,
    pub is_optional: bool,
    pub values: EarlyArrayId,
    /// There is none before the first `None`.
    pub mask: Option<EarlyArrayId>,
    announced_len: usize,
    hint: Hint,
    sent_rows: usize,
    read_back: OnceCell<FilledRows>,
}

/// The rows of an [`EarlyColumn`] in memory again.
pub(crate) struct FilledRows {
    /// An element for each row.
    pub values: Vec<u8>,
    /// Which rows have a number, and not a filler.
    pub somes: Vec<u8>,
}

impl EarlyColumn {
    /// Makes room for `announced_len` rows, of which `first` is a sample. It sends none of them.
    ///
    /// `compression` is that of the save, which a hint overrides.
    pub(crate) fn begin(
        sink: &dyn ArraySink,
        first: NumberRows<'_>,
        announced_len: usize,
        hint: Hint,
        compression: Option<Compression>,
    ) -> Result<Self> {
        let mut values_hint = hint;
        if let Some(somes) = first.somes
            && hint.compression.or(compression).unwrap_or_default() == Compression::None
        {
            let fillers = somes.len() - first.packed.len() / first.element.size();
            if is_mostly_filler(fillers, somes.len()) {
                values_hint.compression = Some(FILLER_COMPRESSION);
            }
        }
        let ty = ArrayType::plain(first.element, [announced_len]);
        Ok(Self {
            element: first.element,
            is_optional: first.somes.is_some(),
            values: sink.begin(&ty, values_hint)?,
            mask: None,
            announced_len,
            hint,
            sent_rows: 0,
            read_back: OnceCell::new(),
        })
    }

    /// Sends the next rows.
    pub(crate) fn send(&mut self, sink: &dyn ArraySink, rows: NumberRows<'_>) -> Result<()> {
        let size = self.element.size();
        let Some(somes) = rows.somes else {
            self.sent_rows += rows.packed.len() / size;
            return sink.write(self.values, rows.packed);
        };
        let mut unsent = rows.packed;
        for somes in somes.chunks(BLOCK_ROWS) {
            let numbers: usize = somes.iter().map(|&is_some| usize::from(is_some)).sum();
            let (packed, rest) = unsent.split_at(numbers * size);
            if numbers < somes.len() && self.mask.is_none() {
                self.mask = Some(self.begin_mask(sink)?);
            }
            if let Some(mask) = self.mask {
                sink.write(mask, somes)?;
            }
            sink.write(
                self.values,
                &spread_numbers(self.element, packed, Some(somes))?,
            )?;
            self.sent_rows += somes.len();
            unsent = rest;
        }
        Ok(())
    }

    /// Starts a mask that says `Some` for all the rows that have been sent.
    fn begin_mask(&self, sink: &dyn ArraySink) -> Result<EarlyArrayId> {
        let ty = ArrayType::plain(ElementType::Bool, [self.announced_len]);
        let mask = sink.begin(&ty, self.hint)?;
        let ones = vec![1; BLOCK_ROWS.min(self.sent_rows)];
        for start in (0..self.sent_rows).step_by(BLOCK_ROWS) {
            sink.write(mask, &ones[..BLOCK_ROWS.min(self.sent_rows - start)])?;
        }
        Ok(mask)
    }

    /// Says that all the announced rows have been sent.
    pub(crate) fn finish(&self, sink: &dyn ArraySink) {
        sink.finish(self.values);
        if let Some(mask) = self.mask {
            sink.finish(mask);
        }
    }

    /// The rows that have been sent. The first call takes them out of the file.
    pub(crate) fn rows(&self, sink: &dyn ArraySink) -> Result<&FilledRows> {
        if let Some(rows) = self.read_back.get() {
            return Ok(rows);
        }
        let values = sink.take_back(self.values)?;
        let somes = match self.mask {
            Some(mask) => sink.take_back(mask)?,
            None => vec![1; self.sent_rows],
        };
        Ok(self.read_back.get_or_init(|| FilledRows { values, somes }))
    }
}
