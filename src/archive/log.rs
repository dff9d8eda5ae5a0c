//! Sequences that grow and shrink at their end.

use std::iter::Peekable;

use serde::Serialize;

use super::edit::MissingGroups;
use super::pattern::Pattern;
use super::target::{SequenceForm, Target};
use super::{Archive, Entry, fit, regrow};
use crate::array::Tensor;
use crate::base::depth::with_stack;
use crate::base::error::{Error, Result, bail, error};
use crate::format::version::FormatVersion;
use crate::options::{Layout, Options};
use crate::parse::ObjectKind;
use crate::ser::{Native, Serializer};
use crate::value::Value;

/// How much of a sequence's rows is held before it is written.
pub(super) const BATCH_BYTES: usize = 4 << 20;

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
    /// The first append to a sequence that was saved whole writes that sequence again.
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
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() {
            return Ok(());
        }
        self.change(path, |archive, options| {
            let target = archive.sequence_target(path, MissingGroups::Create)?;
            let mut form = target.sequence_form()?;
            if form == SequenceForm::Groups {
                let check = |index| fit::check_element(archive, path, index);
                let version = target.push_elements(rows, path, options, check)?;
                return archive.raise_format_version(path, version);
            }
            let mut version = FormatVersion::V1;
            while let Some(batch) = next_batch(&mut rows, options)? {
                let batch = batch.view()?;
                version = version.max(batch.store.format_version());
                match form {
                    SequenceForm::Missing | SequenceForm::Empty => {
                        target.start_sequence(batch, options)?;
                    }
                    SequenceForm::Fixed => {
                        regrow::make_growable(&archive.entry(path)?, &target, batch, options)?;
                        target.append(batch, options)?;
                    }
                    _ => target.append(batch, options)?,
                }
                form = SequenceForm::Growable;
            }
            archive.raise_format_version(path, version)
        })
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
                SequenceForm::Fixed => {
                    put_first_rows(&archive.entry(path)?, &target, rows, options)
                }
                _ => target.truncate(rows),
            }
        })
    }
}

/// Takes the next few megabytes of rows apart into columns.
pub(super) fn next_batch<T: Serialize>(
    rows: &mut Peekable<impl Iterator<Item = T>>,
    options: &Options,
) -> Result<Option<Serializer>> {
    if rows.peek().is_none() {
        return Ok(None);
    }
    let mut batch = Serializer::start(None, &options.below(1)?);
    while batch.memory_bytes() < BATCH_BYTES
        && let Some(row) = rows.next()
    {
        batch.add(&row)?;
    }
    Ok(Some(batch))
}

/// Replaces a sequence that was saved whole with its first rows.
fn put_first_rows(
    entry: &Entry<'_>,
    target: &Target,
    rows: usize,
    options: &Options,
) -> Result<()> {
    regrow::check_stands_alone(target)?;
    let mut value: Value = entry.get().map_err(Error::unlocated)?;
    cut(&mut value, rows)?;
    if holds_shared(&value) {
        bail!(
            Unsupported,
            "the rows hold shared values, which would come untied; replace all their holders at once"
        );
    }
    let options = regrow::with_compression_of(target, options)?;
    match target.object()? {
        Some(columns) if columns.kind() == ObjectKind::Group => {
            let pattern = Pattern::List(Box::new(Pattern::of_columns(&columns, options.depth())?));
            let rows = Native(|out: &mut Serializer| pattern.push(&value, out));
            let options = options.layout(entry.path(), Layout::Columns);
            target.put(&rows, entry.path(), &options)?;
        }
        _ => {
            target.put(&value, entry.path(), &options)?;
        }
    }
    Ok(())
}

fn holds_shared(value: &Value) -> bool {
    with_stack(|| match value {
        Value::Shared(_) => true,
        Value::Sequence(items) => items.iter().any(holds_shared),
        Value::Struct(fields) => fields.values().any(holds_shared),
        Value::Map(entries) => entries
            .iter()
            .any(|(key, value)| holds_shared(key) || holds_shared(value)),
        Value::Some(value)
        | Value::Object { value, .. }
        | Value::Versioned { value, .. }
        | Value::Attributed { value, .. } => holds_shared(value),
        _ => false,
    })
}

fn cut(value: &mut Value, rows: usize) -> Result<()> {
    match value {
        Value::Sequence(items) => items.truncate(rows),
        Value::Attributed { value, .. } => cut(value, rows)?,
        Value::Tensor(tensor) => {
            let mut shape = tensor.shape().to_vec();
            let bytes = tensor.as_bytes();
            let kept_bytes = &bytes[..bytes.len() / shape[0] * rows];
            shape[0] = rows;
            let kept = Tensor::from_bytes(tensor.element_type(), shape, kept_bytes)?;
            *value = Value::tensor(tensor.form, kept);
        }
        _ => return Err(error!(Unsupported, "this can only be replaced as a whole")),
    }
    Ok(())
}
