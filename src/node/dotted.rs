//! Members with dotted names, such as `layers.0.weight`, as the nested value that the names spell.
//!
//! safetensors and PyTorch's state dicts are flat, and name their tensors so. pandas does the same
//! for the columns of nested records. Such a record stays flat for a map. It is nested only for a
//! struct, a sequence or a path that would otherwise not find its parts.

use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;

use super::cursor::Bare;
use super::graph::{Body, DottedNesting, Mark, Member, Node, RecordKind, RecordNode};
use crate::base::error::Result;
use crate::format::names;

impl Bare {
    /// The record with a member for each of `fields` that only dotted names stand for. It is `None`
    /// if there is no such field.
    pub(crate) fn with_dotted_fields(&self, fields: &'static [&'static str]) -> Option<Self> {
        let record = self.record().filter(|record| record.has_dotted_names)?;
        let mut last = record.last_nesting.borrow_mut();
        last.take_if(|last| !std::ptr::eq(last.fields, fields));
        let nesting = last.get_or_insert_with(|| DottedNesting {
            fields,
            record: nested_for(record, fields),
        });
        Some(self.with_body(nesting.record.clone()?))
    }

    /// The record of the members whose names start with `prefix` and a dot, under the rest of their
    /// names. It is `None` if there is no such member.
    pub(super) fn below_dotted_prefix(&self, prefix: &str) -> Result<Option<Self>> {
        let Some(record) = self.record().filter(|record| record.has_dotted_names) else {
            return Ok(None);
        };
        let mut below = Vec::new();
        for member in self.present_members()? {
            below.extend(without_prefix(record.kind, member, prefix));
        }
        if below.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.with_members(record.kind, below)))
    }

    /// The group with a member for each first part of its dotted names, if it has any.
    pub(crate) fn with_dotted_names_split(&self) -> Option<Self> {
        let record = self.record()?;
        if !record.is_group() || !record.has_dotted_names {
            return None;
        }
        Some(self.with_members(record.kind, split(record.kind, &record.members)))
    }

    /// The same row of a record that has these members.
    pub(crate) fn with_members(&self, kind: RecordKind, members: Vec<Member>) -> Self {
        self.with_body(Body::Record(RecordNode::new(kind, members)))
    }
}

/// The record with a member for each of `fields` that only dotted names stand for, if there is one.
fn nested_for(record: &RecordNode, fields: &[&str]) -> Option<Rc<Body>> {
    let mut absent_fields = fields.to_vec();
    absent_fields.retain(|field| record.member(field).is_none());

    let members = gather(record.kind, &record.members, |name| {
        if fields.contains(&name) {
            return None;
        }
        // A field's own name may hold dots, so several can match.
        let matching = absent_fields.iter().copied();
        matching
            .filter(|field| names::after_dotted_prefix(name, field).is_some())
            .max_by_key(|field| field.len())
    })?;
    Some(Rc::new(Body::Record(RecordNode::new(record.kind, members))))
}

/// Gathers members by the first part of their names. A name stays whole if that part is a member
/// too, as `weight.scale` does beside `weight`.
fn split(kind: RecordKind, members: &[Member]) -> Vec<Member> {
    let taken: HashSet<&str> = members.iter().map(|member| &*member.name).collect();
    let gathered = gather(kind, members, |name| {
        let (first_part, _) = name.split_once(names::DOT)?;
        (!taken.contains(first_part)).then_some(first_part)
    });
    gathered.unwrap_or_else(|| members.to_vec())
}

/// Replaces the members that `prefix_of` gives one prefix with one member of that name. It is `None`
/// if none has a prefix.
fn gather<'a>(
    kind: RecordKind,
    members: &'a [Member],
    prefix_of: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<Vec<Member>> {
    let mut gathered = Vec::new();
    let mut by_prefix = IndexMap::<&str, Vec<Member>>::new();
    for member in members {
        if let Some(prefix) = prefix_of(&member.name)
            && let Some(inner) = without_prefix(kind, member, prefix)
        {
            by_prefix.entry(prefix).or_default().push(inner);
        } else {
            gathered.push(member.clone());
        }
    }
    if by_prefix.is_empty() {
        return None;
    }
    for (prefix, inner) in by_prefix {
        gathered.push(Member::new(prefix, nested(kind, inner)));
    }
    Some(gathered)
}

/// The member under what follows `prefix` and a dot in its name, if it starts so.
fn without_prefix(kind: RecordKind, member: &Member, prefix: &str) -> Option<Member> {
    // Another tool's attribute such as `depth.units` is about its group, and no part of a value.
    if kind == RecordKind::ForeignGroup && member.is_attribute() {
        return None;
    }
    Some(Member {
        name: names::after_dotted_prefix(&member.name, prefix)?.into(),
        ..member.clone()
    })
}

/// The value of the members that share a prefix. A struct gets their names whole, since it knows
/// best where to cut them.
fn nested(kind: RecordKind, members: Vec<Member>) -> Node {
    if !matches!(kind, RecordKind::Group | RecordKind::ForeignGroup) {
        return Node::record(kind, members);
    }
    Node::reopened(move || {
        let whole = Node::record(RecordKind::Group, members.clone());
        let nested = Node::record(RecordKind::Group, split(RecordKind::Group, &members));
        Ok(nested.marked(Mark::AsStruct(whole)))
    })
}
