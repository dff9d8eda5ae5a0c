//! What a build without libhdf5 loads. `scripts/serve` runs these, and names the programs that save.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_hdf5::{Archive, ErrorKind, Value};

fn program(variable: &str) -> Command {
    let path = env::var_os(variable);
    Command::new(path.unwrap_or_else(|| panic!("{variable} is not set: run `scripts/serve`")))
}

fn trainer(folder: &Path, steps: u64) -> Command {
    let mut trainer = program("SERDE_HDF5_TRAINER");
    trainer.arg(folder).arg(steps.to_string());
    trainer
}

fn serve(checkpoints: &Path, requests: &str) -> Output {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(requests.as_bytes()).unwrap();
    let mut server = Command::new(env!("CARGO_BIN_EXE_serde-hdf5-serve"));
    server.arg(checkpoints).stdin(input.reopen().unwrap());
    server.output().unwrap()
}

#[test]
fn the_newest_checkpoint_is_served_unless_it_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    assert!(trainer(folder.path(), 300).status().unwrap().success());
    let checkpoints = folder.path().join("checkpoints");
    let newest = checkpoints.join("step-00000300.h5");

    let served = serve(&checkpoints, "1984\nHDF5\nserde\n!!!\n");
    let notice = String::from_utf8(served.stderr).unwrap();
    assert_eq!(notice, format!("serving {}\n", newest.display()));
    assert_eq!(served.stdout, b"digits\ncapitals\nletters\npunctuation\n");

    let mut bytes = fs::read(&newest).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&newest, bytes).unwrap();
    let refused = serve(&checkpoints, "1984\n");
    let error = String::from_utf8(refused.stderr).unwrap();
    assert!(error.contains("the seal is broken"), "{error}");
    assert_eq!((refused.status.code(), refused.stdout), (Some(1), vec![]));
}

/// A process that ends with the test, also if that fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Waits until a log has more than so many losses, and opens it.
fn wait_for_more_than(len: usize, log: &Path) -> Archive {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        assert!(Instant::now() < deadline, "the trainer has stopped");
        if log.exists() {
            let archive = Archive::open(log).unwrap();
            let has_losses = !archive.members("").unwrap().is_empty();
            if has_losses && losses(&archive).len() > len {
                return archive;
            }
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn losses(log: &Archive) -> Vec<f32> {
    log.get("loss").unwrap()
}

#[test]
fn a_log_is_read_while_it_is_written_and_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let mut training = trainer(folder.path(), u64::MAX);
    let training = Running(training.stdin(Stdio::null()).spawn().unwrap());
    let log = folder.path().join("log.h5");

    let mut reader = wait_for_more_than(10, &log);
    let first = losses(&reader);
    // Each of the 77 bytes that have a label starts with an error of 1.
    assert_eq!(first[0], 77.0);
    wait_for_more_than(first.len() + 100, &log);
    assert_eq!(losses(&reader), first);

    reader.refresh().unwrap();
    let later = losses(&reader);
    assert!(later.len() > first.len() + 100 && later.starts_with(&first));

    drop(training);
    assert!(losses(&Archive::open(&log).unwrap()).starts_with(&later));
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.push(path);
        }
    }
    files
}

#[test]
fn the_files_of_every_release_load_from_a_path_as_from_memory() {
    let files = files_in(Path::new("../../tests/golden"));
    assert!(files.len() >= 22, "{files:?}");
    for path in files {
        let from_path: Value = serde_hdf5::from_file(&path).unwrap();
        let from_memory: Value = serde_hdf5::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert!(from_path == from_memory, "{}", path.display());
    }
}

#[test]
fn a_filter_is_undone_or_its_feature_is_named() {
    let script = r#"
import sys, h5py, hdf5plugin, numpy as np
with h5py.File(sys.argv[1], "w") as f:
    numbers = np.arange(10000, dtype="i4") % 100
    f.create_dataset("gzip", data=numbers, compression="gzip", shuffle=True, fletcher32=True)
    f.create_dataset("lzf", data=numbers, compression="lzf")
    f.create_dataset("szip", data=numbers, compression="szip")
    f.create_dataset("blosc", data=numbers, **hdf5plugin.Blosc())
    f.create_dataset("zstd", data=numbers, **hdf5plugin.Zstd())
"#;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("filters.h5");
    let mut python = program("SERDE_HDF5_PYTHON");
    python.args(["-c", script]).arg(&path);
    assert!(python.status().unwrap().success());

    let archive = Archive::open(&path).unwrap();
    let numbers: Vec<i32> = (0..10_000).map(|number| number % 100).collect();
    for filter in ["gzip", "lzf"] {
        assert_eq!(archive.get::<Vec<i32>>(filter).unwrap(), numbers);
    }
    for (filter, feature) in [("szip", "save"), ("blosc", "blosc"), ("zstd", "zstd")] {
        let error = archive.get::<Vec<i32>>(filter).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        let expected = format!(
            "{}: /{filter}: the data needs the missing filter `{filter}`; it needs the feature `{feature}`",
            path.display()
        );
        assert_eq!(error.to_string(), expected);
    }
}
