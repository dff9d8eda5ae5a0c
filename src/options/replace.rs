//! Replacing a file of any format as a save does.

use std::fs::File;
use std::path::Path;

use super::Options;
use crate::base::error::Error;
use crate::file::Staged;

impl Options {
    /// Replaces the file at `path` with what `write` writes, wholly or not at all.
    ///
    /// It is for the files beside a model that are not HDF5. As in a save, the new file takes over the
    /// old one's permissions, and a symbolic link is followed. Of the settings, only `sync` counts.
    ///
    /// ```
    /// use std::io::Write;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("vocabulary.txt");
    ///
    /// serde_hdf5::Options::new().replace_file(&path, |mut file| -> serde_hdf5::Result<()> {
    ///     Ok(writeln!(file, "cat")?)
    /// })?;
    /// assert_eq!(std::fs::read_to_string(&path)?, "cat\n");
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It passes on the error of `write`. It also fails if the new file cannot be created or put in
    /// place, as when the old one is read-only or under edit. The old file then stays as it was.
    pub fn replace_file<E: From<Error>>(
        &self,
        path: impl AsRef<Path>,
        write: impl FnOnce(&File) -> Result<(), E>,
    ) -> Result<(), E> {
        let path = path.as_ref();
        let in_file = |error: Error| error.in_file(path);
        let staged = Staged::beside(path).map_err(in_file)?;
        write(staged.file())?;
        staged.commit(self.sync).map_err(in_file)?;
        Ok(())
    }
}
