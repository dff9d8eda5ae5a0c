//! Writing one graph. `decode_graph` is the mirror of this file, and describes the layout.

use super::edges::{Dimensions, Edge, id_array};
use super::encoder::Encoder;
use super::graph::Schema;
use super::{Compressed, Coo, HeteroGraph, NodeType, Relation, Tensors, wire};
use crate::base::error::Result;

pub(super) fn graph(encoder: &mut Encoder<'_>, graph: &HeteroGraph) -> Result<()> {
    let node_types = graph.node_types();
    let relations = graph.relations();
    let graph_schema = graph.schema()?;
    encoder.word(wire::GRAPH)?;
    schema(encoder, &graph_schema)?;

    let with_ends = relations.iter().zip(graph_schema.relations);
    encoder.list(with_ends, "relations", |encoder, (edges, ends)| {
        relation(encoder, edges, ends, node_types)
    })?;
    encoder.list(node_types, "node_types", |encoder, nodes| {
        encoder.size(nodes.count)
    })?;
    encoder.list(node_types, "node_types", |encoder, nodes| {
        data(encoder, &nodes.data)
    })?;
    encoder.list(relations, "relations", |encoder, edges| {
        data(encoder, &edges.data)
    })?;
    encoder.list(node_types, "node_types", |encoder, nodes| {
        encoder.name(&nodes.name)
    })?;
    encoder.list(relations, "relations", |encoder, edges| {
        encoder.name(&edges.name)
    })
}

fn data(encoder: &mut Encoder<'_>, tensors: &Tensors) -> Result<()> {
    encoder
        .tensors(tensors)
        .map_err(|error| error.within("data"))
}

/// Writes a schema as a CSR matrix, whose edge ids are the numbers of the relations.
fn schema(encoder: &mut Encoder<'_>, schema: &Schema) -> Result<()> {
    let ends = &schema.relations;
    let mut by_source: Vec<usize> = (0..ends.len()).collect();
    by_source.sort_by_key(|&relation| ends[relation].source);

    let mut row_starts = Vec::new();
    for row in 0..=schema.node_type_count {
        row_starts.push(by_source.partition_point(|&relation| ends[relation].source < row));
    }
    let destinations = by_source.iter().map(|&relation| ends[relation].destination);
    let mut matrix = Compressed::new(id_array(row_starts), id_array(destinations));
    matrix.edge_ids = Some(id_array(by_source));

    let dimensions = Dimensions {
        rows: schema.node_type_count,
        cols: schema.node_type_count,
    };
    encoder.word(wire::SCHEMA)?;
    compressed(encoder, &matrix, dimensions)
}

fn relation(
    encoder: &mut Encoder<'_>,
    relation: &Relation,
    ends: Edge,
    node_types: &[NodeType],
) -> Result<()> {
    encoder.word(wire::RELATION)?;
    encoder.word(wire::formats_to_word(&relation.stored_formats()))?;
    encoder.word(wire::formats_to_word(&relation.allowed_formats))?;

    // Each matrix has a schema of its own, of this relation alone.
    let node_type_count = if ends.source == ends.destination {
        1
    } else {
        2
    };
    let own_schema = Schema {
        node_type_count,
        relations: vec![Edge {
            source: 0,
            destination: node_type_count - 1,
        }],
    };

    let dimensions = Dimensions::between(ends, node_types);
    if let Some(matrix) = &relation.coo {
        schema(encoder, &own_schema)?;
        coo(encoder, matrix, dimensions)?;
    }
    if let Some(matrix) = &relation.csr {
        schema(encoder, &own_schema)?;
        compressed(encoder, matrix, dimensions)?;
    }
    if let Some(matrix) = &relation.csc {
        schema(encoder, &own_schema)?;
        compressed(encoder, matrix, dimensions.transposed())?;
    }
    Ok(())
}

fn coo(encoder: &mut Encoder<'_>, matrix: &Coo, dimensions: Dimensions) -> Result<()> {
    // DGL saves its own entries in the order of their ids, so that is the form it is sure to read.
    let matrix = matrix.without_edge_ids(dimensions)?;
    matrix_start(encoder, wire::COO, dimensions)?;
    encoder.tensor(&matrix.sources)?;
    encoder.tensor(&matrix.destinations)?;
    no_edge_ids(encoder)?;
    encoder.bool(matrix.sources_sorted)?;
    encoder.bool(matrix.destinations_sorted)
}

fn compressed(
    encoder: &mut Encoder<'_>,
    matrix: &Compressed,
    dimensions: Dimensions,
) -> Result<()> {
    matrix_start(encoder, wire::CSR, dimensions)?;
    encoder.tensor(&matrix.indptr)?;
    encoder.tensor(&matrix.indices)?;
    match &matrix.edge_ids {
        Some(edge_ids) => encoder.tensor(edge_ids)?,
        None => no_edge_ids(encoder)?,
    }
    encoder.bool(matrix.sorted)
}

fn matrix_start(encoder: &mut Encoder<'_>, magic: u64, dimensions: Dimensions) -> Result<()> {
    encoder.word(magic)?;
    encoder.size(dimensions.cols)?;
    encoder.size(dimensions.rows)
}

/// An empty array says that each entry's id is its position.
fn no_edge_ids(encoder: &mut Encoder<'_>) -> Result<()> {
    encoder.tensor(&id_array([]))
}
