//! What a value is as the target of an edit.

use std::rc::Rc;

use super::opener::Opener;
use super::shortcut::Shortcut;
use crate::base::error::Result;
use crate::format::Form;
use crate::node::cursor::Cursor;
use crate::node::graph::Body;
use crate::node::origin::{Dialect, StoredAs};
use crate::parse::{Object, ObjectKind};

/// A group whose members can be put and removed one by one.
pub(crate) struct EditableGroup {
    pub object: Rc<Object>,
    /// Whether it is in our layout, so that names in it are escaped and its order is kept.
    pub ours: bool,
    /// Whether its members are the numbered elements of a sequence.
    pub is_sequence: bool,
}

/// A value on the path of an edit. As far as it can be, it is passed without listing its members.
pub(crate) enum Waypoint {
    Shortcut(Shortcut),
    Value(Cursor),
}

impl Waypoint {
    pub(crate) fn root(root: Object) -> Self {
        Self::Shortcut(Shortcut::from_root(root))
    }

    /// A group that an edit has just created in a group that is `ours` or not.
    pub(crate) fn created(group: Object, ours: bool) -> Result<Self> {
        let dialect = if ours {
            Dialect::Ours
        } else {
            Dialect::Foreign
        };
        let node = Opener::new(dialect).value(group)?;
        Ok(Self::Value(Cursor::lone(node)))
    }

    pub(crate) fn member(&self, name: &str) -> Result<Option<Self>> {
        if let Self::Shortcut(shortcut) = self {
            if let Some(member) = shortcut.member(name) {
                return Ok(Some(Self::Shortcut(member)));
            }
            if let Some(group) = shortcut.plain_group_for(name)?
                && !group.object.has_link(name)?
                && !group.object.has_attribute(name)?
            {
                return Ok(None);
            }
        }
        Ok(self.value().find(name)?.map(Self::Value))
    }

    /// The value as a group in which the member `name` can be edited. Arrays, columns and keyed maps
    /// give `None`.
    pub(crate) fn editable_group(&self, name: &str) -> Result<Option<EditableGroup>> {
        if let Self::Shortcut(shortcut) = self
            && let Some(group) = shortcut.plain_group_for(name)?
        {
            return Ok(Some(EditableGroup {
                ours: group.opener.is_ours(),
                is_sequence: group.is_sequence,
                object: group.object,
            }));
        }
        self.value().editable_group()
    }

    fn value(&self) -> Cursor {
        match self {
            Self::Shortcut(shortcut) => shortcut.clone().into_value(),
            Self::Value(value) => value.clone(),
        }
    }
}

impl Cursor {
    fn editable_group(&self) -> Result<Option<EditableGroup>> {
        let value = self.clone().resolve()?;
        let mut bare = value.clone().bare()?;
        let Some(origin) = value.origin() else {
            return Ok(None);
        };
        if origin.object.kind() != ObjectKind::Group || origin.arrangement.get() != StoredAs::Lone {
            return Ok(None);
        }
        let ours = origin.dialect == Dialect::Ours;
        // Such a group may be a struct that was put together field by field.
        if ours && matches!(bare.body(), Body::Compressed(matrix) if matrix.form == Form::Plain) {
            bare = bare.as_stored_group();
        }
        let is_sequence = match bare.body() {
            Body::Record(_) => false,
            Body::Tuple(_) => true,
            _ => return Ok(None),
        };
        Ok(Some(EditableGroup {
            object: origin.object.clone(),
            ours,
            is_sequence,
        }))
    }
}
