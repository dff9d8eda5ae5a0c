//! Sequences that arrive element by element.
//!
//! Most are simply gathered in the column of their items. But a long sequence of numbers, such as
//! the elements of an ndarray, must not be held twice. It is *streamed*: its column serves as a small
//! buffer, which is sent to the file whenever it is full. A long sequence of records does the same
//! with the columns of its fields, as a [`TableStream`].

use serde::Serialize;

use super::arrays::NewArray;
use super::forecast::CollectionKind;
use super::table::TableStream;
use super::{Serializer, identity};
use crate::base::depth::Depth;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::column::{ColumnContent, ColumnId, EarlyArrayId, OpenList, ROOT, Store};
use crate::format::Form;
use crate::format::arrangement::LARGE_ARRAY_BYTES;

/// A stream is sent in blocks of this size, which stays in the processor's cache.
const BLOCK_BYTES: usize = 256 << 10;
/// A shorter sequence is not large, even with the widest elements. This many must really have
/// arrived before the length that a sequence has announced is believed.
const MIN_STREAMED_LEN: usize = LARGE_ARRAY_BYTES / 16;
const NEVER: usize = usize::MAX;

/// A sequence whose elements are arriving.
pub(super) struct OpenSequence {
    list: OpenList,
    /// How many elements have arrived, but for those that only `run` knows of.
    len: usize,
    /// The length at which a stream is started, or its next block is sent.
    next_flush: usize,
    stream: Option<Box<Stream>>,
    run: Option<Run>,
    table: Option<Box<TableStream>>,
}

/// The array in the file that a sequence is being sent to.
struct Stream {
    id: EarlyArrayId,
    array: NewArray,
}

/// The buffer of the items' column, taken out of it so that a number can go in with no other check
/// than that of its type.
struct Run {
    element: ElementType,
    bytes: Vec<u8>,
}

/// A source of rows that are columns already. It pushes its next so many to a slot.
pub(crate) type PushRows<'a> = dyn FnMut(&mut Store, ColumnId, Depth, usize) -> Result<()> + 'a;

impl Serializer {
    /// Pushes a sequence of `len` rows. They go to the file in the same blocks as single ones would.
    pub(crate) fn push_sequence(&mut self, len: usize, push: &mut PushRows<'_>) -> Result<()> {
        let mut sequence = OpenSequence::open(self, Some(len))?;
        let mut left = len;
        // Even without rows, the columns learn the type of their numbers.
        loop {
            left -= sequence.push_block(self, left, push)?;
            if left == 0 {
                return sequence.close(self);
            }
        }
    }

    /// Takes in `count` rows, as [`Serializer::add`] does one.
    pub(crate) fn add_rows(&mut self, count: usize, push: &mut PushRows<'_>) -> Result<()> {
        let result = push(&mut self.store, ROOT, self.depth, count);
        self.has_failed |= result.is_err();
        result
    }
}

impl OpenSequence {
    #[inline(always)]
    pub(super) fn open(serializer: &mut Serializer, announced_len: Option<usize>) -> Result<Self> {
        serializer.enter_container()?;
        let list = serializer.store.columns.open_list(serializer.slot);
        serializer.forecast.open_collection(
            &serializer.store,
            CollectionKind::Sequence,
            list.items,
            announced_len,
        );

        // The column can be a buffer only if it holds no items of earlier sequences.
        let is_long = announced_len.is_some_and(|len| len >= MIN_STREAMED_LEN);
        let may_stream = is_long && serializer.store.columns[list.items].len == 0;
        let next_flush = if may_stream { MIN_STREAMED_LEN } else { NEVER };
        Ok(Self {
            list,
            len: 0,
            next_flush,
            stream: None,
            run: None,
            table: None,
        })
    }

    #[inline(always)]
    pub(super) fn push<T: ?Sized + Serialize>(
        &mut self,
        serializer: &mut Serializer,
        value: &T,
    ) -> Result<()> {
        if let Some(run) = &mut self.run {
            // Room is left for the element that ends the run, which would else make the buffer grow.
            if let Some((element, bytes)) = identity::as_number(value)
                && element == run.element
                && run.bytes.capacity() - run.bytes.len() >= 2 * bytes.len()
            {
                run.bytes.extend_from_slice(bytes);
                return Ok(());
            }
            self.end_run(serializer);
        }
        let position = self.len;
        serializer
            .put(self.list.items, value)
            .map_err(move |error| error.within(position))?;
        self.len += 1;
        if self.len >= self.next_flush {
            self.flush(serializer)?;
        }
        Ok(())
    }

    /// Takes as many of the `left` elements as come before its next flush, from `push`.
    fn push_block(
        &mut self,
        serializer: &mut Serializer,
        left: usize,
        push: &mut PushRows<'_>,
    ) -> Result<usize> {
        self.end_run(serializer);
        let count = left.min(self.next_flush - self.len);
        push(
            &mut serializer.store,
            self.list.items,
            serializer.depth,
            count,
        )?;
        self.len += count;
        if self.len >= self.next_flush {
            self.flush(serializer)?;
        }
        Ok(count)
    }

    /// Gives the buffer back to its column, and counts the numbers that have gone into it.
    #[cold]
    #[inline(never)]
    fn end_run(&mut self, serializer: &mut Serializer) {
        let Some(Run { element, bytes }) = self.run.take() else {
            return;
        };
        let items = &mut serializer.store.columns[self.list.items];
        let buffered = bytes.len() / element.size();
        self.len += buffered - items.len;
        items.len = buffered;
        items.content = ColumnContent::Numbers { ty: element, bytes };
    }

    /// Sends what has been gathered to the file, and starts a new run.
    #[cold]
    #[inline(never)]
    fn flush(&mut self, serializer: &mut Serializer) -> Result<()> {
        self.next_flush = NEVER;
        if self.len == MIN_STREAMED_LEN {
            self.start(serializer)?;
        }
        if let Some(table) = &mut self.table {
            table.send(serializer)?;
            self.next_flush = self.len + table.block_len();
        }
        let Some(stream) = &self.stream else {
            return Ok(());
        };
        let items = &mut serializer.store.columns[self.list.items];
        let (element, mut bytes) = match &mut items.content {
            ColumnContent::Numbers { ty, bytes } if self.len <= stream.array.ty.len() => {
                (*ty, std::mem::take(bytes))
            }
            _ => return self.abandon_stream(serializer),
        };

        // The last element stays. An empty column would take a value of any other type as its own.
        items.len = 1;
        let sent = bytes.len() - element.size();
        serializer.store.sink().write(stream.id, &bytes[..sent])?;
        bytes.drain(..sent);
        bytes.reserve_exact(BLOCK_BYTES);
        self.run = Some(Run { element, bytes });
        self.next_flush = self.len + BLOCK_BYTES / element.size();
        Ok(())
    }

    /// Starts a stream of numbers or of records, if the items so far are such.
    fn start(&mut self, serializer: &mut Serializer) -> Result<()> {
        // The sequence is not among the collections around the array or the table that it becomes.
        let own = serializer
            .forecast
            .close_collection()
            .expect("this sequence is open");
        let len = own
            .announced_len()
            .expect("only a sequence of known length streams");
        let started = self.start_for_len(serializer, len);
        serializer.forecast.reopen_collection(own);
        started
    }

    fn start_for_len(&mut self, serializer: &mut Serializer, len: usize) -> Result<()> {
        let items = self.list.items;
        match serializer.store.columns[items].content {
            ColumnContent::Numbers { ty, .. } => {
                self.stream = Stream::begin(serializer, self.list, ty, len)?;
            }
            _ => self.table = TableStream::begin(serializer, items, len).map(Box::new),
        }
        Ok(())
    }

    /// The sequence is not what it announced, so what was sent goes back in front of the items.
    fn abandon_stream(&mut self, serializer: &mut Serializer) -> Result<()> {
        if let Some(stream) = self.stream.take() {
            let sent = serializer.store.sink().take_back(stream.id)?;
            serializer
                .store
                .columns
                .prepend_numbers(self.list.items, sent);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn close(mut self, serializer: &mut Serializer) -> Result<()> {
        serializer.forecast.close_collection();
        if self.stream.is_some() {
            return self.close_stream(serializer);
        }
        if let Some(table) = self.table.take() {
            table.finish(serializer)?;
        }
        self.close_in_memory(serializer);
        Ok(())
    }

    #[inline(always)]
    fn close_in_memory(&mut self, serializer: &mut Serializer) {
        if let ColumnContent::Numbers { ty, .. } = serializer.store.columns[self.list.items].content
        {
            serializer.store.weigh(self.len * ty.size());
        }
        serializer.store.columns.close_list(self.list);
    }

    #[cold]
    fn close_stream(&mut self, serializer: &mut Serializer) -> Result<()> {
        self.end_run(serializer);
        let items = &mut serializer.store.columns[self.list.items];
        if let ColumnContent::Numbers { bytes, .. } = &mut items.content
            && let Some(stream) = self
                .stream
                .take_if(|stream| stream.array.ty.len() == self.len)
        {
            let last_block = std::mem::take(bytes);
            items.len = 0;
            return stream.finish(serializer, &last_block);
        }
        self.abandon_stream(serializer)?;
        self.close_in_memory(serializer);
        Ok(())
    }
}

impl Stream {
    fn begin(
        serializer: &mut Serializer,
        list: OpenList,
        element: ElementType,
        len: usize,
    ) -> Result<Option<Box<Self>>> {
        let Some(array) = serializer.recognizer.judge_stream(list.slot, element, len) else {
            return Ok(None);
        };
        let Some(id) = serializer.begin_early(&array)? else {
            return Ok(None);
        };
        Ok(Some(Box::new(Self { id, array })))
    }

    fn finish(self, serializer: &mut Serializer, last_block: &[u8]) -> Result<()> {
        serializer.store.sink().write(self.id, last_block)?;
        if self.array.ty.form != Form::Plain {
            serializer.recognizer.note_taken(&self.array);
        }
        serializer.finish_early(self.array, self.id);
        Ok(())
    }
}
