//! What an error adds about the group that it happened in, so that the user can fix the type.

use super::{Asked, OTHER_MEMBERS};
use crate::base::error::{Error, ErrorKind};
use crate::format::{Form, names};
use crate::node::{Bare, Body, RecordKind, RecordNode};

const MAX_LISTED_MEMBERS: usize = 16;
const MAX_NAME_CHARS: usize = 40;
const MAX_LISTED_ARRAYS: usize = 3;
/// How many members the search for arrays may open.
const MAX_SEARCHED_MEMBERS: usize = 64;

/// Completes an error that a visitor returned for a record.
#[cold]
pub(super) fn on_record(error: Error, value: &Bare, asked: Asked) -> Error {
    let Some(record) = value.record() else {
        return error;
    };
    if error.is_missing_field() {
        return with_members_listed(error, value, record);
    }
    // An error in a member has that member in its path. One without a path comes from the copy
    // that serde makes of a group for `flatten`.
    let is_from_copy = asked == Asked::Map && record.is_group() && error.path() == "/";
    if is_from_copy && error.kind() == ErrorKind::Mismatch {
        return with_buffered_arrays_listed(error, value);
    }
    error
}

/// Completes an error for an attribute that was loaded as one of a map's entries.
pub(super) fn on_attribute_as_entry(error: Error, group: &RecordNode) -> Error {
    if error.kind() != ErrorKind::Mismatch || !group.has_links() {
        return error;
    }
    error.noting(format_args!(
        "this is an attribute, and a map takes a group's attributes too; for the other members \
         alone, load the group as a struct whose map is a field renamed to `{OTHER_MEMBERS}`"
    ))
}

fn with_members_listed(error: Error, value: &Bare, record: &RecordNode) -> Error {
    let Ok(members) = value.present_members() else {
        return error;
    };
    let noun = match record.kind {
        RecordKind::Group | RecordKind::ForeignGroup => "group",
        RecordKind::Compound => "compound",
        RecordKind::Fields | RecordKind::Presented => "value",
    };
    if members.is_empty() {
        return error.noting(format_args!("the {noun} holds nothing"));
    }
    let shown = members.iter().take(MAX_LISTED_MEMBERS);
    let mut list = quoted(shown.map(|member| shortened(&member.name)));
    if members.len() > MAX_LISTED_MEMBERS {
        list += &format!(" and {} more", members.len() - MAX_LISTED_MEMBERS);
    }
    error.noting(format_args!("the {noun} holds {list}"))
}

/// serde does not say which member its copy failed on, so the likely ones are named.
fn with_buffered_arrays_listed(error: Error, group: &Bare) -> Error {
    let mut search = ArraySearch::default();
    search.look_in(group, "");
    let found = if search.matrices.is_empty() {
        search.vectors
    } else {
        search.matrices
    };
    if found.is_empty() {
        return error;
    }
    error.noting(format_args!(
        "under `flatten`, serde takes an array such as {} for nested sequences, which load as \
         `Vec`s but not as an array type; in place of `flatten`, rename the field to \
         `{OTHER_MEMBERS}`",
        quoted(found.into_iter().take(MAX_LISTED_ARRAYS))
    ))
}

/// Collects the paths of arrays that do not say which type saved them.
#[derive(Default)]
struct ArraySearch {
    members_opened: usize,
    /// The arrays of two axes or more.
    matrices: Vec<String>,
    vectors: Vec<String>,
}

impl ArraySearch {
    fn look_in(&mut self, group: &Bare, path: &str) {
        let Some(record) = group.record() else {
            return;
        };
        for member in &record.members {
            if self.members_opened == MAX_SEARCHED_MEMBERS {
                return;
            }
            self.members_opened += 1;
            let Ok(value) = group.beside(&member.node).unambiguous().bare() else {
                continue;
            };
            let path = format!("{path}{}", shortened(&names::escape(&member.name)));
            match value.body() {
                Body::Array(array) if array.form != Form::Plain => {}
                Body::Array(array) if array.shape.len() > 1 => self.matrices.push(path),
                Body::Array(_) => self.vectors.push(path),
                _ => self.look_in(&value, &format!("{path}/")),
            }
        }
    }
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn quoted(names: impl Iterator<Item = String>) -> String {
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}
