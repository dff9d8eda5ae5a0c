//! Matching the fields of a struct to the columns of its record.

use std::borrow::Cow;

use super::{
    ColumnContent, ColumnId, Columns, FieldColumn, RecordColumn, RowKind, chosen_for_another_kind,
};
use crate::base::element::ElementType;
use crate::base::error::{Result, bail};
use crate::format::names;

/// A struct whose fields are known only at run time is stored as a map if it has more fields than
/// this, because finding a field's column takes time in proportion to their number.
pub(crate) const MAX_NAMELESS_FIELDS: usize = 256;

/// What [`FieldStep::next`] is for the last field.
const NO_FIELD: ColumnId = ColumnId::MAX;

/// A field as a step in the plan of a row. It is kept in the field's own column, so that one look
/// at that column checks the field, takes its value and finds the next one.
pub(super) struct FieldStep {
    name: Cow<'static, str>,
    /// The column of the record's next field.
    next: ColumnId,
}

impl FieldStep {
    pub(super) fn none() -> Self {
        Self {
            name: Cow::Borrowed(""),
            next: NO_FIELD,
        }
    }

    /// Names that come from one derive are the same pointer. It may miss any other.
    #[inline(always)]
    fn is_named(&self, name: &'static str) -> bool {
        std::ptr::eq(&*self.name, name)
    }
}

/// The newest rows of a record, while their fields arrive.
///
/// It is a cursor over the record's fields. A row that is shaped like the last one finds each field
/// at the cursor, with one comparison of pointers.
#[derive(Clone, Copy)]
pub(crate) struct OpenRecord {
    pub part: ColumnId,
    /// How many rows it is. The serializer adds one at a time.
    rows: usize,
    /// The column of the field at the cursor. No field from there on has been given yet.
    expected: ColumnId,
    order: FieldOrder,
}

/// How the fields have arrived so far.
#[derive(Clone, Copy, PartialEq)]
enum FieldOrder {
    Exact,
    /// In the record's order, but some were passed over.
    WithGaps,
    /// One came after another that it precedes in the record.
    Broken,
}

impl OpenRecord {
    /// `part` is what [`Columns::add_row`] has returned for the row.
    #[inline(always)]
    pub(crate) fn new(columns: &Columns, part: ColumnId) -> Self {
        Self::of_rows(columns, part, 1)
    }

    /// The same for several rows, whose fields arrive a column at a time.
    #[inline(always)]
    pub(crate) fn of_rows(columns: &Columns, part: ColumnId, rows: usize) -> Self {
        let first = columns.record(part).fields.first();
        Self {
            part,
            rows,
            expected: first.map_or(NO_FIELD, |field| field.column),
            order: FieldOrder::Exact,
        }
    }

    pub(super) fn is_in_order(&self) -> bool {
        self.order != FieldOrder::Broken
    }

    /// Adds a field that is a number, if it is like that of the last row. Says whether it has.
    #[inline(always)]
    pub(crate) fn push_expected_number(
        &mut self,
        columns: &mut Columns,
        name: &'static str,
        element: ElementType,
        bytes: &[u8],
    ) -> bool {
        let Some(column) = columns.0.get_mut(self.expected) else {
            return false;
        };
        let next = column.step.next;
        let is_pushed = column.step.is_named(name) && column.push_numbers_like_last(element, bytes);
        if is_pushed {
            self.expected = next;
        }
        is_pushed
    }

    /// The column for a field of a derived struct.
    #[inline(always)]
    pub(crate) fn field(&mut self, columns: &mut Columns, name: &'static str) -> Result<ColumnId> {
        let expected = self.expected;
        if let Some(column) = columns.0.get(expected)
            && column.step.is_named(name)
        {
            self.expected = column.step.next;
            return Ok(expected);
        }
        // The call gets a copy, so that the record itself can stay in registers.
        let mut record = *self;
        let column = record.search(columns, name, &|| name.into())?;
        *self = record;
        Ok(column)
    }

    /// The column for a field whose name is known only at run time.
    pub(crate) fn dynamic_field(&mut self, columns: &mut Columns, name: &str) -> Result<ColumnId> {
        self.search(columns, name, &|| name.to_owned().into())
    }

    /// `lasting_name` is called only if the record does not have the field yet.
    #[cold]
    #[inline(never)]
    fn search(
        &mut self,
        columns: &mut Columns,
        name: &str,
        lasting_name: &dyn Fn() -> Cow<'static, str>,
    ) -> Result<ColumnId> {
        let expected = self.expected;
        if let Some(column) = columns.0.get(expected)
            && column.step.name == name
        {
            self.expected = column.step.next;
            return Ok(expected);
        }

        let fields = &columns.record(self.part).fields;
        let cursor = fields.iter().position(|field| field.column == expected);
        let cursor = cursor.unwrap_or(fields.len());
        let Some(position) = fields.iter().position(|field| field.name == name) else {
            return self.insert_field(columns, cursor, lasting_name());
        };
        let field = &fields[position];
        if columns.rows_accounted_for(field) == columns[self.part].len {
            bail!(Invalid, "a struct has the field `{name}` twice");
        }
        if position < cursor {
            self.order = FieldOrder::Broken;
            return Ok(field.column);
        }
        if self.order == FieldOrder::Exact {
            self.order = FieldOrder::WithGaps;
        }
        self.expected = columns[field.column].step.next;
        Ok(field.column)
    }

    /// Adds a field to the record, just before the cursor.
    fn insert_field(
        &self,
        columns: &mut Columns,
        cursor: usize,
        name: Cow<'static, str>,
    ) -> Result<ColumnId> {
        if !names::fits(&name) {
            bail!(
                Unsupported,
                "a field's name of {} bytes is too long for HDF5",
                name.len()
            );
        }
        let column = columns.add_child(self.part);
        columns[column].step = FieldStep {
            name: name.clone(),
            next: self.expected,
        };
        if let Some(previous) = columns.record(self.part).fields[..cursor].last() {
            let previous = previous.column;
            columns[previous].step.next = column;
        }

        let earlier_rows = 0..columns[self.part].len - self.rows;
        let field = FieldColumn {
            name,
            column,
            missing: earlier_rows.collect(),
        };
        columns.record_mut(self.part).fields.insert(cursor, field);
        Ok(column)
    }

    /// Notes that only the rows where `mask` is true have the field whose column is `field`.
    pub(crate) fn mask_field(&self, columns: &mut Columns, field: ColumnId, mask: &[bool]) {
        let first_row = columns[self.part].len - self.rows;
        let mut fields = columns.record_mut(self.part).fields.iter_mut();
        let field = fields.find(|known| known.column == field);
        let missing = &mut field.expect("it is a field of the record").missing;
        let lacking = (first_row..).zip(mask).filter(|(_, has)| !**has);
        missing.extend(lacking.map(|(row, _)| row));
    }

    /// Ends the rows. Each field that has not arrived is noted as missing in them.
    #[inline(always)]
    pub(crate) fn close(self, columns: &mut Columns) {
        if self.expected != NO_FIELD || self.order != FieldOrder::Exact {
            columns.note_missing_fields(self.part);
        }
    }
}

impl Columns {
    #[inline(always)]
    pub(crate) fn record(&self, part: ColumnId) -> &RecordColumn {
        let ColumnContent::Record(record) = &self[part].content else {
            chosen_for_another_kind()
        };
        record
    }

    fn record_mut(&mut self, part: ColumnId) -> &mut RecordColumn {
        let ColumnContent::Record(record) = &mut self[part].content else {
            chosen_for_another_kind()
        };
        record
    }

    fn note_missing_fields(&mut self, part: ColumnId) {
        let rows = self[part].len;
        for position in 0..self.record(part).fields.len() {
            let accounted_for = self.rows_accounted_for(&self.record(part).fields[position]);
            let missing = &mut self.record_mut(part).fields[position].missing;
            missing.extend(accounted_for..rows);
        }
    }

    /// How many rows of its record either have the field or are known to lack it.
    fn rows_accounted_for(&self, field: &FieldColumn) -> usize {
        self[field.column].len + field.missing.len()
    }

    /// Whether a struct without a name can be a row of the nameless record in `slot`.
    ///
    /// Such a struct may have been a map, whose order is part of its value. A record has only one
    /// order for all its rows, so the fields must agree with it.
    pub(crate) fn takes_nameless<'a>(
        &self,
        slot: ColumnId,
        names: impl Iterator<Item = &'a str>,
    ) -> bool {
        let Some(part) = self.find_part(slot, RowKind::Record("")) else {
            return true;
        };
        let fields = &self.record(part).fields;
        let mut next = 0;
        let mut field_count = fields.len();
        for name in names {
            let is_named = |field: &FieldColumn| field.name == name;
            if let Some(distance) = fields[next..].iter().position(is_named) {
                next += distance + 1;
            } else if fields[..next].iter().any(is_named) {
                return false;
            } else {
                field_count += 1;
            }
        }
        field_count <= MAX_NAMELESS_FIELDS.max(fields.len())
    }
}
