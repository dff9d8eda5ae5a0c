//! The way into structs, enums and trait objects. `#[derive(Reflect)]` only describes their parts.

use std::any::TypeId;
use std::mem;

use indexmap::IndexSet;
use serde::de::DeserializeOwned;

use super::members::Members;
use super::part::{Assembly, Content, Part};
use super::path::Name;
use super::slot::{Reading, Slot, Verdict, Walk};
use crate::base::error::Result;
use crate::format::version;
use crate::node::Peeled;
use crate::reflect::registry;
use crate::reflect::version::FIRST_VERSION;

/// Merges one field, or all that a variant holds.
pub(super) type MergeContent<'a> = &'a mut dyn FnMut(Slot<'_>) -> Result<Verdict>;

/// A field of a struct or of a variant.
pub struct Field<'a> {
    /// The name that it is saved under, then the others that it loads from.
    names: &'static [&'static str],
    /// Whether a save would leave it out now, so that a file need not have it either.
    is_left_out: bool,
    merge: MergeContent<'a>,
}

impl<'a> Field<'a> {
    pub fn new(names: &'static [&'static str], is_left_out: bool, merge: MergeContent<'a>) -> Self {
        Self {
            names,
            is_left_out,
            merge,
        }
    }
}

/// How serde says which variant an enum holds.
#[derive(Clone, Copy)]
pub enum Tagging {
    External,
    Internal {
        tag: &'static str,
    },
    Adjacent {
        tag: &'static str,
        content: &'static str,
    },
}

impl Slot<'_> {
    /// Goes through the fields of a struct. The flattened ones get what the named ones leave.
    pub fn fields(
        self,
        named: &mut [Field<'_>],
        flattened: &mut [MergeContent<'_>],
    ) -> Result<Verdict> {
        let mut reading = match self.0 {
            Walk::Reading(reading) => reading,
            Walk::Writing(staged) => {
                for field in named {
                    (field.merge)(Slot::writing(staged))?;
                }
                for merge in flattened {
                    merge(Slot::writing(staged))?;
                }
                return Ok(Verdict::Merged);
            }
        };
        let Some(mut members) = reading.keyed_members()? else {
            return Ok(Verdict::Opaque);
        };
        let parts = members.deal(named.iter().map(|field| field.names));
        for (field, part) in named.iter_mut().zip(parts) {
            if part.is_none() && field.is_left_out {
                reading.staged.keep();
                continue;
            }
            (field.merge)(reading.member(Name::Field(field.names[0]), part)?)?;
        }
        for merge in flattened {
            reading.merge_flattened(&mut members, *merge)?;
        }
        members.list_paths(reading.unused());
        Ok(Verdict::Merged)
    }

    /// Goes on to `content` if the file has the variant of these names.
    pub fn variant(
        self,
        tagging: Tagging,
        names: &'static [&'static str],
        content: MergeContent<'_>,
    ) -> Result<Verdict> {
        let Walk::Reading(mut reading) = self.0 else {
            return content(self);
        };
        let Some(mut members) = reading.keyed_members()? else {
            return Ok(Verdict::OtherType);
        };
        if let Tagging::Internal { tag } | Tagging::Adjacent { tag, .. } = tagging
            && let Some(stored) = members.take(tag)
        {
            let name = stored.locate(stored.cursor().key_text())?;
            if !name.is_some_and(|name| names.contains(&name.as_str())) {
                return Ok(Verdict::OtherType);
            }
        }
        let (name, data) = match tagging {
            Tagging::External => (names[0], names.iter().find_map(|name| members.take(name))),
            Tagging::Adjacent { content, .. } => (content, members.take(content)),
            Tagging::Internal { .. } => {
                let data = Part::assembled(members, Assembly::Remainder);
                return content(reading.with_part(data)?);
            }
        };
        match data {
            Some(data) => reading.enter(Name::Field(name), data, &members, content),
            None => Ok(Verdict::OtherType),
        }
    }

    /// Whether the file has another variant of an enum that has no tag. Only a load can tell.
    pub fn has_other_variant_than<T: DeserializeOwned>(&self, own: &T) -> bool {
        let Walk::Reading(reading) = &self.0 else {
            return false;
        };
        let Some(stored) = &reading.stored else {
            return false;
        };
        // What loads as no variant may still be a part of the value's own.
        let loaded = reading.deserializer(stored.cursor()).load::<T>();
        loaded.is_ok_and(|loaded| mem::discriminant(&loaded) != mem::discriminant(own))
    }

    /// Goes on to `content` if the file has this version of the type.
    pub fn versioned(self, own: u32, content: MergeContent<'_>) -> Result<Verdict> {
        let Walk::Reading(mut reading) = self.0 else {
            return content(self);
        };
        let Some(stored) = &reading.stored else {
            return Ok(Verdict::Opaque);
        };
        let version = stored.version()?;
        if version.unwrap_or(FIRST_VERSION) == own || stored.is_gathered() {
            return content(reading.same_place());
        }
        // Where no marker could go, the version is the key of a map of one entry.
        let key = version::key(own);
        if version.is_none()
            && let Some(mut members) = reading.keyed_members()?
            && let Some(data) = members.take(&key)
        {
            return reading.enter(Name::Text(key.into()), data, &members, content);
        }
        Ok(Verdict::OtherType)
    }

    /// Goes on to `content` if the file has an object of the `concrete` type, or does not say.
    pub(in crate::reflect) fn object(
        self,
        concrete: TypeId,
        content: MergeContent<'_>,
    ) -> Result<Verdict> {
        let Walk::Reading(mut reading) = self.0 else {
            return content(self);
        };
        let names: Vec<_> = registry::names_of(concrete).collect();
        let Some(stored) = reading.stored.clone().filter(|_| !names.is_empty()) else {
            return Ok(Verdict::Opaque);
        };
        if let Some(value) = stored.original()?
            && let Peeled::Found(stored_names, inner) = stored.locate(value.peel_type())?
        {
            let is_own = |name: &String| names.contains(&name.as_str());
            if !stored_names.all().iter().any(is_own) {
                return Ok(Verdict::OtherType);
            }
            // The object may be a newtype around another, which must not see this name.
            let inner = match stored.content {
                Content::Stored(_) => Part::stored(stored.path, inner),
                Content::Assembled(..) => stored,
            };
            return content(reading.with_part(inner)?);
        }
        // Where no marker could go, the name is the key of a map of one entry.
        if let Some(mut members) = reading.keyed_members()? {
            for name in names {
                if let Some(data) = members.take(name) {
                    return reading.enter(Name::Field(name), data, &members, content);
                }
            }
        }
        if stored.is_remainder() {
            return Ok(Verdict::OtherType);
        }
        content(reading.same_place())
    }
}

impl Reading<'_> {
    /// The members of the file's part, if it is a struct or a map.
    pub(super) fn keyed_members(&self) -> Result<Option<Members>> {
        match &self.stored {
            Some(stored) if stored.is_keyed()? => Members::of(stored).map(Some),
            _ => Ok(None),
        }
    }

    /// Goes on to the one member that holds all of the value. The `others` are then unused.
    fn enter(
        &mut self,
        name: Name,
        data: Part,
        others: &Members,
        content: MergeContent<'_>,
    ) -> Result<Verdict> {
        let verdict = content(self.member(name, Some(data))?)?;
        if verdict == Verdict::Merged {
            others.list_paths(self.unused());
        }
        Ok(verdict)
    }

    /// Shows all `members` to a flattened field, and keeps those that it reports as unused.
    fn merge_flattened(&mut self, members: &mut Members, merge: MergeContent<'_>) -> Result<()> {
        let reported = self.unused().len();
        merge(self.with_part(Part::assembled(members.clone(), Assembly::Remainder))?)?;

        let unused: IndexSet<String> = self.unused().drain(reported..).collect();
        let mut handed_back = IndexSet::new();
        members.retain(|member| {
            let mut paths = Vec::new();
            member.list_paths(&mut paths);
            let is_untouched = paths.iter().all(|path| unused.contains(path));
            if is_untouched {
                handed_back.extend(paths);
            }
            is_untouched
        });
        self.unused()
            .extend(unused.difference(&handed_back).cloned());
        Ok(())
    }
}
