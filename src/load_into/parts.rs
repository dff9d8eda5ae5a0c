//! The parts of a file, under the names that they are to have in the value.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::archive::{Entry, EntryKind};
use crate::base::depth::with_stack;
use crate::base::error::{Result, bail, error};
use crate::format::names;
use crate::value::Value;

/// A value of the file. None of its data has been read.
#[derive(Clone)]
pub(super) enum Part<'a> {
    Stored(Entry<'a>),
    /// A collection that a rename has taken members out of, or has put some into.
    Rearranged {
        members: Members<'a>,
        /// What it was before, unless the file does not have it as one value.
        original: Option<Entry<'a>>,
    },
}

pub(super) type Members<'a> = IndexMap<String, Part<'a>>;

impl<'a> Part<'a> {
    /// The whole file after the renames, and the paths of what a renamed part has pushed aside.
    pub(super) fn renamed(
        root: Entry<'a>,
        renames: &[(String, String)],
    ) -> Result<(Self, Vec<String>)> {
        let split = |path| names::segments(path).map(String::from).collect::<Vec<_>>();
        let mut renames: Vec<_> = renames
            .iter()
            .map(|(from, to)| (split(from), split(to)))
            .collect();
        renames.sort_by_key(|(from, _)| Reverse(from.len()));

        let mut root = Self::Stored(root);
        let mut moved = Vec::new();
        for (from, to) in renames {
            // A rename that matches nothing must leave everything as it is stored.
            let mut rest = root.clone();
            if let Some(part) = rest.take(&from)? {
                root = rest;
                moved.push((to, part));
            }
        }
        let mut displaced = Vec::new();
        moved.sort_by_key(|(to, _)| to.len());
        for (to, part) in moved {
            root.put(&to, part, &mut displaced)?;
        }
        Ok((root, displaced))
    }

    fn nothing() -> Self {
        Self::made_of(Members::new())
    }

    fn made_of(members: Members<'a>) -> Self {
        Self::Rearranged {
            members,
            original: None,
        }
    }

    /// The value of the file that it is, or that it has been made from.
    pub(super) fn original(&self) -> Option<&Entry<'a>> {
        match self {
            Self::Stored(entry) => Some(entry),
            Self::Rearranged { original, .. } => original.as_ref(),
        }
    }

    pub(super) fn path_in_file(&self) -> &str {
        self.original().map_or("", Entry::path)
    }

    /// Reads all of it.
    pub(super) fn load(self) -> Result<Value> {
        let members = match self {
            Self::Stored(entry) => return entry.get(),
            Self::Rearranged { members, .. } => members,
        };
        let mut fields = IndexMap::new();
        for (name, member) in members {
            fields.insert(name, with_stack(|| member.load())?);
        }
        Ok(Value::Struct(fields))
    }

    /// Does the same for a value that means something only as it is stored.
    pub(super) fn load_unchanged(self) -> Result<Value> {
        if let Self::Rearranged { .. } = self {
            let error = error!(
                Mismatch,
                "a rename reaches into this, but it has another version, type or variant than the \
                 value's, and can only be loaded as a whole"
            );
            return Err(error.within(self.path_in_file()));
        }
        self.load()
    }

    pub(super) fn has_members(&self) -> bool {
        match self {
            Self::Stored(entry) => matches!(
                entry.kind(),
                EntryKind::Struct | EntryKind::Map | EntryKind::Sequence
            ),
            Self::Rearranged { .. } => true,
        }
    }

    pub(super) fn into_members(self) -> Result<Members<'a>> {
        let entry = match self {
            Self::Stored(entry) => entry,
            Self::Rearranged { members, .. } => return Ok(members),
        };
        let mut members = Members::new();
        for member in entry.members()? {
            let member = member?;
            let name = member.name().to_owned();
            if members.insert(name.clone(), Self::Stored(member)).is_some() {
                bail!(Unsupported, "two keys of a map both read `{name}`");
            }
        }
        Ok(members)
    }

    fn members_mut(&mut self) -> Result<&mut Members<'a>> {
        if let Self::Stored(entry) = self {
            *self = Self::Rearranged {
                original: Some(entry.clone()),
                members: self.clone().into_members()?,
            };
        }
        match self {
            Self::Rearranged { members, .. } => Ok(members),
            Self::Stored(_) => unreachable!("it has just been taken apart"),
        }
    }

    fn take(&mut self, path: &[String]) -> Result<Option<Self>> {
        let Some((name, rest)) = path.split_first() else {
            return Ok(Some(std::mem::replace(self, Self::nothing())));
        };
        if !self.has_members() {
            return Ok(None);
        }
        let members = self.members_mut()?;
        gather_dotted(members, name);
        let Some(member) = members.get_mut(name) else {
            return Ok(None);
        };
        let taken = member.take(rest)?;
        if rest.is_empty() {
            members.shift_remove(name);
        }
        Ok(taken)
    }

    /// Puts a part at a path. Two collections are joined, and anything else gives way.
    fn put(&mut self, path: &[String], part: Self, displaced: &mut Vec<String>) -> Result<()> {
        if !self.has_members() {
            std::mem::replace(self, Self::nothing()).list_paths(displaced);
        }
        if let Some((name, rest)) = path.split_first() {
            let members = self.members_mut()?;
            gather_dotted(members, name);
            return members
                .entry(name.clone())
                .or_insert_with(Self::nothing)
                .put(rest, part, displaced);
        }
        let is_vacant = matches!(self, Self::Rearranged { members, .. } if members.is_empty());
        if is_vacant || !part.has_members() {
            std::mem::replace(self, part).list_paths(displaced);
            return Ok(());
        }
        for (name, member) in part.into_members()? {
            self.put(&[name], member, displaced)?;
        }
        Ok(())
    }

    /// Adds the paths in the file of all that it is made of.
    pub(super) fn list_paths(&self, paths: &mut Vec<String>) {
        match self {
            Self::Stored(entry) => paths.push(entry.path().to_owned()),
            Self::Rearranged { members, .. } => {
                for member in members.values() {
                    member.list_paths(paths);
                }
            }
        }
    }
}

/// If there is no member `name`, makes one of those that have names such as `name.weight`.
pub(super) fn gather_dotted(members: &mut Members<'_>, name: &str) {
    if members.contains_key(name) {
        return;
    }
    let mut gathered = Members::new();
    members.retain(|dotted, part| {
        let Some(rest) = names::after_dotted_prefix(dotted, name) else {
            return true;
        };
        gathered.insert(rest.to_owned(), part.clone());
        false
    });
    if !gathered.is_empty() {
        members.insert(name.to_owned(), Part::made_of(gathered));
    }
}
