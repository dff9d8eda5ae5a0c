//! The members of a collection of the file, and dealing them out to those of the value's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::keys::OtherKeys;
use super::part::{Assembly, Content, Part};
use super::path::{Name, Path};
use crate::base::error::{Result, bail};
use crate::format::names;
use crate::node::{Bare, Cursor, SequenceView};
use crate::value::Value;

/// The members that nothing has taken yet.
#[derive(Clone, Default)]
pub(super) struct Members {
    /// Where the collection is in the file.
    pub path: Path,
    /// They are sorted, so that the names with one dotted prefix stand together.
    by_name: BTreeMap<Rc<str>, Listed>,
    next_position: usize,
    other_keys: OtherKeys,
}

#[derive(Clone)]
struct Listed {
    /// Reports keep the file's order.
    position: usize,
    part: Part,
}

impl Members {
    /// The members of a struct or a map by their names, and those of a sequence by their positions.
    pub(super) fn of(part: &Part) -> Result<Self> {
        let cursor = match &part.content {
            Content::Stored(cursor) => cursor,
            Content::Assembled(members, _) => return Ok(Self::clone(members)),
        };
        let mut members = Self::at(part.path.clone());
        let value = part.locate(cursor.clone().bare())?;
        part.locate(members.add_those_of(&value))?;
        Ok(members)
    }

    pub(super) fn at(path: Path) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    fn add_those_of(&mut self, value: &Bare) -> Result<()> {
        if value.record().is_some() {
            for member in value.present_members()? {
                self.add_stored(member.name.clone(), value.beside(&member.node))?;
            }
        } else if let Some(map) = value.map()? {
            for index in 0..map.len() {
                let key = map.keys.get(index);
                let text = key.clone().key_text()?;
                let name: Rc<str> = text.unwrap_or_else(|| index.to_string()).into();
                self.other_keys.add(key, &name)?;
                self.add_stored(name, map.values.get(index))?;
            }
        } else if let Some(items) = value.sequence()? {
            value.charge(&items)?;
            for index in 0..items.len() {
                self.add_stored(index.to_string().into(), items.get(index))?;
            }
        }
        Ok(())
    }

    fn add_stored(&mut self, name: Rc<str>, cursor: Cursor) -> Result<()> {
        if self.by_name.contains_key(&name) {
            bail!(Unsupported, "two keys of a map both read `{name}`");
        }
        let path = self.path.join(Name::Text(name.clone()));
        self.insert(name, Part::stored(path, cursor));
        Ok(())
    }

    pub(super) fn insert(&mut self, name: Rc<str>, part: Part) {
        let position = self.next_position;
        self.next_position += 1;
        self.by_name.insert(name, Listed { position, part });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Whether any could be an element of a sequence, as `0` and `0.weight` could.
    pub(super) fn has_numbered(&self) -> bool {
        let is_numbered = |name: &Rc<str>| name.starts_with(|first: char| first.is_ascii_digit());
        self.by_name.keys().any(is_numbered)
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = (&Rc<str>, &Part)> {
        let mut members = Vec::from_iter(&self.by_name);
        members.sort_by_key(|(_, listed)| listed.position);
        members
            .into_iter()
            .map(|(name, listed)| (name, &listed.part))
    }

    pub(super) fn list_paths(&self, paths: &mut Vec<String>) {
        for (_, member) in self.in_order() {
            member.list_paths(paths);
        }
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Part) -> bool) {
        self.by_name.retain(|_, listed| keep(&listed.part));
    }

    /// The member of this name. If there is none, those with names such as `name.weight` become it.
    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut Part> {
        if !self.by_name.contains_key(name)
            && let Some(gathered) = self.take_dotted(name)
        {
            self.insert(name.into(), gathered);
        }
        Some(&mut self.by_name.get_mut(name)?.part)
    }

    /// Takes out what [`Members::get_mut`] finds.
    pub(super) fn take(&mut self, name: &str) -> Option<Part> {
        self.take_exact(name).or_else(|| self.take_dotted(name))
    }

    fn take_exact(&mut self, name: &str) -> Option<Part> {
        Some(self.by_name.remove(name)?.part)
    }

    fn take_dotted(&mut self, prefix: &str) -> Option<Part> {
        let start: Rc<str> = format!("{prefix}{}", names::DOT).into();
        let mut dotted = Vec::new();
        for (name, listed) in self.by_name.range(start.clone()..) {
            if !name.starts_with(&*start) {
                break;
            }
            dotted.push((listed.position, name.clone()));
        }
        if dotted.is_empty() {
            return None;
        }
        dotted.sort();

        let mut gathered = Self::at(self.path.join(Name::Text(prefix.into())));
        for (_, name) in dotted {
            gathered.insert(name[start.len()..].into(), self.take_exact(&name)?);
        }
        Some(Part::assembled(gathered, Assembly::Gathered))
    }

    /// Takes out a part for each member of the value, which may go by several names.
    pub(super) fn deal<'n, N: AsRef<str> + 'n>(
        &mut self,
        wanted: impl Iterator<Item = &'n [N]>,
    ) -> Vec<Option<Part>> {
        let mut dealt = Vec::new();
        let mut absent = Vec::new();
        for (index, names) in wanted.enumerate() {
            let part = names.iter().find_map(|name| self.take_exact(name.as_ref()));
            if part.is_none() {
                absent.extend(names.iter().map(|name| (index, name.as_ref())));
            }
            dealt.push(part);
        }
        if self.is_empty() {
            return dealt;
        }
        // A wanted name may hold dots itself, and `blocks` must not take what `blocks.norm` wants.
        absent.sort_by_key(|(_, name)| Reverse(name.matches(names::DOT).count()));
        for (index, name) in absent {
            if dealt[index].is_none() {
                dealt[index] = self.take_dotted(name);
            }
        }
        dealt
    }

    /// Takes out a part for each key of the value's map. Each comes with the entry's name in a path.
    pub(super) fn deal_entries(
        &mut self,
        keys: impl Iterator<Item = Result<Value>>,
    ) -> Result<Vec<(Name, Option<Part>)>> {
        let mut own_names = Vec::new();
        let mut stored_names = Vec::new();
        for (index, key) in keys.enumerate() {
            let (own_name, stored_name) = self.other_keys.names_of(&key?, index);
            own_names.push(own_name);
            stored_names.push(stored_name);
        }
        let parts = self.deal(stored_names.iter().map(Option::as_slice));
        Ok(own_names.into_iter().zip(parts).collect())
    }
}

/// What the file has for the elements of a sequence of the value's.
pub(super) enum Items {
    /// A stored sequence. It may be a long table, so nothing is kept for each row.
    Stored { items: SequenceView, path: Path },
    /// Members with names such as `0` or `1.weight`, and those that no element wants.
    Named {
        parts: Vec<Option<Part>>,
        others: Members,
    },
}

impl Items {
    /// `len` is the length of the value's sequence.
    pub(super) fn of(part: &Part, len: usize) -> Result<Self> {
        if !part.is_keyed()?
            && let Some(value) = part.bare()?
            && let Some(items) = part.locate(value.sequence())?
        {
            // Each row that the value has no place for is listed in the report.
            part.locate(value.charge(&items))?;
            let path = part.path.clone();
            return Ok(Self::Stored { items, path });
        }
        let mut others = Members::of(part)?;
        let positions = 0..len;
        let parts = positions.map(|index| others.take(&index.to_string()));
        let parts = parts.collect();
        Ok(Self::Named { parts, others })
    }

    pub(super) fn get(&self, index: usize) -> Option<Part> {
        match self {
            Self::Stored { items, path } if index < items.len() => {
                let path = path.join(Name::Position(index));
                Some(Part::stored(path, items.get(index)))
            }
            Self::Stored { .. } => None,
            Self::Named { parts, .. } => parts[index].clone(),
        }
    }

    /// Adds the paths of what a sequence of `len` elements has no place for.
    pub(super) fn list_unused(&self, len: usize, paths: &mut Vec<String>) {
        match self {
            Self::Stored { items, path } => {
                for index in len..items.len() {
                    paths.push(path.join(Name::Position(index)).to_string());
                }
            }
            Self::Named { others, .. } => others.list_paths(paths),
        }
    }
}
