//! Writing DGL's files: their headers, their tables, and where the graphs go in them.

use std::path::Path;

use super::encoder::Encoder;
use super::wire::{self, WORD_BYTES};
use super::{GraphFile, Tensors, encode_graph};
use crate::base::error::Result;
use crate::interop::output::Output;
use crate::interop::settings::refuse_compression_and_seal;
use crate::options::Options;

/// Writes a file for `dgl.load_graphs`, which replaces any at `path` only once it is whole.
///
/// A [`Coo`](super::Coo) with `edge_ids` is written in the order of those ids.
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) for a tensor that DGL would not give back: one of
/// rank 0, or of a type that DGL lacks, such as `bool`. [`Io`](crate::ErrorKind::Io) if the file
/// cannot be written.
pub fn write(path: impl AsRef<Path>, file: &GraphFile) -> Result<()> {
    write_with(path, file, &Options::new())
}

/// The same as [`write()`], with the `sync` and `progress` of the options.
///
/// # Errors
///
/// As [`write()`]. It is also [`Unsupported`](crate::ErrorKind::Unsupported) for the options to ask
/// for compression or a seal, and the progress callback can have it
/// [`Cancelled`](crate::ErrorKind::Cancelled).
pub fn write_with(path: impl AsRef<Path>, file: &GraphFile, options: &Options) -> Result<()> {
    let path = path.as_ref();
    let written = encode_file(path, options, |encoder| graph_file(encoder, file));
    written.map_err(|error| error.in_file(path))
}

/// Writes a file for `dgl.data.utils.load_tensors`, which replaces any at `path` only once it is
/// whole.
///
/// # Errors
///
/// As [`write()`].
pub fn write_tensors(path: impl AsRef<Path>, tensors: &Tensors) -> Result<()> {
    write_tensors_with(path, tensors, &Options::new())
}

/// The same as [`write_tensors`], with the `sync` and `progress` of the options.
///
/// # Errors
///
/// As [`write_with`].
pub fn write_tensors_with(
    path: impl AsRef<Path>,
    tensors: &Tensors,
    options: &Options,
) -> Result<()> {
    let path = path.as_ref();
    let written = encode_file(path, options, |encoder| tensor_file(encoder, tensors));
    written.map_err(|error| error.in_file(path))
}

fn encode_file(
    path: &Path,
    options: &Options,
    encode: impl Fn(&mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    refuse_compression_and_seal(options, "DGL")?;
    let mut output = Output::create(path, options)?;
    output.expect_size(|| Encoder::measure(&encode))?;
    encode(&mut Encoder::Writing(&mut output))?;
    output.commit()
}

fn graph_file(encoder: &mut Encoder<'_>, file: &GraphFile) -> Result<()> {
    let len = file.graphs.len() as u64;
    encoder.word(wire::GRAPH_FILE)?;
    encoder.word(wire::VERSION)?;
    encoder.word(wire::HETEROGENEOUS)?;
    encoder.word(len)?;
    let padding = wire::HEADER_BYTES - encoder.offset();
    encoder.bytes(&vec![0; padding as usize])?;

    // The offset of the first graph comes before the labels, and points past them.
    let label_bytes = Encoder::measure(|encoder| labels(encoder, file))?;
    encoder.word(wire::HEADER_BYTES + WORD_BYTES + label_bytes)?;
    labels(encoder, file)?;

    let mut offsets = Vec::new();
    for (index, graph) in file.graphs.iter().enumerate() {
        offsets.push(encoder.offset());
        encode_graph::graph(encoder, graph)
            .map_err(|error| error.within(index).within("graphs"))?;
    }

    encoder.word(wire::table_bytes(len))?;
    encoder.word(len)?;
    for offset in offsets {
        encoder.word(offset)?;
    }
    encoder.word(wire::table_bytes(len))
}

fn labels(encoder: &mut Encoder<'_>, file: &GraphFile) -> Result<()> {
    encoder
        .tensors(&file.labels)
        .map_err(|error| error.within("labels"))
}

fn tensor_file(encoder: &mut Encoder<'_>, tensors: &Tensors) -> Result<()> {
    encoder.word(wire::TENSOR_FILE)?;
    encoder.size(tensors.len())?;
    encoder.tensors(tensors)
}
