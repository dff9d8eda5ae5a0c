//! The parser of HDF5, on files that libhdf5 has written through h5py.

mod damage;
mod filters;
mod formats;
mod live;
mod partial;
mod random_files;
mod readers;
mod virtual_datasets;

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// The bytes of a file, behind a reader that counts what is asked of it.
struct CountingReader {
    bytes: Cursor<Vec<u8>>,
    counts: Counts,
}

#[derive(Clone, Default)]
struct Counts(Arc<Mutex<Reads>>);

#[derive(Debug, Default)]
struct Reads {
    calls: usize,
    bytes: usize,
}

impl CountingReader {
    fn of(path: impl AsRef<Path>) -> (Self, Counts) {
        let counts = Counts::default();
        let reader = Self {
            bytes: Cursor::new(std::fs::read(path).unwrap()),
            counts: counts.clone(),
        };
        (reader, counts)
    }
}

impl Counts {
    /// The reads since the last call.
    fn take(&self) -> Reads {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        let mut reads = self.counts.0.lock().unwrap();
        reads.calls += 1;
        reads.bytes += len;
        Ok(len)
    }
}

impl Seek for CountingReader {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(position)
    }
}
