//! Rows that are waiting to be appended, and how they are taken apart into columns.

use std::iter::Peekable;
use std::rc::Rc;

use serde::Serialize;

use crate::base::error::Result;
use crate::column::ArraySink;
use crate::options::Options;
use crate::ser::Serializer;
use crate::table::Remaining;

/// How much of a sequence's rows is held before it is written.
const BATCH_BYTES: usize = 4 << 20;

/// `options` are always those of the sequence, and a row must be left for each call that takes any.
pub(super) trait NewRows {
    fn is_empty(&mut self) -> bool;

    /// The next few megabytes of them.
    fn next_batch(&mut self, options: &Options) -> Result<Serializer>;

    /// The next one. Its large arrays may go to `sink`.
    fn next_row(&mut self, sink: Rc<dyn ArraySink>, options: &Options) -> Result<Serializer>;
}

impl<I: Iterator<Item: Serialize>> NewRows for Peekable<I> {
    fn is_empty(&mut self) -> bool {
        self.peek().is_none()
    }

    fn next_batch(&mut self, options: &Options) -> Result<Serializer> {
        let mut batch = Serializer::start(None, &options.below(1)?);
        // Values are tied only within one batch, so a batch that has any such value takes all the rest.
        while (batch.memory_bytes() < BATCH_BYTES || batch.has_shared_values())
            && let Some(row) = self.next()
        {
            batch.add(&row)?;
        }
        Ok(batch)
    }

    fn next_row(&mut self, sink: Rc<dyn ArraySink>, options: &Options) -> Result<Serializer> {
        let row = self.next().expect("a row is left");
        Serializer::of(&row, Some(sink), &options.below(1)?)
    }
}

impl NewRows for Remaining<'_> {
    fn is_empty(&mut self) -> bool {
        self.rows() == 0
    }

    fn next_batch(&mut self, options: &Options) -> Result<Serializer> {
        self.take_batch(BATCH_BYTES, options)
    }

    fn next_row(&mut self, _: Rc<dyn ArraySink>, options: &Options) -> Result<Serializer> {
        self.take_batch(1, options)
    }
}
