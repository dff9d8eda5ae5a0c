//! After `fork`, a reader works in both processes, and a writer only in the one that opened it.
//!
//! Each test runs itself in a process of its own, since other tests' threads must not be forked.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_hdf5::{Archive, Checkpoints, ErrorKind, Result, Serializer, recordio};
use test_support::python::Scratch;

use crate::safety::{child_path, finish, spawn};

const LEN: usize = 50_000;

/// The path to work on, in the process of its own. In the first process, it runs that and gives `None`.
fn alone(test: &str) -> Option<PathBuf> {
    let path = child_path();
    if path.is_none() {
        let file = Scratch::new();
        finish(spawn(&format!("training::forks::{test}"), &file.path));
    }
    path
}

struct Forked {
    process: libc::pid_t,
    start: PipeWriter,
}

/// Forks a child that waits for [`Forked::run`]. It gets its copy of `value`, and the parent keeps its own.
fn fork<T>(value: T, child: impl FnOnce(T)) -> (T, Forked) {
    let (mut started, start): (PipeReader, _) = std::io::pipe().unwrap();
    // SAFETY: the other threads of this process are idle, or are the library's.
    let process = unsafe { libc::fork() };
    if process != 0 {
        return (value, Forked { process, start });
    }
    // SAFETY: the calls take no pointers. The alarm ends a child that hangs.
    unsafe {
        libc::alarm(120);
        started.read_exact(&mut [0]).unwrap();
        let outcome = catch_unwind(AssertUnwindSafe(|| child(value)));
        libc::_exit(outcome.is_err().into())
    }
}

impl Forked {
    fn run(mut self) {
        self.start.write_all(&[0]).unwrap();
        let mut status = 0;
        // SAFETY: the number outlives the call.
        unsafe { libc::waitpid(self.process, &mut status, 0) };
        assert_eq!(status, 0);
    }
}

#[track_caller]
fn assert_is_inherited<T>(result: Result<T>) {
    let error = result.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.message().contains("`fork`"), "{error}");
}

fn reader_of_ones(path: &Path) -> Archive {
    let mut writer = Archive::create(path).unwrap();
    writer.put("weights", &vec![1u32; LEN]).unwrap();
    writer.close().unwrap();
    Archive::open(path).unwrap()
}

fn overwrite_with_twos(path: &Path) {
    let mut writer = Archive::edit(path).unwrap();
    writer.remove("weights").unwrap();
    writer.put("weights", &vec![2u32; LEN]).unwrap();
    writer.close().unwrap();
}

fn assert_sees_ones(reader: Archive) {
    assert!(reader.get::<Vec<u32>>("weights").unwrap() == [1; LEN]);
}

#[test]
fn a_reader_keeps_its_state_whichever_process_drops_it() {
    let Some(path) = alone("a_reader_keeps_its_state_whichever_process_drops_it") else {
        return;
    };
    let (reader, child) = fork(reader_of_ones(&path), drop);
    child.run();
    overwrite_with_twos(&path);
    assert_sees_ones(reader);

    let (reader, child) = fork(reader_of_ones(&path), assert_sees_ones);
    drop(reader);
    overwrite_with_twos(&path);
    child.run();
}

#[test]
fn an_archive_is_written_only_by_its_own_process() {
    let Some(path) = alone("an_archive_is_written_only_by_its_own_process") else {
        return;
    };
    for open in [Archive::edit as fn(_) -> _, Archive::edit_copy] {
        Archive::create(&path).unwrap().close().unwrap();
        let mut writer: Archive = open(&path).unwrap();
        writer.append("log", &1).unwrap();
        let (writer, dropper) = fork(writer, drop);
        let (mut writer, user) = fork(writer, |mut writer| {
            assert_is_inherited(writer.append("log", &7));
            assert_is_inherited(writer.get::<Vec<i32>>("log"));
            assert_is_inherited(writer.sync());
            assert_is_inherited(writer.close());
        });
        writer.append("log", &2).unwrap();
        dropper.run();
        user.run();

        assert_eq!(Archive::edit(&path).unwrap_err().kind(), ErrorKind::Io);
        writer.append("log", &3).unwrap();
        writer.close().unwrap();
        let log: Vec<i32> = Archive::open(&path).unwrap().get("log").unwrap();
        assert_eq!(log, [1, 2, 3]);
    }
}

#[test]
fn a_child_reads_checkpoints_and_saves_none() {
    let Some(path) = alone("a_child_reads_checkpoints_and_saves_none") else {
        return;
    };
    let checkpoints = Checkpoints::open(&path).unwrap().keep_last(1);
    checkpoints.save(1, &1).unwrap();
    let (checkpoints, child) = fork(checkpoints, |checkpoints| {
        assert_is_inherited(checkpoints.wait());
        assert_is_inherited(checkpoints.save(9, &9));
        assert_eq!(checkpoints.latest().unwrap(), Some((1, 1)));
    });
    child.run();

    let second_saver = Checkpoints::open(&path).unwrap().save(9, &9);
    assert_eq!(second_saver.unwrap_err().kind(), ErrorKind::Io);
    checkpoints.save(2, &2).unwrap();
    assert_eq!(checkpoints.steps().unwrap(), [2]);
}

#[test]
fn a_child_leaves_an_unfinished_file_alone() {
    let Some(path) = alone("a_child_leaves_an_unfinished_file_alone") else {
        return;
    };
    let records_path = path.with_extension("rec");
    let mut records = recordio::Writer::create(&records_path).unwrap();
    records.write_raw(b"one").unwrap();
    let mut serializer = Serializer::create(&path).unwrap();
    vec![1u32; LEN].serialize(&mut serializer).unwrap();

    let (writers, dropper) = fork((serializer, records), drop);
    let ((serializer, records), finisher) = fork(writers, |(serializer, records)| {
        assert_is_inherited(serializer.finish());
        assert_is_inherited(records.finish());
    });
    dropper.run();
    finisher.run();
    serializer.finish().unwrap();
    records.finish().unwrap();
    assert!(serde_hdf5::from_file::<Vec<u32>>(&path).unwrap() == [1; LEN]);
    let records = recordio::Reader::open(records_path).unwrap().raw();
    assert_eq!(records.collect::<Result<Vec<_>>>().unwrap(), [b"one"]);
}
