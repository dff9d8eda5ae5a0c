//! The two copies of the library, ours and the package's, respect each other's locks and folders.

use std::path::Path;
use std::thread;

use serde_hdf5::{Archive, Checkpoints, Compression, Options};
use test_support::python::{self, Scratch};

use super::types::Step;

/// Defines `whole_length`, which loads a log of `step`s, checks every column, and returns its length.
const CHECK_LOG: &str = r#"
    import serde_hdf5
    def whole_length(file):
        rows = serde_hdf5.load(file, "log").rows()
        for epoch, row in enumerate(rows):
            expected = {"epoch": epoch, "loss": epoch / 2 if epoch % 3 else None}
            if epoch % 2:
                expected["note"] = f"step {epoch}"
            assert row == expected, (file, row)
        return len(rows)
"#;

fn step(epoch: u32) -> Step {
    Step {
        epoch,
        loss: (!epoch.is_multiple_of(3)).then_some(f64::from(epoch) / 2.0),
        note: (!epoch.is_multiple_of(2)).then(|| format!("step {epoch}")),
    }
}

/// A sealed and compressed log of two steps. Each append to it overwrites pages.
fn start_log(path: &Path) -> Archive {
    let options = Options::new().sync(false);
    let options = options.compression(Compression::Gzip(1));
    let mut archive = options.create(path).unwrap();
    archive.extend("log", [step(0), step(1)]).unwrap();
    archive
}

fn run_with_checker(path: &Path, script: &str) -> String {
    python::run(path, &format!("{CHECK_LOG}\n    {script}"))
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn each_load_beside_a_writer_is_a_whole_state() {
    let scratch = Scratch::new();
    let mut archive = start_log(&scratch.path);
    let script = r#"lengths = []
    while len(set(lengths)) < 30:
        lengths.append(whole_length(path))
    assert lengths == sorted(lengths), lengths
    "#;
    let path = scratch.path.clone();
    let reader = thread::spawn(move || run_with_checker(&path, script));
    let mut epoch = 2;
    while !reader.is_finished() {
        archive.append("log", &step(epoch)).unwrap();
        epoch += 1;
    }
    reader.join().unwrap();
    archive.close().unwrap();
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn a_save_does_not_replace_a_file_that_is_being_edited() {
    let scratch = Scratch::new();
    let mut archive = start_log(&scratch.path);
    let script = r#"
        import serde_hdf5
        try:
            serde_hdf5.save(path, 1)
        except serde_hdf5.Error as error:
            print(error.message)
    "#;
    let refusal = python::run(&scratch.path, script);
    assert!(refusal.contains("has the file open"), "{refusal}");
    archive.append("log", &step(2)).unwrap();
    archive.close().unwrap();
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn checkpoints_go_back_and_forth_in_one_folder() {
    let folder = tempfile::tempdir().unwrap();
    let ours = Checkpoints::open(&folder).unwrap();
    ours.save_with_metric(1, &step(1), 0.25).unwrap();
    ours.save_with_metric(2, &step(2), 0.5).unwrap();
    drop(ours);

    let script = r#"
        import serde_hdf5
        checkpoints = serde_hdf5.Checkpoints(path, keep_last=1, keep_best=1, better="lower")
        assert checkpoints.latest() == (2, {"epoch": 2, "loss": 1.0})
        checkpoints.save(3, {"epoch": 3, "loss": None, "note": "step 3"}, metric=0.75)
    "#;
    python::run(folder.path(), script);
    let ours = Checkpoints::open(&folder).unwrap();
    assert_eq!(ours.steps().unwrap(), [1, 3]);
    assert_eq!(ours.latest().unwrap(), Some((3, step(3))));
}
