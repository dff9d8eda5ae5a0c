//! Reading the columns back: a view is a range of one column's rows.

use std::borrow::Cow;
use std::ops::Range;

use super::column::{Array, Columns, Enum, Field, Id, Kind, Mark, Record, Store, Tags};
use crate::element::{ElementType, Number};
use crate::format::{Form, LARGE, names};

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    /// Where pools and shared values are, also when `columns` is a regrouped copy.
    pub(super) store: &'a Store,
    columns: &'a Columns,
    id: Id,
    pub(super) start: usize,
    pub(super) end: usize,
}

/// One value, for code outside the serializer.
pub(crate) enum Shown<'a> {
    None,
    Unit,
    Some(View<'a>),
    Number(ElementType, &'a [u8]),
    Text(&'a str),
    Array(&'a Array),
    /// Numbers in nested sequences of one shape.
    Grid(ElementType, Vec<usize>, Cow<'a, [u8]>),
    Sequence(Vec<View<'a>>),
    /// A variant with data is a struct of one field.
    Struct(Vec<(&'a str, View<'a>)>),
    Sparse(Form, usize, Vec<usize>, ElementType, &'a [u8]),
    Map(Vec<(View<'a>, View<'a>)>),
    Marked(&'a Mark, View<'a>),
    /// The number of a value that has several holders.
    Shared(usize, View<'a>),
}

impl<'a> View<'a> {
    pub(super) fn whole(store: &'a Store, columns: &'a Columns, id: Id) -> Self {
        Self { store, columns, id, start: 0, end: columns[id].len }
    }

    pub(crate) fn len(self) -> usize {
        self.end - self.start
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub(super) fn kind(self) -> &'a Kind {
        &self.columns[self.id].kind
    }

    pub(super) fn child(self, id: Id, range: Range<usize>) -> Self {
        Self { id, start: range.start, end: range.end, ..self }
    }

    /// A view of no rows.
    pub(super) fn none(self) -> Self {
        Self { end: self.start, ..self }
    }

    pub(super) fn row(self, row: usize) -> Self {
        self.child(self.id, self.start + row..self.start + row + 1)
    }

    pub(super) fn rows(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..self.len()).map(move |row| self.row(row))
    }

    /// The rows of the child `id` that belong to this range.
    pub(super) fn tagged<T: Copy + Into<u32> + PartialEq>(self, tags: &Tags<T>, code: T, id: Id) -> Self {
        if self.len() == tags.codes.len() {
            return self.child(id, 0..self.columns[id].len);
        }
        let codes = &tags.codes[self.range()];
        let start = codes.iter().position(|&other| other == code).map_or(0, |first| tags.position(self.start + first));
        self.child(id, start..start + codes.iter().filter(|&&other| other == code).count())
    }

    pub(super) fn field(self, field: &Field) -> Self {
        let position = |row: usize| row - field.missing.partition_point(|&missing| missing < row);
        self.child(field.column, position(self.start)..position(self.end))
    }

    /// The fields that at least one row has.
    pub(super) fn fields(self, record: &'a Record) -> impl Iterator<Item = (&'a Field, Self)> + Clone {
        record.fields.iter().map(move |field| (field, self.field(field))).filter(|(_, view)| view.len() > 0)
    }

    pub(super) fn pooled(self, (pool, row): (Id, usize)) -> Self {
        self.store.view(pool).row(row)
    }

    /// The parts of this range, one level down. A shared value is not a part.
    pub(super) fn children(self) -> Vec<Self> {
        match self.kind() {
            Kind::Optional(tags, some) => vec![self.tagged(tags, 1, *some)],
            Kind::List(offsets, items) => vec![self.child(*items, offsets[self.start]..offsets[self.end])],
            Kind::Map(offsets, keys, values) => {
                [keys, values].map(|&id| self.child(id, offsets[self.start]..offsets[self.end])).into()
            }
            Kind::Tuple(items) => items.iter().map(|&id| self.child(id, self.range())).collect(),
            Kind::Record(record) => self.fields(record).map(|(_, view)| view).collect(),
            Kind::Enum(column) => (0..)
                .zip(&column.variants)
                .filter_map(|(code, variant)| Some(self.tagged(&column.tags, code, variant.column?)))
                .collect(),
            Kind::Marked(_, inner) => vec![self.child(*inner, self.range())],
            Kind::Nested(rows) => rows[self.range()].iter().map(|&row| self.pooled(row)).collect(),
            Kind::Mixed(tags, parts) => (0..).zip(parts).map(|(code, &part)| self.tagged(tags, code, part)).collect(),
            Kind::Empty | Kind::Unit | Kind::Numbers(..) | Kind::Text(_) | Kind::Arrays(_) | Kind::Shared(_) => {
                Vec::new()
            }
        }
    }

    /// Drops what other rows of the column made necessary, and a `Some` that goes without saying.
    pub(super) fn narrow(self) -> Self {
        match self.kind() {
            Kind::Mixed(tags, parts) => match &tags.codes[self.range()] {
                [first, rest @ ..] if rest.iter().all(|code| code == first) => {
                    self.tagged(tags, *first, parts[*first as usize]).narrow()
                }
                _ => self,
            },
            Kind::Optional(tags, some) if !tags.codes[self.range()].contains(&0) => {
                let inner = self.tagged(tags, 1, *some).narrow();
                if inner.is_nullish() { self } else { inner }
            }
            _ => self,
        }
    }

    /// For a narrowed view: whether a `Some` around any row could be mistaken for the row itself.
    pub(super) fn is_nullish(self) -> bool {
        let any = |views: Vec<Self>| views.into_iter().any(|view| view.len() > 0 && view.narrow().is_nullish());
        match self.kind() {
            Kind::Unit | Kind::Optional(..) => true,
            Kind::Marked(Mark::Type(_), _) => false,
            Kind::Marked(..) | Kind::Mixed(..) => any(self.children()),
            Kind::Shared(numbers) => any(numbers[self.range()].iter().map(|&number| self.shared(number)).collect()),
            _ => false,
        }
    }

    pub(super) fn shared(self, number: usize) -> Self {
        self.store.view(self.store.shared[number].column)
    }

    /// For one row: the value itself, past pools and past sharing with nobody.
    pub(super) fn single(self) -> Self {
        let view = self.narrow();
        match view.kind() {
            Kind::Nested(rows) => view.pooled(rows[view.start]).single(),
            Kind::Shared(numbers) if view.store.shared[numbers[view.start]].uses == 1 => {
                view.shared(numbers[view.start]).single()
            }
            _ => view,
        }
    }

    /// The view without a field's hint.
    pub(super) fn unhinted(self) -> Self {
        let view = self.narrow();
        if let Kind::Marked(Mark::Hint(_), _) = view.kind() { view.children()[0].unhinted() } else { view }
    }

    pub(super) fn numbers(self) -> Option<(ElementType, &'a [u8])> {
        let view = self.narrow();
        let Kind::Numbers(ty, bytes) = view.kind() else { return None };
        Some((*ty, &bytes[view.start * ty.size()..view.end * ty.size()]))
    }

    /// The rows as sizes, if they are `usize` to serde.
    pub(super) fn sizes(self) -> Option<Vec<usize>> {
        self.numbers()
            .filter(|numbers| numbers.0 == ElementType::U64)
            .map(|numbers| bytemuck::pod_collect_to_vec(numbers.1))
    }

    /// The items of a range of lists.
    pub(super) fn items(self) -> Option<Self> {
        let view = self.narrow();
        matches!(view.kind(), Kind::List(..)).then(|| view.children()[0].narrow())
    }

    /// For a narrowed view: a row's string, or the name of its unit variant.
    pub(super) fn label_bytes(self, row: usize) -> Option<&'a [u8]> {
        match self.kind() {
            Kind::Text(strings) => Some(strings.get(self.start + row)),
            Kind::Enum(column) => Some(column.variant(self.start + row))
                .filter(|variant| variant.column.is_none())
                .map(|variant| variant.name.as_bytes()),
            _ => None,
        }
    }

    pub(super) fn label(self, row: usize) -> Option<&'a str> {
        std::str::from_utf8(self.label_bytes(row)?).ok()
    }

    /// For one row of an enum: the name and the data of a variant that has data.
    pub(super) fn variant(self) -> Option<(&'a str, Self)> {
        let Kind::Enum(column) = self.kind() else { return None };
        let variant = column.variant(self.start);
        Some((variant.name, self.tagged(&column.tags, column.tags.codes[self.start], variant.column?)))
    }

    /// One row as it would appear in a path.
    pub(super) fn key_text(self) -> Option<Cow<'a, str>> {
        self.label(0).map(Cow::from).or_else(|| {
            self.numbers().and_then(|(ty, bytes)| Number::read(ty, bytes).ok()).map(|number| number.to_string().into())
        })
    }

    /// The bytes of the large arrays inside; those of a shared value are split among its holders.
    pub(super) fn weight(self) -> usize {
        let large = |bytes: usize| if bytes >= LARGE { bytes } else { 0 };
        match self.kind() {
            _ if self.store.large == 0 || self.len() == 0 => 0,
            Kind::Arrays(arrays) => arrays[self.range()].iter().map(|array| large(array.byte_len())).sum(),
            Kind::Shared(numbers) => numbers[self.range()]
                .iter()
                .map(|&number| &self.store.shared[number])
                .map(|value| value.large.unwrap_or(0) / value.uses.max(1))
                .sum(),
            Kind::List(offsets, _) => match self.children()[0].numbers() {
                Some((ty, _)) => {
                    offsets[self.start..=self.end].windows(2).map(|row| large((row[1] - row[0]) * ty.size())).sum()
                }
                None => self.children()[0].weight(),
            },
            _ => self.children().into_iter().map(Self::weight).sum(),
        }
    }

    /// The path from this column to the open sequence or map whose items or values are `target`.
    pub(super) fn path_to_collection(self, target: Id) -> Option<String> {
        let whole = |id| Self::whole(self.store, self.columns, id);
        let below =
            |name: &str, id| whole(id).path_to_collection(target).map(|path| format!("/{}{path}", names::escape(name)));
        match self.kind() {
            Kind::List(_, items) | Kind::Map(_, _, items) if *items == target => Some(String::new()),
            // A struct or a tuple counts as a row from its start, and a sequence only from its end.
            Kind::List(offsets, items) => {
                let started = usize::from(!matches!(whole(*items).kind(), Kind::List(..) | Kind::Map(..)));
                below(&(whole(*items).len() - offsets[offsets.len() - 1]).saturating_sub(started).to_string(), *items)
            }
            Kind::Map(_, keys, values) => {
                below(&whole(*keys).row(whole(*keys).len().checked_sub(1)?).narrow().key_text()?, *values)
            }
            Kind::Tuple(items) => items.iter().enumerate().find_map(|(index, &id)| below(&index.to_string(), id)),
            Kind::Record(record) => record.fields.iter().find_map(|field| below(&field.name, field.column)),
            Kind::Enum(column) => column.variants.iter().find_map(|variant| below(variant.name, variant.column?)),
            Kind::Optional(_, inner) | Kind::Marked(_, inner) => whole(*inner).path_to_collection(target),
            Kind::Mixed(_, parts) => parts.iter().find_map(|&part| whole(part).path_to_collection(target)),
            _ => None,
        }
    }

    /// Whether this is a type that occurs inside itself.
    pub(super) fn is_recursive(self) -> bool {
        match self.kind() {
            Kind::Record(Record { own, .. }) | Kind::Enum(Enum { own, .. }) => {
                own.as_ref().is_some_and(|own| own.recursive.get())
            }
            Kind::Tuple(items) => {
                let [outer, own] = [self.id, items[0]].map(|id| self.columns[id].lineage.as_ref());
                own.is_some_and(|own| own.recursive.get() && outer.is_none_or(|outer| !std::rc::Rc::ptr_eq(outer, own)))
            }
            kind => matches!(kind, Kind::Nested(_)),
        }
    }

    /// How many values inside are of an enclosing type. Counting stops once it passes `enough`.
    pub(super) fn descendants(self, enough: usize) -> usize {
        let (mut count, mut pending) = (0, vec![self]);
        while let Some(view) = pending.pop().filter(|_| count <= enough) {
            count += if let Kind::Nested(_) = view.kind() { view.len() } else { 0 };
            pending.extend(view.children().into_iter().filter(|child| child.len() > 0));
        }
        count
    }

    /// What one row is.
    pub(crate) fn show(self) -> Shown<'a> {
        let view = self.single();
        if let Some(text) = view.label(0) {
            return Shown::Text(text);
        }
        if let Some(sparse) = view.sparse() {
            return Shown::Sparse(
                sparse.form,
                sparse.dims[0],
                bytemuck::pod_collect_to_vec(&sparse.indices),
                sparse.ty,
                sparse.values,
            );
        }
        if let Some((shape, ty, bytes)) = view.number_grid() {
            return if shape.is_empty() {
                Shown::Number(ty, view.numbers().expect("a scalar").1)
            } else {
                Shown::Grid(ty, shape, bytes)
            };
        }
        match view.kind() {
            Kind::Optional(tags, _) if tags.codes[view.start] == 0 => Shown::None,
            Kind::Optional(..) => Shown::Some(view.children()[0]),
            Kind::List(..) => Shown::Sequence(view.children()[0].rows().collect()),
            Kind::Tuple(_) => Shown::Sequence(view.children()),
            Kind::Map(..) => Shown::Map(view.children()[0].rows().zip(view.children()[1].rows()).collect()),
            Kind::Record(record) => {
                Shown::Struct(view.fields(record).map(|(field, view)| (&*field.name, view)).collect())
            }
            Kind::Enum(_) => Shown::Struct(view.variant().into_iter().collect()),
            Kind::Marked(mark, _) => Shown::Marked(mark, view.children()[0]),
            Kind::Arrays(arrays) => Shown::Array(&arrays[view.start]),
            Kind::Shared(numbers) => Shown::Shared(numbers[view.start], view.shared(numbers[view.start])),
            _ => Shown::Unit,
        }
    }
}

impl Enum {
    pub(super) fn variant(&self, row: usize) -> &super::column::Variant {
        &self.variants[self.tags.codes[row] as usize]
    }
}
