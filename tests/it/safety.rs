//! Saving never loses the old file: kills, full disks, races, panics and leaks.

use std::cell::Cell;
use std::io::Read;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Compression, ErrorKind, Options, Shared, hdf5};
use test_support::python::Scratch;

use crate::columns::{Row, rows};
use crate::model::{Model, model};

const CHILD: &str = "SERDE_HDF5_TEST_CHILD";

/// Runs one test of this program again in a process of its own, where [`child_path`] is `path`.
pub fn child_command(test: &str, path: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--include-ignored"]);
    command.args(["--nocapture", "--test-threads=1"]);
    command.env(CHILD, path).env("RUST_BACKTRACE", "0");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn spawn(test: &str, path: &Path) -> Child {
    child_command(test, path).spawn().unwrap()
}

pub fn child_path() -> Option<PathBuf> {
    std::env::var_os(CHILD).map(PathBuf::from)
}

/// A number that the parent has put into an environment variable of such a process.
pub fn child_number(variable: &str) -> usize {
    std::env::var(variable).unwrap().parse().unwrap()
}

/// Waits for such a process, which must have run its test and printed nothing else.
#[track_caller]
pub fn finish(child: Child) {
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains("1 passed") && stderr.is_empty(),
        "{}\n{stdout}\n{stderr}",
        output.status
    );
}

#[cfg(unix)]
pub fn was_killed(status: ExitStatus) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL)
}

/// `Child::kill` gives this status. A test that fails has another.
#[cfg(windows)]
pub fn was_killed(status: ExitStatus) -> bool {
    status.code() == Some(1)
}

/// A field of `/proc/self/status`, in KiB.
#[cfg(target_os = "linux")]
pub fn memory(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn file_count(folder: impl AsRef<Path>) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

/// How many files, groups, datasets and attributes libhdf5 has open.
fn open_identifiers() -> isize {
    // SAFETY: the call takes no pointers.
    hdf5::sync::sync(|| unsafe {
        hdf5_sys::h5f::H5Fget_obj_count(
            hdf5_sys::h5f::H5F_OBJ_ALL.into(),
            hdf5_sys::h5f::H5F_OBJ_ALL & !hdf5_sys::h5f::H5F_OBJ_DATATYPE,
        )
    })
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    number: u32,
    model: Model,
    weights: Vec<u32>,
    log: Vec<Row>,
}

fn checkpoint(number: u32) -> Checkpoint {
    let mut rng = fastrand::Rng::with_seed(number.into());
    Checkpoint {
        number,
        model: model(),
        weights: (0..20_000).map(|_| rng.u32(..)).collect(),
        log: rows(300),
    }
}

/// Checks that the file is one whole checkpoint, and returns its number.
#[track_caller]
fn whole(path: &Path) -> u32 {
    let loaded: Checkpoint = serde_hdf5::from_file(path).unwrap();
    assert!(loaded == checkpoint(loaded.number));
    loaded.number
}

fn options(number: u32) -> Options {
    let compression = if number.is_multiple_of(2) {
        Compression::None
    } else {
        Compression::Gzip(1)
    };
    Options::new().sync(false).compression(compression)
}

#[test]
fn a_killed_writer_leaves_a_whole_file() {
    if let Some(path) = child_path() {
        let values = [1, 2, 3].map(checkpoint);
        for value in values.iter().cycle() {
            // This tells the parent that a save begins.
            eprintln!();
            let options = options(value.number).seal(value.number != 3);
            options.to_file(&path, value).unwrap();
        }
    }
    let file = Scratch::saved(&checkpoint(0));
    let mut rng = fastrand::Rng::with_seed(9);
    let mut seen = std::collections::HashSet::new();
    for _ in 0..200 {
        let mut writer = spawn("safety::a_killed_writer_leaves_a_whole_file", &file.path);
        let reports = writer.stderr.as_mut().unwrap();
        reports.read_exact(&mut [0]).unwrap();
        // The child's own pace spreads the kills over its saves, however fast the machine is.
        let start = Instant::now();
        let whole_saves = rng.u32(1..=3);
        for _ in 0..whole_saves {
            reports.read_exact(&mut [0]).unwrap();
        }
        let time_per_save = start.elapsed() / whole_saves;
        std::thread::sleep(time_per_save.mul_f64(rng.f64()));
        writer.kill().unwrap();
        assert!(was_killed(writer.wait().unwrap()));
        seen.insert(whole(&file.path));
    }
    let interrupted = file_count(&file.folder) - 1;
    assert!(
        seen.len() > 1 && interrupted > 20,
        "the kills must fall inside saves: {seen:?}, {interrupted}"
    );
}

#[test]
#[cfg(unix)]
fn a_full_disk_is_an_error_and_leaves_nothing_behind() {
    let Some(path) = child_path() else {
        let file = Scratch::saved(&checkpoint(0));
        return finish(spawn(
            "safety::a_full_disk_is_an_error_and_leaves_nothing_behind",
            &file.path,
        ));
    };
    // A write beyond the limit would kill the process.
    // SAFETY: the call changes only this process, which exists for this test.
    let limit = |bytes| unsafe {
        assert_eq!(
            libc::setrlimit(
                libc::RLIMIT_FSIZE,
                &libc::rlimit {
                    rlim_cur: bytes,
                    rlim_max: libc::RLIM_INFINITY
                }
            ),
            0
        );
    };
    let assert_is_too_large = |error: &serde_hdf5::Error| {
        let cause = error.io_error().map(std::io::Error::kind);
        assert_eq!(cause, Some(std::io::ErrorKind::FileTooLarge), "{error}");
        assert_eq!(error.file(), Some(&*path));
    };
    for number in [1, 2] {
        let size = options(number).to_vec(&checkpoint(number)).unwrap().len() as u64;
        for bytes in (0..size).step_by(701).chain([1, 47, 49, size - 1]) {
            limit(bytes as libc::rlim_t);
            let error = options(number)
                .to_file(&path, &checkpoint(number))
                .unwrap_err();
            assert_is_too_large(&error);
            assert_eq!(whole(&path), 0, "{bytes}: {error}");
            assert_eq!(file_count(path.parent().unwrap()), 1, "{bytes}: {error}");
            assert_eq!(open_identifiers(), 0, "{bytes}: {error}");
        }
    }
    // A save needs no more room than its file takes.
    let size = path.metadata().unwrap().len() as libc::rlim_t;
    limit(size);
    options(0).to_file(&path, &checkpoint(0)).unwrap();

    // A repack that finds the disk full keeps the original.
    for bytes in (0..size / 2).step_by(7001) {
        limit(bytes);
        assert_is_too_large(&serde_hdf5::repack(&path, &path).unwrap_err());
        assert_eq!((whole(&path), open_identifiers()), (0, 0), "{bytes}");
        assert_eq!(file_count(path.parent().unwrap()), 1, "{bytes}");
    }

    // An edit in place that finds the disk full keeps the old value.
    for room in (0..100_000).step_by(7001) {
        limit(size + room);
        let mut archive = Options::new().sync(false).edit(&path).unwrap();
        assert_is_too_large(&archive.put("model", &checkpoint(1)).unwrap_err());
        drop(archive);
        assert_eq!((whole(&path), open_identifiers()), (0, 0), "{room}");
    }
}

#[test]
fn racing_writers_and_readers_always_see_one_whole_file() {
    let race = |path: &Path, number| {
        for _ in 0..25 {
            options(number)
                .seal(number % 3 == 0)
                .to_file(path, &checkpoint(number))
                .unwrap();
            whole(path);
        }
    };
    if let Some(path) = child_path() {
        return race(&path, std::process::id());
    }
    let file = Scratch::saved(&checkpoint(0));
    let early = Archive::open(&file).unwrap();
    let children = [(); 3].map(|()| {
        spawn(
            "safety::racing_writers_and_readers_always_see_one_whole_file",
            &file.path,
        )
    });
    let path = &file.path;
    std::thread::scope(|scope| {
        for number in 1..4 {
            scope.spawn(move || race(path, number));
        }
    });
    children.into_iter().for_each(finish);
    assert!(early.get::<Checkpoint>("").unwrap() == checkpoint(0));
    drop(early);
    assert_eq!(file_count(&file.folder), 1);
}

#[test]
#[cfg(unix)]
fn replacing_keeps_permissions_and_writes_through_links() {
    let file = Scratch::saved(&1);
    let link = file.folder.path().join("latest.h5");
    std::os::unix::fs::symlink("model.h5", &link).unwrap();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();
    serde_hdf5::to_file(&link, &2).unwrap();
    assert!(link.is_symlink());
    assert_eq!(file.load::<i32>(), 2);
    assert_eq!(file.path.metadata().unwrap().mode() & 0o777, 0o640);

    std::fs::remove_file(&file).unwrap();
    serde_hdf5::to_file(&link, &3).unwrap();
    assert!(link.is_symlink() && file.load::<i32>() == 3);
    assert_eq!(
        serde_hdf5::to_file(file.folder.path(), &4)
            .unwrap_err()
            .kind(),
        ErrorKind::Io
    );
}

#[test]
#[cfg(target_os = "linux")]
fn storage_without_locks_is_read() {
    if let Some(path) = child_path() {
        return assert_eq!(whole(&path), 0);
    }
    let file = Scratch::saved(&checkpoint(0));
    let source = file.beside("no_locks.c");
    let library = file.beside("no_locks.so");
    let failing_flock =
        "#include <errno.h>\nint flock(int file, int operation) { errno = ENOLCK; return -1; }";
    std::fs::write(&source, failing_flock).unwrap();
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .args([&library, &source]);
    assert!(compiler.status().unwrap().success());

    let mut reader = child_command("safety::storage_without_locks_is_read", &file.path);
    finish(reader.env("LD_PRELOAD", library).spawn().unwrap());
}

/// Fails or panics when it is saved, and when it is loaded.
#[derive(Clone, Copy)]
struct Trouble(usize);

impl Trouble {
    fn strike<T, E>(
        self,
        error: fn(&'static str) -> E,
        otherwise: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match self.0 % 20 {
            0 => Err(error("trouble")),
            10 => std::panic::resume_unwind(Box::new(())),
            _ => otherwise(),
        }
    }
}

impl Serialize for Trouble {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.strike(serde::ser::Error::custom, || self.0.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for Trouble {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let this = Self(usize::deserialize(deserializer)?);
        Self(this.0 + 5).strike(serde::de::Error::custom, || Ok(this))
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "takes half a minute; .ci/run runs it"]
fn ten_thousand_saves_and_loads_leak_nothing() {
    let Some(path) = child_path() else {
        let file = Scratch::new();
        return finish(spawn(
            "safety::ten_thousand_saves_and_loads_leak_nothing",
            &file.path,
        ));
    };
    type Saved = (
        Vec<u8>,
        Shared<String>,
        Vec<Option<crate::columns::Side>>,
        Trouble,
    );
    let mut early_memory = 0;
    let mut early_descriptors = 0;
    let mut failures = 0;
    for round in 1..=10_000 {
        let value: Saved = (
            vec![1; 70_000],
            Shared::new("text".into()),
            vec![None, Some(crate::columns::Side::Left)],
            Trouble(round),
        );
        let options = Options::new().sync(false);
        let both = || {
            if round % 3 == 0 {
                options.from_slice::<Saved>(&options.to_vec(&value)?)
            } else {
                options
                    .to_file(&path, &value)
                    .and_then(|()| options.from_file(&path))
            }
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(both));
        if !matches!(outcome, Ok(Ok(_))) {
            failures += 1;
        }
        if round == 1000 {
            early_memory = memory("RssAnon");
            early_descriptors = file_count("/proc/self/fd");
        }
    }
    assert_eq!(failures, 2000);
    assert_eq!(open_identifiers(), 0);
    assert_eq!(file_count("/proc/self/fd"), early_descriptors);
    assert_eq!(file_count(path.parent().unwrap()), 1);
    let late_memory = memory("RssAnon");
    assert!(
        late_memory < early_memory + 1024,
        "from {early_memory} KiB to {late_memory}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn replacing_keeps_an_access_control_list() {
    // The list lets one other user write. The mask, which `stat` shows as the group's rights, must
    // allow that, though the group itself may only read.
    const ACL: &str = r#"
import os, struct
entries = [(0x01, 6, -1), (0x02, 6, 12345), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
"#;
    let file = Scratch::saved(&1);
    file.check(&format!(
        "{ACL}os.setxattr(path, 'system.posix_acl_access', acl)"
    ));
    let check = || {
        file.check(&format!(
            "{ACL}assert os.getxattr(path, 'system.posix_acl_access') == acl"
        ))
    };

    serde_hdf5::to_file(&file, &2).unwrap();
    check();
    serde_hdf5::repack(&file, &file).unwrap();
    check();
    Archive::edit_copy(&file).unwrap().close().unwrap();
    check();
}

/// Announces 2⁴⁰ numbers and gives few. It then notes how much of the disk a folder takes.
struct Boaster<'a> {
    given: usize,
    folder: &'a Path,
    occupied_bytes: Cell<u64>,
}

#[cfg(target_os = "linux")]
impl Serialize for Boaster<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(1 << 40))?;
        for _ in 0..self.given {
            sequence.serialize_element(&0.5f32)?;
        }
        let files = std::fs::read_dir(self.folder).unwrap();
        let blocks: u64 = files
            .map(|file| file.unwrap().metadata().unwrap().blocks())
            .sum();
        self.occupied_bytes.set(blocks * 512);
        sequence.end()
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_announced_length_claims_little_of_the_disk() {
    for given in [5, 100_000] {
        let file = Scratch::new();
        let boaster = Boaster {
            given,
            folder: file.folder.path(),
            occupied_bytes: Cell::new(0),
        };
        Options::new().sync(false).to_file(&file, &boaster).unwrap();

        let occupied = boaster.occupied_bytes.get();
        assert!(occupied < 100 << 20, "{occupied} bytes");
        assert_eq!(file.load::<Vec<f32>>().len(), given);
        assert!(file.size() < 1 << 20, "{} bytes", file.size());
    }
}

#[test]
fn a_leaked_serializer_or_deserializer_does_not_harm_later_calls() {
    /// Leaks the deserializer, and with it the open file.
    struct Leaker;
    impl<'de> Deserialize<'de> for Leaker {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            std::mem::forget(deserializer);
            Ok(Self)
        }
    }
    /// Leaks the serializer of a sequence that has gone to the file.
    struct Abandoner;
    impl Serialize for Abandoner {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut sequence = serializer.serialize_seq(Some(1 << 20))?;
            for _ in 0..100_000 {
                sequence.serialize_element(&0.5f32)?;
            }
            std::mem::forget(sequence);
            Err(serde::ser::Error::custom("abandoned"))
        }
    }

    let bytes = serde_hdf5::to_vec(&model()).unwrap();
    let _ = serde_hdf5::from_slice::<Leaker>(&bytes);
    drop(bytes);
    assert_eq!(
        serde_hdf5::to_vec(&Abandoner).unwrap_err().message(),
        "abandoned"
    );

    let bytes = serde_hdf5::to_vec(&model()).unwrap();
    assert_eq!(serde_hdf5::from_slice::<Model>(&bytes).unwrap(), model());
}
