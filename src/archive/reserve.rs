//! Holding a read in pieces to the limit as a whole, before any of it is read.
//!
//! Each piece is limited by itself, and a file of one kilobyte can declare a petabyte of pieces. So
//! the sizes are added up first, at the prices that a load would pay for the same data. Where that is
//! in doubt the lower price is taken, so that whatever loads is also let through here.

use super::{Entry, EntryKind};
use crate::base::error::{Error, Result};
use crate::base::limits::{self, MAX_TUPLE_LEN, ROW_COST};
use crate::format::GroupKind;
use crate::format::names::{self, Beside};
use crate::format::text_attribute;
use crate::parse::{Cells, Dataset, Type};

impl Entry<'_> {
    /// Counts all that the value declares as [`Entry::reserve`] does, and returns those bytes.
    ///
    /// Call it before you walk through a stranger's file. It accepts whatever a load accepts.
    ///
    /// ```
    /// use std::io::Cursor;
    ///
    /// use serde_hdf5::{ErrorKind, Options};
    ///
    /// let bytes = serde_hdf5::to_vec(&vec![0.5f32; 1000])?;
    /// let archive = Options::new().max_bytes(6000).open_reader(Cursor::new(bytes))?;
    /// let weights = archive.entry("")?;
    /// assert_eq!(weights.reserve_all()?, 4000);
    /// assert_eq!(weights.reserve_part(&[500])?, 2000);
    /// assert_eq!(weights.reserve(1).unwrap_err().kind(), ErrorKind::Limit);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// Shapes are counted first, which reads no data. Rows are visited only where they can hold more
    /// than the shapes of their columns say.
    ///
    /// # Errors
    /// [`Limit`](crate::ErrorKind::Limit) if the value passes
    /// [`Options::max_bytes`](crate::Options::max_bytes) or
    /// [`Options::max_objects`](crate::Options::max_objects). Any other fault is left for the read
    /// to meet.
    pub fn reserve_all(&self) -> Result<u64> {
        self.separately(|| Reservation::of(self))
    }

    /// Counts a box of this shape out of an array or a sequence in the same way.
    ///
    /// What its elements hold is not counted, unless they are numbers. [`Entry::reserve_all`] does
    /// that for each.
    ///
    /// # Errors
    /// [`Limit`](crate::ErrorKind::Limit) if the count would pass the limit.
    pub fn reserve_part(&self, shape: &[usize]) -> Result<u64> {
        let price = match self.element_type() {
            Some(element_type) => element_type.size(),
            None => ROW_COST,
        };
        let cost = limits::walk_cost(shape, price);
        self.reserve(cost)?;
        Ok(cost)
    }

    /// Runs a walk below it, whose objects do not count against the next walk. What it reserves does.
    pub(crate) fn separately<T>(&self, walk: impl FnOnce() -> Result<T>) -> Result<T> {
        // Each error has its path already, so it is kept from `read`, which would add this entry's.
        self.read(|| Ok(walk()))?
    }
}

/// The running total of what a value declares.
#[derive(Default)]
struct Reservation<'a> {
    bytes: u64,
    /// They are visited only after every shape has been accepted, which keeps a refusal quick.
    postponed: Vec<PostponedRows<'a>>,
}

/// Where a value stands, which decides what is left to pay for it.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It is a dataset, a group, an attribute, or the very value that is being reserved.
    Object,
    /// It is inside a row whose numbers have not been counted.
    UnpaidRow,
    /// It is inside a row whose numbers have been counted with their columns.
    PaidRow,
    /// It is an element of a dataset. Opening it has charged the budget for all that it holds.
    DatasetElement,
}

type MemberEntries<'a> = Box<dyn Iterator<Item = Result<Entry<'a>>> + 'a>;

struct PostponedRows<'a> {
    rows: MemberEntries<'a>,
    standing: Standing,
}

/// Whether the shapes of a table's columns say all about the size of its rows.
#[derive(Clone, Copy, PartialEq)]
enum RowSize {
    Known,
    /// The rows hold references or arrays of any shape, and must be visited.
    Hidden,
}

impl<'a> Reservation<'a> {
    fn of(value: &Entry<'a>) -> Result<u64> {
        let mut reservation = Self::default();
        let counted = reservation.count(value, Standing::Object);
        counted.or_else(only_refusal)?;
        while let Some(PostponedRows { rows, standing }) = reservation.postponed.pop() {
            let counted = reservation.count_rows(rows, standing);
            counted.or_else(only_refusal)?;
        }
        Ok(reservation.bytes)
    }

    fn charge(&mut self, entry: &Entry<'_>, cost: u64) -> Result<()> {
        entry.reserve(cost)?;
        self.bytes = self.bytes.saturating_add(cost);
        Ok(())
    }

    fn count(&mut self, entry: &Entry<'a>, mut standing: Standing) -> Result<()> {
        if let (Some(object), Some(id)) = (entry.object(), entry.object_id()) {
            // A load reads a `Shared` value once, and any other object again for each link to it.
            if has_marker(entry, names::SHARED) && !object.budget().is_first_holder_of(id) {
                return Ok(());
            }
            standing = Standing::Object;
        }
        self.count_content(entry, standing)?;
        for attribute in entry.attributes()? {
            self.count(&attribute, standing)?;
        }
        Ok(())
    }

    fn count_content(&mut self, entry: &Entry<'a>, standing: Standing) -> Result<()> {
        if standing == Standing::DatasetElement {
            // Only the further axes of the dataset are left to open.
            if entry.kind() == EntryKind::Sequence && entry.shape().is_some() {
                return self.count_rows(entry.members()?, standing);
            }
            return Ok(());
        }
        match entry.kind() {
            EntryKind::Number if standing == Standing::PaidRow => Ok(()),
            EntryKind::Array | EntryKind::Bytes if standing == Standing::PaidRow => {
                self.count_empty_rows(entry)
            }
            EntryKind::Number | EntryKind::Array | EntryKind::Bytes => self.count_array(entry),
            EntryKind::Sequence | EntryKind::Struct if entry.is_columns() => {
                self.count_table(entry)
            }
            EntryKind::Sequence => self.count_sequence(entry, standing),
            EntryKind::Map => self.count_map(entry, standing),
            EntryKind::Struct | EntryKind::SparseMatrix => self.count_members(entry, standing),
            EntryKind::SparseVector => {
                if let Some(raw) = entry.raw()? {
                    self.count_columns(&raw)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Counts a number or an array of numbers.
    fn count_array(&mut self, array: &Entry<'_>) -> Result<()> {
        let (Some(shape), Some(element_type)) = (array.shape(), array.element_type()) else {
            return Ok(());
        };
        self.charge(array, limits::walk_cost(&shape, element_type.size()))?;
        let Some(storage) = array.storage() else {
            return Ok(());
        };
        // Chunks are no data, so they stay out of the total.
        let chunk = storage.chunk_shape.as_deref();
        array.reserve(limits::chunks_cost(&storage.shape, chunk))
    }

    /// Counts an array in a row only if it has no elements, since then no column has paid for it.
    fn count_empty_rows(&mut self, array: &Entry<'_>) -> Result<()> {
        match array.shape() {
            Some(shape) => self.charge(array, limits::walk_cost(&shape, 0)),
            None => Ok(()),
        }
    }

    /// Counts a sequence or a tree that is stored as columns.
    fn count_table(&mut self, table: &Entry<'a>) -> Result<()> {
        let rows = table.members()?;
        self.charge(table, limits::rows_cost(rows.len()))?;
        if let Some(raw) = table.raw()?
            && self.count_columns(&raw)? == RowSize::Hidden
        {
            self.postpone(rows, Standing::PaidRow);
        }
        Ok(())
    }

    /// Counts the datasets at or below an entry that shows the file as plain HDF5.
    fn count_columns(&mut self, raw: &Entry<'_>) -> Result<RowSize> {
        if let Some(dataset) = raw.dataset() {
            return self.count_column(raw, dataset);
        }
        let mut row_size = RowSize::Known;
        let mut has_numbers = false;
        for member in raw.members()? {
            let member = member?;
            // Objects that rows refer to are counted when those rows are visited.
            let holds_targets = member.name().starts_with(&Beside::Referenced.of(""));
            if member.object_id().is_none() || holds_targets {
                continue;
            }
            has_numbers |= member.element_type().is_some() && member.name() != names::OFFSETS;
            // An array without elements can have any number of empty rows.
            let holds_shapes = member.name() == names::SHAPE && has_marker(raw, names::FORM);
            if self.count_columns(&member)? == RowSize::Hidden || holds_shapes {
                row_size = RowSize::Hidden;
            }
        }
        if !has_numbers {
            self.count_items(raw)?;
        }
        Ok(row_size)
    }

    fn count_column(&mut self, raw: &Entry<'_>, dataset: &Dataset) -> Result<RowSize> {
        if raw.element_type().is_some() {
            self.count_array(raw)?;
            return Ok(RowSize::Known);
        }
        // The size of such an element is not known here, and is at least one byte.
        self.charge(raw, limits::walk_cost(&dataset.extent.shape, 1))?;
        if is_stored_in_full(raw) {
            return Ok(RowSize::Known);
        }
        match dataset.datatype.ty() {
            Type::Text | Type::FixedText(_) | Type::Labels(..)
                if dataset.extent.shape.len() == 1 =>
            {
                count_strings(raw, dataset)?;
                Ok(RowSize::Known)
            }
            _ => Ok(RowSize::Hidden),
        }
    }

    /// Counts the items of a column of lists or maps, which need not be stored at all.
    fn count_items(&mut self, raw: &Entry<'_>) -> Result<()> {
        let Some(group) = raw.object() else {
            return Ok(());
        };
        let kind = text_attribute(group, names::KIND)?;
        let Some(GroupKind::List | GroupKind::Map) = kind.as_deref().and_then(GroupKind::named)
        else {
            return Ok(());
        };
        let offsets = raw.entry(names::OFFSETS)?;
        let lists = offsets.len().unwrap_or(0).saturating_sub(1);
        let items: usize = offsets.entry(&lists.to_string())?.get()?;
        let paid_items = items.saturating_sub(lists.saturating_mul(MAX_TUPLE_LEN));
        self.charge(raw, limits::rows_cost(paid_items))
    }

    fn count_sequence(&mut self, sequence: &Entry<'a>, standing: Standing) -> Result<()> {
        if let Some(shape) = sequence.shape() {
            return self.count_array_of_others(sequence, &shape, standing);
        }
        let len = sequence.len().unwrap_or(0);
        if len > MAX_TUPLE_LEN {
            self.charge(sequence, limits::rows_cost(len))?;
        }
        self.count_members(sequence, standing)
    }

    /// Counts an array of strings, compounds or anything else but numbers.
    ///
    /// The budget is charged for the stored bytes of such elements as they are visited, however wide.
    fn count_array_of_others(
        &mut self,
        array: &Entry<'a>,
        shape: &[usize],
        standing: Standing,
    ) -> Result<()> {
        if standing != Standing::Object {
            self.count_empty_rows(array)?;
            return self.count_rows(array.members()?, Standing::PaidRow);
        }
        self.charge(array, limits::walk_cost(shape, ROW_COST))?;
        if array.storage().is_none() || has_marker(array, names::FORM) {
            self.postpone(array.members()?, Standing::PaidRow);
        } else if !is_stored_in_full(array) {
            self.postpone(array.members()?, Standing::DatasetElement);
        }
        Ok(())
    }

    /// Listing a map charges the budget for its keys and values, unless they are numbers.
    fn count_map(&mut self, map: &Entry<'a>, standing: Standing) -> Result<()> {
        let entries = map.members()?;
        if standing != Standing::Object {
            return self.count_rows(entries, standing);
        }
        // Each key takes at least one byte.
        self.charge(map, entries.len() as u64)?;
        self.postpone(entries, Standing::UnpaidRow);
        Ok(())
    }

    fn count_members(&mut self, parent: &Entry<'a>, standing: Standing) -> Result<()> {
        let members = parent.members()?;
        if parent.object_id().is_none() {
            return self.count_rows(members, standing);
        }
        // One member of a group that cannot be read says nothing about the others.
        for member in members {
            let counted = member.and_then(|member| self.count(&member, Standing::Object));
            counted.or_else(only_refusal)?;
        }
        Ok(())
    }

    /// It stops at the first error, which millions of further rows would only repeat.
    fn count_rows(
        &mut self,
        rows: impl Iterator<Item = Result<Entry<'a>>>,
        standing: Standing,
    ) -> Result<()> {
        for row in rows {
            self.count(&row?, standing)?;
        }
        Ok(())
    }

    fn postpone(&mut self, rows: impl Iterator<Item = Result<Entry<'a>>> + 'a, standing: Standing) {
        let rows = Box::new(rows);
        self.postponed.push(PostponedRows { rows, standing });
    }
}

/// Counts a column of strings. Any number of them may lead to the same text, so they must be read.
fn count_strings(raw: &Entry<'_>, dataset: &Dataset) -> Result<()> {
    const STRINGS_AT_ONCE: usize = 4096;

    let stored_bytes = dataset.data_bytes();
    let len = dataset.extent.len();
    // One byte of each has been charged.
    raw.reserve(stored_bytes - len as u64)?;
    if !dataset.datatype.is_variable() {
        return Ok(());
    }
    for start in (0..len).step_by(STRINGS_AT_ONCE) {
        let block = start..len.min(start + STRINGS_AT_ONCE);
        if let Cells::Text(strings, _) = raw.read(|| dataset.cells(block))? {
            raw.reserve(strings.joined(0..strings.len()).len() as u64)?;
        }
    }
    Ok(())
}

/// Passes on a refusal, and drops any other error.
fn only_refusal(error: Error) -> Result<()> {
    if limits::is_refusal(&error) {
        return Err(error);
    }
    Ok(())
}

fn has_marker(entry: &Entry<'_>, marker: &str) -> bool {
    match entry.object() {
        Some(object) => object.has_attribute(marker).unwrap_or(false),
        None => false,
    }
}

/// Whether the file holds every element of a dataset in full, so that none can be a surprise.
fn is_stored_in_full(dataset: &Entry<'_>) -> bool {
    let Some(storage) = dataset.storage() else {
        return false;
    };
    // With a form, the elements may stand for other objects.
    storage.chunk_shape.is_none() && storage.stored_bytes > 0 && !has_marker(dataset, names::FORM)
}
