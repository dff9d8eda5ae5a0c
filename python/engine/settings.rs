//! The options of a call, and the place that it saves to or loads from.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_hdf5::{Compression, Options};

use crate::call::{detached, look_for_signals};
use crate::from_python::Saveable;

/// A path or a URL.
#[derive(FromPyObject)]
pub struct Location {
    pub name: PathBuf,
    is_url: bool,
}

impl Location {
    pub fn url(&self) -> Option<&str> {
        self.name.to_str().filter(|_| self.is_url)
    }
}

#[pyclass(frozen, module = "serde_hdf5._engine")]
pub struct Settings(pub Options);

#[pymethods]
impl Settings {
    #[new]
    #[pyo3(signature = (*, compression = None, sync = true, check_seal = true, max_bytes = None))]
    fn new(
        compression: Option<(String, i32)>,
        sync: bool,
        check_seal: bool,
        max_bytes: Option<u64>,
    ) -> PyResult<Self> {
        let mut options = Options::new()
            .labels(true)
            .sync(sync)
            .progress(look_for_signals);
        if let Some((codec, level)) = compression {
            options = options.compression(match (&*codec, level.try_into()) {
                ("gzip", Ok(level)) => Compression::Gzip(level),
                ("zstd", Ok(level)) => Compression::Zstd(level),
                _ => {
                    return Err(PyValueError::new_err(format!(
                        "there is no {codec} of level {level}"
                    )));
                }
            });
        }
        if !check_seal {
            options = options.seal(false);
        }
        if let Some(bytes) = max_bytes {
            options = options.max_bytes(bytes);
        }
        Ok(Self(options))
    }

    fn save(&self, py: Python<'_>, location: Location, value: &Saveable) -> PyResult<()> {
        detached(py, || match location.url() {
            Some(url) => self.0.to_url(url, &value.0),
            None => self.0.to_file(&location.name, &value.0),
        })
    }
}
