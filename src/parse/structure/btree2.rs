//! B-trees of version 2, which index names, chunks and huge objects (section III.A.2).

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use super::checksum;
use crate::base::error::Result;
use crate::base::size;
use crate::parse::Address;
use crate::parse::fields::{bytes_for, damaged};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a B-tree";
/// A node starts with its signature, its version and the type of its records.
const NODE_PREFIX_BYTES: usize = 6;
/// A deeper tree would have more records than can be counted.
const MAX_DEPTH: usize = 64;

/// What a tree indexes. The users of a tree know the fields of its records.
#[derive(Clone, Copy)]
pub(in crate::parse) enum RecordType {
    HugeObject = 1,
    FilteredHugeObject = 2,
    LinkName = 5,
    AttributeName = 8,
    Chunk = 10,
    FilteredChunk = 11,
}

pub(in crate::parse) struct BTree2 {
    record_type: RecordType,
    pub record_bytes: usize,
    root: Option<NodePointer>,
    /// One entry for each level, the leaves first.
    levels: Vec<Level>,
}

/// The sizes in the nodes of one level. They are not stored, but follow from the size of a node.
struct Level {
    max_records: usize,
    /// The size of a pointer to a child. It is 0 for a leaf.
    pointer_bytes: usize,
}

/// A node does not say how many records it has. What points to it does.
#[derive(Clone, Copy)]
struct NodePointer {
    address: Address,
    record_count: usize,
    level: usize,
}

/// A node has its records in order, then a pointer to a child before and after each of them.
struct Node {
    pointer: NodePointer,
    bytes: Arc<Vec<u8>>,
}

impl BTree2 {
    pub(in crate::parse) fn read(
        metadata: Metadata<'_>,
        address: Address,
        record_type: RecordType,
    ) -> Result<Self> {
        let widths = metadata.widths();
        let len = 18 + widths.address + widths.length;
        let header = metadata.read_checked(address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"BTHD")?;
        fields.version(0..=0)?;
        if fields.u8()? != record_type as u8 {
            return Err(fields.damaged("its records are of another type"));
        }
        let node_bytes = fields.size(4)?;
        let record_bytes = fields.size(2)?;
        let depth = fields.size(2)?;
        // When nodes are split and merged.
        fields.skip(2)?;
        let root_address = fields.optional_address()?;
        let record_count = fields.size(2)?;
        if record_bytes == 0 || depth > MAX_DEPTH {
            return Err(fields.damaged("its sizes are not possible"));
        }

        let root = root_address.map(|address| NodePointer {
            address,
            record_count,
            level: depth,
        });
        Ok(Self {
            record_type,
            record_bytes,
            root,
            levels: levels(node_bytes, record_bytes, widths.address, depth),
        })
    }

    fn node(&self, metadata: Metadata<'_>, pointer: NodePointer) -> Result<Node> {
        let level = &self.levels[pointer.level];
        if pointer.record_count > level.max_records {
            return Err(damaged(STRUCTURE, "a node has more records than fit"));
        }
        let records = pointer.record_count as u64;
        let record_bytes = records * self.record_bytes as u64;
        let pointer_bytes = (records + 1) * level.pointer_bytes as u64;
        let len = size::checked(NODE_PREFIX_BYTES as u64 + record_bytes + pointer_bytes)?;
        let bytes = metadata.checked_block(pointer.address, len, STRUCTURE)?;
        let mut fields = metadata.fields(&bytes, STRUCTURE);
        fields.signature(if pointer.level == 0 { b"BTLF" } else { b"BTIN" })?;
        fields.version(0..=0)?;
        if fields.u8()? != self.record_type as u8 {
            return Err(fields.damaged("a node is of another type"));
        }
        Ok(Node { pointer, bytes })
    }

    fn record<'a>(&self, node: &'a Node, position: usize) -> &'a [u8] {
        &node.bytes[NODE_PREFIX_BYTES + position * self.record_bytes..][..self.record_bytes]
    }

    /// The child before the record at `position`. A leaf has none.
    fn child(
        &self,
        metadata: Metadata<'_>,
        node: &Node,
        position: usize,
    ) -> Result<Option<NodePointer>> {
        let Some(level) = node.pointer.level.checked_sub(1) else {
            return Ok(None);
        };
        let pointers = NODE_PREFIX_BYTES + node.pointer.record_count * self.record_bytes;
        let start = pointers + position * self.levels[node.pointer.level].pointer_bytes;
        let mut fields = metadata.fields(&node.bytes[start..], STRUCTURE);
        Ok(Some(NodePointer {
            address: fields.address()?,
            record_count: fields.size(bytes_for(self.levels[0].max_records as u64))?,
            level,
        }))
    }

    /// Searches for a record. `compare` tells how a record stands to the one that is wanted.
    pub(in crate::parse) fn find(
        &self,
        metadata: Metadata<'_>,
        mut compare: impl FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Option<Vec<u8>>> {
        let mut next = self.root;
        while let Some(pointer) = next {
            let node = self.node(metadata, pointer)?;
            let mut candidates = 0..pointer.record_count;
            while !candidates.is_empty() {
                let middle = candidates.start + candidates.len() / 2;
                let record = self.record(&node, middle);
                match compare(record)? {
                    Ordering::Less => candidates.start = middle + 1,
                    Ordering::Greater => candidates.end = middle,
                    Ordering::Equal => return Ok(Some(record.to_vec())),
                }
            }
            next = self.child(metadata, &node, candidates.start)?;
        }
        Ok(None)
    }

    /// Visits all records, in no particular order.
    pub(in crate::parse) fn for_each(
        &self,
        metadata: Metadata<'_>,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let mut unvisited = Vec::from_iter(self.root);
        while let Some(pointer) = unvisited.pop() {
            if !seen.insert(pointer.address) {
                return Err(damaged(STRUCTURE, "a node has two parents"));
            }
            let node = self.node(metadata, pointer)?;
            metadata.count_work(node.bytes.len())?;
            for position in 0..pointer.record_count {
                visit(self.record(&node, position))?;
            }
            for position in 0..=pointer.record_count {
                unvisited.extend(self.child(metadata, &node, position)?);
            }
        }
        Ok(())
    }
}

/// A pointer to a child is its address, its number of records, and, unless it is a leaf, the number
/// of records in and below it. Each count is just wide enough for its largest possible value.
fn levels(
    node_bytes: usize,
    record_bytes: usize,
    address_bytes: usize,
    depth: usize,
) -> Vec<Level> {
    let room = node_bytes.saturating_sub(NODE_PREFIX_BYTES + checksum::BYTES);
    let max_leaf_records = room / record_bytes;
    let mut levels = vec![Level {
        max_records: max_leaf_records,
        pointer_bytes: 0,
    }];

    let mut max_total = max_leaf_records as u64;
    for level in 1..=depth {
        let mut pointer_bytes = address_bytes + bytes_for(max_leaf_records as u64);
        if level > 1 {
            pointer_bytes += bytes_for(max_total);
        }
        let max_records = room.saturating_sub(pointer_bytes) / (record_bytes + pointer_bytes);
        let below = max_total.saturating_mul(max_records as u64 + 1);
        max_total = below.saturating_add(max_records as u64);
        levels.push(Level {
            max_records,
            pointer_bytes,
        });
    }
    levels
}
