//! The dataspace message: the shape of a dataset or an attribute (section IV.A.2.b).

use crate::base::element::count;
use crate::base::error::{Result, bail};
use crate::base::region::MAX_RANK;
use crate::base::size;
use crate::parse::fields::all_ones;
use crate::parse::metadata::Metadata;

const HAS_MAXIMUM: u8 = 0x01;
const SCALAR: u8 = 0;
const SIMPLE: u8 = 1;
const NULL: u8 = 2;

/// The shape of a stored dataset or attribute.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Extent {
    /// A null dataspace has no elements and no shape.
    pub null: bool,
    /// Its element count is known not to overflow.
    pub shape: Vec<usize>,
    /// How far each axis can grow. It is `None` on an axis without a limit.
    pub max: Vec<Option<usize>>,
}

impl Extent {
    pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, "a dataspace");
        let version = fields.version(1..=2)?;
        let rank = fields.size(1)?;
        let flags = fields.u8()?;
        let mut class = SIMPLE;
        if version == 1 {
            fields.skip(5)?;
        } else {
            class = fields.u8()?;
        }
        if !matches!((class, rank), (SCALAR | NULL, 0) | (SIMPLE, 0..=MAX_RANK)) {
            return Err(fields.damaged(format_args!("it has {rank} axes and the class {class}")));
        }

        let width = fields.widths.length;
        let mut shape = Vec::with_capacity(rank);
        for _ in 0..rank {
            shape.push(fields.size(width)?);
        }
        let mut max = Vec::with_capacity(rank);
        for &len in &shape {
            let limit = match flags & HAS_MAXIMUM {
                0 => len as u64,
                _ => fields.number(width)?,
            };
            if limit < len as u64 {
                return Err(fields.damaged(format_args!("the shape {shape:?} passes its maximum")));
            }
            if limit == all_ones(width) {
                max.push(None);
            } else {
                max.push(Some(size::checked(limit)?));
            }
        }
        let extent = Self {
            null: class == NULL,
            shape,
            max,
        };
        extent.check_len()?;
        Ok(extent)
    }

    pub(in crate::parse) fn check_len(&self) -> Result<()> {
        if count(&self.shape).is_none() {
            bail!(
                Limit,
                "the shape {:?} has more elements than can be counted",
                self.shape
            );
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        if self.null {
            0
        } else {
            self.shape.iter().product()
        }
    }
}
