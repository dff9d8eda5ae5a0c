//! Saving never loses the old file: kills, full disks, races, panics and leaks.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Compression, ErrorKind, Options, Shared, hdf5};

use crate::columns::{Row, rows};
use crate::model::{Model, model};
use crate::python::Scratch;

const CHILD: &str = "SERDE_HDF5_TEST_CHILD";

/// Runs one test of this program again in a process of its own, where [`child_path`] is `path`.
pub fn spawn(test: &str, path: &Path) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture", "--test-threads=1"]).env(CHILD, path).env("RUST_BACKTRACE", "0");
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn child_path() -> Option<PathBuf> {
    std::env::var_os(CHILD).map(PathBuf::from)
}

/// Waits for such a process, which must have run its test and printed nothing else.
#[track_caller]
pub fn finish(child: Child) {
    let output = child.wait_with_output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && stdout.contains("1 passed") && stderr.is_empty(),
        "{}\n{stdout}\n{stderr}",
        output.status
    );
}

/// A field of `/proc/self/status`, in KiB.
pub fn memory(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse().ok())
        .unwrap()
}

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
    Checkpoint { number, model: model(), weights: (0..20_000).map(|_| rng.u32(..)).collect(), log: rows(300) }
}

#[track_caller]
fn whole(path: &Path) -> u32 {
    let loaded: Checkpoint = serde_hdf5::from_file(path).unwrap();
    assert!(loaded == checkpoint(loaded.number));
    loaded.number
}

fn options(number: u32) -> Options {
    Options::new().sync(false).compression(if number.is_multiple_of(2) {
        Compression::None
    } else {
        Compression::Gzip(1)
    })
}

#[test]
fn a_killed_writer_leaves_a_whole_file() {
    if let Some(path) = child_path() {
        let values = [1, 2, 3].map(checkpoint);
        eprintln!();
        loop {
            values
                .iter()
                .for_each(|value| options(value.number).seal(value.number == 3).to_file(&path, value).unwrap());
        }
    }
    let (file, mut rng, mut seen) =
        (Scratch::saved(&checkpoint(0)), fastrand::Rng::with_seed(9), std::collections::HashSet::new());
    for _ in 0..200 {
        let mut writer = spawn("safety::a_killed_writer_leaves_a_whole_file", &file.path);
        std::io::Read::read_exact(writer.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..40_000)));
        writer.kill().unwrap();
        assert_eq!(writer.wait().unwrap().signal(), Some(libc::SIGKILL));
        seen.insert(whole(&file.path));
    }
    let interrupted = std::fs::read_dir(&file.folder).unwrap().count() - 1;
    assert!(seen.len() > 1 && interrupted > 20, "the kills must fall inside saves: {seen:?}, {interrupted}");
}

#[test]
fn a_full_disk_is_an_error_and_leaves_nothing_behind() {
    let Some(path) = child_path() else {
        let file = Scratch::saved(&checkpoint(0));
        return finish(spawn("safety::a_full_disk_is_an_error_and_leaves_nothing_behind", &file.path));
    };
    // SAFETY: the calls change only this process, which exists for this test.
    let limit = |bytes| unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        assert_eq!(
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY }),
            0
        );
    };
    for number in [1, 2] {
        let size = options(number).to_vec(&checkpoint(number)).unwrap().len() as u64;
        for bytes in (0..size).step_by(701).chain([1, 47, 49, size - 1]) {
            limit(bytes);
            let error = options(number).to_file(&path, &checkpoint(number)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            assert_eq!(
                (whole(&path), std::fs::read_dir(path.parent().unwrap()).unwrap().count(), open_identifiers()),
                (0, 1, 0),
                "{bytes}: {error}"
            );
        }
    }
    // An edit in place that finds the disk full keeps the old value.
    let size = path.metadata().unwrap().len();
    for room in (0..100_000).step_by(7001) {
        limit(size + room);
        let mut archive = Options::new().sync(false).edit(&path).unwrap();
        assert!(archive.put("model", &checkpoint(1)).is_err());
        drop(archive);
        assert_eq!((whole(&path), open_identifiers()), (0, 0), "{room}");
    }
}

#[test]
fn racing_writers_and_readers_always_see_one_whole_file() {
    let race = |path: &Path, number| {
        for _ in 0..25 {
            options(number).seal(number % 3 == 0).to_file(path, &checkpoint(number)).unwrap();
            whole(path);
        }
    };
    if let Some(path) = child_path() {
        return race(&path, std::process::id());
    }
    let file = Scratch::saved(&checkpoint(0));
    let early = Archive::open(&file).unwrap();
    let children = [(); 3].map(|()| spawn("safety::racing_writers_and_readers_always_see_one_whole_file", &file.path));
    std::thread::scope(|scope| {
        (1..4).for_each(|number| {
            drop(scope.spawn({
                let path = &file.path;
                move || race(path, number)
            }))
        })
    });
    children.into_iter().for_each(finish);
    assert!(
        early.get::<Checkpoint>("").unwrap() == checkpoint(0) && std::fs::read_dir(&file.folder).unwrap().count() == 1
    );
}

#[test]
fn replacing_keeps_permissions_and_writes_through_links() {
    let file = Scratch::saved(&1);
    let link = file.folder.path().join("latest.h5");
    std::os::unix::fs::symlink("model.h5", &link).unwrap();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();
    serde_hdf5::to_file(&link, &2).unwrap();
    assert!(
        link.is_symlink()
            && file.load::<i32>() == 2
            && file.path.metadata().unwrap().permissions().mode() & 0o777 == 0o640
    );
    std::fs::remove_file(&file).unwrap();
    serde_hdf5::to_file(&link, &3).unwrap();
    assert!(link.is_symlink() && file.load::<i32>() == 3);
    assert_eq!(serde_hdf5::to_file(file.folder.path(), &4).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn storage_without_locks_is_read() {
    if let Some(path) = child_path() {
        return assert_eq!(whole(&path), 0);
    }
    let file = Scratch::saved(&checkpoint(0));
    let (source, library) = (file.folder.path().join("no_locks.c"), file.folder.path().join("no_locks.so"));
    std::fs::write(&source, "#include <errno.h>\nint flock(int file, int operation) { errno = ENOLCK; return -1; }")
        .unwrap();
    assert!(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success());
    let mut reader = Command::new(std::env::current_exe().unwrap());
    reader.args(["safety::storage_without_locks_is_read", "--exact"]).env(CHILD, &file.path).env("LD_PRELOAD", library);
    finish(reader.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
}

/// Fails or panics when it is saved, and when it is loaded.
#[derive(Clone, Copy)]
struct Trouble(usize);

impl Trouble {
    fn strike<T, E>(self, error: fn(&'static str) -> E, otherwise: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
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
fn ten_thousand_saves_and_loads_leak_nothing() {
    let Some(path) = child_path() else {
        let file = Scratch::new();
        return finish(spawn("safety::ten_thousand_saves_and_loads_leak_nothing", &file.path));
    };
    type Saved = (Vec<u8>, Shared<String>, Vec<Option<crate::columns::Side>>, Trouble);
    let (mut early, mut failures) = ((0, 0), 0);
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    for round in 1..=10_000 {
        let value: Saved =
            (vec![1; 70_000], Shared::new("text".into()), vec![None, Some(crate::columns::Side::Left)], Trouble(round));
        let options = Options::new().sync(false);
        let both = || {
            if round % 3 == 0 {
                options.from_slice::<Saved>(&options.to_vec(&value)?)
            } else {
                options.to_file(&path, &value).and_then(|()| options.from_file(&path))
            }
        };
        failures += usize::from(
            !std::panic::catch_unwind(std::panic::AssertUnwindSafe(both)).is_ok_and(|result| result.is_ok()),
        );
        if round == 1000 {
            early = (memory("VmRSS"), descriptors());
        }
    }
    assert_eq!(
        (failures, open_identifiers(), descriptors(), std::fs::read_dir(path.parent().unwrap()).unwrap().count()),
        (2000, 0, early.1, 1)
    );
    assert!(memory("VmRSS") < early.0 + 1024, "from {} KiB to {}", early.0, memory("VmRSS"));
}
