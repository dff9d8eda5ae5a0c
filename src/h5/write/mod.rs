//! Creating groups, attributes and datasets.

mod attribute;
mod builder;
pub(super) mod chunking;
mod compressor;
mod data;
pub(super) mod dataset;
mod padding;
pub(super) mod preallocate;
mod writer;

pub(super) use attribute::AttributeCopy;
pub(crate) use builder::Builder;
pub(super) use compressor::BATCH_BYTES;
pub(crate) use data::Data;
pub(super) use data::HEAP_ENTRY_BYTES;
pub(crate) use dataset::DatasetOptions;

pub(super) use preallocate::{Growth, Preallocation};
pub(crate) use writer::DatasetWriter;
pub(super) use writer::write_range;
