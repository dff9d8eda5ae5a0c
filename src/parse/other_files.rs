//! The files that a file names: which of them may be opened, and opening them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};

use super::file::Role;
use super::{File, Name, Object};
use crate::base::error::{Error, Result, error};
use crate::base::operation::ExternalFiles;
use crate::base::source::ClosedFile;
use crate::base::system;

impl File {
    /// Makes later reads open the files that it leads to afresh.
    pub(crate) fn forget_other_files(&self) {
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        others.clear();
    }
}

impl Object {
    /// Whether it has been reached from another file.
    pub(crate) fn is_in_other_file(&self) -> bool {
        self.file().role == Role::Other
    }

    /// The root of another HDF5 file. `what` says what leads there, such as "an external link".
    pub(crate) fn other_file(&self, what: &str, name: &Name) -> Result<Self> {
        match self.other_file_if_present(what, name)? {
            Some(root) => Ok(root),
            None => Err(self.missing_file(what, name)),
        }
    }

    pub(super) fn other_file_if_present(&self, what: &str, name: &Name) -> Result<Option<Self>> {
        let Some(path) = self.locate(what, name)? else {
            return Ok(None);
        };
        let others = &self.file().others;
        let mut others = others.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match others.get(&path) {
            Some(file) => file.clone(),
            None => {
                let file = self.open_other(what, name, &path)?;
                others.insert(path.clone(), file.clone());
                file
            }
        };
        self.budget().admit_other_file(&path, file.size());
        file.object(file.superblock.root, &self.operation).map(Some)
    }

    fn open_other(&self, what: &str, name: &Name, path: &Path) -> Result<Arc<File>> {
        let source = Arc::new(ClosedFile::new(path)?);
        let source = (self.operation.prepare_other_file)(source, self.operation.threads)
            .map_err(|error| error.in_file(path))?;
        File::open_other(source, path)
            .map_err(|error| error.during(format_args!("{what} leads to `{name}`")))
    }

    /// The file that a stored name means, if it is there. It fails unless the options allow opening it.
    pub(super) fn locate(&self, what: &str, name: &Name) -> Result<Option<PathBuf>> {
        let allowed = self.operation.external_files;
        if allowed == ExternalFiles::Refuse {
            let error = error!(
                External,
                "{what} leads to the file `{name}`; `Options::external_files` allows opening it"
            );
            return Err(error.with_remedy("Options::external_files"));
        }

        let stored = system::path_from_bytes(name.as_bytes());
        let folder = self.file_path().and_then(Path::parent);
        let mut candidates = Vec::new();
        if allowed == ExternalFiles::Anywhere {
            candidates.push(folder.unwrap_or(Path::new("")).join(&stored));
        }
        if let (Some(folder), Some(file_name)) = (folder, stored.file_name()) {
            candidates.push(folder.join(file_name));
        }
        let Some(path) = candidates.into_iter().find(|path| path.is_file()) else {
            return Ok(None);
        };

        let path = path.canonicalize()?;
        if allowed == ExternalFiles::SameFolder
            && let Some(folder) = folder
            && path.parent() != Some(&folder.canonicalize()?)
        {
            let error = error!(
                External,
                "{what} leads to `{name}`, a symbolic link out of the folder; \
                 `ExternalFiles::Anywhere` allows it"
            );
            return Err(error.with_remedy("ExternalFiles::Anywhere"));
        }
        Ok(Some(path))
    }

    pub(super) fn missing_file(&self, what: &str, name: &Name) -> Error {
        let state = match self.operation.external_files {
            ExternalFiles::Anywhere => "missing",
            _ => "not in the same folder",
        };
        error!(
            External,
            "{what} leads to the file `{name}`, which is {state}"
        )
    }
}
