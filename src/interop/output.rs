//! A file that is written piece by piece, and replaces the old one only if every piece arrived.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, error};
use crate::file::Staged;

pub(super) struct Output {
    file: BufWriter<File>,
    staged: Staged,
    pub path: PathBuf,
    pub offset: u64,
    /// After a failed write, how much of it is in the file is not known.
    failed: bool,
}

impl Output {
    pub(super) fn create(path: &Path) -> Result<Self> {
        let create = || -> Result<_> {
            let staged = Staged::beside(path)?;
            Ok(Self { file: BufWriter::new(staged.create()?), staged, path: path.into(), offset: 0, failed: false })
        };
        create().map_err(|error| error.in_file(path))
    }

    fn attempt(&mut self, step: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> Result<()> {
        self.check()?;
        step(&mut self.file).inspect_err(|_| self.failed = true).map_err(|cause| Error::from(cause).in_file(&self.path))
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.attempt(|file| file.write_all(bytes)).map(|()| self.offset += bytes.len() as u64)
    }

    /// Replaces bytes that were written earlier.
    #[cfg(feature = "dgl")]
    pub(super) fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        use std::os::unix::fs::FileExt;
        self.attempt(|file| file.flush().and_then(|()| file.get_ref().write_all_at(bytes, offset)))
    }

    /// Fails if an earlier write did.
    pub(super) fn check(&self) -> Result<()> {
        if self.failed { Err(error!(Io, "an earlier write failed").in_file(&self.path)) } else { Ok(()) }
    }

    /// Does everything that a full disk can make fail.
    pub(super) fn flush(&mut self, sync: bool) -> Result<()> {
        self.attempt(|file| file.flush().and_then(|()| if sync { file.get_ref().sync_all() } else { Ok(()) }))
    }

    pub(super) fn commit(mut self, sync: bool) -> Result<()> {
        self.flush(false)?;
        self.staged.commit(self.file.get_ref(), sync).map_err(|error| error.in_file(&self.path))
    }
}

impl std::fmt::Debug for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Output").field("path", &self.path).field("offset", &self.offset).finish_non_exhaustive()
    }
}
