//! Reading a file whose writer cannot be asked to keep a generation.
//!
//! An edit can come and go between two reads and leave no journal behind. Only the time of the file's
//! last write shows it then.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use crate::base::error::{Error, Result, error};
use crate::base::source::{Medium, SharedSource, Source, WriteStamp};
use crate::parse::{self, Writer};

/// Makes the reads from a file on disk fail once it has been written to.
///
/// A file is left unwatched if it says that it has a writer, and that writer holds no lock. Such a one
/// is in SWMR mode, and orders its writes for readers.
pub(super) fn watch(file: SharedSource, writer: Writer) -> Result<SharedSource> {
    let Some(stamp) = file.write_stamp()? else {
        return Ok(file);
    };
    let says_it_has_writer = || {
        let parsed = parse::File::open(file.clone(), None, Writer::Unknown);
        parsed.is_ok_and(|parsed| parsed.is_being_written())
    };
    if writer != Writer::Present && says_it_has_writer() {
        return Ok(file);
    }
    Ok(Arc::new(WatchedFile { file, stamp }))
}

struct WatchedFile {
    file: SharedSource,
    stamp: WriteStamp,
}

impl WatchedFile {
    fn check_is_unchanged(&self) -> Result<()> {
        if self.file.write_stamp()? != Some(self.stamp) {
            return Err(changed_meanwhile());
        }
        Ok(())
    }
}

impl Source for WatchedFile {
    fn medium(&self) -> Medium {
        self.file.medium()
    }

    fn size(&self) -> Result<u64> {
        self.file.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let read = self.file.read_at(offset, buffer);
        self.check_is_unchanged()?;
        read
    }

    fn descriptor(&self, part: Range<u64>) -> Result<Option<File>> {
        self.check_is_unchanged()?;
        self.file.descriptor(part)
    }
}

pub(super) fn changed_meanwhile() -> Error {
    error!(
        Io,
        "the file has been edited while it was read, by a writer that keeps nothing for readers"
    )
}
