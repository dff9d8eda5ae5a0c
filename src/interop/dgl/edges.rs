//! The sparse formats that hold a relation's edges.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};
use crate::{ElementType, Tensor};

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

/// Edges grouped in rows: by source in CSR, by destination in CSC. Every array is 1-D, of `i32` or `i64`.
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

/// A row and a column.
pub(super) type Pair = (usize, usize);

impl Coo {
    /// Edges in the order of their ids, with no promise of sorting.
    pub fn new(sources: impl Into<Tensor>, destinations: impl Into<Tensor>) -> Self {
        let (sources, destinations) = (sources.into(), destinations.into());
        Self { sources, destinations, edge_ids: None, sources_sorted: false, destinations_sorted: false }
    }

    /// The entries in the order of their edge ids, once everything about them is checked.
    pub(super) fn pairs(&self, ty: ElementType, (rows, cols): Pair) -> Result<Vec<Pair>> {
        let sources = ids(&self.sources, "sources", ty, rows)?;
        let destinations = ids(&self.destinations, "destinations", ty, cols)?;
        if sources.len() != destinations.len() {
            bail!(Invalid, "there are {} sources and {} destinations", sources.len(), destinations.len());
        }
        if self.sources_sorted && !sources.is_sorted() {
            bail!(Invalid, "the sources are said to be sorted, and are not");
        }
        in_edge_order(sources.into_iter().zip(destinations).collect(), self.destinations_sorted, &self.edge_ids, ty)
    }

    /// The same edges without `edge_ids`.
    pub(super) fn by_position(&self, shape: Pair) -> Result<Cow<'_, Self>> {
        if self.edge_ids.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let ty = self.sources.element_type();
        let (sources, destinations): (Vec<_>, Vec<_>) = self.pairs(ty, shape)?.into_iter().unzip();
        Ok(Cow::Owned(Self::new(id_array(sources).into_type(ty)?, id_array(destinations).into_type(ty)?)))
    }
}

impl Compressed {
    /// Rows whose entries are in the order of their edge ids, with no promise of sorting.
    pub fn new(indptr: impl Into<Tensor>, indices: impl Into<Tensor>) -> Self {
        Self { indptr: indptr.into(), indices: indices.into(), edge_ids: None, sorted: false }
    }

    /// The entries in the order of their edge ids, once everything about them is checked.
    pub(super) fn pairs(&self, ty: ElementType, cols: usize) -> Result<Vec<Pair>> {
        let indices = ids(&self.indices, "indices", ty, cols)?;
        let indptr = ids(&self.indptr, "indptr", ty, indices.len() + 1)?;
        if indptr.first() != Some(&0) || indptr.last() != Some(&indices.len()) || !indptr.is_sorted() {
            bail!(Invalid, "`indptr` must rise from 0 to {}, the number of indices", indices.len());
        }
        let rows = indptr.windows(2).enumerate().flat_map(|(row, ends)| std::iter::repeat_n(row, ends[1] - ends[0]));
        in_edge_order(rows.zip(indices).collect(), self.sorted, &self.edge_ids, ty)
    }

    /// The same, for a matrix that must have this shape.
    pub(super) fn pairs_in(&self, ty: ElementType, (rows, cols): Pair) -> Result<Vec<Pair>> {
        if self.indptr.len().checked_sub(1) != Some(rows) {
            bail!(Invalid, "`indptr` has {} entries, and must have one more than the {rows} nodes", self.indptr.len());
        }
        self.pairs(ty, cols)
    }
}

/// Ids as `i64`, which holds any that passed validation.
pub(super) fn id_array(ids: impl IntoIterator<Item = usize>) -> Tensor {
    ids.into_iter().map(|id| id as i64).collect::<Vec<_>>().into()
}

/// The values of an id array, which must all be below `limit`.
fn ids(array: &Tensor, name: &str, ty: ElementType, limit: usize) -> Result<Vec<usize>> {
    let check = |(position, id): (usize, i64)| match usize::try_from(id) {
        Ok(id) if id < limit => Ok(id),
        _ => bail!(Range, "entry {position} is {id}, which is outside 0..{limit}"),
    };
    let found = || format!("{}{:?}", array.element_type(), array.shape());
    let ids = match (array.element_type(), array.shape()) {
        (own @ (ElementType::I32 | ElementType::I64), [_]) if own != ty => {
            Err(Error::mismatch(format_args!("{ty} like the graph's other ids"), found()))
        }
        (ElementType::I32, [_]) => {
            array.as_slice::<i32>()?.iter().map(|&id| id.into()).enumerate().map(check).collect()
        }
        (ElementType::I64, [_]) => array.as_slice::<i64>()?.iter().copied().enumerate().map(check).collect(),
        _ => Err(Error::mismatch("a 1-D array of i32 or i64", found())),
    };
    ids.map_err(|error| error.within(name))
}

fn in_edge_order(pairs: Vec<Pair>, sorted: bool, edge_ids: &Option<Tensor>, ty: ElementType) -> Result<Vec<Pair>> {
    if sorted && pairs.windows(2).any(|two| two[0].0 == two[1].0 && two[0].1 > two[1].1) {
        bail!(Invalid, "each node's neighbours are said to be sorted, and are not");
    }
    let Some(edge_ids) = edge_ids else { return Ok(pairs) };
    let edge_ids = ids(edge_ids, "edge_ids", ty, pairs.len())?;
    if edge_ids.len() != pairs.len() {
        bail!(Invalid, "there are {} edge ids for {} edges", edge_ids.len(), pairs.len());
    }
    // No id is this large.
    const UNSEEN: Pair = (usize::MAX, usize::MAX);
    let mut ordered = vec![UNSEEN; pairs.len()];
    for (id, pair) in edge_ids.into_iter().zip(pairs) {
        if std::mem::replace(&mut ordered[id], pair) != UNSEEN {
            bail!(Invalid, "two edges have the id {id}");
        }
    }
    Ok(ordered)
}
