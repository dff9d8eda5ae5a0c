//! The messages of an object's header (section IV.A.2).
//!
//! A message that only points to another structure is read in that structure's file.

pub(in crate::parse) mod attribute;
pub(in crate::parse) mod dataspace;
pub(in crate::parse) mod datatype;
pub(in crate::parse) mod dense_storage;
pub(in crate::parse) mod external_files;
pub(in crate::parse) mod fill_value;
pub(in crate::parse) mod filter_pipeline;
pub(in crate::parse) mod layout;
pub(in crate::parse) mod link;

/// The types of message that a reader needs. The others, such as timestamps, are passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MessageType {
    Dataspace = 0x01,
    LinkInfo = 0x02,
    Datatype = 0x03,
    OldFillValue = 0x04,
    FillValue = 0x05,
    Link = 0x06,
    ExternalFiles = 0x07,
    Layout = 0x08,
    FilterPipeline = 0x0b,
    Attribute = 0x0c,
    Comment = 0x0d,
    SharedMessageTable = 0x0f,
    Continuation = 0x10,
    SymbolTable = 0x11,
    DriverInfo = 0x14,
    AttributeInfo = 0x15,
    LinkCount = 0x16,
    CacheImage = 0x18,
}

impl MessageType {
    /// The highest number that HDF5 2.0 has given to a type.
    pub(super) const LAST_NUMBER: u64 = 0x18;

    const ALL: [Self; 18] = [
        Self::Dataspace,
        Self::LinkInfo,
        Self::Datatype,
        Self::OldFillValue,
        Self::FillValue,
        Self::Link,
        Self::ExternalFiles,
        Self::Layout,
        Self::FilterPipeline,
        Self::Attribute,
        Self::Comment,
        Self::SharedMessageTable,
        Self::Continuation,
        Self::SymbolTable,
        Self::DriverInfo,
        Self::AttributeInfo,
        Self::LinkCount,
        Self::CacheImage,
    ];

    #[inline]
    pub(super) fn numbered(number: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|&kind| kind as u64 == number)
    }
}
