//! A graph with types of nodes and of edges, and the rules that make it valid.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::edges::{Compressed, Coo, Format, Pair};
use super::wire::FORMATS;
use crate::error::{Error, Result, bail, error};
use crate::{ElementType, Tensor};

/// Tensors by name.
pub type Tensors = BTreeMap<String, Tensor>;

/// Everything in a file of `dgl.save_graphs`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphFile {
    /// The graphs, which need not share a schema or an id type.
    pub graphs: Vec<HeteroGraph>,
    /// Tensors of the file as a whole; by custom each has a row for every graph.
    pub labels: Tensors,
}

impl GraphFile {
    /// These graphs, with no labels.
    pub fn new(graphs: Vec<HeteroGraph>) -> Self {
        Self { graphs, labels: Tensors::new() }
    }
}

/// A graph with types of nodes and of edges. It is always valid: see [`HeteroGraph::new`].
///
/// DGL's homogeneous graph has one node type, `_N`, and one relation, `_E`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct HeteroGraph {
    node_types: Vec<NodeType>,
    relations: Vec<Relation>,
}

#[derive(Deserialize)]
#[serde(rename = "HeteroGraph", expecting = "a graph")]
struct Unchecked {
    node_types: Vec<NodeType>,
    relations: Vec<Relation>,
}

impl TryFrom<Unchecked> for HeteroGraph {
    type Error = Error;

    fn try_from(Unchecked { node_types, relations }: Unchecked) -> Result<Self> {
        Self::new(node_types, relations)
    }
}

/// The nodes of one type, numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeType {
    /// Its name, unique in the graph.
    pub name: String,
    /// The number of nodes.
    pub count: usize,
    /// Tensors with a row for each node.
    pub data: Tensors,
}

impl NodeType {
    /// Nodes with no tensors.
    pub fn new(name: impl Into<String>, count: usize) -> Self {
        Self { name: name.into(), count, data: Tensors::new() }
    }
}

/// The edges of one type, numbered from 0 and held in one or more formats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relation {
    /// The name of the node type that its edges start at.
    pub source_type: String,
    /// Its name, which relations between other node types may share.
    pub name: String,
    /// The name of the node type that its edges end at.
    pub destination_type: String,
    /// The edges as two lists.
    pub coo: Option<Coo>,
    /// The edges by source.
    pub csr: Option<Compressed>,
    /// The edges by destination.
    pub csc: Option<Compressed>,
    /// The formats that DGL may use in memory; normally all.
    pub allowed_formats: Vec<Format>,
    /// Tensors with a row for each edge, in the order of the edge ids.
    pub data: Tensors,
}

impl Relation {
    pub(super) fn without_edges(source_type: &str, name: &str, destination_type: &str) -> Self {
        Self {
            source_type: source_type.into(),
            name: name.into(),
            destination_type: destination_type.into(),
            coo: None,
            csr: None,
            csc: None,
            allowed_formats: FORMATS.into(),
            data: Tensors::new(),
        }
    }

    /// A relation of edges in two lists, with no tensors.
    pub fn from_coo(source_type: &str, name: &str, destination_type: &str, edges: Coo) -> Self {
        Self { coo: Some(edges), ..Self::without_edges(source_type, name, destination_type) }
    }

    /// A relation of edges grouped by source, with no tensors.
    pub fn from_csr(source_type: &str, name: &str, destination_type: &str, edges: Compressed) -> Self {
        Self { csr: Some(edges), ..Self::without_edges(source_type, name, destination_type) }
    }

    /// A relation of edges grouped by destination, with no tensors.
    pub fn from_csc(source_type: &str, name: &str, destination_type: &str, edges: Compressed) -> Self {
        Self { csc: Some(edges), ..Self::without_edges(source_type, name, destination_type) }
    }

    /// The source and destination of each edge, in the order of the edge ids, whatever the format.
    ///
    /// It cannot fail on a relation of a [`HeteroGraph`].
    pub fn edges(&self) -> Result<Vec<(usize, usize)>> {
        let ty = self.id_type();
        match (&self.coo, &self.csr, &self.csc) {
            (Some(coo), ..) => coo.pairs(ty, (usize::MAX, usize::MAX)),
            (_, Some(csr), _) => csr.pairs(ty, usize::MAX),
            (.., Some(csc)) => csc.pairs(ty, usize::MAX).map(transposed),
            _ => Err(no_format()),
        }
    }

    fn id_type(&self) -> ElementType {
        let indptr = self.csr.as_ref().or(self.csc.as_ref()).map(|rows| &rows.indptr);
        self.coo.as_ref().map(|coo| &coo.sources).or(indptr).map_or(ElementType::I64, Tensor::element_type)
    }

    fn check(&self, ty: ElementType, (sources, destinations): Pair) -> Result<()> {
        if self.allowed_formats.is_empty() {
            bail!(Invalid, "a relation must allow at least one format");
        }
        let mut first: Option<(&str, Vec<Pair>)> = None;
        let mut compare = |name, pairs: Option<Result<Vec<Pair>>>| {
            match (pairs.transpose().map_err(|error| error.within(name))?, &first) {
                (Some(pairs), None) => first = Some((name, pairs)),
                (Some(pairs), Some((other, known))) if pairs != *known => {
                    bail!(Invalid, "`{other}` and `{name}` hold different edges")
                }
                _ => {}
            }
            Ok(())
        };
        compare("coo", self.coo.as_ref().map(|coo| coo.pairs(ty, (sources, destinations))))?;
        compare("csr", self.csr.as_ref().map(|csr| csr.pairs_in(ty, (sources, destinations))))?;
        compare("csc", self.csc.as_ref().map(|csc| csc.pairs_in(ty, (destinations, sources)).map(transposed)))?;
        check_rows(&self.data, first.ok_or_else(no_format)?.1.len(), ty, "edges")
    }
}

impl HeteroGraph {
    /// A graph of these parts, whose order gives the types their numbers in DGL. It fails unless:
    ///
    /// - there is a relation, and each joins node types that exist;
    /// - node types have distinct names, and relations distinct (source, name, destination);
    /// - all ids are `i32` or all are `i64`, and each names a node that exists;
    /// - a relation's edge ids number its edges from 0, its formats hold the same edges, and its
    ///   promises of sorting are true;
    /// - every tensor has a row for each node or edge.
    pub fn new(node_types: Vec<NodeType>, relations: Vec<Relation>) -> Result<Self> {
        if relations.is_empty() {
            bail!(Invalid, "a graph needs at least one relation, which may have no edges");
        }
        let graph = Self { node_types, relations };
        let (ty, mut keys) = (graph.id_type(), BTreeSet::new());
        for (index, nodes) in graph.node_types.iter().enumerate() {
            check_rows(&nodes.data, nodes.count, ty, "nodes")
                .map_err(|error| error.within(index).within("node_types"))?;
        }
        for (index, (relation, (from, to))) in graph.relations.iter().zip(graph.schema()?).enumerate() {
            let Relation { source_type, name, destination_type, .. } = relation;
            if !keys.insert((from, name, to)) {
                bail!(Invalid, "two relations are (`{source_type}`, `{name}`, `{destination_type}`)");
            }
            relation
                .check(ty, (graph.node_types[from].count, graph.node_types[to].count))
                .map_err(|error| error.within(index).within("relations"))?;
        }
        Ok(graph)
    }

    /// Its node types.
    pub fn node_types(&self) -> &[NodeType] {
        &self.node_types
    }

    /// Its relations.
    pub fn relations(&self) -> &[Relation] {
        &self.relations
    }

    /// The type of all its ids: `i32` or `i64`.
    pub fn id_type(&self) -> ElementType {
        self.relations[0].id_type()
    }

    /// Its parts, to change and give to [`HeteroGraph::new`] again.
    pub fn into_parts(self) -> (Vec<NodeType>, Vec<Relation>) {
        (self.node_types, self.relations)
    }

    /// For each relation, the numbers of the node types at its ends.
    pub(super) fn schema(&self) -> Result<Vec<Pair>> {
        let mut numbers = BTreeMap::new();
        for (number, NodeType { name, .. }) in self.node_types.iter().enumerate() {
            if numbers.insert(name, number).is_some() {
                bail!(Invalid, "two node types are named `{name}`");
            }
        }
        let number = |index: usize, name: &String| {
            let missing = || error!(NotFound, "there is no node type `{name}`").within(index).within("relations");
            numbers.get(name).copied().ok_or_else(missing)
        };
        let ends = |(index, relation): (usize, &Relation)| {
            Ok((number(index, &relation.source_type)?, number(index, &relation.destination_type)?))
        };
        self.relations.iter().enumerate().map(ends).collect()
    }
}

/// Checks that `count` nodes or edges can be numbered, and that each has a row in every tensor.
fn check_rows(data: &Tensors, count: usize, ty: ElementType, what: &str) -> Result<()> {
    if count > if ty == ElementType::I32 { i32::MAX as usize } else { i64::MAX as usize } {
        bail!(Range, "{count} {what} are too many for ids of {ty}");
    }
    match data.iter().find(|(_, tensor)| tensor.shape().first() != Some(&count)) {
        Some((name, tensor)) => {
            bail!(Invalid, "the tensor `{name}` has shape {:?}, and there are {count} {what}", tensor.shape())
        }
        None => Ok(()),
    }
}

fn transposed(pairs: Vec<Pair>) -> Vec<Pair> {
    pairs.into_iter().map(|(row, col)| (col, row)).collect()
}

fn no_format() -> Error {
    error!(Invalid, "a relation needs its edges in at least one of `coo`, `csr` and `csc`")
}
