//! Boxes of an array.

use bytemuck::cast_slice_mut;

use super::Entry;
use crate::array::Tensor;
use crate::array::words::Words;
use crate::base::element::{Element, ElementType, check_in_place, convert};
use crate::base::error::{Result, bail};
use crate::base::memory;
use crate::base::region::Region;
use crate::node::{Bare, NumberArray};
use crate::parse::Dataset;

const NUMBERS: &str = "an array of numbers";

/// A way to read a box of an array as elements of some type.
type ReadBox = fn(&NumberArray, &Region, ElementType, &mut [u8]) -> Result<()>;

impl Entry<'_> {
    /// Reads a box of an array in row-major order, converted to `T` as on a load.
    ///
    /// The axes are those of [`Entry::shape`], so for MATLAB's arrays they are the stored ones.
    ///
    /// ```
    /// use serde_hdf5::{Archive, Region};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("image.h5");
    ///
    /// serde_hdf5::to_file(&path, &[[1u8, 2, 3], [4, 5, 6]])?;
    /// let archive = Archive::open(&path)?;
    /// let right_side = Region::new([0, 1], [2, 2]);
    /// assert_eq!(archive.entry("")?.slice::<u32>(&right_side)?, [2, 3, 5, 6]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the entry is no array of numbers, if the box does not lie inside it or passes
    /// the limit on bytes, or if `T` cannot hold one of its numbers.
    pub fn slice<T: Element>(&self, region: &Region) -> Result<Vec<T>> {
        self.read(|| read_region(&self.in_stored_axes()?, |_| Ok(region.clone())))
    }

    /// Does the same into a buffer, which must have exactly as many elements as the box.
    ///
    /// # Errors
    /// It fails as [`Entry::slice`] does, or if the buffer has another length.
    pub fn slice_into<T: Element>(&self, region: &Region, buffer: &mut [T]) -> Result<()> {
        self.read(|| {
            let array = array_around(&self.in_stored_axes()?, region)?;
            if buffer.len() != region.len() {
                bail!(
                    Invalid,
                    "the buffer has {} elements, and a box of shape {:?} has {}",
                    buffer.len(),
                    region.shape,
                    region.len()
                );
            }
            if let Some(raw) = T::as_raw_mut(buffer) {
                return read_box(&array, region, T::TYPE, cast_slice_mut(raw));
            }
            // Bytes from the file must be checked before they may be called `bool`.
            buffer.copy_from_slice(&read_vec(&array, region)?);
            Ok(())
        })
    }

    /// Reads a box of an array in its stored type.
    ///
    /// # Errors
    /// It fails if the entry is no array of numbers, or if the box does not lie inside it or passes
    /// the limit on bytes.
    pub fn slice_tensor(&self, region: &Region) -> Result<Tensor> {
        self.read_tensor(region, read_box)
    }

    fn read_tensor(&self, region: &Region, read: ReadBox) -> Result<Tensor> {
        self.read(|| tensor_of_box(&number_array(&self.stored()?)?, region, read))
    }

    /// An array in row-major order, as consecutive boxes of at most `max_len` elements each.
    ///
    /// # Errors
    /// It fails if the entry is no array. A box can fail as in [`Entry::slice_tensor`].
    pub fn blocks(&self, max_len: usize) -> Result<impl Iterator<Item = Result<Tensor>>> {
        let shape = match self.array() {
            Some(array) => array.shape,
            None => self.located(self.stored().and_then(|value| Err(value.mismatch(NUMBERS))))?,
        };
        let len: usize = shape.iter().product();
        let block_len = max_len.max(1);
        let regions = (0..len).step_by(block_len).flat_map(move |start| {
            let end = len.min(start.saturating_add(block_len));
            Region::covering(&shape, start..end)
        });
        // Each box is one run. Read so, it shares a page with the next if they have chunks in common.
        Ok(regions.map(|region| self.read_tensor(&region, read_runs)))
    }

    /// The entry's array, if it is stored as one of exactly this type.
    pub(super) fn array_of(&self, ty: ElementType) -> Result<NumberArray> {
        let Some(array) = self.array() else {
            return Err(self.stored()?.mismatch(NUMBERS));
        };
        match array.stored_numbers() {
            Some(array) if array.numbers().ty == array.numbers().target_type(ty) => Ok(array),
            _ => Err(self.stored()?.mismatch(format_args!("an array of {ty}"))),
        }
    }

    /// What its numbers mean, in the axes of [`Entry::shape`].
    fn in_stored_axes(&self) -> Result<Bare> {
        let meant = self.meant()?;
        if meant.has_matlab_axes() {
            return self.stored();
        }
        Ok(meant)
    }
}

/// Reads a box of an array in its own type.
pub(super) fn tensor_of_box(array: &NumberArray, region: &Region, read: ReadBox) -> Result<Tensor> {
    check_box(array, region)?;
    let ty = array.numbers().ty;
    let mut words = Words::zeroed(ty, region.len())?;
    read(array, region, ty, words.bytes_mut())?;
    Tensor::from_words(ty, region.shape.clone(), words)
}

/// The array, once the box is known to lie inside it and within the limit.
fn array_around(value: &Bare, region: &Region) -> Result<NumberArray> {
    let array = number_array(value)?;
    check_box(&array, region)?;
    Ok(array)
}

/// Reads the box of an array that `choose` picks by the array's shape.
pub(crate) fn read_region<T: Element>(
    value: &Bare,
    choose: impl FnOnce(&[usize]) -> Result<Region>,
) -> Result<Vec<T>> {
    let array = number_array(value)?;
    let region = choose(&array.shape)?;
    check_box(&array, &region)?;
    read_vec(&array, &region)
}

fn number_array(value: &Bare) -> Result<NumberArray> {
    match value.number_array()? {
        Some(array) => Ok(array),
        None => Err(value.mismatch(NUMBERS)),
    }
}

fn check_box(array: &NumberArray, region: &Region) -> Result<()> {
    region.check(&array.shape)?;
    array.numbers().afford(region.len())
}

/// The array's dataset, if its stored bytes are the elements as they are in memory.
pub(super) fn plain_dataset(array: &NumberArray) -> Option<&Dataset> {
    let dataset = array.numbers().dataset()?;
    dataset.is_plain().then_some(dataset)
}

fn read_vec<T: Element>(array: &NumberArray, region: &Region) -> Result<Vec<T>> {
    let mut elements = memory::zeroed::<T::Raw>(region.len())?;
    read_box(array, region, T::TYPE, cast_slice_mut(&mut elements))?;
    Ok(elements.into_iter().map(T::from_raw).collect())
}

/// Reads a box of an array as elements of type `to`.
pub(super) fn read_box(
    array: &NumberArray,
    region: &Region,
    to: ElementType,
    target: &mut [u8],
) -> Result<()> {
    let dataset = match plain_dataset(array) {
        Some(dataset) if array.range().start == 0 && dataset.extent.shape == array.shape => dataset,
        _ => return read_runs(array, region, to, target),
    };
    let from = array.numbers().ty;
    let to = array.numbers().target_type(to);
    if from == to {
        dataset.read_region(region, target)?;
        return check_in_place(to, to, target).map_err(|(_, error)| error);
    }
    let mut stored = memory::zeroed(region.len() * from.size())?;
    dataset.read_region(region, &mut stored)?;
    convert(from, &stored, to, target).map_err(|(_, error)| error)
}

/// Does the same for an array that is not a whole dataset, one run of consecutive elements at a time.
pub(super) fn read_runs(
    array: &NumberArray,
    region: &Region,
    to: ElementType,
    mut target: &mut [u8],
) -> Result<()> {
    let start = array.range().start;
    for run in region.runs(&array.shape) {
        let (part, rest) = target.split_at_mut(run.len() * to.size());
        let rows = start + run.start..start + run.end;
        array.numbers().read(rows, to, part)?;
        target = rest;
    }
    Ok(())
}
