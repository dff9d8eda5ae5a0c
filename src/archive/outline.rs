//! A value whose arrays stay in the file, for a caller that has memory and types of its own.

use std::cell::RefCell;
use std::sync::Arc;

use super::entry::gather;
use super::slices::plain_dataset;
use super::{Entry, StoredArray};
use crate::base::depth::Depth;
use crate::base::error::{ErrorKind, Result};
use crate::base::limits::Budget;
use crate::de::Deserializer;
use crate::node::{Bare, Body, Cursor, Origin};
use crate::parse::Dataset;
use crate::table::{Buffers, Table};
use crate::value::{Embedded, Loader, Outliner, SparseMatrix, Surroundings, Value};

/// What [`Entry::outline`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outline {
    /// Some of its parts are [`Embedded`]: a [`StoredArray`], a [`Table`] or a [`SparseMatrix`].
    pub value: Value,
    /// Each of the stored arrays in it, once.
    pub arrays: Vec<Arc<StoredArray>>,
}

/// Which sequences of records an [`Outline`] has as a [`Table`], if they are stored as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tables {
    /// All of them.
    All,
    /// Those that no [label](Value::Labelled) covers. A table would lose the labels inside it.
    Unlabelled,
    /// None of them.
    None,
}

impl Entry<'_> {
    /// Loads it as a [`Value`], but leaves the arrays that have a dataset to themselves unread.
    ///
    /// The caller can then read them side by side into memory of its own, or map them, or take one at
    /// a time. Unlike a `Value`, an outline follows [other tools' conventions](crate::Options::conventions).
    ///
    /// ```
    /// use serde_hdf5::{Archive, StoredArray, Tables};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("model.h5");
    ///
    /// serde_hdf5::to_file(&path, &("dense", vec![1u8, 2, 3]))?;
    /// let outline = Archive::open(&path)?.entry("")?.outline(Tables::All)?;
    ///
    /// let mut memory = [0; 3];
    /// StoredArray::read_all([(&*outline.arrays[0], &mut memory[..])])?;
    /// assert_eq!(memory, [1, 2, 3]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`Entry::get`] does. The unread arrays count toward the limits too.
    pub fn outline(&self, tables: Tables) -> Result<Outline> {
        self.outline_by(tables, |loader| loader.value(self.cursor()))
    }

    /// The outline of the sequence of its elements at these positions.
    pub(super) fn outline_of_rows(&self, positions: &[usize], tables: Tables) -> Result<Outline> {
        let items = self.located(self.items())?;
        self.outline_by(tables, |loader| {
            let load = |row| {
                loader
                    .value(items.get(row))
                    .map_err(|error| error.within(row))
            };
            gather(&items, positions, load).map(Value::Sequence)
        })
    }

    fn outline_by(
        &self,
        tables: Tables,
        load: impl FnOnce(Loader<'_>) -> Result<Value>,
    ) -> Result<Outline> {
        let draft = Draft {
            entry: self,
            tables,
            arrays: RefCell::default(),
        };
        let depth = self.archive().options.depth();
        let value = self.read(|| load(Loader::outlining(depth, &draft)))?;
        Ok(Outline {
            value,
            arrays: draft.arrays.into_inner(),
        })
    }
}

/// An outline that is being made.
struct Draft<'a> {
    entry: &'a Entry<'a>,
    tables: Tables,
    arrays: RefCell<Vec<Arc<StoredArray>>>,
}

impl Outliner for Draft<'_> {
    fn stand_in(&self, value: &Bare, around: Surroundings<'_>) -> Result<Option<Value>> {
        match value.body() {
            Body::Compressed(_) => sparse_matrix(value, around).map(Some),
            Body::Record(record) if record.is_group() => match value.as_compressed()? {
                Some(matrix) => sparse_matrix(&matrix, around).map(Some),
                None => Ok(None),
            },
            Body::Array(_) | Body::List(_) => {
                if let Some(text) = value.matlab_text() {
                    return Ok(Some(text.into()));
                }
                let Some(origin) = around.origin else {
                    return Ok(None);
                };
                match self.array(value, origin)? {
                    Some(array) => Ok(Some(array)),
                    None => self.table(value, around),
                }
            }
            _ => Ok(None),
        }
    }
}

impl Draft<'_> {
    fn array(&self, value: &Bare, origin: &Origin) -> Result<Option<Value>> {
        let Some(array) = value.stored_array()? else {
            return Ok(None);
        };
        let Some(numbers) = array.stored_numbers() else {
            return Ok(None);
        };
        let is_whole = |dataset: &&Dataset| numbers.range() == (0..dataset.extent.len());
        let Some(dataset) = plain_dataset(&numbers).filter(is_whole) else {
            return Ok(None);
        };
        let element_type = numbers.numbers().ty;
        dataset
            .object
            .budget()
            .spend(dataset.extent.len(), element_type.size())?;

        // The node's own dataset cannot go to another thread.
        let stored = Arc::new(StoredArray {
            dataset: Dataset::new(dataset.object.clone(), Some(&dataset.datatype))?,
            element_type,
            shape: array.shape,
            form: array.form,
            is_in_editable_file: self.entry.is_editable(),
            file: self.entry.file_name().map(Into::into),
            path: origin.path().unwrap_or_else(|| self.entry.path().into()),
        });
        self.arrays.borrow_mut().push(stored.clone());
        Ok(Some(Embedded::new(stored).into()))
    }

    fn table(&self, sequence: &Bare, around: Surroundings<'_>) -> Result<Option<Value>> {
        let is_wanted = match self.tables {
            Tables::All => true,
            Tables::Unlabelled => !around.is_labelled,
            Tables::None => false,
        };
        if !is_wanted || around.is_meant || !holds_records(sequence, around.depth)? {
            return Ok(None);
        }
        let read = || Table::read(sequence, around.depth.sequence()?, |len| Ok(0..len));
        match attempt(sequence.budget(), read)? {
            Some(table) => Ok(Some(Embedded::new(Arc::new(table)).into())),
            None => Ok(None),
        }
    }
}

/// Whether a sequence is one column of records. Its first row tells, so no other is read.
pub(super) fn holds_records(sequence: &Bare, depth: Depth) -> Result<bool> {
    if sequence
        .sequence()?
        .is_none_or(|items| items.column().is_none())
    {
        return Ok(false);
    }
    let read = || Table::read(sequence, depth.sequence()?, |len| Ok(0..len.min(1)));
    let first = match sequence.budget() {
        Some(budget) => budget.separately(|| attempt(None, read))?,
        None => attempt(None, read)?,
    };
    Ok(first.is_some_and(|table| is_of_records(&table)))
}

fn is_of_records(table: &Table) -> bool {
    match table.buffers() {
        Buffers::Records { .. } => true,
        Buffers::Versioned { values, .. } => is_of_records(values),
        _ => false,
    }
}

/// A table, or `None` if a table cannot hold the rows. Only one that is given counts toward the limits.
fn attempt(
    budget: Option<&Arc<Budget>>,
    read: impl FnOnce() -> Result<Table>,
) -> Result<Option<Table>> {
    let outcome = match budget {
        Some(budget) => budget.unless_failed(read),
        None => read(),
    };
    match outcome {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn sparse_matrix(matrix: &Bare, around: Surroundings<'_>) -> Result<Value> {
    let matrix: SparseMatrix =
        Deserializer::at(Cursor::from(matrix.clone()), around.depth).load()?;
    Ok(Embedded::new(Arc::new(matrix)).into())
}
