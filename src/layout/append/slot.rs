//! A member of a group that rows are being added to, and what is known of it from outside.

use std::borrow::Cow;
use std::collections::HashMap;

use super::ColumnEditor;
use super::contents::member_names;
use super::stored::Stored;
use super::tags::{self, Tag};
use crate::base::error::{Result, error};
use crate::column::{Annotation, View};
use crate::format::arrangement::MAX_GROUP_LEN;
use crate::format::names::{self, Beside};
use crate::format::text_attribute;
use crate::h5::Editor;
use crate::layout::place::Place;
use crate::layout::style::Style;
use crate::options::Hint;
use crate::parse::Dataset;

/// A member of a group. It may not exist yet.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub group: &'a Editor,
    /// Its name in HDF5.
    pub name: &'a str,
    /// Whether it is a field of a struct, whose order counts.
    pub is_field: bool,
    pub earlier: Earlier<'a>,
    /// Which of the group's new rows have a value here, unless all do.
    pub mask: Option<&'a [u8]>,
    pub hint: Hint,
    pub leeway: Leeway,
    pub style: Style,
}

/// The rows that a column had before this append.
///
/// Counting them by a mask or by tags takes as long as the log is, so it is left for the rare step
/// that needs their number.
#[derive(Clone, Copy)]
pub(super) enum Earlier<'a> {
    Counted(usize),
    /// Those for which this mask is true. A dataset as long as the mask has fillers for the others.
    Masked(&'a Dataset),
    Tagged(&'a Dataset, Tag<'a>),
}

/// How far a column may change in order to take new rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leeway {
    /// It is another tool's dataset, which only ever grows in place.
    Foreign,
    /// It keeps its type and the shape of its rows.
    SameShape,
    /// It takes rows that can be of the same type as the earlier ones.
    SameKind,
    /// The same for the rows themselves. They hold an enum with a tag, so their parts can be anything.
    AnyKindInside,
    AnyKind,
}

impl Earlier<'_> {
    pub(super) fn count(self) -> Result<usize> {
        match self {
            Self::Counted(rows) => Ok(rows),
            Self::Masked(mask) => tags::count(mask, mask.extent.len(), Tag::TRUE),
            Self::Tagged(all, tag) => tags::count(all, all.extent.len(), tag),
        }
    }
}

impl Leeway {
    pub(super) fn allows_other_shapes(self) -> bool {
        !matches!(self, Self::Foreign | Self::SameShape)
    }

    pub(super) fn allows_other_kinds(self) -> bool {
        self == Self::AnyKind
    }
}

impl<'a> Slot<'a> {
    pub(super) fn new(group: &'a Editor, name: &'a str, leeway: Leeway, style: Style) -> Self {
        Self {
            group,
            name,
            is_field: false,
            earlier: Earlier::Counted(0),
            mask: None,
            hint: Hint::default(),
            leeway,
            style,
        }
    }

    /// The slot with the hints that stand among the annotations of its rows.
    pub(super) fn with_hints_of(mut self, rows: View<'_>) -> Self {
        let mut rows = rows.narrow();
        while let Some(annotation) = rows.annotation() {
            if let Annotation::Hint(hint) = annotation {
                self.hint = hint.inside(self.hint);
            }
            rows = rows.inner().narrow();
        }
        self
    }

    pub(super) fn set_earlier(&mut self, rows: usize) {
        self.earlier = Earlier::Counted(rows);
    }

    /// A member of `group`, which is the object here. Unless it is changed, it has the same rows.
    pub(super) fn member(&self, group: &'a Editor, name: &'a str) -> Self {
        let earlier = match self.earlier {
            Earlier::Masked(mask) => Earlier::Tagged(mask, Tag::TRUE),
            earlier => earlier,
        };
        let leeway = match self.leeway {
            Leeway::AnyKindInside => Leeway::AnyKind,
            leeway => leeway,
        };
        Self {
            earlier,
            hint: self.hint.inherited(),
            ..Self::new(group, name, leeway, self.style)
        }
    }

    /// The name in HDF5 that a member of the object here has.
    pub(super) fn escape<'n>(&self, name: &'n str) -> Cow<'n, str> {
        if self.name == Editor::ITSELF {
            names::escape_in_root(name)
        } else {
            names::escape(name)
        }
    }

    /// Whether the column here is a dataset with a row for each row of its group.
    pub(super) fn is_aligned(&self, stored: &Stored) -> bool {
        match (stored.dataset(), self.earlier) {
            (Some(dataset), Earlier::Masked(mask)) => dataset.extent.shape[0] == mask.extent.len(),
            (dataset, _) => dataset.is_some(),
        }
    }

    pub(super) fn has_object(&self) -> Result<bool> {
        self.group.has_link(self.name)
    }

    pub(super) fn open(&self) -> Result<Editor> {
        match self.group.member(self.name)? {
            Some(object) => Ok(object),
            None if self.has_object()? => Err(error!(NotFound, "a soft link leads nowhere")),
            None => Err(error!(Malformed, "the column `{}` is missing", self.name)),
        }
    }

    /// Keeps it in its position among the fields, though it is about to be created again.
    pub(super) fn keep_position(&self) -> Result<()> {
        if self.is_field {
            keep_position(self.group, self.name)?;
        }
        Ok(())
    }

    /// A name in the same group that is free.
    pub(super) fn spare_name(&self) -> Result<String> {
        let mut spare = names::STAGE.to_owned();
        while self.group.has_member(&spare)? {
            spare.push('$');
        }
        Ok(spare)
    }
}

impl ColumnEditor<'_> {
    /// The place for a column that is to be created in a slot.
    pub(super) fn place<'a>(&'a self, slot: &Slot<'a>) -> Result<Place<'a>> {
        let group = slot.group.as_builder();
        let mut place = Place::member(&self.job, group, slot.name.into(), String::new());
        place.style = slot.style;
        place.hint = slot.hint.inherited();
        // A description that is there already must not be written again.
        if slot
            .group
            .has_attribute(&Beside::Description.of(slot.name))?
        {
            place.hint.description = Some("");
        }
        Ok(place)
    }

    /// Has `write` create an object under the name that it is given, and puts that in a slot's place.
    pub(super) fn replace(
        &self,
        slot: &Slot<'_>,
        write: impl FnOnce(&Slot<'_>) -> Result<()>,
    ) -> Result<()> {
        let spare = slot.spare_name()?;
        write(&Slot {
            name: &spare,
            ..*slot
        })?;
        slot.keep_position()?;
        (self.unlink)(slot.group, slot.name)?;
        slot.group.move_link(&spare, slot.group, slot.name)
    }
}

/// Makes sure that a struct lists a field in its order, so that the field can be created again
/// without moving to the end.
pub(crate) fn keep_position(group: &Editor, field: &str) -> Result<()> {
    let object = group.parsed()?;
    let listed = text_attribute(&object, names::ORDER)?.unwrap_or_default();
    let listed = listed.split(names::ORDER_SEPARATOR);
    if listed.clone().any(|name| name == field) {
        return Ok(());
    }
    let positions: HashMap<_, _> = listed.zip(0..).collect();
    let mut order = member_names(&object)?;
    order.sort_by_key(|name| *positions.get(name.as_str()).unwrap_or(&usize::MAX));

    // A large group gets the marker all the same, which spares the next change this listing.
    let is_last = order.last().is_some_and(|last| last == field);
    if is_last && order.len() <= MAX_GROUP_LEN {
        return Ok(());
    }
    group.set_text_attribute(names::ORDER, &order.join(names::ORDER_SEPARATOR))
}
