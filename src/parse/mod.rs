//! The reader of HDF5. Every load goes through it, and none through libhdf5.
//!
//! It trusts nothing in a file. Every checksum and every length is checked, no more is allocated
//! than the file's size or the limits cover, and every walk ends. It knows neither serde nor our
//! layout.
//!
//! | Modules | Job |
//! |---|---|
//! | `file`, `metadata`, `cache`, `fields` | getting a structure's bytes, and taking them apart |
//! | `structure` | one file for each structure of the HDF5 specification |
//! | `object`, `links`, `attributes`, `listing`, `other_files` | objects, and the ways between them |
//! | `dataset` | elements as they are stored, whatever the layout |
//! | `cells`, `widen` | stored elements as numbers, strings and records |
//! | `pointers`, `leftovers` | what an edit needs in order to erase something: what it leads to, and where it lingers |

#![forbid(unsafe_code)]

mod attributes;
mod cache;
mod cells;
mod dataset;
mod fields;
mod file;
#[cfg(saving)]
mod leftovers;
mod links;
mod listing;
mod metadata;
mod name;
mod object;
mod other_files;
#[cfg(saving)]
mod pointers;
mod structure;
mod widen;

pub(crate) use attributes::Attribute;
pub(crate) use cells::Cells;
pub(crate) use dataset::{Dataset, Placement, StoredChunk};
pub(crate) use file::{File, Writer};
#[cfg(saving)]
pub(crate) use leftovers::CleanBlock;
pub(crate) use name::Name;
pub(crate) use object::{Object, ObjectKind};
#[cfg(saving)]
pub(crate) use pointers::PointerKind;
pub(crate) use structure::global_heap::HeapId;
pub(crate) use structure::lookup3;
pub(crate) use structure::message::MessageType;
pub(crate) use structure::message::dataspace::Extent;
pub(crate) use structure::message::datatype::{Datatype, Field, Padding, Type};
pub(crate) use structure::message::external_files::Segment;
pub(crate) use structure::message::fill_value::FillValue;
pub(crate) use structure::message::link::{Link, Target};
pub(crate) use structure::object_header::CreationOrder;
pub(crate) use structure::reference::{Reference, ReferenceEncoding, ReferencedPart};
pub(crate) use structure::selection::{Blocks, Selection};
pub(crate) use structure::superblock::{
    Outline, SPOILED_VERSION, find_superblock_version, without_writer_mark,
};
pub(crate) use structure::virtual_mappings::StoredMapping;

/// A place in a file, counted from its superblock. That of an object's header is also the value of
/// a classic reference to the object.
pub(crate) type Address = u64;
