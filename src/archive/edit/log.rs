//! Sequences that grow and shrink at their end.

use std::rc::Rc;

use serde::Serialize;

use super::new_rows::NewRows;
use super::sequence::SequenceForm;
use super::target::Target;
use super::{MissingGroups, fit, rewrite};
use crate::archive::Archive;
use crate::base::error::{Error, Result, bail};
use crate::format::version::FormatVersion;
use crate::layout::{self, Contents, EarlyArrays, Host};
use crate::options::Options;
use crate::table::{Remaining, Table};

impl Archive {
    /// Adds one frame or record to the sequence at `path`, which is created if it is missing.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let mut archive = serde_hdf5::Archive::create(&path)?;
    /// archive.append("loss", &0.9)?;
    /// archive.append("loss", &0.4)?;
    /// assert_eq!(archive.get::<Vec<f64>>("loss")?, [0.9, 0.4]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// It takes any row that a save takes. The first append to a sequence that was saved whole copies
    /// its datasets into ones that can grow.
    ///
    /// # Errors
    /// It fails if the row does not fit the earlier ones. The file then stays as it was.
    pub fn append<T: ?Sized + Serialize>(&mut self, path: &str, row: &T) -> Result<()> {
        self.extend(path, [row])
    }

    /// Appends many rows, much faster than one by one and in constant memory.
    ///
    /// # Errors
    /// It fails as [`Archive::append`] does, and then none of the rows is added.
    pub fn extend<T: Serialize>(
        &mut self,
        path: &str,
        rows: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        self.add_all(path, &mut rows.into_iter().peekable())
    }

    /// Appends the rows of a table, a whole buffer at a time.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let mut archive = serde_hdf5::Archive::create(&path)?;
    /// archive.extend("all", [(1, 0.9), (2, 0.4), (3, 0.3)])?;
    /// let latest = archive.entry("all")?.table(1..)?;
    /// archive.append_table("latest", &latest)?;
    /// assert_eq!(archive.get::<Vec<(i32, f64)>>("latest")?, [(2, 0.4), (3, 0.3)]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`Archive::extend`] does.
    pub fn append_table(&mut self, path: &str, table: &Table) -> Result<()> {
        self.add_all(path, &mut Remaining::of(table))
    }

    /// Cuts the sequence at `path` back to its first `rows` rows, as when a run resumes from a
    /// checkpoint.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.h5");
    /// let mut archive = serde_hdf5::Archive::create(&path)?;
    /// archive.extend("loss", [0.9, 0.4, 7.0])?;
    /// archive.truncate("loss", 2)?;
    /// archive.append("loss", &0.3)?;
    /// assert_eq!(archive.get::<Vec<f64>>("loss")?, [0.9, 0.4, 0.3]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such sequence, and
    /// [`Range`](crate::ErrorKind::Range) if it has fewer rows than that.
    pub fn truncate(&mut self, path: &str, rows: usize) -> Result<()> {
        self.change(path, |archive, options| {
            let len = archive.entry(path).and_then(|entry| entry.sequence_len());
            let len = len.map_err(Error::unlocated)?;
            if rows > len {
                bail!(
                    Range,
                    "the sequence has {len} rows, and cannot be cut back to {rows}"
                );
            }
            let target = archive.sequence_target(path, MissingGroups::Fail)?;
            match target.sequence_form()? {
                _ if rows == len => Ok(()),
                SequenceForm::Groups => target.pop_elements(rows..len),
                SequenceForm::Columns(host) if host == Host::Foreign || !holds_trees(&target)? => {
                    target.change_columns(host, options, |sequence| sequence.truncate(rows))
                }
                _ => rewrite::as_columns(&archive.entry(path)?, &target, rows, None, options),
            }
        })
    }

    fn add_all(&mut self, path: &str, rows: &mut dyn NewRows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.change(path, |archive, options| {
            let mut version = FormatVersion::V1;
            while !rows.is_empty() {
                version = version.max(archive.add_some(path, rows, options)?);
            }
            archive.raise_format_version(path, version)
        })
    }

    /// Adds as many rows as the sequence takes at once in the form that it has now, which may be none if
    /// that form changes. It returns the version of the format that they need.
    fn add_some(
        &self,
        path: &str,
        rows: &mut dyn NewRows,
        options: &Options,
    ) -> Result<FormatVersion> {
        let target = self.sequence_target(path, MissingGroups::Create)?;
        let host = match target.sequence_form()? {
            SequenceForm::Groups => return self.push_element(&target, path, rows, options),
            SequenceForm::Fixed => {
                rewrite::as_columns(&self.entry(path)?, &target, usize::MAX, None, options)?;
                return Ok(FormatVersion::V1);
            }
            SequenceForm::Missing | SequenceForm::Empty => None,
            SequenceForm::Columns(host) => Some(host),
        };
        let batch = rows.next_batch(options)?;
        let batch = batch.view()?;
        match host {
            Some(host) => {
                target.change_columns(host, options, |sequence| sequence.append(batch))?
            }
            None => target.start_sequence(batch, options)?,
        }
        Ok(batch.store.format_version())
    }

    /// Adds one row to a sequence that has a member for each, which may then become columns.
    fn push_element(
        &self,
        target: &Target,
        path: &str,
        rows: &mut dyn NewRows,
        options: &Options,
    ) -> Result<FormatVersion> {
        let sequence = target.open()?;
        let index = layout::count_numbered(&sequence)?;
        let element_path = format!("{}/{index}", path.trim_end_matches('/'));
        let early = Rc::new(EarlyArrays::new(target.group.as_builder(), options)?);
        let row = rows.next_row(early.clone(), options)?;
        let row = row.only_value()?;
        let version =
            target
                .element(&sequence, index)?
                .store(row, &early, &element_path, options)?;
        fit::check_element(self, path, index, row)?;

        let has_outgrown =
            rewrite::has_outgrown_groups(&sequence.parsed()?, index + 1, path, options)?;
        // libhdf5 frees the groups only once they are closed.
        sequence.close()?;
        if has_outgrown {
            // Arrays that are in the file already cannot be written a second time.
            let example = early.is_empty().then_some(row);
            rewrite::as_columns(&self.entry(path)?, target, index + 1, example, options)?;
        }
        Ok(version)
    }
}

fn holds_trees(target: &Target) -> Result<bool> {
    match target.object()? {
        Some(columns) => Ok(Contents::of(&columns)?.has_trees),
        None => Ok(false),
    }
}
