//! Matrices in the narrow subset of HDF5 that Apache SystemDS reads.
//!
//! SystemDS's own files are plain HDF5, and load as any other.
//!
//! ```
//! use serde_hdf5::{Archive, Matrix, systemds};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("m.h5");
//!
//! let matrix = Matrix::new(2, 2, vec![1.0, 2.0, 3.0, 4.0])?;
//! systemds::write(&path, "X", &matrix)?;
//! assert_eq!(Archive::open(&path)?.get::<Matrix<f64>>("X")?, matrix);
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

mod header;

use std::path::Path;

use super::output::Output;
use crate::Matrix;
use crate::error::{Result, error};

/// Writes a matrix that SystemDS reads with `read(path, format="hdf5", dataset=name)`.
///
/// It replaces any file at `path` only once it is whole. [`Writer::create`] lists the limits.
pub fn write(path: impl AsRef<Path>, name: &str, matrix: &Matrix<f64>) -> Result<()> {
    let mut writer = Writer::create(path, name, matrix.rows(), matrix.cols())?;
    writer.write(matrix.as_slice())?;
    writer.finish()
}

/// Writes a matrix in pieces, for one that does not fit in memory.
///
/// The file appears at [`Writer::finish`]. Dropping the writer leaves any old one as it was.
#[must_use = "the file appears only at `finish`"]
pub struct Writer {
    output: Output,
    missing: usize,
}

impl Writer {
    /// Starts a matrix of this shape, each side of which must be below 2<sup>31</sup>.
    ///
    /// The name must be 1 to 63 printable ASCII characters without `/`, and not `.`.
    pub fn create(path: impl AsRef<Path>, name: &str, rows: usize, cols: usize) -> Result<Self> {
        let path = path.as_ref();
        let header = header::bytes(name, rows, cols).map_err(|error| error.in_file(path))?;
        let mut output = Output::create(path)?;
        output.write(&header)?;
        Ok(Self { output, missing: rows * cols })
    }

    /// Adds the next values in row-major order: a row, several, or any part of one.
    pub fn write(&mut self, values: &[f64]) -> Result<()> {
        self.output.check()?;
        let Some(missing) = self.missing.checked_sub(values.len()) else {
            let error =
                error!(Invalid, "the matrix has room for {} more values, and was given {}", self.missing, values.len());
            return Err(error.in_file(&self.output.path));
        };
        self.output.write(bytemuck::cast_slice(values))?;
        self.missing = missing;
        Ok(())
    }

    /// Syncs the file and puts it in place. It fails if any value is missing.
    pub fn finish(self) -> Result<()> {
        self.output.check()?;
        if self.missing > 0 {
            return Err(error!(Invalid, "the matrix lacks its last {} values", self.missing).in_file(&self.output.path));
        }
        self.output.commit(true)
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer")
            .field("path", &self.output.path)
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
