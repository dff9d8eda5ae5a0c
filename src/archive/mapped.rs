//! An array mapped into memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use bytemuck::Pod;

use super::slices::plain_dataset;
use super::{Entry, StoredArray};
use crate::base::bulk;
use crate::base::element::{Element, ElementType};
use crate::base::error::{Result, bail};
use crate::base::source::SharedSource;
use crate::base::threads::Threads;

/// What one thread checks at a time.
const PIECE_BYTES: usize = 4 << 20;

impl Entry<'_> {
    /// Maps an uncompressed array of `T` into memory, in a time that does not depend on its size.
    ///
    /// Nothing is checked against the file's seal until [`Mapped::verify`] is called.
    ///
    /// Our arrays of 4 KiB or more are aligned for this. `bool` cannot be mapped.
    ///
    /// # Errors
    /// [`Mismatch`](crate::ErrorKind::Mismatch) unless the array's elements are exactly `T`.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) unless it is contiguous, little-endian and
    /// aligned, in a file that is open for reading, and no later or unfinished edit has overwritten it.
    ///
    /// # Safety
    /// While the map lives, nothing may write to the file or shorten it: no edit in place, by this
    /// process or another. Replacing the file, as [`to_file`](crate::to_file) does, is safe.
    pub unsafe fn map<T: Element + Pod>(&self) -> Result<Mapped<T>> {
        self.read(|| {
            let array = self.array_of(T::TYPE)?;
            let mut mapped = Mapped {
                map: None,
                element: PhantomData,
            };
            let range = array.range();
            if range.is_empty() {
                return Ok(mapped);
            }
            let location = match plain_dataset(&array) {
                Some(dataset) if !self.is_editable() => dataset.location()?,
                _ => None,
            };
            let Some(location) = location else {
                bail!(
                    Unsupported,
                    "only a contiguous little-endian array in a file on disk opened for reading can be mapped"
                );
            };
            let skipped_bytes = (range.start * size_of::<T>()) as u64;
            let offset = location.offset.saturating_add(skipped_bytes);
            if !offset.is_multiple_of(align_of::<T>() as u64) {
                bail!(
                    Unsupported,
                    "the array is at offset {offset}, which is not aligned for {}",
                    T::TYPE
                );
            }
            let len = range.len() * size_of::<T>();
            let part = bulk::part_to_map(&location.descriptor, offset, len)?;
            // SAFETY: the caller promises that the file does not change.
            let bytes = unsafe { part.map(&location.descriptor) }?;
            mapped.map = Some(Map {
                bytes,
                offset,
                source: AssertUnwindSafe(location.source),
                threads: location.threads,
                file: self.file_name().map(Path::to_owned),
                path: self.path().to_owned(),
            });
            Ok(mapped)
        })
    }
}

impl StoredArray {
    /// Maps the array copy-on-write: what is written to the map stays in this process.
    ///
    /// It is `None` for an array that [`Entry::map`] would refuse, and for an empty one. Nothing is
    /// checked against the file's seal.
    ///
    /// # Errors
    /// It fails if the file is shorter than the array needs, or if the system refuses.
    ///
    /// # Safety
    /// The same must hold as for [`Entry::map`].
    pub unsafe fn map_copy(&self) -> Result<Option<MappedCopy>> {
        let ty = self.element_type();
        if ty == ElementType::Bool || self.byte_len() == 0 || self.is_in_editable_file {
            return Ok(None);
        }
        let map = || {
            let Some(location) = self.dataset.location()? else {
                return Ok(None);
            };
            if !location.offset.is_multiple_of(ty.size() as u64) {
                return Ok(None);
            }
            let part = bulk::part_to_map(&location.descriptor, location.offset, self.byte_len())?;
            // SAFETY: the caller promises that the file does not change.
            let bytes = unsafe { part.map_copy(&location.descriptor) }?;
            Ok(Some(MappedCopy(bytes)))
        };
        map().map_err(|error| self.locate(error))
    }
}

/// The little-endian bytes of an array that [`StoredArray::map_copy`] has mapped.
#[derive(Debug)]
pub struct MappedCopy(memmap2::MmapMut);

impl Deref for MappedCopy {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for MappedCopy {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// An array that [`Entry::map`] has mapped, as a slice in row-major order. It outlives its archive.
#[derive(Debug)]
pub struct Mapped<T> {
    /// `None` for an empty array, which cannot be mapped.
    map: Option<Map>,
    element: PhantomData<T>,
}

/// The mapped bytes, and where they are from.
struct Map {
    bytes: memmap2::Mmap,
    source: AssertUnwindSafe<SharedSource>,
    offset: u64,
    threads: Threads,
    file: Option<PathBuf>,
    path: String,
}

impl<T> Mapped<T> {
    /// Checks the mapped elements against the file's seal, as a read of them would. That touches all
    /// of them.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("weights.h5");
    /// serde_hdf5::to_file(&path, &vec![0.5f32; 10_000])?;
    ///
    /// let archive = serde_hdf5::Archive::open(&path)?;
    /// // SAFETY: nothing changes the file while the map lives.
    /// let weights = unsafe { archive.entry("")?.map::<f32>() }?;
    /// weights.verify()?;
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Seal`](crate::ErrorKind::Seal) if they are damaged. A file without a seal passes.
    pub fn verify(&self) -> Result<()> {
        let Some(map) = &self.map else {
            return Ok(());
        };
        let source = &*map.source.0;
        let pieces = map.bytes.chunks(PIECE_BYTES).enumerate();
        let checked = map.threads.run(pieces, |(): &mut (), (index, piece)| {
            source.check_copy(map.offset + (index * PIECE_BYTES) as u64, piece)
        });
        checked.map_err(|error| error.within(&map.path).in_any_file(map.file.as_deref()))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes.fmt(f)
    }
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.map {
            Some(map) => bytemuck::cast_slice(&map.bytes),
            None => &[],
        }
    }
}
