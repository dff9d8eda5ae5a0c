//! The edges of one type.

use serde::{Deserialize, Serialize};

use super::edges::{Compressed, Coo, Dimensions, Edge, Format};
use super::graph::Tensors;
use super::wire::FORMATS;
use crate::base::element::ElementType;
use crate::base::error::{Error, Result, bail, error};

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
        Self {
            coo: Some(edges),
            ..Self::without_edges(source_type, name, destination_type)
        }
    }

    /// A relation of edges grouped by source, with no tensors.
    pub fn from_csr(
        source_type: &str,
        name: &str,
        destination_type: &str,
        edges: Compressed,
    ) -> Self {
        Self {
            csr: Some(edges),
            ..Self::without_edges(source_type, name, destination_type)
        }
    }

    /// A relation of edges grouped by destination, with no tensors.
    pub fn from_csc(
        source_type: &str,
        name: &str,
        destination_type: &str,
        edges: Compressed,
    ) -> Self {
        Self {
            csc: Some(edges),
            ..Self::without_edges(source_type, name, destination_type)
        }
    }

    /// The source and destination of each edge, in the order of the edge ids, whatever the format.
    ///
    /// # Errors
    ///
    /// It fails if the relation has no format, or if that format's arrays contradict each other. It
    /// cannot fail on a relation of a [`HeteroGraph`](super::HeteroGraph).
    pub fn edges(&self) -> Result<Vec<(usize, usize)>> {
        for format in FORMATS {
            if let Some(edges) = self.edges_in(format, self.id_type(), Dimensions::UNBOUNDED)? {
                let pairs = edges
                    .into_iter()
                    .map(|edge| (edge.source, edge.destination));
                return Ok(pairs.collect());
            }
        }
        Err(no_format())
    }

    /// The formats that it holds its edges in.
    pub(super) fn stored_formats(&self) -> Vec<Format> {
        let mut formats = FORMATS.to_vec();
        formats.retain(|format| match format {
            Format::Coo => self.coo.is_some(),
            Format::Csr => self.csr.is_some(),
            Format::Csc => self.csc.is_some(),
        });
        formats
    }

    /// The type of its first array, which all other ids must have too.
    pub(super) fn id_type(&self) -> ElementType {
        if let Some(coo) = &self.coo {
            return coo.sources.element_type();
        }
        match self.csr.as_ref().or(self.csc.as_ref()) {
            Some(compressed) => compressed.indptr.element_type(),
            None => ElementType::I64,
        }
    }

    /// Checks each format, and that they all hold the same edges. It returns the number of those.
    pub(super) fn checked_edge_count(
        &self,
        id_type: ElementType,
        dimensions: Dimensions,
    ) -> Result<usize> {
        if self.allowed_formats.is_empty() {
            bail!(Invalid, "a relation must allow at least one format");
        }
        let edges_in = |format| {
            let edges = self.edges_in(format, id_type, dimensions);
            edges.map_err(|error| error.within(field_of(format)))
        };
        let formats = self.stored_formats();
        let Some((&first, others)) = formats.split_first() else {
            return Err(no_format());
        };

        let edges = edges_in(first)?;
        for &other in others {
            if edges_in(other)? != edges {
                bail!(
                    Invalid,
                    "`{}` and `{}` hold different edges",
                    field_of(first),
                    field_of(other)
                );
            }
        }
        Ok(edges.unwrap_or_default().len())
    }

    /// The checked edges of one format, or `None` if it does not have that format.
    fn edges_in(
        &self,
        format: Format,
        id_type: ElementType,
        dimensions: Dimensions,
    ) -> Result<Option<Vec<Edge>>> {
        let edges = match (format, self) {
            (Format::Coo, Self { coo: Some(coo), .. }) => coo.checked_edges(id_type, dimensions)?,
            (Format::Csr, Self { csr: Some(csr), .. }) => csr.checked_edges(id_type, dimensions)?,
            (Format::Csc, Self { csc: Some(csc), .. }) => {
                // The rows of this matrix are the destinations.
                let entries = csc.checked_edges(id_type, dimensions.transposed())?;
                entries.into_iter().map(Edge::reversed).collect()
            }
            _ => return Ok(None),
        };
        Ok(Some(edges))
    }
}

/// The field of a relation that holds this format.
fn field_of(format: Format) -> &'static str {
    match format {
        Format::Coo => "coo",
        Format::Csr => "csr",
        Format::Csc => "csc",
    }
}

fn no_format() -> Error {
    error!(
        Invalid,
        "a relation needs its edges in at least one of `coo`, `csr` and `csc`"
    )
}
