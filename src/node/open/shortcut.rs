//! Going down a path without listing the groups on the way.
//!
//! The value of a group has all its members, so making it takes as long as the group is large. But
//! most groups are plain structs, and then one link says all there is to say about a member.

use std::rc::Rc;

use super::length::Masks;
use super::object::OpenObject;
use super::opener::Opener;
use super::reserved::is_reserved;
use crate::base::error::Result;
use crate::format::{GroupKind, names};
use crate::node::cursor::Cursor;
use crate::node::graph::Node;
use crate::parse::{Name, Object};

/// With any of these attributes, a group may be more than its members.
const MARKERS: [&str; 4] = [
    names::ROWS,
    names::FORM,
    names::SHARED,
    names::ENCODING_TYPE,
];

/// An object on a path whose value has not been made.
#[derive(Clone)]
pub(crate) struct Shortcut {
    opener: Opener,
    object: Object,
}

/// A struct or a sequence that has a link or an attribute for each of its members.
pub(super) struct PlainGroup {
    pub opener: Opener,
    pub object: Rc<Object>,
    pub is_sequence: bool,
}

impl Shortcut {
    /// The root of a file that is ours or plain HDF5.
    pub(crate) fn from_root(root: Object) -> Self {
        Self {
            opener: Opener::foreign(),
            object: root,
        }
    }

    /// From here on, other tools' datasets mean what they store.
    pub(crate) fn without_conventions(mut self) -> Self {
        self.opener.applies_conventions = false;
        self
    }

    /// Fails if the object says that it is in a newer format than ours.
    pub(crate) fn check_version(&self) -> Result<()> {
        self.opener
            .evidence(&OpenObject::with_markers_only(self.object.clone())?)?;
        Ok(())
    }

    /// The member of this name. It is `None` wherever only the group's value can tell what the
    /// member is, or why there is none.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        self.try_member(name).unwrap_or(None)
    }

    fn try_member(&self, name: &str) -> Result<Option<Self>> {
        let Some(group) = self.plain_group_for(name)? else {
            return Ok(None);
        };
        let PlainGroup { opener, object, .. } = group;
        if object.has_attribute(name)? {
            return Ok(None);
        }
        let Some(member) = object.follow(name)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            opener: opener.inside(&object)?.through_link(&object, name),
            object: member,
        }))
    }

    /// The object as a group, if all that it says about the member `name` is under that very name.
    pub(super) fn plain_group_for(&self, name: &str) -> Result<Option<PlainGroup>> {
        let is_stored_as_it_is = !is_reserved(name) && names::escape_in_root(name) == name;
        // The text of a name that is not UTF-8 may also be another member's very name.
        if !is_stored_as_it_is
            || name.contains(Name::ESCAPE)
            || name.starts_with(names::AS_ATTRIBUTE)
        {
            return Ok(None);
        }
        let group = OpenObject::with_markers_only(self.object.clone())?;
        if !group.is_group() || MARKERS.iter().any(|marker| group.has(marker)) {
            return Ok(None);
        }
        let is_sequence = group.any_kind()? == Some(GroupKind::Sequence);
        if group.has(names::KIND) && !(is_sequence && names::index(name).is_some()) {
            return Ok(None);
        }
        if Masks::beside(&group.object, name)?.is_some() {
            return Ok(None);
        }
        let opener = self.opener.given(self.opener.evidence(&group)?);
        Ok(Some(PlainGroup {
            is_sequence: is_sequence && opener.is_ours(),
            opener,
            object: group.object,
        }))
    }

    pub(crate) fn into_value(self) -> Cursor {
        Cursor::lone(Node::reopened(move || {
            self.opener.value(self.object.clone())
        }))
    }
}
