//! Adding rows to the columns of a stored sequence, as their [`Encoding`] describes them.

mod dataset;
mod slot;
mod stored;
mod template;
mod truncate;
mod undo;

pub(crate) use stored::{
    carry_attributes, first_dataset, is_sequence_of_groups, is_wrapper, start_like,
};
pub(crate) use truncate::truncate;

use std::rc::Rc;

use self::slot::{Slot, another_type, is_group_of_kind};
use self::template::Template;
use self::undo::UndoLog;
use super::encoding::{ColumnMember, Encoding, GroupEncoding, Index, MemberContent, Style};
use crate::base::depth::with_stack;
use crate::base::element::ElementType;
use crate::base::error::{Error, ErrorKind, Result, bail, error};
use crate::column::{Annotation, ArrayType, DenseArray, NumberGrid, Store, View};
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::{Data, Editor};
use crate::options::Options;
use crate::parse::{Object, ObjectKind};

/// Appends rows to the sequence at a member of `group`, which is created if it is missing.
///
/// If that fails, the sequence stays as it was.
pub(crate) fn append(rows: View<'_>, group: &Editor, name: &str, options: &Options) -> Result<()> {
    let mut append = Append {
        options,
        undo: UndoLog::default(),
    };
    let group = Rc::new(group.share()?);
    group
        .as_builder()
        .file()
        .count_load_cost(rows.store.rows_cost());
    append.together_or_apart(rows, &group, name)
}

/// Appends `len` arrays of numbers to the dataset at a member, which is created if it is missing.
pub(crate) fn append_frames(
    len: usize,
    frames: NumberGrid<'_>,
    group: &Editor,
    name: &str,
    options: &Options,
) -> Result<()> {
    let mut append = Append {
        options,
        undo: UndoLog::default(),
    };
    let group = Rc::new(group.share()?);
    let mut slot = Slot::new(&group, name, 0);
    if slot.has_object()? {
        slot.rows = slot.stored_len()?;
    }
    append.frames(len, frames, &slot)
}

/// Starts a sequence at a member that is missing, to take the place of an empty dataset.
///
/// The rows must fit the type and the shape of that dataset, and the sequence gets its attributes.
pub(crate) fn append_in_place_of(
    empty: &Object,
    rows: View<'_>,
    group: &Editor,
    name: &str,
    options: &Options,
) -> Result<()> {
    let template = Template::of(empty)?;
    if let Some((datatype, row_shape)) = template.dataset_for(rows)? {
        let group = Rc::new(group.share()?);
        dataset::create(
            &Slot::new(&group, name, 0),
            &datatype,
            &row_shape,
            options,
            &mut UndoLog::default(),
        )?;
    }
    append(rows, group, name, options)?;
    match group.member(name)? {
        Some(sequence) => template.copy_attributes_to(sequence),
        None => Ok(()),
    }
}

/// One append.
struct Append<'a> {
    options: &'a Options,
    undo: UndoLog,
}

impl Append<'_> {
    /// Rows that fit the sequence one by one may not fit one column together. Maps can have too many
    /// different keys among them, for example. Such rows are appended in halves.
    fn together_or_apart(&mut self, rows: View<'_>, group: &Rc<Editor>, name: &str) -> Result<()> {
        let start = self.undo.len();
        let Err(error) = self.sequence(rows.narrow(), group, name) else {
            return Ok(());
        };
        self.undo.take_back_to(start);
        let may_fit_apart = matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Mismatch);
        if rows.len() == 1 || !may_fit_apart {
            return Err(error);
        }

        let middle = rows.len() / 2;
        for half in [rows.slice(0..middle), rows.slice(middle..rows.len())] {
            if let Err(error) = self.together_or_apart(half, group, name) {
                self.undo.take_back_to(start);
                return Err(error);
            }
        }
        Ok(())
    }

    fn sequence(&mut self, rows: View<'_>, group: &Rc<Editor>, name: &str) -> Result<()> {
        if rows.is_nullish() {
            bail!(
                Unsupported,
                "a bare option or unit cannot be appended; put it in a struct"
            );
        }
        let mut slot = Slot::new(group, name, 0);
        let stored_kind = slot.parsed()?.map(|object| object.kind());
        if stored_kind.is_some() {
            slot.rows = slot.stored_len()?;
        }

        // Lists of one length start a stack of frames, unless they are empty. This is the one place
        // where a later row may not fit, and it is worth that: a video is one dataset.
        match (rows.number_grid(), stored_kind) {
            (Some(grid), Some(ObjectKind::Dataset)) => self.frames(rows.len(), grid, &slot)?,
            (Some(grid), None) if !grid.row_shape.contains(&0) => {
                self.frames(rows.len(), grid, &slot)?
            }
            _ => self.column(rows, &slot)?,
        }

        // The count is written last. It also says that the markers beside it are about each row.
        let sequence = slot.open()?;
        let object = sequence.parsed()?;
        let is_marked =
            object.has_attribute(names::FORM)? || object.has_attribute(names::VERSION)?;
        let marks_rows = is_marked && slot.rows == 0;
        if object.kind() == ObjectKind::Group || object.has_attribute(names::ROWS)? || marks_rows {
            slot.set_row_count(slot.rows + rows.len(), &mut self.undo)?;
        }
        sequence.close()
    }

    fn dataset(
        &mut self,
        slot: &Slot<'_>,
        len: usize,
        row_shape: &[usize],
        data: &Data<'_>,
    ) -> Result<()> {
        if !slot.has_object()? {
            dataset::create(
                slot,
                data.datatype(),
                row_shape,
                self.options,
                &mut self.undo,
            )?;
        } else if let [items_per_row, item_shape @ ..] = row_shape
            && let Some(stored) = slot.parsed()?
            && is_group_of_kind(&stored, Some(GroupKind::List))?
        {
            return self.arrays_as_lists(slot, len, *items_per_row, item_shape, data);
        }
        dataset::add_rows(slot, len, row_shape, data, &mut self.undo)
    }

    /// Appends arrays to a column of lists. A sequence that was saved whole does not show which of
    /// the two its type has, and is written again with lists.
    fn arrays_as_lists(
        &mut self,
        slot: &Slot<'_>,
        len: usize,
        items_per_row: usize,
        item_shape: &[usize],
        data: &Data<'_>,
    ) -> Result<()> {
        let group = Rc::new(slot.open_or_create_group(Some(GroupKind::List), &mut self.undo)?);
        let offsets: Vec<_> = (0..=len).map(|row| row * items_per_row).collect();
        let earlier_items =
            self.offsets(&offsets, &slot.member(&group, names::OFFSETS, slot.rows))?;
        let items = slot.member(&group, names::ITEMS, earlier_items);
        if !items.has_object()? || items.has_mask(Beside::Some)? {
            return Err(another_type());
        }
        self.dataset(&items, len * items_per_row, item_shape, data)
    }

    fn frames(&mut self, len: usize, grid: NumberGrid<'_>, slot: &Slot<'_>) -> Result<()> {
        let data = Data::numbers(grid.element, grid.bytes)?;
        self.dataset(slot, len, &grid.row_shape, &data)
    }

    fn column(&mut self, rows: View<'_>, slot: &Slot<'_>) -> Result<()> {
        with_stack(|| self.column_on_this_stack(rows.narrow(), slot))
    }

    fn column_on_this_stack(&mut self, rows: View<'_>, slot: &Slot<'_>) -> Result<()> {
        let refused = match Encoding::of(rows, Style::Growable)? {
            Encoding::Dataset { row_shape, data } => {
                return self.dataset(slot, rows.len(), &row_shape, &data);
            }
            Encoding::Stack(arrays) => return self.stack(rows.store, arrays, slot),
            Encoding::Regrouped(copy) => return self.column(copy.view(), slot),
            Encoding::Annotated(annotation, inner) => {
                return self.annotated(annotation, inner, slot);
            }
            Encoding::Group(group) => match group.kind {
                Some(GroupKind::Map) => "a map whose keys are not a few different strings",
                Some(GroupKind::Enum) => "an enum with data",
                Some(GroupKind::Mixed) => "values of different types in one sequence",
                _ => return self.group(rows, &group, slot),
            },
            Encoding::TextAsBytes { .. } => "a string that holds NUL",
            Encoding::Wrapped(_) => "an option or a unit that has a version",
            Encoding::References(_) => "a shared value",
            Encoding::Trees => "a tree",
            Encoding::SparseMatrix(_) => "a sparse matrix",
        };
        Err(cannot_append(refused))
    }

    fn annotated(
        &mut self,
        annotation: &Annotation,
        inner: View<'_>,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let mut slot = slot.clone();
        match *annotation {
            Annotation::Hint(hint) => slot.hint = hint.inside(slot.hint),
            Annotation::Version(_) if slot.version.is_some() => {
                return Err(cannot_append("a versioned type directly inside another"));
            }
            Annotation::Version(version) => slot.version = Some(version),
            Annotation::Form(Form::Bytes) => slot.form = Form::Bytes,
            Annotation::Form(Form::Link) => return Err(cannot_append("a link")),
            Annotation::Form(Form::Attributed) => {
                return Err(cannot_append("a value with attributes"));
            }
            Annotation::Form(_) => return Err(cannot_append("a nested option")),
            Annotation::Type(_) => return Err(cannot_append("a trait object")),
        }
        self.column(inner, &slot)
    }

    fn stack(&mut self, store: &Store, arrays: &[Rc<DenseArray>], slot: &Slot<'_>) -> Result<()> {
        let describe = |ty: &ArrayType| format!("{}{:?}", ty.element, ty.shape);
        let first = &arrays[0].ty;
        let mut bytes = Vec::new();
        for array in arrays {
            if array.ty.element != first.element || array.ty.shape != first.shape {
                return Err(Error::mismatch(describe(first), describe(&array.ty)));
            }
            bytes.extend_from_slice(&store.bytes_of(array)?);
        }
        let slot = Slot {
            form: first.form,
            ..slot.clone()
        };
        self.dataset(
            &slot,
            arrays.len(),
            &first.shape,
            &Data::numbers(first.element, bytes)?,
        )
    }

    /// Appends records, tuples or lists.
    fn group(
        &mut self,
        rows: View<'_>,
        encoding: &GroupEncoding<'_>,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let group = Rc::new(slot.open_or_create_group(encoding.kind, &mut self.undo)?);
        if let Index::Offsets(offsets) = &encoding.index {
            let earlier_items =
                self.offsets(offsets, &slot.member(&group, names::OFFSETS, slot.rows))?;
            return self.member(
                &encoding.members[0],
                slot.member(&group, names::ITEMS, earlier_items),
            );
        }

        let absent = absent_members(&group, rows, &encoding.members)?;
        for member in encoding.members.iter().chain(&absent) {
            let name = if slot.name == Editor::ITSELF {
                names::escape_in_root(&member.name)
            } else {
                names::escape(&member.name)
            };
            let member_slot = slot.member(&group, &name, slot.rows);
            self.member(member, member_slot)
                .map_err(|error| error.within(&name))?;
        }
        Ok(())
    }

    /// Appends the offsets of new lists, and returns the number of items in the earlier ones.
    ///
    /// `slot` counts the earlier lists, which have one more offset than that.
    fn offsets(&mut self, offsets: &[usize], slot: &Slot<'_>) -> Result<usize> {
        if !slot.has_object()? {
            self.dataset(
                &Slot {
                    rows: 0,
                    ..slot.clone()
                },
                offsets.len(),
                &[],
                &Data::sizes(offsets)?,
            )?;
            return Ok(0);
        }
        let slot = Slot {
            rows: slot.rows + 1,
            ..slot.clone()
        };
        let earlier_items = slot.last_count()?;
        let ends: Vec<_> = offsets[1..]
            .iter()
            .map(|offset| earlier_items + offset)
            .collect();
        self.dataset(&slot, ends.len(), &[], &Data::sizes(&ends)?)?;
        Ok(earlier_items)
    }

    /// Appends to a record's field or to a list's items, and to the masks beside them.
    fn member(&mut self, member: &ColumnMember<'_>, mut slot: Slot<'_>) -> Result<()> {
        let encoding = member.encode(Style::Growable)?;
        for hint in &encoding.hints {
            slot.hint = hint.inside(slot.hint).inherited();
        }
        let constant = slot.constant()?;
        let has_object = slot.has_object()?;
        let existed = has_object || constant.is_some();
        let is_unit = matches!(encoding.content, MemberContent::Constant(Nothing::Unit));
        if existed && !member.rows.is_empty() && is_unit != (constant == Some(Nothing::Unit)) {
            return Err(another_type());
        }

        let len = member.group_len();
        let all_rows = vec![1; len];
        let has = member.has.as_deref().unwrap_or(&all_rows);
        let is_new_field = !existed && slot.rows > 0;
        if member.has.is_some() || is_new_field || slot.has_mask(Beside::Has)? {
            self.mask(&slot, Beside::Has, has, existed)?;
        }

        // A member stays a constant for as long as no row has shown its type.
        let has_no_values =
            member.rows.is_empty() || matches!(encoding.content, MemberContent::Constant(_));
        if has_no_values && !has_object {
            if constant.is_none() {
                let nothing = if is_unit {
                    Nothing::Unit
                } else {
                    Nothing::None
                };
                slot.write_constant(nothing, &mut self.undo)?;
            }
            return Ok(());
        }

        let follows_nones = constant.is_some() && slot.rows > 0;
        if encoding.some.is_some() || follows_nones || slot.has_mask(Beside::Some)? {
            let some = encoding.some.as_deref().unwrap_or(has);
            self.mask(&slot, Beside::Some, some, has_object)?;
        }
        if constant.is_some() {
            slot.remove_none_constant(&mut self.undo)?;
        }
        self.member_content(encoding.content, len, slot)
    }

    fn member_content(
        &mut self,
        content: MemberContent<'_>,
        len: usize,
        mut slot: Slot<'_>,
    ) -> Result<()> {
        let is_masked = slot.has_mask(Beside::Has)? || slot.has_mask(Beside::Some)?;
        match content {
            MemberContent::Scalars { data, .. } => {
                slot.may_have_gaps = true;
                self.dataset(&slot, len, &[], &data)
            }
            MemberContent::NestedOption(_) => Err(cannot_append("a nested option")),
            MemberContent::Column(rows) if !rows.is_empty() => {
                // The only scalar that gets here is a string with NUL, which has an error of its own.
                if is_masked && !rows.is_scalar() {
                    return Err(cannot_be_masked());
                }
                self.column(rows, &slot)
            }
            _ if slot.open()?.parsed()?.kind() == ObjectKind::Dataset => {
                dataset::add_fillers(&slot, len, &mut self.undo)
            }
            _ if len == 0 => Ok(()),
            _ => Err(cannot_be_masked()),
        }
    }

    /// Appends to the mask beside a member. If the mask is new, it is the same for all earlier rows.
    fn mask(
        &mut self,
        member: &Slot<'_>,
        beside: Beside,
        mask: &[u8],
        earlier_rows_have_it: bool,
    ) -> Result<()> {
        let name = beside.of(member.name);
        let mut slot = member.member(member.group, &name, member.rows);
        let mut values = Vec::new();
        if !slot.has_object()? {
            values.resize(slot.rows, u8::from(earlier_rows_have_it));
            slot.rows = 0;
        }
        values.extend_from_slice(mask);
        self.dataset(
            &slot,
            values.len(),
            &[],
            &Data::numbers(ElementType::Bool, &values)?,
        )
    }
}

/// The members that earlier rows have and these rows lack, each with no rows.
fn absent_members<'a>(
    group: &Editor,
    rows: View<'a>,
    present: &[ColumnMember<'_>],
) -> Result<Vec<ColumnMember<'a>>> {
    let object = group.parsed()?;
    let mut absent = Vec::new();
    for stored in [object.attributes()?, object.link_names()?].concat() {
        let is_format_marker = stored == names::FILETYPE && object.is_root();
        if let Some(name) = names::unescape(&stored)
            && !is_format_marker
            && present.iter().all(|member| member.name != name)
        {
            let mut member = ColumnMember::new(name.into_owned(), rows.slice(0..0));
            member.has = Some(vec![0; rows.len()]);
            absent.push(member);
        }
    }
    Ok(absent)
}

fn cannot_append(what: &str) -> Error {
    error!(Unsupported, "{what} cannot be appended")
}

fn cannot_be_masked() -> Error {
    error!(
        Unsupported,
        "only numbers, strings and unit variants can be optional or skipped in appended records"
    )
}
