//! Sparse vectors and matrices, which to SciPy are all matrices of compressed lines.

use std::sync::Arc;

use pyo3::prelude::*;
use serde_hdf5::{Embedded, SparseMatrix, Tensor, Value};

use crate::call::OrRaise;
use crate::parts::Dense;

/// The value for a `Sparse` of `_parts.py`, whose lines SciPy has put in order.
pub fn from_python(part: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = part.py();
    let tensor = |name| Dense::of(&part.getattr(name)?)?.to_tensor(py);
    let shape: Vec<usize> = part.getattr("shape")?.extract()?;
    let matrix = SparseMatrix {
        by_rows: part.getattr("by_rows")?.extract()?,
        shape: shape[..].try_into().unwrap_or([1, shape[0]]),
        offsets: tensor("offsets")?.into_vec().or_raise(py)?,
        indices: tensor("indices")?.into_vec().or_raise(py)?,
        values: tensor("values")?,
    };
    if shape.len() == 1 {
        return row(&matrix, 0).or_raise(py);
    }
    if part.getattr("is_of_vectors")?.extract()? {
        let rows = (0..matrix.shape[0]).map(|number| row(&matrix, number).or_raise(py));
        return rows.collect::<PyResult<_>>().map(Value::Sequence);
    }
    Ok(Embedded::new(Arc::new(matrix)).into())
}

fn row(matrix: &SparseMatrix, number: usize) -> serde_hdf5::Result<Value> {
    let entries = matrix.offsets[number] as usize..matrix.offsets[number + 1] as usize;
    let element = matrix.values.element_type();
    let bytes =
        &matrix.values.as_bytes()[entries.start * element.size()..entries.end * element.size()];
    Ok(Value::Sparse {
        dim: matrix.shape[1],
        values: Tensor::from_bytes(element, [entries.len()], bytes)?,
        indices: matrix.indices[entries]
            .iter()
            .map(|&index| index as usize)
            .collect(),
    })
}

/// Sparse vectors of one dimension and one element type, as the rows of a matrix.
pub fn as_matrix(items: &[Value]) -> Option<SparseMatrix> {
    let Value::Sparse {
        dim: cols,
        values: first,
        ..
    } = items.first()?
    else {
        return None;
    };
    let element = first.element_type();
    let mut offsets = vec![0];
    let mut all_indices = Vec::new();
    let mut all_values = Vec::new();
    for item in items {
        let Value::Sparse {
            dim,
            indices,
            values,
        } = item
        else {
            return None;
        };
        // An empty vector does not always show its element type.
        if dim != cols || (values.element_type() != element && !values.is_empty()) {
            return None;
        }
        all_indices.extend(indices.iter().map(|&index| index as u64));
        all_values.extend_from_slice(values.as_bytes());
        offsets.push(all_indices.len() as u64);
    }
    Some(SparseMatrix {
        by_rows: true,
        shape: [items.len(), *cols],
        values: Tensor::from_bytes(element, [all_indices.len()], &all_values).ok()?,
        offsets,
        indices: all_indices,
    })
}
