//! Keeping failed writes from libhdf5.
//!
//! When one of its writes fails, libhdf5 cannot close the file. It leaks the identifier with a pointer
//! to freed memory behind it, and crashes later. So it is told that all went well, and what it writes
//! from then on is kept in memory, where it can read it back. We look for the failure between its calls.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rangemap::RangeMap;

use crate::base::error::{Error, Result};
use crate::base::store::{ByteStore, WriteOrder};

/// A store as one opening by libhdf5 sees it. After its first failure, nothing more reaches the store.
pub(super) struct Shield {
    store: Arc<dyn ByteStore>,
    /// Where the space ends that libhdf5 has allocated.
    allocated_end: AtomicU64,
    failure: Mutex<Option<Failure>>,
}

/// What has gone wrong, and what libhdf5 has written since.
struct Failure {
    cause: Error,
    /// The offset and the bytes of each write.
    writes: Vec<(u64, Arc<[u8]>)>,
    /// Which of them was the last to each part of the file.
    last_writes: RangeMap<u64, usize>,
}

impl Shield {
    pub(super) fn new(store: Arc<dyn ByteStore>) -> Arc<Self> {
        Arc::new(Self {
            store,
            allocated_end: AtomicU64::new(0),
            failure: Mutex::default(),
        })
    }

    pub(super) fn store(&self) -> &Arc<dyn ByteStore> {
        &self.store
    }

    /// Fails with the cause of the first failure, if there has been one.
    pub(super) fn check(&self) -> Result<()> {
        match &*self.failure() {
            Some(failure) => Err(copy_of(&failure.cause)),
            None => Ok(()),
        }
    }

    /// Keeps all further writes from the store.
    pub(super) fn fail(&self, cause: Error) {
        self.failure().get_or_insert_with(|| Failure {
            cause,
            writes: Vec::new(),
            last_writes: RangeMap::new(),
        });
    }

    /// Writes elements of a dataset past libhdf5. It knows nothing of this, so this may fail openly.
    pub(super) fn write_directly(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check()?;
        if let Err(cause) = self.store.write_at(offset, bytes) {
            self.fail(cause);
        }
        self.check()
    }

    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.store.read_padded(offset, buffer)?;
        if let Some(failure) = &*self.failure() {
            failure.overlay(offset, buffer);
        }
        Ok(())
    }

    /// `bytes` must not be empty.
    pub(super) fn write(&self, offset: u64, bytes: &[u8], order: WriteOrder) {
        self.attempt(|store| store.write_in_order(offset, bytes, order));
        if let Some(failure) = &mut *self.failure() {
            failure.keep(offset, bytes);
        }
    }

    pub(super) fn allocated_end(&self) -> u64 {
        self.allocated_end.load(Relaxed)
    }

    pub(super) fn set_allocated_end(&self, end: u64) {
        self.allocated_end.store(end, Relaxed);
        self.attempt(|store| {
            store.expect_len(end);
            Ok(())
        });
    }

    /// Makes the store end where the allocated space does.
    pub(super) fn truncate(&self) {
        self.attempt(|store| store.set_len(self.allocated_end()));
    }

    fn attempt(&self, change: impl FnOnce(&dyn ByteStore) -> Result<()>) {
        let has_failed = self.failure().is_some();
        if !has_failed && let Err(cause) = change(&*self.store) {
            self.fail(cause);
        }
    }

    fn failure(&self) -> MutexGuard<'_, Option<Failure>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Failure {
    fn keep(&mut self, offset: u64, bytes: &[u8]) {
        // One call of libhdf5 can write a fill value all over a dataset that is larger than memory.
        let kept = match self.writes.last() {
            Some((_, previous)) if **previous == *bytes => previous.clone(),
            _ => bytes.into(),
        };
        let part = offset..offset + bytes.len() as u64;
        self.last_writes.insert(part, self.writes.len());
        self.writes.push((offset, kept));
    }

    /// Puts the kept bytes over those that the store has at `offset`.
    fn overlay(&self, offset: u64, buffer: &mut [u8]) {
        let wanted = offset..offset + buffer.len() as u64;
        for (part, &index) in self.last_writes.overlapping(&wanted) {
            let start = part.start.max(wanted.start);
            let len = (part.end.min(wanted.end) - start) as usize;
            let (written_at, bytes) = &self.writes[index];
            let kept = &bytes[(start - written_at) as usize..][..len];
            buffer[(start - offset) as usize..][..len].copy_from_slice(kept);
        }
    }
}

/// The first report of a failure may get lost in a `Serialize` impl, so each one has the whole cause.
fn copy_of(error: &Error) -> Error {
    let Some(cause) = error.io_error() else {
        let copy = Error::new(error.kind(), error.message());
        return match error.remedy() {
            Some(setting) => copy.with_remedy(setting),
            None => copy,
        };
    };
    match cause.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code).into(),
        None => io::Error::new(cause.kind(), error.message()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::store::faulty::{Fault, FaultyStore};
    use crate::h5::{Data, DatasetOptions, LibraryFile};
    use crate::{Compression, ElementType, Options};

    #[test]
    fn writes_after_a_failure_are_read_back_and_never_reach_the_store() {
        let store = FaultyStore::new(b"", Fault::Write, 1);
        let shield = Shield::new(store.clone());
        shield.write(0, b"aaaa", WriteOrder::Data);
        shield.check().unwrap();
        shield.write(2, b"bbbb", WriteOrder::Data);
        shield.write(7, b"bbbb", WriteOrder::Data);
        shield.write(3, b"cd", WriteOrder::Data);

        let mut buffer = [0xff; 11];
        shield.read(1, &mut buffer).unwrap();
        assert_eq!(&buffer, b"abcdb\0bbbb\0");
        assert_eq!(store.content(), b"aaaa");
        for _ in 0..2 {
            assert!(FaultyStore::has_caused(&shield.check().unwrap_err()));
        }
    }

    /// Writes a dataset by each route that elements can take.
    fn write_file(store: Arc<dyn ByteStore>) -> Result<()> {
        let file = LibraryFile::create(store)?;
        let root = file.root(&Options::new().operation())?;
        let numbers = Data::numbers(ElementType::U8, vec![7; 100_000])?;
        let strings = Data::text(vec!["text"; 1000])?;
        let plain = DatasetOptions::default();
        let chunked = DatasetOptions {
            extendable: true,
            ..plain
        };
        let compressed = DatasetOptions {
            compression: Compression::Gzip(1),
            ..plain
        };
        for (name, options) in [("a", plain), ("b", chunked), ("c", compressed)] {
            let group = root.create_group(name)?;
            group.write_text_attribute("name", name)?;
            group.write_dataset("numbers", &[100_000], &numbers, options)?;
            group.write_dataset("strings", &[1000], &strings, options)?;
            file.flush()?;
        }
        root.close()?;
        file.close()
    }

    #[test]
    fn a_fault_at_any_write_is_reported_and_libhdf5_still_closes_the_file() {
        for fault in [Fault::Write, Fault::ShortWrite, Fault::Resize, Fault::Stop] {
            for spared_calls in 0.. {
                let store = FaultyStore::new(b"", fault, spared_calls);
                let outcome = write_file(store.clone());
                assert_eq!(Arc::strong_count(&store), 1, "{fault:?} {spared_calls}");
                if !store.has_failed() {
                    assert!(spared_calls > 2, "{fault:?}");
                    outcome.unwrap();
                    break;
                }
                let error = outcome.unwrap_err();
                assert!(FaultyStore::has_caused(&error), "{error}");
            }
        }
    }
}
