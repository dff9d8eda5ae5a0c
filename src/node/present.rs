//! Showing an array in the serde shape of some type: the one asked for, or the one that saved it.

use std::rc::Rc;

use super::{At, Dense, Field, Node, Numbers, RecordKind};
use crate::array::crates::{self, BURN_BOOL, COMPRESSED, DENSE, Role, SPARSE, STORAGE, burn_name, is_column_major};
use crate::element::ElementType;
use crate::error::{Error, Result};
use crate::format::{Form, Nothing};

/// The struct with these fields, if they are those of an array type and the bare value is an array.
pub(crate) fn as_struct(at: &At, name: &str, fields: &[&str]) -> Result<Option<At>> {
    let asked = |names: &mut dyn Iterator<Item = &str>| names.eq(fields.iter().copied());
    match &*at.node {
        Node::Sparse(sparse) => Ok(SPARSE
            .iter()
            .position(|shape| asked(&mut shape.fields.into_iter()))
            .map(|position| at.beside(sparse.presented(position)))),
        Node::Compressed(matrix) => match COMPRESSED.iter().find(|shape| asked(&mut shape.field_names())) {
            Some(shape) if shape.by_rows.is_some_and(|by_rows| by_rows != matrix.by_rows) => {
                Err(at.mismatch(if matrix.by_rows { "a CSC matrix" } else { "a CSR matrix" }))
            }
            Some(shape) => Ok(Some(compressed(matrix, shape))),
            None if fields.contains(&crate::format::names::SHAPE) => Ok(Some(at.beside(&matrix.group))),
            None => as_saved(at),
        },
        Node::Numbers(numbers)
            if numbers.ty.part().is_some() && matches!(fields, ["r", "i"] | ["re", "im"] | ["real", "imag"]) =>
        {
            let parts = at.items()?.expect("a complex number has parts");
            let field = |(position, name): (usize, &&str)| {
                let part = parts.get(position);
                Field::new(*name, Node::indirect(move |_| Ok((part.node.clone(), part.row))))
            };
            Ok(Some(At::new(Node::record(RecordKind::Presented, fields.iter().enumerate().map(field)), 0)))
        }
        _ => {
            let same_fields = |shape: &&crates::Dense| {
                shape.fields.len() == fields.len() && shape.fields.iter().all(|field| fields.contains(&field.0))
            };
            // The name settles which of two types with the same fields is meant, but is not required.
            let candidates = DENSE.iter().filter(same_fields);
            let Some(shape) = candidates.clone().find(|shape| shape.name == name).or(candidates.into_iter().next())
            else {
                return Ok(None);
            };
            at.dense()?.map(|dense| dense_struct(at, &dense, shape)).transpose()
        }
    }
}

/// A bare value as the type that saved it gave it to serde, if that differs from how it is stored.
pub(crate) fn as_saved(at: &At) -> Result<Option<At>> {
    match &*at.node {
        Node::Sparse(sparse) => Ok(SPARSE
            .iter()
            .position(|shape| shape.form == sparse.form)
            .map(|position| at.beside(sparse.presented(position)))),
        Node::Compressed(matrix) => {
            let shape = COMPRESSED.iter().find(|shape| {
                shape.form == matrix.form && shape.by_rows.is_none_or(|by_rows| by_rows == matrix.by_rows)
            });
            Ok(Some(shape.map_or_else(|| at.beside(&matrix.group), |shape| compressed(matrix, shape))))
        }
        Node::Array(array) if crates::is_nalgebra(array.form) => nalgebra(at, array.form).map(Some),
        Node::Array(array) => {
            let shape = DENSE.iter().find(|shape| shape.forms.contains(&array.form));
            shape.zip(at.dense()?).map(|(shape, dense)| dense_struct(at, &dense, shape)).transpose()
        }
        _ => Ok(None),
    }
}

fn compressed(matrix: &super::Compressed, shape: &crates::Compressed) -> At {
    let storage = shape.by_rows.is_none().then(|| Node::text(STORAGE.1[usize::from(matrix.by_rows)]));
    let nodes = storage.into_iter().chain(matrix.shape.map(Node::number)).chain(matrix.parts.iter().cloned());
    At::new(
        Node::record(RecordKind::Presented, shape.field_names().zip(nodes).map(|(name, node)| Field::new(name, node))),
        0,
    )
}

/// The elements as one sequence, by rows or by columns.
fn flat(dense: &Dense, by_columns: bool) -> Rc<Node> {
    let (leaf, start, len) = (dense.leaf.clone(), dense.start, dense.range().len());
    match dense.shape[..] {
        [rows @ (2..), cols @ (2..)] if by_columns => {
            Node::array(Form::Plain, &[len], transposed(leaf, start, [rows, cols]), 0, None)
        }
        _ => Node::array(Form::Plain, &[len], leaf, start, dense.access.as_ref()),
    }
}

/// The elements of a row-major matrix, column after column.
pub(crate) fn transposed(leaf: Rc<Node>, start: usize, [rows, cols]: [usize; 2]) -> Rc<Node> {
    match Numbers::transposed(&leaf, start, [rows, cols]) {
        Some(numbers) => Rc::new(Node::Numbers(numbers)),
        None => Node::indirect(move |index| Ok((leaf.clone(), start + index % rows * cols + index / rows))),
    }
}

fn matrix_shape(at: &At, dense: &Dense) -> Result<[usize; 2]> {
    match dense.shape[..] {
        [rows, cols] => Ok([rows, cols]),
        // An empty sequence does not show how long its rows would be.
        [0] => Ok([0, 0]),
        _ => Err(at.mismatch("a 2-D array")),
    }
}

fn dense_struct(at: &At, dense: &Dense, shape: &crates::Dense) -> Result<At> {
    let form = if shape.forms.contains(&dense.form) { dense.form } else { shape.forms[0] };
    let ty = || dense.numbers().map(|numbers| numbers.ty).ok_or_else(|| at.mismatch("an array of numbers"));
    let field = |&(name, role): &(&str, Role)| {
        let node = match role {
            Role::Version => Node::number(1u8),
            Role::Rows => Node::number(matrix_shape(at, dense)?[0]),
            Role::Cols => Node::number(matrix_shape(at, dense)?[1]),
            Role::Shape => Rc::new(Node::Shape(dense.shape.clone())),
            Role::ColumnMajor => Node::number(is_column_major(form)),
            Role::TypeName => Node::text(ty()?.name()),
            Role::BurnType if ty()? == ElementType::Bool && dense.form != Form::Burn => {
                Node::record(RecordKind::Presented, [Field::new(BURN_BOOL.0, Node::text(BURN_BOOL.1))])
            }
            Role::BurnType => Node::text(&burn_name(ty()?)),
            Role::Elements => flat(dense, is_column_major(form)),
            Role::Bytes => ty().map(|_| Rc::new(Node::Raw(dense.leaf.clone(), dense.range())))?,
        };
        Ok::<_, Error>(Field::new(name, node))
    };
    Ok(At::new(Node::record(RecordKind::Presented, shape.fields.iter().map(field).collect::<Result<Vec<_>>>()?), 0))
}

/// A bare array as one of nalgebra's tuples, in which a size fixed by the type is a unit.
pub(crate) fn nalgebra(at: &At, form: Form) -> Result<At> {
    let dense = at.dense()?.ok_or_else(|| at.mismatch("an array"))?;
    let [rows, cols] = match (form, &dense.shape[..]) {
        (Form::NalgebraFixed, _) => return Ok(At::new(flat(&dense, true), 0)),
        (Form::NalgebraFixedRows, &[len]) => [1, len],
        (Form::NalgebraFixedColumns, &[len]) => [len, 1],
        _ => matrix_shape(at, &dense)?,
    };
    let size = |fixed: Form, size: usize| if form == fixed { Node::nothing(Nothing::Unit) } else { Node::number(size) };
    Ok(At::new(
        Rc::new(Node::Tuple(vec![
            flat(&dense, true),
            size(Form::NalgebraFixedRows, rows),
            size(Form::NalgebraFixedColumns, cols),
        ])),
        0,
    ))
}
