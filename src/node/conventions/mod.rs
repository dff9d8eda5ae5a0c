//! What other tools mean by what they store, with one module for each tool.
//!
//! A typed load gets the meaning. `Value`, a field named `$value` and `Entry::raw` get what is stored.

pub(super) mod anndata;
pub(super) mod matlab;
pub(super) mod netcdf;
mod pandas;

use super::cursor::{Bare, Cursor};
use super::graph::{Mark, Member, Node};
use crate::base::error::{IfReadable, Result};

/// The objects around a value, whose attributes may show which tool wrote it.
pub(crate) trait Enclosing {
    fn group_has(&self, attribute: &str) -> Result<bool>;
    fn root_has(&self, attribute: &str) -> Result<bool>;
}

/// A lone dataset with the meaning that its attributes give it.
pub(crate) fn interpreted(
    stored: Node,
    attributes: &[Member],
    enclosing: &dyn Enclosing,
) -> Result<Node> {
    let attributes = Attributes(attributes);
    if matlab::has_written(&stored, attributes, enclosing)? {
        return matlab::interpreted(stored, attributes);
    }
    let meaning = match pandas::empty_array(&stored, attributes)? {
        Some(empty) => Some(empty),
        None => netcdf::unpacked(&stored, attributes, enclosing)?,
    };
    Ok(match meaning {
        Some(meaning) => stored.marked(Mark::Meaning(meaning)),
        None => stored,
    })
}

/// The attributes of one object.
#[derive(Clone, Copy)]
pub(super) struct Attributes<'a>(pub(super) &'a [Member]);

impl Attributes<'_> {
    fn find(self, name: &str) -> Option<Cursor> {
        let member = self.0.iter().find(|member| &*member.name == name)?;
        Some(Cursor::lone(member.node.clone()))
    }

    fn has(self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn scalar(self, name: &str) -> Result<Option<Bare>> {
        self.find(name).map(Cursor::scalar).transpose()
    }

    /// It is `None` if the attribute is missing or is no text.
    fn text(self, name: &str) -> Result<Option<String>> {
        let Some(value) = self.scalar(name)? else {
            return Ok(None);
        };
        Ok(value.text().ok_if_readable()?.flatten().map(String::from))
    }

    /// It is `None` if the attribute is missing or is no such number.
    fn natural(self, name: &str) -> Result<Option<u64>> {
        match self.scalar(name)? {
            Some(value) => Cursor::from(value).number().ok_if_readable(),
            None => Ok(None),
        }
    }
}
