//! Sequences that arrive element by element. A long one of numbers streams through a small block.

use serde::Serialize;

use super::Serializer;
use super::arrays::Plan;
use super::column::{Id, Key, Kind, Tags};
use crate::array::crates::is_column_major;
use crate::element::ElementType;
use crate::error::Result;
use crate::format::{Form, LARGE};
use crate::h5::Writer;

pub(super) struct ListRow {
    slot: Id,
    /// The list's column, and its items'.
    list: (Id, Id),
    count: usize,
    /// The count at which to look at the items again.
    checkpoint: usize,
    stream: Option<Box<Stream>>,
    /// While streaming: the items' buffer, borrowed so that numbers of this type go straight in.
    run: (Option<ElementType>, Vec<u8>),
}

struct Stream {
    writer: Writer,
    form: Form,
    ty: ElementType,
    shape: Vec<usize>,
    sent: usize,
}

impl ListRow {
    #[inline]
    pub(super) fn open(serializer: &mut Serializer, len: Option<usize>) -> Result<Self> {
        serializer.enter_container()?;
        let slot = serializer.slot;
        let list = serializer.store.columns.open_list(slot, Key::List);
        serializer.open_collection(list.1, len, false);
        let may_stream = len.is_some_and(|len| len >= LARGE / 16) && serializer.store.columns[list.1].len == 0;
        Ok(Self {
            slot,
            list,
            count: 0,
            checkpoint: if may_stream { 1 } else { usize::MAX },
            stream: None,
            run: (None, Vec::new()),
        })
    }

    #[inline(always)]
    pub(super) fn push<T: ?Sized + Serialize>(&mut self, serializer: &mut Serializer, value: &T) -> Result<()> {
        if let (Some(streamed), run) = &mut self.run {
            match super::identity::number(value) {
                Some((ty, bytes)) if ty == *streamed && run.len() + bytes.len() <= Writer::BLOCK => {
                    run.extend_from_slice(bytes);
                    return Ok(());
                }
                _ => self.end_run(serializer),
            }
        }
        serializer.put(self.list.1, value).map_err(|error| error.within(self.count))?;
        self.count += 1;
        if self.count >= self.checkpoint { self.look(serializer) } else { Ok(()) }
    }

    #[inline(never)]
    fn end_run(&mut self, serializer: &mut Serializer) {
        let ((Some(ty), run), items) = (std::mem::take(&mut self.run), &mut serializer.store.columns[self.list.1])
        else {
            return;
        };
        let len = run.len() / ty.size();
        (self.count, items.len, items.kind) = (self.count + len - items.len, len, Kind::Numbers(ty, run));
    }

    #[cold]
    #[inline(never)]
    fn look(&mut self, serializer: &mut Serializer) -> Result<()> {
        self.checkpoint = usize::MAX;
        if self.count == 1 {
            self.start_stream(serializer)?;
        }
        let Some(stream) = &mut self.stream else { return Ok(()) };
        let items = &mut serializer.store.columns[self.list.1];
        match &mut items.kind {
            Kind::Numbers(ty, bytes) if self.count <= stream.shape.iter().product::<usize>() => {
                // One element stays, or a value of another type would find the column free to take.
                let len = bytes.len() - ty.size();
                stream.writer.write(&bytes[..len])?;
                bytes.drain(..len);
                (stream.sent, items.len, self.checkpoint) = (self.count - 1, 1, self.count + Writer::BLOCK / ty.size());
                bytes.reserve_exact(Writer::BLOCK);
                self.run = (Some(*ty), std::mem::take(bytes));
                Ok(())
            }
            _ => self.take_back(serializer),
        }
    }

    fn start_stream(&mut self, serializer: &mut Serializer) -> Result<()> {
        let Kind::Numbers(ty, _) = serializer.store.columns[self.list.1].kind else { return Ok(()) };
        // The sequence itself has no say in where its own elements go.
        let own = serializer.collections.pop().expect("this sequence is open");
        let len = own.len.unwrap_or(0);
        let (slot, form, shape) = match serializer.plan.take_if(|(planned, _)| *planned == self.slot) {
            None => (self.slot, Form::Plain, vec![len]),
            Some((_, Plan::Known(header)))
                if !is_column_major(header.form)
                    && header.ty.is_none()
                    && header.fits(ty, len.saturating_mul(ty.size())).is_some() =>
            {
                (serializer.plan_slot, header.form, header.shape)
            }
            Some(_) => (self.slot, Form::Plain, Vec::new()),
        };
        let writer = serializer.spill(slot, form, ty, &shape);
        serializer.collections.push(own);
        self.stream = writer?.map(|writer| Box::new(Stream { writer, form, ty, shape, sent: 0 }));
        Ok(())
    }

    /// The sequence is not what it seemed: what was sent goes back in front of the items.
    fn take_back(&mut self, serializer: &mut Serializer) -> Result<()> {
        let Some(stream) = self.stream.take() else { return Ok(()) };
        let (columns, sent) = (&mut serializer.store.columns, stream.sent);
        let mut numbers = self.list.1;
        if let Kind::Mixed(tags, parts) = &mut columns[numbers].kind {
            *tags = Tags::new(std::iter::repeat_n(0, sent).chain(tags.codes.iter().copied()).collect());
            numbers = parts[0];
            columns[self.list.1].len += sent;
        }
        columns[numbers].len += sent;
        let earlier = stream.writer.take_back()?;
        super::column::inside!(columns[numbers], Kind::Numbers(_, bytes) => drop(bytes.splice(..0, earlier)));
        Ok(())
    }

    #[inline]
    pub(super) fn close(mut self, serializer: &mut Serializer) -> Result<()> {
        serializer.collections.pop();
        if self.run.0.is_some() {
            self.end_run(serializer);
        }
        if self.stream.is_some() && self.finish_stream(serializer)? {
            return Ok(());
        }
        if let Kind::Numbers(ty, _) = serializer.store.columns[self.list.1].kind {
            serializer.weigh(self.count * ty.size());
        }
        serializer.store.columns.close_list(self.slot, self.list);
        Ok(())
    }

    #[cold]
    fn finish_stream(&mut self, serializer: &mut Serializer) -> Result<bool> {
        let items = &mut serializer.store.columns[self.list.1];
        let complete = self.stream.take_if(|stream| {
            matches!(items.kind, Kind::Numbers(..)) && self.count == stream.shape.iter().product::<usize>()
        });
        let (Some(mut stream), Kind::Numbers(_, bytes)) = (complete, &mut items.kind) else {
            return self.take_back(serializer).map(|()| false);
        };
        stream.writer.write(&std::mem::take(bytes))?;
        items.len = 0;
        if stream.form != Form::Plain {
            serializer.plan = Some((self.slot, Plan::Done));
        }
        serializer.push_stored(self.slot, stream.form, stream.ty, &stream.shape, stream.writer).map(|()| true)
    }
}
