//! Boxes of an array, and an array mapped into memory.

use std::marker::PhantomData;

use super::Entry;
use crate::array::Tensor;
use crate::array::words::Words;
use crate::element::{Element, ElementType, check_in_place};
use crate::error::{Error, Result, bail};
use crate::h5::{Region, memory, raw};
use crate::node::{Dense, Numbers};

/// Reads a box of an array as elements of type `to`.
fn read(dense: &Dense, numbers: &Numbers, region: &Region, to: ElementType, mut target: &mut [u8]) -> Result<()> {
    let whole = numbers
        .dataset()
        .filter(|dataset| dataset.is_plain() && dense.start == 0 && dataset.extent.shape == dense.shape);
    let Some(dataset) = whole else {
        return region.runs(&dense.shape).try_for_each(|run| {
            let part = target.split_off_mut(..run.len() * to.size()).expect("the runs cover the box");
            numbers.read(dense.start + run.start..dense.start + run.end, to, part)
        });
    };
    if numbers.ty == to {
        dataset.read_region(region, target)?;
        return check_in_place(to, to, target).map_err(|(_, error)| error);
    }
    let mut stored = memory::zeroed(region.len() * numbers.ty.size())?;
    dataset.read_region(region, &mut stored)?;
    crate::element::convert(numbers.ty, &stored, to, target).map_err(|(_, error)| error)
}

impl Entry<'_> {
    /// Runs `read` on the array's numbers, once the box is known to lie inside it.
    fn with_box<T>(&self, region: &Region, read: impl FnOnce(&Dense, &Numbers) -> Result<T>) -> Result<T> {
        self.read(|| {
            let bare = self.content.clone().bare()?;
            let dense = bare
                .dense()?
                .filter(|dense| dense.numbers().is_some())
                .ok_or_else(|| bare.mismatch("an array of numbers"))?;
            let numbers = dense.numbers().expect("just checked");
            region.check(&dense.shape).and_then(|()| numbers.afford(region.len()))?;
            read(&dense, numbers)
        })
    }

    /// Reads a box of an array in row-major order, converted to `T` as on load.
    pub fn slice<T: Element>(&self, region: &Region) -> Result<Vec<T>> {
        self.with_box(region, |dense, numbers| {
            let mut elements = memory::zeroed::<T::Raw>(region.len())?;
            read(dense, numbers, region, T::TYPE, bytemuck::cast_slice_mut(&mut elements))?;
            Ok(elements.into_iter().map(T::from_raw).collect())
        })
    }

    /// The same into a buffer, which must have exactly as many elements as the box.
    pub fn slice_into<T: Element>(&self, region: &Region, buffer: &mut [T]) -> Result<()> {
        let len = buffer.len();
        self.with_box(region, |_, _| {
            if region.len() == len {
                Ok(())
            } else {
                bail!(
                    Invalid,
                    "the buffer has {len} elements, and a box of shape {:?} has {}",
                    region.shape,
                    region.len()
                )
            }
        })?;
        match T::as_raw_mut(buffer) {
            Some(raw) => self.with_box(region, |dense, numbers| {
                read(dense, numbers, region, T::TYPE, bytemuck::cast_slice_mut(raw))
            }),
            None => self.slice(region).map(|elements| buffer.copy_from_slice(&elements)),
        }
    }

    /// Reads a box of an array in its stored type.
    pub fn slice_tensor(&self, region: &Region) -> Result<Tensor> {
        self.with_box(region, |dense, numbers| {
            let mut words = Words::zeroed(numbers.ty, region.len())?;
            read(dense, numbers, region, numbers.ty, words.bytes_mut())?;
            Tensor::from_words(numbers.ty, region.shape.clone(), words)
        })
    }

    /// An array in row-major order, as consecutive boxes of at most `max_len` elements each.
    pub fn blocks(&self, max_len: usize) -> Result<impl Iterator<Item = Result<Tensor>>> {
        let shape = self.dense().map(|dense| dense.shape).ok_or_else(|| self.content.mismatch("an array of numbers"));
        let (shape, step) = (self.located(shape)?, max_len.max(1));
        let len: usize = shape.iter().product();
        let regions = (0..len)
            .step_by(step)
            .flat_map(move |start| Region::covering(&shape, start..len.min(start.saturating_add(step))));
        Ok(regions.map(|region| self.slice_tensor(&region)))
    }

    /// Maps an uncompressed array of `T` into memory, in a time that does not depend on its size.
    ///
    /// Our arrays of 4 KiB or more are aligned for this. `bool` cannot be mapped.
    ///
    /// # Safety
    /// While the map lives, nothing may write to the file or shorten it: no edit in place, by this
    /// process or another. Replacing the file, as [`to_file`](crate::to_file) does, is safe.
    pub unsafe fn map<T: Element + bytemuck::Pod>(&self) -> Result<Mapped<T>> {
        self.read(|| {
            let dense = self.dense().ok_or_else(|| self.content.mismatch("an array of numbers"))?;
            let numbers = dense
                .numbers()
                .filter(|numbers| numbers.ty == T::TYPE)
                .ok_or_else(|| self.content.mismatch(format_args!("an array of {}", T::TYPE)))?;
            if dense.range().is_empty() {
                return Ok(Mapped { map: None, element: PhantomData });
            }
            let Some((file, offset)) =
                numbers.dataset().filter(|dataset| dataset.is_plain()).and_then(|dataset| dataset.location())
            else {
                bail!(Unsupported, "only a contiguous little-endian array in a file opened for reading can be mapped");
            };
            let offset = offset.saturating_add((dense.start * size_of::<T>()) as u64);
            if !offset.is_multiple_of(align_of::<T>() as u64) {
                return Err(Error::new(
                    crate::ErrorKind::Unsupported,
                    format_args!("the array is at offset {offset}, which is not aligned for {}", T::TYPE),
                ));
            }
            // SAFETY: passed on to the caller.
            let map = unsafe { raw::map(file, offset, dense.range().len() * size_of::<T>()) }?;
            Ok(Mapped { map: Some(map), element: PhantomData })
        })
    }
}

/// An array that [`Entry::map`] has mapped, as a slice in row-major order. It outlives its archive.
#[derive(Debug)]
pub struct Mapped<T> {
    map: Option<memmap2::Mmap>,
    element: PhantomData<T>,
}

impl<T: bytemuck::Pod> std::ops::Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.map.as_ref().map_or(&[], |map| bytemuck::cast_slice(map))
    }
}
