//! An entry that borrows nothing, and can go to another thread.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::entry::in_file_order;
use super::outline::holds_records;
use super::slices::{read_box, read_runs, tensor_of_box};
use super::{Access, Archive, Entry, EntryKind, Outline, Tables};
use crate::array::Tensor;
use crate::array::words::Words;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::region::Region;
use crate::node::NumberArray;
use crate::table::Table;
use crate::value::Value;

/// An [`Entry`] that keeps its file open by itself, and is `Send`. It is for callers that know no
/// types, such as another language's data loader.
///
/// It shows what an [`Outline`] would, so one of MATLAB's arrays has MATLAB's axes. It keeps what
/// it has opened and read, as an entry does for [`Entry::gather`]. After the archive's next change,
/// its reads fail.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("samples.h5");
/// serde_hdf5::to_file(&path, &[[0u8, 1], [10, 11], [20, 21]])?;
/// let samples = serde_hdf5::Archive::open(&path)?.owned_entry("")?;
///
/// let batch = std::thread::spawn(move || samples.gather_tensor(&[2, 0])).join().unwrap()?;
/// assert_eq!(batch.as_slice::<u8>()?, [20, 21, 0, 1]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub struct OwnedEntry {
    /// It borrows from `_archive`, which is dropped after it.
    entry: Entry<'static>,
    array: Option<NumberArray>,
    _archive: Arc<Archive>,
}

// SAFETY: the entry's `Rc`s are all made for it, and so change threads together. No method gives one
// out, or runs the caller's code with one in reach.
unsafe impl Send for OwnedEntry {}

impl Archive {
    /// The value at `path`, as an entry that does not borrow the archive.
    ///
    /// # Errors
    /// It fails if there is no such value.
    pub fn owned_entry(&self, path: &str) -> Result<OwnedEntry> {
        let archive = Arc::new(Self {
            access: Access::Lent {
                file: self.file().map_err(|error| self.locate(error))?,
                is_editable: self.is_editable(),
            },
            path: self.path.clone(),
            options: self.options.clone(),
        });
        // SAFETY: the archive stays at its address for as long as the entry lives, and nothing that
        // borrows it leaves the `OwnedEntry`.
        let borrowed: &'static Self = unsafe { &*Arc::as_ptr(&archive) };
        let entry = borrowed.entry(path)?;
        Ok(OwnedEntry {
            array: entry.read(|| meant_array(&entry))?,
            entry,
            _archive: archive,
        })
    }
}

fn meant_array(entry: &Entry<'_>) -> Result<Option<NumberArray>> {
    if !matches!(entry.kind(), EntryKind::Array | EntryKind::Number) {
        return Ok(None);
    }
    let meant = entry.meant()?;
    if meant.matlab_text().is_some() {
        return Ok(None);
    }
    Ok(meant
        .stored_array()?
        .and_then(|array| array.stored_numbers()))
}

impl OwnedEntry {
    /// See [`Entry::kind`].
    pub fn kind(&self) -> EntryKind {
        self.entry.kind()
    }

    /// See [`Entry::label`].
    pub fn label(&self) -> Option<&str> {
        self.entry.label()
    }

    /// The type of a number, or of the elements of an array of numbers.
    pub fn element_type(&self) -> Option<ElementType> {
        Some(self.array.as_ref()?.numbers().ty)
    }

    /// See [`Entry::shape`].
    pub fn shape(&self) -> Option<Vec<usize>> {
        match &self.array {
            Some(array) => Some(array.shape.clone()),
            None => self.entry.shape(),
        }
    }

    /// See [`Entry::len`].
    #[allow(clippy::len_without_is_empty, reason = "not every entry has a length")]
    pub fn len(&self) -> Option<usize> {
        match &self.array {
            Some(array) => array.shape.first().copied(),
            None => self.entry.len(),
        }
    }

    /// Whether it is a sequence of records that is stored as a table.
    ///
    /// # Errors
    /// It fails if its first row cannot be read.
    pub fn is_table(&self) -> Result<bool> {
        if self.kind() != EntryKind::Sequence {
            return Ok(false);
        }
        let depth = self.entry.archive().options.depth();
        self.entry
            .read(|| holds_records(&self.entry.stored()?, depth))
    }

    /// The names of a struct's fields, the keys of a map, or the positions of a sequence.
    ///
    /// # Errors
    /// It fails as [`Entry::members`] does.
    pub fn keys(&self) -> Result<Vec<Value>> {
        self.entry.keys()
    }

    /// See [`Entry::outline`].
    ///
    /// # Errors
    /// It fails as that does.
    pub fn outline(&self, tables: Tables) -> Result<Outline> {
        self.entry.outline(tables)
    }

    /// The outline of the sequence of its elements at these positions.
    ///
    /// # Errors
    /// It fails as [`Entry::gather`] does.
    pub fn gather(&self, positions: &[usize], tables: Tables) -> Result<Outline> {
        self.entry.outline_of_rows(positions, tables)
    }

    /// See [`Entry::table`].
    ///
    /// # Errors
    /// It fails as that does.
    pub fn table(&self, rows: Range<usize>) -> Result<Table> {
        self.entry.table(rows)
    }

    /// Reads a box of an array of numbers.
    ///
    /// # Errors
    /// It fails as [`Entry::slice_tensor`] does.
    pub fn slice_tensor(&self, region: &Region) -> Result<Tensor> {
        self.entry.read(|| {
            let array = self.array()?;
            region.check(&array.shape)?;
            // One run goes through the page, which may hold it already.
            match region.runs(&array.shape).nth(1) {
                None => tensor_of_box(array, region, read_runs),
                Some(_) => tensor_of_box(array, region, read_box),
            }
        })
    }

    /// Reads the rows of an array of numbers at these positions, in this order, as one array.
    ///
    /// # Errors
    /// It fails as [`Entry::gather`] does, and if the entry is no such array.
    pub fn gather_tensor(&self, positions: &[usize]) -> Result<Tensor> {
        self.entry.read(|| {
            let array = self.array()?;
            let Some((&rows, row_shape)) = array.shape.split_first() else {
                return Err(self.entry.meant()?.not_a_sequence("a sequence"));
            };
            let numbers = array.numbers();
            let row_len: usize = row_shape.iter().product();
            let row_bytes = row_len * numbers.ty.size();
            let len = row_len.saturating_mul(positions.len());
            numbers.afford(len)?;

            let mut words = Words::zeroed(numbers.ty, len)?;
            for (row, place) in in_file_order(positions, rows)? {
                let start = array.range().start + row * row_len;
                let target = &mut words.bytes_mut()[place * row_bytes..][..row_bytes];
                numbers.read(start..start + row_len, numbers.ty, target)?;
            }
            Tensor::from_words(numbers.ty, [&[positions.len()], row_shape].concat(), words)
        })
    }

    fn array(&self) -> Result<&NumberArray> {
        match &self.array {
            Some(array) => Ok(array),
            None => Err(self.entry.meant()?.mismatch("an array of numbers")),
        }
    }
}

impl fmt::Debug for OwnedEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entry.fmt(f)
    }
}
