//! The only code that calls libhdf5: bytes and run-time types go in and out.
//!
//! The `-sys` bindings are used throughout, because the safe ones discard the errors of a close,
//! convert numbers silently and trust the bytes of a file.

mod access;
mod attribute;
mod cells;
mod chunks;
mod codec;
pub(crate) mod copy;
mod data;
mod dataset;
mod datatype;
mod elsewhere;
mod ffi;
mod file;
mod handle;
mod image;
pub(crate) mod memory;
mod object;
mod plugin;
pub(crate) mod raw;
mod region;
mod room;
mod space;
mod virtuals;
mod writer;

pub use access::ExternalFiles;
pub(crate) use access::{Access, Limits, Progress};
pub(crate) use cells::{Cells, Strings};
pub use codec::Compression;
pub(crate) use data::Data;
pub(crate) use dataset::Dataset;
pub(crate) use datatype::{Datatype, Padding, Type};
pub(crate) use file::{File, Mode};
pub(crate) use image::Image;
pub(crate) use object::{Address, Kind, Link, Object};
pub use region::Region;
#[cfg(feature = "shogun")]
pub(crate) use region::unravel;
pub(crate) use space::Extent;
pub(crate) use writer::{Storage, Writer};

/// The highest rank that HDF5 allows.
pub(crate) const MAX_RANK: usize = 32;
