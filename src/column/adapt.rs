//! Copies that say the same as some rows, in the kind of column that a log has or wants for them.

use super::{Annotation, ColumnContent, ROOT, Regrouped, RowKind, View};
use crate::base::element::{ElementType, convert_exactly};
use crate::base::error::Result;
use crate::format::Form;

impl<'a> Regrouped<'a> {
    /// Rows of several kinds as options, if some of them are units or options. JSON's null is a unit.
    pub(crate) fn nulls_as_none(rows: View<'a>) -> Result<Option<Self>> {
        let rows = rows.narrow();
        let is_mixed = matches!(rows.content(), ColumnContent::Mixed { .. });
        if !is_mixed && !rows.is_kept_apart() {
            return Ok(None);
        }
        let parts = rows.parts().into_iter().map(View::as_plain_option);
        let (nulls, values): (Vec<_>, Vec<_>) = parts.partition(|part| part.is_null());
        // A `Some` would change the meaning of a value that has an option inside an annotation.
        if nulls.is_empty() || values.iter().any(|part| part.is_nullish()) {
            return Ok(None);
        }

        let mut copy = Self::empty(rows);
        for row in rows.rows().map(View::as_plain_option) {
            match row.content() {
                ColumnContent::Unit => {
                    copy.columns.push_optional(ROOT, false);
                }
                ColumnContent::Optional { .. } => copy.push(row, ROOT)?,
                _ => {
                    let some = copy.columns.push_optional(ROOT, true);
                    copy.push(row, some)?;
                }
            }
        }
        Ok(Some(copy))
    }

    /// Numbers of JSON's types, which may be optional, in one type that holds them all exactly.
    pub(crate) fn widened(rows: View<'a>) -> Result<Option<Self>> {
        let rows = rows.narrow();
        let somes = rows.somes();
        let values = if somes.is_some() {
            rows.inner().narrow()
        } else {
            rows
        };
        let ColumnContent::Mixed { .. } = values.content() else {
            return Ok(None);
        };
        let is_json = |part: &View<'_>| {
            let numbers = part.numbers();
            numbers.is_some_and(|(ty, _)| ElementType::OF_JSON.contains(&ty))
        };
        let parts = values.parts();
        if !parts.iter().all(is_json) {
            return Ok(None);
        }

        // A float that happens to be whole is not taken for an integer.
        let has_floats = parts
            .iter()
            .any(|part| matches!(part.numbers(), Some((ElementType::F64, _))));
        let element = if has_floats {
            ElementType::F64
        } else {
            ElementType::I64
        };
        let mut copy = Self::empty(rows);
        let slot = match somes {
            Some(somes) => copy.columns.push_optionals(ROOT, somes),
            None => ROOT,
        };
        for (ty, number) in values.rows().filter_map(View::numbers) {
            let Ok(Some(widened)) = convert_exactly(ty, number, element) else {
                return Ok(None);
            };
            copy.columns.push_numbers(slot, element, &widened);
        }
        Ok(Some(copy))
    }

    /// Tuples as lists.
    pub(crate) fn lists(tuples: View<'a>) -> Result<Self> {
        let mut copy = Self::empty(tuples);
        for tuple in tuples.rows() {
            let list = copy.columns.open_list(ROOT);
            for item in tuple.children() {
                copy.push(item, list.items)?;
            }
            copy.columns.close_list(list);
        }
        Ok(copy)
    }

    /// Lists that all have `len` items as tuples.
    pub(crate) fn tuples(lists: View<'a>, len: usize) -> Result<Self> {
        let mut copy = Self::empty(lists);
        let part = copy
            .columns
            .add_rows(ROOT, RowKind::Tuple(len), lists.len());
        let slots = copy.columns.tuple_elements(part);
        for (item, slot) in lists.inner().rows().zip(slots.cycle()) {
            copy.push(item, slot)?;
        }
        Ok(copy)
    }

    /// Records as maps. It is `None` for any other rows.
    pub(crate) fn maps(records: View<'a>) -> Result<Option<Self>> {
        let ColumnContent::Record(record) = records.content() else {
            return Ok(None);
        };
        let mut copy = Self::empty(records);
        for row in records.rows() {
            copy.push_record_as_map(row, record, ROOT)?;
        }
        Ok(Some(copy))
    }

    /// Strings, or the names of unit variants, as lists of their bytes.
    pub(crate) fn text_as_bytes(text: View<'a>) -> Self {
        let mut copy = Self::empty(text);
        for bytes in (0..text.len()).filter_map(|row| text.label_bytes(row)) {
            copy.columns
                .push_list_of_numbers(ROOT, ElementType::U8, bytes);
        }
        copy
    }
}

impl View<'_> {
    /// Whether the rows are [`Value::Some`](crate::Value::Some)s, whose annotation says nothing.
    fn is_kept_apart(self) -> bool {
        self.annotation() == Some(&Annotation::Form(Form::Plain))
    }

    /// Narrows it, and also passes through such an annotation.
    fn as_plain_option(self) -> Self {
        let view = self.narrow();
        if view.is_kept_apart() {
            view.inner().narrow()
        } else {
            view
        }
    }

    /// Whether the rows of a narrowed view are units or options, with nothing around them.
    pub(crate) fn is_null(self) -> bool {
        matches!(
            self.content(),
            ColumnContent::Unit | ColumnContent::Optional { .. }
        )
    }
}
