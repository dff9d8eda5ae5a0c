//! Python reads whole states of files that are sealed, are being written, or were left by a kill.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_hdf5::{Archive, Compression, Options};
use test_support::python::{self, Scratch};

use super::types::Step;
use crate::safety::{child_command, child_path};
use crate::training::readers::states_with_one_footer;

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
fn a_reader_notices_an_edit_that_leaves_the_footer_as_it_was() {
    let (before, during, _) = states_with_one_footer();
    let scratch = Scratch::new();
    fs::write(&scratch, before).unwrap();
    fs::write(scratch.beside("during"), during).unwrap();
    let script = r#"
        import pathlib
        from serde_hdf5._file.snapshot import Snapshot
        snapshot = Snapshot(open(path, "rb", buffering=0))
        before = snapshot.readall()
        with open(path, "r+b") as in_place:
            in_place.write(pathlib.Path(path).with_name("during").read_bytes())
        snapshot.seek(0)
        assert snapshot.readall() == before
    "#;
    python::run(&scratch.path, script);
}

#[test]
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
fn a_reader_keeps_its_state_while_a_writer_comes_and_goes() {
    let scratch = Scratch::new();
    start_log(&scratch.path).close().unwrap();
    let script = r#"
import io, sys
from serde_hdf5._file.snapshot import Snapshot
snapshot = Snapshot(io.FileIO(sys.argv[1]))
before = snapshot.read(snapshot.size)
print(flush=True)
sys.stdin.read()
snapshot.seek(0)
assert snapshot.read(snapshot.size) == before
assert open(sys.argv[1], "rb").read(snapshot.size) != before
"#;
    let mut reader = python::interpreter();
    reader.arg("-c").arg(script).arg(&scratch.path);
    reader.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut reader = reader.spawn().unwrap();
    let reports = reader.stdout.as_mut().unwrap();
    reports.read_exact(&mut [0]).unwrap();

    let mut archive = Options::new().sync(false).edit(&scratch).unwrap();
    for epoch in 2..300 {
        archive.append("log", &step(epoch)).unwrap();
    }
    archive.close().unwrap();
    // Waiting closes the reader's input, which lets it go on.
    assert!(reader.wait().unwrap().success());
}

/// Appends for ever, once it has said so on standard error.
fn keep_appending(path: &Path) -> ! {
    let mut archive = start_log(path);
    std::io::stderr().write_all(b">").unwrap();
    let mut epoch = 2;
    loop {
        archive.append("log", &step(epoch)).unwrap();
        epoch += 1;
    }
}

#[test]
fn the_file_of_a_killed_writer_loads_as_it_does_in_rust() {
    const TEST: &str = "python_package::live::the_file_of_a_killed_writer_loads_as_it_does_in_rust";
    const KILLS: u64 = 30;
    if let Some(path) = child_path() {
        keep_appending(&path);
    }

    let folder = tempfile::tempdir().unwrap();
    let mut lengths = Vec::new();
    for number in 0..KILLS {
        let path = folder.path().join(format!("{number}.h5"));
        let mut writer = child_command(TEST, &path).spawn().unwrap();
        let reports = writer.stderr.as_mut().unwrap();
        reports.read_exact(&mut [0]).unwrap();
        thread::sleep(Duration::from_micros(997 * number));
        writer.kill().unwrap();
        writer.wait().unwrap();
        let log: Vec<Step> = Archive::open(&path).unwrap().get("log").unwrap();
        lengths.push(log.len());
    }
    let script = format!("print([whole_length(f'{{path}}/{{n}}.h5') for n in range({KILLS})])");
    let found = run_with_checker(folder.path(), &script);
    assert_eq!(found.trim(), format!("{lengths:?}"));
}

#[test]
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
    assert_eq!(refusal, "another program has the file open for writing\n");
    archive.append("log", &step(2)).unwrap();
    archive.close().unwrap();
}

#[test]
fn a_seal_of_several_blocks_is_checked() {
    let numbers: Vec<u32> = (0..3_000_000).collect();
    let scratch = Scratch::saved(&numbers);
    let mut bytes = fs::read(&scratch).unwrap();
    bytes[9_000_000] ^= 1;
    fs::write(scratch.beside("model.h5.damaged"), bytes).unwrap();
    let script = r#"
        import serde_hdf5
        assert (serde_hdf5.load(path) == np.arange(3_000_000)).all()
        try:
            serde_hdf5.load(path + ".damaged")
        except serde_hdf5.Error as error:
            print(error.message)
    "#;
    let refusal = python::run(&scratch.path, script);
    assert!(refusal.starts_with("the seal is broken"), "{refusal}");
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_needs_no_import() {
    let numbers: Vec<u32> = (0..100_000).collect();
    let options = Options::new().compression(Compression::Zstd(3));
    let scratch = Scratch::saved_with(&options, &numbers);
    scratch.check(
        r#"
        import serde_hdf5
        assert "32015" in f["value"]._filters
        assert (serde_hdf5.load(path) == np.arange(100_000)).all()
        "#,
    );
}
