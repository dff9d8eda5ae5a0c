//! The attributes of an object, which are in its header or in dense storage.

use std::sync::OnceLock;

use super::fields::damaged;
use super::listing::{Listing, Named};
use super::metadata::Metadata;
use super::structure::message::MessageType;
use super::structure::message::attribute::AttributeMessage;
use super::structure::message::dense_storage::{DenseStorage, StorageInfo};
use super::structure::object_header::{ObjectHeader, is_shared};
use super::structure::{lookup3, shared_message};
use super::{Address, Cells, CreationOrder, Datatype, Extent, Name, Object};
use crate::base::error::{Result, bail};

const STRUCTURE: &str = "an object's index of attributes";
const HEAP_ID_BYTES: usize = 8;
/// In a record of the index, the hash of the name follows the ID, the flags and the creation index.
const HASH_OFFSET: usize = HEAP_ID_BYTES + 1 + 4;

/// So many attributes are fetched through the index, one by one, before all are listed.
const MAX_FETCHED: usize = 8;

/// What has been read of an object's attributes.
pub(super) struct Attributes {
    dense: Option<Box<DenseAttributes>>,
    listing: OnceLock<Listing<ListedAttribute>>,
}

struct DenseAttributes {
    storage: DenseStorage,
    fetched: [OnceLock<ListedAttribute>; MAX_FETCHED],
}

/// An attribute of which only the name has been read.
struct ListedAttribute {
    name: Name,
    creation_index: u32,
    message: Vec<u8>,
}

/// An attribute with its elements as they are stored.
pub(crate) struct Attribute<'a> {
    pub name: &'a Name,
    pub datatype: Datatype,
    /// The named datatype that it has, if it has one.
    pub named_datatype: Option<Address>,
    pub extent: Extent,
    pub elements: &'a [u8],
}

impl Named for ListedAttribute {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl ListedAttribute {
    fn new(metadata: Metadata<'_>, message: Vec<u8>, creation_index: u32) -> Result<Self> {
        Ok(Self {
            name: Name::new(AttributeMessage::parse(metadata, &message)?.name),
            creation_index,
            message,
        })
    }
}

impl Object {
    /// The names of the attributes: as they were created if the file shows that, else by name.
    pub(crate) fn attributes(&self) -> Result<Vec<String>> {
        let attributes = self.attribute_listing()?.items().iter();
        Ok(attributes
            .map(|attribute| attribute.name.as_str().to_owned())
            .collect())
    }

    pub(crate) fn has_attribute(&self, name: &str) -> Result<bool> {
        Ok(self.find_attribute(name)?.is_some())
    }

    /// Whether the object remembers the order of its attributes.
    pub(crate) fn attribute_order(&self) -> CreationOrder {
        self.header().attribute_order
    }

    pub(crate) fn attribute(&self, name: &str) -> Result<Attribute<'_>> {
        let Some(listed) = self.find_attribute(name)? else {
            bail!(NotFound, "there is no attribute `{name}`");
        };
        let metadata = self.metadata();
        metadata.count_work(listed.message.len())?;
        let message = AttributeMessage::parse(metadata, &listed.message)?;
        let datatype = message.datatype(metadata)?;
        let extent = message.extent(metadata)?;
        Ok(Attribute {
            name: &listed.name,
            named_datatype: message.named_datatype(metadata)?,
            elements: message.elements(extent.len(), datatype.size())?,
            datatype,
            extent,
        })
    }

    /// Reads an attribute for a load, which counts it toward its limits.
    pub(crate) fn read_attribute(&self, name: &str) -> Result<(Extent, Cells)> {
        self.budget().count_object()?;
        let attribute = self.attribute(name)?;
        self.budget().spend(attribute.elements.len(), 1)?;
        let cells = self.cells(&attribute.datatype, attribute.elements.to_vec())?;
        Ok((attribute.extent, cells))
    }

    /// An object that has many attributes is searched, and not listed.
    fn find_attribute(&self, name: &str) -> Result<Option<&ListedAttribute>> {
        let attributes = self.open_attributes()?;
        // The index knows only stored names, and this may be the text for other bytes.
        let can_search = attributes.listing.get().is_none() && !name.contains(Name::ESCAPE);
        if can_search && let Some(dense) = &attributes.dense {
            for slot in &dense.fetched {
                if slot.get().is_none() {
                    match search_dense(self.metadata(), &dense.storage, name)? {
                        Some(found) => slot.get_or_init(|| found),
                        None => return Ok(None),
                    };
                }
                if let Some(fetched) = slot.get()
                    && fetched.name.as_str() == name
                {
                    return Ok(Some(fetched));
                }
            }
        }
        Ok(self.attribute_listing()?.find(name))
    }

    fn attribute_listing(&self) -> Result<&Listing<ListedAttribute>> {
        let attributes = self.open_attributes()?;
        if let Some(listing) = attributes.listing.get() {
            return Ok(listing);
        }
        let dense = attributes.dense.as_ref().map(|dense| &dense.storage);
        let listing = Listing::new(list(self.metadata(), self.header(), dense)?);
        Ok(attributes.listing.get_or_init(|| listing))
    }

    fn open_attributes(&self) -> Result<&Attributes> {
        if let Some(attributes) = self.stored.attributes.get() {
            return Ok(attributes);
        }
        let metadata = self.metadata();
        let mut dense = None;
        if let Some(message) = self.header().body(metadata, MessageType::AttributeInfo)?
            && let Some(storage) =
                StorageInfo::of_attributes(metadata, &message)?.open_dense(metadata)?
        {
            let fetched = Default::default();
            dense = Some(Box::new(DenseAttributes { storage, fetched }));
        }
        let listing = OnceLock::new();
        let attributes = Box::new(Attributes { dense, listing });
        Ok(self.stored.attributes.get_or_init(|| attributes))
    }
}

fn list(
    metadata: Metadata<'_>,
    header: &ObjectHeader,
    dense: Option<&DenseStorage>,
) -> Result<Vec<ListedAttribute>> {
    let mut attributes = match dense {
        Some(dense) => list_dense(metadata, dense)?,
        None => list_compact(metadata, header)?,
    };
    match header.attribute_order {
        // The order in a header is nearly always that of creation. An index has only that of hashes.
        CreationOrder::Forgotten if dense.is_none() => {}
        CreationOrder::Forgotten => attributes.sort_by(|a, b| a.name.as_str().cmp(b.name.as_str())),
        _ => attributes.sort_by_key(|attribute| attribute.creation_index),
    }
    Ok(attributes)
}

fn list_compact(metadata: Metadata<'_>, header: &ObjectHeader) -> Result<Vec<ListedAttribute>> {
    let mut attributes = Vec::new();
    let mut shared_bytes = 0;
    for message in header.all(MessageType::Attribute) {
        let stored = header.stored_body(message);
        let body = if is_shared(message.flags) {
            // Many messages can stand for one large attribute.
            let body = shared_message::fetch(metadata, MessageType::Attribute, stored)?;
            shared_bytes += body.len();
            metadata.operation.budget.afford(shared_bytes, 1)?;
            body
        } else {
            stored.to_vec()
        };
        let creation_index = message.creation_index.into();
        attributes.push(ListedAttribute::new(metadata, body, creation_index)?);
    }
    Ok(attributes)
}

fn list_dense(metadata: Metadata<'_>, dense: &DenseStorage) -> Result<Vec<ListedAttribute>> {
    let mut attributes = Vec::new();
    let mut message_bytes = 0;
    dense.name_index.for_each(metadata, |record| {
        let attribute = dense_attribute(metadata, dense, record)?;
        // Without this check, many records could each make a copy of one large attribute.
        message_bytes += attribute.message.len() as u64;
        if message_bytes > dense.heap.max_content_bytes(metadata) {
            return Err(damaged(STRUCTURE, "its attributes overlap"));
        }
        attributes.push(attribute);
        Ok(())
    })?;
    Ok(attributes)
}

fn search_dense(
    metadata: Metadata<'_>,
    dense: &DenseStorage,
    name: &str,
) -> Result<Option<ListedAttribute>> {
    let hash = lookup3::hash(name.as_bytes());
    let compare = |record: &[u8]| {
        let mut fields = metadata.fields(record, STRUCTURE);
        fields.skip(HASH_OFFSET)?;
        let stored_hash = fields.u32()?;
        if stored_hash != hash {
            return Ok(stored_hash.cmp(&hash));
        }
        let attribute = dense_attribute(metadata, dense, record)?;
        Ok(attribute.name.as_bytes().cmp(name.as_bytes()))
    };
    match dense.name_index.find(metadata, compare)? {
        Some(record) => dense_attribute(metadata, dense, &record).map(Some),
        None => Ok(None),
    }
}

fn dense_attribute(
    metadata: Metadata<'_>,
    dense: &DenseStorage,
    record: &[u8],
) -> Result<ListedAttribute> {
    let mut fields = metadata.fields(record, STRUCTURE);
    let id = fields.bytes(HEAP_ID_BYTES)?;
    let flags = fields.u8()?;
    let creation_index = fields.u32()?;
    let message = if is_shared(flags) {
        shared_message::fetch_from_heap(metadata, MessageType::Attribute, id)?
    } else {
        let copy = |message: &[u8]| Ok(message.to_vec());
        dense.heap.with_object(metadata, id, copy)?
    };
    ListedAttribute::new(metadata, message, creation_index)
}
