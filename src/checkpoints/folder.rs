//! The files of the checkpoints: their names, and writing, reading and removing one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use serde::Serialize;

use super::lock;
use crate::base::element::ElementType;
use crate::base::error::{Error, ErrorKind, Result};
use crate::de::Deserializer;
use crate::file;
use crate::format::names;
use crate::front::WrittenFile;
use crate::h5::{Builder, Data};
use crate::options::Options;
use crate::parse::Cells;

#[derive(Clone)]
pub(super) struct Folder {
    /// It is absolute, since a save ends later than its call.
    path: PathBuf,
    options: Options,
    /// What is known of the steps that have been saved or opened. All clones share it.
    conditions: Arc<Mutex<BTreeMap<u64, Condition>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Whole,
    Damaged,
}

impl Folder {
    pub(super) fn open(path: &Path, options: &Options) -> Result<Self> {
        let create = || {
            let path = std::path::absolute(path)?;
            file::create_folder(&path, options.sync)?;
            Ok(path)
        };
        let folder = Self {
            path: create().map_err(|error: Error| error.in_file(path))?,
            options: options.clone().seal(true),
            conditions: Arc::default(),
        };
        folder.remove_abandoned_files()?;
        Ok(folder)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn path_of(&self, step: u64) -> PathBuf {
        self.path.join(name_of(step))
    }

    /// The steps that have a file, in ascending order.
    pub(super) fn steps(&self) -> Result<Vec<u64>> {
        let in_folder = |cause: io::Error| Error::from(cause).in_file(&self.path);
        let mut steps = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(in_folder)? {
            let name = entry.map_err(in_folder)?.file_name();
            steps.extend(name.to_str().and_then(step_of));
        }
        steps.sort_unstable();
        Ok(steps)
    }

    pub(super) fn write<T: ?Sized + Serialize>(
        &self,
        step: u64,
        value: &T,
        metric: Option<f64>,
    ) -> Result<WrittenFile> {
        let add_metric = |root: &Builder| {
            let Some(metric) = metric else {
                return Ok(());
            };
            let data = Data::numbers(ElementType::F64, bytemuck::bytes_of(&metric))?;
            root.write_attribute(names::METRIC, Some(&[]), &data)
        };
        self.options
            .write_beside(&self.path_of(step), value, add_metric)
    }

    pub(super) fn put_in_place(&self, step: u64, written: WrittenFile) -> Result<()> {
        // The other cores are the training's.
        let options = self.options.clone().threads(1);
        written
            .commit(&options)
            .map_err(|error| error.in_file(&self.path_of(step)))?;
        lock(&self.conditions).insert(step, Condition::Whole);
        Ok(())
    }

    /// Opens a checkpoint, and checks its seal.
    pub(super) fn open_sealed(&self, step: u64) -> Result<Deserializer> {
        let opened = self.options.file_deserializer(self.path_of(step));
        let condition = match &opened {
            Ok(_) => Condition::Whole,
            Err(error) if is_damage(error) => Condition::Damaged,
            Err(_) => return opened,
        };
        lock(&self.conditions).insert(step, condition);
        opened
    }

    /// Whether a checkpoint is there and is not damaged. Its seal is checked unless that is known.
    pub(super) fn is_whole(&self, step: u64) -> Result<bool> {
        if let Some(condition) = lock(&self.conditions).get(&step) {
            return Ok(*condition == Condition::Whole);
        }
        match self.open_sealed(step) {
            Ok(_) => Ok(true),
            Err(error) if is_damage(&error) || is_missing(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The steps that have been found damaged, and have not been saved again since.
    pub(super) fn damaged(&self) -> Vec<u64> {
        let mut conditions = lock(&self.conditions).clone();
        conditions.retain(|_, condition| *condition == Condition::Damaged);
        conditions.into_keys().collect()
    }

    /// The metric of a checkpoint, unless it has none, is damaged or is gone.
    pub(super) fn metric(&self, step: u64) -> Result<Option<f64>> {
        let path = self.path_of(step);
        match self.read_metric(&path) {
            Err(error) if is_damage(&error) || is_missing(&error) => Ok(None),
            result => result.map_err(|error| error.in_file(&path)),
        }
    }

    fn read_metric(&self, path: &Path) -> Result<Option<f64>> {
        // Checking the seal would read the whole file, and an attribute has a checksum of its own.
        let options = self.options.clone().seal(false);
        let file = options.open_for_reading(path)?.file;
        let root = file.root(&options.operation())?;
        if !root.has_attribute(names::METRIC)? {
            return Ok(None);
        }
        Ok(match root.read_attribute(names::METRIC)? {
            (_, Cells::Numbers(ElementType::F64, bytes)) => {
                bytemuck::try_pod_read_unaligned(&bytes).ok()
            }
            _ => None,
        })
    }

    pub(super) fn remove(&self, step: u64) -> Result<()> {
        let path = self.path_of(step);
        match fs::remove_file(&path).map_err(Error::from) {
            Err(error) if !is_missing(&error) => {
                Err(error.during("removing an old checkpoint").in_file(&path))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn remove_abandoned_files(&self) -> Result<()> {
        file::remove_abandoned_files(&self.path)
            .map_err(|cause| Error::from(cause).in_file(&self.path))
    }
}

/// The zeros make a listing of the folder show the steps in order.
fn name_of(step: u64) -> String {
    format!("step-{step:08}.h5")
}

/// Only the very name that we would give a step is taken for it, so no other file is ever removed.
fn step_of(name: &str) -> Option<u64> {
    let digits = name.strip_prefix("step-")?.strip_suffix(".h5")?;
    let step = digits.parse().ok()?;
    (name_of(step) == name).then_some(step)
}

/// Whether opening a checkpoint has failed because its bytes are not those that were saved.
pub(super) fn is_damage(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Seal | ErrorKind::Hdf5 | ErrorKind::Malformed
    )
}

fn is_missing(error: &Error) -> bool {
    error
        .io_error()
        .is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
}
