//! Keeping shared values tied on their way through serde's buffer.
//!
//! Under `flatten`, and in a tagged or untagged enum, serde copies a value before it knows the type.
//! So a shared value is handed to that buffer together with a ticket, which is its number in a table of
//! this thread. `Shared` finds the ticket in the copy, and with it the other holders.
//!
//! A type that has no `Shared` there cannot take a ticket. The load is then run again, with only the
//! tickets that were redeemed.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::LazyLock;
use std::vec;

use serde::Deserialize;
use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::identity::value_type_asked_by;
use super::{Deserializer, positional};
use crate::base::depth::Depth;
use crate::base::error::{Error, Result, error, refused_newtypes};
use crate::node::{Cursor, Holder, Sharing};

/// A ticket and its value are a pair inside so many newtypes. Nothing else in a buffer is a sequence
/// inside a newtype, and each newtype of the user's around a `Shared` takes one of them off.
const SHELLS: usize = 8;

thread_local! {
    static TICKETS: RefCell<Tickets> = RefCell::default();
}

#[derive(Default)]
struct Tickets {
    issued: Vec<Ticket>,
    open_scopes: usize,
    /// In the second run of a load, which of the coming tickets the first run has redeemed.
    wanted: Option<vec::IntoIter<bool>>,
    /// How often a `Shared` has been loaded from a buffer on this thread, with a ticket or without.
    buffered_holders: u64,
}

struct Ticket {
    sharing: Sharing,
    is_redeemed: bool,
}

/// While a thread ends, its table may be gone. There are no tickets then.
fn with_tickets<T: Default>(work: impl FnOnce(&mut Tickets) -> T) -> T {
    let result = TICKETS.try_with(|tickets| work(&mut tickets.borrow_mut()));
    result.unwrap_or_default()
}

/// The tickets that are issued during its life end with it.
struct Scope {
    earlier_tickets: usize,
    earlier_refusals: u64,
}

impl Scope {
    fn open() -> Self {
        let earlier_tickets = with_tickets(|tickets| {
            tickets.open_scopes += 1;
            tickets.issued.len()
        });
        Self {
            earlier_tickets,
            earlier_refusals: refused_newtypes(),
        }
    }

    /// Whether each of its tickets has been redeemed, in the order of their issue.
    fn redemptions(&self) -> Vec<bool> {
        with_tickets(|tickets| {
            let own = tickets.issued.iter().skip(self.earlier_tickets);
            own.map(|ticket| ticket.is_redeemed).collect()
        })
    }

    fn has_seen_refusal(&self) -> bool {
        refused_newtypes() > self.earlier_refusals
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // Dropping them drops the user's values, so the table must not be borrowed then.
        let _ended = with_tickets(|tickets| {
            tickets.open_scopes -= 1;
            let kept = self.earlier_tickets.min(tickets.issued.len());
            tickets.issued.split_off(kept)
        });
    }
}

/// Sets which tickets are issued, until it is dropped.
struct Run {
    wanted_before: Option<vec::IntoIter<bool>>,
    earlier_holders: u64,
}

impl Run {
    fn start(wanted: Option<Vec<bool>>) -> Self {
        let (wanted_before, earlier_holders) = with_tickets(|tickets| {
            let before = std::mem::replace(&mut tickets.wanted, wanted.map(Vec::into_iter));
            (before, tickets.buffered_holders)
        });
        Self {
            wanted_before,
            earlier_holders,
        }
    }

    fn buffered_holders(&self) -> u64 {
        with_tickets(|tickets| tickets.buffered_holders - self.earlier_holders)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        with_tickets(|tickets| tickets.wanted = self.wanted_before.take());
    }
}

impl Deserializer {
    /// Loads a whole value.
    pub(crate) fn load<T: DeserializeOwned>(self) -> Result<T> {
        positional::with_names_as_fallback(|| self.load_with_tickets())
    }

    fn load_with_tickets<T: DeserializeOwned>(&self) -> Result<T> {
        let scope = Scope::open();
        let first_run = Run::start(None);
        let loaded = T::deserialize(self.duplicate());
        let redemptions = scope.redemptions();
        let may_be_refused =
            loaded.is_err() || scope.has_seen_refusal() || !redemptions.contains(&true);
        if !may_be_refused || !redemptions.contains(&false) {
            return loaded;
        }
        drop(loaded);

        let holders_with_tickets = first_run.buffered_holders();
        let second_run = Run::start(Some(redemptions));
        let loaded = T::deserialize(self.duplicate())?;
        // Such a holder comes after the place where the first run failed, and so has had no ticket.
        if second_run.buffered_holders() > holders_with_tickets {
            return Err(plain_holder());
        }
        Ok(loaded)
    }
}

/// Answers one of serde's requests. If nothing around it can run it again, a refused ticket is an error.
pub(super) fn within_request<T>(answer: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_outermost = with_tickets(|tickets| tickets.open_scopes == 0);
    if !is_outermost {
        return answer();
    }
    let scope = Scope::open();
    let answered = answer();
    let redemptions = scope.redemptions();
    if scope.has_seen_refusal() && redemptions.contains(&false) {
        return Err(plain_holder());
    }
    answered
}

fn plain_holder() -> Error {
    error!(
        Mismatch,
        "a shared value of the file is flattened or in a tagged enum, and its holder there is no `Shared`"
    )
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

/// The deserializer that hands a shared value to a buffer. It is `None` if it gets no ticket.
pub(super) fn issue(holder: Holder, depth: Depth) -> Result<Option<Ticketed>> {
    let (sharing, content) = holder.into_parts()?;
    let mut of_earlier_load = Vec::new();
    let ticket = with_tickets(|tickets| {
        // A caller that holds the deserializer can read its buffer after every scope has ended.
        let is_new_load = |first: &Ticket| !first.sharing.is_of_same_load(&sharing);
        if tickets.open_scopes == 0 && tickets.issued.first().is_some_and(is_new_load) {
            of_earlier_load = std::mem::take(&mut tickets.issued);
        }
        if let Some(wanted) = &mut tickets.wanted
            && wanted.next() != Some(true)
        {
            return None;
        }
        tickets.issued.push(Ticket {
            sharing,
            is_redeemed: false,
        });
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
        tickets.buffered_holders += 1;
        !tickets.issued.is_empty()
    })
}

pub(super) fn redeem(ticket: u64) -> Option<Sharing> {
    with_tickets(|tickets| {
        let ticket = tickets.issued.get_mut(usize::try_from(ticket).ok()?)?;
        ticket.is_redeemed = true;
        Some(ticket.sharing.clone())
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
