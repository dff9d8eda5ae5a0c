//! Changing a file: putting, removing and appending values.

use std::path::Path;
use std::rc::Rc;

use serde::Serialize;

use super::Archive;
use super::target::Target;
use crate::error::{Result, bail, error};
use crate::file::{Staged, seal};
use crate::format::names::{self, Beside};
use crate::h5::{File, Kind, Mode, Object};
use crate::node::At;
use crate::options::{Layout, Options};
use crate::ser::Serializer;

/// How much of [`Archive::extend`]'s rows is held before it is written.
const BATCH_BYTES: usize = 4 << 20;

pub(super) struct Editing {
    sealed: bool,
    /// The copy that is being edited, if the original is to be replaced only at the end.
    copy: Option<Staged>,
}

impl Options {
    /// [`Archive::create`] with these settings.
    pub fn create(&self, path: impl AsRef<Path>) -> Result<Archive> {
        self.to_file(&path, &std::collections::BTreeMap::<String, ()>::new())?;
        self.edit(path)
    }

    /// [`Archive::edit`] with these settings.
    pub fn edit(&self, path: impl AsRef<Path>) -> Result<Archive> {
        self.start_editing(path.as_ref(), false).map_err(|error| error.in_file(path.as_ref()))
    }

    /// [`Archive::edit_copy`] with these settings.
    pub fn edit_copy(&self, path: impl AsRef<Path>) -> Result<Archive> {
        self.start_editing(path.as_ref(), true).map_err(|error| error.in_file(path.as_ref()))
    }

    fn start_editing(&self, path: &Path, through_copy: bool) -> Result<Archive> {
        let copy = through_copy.then(|| Staged::beside(path)).transpose()?;
        if let Some(copy) = &copy {
            std::io::copy(&mut std::fs::File::open(path)?, &mut copy.create()?)?;
        }
        let (file, sealed) = self.open_checked(copy.as_ref().map_or(path, Staged::path), Mode::Edit, &self.access())?;
        // Its matrices are transposed, and its reader takes no attributes.
        #[cfg(feature = "shogun")]
        if crate::node::text_attribute(&file.root(&self.access())?, names::FILETYPE)?.as_deref()
            == Some(crate::interop::shogun::FILETYPE)
        {
            bail!(Unsupported, "a Shogun file is not edited; load it as a `Value` and write it with `shogun::to_file`");
        }
        Archive::new(file, path, self, Some(Editing { sealed, copy }))
    }
}

impl Archive {
    /// Replaces any file at `path` with an empty one, and opens that as [`Archive::edit`] does.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().create(path)
    }

    /// Opens a file to change it in place. A kill in the middle of a change can damage the file.
    pub fn edit(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().edit(path)
    }

    /// Opens a copy of a file, which [`Archive::close`] puts in its place. Nothing can be lost;
    /// dropping the archive discards the changes.
    pub fn edit_copy(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().edit_copy(path)
    }

    /// Runs one change at a path, making the groups that lead to it if `make` says so.
    fn change(&mut self, path: &str, make: bool, change: impl FnOnce(&Target, &Options) -> Result<()>) -> Result<()> {
        let run = || {
            if self.editing.is_none() {
                bail!(Invalid, "the file is open for reading; `Archive::edit` opens one for changes");
            }
            let mut made = None;
            let result = self.target(path, make, &mut made).and_then(|target| change(&target, &self.options));
            if let (Err(_), Some((group, name))) = (&result, made) {
                // The first error is the one to report.
                let _ = group.remove_link(&name);
            }
            result.and(self.file()?.flush())
        };
        run().map_err(|error| error.within(path).in_file(&self.path))
    }

    fn target(&self, path: &str, make: bool, made: &mut Option<(Rc<Object>, String)>) -> Result<Target> {
        let mut names = names::segments(path);
        let last = names
            .next_back()
            .ok_or_else(|| error!(Invalid, "the root cannot be changed as a whole; `to_file` replaces it"))?;
        let mut parent = self.root()?.0.resolve()?;
        for name in names {
            parent = match parent.member(&name)? {
                Some(member) => member.resolve()?,
                None if make => {
                    let target = Target::in_group(&parent, &name)?;
                    let group = target.group.create_group(&target.name)?;
                    made.get_or_insert((target.group.clone(), target.name.clone()));

                    At::new(crate::node::Source::new(target.ours).value(group)?, 0)
                }
                None => bail!(NotFound, "there is no member `{name}`"),
            };
        }
        Target::in_group(&parent, &last)
    }

    /// Stores a value at `path`, in place of any that is there. If that fails, the old one stays.
    pub fn put<T: ?Sized + Serialize>(&mut self, path: &str, value: &T) -> Result<()> {
        self.change(path, true, |target, options| {
            // A scalar that was a dataset stays one.
            let was_scalar = |object: Object| {
                Ok::<_, crate::Error>(
                    object.kind() == Kind::Dataset && crate::h5::Dataset::new(object, None)?.extent.shape.is_empty(),
                )
            };
            let as_dataset = target
                .group
                .follow_if_linked(&target.name)
                .ok()
                .flatten()
                .is_some_and(|old| was_scalar(old).unwrap_or(false));
            let options = if as_dataset { options.clone().layout(path, Layout::Dataset) } else { options.clone() };
            target.replace(&Serializer::of(value, Some(target.group.share()?), &options)?, path.trim_end_matches('/'))
        })
    }

    /// Removes the value at `path`. Of a sequence, only the last element can go.
    ///
    /// HDF5 does not use the freed space after the file is closed; [`repack`](crate::repack) does.
    pub fn remove(&mut self, path: &str) -> Result<()> {
        self.change(path, false, |target, _| {
            if !target.exists()? {
                bail!(NotFound, "there is no such member");
            }
            if target.has_successor {
                bail!(Unsupported, "only the last element of a sequence can be removed");
            }
            [&target.name, &Beside::Description.of(&target.name)]
                .into_iter()
                .try_for_each(|name| target.group.remove_attribute(name))?;
            target.remove_links()
        })
    }

    /// Adds one frame or record to the sequence at `path`, which is created if it is missing or empty.
    ///
    /// If that fails, the sequence stays as it was.
    pub fn append<T: ?Sized + Serialize>(&mut self, path: &str, row: &T) -> Result<()> {
        self.extend(path, [row])
    }

    /// Appends many rows, much faster than one by one and in constant memory.
    ///
    /// They are written in batches of a few megabytes; if one fails, the earlier ones stay.
    pub fn extend<T: Serialize>(&mut self, path: &str, rows: impl IntoIterator<Item = T>) -> Result<()> {
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let is_empty = self.entry(path).is_ok_and(|entry| entry.is_fixed_and_empty());
            self.change(path, true, |target, options| {
                let mut batch = Serializer::start(None, options)?;
                while let Some(row) = rows.next_if(|_| batch.bytes() < BATCH_BYTES) {
                    batch.add(&row)?;
                }
                target.append(&batch, is_empty, options)
            })?;
        }
        Ok(())
    }

    /// Finishes the edits: closes, seals again and syncs the file, and puts a copy in its place.
    ///
    /// Dropping an archive that is edited in place does the same, but cannot report an error.
    pub fn close(mut self) -> Result<()> {
        self.finish().map_err(|error| error.in_file(&self.path))
    }

    fn finish(&mut self) -> Result<()> {
        let (Some(file), Some(editing)) = (self.file.take(), self.editing.take()) else { return Ok(()) };
        let raw = File::close(file)?.expect("it is on disk");
        if editing.sealed {
            seal::write(&raw, &self.options.access())?;
        }
        match editing.copy {
            Some(copy) => copy.commit(&raw, self.options.sync),
            None if self.options.sync => Ok(raw.sync_all()?),
            None => Ok(()),
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        if self.editing.as_ref().is_some_and(|editing| editing.copy.is_none()) {
            // `close` is there for those who want to know.
            let _ = self.finish();
        }
    }
}
