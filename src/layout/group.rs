//! A group that is getting its members.

use super::place::{Job, Place, Placed};
use super::style::Style;
use crate::base::error::Result;
use crate::format::{GroupKind, names};
use crate::h5::Builder;
use crate::options::Hint;

/// A group that tracks the order of its attributes can create 65,535 of them. Members beyond this
/// number are datasets.
const MAX_ATTRIBUTES: usize = 50_000;

pub(super) struct Group<'a> {
    job: &'a Job<'a>,
    pub builder: Builder,
    path: String,
    hint: Hint,
    style: Style,
    is_root: bool,
    /// It is `None` for a struct, the only group whose order of members is part of the value.
    kind: Option<GroupKind>,
    members: Vec<(String, Placed)>,
}

impl<'a> Group<'a> {
    pub(super) fn create(place: Place<'a>, kind: Option<GroupKind>) -> Result<Self> {
        Ok(Self {
            job: place.job,
            builder: place.create_group(kind)?,
            path: place.path,
            hint: place.hint.inherited(),
            style: place.style,
            is_root: place.name.is_none(),
            kind,
            members: Vec::new(),
        })
    }

    /// The place for a member that has one of the format's own names, which is not escaped.
    pub(super) fn place(&self, name: &str) -> Place<'_> {
        let path = format!("{}/{name}", self.path);
        let mut place = Place::member(self.job, &self.builder, name.into(), path);
        place.hint = self.hint;
        place.style = self.style;
        place.may_be_attribute = self.members.len() < MAX_ATTRIBUTES;
        place
    }

    /// Runs `write` for the member that has a user's name.
    pub(super) fn member(
        &mut self,
        name: &str,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<()> {
        let name = if self.is_root {
            names::escape_in_root(name)
        } else {
            names::escape(name)
        };
        let placed = write(self.place(&name)).map_err(|error| error.within(&name))?;
        self.members.push((name.into(), placed));
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Placed> {
        // Links and attributes each keep their own order, but not how the two interleave.
        let has_both = self.members.windows(2).any(|pair| pair[0].1 != pair[1].1);
        if self.kind.is_none() && has_both {
            let order: Vec<_> = self.members.iter().map(|(name, _)| name.as_str()).collect();
            self.builder
                .write_text_attribute(names::ORDER, &order.join(names::ORDER_SEPARATOR))?;
        }
        self.builder.close()?;
        Ok(Placed::Link)
    }
}
