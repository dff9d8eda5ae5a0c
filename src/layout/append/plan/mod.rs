//! Choosing how rows get into a stored column. Only its outermost level is looked at, and nothing is
//! changed.

mod dataset;
mod group;

use std::fmt::Display;

use super::resemblance::Kind;
use super::slot::Slot;
use super::stored::{Marks, Stored, StoredObject};
use crate::base::element::ElementType;
use crate::base::error::{Error, Result, error};
use crate::column::{ColumnContent, NumberGrid, Regrouped, SparseLines, Variants, View};
use crate::format::{Form, GroupKind};

pub(super) enum Step<'a> {
    Add(Addition<'a>),
    /// The column must change first.
    Generalize(Generalization),
    /// The rows may be of the same type as the earlier ones, but need a column of their own.
    OwnPart,
    /// They are of another type.
    Misfit(Error),
}

/// Rows in the form that the column has.
pub(super) enum Addition<'a> {
    /// So many rows, and the numbers in them.
    Numbers(usize, NumberGrid<'a>),
    /// So many rows, and all the strings in them.
    Text(usize, View<'a>),
    /// References to these shared values.
    References(View<'a>),
    /// Lists, maps, records or tuples.
    Collections(View<'a>),
    /// A copy that is the same inside its annotations.
    Regrouped(Regrouped<'a>),
    Variants(Variants<'a>),
    Sparse(SparseLines<'a>),
    /// The rows of the member `value`.
    Wrapped(View<'a>),
    /// The rows of a mixed column, each of which goes to one of its parts.
    Parts(View<'a>),
}

pub(super) enum Generalization {
    /// Numbers get this type.
    Widen(ElementType),
    /// Arrays of one shape become lists.
    Lists,
    /// Matrices or tensors of one shape become records of a shape and data.
    ShapesAndData,
    /// Strings become the tags of an enum.
    Variants,
    /// The members of a compound become columns.
    Columns,
    /// The column becomes the member of a group, so that it can have masks.
    Wrap,
}

pub(super) struct Planner<'a> {
    pub stored: &'a Stored,
    pub slot: &'a Slot<'a>,
    /// Whether numbers of another type than the column's get a part of their own, and are not converted.
    pub keeps_types: bool,
}

impl Planner<'_> {
    pub(super) fn step<'a>(&self, rows: View<'a>) -> Result<Step<'a>> {
        let (marks, content) = Marks::of_rows(rows);
        let rows = if marks.is_empty() { content } else { rows };
        let step = self.step_inside(rows, &marks, content)?;
        let changes_shape = matches!(step, Step::Generalize(_) | Step::OwnPart);
        if changes_shape && !self.slot.leeway.allows_other_shapes() {
            return Ok(self.other_shape(&marks, content));
        }
        Ok(step)
    }

    /// `content` is what `rows` have inside `marks`.
    fn step_inside<'a>(
        &self,
        rows: View<'a>,
        marks: &Marks,
        content: View<'a>,
    ) -> Result<Step<'a>> {
        let stored = &self.stored.marks;
        if stored.is_empty() {
            let is_some = self.stored.is_group_of(Some(GroupKind::Some)) && !rows.is_nullish();
            if is_some || self.stored.is_group_of(Some(GroupKind::Value)) {
                return Ok(Step::Add(Addition::Wrapped(rows)));
            }
        }
        if rows.is_null() {
            return Ok(Step::Generalize(Generalization::Wrap));
        }
        if stored.is_empty() && self.stored.is_group_of(Some(GroupKind::Mixed)) {
            return Ok(Step::Add(Addition::Parts(rows)));
        }

        if marks.type_name == stored.type_name
            && marks.version() == stored.version()
            && let Some(step) = self.step_for_content(marks.form, content)?
        {
            return Ok(step);
        }
        if let ColumnContent::Mixed { .. } = rows.content() {
            return self.step_for_parts(rows);
        }
        Ok(self.step_by_kind(marks, content))
    }

    /// The step for rows that the column cannot be made to take.
    fn step_by_kind<'a>(&self, marks: &Marks, content: View<'_>) -> Step<'a> {
        let stored = &self.stored.marks;
        let kind = Kind::of_rows(marks, content);
        let stored_kind = Kind::of_stored(self.stored);
        let shows_version = |marks: &Marks, kind| marks.version.is_some() || kind != Kind::Unknown;
        let are_comparable = marks.type_name == stored.type_name
            && shows_version(marks, kind)
            && shows_version(stored, stored_kind);
        if are_comparable && marks.version() != stored.version() {
            return Step::Misfit(error!(
                Version,
                "the earlier rows have version {}, and the new ones version {}",
                stored.version(),
                marks.version()
            ));
        }
        if kind.resembles(stored_kind) {
            Step::OwnPart
        } else {
            misfit(stored_kind, kind)
        }
    }

    /// Rows of several kinds show that their type has several. One of them must be the column's.
    fn step_for_parts<'a>(&self, rows: View<'a>) -> Result<Step<'a>> {
        let mut last = Step::OwnPart;
        for part in rows.parts() {
            last = self.step(part)?;
            if !matches!(last, Step::Misfit(_)) {
                return Ok(Step::OwnPart);
            }
        }
        Ok(last)
    }

    /// The step for rows of the column's type and version. It is `None` if they are stored otherwise.
    fn step_for_content<'a>(&self, form: Form, rows: View<'a>) -> Result<Option<Step<'a>>> {
        if rows.is_recursive() {
            return Ok(None);
        }
        match &self.stored.object {
            StoredObject::Dataset(dataset) => {
                self.step_for_dataset(dataset.as_dataset(), form, rows)
            }
            StoredObject::Group(group, kind) if form == self.stored.marks.form => {
                self.step_for_group(group, *kind, rows)
            }
            StoredObject::Group(group, kind) if form == Form::Plain => {
                self.step_for_form(group, *kind, rows)
            }
            StoredObject::Group(..) => Ok(None),
        }
    }

    /// The refusal of a dataset that must keep the type and the shape of its rows.
    fn other_shape<'a>(&self, marks: &Marks, content: View<'_>) -> Step<'a> {
        let found = match (content.arrays(), content.number_grid()) {
            (Some([first, ..]), _) => format!("{}{:?}", first.ty.element, first.ty.shape),
            (_, Some(grid)) => format!("{}{:?}", grid.element, grid.row_shape),
            _ if content.is_null() => "nothing".to_owned(),
            _ => Kind::of_rows(marks, content).to_string(),
        };
        let wanted = match self.stored.dataset() {
            Some(dataset) => format!(
                "rows of {}{:?}",
                dataset.datatype,
                &dataset.extent.shape[1..]
            ),
            None => Kind::of_stored(self.stored).to_string(),
        };
        Step::Misfit(Error::mismatch(wanted, found))
    }
}

fn other_length<'a>(stored: usize, new: usize) -> Step<'a> {
    misfit(format_args!("{stored} elements"), new)
}

fn misfit<'a>(wanted: impl Display, found: impl Display) -> Step<'a> {
    let wanted = format_args!("{wanted}, as in the earlier rows");
    Step::Misfit(Error::mismatch(wanted, found))
}
