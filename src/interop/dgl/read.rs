//! Reading DGL's files.

use std::path::Path;

use super::edges::Pair;
use super::input::{Input, at, damage};
use super::{Compressed, Coo, Format, GraphFile, HeteroGraph, NodeType, Relation, Tensors, wire};
use crate::error::{Error, Result, bail, error};
use crate::{ElementType, Tensor};

/// Reads all the graphs and labels in a file of `dgl.save_graphs`.
pub fn read(path: impl AsRef<Path>) -> Result<GraphFile> {
    with_file(path.as_ref(), |input| {
        let len = header(input)?;
        let first = input.u64("the offset of the first graph")?;
        let labels = input.tensors().map_err(|error| error.within("labels"))?;
        if first != input.offset() {
            let cause = format_args!("the first graph is said to be at {first}, and is at {}", input.offset());
            return Err(damage(wire::HEADER_BYTES, cause));
        }
        let (mut graphs, mut offsets) = (Vec::new(), Vec::new());
        for index in 0..len {
            offsets.push(input.offset());
            graphs.push(graph(input).map_err(|error| error.within(index).within("graphs"))?);
        }
        table_start(input, len)?;
        offsets.into_iter().try_for_each(|offset| input.expect(offset, "the offset of a graph"))?;
        input.expect(wire::table_bytes(len), "the size of the table of graphs")?;
        input.end().map(|()| GraphFile { graphs, labels })
    })
}

/// Reads one graph of such a file, counting from 0, and neither the others nor the labels.
pub fn read_graph(path: impl AsRef<Path>, index: usize) -> Result<HeteroGraph> {
    with_file(path.as_ref(), |input| {
        let (len, index) = (header(input)?, index as u64);
        if index >= len {
            bail!(Range, "there is no graph {index} in a file of {len}");
        }
        input.afford(len + 3, 8, "the table of graphs")?;
        let table = input.offset() + input.remaining() - wire::table_bytes(len) - 16;
        input.seek(table)?;
        table_start(input, len)?;
        let entry = input.offset() + 8 * index;
        input.seek(entry)?;
        let start = input.u64("the offset of a graph")?;
        let end = if index + 1 < len { input.u64("the offset of a graph")? } else { table };
        if !(wire::HEADER_BYTES..table).contains(&start) {
            return Err(damage(entry, format_args!("graph {index} is said to be at {start}, where none can be")));
        }
        input.seek(start)?;
        let graph = graph(input).map_err(|error| error.within(index).within("graphs"))?;
        if input.offset() != end {
            let cause = format_args!("graph {index} is said to end at {end}, and ends at {}", input.offset());
            return Err(damage(entry, cause));
        }
        Ok(graph)
    })
}

/// Reads a file of `dgl.data.utils.save_tensors`.
pub fn read_tensors(path: impl AsRef<Path>) -> Result<Tensors> {
    with_file(path.as_ref(), |input| {
        magic(input, wire::TENSOR_FILE)?;
        let (len, tensors) = (input.u64("the number of tensors")?, input.tensors()?);
        if len != tensors.len() as u64 {
            return Err(damage(8, format_args!("the file is said to have {len} tensors, and has {}", tensors.len())));
        }
        input.end().map(|()| tensors)
    })
}

fn with_file<T>(path: &Path, read: impl FnOnce(&mut Input) -> Result<T>) -> Result<T> {
    Input::open(path).and_then(|mut input| read(&mut input)).map_err(|error| error.in_file(path))
}

fn magic(input: &mut Input, wanted: u64) -> Result<()> {
    let name = |magic| if magic == wire::GRAPH_FILE { "a DGL file of graphs" } else { "a DGL file of tensors" };
    match input.u64("a magic number")? {
        found if found == wanted => Ok(()),
        found @ (wire::GRAPH_FILE | wire::TENSOR_FILE) => Err(at(0, Error::mismatch(name(wanted), name(found)))),
        found => Err(damage(0, format_args!("expected {}, found the magic number {found:#X}", name(wanted)))),
    }
}

/// Returns the number of graphs.
fn header(input: &mut Input) -> Result<u64> {
    magic(input, wire::GRAPH_FILE)?;
    let version = input.u64("a version")?;
    if version != wire::VERSION {
        return Err(at(8, error!(Version, "the file has version {version} of DGL's format, and only 2 can be read")));
    }
    input.expect(wire::HETEROGENEOUS, "the kind of graph")?;
    let len = input.u64("the number of graphs")?;
    input.afford(len, 8, "the graphs")?;
    // DGL leaves uninitialised memory in the rest of the header.
    input.seek(wire::HEADER_BYTES).map(|()| len)
}

fn table_start(input: &mut Input, len: u64) -> Result<()> {
    input.expect(wire::table_bytes(len), "the size of the table of graphs")?;
    input.expect(len, "the number of graphs")
}

/// A list whose length is known from the schema, and so is bounded by bytes that were read.
fn list<T>(input: &mut Input, len: usize, of: &str, item: impl Fn(&mut Input) -> Result<T>) -> Result<Vec<T>> {
    input.expect(len as u64, "the length that the schema gives").map_err(|error| error.within(of))?;
    (0..len).map(|index| item(input).map_err(|error| error.within(index).within(of))).collect()
}

fn graph(input: &mut Input) -> Result<HeteroGraph> {
    let start = input.offset();
    input.expect(wire::GRAPH, "a graph's magic number")?;
    let (types, schema) = type_graph(input)?;
    let stored = list(input, schema.len(), "relations", relation)?;
    let counts = list(input, types, "node_types", |input| input.size("a number of nodes"))?;
    let node_data = list(input, types, "node_types", |input| input.tensors().map_err(|error| error.within("data")))?;
    let edge_data =
        list(input, schema.len(), "relations", |input| input.tensors().map_err(|error| error.within("data")))?;
    let type_names = list(input, types, "node_types", Input::name)?;
    let names = list(input, schema.len(), "relations", Input::name)?;

    // Each relation gets a copy of two names, which a small file could make enormous.
    let copied: u128 = schema.iter().map(|&(from, to)| (type_names[from].len() + type_names[to].len()) as u128).sum();
    if copied > u128::from(input.offset() - start) * 16 {
        return Err(at(start, error!(Limit, "the relations repeat {copied} bytes of names of node types")));
    }
    let mut relations = Vec::new();
    for ((Stored { relation, shapes }, (from, to)), (name, data)) in
        stored.into_iter().zip(schema).zip(names.into_iter().zip(edge_data))
    {
        let wanted = (counts[from], counts[to]);
        if let Some((offset, found)) = shapes.into_iter().find(|(_, shape)| *shape != wanted) {
            let cause = format_args!("expected a matrix that joins {wanted:?} nodes, found one for {found:?}");
            return Err(damage(offset, cause).within(relations.len()).within("relations"));
        }
        let (source_type, destination_type) = (type_names[from].clone(), type_names[to].clone());
        relations.push(Relation { source_type, name, destination_type, data, ..relation });
    }
    let node_types = type_names.into_iter().zip(counts).zip(node_data);
    let node_types = node_types.map(|((name, count), data)| NodeType { name, count, data }).collect();
    HeteroGraph::new(node_types, relations)
        .map_err(|error| damage(start, format_args!("the graph is not valid: {}", error.cause())).within(error.path()))
}

/// The number of node types, and the two that each relation joins.
fn type_graph(input: &mut Input) -> Result<(usize, Vec<Pair>)> {
    let start = input.offset();
    input.expect(wire::TYPE_GRAPH, "a schema's magic number")?;
    let (matrix, (rows, cols)) = compressed(input)?;
    if rows != cols {
        return Err(damage(start, format_args!("expected a square schema, found {rows} x {cols}")));
    }
    let pairs = matrix.pairs_in(ElementType::I64, (rows, cols));
    Ok((rows, pairs.map_err(|error| damage(start, format_args!("the schema is not valid: {error}")))?))
}

/// A relation before its names and tensors are known.
struct Stored {
    relation: Relation,
    /// Where each matrix is, and how many sources and destinations it claims.
    shapes: Vec<(u64, Pair)>,
}

fn relation(input: &mut Input) -> Result<Stored> {
    input.expect(wire::RELATION, "a relation's magic number")?;
    let (stored, allowed_formats) = (formats(input, false)?, formats(input, true)?);
    let (mut relation, mut shapes) = (Relation { allowed_formats, ..Relation::without_edges("", "", "") }, Vec::new());
    for format in stored {
        // It repeats what the graph's schema says.
        type_graph(input)?;
        let start = input.offset();
        let shape = match format {
            Format::Coo => {
                let (matrix, shape) = coo(input)?;
                relation.coo = Some(matrix);
                shape
            }
            Format::Csr => {
                let (matrix, shape) = compressed(input)?;
                relation.csr = Some(matrix);
                shape
            }
            Format::Csc => {
                let (matrix, (rows, cols)) = compressed(input)?;
                relation.csc = Some(matrix);
                (cols, rows)
            }
        };
        shapes.push((start, shape));
    }
    Ok(Stored { relation, shapes })
}

fn formats(input: &mut Input, zero_is_all: bool) -> Result<Vec<Format>> {
    let (start, word) = (input.offset(), input.u64("a set of formats")?);
    match (word, word ^ wire::IS_MASK) {
        (_, mask @ 1..=7) => Ok(wire::FORMATS.into_iter().filter(|&format| mask & wire::bit(format) != 0).collect()),
        (0, _) if zero_is_all => Ok(wire::FORMATS.into()),
        (1..=3, _) => Ok(vec![wire::FORMATS[word as usize - 1]]),
        _ => Err(damage(start, format_args!("expected a set of formats, found {word:#X}"))),
    }
}

/// What both kinds of matrix start with: a shape, two arrays, and any edge ids.
fn matrix(input: &mut Input, magic: u64) -> Result<(Pair, Tensor, Tensor, Option<Tensor>)> {
    input.expect(magic, "a matrix's magic number")?;
    let (cols, rows) = (input.size("a number of columns")?, input.size("a number of rows")?);
    let (first, mut second, edge_ids) = (input.tensor()?, input.tensor()?, input.tensor()?);
    // DGL gives an empty array the type i64 whatever the graph's, except for the first.
    if second.shape() == [0] {
        second = Tensor::from_bytes(first.element_type(), [0], &[])?;
    }
    Ok(((rows, cols), first, second, Some(edge_ids).filter(|ids| ids.shape() != [0])))
}

fn coo(input: &mut Input) -> Result<(Coo, Pair)> {
    let (shape, sources, destinations, edge_ids) = matrix(input, wire::COO)?;
    let (sources_sorted, destinations_sorted) = (input.bool()?, input.bool()?);
    Ok((Coo { sources, destinations, edge_ids, sources_sorted, destinations_sorted }, shape))
}

fn compressed(input: &mut Input) -> Result<(Compressed, Pair)> {
    let (shape, indptr, indices, edge_ids) = matrix(input, wire::CSR)?;
    Ok((Compressed { indptr, indices, edge_ids, sorted: input.bool()? }, shape))
}
