//! Creating groups, attributes and datasets.

mod attribute;
mod builder;
pub(super) mod chunking;
mod compressor;
mod data;
pub(super) mod dataset;
mod padding;
mod spare_link;
mod writer;

pub(super) use attribute::AttributeCopy;
pub(crate) use builder::Builder;
pub(super) use compressor::BATCH_BYTES;
pub(crate) use data::Data;
pub(crate) use dataset::DatasetOptions;
pub(crate) use writer::DatasetWriter;
pub(super) use writer::write_range;
