//! Running h5py, the independent reader and writer. `scripts/test` sets it up.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use serde_hdf5::Options;

/// The interpreter of the tests' virtual environment.
pub fn interpreter() -> Command {
    let workspace =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().find(|folder| folder.join("scripts").is_dir()).unwrap();
    let python =
        std::env::var_os("SERDE_HDF5_PYTHON").map_or_else(|| workspace.join("target/venv/bin/python"), PathBuf::from);
    assert!(
        python.exists(),
        "{} is missing: run `scripts/test`, or name a Python with h5py in SERDE_HDF5_PYTHON",
        python.display()
    );
    let mut command = Command::new(python);
    command.env("PYTHONPATH", workspace.join("tests")).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// Runs a script with `h5py`, `np` and `path` defined, and returns what it prints.
#[track_caller]
pub fn run(path: &Path, script: &str) -> String {
    let indent = script
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start().len())
        .min()
        .unwrap_or(0);
    let script: Vec<_> = script.lines().map(|line| line.get(indent..).unwrap_or("")).collect();
    let script = format!("import sys, h5py, numpy as np\npath = sys.argv[1]\n{}", script.join("\n"));
    let output = interpreter().arg("-c").arg(script).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A file in a folder of its own.
pub struct Scratch {
    pub folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("model.h5"), folder }
    }

    #[track_caller]
    pub fn saved<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::saved_with(&Options::new(), value)
    }

    #[track_caller]
    pub fn saved_with<T: Serialize + ?Sized>(options: &Options, value: &T) -> Self {
        let scratch = Self::new();
        options.clone().sync(false).to_file(&scratch, value).unwrap();
        scratch
    }

    /// A file that h5py writes as `f`.
    #[track_caller]
    pub fn written(script: &str) -> Self {
        let scratch = Self::new();
        scratch.with_mode("w", script);
        scratch
    }

    /// Runs a script that reads the file as `f`.
    #[track_caller]
    pub fn check(&self, script: &str) -> String {
        self.with_mode("r", script)
    }

    #[track_caller]
    pub fn edit(&self, script: &str) {
        self.with_mode("r+", script);
    }

    #[track_caller]
    fn with_mode(&self, mode: &str, script: &str) -> String {
        let first = script.lines().find(|line| !line.trim().is_empty()).unwrap_or("");
        let indent = &first[..first.len() - first.trim_start().len()];
        run(&self.path, &format!("{indent}f = h5py.File(path, '{mode}')\n{script}\n{indent}f.close()"))
    }

    #[track_caller]
    pub fn load<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_hdf5::from_file(self).unwrap()
    }

    #[track_caller]
    pub fn error<T: serde::de::DeserializeOwned>(&self) -> serde_hdf5::Error {
        serde_hdf5::from_file::<T>(self).err().expect("it loaded")
    }

    pub fn size(&self) -> u64 {
        self.path.metadata().unwrap().len()
    }

    /// The number of groups and datasets.
    pub fn objects(&self) -> usize {
        self.check("names = []; f.visit(names.append); print(len(names) + 1)").trim().parse().unwrap()
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}
