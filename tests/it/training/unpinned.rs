//! Readers that cannot ask a writer to keep their state, or cannot at once.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_hdf5::{Archive, ErrorKind, ExternalFiles, Options, Result};
use test_support::python::{self, Scratch};

/// Enough numbers that a reader does not take them in when it opens the file.
const LEN: usize = 50_000;

/// A file that was last written long ago, so that even a coarse clock shows the next change.
fn old_file() -> Scratch {
    let file = Scratch::new();
    let original = file.beside("original.h5");
    let mut writer = Archive::create(&original).unwrap();
    writer.put("weights", &vec![1u32; LEN]).unwrap();
    writer.put("biases", &vec![1u32; LEN]).unwrap();
    writer.close().unwrap();
    // Another test's child may have inherited the original, and a flag on it.
    fs::copy(original, &file).unwrap();
    let opened = File::options().write(true).open(&file).unwrap();
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    opened.set_modified(long_ago).unwrap();
    file
}

/// Puts other numbers where the weights were. It leaves no journal unless a reader asks for one.
fn overwrite_weights(file: &Scratch) {
    let mut writer = Archive::edit(file).unwrap();
    writer.remove("weights").unwrap();
    writer.put("others", &vec![2u32; LEN]).unwrap();
    writer.close().unwrap();
}

#[track_caller]
fn assert_has_changed(read: Result<Vec<u32>>) {
    let error = read.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.message().contains("while it was read"), "{error}");
}

#[test]
fn an_edit_of_a_linked_file_is_an_error_until_the_reader_refreshes() {
    let options = Options::new().external_files(ExternalFiles::SameFolder);
    for open in [Options::open as fn(&Options, _) -> _, Options::edit] {
        let linked = old_file();
        let master = linked.beside("master.h5");
        let script = r#"
            with h5py.File(path, "w") as f:
                f["linked"] = h5py.ExternalLink("model.h5", "/")
            "#;
        python::run(&master, script);
        let mut reader: Archive = open(&options, master).unwrap();
        let weights = reader.entry("linked/weights").unwrap();

        overwrite_weights(&linked);
        assert_has_changed(weights.get());
        drop(weights);
        reader.refresh().unwrap();
        assert!(reader.get::<Vec<u32>>("linked/others").unwrap() == [2; LEN]);
    }
}

#[cfg(target_os = "linux")]
mod beside_other_locks {
    use std::os::fd::AsRawFd;

    use super::*;

    /// The byte that a reader of a file without a journal locks.
    const FIRST_READER_FLAG: i64 = (1 << 62) + (1 << 60);

    /// Sets or removes a lock on all bytes from `start` on.
    fn set_lock(file: &File, kind: libc::c_int, start: i64) {
        let record = libc::flock {
            l_type: kind as libc::c_short,
            l_whence: libc::SEEK_SET as libc::c_short,
            l_start: start,
            l_len: 0,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and the command takes such a record.
        let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &record) };
        assert_eq!(status, 0);
    }

    fn locked_from(file: &Scratch, start: i64) -> File {
        let opened = File::options().write(true).open(file).unwrap();
        set_lock(&opened, libc::F_WRLCK, start);
        opened
    }

    #[test]
    fn a_reader_without_a_flag_notices_an_edit_that_has_come_and_gone() {
        let file = old_file();
        let other_tool = locked_from(&file, 0);
        let reader = Archive::open(&file).unwrap();
        set_lock(&other_tool, libc::F_UNLCK, 0);

        let weights = reader.entry("weights").unwrap();
        overwrite_weights(&file);
        assert_has_changed(weights.get());
    }

    /// A writer forbids the readers' flags in this way while it cuts its journal off.
    #[test]
    fn a_reader_waits_for_a_writer_that_is_slow_to_close() {
        let file = old_file();
        let closing_writer = locked_from(&file, FIRST_READER_FLAG);
        let reader = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_secs(1));
                set_lock(&closing_writer, libc::F_UNLCK, 0);
            });
            Archive::open(&file).unwrap()
        });
        overwrite_weights(&file);
        assert!(reader.get::<Vec<u32>>("weights").unwrap() == [1; LEN]);
    }
}
