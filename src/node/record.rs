//! A value as a record or as a map.

use std::cell::{OnceCell, RefCell};

use super::borrowed::BareRef;
use super::cursor::Bare;
use super::graph::{Body, Member, Node, RecordKind, RecordNode};
use super::sequence::SequenceView;
use crate::base::depth::Depth;
use crate::base::error::{Result, bail};
use crate::format::names;

/// The entries of one map. There are as many keys as values.
#[derive(Clone)]
pub(crate) struct MapView {
    pub keys: SequenceView,
    pub values: SequenceView,
}

impl MapView {
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }
}

impl RecordNode {
    pub(super) fn new(kind: RecordKind, members: Vec<Member>) -> Self {
        let is_dotted = |member: &Member| member.name.contains(names::DOT);
        Self {
            has_dotted_names: members.iter().any(is_dotted),
            last_nesting: RefCell::default(),
            plan: OnceCell::new(),
            members,
            kind,
        }
    }

    /// Whether its members can only be meant as they are, as those of most rows of a table.
    #[inline(always)]
    pub(crate) fn is_plain_row(&self) -> bool {
        !self.is_group() && !self.has_dotted_names
    }

    /// How much deeper its members may nest.
    #[inline(always)]
    pub(crate) fn depth_of_members(&self, depth: Depth) -> Result<Depth> {
        match self.kind {
            // The struct of an array is one of the levels that the writer did not count.
            RecordKind::Presented => depth.sequence(),
            _ => depth.container(),
        }
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| &*member.name == name)
    }

    #[inline(always)]
    pub(crate) fn is_group(&self) -> bool {
        matches!(self.kind, RecordKind::Group | RecordKind::ForeignGroup)
    }

    /// Whether any member is not an attribute.
    pub(crate) fn has_links(&self) -> bool {
        self.members.iter().any(|member| !member.is_attribute())
    }
}

impl<'a> BareRef<'a> {
    #[inline(always)]
    pub(crate) fn record(self) -> Option<&'a RecordNode> {
        match self.body() {
            Body::Record(record) => Some(record),
            _ => None,
        }
    }

    /// Whether this row of a record has the member.
    #[inline(always)]
    pub(crate) fn has(self, member: &Member) -> Result<bool> {
        match &member.has {
            None => Ok(true),
            Some(mask) => read_mask(mask, self.row(), &member.name),
        }
    }
}

impl Bare {
    #[inline(always)]
    pub(crate) fn record(&self) -> Option<&RecordNode> {
        self.as_ref().record()
    }

    /// The members that this row has. A value that is no record has none.
    pub(crate) fn present_members(&self) -> Result<Vec<&Member>> {
        let mut present = Vec::new();
        if let Some(record) = self.record() {
            for member in &record.members {
                if self.as_ref().has(member)? {
                    present.push(member);
                }
            }
        }
        Ok(present)
    }

    /// The group of a sparse matrix, with its members as they are stored. Any other value stays.
    pub(crate) fn as_stored_group(&self) -> Self {
        match self.body() {
            Body::Compressed(matrix) => self.with_body(matrix.group.clone()),
            _ => self.clone(),
        }
    }

    /// The entries, if the value is stored as keys and values. They count toward the limit.
    pub(crate) fn map(&self) -> Result<Option<MapView>> {
        let Body::Map(map) = self.body() else {
            return Ok(None);
        };
        let keys = self.map_part(&map.keys, names::KEYS)?;
        let values = self.map_part(&map.values, names::VALUES)?;
        if keys.len() != values.len() {
            bail!(
                Malformed,
                "a map has {} keys and {} values",
                keys.len(),
                values.len()
            );
        }
        Ok(Some(MapView { keys, values }))
    }

    /// The number of entries, if the value is stored as keys and values. It counts nothing.
    pub(crate) fn map_len(&self) -> Result<Option<usize>> {
        let Body::Map(map) = self.body() else {
            return Ok(None);
        };
        let keys = self.beside(&map.keys).bare()?.sequence()?;
        Ok(keys.map(|keys| keys.len()))
    }

    fn map_part(&self, column: &Node, name: &str) -> Result<SequenceView> {
        let part = self.beside(column).bare()?;
        let Some(items) = part.sequence()? else {
            return Err(part.mismatch("a sequence").within(name));
        };
        part.charge(&items)?;
        Ok(items)
    }
}

#[inline(never)]
fn read_mask(mask: &Node, row: usize, member: &str) -> Result<bool> {
    mask.get(row)
        .map_err(|error| error.within(names::escape(member)))
}

/// The member that a layout cannot do without.
pub(super) fn required_member(members: &[Member], name: &str) -> Result<Node> {
    match members.iter().find(|member| &*member.name == name) {
        Some(member) => Ok(member.node.clone()),
        None => bail!(Malformed, "the member `{name}` is missing"),
    }
}
