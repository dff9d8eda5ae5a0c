//! Telling the user's callback how far a save or a load has come.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::error::{Result, bail};

type Callback = dyn Fn(u64, Option<u64>) -> ControlFlow<()> + Send + Sync;

/// The user's callback, which takes the bytes done and the total.
#[derive(Clone)]
pub(crate) struct Observer {
    pub callback: Arc<Callback>,
    /// Finding the total can take a walk over the whole file, so it is done only on request.
    pub wants_total: bool,
}

/// The bytes of array data that one save or load has moved so far.
#[derive(Default)]
pub(crate) struct Progress {
    observer: Option<Observer>,
    done: Mutex<u64>,
    total: OnceLock<u64>,
}

impl Progress {
    pub(crate) fn new(observer: Option<Observer>) -> Self {
        Self {
            observer,
            ..Self::default()
        }
    }

    /// Announces how many bytes there are in all. `count` runs only if the callback wants that.
    pub(crate) fn expect(&self, count: impl FnOnce() -> Result<u64>) -> Result<()> {
        if let Some(observer) = &self.observer
            && observer.wants_total
        {
            let total = count()?;
            self.total.get_or_init(|| total);
        }
        Ok(())
    }

    /// Reports that more bytes are done. It fails if the callback asks to stop.
    pub(crate) fn report(&self, bytes: usize) -> Result<()> {
        let Some(observer) = &self.observer else {
            return Ok(());
        };
        // Calling under the lock keeps the counts in order when several threads report.
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += bytes as u64;
        // A part can be read twice, which must not take the count past the total.
        let total = self.total.get().map(|&total| total.max(*done));
        if (observer.callback)(*done, total).is_break() {
            bail!(Cancelled, "cancelled after {done} bytes");
        }
        Ok(())
    }
}
