//! Some of the elements of a dataspace, as a virtual dataset or a reference to a region names them
//! (section VIII.A).

use crate::base::error::Result;
use crate::base::region::MAX_RANK;
use crate::base::size;
use crate::parse::fields::{Fields, all_ones};
use crate::parse::metadata::Metadata;

/// A count or a block that goes on for as long as its axis does.
pub(crate) const UNLIMITED: usize = usize::MAX;

const NOTHING: u32 = 0;
const POINTS: u32 = 1;
const HYPERSLAB: u32 = 2;
const ALL: u32 = 3;
/// The flag of a hyperslab that is stored as one pattern for each axis.
const IS_REGULAR: u8 = 0x01;

pub(crate) enum Selection {
    Nothing,
    All,
    /// The coordinates of single elements, in the order in which they are selected.
    Points(Vec<Vec<usize>>),
    /// Every element that is selected on each of its axes.
    Regular(Vec<Blocks>),
    /// Boxes, each of which is one block on each axis. Their elements count in row-major order.
    Boxes(Vec<Vec<Blocks>>),
}

/// On one axis: `count` blocks of `block` elements, whose starts are `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub start: usize,
    pub stride: usize,
    pub count: usize,
    pub block: usize,
}

impl Blocks {
    pub(in crate::parse) fn single(start: usize, block: usize) -> Self {
        Self {
            start,
            stride: 1,
            count: 1,
            block,
        }
    }

    pub(in crate::parse) fn is_unlimited(&self) -> bool {
        self.count == UNLIMITED || self.block == UNLIMITED
    }
}

impl Selection {
    /// The number of axes that it is made for, unless it suits any array.
    pub(crate) fn rank(&self) -> Option<usize> {
        match self {
            Self::Nothing | Self::All => None,
            Self::Points(points) => points.first().map(Vec::len),
            Self::Regular(axes) => Some(axes.len()),
            Self::Boxes(boxes) => boxes.first().map(Vec::len),
        }
    }

    /// The memory that it takes, which can be many times its stored size.
    fn memory_bytes(&self) -> usize {
        /// What a vector takes besides its items, with the allocator's share.
        const VECTOR_BYTES: usize = 48;

        let rank = self.rank().unwrap_or(0);
        match self {
            Self::Nothing | Self::All | Self::Regular(_) => rank * size_of::<Blocks>(),
            Self::Points(points) => points.len() * (VECTOR_BYTES + rank * size_of::<usize>()),
            Self::Boxes(boxes) => boxes.len() * (VECTOR_BYTES + rank * size_of::<Blocks>()),
        }
    }

    /// Reads one, and counts it toward the limits.
    pub(super) fn read(metadata: Metadata<'_>, fields: &mut Fields<'_>) -> Result<Self> {
        let selection = Self::parse(fields)?;
        metadata
            .operation
            .budget
            .spend(selection.memory_bytes(), 1)?;
        Ok(selection)
    }

    /// If it has an unlimited number of blocks on one axis, the elements in each of those.
    pub(crate) fn len_per_unlimited_block(&self) -> Option<usize> {
        let Self::Regular(axes) = self else {
            return None;
        };
        let unlimited_axis = axes.iter().position(|axis| axis.count == UNLIMITED)?;
        let mut len = 1usize;
        for (number, axis) in axes.iter().enumerate() {
            let count = if number == unlimited_axis {
                1
            } else {
                axis.count
            };
            len = len.saturating_mul(count).saturating_mul(axis.block);
        }
        Some(len)
    }

    fn parse(fields: &mut Fields<'_>) -> Result<Self> {
        let kind = fields.u32()?;
        let version = fields.u32()?;
        match kind {
            NOTHING | ALL => {
                fields.check_version(version, 1..=1)?;
                // Reserved bytes, and a length.
                fields.skip(8)?;
                Ok(if kind == ALL {
                    Self::All
                } else {
                    Self::Nothing
                })
            }
            POINTS => parse_points(fields, version),
            HYPERSLAB => parse_hyperslab(fields, version),
            _ => Err(fields.damaged("a selection is of no known type")),
        }
    }
}

fn parse_points(fields: &mut Fields<'_>, version: u32) -> Result<Selection> {
    let width = match fields.check_version(version, 1..=2)? {
        1 => fields.skip(8).map(|()| 4)?,
        _ => read_width(fields)?,
    };
    let rank = read_rank(fields)?;
    let mut points = Vec::new();
    for _ in 0..fields.number(width)? {
        points.push(read_coordinates(fields, rank, width)?);
    }
    Ok(Selection::Points(points))
}

fn parse_hyperslab(fields: &mut Fields<'_>, version: u32) -> Result<Selection> {
    let mut flags = 0;
    let width = match fields.check_version(version, 1..=3)? {
        1 => fields.skip(8).map(|()| 4)?,
        2 => {
            flags = fields.u8()?;
            fields.skip(4).map(|()| 8)?
        }
        _ => {
            flags = fields.u8()?;
            read_width(fields)?
        }
    };
    let rank = read_rank(fields)?;
    if flags & IS_REGULAR != 0 {
        let axes = (0..rank).map(|_| read_blocks(fields, width));
        return Ok(Selection::Regular(axes.collect::<Result<_>>()?));
    }

    let mut boxes = Vec::new();
    for _ in 0..fields.number(width)? {
        boxes.push(read_box(fields, rank, width)?);
    }
    Ok(match <[_; 1]>::try_from(boxes) {
        Ok([only_box]) => Selection::Regular(only_box),
        Err(boxes) => Selection::Boxes(boxes),
    })
}

fn read_blocks(fields: &mut Fields<'_>, width: usize) -> Result<Blocks> {
    let start = fields.size(width)?;
    let stride = fields.size(width)?;
    let mut read_limit = || match fields.number(width)? {
        len if len == all_ones(width) => Ok(UNLIMITED),
        len => size::checked(len),
    };
    let count = read_limit()?;
    let block = read_limit()?;
    if count > 1 && stride < block.max(1) {
        return Err(fields.damaged("the blocks of a selection overlap"));
    }
    Ok(Blocks {
        start,
        stride,
        count,
        block,
    })
}

/// A box is stored as its first and its last element.
fn read_box(fields: &mut Fields<'_>, rank: usize, width: usize) -> Result<Vec<Blocks>> {
    let firsts = read_coordinates(fields, rank, width)?;
    let lasts = read_coordinates(fields, rank, width)?;
    let mut axes = Vec::with_capacity(rank);
    for (first, last) in firsts.into_iter().zip(lasts) {
        if last < first || last >= UNLIMITED - 1 {
            return Err(fields.damaged("a box of a selection has no end"));
        }
        axes.push(Blocks::single(first, last - first + 1));
    }
    Ok(axes)
}

fn read_coordinates(fields: &mut Fields<'_>, rank: usize, width: usize) -> Result<Vec<usize>> {
    let mut coordinates = Vec::with_capacity(rank);
    for _ in 0..rank {
        coordinates.push(fields.size(width)?);
    }
    Ok(coordinates)
}

fn read_width(fields: &mut Fields<'_>) -> Result<usize> {
    match fields.size(1)? {
        width @ (2 | 4 | 8) => Ok(width),
        width => Err(fields.damaged(format_args!("a selection has numbers of {width} bytes"))),
    }
}

fn read_rank(fields: &mut Fields<'_>) -> Result<usize> {
    match fields.size(4)? {
        rank @ 1..=MAX_RANK => Ok(rank),
        rank => Err(fields.damaged(format_args!("a selection has {rank} axes"))),
    }
}
