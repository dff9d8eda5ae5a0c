//! The markers that say how to take an object apart.

use crate::base::error::{Result, bail};
use crate::format::{Form, GroupKind, names};
use crate::node::graph::{Body, Member, Node};
use crate::node::record::required_member;
use crate::node::sequence::numbered_members;

/// How many values an object holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Multiplicity {
    Lone,
    /// It is a column of this many rows.
    Rows(usize),
}

/// An object's `$form` and `$kind`.
#[derive(Clone, Copy)]
pub(super) struct Structure {
    pub form: Form,
    pub kind: Option<GroupKind>,
}

/// What a group makes of its members, for the kinds that mean the same alone and as a column.
pub(super) fn of_kind(kind: GroupKind, members: &[Member]) -> Result<Node> {
    let member = |name| required_member(members, name);
    Ok(match kind {
        GroupKind::Value => member(names::VALUE)?,
        GroupKind::Some => Body::Some(member(names::VALUE)?).into(),
        GroupKind::Map => Node::map(member(names::KEYS)?, member(names::VALUES)?),
        GroupKind::Sequence => match numbered_members(members) {
            Some(numbered) => Body::Tuple(numbered).into(),
            None => bail!(
                Malformed,
                "the members of a sequence are not numbered 0, 1, 2 and so on without a gap"
            ),
        },
        GroupKind::List | GroupKind::Enum | GroupKind::Mixed | GroupKind::Tree => bail!(
            Unsupported,
            "a group of kind `{}` is a column, and needs the attribute `{}` with its length",
            kind.name(),
            names::ROWS
        ),
    })
}
