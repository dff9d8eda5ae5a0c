//! Copying a file into a fresh one, which leaves its unused space behind.

use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::{Result, bail};
use crate::file::{Staged, seal};
use crate::h5::{Compression, Mode, copy, raw};
use crate::options::Options;

/// Copies any HDF5 file without the space that edits have left unused. `to` may be `from`.
///
/// The copy is atomic as a save is, and holds a few megabytes or one chunk in memory. It keeps
/// hard, soft and external links, creation order, attributes, comments, datatypes, maximum shapes,
/// fill values, filters, a user block and a seal. References point to the copies of their objects.
/// Timestamps are left out, and other files are named as before and not copied. Anything else that
/// cannot be kept, such as a reference to a deleted object, is an error.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
/// let mut archive = serde_hdf5::Archive::create(&path)?;
/// archive.put("draft", &vec![0.5f64; 100_000])?;
/// archive.put("final", &vec![0.5f64; 1_000])?;
/// archive.remove("draft")?;
/// archive.close()?;
///
/// serde_hdf5::repack(&path, &path)?;
/// assert!(path.metadata()?.len() < 20_000);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub fn repack(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    Options::new().repack(from, to)
}

impl Options {
    /// [`repack`] with these settings.
    ///
    /// A [`compression`](Self::compression) replaces that of the arrays; if none is set, each keeps its
    /// own. [`seal`](Self::seal) adds a seal, or drops one unchecked.
    pub fn repack(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let (from, to, compression) = (from.as_ref(), to.as_ref(), self.compression);
        compression.map_or(Ok(()), Compression::check)?;
        let access = self.access();
        // Asking for a seal on the copy does not require one of the original.
        let mut reading = self.clone();
        reading.seal = self.seal.filter(|&seal| !seal);
        let open = || {
            let (file, was_sealed) = reading.open_checked(from, Mode::Read, &access)?;
            let sealed = self.seal.unwrap_or(was_sealed);
            let foreign = if was_sealed { 0 } else { file.user_block()? };
            if sealed && foreign > 0 {
                bail!(Unsupported, "the file has a user block of {foreign} bytes, which a seal would overwrite");
            }
            Ok((file.root(&access)?, file, sealed, foreign))
        };
        let (source, file, sealed, foreign) = open().map_err(|error| error.in_file(from))?;
        let write = || {
            let staged = Staged::beside(to)?;
            let target = copy::create(staged.path(), &source, if sealed { copy::SEAL_BLOCK } else { foreign })?;
            staged.inherit(target.raw().expect("it is on disk"))?;
            copy::objects(&source, target.root(&self.access())?, compression).map_err(|error| {
                // The original is open already, so what the system refuses is the writing.
                let file = if error.kind() == crate::ErrorKind::Io { to } else { from };
                error.in_file(file)
            })?;
            let written = target.close()?.expect("it is on disk");
            let mut block = [0; copy::SEAL_BLOCK as usize];
            for offset in (0..foreign).step_by(block.len()) {
                raw::read_at(file.raw().expect("it is on disk"), offset, &mut block)?;
                written.write_all_at(&block, offset)?;
            }
            if sealed {
                seal::write(&written, &access)?;
            }
            staged.commit(&written, self.sync)
        };
        write().map_err(|error| error.in_file(to))
    }
}
