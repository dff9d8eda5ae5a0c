//! Going through a stored mask or column of tags, to learn which rows belong to a member.

use std::collections::HashMap;

use super::blocks::{self, strings_of};
use crate::base::element::{ElementType, convert};
use crate::base::error::{Result, bail};
use crate::parse::{Cells, Dataset};

/// What a mask or a column of tags says about one row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag<'a> {
    /// The number of a part, or an entry of a mask.
    Number(u32),
    /// The name of a variant.
    Name(&'a [u8]),
}

impl Tag<'_> {
    pub(super) const TRUE: Self = Self::Number(1);
}

/// Gives `visit` the tags of the first rows.
fn for_each(tags: &Dataset, rows: usize, mut visit: impl FnMut(Tag<'_>)) -> Result<()> {
    if tags.extent.shape.len() != 1 || tags.extent.len() < rows {
        bail!(
            Malformed,
            "a mask or a column of tags has the shape {:?}, and should have {rows} rows",
            tags.extent.shape
        );
    }
    for block in blocks::of_dataset(tags, rows) {
        match tags.cells(block)? {
            Cells::Numbers(ty, bytes) => {
                for number in numbers_of(ty, &bytes)? {
                    visit(Tag::Number(number));
                }
            }
            cells => {
                let names = strings_of(cells)?;
                (0..names.len()).for_each(|row| visit(Tag::Name(names.get(row))));
            }
        }
    }
    Ok(())
}

fn numbers_of(ty: ElementType, bytes: &[u8]) -> Result<Vec<u32>> {
    if let ElementType::Bool | ElementType::U8 = ty {
        return Ok(bytes.iter().map(|&byte| byte.into()).collect());
    }
    let mut numbers = vec![0; bytes.len() / ty.size()];
    let converted = convert(
        ty,
        bytes,
        ElementType::U32,
        bytemuck::cast_slice_mut(&mut numbers),
    );
    converted.map_err(|(_, error)| error.malformed("a mask or a tag"))?;
    Ok(numbers)
}

/// How many of the first rows have a tag.
pub(super) fn count(tags: &Dataset, rows: usize, wanted: Tag<'_>) -> Result<usize> {
    let mut count = 0;
    for_each(tags, rows, |tag| {
        count += usize::from(tag == wanted);
    })?;
    Ok(count)
}

/// How often each tag occurs among some rows.
#[derive(Default)]
pub(super) struct Tally {
    numbers: HashMap<u32, usize>,
    names: HashMap<Vec<u8>, usize>,
}

impl Tally {
    pub(super) fn of(tags: &Dataset, rows: usize) -> Result<Self> {
        let mut tally = Self::default();
        for_each(tags, rows, |tag| match tag {
            Tag::Number(number) => *tally.numbers.entry(number).or_default() += 1,
            Tag::Name(name) => match tally.names.get_mut(name) {
                Some(count) => *count += 1,
                None => tally.names.extend([(name.to_vec(), 1)]),
            },
        })?;
        Ok(tally)
    }

    /// The number of rows that belong to the member with this user's name.
    pub(super) fn rows_of(&self, member: &str) -> usize {
        let by_name = self.names.get(member.as_bytes());
        let by_number = || self.numbers.get(&member.parse().ok()?);
        by_name.or_else(by_number).copied().unwrap_or(0)
    }
}
