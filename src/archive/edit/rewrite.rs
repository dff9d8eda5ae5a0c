//! Writing a sequence again as columns, where it is stored in a way that cannot grow or shrink.

use super::new_rows::NewRows;
use super::target::Target;
use crate::archive::Entry;
use crate::base::error::{Error, Result, bail};
use crate::column::View;
use crate::format::arrangement::{Arrangement, MAX_GROUP_LEN};
use crate::format::names;
use crate::h5::Editor;
use crate::layout::{self, Contents};
use crate::options::{Layout, Options};
use crate::parse::Object;
use crate::value::Value;

/// Whether a sequence that has just got its `len`-th group is due to become columns, as in a save.
pub(super) fn has_outgrown_groups(
    sequence: &Object,
    len: usize,
    path: &str,
    options: &Options,
) -> Result<bool> {
    // Weighing it takes as long as it is, so that is done only each time that its length has doubled.
    let is_due = len > MAX_GROUP_LEN && (len - 1).is_power_of_two();
    let requested = options.layout_at(path, &[Layout::Groups, Layout::Columns]);
    if !is_due || requested == Some(Layout::Groups) || layout::check_stands_alone(sequence).is_err()
    {
        return Ok(false);
    }
    let contents = Contents::of(sequence)?;
    Ok(!contents.has_ties && Arrangement::of(len, contents.weight) == Arrangement::Columns)
}

/// Replaces the sequence that `entry` and `target` both stand for with its first rows, at most `len`.
///
/// A file does not show all of a row's type, such as whether it has a tuple or a list. So the columns
/// are first made for `example`, which is a row as its own type has given it.
pub(super) fn as_columns(
    entry: &Entry<'_>,
    target: &Target,
    len: usize,
    example: Option<View<'_>>,
    options: &Options,
) -> Result<()> {
    let old = target.object()?;
    let mut options = options.clone();
    if let Some(old) = &old {
        layout::check_stands_alone(old)?;
        let contents = Contents::of(old)?;
        if contents.has_ties {
            bail!(
                Unsupported,
                "the rows hold both trees and shared values, which would come untied; replace all their holders at once"
            );
        }
        options.compression = options.compression.or(contents.compression);
    }
    let options = &options;
    if len == 0 {
        target.put(&Vec::<()>::new(), entry.path(), options)?;
        return Ok(());
    }

    target.replace_sequence(options, |sequence| {
        if let Some(example) = example.filter(|example| example.count_descendants(0) == 0) {
            sequence.append(example)?;
            sequence.truncate(0)?;
        }
        let mut failure = None;
        let loaded = entry.iter::<Value>().map_err(Error::unlocated)?.take(len);
        let rows = loaded.map_while(|row| row.map_err(|error| failure = Some(error)).ok());
        let mut rows = rows.peekable();
        while !rows.is_empty() {
            let batch = rows.next_batch(options)?;
            sequence.restore(batch.view()?, example)?;
        }
        drop(rows);
        if let Some(error) = failure {
            return Err(error.unlocated());
        }
        match (&old, sequence.group.member(sequence.name)?) {
            (Some(old), Some(new)) => copy_notes(old, &new),
            _ => Ok(()),
        }
    })
}

/// Copies the attributes that somebody has put on a sequence, and that are no part of its rows.
fn copy_notes(old: &Object, new: &Editor) -> Result<()> {
    let has_elements = layout::is_sequence_of_groups(old)?;
    for name in old.attributes()? {
        let is_element = has_elements && names::index(&name).is_some();
        let is_ours = names::unescape(&name).is_none() || name == names::FILETYPE && old.is_root();
        let is_column = old.attribute(&name)?.extent.null;
        if !is_element && !is_ours && !is_column && !new.has_member(&name)? {
            new.replace_attribute(&name, old)?;
        }
    }
    Ok(())
}
