//! Looking at the rows of a table as `diff` sees them, whichever buffers they are in.

use std::ops::Range;

use serde_hdf5::table::{Buffers, Table};
use serde_hdf5::{Result, Tensor};

/// Rows that are all of one kind.
#[derive(Clone, Copy)]
pub enum Part<'t> {
    None,
    /// A `Some` that is part of the value, since it may be around a `None` or a unit.
    Some(&'t Table),
    UnitVariant(&'t str),
    Variant(&'t str, &'t Table),
    /// Rows that have no mask and no tag.
    Plain(&'t Table),
}

/// A row of one of the [`Parts`].
#[derive(Clone, Copy)]
pub struct Place {
    pub part: usize,
    pub row: usize,
}

/// A table, taken apart along its masks and its tags.
pub struct Parts<'t> {
    pub parts: Vec<Part<'t>>,
    /// Where each of its rows is.
    pub places: Vec<Place>,
}

impl<'t> Part<'t> {
    /// A row's string, or the name of its unit variant.
    pub fn text(self, row: usize) -> Option<&'t str> {
        match self {
            Self::UnitVariant(name) => Some(name),
            Self::Plain(table) => match table.buffers() {
                Buffers::Text { offsets, text } => Some(&text[offsets[row]..offsets[row + 1]]),
                _ => None,
            },
            _ => None,
        }
    }
}

impl<'t> Parts<'t> {
    pub fn has_several(table: &Table) -> bool {
        use Buffers::{Enums, Mixed, Optional};
        matches!(
            table.buffers(),
            Optional { .. } | Enums { .. } | Mixed { .. }
        )
    }

    pub fn of(table: &'t Table) -> Self {
        match table.buffers() {
            Buffers::Optional { mask, values } => {
                let nones = Self::one(Part::None, mask.len() - values.len());
                let somes = match values.buffers() {
                    Buffers::Units(_)
                    | Buffers::Optional { .. }
                    | Buffers::Mixed { .. }
                    | Buffers::Versioned { .. } => Self::one(Part::Some(values), values.len()),
                    _ => Self::of(values),
                };
                Self::dealt(
                    mask.iter().map(|&is_some| is_some.into()),
                    vec![nones, somes],
                )
            }
            Buffers::Enums { tags, variants } => {
                let parts = variants.iter().map(|variant| match &variant.data {
                    Some(data) => Part::Variant(&variant.name, data),
                    None => Part::UnitVariant(&variant.name),
                });
                Self {
                    parts: parts.collect(),
                    places: places(tags.iter().map(|&tag| tag as usize), variants.len()),
                }
            }
            Buffers::Mixed { tags, parts } => {
                let parts = parts.iter().map(Self::of).collect();
                Self::dealt(tags.iter().map(|&tag| tag as usize), parts)
            }
            _ => Self::one(Part::Plain(table), table.len()),
        }
    }

    fn one(part: Part<'t>, len: usize) -> Self {
        Self {
            parts: vec![part],
            places: (0..len).map(|row| Place { part: 0, row }).collect(),
        }
    }

    /// Rows each of which is the next one of the source that its tag names.
    fn dealt(tags: impl Iterator<Item = usize>, sources: Vec<Self>) -> Self {
        let mut parts = Vec::new();
        let mut first_parts = Vec::new();
        for source in &sources {
            first_parts.push(parts.len());
            parts.extend(&source.parts);
        }
        let mut places = places(tags, sources.len());
        for place in &mut places {
            let inner = sources[place.part].places[place.row];
            place.part = first_parts[place.part] + inner.part;
            place.row = inner.row;
        }
        Self { parts, places }
    }
}

/// Each row's tag, and its position among the rows with that tag.
pub fn places(tags: impl Iterator<Item = usize>, tag_count: usize) -> Vec<Place> {
    let mut counts = vec![0; tag_count];
    let place = |part: usize| {
        let row = counts[part];
        counts[part] += 1;
        Place { part, row }
    };
    tags.map(place).collect()
}

/// Rows that are each a number or an array of numbers.
pub struct NumberRows<'t> {
    pub numbers: &'t Tensor,
    /// Without them, the rows are those of `numbers`.
    offsets: Option<&'t [usize]>,
    /// How many numbers such a row has.
    row_len: usize,
}

impl<'t> NumberRows<'t> {
    pub fn of(table: &'t Table) -> Option<Self> {
        let (numbers, offsets) = match table.buffers() {
            Buffers::Numbers(numbers) => (numbers, None),
            Buffers::Lists { offsets, items } => match items.buffers() {
                Buffers::Numbers(items) if items.shape().len() == 1 => (items, Some(&offsets[..])),
                _ => return None,
            },
            _ => return None,
        };
        let row_len = numbers.shape()[1..].iter().product();
        Some(Self {
            numbers,
            offsets,
            row_len,
        })
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        match self.offsets {
            Some(offsets) => offsets[row]..offsets[row + 1],
            None => row * self.row_len..(row + 1) * self.row_len,
        }
    }

    pub fn bytes(&self, row: usize) -> &'t [u8] {
        let size = self.numbers.element_type().size();
        let range = self.range(row);
        &self.numbers.as_bytes()[range.start * size..range.end * size]
    }

    /// Whether two rows have one shape if they have as many numbers.
    pub fn has_axes_of(&self, other: &Self) -> bool {
        match (self.offsets, other.offsets) {
            (None, None) => self.numbers.shape()[1..] == other.numbers.shape()[1..],
            (None, Some(_)) => self.numbers.shape().len() == 2,
            (Some(_), None) => other.has_axes_of(self),
            (Some(_), Some(_)) => true,
        }
    }
}

/// Rows that are arrays, as lists along their first axis. Single numbers are none.
pub fn as_lists(numbers: &Tensor) -> Result<Option<Table>> {
    let [rows, len, ref item_shape @ ..] = numbers.shape()[..] else {
        return Ok(None);
    };
    let shape = [&[rows * len], item_shape].concat();
    let items = Tensor::from_bytes(numbers.element_type(), shape, numbers.as_bytes())?;
    let lists = Buffers::Lists {
        offsets: (0..=rows).map(|row| row * len).collect(),
        items: Box::new(Table::new(Buffers::Numbers(items))?),
    };
    Table::new(lists).map(Some)
}
