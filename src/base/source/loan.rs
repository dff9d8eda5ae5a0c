//! Sources that the caller only lends for one load.
//!
//! A `Deserializer` has no lifetime, so a `Deserialize` impl can keep it, and the file inside it,
//! after the load has returned. The file therefore holds a pointer that is taken away when the loan
//! ends. From then on, its reads fail.

use std::io::{Read, Seek};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::{self, ThreadId};

use super::{Medium, SharedSource, Source, Stream};
use crate::base::error::{Result, bail};

/// Runs `load` on the caller's bytes, without copying them.
pub(crate) fn lend_bytes<T>(
    bytes: &[u8],
    load: impl FnOnce(SharedSource) -> Result<T>,
) -> Result<T> {
    // SAFETY: a slice of bytes is `Sync`.
    unsafe { lend(&bytes, Borrowers::AnyThread, load) }
}

/// Runs `load` on the caller's reader, which need be neither `Send` nor `'static`.
pub(crate) fn lend_reader<T>(
    reader: impl Read + Seek,
    load: impl FnOnce(SharedSource) -> Result<T>,
) -> Result<T> {
    let stream = Stream::new(reader)?;
    let borrowers = Borrowers::Only(thread::current().id());
    // SAFETY: only this thread may use the stream.
    unsafe { lend(&stream, borrowers, load) }
}

/// # Safety
/// Unless the source is `Sync`, `borrowers` must be the calling thread alone.
unsafe fn lend<T>(
    source: &dyn Source,
    borrowers: Borrowers,
    load: impl FnOnce(SharedSource) -> Result<T>,
) -> Result<T> {
    // SAFETY: this changes only the lifetime. `EndOfLoan` removes the pointer before this function
    // returns or unwinds, and waits for any read that is using it.
    let pointer = unsafe { std::mem::transmute::<&dyn Source, *const dyn Source>(source) };
    let loan = Arc::new(Loan {
        source: RwLock::new(Some(pointer)),
        medium: source.medium(),
        borrowers,
    });
    let _end = EndOfLoan(loan.clone());
    load(loan)
}

/// The threads that may use a lent source.
enum Borrowers {
    AnyThread,
    Only(ThreadId),
}

struct Loan {
    /// It is `None` once the loan has ended.
    source: RwLock<Option<*const dyn Source>>,
    medium: Medium,
    borrowers: Borrowers,
}

// SAFETY: the pointer is followed only by `Loan::borrow`, on a thread that the lender has allowed.
unsafe impl Send for Loan {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loan {}

impl Loan {
    fn borrow<T>(&self, read: impl FnOnce(&dyn Source) -> Result<T>) -> Result<T> {
        if let Borrowers::Only(lender) = self.borrowers
            && lender != thread::current().id()
        {
            bail!(Invalid, "only the loading thread can use its reader");
        }
        let source = self.source.read().unwrap_or_else(PoisonError::into_inner);
        let Some(pointer) = *source else {
            bail!(Invalid, "the load has ended, and its bytes are gone");
        };
        // SAFETY: the loan cannot end while the lock is held, and this thread is a borrower.
        read(unsafe { &*pointer })
    }
}

impl Source for Loan {
    fn medium(&self) -> Medium {
        self.medium
    }

    fn size(&self) -> Result<u64> {
        self.borrow(|source| source.size())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.borrow(|source| source.read_at(offset, buffer))
    }
}

struct EndOfLoan(Arc<Loan>);

impl Drop for EndOfLoan {
    fn drop(&mut self) {
        let source = &self.0.source;
        *source.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
