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

use std::fmt;
use std::path::Path;

use super::output::Output;
use super::settings::refuse_compression;
use crate::array::Matrix;
use crate::base::error::{Result, error};
use crate::options::Options;
use crate::seal::Checksums;

/// Writes a matrix that SystemDS reads with `read(path, format="hdf5", dataset=name)`.
///
/// It replaces any file at `path` only once it is whole.
///
/// # Errors
///
/// As [`Writer::create`] and [`Writer::finish`].
pub fn write(path: impl AsRef<Path>, name: &str, matrix: &Matrix<f64>) -> Result<()> {
    write_with(path, name, matrix, &Options::new())
}

/// The same as [`write()`], with the `sync` and `progress` of the options.
///
/// # Errors
///
/// As [`Writer::create_with`] and [`Writer::finish`].
pub fn write_with(
    path: impl AsRef<Path>,
    name: &str,
    matrix: &Matrix<f64>,
    options: &Options,
) -> Result<()> {
    let mut writer = Writer::create_with(path, name, matrix.rows(), matrix.cols(), options)?;
    writer.write(matrix.as_slice())?;
    writer.finish()
}

/// Writes a matrix in pieces, for one that does not fit in memory.
///
/// The file appears at [`Writer::finish`]. Dropping the writer leaves any old one as it was.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("m.h5");
/// let mut writer = serde_hdf5::systemds::Writer::create(&path, "X", 100, 2)?;
/// for row in 0..100 {
///     writer.write(&[f64::from(row), 1.0])?;
/// }
/// writer.finish()?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[must_use = "the file appears only at `finish`"]
pub struct Writer {
    output: Output,
    /// It is `None` unless the file is to be sealed.
    checksums: Option<Checksums>,
    /// How many values are still to come.
    missing: usize,
}

impl Writer {
    /// Starts a matrix of this shape.
    ///
    /// # Errors
    ///
    /// - [`Invalid`](crate::ErrorKind::Invalid) unless the name is 1 to 63 printable ASCII
    ///   characters without `/`, and not `.`.
    /// - [`Range`](crate::ErrorKind::Range) unless each side is below 2<sup>31</sup>.
    /// - [`Io`](crate::ErrorKind::Io) if the file cannot be created.
    pub fn create(path: impl AsRef<Path>, name: &str, rows: usize, cols: usize) -> Result<Self> {
        Self::create_with(path, name, rows, cols, &Options::new())
    }

    /// The same as [`Writer::create`], with the `sync`, `seal` and `progress` of the options.
    ///
    /// # Errors
    ///
    /// As [`Writer::create`], and [`Unsupported`](crate::ErrorKind::Unsupported) if the options ask
    /// for compression.
    pub fn create_with(
        path: impl AsRef<Path>,
        name: &str,
        rows: usize,
        cols: usize,
        options: &Options,
    ) -> Result<Self> {
        let path = path.as_ref();
        refuse_compression(options, "SystemDS").map_err(|error| error.in_file(path))?;
        let header = header::bytes(name, rows, cols).map_err(|error| error.in_file(path))?;
        let len = rows * cols;
        let file_size = header.len() + len * size_of::<f64>();

        let mut output = Output::create(path, options)?;
        output.expect_size(|| Ok(file_size as u64))?;
        output.write(&header)?;
        let mut checksums = None;
        if options.seal == Some(true) {
            let sealed = checksums.insert(Checksums::of_zeros(0)?);
            sealed.append(&header);
        }
        Ok(Self {
            output,
            checksums,
            missing: len,
        })
    }

    /// Adds the next values in row-major order: a row, several, or any part of one.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the matrix has no room for them, which writes
    /// nothing. After [`Io`](crate::ErrorKind::Io) or [`Cancelled`](crate::ErrorKind::Cancelled),
    /// every further call fails too.
    pub fn write(&mut self, values: &[f64]) -> Result<()> {
        self.output.check()?;
        if values.len() > self.missing {
            let error = error!(
                Invalid,
                "the matrix has room for {} more values, and was given {}",
                self.missing,
                values.len()
            );
            return Err(error.in_file(self.output.path()));
        }
        self.output.write(bytemuck::cast_slice(values))?;
        if let Some(checksums) = &mut self.checksums {
            checksums.append(bytemuck::cast_slice(values));
        }
        self.missing -= values.len();
        Ok(())
    }

    /// Syncs the file, unless the options say not to, and puts it in place.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if any value is missing,
    /// [`Io`](crate::ErrorKind::Io) if a write failed, and
    /// [`Cancelled`](crate::ErrorKind::Cancelled) if the progress callback asks to stop.
    pub fn finish(mut self) -> Result<()> {
        self.output.check()?;
        if self.missing > 0 {
            let error = error!(Invalid, "the matrix lacks its last {} values", self.missing);
            return Err(error.in_file(self.output.path()));
        }
        if let Some(checksums) = &self.checksums {
            self.output.write_unreported(&checksums.to_trailer())?;
        }
        self.output.commit()
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer")
            .field("path", &self.output.path())
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
