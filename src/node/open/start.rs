//! Where a load starts: at the root of a file, or at a member of a group that the user opened.

use std::rc::Rc;

use super::object::OpenObject;
use super::opener::Opener;
use super::reserved::owner;
use crate::base::error::{Result, bail};
use crate::format::names::{self, Beside};
use crate::node::cursor::Cursor;
use crate::node::graph::Node;
use crate::options::Options;
use crate::parse::Object;

/// The value of a whole file, which is ours or plain HDF5.
pub(crate) fn root_value(root: Object) -> Result<Cursor> {
    Opener::foreign().value(root).map(Cursor::lone)
}

/// The value of a member or an attribute of `group`, which is at `group_path` below `root`.
///
/// It is looked for under `escaped`, the name that we would have stored, and then under `name`.
pub(crate) fn member_value(
    root: Object,
    group: Object,
    group_path: &str,
    escaped: &str,
    name: &str,
    options: &Options,
) -> Result<Cursor> {
    let mut surroundings = Surroundings::of(root, group_path)?;
    surroundings.opener.applies_conventions = options.applies_conventions;
    let group = Rc::new(group);
    if let Some(member) = surroundings.member(&group, escaped)? {
        return Ok(Cursor::lone(member));
    }
    let is_valid_in_hdf5 = !name.is_empty() && !name.contains(['/', '\0']);
    if is_valid_in_hdf5 && let Some(member) = surroundings.member(&group, name)? {
        return Ok(Cursor::lone(member));
    }
    bail!(NotFound, "there is no such member")
}

/// What the groups on the way to a group say about its members.
struct Surroundings {
    opener: Opener,
    members_are_columns: bool,
}

impl Surroundings {
    fn of(root: Object, group_path: &str) -> Result<Self> {
        let mut surroundings = Self {
            opener: Opener::foreign(),
            members_are_columns: false,
        };
        let mut group = root;
        surroundings.enter(&group)?;
        for name in group_path.split('/').filter(|name| !name.is_empty()) {
            let Some(next) = group.find(name)? else {
                break;
            };
            // The targets of references are lone values, wherever their group stands.
            if owner(Beside::Referenced, name).is_some() {
                surroundings.members_are_columns = false;
            }
            surroundings.enter(&next)?;
            group = next;
        }
        Ok(surroundings)
    }

    fn enter(&mut self, group: &Object) -> Result<()> {
        let group = OpenObject::new(group.clone())?;
        self.opener = self.opener.given(self.opener.evidence(&group)?);
        if self.opener.is_ours() && !self.members_are_columns {
            let structure = self.opener.structure(&group)?;
            self.members_are_columns = self.opener.own_rows(&group, structure)?.is_some();
        }
        Ok(())
    }

    fn member(&self, group: &Rc<Object>, stored: &str) -> Result<Option<Node>> {
        let is_link = group.has_link(stored)?;
        if !is_link && !group.has_attribute(stored)? {
            return Ok(None);
        }
        if let Some(sequence) = self.opener.member_with_masks(group, stored)? {
            return Ok(Some(sequence));
        }
        if !is_link {
            return self.opener.attribute(group, stored).map(Some);
        }
        if self.members_are_columns
            && names::unescape(stored).is_some()
            && let Some(sequence) = self.opener.member_of_columns(group, stored)?
        {
            return Ok(Some(sequence));
        }
        Ok(Some(self.opener.link(group, stored)))
    }
}

impl Cursor {
    /// The same lone value, which keeps `guard` until it is read.
    pub(crate) fn holding(self, guard: impl Sized + 'static) -> Self {
        let node = self.node;
        Self::lone(Node::reopened(move || {
            let _ = &guard;
            Ok(node.clone())
        }))
    }
}
