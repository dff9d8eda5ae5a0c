//! The links of an old group: a B-tree of symbol table nodes (section III.B), whose entries
//! (section III.C) have their names in a local heap.

use std::cell::RefCell;
use std::ops::Range;

use super::btree1::{BTree1, Node, NodeType};
use super::local_heap::LocalHeap;
use super::message::link::{Link, Target};
use crate::base::error::Result;
#[cfg(saving)]
use crate::parse::CleanBlock;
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

    pub(in crate::parse) fn range_of_names(&self) -> Range<Address> {
        self.names.data_range()
    }

    /// The heap of names, with none but those that the tree or a link still uses.
    #[cfg(saving)]
    pub(in crate::parse) fn clean_names(&self, metadata: Metadata<'_>) -> Result<[CleanBlock; 2]> {
        let offsets = RefCell::new(Vec::new());
        let note_keys = |keys: &mut dyn Iterator<Item = &[u8]>| {
            for key in keys {
                let offset = metadata.fields(key, STRUCTURE).length()?;
                offsets.borrow_mut().push(offset);
            }
            Ok(())
        };
        self.tree.for_each(metadata, &note_keys, |_, node| {
            for entry in Self::entries(metadata, node)? {
                offsets.borrow_mut().push(entry.name);
                offsets.borrow_mut().extend(entry.soft_target);
            }
            Ok(())
        })?;
        self.names.clean(metadata, &offsets.into_inner())
    }

    fn for_each_in_node(
        &self,
        metadata: Metadata<'_>,
        address: Address,
        mut visit: impl FnMut(Link) -> Result<()>,
    ) -> Result<()> {
        for entry in Self::entries(metadata, address)? {
            visit(self.link(metadata, &entry)?)?;
        }
        Ok(())
    }

    fn entries(metadata: Metadata<'_>, address: Address) -> Result<Vec<Entry>> {
        let header = metadata.read(address, NODE_HEADER_BYTES, STRUCTURE)?;
        let mut fields = metadata.fields(&header, STRUCTURE);
        fields.signature(b"SNOD")?;
        fields.version(1..=1)?;
        fields.skip(1)?;
        let entry_count = fields.size(2)?;

        let entry_bytes = fields.widths.length + fields.widths.address + 24;
        let start = address + NODE_HEADER_BYTES as u64;
        let entries = metadata.read(start, entry_count * entry_bytes, STRUCTURE)?;
        let parse = |entry| Entry::parse(metadata.fields(entry, STRUCTURE));
        entries.chunks_exact(entry_bytes).map(parse).collect()
    }

    fn link(&self, metadata: Metadata<'_>, entry: &Entry) -> Result<Link> {
        let name = self.names.string(metadata, entry.name)?;
        let target = match (entry.soft_target, entry.header) {
            (Some(path), _) => Target::Soft(Name::new(&self.names.string(metadata, path)?)),
            (None, Some(address)) => Target::Hard(address),
            (None, None) => return Err(damaged(STRUCTURE, "a link leads to no address")),
        };
        Link::new(&name, target, 0)
    }
}

/// A link whose strings are still offsets in the heap.
struct Entry {
    name: u64,
    header: Option<Address>,
    soft_target: Option<u64>,
}

impl Entry {
    fn parse(mut fields: Fields<'_>) -> Result<Self> {
        let name = fields.length()?;
        let header = fields.optional_address()?;
        let cache_type = fields.u32()?;
        fields.skip(4)?;
        let cached = fields.u32()?;
        Ok(Self {
            name,
            header,
            soft_target: (cache_type == SOFT_LINK).then_some(cached.into()),
        })
    }
}
