//! Writing DGL's files.

use std::path::Path;

use super::edges::{Pair, id_array};
use super::{Compressed, Format, GraphFile, HeteroGraph, Relation, Tensors, wire};
use crate::Tensor;
use crate::error::{Result, bail, error};
use crate::format::names;
use crate::interop::output::Output;

/// Writes a file for `dgl.load_graphs`, which replaces any at `path` only once it is whole.
///
/// It fails on a tensor that DGL would not give back: one of rank 0, or of a type that DGL lacks,
/// such as `bool`. A [`Coo`](super::Coo) with `edge_ids` is written in the order of those ids.
pub fn write(path: impl AsRef<Path>, file: &GraphFile) -> Result<()> {
    with_file(path.as_ref(), |output| {
        let len = file.graphs.len() as u64;
        output.words([wire::GRAPH_FILE, wire::VERSION, wire::HETEROGENEOUS, len])?;
        // With room for the offset of the first graph, which is known once the labels are written.
        output.write(&vec![0; (wire::HEADER_BYTES + 8 - output.offset) as usize])?;
        output.tensors(&file.labels).map_err(|error| error.within("labels"))?;
        output.overwrite(wire::HEADER_BYTES, &output.offset.to_le_bytes())?;
        let mut offsets = Vec::new();
        for (index, graph) in file.graphs.iter().enumerate() {
            offsets.push(output.offset);
            output.graph(graph).map_err(|error| error.within(index).within("graphs"))?;
        }
        output.words([wire::table_bytes(len), len].into_iter().chain(offsets).chain([wire::table_bytes(len)]))
    })
}

/// Writes a file for `dgl.data.utils.load_tensors`, under the same rules as [`write()`].
pub fn write_tensors(path: impl AsRef<Path>, tensors: &Tensors) -> Result<()> {
    with_file(path.as_ref(), |output| {
        output.words([wire::TENSOR_FILE, tensors.len() as u64])?;
        output.tensors(tensors)
    })
}

fn with_file(path: &Path, write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let mut output = Output::create(path)?;
    write(&mut output).map_err(|error| error.in_file(path))?;
    output.commit(true)
}

/// DGL's building blocks.
impl Output {
    fn words(&mut self, words: impl IntoIterator<Item = u64>) -> Result<()> {
        words.into_iter().try_for_each(|word| self.write(&word.to_le_bytes()))
    }

    fn name(&mut self, name: &str) -> Result<()> {
        self.words([name.len() as u64])?;
        self.write(name.as_bytes())
    }

    fn list<T>(&mut self, items: &[T], of: &str, write: impl Fn(&mut Self, &T) -> Result<()>) -> Result<()> {
        self.words([items.len() as u64])?;
        let mut items = items.iter().enumerate();
        items.try_for_each(|(index, item)| write(self, item).map_err(|error| error.within(index).within(of)))
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        let (ty, shape) = (tensor.element_type(), tensor.shape());
        let Some(&(_, class)) = wire::ELEMENTS.iter().find(|(known, _)| *known == ty) else {
            bail!(Unsupported, "DGL has no tensors of {ty}; `Tensor::into_type` converts one");
        };
        if shape.is_empty() {
            bail!(Unsupported, "DGL loads a tensor of rank 0 as uninitialised memory; give it the shape [1]");
        }
        let rank = i32::try_from(shape.len()).ok().filter(|_| shape.iter().all(|&len| i64::try_from(len).is_ok()));
        let rank = rank.ok_or_else(|| error!(Range, "the tensor's shape is too large for DGL"))?;
        self.words([wire::TENSOR, 0])?;
        self.write(
            [wire::CPU.to_le_bytes(), [0; 4], rank.to_le_bytes(), [class, ty.size() as u8 * 8, 1, 0]].as_flattened(),
        )?;
        self.words(shape.iter().chain([&tensor.as_bytes().len()]).map(|&len| len as u64))?;
        self.write(tensor.as_bytes())
    }

    fn tensors(&mut self, tensors: &Tensors) -> Result<()> {
        self.words([tensors.len() as u64])?;
        tensors.iter().try_for_each(|(name, tensor)| {
            self.name(name).and_then(|()| self.tensor(tensor)).map_err(|error| error.within(names::escape(name)))
        })
    }

    fn graph(&mut self, graph: &HeteroGraph) -> Result<()> {
        let (node_types, relations, schema) = (graph.node_types(), graph.relations(), graph.schema()?);
        self.words([wire::GRAPH])?;
        self.type_graph(node_types.len(), &schema)?;
        self.list(&relations.iter().zip(schema).collect::<Vec<_>>(), "relations", |this, &(relation, (from, to))| {
            this.relation(relation, from == to, (node_types[from].count, node_types[to].count))
        })?;
        let data = |this: &mut Self, data: &Tensors| this.tensors(data).map_err(|error| error.within("data"));
        self.list(node_types, "node_types", |this, nodes| this.words([nodes.count as u64]))?;
        self.list(node_types, "node_types", |this, nodes| data(this, &nodes.data))?;
        self.list(relations, "relations", |this, relation| data(this, &relation.data))?;
        self.list(node_types, "node_types", |this, nodes| this.name(&nodes.name))?;
        self.list(relations, "relations", |this, relation| this.name(&relation.name))
    }

    /// The graph whose nodes are node types and whose edges are relations.
    fn type_graph(&mut self, types: usize, schema: &[Pair]) -> Result<()> {
        let mut order: Vec<_> = (0..schema.len()).collect();
        order.sort_by_key(|&relation| schema[relation].0);
        let indptr = (0..=types).map(|row| order.partition_point(|&relation| schema[relation].0 < row));
        let matrix = Compressed::new(id_array(indptr), id_array(order.iter().map(|&relation| schema[relation].1)));
        self.words([wire::TYPE_GRAPH])?;
        self.compressed(&Compressed { edge_ids: Some(id_array(order)), ..matrix }, (types, types))
    }

    fn relation(&mut self, relation: &Relation, one_type: bool, (sources, destinations): Pair) -> Result<()> {
        let Relation { coo, csr, csc, allowed_formats, .. } = relation;
        let mask = |mask, format: Format| mask | wire::bit(format);
        let stored = wire::FORMATS.into_iter().zip([coo.is_some(), csr.is_some(), csc.is_some()]);
        self.words([
            wire::RELATION,
            stored.filter_map(|(format, stored)| stored.then_some(format)).fold(wire::IS_MASK, mask),
            allowed_formats.iter().copied().fold(wire::IS_MASK, mask),
        ])?;
        let (types, schema) = if one_type { (1, [(0, 0)]) } else { (2, [(0, 1)]) };
        if let Some(coo) = coo {
            // DGL saves its own COO entries in the order of their ids, so that is the form it is sure to read.
            let coo = coo.by_position((sources, destinations))?;
            self.type_graph(types, &schema)?;
            self.matrix(wire::COO, (sources, destinations), [&coo.sources, &coo.destinations], None)?;
            self.write(&[coo.sources_sorted.into(), coo.destinations_sorted.into()])?;
        }
        for (matrix, shape) in [(csr, (sources, destinations)), (csc, (destinations, sources))] {
            if let Some(matrix) = matrix {
                self.type_graph(types, &schema)?;
                self.compressed(matrix, shape)?;
            }
        }
        Ok(())
    }

    fn matrix(
        &mut self,
        magic: u64,
        (rows, cols): Pair,
        arrays: [&Tensor; 2],
        edge_ids: Option<&Tensor>,
    ) -> Result<()> {
        self.words([magic, cols as u64, rows as u64])?;
        arrays.into_iter().chain([edge_ids.unwrap_or(&id_array([]))]).try_for_each(|array| self.tensor(array))
    }

    fn compressed(&mut self, matrix: &Compressed, shape: Pair) -> Result<()> {
        self.matrix(wire::CSR, shape, [&matrix.indptr, &matrix.indices], matrix.edge_ids.as_ref())?;
        self.write(&[matrix.sorted.into()])
    }
}
