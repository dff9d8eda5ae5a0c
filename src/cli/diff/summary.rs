//! The few words in which `diff` describes each side of a change.

use serde_hdf5::{ElementType, Entry, EntryKind, ErrorKind, Result};

use super::exact::ExactReal;
use super::findings::ValueChange;
use crate::cli::preview::{kind_name, preview, shape_text};
use crate::cli::scalar::is_long_double;

/// A value in a few words, such as `f32[3, 4]` or `group of 2`.
pub fn summary(entry: &Entry<'_>) -> Result<String> {
    let kind = entry.kind();
    let shape = shape_text(entry.shape().as_deref());
    match (kind, entry.element_type()) {
        (EntryKind::Number, Some(element_type)) => match preview(entry) {
            Ok(number) => Ok(format!("{element_type} {number}")),
            // The number is a long double beyond the range of `f64`.
            Err(error) if error.kind() == ErrorKind::Range => exact_summary(entry, element_type),
            Err(error) => Err(error),
        },
        (EntryKind::Array, Some(element_type)) => Ok(format!("{element_type}{shape}")),
        (EntryKind::Sequence | EntryKind::Struct | EntryKind::Map, _) => {
            let len = entry.members()?.len();
            Ok(format!("{} of {len}", kind_name(kind)))
        }
        (EntryKind::Bytes | EntryKind::SparseVector | EntryKind::SparseMatrix, _) => {
            Ok(format!("{}{shape}", kind_name(kind)))
        }
        _ => preview(entry),
    }
}

/// A long double with all of its digits.
fn exact_summary(number: &Entry<'_>, element_type: ElementType) -> Result<String> {
    let exact = ExactReal::of_long_doubles(&number.get()?);
    Ok(format!("{element_type} {}", exact[0]))
}

/// The change from one value to another.
pub fn replacement(old: &Entry<'_>, new: &Entry<'_>) -> Result<ValueChange> {
    let mut old_summary = summary(old)?;
    let mut new_summary = summary(new)?;
    // Two long doubles can differ and still round to the same `f64`.
    if old_summary == new_summary
        && old.kind() == EntryKind::Number
        && let Some(element_type) = old.element_type()
        && is_long_double(element_type)
    {
        old_summary = exact_summary(old, element_type)?;
        new_summary = exact_summary(new, element_type)?;
    }
    Ok(ValueChange::Changed {
        old: old_summary,
        new: new_summary,
    })
}

/// The registered name of a value's type and its version, such as `Dense v2`.
pub fn type_summary(entry: &Entry<'_>) -> String {
    let name = entry.type_name().unwrap_or("type");
    let version = entry.version().unwrap_or(1);
    format!("{name} v{version}")
}
