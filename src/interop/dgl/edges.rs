//! The sparse formats that hold a relation's edges, and the checks of their arrays.

use std::borrow::Cow;
use std::{fmt, iter};

use serde::{Deserialize, Serialize};

use super::NodeType;
use crate::array::Tensor;
use crate::base::element::{Element, ElementType};
use crate::base::error::{Error, Result, bail};

/// A way to hold edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// A list of sources and a list of destinations.
    Coo,
    /// Destinations, grouped by source.
    Csr,
    /// Sources, grouped by destination.
    Csc,
}

/// Edges as two lists. Every array is 1-D, of `i32` or `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coo {
    /// The source node of each entry.
    pub sources: Tensor,
    /// The destination node of each entry.
    pub destinations: Tensor,
    /// The edge id of each entry, if that is not its position.
    pub edge_ids: Option<Tensor>,
    /// A promise that the entries are sorted by source.
    pub sources_sorted: bool,
    /// A promise that each run of one source is sorted by destination.
    pub destinations_sorted: bool,
}

/// Edges grouped in rows: by source in CSR, by destination in CSC.
///
/// Every array is 1-D, of `i32` or `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compressed {
    /// Row `r` has the entries `indptr[r]..indptr[r + 1]`.
    pub indptr: Tensor,
    /// The node at the other end of each entry.
    pub indices: Tensor,
    /// The edge id of each entry, if that is not its position.
    pub edge_ids: Option<Tensor>,
    /// A promise that the indices of each row are sorted.
    pub sorted: bool,
}

/// The numbers of the two nodes that an edge joins. In a matrix they are its row and its column.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Edge {
    pub source: usize,
    pub destination: usize,
}

impl Edge {
    pub(super) fn reversed(self) -> Self {
        Self {
            source: self.destination,
            destination: self.source,
        }
    }
}

/// The size of a matrix of edges.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dimensions {
    pub rows: usize,
    pub cols: usize,
}

impl Dimensions {
    /// For a relation outside a graph, where the numbers of nodes are not known.
    pub(super) const UNBOUNDED: Self = Self {
        rows: usize::MAX,
        cols: usize::MAX,
    };

    /// Those of a relation that joins the two node types with these numbers.
    pub(super) fn between(ends: Edge, node_types: &[NodeType]) -> Self {
        Self {
            rows: node_types[ends.source].count,
            cols: node_types[ends.destination].count,
        }
    }

    pub(super) fn transposed(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
        }
    }
}

impl fmt::Display for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.rows, self.cols)
    }
}

impl Coo {
    /// Edges in the order of their ids, with no promise of sorting.
    pub fn new(sources: impl Into<Tensor>, destinations: impl Into<Tensor>) -> Self {
        Self {
            sources: sources.into(),
            destinations: destinations.into(),
            edge_ids: None,
            sources_sorted: false,
            destinations_sorted: false,
        }
    }

    /// The entries in the order of their edge ids, once everything about them is checked.
    pub(super) fn checked_edges(
        &self,
        id_type: ElementType,
        dimensions: Dimensions,
    ) -> Result<Vec<Edge>> {
        let sources = checked_ids(&self.sources, "sources", id_type, dimensions.rows)?;
        let destinations =
            checked_ids(&self.destinations, "destinations", id_type, dimensions.cols)?;
        if sources.len() != destinations.len() {
            bail!(
                Invalid,
                "there are {} sources and {} destinations",
                sources.len(),
                destinations.len()
            );
        }
        if self.sources_sorted && !sources.is_sorted() {
            bail!(Invalid, "the sources are said to be sorted, and are not");
        }
        let entries = pair_up(sources, destinations);
        if self.destinations_sorted {
            check_neighbours_are_sorted(&entries)?;
        }
        order_by_id(entries, self.edge_ids.as_ref(), id_type)
    }

    /// The same edges, reordered so that each one's id is its position.
    pub(super) fn without_edge_ids(&self, dimensions: Dimensions) -> Result<Cow<'_, Self>> {
        if self.edge_ids.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let id_type = self.sources.element_type();
        let edges = self.checked_edges(id_type, dimensions)?;
        let sources = id_array(edges.iter().map(|edge| edge.source)).into_type(id_type)?;
        let destinations =
            id_array(edges.iter().map(|edge| edge.destination)).into_type(id_type)?;
        Ok(Cow::Owned(Self::new(sources, destinations)))
    }
}

impl Compressed {
    /// Rows whose entries are in the order of their edge ids, with no promise of sorting.
    pub fn new(indptr: impl Into<Tensor>, indices: impl Into<Tensor>) -> Self {
        Self {
            indptr: indptr.into(),
            indices: indices.into(),
            edge_ids: None,
            sorted: false,
        }
    }

    /// The entries in the order of their edge ids, once everything about them is checked.
    pub(super) fn checked_edges(
        &self,
        id_type: ElementType,
        dimensions: Dimensions,
    ) -> Result<Vec<Edge>> {
        let len = self.indptr.len();
        let rows = dimensions.rows;
        if dimensions != Dimensions::UNBOUNDED && len.checked_sub(1) != Some(rows) {
            bail!(
                Invalid,
                "`indptr` has {len} entries, and must have one more than the {rows} nodes"
            );
        }

        let indices = checked_ids(&self.indices, "indices", id_type, dimensions.cols)?;
        let entry_count = indices.len();
        let indptr = checked_ids(&self.indptr, "indptr", id_type, entry_count + 1)?;
        let spans_entries = indptr.first() == Some(&0) && indptr.last() == Some(&entry_count);
        if !spans_entries || !indptr.is_sorted() {
            bail!(
                Invalid,
                "`indptr` must rise from 0 to {entry_count}, the number of indices"
            );
        }

        let row_lens = indptr.windows(2).map(|bounds| bounds[1] - bounds[0]);
        let row_of_each_entry = row_lens
            .enumerate()
            .flat_map(|(row, len)| iter::repeat_n(row, len));
        let entries = pair_up(row_of_each_entry, indices);
        if self.sorted {
            check_neighbours_are_sorted(&entries)?;
        }
        order_by_id(entries, self.edge_ids.as_ref(), id_type)
    }
}

/// Ids as an array of `i64`, which holds any that has been checked.
pub(super) fn id_array(ids: impl IntoIterator<Item = usize>) -> Tensor {
    let ids: Vec<i64> = ids.into_iter().map(|id| id as i64).collect();
    ids.into()
}

/// The values of the id array in `field`, which must all be below `limit`.
fn checked_ids(
    array: &Tensor,
    field: &str,
    id_type: ElementType,
    limit: usize,
) -> Result<Vec<usize>> {
    let own_type = array.element_type();
    let describe = || format!("{own_type}{:?}", array.shape());
    let is_id_array =
        matches!(own_type, ElementType::I32 | ElementType::I64) && array.shape().len() == 1;

    let ids = if !is_id_array {
        Err(Error::mismatch("a 1-D array of i32 or i64", describe()))
    } else if own_type != id_type {
        Err(Error::mismatch(
            format!("{id_type} like the graph's other ids"),
            describe(),
        ))
    } else if own_type == ElementType::I32 {
        ids_below::<i32>(array, limit)
    } else {
        ids_below::<i64>(array, limit)
    };
    ids.map_err(|error| error.within(field))
}

fn ids_below<T: Element + Into<i64>>(array: &Tensor, limit: usize) -> Result<Vec<usize>> {
    let mut ids = Vec::with_capacity(array.len());
    for (position, &id) in array.as_slice::<T>()?.iter().enumerate() {
        let id: i64 = id.into();
        match usize::try_from(id) {
            Ok(id) if id < limit => ids.push(id),
            _ => bail!(
                Range,
                "entry {position} is {id}, which is outside 0..{limit}"
            ),
        }
    }
    Ok(ids)
}

fn pair_up(sources: impl IntoIterator<Item = usize>, destinations: Vec<usize>) -> Vec<Edge> {
    let mut edges = Vec::with_capacity(destinations.len());
    for (source, destination) in sources.into_iter().zip(destinations) {
        edges.push(Edge {
            source,
            destination,
        });
    }
    edges
}

/// Checks that each run of one source is sorted by destination.
fn check_neighbours_are_sorted(entries: &[Edge]) -> Result<()> {
    let in_order =
        |one: &Edge, next: &Edge| one.source != next.source || one.destination <= next.destination;
    if !entries.is_sorted_by(in_order) {
        bail!(
            Invalid,
            "each node's neighbours are said to be sorted, and are not"
        );
    }
    Ok(())
}

/// Puts each entry at the position of its edge id. The ids must be a permutation.
fn order_by_id(
    entries: Vec<Edge>,
    edge_ids: Option<&Tensor>,
    id_type: ElementType,
) -> Result<Vec<Edge>> {
    /// No node has this number.
    const VACANT: Edge = Edge {
        source: usize::MAX,
        destination: usize::MAX,
    };

    let Some(edge_ids) = edge_ids else {
        return Ok(entries);
    };
    let len = entries.len();
    let edge_ids = checked_ids(edge_ids, "edge_ids", id_type, len)?;
    if edge_ids.len() != len {
        bail!(
            Invalid,
            "there are {} edge ids for {len} edges",
            edge_ids.len()
        );
    }

    let mut ordered = vec![VACANT; len];
    for (id, entry) in edge_ids.into_iter().zip(entries) {
        if ordered[id] != VACANT {
            bail!(Invalid, "two edges have the id {id}");
        }
        ordered[id] = entry;
    }
    Ok(ordered)
}
