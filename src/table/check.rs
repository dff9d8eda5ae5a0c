//! The rules that the buffers of a table keep. Its inner tables have been checked already.

use std::collections::HashSet;
use std::fmt::Display;

use super::{Buffers, Field, Table, Variant, count_true, form};
use crate::base::error::{Result, bail};

/// The number of rows, if the buffers fit together.
pub(super) fn rows_in(buffers: &Buffers) -> Result<usize> {
    match buffers {
        Buffers::Units(len) => Ok(*len),
        Buffers::Numbers(numbers) => match numbers.shape().first() {
            Some(&len) => Ok(len),
            None => bail!(Invalid, "the numbers of a table need an axis for its rows"),
        },
        Buffers::Text { offsets, text } => rows_of_text(offsets, text),
        Buffers::Optional { mask, values } => {
            check_len(values, count_true(mask), "the content of the `Some`s")?;
            Ok(mask.len())
        }
        Buffers::Lists { offsets, items } => rows_between(offsets, items.len()),
        Buffers::Maps {
            offsets,
            keys,
            values,
        } => {
            check_len(values, keys.len(), "the table of the maps' values")?;
            rows_between(offsets, keys.len())
        }
        Buffers::Tuples(elements) => rows_of_tuples(elements),
        Buffers::Records { len, fields } => {
            check_fields(*len, fields)?;
            Ok(*len)
        }
        Buffers::Enums { tags, variants } => {
            check_variants(tags, variants)?;
            Ok(tags.len())
        }
        Buffers::Mixed { tags, parts } => {
            let lens = count_tags(tags, parts.len())?;
            for (number, (part, len)) in parts.iter().zip(lens).enumerate() {
                check_len(part, len, format_args!("the part {number}"))?;
            }
            Ok(tags.len())
        }
        Buffers::Objects { values, .. } | Buffers::Versioned { values, .. } => Ok(values.len()),
        Buffers::Formed { form, values } => {
            form::check(form, values)?;
            Ok(values.len())
        }
    }
}

fn check_len(table: &Table, wanted: usize, what: impl Display) -> Result<()> {
    if table.len() != wanted {
        bail!(
            Invalid,
            "{what} has {} rows, and needs {wanted}",
            table.len()
        );
    }
    Ok(())
}

fn rows_between(offsets: &[usize], end: usize) -> Result<usize> {
    if offsets.first() != Some(&0) || offsets.last() != Some(&end) || !offsets.is_sorted() {
        bail!(
            Invalid,
            "the offsets must run from 0 to {end}, and not decrease"
        );
    }
    Ok(offsets.len() - 1)
}

fn rows_of_text(offsets: &[usize], text: &str) -> Result<usize> {
    let len = rows_between(offsets, text.len())?;
    if let Some(offset) = offsets
        .iter()
        .find(|&&offset| !text.is_char_boundary(offset))
    {
        bail!(Invalid, "the offset {offset} lies inside a character");
    }
    Ok(len)
}

fn rows_of_tuples(elements: &[Table]) -> Result<usize> {
    let Some(first) = elements.first() else {
        bail!(Invalid, "a tuple needs at least one element");
    };
    for (position, element) in elements.iter().enumerate() {
        check_len(element, first.len(), format_args!("the element {position}"))?;
    }
    Ok(first.len())
}

fn check_fields(len: usize, fields: &[Field]) -> Result<()> {
    check_distinct(fields.iter().map(|field| &*field.name), "fields")?;
    for Field { name, mask, values } in fields {
        let value_count = match mask {
            Some(mask) if mask.len() != len => bail!(
                Invalid,
                "the mask of the field `{name}` has {} rows, and needs {len}",
                mask.len()
            ),
            Some(mask) => count_true(mask),
            None => len,
        };
        check_len(values, value_count, format_args!("the field `{name}`"))?;
    }
    Ok(())
}

fn check_variants(tags: &[u32], variants: &[Variant]) -> Result<()> {
    check_distinct(variants.iter().map(|variant| &*variant.name), "variants")?;
    for (variant, len) in variants.iter().zip(count_tags(tags, variants.len())?) {
        if let Some(data) = &variant.data {
            check_len(data, len, format_args!("the variant `{}`", variant.name))?;
        }
    }
    Ok(())
}

fn check_distinct<'a>(names: impl Iterator<Item = &'a str>, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name) {
            bail!(Invalid, "two {what} have the name `{name}`");
        }
    }
    Ok(())
}

/// How many rows have each of the tags that are below `limit`. There may be no other.
pub(super) fn count_tags(tags: &[u32], limit: usize) -> Result<Vec<usize>> {
    let mut counts = vec![0; limit];
    for &tag in tags {
        match counts.get_mut(tag as usize) {
            Some(count) => *count += 1,
            None => bail!(Invalid, "the tag {tag} is not below {limit}"),
        }
    }
    Ok(counts)
}
