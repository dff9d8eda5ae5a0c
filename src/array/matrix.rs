//! A row-major matrix.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result, bail};

/// A matrix in row-major order, stored as a 2-D dataset.
///
/// ```
/// let matrix = serde_hdf5::Matrix::new(2, 3, vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!(matrix[(1, 0)], 4.0);
/// let rows: Vec<Vec<f32>> = serde_hdf5::from_slice(&serde_hdf5::to_vec(&matrix)?)?;
/// assert_eq!(rows[1], matrix.row(1));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedMatrix<T>")]
pub struct Matrix<T> {
    rows: usize,
    cols: usize,
    data: Vec<T>,
}

/// The same fields as they come from a file, before they are checked against each other.
#[derive(Deserialize)]
#[serde(rename = "Matrix", expecting = "a matrix")]
struct UncheckedMatrix<T> {
    rows: usize,
    cols: usize,
    data: Vec<T>,
}

impl<T> TryFrom<UncheckedMatrix<T>> for Matrix<T> {
    type Error = Error;

    fn try_from(UncheckedMatrix { rows, cols, data }: UncheckedMatrix<T>) -> Result<Self> {
        Self::new(rows, cols, data)
    }
}

impl<T> Matrix<T> {
    /// A matrix of `data`, row after row.
    ///
    /// # Errors
    /// It fails unless there are `rows * cols` elements.
    pub fn new(rows: usize, cols: usize, data: Vec<T>) -> Result<Self> {
        if rows.checked_mul(cols) != Some(data.len()) {
            bail!(
                Invalid,
                "a {rows} x {cols} matrix cannot be made of {} elements",
                data.len()
            );
        }
        Ok(Self { rows, cols, data })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One row.
    ///
    /// # Panics
    /// It panics if there is no such row.
    pub fn row(&self, row: usize) -> &[T] {
        assert!(
            row < self.rows,
            "row {row} of a matrix with {} rows",
            self.rows
        );
        &self.data[row * self.cols..][..self.cols]
    }

    /// The elements, row after row.
    pub fn as_slice(&self) -> &[T] {
        &self.data
    }

    /// The elements, row after row.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.data
    }

    /// The elements, row after row.
    pub fn into_vec(self) -> Vec<T> {
        self.data
    }

    fn position(&self, (row, col): (usize, usize)) -> usize {
        assert!(
            row < self.rows && col < self.cols,
            "({row}, {col}) in a {} x {} matrix",
            self.rows,
            self.cols
        );
        row * self.cols + col
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, index: (usize, usize)) -> &T {
        &self.data[self.position(index)]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, index: (usize, usize)) -> &mut T {
        let position = self.position(index);
        &mut self.data[position]
    }
}
