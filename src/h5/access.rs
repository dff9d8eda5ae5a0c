//! What one save or load may do, and how much of it has been done.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Result, bail};

/// Which other files an external link, a virtual dataset or external storage may lead to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExternalFiles {
    /// None: meeting such a pointer is an error.
    #[default]
    Refuse,
    /// Files beside the one that points to them. Any folder in the stored name is ignored.
    SameFolder,
    /// Any file that the process can read.
    Anywhere,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub bytes: Option<u64>,
    pub objects: Option<u64>,
}

impl Limits {
    /// What any file may expand to, and how much more each of its bytes earns.
    pub(super) const FREE_BYTES: u64 = 64 << 20;
    pub(super) const EXPANSION: u64 = 256;
    const FREE_OBJECTS: u64 = 10_000;
    /// Nothing that leads to an object is smaller than a reference.
    const BYTES_PER_OBJECT: u64 = 8;
}

pub(crate) type Progress = Arc<dyn Fn(u64) -> ControlFlow<()> + Send + Sync>;

/// The settings and running totals that every object of one save or load shares.
#[derive(Default)]
pub(crate) struct Access {
    pub limits: Limits,
    pub external: ExternalFiles,
    pub plugins: bool,
    pub threads: Option<usize>,
    pub progress: Option<Progress>,
    /// Checks the seal of another file before libhdf5 opens it.
    pub check_other: Option<fn(&Path, &Self) -> Result<()>>,
    pub totals: Totals,
}

#[derive(Default)]
pub(crate) struct Totals {
    file_bytes: AtomicU64,
    others: Mutex<HashSet<PathBuf>>,
    bytes: AtomicU64,
    objects: AtomicU64,
    reported: Mutex<u64>,
    /// Bytes given to the compressor, and bytes stored for them.
    pub(super) compressed: Mutex<(u64, u64)>,
}

impl Access {
    pub(crate) fn threads(&self) -> usize {
        static CORES: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.threads.unwrap_or_else(|| *CORES)
    }

    /// Counts a file's size toward the default limits.
    pub(crate) fn admit_file(&self, size: u64) {
        self.totals.file_bytes.fetch_add(size, Relaxed);
    }

    /// Counts a file that the first one leads to, once.
    pub(super) fn admit_other(&self, path: &Path, size: u64) {
        if self.totals.others.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned()) {
            self.admit_file(size);
        }
    }

    /// Fails if `count` elements of `size` bytes would pass the limit.
    #[inline]
    pub(crate) fn afford(&self, count: usize, size: usize) -> Result<u64> {
        let wanted = (count as u64).saturating_mul(size as u64);
        let total = self.totals.bytes.load(Relaxed).saturating_add(wanted);
        let file = self.totals.file_bytes.load(Relaxed);
        let limit =
            self.limits.bytes.unwrap_or(file.saturating_mul(Limits::EXPANSION).saturating_add(Limits::FREE_BYTES));
        if total > limit {
            bail!(
                Limit,
                "the data expands to {total} bytes or more, past the limit of {limit}; `Options::max_bytes` raises it"
            );
        }
        Ok(total)
    }

    /// Counts data that is about to be read. Only the loading thread calls this.
    #[inline]
    pub(crate) fn spend(&self, count: usize, size: usize) -> Result<()> {
        self.totals.bytes.store(self.afford(count, size)?, Relaxed);
        Ok(())
    }

    /// Counts an object or attribute that is about to be opened.
    pub(crate) fn count_object(&self) -> Result<()> {
        let file = self.totals.file_bytes.load(Relaxed);
        let limit = self.limits.objects.unwrap_or(Limits::FREE_OBJECTS + file / Limits::BYTES_PER_OBJECT);
        if self.totals.objects.fetch_add(1, Relaxed) >= limit {
            bail!(Limit, "the links lead to more objects than the limit of {limit}; `Options::max_objects` raises it");
        }
        Ok(())
    }

    /// Runs a read whose result the caller hands out, so that it does not count against the next.
    pub(crate) fn separately<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = (self.totals.bytes.load(Relaxed), self.totals.objects.load(Relaxed));
        let result = read();
        self.totals.bytes.store(before.0, Relaxed);
        self.totals.objects.store(before.1, Relaxed);
        result
    }

    /// Tells the progress callback that more bytes are done.
    pub(crate) fn report(&self, bytes: usize) -> Result<()> {
        let Some(progress) = &self.progress else { return Ok(()) };
        // Calling under the lock keeps the totals in order when several threads report.
        let mut done = self.totals.reported.lock().unwrap_or_else(PoisonError::into_inner);
        *done += bytes as u64;
        if progress(*done).is_break() {
            bail!(Cancelled, "cancelled after {done} bytes");
        }
        Ok(())
    }

    /// Runs `work` on every job, on up to [`Access::threads`] threads, each with a `State`.
    pub(crate) fn parallel<Job: Send, State: Default>(
        &self,
        jobs: impl ExactSizeIterator<Item = Job> + Send,
        work: impl Fn(&mut State, Job) -> Result<()> + Sync,
    ) -> Result<()> {
        let helpers = self.threads().min(jobs.len()).saturating_sub(1);
        let queue = Mutex::new(Some(jobs));
        let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let worker = || {
            let mut state = State::default();
            loop {
                let Some(job) = queue().as_mut().and_then(Iterator::next) else { return Ok(()) };
                work(&mut state, job).inspect_err(|_| *queue() = None)?;
            }
        };
        std::thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            let helpers: Vec<_> =
                (0..helpers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok()).collect();
            let joined = |helper: std::thread::ScopedJoinHandle<'_, _>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            let own = worker();
            helpers.into_iter().map(joined).fold(own, Result::and)
        })
    }
}
