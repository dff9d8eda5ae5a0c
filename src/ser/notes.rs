//! Telling our serializer about a value through another that wraps it, such as typetag's.
//!
//! A wrapper hides our type, and passes on only serde's calls, perhaps from a buffer and later. So the
//! value is put into a newtype whose name is the number of a note, and the note is kept in a table of
//! this thread. A wrapper may also drop the newtype, as `flatten` does. The save then fails if that
//! has untied a shared value.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::Serialize;

use super::Serializer;
use crate::base::cast;
use crate::base::error::{Error, Result, bail};
use crate::options::Hint;

const NAME_PREFIX: &str = "$serde_hdf5::Note";

thread_local! {
    static NOTES: RefCell<Weak<Notes>> = const { RefCell::new(Weak::new()) };
}

/// The notes of this thread. Each serializer keeps them, and they go with the last one.
#[derive(Default)]
pub(super) struct Notes {
    table: RefCell<Table>,
    /// Whether a buffer is taking a shared value's content again. Only one copy of that is ever pushed,
    /// so the holders inside it are counted once.
    is_in_repeat: Cell<bool>,
}

#[derive(Default)]
struct Table {
    notes: Vec<Note>,
    /// The number of the note for each shared value, by its address and whether it must arrive.
    holders: HashMap<(usize, bool), usize>,
    hints: Vec<(Hint, usize)>,
    /// The addresses of the shared values that have been met, with or without a note.
    met: HashSet<usize>,
}

enum Note {
    Hint(Hint),
    Holder(HolderNote),
}

struct HolderNote {
    address: usize,
    /// It keeps any other value from taking the address.
    handle: Rc<dyn Any>,
    /// How many holders have been sent, and have not arrived.
    under_way: usize,
}

impl Notes {
    pub(super) fn of_this_thread() -> Rc<Self> {
        Self::in_use().unwrap_or_else(|| {
            let notes = Rc::default();
            // While a thread ends, no note is sent.
            let _ = NOTES.try_with(|current| current.replace(Rc::downgrade(&notes)));
            notes
        })
    }

    fn in_use() -> Option<Rc<Self>> {
        NOTES.try_with(|notes| notes.borrow().upgrade()).ok()?
    }

    /// The notes, if `S` may lead to a serializer of ours. A wrapper passes its errors on.
    fn behind<S: serde::Serializer>() -> Option<Rc<Self>> {
        let notes = Self::in_use()?;
        (cast::same::<S::Error, Error>() || typeid::of::<S::Error>() == ERASED.error)
            .then_some(notes)
    }

    /// Tells whether this is the first time that the shared value is met.
    pub(super) fn meet(&self, address: usize) -> bool {
        self.table.borrow_mut().met.insert(address)
    }

    /// Fails if a holder has not arrived, of a value that has others. `arrived` counts those that have.
    pub(super) fn check_none_is_untied(&self, arrived: impl Fn(usize) -> usize) -> Result<()> {
        for note in &self.table.borrow().notes {
            if let Note::Holder(holder) = note
                && holder.under_way > 0
                && holder.under_way + arrived(holder.address) > 1
            {
                bail!(
                    Unsupported,
                    "a `Shared` value would come untied, because a holder of it is flattened or is all \
                     that a tagged variant holds; make that holder a field"
                );
            }
        }
        Ok(())
    }
}

impl Table {
    fn add(&mut self, note: Note) -> usize {
        self.notes.push(note);
        self.notes.len() - 1
    }

    fn hint(&mut self, hint: Hint) -> usize {
        if let Some(&(_, number)) = self.hints.iter().find(|(known, _)| *known == hint) {
            return number;
        }
        let number = self.add(Note::Hint(hint));
        self.hints.push((hint, number));
        number
    }

    fn holder(
        &mut self,
        address: usize,
        must_arrive: bool,
        handle: impl FnOnce() -> Rc<dyn Any>,
    ) -> usize {
        let number = match self.holders.get(&(address, must_arrive)) {
            Some(&number) => number,
            None => self.add(Note::Holder(HolderNote {
                address,
                handle: handle(),
                under_way: 0,
            })),
        };
        self.holders.insert((address, must_arrive), number);
        number
    }
}

/// The types that erased-serde shows to a value. That crate does not name them.
#[derive(Clone, Copy)]
struct ErasedTypes {
    serializer: TypeId,
    error: TypeId,
}

static ERASED: LazyLock<ErasedTypes> = LazyLock::new(|| {
    struct Probe(Cell<Option<ErasedTypes>>);
    impl Serialize for Probe {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.set(Some(ErasedTypes {
                serializer: typeid::of::<S>(),
                error: typeid::of::<S::Error>(),
            }));
            serializer.serialize_str("")
        }
    }
    // serde makes a formatter a serializer, which is enough to run the probe.
    impl fmt::Display for Probe {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            erased_serde::serialize(self, formatter)
        }
    }
    let probe = Probe(Cell::new(None));
    drop(probe.to_string());
    probe.0.get().expect("displaying it serializes it")
});

/// Serializes a field under its hint, with any serializer but ours.
pub(crate) fn send_hinted<T: ?Sized + Serialize, S: serde::Serializer>(
    hint: Hint,
    value: &T,
    wrapper: S,
) -> Result<S::Ok, S::Error> {
    let Some(notes) = Notes::behind::<S>() else {
        return value.serialize(wrapper);
    };
    let number = notes.table.borrow_mut().hint(hint);
    wrapper.serialize_newtype_struct(name_of(number), value)
}

/// The same for one holder of the shared value that is allocated at `address`.
pub(crate) fn send_shared<T: ?Sized + Serialize, S: serde::Serializer>(
    address: usize,
    handle: impl FnOnce() -> Rc<dyn Any>,
    content: &T,
    wrapper: S,
) -> Result<S::Ok, S::Error> {
    let Some(notes) = Notes::behind::<S>() else {
        return content.serialize(wrapper);
    };
    let was_in_repeat = notes.is_in_repeat.get();
    // erased-serde itself passes every note on, but it may lead to another format.
    let must_arrive = typeid::of::<S>() != ERASED.serializer;
    let mut table = notes.table.borrow_mut();
    let number = table.holder(address, must_arrive, handle);
    if must_arrive
        && !was_in_repeat
        && let Note::Holder(holder) = &mut table.notes[number]
    {
        holder.under_way += 1;
    }
    drop(table);

    notes
        .is_in_repeat
        .set(!notes.meet(address) || was_in_repeat);
    let outcome = wrapper.serialize_newtype_struct(name_of(number), content);
    notes.is_in_repeat.set(was_in_repeat);
    outcome
}

/// serde wants a name that lives for ever. They are used again by later saves, so there are few.
fn name_of(number: usize) -> &'static str {
    static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    for next in names.len()..=number {
        names.push(format!("{NAME_PREFIX}{next}").leak());
    }
    names[number]
}

/// The number of the note that a newtype's name stands for, if it is such a name.
#[inline(always)]
pub(super) fn number_in(name: &str) -> Option<usize> {
    name.strip_prefix(NAME_PREFIX)?.parse().ok()
}

impl Serializer {
    /// Pushes a value as its note says.
    pub(super) fn noted<T: ?Sized + Serialize>(&mut self, number: usize, value: &T) -> Result<()> {
        let notes = self.notes.clone();
        let mut table = notes.table.borrow_mut();
        match table.notes.get_mut(number) {
            Some(&mut Note::Hint(hint)) => {
                drop(table);
                self.hinted(hint, value)
            }
            Some(Note::Holder(holder)) => {
                holder.under_way = holder.under_way.saturating_sub(1);
                let (address, handle) = (holder.address, holder.handle.clone());
                drop(table);
                self.shared(address, || Box::new(handle), |ours| ours.wrapped(value))
            }
            None => {
                drop(table);
                self.wrapped(value)
            }
        }
    }
}
