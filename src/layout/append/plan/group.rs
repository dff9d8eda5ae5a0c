//! The step for a column that is a group.

use super::{Addition, Planner, Step, misfit, other_length};
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::column::{ColumnContent, KeyOrder, MAX_NAMELESS_FIELDS, Regrouped, View};
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind};
use crate::h5::Editor;
use crate::layout::append::contents::{count_numbered, member_names};
use crate::layout::append::stored::open_dataset;
use crate::layout::append::tags::{self, Tag};

/// Maps go on as records until they have had this many different keys.
const MAX_KEYS_AS_COLUMNS: usize = 1024;

impl Planner<'_> {
    /// The step for a group that has the same form as the rows.
    pub(super) fn step_for_group<'a>(
        &self,
        group: &Editor,
        kind: Option<GroupKind>,
        rows: View<'a>,
    ) -> Result<Option<Step<'a>>> {
        let form = self.stored.marks.form;
        // The reader needs all the data of an array's column to be one dataset.
        if !matches!(form, Form::Plain | Form::Bytes | Form::Attributed) {
            return Ok(None);
        }
        let addition = match (kind, rows.content()) {
            (Some(GroupKind::Value), _) => Addition::Wrapped(rows),
            (Some(GroupKind::Mixed), _) if !rows.is_null() => Addition::Parts(rows),
            (Some(GroupKind::Enum), _) => return self.step_for_variants(group, rows),
            (Some(GroupKind::List), ColumnContent::List { .. })
            | (Some(GroupKind::Map), ColumnContent::Map { .. })
            | (None, ColumnContent::Record(_)) => Addition::Collections(rows),
            (Some(GroupKind::List), ColumnContent::Tuple(_)) => {
                Addition::Regrouped(Regrouped::lists(rows)?)
            }
            (Some(GroupKind::Sequence), _) => return step_for_tuples(count_numbered(group)?, rows),
            (Some(GroupKind::Map), _) => return Ok(Regrouped::maps(rows)?.map(add_regrouped)),
            (None, ColumnContent::Map { .. }) => return step_for_maps_as_records(group, rows),
            (None, ColumnContent::Enum(_)) if may_hold_variants(group)? => {
                return Ok(Some(Step::OwnPart));
            }
            _ => return Ok(None),
        };
        Ok(Some(Step::Add(addition)))
    }

    /// The step for a group whose form says how rows without one are stored.
    pub(super) fn step_for_form<'a>(
        &self,
        group: &Editor,
        kind: Option<GroupKind>,
        rows: View<'a>,
    ) -> Result<Option<Step<'a>>> {
        let form = self.stored.marks.form;
        if form == Form::Text && kind == Some(GroupKind::List) && rows.is_text() {
            return Ok(Some(add_regrouped(Regrouped::text_as_bytes(rows))));
        }
        if kind.is_some() {
            return Ok(None);
        }
        if let Some(vectors) = rows.sparse_vectors().filter(|vectors| vectors.form == form) {
            let fits =
                vectors.values.is_empty() || Some(vectors.element) == element_of_data(group)?;
            return Ok(fits.then_some(Step::Add(Addition::Sparse(vectors))));
        }
        let Some(arrays) = rows.arrays() else {
            return Ok(None);
        };
        let element = element_of_data(group)?;
        if !arrays
            .iter()
            .all(|array| array.ty.form == form && Some(array.ty.element) == element)
        {
            return Ok(None);
        }
        Ok(Some(add_regrouped(Regrouped::shapes_and_data(
            rows, arrays,
        )?)))
    }

    /// A tag that names a member stands for a variant with data, so a name cannot serve both ways.
    fn step_for_variants<'a>(&self, group: &Editor, rows: View<'a>) -> Result<Option<Step<'a>>> {
        let Some(variants) = rows.as_variants() else {
            return Ok(None);
        };
        let is_member = |name| group.has_member(&self.slot.escape(name));
        let clash = |name: &str, earlier: &str| {
            let refusal = error!(
                Mismatch,
                "in the earlier rows, the variant `{name}` has {earlier}"
            );
            Ok(Some(Step::Misfit(refusal)))
        };
        for name in &variants.units {
            if is_member(name)? {
                return clash(name, "data");
            }
        }
        for (name, _) in &variants.data {
            if is_member(name)? {
                continue;
            }
            let all = open_dataset(self.slot.member(group, names::TAG).open()?)?;
            if tags::count(all.as_dataset(), all.rows(), Tag::Name(name.as_bytes()))? > 0 {
                return clash(name, "no data");
            }
        }
        Ok(Some(Step::Add(Addition::Variants(variants))))
    }
}

fn step_for_tuples(len: usize, rows: View<'_>) -> Result<Option<Step<'_>>> {
    Ok(match rows.content() {
        ColumnContent::Tuple(items) if items.len() == len => {
            Some(Step::Add(Addition::Collections(rows)))
        }
        ColumnContent::Tuple(items) => Some(other_length(len, items.len())),
        ColumnContent::List { .. } if rows.common_list_len() == Some(len) => {
            Some(add_regrouped(Regrouped::tuples(rows, len)?))
        }
        ColumnContent::List { .. } => Some(misfit(
            format_args!("{len} elements"),
            "another number of them",
        )),
        _ => None,
    })
}

/// Whether records can have come from variants with data, each of which is a struct of one field.
fn may_hold_variants(records: &Editor) -> Result<bool> {
    let fields = member_names(&records.parsed()?)?;
    for field in &fields {
        if !records.has_link(&Beside::Has.of(field))? {
            return Ok(fields.len() == 1);
        }
    }
    Ok(true)
}

/// Each key becomes a column, so maps with ever new keys must not go on as records.
fn step_for_maps_as_records<'a>(group: &Editor, maps: View<'a>) -> Result<Option<Step<'a>>> {
    let Some(records) = Regrouped::records(maps, KeyOrder::Any, MAX_NAMELESS_FIELDS)? else {
        return Ok(None);
    };
    let mut new_fields = 0;
    if let ColumnContent::Record(record) = records.view().content() {
        for field in &record.fields {
            new_fields += usize::from(!group.has_member(&names::escape(&field.name))?);
        }
    }
    if new_fields > 0 && member_names(&group.parsed()?)?.len() + new_fields > MAX_KEYS_AS_COLUMNS {
        return Ok(None);
    }
    Ok(Some(add_regrouped(records)))
}

/// The type of the numbers in a column of sparse vectors, or of arrays that differ in shape.
fn element_of_data(group: &Editor) -> Result<Option<ElementType>> {
    let mut data = group.member(names::DATA)?;
    if let Some(lists) = &data
        && lists.is_group()?
    {
        data = lists.member(names::ITEMS)?;
    }
    match data {
        Some(data) if !data.is_group()? => Ok(data.parsed()?.datatype(None)?.element()),
        _ => Ok(None),
    }
}

fn add_regrouped(copy: Regrouped<'_>) -> Step<'_> {
    Step::Add(Addition::Regrouped(copy))
}
