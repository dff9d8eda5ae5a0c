//! Reading one graph. `encode_graph` is the mirror of this file.
//!
//! A graph is stored as its schema and then six lists: the relations' edges, the numbers of nodes,
//! the nodes' tensors, the edges' tensors, the names of the node types, and those of the relations.

use super::decoder::{Decoder, at_offset, damage};
use super::edges::Dimensions;
use super::graph::Schema;
use super::{Compressed, Coo, Format, HeteroGraph, NodeType, Relation, Tensors, wire};
use crate::array::Tensor;
use crate::base::element::ElementType;
use crate::base::error::{Result, error};

/// How many bytes of names the relations may repeat, for each byte of the stored graph.
const MAX_NAME_EXPANSION: u128 = 16;

pub(super) fn graph(decoder: &mut Decoder) -> Result<HeteroGraph> {
    let start = decoder.offset();
    decoder.expect_word(wire::GRAPH, "a graph's magic number")?;
    let schema = schema(decoder)?;
    let type_count = schema.node_type_count;
    let relation_count = schema.relations.len();

    let stored = decoder.list(relation_count, "relations", relation)?;
    let counts = decoder.list(type_count, "node_types", |decoder| {
        decoder.size("a number of nodes")
    })?;
    let node_data = decoder.list(type_count, "node_types", data)?;
    let edge_data = decoder.list(relation_count, "relations", data)?;
    let type_names = decoder.list(type_count, "node_types", Decoder::name)?;
    let relation_names = decoder.list(relation_count, "relations", Decoder::name)?;
    check_name_expansion(&schema, &type_names, decoder.offset() - start)
        .map_err(|error| at_offset(start, error))?;

    let mut node_types = Vec::new();
    for ((name, count), data) in type_names.into_iter().zip(counts).zip(node_data) {
        node_types.push(NodeType { name, count, data });
    }

    let mut relations = Vec::new();
    for ((stored, name), data) in stored.into_iter().zip(relation_names).zip(edge_data) {
        let index = relations.len();
        let ends = schema.relations[index];
        stored
            .check_dimensions(Dimensions::between(ends, &node_types))
            .map_err(|error| error.within(index).within("relations"))?;
        relations.push(Relation {
            source_type: node_types[ends.source].name.clone(),
            name,
            destination_type: node_types[ends.destination].name.clone(),
            data,
            ..stored.relation
        });
    }

    HeteroGraph::new(node_types, relations).map_err(|error| {
        let cause = format!("the graph is not valid: {}", error.message());
        damage(start, cause).within(error.path())
    })
}

/// Each relation gets a copy of two names of node types, which a small file could make enormous.
fn check_name_expansion(schema: &Schema, type_names: &[String], graph_bytes: u64) -> Result<()> {
    let mut copied = 0;
    for ends in &schema.relations {
        copied += type_names[ends.source].len() as u128;
        copied += type_names[ends.destination].len() as u128;
    }
    if copied > u128::from(graph_bytes) * MAX_NAME_EXPANSION {
        return Err(error!(
            Limit,
            "the relations repeat {copied} bytes of names of node types"
        ));
    }
    Ok(())
}

fn data(decoder: &mut Decoder) -> Result<Tensors> {
    decoder.tensors().map_err(|error| error.within("data"))
}

fn schema(decoder: &mut Decoder) -> Result<Schema> {
    let start = decoder.offset();
    decoder.expect_word(wire::SCHEMA, "a schema's magic number")?;
    let (matrix, dimensions) = compressed(decoder)?;
    let Dimensions { rows, cols } = dimensions;
    if rows != cols {
        return Err(damage(
            start,
            format!("expected a square schema, found {rows} x {cols}"),
        ));
    }
    match matrix.checked_edges(ElementType::I64, dimensions) {
        Ok(relations) => Ok(Schema {
            node_type_count: rows,
            relations,
        }),
        Err(error) => Err(damage(start, format!("the schema is not valid: {error}"))),
    }
}

/// A relation before its names and tensors are known.
struct StoredRelation {
    relation: Relation,
    claims: Vec<DimensionClaim>,
}

/// How many sources and destinations the matrix at an offset says that it joins.
struct DimensionClaim {
    offset: u64,
    dimensions: Dimensions,
}

impl StoredRelation {
    fn check_dimensions(&self, wanted: Dimensions) -> Result<()> {
        for claim in &self.claims {
            let found = claim.dimensions;
            if found != wanted {
                let cause =
                    format!("expected a matrix that joins {wanted} nodes, found one for {found}");
                return Err(damage(claim.offset, cause));
            }
        }
        Ok(())
    }
}

fn relation(decoder: &mut Decoder) -> Result<StoredRelation> {
    decoder.expect_word(wire::RELATION, "a relation's magic number")?;
    let stored_formats = formats(decoder, wire::formats_from_word)?;
    let mut relation = Relation::without_edges("", "", "");
    relation.allowed_formats = formats(decoder, |word| match word {
        // Here DGL takes zero for no restriction.
        0 => Some(wire::FORMATS.into()),
        _ => wire::formats_from_word(word),
    })?;

    let mut claims = Vec::new();
    for format in stored_formats {
        // Each matrix has a schema of its own, which only repeats what the graph's says.
        schema(decoder)?;
        let offset = decoder.offset();
        let dimensions = match format {
            Format::Coo => {
                let (matrix, dimensions) = coo(decoder)?;
                relation.coo = Some(matrix);
                dimensions
            }
            Format::Csr => {
                let (matrix, dimensions) = compressed(decoder)?;
                relation.csr = Some(matrix);
                dimensions
            }
            Format::Csc => {
                let (matrix, dimensions) = compressed(decoder)?;
                relation.csc = Some(matrix);
                dimensions.transposed()
            }
        };
        claims.push(DimensionClaim { offset, dimensions });
    }
    Ok(StoredRelation { relation, claims })
}

fn formats(
    decoder: &mut Decoder,
    interpret: fn(u64) -> Option<Vec<Format>>,
) -> Result<Vec<Format>> {
    let start = decoder.offset();
    let word = decoder.word("a set of formats")?;
    interpret(word)
        .ok_or_else(|| damage(start, format!("expected a set of formats, found {word:#X}")))
}

fn coo(decoder: &mut Decoder) -> Result<(Coo, Dimensions)> {
    let matrix = StoredMatrix::read(decoder, wire::COO)?;
    let coo = Coo {
        sources: matrix.first,
        destinations: matrix.second,
        edge_ids: matrix.edge_ids,
        sources_sorted: decoder.bool()?,
        destinations_sorted: decoder.bool()?,
    };
    Ok((coo, matrix.dimensions))
}

fn compressed(decoder: &mut Decoder) -> Result<(Compressed, Dimensions)> {
    let matrix = StoredMatrix::read(decoder, wire::CSR)?;
    let compressed = Compressed {
        indptr: matrix.first,
        indices: matrix.second,
        edge_ids: matrix.edge_ids,
        sorted: decoder.bool()?,
    };
    Ok((compressed, matrix.dimensions))
}

/// What both kinds of matrix start with.
struct StoredMatrix {
    dimensions: Dimensions,
    first: Tensor,
    second: Tensor,
    edge_ids: Option<Tensor>,
}

impl StoredMatrix {
    fn read(decoder: &mut Decoder, magic: u64) -> Result<Self> {
        decoder.expect_word(magic, "a matrix's magic number")?;
        let cols = decoder.size("a number of columns")?;
        let rows = decoder.size("a number of rows")?;
        let first = decoder.tensor()?;
        let mut second = decoder.tensor()?;
        let edge_ids = decoder.tensor()?;

        // DGL gives an empty array the type i64 whatever the graph's, except for the first.
        if second.shape() == [0] {
            second = Tensor::from_bytes(first.element_type(), [0], &[])?;
        }
        let edge_ids = match edge_ids.shape() {
            [0] => None,
            _ => Some(edge_ids),
        };
        Ok(Self {
            dimensions: Dimensions { rows, cols },
            first,
            second,
            edge_ids,
        })
    }
}
