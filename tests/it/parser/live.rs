//! Files that are being written, or whose writer was killed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_hdf5::{Archive, ErrorKind, Matrix};
use test_support::python::{self, Scratch};

#[test]
fn a_file_that_is_being_appended_to_always_shows_whole_rows() {
    const SCRIPT: &str = r#"
import select, sys, h5py
f = h5py.File(sys.argv[1], "w", libver="latest")
rows = f.create_dataset("rows", (0, 4), "i8", chunks=(1, 4), maxshape=(None, 4))
f.swmr_mode = True
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.001)[0]:
    rows.resize(len(rows) + 1, 0)
    rows[-1] = len(rows)
    rows.flush()
f.close()
"#;
    let file = Scratch::new();
    let mut writer = python::interpreter();
    writer.arg("-c").arg(SCRIPT).arg(&file.path);
    let mut writer = writer
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(writer.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();

    let mut seen_rows = 0;
    while seen_rows < 300 {
        let rows: Matrix<usize> = Archive::open(&file).unwrap().get("rows").unwrap();
        assert!(rows.rows() >= seen_rows && writer.try_wait().unwrap().is_none());
        seen_rows = rows.rows();
        for row in 0..seen_rows {
            assert_eq!(rows.row(row), [row + 1; 4]);
        }
    }
    let error = serde_hdf5::repack(&file, &file).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    drop(writer.stdin.take());
    assert!(writer.wait().unwrap().success());
}

#[test]
fn a_file_whose_writer_was_killed_loads_and_copies() {
    for swmr_mode in ["", "f.swmr_mode = True"] {
        let file = Scratch::new();
        let script = format!(
            r#"
            import os
            f = h5py.File(path, "w", libver="latest")
            f["x"] = [1, 2]
            {swmr_mode}
            f.flush()
            os._exit(0)
            "#
        );
        python::run(&file.path, &script);
        assert_eq!(
            Archive::open(&file).unwrap().get::<Vec<u8>>("x").unwrap(),
            [1, 2]
        );

        let copy = Scratch::new();
        serde_hdf5::repack(&file, &copy).unwrap();
        copy.check("assert list(f['x']) == [1, 2]");
    }
}

#[test]
fn a_file_that_we_are_editing_loads_as_the_last_change_left_it() {
    let file = Scratch::new();
    let mut archive = Archive::create(&file).unwrap();
    archive.put("name", "first").unwrap();
    archive.append("loss", &0.5).unwrap();

    let reader = Archive::open(&file).unwrap();
    assert_eq!(reader.get::<Vec<f64>>("loss").unwrap(), [0.5]);
    // Space that it knows of may have been given to something else by now.
    archive.put("weights", &vec![1.0; 5000]).unwrap();
    let weights = archive.entry("weights").unwrap().deserializer();
    archive.remove("weights").unwrap();
    let error = <Vec<f64> as serde::Deserialize>::deserialize(weights).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn an_open_archive_keeps_other_tools_from_writing() {
    let file = Scratch::saved(&vec![1, 2]);
    let try_to_write = "
        try:
            h5py.File(path, 'r+').close()
        except BlockingIOError:
            print('locked', end='')";
    let reader = Archive::open(&file).unwrap();
    assert_eq!(
        test_support::python::run(&file.path, try_to_write),
        "locked"
    );
    drop(reader);
    assert_eq!(test_support::python::run(&file.path, try_to_write), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_that_another_tools_writer_overtakes_is_an_error() {
    let file = Scratch::written("f['a'] = np.zeros(100000); f['c'] = np.zeros(100000)");
    let writer = serde_hdf5::hdf5::File::open_rw(&file).unwrap();
    let mut reader = Archive::open(&file).unwrap();
    assert_eq!(reader.get::<Vec<f64>>("a").unwrap()[0], 0.0);

    // The time of a file's last write is only as fine as the system's tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    writer
        .dataset("c")
        .unwrap()
        .write(&vec![1.0; 100_000])
        .unwrap();
    writer.flush().unwrap();
    assert_eq!(
        reader.get::<Vec<f64>>("c").unwrap_err().kind(),
        ErrorKind::Io
    );
    reader.refresh().unwrap();
    assert_eq!(reader.get::<Vec<f64>>("c").unwrap()[0], 1.0);
}
