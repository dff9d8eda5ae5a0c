//! The links of a group, in whichever of the three ways it stores them.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::fields::damaged;
use super::listing::Listing;
use super::metadata::Metadata;
use super::structure::lookup3;
use super::structure::message::MessageType;
use super::structure::message::dense_storage::{DenseStorage, StorageInfo};
use super::structure::object_header::ObjectHeader;
use super::structure::symbol_table::SymbolTable;
use super::{Address, CreationOrder, Link, Name, Object, ObjectKind, Target};
use crate::base::error::Result;

const STRUCTURE: &str = "a group's index of names";
/// After this many searches in one group, listing it is likely to be quicker than searching on.
const MAX_SEARCHES: usize = 256;
/// A record of the index is the hash of a name, and the ID of the link in the heap.
const HASH_BYTES: usize = 4;

pub(super) struct Links {
    order: CreationOrder,
    storage: LinkStorage,
    searches: AtomicUsize,
    listing: OnceLock<Listing<Link>>,
    /// Where its hard links lead, in ascending order.
    member_addresses: OnceLock<Vec<Address>>,
}

enum LinkStorage {
    /// Each link is a message in the group's header.
    Compact,
    Dense(DenseStorage),
    /// The only way before HDF5 1.8, and still the default.
    SymbolTable(SymbolTable),
}

impl Object {
    /// A group's links: as they were created if the file knows, else by name. Any other object has
    /// none.
    pub(crate) fn links(&self) -> Result<&[Link]> {
        if self.kind() != ObjectKind::Group {
            return Ok(&[]);
        }
        Ok(self.link_listing()?.items())
    }

    /// The names of its [`links`](Self::links).
    pub(crate) fn link_names(&self) -> Result<Vec<String>> {
        let links = self.links()?.iter();
        Ok(links.map(|link| link.name.as_str().to_owned()).collect())
    }

    /// What the link of this name leads to. A large group is searched, and not listed.
    pub(crate) fn link(&self, name: &str) -> Result<Option<Target>> {
        if self.kind() != ObjectKind::Group {
            return Ok(None);
        }
        let links = self.open_links()?;
        // The index knows only stored names, and this may be the text for other bytes.
        let can_search = links.listing.get().is_none()
            && !name.contains(Name::ESCAPE)
            && links.searches.fetch_add(1, Relaxed) < MAX_SEARCHES;
        let found = match &links.storage {
            LinkStorage::Dense(dense) if can_search => search_dense(self.metadata(), dense, name)?,
            LinkStorage::SymbolTable(table) if can_search => {
                table.find(self.metadata(), name.as_bytes())?
            }
            _ => {
                let listed = self.link_listing()?.find(name);
                return Ok(listed.map(|link| link.target.clone()));
            }
        };
        Ok(found.map(|link| link.target))
    }

    pub(crate) fn has_link(&self, name: &str) -> Result<bool> {
        Ok(self.link(name)?.is_some())
    }

    /// The address that a hard link leads to, if there is one of this name.
    pub(crate) fn link_address(&self, name: &str) -> Result<Option<Address>> {
        match self.link(name)? {
            Some(Target::Hard(address)) => Ok(Some(address)),
            _ => Ok(None),
        }
    }

    /// Whether one of a group's hard links leads to `address`.
    ///
    /// The first few calls try `likely_name`, which spares a short read the listing of a large group.
    pub(crate) fn links_to(&self, address: Address, likely_name: impl Display) -> Result<bool> {
        if self.kind() != ObjectKind::Group {
            return Ok(false);
        }
        let links = self.open_links()?;
        if let Some(addresses) = links.member_addresses.get() {
            return Ok(addresses.binary_search(&address).is_ok());
        }
        if links.searches.load(Relaxed) < MAX_SEARCHES
            && self.link_address(&likely_name.to_string())? == Some(address)
        {
            return Ok(true);
        }

        let mut addresses = Vec::new();
        links.for_each(self.metadata(), self.header(), |link| {
            if let Target::Hard(member) = link.target {
                addresses.push(member);
            }
        })?;
        addresses.sort_unstable();
        let addresses = links.member_addresses.get_or_init(|| addresses);
        Ok(addresses.binary_search(&address).is_ok())
    }

    /// Whether a group remembers the order of its links.
    pub(crate) fn link_order(&self) -> Result<CreationOrder> {
        Ok(self.open_links()?.order)
    }

    fn open_links(&self) -> Result<&Links> {
        if let Some(links) = self.stored.links.get() {
            return Ok(links);
        }
        let links = Links::open(self.metadata(), self.header())?;
        Ok(self.stored.links.get_or_init(|| Box::new(links)))
    }

    fn link_listing(&self) -> Result<&Listing<Link>> {
        let links = self.open_links()?;
        if let Some(listing) = links.listing.get() {
            return Ok(listing);
        }
        let listing = Listing::new(links.list(self.metadata(), self.header())?);
        Ok(links.listing.get_or_init(|| listing))
    }
}

impl Links {
    fn open(metadata: Metadata<'_>, header: &ObjectHeader) -> Result<Self> {
        let mut order = CreationOrder::Forgotten;
        let storage = if let Some(message) = header.body(metadata, MessageType::LinkInfo)? {
            let info = StorageInfo::of_links(metadata, &message)?;
            order = info.order;
            match info.open_dense(metadata)? {
                Some(dense) => LinkStorage::Dense(dense),
                None => LinkStorage::Compact,
            }
        } else {
            let message = header.required_body(metadata, MessageType::SymbolTable)?;
            LinkStorage::SymbolTable(SymbolTable::open(metadata, &message)?)
        };
        Ok(Self {
            order,
            storage,
            searches: AtomicUsize::new(0),
            listing: OnceLock::new(),
            member_addresses: OnceLock::new(),
        })
    }

    /// Visits the links in the order in which they are stored.
    fn for_each(
        &self,
        metadata: Metadata<'_>,
        header: &ObjectHeader,
        mut visit: impl FnMut(Link),
    ) -> Result<()> {
        match &self.storage {
            LinkStorage::Compact => {
                for message in header.all(MessageType::Link) {
                    visit(Link::parse(metadata, header.stored_body(message))?);
                }
            }
            LinkStorage::Dense(dense) => for_each_dense(metadata, dense, visit)?,
            LinkStorage::SymbolTable(table) => table.links(metadata)?.into_iter().for_each(visit),
        }
        Ok(())
    }

    fn list(&self, metadata: Metadata<'_>, header: &ObjectHeader) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        self.for_each(metadata, header, |link| links.push(link))?;
        match self.order {
            CreationOrder::Forgotten => {
                links.sort_unstable_by(|a, b| a.name.as_bytes().cmp(b.name.as_bytes()));
            }
            _ => links.sort_unstable_by_key(|link| link.creation_index),
        }
        Ok(links)
    }
}

fn for_each_dense(
    metadata: Metadata<'_>,
    dense: &DenseStorage,
    mut visit: impl FnMut(Link),
) -> Result<()> {
    let mut text_bytes = 0;
    dense.name_index.for_each(metadata, |record| {
        let link = dense_link(metadata, dense, record)?;
        // Without this check, many records could each make a copy of one long name.
        text_bytes += link.text_bytes() as u64;
        if text_bytes > dense.heap.max_content_bytes(metadata) {
            return Err(damaged(STRUCTURE, "its names overlap"));
        }
        visit(link);
        Ok(())
    })
}

fn search_dense(metadata: Metadata<'_>, dense: &DenseStorage, name: &str) -> Result<Option<Link>> {
    let hash = lookup3::hash(name.as_bytes());
    let compare = |record: &[u8]| {
        let stored_hash = metadata.fields(record, STRUCTURE).u32()?;
        if stored_hash != hash {
            return Ok(stored_hash.cmp(&hash));
        }
        let link = dense_link(metadata, dense, record)?;
        Ok(link.name.as_bytes().cmp(name.as_bytes()))
    };
    match dense.name_index.find(metadata, compare)? {
        Some(record) => dense_link(metadata, dense, &record).map(Some),
        None => Ok(None),
    }
}

fn dense_link(metadata: Metadata<'_>, dense: &DenseStorage, record: &[u8]) -> Result<Link> {
    let id = record.get(HASH_BYTES..).unwrap_or_default();
    let parse = |message: &[u8]| Link::parse(metadata, message);
    dense.heap.with_object(metadata, id, parse)
}
