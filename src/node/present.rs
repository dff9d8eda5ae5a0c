//! Showing an array in the serde shape of some type: the one asked for, or the one that saved it.

use super::array::ArrayView;
use super::complex;
use super::cursor::Bare;
use super::graph::{
    Body, CompressedNode, IndexOrder, Member, Node, NumberColumn, NumberRange, RecordKind,
    RecordNode, SparseNode, SparseParts,
};
use super::numbers::Numbers;
use super::sparse::OrderedLines;
use crate::array::crates::{
    BURN_BOOL, COMPRESSED, CompressedShape, DENSE, DenseSignature, Role, SPARSE, STORAGE,
    burn_name, is_column_major, is_nalgebra,
};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::format::{Form, Nothing, names};

/// The value as the struct with these fields, if they are those of a type that it can stand for.
pub(crate) fn as_struct(value: &Bare, name: &str, fields: &[&str]) -> Result<Option<Bare>> {
    match value.body() {
        Body::Sparse(sparse) => match SPARSE.iter().position(|shape| shape.fields == fields) {
            Some(position) => sparse_struct(value, sparse, position).map(Some),
            None => Ok(None),
        },
        Body::Compressed(matrix) => match compressed_shape(fields) {
            Some(shape) => requested_matrix(value, matrix, shape).map(Some),
            None if fields.contains(&names::SHAPE) => Ok(Some(value.as_stored_group())),
            None => as_saved(value),
        },
        Body::Record(record) if record.is_group() => {
            if compressed_shape(fields).is_some()
                && let Some(matrix) = value.as_compressed()?
            {
                return as_struct(&matrix, name, fields);
            }
            Ok(None)
        }
        Body::Numbers(numbers) if numbers.ty.part().is_some() && fields.len() == 2 => {
            complex_struct(numbers, value.row(), [fields[0], fields[1]])
        }
        _ => {
            if let Some(shape) = dense_shape(name, fields)
                && let Some(array) = value.array()?
            {
                return dense_struct(value, array, shape).map(Some);
            }
            Ok(None)
        }
    }
}

/// The value as the type that saved it gave it to serde, if that differs from how it is stored.
pub(crate) fn as_saved(value: &Bare) -> Result<Option<Bare>> {
    match value.body() {
        Body::Sparse(sparse) => match SPARSE.iter().position(|shape| shape.form == sparse.form) {
            Some(position) => sparse_struct(value, sparse, position).map(Some),
            None => Ok(None),
        },
        Body::Compressed(matrix) => {
            let saved_by = |shape: &&CompressedShape| {
                shape.form == matrix.form && shape.takes_storage_of(matrix)
            };
            match COMPRESSED.iter().find(saved_by) {
                Some(shape) => compressed_struct(matrix, shape).map(Some),
                None => Ok(Some(value.as_stored_group())),
            }
        }
        Body::Array(array) if is_nalgebra(array.form) => as_nalgebra(value, array.form).map(Some),
        Body::Array(array) => {
            if let Some(shape) = DENSE.iter().find(|shape| shape.forms.contains(&array.form))
                && let Some(array) = value.array()?
            {
                return dense_struct(value, array, shape).map(Some);
            }
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// An array as one of nalgebra's tuples, in which a size that the type fixes is a unit.
fn as_nalgebra(value: &Bare, form: Form) -> Result<Bare> {
    let Some(array) = value.array()? else {
        return Err(value.mismatch("an array"));
    };
    let elements = flattened_by_columns(&array);
    let [rows, cols] = match (form, &array.shape[..]) {
        (Form::NalgebraFixed, _) => return value.context.cursor(&elements, 0).bare(),
        (Form::NalgebraFixedRows, &[len]) => [1, len],
        (Form::NalgebraFixedColumns, &[len]) => [len, 1],
        _ => matrix_shape(value, &array)?,
    };
    let rows = match form {
        Form::NalgebraFixedRows => Node::nothing(Nothing::Unit),
        _ => Node::size(rows),
    };
    let cols = match form {
        Form::NalgebraFixedColumns => Node::nothing(Nothing::Unit),
        _ => Node::size(cols),
    };
    Ok(Bare::lone(Body::Tuple([elements, rows, cols].into())))
}

/// The row-major matrix that begins at `start` in `elements`, column after column.
pub(crate) fn transposed(elements: Node, start: usize, [rows, cols]: [usize; 2]) -> Node {
    match NumberColumn::of(&elements) {
        Some(column) => Body::Numbers(Numbers::transposed(column, start, &[rows, cols])).into(),
        None => Node::indirect(move |index| {
            let row = index % rows;
            let col = index / rows;
            Ok(elements.clone().row(start + row * cols + col))
        }),
    }
}

fn presented<'a>(names: impl IntoIterator<Item = &'a str>, nodes: Vec<Node>) -> Body {
    let mut members = Vec::with_capacity(nodes.len());
    for (name, node) in names.into_iter().zip(nodes) {
        members.push(Member::new(name, node));
    }
    let kind = RecordKind::Presented;
    Body::Record(RecordNode::new(kind, members))
}

fn complex_struct(numbers: &Numbers, row: usize, fields: [&str; 2]) -> Result<Option<Bare>> {
    let Some(real_position) = complex::real_position(fields) else {
        return Ok(None);
    };
    let Some(parts) = complex::parts_of_number(numbers, row)? else {
        return Ok(None);
    };
    let first = parts.clone().repeated(real_position);
    let second = parts.repeated(1 - real_position);
    Ok(Some(Bare::lone(presented(fields, vec![first, second]))))
}

/// A sparse vector as the struct of the type at `position` in [`SPARSE`].
fn sparse_struct(value: &Bare, sparse: &SparseNode, position: usize) -> Result<Bare> {
    let fields = SPARSE[position].fields;
    if sparse.order == IndexOrder::Scipy {
        let parts = ordered_parts(value, sparse)?;
        let nodes = vec![parts.dim, parts.indices, parts.values];
        return Ok(Bare::lone(presented(fields, nodes)));
    }
    let column = sparse.presented[position].get_or_init(|| {
        let parts = &sparse.parts;
        let nodes = [&parts.dim, &parts.indices, &parts.values];
        presented(fields, nodes.map(Node::clone).into()).into()
    });
    value.beside(column).bare()
}

/// The parts of a sparse vector as lone values, sorted by index.
pub(crate) fn ordered_parts(value: &Bare, sparse: &SparseNode) -> Result<SparseParts> {
    let indices = number_sequence(value, &sparse.parts.indices)?;
    let values = number_sequence(value, &sparse.parts.values)?;
    let line = OrderedLines::new(&[0, values.range.len()], &indices, &values, sparse.order)?;
    Ok(SparseParts {
        dim: sparse.parts.dim.clone().repeated(value.row()),
        indices: line.indices,
        values: line.values,
    })
}

fn number_sequence(value: &Bare, column: &Node) -> Result<NumberRange> {
    let sequence = value.beside(column).bare()?;
    match sequence.number_array()? {
        Some(array) => Ok(array.into_range()),
        None => Err(sequence.mismatch("an array of numbers")),
    }
}

impl CompressedShape {
    fn takes_storage_of(&self, matrix: &CompressedNode) -> bool {
        self.by_rows.is_none_or(|by_rows| by_rows == matrix.by_rows)
    }
}

fn compressed_shape(fields: &[&str]) -> Option<&'static CompressedShape> {
    COMPRESSED
        .iter()
        .find(|shape| shape.field_names().eq(fields.iter().copied()))
}

fn requested_matrix(
    value: &Bare,
    matrix: &CompressedNode,
    shape: &CompressedShape,
) -> Result<Bare> {
    if shape.takes_storage_of(matrix) {
        return compressed_struct(matrix, shape);
    }
    let wanted = if matrix.by_rows { "CSC" } else { "CSR" };
    Err(value.mismatch(format_args!("a {wanted} matrix")))
}

fn compressed_struct(matrix: &CompressedNode, shape: &CompressedShape) -> Result<Bare> {
    let mut nodes = Vec::new();
    if shape.by_rows.is_none() {
        nodes.push(Node::text(STORAGE.1[usize::from(matrix.by_rows)]));
    }
    nodes.extend(matrix.shape.map(Node::size));
    match matrix.order {
        IndexOrder::AsStored => {
            for part in [&matrix.offsets, &matrix.indices, &matrix.values] {
                nodes.push(part.sequence(matrix.budget.as_ref()));
            }
        }
        IndexOrder::Scipy => {
            let offsets = matrix.offsets.column.vec(matrix.offsets.range.clone());
            let offsets = offsets.map_err(|error| error.malformed("an offset"))?;
            let lines = OrderedLines::new(&offsets, &matrix.indices, &matrix.values, matrix.order)?;
            nodes.extend([lines.offsets, lines.indices, lines.values]);
        }
    }
    Ok(Bare::lone(presented(shape.field_names(), nodes)))
}

/// The array type that has these fields.
///
/// The struct's name settles which of two types with the same fields is meant, but is not required.
fn dense_shape(name: &str, fields: &[&str]) -> Option<&'static DenseSignature> {
    let mut found = None;
    for shape in DENSE {
        let has_these_fields = shape.fields.len() == fields.len()
            && shape.fields.iter().all(|(field, _)| fields.contains(field));
        if has_these_fields && shape.name == name {
            return Some(shape);
        }
        if has_these_fields && found.is_none() {
            found = Some(shape);
        }
    }
    found
}

fn dense_struct(value: &Bare, mut array: ArrayView, shape: &DenseSignature) -> Result<Bare> {
    let holds_bytes = shape.fields.iter().any(|(_, role)| *role == Role::Bytes);
    if holds_bytes
        && array.elements.as_numbers().is_none()
        && let Some(numbers) = array.numbers()?
    {
        array = numbers.into();
    }
    let form = if shape.forms.contains(&array.form) {
        array.form
    } else {
        shape.forms[0]
    };
    let mut members = Vec::with_capacity(shape.fields.len());
    for &(name, role) in shape.fields {
        members.push(Member::new(name, dense_field(value, &array, form, role)?));
    }
    let kind = RecordKind::Presented;
    Ok(Bare::lone(Body::Record(RecordNode::new(kind, members))))
}

/// One field of the struct that shows `array` in this `form`.
fn dense_field(value: &Bare, array: &ArrayView, form: Form, role: Role) -> Result<Node> {
    let numbers = || match NumberColumn::of(&array.elements) {
        Some(column) => Ok(column),
        None => Err(value.mismatch("an array of numbers")),
    };
    Ok(match role {
        Role::Version => Node::number(1u8),
        Role::Rows => Node::size(matrix_shape(value, array)?[0]),
        Role::Cols => Node::size(matrix_shape(value, array)?[1]),
        Role::Shape => Body::Shape(array.shape.clone()).into(),
        Role::ColumnMajor => Node::number(is_column_major(form)),
        Role::TypeName => Node::text(numbers()?.ty.name()),
        Role::BurnType => burn_type(numbers()?.ty, array.form),
        Role::Elements if is_column_major(form) => flattened_by_columns(array),
        Role::Elements => flattened(array),
        Role::Bytes => {
            let column = numbers()?;
            let range = array.start..array.start + array.element_count();
            Body::RawBytes(NumberRange { column, range }).into()
        }
    })
}

fn burn_type(ty: ElementType, saved_as: Form) -> Node {
    // Only older versions of burn, which save `Form::Burn`, have `Bool` as a unit variant.
    if ty == ElementType::Bool && saved_as != Form::Burn {
        let (variant, storage) = BURN_BOOL;
        return presented([variant], vec![Node::text(storage)]).into();
    }
    Node::text(&burn_name(ty))
}

/// The elements as one sequence, row after row.
fn flattened(array: &ArrayView) -> Node {
    Node::array(
        Form::Plain,
        &[array.element_count()],
        array.elements.clone(),
        array.start,
        array.budget.as_ref(),
    )
}

/// The elements as one sequence, column after column.
fn flattened_by_columns(array: &ArrayView) -> Node {
    let [rows @ (2..), cols @ (2..)] = array.shape[..] else {
        return flattened(array);
    };
    let elements = transposed(array.elements.clone(), array.start, [rows, cols]);
    Node::plain_array(&[rows * cols], elements, None)
}

fn matrix_shape(value: &Bare, array: &ArrayView) -> Result<[usize; 2]> {
    match array.shape[..] {
        [rows, cols] => Ok([rows, cols]),
        // An empty sequence does not show how long its rows would be.
        [0] => Ok([0, 0]),
        _ => Err(value.mismatch("a 2-D array")),
    }
}

/// The value for a type that is known to be one of nalgebra's matrices of this `form`.
pub(crate) fn for_nalgebra(value: Bare, form: Form) -> Result<Bare> {
    // A build without the feature `nalgebra` saved the tuple itself.
    if matches!(value.body(), Body::Tuple(_)) && value.array()?.is_none() {
        return Ok(value);
    }
    as_nalgebra(&value, form)
}

/// The value for a tuple of `len` items, which may be one of nalgebra's matrices.
#[inline]
pub(crate) fn for_tuple(value: Bare, len: usize) -> Result<Bare> {
    if let Body::Array(array) = value.body()
        && is_nalgebra(array.form)
    {
        let saved = as_nalgebra(&value, array.form)?;
        if saved.sequence()?.is_some_and(|items| items.len() == len) {
            return Ok(saved);
        }
    }
    Ok(value)
}
