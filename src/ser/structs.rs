//! Rows of records and enums: matching fields to columns, and noticing a type inside itself.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use serde::Serialize;

use super::Serializer;
use super::column::{Columns, Field, Id, Key, Kind, Lineage, inside, same_name};
use crate::error::{Result, bail};
use crate::format::names;

/// The newest row of a record column, while its fields arrive.
pub(super) struct RecordRow {
    pub part: Id,
    /// No field from this position on has been given yet.
    next: usize,
    given: usize,
    /// False once a field came before one that it follows in the column.
    pub in_order: bool,
}

impl RecordRow {
    #[inline]
    pub(super) fn new(part: Id) -> Self {
        Self { part, next: 0, given: 0, in_order: true }
    }

    pub(super) fn given(&self) -> usize {
        self.given
    }

    /// The column for a field's value. `owned` is called only for a name that is new.
    #[inline(always)]
    pub(super) fn field(
        &mut self,
        columns: &mut Columns,
        name: &str,
        owned: impl FnOnce() -> Cow<'static, str>,
    ) -> Result<Id> {
        self.given += 1;
        if let Kind::Record(record) = &columns[self.part].kind
            && let Some(field) = record.fields.get(self.next)
            && same_name(&field.name, name)
        {
            self.next += 1;
            return Ok(field.column);
        }
        self.unexpected_field(columns, owned())
    }

    #[cold]
    #[inline(never)]
    fn unexpected_field(&mut self, columns: &mut Columns, name: Cow<'static, str>) -> Result<Id> {
        let rows = columns[self.part].len;
        let fields = inside!(columns[self.part], Kind::Record(record) => &record.fields);
        if let Some((position, field)) = fields.iter().enumerate().find(|(_, field)| field.name == name) {
            let (column, missing) = (field.column, field.missing.len());
            if columns[column].len + missing == rows {
                bail!(Invalid, "a struct has the field `{name}` twice");
            }
            self.in_order &= position >= self.next;
            self.next = self.next.max(position + 1);
            return Ok(column);
        }
        if !names::fits(&name) {
            bail!(Unsupported, "a field's name of {} bytes is too long for HDF5", name.len());
        }
        let column = columns.child_of(self.part);
        let field = Field { name, column, missing: (0..rows - 1).collect() };
        inside!(columns[self.part], Kind::Record(record) => record.fields.insert(self.next, field));
        self.next += 1;
        Ok(column)
    }

    #[inline(always)]
    pub(super) fn close(&self, columns: &mut Columns) {
        if inside!(columns[self.part], Kind::Record(record) => record.fields.len()) != self.given {
            self.note_skipped(columns);
        }
    }

    fn note_skipped(&self, columns: &mut Columns) {
        let rows = columns[self.part].len;
        let mut fields = inside!(columns[self.part], Kind::Record(record) => std::mem::take(&mut record.fields));
        for field in fields.iter_mut().filter(|field| columns[field.column].len + field.missing.len() < rows) {
            field.missing.push(rows - 1);
        }
        inside!(columns[self.part], Kind::Record(record) => record.fields = fields);
    }
}

/// Finding a field's column takes time in proportion to their number.
const MAX_FIELDS: usize = 256;

impl Columns {
    /// Whether a nameless record of these fields, which may be a map, keeps its order in `slot`.
    pub(super) fn suits<'a>(&self, slot: Id, names: impl Iterator<Item = &'a str>) -> bool {
        let Some(Kind::Record(record)) = self.find(slot, Key::Record("")).map(|part| &self[part].kind) else {
            return true;
        };
        let (mut next, mut total) = (0, record.fields.len());
        for name in names {
            match (next..record.fields.len()).chain(0..next).find(|&position| record.fields[position].name == name) {
                Some(position) if position < next => return false,
                Some(position) => next = position + 1,
                None => total += 1,
            }
        }
        total <= MAX_FIELDS
    }
}

/// A row of a named type, and whether it went to a pool, which must be left when the row ends.
pub(super) struct NamedRow {
    pub part: Id,
    pub pooled: bool,
}

pub(super) fn name_hash(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes())
}

impl Serializer {
    /// Adds a row of a struct or an enum to the current column.
    #[inline(always)]
    pub(super) fn named_row(&mut self, key: Key<'_>, name: impl FnOnce() -> u64) -> NamedRow {
        let column = &mut self.store.columns[self.slot];
        if column.kind.takes(key) {
            column.len += 1;
            return NamedRow { part: self.slot, pooled: false };
        }
        self.unusual_named_row(key, name())
    }

    /// A type inside itself would get new columns for every node, so it goes to its level's pool.
    #[inline(never)]
    fn unusual_named_row(&mut self, key: Key<'_>, name: u64) -> NamedRow {
        let (columns, mut slot) = (&mut self.store.columns, self.slot);
        let lineage = columns[slot].lineage.clone();
        let ancestor = std::iter::successors(lineage.as_deref(), |ancestor| ancestor.parent.as_deref())
            .find(|ancestor| ancestor.name == name);
        ancestor.inspect(|ancestor| ancestor.recursive.set(true));
        let pooled = ancestor.is_some()
            || lineage.is_some() && self.entered.iter().rev().map_while(|name| *name).any(|entered| entered == name);
        if pooled {
            while self.pools.len() <= self.entered.len() {
                self.pools.push(columns.add(None));
            }
            let (link, pool) = (columns.row(slot, Key::Nested), self.pools[self.entered.len()]);
            let row = columns[pool].len;
            inside!(columns[link], Kind::Nested(rows) => rows.push((pool, row)));
            self.entered.push(Some(name));
            slot = pool;
        }
        let part = columns.row(slot, key);
        let parent = columns[slot].lineage.clone();
        columns.name_type(part, || Rc::new(Lineage { name, parent, recursive: Cell::new(false) }));
        NamedRow { part, pooled }
    }

    #[inline]
    pub(super) fn leave(&mut self, pooled: bool) {
        if pooled {
            self.entered.pop();
        }
    }

    /// Adds a row of an enum, and makes the column for its data the current one.
    pub(super) fn variant(
        &mut self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        unit: bool,
    ) -> Result<bool> {
        if !unit {
            self.enter_container()?;
        }
        let NamedRow { part, pooled } = self.named_row(Key::Enum(name, variant, unit), || name_hash(name));
        self.slot = self.store.columns.push_variant(part, variant, index, unit).unwrap_or(self.slot);
        Ok(pooled)
    }

    /// Pushes a struct whose fields are known only at run time.
    pub(crate) fn record<'a, T: Serialize>(
        &mut self,
        fields: impl ExactSizeIterator<Item = (&'a str, T)> + Clone,
    ) -> Result<()> {
        let (columns, names) = (&self.store.columns, fields.clone().map(|(name, _)| name));
        let mut targets = [self.slot].into_iter().chain(self.pools.get(self.entered.len()).copied());
        if fields.len() > MAX_FIELDS
            || !names.clone().all(names::fits)
            || !targets.all(|slot| columns.suits(slot, names.clone()))
        {
            return serde::Serializer::collect_map(self, fields);
        }
        self.enter_container()?;
        // Without a name, a struct is known inside itself by its fields.
        let hash = || fields.clone().fold(0, |hash: u64, (name, _)| hash.rotate_left(7) ^ name_hash(name));
        let NamedRow { part, pooled } = self.named_row(Key::Record(""), hash);
        let mut row = RecordRow::new(part);
        for (name, value) in fields {
            let slot = row.field(&mut self.store.columns, name, || name.to_owned().into())?;
            self.put(slot, &value).map_err(|error| error.within(names::escape(name)))?;
        }
        row.close(&mut self.store.columns);
        self.leave(pooled);
        Ok(())
    }
}
