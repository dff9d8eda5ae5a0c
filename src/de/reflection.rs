//! What trait objects, shared values and versioned types ask of the deserializer beyond serde.

use std::any::Any;

use super::Deserializer;
use crate::base::error::Result;
use crate::format::{names, version};
use crate::node::{Mark, Peeled};

impl Deserializer {
    /// Loads a trait object. `load` gets the names that its type may be registered under.
    pub(crate) fn load_object<T>(
        self,
        trait_name: &str,
        is_registered: impl Fn(&str) -> bool,
        load: impl FnOnce(&[String], Self) -> Result<T>,
    ) -> Result<T> {
        let depth = self.depth().wrapper()?;
        let value = match self.cursor.resolve()?.peel_type()? {
            Peeled::Found(names, content) => return load(names.all(), Self::at(content, depth)),
            Peeled::Bare(value) => value,
        };
        // Other formats have a map of one entry, and an adapter may have passed that on to a save.
        if let [member] = value.present_members()?[..]
            && (!member.is_attribute() || is_registered(&member.name))
        {
            let content = Self::at(value.beside(&member.node), depth);
            return load(&[member.name.to_string()], content)
                .map_err(|error| error.within(names::escape(&member.name)));
        }
        Err(value.mismatch(format_args!(
            "an object of `{trait_name}` with the name of its type"
        )))
    }

    /// Loads a handle that may have several holders. `load` runs only for the first of them.
    pub(crate) fn load_shared<T: Any + Clone>(
        self,
        load: impl FnOnce(Self) -> Result<T>,
    ) -> Result<T> {
        let depth = self.depth().wrapper()?;
        let value = self.cursor.resolve()?;
        match value.holder() {
            Some(holder) => holder.load(|content| load(Self::at(content, depth))),
            None => load(Self::at(value.into(), depth)),
        }
    }

    /// The version that the value was saved with, and the value without it.
    pub(crate) fn split_version(self) -> Result<(u32, Self)> {
        let depth = self.depth().wrapper()?;
        let value = self.cursor.resolve()?;
        let peeled = value.clone().peel(|mark| match mark {
            Mark::Version(stored) => Some(*stored),
            _ => None,
        })?;
        let bare = match peeled {
            Peeled::Found(stored, content) => return Ok((stored, Self::at(content, depth))),
            Peeled::Bare(bare) => bare,
        };
        // Where no marker could go, the version is the key of a map of one entry.
        if let [member] = bare.present_members()?[..]
            && let Some(stored) = version::from_key(&member.name)
        {
            return Ok((stored, Self::at(bare.beside(&member.node), depth)));
        }
        Ok((1, Self::at(value.into(), depth)))
    }
}
