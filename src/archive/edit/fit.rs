//! Whether a new element fits the earlier ones, in a sequence that has a member for each.
//!
//! Columns have one type for all rows, and refuse a row that is not of it. Here each element has a type
//! of its own, so a new one is compared with a few of the others, part by part.

use std::collections::HashMap;

use crate::archive::{Archive, Entry, EntryKind};
use crate::array::Tensor;
use crate::base::depth::with_stack;
use crate::base::element::{ElementType, convert_exactly};
use crate::base::error::{Error, Result, bail};
use crate::column::View;
use crate::format::{Form, names, text_attribute};

/// So many values stand for all that have been at one place, which keeps the cost of an append level.
const SAMPLE_LEN: usize = 4;

/// Fails unless the element at `index`, which `row` has become, fits those before it.
pub(super) fn check_element(
    archive: &Archive,
    path: &str,
    index: usize,
    row: View<'_>,
) -> Result<()> {
    let element = |index: usize| {
        archive
            .entry(&format!("{path}/{index}"))
            .map_err(Error::unlocated)
    };
    // The first element shows the type also after a long run of `None`s.
    let recent = index.saturating_sub(SAMPLE_LEN - 1)..index;
    let first = 0..recent.start.min(1);
    let earlier = first.chain(recent).map(element);
    let earlier = earlier.collect::<Result<Vec<_>>>()?;
    let new = element(index)?;
    // Any earlier element may have been a `Some`, so only a unit is out of place among them.
    let are_all_present = !earlier.is_empty() && !earlier.iter().any(is_nothing);
    if new.kind() == EntryKind::Unit && are_all_present {
        return Err(mismatch(&new, &earlier[0]));
    }
    // The variants of an enum with a tag can give any part of the row another type.
    if row.store.has_tagged_enums() && earlier.iter().any(|old| class(old) == class(&new)) {
        return Ok(());
    }
    let is_struct = class(&new) == Class::Keyed && !row.lone().are_plain_maps();
    let is_unrelated = |old| is_another_struct(old, &new);
    if is_struct && !earlier.is_empty() && earlier.iter().all(is_unrelated) {
        bail!(Mismatch, "it has none of the fields of the earlier rows");
    }
    check(&new, earlier)
}

fn check(new: &Entry<'_>, mut earlier: Vec<Entry<'_>>) -> Result<()> {
    earlier.retain(|old| !is_nothing(old));
    let Some(example) = earlier.first().cloned().filter(|_| !is_nothing(new)) else {
        return Ok(());
    };
    earlier.retain(|old| can_be_of_one_type(new, old));
    if earlier.is_empty() {
        return Err(mismatch(new, &example));
    }
    // Other variants, and other types of a trait object, have nothing in common with this one.
    earlier.retain(|old| old.type_name() == new.type_name());
    if let Some(old) = earlier.last()
        && earlier.iter().all(|old| version(old) != version(new))
    {
        bail!(
            Version,
            "the earlier rows have version {}, and the new ones version {}",
            version(old),
            version(new)
        );
    }
    earlier.retain(|old| version(old) == version(new) && class(old) == class(new));

    if new.element_type().is_some() && earlier.iter().any(|old| old.element_type().is_some()) {
        return check_numbers(new, &earlier);
    }
    with_stack(|| match (new.kind(), class(new)) {
        (EntryKind::Struct, _) => check_fields(new, &earlier),
        (_, Class::Sequence) => check_items(new, &earlier),
        _ => Ok(()),
    })
}

/// Two maps need have no key in common. But a map's values are of one kind, and `old`'s are not.
fn is_another_struct(old: &Entry<'_>, new: &Entry<'_>) -> bool {
    let is_in_new = |field: Entry<'_>| new.entry(&names::escape(field.name())).is_ok();
    let mut present = fields(old).filter(|field| !is_nothing(field));
    let is_mixed = present
        .next()
        .is_some_and(|first| present.any(|field| !can_be_of_one_type(&first, &field)));
    let is_same_type = old.type_name() == new.type_name() && version(old) == version(new);
    is_mixed && is_same_type && !fields(old).any(is_in_new)
}

fn fields<'a>(entry: &Entry<'a>) -> impl Iterator<Item = Entry<'a>> + use<'a> {
    let members = (entry.kind() == EntryKind::Struct).then(|| entry.members().ok());
    members.flatten().into_iter().flatten().flatten()
}

fn check_fields(new: &Entry<'_>, earlier: &[Entry<'_>]) -> Result<()> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for field in earlier.iter().flat_map(fields) {
        by_name
            .entry(field.name().to_owned())
            .or_default()
            .push(field);
    }
    for field in new.members()? {
        let field = field?;
        let same_fields = by_name.remove(field.name()).unwrap_or_default();
        check(&field, same_fields).map_err(|error| error.within(names::escape(field.name())))?;
    }
    Ok(())
}

/// An item is compared with those at its own position, as in a tuple, or else with the first ones.
fn check_items<'a>(new: &Entry<'_>, earlier: &[Entry<'a>]) -> Result<()> {
    for item in new.members()?.take(SAMPLE_LEN) {
        let item = item?;
        let counterpart = |old: &Entry<'a>| old.entry(item.name()).or_else(|_| old.entry("0")).ok();
        let counterparts = earlier.iter().filter_map(counterpart).collect();
        check(&item, counterparts).map_err(|error| error.within(item.name()))?;
    }
    Ok(())
}

/// Numbers must have as many axes as earlier ones, and must be exact in their type.
fn check_numbers(new: &Entry<'_>, earlier: &[Entry<'_>]) -> Result<()> {
    // Those of a tensor can be part of its value, and not of its type.
    if is_tensor(new)? {
        return Ok(());
    }
    // An empty `Vec` shows neither its type nor its axes.
    let is_empty = |entry: &Entry<'_>| entry.shape().is_some_and(|shape| shape.contains(&0));
    let rank = |entry: &Entry<'_>| entry.shape().map(|shape| shape.len());
    let mut refusal = None;
    for old in earlier
        .iter()
        .filter(|old| !is_empty(old) && !is_empty(new))
    {
        let Some(stored_type) = old.element_type() else {
            continue;
        };
        if rank(old) == rank(new) {
            let are_both_json = ElementType::OF_JSON.contains(&stored_type)
                && new
                    .element_type()
                    .is_some_and(|ty| ElementType::OF_JSON.contains(&ty));
            if new.element_type() == Some(stored_type) || are_both_json {
                return Ok(());
            }
            let numbers: Tensor = new.get().map_err(Error::unlocated)?;
            let converted =
                convert_exactly(numbers.element_type(), numbers.as_bytes(), stored_type);
            if let Ok(Some(_)) = converted {
                return Ok(());
            }
        }
        refusal = Some(mismatch(new, old));
    }
    refusal.map_or(Ok(()), Err)
}

fn is_tensor(entry: &Entry<'_>) -> Result<bool> {
    let Some(object) = entry.object() else {
        return Ok(false);
    };
    let form = text_attribute(object, names::FORM)?;
    Ok(matches!(
        form.as_deref().and_then(Form::named),
        Some(Form::Tensor | Form::Ndarray)
    ))
}

/// What values of one type have in common, however each is stored.
#[derive(PartialEq)]
enum Class {
    Sequence,
    Keyed,
    Other(EntryKind),
}

fn class(entry: &Entry<'_>) -> Class {
    match entry.kind() {
        EntryKind::Array | EntryKind::Sequence => Class::Sequence,
        EntryKind::Struct | EntryKind::Map => Class::Keyed,
        kind => Class::Other(kind),
    }
}

fn can_be_of_one_type(new: &Entry<'_>, old: &Entry<'_>) -> bool {
    if new.type_name().is_some() || old.type_name().is_some() {
        return new.type_name().is_some() && old.type_name().is_some();
    }
    if is_variant_with_data(new) || is_variant_with_data(old) {
        return may_be_variant(new) && may_be_variant(old);
    }
    class(new) == class(old)
}

/// A lone variant says that it is one. In a column, a struct of one field looks the same.
fn is_variant_with_data(entry: &Entry<'_>) -> bool {
    match entry.object() {
        Some(group) => group.has_comment(names::VARIANT_COMMENT),
        None => may_be_variant(entry) && entry.kind() == EntryKind::Struct,
    }
}

fn may_be_variant(entry: &Entry<'_>) -> bool {
    match entry.kind() {
        EntryKind::String => true,
        EntryKind::Struct => entry.len() == Some(1),
        _ => false,
    }
}

fn is_nothing(entry: &Entry<'_>) -> bool {
    matches!(
        entry.kind(),
        EntryKind::None | EntryKind::Unit | EntryKind::Some
    )
}

fn version(entry: &Entry<'_>) -> u32 {
    entry.version().unwrap_or(1)
}

fn mismatch(new: &Entry<'_>, old: &Entry<'_>) -> Error {
    let wanted = format!("{}, as in the earlier rows", old.description());
    Error::mismatch(wanted, new.description())
}
