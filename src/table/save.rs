//! From a table to the serializer's columns, many rows at a time.

use std::ops::Range;

use super::check::count_tags;
use super::form::{RaggedArrays, RowForm};
use super::{Buffers, Field, Table, Variant, count_true};
use crate::array::Tensor;
use crate::base::depth::{Depth, with_stack};
use crate::base::error::Result;
use crate::column::{
    Annotation, ArrayType, ColumnId, Elements, OpenList, OpenRecord, ROOT, RowKind, SerdeVariant,
    Store,
};
use crate::format::arrangement::LARGE_ARRAY_BYTES;
use crate::format::{Form, names};
use crate::options::Options;
use crate::ser::Serializer;

/// The rows of a table that have not been pushed yet.
///
/// An inner table holds only the rows that are led to, in their order. So each needs no more than
/// a count of those that it has given.
pub(crate) struct Remaining<'t> {
    table: &'t Table,
    next: usize,
    /// The same for each of [`Table::inner_tables`].
    inner: Vec<Remaining<'t>>,
}

/// Where some rows go.
#[derive(Clone, Copy)]
struct Target {
    slot: ColumnId,
    depth: Depth,
    neighbours: Neighbours,
}

/// Where the other rows of a slot come from.
#[derive(Clone, Copy, PartialEq)]
enum Neighbours {
    /// From a table that shows which of its columns are optional.
    SameTable,
    /// From values that were stored apart, where a `Some` does not show. Each value is then pushed
    /// as a `Some`, so that it can share a column with the `None`s of its neighbours.
    StoredApart,
}

/// Pushes the sequence of a table's rows to our own serializer.
pub(super) fn native(table: &Table, serializer: &mut Serializer) -> Result<()> {
    // As one array, numbers can go to the file without a copy, and keep their shape without rows.
    if let Buffers::Numbers(numbers) = table.buffers()
        && (numbers.as_bytes().len() >= LARGE_ARRAY_BYTES || table.is_empty())
    {
        let ty = ArrayType::plain(numbers.element_type(), numbers.shape());
        return serializer.push_row_major(ty, numbers.as_bytes());
    }
    let mut rows = Remaining::of(table);
    serializer.push_sequence(table.len(), &mut |store, slot, depth, count| {
        rows.push(store, Target::new(slot, depth), count)
    })
}

/// Adds the rows of a table that was read from a few values to the root column of `store`.
pub(super) fn push_piece(table: &Table, store: &mut Store) -> Result<()> {
    // Its depth has been limited while it was read.
    let target = Target {
        neighbours: Neighbours::StoredApart,
        ..Target::new(ROOT, Depth::for_saving(u32::MAX))
    };
    Remaining::of(table).push(store, target, table.len())
}

impl Target {
    fn new(slot: ColumnId, depth: Depth) -> Self {
        Self {
            slot,
            depth,
            neighbours: Neighbours::SameTable,
        }
    }

    fn at(self, slot: ColumnId) -> Self {
        Self { slot, ..self }
    }

    fn in_container(self) -> Result<Self> {
        let depth = self.depth.container()?;
        Ok(Self { depth, ..self })
    }

    fn in_wrapper(self) -> Result<Self> {
        let depth = self.depth.wrapper()?;
        Ok(Self { depth, ..self })
    }
}

impl<'t> Remaining<'t> {
    pub(crate) fn of(table: &'t Table) -> Self {
        let inner = table.inner_tables().into_iter().map(Self::of);
        Self {
            table,
            next: 0,
            inner: with_stack(|| inner.collect()),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.table.len() - self.next
    }

    /// A serializer whose root column holds the next rows, until they have `batch_bytes` or more.
    ///
    /// `options` are those of the sequence that the rows are part of.
    pub(crate) fn take_batch(
        &mut self,
        batch_bytes: usize,
        options: &Options,
    ) -> Result<Serializer> {
        let mut batch = Serializer::start(None, &options.below(1)?);
        let first = self.next;
        while batch.memory_bytes() < batch_bytes && self.rows() > 0 {
            // The size of the rows shows only as they are pushed, so each step adds half as many.
            let step = (self.next - first) / 2 + 1;
            let count = step.min(self.rows());
            batch.add_rows(count, &mut |store, slot, depth, count| {
                self.push(store, Target::new(slot, depth), count)
            })?;
        }
        Ok(batch)
    }

    fn take(&mut self, count: usize) -> Range<usize> {
        self.next += count;
        self.next - count..self.next
    }

    /// Pushes the next `count` rows as a field, an item or the like.
    fn push(&mut self, store: &mut Store, mut target: Target, count: usize) -> Result<()> {
        let is_mixed = matches!(self.table.buffers(), Buffers::Mixed { .. });
        if target.neighbours == Neighbours::StoredApart
            && count > 0
            && !is_mixed
            && !self.table.is_nullish()
        {
            target.slot = store.columns.push_optionals(target.slot, &vec![1; count]);
        }
        self.push_content(store, target, count)
    }

    /// Pushes them as they are, as the content of an option or of an annotation.
    fn push_content(&mut self, store: &mut Store, target: Target, count: usize) -> Result<()> {
        let rows = self.take(count);
        with_stack(|| self.push_rows(store, target, rows))
    }

    fn push_rows(&mut self, store: &mut Store, target: Target, rows: Range<usize>) -> Result<()> {
        let slot = target.slot;
        let count = rows.len();
        match self.table.buffers() {
            // Even without rows, a new column learns the type of the numbers in its lists.
            _ if count == 0 && store.columns[slot].len > 0 => {}
            Buffers::Numbers(numbers) => push_numbers(store, slot, numbers, rows),
            Buffers::Lists { offsets, .. } => {
                self.push_lists(store, target, &offsets[rows.start..=rows.end])?;
            }
            _ if count == 0 => {}
            Buffers::Units(_) => {
                store.columns.add_rows(slot, RowKind::Unit, count);
            }
            Buffers::Text { offsets, text } => {
                for bounds in offsets[rows.start..=rows.end].windows(2) {
                    let string = &text.as_bytes()[bounds[0]..bounds[1]];
                    store.columns.push_text(slot, string);
                }
            }
            Buffers::Optional { mask, .. } => self.push_options(store, target, &mask[rows])?,
            Buffers::Maps { offsets, .. } => {
                self.push_maps(store, target, &offsets[rows.start..=rows.end])?;
            }
            Buffers::Tuples(_) => self.push_tuples(store, target, count)?,
            Buffers::Records { fields, .. } => {
                let names = fields.iter().map(|field| &*field.name);
                if store.columns.takes_nameless(slot, names) {
                    self.push_records(store, target, "", fields, rows)?;
                } else {
                    self.push_records_as_maps(store, target, fields, rows)?;
                }
            }
            Buffers::Enums { tags, variants } => {
                self.push_enums(store, target, variants, &tags[rows])?;
            }
            Buffers::Mixed { tags, .. } => {
                for run in tags[rows].chunk_by(u32::eq) {
                    self.inner[run[0] as usize].push(store, target, run.len())?;
                }
            }
            Buffers::Objects { name, .. } => {
                let annotation = Annotation::Type(name.clone().into());
                self.push_annotated(store, target.in_wrapper()?, &annotation, count)?;
            }
            Buffers::Versioned { version, .. } => {
                let annotation = Annotation::Version(*version);
                self.push_annotated(store, target.in_wrapper()?, &annotation, count)?;
            }
            Buffers::Formed { form, .. } => {
                self.push_formed(store, target, RowForm::named(form)?, count)?;
            }
        }
        Ok(())
    }

    fn push_options(&mut self, store: &mut Store, target: Target, mask: &[bool]) -> Result<()> {
        let somes = bytemuck::cast_slice(mask);
        let content = store.columns.push_optionals(target.slot, somes);
        match count_true(mask) {
            0 => Ok(()),
            count => self.inner[0].push_content(store, target.in_wrapper()?.at(content), count),
        }
    }

    fn push_lists(&mut self, store: &mut Store, target: Target, offsets: &[usize]) -> Result<()> {
        let list = store.columns.open_list(target.slot);
        let mut items = target.at(list.items);
        match self.inner[0].table.buffers() {
            // A slice of numbers counts as no level, and a large one weighs as an array does.
            Buffers::Numbers(numbers) => {
                let item_bytes = row_bytes(numbers);
                for bounds in offsets.windows(2) {
                    store.weigh((bounds[1] - bounds[0]) * item_bytes);
                }
            }
            _ => items = items.in_container()?,
        }
        self.inner[0].push(store, items, span(offsets))?;
        close_lists(store, list, offsets);
        Ok(())
    }

    fn push_maps(&mut self, store: &mut Store, target: Target, offsets: &[usize]) -> Result<()> {
        let entries = target.in_container()?;
        let (keys, values) = store.columns.open_map(target.slot);
        self.inner[0].push(store, entries.at(keys.items), span(offsets))?;
        self.inner[1].push(store, entries.at(values), span(offsets))?;
        close_lists(store, keys, offsets);
        Ok(())
    }

    fn push_tuples(&mut self, store: &mut Store, target: Target, count: usize) -> Result<()> {
        let elements = target.in_container()?;
        let kind = RowKind::Tuple(self.inner.len());
        let part = store.columns.add_rows(target.slot, kind, count);
        let slots = store.columns.tuple_elements(part);
        for (element, slot) in self.inner.iter_mut().zip(slots) {
            element.push(store, elements.at(slot), count)?;
        }
        Ok(())
    }

    fn push_records(
        &mut self,
        store: &mut Store,
        target: Target,
        name: &'static str,
        fields: &[Field],
        rows: Range<usize>,
    ) -> Result<()> {
        let members = target.in_container()?;
        let part = store
            .columns
            .add_rows(target.slot, RowKind::Record(name), rows.len());
        let mut record = OpenRecord::of_rows(&store.columns, part, rows.len());
        for (field, values) in fields.iter().zip(&mut self.inner) {
            let slot = record.dynamic_field(&mut store.columns, &field.name)?;
            let mut count = rows.len();
            if let Some(mask) = &field.mask {
                let mask = &mask[rows.clone()];
                record.mask_field(&mut store.columns, slot, mask);
                count = count_true(mask);
            }
            values
                .push(store, members.at(slot), count)
                .map_err(|error| error.within(names::escape(&field.name)))?;
        }
        record.close(&mut store.columns);
        Ok(())
    }

    /// It is for records that cannot join those of their slot without losing their fields' order.
    fn push_records_as_maps(
        &mut self,
        store: &mut Store,
        target: Target,
        fields: &[Field],
        rows: Range<usize>,
    ) -> Result<()> {
        let entries = target.in_container()?;
        for row in rows {
            let (keys, values_slot) = store.columns.open_map(target.slot);
            for (field, values) in fields.iter().zip(&mut self.inner) {
                if field.mask.as_ref().is_none_or(|mask| mask[row]) {
                    store.columns.push_text(keys.items, field.name.as_bytes());
                    values.push(store, entries.at(values_slot), 1)?;
                }
            }
            store.columns.close_list(keys);
        }
        Ok(())
    }

    fn push_enums(
        &mut self,
        store: &mut Store,
        target: Target,
        variants: &[Variant],
        tags: &[u32],
    ) -> Result<()> {
        let named = variants.iter().map(|variant| SerdeVariant {
            enum_name: "",
            name: &variant.name,
            index: variant.number,
            has_data: variant.data.is_some(),
        });
        let named: Vec<_> = named.collect();
        let Some((_, data_slots)) = store.columns.push_variants(target.slot, &named, tags) else {
            let mut runs = tags.chunk_by(u32::eq);
            return runs.try_for_each(|run| self.push_enums(store, target, variants, run));
        };

        let counts = count_tags(tags, variants.len())?;
        let with_data = (0..variants.len()).filter(|&code| named[code].has_data);
        for (code, data) in with_data.zip(&mut self.inner) {
            if let Some(slot) = data_slots[code] {
                data.push(store, target.in_container()?.at(slot), counts[code])
                    .map_err(|error| error.within(named[code].name))?;
            }
        }
        Ok(())
    }

    fn push_annotated(
        &mut self,
        store: &mut Store,
        target: Target,
        annotation: &Annotation,
        count: usize,
    ) -> Result<()> {
        let inner = store
            .columns
            .push_annotations(target.slot, annotation, count);
        self.inner[0].push_content(store, target.at(inner), count)
    }

    fn push_formed(
        &mut self,
        store: &mut Store,
        target: Target,
        form: RowForm,
        count: usize,
    ) -> Result<()> {
        let marker = match form {
            RowForm::Bytes => Form::Bytes,
            RowForm::Link => Form::Link,
            RowForm::Attributed => Form::Attributed,
            RowForm::Array(form) => return self.inner[0].push_arrays(store, target, form, count),
            RowForm::Sparse(shape) => {
                let records = &mut self.inner[0];
                let Buffers::Records { fields, .. } = records.table.buffers() else {
                    unreachable!("the form has been checked")
                };
                // A sparse vector is known by the name of its struct.
                let rows = records.take(count);
                return records.push_records(store, target, shape.name, fields, rows);
            }
        };
        self.push_annotated(store, target, &Annotation::Form(marker), count)
    }

    fn push_arrays(
        &mut self,
        store: &mut Store,
        target: Target,
        form: Form,
        count: usize,
    ) -> Result<()> {
        let rows = self.take(count);
        let mut push_array = |numbers: &Tensor, shape: Vec<usize>, bytes: &[u8]| {
            let ty = ArrayType {
                form,
                element: numbers.element_type(),
                shape,
            };
            store.push_array(target.slot, ty, Elements::InMemory(bytes.to_vec()));
        };
        match self.table.buffers() {
            Buffers::Numbers(stack) => {
                for row in rows {
                    push_array(
                        stack,
                        stack.shape()[1..].to_vec(),
                        bytes_of(stack, row..row + 1),
                    );
                }
            }
            Buffers::Mixed { tags, .. } => {
                for run in tags[rows].chunk_by(u32::eq) {
                    self.inner[run[0] as usize].push_arrays(store, target, form, run.len())?;
                }
            }
            _ => {
                let arrays = RaggedArrays::of(self.table).expect("the form has been checked");
                let data = &arrays.data;
                for row in rows {
                    push_array(data.items, arrays.shapes.sizes(row)?, data.bytes(row));
                }
            }
        }
        Ok(())
    }
}

fn row_bytes(numbers: &Tensor) -> usize {
    let row_len: usize = numbers.shape()[1..].iter().product();
    row_len.saturating_mul(numbers.element_type().size())
}

fn bytes_of(numbers: &Tensor, rows: Range<usize>) -> &[u8] {
    let row_bytes = row_bytes(numbers);
    &numbers.as_bytes()[rows.start * row_bytes..rows.end * row_bytes]
}

/// Pushes rows of numbers. Each axis after the first is a level of lists.
fn push_numbers(store: &mut Store, mut slot: ColumnId, numbers: &Tensor, rows: Range<usize>) {
    let mut levels = Vec::new();
    let mut count = rows.len();
    for &len in &numbers.shape()[1..] {
        let list = store.columns.open_list(slot);
        levels.push((list, count, len));
        slot = list.items;
        count *= len;
    }
    let element = numbers.element_type();
    store
        .columns
        .push_numbers(slot, element, bytes_of(numbers, rows));

    for &(list, count, len) in levels.iter().rev() {
        let first = store.columns[list.items].len - count * len;
        for row in 1..=count {
            store.columns.close_list_at(list, first + row * len);
        }
    }
    if let Some(&(_, count, len)) = levels.last() {
        (0..count).for_each(|_| store.weigh(len * element.size()));
    }
}

/// How many items some lists have.
fn span(offsets: &[usize]) -> usize {
    offsets[offsets.len() - 1] - offsets[0]
}

/// Ends a row for each of some lists, whose items have just been pushed.
fn close_lists(store: &mut Store, list: OpenList, offsets: &[usize]) {
    let first = store.columns[list.items].len - span(offsets);
    for end in &offsets[1..] {
        store
            .columns
            .close_list_at(list, first + (end - offsets[0]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    #[test]
    fn batches_hold_every_row_once_and_stay_near_their_size() {
        let row = |n: u32| (n, n.is_multiple_of(3).then(|| vec![n; n as usize % 5]));
        let rows: Vec<_> = (0..5000).map(row).collect();
        let table: Table = crate::from_value(&crate::to_value(&rows).unwrap()).unwrap();

        let mut remaining = Remaining::of(&table);
        let mut loaded: Vec<(u32, Option<Vec<u32>>)> = Vec::new();
        let mut batch_count = 0;
        while remaining.rows() > 0 {
            let batch = remaining.take_batch(10_000, &Options::new()).unwrap();
            assert!(batch.memory_bytes() < 20_000);
            batch_count += 1;
            for row in batch.view().unwrap().rows() {
                loaded.push(crate::from_value(&Value::of_row(row).unwrap()).unwrap());
            }
        }
        assert_eq!(loaded, rows);
        assert!(batch_count > 5);
    }
}
