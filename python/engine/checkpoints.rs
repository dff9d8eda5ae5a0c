//! A folder of checkpoints. The package lets one call at a time reach it.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_hdf5::{Archive, Better};

use crate::call::detached;
use crate::from_python::Saveable;
use crate::reading::Plan;
use crate::settings::Settings;
use crate::to_python::{Object, assemble};

#[pyclass(frozen, module = "serde_hdf5._engine")]
pub struct Checkpoints(serde_hdf5::Checkpoints);

#[pymethods]
impl Checkpoints {
    #[new]
    fn new(
        py: Python<'_>,
        folder: PathBuf,
        keep_last: Option<usize>,
        keep_best: Option<usize>,
        is_lower_better: bool,
        settings: &Settings,
    ) -> PyResult<Self> {
        let mut checkpoints = detached(py, || settings.0.checkpoints(folder))?;
        if let Some(count) = keep_last {
            checkpoints = checkpoints.keep_last(count);
        }
        if let Some(count) = keep_best {
            let better = if is_lower_better {
                Better::Lower
            } else {
                Better::Higher
            };
            checkpoints = checkpoints.keep_best(count, better);
        }
        Ok(Self(checkpoints))
    }

    fn save(
        &self,
        py: Python<'_>,
        step: u64,
        value: &Saveable,
        metric: Option<f64>,
    ) -> PyResult<()> {
        detached(py, || match metric {
            Some(metric) => self.0.save_with_metric(step, &value.0, metric),
            None => self.0.save(step, &value.0),
        })
    }

    /// Loads the `best` or else the latest checkpoint that is whole, and gives it with its step.
    fn load<'py>(
        &self,
        which: &str,
        builder: &Object<'py>,
    ) -> PyResult<Option<(u64, Object<'py>)>> {
        let plan = Plan::of(builder)?;
        let read = |archive: Archive| {
            // Damage must show now, while an older checkpoint can still be taken.
            if plan.leaves_arrays_unread() {
                archive.verify()?;
            }
            plan.read(archive.entry("")?.outline(plan.tables)?)
        };
        let found = detached(builder.py(), || match which {
            "best" => self.0.best_with(read),
            _ => self.0.latest_with(read),
        })?;
        let Some((step, loaded)) = found else {
            return Ok(None);
        };
        Ok(Some((step, assemble(loaded, builder)?)))
    }

    fn rewind(&self, py: Python<'_>, step: u64) -> PyResult<()> {
        detached(py, || self.0.rewind(step))
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.wait())
    }

    fn steps(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        detached(py, || self.0.steps())
    }

    fn damaged(&self) -> Vec<u64> {
        self.0.damaged()
    }

    fn path(&self, step: u64) -> PathBuf {
        self.0.path(step)
    }
}
