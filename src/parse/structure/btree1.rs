//! B-trees of version 1, which index old groups and the chunks of old datasets (section III.A.1).

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::error::Result;
use crate::parse::Address;
use crate::parse::fields::damaged;
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "a B-tree";

#[derive(Clone, Copy)]
pub(in crate::parse) enum NodeType {
    Group = 0,
    Chunks = 1,
}

pub(in crate::parse) struct BTree1 {
    pub root: Address,
    pub node_type: NodeType,
    pub key_bytes: usize,
}

/// Fails if the keys of a node, in their stored order, cannot be those of a sound tree.
pub(in crate::parse) type CheckKeys<'a> = &'a dyn Fn(&mut dyn Iterator<Item = &[u8]>) -> Result<()>;

/// A node has a key before each child, and one more after the last.
pub(in crate::parse) struct Node {
    /// It is 0 for a leaf, whose children are what the tree indexes.
    level: u8,
    pub child_count: usize,
    key_bytes: usize,
    /// The size of a key and the child after it.
    entry_bytes: usize,
    entries: Arc<Vec<u8>>,
}

impl Node {
    pub(in crate::parse) fn key(&self, position: usize) -> &[u8] {
        &self.entries[position * self.entry_bytes..][..self.key_bytes]
    }

    fn child(&self, metadata: Metadata<'_>, position: usize) -> Result<Address> {
        let start = position * self.entry_bytes + self.key_bytes;
        metadata.fields(&self.entries[start..], STRUCTURE).address()
    }

    /// The number of children before the first whose position does not satisfy `is_before`.
    pub(in crate::parse) fn partition_point(
        &self,
        mut is_before: impl FnMut(usize) -> Result<bool>,
    ) -> Result<usize> {
        let mut candidates = 0..self.child_count;
        while !candidates.is_empty() {
            let middle = candidates.start + candidates.len() / 2;
            if is_before(middle)? {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        Ok(candidates.start)
    }
}

impl BTree1 {
    /// Reads a node. One that has a `parent` must be on the level below it, so every descent ends.
    fn node(
        &self,
        metadata: Metadata<'_>,
        address: Address,
        parent: Option<&Node>,
        check_keys: CheckKeys<'_>,
    ) -> Result<Node> {
        let address_bytes = metadata.widths().address;
        // The addresses of its two siblings come last, and are not needed.
        let header_bytes = 8 + 2 * address_bytes;
        let header = metadata.read(address, header_bytes, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"TREE")?;
        if fields.u8()? != self.node_type as u8 {
            return Err(fields.damaged("a node is of another type"));
        }
        let level = fields.u8()?;
        let child_count = fields.size(2)?;
        if let Some(parent) = parent
            && (level != parent.level - 1 || child_count == 0)
        {
            return Err(fields.damaged("a node does not fit its parent"));
        }

        let entry_bytes = self.key_bytes + address_bytes;
        let start = address + header_bytes as u64;
        let len = child_count * entry_bytes + self.key_bytes;
        let entries = metadata.block(start, len, || {
            let entries = metadata.read(start, len, STRUCTURE)?;
            let keys = entries.chunks_exact(entry_bytes);
            check_keys(&mut keys.map(|entry| &entry[..self.key_bytes]))?;
            Ok(entries)
        })?;
        Ok(Node {
            level,
            child_count,
            key_bytes: self.key_bytes,
            entry_bytes,
            entries,
        })
    }

    /// Descends to the child that `choose` picks in each node, unless it picks none.
    ///
    /// It returns the last child, and the key before it.
    pub(in crate::parse) fn find(
        &self,
        metadata: Metadata<'_>,
        check_keys: CheckKeys<'_>,
        mut choose: impl FnMut(&Node) -> Result<Option<usize>>,
    ) -> Result<Option<(Vec<u8>, Address)>> {
        let mut node = self.node(metadata, self.root, None, check_keys)?;
        while let Some(position) = choose(&node)? {
            let child = node.child(metadata, position)?;
            if node.level == 0 {
                return Ok(Some((node.key(position).to_vec(), child)));
            }
            node = self.node(metadata, child, Some(&node), check_keys)?;
        }
        Ok(None)
    }

    /// Visits each child of each leaf in order, with the key before it.
    pub(in crate::parse) fn for_each(
        &self,
        metadata: Metadata<'_>,
        check_keys: CheckKeys<'_>,
        mut visit: impl FnMut(&[u8], Address) -> Result<()>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        // Each node on the way down, with the position of its next child.
        let mut way = vec![(self.node(metadata, self.root, None, check_keys)?, 0)];
        while let Some((node, next)) = way.last_mut() {
            let position = *next;
            if position == node.child_count {
                way.pop();
                continue;
            }
            *next += 1;

            metadata.count_work(node.entry_bytes)?;
            let child = node.child(metadata, position)?;
            if node.level == 0 {
                visit(node.key(position), child)?;
            } else if seen.insert(child) {
                let child = self.node(metadata, child, Some(node), check_keys)?;
                way.push((child, 0));
            } else {
                return Err(damaged(STRUCTURE, "a node has two parents"));
            }
        }
        Ok(())
    }
}
