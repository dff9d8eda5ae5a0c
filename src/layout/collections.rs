//! Writing one sequence or one map: as a dataset, as an object for each element, or as columns.

use std::collections::HashSet;

use super::compound::Compound;
use super::group::Group;
use super::place::{Marker, Place, Placed};
use super::scalars::{self, TextStyle};
use super::{columns, sparse};
use crate::base::error::Result;
use crate::column::{ColumnContent, Regrouped, View};
use crate::format::arrangement::{Arrangement, is_tensor};
use crate::format::{GroupKind, names};
use crate::options::Layout;

const SEQUENCE_LAYOUTS: &[Layout] = &[
    Layout::Groups,
    Layout::Columns,
    Layout::Compound,
    Layout::Packed,
];

/// Writes the sequence whose elements are the rows of `items`.
pub(super) fn write_sequence(items: View<'_>, place: Place<'_>) -> Result<Placed> {
    let len = items.len();
    let requested = place.requested(SEQUENCE_LAYOUTS);
    if requested == Some(Layout::Groups) && len > 0 && !items.is_scalar() {
        return write_numbered(items.rows(), place);
    }
    if let Some((row_shape, data)) = scalars::encode_grid(items, TextStyle::IfCompact)? {
        let shape = [&[len], &row_shape[..]].concat();
        return place.leaf(&shape, &data);
    }
    if let Some(vectors) = items.sparse_vectors() {
        return match requested {
            Some(_) => write_as_columns(items, place),
            None => sparse::write_by_reference(&vectors, &[len], place),
        };
    }
    if requested == Some(Layout::Compound) && items.has_early_fields() {
        return write_sequence(Regrouped::plain(items)?.view(), place);
    }
    if requested == Some(Layout::Compound)
        && let Some(compound) = Compound::of(items)?
    {
        return compound.write(place);
    }

    // A table of scalars is columns however short it is, so that it looks the same at any length.
    let must_be_columns =
        matches!(requested, Some(Layout::Columns | Layout::Compound)) || items.is_flat();
    if must_be_columns || Arrangement::of(len, items.weight()) == Arrangement::Columns {
        write_as_columns(items, place)
    } else {
        write_numbered(items.rows(), place)
    }
}

fn write_as_columns(items: View<'_>, place: Place<'_>) -> Result<Placed> {
    place.marked(Marker::Rows(items.len()), |place| {
        columns::write(items, place)
    })
}

/// Writes a group whose members are called `0`, `1` and so on.
pub(super) fn write_numbered<'a>(
    items: impl Iterator<Item = View<'a>>,
    place: Place<'_>,
) -> Result<Placed> {
    let mut group = Group::create(place, Some(GroupKind::Sequence))?;
    for (index, item) in items.enumerate() {
        group.member(&index.to_string(), |place| place.value(item))?;
    }
    group.finish()
}

/// Writes the only row of `map`.
pub(super) fn write_map(map: View<'_>, place: Place<'_>) -> Result<Placed> {
    let (keys, values) = map.entries().expect("the row is a map");
    let keys = keys.narrow();
    let values = values.narrow();
    let requested = place.requested_arrangement();
    let arrangement = requested.unwrap_or_else(|| arrangement_of_map(values));

    if arrangement == Arrangement::Groups
        && let Some(names) = keys_as_names(keys)
    {
        let mut group = Group::create(place, None)?;
        if must_be_told_from_struct(map, &names, values) {
            group.builder.set_comment(names::MAP_COMMENT)?;
        }
        for (name, value) in names.into_iter().zip(values.rows()) {
            group.member(name, |place| place.value(value))?;
        }
        return group.finish();
    }

    let mut group = Group::create(place, Some(GroupKind::Map))?;
    group.member(names::KEYS, |place| write_sequence(keys, place))?;
    group.member(names::VALUES, |mut place| {
        if arrangement == Arrangement::Groups {
            // Groups are forced on the values only if the user has asked for them.
            place.hint.layout = requested.and(Some(Layout::Groups));
            return write_sequence(values, place);
        }
        place.hint.layout = Some(Layout::Columns);
        // Large arrays of one length become one dataset only if they are plain lists again.
        if Regrouped::would_simplify(values) {
            return write_sequence(Regrouped::plain(values)?.view().narrow(), place);
        }
        write_sequence(values, place)
    })?;
    group.finish()
}

/// A flat format leaves out a field that is `None`, and joins names with dots. A struct loads from that
/// again, and a map with such an entry does not.
fn must_be_told_from_struct(map: View<'_>, keys: &[&str], values: View<'_>) -> bool {
    let is_map = matches!(
        map.content(),
        ColumnContent::Map {
            has_fields: false,
            ..
        }
    );
    let has_dot = |key: &&str| key.contains(names::DOT);
    is_map && (keys.iter().any(has_dot) || values.rows().any(|value| value.lone().is_nullish()))
}

fn arrangement_of_map(values: View<'_>) -> Arrangement {
    match Arrangement::of(values.len(), values.weight()) {
        Arrangement::Columns if values.rows().any(is_a_tensor) => Arrangement::Groups,
        arrangement => arrangement,
    }
}

fn is_a_tensor(value: View<'_>) -> bool {
    let value = value.lone();
    let row = value.range().start;
    match value.content() {
        ColumnContent::Arrays(arrays) => is_tensor(arrays[row].ty.form),
        ColumnContent::Shared(numbers) => is_a_tensor(value.shared(numbers[row])),
        ColumnContent::Annotated { .. } => is_a_tensor(value.inner()),
        _ => false,
    }
}

/// The keys as the names of members, if they are all text, short enough and different.
fn keys_as_names(keys: View<'_>) -> Option<Vec<&str>> {
    let mut names = Vec::with_capacity(keys.len());
    let mut seen = HashSet::new();
    for key in keys.rows() {
        let name = key.lone().label(0)?;
        if !names::fits(name) || !seen.insert(name) {
            return None;
        }
        names.push(name);
    }
    Some(names)
}
