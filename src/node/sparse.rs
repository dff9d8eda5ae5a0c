//! Sparse vectors and matrices as nodes: ours, and anndata's.

use std::cell::RefCell;
use std::rc::Rc;

use super::open::{Opened, required};
use super::{At, Field, Node, RecordKind, Source};
use crate::array::crates::SPARSE;
use crate::error::{Result, bail, error};
use crate::format::{Form, names};
use crate::h5::{Cells, Dataset, Kind};

/// A column of sparse vectors.
pub(crate) struct Sparse {
    pub form: Form,
    /// The dimensions, the lists of indices and the lists of values.
    pub parts: [Rc<Node>; 3],
    /// The same as the struct of each type in [`SPARSE`], made when first needed.
    presented: [std::cell::OnceCell<Rc<Node>>; SPARSE.len()],
}

impl Sparse {
    pub(crate) fn node(form: Form, parts: [Rc<Node>; 3]) -> Rc<Node> {
        Rc::new(Node::Sparse(Self { form, parts, presented: Default::default() }))
    }

    pub(super) fn presented(&self, position: usize) -> &Rc<Node> {
        let fields =
            SPARSE[position].fields.into_iter().zip(&self.parts).map(|(name, node)| Field::new(name, node.clone()));
        self.presented[position].get_or_init(|| Node::record(RecordKind::Presented, fields))
    }
}

/// One CSR or CSC matrix.
pub(crate) struct Compressed {
    pub form: Form,
    pub by_rows: bool,
    pub shape: [usize; 2],
    /// The offsets, the indices and the values, each as one sequence.
    pub parts: [Rc<Node>; 3],
    /// Its rows or its columns, as sparse vectors.
    pub lines: Rc<Node>,
    /// Its members as they are.
    pub group: Rc<Node>,
}

fn constant(value: usize) -> Rc<Node> {
    let one = Node::number(value);
    Node::indirect(move |_| Ok((one.clone(), 0)))
}

impl Source {
    /// A group in anndata's layout: as a matrix, or as a column of `rows` vectors.
    pub(super) fn compressed(&self, opened: &Opened, form: Form, rows: Option<usize>) -> Result<Option<Rc<Node>>> {
        // In our files an unmarked group is the user's struct, whatever its fields are called.
        let marked = matches!(form, Form::Sparse | Form::SprsVector | Form::SprsMatrix | Form::NalgebraSparse);
        let encoding =
            if marked || !self.ours && !self.raw { opened.text(names::ENCODING_TYPE).unwrap_or(None) } else { None };
        let by_rows = match encoding.as_deref() {
            Some(names::CSR) => true,
            Some(names::CSC) if rows.is_none() => false,
            _ if marked => bail!(Malformed, "a sparse group has no valid `{}`", names::ENCODING_TYPE),
            _ => return Ok(None),
        };
        let fields = self.members(opened)?;
        let vector = |node: Rc<Node>, name: &str| {
            let at = At::new(node, 0).bare().map_err(|error| error.within(name))?;
            let dense =
                at.dense()?.filter(|dense| dense.shape.len() == 1 && dense.start == 0 && dense.numbers().is_some());
            dense
                .map(|dense| (dense.leaf, dense.shape[0]))
                .ok_or_else(|| at.mismatch("a 1-D array of numbers").malformed(format_args!("`{name}`")))
        };
        let member = |name| vector(required(&fields, name)?, name);
        let (shape, (offsets, bounds), (indices, entries), (values, len)) =
            (member(names::SHAPE)?.0, member(names::INDPTR)?, member(names::INDICES)?, member(names::DATA)?);
        let size = |column: &Rc<Node>, row| {
            column.get::<usize>(row).map_err(|error| error.malformed("the shape or an offset"))
        };
        let shape = [size(&shape, 0)?, size(&shape, 1)?];
        let [lines, dim] = if by_rows { shape } else { [shape[1], shape[0]] };
        if Some(bounds) != lines.checked_add(1)
            || rows.is_some_and(|rows| rows != lines)
            || entries != len
            || size(&offsets, 0)? != 0
            || size(&offsets, lines)? != len
        {
            bail!(
                Malformed,
                "the {bounds} offsets, {entries} indices and {len} values do not make a sparse matrix of shape {shape:?}"
            );
        }
        let dims = if self.ours && opened.object.has_link(names::DIM)? {
            vector(self.link(&opened.object, names::DIM), names::DIM)?.0
        } else {
            constant(dim)
        };
        let access = Some(opened.object.access());
        let list = |items: &Rc<Node>| Node::list(offsets.clone(), items.clone(), len, access);
        let lines = Sparse::node(
            if form == Form::SprsVector { form } else { Form::Sparse },
            [dims, list(&indices), list(&values)],
        );
        if rows.is_some() {
            return Ok(Some(lines));
        }
        let parts = [(offsets, bounds), (indices, len), (values, len)]
            .map(|(leaf, len)| Node::array(Form::Plain, &[len], leaf, 0, access));
        let group = Node::record(RecordKind::Group, fields);
        Ok(Some(Rc::new(Node::Compressed(Box::new(Compressed { form, by_rows, shape, parts, lines, group })))))
    }

    /// A column of the vectors that a dataset of references points to.
    pub(super) fn sparse_references(&self, opened: &Opened, dataset: &Rc<Dataset>, form: Form) -> Result<Rc<Node>> {
        let dims = opened.attribute(names::DIM)?.map(|at| at.dense()).transpose()?.flatten();
        let dims = dims.ok_or_else(|| error!(Malformed, "the attribute `{}` is missing or not valid", names::DIM))?;
        let (source, near, datatype) = (self.clone(), opened.object.clone(), RefCell::new(None));
        let beside = self
            .opened_as
            .as_deref()
            .map(|(group, name)| group.follow_if_linked(&names::Beside::Referenced.of(name)))
            .transpose()?
            .flatten();
        let entries = self.references(dataset, move |row, address| {
            let linked = beside.as_ref().is_some_and(|beside| beside.link_address(&row.to_string()) == Some(address));
            let object = near.referenced_and_linked(address, linked)?;
            if object.kind() != Kind::Dataset {
                bail!(Malformed, "the reference of a sparse vector does not point to a dataset");
            }
            let entries = Dataset::new(object, datatype.borrow().as_ref())?;
            *datatype.borrow_mut() = Some(entries.datatype.clone());
            let len = entries.extent.len();
            match entries.cells(0..len)? {
                Cells::Record(members) if members.iter().map(|member| &member.0).eq([names::INDEX, names::VALUE]) => {
                    Ok(Rc::new(Node::Tuple(
                        members
                            .into_iter()
                            .map(|(_, cells)| Node::array(Form::Plain, &[len], source.cells(&near, cells), 0, None))
                            .collect(),
                    )))
                }
                _ => bail!(
                    Malformed,
                    "expected (index, value) pairs behind the reference of a sparse vector, found {}",
                    entries.datatype
                ),
            }
        })?;
        Ok(Node::indirect(move |row| {
            let dim: usize = dims
                .leaf
                .get(if dims.shape.is_empty() { 0 } else { row })
                .map_err(|error| error.malformed("the dimension"))?;
            let pair = At::new(entries.clone(), row).resolve()?;
            let Node::Tuple(pair) = &*pair.node else { unreachable!("made just above") };
            Ok((Sparse::node(form, [Node::number(dim), pair[0].clone(), pair[1].clone()]), 0))
        }))
    }
}
