//! Letting one call at a time reach an object of the library.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError, TryLockError};

use pyo3::prelude::*;

use crate::call::{detached, refusal};

thread_local! {
    /// The addresses of the objects that this thread is inside a call of.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// It holds nothing once it is closed.
pub struct Exclusive<T>(Mutex<Option<T>>);

/// One entry of [`ENTERED`], which it removes also after a panic.
struct Visit;

impl Drop for Visit {
    fn drop(&mut self) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

impl<T: Send> Exclusive<T> {
    pub fn new(object: T) -> Self {
        Self(Mutex::new(Some(object)))
    }

    /// Runs `work` without the GIL.
    pub fn call<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> serde_hdf5::Result<R> + Send,
    ) -> PyResult<R> {
        let outcome = self.enter(py, |slot| slot.as_mut().map(work).transpose())?;
        outcome.ok_or_else(|| refusal(py, "it is closed"))
    }

    /// Gives the object to `finish`, unless it is closed already.
    pub fn close(
        &self,
        py: Python<'_>,
        finish: impl FnOnce(T) -> serde_hdf5::Result<()> + Send,
    ) -> PyResult<()> {
        self.enter(py, |slot| slot.take().map_or(Ok(()), finish))
    }

    /// Whether some thread is in a call. In a child of `fork`, that call never ends.
    pub fn is_busy(&self) -> bool {
        matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }

    fn enter<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Option<T>) -> serde_hdf5::Result<R> + Send,
    ) -> PyResult<R> {
        let address = std::ptr::from_ref(self).addr();
        if ENTERED.with_borrow(|entered| entered.contains(&address)) {
            let cause =
                "it is in the middle of the call that this signal's handler has interrupted";
            return Err(refusal(py, cause));
        }
        ENTERED.with_borrow_mut(|entered| entered.push(address));
        let _visit = Visit;
        detached(py, || {
            work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
        })
    }
}
