//! Reading DGL's files: their headers, their tables, and where the graphs are in them.

use std::path::Path;

use super::decoder::{Decoder, at_offset, damage};
use super::wire::{self, WORD_BYTES};
use super::{GraphFile, HeteroGraph, Tensors, decode_graph};
use crate::base::error::{Error, Result, bail, error};

/// Reads all the graphs and labels in a file of `dgl.save_graphs`.
///
/// # Errors
///
/// - [`Io`](crate::ErrorKind::Io) if the file cannot be read.
/// - [`Malformed`](crate::ErrorKind::Malformed), with the offset, if it is damaged or a graph in it
///   breaks the rules of [`HeteroGraph::new`].
/// - [`Mismatch`](crate::ErrorKind::Mismatch) if it is a file of tensors.
/// - [`Version`](crate::ErrorKind::Version) if its format is not version 2.
/// - [`Unsupported`](crate::ErrorKind::Unsupported) for a tensor of an unknown element type.
pub fn read(path: impl AsRef<Path>) -> Result<GraphFile> {
    decode_file(path.as_ref(), all_graphs)
}

/// Reads one graph of such a file, counting from 0. It reads neither the others nor the labels.
///
/// # Errors
///
/// As [`read`], and [`Range`](crate::ErrorKind::Range) if there is no such graph.
pub fn read_graph(path: impl AsRef<Path>, index: usize) -> Result<HeteroGraph> {
    decode_file(path.as_ref(), |decoder| one_graph(decoder, index as u64))
}

/// Reads a file of `dgl.data.utils.save_tensors`.
///
/// # Errors
///
/// As [`read`], but here it is a file of graphs that is a [`Mismatch`](crate::ErrorKind::Mismatch).
pub fn read_tensors(path: impl AsRef<Path>) -> Result<Tensors> {
    decode_file(path.as_ref(), tensor_file)
}

fn decode_file<T>(path: &Path, decode: impl FnOnce(&mut Decoder) -> Result<T>) -> Result<T> {
    let mut decoder = Decoder::open(path).map_err(|error| error.in_file(path))?;
    decode(&mut decoder).map_err(|error| error.in_file(path))
}

fn all_graphs(decoder: &mut Decoder) -> Result<GraphFile> {
    let len = header(decoder)?;
    let declared_start = decoder.word("the offset of the first graph")?;
    let labels = decoder.tensors().map_err(|error| error.within("labels"))?;
    let start = decoder.offset();
    if start != declared_start {
        let cause = format!("the first graph is said to be at {declared_start}, and is at {start}");
        return Err(damage(wire::HEADER_BYTES, cause));
    }

    let mut graphs = Vec::new();
    let mut offsets = Vec::new();
    for index in 0..len {
        offsets.push(decoder.offset());
        graphs.push(numbered_graph(decoder, index)?);
    }

    expect_table_start(decoder, len)?;
    for offset in offsets {
        decoder.expect_word(offset, "the offset of a graph")?;
    }
    decoder.expect_word(wire::table_bytes(len), "the size of the table of graphs")?;
    decoder.expect_end()?;
    Ok(GraphFile { graphs, labels })
}

fn one_graph(decoder: &mut Decoder, index: u64) -> Result<HeteroGraph> {
    let len = header(decoder)?;
    if index >= len {
        bail!(Range, "there is no graph {index} in a file of {len}");
    }

    // The table ends the file, and has its own size before and after it.
    let framed_table_bytes = wire::table_bytes(len) + 2 * WORD_BYTES;
    decoder.expect_room(framed_table_bytes, 1, "the table of graphs")?;
    let table_start = decoder.file_len() - framed_table_bytes;
    decoder.seek(table_start)?;
    expect_table_start(decoder, len)?;

    let table_entry = decoder.offset() + WORD_BYTES * index;
    decoder.seek(table_entry)?;
    let start = decoder.word("the offset of a graph")?;
    let declared_end = if index + 1 < len {
        decoder.word("the offset of a graph")?
    } else {
        table_start
    };
    if !(wire::HEADER_BYTES..table_start).contains(&start) {
        let cause = format!("graph {index} is said to be at {start}, where none can be");
        return Err(damage(table_entry, cause));
    }

    decoder.seek(start)?;
    let graph = numbered_graph(decoder, index)?;
    let end = decoder.offset();
    if end != declared_end {
        let cause = format!("graph {index} is said to end at {declared_end}, and ends at {end}");
        return Err(damage(table_entry, cause));
    }
    Ok(graph)
}

fn numbered_graph(decoder: &mut Decoder, index: u64) -> Result<HeteroGraph> {
    decode_graph::graph(decoder).map_err(|error| error.within(index).within("graphs"))
}

fn tensor_file(decoder: &mut Decoder) -> Result<Tensors> {
    expect_file_magic(decoder, wire::TENSOR_FILE)?;
    let start = decoder.offset();
    let declared_len = decoder.word("the number of tensors")?;
    let tensors = decoder.tensors()?;
    let len = tensors.len() as u64;
    if len != declared_len {
        let cause = format!("the file is said to have {declared_len} tensors, and has {len}");
        return Err(damage(start, cause));
    }
    decoder.expect_end()?;
    Ok(tensors)
}

/// Reads the header of a file of graphs, and returns their number.
fn header(decoder: &mut Decoder) -> Result<u64> {
    expect_file_magic(decoder, wire::GRAPH_FILE)?;
    let start = decoder.offset();
    let version = decoder.word("a version")?;
    if version != wire::VERSION {
        let error = error!(
            Version,
            "the file has version {version} of DGL's format, and only 2 can be read"
        );
        return Err(at_offset(start, error));
    }
    decoder.expect_word(wire::HETEROGENEOUS, "the kind of graph")?;
    let len = decoder.word("the number of graphs")?;
    decoder.expect_room(len, WORD_BYTES, "the graphs")?;
    // DGL leaves uninitialised memory in the rest of the header.
    decoder.seek(wire::HEADER_BYTES)?;
    Ok(len)
}

fn expect_file_magic(decoder: &mut Decoder, wanted: u64) -> Result<()> {
    let found = decoder.word("a magic number")?;
    if found == wanted {
        return Ok(());
    }
    let wanted = describe_file(wanted);
    if matches!(found, wire::GRAPH_FILE | wire::TENSOR_FILE) {
        return Err(at_offset(0, Error::mismatch(wanted, describe_file(found))));
    }
    Err(damage(
        0,
        format!("expected {wanted}, found the magic number {found:#X}"),
    ))
}

fn describe_file(magic: u64) -> &'static str {
    match magic {
        wire::GRAPH_FILE => "a DGL file of graphs",
        _ => "a DGL file of tensors",
    }
}

fn expect_table_start(decoder: &mut Decoder, len: u64) -> Result<()> {
    decoder.expect_word(wire::table_bytes(len), "the size of the table of graphs")?;
    decoder.expect_word(len, "the number of graphs")
}
