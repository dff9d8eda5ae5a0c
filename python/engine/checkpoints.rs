//! A folder of checkpoints.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_hdf5::{Archive, Better};

use crate::call::detached;
use crate::exclusive::Exclusive;
use crate::from_python::Saveable;
use crate::reading::Plan;
use crate::settings::Settings;
use crate::to_python::{Object, assemble};

#[pyclass(frozen, module = "serde_hdf5._engine")]
pub struct Checkpoints(Exclusive<serde_hdf5::Checkpoints>);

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
        Ok(Self(Exclusive::new(checkpoints)))
    }

    fn save(
        &self,
        py: Python<'_>,
        step: u64,
        value: &Saveable,
        metric: Option<f64>,
    ) -> PyResult<()> {
        self.0.call(py, |checkpoints| match metric {
            Some(metric) => checkpoints.save_with_metric(step, &value.0, metric),
            None => checkpoints.save(step, &value.0),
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
        let found = self.0.call(builder.py(), |checkpoints| match which {
            "best" => checkpoints.best_with(read),
            _ => checkpoints.latest_with(read),
        })?;
        let Some((step, loaded)) = found else {
            return Ok(None);
        };
        Ok(Some((step, assemble(loaded, None, builder)?)))
    }

    fn rewind(&self, py: Python<'_>, step: u64) -> PyResult<()> {
        self.0.call(py, |checkpoints| checkpoints.rewind(step))
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        self.0.call(py, |checkpoints| checkpoints.wait())
    }

    fn steps(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.0.call(py, |checkpoints| checkpoints.steps())
    }

    fn damaged(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.0.call(py, |checkpoints| Ok(checkpoints.damaged()))
    }

    fn path(&self, py: Python<'_>, step: u64) -> PyResult<PathBuf> {
        self.0.call(py, |checkpoints| Ok(checkpoints.path(step)))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.0.close(py, |checkpoints| checkpoints.wait())
    }

    fn is_busy(&self) -> bool {
        self.0.is_busy()
    }
}
