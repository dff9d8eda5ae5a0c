//! Opening a file for changes, putting and removing values, and closing it.

mod editing;
mod filetype;
mod fit;
mod log;
mod new_rows;
mod recover;
mod references;
mod rewrite;
mod sequence;
mod target;
mod unlink;

pub(super) use editing::Editing;
pub use recover::recover;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use serde::Serialize;

use self::target::Target;
use super::{Access, Archive};
use crate::base::error::{Error, Result, bail, error};
use crate::base::process::ProcessBound;
use crate::format::names;
use crate::node::Waypoint;
use crate::options::Options;
use crate::parse;

/// What a change does if the groups on its path are missing.
#[derive(Clone, Copy, PartialEq)]
enum MissingGroups {
    Create,
    Fail,
}

impl Options {
    /// [`Archive::create`] with these settings.
    pub fn create(&self, path: impl AsRef<Path>) -> Result<Archive> {
        self.to_file(&path, &BTreeMap::<String, ()>::new())?;
        self.edit(path)
    }

    /// [`Archive::edit`] with these settings.
    pub fn edit(&self, path: impl AsRef<Path>) -> Result<Archive> {
        let path = path.as_ref();
        Editing::in_place(path, self)
            .and_then(|editing| self.archive_for(editing, path))
            .map_err(|error| error.in_file(path))
    }

    /// [`Archive::edit_copy`] with these settings.
    pub fn edit_copy(&self, path: impl AsRef<Path>) -> Result<Archive> {
        let path = path.as_ref();
        Editing::on_copy(path, self)
            .and_then(|editing| self.archive_for(editing, path))
            .map_err(|error| error.in_file(path))
    }

    fn archive_for(&self, editing: Editing, path: &Path) -> Result<Archive> {
        Archive::new(
            Access::Editing(Box::new(ProcessBound::new(editing))),
            Some(path),
            self,
        )
    }
}

impl Archive {
    /// Replaces any file at `path` with an empty one, and opens that as [`Archive::edit`] does.
    ///
    /// # Errors
    /// It fails if the file cannot be written, or if the one that is there has a writer.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().create(path)
    }

    /// Opens a file to change it in place.
    ///
    /// ```
    /// # use serde_hdf5::Archive;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// # Archive::create(&path)?.close()?;
    /// let mut archive = Archive::edit(&path)?;
    /// archive.put("config/rate", &0.01)?;
    /// archive.close()?;
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// Each change happens wholly or not at all, also if the process is killed or the disk is full.
    /// Others can read the file meanwhile. For a power cut, see [`Archive::sync`].
    ///
    /// # Errors
    /// It fails as [`Archive::open`] does, if the file has a writer already, and for a Shogun file.
    pub fn edit(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().edit(path)
    }

    /// Opens a copy of a file, which [`Archive::close`] puts in the file's place.
    ///
    /// Readers see none of the changes until then, and all of them after. Dropping the archive
    /// discards them. The original can have no other writer meanwhile.
    ///
    /// # Errors
    /// It fails as [`Archive::edit`] does, and if the copy cannot be written.
    pub fn edit_copy(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().edit_copy(path)
    }

    /// Stores a value at `path`, in place of any that is there. Missing groups are created.
    ///
    /// # Errors
    /// It fails if the value cannot be saved, or if `path` is a part of something that can only be
    /// replaced as a whole, such as an array. The file then stays as it was.
    pub fn put<T: ?Sized + Serialize>(&mut self, path: &str, value: &T) -> Result<()> {
        self.change(path, |archive, options| {
            let target = archive.target(path, MissingGroups::Create)?;
            let version = target.put(value, path, options)?;
            archive.raise_format_version(path, version)
        })
    }

    /// Removes the value at `path`.
    ///
    /// Its bytes are erased, as are those of any value that is replaced or cut off. HDF5 does not use the
    /// freed space once the file is closed, and [`repack`](crate::repack()) gives it back.
    ///
    /// # Errors
    /// It fails if there is no such value. Of a sequence, only the last element can be removed.
    pub fn remove(&mut self, path: &str) -> Result<()> {
        self.change(path, |archive, _| {
            archive.target(path, MissingGroups::Fail)?.remove()
        })
    }

    /// Waits until all changes so far are on the disk. No later power cut can take them.
    ///
    /// A power cut can lose the changes since the last sync, or since the file was opened. It does
    /// not damage the file. With [`Options::sync`] turned off, that holds only from this call on.
    ///
    /// # Errors
    /// It fails if the file cannot be written, or is open only for reading. Once a sync has failed,
    /// so does every later change, sync and close, until the file is opened again.
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.editing().and_then(|editing| editing.sync());
        synced.map_err(|error| self.locate(error))
    }

    /// Finishes the edits. The file is closed and synced, and a copy is put in the place of its original.
    ///
    /// Dropping an archive that is edited in place does the same, and prints any error to standard error.
    ///
    /// # Errors
    /// It fails if the file cannot be written.
    pub fn close(mut self) -> Result<()> {
        self.finish().map_err(|error| self.locate(error))
    }

    /// Runs one change at `path`. If it fails or panics, all that it has done is taken back.
    fn change(
        &mut self,
        path: &str,
        change: impl FnOnce(&Self, &Options) -> Result<()>,
    ) -> Result<()> {
        let result = self.commit_or_roll_back(path, change);
        result.map_err(|error| self.locate(error.within(path)))
    }

    fn commit_or_roll_back(
        &mut self,
        path: &str,
        change: impl FnOnce(&Self, &Options) -> Result<()>,
    ) -> Result<()> {
        self.editing()?;
        names::check_has_no_empty_name(path)?;
        self.options.check_compression()?;
        // A load of the whole file passes through the groups on the path.
        let options = self.options.below(names::segments(path).count())?;
        self.editing_mut()?.begin()?;

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let before = self.file()?;
            let _retire = RetireOnDrop(&before);
            change(self, &options)?;
            self.editing_mut()?.commit(&options)
        }));
        let editing = self.editing_mut()?;
        let outcome = outcome.map(|result| result.map_err(|error| editing.cause_of(error)));
        if !matches!(outcome, Ok(Ok(()))) {
            // The error that has led here is the one to report. The next change tries this again.
            let _ = editing.roll_back();
        }
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    /// Finds the member at `path`.
    fn target(&self, path: &str, missing: MissingGroups) -> Result<Target> {
        let editing = self.editing()?;
        let names: Vec<_> = names::segments(path).collect();
        let Some((last_name, groups)) = names.split_last() else {
            bail!(
                Invalid,
                "the root cannot be changed as a whole; `to_file` replaces it"
            );
        };
        let mut parent = Waypoint::root(self.root()?);
        for (depth, name) in groups.iter().enumerate() {
            if let Some(member) = parent.member(name)? {
                parent = member;
                continue;
            }
            if missing == MissingGroups::Fail {
                bail!(NotFound, "there is no member `{name}`");
            }
            // A read of this path finds that member, which a new group would hide.
            let dotted = names[depth..].join(&names::DOT.to_string());
            if Target::in_group(editing, &parent, &dotted)
                .and_then(|member| member.exists())
                .unwrap_or(false)
            {
                bail!(
                    Invalid,
                    "there is a member `{dotted}`, which an edit takes only by that whole name"
                );
            }
            let target = Target::in_group(editing, &parent, name)?;
            parent = Waypoint::created(target.create_group()?, target.is_ours())?;
        }
        Target::in_group(editing, &parent, last_name)
    }

    /// The same for a sequence, which may also be the whole file.
    fn sequence_target(&self, path: &str, missing: MissingGroups) -> Result<Target> {
        if names::segments(path).next().is_none()
            && let Some(target) = Target::whole_file(self.editing()?, &self.root()?)?
        {
            return Ok(target);
        }
        self.target(path, missing)
    }

    fn editing(&self) -> Result<&Editing> {
        match &self.access {
            Access::Editing(editing) => editing.get(),
            _ => Err(only_for_reading()),
        }
    }

    fn editing_mut(&mut self) -> Result<&mut Editing> {
        match &mut self.access {
            Access::Editing(editing) => editing.get_mut(),
            _ => Err(only_for_reading()),
        }
    }

    fn finish(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.access, Access::Closed) {
            Access::Editing(editing) => editing.into_inner()?.finish(&self.options),
            _ => Ok(()),
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        if self.editing().is_ok_and(|editing| !editing.is_on_copy())
            && let Err(error) = self.finish()
        {
            self.locate(error).report_from_drop("closing an archive");
        }
    }
}

/// Ends the use of a file as it was parsed before a change.
struct RetireOnDrop<'a>(&'a parse::File);

impl Drop for RetireOnDrop<'_> {
    fn drop(&mut self) {
        self.0.retire();
    }
}

fn only_for_reading() -> Error {
    error!(
        Invalid,
        "the file is open for reading; `Archive::edit` opens one for changes"
    )
}
