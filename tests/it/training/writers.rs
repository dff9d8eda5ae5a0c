//! A file has one writer, and a change that fails leaves nothing behind.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde_hdf5::{Archive, ErrorKind, Result};
use test_support::python::{self, Scratch};

use super::history::{Variant, record};
use crate::safety::{child_path, finish, spawn};

#[track_caller]
fn assert_has_a_writer<T>(result: Result<T>) {
    let error = result.err().expect("a second writer was let in");
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.message().contains("one writer at a time"), "{error}");
    assert!(error.file().is_some());
}

#[test]
fn a_second_writer_is_refused_in_this_process_and_in_another() {
    let try_all = |path: &std::path::Path| {
        let other = Scratch::saved(&1);
        std::thread::scope(|scope| {
            scope.spawn(|| assert_has_a_writer(Archive::edit(path)));
            scope.spawn(|| assert_has_a_writer(Archive::edit_copy(path)));
            scope.spawn(|| assert_has_a_writer(Archive::create(path)));
            scope.spawn(|| assert_has_a_writer(serde_hdf5::repack(path, path)));
            scope.spawn(|| assert_has_a_writer(serde_hdf5::repack(&other, path)));
            scope.spawn(|| assert_has_a_writer(serde_hdf5::to_file(path, &1)));
        });
    };
    if let Some(path) = child_path() {
        return try_all(&path);
    }
    let file = Variant::Plain.empty_file();
    for (row, open) in [(1, Archive::edit as fn(_) -> _), (2, Archive::edit_copy)] {
        let mut first: Archive = open(&file).unwrap();
        try_all(&file.path);
        let test = "training::writers::a_second_writer_is_refused_in_this_process_and_in_another";
        finish(spawn(test, &file.path));
        first.append("rows", &row).unwrap();
        first.close().unwrap();
    }
    file.edit("assert list(f['rows']) == [1, 2]");
    assert_eq!(std::fs::read_dir(&file.folder).unwrap().count(), 1);
}

#[test]
fn of_racing_writers_each_one_that_succeeds_has_its_row_in_the_file() {
    let file = Variant::Plain.empty_file();
    let write = |row: u32| {
        let mut archive = match row % 3 {
            0 => Archive::edit(&file)?,
            1 => Archive::edit_copy(&file)?,
            _ => return serde_hdf5::repack(&file, &file).map(|()| None),
        };
        archive.append("rows", &row)?;
        archive.close().map(|()| Some(row))
    };
    let write_some = |first: u32| {
        let rows = first..first + 12;
        let written = rows.filter_map(|row| match write(row) {
            Ok(row) => row,
            refused => {
                assert_has_a_writer(refused);
                None
            }
        });
        written.collect::<Vec<_>>()
    };
    let written = std::thread::scope(|scope| {
        let writers = [0, 100, 200, 300].map(|first| scope.spawn(move || write_some(first)));
        writers.map(|writer| writer.join().unwrap()).concat()
    });

    let mut stored: Vec<u32> = Archive::open(&file).unwrap().get("rows").unwrap();
    stored.sort_unstable();
    assert_eq!(stored, written);
}

#[test]
fn h5py_cannot_write_beside_a_writer() {
    let file = Variant::Plain.empty_file();
    for open in [Archive::edit as fn(_) -> _, Archive::edit_copy] {
        let _writer: Archive = open(&file).unwrap();
        let script = r#"
            try:
                h5py.File(path, "r+")
            except OSError:
                print("refused")
            "#;
        assert_eq!(python::run(&file.path, script), "refused\n");
    }
}

#[test]
fn a_writer_whose_file_has_been_deleted_says_so() {
    let file = Variant::Plain.empty_file();
    let mut archive = Archive::edit(&file).unwrap();
    std::fs::remove_file(&file).unwrap();
    let error = archive.append("rows", &1).unwrap_err();
    assert!(error.message().contains("deleted or replaced"), "{error}");
}

#[test]
fn a_panic_or_an_error_takes_back_the_whole_call() {
    struct Panicking;
    impl Serialize for Panicking {
        fn serialize<S: serde::Serializer>(&self, _: S) -> std::result::Result<S::Ok, S::Error> {
            std::panic::resume_unwind(Box::new(()))
        }
    }
    let file = Variant::Plain.empty_file();
    let mut archive = Archive::edit(&file).unwrap();
    archive.append("frames", &vec![1u8; 1 << 20]).unwrap();

    let put = || archive.put("p/q/r", &(vec![0.5; 1 << 20], Panicking));
    let payload = catch_unwind(AssertUnwindSafe(put)).unwrap_err();
    assert!(payload.is::<()>(), "it is another panic");
    // These are several batches, of which only the last does not fit.
    let frames = (0..12).map(|frame| vec![2u16 + frame / 11 * 300; 1 << 20]);
    let error = archive.extend("frames", frames).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Range, "{error}");

    assert_eq!(archive.members("").unwrap().len(), 1);
    archive.append("frames", &vec![3u8; 1 << 20]).unwrap();
    archive.close().unwrap();
    file.check("assert list(f) == ['frames'] and list(f['frames'][:, 0]) == [1, 3]");
    assert!(file.size() < 3 << 20);
}

#[test]
fn a_scalar_in_a_crowded_group_that_tracks_order_is_replaced_again_and_again() {
    let file = Scratch::written(
        r#"
        group = f.create_group("g", track_order=True)
        group.attrs.update({f"a{n}": n for n in range(12)})
        "#,
    );
    for round in 0..3 {
        let mut archive = Archive::edit(&file).unwrap();
        archive.put("g/a5", "text").unwrap();
        archive.put("g/a5", &(round as f32)).unwrap();
        archive.close().unwrap();
    }
    file.edit(
        r#"
        assert len(list(f["g"].attrs)) == 12 and f["g"].attrs["a5"] == 2
        f["g"].attrs["a5"] = "again"
        "#,
    );
}

#[test]
fn fields_keep_their_order_in_a_large_group() {
    let fields: BTreeMap<_, _> = (0..100).map(|n| (format!("f{n:03}"), vec![n])).collect();
    let file = Scratch::new();
    let options = serde_hdf5::Options::new().layout("", serde_hdf5::Layout::Groups);
    options.to_file(&file, &fields).unwrap();
    let mut archive = Archive::edit(&file).unwrap();
    for name in ["f099", "f050", "f000", "f099"] {
        archive.put(name, &record(1)).unwrap();
    }
    let members = archive.members("").unwrap();
    assert!(members.iter().map(|member| member.name()).eq(fields.keys()));
}

#[test]
fn a_writer_leaves_a_file_alone_that_has_been_overwritten() {
    let other = serde_hdf5::to_vec(&vec![7u8; 100_000]).unwrap();
    for (rows_before, content) in [(0, &other[..]), (1, &other), (1, &[])] {
        let file = Scratch::new();
        let mut writer = Archive::create(&file).unwrap();
        writer.extend("log", 0..rows_before).unwrap();
        std::fs::write(&file, content).unwrap();
        for result in [writer.append("log", &1), writer.sync(), writer.close()] {
            assert!(result.unwrap_err().message().contains("overwritten"));
        }
        assert!(std::fs::read(&file).unwrap() == content);
    }
}
