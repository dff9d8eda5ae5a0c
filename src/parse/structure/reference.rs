//! Elements that point to something, as HDF5 1.12 encodes them (section VIII.B) and as earlier
//! versions did (section VIII.C).

use super::global_heap::{GlobalHeap, HeapId};
use super::selection::Selection;
use crate::base::error::Result;
use crate::parse::fields::Fields;
use crate::parse::metadata::Metadata;
use crate::parse::{Address, Name};

const STRUCTURE: &str = "a reference";

/// The first byte of a revised reference.
const NULL: u8 = 0;
const TO_OBJECT: u8 = 2;
const TO_REGION: u8 = 3;
const TO_ATTRIBUTE: u8 = 4;
const IS_IN_OTHER_FILE: u8 = 0x01;

/// How a datatype stores its references.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReferenceEncoding {
    /// Each is the address of an object, or zero.
    Object,
    /// Each names an object of the global heap, which holds a dataset's address and a selection.
    Region,
    /// Each says itself what it points to.
    Revised,
}

/// What a reference points to, unless it is null.
pub(crate) struct Reference {
    /// It is `None` for the file that holds the reference.
    pub file: Option<Name>,
    pub object: Address,
    pub part: ReferencedPart,
}

pub(crate) enum ReferencedPart {
    Whole,
    Region(Selection),
    Attribute(Name),
}

impl Reference {
    pub(in crate::parse) fn parse(
        metadata: Metadata<'_>,
        encoding: ReferenceEncoding,
        element: &[u8],
    ) -> Result<Option<Self>> {
        let mut fields = metadata.fields(element, STRUCTURE);
        match encoding {
            ReferenceEncoding::Object => Ok(match fields.number(fields.widths.address)? {
                0 => None,
                object => Some(Self::in_this_file(object, ReferencedPart::Whole)),
            }),
            ReferenceEncoding::Region => Self::parse_region(metadata, fields),
            ReferenceEncoding::Revised => Self::parse_revised(metadata, fields),
        }
    }

    fn in_this_file(object: Address, part: ReferencedPart) -> Self {
        Self {
            file: None,
            object,
            part,
        }
    }

    fn parse_region(metadata: Metadata<'_>, mut element: Fields<'_>) -> Result<Option<Self>> {
        let Some(id) = HeapId::parse(&mut element)? else {
            return Ok(None);
        };
        let mut heap = GlobalHeap::new(metadata);
        let content = heap.object(id)?;
        metadata.operation.budget.spend(content.len(), 1)?;
        let mut fields = metadata.fields(content, STRUCTURE);
        let object = fields.address()?;
        let part = ReferencedPart::Region(Selection::read(metadata, &mut fields)?);
        Ok(Some(Self::in_this_file(object, part)))
    }

    fn parse_revised(metadata: Metadata<'_>, mut element: Fields<'_>) -> Result<Option<Self>> {
        let kind = element.u8()?;
        let is_in_other_file = element.u8()? & IS_IN_OTHER_FILE != 0;
        if kind == NULL {
            return Ok(None);
        }
        // Only a reference to an object of the same file is short enough to need no heap.
        let mut heap = GlobalHeap::new(metadata);
        let mut content = element.rest();
        if kind != TO_OBJECT || is_in_other_file {
            content = heap.items(content, 1)?;
            metadata.operation.budget.spend(content.len(), 1)?;
        }

        let mut fields = metadata.fields(content, STRUCTURE);
        let address_bytes = fields.size(1)?;
        let object = fields.number(address_bytes)?;
        let mut file = None;
        if is_in_other_file {
            file = Some(read_name(&mut fields)?);
        }
        let part = match kind {
            TO_OBJECT => ReferencedPart::Whole,
            TO_REGION => {
                // The size and the rank of the selection, which it shows by itself.
                fields.skip(8)?;
                ReferencedPart::Region(Selection::read(metadata, &mut fields)?)
            }
            TO_ATTRIBUTE => ReferencedPart::Attribute(read_name(&mut fields)?),
            _ => return Err(fields.damaged("it is of no known type")),
        };
        Ok(Some(Self { file, object, part }))
    }
}

fn read_name(fields: &mut Fields<'_>) -> Result<Name> {
    let len = fields.size(2)?;
    Ok(Name::new(fields.bytes(len)?))
}
