//! From serde to a file, in two steps.
//!
//! Every value is first pushed into in-memory columns, where a lone value is a column of one row.
//! Only large arrays bypass them: each goes at once into a dataset that has no name yet. When the
//! value is complete, [`layout`] decides what becomes a group, an attribute or a column.

mod access;
mod arrays;
mod column;
mod destination;
mod identity;
mod layout;
mod marks;
mod recognise;
mod regroup;
mod sequence;
mod serialize;
mod structs;
mod view;

pub(crate) use column::Mark;
pub(crate) use destination::Destination;
pub(crate) use layout::{Appending, Top};
pub(crate) use view::{Shown, View};

use std::collections::HashMap;

use serde::Serialize;

use self::arrays::{Collection, Plan};
use self::column::{Id, Store};
use self::recognise::Candidate;
use crate::depth::Depth;
use crate::element::ElementType;
use crate::error::{Error, Result, bail};
use crate::h5::Object;
use crate::options::{Hint, Options};

/// The serde back end. [`to_group`](crate::to_group) does these three steps for you.
///
/// ```
/// use serde::Serialize;
/// use serde_hdf5::{Serializer, hdf5};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("runs.h5");
///
/// let file = hdf5::File::create(path)?;
/// let mut serializer = Serializer::new(&file, "losses")?;
/// [0.9, 0.4].serialize(&mut serializer)?;
/// serializer.finish()?;
/// assert_eq!(file.dataset("losses")?.read_raw::<f64>()?, [0.9, 0.4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing has a name in the file until `finish` is called"]
pub struct Serializer {
    store: Store,
    /// The column that the next value goes into.
    slot: Id,
    depth: Depth,
    /// The open sequences and maps, outermost first.
    collections: Vec<Collection>,
    /// The types that are nested in themselves right now; `None` where a shared value starts.
    entered: Vec<Option<u64>>,
    /// The column for the values at each level of such nesting.
    pools: Vec<Id>,
    /// The number of each shared value, by its address.
    shared: HashMap<usize, usize>,
    hint: Hint,
    /// What is known about the array whose elements are about to arrive in this column.
    plan: Option<(Id, Plan)>,
    /// The column that the array of that plan will end up in.
    plan_slot: Id,
    /// The column whose `u16` is the bits of this type.
    half: Option<(Id, ElementType)>,
    /// An array's struct that asks to be visited again.
    again: Option<Box<Candidate>>,
    /// Whether the top value went through [`Serializer::put`], which can do that.
    top_can_revisit: bool,
    /// How many open values need their arrays in memory.
    keep_in_memory: usize,
    /// The columns may be inconsistent after an error, even if the caller ignores it.
    failed: bool,
    options: Options,
    /// Where large arrays go; without it everything stays in memory.
    file: Option<Object>,
    /// Where the value goes, if the user holds this serializer.
    pub(crate) destination: Option<Destination>,
}

impl Serializer {
    pub(crate) fn start(file: Option<Object>, options: &Options) -> Result<Self> {
        options.compression.unwrap_or_default().check()?;
        Ok(Self {
            store: Store::new(),
            slot: Store::ROOT,
            depth: options.depth(),
            collections: Vec::new(),
            entered: Vec::new(),
            pools: Vec::new(),
            shared: HashMap::new(),
            hint: Hint::default(),
            plan: None,
            plan_slot: Store::ROOT,
            half: None,
            again: None,
            top_can_revisit: false,
            keep_in_memory: 0,
            failed: false,
            options: options.clone(),
            file,
            destination: None,
        })
    }

    /// Takes in a whole value.
    pub(crate) fn of<T: ?Sized + Serialize>(value: &T, file: Option<Object>, options: &Options) -> Result<Self> {
        let mut serializer = Self::start(file, options)?;
        serializer.add(value)?;
        Ok(serializer)
    }

    /// Takes in one more row.
    pub(crate) fn add<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        self.top_can_revisit = true;
        self.put(Store::ROOT, value)
    }

    /// Everything that has been taken in.
    pub(crate) fn view(&self) -> Result<View<'_>> {
        if self.failed || !self.collections.is_empty() {
            bail!(Invalid, "serialization went on after an error");
        }
        Ok(self.store.view(Store::ROOT))
    }

    /// Lays the value out in the file.
    pub(crate) fn write(&self, top: Top<'_>) -> Result<()> {
        let view = self.view()?;
        if view.len() != 1 {
            bail!(Invalid, "a serializer takes one value, and was given {}", view.len());
        }
        layout::write(view, top, &self.options)
    }

    /// Roughly the memory that the columns take.
    pub(crate) fn bytes(&self) -> usize {
        self.store.columns.bytes()
    }

    pub(crate) fn file(&self) -> Option<&Object> {
        self.file.as_ref()
    }

    /// Pushes a value into a column.
    #[inline(always)]
    fn put<T: ?Sized + Serialize>(&mut self, slot: Id, value: &T) -> Result<()> {
        if self.shortcut(slot, value) { Ok(()) } else { self.visit(slot, value) }
    }

    #[inline]
    fn visit<T: ?Sized + Serialize>(&mut self, slot: Id, value: &T) -> Result<()> {
        self.slot = slot;
        let depth = self.depth;
        let mut result = match self.by_identity(value) {
            Some(result) => result,
            None => crate::depth::with_debug_stack(|| value.serialize(&mut *self)),
        };
        if self.again.is_some() && result.is_ok() {
            result = self.revisit(slot, depth, value);
        }
        self.depth = depth;
        result.map_err(|error| self.fail(error))
    }

    #[cold]
    #[inline(never)]
    fn revisit<T: ?Sized + Serialize>(&mut self, slot: Id, depth: Depth, value: &T) -> Result<()> {
        (self.slot, self.depth) = (slot, depth);
        value.serialize(&mut *self)?;
        if self.again.take().is_some() {
            bail!(Invalid, "an array serialized differently the second time");
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        self.failed = true;
        error
    }

    /// Pushes a value into the current column, as the content of a wrapper.
    #[inline]
    pub(crate) fn wrapped<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        self.depth = self.depth.wrapper()?;
        self.put(self.slot, value)
    }

    #[inline]
    fn enter_container(&mut self) -> Result<()> {
        self.depth = self.depth.container()?;
        Ok(())
    }
}

/// Runs `ours` if `serializer` is this crate's, and gives it back if it is another.
#[inline]
pub(crate) fn if_ours<S: serde::Serializer>(
    mut serializer: S,
    ours: impl FnOnce(&mut Serializer) -> Result<()>,
) -> Result<Result<S::Ok, S::Error>, S> {
    match crate::cast::reborrowed(&mut serializer) {
        Some(native) => Ok(crate::cast::returned(ours(native)).expect("our serializer returns our result")),
        None => Err(serializer),
    }
}

/// A part of a value that is already inside our serializer, and pushes itself.
pub(crate) struct Native<F>(pub F);

impl<F: Fn(&mut Serializer) -> Result<()>> Serialize for Native<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if_ours(serializer, &self.0).unwrap_or_else(|_| unreachable!("only our serializer is given one"))
    }
}
