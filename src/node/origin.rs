//! The HDF5 object that a value was read from.

use std::cell::Cell;
use std::rc::Rc;

use crate::parse::{Dataset, Object, ObjectKind};

/// The conventions by which an object is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Our layout. Every name that starts with `$` is reserved, and a wrong marker is an error.
    Ours,
    /// Another tool's. A marker counts if it is well formed, and any other name is a member.
    Foreign,
    /// HDF5 as h5py shows it. No marker and no convention counts.
    Raw,
}

/// How an object holds its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StoredAs {
    /// A dataset of its own shape, or a group whose members are independent of one another.
    Lone,
    /// A sequence or a tree that is stored as columns.
    Columns,
    /// A group in which some member has a mask beside it.
    MaskedMembers,
    /// A group whose `$kind` gives its members a role, as `keys` and `values` have.
    FixedMembers,
}

/// The link that an object was opened by.
pub(super) struct LinkInGroup {
    pub group: Rc<Object>,
    pub name: String,
    /// The same for the group. The root has none, and nor has the target of a reference.
    pub link_to_group: Option<Rc<LinkInGroup>>,
}

pub(crate) struct Origin {
    pub object: Rc<Object>,
    pub dataset: Option<Rc<Dataset>>,
    pub(super) link: Option<Rc<LinkInGroup>>,
    pub(super) dialect: Dialect,
    /// It is set when the content is opened, which for a shared value is put off.
    pub(super) arrangement: Cell<StoredAs>,
}

impl Origin {
    /// An object whose value some other reader has made.
    #[cfg(feature = "shogun")]
    pub(crate) fn foreign(object: Rc<Object>, dataset: Option<Rc<Dataset>>) -> Self {
        Self {
            object,
            dataset,
            link: None,
            dialect: Dialect::Foreign,
            arrangement: Cell::new(StoredAs::Lone),
        }
    }

    /// The object's path in HDF5, if it has been reached from the root by links alone.
    pub(crate) fn path(&self) -> Option<String> {
        let mut link = self.link.as_ref()?;
        let mut path = format!("/{}", link.name);
        while let Some(earlier) = &link.link_to_group {
            link = earlier;
            path = format!("/{}{path}", link.name);
        }
        link.group.is_root().then_some(path)
    }

    pub(crate) fn is_columns(&self) -> bool {
        self.arrangement.get() == StoredAs::Columns
    }

    pub(crate) fn is_named_type(&self) -> bool {
        self.object.kind() == ObjectKind::Datatype
    }
}
