//! An array mapped into memory.

use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Pod;

use super::Entry;
use super::slices::plain_dataset;
use crate::base::bulk;
use crate::base::element::Element;
use crate::base::error::{Result, bail};

impl Entry<'_> {
    /// Maps an uncompressed array of `T` into memory, in a time that does not depend on its size.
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
            let Some((file, start)) = location else {
                bail!(
                    Unsupported,
                    "only a contiguous little-endian array in a file on disk opened for reading can be mapped"
                );
            };
            let offset = start.saturating_add((range.start * size_of::<T>()) as u64);
            if !offset.is_multiple_of(align_of::<T>() as u64) {
                bail!(
                    Unsupported,
                    "the array is at offset {offset}, which is not aligned for {}",
                    T::TYPE
                );
            }
            // SAFETY: the caller promises that the file does not change.
            mapped.map = Some(unsafe { bulk::map(&file, offset, range.len() * size_of::<T>()) }?);
            Ok(mapped)
        })
    }
}

/// An array that [`Entry::map`] has mapped, as a slice in row-major order. It outlives its archive.
#[derive(Debug)]
pub struct Mapped<T> {
    /// `None` for an empty array, which cannot be mapped.
    map: Option<memmap2::Mmap>,
    element: PhantomData<T>,
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.map {
            Some(map) => bytemuck::cast_slice(map),
            None => &[],
        }
    }
}
