//! Running h5py, the independent reader and writer. `scripts/test` sets it up.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_hdf5::{Options, hdf5};

/// The root of the workspace.
fn workspace() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.nth(2).unwrap()
}

/// The interpreter of the tests' virtual environment.
pub fn interpreter() -> Command {
    let python = match env::var_os("SERDE_HDF5_PYTHON") {
        Some(python) => PathBuf::from(python),
        None => workspace().join("target/venv/bin/python"),
    };
    assert!(
        python.exists(),
        "{} is missing: run `scripts/test`, or name a Python with h5py in SERDE_HDF5_PYTHON",
        python.display()
    );
    let mut command = Command::new(python);
    command.env("PYTHONPATH", workspace().join("tests"));
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// Removes the indentation that all lines of a script share.
fn dedent(script: &str) -> String {
    let filled_lines = script.lines().filter(|line| !line.trim().is_empty());
    let indents = filled_lines.map(|line| line.len() - line.trim_start().len());
    let indent = indents.min().unwrap_or(0);

    let mut dedented = String::new();
    for line in script.lines() {
        dedented += line.get(indent..).unwrap_or("");
        dedented += "\n";
    }
    dedented
}

/// Runs a script with `h5py`, `np` and `path` defined, and returns what it prints.
#[track_caller]
pub fn run(path: &Path, script: &str) -> String {
    let script = format!(
        "import sys, h5py, numpy as np\npath = sys.argv[1]\n{}",
        dedent(script)
    );
    let mut command = interpreter();
    let output = command.arg("-c").arg(script).arg(path).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// Fills a folder with `0.h5`, `1.h5` and so on. `size` is "small" or "large".
pub fn write_random_files(folder: &Path, count: usize, size: &str) {
    let mut command = interpreter();
    command.arg(workspace().join("tests/random_files.py"));
    command
        .arg(folder)
        .arg("0")
        .arg(count.to_string())
        .arg(size);
    assert!(command.status().unwrap().success());
}

/// A file in a folder of its own.
pub struct Scratch {
    pub folder: tempfile::TempDir,
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            path: folder.path().join("model.h5"),
            folder,
        }
    }

    /// The path of another file in the same folder.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn saved<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::saved_with(&Options::new(), value)
    }

    #[track_caller]
    pub fn saved_with<T: Serialize + ?Sized>(options: &Options, value: &T) -> Self {
        let scratch = Self::new();
        let options = options.clone().sync(false);
        options.to_file(&scratch, value).unwrap();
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

    /// Runs a script that changes the file as `f`.
    #[track_caller]
    pub fn edit(&self, script: &str) {
        self.with_mode("r+", script);
    }

    #[track_caller]
    fn with_mode(&self, mode: &str, script: &str) -> String {
        let script = format!("f = h5py.File(path, '{mode}')\n{}f.close()", dedent(script));
        run(&self.path, &script)
    }

    /// Opens the file as a user of the `hdf5` crate does, but with no lock. A child process of
    /// another test would inherit libhdf5's descriptor, and keep the lock after the file is closed.
    #[track_caller]
    pub fn open_with_libhdf5(&self, mode: hdf5::OpenMode) -> hdf5::File {
        let mut builder = hdf5::File::with_options();
        builder.with_fapl(|access| access.file_locking(false));
        builder.open_as(&self.path, mode).unwrap()
    }

    #[track_caller]
    pub fn load<T: DeserializeOwned>(&self) -> T {
        serde_hdf5::from_file(self).unwrap()
    }

    /// The error of a load that must fail.
    #[track_caller]
    pub fn error<T: DeserializeOwned>(&self) -> serde_hdf5::Error {
        serde_hdf5::from_file::<T>(self).err().expect("it loaded")
    }

    pub fn size(&self) -> u64 {
        self.path.metadata().unwrap().len()
    }

    /// The number of groups and datasets.
    pub fn objects(&self) -> usize {
        let count = self.check(
            r#"
            names = ["/"]
            f.visit(names.append)
            print(len(names))
            "#,
        );
        count.trim().parse().unwrap()
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}
