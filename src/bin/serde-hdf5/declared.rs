//! Refusing a file that declares more data than `--max-bytes` allows, before any of it is read.
//!
//! The commands read in pieces, and the library limits only each piece. A file of one kilobyte can
//! declare a petabyte of pieces. So each command first adds up the sizes, at the prices that a load
//! would pay for the same data.

use std::collections::HashMap;

use serde_hdf5::{Archive, Entry, EntryKind, Error, ErrorKind, Result};

use crate::slice::Axis;

/// What a load pays for each element of a sequence, unless the element is a number.
const ELEMENT_COST: u64 = 16;
/// What a load pays for each chunk that it visits.
const CHUNK_COST: u64 = 4096;
/// A sequence in a row that is no longer than this may be a tuple, whose members a load gets free.
const MAX_TUPLE_LEN: usize = 32;

/// Fails if the value at `path` is too large, and otherwise returns the bytes that it declares.
///
/// Any other error is left for the command to meet and to report in its own way.
pub fn check(archive: &Archive, path: &str) -> Result<u64> {
    // An entry of its own keeps this walk from using up the command's limit on objects.
    let entry = archive.entry(path)?;
    let mut tally = SizeTally::default();
    tally.add(&entry)?;
    tally.finish()
}

/// The same for the part of the value that a slice selects.
pub fn check_slice(archive: &Archive, path: &str, axes: &[Axis]) -> Result<()> {
    let entry = archive.entry(path)?;
    let mut tally = SizeTally::default();
    only_refusals(tally.count_selection(&entry, axes))?;
    tally.finish()?;
    Ok(())
}

/// Counts the members of a collection that are about to be visited one by one.
pub fn reserve_elements(collection: &Entry<'_>, len: usize) -> Result<()> {
    collection.reserve((len as u64).saturating_mul(ELEMENT_COST))
}

/// Whether an error refuses the size of the file as a whole, so that going on would be pointless.
pub fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Limit
        && matches!(
            error.remedy(),
            Some("Options::max_bytes" | "Options::max_objects")
        )
}

/// Passes on a refusal, and drops any other error.
fn only_refusals(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if is_refusal(&error) => Err(error),
        _ => Ok(()),
    }
}

/// The running total of what some values declare.
///
/// Shapes are counted first, because that reads no data. Rows are visited only after every shape
/// has been accepted, and only where they can hold more than the shapes say.
#[derive(Default)]
pub struct SizeTally<'a> {
    bytes: u64,
    objects: HashMap<u128, Sighting>,
    postponed: Vec<PostponedRows<'a>>,
}

/// What is known about an object that has been counted before.
#[derive(Clone, Copy, PartialEq)]
enum Sighting {
    Once,
    /// A load reads a `Shared` value once, however many holders it has.
    Shared,
    /// A load reads any other object again for each link to it.
    Linked,
}

/// Where a value stands, which decides what is left to pay for it.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It is a dataset, a group or an attribute.
    Object,
    /// It is inside a row whose numbers have not been counted.
    UnpaidRow,
    /// It is inside a row whose numbers have been counted with their columns.
    PaidRow,
    /// It is an element of a dataset. Opening it has made the library count all that it holds.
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
    /// The rows hold strings, lists or references, and must be visited.
    Hidden,
}

impl<'a> SizeTally<'a> {
    /// Counts a value. It fails only with a refusal.
    pub fn add(&mut self, entry: &Entry<'a>) -> Result<()> {
        only_refusals(self.count(entry, Standing::Object))
    }

    /// Visits the rows that were postponed, and returns the total. It fails only with a refusal.
    pub fn finish(mut self) -> Result<u64> {
        while let Some(PostponedRows { rows, standing }) = self.postponed.pop() {
            only_refusals(self.count_rows(rows, standing))?;
        }
        Ok(self.bytes)
    }

    fn charge(&mut self, entry: &Entry<'_>, count: u64, price: u64) -> Result<()> {
        let bytes = count.saturating_mul(price);
        entry.reserve(bytes)?;
        self.bytes = self.bytes.saturating_add(bytes);
        Ok(())
    }

    fn count(&mut self, entry: &Entry<'a>, mut standing: Standing) -> Result<()> {
        if let Some(id) = entry.object_id() {
            if self.sighting(id, entry) == Sighting::Shared {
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

    fn sighting(&mut self, id: u128, entry: &Entry<'_>) -> Sighting {
        let sighting = match self.objects.get(&id) {
            None => Sighting::Once,
            Some(Sighting::Once) if has_marker(entry, "$shared") => Sighting::Shared,
            Some(Sighting::Once) => Sighting::Linked,
            Some(&known) => known,
        };
        self.objects.insert(id, sighting);
        sighting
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
        self.count_numbers(array, &shape, element_type.size())?;
        let Some(chunk_shape) = array.storage().and_then(|storage| storage.chunk_shape) else {
            return Ok(());
        };
        let mut chunks = 1u64;
        for (len, chunk_len) in shape.iter().zip(chunk_shape) {
            chunks = chunks.saturating_mul(len.div_ceil(chunk_len.max(1)) as u64);
        }
        // Chunks are no data, so they stay out of the total that a progress bar shows.
        array.reserve(chunks.saturating_mul(CHUNK_COST))
    }

    fn count_numbers(&mut self, array: &Entry<'_>, shape: &[usize], size: usize) -> Result<()> {
        // An array of shape [n, 0] holds no numbers, but still has n empty rows to print.
        let price = if shape.contains(&0) { 1 } else { size as u64 };
        self.charge(array, innermost_count(shape), price)
    }

    /// Counts an array in a row only if it has no elements, since then no column has paid for it.
    fn count_empty_rows(&mut self, array: &Entry<'_>) -> Result<()> {
        match array.shape() {
            Some(shape) if shape.len() > 1 && shape.contains(&0) => {
                self.charge(array, innermost_count(&shape), 1)
            }
            _ => Ok(()),
        }
    }

    /// Counts a sequence or a tree that is stored as columns.
    fn count_table(&mut self, table: &Entry<'a>) -> Result<()> {
        let rows = table.members()?;
        self.charge(table, rows.len() as u64, ELEMENT_COST)?;
        if let Some(raw) = table.raw()?
            && self.count_columns(&raw)? == RowSize::Hidden
        {
            self.postpone(rows, Standing::PaidRow);
        }
        Ok(())
    }

    /// Counts the datasets at or below an entry that shows the file as plain HDF5.
    fn count_columns(&mut self, raw: &Entry<'_>) -> Result<RowSize> {
        if let Some(storage) = raw.storage() {
            if raw.element_type().is_some() {
                self.count_array(raw)?;
                return Ok(RowSize::Known);
            }
            // The size of such an element is not known here, and is at least one byte.
            self.charge(raw, innermost_count(&storage.shape), 1)?;
            if is_stored_in_full(raw) {
                return Ok(RowSize::Known);
            }
            return Ok(RowSize::Hidden);
        }
        let mut row_size = RowSize::Known;
        for member in raw.members()? {
            let member = member?;
            // Objects that rows refer to are counted when those rows are visited.
            let is_column = member.object_id().is_some() && !member.name().starts_with("$refs.");
            if !is_column {
                continue;
            }
            let holds_lengths = matches!(member.name(), "offsets" | "shape");
            if self.count_columns(&member)? == RowSize::Hidden || holds_lengths {
                row_size = RowSize::Hidden;
            }
        }
        Ok(row_size)
    }

    fn count_sequence(&mut self, sequence: &Entry<'a>, standing: Standing) -> Result<()> {
        if let Some(shape) = sequence.shape() {
            return self.count_array_of_others(sequence, &shape, standing);
        }
        let len = sequence.len().unwrap_or(0);
        if len > MAX_TUPLE_LEN {
            self.charge(sequence, len as u64, ELEMENT_COST)?;
        }
        self.count_members(sequence, standing)
    }

    /// Counts an array of strings, compounds or anything else but numbers.
    ///
    /// The library counts the stored bytes of such elements as they are visited, however wide.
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
        self.charge(array, innermost_count(shape), ELEMENT_COST)?;
        if array.storage().is_none() || has_marker(array, "$form") {
            self.postpone(array.members()?, Standing::PaidRow);
        } else if !is_stored_in_full(array) {
            self.postpone(array.members()?, Standing::DatasetElement);
        }
        Ok(())
    }

    /// The library counts the keys and the values of a map, unless they are numbers.
    fn count_map(&mut self, map: &Entry<'a>, standing: Standing) -> Result<()> {
        let entries = map.members()?;
        if standing != Standing::Object {
            return self.count_rows(entries, standing);
        }
        // Each key takes at least one byte.
        self.charge(map, entries.len() as u64, 1)?;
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
            match member {
                Ok(member) => self.add(&member)?,
                Err(error) => only_refusals(Err(error))?,
            }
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

    fn count_selection(&mut self, entry: &Entry<'a>, axes: &[Axis]) -> Result<()> {
        let shape: Vec<usize> = axes.iter().map(|axis| axis.len).collect();
        if let Some(element_type) = entry.element_type() {
            return self.count_numbers(entry, &shape, element_type.size());
        }
        self.charge(entry, innermost_count(&shape), ELEMENT_COST)?;
        self.count_selected_rows(entry, axes)
    }

    fn count_selected_rows(&mut self, entry: &Entry<'a>, axes: &[Axis]) -> Result<()> {
        let Some((axis, inner_axes)) = axes.split_first() else {
            return self.count(entry, Standing::UnpaidRow);
        };
        for index in 0..axis.len {
            self.count_selected_rows(&axis.row_of(entry, index)?, inner_axes)?;
        }
        Ok(())
    }
}

fn has_marker(entry: &Entry<'_>, marker: &str) -> bool {
    match entry.raw() {
        Ok(Some(raw)) => raw.entry(marker).is_ok(),
        _ => false,
    }
}

/// Whether the file holds every element of a dataset in full, so that none can be a surprise.
fn is_stored_in_full(dataset: &Entry<'_>) -> bool {
    let Some(storage) = dataset.storage() else {
        return false;
    };
    // With a form, the elements may stand for other objects.
    storage.chunk_shape.is_none() && storage.stored_bytes > 0 && !has_marker(dataset, "$form")
}

/// The number of elements of an array or, if an axis is empty, the number of its empty rows.
fn innermost_count(shape: &[usize]) -> u64 {
    if shape.first() == Some(&0) {
        return 0;
    }
    let mut count = 1u64;
    for &len in shape.iter().take_while(|&&len| len > 0) {
        count = count.saturating_mul(len as u64);
    }
    count
}
