//! A tiny file in memory with one chunked dataset, whose bytes we lay out ourselves.
//!
//! It gives libhdf5 a filter with exactly the parameters that another file has. Through libhdf5's
//! own calls that is not possible: creating a dataset lets each filter rewrite its parameters, and
//! some cannot take their own output. And libhdf5 need never parse the other file.

use std::sync::Arc;

use hdf5::globals::H5P_FILE_ACCESS;
use hdf5_sys::h5f::{H5F_ACC_RDONLY, H5Fopen};
use hdf5_sys::h5o::H5Oopen;
use hdf5_sys::h5p::H5P_DEFAULT;

use super::driver::{self, FILE_NAME, MetadataWrites};
use super::handle::{Id, h5};
use super::properties;
use super::shield::Shield;
use crate::base::codec::Filter;
use crate::base::error::{Result, error};
use crate::base::store::MemoryStore;
use crate::parse::{CreationOrder, Dataset, Extent, FillValue, MessageType, lookup3};

const UNDEFINED: [u8; 8] = [0xff; 8];
const SUPERBLOCK_BYTES: usize = 48;
/// The name of the dataset.
const NAME: &std::ffi::CStr = c"d";
/// The parser has no use for this type of message, which libhdf5 wants in each group.
const GROUP_INFO: u8 = 0x0a;
/// The message of an unsigned integer of one byte.
const BYTE_TYPE: [u8; 12] = [0x10, 0, 0, 0, 1, 0, 0, 0, 0, 0, 8, 0];

pub(super) struct StandIn {
    pub dataset: Id,
    /// It comes last so that it is closed last.
    _file: Id,
}

impl StandIn {
    /// A dataset like `original`, of which no chunk has been written.
    pub(super) fn empty_twin(original: &Dataset, datatype: &[u8], chunk: &[usize]) -> Result<Self> {
        // Version 3, chunked, with a B-tree that does not exist yet.
        let mut layout = vec![3, 2, chunk.len() as u8 + 1];
        layout.extend(UNDEFINED);
        for &len in chunk.iter().chain(&[original.datatype.size()]) {
            layout.extend(narrowed::<u32>(len)?.to_le_bytes());
        }

        let mut header = NewHeader::new(original.object.attribute_order());
        header.add(MessageType::Dataspace as u8, &dataspace(&original.extent))?;
        header.add(MessageType::Datatype as u8, datatype)?;
        header.add(
            MessageType::FillValue as u8,
            &fill_value(&original.fill_value()?)?,
        )?;
        header.add(
            MessageType::FilterPipeline as u8,
            &pipeline(original.filters())?,
        )?;
        header.add(MessageType::Layout as u8, &layout)?;
        Self::open(&[], header)
    }

    /// A dataset of one byte, whose only chunk is stored as `chunk`.
    pub(super) fn holding(chunk: &[u8], filters: &[Filter]) -> Result<Self> {
        // Version 4, chunked, filtered, with two sizes of one byte that are both 1, and the index for
        // a single chunk.
        let mut layout = vec![4, 2, 0x02, 2, 1, 1, 1, 1];
        layout.extend(u64::from(narrowed::<u32>(chunk.len())?).to_le_bytes());
        // No filter has been skipped.
        layout.extend(0u32.to_le_bytes());
        layout.extend((SUPERBLOCK_BYTES as u64).to_le_bytes());

        let extent = Extent {
            null: false,
            shape: vec![1],
            max: vec![Some(1)],
        };
        let mut header = NewHeader::new(CreationOrder::Forgotten);
        header.add(MessageType::Dataspace as u8, &dataspace(&extent))?;
        header.add(MessageType::Datatype as u8, &BYTE_TYPE)?;
        header.add(MessageType::FilterPipeline as u8, &pipeline(filters)?)?;
        header.add(MessageType::Layout as u8, &layout)?;
        Self::open(chunk, header)
    }

    fn open(chunk: &[u8], dataset: NewHeader) -> Result<Self> {
        let store = MemoryStore::from(lay_out(chunk, dataset)?);
        let shield = Shield::new(Arc::new(store));
        let fapl = properties::new_list(&H5P_FILE_ACCESS)?;
        driver::select(&fapl, &shield, MetadataWrites::Apart)?;
        // SAFETY: the names are C strings.
        unsafe {
            let file = Id(h5!(H5Fopen(FILE_NAME.as_ptr(), H5F_ACC_RDONLY, fapl.0))?);
            Ok(Self {
                dataset: Id(h5!(H5Oopen(file.0, NAME.as_ptr(), H5P_DEFAULT))?),
                _file: file,
            })
        }
    }
}

/// The file is a superblock, the chunk, the dataset's header and the root's header.
fn lay_out(chunk: &[u8], dataset: NewHeader) -> Result<Vec<u8>> {
    let dataset = dataset.finish();
    let dataset_address = SUPERBLOCK_BYTES + chunk.len();
    let root_address = dataset_address + dataset.len();

    // Version 1, without flags, and then the name and its target.
    let mut link = vec![1, 0, NAME.count_bytes() as u8];
    link.extend(NAME.to_bytes());
    link.extend((dataset_address as u64).to_le_bytes());
    let mut root = NewHeader::new(CreationOrder::Forgotten);
    root.add(
        MessageType::LinkInfo as u8,
        &[&[0, 0], &UNDEFINED[..], &UNDEFINED].concat(),
    )?;
    root.add(GROUP_INFO, &[0, 0])?;
    root.add(MessageType::Link as u8, &link)?;
    let root = root.finish();

    // Version 2, with addresses and lengths of eight bytes, and without flags.
    let mut superblock = b"\x89HDF\r\n\x1a\n\x02\x08\x08\x00".to_vec();
    let base = 0;
    let no_extension = u64::MAX;
    let end = (root_address + root.len()) as u64;
    for address in [base, no_extension, end, root_address as u64] {
        superblock.extend(address.to_le_bytes());
    }
    Ok([&with_checksum(superblock), chunk, &dataset, &root].concat())
}

/// An object header of version 2.
struct NewHeader {
    attribute_order: CreationOrder,
    messages: Vec<u8>,
}

impl NewHeader {
    fn new(attribute_order: CreationOrder) -> Self {
        Self {
            attribute_order,
            messages: Vec::new(),
        }
    }

    fn add(&mut self, kind: u8, body: &[u8]) -> Result<()> {
        let flags = 0;
        self.messages.push(kind);
        self.messages
            .extend(narrowed::<u16>(body.len())?.to_le_bytes());
        self.messages.push(flags);
        if self.attribute_order != CreationOrder::Forgotten {
            let creation_index = 0u16;
            self.messages.extend(creation_index.to_le_bytes());
        }
        self.messages.extend(body);
        Ok(())
    }

    fn finish(self) -> Vec<u8> {
        let has_size_of_four_bytes = 0x02;
        let order_flags = match self.attribute_order {
            CreationOrder::Forgotten => 0,
            CreationOrder::Tracked => 0x04,
            CreationOrder::Indexed => 0x0c,
        };
        let mut header = b"OHDR\x02".to_vec();
        header.push(has_size_of_four_bytes | order_flags);
        header.extend((self.messages.len() as u32).to_le_bytes());
        header.extend(self.messages);
        with_checksum(header)
    }
}

fn with_checksum(mut structure: Vec<u8>) -> Vec<u8> {
    structure.extend(lookup3::hash(&structure).to_le_bytes());
    structure
}

fn dataspace(extent: &Extent) -> Vec<u8> {
    // Version 2, with a maximum shape, and of the class "simple".
    let mut message = vec![2, extent.shape.len() as u8, 1, 1];
    for &len in &extent.shape {
        message.extend((len as u64).to_le_bytes());
    }
    for &max in &extent.max {
        message.extend(max.map_or(UNDEFINED, |max| (max as u64).to_le_bytes()));
    }
    message
}

fn fill_value(fill_value: &FillValue) -> Result<Vec<u8>> {
    let allocated_by_chunk = 3;
    let mut message = vec![2, allocated_by_chunk, fill_value.write_time];
    message.push(fill_value.value.is_some().into());
    if let Some(value) = &fill_value.value {
        message.extend(narrowed::<u32>(value.len())?.to_le_bytes());
        message.extend(value);
    }
    Ok(message)
}

fn pipeline(filters: &[Filter]) -> Result<Vec<u8>> {
    let mut message = vec![2, filters.len() as u8];
    for filter in filters {
        let mut name = Vec::new();
        message.extend((filter.id as u16).to_le_bytes());
        if filter.id >= Filter::FIRST_FOREIGN_ID {
            name.extend(filter.name.bytes().chain([0]));
            message.extend(narrowed::<u16>(name.len())?.to_le_bytes());
        }
        message.extend(u16::from(filter.is_optional).to_le_bytes());
        message.extend(narrowed::<u16>(filter.parameters.len())?.to_le_bytes());
        message.extend(name);
        for parameter in &filter.parameters {
            message.extend(parameter.to_le_bytes());
        }
    }
    Ok(message)
}

fn narrowed<T: TryFrom<usize>>(size: usize) -> Result<T> {
    T::try_from(size).map_err(|_| {
        error!(
            Unsupported,
            "a size of {size} is too large for libhdf5 to be given this dataset's filters"
        )
    })
}
