//! The links of an old group: a B-tree of symbol table nodes (section III.B), whose entries
//! (section III.C) have their names in a local heap.

use super::btree1::{BTree1, Node, NodeType};
use super::local_heap::LocalHeap;
use super::message::link::{Link, Target};
use crate::base::error::Result;
use crate::parse::fields::{Fields, damaged};
use crate::parse::metadata::Metadata;
use crate::parse::{Address, Name};

const STRUCTURE: &str = "a symbol table";
const NODE_HEADER_BYTES: usize = 8;
/// The "cache type" of an entry that is a soft link.
const SOFT_LINK: u32 = 2;

pub(in crate::parse) struct SymbolTable {
    tree: BTree1,
    names: LocalHeap,
}

/// The keys of a group's tree are offsets of names, which say nothing by themselves.
fn accept_keys(_: &mut dyn Iterator<Item = &[u8]>) -> Result<()> {
    Ok(())
}

impl SymbolTable {
    /// Opens the table that a symbol table message (section IV.A.2.r) points to.
    pub(in crate::parse) fn open(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, STRUCTURE);
        let tree = BTree1 {
            root: fields.address()?,
            node_type: NodeType::Group,
            key_bytes: fields.widths.length,
        };
        let names = LocalHeap::read(metadata, fields.address()?)?;
        Ok(Self { tree, names })
    }

    /// All links, in the order of their names.
    pub(in crate::parse) fn links(&self, metadata: Metadata<'_>) -> Result<Vec<Link>> {
        let mut links: Vec<Link> = Vec::new();
        let mut heap_bytes = 0;
        self.tree.for_each(metadata, &accept_keys, |_, node| {
            self.for_each_in_node(metadata, node, |link| {
                // Without this check, many links could each hold a copy of one long name.
                heap_bytes += link.text_bytes() as u64;
                if heap_bytes > self.names.data_bytes {
                    return Err(damaged(STRUCTURE, "its names overlap"));
                }
                links.push(link);
                Ok(())
            })
        })?;
        Ok(links)
    }

    pub(in crate::parse) fn find(
        &self,
        metadata: Metadata<'_>,
        name: &[u8],
    ) -> Result<Option<Link>> {
        // The key after a child is the last name in it.
        let choose = |node: &Node| {
            let position = node.partition_point(|child| {
                let offset = metadata.fields(node.key(child + 1), STRUCTURE).length()?;
                Ok(&self.names.string(metadata, offset)?[..] < name)
            })?;
            Ok((position < node.child_count).then_some(position))
        };
        let Some((_, node)) = self.tree.find(metadata, &accept_keys, choose)? else {
            return Ok(None);
        };
        let mut found = None;
        self.for_each_in_node(metadata, node, |link| {
            if link.name.as_bytes() == name {
                found = Some(link);
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn for_each_in_node(
        &self,
        metadata: Metadata<'_>,
        address: Address,
        mut visit: impl FnMut(Link) -> Result<()>,
    ) -> Result<()> {
        let header = metadata.read(address, NODE_HEADER_BYTES, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"SNOD")?;
        fields.version(1..=1)?;
        fields.skip(1)?;
        let entry_count = fields.size(2)?;

        let entry_bytes = fields.widths.length + fields.widths.address + 24;
        let start = address + NODE_HEADER_BYTES as u64;
        let entries = metadata.read(start, entry_count * entry_bytes, STRUCTURE)?;
        for entry in entries.chunks_exact(entry_bytes) {
            visit(self.link(metadata, metadata.fields(entry, STRUCTURE))?)?;
        }
        Ok(())
    }

    fn link(&self, metadata: Metadata<'_>, mut entry: Fields<'_>) -> Result<Link> {
        let name = self.names.string(metadata, entry.length()?)?;
        let header = entry.optional_address()?;
        let cache_type = entry.u32()?;
        entry.skip(4)?;
        let target = match header {
            _ if cache_type == SOFT_LINK => {
                let path = self.names.string(metadata, entry.u32()?.into())?;
                Target::Soft(Name::new(&path))
            }
            Some(address) => Target::Hard(address),
            None => return Err(entry.damaged("a link leads to no address")),
        };
        Link::new(&name, target, 0)
    }
}
