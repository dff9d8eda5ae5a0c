//! The two fill value messages: what an element is until it is written (sections IV.A.2.e and f).

use super::MessageType;
use crate::base::error::Result;
use crate::parse::fields::Fields;
use crate::parse::metadata::Metadata;
use crate::parse::structure::object_header::ObjectHeader;

const STRUCTURE: &str = "a fill value";
/// The flags of version 3. Its lowest four bits are the two times.
const IS_UNDEFINED: u8 = 0x10;
const HAS_VALUE: u8 = 0x20;

/// A dataset's fill value, and what a writer does with it.
pub(crate) struct FillValue {
    /// One element as it is stored. It is empty for the default, which is zeros, and `None` if the
    /// writer has left it undefined.
    pub value: Option<Vec<u8>>,
    /// When space is allocated, as libhdf5 numbers that. It is 0 for the default.
    allocation_time: u8,
    /// When new space is filled, as libhdf5 numbers that.
    pub write_time: u8,
}

impl FillValue {
    pub(crate) const WRITTEN_ON_ALLOCATION: u8 = 0;
    pub(crate) const NEVER_WRITTEN: u8 = 1;
    const WRITTEN_IF_SET: u8 = 2;
    const ALLOCATED_EARLY: u8 = 1;

    pub(in crate::parse) fn read(metadata: Metadata<'_>, header: &ObjectHeader) -> Result<Self> {
        if let Some(message) = header.body(metadata, MessageType::FillValue)? {
            return Self::parse(metadata.fields(&message, STRUCTURE));
        }
        let mut value = Vec::new();
        if let Some(message) = header.body(metadata, MessageType::OldFillValue)? {
            value = read_value(&mut metadata.fields(&message, STRUCTURE))?;
        }
        Ok(Self {
            value: Some(value),
            allocation_time: 0,
            write_time: Self::WRITTEN_IF_SET,
        })
    }

    fn parse(mut fields: Fields<'_>) -> Result<Self> {
        if fields.version(1..=3)? < 3 {
            let allocation_time = fields.u8()?;
            let write_time = fields.u8()?;
            let value = match fields.u8()? {
                0 => None,
                _ => Some(read_value(&mut fields)?),
            };
            return Ok(Self {
                value,
                allocation_time,
                write_time,
            });
        }

        let flags = fields.u8()?;
        let value = if flags & IS_UNDEFINED != 0 {
            None
        } else if flags & HAS_VALUE != 0 {
            Some(read_value(&mut fields)?)
        } else {
            Some(Vec::new())
        };
        Ok(Self {
            value,
            allocation_time: flags & 0b11,
            write_time: flags >> 2 & 0b11,
        })
    }

    /// Whether the dataset got all its space when it was created.
    pub(crate) fn is_allocated_early(&self) -> bool {
        self.allocation_time == Self::ALLOCATED_EARLY
    }

    /// The value, if the writer has chosen one.
    pub(crate) fn chosen(&self) -> Option<&[u8]> {
        self.value.as_deref().filter(|value| !value.is_empty())
    }
}

fn read_value(fields: &mut Fields<'_>) -> Result<Vec<u8>> {
    // Some old writers store a size of -1 for no value.
    let len = (fields.u32()? as i32).max(0);
    Ok(fields.bytes(len as usize)?.to_vec())
}
