//! Moving the parts of a file to the paths that they are to have in the value.

use std::cmp::Reverse;
use std::mem;
use std::rc::Rc;

use super::members::Members;
use super::part::{Assembly, Content, Part, SequenceKind};
use crate::base::error::Result;
use crate::format::names;

/// The whole file after the renames, and the paths of what a renamed part has pushed aside.
pub(super) fn apply(mut root: Part, renames: &[(String, String)]) -> Result<(Part, Vec<String>)> {
    let split = |path| names::segments(path).map(String::from).collect::<Vec<_>>();
    let mut renames: Vec<_> = renames
        .iter()
        .map(|(from, to)| (split(from), split(to)))
        .collect();
    renames.sort_by_key(|(from, _)| Reverse(from.len()));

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

impl Part {
    fn nothing() -> Self {
        Self::assembled(Members::default(), Assembly::Gathered)
    }

    fn has_members(&self) -> Result<bool> {
        Ok(self.is_keyed()? || self.sequence_kind()? == Some(SequenceKind::Other))
    }

    fn members_mut(&mut self) -> Result<&mut Members> {
        if let Content::Stored(cursor) = &self.content {
            *self = Self::assembled(Members::of(self)?, Assembly::Renamed(cursor.clone()));
        }
        match &mut self.content {
            Content::Assembled(members, _) => Ok(Rc::make_mut(members)),
            Content::Stored(_) => unreachable!("it has just been taken apart"),
        }
    }

    fn take(&mut self, path: &[String]) -> Result<Option<Self>> {
        let Some((name, rest)) = path.split_first() else {
            return Ok(Some(mem::replace(self, Self::nothing())));
        };
        *self = self.clone().opened()?;
        if !self.has_members()? {
            return Ok(None);
        }
        let members = self.members_mut()?;
        if rest.is_empty() {
            return Ok(members.take(name));
        }
        match members.get_mut(name) {
            Some(member) => member.take(rest),
            None => Ok(None),
        }
    }

    /// Puts a part at a path. Two collections are joined, and anything else gives way.
    fn put(&mut self, path: &[String], part: Self, displaced: &mut Vec<String>) -> Result<()> {
        *self = self.clone().opened()?;
        if !self.has_members()? {
            mem::replace(self, Self::nothing()).list_paths(displaced);
        }
        if let Some((name, rest)) = path.split_first() {
            let members = self.members_mut()?;
            if let Some(member) = members.get_mut(name) {
                return member.put(rest, part, displaced);
            }
            let mut member = Self::nothing();
            member.put(rest, part, displaced)?;
            members.insert(name.as_str().into(), member);
            return Ok(());
        }
        let part = part.opened()?;
        if self.is_nothing() || !part.has_members()? {
            mem::replace(self, part).list_paths(displaced);
            return Ok(());
        }
        for (name, member) in Members::of(&part)?.in_order() {
            self.put(&[name.to_string()], member.clone(), displaced)?;
        }
        Ok(())
    }
}
