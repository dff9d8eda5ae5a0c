//! Arrays that no one process holds: setting space aside for them, and loading boxes of them.
//!
//! The crate `serde-hdf5-mpi` is built on this. Use it directly to do the same with threads, or with
//! another way of passing messages.
//!
//! ```
//! use std::fs::File;
//! use std::io::{Seek, SeekFrom, Write};
//!
//! use serde_hdf5::piecewise::ReservedArray;
//! use serde_hdf5::{ElementType, Options};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("image.h5");
//!
//! let staged = Options::new().stage(&path, &ReservedArray::new(ElementType::U8, &[2, 2]))?;
//!
//! let mut file = File::options().write(true).open(staged.path())?;
//! file.seek(SeekFrom::Start(staged.offsets()[0]))?;
//! file.write_all(&[1, 2, 3, 4])?;
//! staged.commit()?;
//!
//! assert_eq!(serde_hdf5::from_file::<[[u8; 2]; 2]>(&path)?, [[1, 2], [3, 4]]);
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de, ser};

use crate::archive::read_region;
use crate::array::Tensor;
use crate::base::element::{Element, ElementType};
use crate::base::error::{Error, Result, bail};
use crate::base::region::Region;
use crate::base::source::Source;
use crate::column::ArrayType;
use crate::format::Form;
use crate::front::WrittenFile;
use crate::node::Origin;
use crate::options::Options;
use crate::seal::{self, DataStore};

/// It saves as a [`Tensor`] whose elements are not written. Only [`Options::stage`] takes one.
///
/// It always becomes a contiguous and uncompressed dataset of its own, so each sequence and map
/// around it becomes a group.
#[derive(Clone, Copy, Debug)]
pub struct ReservedArray<'a> {
    element_type: ElementType,
    shape: &'a [usize],
}

impl<'a> ReservedArray<'a> {
    /// Stands for an array of this type and shape.
    pub fn new(element_type: ElementType, shape: &'a [usize]) -> Self {
        Self {
            element_type,
            shape,
        }
    }
}

impl Serialize for ReservedArray<'_> {
    fn serialize<S: ser::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ty = ArrayType {
            form: Form::Tensor,
            element: self.element_type,
            shape: self.shape.to_vec(),
        };
        match crate::ser::if_ours(serializer, |ours| ours.push_reserved_array(ty)) {
            Ok(outcome) => outcome,
            Err(_) => Err(ser::Error::custom(
                "space for an array cannot be set aside behind another serializer",
            )),
        }
    }
}

/// A file that is whole but for the elements of its reserved arrays, and that is not yet in its place.
///
/// If it is dropped before [`StagedFile::commit`], it is removed and an old file stays as it was.
#[must_use = "the file is removed unless `commit` is called"]
pub struct StagedFile {
    file: WrittenFile,
    offsets: Vec<u64>,
    target: PathBuf,
    options: Options,
}

impl Options {
    /// Writes a value beside `path` as [`to_file`](crate::to_file) does, with space for each
    /// [`ReservedArray`] in it, and stops before the rename.
    ///
    /// # Errors
    /// It fails as `to_file` does, and if a layout asks for a reserved array to be an attribute or a
    /// part of a column.
    pub fn stage<T: ?Sized + Serialize>(
        &self,
        path: impl AsRef<Path>,
        value: &T,
    ) -> Result<StagedFile> {
        let path = path.as_ref();
        let mut options = self.clone();
        options.takes_reserved_arrays = true;
        let file = options.write_beside(path, value, |_| Ok(()))?;
        file.hand_out().map_err(|error| error.in_file(path))?;
        Ok(StagedFile {
            offsets: file.reserved.iter().map(|place| place.start).collect(),
            file,
            target: path.to_owned(),
            options,
        })
    }
}

impl StagedFile {
    /// The absolute path that it has until the commit.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Where the elements of each reserved array go, in the order that they were serialized.
    ///
    /// They are little-endian and in row-major order. Those that nobody writes are zeros.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// Whether [`Options::sync`] is on. Writers on other machines must then sync what they wrote.
    pub fn needs_sync(&self) -> bool {
        self.options.sync
    }

    /// The length to give to [`Checksums::new`]. It is `None` if the file gets no seal.
    pub fn sealed_len(&self) -> Option<u64> {
        match &self.file.data {
            DataStore::Sealing(store) => store.size().ok(),
            DataStore::Plain(_) => None,
        }
    }

    /// Seals and syncs the file as the options ask, and renames it. All writers must be done.
    ///
    /// The reserved arrays are read back for the seal. [`StagedFile::commit_with`] spares that.
    ///
    /// # Errors
    /// It fails if the file cannot be synced or renamed, or if the old file is being edited.
    pub fn commit(self) -> Result<()> {
        let in_file = |error: Error| error.in_file(&self.target);
        if let DataStore::Sealing(store) = &self.file.data {
            for part in &self.file.reserved {
                store.take_as_written(part.clone()).map_err(in_file)?;
            }
        }
        self.file.commit(&self.options).map_err(in_file)
    }

    /// Does the same with the checksums of all that the writers have written, and reads nothing.
    ///
    /// # Errors
    /// It fails as `commit` does, and if the checksums are not for this file's length.
    pub fn commit_with(self, checksums: Checksums) -> Result<()> {
        let in_file = |error: Error| error.in_file(&self.target);
        if let DataStore::Sealing(store) = &self.file.data {
            store.take_checksums(checksums.0).map_err(in_file)?;
        }
        self.file.commit(&self.options).map_err(in_file)
    }
}

/// What one writer of a [`StagedFile`] adds to its seal.
///
/// ```
/// # use std::fs::File;
/// # use std::io::{Seek, SeekFrom, Write};
/// use serde_hdf5::piecewise::{Checksums, ReservedArray};
/// # use serde_hdf5::{ElementType, Options};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("image.h5");
///
/// let staged = Options::new().stage(&path, &ReservedArray::new(ElementType::U8, &[4]))?;
/// let offset = staged.offsets()[0];
/// let mut checksums = Checksums::new(staged.sealed_len().unwrap())?;
///
/// let mut file = File::options().write(true).open(staged.path())?;
/// file.seek(SeekFrom::Start(offset))?;
/// file.write_all(&[1, 2, 3, 4])?;
/// checksums.add(offset, &[1, 2, 3, 4])?;
/// staged.commit_with(checksums)?;
///
/// assert_eq!(serde_hdf5::from_file::<Vec<u8>>(&path)?, [1, 2, 3, 4]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone)]
pub struct Checksums(seal::Checksums);

impl Checksums {
    /// Those of a writer that has written nothing to a file of this [length](StagedFile::sealed_len).
    ///
    /// # Errors
    /// It fails if there is no memory for them. They take 64 MiB for each terabyte.
    pub fn new(sealed_len: u64) -> Result<Self> {
        seal::Checksums::of_zeros(sealed_len).map(Self)
    }

    /// Notes that `bytes` are written at `offset`. Each byte of the file may be noted only once.
    ///
    /// # Errors
    /// It fails if they pass the end of the file.
    pub fn add(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let len = self.0.len();
        if offset.saturating_add(bytes.len() as u64) > len {
            let count = bytes.len();
            bail!(
                Invalid,
                "{count} bytes at offset {offset} pass the end of a file of {len} bytes"
            );
        }
        self.0.toggle(offset, bytes);
        Ok(())
    }

    /// The checksums as numbers. Those of several writers are joined by XOR, number for number.
    pub fn words_mut(&mut self) -> &mut [u32] {
        self.0.remainders_mut()
    }
}

impl fmt::Debug for Checksums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checksums")
            .field("sealed_len", &self.0.len())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for StagedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StagedFile")
            .field("path", &self.path())
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

/// The elements of a box, as the longest possible ranges of its row-major array, in order.
///
/// ```
/// use serde_hdf5::{Region, piecewise};
///
/// let right_side = Region::new([0, 1], [2, 2]);
/// assert!(piecewise::runs(&right_side, &[2, 3])?.eq([1..3, 4..6]));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// # Errors
/// It fails unless the box lies inside the array.
pub fn runs(
    region: &Region,
    array_shape: &[usize],
) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
    region.check(array_shape)?;
    Ok(region.runs(array_shape))
}

/// Loads one box of an array, in row-major order. Call it from a `Deserialize` impl.
///
/// `choose` gets the array's path as h5py shows it, and its shape.
///
/// ```
/// use serde::{Deserialize, Deserializer};
/// use serde_hdf5::Region;
///
/// struct FirstRow(Vec<f64>);
///
/// impl<'de> Deserialize<'de> for FirstRow {
///     fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
///         let choose = |_path: Option<&str>, shape: &[usize]| Ok(Region::new([0, 0], [1, shape[1]]));
///         serde_hdf5::piecewise::deserialize_region(deserializer, choose).map(Self)
///     }
/// }
///
/// let bytes = serde_hdf5::to_vec(&[[1.0, 2.0], [3.0, 4.0]])?;
/// assert_eq!(serde_hdf5::from_slice::<FirstRow>(&bytes)?.0, [1.0, 2.0]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// The path is `None` for an array that is a row of a column, or that is behind a reference. It is
/// also `None` where serde buffers the value, as under `#[serde(flatten)]`. The whole array is read
/// there.
///
/// # Errors
/// It fails as [`Entry::slice`](crate::Entry::slice) does, and with the message that `choose` returns.
pub fn deserialize_region<'de, T: Element, D: de::Deserializer<'de>>(
    deserializer: D,
    mut choose: impl FnMut(Option<&str>, &[usize]) -> Result<Region, String>,
) -> Result<Vec<T>, D::Error> {
    let from_ours = |ours: crate::Deserializer| {
        let value = ours.cursor().clone().resolve()?;
        let path = value.origin().and_then(Origin::path);
        read_region(&value.bare()?, |shape| {
            choose(path.as_deref(), shape).map_err(<Error as de::Error>::custom)
        })
    };
    let other = match crate::de::if_ours(deserializer, from_ours) {
        Ok(outcome) => return outcome,
        Err(other) => other,
    };
    let whole = Tensor::deserialize(other)?;
    let region = choose(None, whole.shape()).map_err(de::Error::custom)?;
    cut_out(whole, &region).map_err(de::Error::custom)
}

fn cut_out<T: Element>(whole: Tensor, region: &Region) -> Result<Vec<T>> {
    let runs = runs(region, whole.shape())?;
    let elements = whole.into_vec::<T>()?;
    let mut part = Vec::with_capacity(region.len());
    for run in runs {
        part.extend_from_slice(&elements[run]);
    }
    Ok(part)
}
