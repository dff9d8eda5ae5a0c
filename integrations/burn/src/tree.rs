//! burn names its tensors flatly, as in `layers.0.weight`. In a file they are nested groups.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_hdf5::{Entry, EntryKind, Value};

use crate::error::{Error, Result};

/// Values by their dotted names.
pub(crate) type Leaves<T> = IndexMap<String, T>;

/// Saves leaves as a group for each part of their names.
pub(crate) fn serialize<T: Serialize, S: Serializer>(
    leaves: &Leaves<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let leaves = leaves.iter().map(|(name, leaf)| (name.as_str(), leaf));
    Group::of(leaves.collect()).serialize(serializer)
}

/// Without the hint, more than 64 small layers would be stored as columns.
#[serde_hdf5::storage]
#[derive(Serialize)]
struct Group<'a, T: Serialize>(#[hdf5(groups)] IndexMap<&'a str, Member<'a, T>>);

#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a, T: Serialize> {
    Leaf(&'a T),
    Group(Group<'a, T>),
}

impl<'a, T: Serialize> Group<'a, T> {
    fn of(leaves: IndexMap<&'a str, &'a T>) -> Self {
        let mut members = IndexMap::new();
        let mut groups = IndexMap::<&str, IndexMap<&str, &T>>::new();
        for (&name, &leaf) in &leaves {
            // No group can have the name of a leaf, so what is below `weight` goes to `weight.lora`.
            let mut dots = name.match_indices('.').map(|(position, _)| position);
            match dots.find(|&dot| !leaves.contains_key(&name[..dot])) {
                Some(dot) => {
                    let group = groups.entry(&name[..dot]).or_default();
                    group.insert(&name[dot + 1..], leaf);
                }
                None => {
                    members.insert(name, Member::Leaf(leaf));
                }
            }
        }
        for (name, leaves) in groups {
            members.insert(name, Member::Group(Self::of(leaves)));
        }
        Self(members)
    }
}

/// The leaves of a value that has been loaded.
pub(crate) fn leaves_of_value(root: Value) -> Result<Leaves<Value>> {
    flatten(root, |value| {
        Ok(match value {
            Value::Struct(fields) => Part::Members(fields.into_iter().collect()),
            Value::Sequence(items) => {
                let names = (0..).map(|index: usize| index.to_string());
                Part::Members(names.zip(items).collect())
            }
            Value::None => Part::Members(Vec::new()),
            leaf => Part::Leaf(leaf),
        })
    })
}

/// The leaves of a file. None of their data is read.
pub(crate) fn leaves_of_entry(root: Entry<'_>) -> Result<Leaves<Entry<'_>>> {
    flatten(root, |entry| match entry.kind() {
        EntryKind::Struct | EntryKind::Sequence => {
            // The rows of columns are no objects, so only the limit on bytes ends a walk over them.
            let len = entry.len().unwrap_or(0) as u64;
            entry.reserve(len.saturating_mul(size_of::<Entry<'_>>() as u64))?;
            let mut members = Vec::new();
            for member in entry.members()? {
                let member = member?;
                members.push((member.name().to_owned(), member));
            }
            Ok(Part::Members(members))
        }
        EntryKind::None => Ok(Part::Members(Vec::new())),
        _ => Ok(Part::Leaf(entry)),
    })
}

/// What a part of a nested value turns out to be.
enum Part<T> {
    Leaf(T),
    Members(Vec<(String, T)>),
}

fn flatten<T>(root: T, open: impl Fn(T) -> Result<Part<T>>) -> Result<Leaves<T>> {
    let mut leaves = Leaves::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((name, part)) = pending.pop() {
        match open(part)? {
            Part::Leaf(_) if leaves.contains_key(&name) => {
                return Err(Error::tensor(&name, "two parts of the file have this name"));
            }
            Part::Leaf(leaf) => {
                leaves.insert(name, leaf);
            }
            Part::Members(members) => {
                for (member_name, member) in members.into_iter().rev() {
                    pending.push((join(&name, &member_name), member));
                }
            }
        }
    }
    Ok(leaves)
}

/// The dotted name of a member of `parent`, which is empty for the root.
pub(crate) fn join(parent: &str, member: &str) -> String {
    if parent.is_empty() {
        return member.to_owned();
    }
    format!("{parent}.{member}")
}
