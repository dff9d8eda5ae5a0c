//! The attribute message: a name, a datatype, a dataspace and the elements (section IV.A.2.m).

use super::MessageType;
use super::dataspace::Extent;
use super::datatype::Datatype;
use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::fields::{Fields, until_nul};
use crate::parse::metadata::Metadata;
use crate::parse::structure::shared_message::{self, Home};

const STRUCTURE: &str = "an attribute";
const HAS_SHARED_DATATYPE: u8 = 0x01;
const HAS_SHARED_DATASPACE: u8 = 0x02;

/// The parts of the message. Each is taken apart only when it is needed, so that an attribute which
/// cannot be read does not hide the others.
pub(in crate::parse) struct AttributeMessage<'a> {
    pub name: &'a [u8],
    flags: u8,
    datatype: &'a [u8],
    dataspace: &'a [u8],
    elements: Fields<'a>,
}

impl<'a> AttributeMessage<'a> {
    pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &'a [u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, STRUCTURE);
        let version = fields.version(1..=3)?;
        let flags = fields.u8()?;
        let name_bytes = fields.size(2)?;
        let datatype_bytes = fields.size(2)?;
        let dataspace_bytes = fields.size(2)?;
        if version == 3 {
            let _character_set = fields.u8()?;
        }

        let alignment = if version == 1 { 8 } else { 1 };
        let mut part = |len: usize| {
            let padded = fields.bytes(len.next_multiple_of(alignment));
            padded.map(|padded| &padded[..len])
        };
        Ok(Self {
            name: until_nul(part(name_bytes)?),
            flags: if version == 1 { 0 } else { flags },
            datatype: part(datatype_bytes)?,
            dataspace: part(dataspace_bytes)?,
            elements: fields,
        })
    }

    pub(in crate::parse) fn datatype(&self, metadata: Metadata<'_>) -> Result<Datatype> {
        if self.flags & HAS_SHARED_DATATYPE == 0 {
            return Datatype::parse(metadata, self.datatype);
        }
        let message = shared_message::fetch(metadata, MessageType::Datatype, self.datatype)?;
        Datatype::parse(metadata, &message)
    }

    /// The named datatype that it has, if it has one.
    pub(in crate::parse) fn named_datatype(
        &self,
        metadata: Metadata<'_>,
    ) -> Result<Option<Address>> {
        if self.flags & HAS_SHARED_DATATYPE == 0 {
            return Ok(None);
        }
        Ok(Home::parse(metadata, self.datatype)?.object())
    }

    pub(in crate::parse) fn extent(&self, metadata: Metadata<'_>) -> Result<Extent> {
        if self.flags & HAS_SHARED_DATASPACE == 0 {
            return Extent::parse(metadata, self.dataspace);
        }
        let message = shared_message::fetch(metadata, MessageType::Dataspace, self.dataspace)?;
        Extent::parse(metadata, &message)
    }

    pub(in crate::parse) fn elements(&self, len: usize, element_size: usize) -> Result<&'a [u8]> {
        self.elements
            .clone()
            .bytes(len.saturating_mul(element_size))
    }
}
