//! Opening a file: checking its seal, and picking the reader by its `filetype`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::base::error::{ErrorKind, Result, error};
use crate::base::operation::Operation;
use crate::base::source::SharedSource;
use crate::de::{Deserializer, ReadScope};
use crate::file::{check_is_regular, other_tools, seal};
use crate::format::survey::Survey;
use crate::journal;
use crate::node::{self, Cursor, Shortcut};
use crate::options::Options;
use crate::parse::{File, Object, Writer};

/// A file whose seal has been checked, as far as the options ask for that.
pub(crate) struct Checked {
    pub file: Arc<File>,
    pub is_sealed: bool,
}

impl Options {
    pub(crate) fn open_for_reading(&self, path: &Path) -> Result<Checked> {
        self.open_again(path, None)
    }

    /// Opens a file for reading. Its seal is not checked if `earlier` has the same one.
    pub(crate) fn open_again(&self, path: &Path, earlier: Option<&File>) -> Result<Checked> {
        check_is_regular(path)?;
        let descriptor = Arc::new(fs::File::open(path)?);
        // A file that another tool is writing is read all the same.
        let writer = if other_tools::keep_from_writing(&descriptor) {
            Writer::Unknown
        } else {
            Writer::Present
        };
        let source = journal::pin_last_commit(descriptor, writer)?;
        let mut options = self.clone();
        if let Some(earlier) = earlier
            && seal::are_alike(earlier.source()?, &*source).unwrap_or(false)
        {
            options.seal = Some(false);
        }
        match options.open_source(source, Some(path), writer) {
            // The writer may not have flushed anything yet.
            Err(cause) if writer == Writer::Present && is_damage(cause.kind()) => Err(error!(
                Io,
                "another program has the file open: {}",
                cause.message()
            )),
            result => result,
        }
    }

    /// Opens a file that has no name.
    pub(crate) fn open_nameless(&self, source: SharedSource) -> Result<Arc<File>> {
        let source = journal::last_commit_of(source)?;
        Ok(self.open_source(source, None, Writer::Unknown)?.file)
    }

    fn open_source(
        &self,
        source: SharedSource,
        path: Option<&Path>,
        writer: Writer,
    ) -> Result<Checked> {
        let is_sealed = seal::check(&*source, self.seal, self.operation().threads)?;
        let file = File::open(source, path, writer)?;
        Ok(Checked { file, is_sealed })
    }

    /// Loads a file that has no name.
    pub(crate) fn load_nameless<T: DeserializeOwned>(&self, source: SharedSource) -> Result<T> {
        let file = self.open_nameless(source)?;
        self.whole_file_deserializer(&file, &self.operation())?
            .load()
    }

    pub(super) fn open_deserializer(&self, path: &Path) -> Result<Deserializer> {
        let opened = self.open_for_reading(path)?;
        let operation = self.operation();
        let deserializer = self.whole_file_deserializer(&opened.file, &operation)?;
        Ok(deserializer.in_scope(ReadScope {
            file: Some(path.into()),
            path: String::new(),
            budget: operation.budget.clone(),
        }))
    }

    fn whole_file_deserializer(
        &self,
        file: &Arc<File>,
        operation: &Arc<Operation>,
    ) -> Result<Deserializer> {
        let root = file.root(operation)?;
        operation
            .progress
            .expect(|| Ok(Survey::of(&root).data_bytes))?;
        Ok(Deserializer::start(self.root_value(root)?, self))
    }

    /// The value of the whole file, by the reader that its `filetype` picks.
    pub(crate) fn root_value(&self, root: Object) -> Result<Cursor> {
        match self.value_of_other_format(&root)? {
            Some(value) => Ok(value),
            None if self.applies_conventions => node::root_value(root),
            None => Ok(Shortcut::from_root(root).without_conventions().into_value()),
        }
    }

    /// The same, if the file is in a format that has a reader of its own.
    #[cfg_attr(
        not(feature = "shogun"),
        allow(unused_variables, reason = "only Shogun has one")
    )]
    pub(crate) fn value_of_other_format(&self, root: &Object) -> Result<Option<Cursor>> {
        #[cfg(feature = "shogun")]
        if is_shogun(root)? {
            return crate::interop::shogun::root(root.clone(), self).map(Some);
        }
        Ok(None)
    }
}

#[cfg(feature = "shogun")]
pub(crate) fn is_shogun(root: &Object) -> Result<bool> {
    use crate::format::{names, text_attribute};

    let filetype = text_attribute(root, names::FILETYPE)?;
    Ok(filetype.as_deref() == Some(crate::interop::shogun::FILETYPE))
}

fn is_damage(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Hdf5 | ErrorKind::Seal)
}
