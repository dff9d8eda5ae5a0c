//! Where the rows of a column are, if tags or a mask deal them out to several parts.
//!
//! A row's position in its part depends on all earlier tags. So they are counted once. The first
//! rows keep their positions. After those, only the counts at the start of each block are kept,
//! from which its positions can be worked out again.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use indexmap::IndexSet;

use super::cursor::Cursor;
use super::graph::{Body, Node};
use super::numbers::too_few_elements;
use super::text::LabelColumn;
use crate::base::element::{Element, Number};
use crate::base::error::{Error, Result, bail, error};
use crate::base::limits::Budget;

const BLOCK_ROWS: usize = 4096;
/// The places of the first so many rows stay in memory. Those of a later block stay only if single
/// rows of it are asked for, so a walk through ranges of a long table takes little memory.
const HEAD_ROWS: usize = 256 * BLOCK_ROWS;
/// A shorter range counts as single rows.
const MIN_RANGE_ROWS: usize = 64;

/// The column that says which part has each row.
pub(super) enum TagColumn {
    /// The part 1 has the rows where it is true.
    Mask(Node),
    /// The positions of so many parts.
    Positions(Node, usize),
    /// The members of an HDF5 enum.
    Labels(Node),
    /// Names, and those that have been met, in that order.
    Names(Node, RefCell<IndexSet<String>>),
}

pub(crate) struct Distribution {
    tags: TagColumn,
    len: usize,
    /// The first rows, as one block that starts at row 0.
    head: Vec<PlaceInBlock>,
    /// The blocks after the head.
    blocks: Vec<Block>,
    /// The block where the last range ended. Reading it again would look like a jump to the column.
    last_walked: RefCell<Option<(usize, Vec<PlaceInBlock>)>>,
    /// The number of rows in each part.
    pub(super) part_lens: Vec<usize>,
}

struct Block {
    /// How many rows each part has before this block.
    starts: Vec<usize>,
    places: OnceCell<Vec<PlaceInBlock>>,
}

#[derive(Clone, Copy)]
struct PlaceInBlock {
    part: u32,
    /// How many earlier rows of the block are in that part.
    offset: u32,
}

/// Some consecutive rows of a [`Distribution`].
pub(crate) struct DealtRows {
    /// The part of each.
    pub tags: Vec<u32>,
    /// Which rows of each part they are.
    pub part_rows: Vec<Range<usize>>,
}

impl Distribution {
    /// Counts the first `len` tags.
    pub(super) fn new(tags: TagColumn, len: usize, budget: &Budget) -> Result<Self> {
        budget.afford(len, size_of::<PlaceInBlock>())?;
        let mut head = Vec::with_capacity(len.min(HEAD_ROWS));
        let mut blocks = Vec::new();
        let mut part_lens = vec![0; tags.part_count()];
        for start in (0..len).step_by(BLOCK_ROWS) {
            let codes = tags.read(start..len.min(start + BLOCK_ROWS))?;
            part_lens.resize(tags.part_count(), 0);
            check_codes(&codes, part_lens.len())?;
            if start < HEAD_ROWS {
                head.extend(places(&codes, &mut part_lens));
                continue;
            }
            let kept_counts = blocks.len().saturating_mul(part_lens.len());
            budget.afford(kept_counts, size_of::<usize>())?;
            blocks.push(Block {
                starts: part_lens.clone(),
                places: OnceCell::new(),
            });
            for code in codes {
                part_lens[code as usize] += 1;
            }
        }
        Ok(Self {
            tags,
            len,
            head,
            blocks,
            last_walked: RefCell::default(),
            part_lens,
        })
    }

    /// The name and the stored number of each part, if the tags name variants.
    pub(crate) fn variants(&self) -> Option<Vec<(String, Number)>> {
        match &self.tags {
            TagColumn::Mask(_) | TagColumn::Positions(..) => None,
            TagColumn::Labels(column) => Some(labels_of(column).members.clone()),
            TagColumn::Names(_, names) => {
                let numbers = (0..).map(Number::Natural);
                Some(names.borrow().iter().cloned().zip(numbers).collect())
            }
        }
    }

    /// The part that has a row, and the row's position in it.
    #[inline(always)]
    pub(super) fn place(&self, row: usize) -> Result<(usize, usize)> {
        match self.head.get(row) {
            Some(place) => Ok((place.part as usize, place.offset as usize)),
            None => self.place_after_head(row),
        }
    }

    #[inline(never)]
    fn place_after_head(&self, row: usize) -> Result<(usize, usize)> {
        if row >= self.len {
            return Err(too_few_elements(row + 1, self.len));
        }
        let number = (row - HEAD_ROWS) / BLOCK_ROWS;
        let block = &self.blocks[number];
        let places = match block.places.get() {
            Some(kept) => kept,
            None => {
                let places = self.read_block(number)?;
                block.places.get_or_init(|| places)
            }
        };
        Ok(block.resolve(places[row % BLOCK_ROWS]))
    }

    fn read_block(&self, number: usize) -> Result<Vec<PlaceInBlock>> {
        let start = HEAD_ROWS + number * BLOCK_ROWS;
        let codes = self.tags.read(start..self.len.min(start + BLOCK_ROWS))?;
        let mut counts = vec![0; self.blocks[number].starts.len()];
        check_codes(&codes, counts.len())?;
        Ok(places(&codes, &mut counts).collect())
    }

    pub(crate) fn rows(&self, rows: Range<usize>) -> Result<DealtRows> {
        if rows.end > self.len {
            return Err(too_few_elements(rows.end, self.len));
        }
        let mut dealt = DealtRows {
            tags: Vec::with_capacity(rows.len()),
            part_rows: vec![0..0; self.part_lens.len()],
        };
        let mut next = rows.start;
        while next < rows.end && (next < HEAD_ROWS || rows.len() < MIN_RANGE_ROWS) {
            dealt.push(self.place(next)?);
            next += 1;
        }
        while next < rows.end {
            let number = (next - HEAD_ROWS) / BLOCK_ROWS;
            let block = &self.blocks[number];
            let mut last_walked = self.last_walked.borrow_mut();
            let places = match (block.places.get(), &mut *last_walked) {
                (Some(kept), _) => kept,
                (None, Some((last, places))) if *last == number => places,
                (None, last) => &last.insert((number, self.read_block(number)?)).1,
            };
            for &place in places[next % BLOCK_ROWS..].iter().take(rows.end - next) {
                dealt.push(block.resolve(place));
                next += 1;
            }
        }
        Ok(dealt)
    }
}

impl Block {
    #[inline(always)]
    fn resolve(&self, place: PlaceInBlock) -> (usize, usize) {
        let part = place.part as usize;
        (part, self.starts[part] + place.offset as usize)
    }
}

impl DealtRows {
    #[inline]
    fn push(&mut self, (part, position): (usize, usize)) {
        self.tags.push(part as u32);
        let rows = &mut self.part_rows[part];
        if rows.end == 0 {
            rows.start = position;
        }
        rows.end = position + 1;
    }
}

fn check_codes(codes: &[u32], part_count: usize) -> Result<()> {
    match codes.iter().copied().max() {
        Some(code) if code as usize >= part_count => {
            bail!(
                Malformed,
                "the tag {code} names none of the {part_count} parts"
            )
        }
        _ => Ok(()),
    }
}

/// The places of the next rows of a block. `counts` says how many each part has had, and goes on.
fn places(codes: &[u32], counts: &mut [usize]) -> impl Iterator<Item = PlaceInBlock> {
    codes.iter().map(|&part| {
        let offset = counts[part as usize] as u32;
        counts[part as usize] += 1;
        PlaceInBlock { part, offset }
    })
}

impl TagColumn {
    /// The tags of an enum's column.
    pub(super) fn of_variants(column: Node) -> Self {
        match column.as_body() {
            Some(Body::Labels(_)) => Self::Labels(column),
            _ => Self::Names(column, RefCell::default()),
        }
    }

    fn part_count(&self) -> usize {
        match self {
            Self::Mask(_) => 2,
            Self::Positions(_, part_count) => *part_count,
            Self::Labels(column) => labels_of(column).members.len(),
            Self::Names(_, names) => names.borrow().len(),
        }
    }

    /// The part of each of some rows.
    fn read(&self, rows: Range<usize>) -> Result<Vec<u32>> {
        match self {
            Self::Mask(mask) => {
                let flags = layout_numbers::<bool>(mask, rows)?;
                Ok(flags.into_iter().map(u32::from).collect())
            }
            Self::Positions(column, _) => layout_numbers(column, rows),
            Self::Labels(column) => {
                let positions = labels_of(column).positions(rows.clone())?;
                match positions
                    .iter()
                    .position(|&position| position == LabelColumn::NO_MEMBER)
                {
                    Some(index) => Err(names_no_variant(rows.start + index)),
                    None => Ok(positions),
                }
            }
            Self::Names(column, names) => {
                let mut names = names.borrow_mut();
                rows.map(|row| position_of_name(column, row, &mut names))
                    .collect()
            }
        }
    }
}

fn labels_of(column: &Node) -> &LabelColumn {
    match column.as_body() {
        Some(Body::Labels(labels)) => labels,
        _ => unreachable!("`of_variants` has seen that they are labels"),
    }
}

fn position_of_name(column: &Node, row: usize, names: &mut IndexSet<String>) -> Result<u32> {
    let tag = Cursor::new(column.clone(), row).bare()?;
    let Some(name) = tag.text()? else {
        return Err(names_no_variant(row));
    };
    let position = match names.get_index_of(&*name) {
        Some(position) => position,
        None => names.insert_full(name.into_owned()).0,
    };
    Ok(position as u32)
}

fn names_no_variant(row: usize) -> Error {
    error!(Malformed, "the tag of row {row} names no variant")
}

/// Some rows of a column of the layout's own numbers.
pub(super) fn layout_numbers<T: Element>(column: &Node, rows: Range<usize>) -> Result<Vec<T>> {
    let Some(numbers) = column.as_numbers() else {
        bail!(Malformed, "a mask or tag is not a column of numbers");
    };
    let read = numbers.vec(rows);
    read.map_err(|error| error.malformed("a mask, tag or row number"))
}
