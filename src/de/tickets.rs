//! Keeping shared values tied on their way through serde's buffer.
//!
//! Under `flatten`, and in a tagged or untagged enum, serde copies a value before it knows the type.
//! So a shared value is handed to that buffer together with a ticket, which is its number in a table of
//! this thread. `Shared` finds the ticket in the copy, and with it the other holders.
//!
//! A type that has no `Shared` there cannot take a ticket. If a load redeems none, it is run again
//! without them.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::Deserializer;
use super::identity::value_type_asked_by;
use crate::base::depth::Depth;
use crate::base::error::{Error, Result};
use crate::node::{Cursor, Holder, Sharing};

/// A ticket and its value are a pair inside so many newtypes. Nothing else in a buffer is a sequence
/// inside a newtype, and each newtype of the user's around a `Shared` takes one of them off.
const SHELLS: usize = 8;

thread_local! {
    static TICKETS: RefCell<Tickets> = RefCell::default();
}

#[derive(Default)]
struct Tickets {
    issued: Vec<Sharing>,
    open_scopes: usize,
    are_withheld: bool,
    tally: Tally,
}

/// What has happened on this thread so far.
#[derive(Clone, Copy, Default)]
struct Tally {
    issued: u64,
    redeemed: u64,
    /// How often a `Shared` has been loaded from a buffer, with a ticket or without.
    buffered_holders: u64,
}

/// While a thread ends, its table may be gone. There are no tickets then.
fn with_tickets<T: Default>(work: impl FnOnce(&mut Tickets) -> T) -> T {
    let result = TICKETS.try_with(|tickets| work(&mut tickets.borrow_mut()));
    result.unwrap_or_default()
}

/// The tickets that are issued during its life end with it.
pub(super) struct Scope {
    earlier_tickets: usize,
    were_withheld: bool,
}

impl Scope {
    pub(super) fn open() -> Self {
        let (earlier_tickets, were_withheld) = with_tickets(|tickets| {
            tickets.open_scopes += 1;
            (tickets.issued.len(), tickets.are_withheld)
        });
        Self {
            earlier_tickets,
            were_withheld,
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // Dropping them drops the user's values, so the table must not be borrowed then.
        let _ended = with_tickets(|tickets| {
            tickets.open_scopes -= 1;
            tickets.are_withheld = self.were_withheld;
            let kept = self.earlier_tickets.min(tickets.issued.len());
            tickets.issued.split_off(kept)
        });
    }
}

impl Deserializer {
    /// Loads a whole value.
    pub(crate) fn load<T: DeserializeOwned>(self) -> Result<T> {
        let _scope = Scope::open();
        let tally = || with_tickets(|tickets| tickets.tally);
        let before = tally();
        let loaded = T::deserialize(self.duplicate());
        let after = tally();
        if after.issued == before.issued || after.redeemed > before.redeemed {
            return loaded;
        }

        let refusal = loaded.err();
        with_tickets(|tickets| tickets.are_withheld = true);
        let copied = T::deserialize(self)?;
        match refusal {
            Some(error) if tally().buffered_holders > after.buffered_holders => Err(error.noting(
                "where serde buffers them, the shared values of a file load only if all or none of \
                 their holders are `Shared`",
            )),
            _ => Ok(copied),
        }
    }
}

/// Whether a visitor fills serde's buffer, or may do so behind erased-serde.
pub(super) fn is_for_buffer<'de, V: Visitor<'de>>() -> bool {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Buffering {
        Anything(()),
    }
    static BUFFERS: LazyLock<[Option<TypeId>; 2]> = LazyLock::new(|| {
        let buffer = value_type_asked_by(|probe| drop(Buffering::deserialize(probe)));
        let erased = value_type_asked_by(|probe| {
            let mut erased = <dyn erased_serde::Deserializer>::erase(probe);
            drop(erased_serde::deserialize::<()>(&mut erased));
        });
        [buffer, erased]
    });
    BUFFERS.contains(&Some(typeid::of::<V::Value>()))
}

/// The deserializer that hands a shared value to a buffer. It is `None` while tickets are withheld.
pub(super) fn issue(holder: Holder, depth: Depth) -> Result<Option<Ticketed>> {
    let (sharing, content) = holder.into_parts()?;
    let mut of_earlier_load = Vec::new();
    let ticket = with_tickets(|tickets| {
        // A caller that holds the deserializer can read its buffer after every scope has ended.
        let is_new_load = |first: &Sharing| !first.is_of_same_load(&sharing);
        if tickets.open_scopes == 0 && tickets.issued.first().is_some_and(is_new_load) {
            of_earlier_load = std::mem::take(&mut tickets.issued);
        }
        if tickets.are_withheld {
            return None;
        }
        tickets.tally.issued += 1;
        tickets.issued.push(sharing);
        Some(tickets.issued.len() as u64 - 1)
    });
    let depth = depth.wrapper()?;
    Ok(ticket.map(|ticket| Ticketed {
        part: Part::Shell(SHELLS),
        ticket,
        content,
        depth,
    }))
}

/// Notes that a `Shared` is loaded from a buffer, and tells whether that may hold a ticket.
pub(super) fn meet_buffered_holder() -> bool {
    with_tickets(|tickets| {
        tickets.tally.buffered_holders += 1;
        !tickets.issued.is_empty()
    })
}

pub(super) fn redeem(ticket: u64) -> Option<Sharing> {
    with_tickets(|tickets| {
        tickets.tally.redeemed += 1;
        tickets.issued.get(usize::try_from(ticket).ok()?).cloned()
    })
}

/// One part of what a buffer gets for a shared value.
#[derive(Clone)]
pub(super) struct Ticketed {
    part: Part,
    ticket: u64,
    content: Cursor,
    depth: Depth,
}

#[derive(Clone, Copy)]
enum Part {
    /// So many newtypes around the pair.
    Shell(usize),
    Ticket,
    Content,
}

impl Ticketed {
    fn with(&self, part: Part) -> Self {
        Self {
            part,
            ..self.clone()
        }
    }
}

impl IntoDeserializer<'_, Error> for Ticketed {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Ticketed {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.part {
            Part::Shell(0) => {
                let pair = [Part::Ticket, Part::Content].map(|part| self.with(part));
                visitor.visit_seq(SeqDeserializer::new(pair.into_iter()))
            }
            Part::Shell(shells) => visitor.visit_newtype_struct(self.with(Part::Shell(shells - 1))),
            Part::Ticket => visitor.visit_u64(self.ticket),
            Part::Content => super::any::visit(self.content, self.depth, visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier
        ignored_any
    }
}
