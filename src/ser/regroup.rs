//! Copying rows into fresh columns, where the file needs them grouped otherwise than they arrived.

use std::collections::VecDeque;

use super::View;
use super::column::{Array, Columns, Id, Key, Kind, Mark, Store, inside};
use super::structs::RecordRow;
use crate::element::ElementType;
use crate::error::Result;
use crate::format::{FEW, Form, names};

/// A copy of some rows. In it, plain arrays are lists again and what one holder shares is inline.
pub(super) struct Regrouped<'a> {
    store: &'a Store,
    columns: Columns,
    /// For a tree: the nodes that have a row number and no row yet, and the next number.
    tree: Option<(VecDeque<View<'a>>, usize)>,
}

impl<'a> Regrouped<'a> {
    fn new(view: View<'a>) -> Self {
        let mut columns = Columns::default();
        columns.add(None);
        Self { store: view.store, columns, tree: None }
    }

    pub(super) fn view(&self) -> View<'_> {
        View::whole(self.store, &self.columns, Store::ROOT)
    }

    /// Whether a plain copy would make the column simpler.
    pub(super) fn would_simplify(view: View<'_>) -> bool {
        match view.kind() {
            Kind::Arrays(arrays) => arrays[view.range()].iter().any(|array| array.form == Form::Plain),
            Kind::Shared(numbers) => numbers[view.range()].iter().all(|&number| view.store.shared[number].uses == 1),
            Kind::Mixed(..) => view.children().into_iter().any(|part| part.len() > 0 && Self::would_simplify(part)),
            _ => false,
        }
    }

    pub(super) fn plain(view: View<'a>) -> Result<Self> {
        let mut copy = Self::new(view);
        view.rows().try_for_each(|row| copy.push(row, Store::ROOT))?;
        Ok(copy)
    }

    /// The roots and then their descendants, level by level, each child replaced by its row number.
    pub(super) fn tree(roots: View<'a>) -> Result<Self> {
        let mut copy = Self::new(roots);
        copy.tree = Some((roots.rows().map(View::single).collect(), roots.len()));
        while let Some(node) = copy.tree.as_mut().and_then(|tree| tree.0.pop_front()) {
            copy.push(node, Store::ROOT)?;
        }
        Ok(copy)
    }

    /// Maps as records, if they have few text keys in one order, as `flatten` and JSON rows do.
    pub(super) fn records(maps: View<'a>) -> Result<Option<Self>> {
        // The first pass copies no values, which could be read back from the file only once.
        for with_values in [false, true] {
            let mut copy = Self::new(maps);
            for map in maps.rows() {
                let (entries, mut row) =
                    (map.children(), RecordRow::new(copy.columns.row(Store::ROOT, Key::Record(""))));
                let keys = entries[0].narrow();
                for (position, value) in entries[1].rows().enumerate() {
                    let slot = keys
                        .label(position)
                        .and_then(|name| row.field(&mut copy.columns, name, || name.to_owned().into()).ok());
                    match slot.filter(|_| {
                        row.in_order
                            && inside!(copy.columns[row.part], Kind::Record(record) => record.fields.len() <= FEW)
                    }) {
                        Some(slot) if with_values => copy.push(value, slot)?,
                        Some(slot) => drop(copy.columns.row(slot, Key::Unit)),
                        None => return Ok(None),
                    }
                }
                row.close(&mut copy.columns);
            }
            if with_values {
                return Ok(Some(copy));
            }
        }
        unreachable!("the second pass returns")
    }

    /// Arrays of differing shapes, as records of a shape and flat data.
    pub(super) fn arrays(view: View<'a>, arrays: &[std::rc::Rc<Array>]) -> Result<Self> {
        let mut copy = Self::new(view);
        for array in arrays {
            let slot = copy.columns.push_mark(Store::ROOT, &Mark::Form(array.form));
            // Each element type has its own columns, since an empty row could not show its type.
            let mut row = RecordRow::new(copy.columns.row(slot, Key::Record(array.ty.name())));
            for (name, ty, bytes) in [
                (names::SHAPE, ElementType::I64, bytemuck::cast_slice(&array.shape)),
                (names::DATA, array.ty, &*array.bytes()?),
            ] {
                let slot = row.field(&mut copy.columns, name, || name.into())?;
                copy.push_lists(slot, ty, &[bytes.len() / ty.size()], bytes);
            }
        }
        Ok(copy)
    }

    fn push_lists(&mut self, slot: Id, ty: ElementType, shape: &[usize], bytes: &[u8]) {
        let Some((&len, inner)) = shape.split_first() else { return self.columns.push_numbers(slot, ty, bytes) };
        let list = self.columns.open_list(slot, Key::List);
        if inner.is_empty() {
            self.columns.push_numbers(list.1, ty, bytes);
        } else {
            let step = bytes.len().checked_div(len).unwrap_or(0);
            (0..len).for_each(|row| self.push_lists(list.1, ty, inner, &bytes[row * step..][..step]));
        }
        self.columns.close_list(slot, list);
    }

    fn push_all(&mut self, view: View<'a>, slot: Id) -> Result<()> {
        if let Kind::Numbers(..) = view.kind() {
            let (ty, bytes) = view.numbers().expect("they are numbers");
            self.columns.push_numbers(slot, ty, bytes);
            return Ok(());
        }
        view.rows().try_for_each(|row| self.push(row, slot))
    }

    /// Copies one row.
    fn push(&mut self, view: View<'a>, slot: Id) -> Result<()> {
        crate::depth::with_stack(|| self.push_here(view, slot))
    }

    fn push_here(&mut self, view: View<'a>, slot: Id) -> Result<()> {
        let (columns, row) = (&mut self.columns, view.start);
        match view.kind() {
            Kind::Empty | Kind::Unit => drop(columns.row(slot, Key::Unit)),
            Kind::Numbers(..) => self.push_all(view, slot)?,
            Kind::Text(strings) => columns.push_text(slot, strings.get(row)),
            Kind::Optional(tags, some) => {
                let inner = columns.push_optional(slot, tags.codes[row] == 1);
                self.push_all(view.tagged(tags, 1, *some), inner)?;
            }
            Kind::List(..) | Kind::Map(..) => {
                let parts = view.children();
                let list = columns.open_list(slot, if parts.len() == 1 { Key::List } else { Key::Map });
                self.push_all(parts[0], list.1)?;
                if let Kind::Map(_, _, values) = self.columns[list.0].kind {
                    self.push_all(parts[1], values)?;
                }
                self.columns.close_list(slot, list);
            }
            Kind::Tuple(items) => {
                let part = columns.row(slot, Key::Tuple(items.len()));
                let slots = inside!(columns[part], Kind::Tuple(slots) => slots.clone());
                view.children().into_iter().zip(slots).try_for_each(|(item, slot)| self.push(item, slot))?;
            }
            Kind::Record(record)
                if record.name.is_empty()
                    && !columns.suits(slot, view.fields(record).map(|(field, _)| &*field.name)) =>
            {
                let list = columns.open_list(slot, Key::Map);
                let values = inside!(columns[list.0], Kind::Map(_, _, values) => *values);
                for (field, value) in view.fields(record) {
                    self.columns.push_text(list.1, field.name.as_bytes());
                    self.push(value, values)?;
                }
                self.columns.close_list(slot, list);
            }
            Kind::Record(record) => {
                let mut copy = RecordRow::new(columns.row(slot, Key::Record(record.name)));
                *columns.own_lineage(copy.part) = record.own.clone().filter(|_| self.tree.is_none());
                for (field, value) in view.fields(record) {
                    let slot = copy.field(&mut self.columns, &field.name, || field.name.clone())?;
                    self.push(value, slot)?;
                }
                copy.close(&mut self.columns);
            }
            Kind::Enum(column) => {
                let variant = column.variant(row);
                let part = columns.row(slot, Key::Enum(column.name, variant.name, variant.column.is_none()));
                *columns.own_lineage(part) = column.own.clone().filter(|_| self.tree.is_none());
                if let Some((slot, (_, data))) = columns
                    .push_variant(part, variant.name, variant.index, variant.column.is_none())
                    .zip(view.variant())
                {
                    self.push(data, slot)?;
                }
            }
            Kind::Marked(mark, inner) => {
                let slot = columns.push_mark(slot, mark);
                self.push(view.child(*inner, view.range()), slot)?;
            }
            Kind::Arrays(arrays) if arrays[row].form == Form::Plain => {
                self.push_lists(slot, arrays[row].ty, &arrays[row].shape, &arrays[row].bytes()?)
            }
            Kind::Arrays(arrays) => columns.push_array(slot, arrays[row].clone()),
            Kind::Shared(numbers) if view.store.shared[numbers[row]].uses == 1 => {
                self.push(view.shared(numbers[row]), slot)?
            }
            Kind::Shared(numbers) => {
                let part = columns.row(slot, Key::Shared);
                inside!(columns[part], Kind::Shared(copy) => copy.push(numbers[row]));
            }
            Kind::Nested(rows) => match &mut self.tree {
                Some((waiting, next)) => {
                    let slot = columns.push_mark(slot, &Mark::Form(Form::Row));
                    columns.push_numbers(slot, ElementType::I64, &next.to_le_bytes());
                    waiting.push_back(view.pooled(rows[row]));
                    *next += 1;
                }
                None => {
                    let part = columns.row(slot, Key::Nested);
                    inside!(columns[part], Kind::Nested(copy) => copy.push(rows[row]));
                }
            },
            Kind::Mixed(tags, parts) => {
                self.push(view.tagged(tags, tags.codes[row], parts[tags.codes[row] as usize]), slot)?
            }
        }
        Ok(())
    }
}
