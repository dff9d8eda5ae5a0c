//! Loading an entry, whole or row by row.

use std::ops::{Bound, Range, RangeBounds};

use serde::de::DeserializeOwned;

use super::Entry;
use crate::base::error::{Result, bail};
use crate::de::{Deserializer, ReadScope};
use crate::node::{Cursor, SequenceView};
use crate::table::Table;

impl<'a> Entry<'a> {
    /// Loads it.
    ///
    /// # Errors
    /// It fails as [`from_file`](crate::from_file) does: if the value does not fit `T`, passes a
    /// limit or cannot be read.
    pub fn get<T: DeserializeOwned>(&self) -> Result<T> {
        self.read(|| self.start(self.value.clone().into()).load())
    }

    /// A deserializer for it, to give to a `DeserializeSeed` or to one of serde's adapters.
    ///
    /// Its errors name the file and the whole path, and it has the limits to itself, as
    /// [`Entry::get`] does. It keeps the file open. After the archive's next change, it fails.
    ///
    /// ```
    /// # use std::collections::BTreeMap;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// serde_hdf5::to_file(&path, &BTreeMap::from([("steps", [1, 2, 3])]))?;
    /// let archive = serde_hdf5::Archive::open(&path)?;
    ///
    /// let mut json = Vec::new();
    /// let deserializer = archive.entry("")?.deserializer();
    /// serde_transcode::transcode(deserializer, &mut serde_json::Serializer::new(&mut json))?;
    /// assert_eq!(json, br#"{"steps":[1,2,3]}"#);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn deserializer(&self) -> Deserializer {
        let scope = ReadScope {
            file: self.place.archive.path.clone(),
            path: self.place.path.clone(),
            budget: self.place.budget.clone(),
        };
        self.start(self.value.clone().into()).in_scope(scope)
    }

    /// Its key, if it came from the members of a map that is stored as keys and values.
    ///
    /// # Errors
    /// It fails if the key does not fit `T`.
    pub fn key<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(key) = self.place.key.clone() else {
            return Ok(None);
        };
        let deserializer = Deserializer::at(key, self.place.depth);
        self.read(|| deserializer.load()).map(Some)
    }

    /// Loads a range of a sequence's elements: records, sparse rows, or an array's first axis.
    ///
    /// # Errors
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if it is no sequence, and
    /// [`Range`](crate::ErrorKind::Range) if the range passes its end. An element can fail as in
    /// [`Entry::get`].
    pub fn rows<T: DeserializeOwned>(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let items = self.located(self.items())?;
        self.read(|| {
            let rows = checked_rows(&range, items.len())?;
            self.place.budget.spend(rows.len(), 1)?;
            rows.map(|index| self.item(&items, index)).collect()
        })
    }

    /// Loads the elements at these positions, in this order. A position may be repeated.
    ///
    /// It is made for the shuffled batches of a training loop. Keep one entry for all of them.
    /// Once its reads of a dataset of up to 256 MiB have cost half as much as the whole would, it
    /// holds that dataset in memory.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("samples.h5");
    /// serde_hdf5::to_file(&path, &[[0, 1], [10, 11], [20, 21]])?;
    /// let archive = serde_hdf5::Archive::open(&path)?;
    /// let batch: Vec<[i32; 2]> = archive.entry("")?.gather(&[2, 0, 2])?;
    /// assert_eq!(batch, [[20, 21], [0, 1], [20, 21]]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`Entry::rows`] does.
    pub fn gather<T: DeserializeOwned>(&self, positions: &[usize]) -> Result<Vec<T>> {
        let items = self.located(self.items())?;
        self.read(|| gather(&items, positions, |row| self.item(&items, row)))
    }

    /// Reads a range of a sequence's elements as columns. See [`Table`] for an example.
    ///
    /// # Errors
    /// It fails as [`Entry::rows`] does, and with [`Unsupported`](crate::ErrorKind::Unsupported)
    /// for rows that [a table cannot hold](crate::table).
    pub fn table(&self, range: impl RangeBounds<usize>) -> Result<Table> {
        let sequence = self.located(self.indexed())?;
        self.read(|| {
            let depth = self.place.archive.options.depth();
            Table::read(&sequence, depth, |len| checked_rows(&range, len))
        })
    }

    /// Loads a sequence's elements one at a time, in constant memory.
    ///
    /// They may be the records of a log, or the frames of a stack as [`Tensor`](crate::Tensor)s or
    /// [`Matrix`](crate::Matrix)es. Each has the limits to itself.
    ///
    /// # Errors
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if it is no sequence. An element can fail as in
    /// [`Entry::get`], and the others still follow.
    pub fn iter<T: DeserializeOwned>(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Result<T>> + use<'a, T>> {
        let items = self.located(self.items())?;
        let entry = self.clone();
        Ok((0..items.len()).map(move |index| entry.read(|| entry.item(&items, index))))
    }

    /// Counts `bytes` that are about to be read in pieces toward
    /// [`Options::max_bytes`](crate::Options::max_bytes).
    ///
    /// [`Entry::iter`] and [`Entry::blocks`] limit each piece by itself, so a walk over a file that
    /// declares a petabyte would never end. All entries that were reached from one entry share the
    /// count.
    ///
    /// # Errors
    /// [`Limit`](crate::ErrorKind::Limit) if the count would pass the limit.
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.located(self.place.budget.reserve(bytes))
    }

    /// The number of its elements, if it is a sequence.
    pub(in crate::archive) fn sequence_len(&self) -> Result<usize> {
        Ok(self.located(self.items())?.len())
    }

    fn start(&self, cursor: Cursor) -> Deserializer {
        Deserializer::start(cursor, &self.place.archive.options)
    }

    pub(in crate::archive) fn items(&self) -> Result<SequenceView> {
        let value = self.indexed()?;
        match value.sequence()? {
            Some(items) => Ok(items),
            None => Err(value.not_a_sequence("a sequence")),
        }
    }

    fn item<T: DeserializeOwned>(&self, items: &SequenceView, index: usize) -> Result<T> {
        self.start(items.get(index))
            .load()
            .map_err(|error| error.within(index))
    }
}

/// Has `load` give the items at some positions, and returns them in that order.
pub(in crate::archive) fn gather<T>(
    items: &SequenceView,
    positions: &[usize],
    mut load: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let visits = in_file_order(positions, items.len())?;
    items.touch(positions);
    let mut rows: Vec<Option<T>> = positions.iter().map(|_| None).collect();
    for (row, place) in visits {
        rows[place] = Some(load(row)?);
    }
    let filled = |row: Option<T>| row.expect("each place has been visited");
    Ok(rows.into_iter().map(filled).collect())
}

/// Each position with its place among them. In this order, each page and each chunk is needed only once.
pub(in crate::archive) fn in_file_order(
    positions: &[usize],
    len: usize,
) -> Result<Vec<(usize, usize)>> {
    if let Some(row) = positions.iter().find(|&&row| row >= len) {
        bail!(Range, "the row {row} is out of bounds for {len} elements");
    }
    let mut visits: Vec<(usize, usize)> = positions.iter().copied().zip(0..).collect();
    visits.sort_unstable();
    Ok(visits)
}

fn checked_rows(range: &impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&row) => row,
        Bound::Excluded(&row) => row.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&row) => row.saturating_add(1),
        Bound::Excluded(&row) => row,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        bail!(
            Range,
            "the rows {start}..{end} are out of bounds for {len} elements"
        );
    }
    Ok(start..end)
}
