//! What kind of sequence an object is, and what the one that takes its place inherits.

use super::slot::is_group_of_kind;
use crate::base::error::Result;
use crate::format::{GroupKind, names};
use crate::h5::Editor;
use crate::parse::{Dataset, Object, ObjectKind};

/// How far down into groups of columns the search for a dataset goes.
const MAX_SEARCH_DEPTH: usize = 256;

/// Whether it is a sequence that has a member for each element.
pub(crate) fn is_sequence_of_groups(object: &Object) -> Result<bool> {
    Ok(!object.has_attribute(names::ROWS)? && is_group_of_kind(object, Some(GroupKind::Sequence))?)
}

/// Whether it is a group that only stands for its member `value`.
pub(crate) fn is_wrapper(object: &Object) -> Result<bool> {
    is_group_of_kind(object, Some(GroupKind::Value))
}

/// The object itself, or the first of its columns. Either all of those can grow or none can.
pub(crate) fn first_dataset(object: &Object) -> Result<Option<Dataset>> {
    let mut unvisited = vec![object.clone()];
    for _ in 0..MAX_SEARCH_DEPTH {
        let Some(next) = unvisited.pop() else {
            break;
        };
        if next.kind() == ObjectKind::Dataset {
            return Dataset::without_sources(next, None).map(Some);
        }
        for name in next.link_names()? {
            match next.follow(&name)? {
                Some(member) if member.kind() == ObjectKind::Dataset => {
                    return Dataset::without_sources(member, None).map(Some);
                }
                member => unvisited.extend(member),
            }
        }
    }
    Ok(None)
}

/// Starts a sequence of lists as one, if `old` is that. Its first rows may all have one length.
pub(crate) fn start_like(old: &Object, group: &Editor, name: &str) -> Result<()> {
    if !is_group_of_kind(old, Some(GroupKind::List))? || old.has_attribute(names::FORM)? {
        return Ok(());
    }
    let list = group.as_builder().create_group(name)?;
    list.write_count_attribute(names::ROWS, 0)?;
    list.write_text_attribute(names::KIND, GroupKind::List.name())?;
    list.close()
}

/// Gives the copy of a dataset the user's attributes, and the markers that are about its rows.
pub(crate) fn carry_attributes(old: &Object, group: &Editor, name: &str) -> Result<()> {
    let Some(copy) = group.member(name)? else {
        return Ok(());
    };
    if old.kind() != ObjectKind::Dataset || copy.parsed()?.kind() != ObjectKind::Dataset {
        return Ok(());
    }
    let marks_rows = old.has_attribute(names::ROWS)? && old.datatype(None)?.element().is_some();
    for attribute in old.attributes()? {
        if marks_rows || names::unescape(&attribute).is_some() {
            copy.replace_attribute(&attribute, old)?;
        }
    }
    copy.close()
}
