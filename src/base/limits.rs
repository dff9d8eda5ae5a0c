//! What things cost, and how much a file may expand to when it is loaded.
//!
//! Every price is set here. A load charges a [`Budget`] as it goes. A read in pieces reserves the
//! same prices beforehand (`archive/reserve.rs`). A save adds them up too, and pads a file that would
//! pass the default limits (`layout/loadable.rs`).

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::error::{Error, ErrorKind, Result, error};

/// The price of an element that is not a number. Such an element need not be stored at all, and
/// still takes time and memory to load.
pub(crate) const ROW_COST: usize = 16;
/// The price of visiting a chunk. Finding one takes about as long as reading so many bytes.
pub(crate) const CHUNK_COST: usize = 4096;
/// The price of a row without elements, which a load into a tensor gets free. Printing it is not.
const EMPTY_ROW_COST: usize = 1;
/// A sequence that is no longer than this may be a tuple, whose members a load gets free.
pub(crate) const MAX_TUPLE_LEN: usize = 32;

/// A chunk may be much larger than the part of it that is wanted. Decoding so many of its bytes
/// counts as one toward [`Budget::count_work`], which allows for very well compressed chunks.
pub(crate) const DECODED_BYTES_PER_WORK: usize = 16;

/// How often a load may read the same part of a dataset. It reads pages, and a row that lies
/// across two of them makes it read the first one's last chunks again.
pub(crate) const READS_OF_AN_ARRAY: u64 = 2;
/// The same inside a table. A walk through a tree jumps between rows, and reads several pages of
/// each column before it gives up and reads the whole.
pub(crate) const READS_OF_A_COLUMN: u64 = 8;

/// What even the smallest file may expand to.
const FREE_BYTES: u64 = 64 << 20;
/// What each byte of a file adds to that.
pub(crate) const EXPANSION: u64 = 256;
/// The first bytes of a file add more, because masks and other very regular arrays are ordinary
/// and make tiny files. This allows them up to 1 GiB.
const EARLY_EXPANSION: u64 = 4096;
const EARLY_BYTES: u64 = 256 << 10;

/// How many objects even the smallest file may lead to.
const FREE_OBJECTS: u64 = 10_000;
/// Nothing that leads to an object takes less space in a file than a reference does.
const BYTES_PER_OBJECT: u64 = 8;

const MAX_BYTES_SETTING: &str = "Options::max_bytes";
const MAX_OBJECTS_SETTING: &str = "Options::max_objects";

/// The default of [`Options::max_bytes`](crate::Options::max_bytes) for a file of this size.
pub(crate) fn default_max_bytes(file_size: u64) -> u64 {
    let early = file_size.min(EARLY_BYTES);
    let rest = file_size - early;
    (FREE_BYTES + early * EARLY_EXPANSION).saturating_add(rest.saturating_mul(EXPANSION))
}

/// The smallest size that a file must have for its default limit to reach `cost`.
pub(crate) fn file_size_for(cost: u64) -> u64 {
    let early_limit = default_max_bytes(EARLY_BYTES);
    if cost <= early_limit {
        cost.saturating_sub(FREE_BYTES).div_ceil(EARLY_EXPANSION)
    } else {
        EARLY_BYTES + (cost - early_limit).div_ceil(EXPANSION)
    }
}

/// What reading a dataset once is charged.
pub(crate) fn dataset_cost(shape: &[usize], element_size: usize, chunk: Option<&[usize]>) -> u64 {
    let data_cost = cost_of(shape.iter().product(), element_size);
    data_cost.saturating_add(chunks_cost(shape, chunk))
}

/// What visiting all the chunks of a dataset is charged, if it has any.
pub(crate) fn chunks_cost(shape: &[usize], chunk: Option<&[usize]>) -> u64 {
    let Some(chunk) = chunk else {
        return 0;
    };
    let mut cost = CHUNK_COST as u64;
    for (len, &chunk_len) in shape.iter().zip(chunk) {
        cost = cost.saturating_mul(len.div_ceil(chunk_len.max(1)) as u64);
    }
    cost
}

/// What a walk through an array is charged, at `price` for each element.
///
/// An array of shape `[n, 0]` has no elements, and is charged for its `n` empty rows.
pub(crate) fn walk_cost(shape: &[usize], price: usize) -> u64 {
    let (axes, price) = match shape.iter().position(|&len| len == 0) {
        None => (shape, price),
        Some(0) => return 0,
        Some(empty_axis) => (&shape[..empty_axis], EMPTY_ROW_COST),
    };
    let mut cost = price as u64;
    for &len in axes {
        cost = cost.saturating_mul(len as u64);
    }
    cost
}

/// What handing out an array as nested sequences is charged for its inner sequences.
pub(crate) fn nesting_cost(shape: &[usize]) -> u64 {
    let mut sequences = 0usize;
    for rank in 1..shape.len() {
        sequences = sequences.saturating_add(shape[..rank].iter().product());
    }
    rows_cost(sequences)
}

/// What a sequence of so many elements is charged, if they are not numbers.
pub(crate) fn rows_cost(rows: usize) -> u64 {
    cost_of(rows, ROW_COST)
}

#[inline]
fn cost_of(count: usize, price: usize) -> u64 {
    (count as u64).saturating_mul(price as u64)
}

/// Whether an error comes from a [`Budget`], so that reading on would be pointless.
pub(crate) fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Limit
        && matches!(
            error.remedy(),
            Some(MAX_BYTES_SETTING | MAX_OBJECTS_SETTING)
        )
}

/// The limits that the user has set. `None` stands for the default, which grows with the file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub bytes: Option<u64>,
    pub objects: Option<u64>,
}

/// The limits of one load, and how much of them it has used.
#[derive(Default)]
pub(crate) struct Budget {
    limits: Limits,
    /// The size of all files that the load has opened.
    file_bytes: AtomicU64,
    other_files: Mutex<HashSet<PathBuf>>,
    spent_bytes: AtomicU64,
    /// What the caller has announced that it will read in pieces.
    reserved_bytes: AtomicU64,
    /// The shared values among that, by the identity of their objects.
    reserved_shared: Mutex<HashSet<u128>>,
    opened_objects: AtomicU64,
    /// See [`Budget::count_work`].
    work: AtomicU64,
}

impl Budget {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// Counts a file's size toward the default limits.
    pub(crate) fn admit_file(&self, size: u64) {
        self.file_bytes.fetch_add(size, Relaxed);
    }

    /// Counts a file that the first one leads to, unless it has been counted already.
    pub(crate) fn admit_other_file(&self, path: &Path, size: u64) {
        let mut counted = self
            .other_files
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if counted.insert(path.to_owned()) {
            self.admit_file(size);
        }
    }

    /// Fails if `count` more elements of `size` bytes would pass the limit. It counts nothing.
    #[inline]
    pub(crate) fn afford(&self, count: usize, size: usize) -> Result<()> {
        self.check_bytes(self.spent_with(count, size))
    }

    /// Counts data that is about to be read. Only the loading thread calls this.
    #[inline]
    pub(crate) fn spend(&self, count: usize, size: usize) -> Result<()> {
        let total = self.spent_with(count, size);
        self.check_bytes(total)?;
        self.spent_bytes.store(total, Relaxed);
        Ok(())
    }

    /// Counts data that will be read in pieces, each of which is then limited by itself.
    pub(crate) fn reserve(&self, bytes: u64) -> Result<()> {
        let total = self.reserved_bytes.load(Relaxed).saturating_add(bytes);
        self.check_bytes(total)?;
        self.reserved_bytes.store(total, Relaxed);
        Ok(())
    }

    /// Notes that a shared value is about to be reserved, and tells whether that is the first time.
    pub(crate) fn is_first_holder_of(&self, object: u128) -> bool {
        let mut reserved = self
            .reserved_shared
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        reserved.insert(object)
    }

    #[inline]
    fn spent_with(&self, count: usize, size: usize) -> u64 {
        self.spent().saturating_add(cost_of(count, size))
    }

    /// What this read has been charged so far.
    pub(crate) fn spent(&self) -> u64 {
        self.spent_bytes.load(Relaxed)
    }

    /// What this read may be charged in all.
    #[inline]
    pub(crate) fn max_bytes(&self) -> u64 {
        match self.limits.bytes {
            Some(limit) => limit,
            None => default_max_bytes(self.file_bytes.load(Relaxed)),
        }
    }

    #[inline]
    fn check_bytes(&self, total: u64) -> Result<()> {
        let limit = self.max_bytes();
        if total <= limit {
            return Ok(());
        }
        let error = error!(
            Limit,
            "the data expands to {total} bytes or more, past the limit of {limit}; \
             `Options::max_bytes` raises it"
        );
        Err(error.with_remedy(MAX_BYTES_SETTING))
    }

    /// Counts an object or an attribute that is about to be opened.
    pub(crate) fn count_object(&self) -> Result<()> {
        let limit = match self.limits.objects {
            Some(limit) => limit,
            None => FREE_OBJECTS + self.file_bytes.load(Relaxed) / BYTES_PER_OBJECT,
        };
        if self.opened_objects.fetch_add(1, Relaxed) < limit {
            return Ok(());
        }
        let error = error!(
            Limit,
            "the links lead to more objects than the limit of {limit}; \
             `Options::max_objects` raises it"
        );
        Err(error.with_remedy(MAX_OBJECTS_SETTING))
    }

    /// Counts bytes that take time to go through and are not kept, such as those of a header.
    ///
    /// A small file can make a load go through the same bytes again and again. A low `max_bytes` is
    /// about memory, and so does not lower the limit on this.
    #[inline]
    pub(crate) fn count_work(&self, bytes: usize) -> Result<()> {
        let before = self.work.fetch_add(bytes as u64, Relaxed);
        let default_limit = default_max_bytes(self.file_bytes.load(Relaxed));
        let limit = default_limit.max(self.max_bytes());
        if before.saturating_add(bytes as u64) <= limit {
            return Ok(());
        }
        let error = error!(
            Limit,
            "the file's structures lead through more than {limit} bytes; \
             `Options::max_bytes` raises the limit"
        );
        Err(error.with_remedy(MAX_BYTES_SETTING))
    }

    /// Runs a read whose bytes count only if it succeeds, since they are then read in another way.
    pub(crate) fn unless_failed<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let bytes_before = self.spent();
        read().inspect_err(|_| self.spent_bytes.store(bytes_before, Relaxed))
    }

    /// Runs a read whose result is handed to the user, so that it does not count against the next.
    pub(crate) fn separately<T>(&self, read: impl FnOnce() -> T) -> T {
        let bytes_before = self.spent_bytes.load(Relaxed);
        let objects_before = self.opened_objects.load(Relaxed);
        let work_before = self.work.load(Relaxed);
        let result = read();
        self.work.store(work_before, Relaxed);
        self.spent_bytes.store(bytes_before, Relaxed);
        self.opened_objects.store(objects_before, Relaxed);
        result
    }
}
