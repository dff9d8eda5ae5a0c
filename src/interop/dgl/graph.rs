//! A graph with types of nodes and of edges, and the rules that make it valid.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Relation;
use super::edges::{Dimensions, Edge};
use crate::array::Tensor;
use crate::base::element::ElementType;
use crate::base::error::{Error, Result, bail, error};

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
        Self {
            graphs,
            labels: Tensors::new(),
        }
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
        Self {
            name: name.into(),
            count,
            data: Tensors::new(),
        }
    }
}

/// A graph with types of nodes and of edges. It is always valid: see [`HeteroGraph::new`].
///
/// DGL's homogeneous graph has one node type, `_N`, and one relation, `_E`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedGraph")]
pub struct HeteroGraph {
    node_types: Vec<NodeType>,
    relations: Vec<Relation>,
}

/// What a load makes first, so that the graph goes through [`HeteroGraph::new`].
#[derive(Deserialize)]
#[serde(rename = "HeteroGraph", expecting = "a graph")]
struct UncheckedGraph {
    node_types: Vec<NodeType>,
    relations: Vec<Relation>,
}

impl TryFrom<UncheckedGraph> for HeteroGraph {
    type Error = Error;

    fn try_from(unchecked: UncheckedGraph) -> Result<Self> {
        Self::new(unchecked.node_types, unchecked.relations)
    }
}

/// Which node types the relations join. It is itself a graph, whose nodes are the node types.
pub(super) struct Schema {
    pub node_type_count: usize,
    /// For each relation, the numbers of the node types at its ends.
    pub relations: Vec<Edge>,
}

impl HeteroGraph {
    /// A graph of these parts, whose order gives the types their numbers in DGL.
    ///
    /// # Errors
    ///
    /// It fails unless all of these hold:
    ///
    /// - There is a relation, and each joins node types that exist.
    /// - Node types have distinct names, and relations distinct (source, name, destination).
    /// - All ids are `i32` or all are `i64`, and each names a node that exists.
    /// - A relation's edge ids number its edges from 0, its formats hold the same edges, and its
    ///   promises of sorting are true.
    /// - Every tensor has a row for each node or edge.
    pub fn new(node_types: Vec<NodeType>, relations: Vec<Relation>) -> Result<Self> {
        if relations.is_empty() {
            bail!(
                Invalid,
                "a graph needs at least one relation, which may have no edges"
            );
        }
        let graph = Self {
            node_types,
            relations,
        };
        graph.check_node_types()?;
        graph.check_relations()?;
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

    pub(super) fn schema(&self) -> Result<Schema> {
        let mut numbers = BTreeMap::new();
        for (number, NodeType { name, .. }) in self.node_types.iter().enumerate() {
            if numbers.insert(name, number).is_some() {
                bail!(Invalid, "two node types are named `{name}`");
            }
        }

        let mut relations = Vec::new();
        for (index, relation) in self.relations.iter().enumerate() {
            let number_of = |name| match numbers.get(name) {
                Some(&number) => Ok(number),
                None => {
                    let error = error!(NotFound, "there is no node type `{name}`");
                    Err(error.within(index).within("relations"))
                }
            };
            relations.push(Edge {
                source: number_of(&relation.source_type)?,
                destination: number_of(&relation.destination_type)?,
            });
        }
        Ok(Schema {
            node_type_count: self.node_types.len(),
            relations,
        })
    }

    fn check_node_types(&self) -> Result<()> {
        for (index, nodes) in self.node_types.iter().enumerate() {
            self.check_rows(&nodes.data, nodes.count, "nodes")
                .map_err(|error| error.within(index).within("node_types"))?;
        }
        Ok(())
    }

    fn check_relations(&self) -> Result<()> {
        let schema = self.schema()?;
        let mut seen = BTreeSet::new();
        for (index, relation) in self.relations.iter().enumerate() {
            let ends = schema.relations[index];
            if !seen.insert((ends.source, &relation.name, ends.destination)) {
                bail!(
                    Invalid,
                    "two relations are (`{}`, `{}`, `{}`)",
                    relation.source_type,
                    relation.name,
                    relation.destination_type
                );
            }
            self.check_relation(relation, ends)
                .map_err(|error| error.within(index).within("relations"))?;
        }
        Ok(())
    }

    fn check_relation(&self, relation: &Relation, ends: Edge) -> Result<()> {
        let dimensions = Dimensions::between(ends, &self.node_types);
        let count = relation.checked_edge_count(self.id_type(), dimensions)?;
        self.check_rows(&relation.data, count, "edges")
    }

    /// Checks that `count` nodes or edges can be numbered, and that each has a row in every tensor.
    fn check_rows(&self, data: &Tensors, count: usize, what: &str) -> Result<()> {
        let id_type = self.id_type();
        let max_count = match id_type {
            ElementType::I32 => i32::MAX as usize,
            _ => i64::MAX as usize,
        };
        if count > max_count {
            bail!(Range, "{count} {what} are too many for ids of {id_type}");
        }
        for (name, tensor) in data {
            let shape = tensor.shape();
            if shape.first() != Some(&count) {
                bail!(
                    Invalid,
                    "the tensor `{name}` has shape {shape:?}, and there are {count} {what}"
                );
            }
        }
        Ok(())
    }
}
