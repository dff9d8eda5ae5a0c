//! What is known at one place in a file, for opening the objects there.

use std::cell::RefCell;
use std::rc::Rc;

use crate::base::error::{Result, bail};
use crate::node::numbers::Author;
use crate::node::origin::{Dialect, LinkInGroup};
use crate::node::shared::{ObjectIdentity, SharedValues};
use crate::parse::Object;

/// Groups that only stand for their member nest without the deserializer counting them.
const MAX_GROUP_DEPTH: usize = 4096;

/// Opens the objects at one place in a file as nodes.
#[derive(Clone)]
pub(crate) struct Opener {
    pub(super) dialect: Dialect,
    /// Whether datasets get the meaning that other tools give them.
    pub(super) applies_conventions: bool,
    pub(super) shared: Rc<SharedValues>,
    /// The link that the object was opened by.
    pub(super) link: Option<Rc<LinkInGroup>>,
    /// For each row of the enclosing tree, whether it is a root or has been given a parent.
    pub(super) claimed_rows: Option<Rc<RefCell<Vec<bool>>>>,
    parent: Option<Rc<Ancestor>>,
}

/// One of the groups that lead to a place.
struct Ancestor {
    identity: ObjectIdentity,
    depth: usize,
    link: Option<Rc<LinkInGroup>>,
    parent: Option<Rc<Ancestor>>,
}

impl Opener {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            applies_conventions: dialect != Dialect::Raw,
            shared: Rc::default(),
            link: None,
            claimed_rows: None,
            parent: None,
        }
    }

    /// An opener for another tool's file.
    pub(crate) fn foreign() -> Self {
        Self::new(Dialect::Foreign)
    }

    /// An opener that shows everything as plain HDF5, markers included.
    pub(crate) fn raw() -> Self {
        Self::new(Dialect::Raw)
    }

    pub(super) fn in_dialect(&self, dialect: Dialect) -> Self {
        Self {
            dialect,
            ..self.clone()
        }
    }

    /// The opener for the object behind one link of a group.
    pub(super) fn through_link(&self, group: &Rc<Object>, name: &str) -> Self {
        let link = LinkInGroup {
            group: group.clone(),
            name: name.to_owned(),
            link_to_group: self.parent.as_ref().and_then(|group| group.link.clone()),
        };
        Self {
            link: Some(Rc::new(link)),
            ..self.clone()
        }
    }

    /// The opener for an object that a reference leads to, and not a link.
    pub(super) fn through_reference(&self) -> Self {
        Self {
            link: None,
            ..self.clone()
        }
    }

    pub(super) fn is_ours(&self) -> bool {
        self.dialect == Dialect::Ours
    }

    pub(super) fn author(&self) -> Author {
        match self.dialect {
            Dialect::Ours => Author::Serde,
            Dialect::Foreign | Dialect::Raw => Author::OtherTool,
        }
    }

    /// The opener for the members of a group.
    pub(crate) fn inside(&self, group: &Object) -> Result<Self> {
        let identity = group.identity();
        let mut next = self.parent.as_deref();
        while let Some(ancestor) = next {
            if ancestor.identity == identity {
                bail!(
                    Cycle,
                    "this link or reference leads back to a group that contains it"
                );
            }
            next = ancestor.parent.as_deref();
        }

        let depth = match &self.parent {
            Some(parent) => parent.depth + 1,
            None => 0,
        };
        if depth > MAX_GROUP_DEPTH {
            bail!(Limit, "groups are nested more than {MAX_GROUP_DEPTH} deep");
        }
        let parent = Ancestor {
            identity,
            depth,
            link: self.link.clone(),
            parent: self.parent.clone(),
        };
        Ok(Self {
            parent: Some(Rc::new(parent)),
            link: None,
            ..self.clone()
        })
    }
}
