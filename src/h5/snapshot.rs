//! Parsing a file that libhdf5 has open.
//!
//! libhdf5 holds its changes in memory, and the parser sees only what is in the file. Flushing is
//! slow, so the file is flushed only when something is asked about that may have changed.

use std::sync::{Arc, MutexGuard, PoisonError, Weak};

use super::LibraryFile;
use crate::base::error::Result;
use crate::parse::{self, Address, Writer};

/// The file as it was at the last flush.
pub(super) struct Snapshot {
    file: Arc<parse::File>,
    /// The datasets that have got or lost rows since then. Nothing else has changed.
    resized: Vec<Address>,
}

impl LibraryFile {
    /// The file with all its links and attributes as they are now.
    pub(crate) fn parsed(&self) -> Result<Arc<parse::File>> {
        if let Some(snapshot) = &*self.snapshot() {
            return Ok(snapshot.file.clone());
        }
        self.parse_afresh()
    }

    /// The same if that takes no flush. The caller's own file can change without our knowing.
    pub(super) fn parsed_if_unchanged(&self) -> Option<Arc<parse::File>> {
        if self.is_foreign() {
            return None;
        }
        Some(self.snapshot().as_ref()?.file.clone())
    }

    /// The same, and with the rows of one dataset as they are now.
    pub(super) fn parsed_with_rows_of(&self, dataset: Address) -> Result<Arc<parse::File>> {
        self.snapshot()
            .take_if(|snapshot| snapshot.resized.contains(&dataset));
        self.parsed()
    }

    /// The same for all datasets.
    pub(super) fn parsed_with_all_rows(&self) -> Result<Arc<parse::File>> {
        self.snapshot()
            .take_if(|snapshot| !snapshot.resized.is_empty());
        self.parsed()
    }

    /// The file with everything in it as it is now.
    pub(crate) fn parse_afresh(&self) -> Result<Arc<parse::File>> {
        self.flush()?;
        self.parse_flushed()
    }

    /// Does the same for a file that has not changed since its last flush.
    pub(crate) fn parse_flushed(&self) -> Result<Arc<parse::File>> {
        let file = parse::File::open(self.source()?, self.path.as_deref(), Writer::Ourselves)?;
        let mut parses = self.parses.lock().unwrap_or_else(PoisonError::into_inner);
        parses.retain(|parse| parse.strong_count() > 0);
        parses.push(Arc::downgrade(&file));
        *self.snapshot() = Some(Snapshot {
            file: file.clone(),
            resized: Vec::new(),
        });
        Ok(file)
    }

    /// Makes all parses look for their strings again. libhdf5 moves them when it frees a neighbour.
    pub(super) fn follow_moved_strings(&self) -> Result<()> {
        self.flush()?;
        let parses = self.parses.lock().unwrap_or_else(PoisonError::into_inner);
        parses
            .iter()
            .filter_map(Weak::upgrade)
            .try_for_each(|parse| parse.forget())
    }

    /// Notes that an object, a link or an attribute is about to change.
    pub(super) fn note_change(&self) {
        *self.snapshot() = None;
    }

    /// Notes that the rows of a dataset are about to change.
    pub(super) fn note_resize(&self, dataset: Address) {
        if let Some(snapshot) = &mut *self.snapshot() {
            snapshot.resized.push(dataset);
        }
    }

    fn snapshot(&self) -> MutexGuard<'_, Option<Snapshot>> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
