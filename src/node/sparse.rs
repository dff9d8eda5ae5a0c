//! Sparse matrices in anndata's layout, and putting SciPy's entries in order.

use std::rc::Rc;
use std::sync::Arc;

use super::conventions::matlab;
use super::cursor::{Bare, Cursor};
use super::graph::{
    Body, CompressedNode, IndexOrder, Member, Node, NumberRange, RecordKind, RecordNode,
    SparseParts,
};
use super::record::required_member;
use crate::base::element::{Class, ElementType, convert};
use crate::base::error::{Error, Result, bail, error};
use crate::base::limits::Budget;
use crate::base::size;
use crate::format::{Form, names};

/// A group in anndata's layout, before its members have been checked.
pub(super) struct SparseGroup {
    /// [`Form::Plain`] if no marker says that the group is a sparse matrix.
    pub form: Form,
    pub by_rows: bool,
    pub members: Vec<Member>,
    /// The dimension of each line, if they differ.
    pub dims: Option<Node>,
    pub budget: Option<Arc<Budget>>,
}

/// Whether an `encoding-type` is CSR's, or `None` if it is neither CSR's nor CSC's.
pub(super) fn is_by_rows(encoding: &str) -> Option<bool> {
    match encoding {
        names::CSR => Some(true),
        names::CSC => Some(false),
        _ => None,
    }
}

impl SparseGroup {
    /// Checks that the members fit one another.
    pub(super) fn into_matrix(self) -> Result<CompressedNode> {
        let shape = self.vector(names::SHAPE)?;
        let offsets = self.vector(names::INDPTR)?;
        let indices = self.vector(names::INDICES)?;
        let values = self.vector(names::DATA)?;
        let shape = [size_at(&shape, 0)?, size_at(&shape, 1)?];
        let line_count = shape[usize::from(!self.by_rows)];
        let line_len = shape[usize::from(self.by_rows)];

        let len = values.range.len();
        let fits = Some(offsets.range.len()) == line_count.checked_add(1)
            && indices.range.len() == len
            && size_at(&offsets, 0)? == 0
            && size_at(&offsets, line_count)? == len;
        if !fits {
            bail!(
                Malformed,
                "the {} offsets, {} indices and {len} values do not make a sparse matrix of shape {shape:?}",
                offsets.range.len(),
                indices.range.len()
            );
        }

        let order = match self.form {
            Form::Plain => IndexOrder::Scipy,
            _ => IndexOrder::AsStored,
        };
        let parts = SparseParts {
            dim: match &self.dims {
                Some(dims) => as_vector(dims.clone(), names::DIM)?.column.into_node(),
                None => Node::size(line_len).repeated(0),
            },
            indices: self.lists(&offsets, &indices),
            values: self.lists(&offsets, &values),
        };
        let line_form = match self.form {
            Form::SprsVector => Form::SprsVector,
            _ => Form::Sparse,
        };
        Ok(CompressedNode {
            form: self.form,
            by_rows: self.by_rows,
            shape,
            offsets,
            indices,
            values,
            order,
            lines: Node::sparse(line_form, parts, order),
            group: Rc::new(Body::Record(RecordNode::new(
                RecordKind::ForeignGroup,
                self.members,
            ))),
            budget: self.budget,
        })
    }

    fn vector(&self, name: &str) -> Result<NumberRange> {
        as_vector(required_member(&self.members, name)?, name)
    }

    /// The column that has the `items` of one line in each row.
    fn lists(&self, offsets: &NumberRange, items: &NumberRange) -> Node {
        Node::list(
            offsets.column.clone().into_node(),
            items.column.clone().into_node(),
            items.range.len(),
            self.budget.as_ref(),
        )
    }
}

/// A lone value that must be a whole column of numbers.
fn as_vector(node: Node, name: &str) -> Result<NumberRange> {
    let value = Cursor::lone(node).bare();
    let value = value.map_err(|error| error.within(name))?;
    match value.number_array()? {
        Some(array) if array.shape.len() == 1 && array.range().start == 0 => Ok(array.into_range()),
        _ => {
            let error = value.mismatch("a 1-D array of numbers");
            Err(error.malformed(format_args!("`{name}`")))
        }
    }
}

fn size_at(sizes: &NumberRange, index: usize) -> Result<usize> {
    let size = sizes.column.get(index);
    size.map_err(|error| error.malformed("the shape or an offset"))
}

impl Bare {
    /// A group as a sparse matrix, if it is MATLAB's or its `encoding-type` says that it is one.
    ///
    /// This is for a type that asks for a matrix. To any other, the group is the struct it seems.
    pub(crate) fn as_compressed(&self) -> Result<Option<Self>> {
        let Some(record) = self.record() else {
            return Ok(None);
        };
        let (by_rows, members) = if let Some(members) = matlab::csc_members(record)? {
            (false, members)
        } else if let Some(encoding) = record.member(names::ENCODING_TYPE)
            && let encoding = self.beside(&encoding.node).scalar()?
            && let Some(by_rows) = encoding.text()?.as_deref().and_then(is_by_rows)
        {
            (by_rows, record.members.clone())
        } else {
            return Ok(None);
        };
        let group = SparseGroup {
            form: Form::Plain,
            by_rows,
            members,
            dims: None,
            budget: None,
        };
        let matrix = Box::new(group.into_matrix()?);
        Ok(Some(Self::lone(Body::Compressed(matrix))))
    }
}

/// The lines of a sparse array as lone sequences, with increasing indices in each line.
pub(super) struct OrderedLines {
    pub offsets: Node,
    pub indices: Node,
    pub values: Node,
}

impl OrderedLines {
    /// Sorts each line by index. Under SciPy's rules, the values of equal indices are added up.
    pub(super) fn new(
        offsets: &[usize],
        indices: &NumberRange,
        values: &NumberRange,
        order: IndexOrder,
    ) -> Result<Self> {
        if indices.range.len() != values.range.len() {
            bail!(
                Malformed,
                "a sparse vector has {} indices and {} values",
                indices.range.len(),
                values.range.len()
            );
        }
        let indices = indices.column.vec::<usize>(indices.range.clone());
        let indices = indices.map_err(|error| error.malformed("an index"))?;
        if !offsets.is_sorted() || offsets.last() != Some(&indices.len()) {
            bail!(Malformed, "the offsets of a sparse matrix do not increase");
        }
        let increases = |line: &[usize]| indices[line[0]..line[1]].is_sorted_by(|a, b| a < b);
        if offsets.windows(2).all(increases) {
            return Ok(Self {
                offsets: sizes(offsets),
                indices: sizes(&indices),
                values: values.sequence(None),
            });
        }
        let stored = values.column.words(values.range.clone())?;
        Self::reordered(offsets, &indices, values.column.ty, stored.bytes(), order)
    }

    fn reordered(
        offsets: &[usize],
        indices: &[usize],
        ty: ElementType,
        values: &[u8],
        order: IndexOrder,
    ) -> Result<Self> {
        let size = ty.size();
        let mut new_offsets = vec![0];
        let mut new_indices = Vec::with_capacity(indices.len());
        let mut new_values: Vec<u8> = Vec::with_capacity(values.len());
        let mut positions = Vec::new();
        for line in offsets.windows(2) {
            positions.clear();
            positions.extend(line[0]..line[1]);
            positions.sort_by_key(|&position| indices[position]);
            let mut previous = None;
            for &position in &positions {
                let index = indices[position];
                let value = &values[position * size..][..size];
                if previous == Some(index) && order == IndexOrder::Scipy {
                    let last = new_values.len() - size;
                    add(ty, &mut new_values[last..], value)
                        .map_err(|error| error.during(format_args!("at the index {index}")))?;
                } else {
                    new_indices.push(index);
                    new_values.extend_from_slice(value);
                }
                previous = Some(index);
            }
            new_offsets.push(new_indices.len());
        }
        let values = Node::numbers(ty, new_values);
        Ok(Self {
            offsets: sizes(&new_offsets),
            indices: sizes(&new_indices),
            values: Node::plain_array(&[new_indices.len()], values, None),
        })
    }
}

impl NumberRange {
    /// The numbers as a lone sequence.
    pub(super) fn sequence(&self, budget: Option<&Arc<Budget>>) -> Node {
        let column = self.column.clone().into_node();
        let shape = [self.range.len()];
        Node::array(Form::Plain, &shape, column, self.range.start, budget)
    }
}

fn sizes(sizes: &[usize]) -> Node {
    let column = Node::numbers(ElementType::U64, size::to_bytes(sizes));
    Node::plain_array(&[sizes.len()], column, None)
}

/// Adds one element to another. A sum that the type cannot hold is an error.
fn add(ty: ElementType, sum: &mut [u8], term: &[u8]) -> Result<()> {
    match ty.class() {
        Class::Bool => {
            sum[0] |= term[0];
            Ok(())
        }
        Class::Signed | Class::Unsigned => {
            add_as(ty, ElementType::I128, sum, term, i128::checked_add)
        }
        Class::Float => add_as(ty, ElementType::F64, sum, term, |a: f64, b| Some(a + b)),
        Class::Complex => {
            let add_parts = |a: [f64; 2], b: [f64; 2]| Some([a[0] + b[0], a[1] + b[1]]);
            add_as(ty, ElementType::Complex128, sum, term, add_parts)
        }
    }
}

/// Adds in the type `wide`, which is `T` in Rust.
fn add_as<T: bytemuck::Pod>(
    ty: ElementType,
    wide: ElementType,
    sum: &mut [u8],
    term: &[u8],
    add: impl Fn(T, T) -> Option<T>,
) -> Result<()> {
    let mut terms = [T::zeroed(); 2];
    for (stored, widened) in [&*sum, term].into_iter().zip(&mut terms) {
        convert(ty, stored, wide, bytemuck::bytes_of_mut(widened)).map_err(|_| no_sum(ty))?;
    }
    let total = add(terms[0], terms[1]).ok_or_else(|| no_sum(ty))?;
    convert(wide, bytemuck::bytes_of(&total), ty, sum).map_err(|_| no_sum(ty))
}

fn no_sum(ty: ElementType) -> Error {
    error!(
        Unsupported,
        "{ty} cannot hold the sum of the values that are stored for one place"
    )
}
