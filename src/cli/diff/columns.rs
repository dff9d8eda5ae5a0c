//! Comparing a block of rows of two tables, a column at a time.
//!
//! The walk through single values decides what a finding says, and in which order findings stand.
//! So this only counts the rows that repeat a finding, and leaves the first of them to the walk,
//! along with any row that differs in a way that it does not know.

use std::collections::BTreeMap;

use serde_hdf5::table::{Buffers, Field, Table};
use serde_hdf5::{Result, Tensor};

use super::findings::{Findings, ValueChange};
use super::numbers::{Deviation, Tolerance};
use super::parts::{NumberRows, Part, Parts, as_lists, places};

/// Two values that are counterparts, as rows of two tables inside the block's.
#[derive(Clone, Copy)]
struct Pair {
    old: usize,
    new: usize,
    /// The row of the block that they are part of.
    block_row: usize,
}

/// The path under which differences are reported. Without one, they are left to the walk.
type Path<'a> = Option<&'a str>;

/// The values at one path that have changed in one way.
struct Tally {
    path: String,
    /// Only its sort counts.
    change: ValueChange,
    /// The row of the block for each, in increasing order.
    block_rows: Vec<usize>,
    /// One for each, if their numbers have changed.
    deviations: Vec<Deviation>,
}

/// How a block of rows differs between two tables.
pub struct BlockChanges {
    tolerance: Tolerance,
    needs_walk: Vec<bool>,
    tallies: Vec<Tally>,
}

impl BlockChanges {
    /// Compares tables of one length, whose rows are reported under `path`.
    pub fn between(old: &Table, new: &Table, path: &str, tolerance: Tolerance) -> Result<Self> {
        let mut changes = Self {
            tolerance,
            needs_walk: Vec::new(),
            tallies: Vec::new(),
        };
        if old == new {
            return Ok(changes);
        }
        changes.needs_walk = vec![false; old.len()];
        let pair = |row| Pair {
            old: row,
            new: row,
            block_row: row,
        };
        let pairs: Vec<_> = (0..old.len()).map(pair).collect();
        changes.tables(old, new, &pairs, Some(path))?;
        Ok(changes)
    }

    /// Leaves the first row of each change to the walk, unless `findings` has such a one already.
    pub fn walk_new_findings(&mut self, findings: &Findings) {
        let is_understood = |row: &&usize| !self.needs_walk[**row];
        let mut firsts = Vec::new();
        for tally in &self.tallies {
            if !findings.has(&tally.path, &tally.change) {
                firsts.extend(tally.block_rows.iter().find(is_understood));
            }
        }
        self.leave_to_walk(firsts.into_iter());
    }

    /// The rows that must be compared value by value.
    pub fn rows_to_walk(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.needs_walk.len()).filter(|&row| self.needs_walk[row])
    }

    /// Counts the changes in all other rows, once those have been walked.
    pub fn add_to(self, findings: &mut Findings) {
        for mut tally in self.tallies {
            let mut times = 0;
            for (position, &row) in tally.block_rows.iter().enumerate() {
                if self.needs_walk[row] {
                    continue;
                }
                times += 1;
                if let ValueChange::Numbers(total) = &mut tally.change {
                    total.merge(&tally.deviations[position]);
                }
            }
            findings.repeat(&tally.path, tally.change, times);
        }
    }

    fn leave_to_walk(&mut self, block_rows: impl Iterator<Item = usize>) {
        for row in block_rows {
            self.needs_walk[row] = true;
        }
    }

    fn note(
        &mut self,
        path: Path<'_>,
        change: ValueChange,
        block_rows: Vec<usize>,
        deviations: Vec<Deviation>,
    ) {
        match path {
            _ if block_rows.is_empty() => {}
            None => self.leave_to_walk(block_rows.into_iter()),
            Some(path) => self.tallies.push(Tally {
                path: path.into(),
                change,
                block_rows,
                deviations,
            }),
        }
    }

    fn note_replaced(&mut self, path: Path<'_>, block_rows: Vec<usize>) {
        let change = ValueChange::Changed {
            old: String::new(),
            new: String::new(),
        };
        self.note(path, change, block_rows, Vec::new());
    }

    fn tables(&mut self, old: &Table, new: &Table, pairs: &[Pair], path: Path<'_>) -> Result<()> {
        if pairs.is_empty() || (pairs.iter().all(|pair| pair.old == pair.new) && old == new) {
            return Ok(());
        }
        if !Parts::has_several(old) && !Parts::has_several(new) {
            return self.plain_tables(old, new, pairs, path);
        }

        let old = Parts::of(old);
        let new = Parts::of(new);
        let mut by_parts: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
        for pair in pairs {
            let old = old.places[pair.old];
            let new = new.places[pair.new];
            let inner = Pair {
                old: old.row,
                new: new.row,
                ..*pair
            };
            by_parts
                .entry((old.part, new.part))
                .or_default()
                .push(inner);
        }
        for ((old_part, new_part), pairs) in by_parts {
            self.parts(old.parts[old_part], new.parts[new_part], &pairs, path)?;
        }
        Ok(())
    }

    fn parts(
        &mut self,
        old: Part<'_>,
        new: Part<'_>,
        pairs: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        match (old, new) {
            (Part::None, Part::None) => {}
            (Part::Plain(old), Part::Plain(new)) => self.tables(old, new, pairs, path)?,
            (Part::Some(old), Part::Some(new)) => self.tables(old, new, pairs, None)?,
            (Part::Variant(name, old), Part::Variant(new_name, new)) if name == new_name => {
                self.tables(old, new, pairs, below(path, name).as_deref())?;
            }
            _ => self.scalars(old, new, pairs, path),
        }
        Ok(())
    }

    /// Compares text with text, and tells `None`, text and numbers apart.
    fn scalars(&mut self, old: Part<'_>, new: Part<'_>, pairs: &[Pair], path: Path<'_>) {
        let is_scalar = |part| match part {
            Part::None | Part::UnitVariant(_) => true,
            Part::Plain(table) => {
                matches!(table.buffers(), Buffers::Text { .. } | Buffers::Numbers(_))
            }
            Part::Some(_) | Part::Variant(..) => false,
        };
        if !is_scalar(old) || !is_scalar(new) {
            return self.leave_to_walk(block_rows(pairs));
        }
        let differs = |pair: &&Pair| match (old.text(pair.old), new.text(pair.new)) {
            (Some(old), Some(new)) => old != new,
            _ => true,
        };
        self.note_replaced(
            path,
            pairs
                .iter()
                .filter(differs)
                .map(|pair| pair.block_row)
                .collect(),
        );
    }

    fn plain_tables(
        &mut self,
        old: &Table,
        new: &Table,
        pairs: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        use Buffers::{Formed, Lists, Maps, Numbers, Objects, Records, Tuples, Units, Versioned};

        if let (Some(old), Some(new)) = (NumberRows::of(old), NumberRows::of(new)) {
            return self.numbers(&old, &new, pairs, path);
        }
        let any_item = path.map(|path| format!("{path}/*"));
        match (old.buffers(), new.buffers()) {
            (Units(_), Units(_)) => {}
            (Records { fields: old, .. }, Records { fields: new, .. }) => {
                self.records(old, new, pairs, path)?;
            }
            (Tuples(old), Tuples(new)) if old.len() == new.len() => {
                for (old, new) in old.iter().zip(new) {
                    self.tables(old, new, pairs, any_item.as_deref())?;
                }
            }
            (
                Lists {
                    offsets: old_offsets,
                    items: old,
                },
                Lists {
                    offsets: new_offsets,
                    items: new,
                },
            ) => {
                let items = self.item_pairs(old_offsets, new_offsets, pairs, path);
                self.tables(old, new, &items, any_item.as_deref())?;
            }
            (Numbers(numbers), Lists { .. }) => match as_lists(numbers)? {
                Some(old) => self.plain_tables(&old, new, pairs, path)?,
                None => self.leave_to_walk(block_rows(pairs)),
            },
            (Lists { .. }, Numbers(numbers)) => match as_lists(numbers)? {
                Some(new) => self.plain_tables(old, &new, pairs, path)?,
                None => self.leave_to_walk(block_rows(pairs)),
            },
            (
                Maps {
                    offsets: old_offsets,
                    keys: old_keys,
                    values: old,
                },
                Maps {
                    offsets: new_offsets,
                    keys: new_keys,
                    values: new,
                },
            ) => {
                let entries = self.item_pairs(old_offsets, new_offsets, pairs, None);
                self.tables(old_keys, new_keys, &entries, None)?;
                self.tables(old, new, &entries, any_item.as_deref())?;
            }
            (
                Objects { name, values: old },
                Objects {
                    name: new_name,
                    values: new,
                },
            ) if name == new_name => self.tables(old, new, pairs, path)?,
            (
                Versioned {
                    version,
                    values: old,
                },
                Versioned {
                    version: new_version,
                    values: new,
                },
            ) if version == new_version => self.tables(old, new, pairs, path)?,
            (
                Formed { form, values: old },
                Formed {
                    form: new_form,
                    values: new,
                },
            ) if form == new_form => self.formed(form, old, new, pairs, path)?,
            _ => self.scalars(Part::Plain(old), Part::Plain(new), pairs, path),
        }
        Ok(())
    }

    /// Pairs the items of lists as far as both have them, and notes the lists whose lengths differ.
    fn item_pairs(
        &mut self,
        old: &[usize],
        new: &[usize],
        lists: &[Pair],
        path: Path<'_>,
    ) -> Vec<Pair> {
        let mut items = Vec::new();
        let mut resized = Vec::new();
        for list in lists {
            let old_items = old[list.old]..old[list.old + 1];
            let new_items = new[list.new]..new[list.new + 1];
            if old_items.len() != new_items.len() {
                resized.push(list.block_row);
            }
            items.extend(
                old_items
                    .zip(new_items)
                    .map(|(old, new)| Pair { old, new, ..*list }),
            );
        }
        self.note_replaced(path, resized);
        items
    }

    fn records(
        &mut self,
        old: &[Field],
        new: &[Field],
        pairs: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        let mut fields: BTreeMap<&str, [Option<&Field>; 2]> = BTreeMap::new();
        for (side, side_fields) in [old, new].into_iter().enumerate() {
            for field in side_fields {
                fields.entry(&field.name).or_default()[side] = Some(field);
            }
        }
        for (name, [old, new]) in fields {
            self.field(old, new, pairs, below(path, name).as_deref())?;
        }
        Ok(())
    }

    fn field(
        &mut self,
        old: Option<&Field>,
        new: Option<&Field>,
        records: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        if let (Some(old @ Field { mask: None, .. }), Some(new @ Field { mask: None, .. })) =
            (old, new)
        {
            return self.tables(&old.values, &new.values, records, path);
        }
        let old_row = value_rows(old);
        let new_row = value_rows(new);
        let mut values = Vec::new();
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for pair in records {
            match (old_row(pair.old), new_row(pair.new)) {
                (Some(old), Some(new)) => values.push(Pair { old, new, ..*pair }),
                (Some(_), None) => removed.push(pair.block_row),
                (None, Some(_)) => added.push(pair.block_row),
                (None, None) => {}
            }
        }
        self.note(
            path,
            ValueChange::Removed { old: String::new() },
            removed,
            Vec::new(),
        );
        self.note(
            path,
            ValueChange::Added { new: String::new() },
            added,
            Vec::new(),
        );
        match (old, new) {
            (Some(old), Some(new)) => self.tables(&old.values, &new.values, &values, path),
            _ => Ok(()),
        }
    }

    fn formed(
        &mut self,
        form: &str,
        old: &Table,
        new: &Table,
        pairs: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        if let (Buffers::Numbers(_), Buffers::Numbers(_)) = (old.buffers(), new.buffers()) {
            return self.tables(old, new, pairs, path);
        }
        // The last field of a ragged array or a sparse vector has its numbers, and the others say
        // where those stand.
        if form != "attributed"
            && let Buffers::Records { fields: old, .. } = old.buffers()
            && let Buffers::Records { fields: new, .. } = new.buffers()
            && let [old_frame @ .., old_numbers] = &old[..]
            && let [new_frame @ .., new_numbers] = &new[..]
            && let Some(old_numbers) = NumberRows::of(&old_numbers.values)
            && let Some(new_numbers) = NumberRows::of(&new_numbers.values)
            && old_numbers.numbers.element_type() == new_numbers.numbers.element_type()
        {
            self.records(old_frame, new_frame, pairs, None)?;
            return self.numbers(&old_numbers, &new_numbers, pairs, path);
        }
        self.tables(old, new, pairs, None)
    }

    fn numbers(
        &mut self,
        old: &NumberRows<'_>,
        new: &NumberRows<'_>,
        pairs: &[Pair],
        path: Path<'_>,
    ) -> Result<()> {
        let has_same_type = old.numbers.element_type() == new.numbers.element_type();
        let has_same_axes = old.has_axes_of(new);
        let mut replaced = Vec::new();
        let mut unequal = Vec::new();
        for pair in pairs {
            let has_same_shape =
                has_same_axes && old.range(pair.old).len() == new.range(pair.new).len();
            if !has_same_type || !has_same_shape {
                replaced.push(pair.block_row);
            }
            if has_same_shape && (!has_same_type || old.bytes(pair.old) != new.bytes(pair.new)) {
                unequal.push(*pair);
            }
        }
        self.note_replaced(path, replaced);
        if path.is_none() {
            self.leave_to_walk(block_rows(&unequal));
            return Ok(());
        }

        let old_numbers = joined_rows(old, unequal.iter().map(|pair| pair.old))?;
        let new_numbers = joined_rows(new, unequal.iter().map(|pair| pair.new))?;
        let lens = unequal.iter().map(|pair| old.range(pair.old).len());
        let deviations = Deviation::of_each(old_numbers, new_numbers, lens, self.tolerance)?;
        let changed = block_rows(&unequal)
            .zip(deviations)
            .filter(|(_, deviation)| deviation.differing > 0);
        let (block_rows, deviations) = changed.unzip();
        self.note(
            path,
            ValueChange::Numbers(Deviation::default()),
            block_rows,
            deviations,
        );
        Ok(())
    }
}

fn block_rows(pairs: &[Pair]) -> impl Iterator<Item = usize> {
    pairs.iter().map(|pair| pair.block_row)
}

/// The path of a field or a variant. A name that may be escaped in a path is left to the walk.
fn below(path: Path<'_>, name: &str) -> Option<String> {
    let is_plain = !name.contains(['$', '/', '\0']) && !matches!(name, "" | ".");
    path.filter(|_| is_plain)
        .map(|path| format!("{path}/{name}"))
}

/// For a row of some records, its row among the values of a field, if it has the field.
fn value_rows(field: Option<&Field>) -> impl Fn(usize) -> Option<usize> {
    let mask = field.and_then(|field| field.mask.as_ref());
    let places = mask.map(|mask| places(mask.iter().map(|&has| has.into()), 2));
    move |row| match &places {
        Some(places) => (places[row].part == 1).then_some(places[row].row),
        None => field.and(Some(row)),
    }
}

/// The numbers of some rows, back to back.
fn joined_rows(numbers: &NumberRows<'_>, rows: impl Iterator<Item = usize>) -> Result<Tensor> {
    let mut bytes = Vec::new();
    for row in rows {
        bytes.extend_from_slice(numbers.bytes(row));
    }
    let element_type = numbers.numbers.element_type();
    Tensor::from_bytes(element_type, [bytes.len() / element_type.size()], &bytes)
}
