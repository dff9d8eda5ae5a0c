//! Where removed names and values linger, inside structures that are still in use.
//!
//! libhdf5 only marks their room as free. Each structure says here how its blocks look with zeros in
//! that room. Only what a structure itself shows to be unused is touched.

use std::ops::Range;

use super::structure::global_heap::Collection;
use super::structure::message::MessageType;
use super::structure::message::dense_storage::{DenseStorage, StorageInfo};
use super::structure::symbol_table::SymbolTable;
use super::{Address, Dataset, HeapId, Object, ObjectKind, Placement};
use crate::base::error::Result;

/// A block of a structure, which libhdf5 always writes as a whole.
pub(crate) struct CleanBlock {
    pub address: Address,
    /// What it is to hold. It is `None` if it has no leftovers now.
    pub bytes: Option<Vec<u8>>,
}

impl CleanBlock {
    /// Puts zeros into the `unused` ranges. If that changes anything, `finish` mends any checksum.
    pub(super) fn new(
        address: Address,
        mut bytes: Vec<u8>,
        unused: impl IntoIterator<Item = Range<usize>>,
        finish: impl FnOnce(&mut [u8]),
    ) -> Self {
        let mut has_changed = false;
        for range in unused {
            has_changed |= bytes[range.clone()].iter().any(|&byte| byte != 0);
            bytes[range].fill(0);
        }
        if has_changed {
            finish(&mut bytes);
        }
        Self {
            address,
            bytes: has_changed.then_some(bytes),
        }
    }
}

impl Object {
    /// The blocks of its header and of its heaps of names, without leftovers.
    pub(crate) fn clean_blocks(&self) -> Result<Vec<CleanBlock>> {
        let metadata = self.metadata();
        let mut blocks = self.header().clean_parts(metadata, self.address())?;
        for dense in self.dense_storages()? {
            blocks.extend(dense.heap.clean_blocks(metadata)?);
        }
        if let Some(table) = self.symbol_table()? {
            blocks.extend(table.clean_names(metadata)?);
        }
        Ok(blocks)
    }

    /// The same for a collection of the global heap in this object's file.
    pub(crate) fn clean_collection(&self, address: Address) -> Result<CleanBlock> {
        Collection::clean(self.metadata(), address)
    }

    /// The objects of a collection of the global heap.
    pub(crate) fn heap_objects_at(&self, collection: Address) -> Result<Vec<HeapId>> {
        Collection::ids(self.metadata(), collection)
    }

    /// Where its header, its names and its elements are, as ranges of addresses.
    pub(crate) fn content_ranges(&self) -> Result<Vec<Range<Address>>> {
        let metadata = self.metadata();
        let mut ranges = self.header().ranges(self.address());
        for dense in self.dense_storages()? {
            ranges.extend(dense.heap.direct_block_ranges(metadata));
        }
        ranges.extend(self.symbol_table()?.map(|table| table.range_of_names()));
        if self.kind() != ObjectKind::Dataset {
            return Ok(ranges);
        }
        let dataset = Dataset::without_sources(self.clone(), None)?;
        if let Placement::Contiguous(Some(address)) = *dataset.placement() {
            ranges.push(address..address.saturating_add(dataset.data_bytes()));
        }
        dataset.for_each_stored_chunk(|_, chunk| {
            ranges.push(chunk.range());
            Ok(())
        })?;
        Ok(ranges)
    }

    fn dense_storages(&self) -> Result<Vec<DenseStorage>> {
        let metadata = self.metadata();
        let mut storages = Vec::new();
        if let Some(message) = self.header().body(metadata, MessageType::LinkInfo)? {
            storages.extend(StorageInfo::of_links(metadata, &message)?.open_dense(metadata)?);
        }
        if let Some(message) = self.header().body(metadata, MessageType::AttributeInfo)? {
            storages.extend(StorageInfo::of_attributes(metadata, &message)?.open_dense(metadata)?);
        }
        Ok(storages)
    }

    fn symbol_table(&self) -> Result<Option<SymbolTable>> {
        let metadata = self.metadata();
        match self.header().body(metadata, MessageType::SymbolTable)? {
            Some(message) => SymbolTable::open(metadata, &message).map(Some),
            None => Ok(None),
        }
    }
}
