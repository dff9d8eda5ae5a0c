//! A value as a sequence.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::borrowed::{BareRef, ContextRef, CursorRef};
use super::complex;
use super::conventions::anndata;
use super::cursor::{Bare, Cursor, RowContext};
use super::graph::{ArrayNode, Body, ListNode, Member, Node, RecordKind, RecordNode};
use super::numbers::Numbers;
use crate::base::depth::Depth;
use crate::base::error::{Error, Result, error};
use crate::base::limits::{Budget, ROW_COST};
use crate::format::names;

/// The items of one sequence.
#[derive(Clone)]
pub(crate) struct SequenceView {
    pub(super) items: ItemSource,
    pub(super) context: RowContext,
    pub(super) len: usize,
}

#[derive(Clone)]
pub(super) enum ItemSource {
    /// Consecutive rows of one column, from the context's row on.
    Rows(Node),
    /// The context's row of one column after another.
    Members(Rc<[Node]>),
}

/// A [`SequenceView`] that borrows.
#[derive(Clone, Copy)]
pub(crate) struct ItemsRef<'a> {
    items: SourceRef<'a>,
    pub(super) context: ContextRef<'a>,
    len: usize,
}

/// An [`ItemSource`] that borrows.
#[derive(Clone, Copy)]
enum SourceRef<'a> {
    Rows(&'a Node),
    Members(&'a Rc<[Node]>),
}

/// Items that are consecutive numbers, and can be read in one piece.
pub(crate) struct NumberRun<'a> {
    pub numbers: &'a Numbers,
    pub range: Range<usize>,
}

impl SequenceView {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn as_ref(&self) -> ItemsRef<'_> {
        ItemsRef {
            items: match &self.items {
                ItemSource::Rows(column) => SourceRef::Rows(column),
                ItemSource::Members(members) => SourceRef::Members(members),
            },
            context: self.context.as_ref(),
            len: self.len,
        }
    }

    pub(crate) fn get(&self, index: usize) -> Cursor {
        self.as_ref().get(index).to_owned()
    }

    /// The row of its [column](Self::column) that is the first item.
    pub(crate) fn first_row(&self) -> usize {
        self.context.row
    }

    /// The column that the items are consecutive rows of, if there is one.
    #[inline]
    pub(crate) fn column(&self) -> Option<&Node> {
        match &self.items {
            ItemSource::Rows(column) => Some(column),
            ItemSource::Members(_) => None,
        }
    }

    #[inline]
    pub(crate) fn numbers(&self) -> Option<NumberRun<'_>> {
        self.as_ref().numbers()
    }
}

impl<'a> ItemsRef<'a> {
    #[inline(always)]
    pub(super) fn rows(context: ContextRef<'a>, column: &'a Node, rows: Range<usize>) -> Self {
        let first = context.cursor(column, rows.start);
        Self {
            items: SourceRef::Rows(first.node),
            context: first.context,
            len: rows.end - rows.start,
        }
    }

    pub(super) fn to_owned(self) -> SequenceView {
        SequenceView {
            items: match self.items {
                SourceRef::Rows(column) => ItemSource::Rows(column.clone()),
                SourceRef::Members(members) => ItemSource::Members(members.clone()),
            },
            context: self.context.to_owned(),
            len: self.len,
        }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> CursorRef<'a> {
        match self.items {
            SourceRef::Rows(node) => CursorRef {
                node,
                context: self.context.at(self.context.row + index),
            },
            SourceRef::Members(members) => self.context.beside(&members[index]),
        }
    }

    #[inline(always)]
    pub(crate) fn numbers(self) -> Option<NumberRun<'a>> {
        let SourceRef::Rows(column) = self.items else {
            return None;
        };
        let start = self.context.row;
        Some(NumberRun {
            numbers: column.as_numbers()?,
            range: start..start + self.len,
        })
    }
}

impl<'a> BareRef<'a> {
    /// The items of a list, a tuple, or an array that has an axis.
    #[inline(always)]
    pub(crate) fn stored_items(self) -> Result<Option<ItemsRef<'a>>> {
        match self.body() {
            Body::List(list) => self.list_items(list).map(Some),
            Body::Array(array) => Ok(self.array_items(array)),
            Body::Tuple(members) => Ok(Some(ItemsRef {
                items: SourceRef::Members(members),
                context: self.context,
                len: members.len(),
            })),
            _ => Ok(None),
        }
    }

    #[inline(always)]
    fn list_items(self, list: &'a ListNode) -> Result<ItemsRef<'a>> {
        let start = list.offset(self.row())?;
        let end = list.offset(self.row() + 1)?;
        if !list.is_range(start, end) {
            return Err(list.bad_offsets(start, end));
        }
        // The items are opened even for an empty row, which thus shows their type.
        let items = list.items.opened()?;
        Ok(ItemsRef::rows(
            self.context,
            items,
            start as usize..end as usize,
        ))
    }

    #[inline(always)]
    fn array_items(self, array: &'a ArrayNode) -> Option<ItemsRef<'a>> {
        let &len = array.shape.first()?;
        if array.is_matlab_empty() {
            return Some(ItemsRef::rows(self.context, &array.elements, 0..0));
        }
        let (column, first) = match &array.subarrays {
            Some(subarrays) => (subarrays, self.row() * len),
            None => (&array.elements, array.start + self.row() * len),
        };
        Some(ItemsRef::rows(self.context, column, first..first + len))
    }

    #[inline(always)]
    fn budget(self) -> Option<&'a Arc<Budget>> {
        match self.body() {
            Body::Array(array) => array.budget.as_ref(),
            Body::List(list) => list.budget.as_ref(),
            _ => None,
        }
    }

    /// Counts the value's `items` toward the limit, before they are visited one by one.
    #[inline(always)]
    pub(crate) fn charge(self, items: ItemsRef<'_>) -> Result<()> {
        let Some(budget) = self.budget() else {
            return Ok(());
        };
        // Numbers are paid for as they are read. All that is needed here is an early refusal.
        if let Some(run) = items.numbers() {
            if run.numbers.holds(&run.range) {
                return Ok(());
            }
            return run.numbers.afford(run.range.len());
        }
        if let Body::Array(array) = self.body()
            && let Some(numbers) = array.elements.as_numbers()
        {
            numbers.afford(array.element_count())?;
        }
        budget.spend(items.len, ROW_COST)
    }

    /// How much deeper the items of this sequence may nest.
    #[inline(always)]
    pub(crate) fn depth_of_items(self, depth: Depth) -> Result<Depth> {
        match self.body() {
            // The writer counts no level for the axes of numbers, and they cannot recurse.
            Body::Array(array) if array.elements.as_numbers().is_some() => Ok(depth),
            _ => depth.sequence(),
        }
    }
}

impl Bare {
    /// The items, if the value is any kind of sequence.
    pub(crate) fn sequence(&self) -> Result<Option<SequenceView>> {
        match self.as_ref().stored_items()? {
            Some(items) => Ok(Some(items.to_owned())),
            None => self.unusual_items(),
        }
    }

    /// The same for a sequence of scalars, which an array of shape 1×n or n×1 is too.
    #[inline]
    pub(crate) fn vector(&self) -> Result<Option<SequenceView>> {
        let Body::Array(array) = self.body() else {
            return self.sequence();
        };
        if array.shape.len() < 2 {
            return self.sequence();
        }
        let long_axes = array.shape.iter().filter(|&&len| len != 1).count();
        let has_no_rows = array.shape[0] == 0 || array.is_matlab_empty();
        if long_axes > 1 && !has_no_rows {
            return Ok(None);
        }
        let len = array.element_count();
        let start = array.start + self.row() * len;
        Ok(Some(self.rows_as_items(&array.elements, start, len)))
    }

    /// The error for a value that is no sequence.
    #[cold]
    pub(crate) fn not_a_sequence(&self, wanted: impl Display) -> Error {
        let error = self.mismatch(wanted);
        if let Some(gap) = self.record().and_then(first_missing_number) {
            return error.noting(format_args!(
                "its members are numbered, but `{gap}` is missing; a map with numbers as keys takes them"
            ));
        }
        match self.body() {
            Body::Record(record) if record.is_group() && record.has_links() => {
                error.noting(format_args!(
                    "if its members are the columns of a table, \
                     give the group the attribute `{}` with the number of rows",
                    names::ROWS
                ))
            }
            _ => error,
        }
    }

    /// The limits that its items count toward, if it is a list or an array in a file.
    pub(crate) fn budget(&self) -> Option<&Arc<Budget>> {
        self.as_ref().budget()
    }

    /// See [`BareRef::charge`].
    pub(crate) fn charge(&self, items: &SequenceView) -> Result<()> {
        self.as_ref().charge(items.as_ref())
    }

    #[inline(always)]
    pub(super) fn rows_as_items(&self, column: &Node, start: usize, len: usize) -> SequenceView {
        ItemsRef::rows(self.context.as_ref(), column, start..start + len).to_owned()
    }

    #[inline]
    fn members_as_items(&self, members: Rc<[Node]>) -> SequenceView {
        SequenceView {
            len: members.len(),
            items: ItemSource::Members(members),
            context: self.context.clone(),
        }
    }

    /// The items of a value that is something else first, and a sequence only on request.
    fn unusual_items(&self) -> Result<Option<SequenceView>> {
        Ok(match self.body() {
            Body::Array(without_axes) => self.first_element(without_axes).bare()?.sequence()?,
            Body::Null(_) => Some(self.members_as_items(Rc::new([]))),
            Body::Shape(shape) => {
                let lengths = shape.iter().map(|&len| Node::size(len));
                Some(self.members_as_items(lengths.collect()))
            }
            Body::Bytes(sequences) => self.beside(sequences).bare()?.sequence()?,
            Body::Numbers(numbers) => complex::parts_of_number(numbers, self.row())?
                .map(|parts| self.rows_as_items(&parts, 0, 2)),
            Body::Compressed(matrix) if matrix.by_rows => {
                Some(self.rows_as_items(&matrix.lines, 0, matrix.shape[0]))
            }
            Body::Record(record) => self.record_items(record)?,
            _ => None,
        })
    }

    fn record_items(&self, record: &RecordNode) -> Result<Option<SequenceView>> {
        if let Some(parts) = complex::parts_of_record(record) {
            let parts = [parts.real.clone(), parts.imaginary.clone()];
            return Ok(Some(self.members_as_items(Rc::new(parts))));
        }
        if record.kind == RecordKind::Compound {
            let members = record.members.iter().map(|member| member.node.clone());
            return Ok(Some(self.members_as_items(members.collect())));
        }
        if !record.is_group() {
            return Ok(None);
        }
        if let Some(matrix) = self.as_compressed()? {
            return matrix.sequence();
        }
        if let Some(column) = anndata::column(record)? {
            return Cursor::lone(column).bare()?.sequence();
        }
        let Some(numbered) = numbered_members(&record.members) else {
            return Ok(None);
        };
        // A struct of scalars is a group of attributes alone, and must not pass for an empty list.
        let is_struct_of_scalars =
            record.kind == RecordKind::Group && numbered.is_empty() && !record.members.is_empty();
        if is_struct_of_scalars {
            return Ok(None);
        }
        Ok(Some(self.members_as_items(numbered)))
    }
}

impl ListNode {
    #[inline(always)]
    fn offset(&self, row: usize) -> Result<i64> {
        let offset = self.offsets.get(row);
        offset.map_err(|error| error.malformed("an offset"))
    }

    /// Where each of some rows starts among the items, and then where the last one ends.
    pub(crate) fn offsets(&self, rows: Range<usize>) -> Result<Vec<usize>> {
        let bounds = rows.start..rows.end + 1;
        let offsets: Vec<i64> = match self.offsets.as_numbers() {
            Some(numbers) => numbers
                .vec(bounds)
                .map_err(|error| error.malformed("an offset"))?,
            None => bounds.map(|row| self.offset(row)).collect::<Result<_>>()?,
        };
        let mut start = offsets[0];
        for &end in &offsets {
            if !self.is_range(start, end) {
                return Err(self.bad_offsets(start, end));
            }
            start = end;
        }
        Ok(offsets.into_iter().map(|offset| offset as usize).collect())
    }

    #[inline(always)]
    fn is_range(&self, start: i64, end: i64) -> bool {
        0 <= start && start <= end && end as u64 <= self.item_count as u64
    }

    #[cold]
    fn bad_offsets(&self, start: i64, end: i64) -> Error {
        error!(
            Malformed,
            "the offsets {start} and {end} do not bound a range of the {} items", self.item_count
        )
    }
}

/// The members named `0`, `1` and so on in that order, if those are exactly their names.
///
/// Attributes with other names describe the sequence, and are not part of it.
pub(super) fn numbered_members(members: &[Member]) -> Option<Rc<[Node]>> {
    let mut numbered = Vec::new();
    for member in members {
        match names::index(&member.name) {
            Some(index) => numbered.push((index, &member.node)),
            None if member.is_attribute() => {}
            None => return None,
        }
    }
    numbered.sort_by_key(|(index, _)| *index);
    if !numbered
        .iter()
        .map(|(index, _)| *index)
        .eq(0..numbered.len())
    {
        return None;
    }
    Some(numbered.into_iter().map(|(_, node)| node.clone()).collect())
}

/// The first gap in the names of a record whose members are all numbered.
fn first_missing_number(record: &RecordNode) -> Option<usize> {
    let mut numbers = HashSet::new();
    for member in &record.members {
        numbers.insert(names::index(&member.name)?);
    }
    (0..numbers.len()).find(|number| !numbers.contains(number))
}
