//! A member of a group that rows are being added to, and what it holds so far.

use std::rc::Rc;

use super::undo::{Change, UndoLog};
use crate::base::error::{Error, Result, bail, error};
use crate::format::names::{self, Beside};
use crate::format::survey::{count_at, count_attribute};
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::Editor;
use crate::layout::place::{Marker, nothing_data};
use crate::options::Hint;
use crate::parse::{Cells, Object, ObjectKind};

/// The version of a type that does not say.
const FIRST_VERSION: usize = 1;

/// A member of a group. It may not exist yet.
#[derive(Clone)]
pub(super) struct Slot<'a> {
    pub group: &'a Rc<Editor>,
    /// Its name in HDF5.
    pub name: &'a str,
    /// How many rows it had before this append.
    pub rows: usize,
    pub hint: Hint,
    /// The version of the new rows' type.
    pub version: Option<u32>,
    /// The form of the new rows.
    pub form: Form,
    /// Whether it is a field of scalars, for which some records may have no value.
    pub may_have_gaps: bool,
}

impl<'a> Slot<'a> {
    pub(super) fn new(group: &'a Rc<Editor>, name: &'a str, rows: usize) -> Self {
        Self {
            group,
            name,
            rows,
            hint: Hint::default(),
            version: None,
            form: Form::Plain,
            may_have_gaps: false,
        }
    }

    /// Another slot, which inherits the hint of this one.
    pub(super) fn member<'b>(&self, group: &'b Rc<Editor>, name: &'b str, rows: usize) -> Slot<'b> {
        Slot {
            hint: self.hint,
            ..Slot::new(group, name, rows)
        }
    }

    pub(super) fn has_object(&self) -> Result<bool> {
        self.group.has_link(self.name)
    }

    pub(super) fn has_mask(&self, beside: Beside) -> Result<bool> {
        self.group.has_link(&beside.of(self.name))
    }

    pub(super) fn object(&self) -> Result<Option<Editor>> {
        self.group.member(self.name)
    }

    /// Its object with the links and attributes that it has now, if it has one.
    pub(super) fn parsed(&self) -> Result<Option<Object>> {
        self.group.parsed_member(self.name)
    }

    pub(super) fn open(&self) -> Result<Editor> {
        self.object()?
            .ok_or_else(|| error!(NotFound, "a soft link leads nowhere"))
    }

    /// What all its rows are, if it is an attribute that says so.
    pub(super) fn constant(&self) -> Result<Option<Nothing>> {
        if !self.group.has_attribute(self.name)? {
            return Ok(None);
        }
        if let (_, Cells::Labels(_, _, labels)) = self.group.parsed()?.read_attribute(self.name)?
            && let [(label, _)] = &labels[..]
            && let Some(nothing) = Nothing::named(label)
        {
            return Ok(Some(nothing));
        }
        Err(another_type())
    }

    /// The number of rows that a whole sequence has.
    pub(super) fn stored_len(&self) -> Result<usize> {
        let sequence = self.open()?;
        let object = sequence.parsed()?;
        if object.kind() != ObjectKind::Dataset {
            return count_attribute(&object, names::ROWS)?.ok_or_else(fixed_size);
        }
        let dataset = sequence.parsed_dataset()?;
        Ok(dataset.extent.shape.first().copied().unwrap_or(0))
    }

    /// The last element of a dataset of offsets.
    pub(super) fn last_count(&self) -> Result<usize> {
        let dataset = self.open()?.parsed_dataset()?;
        if dataset.extent.shape != [self.rows] {
            bail!(
                Malformed,
                "the offsets do not match the {} earlier rows",
                self.rows - 1
            );
        }
        count_at(&dataset, self.rows - 1)
    }

    /// Fails unless the earlier rows, which `object` holds, have the same markers as the new ones.
    pub(super) fn check_markers(&self, object: &Object) -> Result<()> {
        if object.has_attribute(names::TYPE)? {
            return Err(another_type());
        }
        let stored = count_attribute(object, names::VERSION)?.unwrap_or(FIRST_VERSION);
        let new = self
            .version
            .map_or(FIRST_VERSION, |version| version as usize);
        if stored != new {
            bail!(
                Version,
                "the earlier rows have version {stored}, and the new ones version {new}"
            );
        }
        Ok(())
    }

    /// Notes that `object` has been created here, and gives it the markers of the new rows.
    pub(super) fn adopt(&self, object: &Editor, undo: &mut UndoLog) -> Result<()> {
        self.record(Change::CreatedObject, undo);
        if let Some(version) = self.version {
            Marker::Version(version).write(object.as_builder())?;
        }
        if self.form != Form::Plain {
            Marker::Form(self.form).write(object.as_builder())?;
        }
        Ok(())
    }

    pub(super) fn open_or_create_group(
        &self,
        kind: Option<GroupKind>,
        undo: &mut UndoLog,
    ) -> Result<Editor> {
        if let Some(group) = self.object()? {
            let parsed = group.parsed()?;
            if !is_group_of_kind(&parsed, kind)? {
                return Err(another_type());
            }
            self.check_markers(&parsed)?;
            return Ok(group);
        }
        let group = Editor::new(self.group.as_builder().create_group(self.name)?)?;
        self.adopt(&group, undo)?;
        if let Some(kind) = kind {
            group
                .as_builder()
                .write_text_attribute(names::KIND, kind.name())?;
        }
        Ok(group)
    }

    pub(super) fn write_constant(&self, nothing: Nothing, undo: &mut UndoLog) -> Result<()> {
        self.group
            .as_builder()
            .write_attribute(self.name, None, &nothing_data(nothing)?)?;
        self.record(Change::CreatedConstant, undo);
        Ok(())
    }

    pub(super) fn remove_none_constant(&self, undo: &mut UndoLog) -> Result<()> {
        self.group.remove_attribute(self.name)?;
        self.record(Change::RemovedNoneConstant, undo);
        Ok(())
    }

    pub(super) fn set_row_count(&self, rows: usize, undo: &mut UndoLog) -> Result<()> {
        let sequence = self.open()?;
        let old_count = sequence.has_attribute(names::ROWS)?.then_some(self.rows);
        self.record(Change::CountedRows(old_count), undo);
        sequence.set_count_attribute(names::ROWS, rows as u64)
    }

    pub(super) fn record(&self, change: Change, undo: &mut UndoLog) {
        undo.record(self.group, self.name, change);
    }
}

pub(super) fn is_group_of_kind(object: &Object, kind: Option<GroupKind>) -> Result<bool> {
    if object.kind() != ObjectKind::Group {
        return Ok(false);
    }
    if !object.has_attribute(names::KIND)? {
        return Ok(kind.is_none());
    }
    match (object.read_attribute(names::KIND)?, kind) {
        ((extent, Cells::Text(stored, _)), Some(kind)) => {
            Ok(extent.len() == 1 && stored.get(0) == kind.name().as_bytes())
        }
        _ => Ok(false),
    }
}

pub(super) fn another_type() -> Error {
    error!(Mismatch, "the earlier rows have another type here")
}

pub(super) fn fixed_size() -> Error {
    error!(
        Unsupported,
        "the stored value has a fixed size; only our own sequences, and datasets with a larger \
         maximum shape, can grow and shrink"
    )
}
