//! A file system that is really full: a small one in memory, which only the test can see.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_hdf5::{Archive, Checkpoints, Error};

use super::history::{CYCLE, Content, Variant};
use crate::safety::{child_command, child_path, finish};

/// Runs a test again, with [`child_path`] at the root of a file system of 4 MiB.
fn run_on_small_disk(test: &str) {
    let folder = tempfile::tempdir().unwrap();
    let child = child_command(&format!("training::full_disk::{test}"), folder.path());
    let mount_and_run = r#"mount -t tmpfs -o size=4m none "$0" && exec "$@""#;
    let mut unshared = Command::new("unshare");
    unshared.args(["--map-root-user", "--mount", "sh", "-c", mount_and_run]);
    unshared.arg(folder.path()).arg(child.get_program());
    unshared.args(child.get_args());
    for (name, value) in child.get_envs() {
        unshared.env(name, value.unwrap());
    }
    unshared.stdout(Stdio::piped()).stderr(Stdio::piped());
    finish(unshared.spawn().unwrap());
}

/// Takes all free space but so many bytes, until the returned file is dropped.
fn fill(disk: &Path, free_bytes: u64) -> fs::File {
    let mut filler = tempfile::tempfile_in(disk).unwrap();
    while filler.write_all(&[1; 4096]).is_ok() {}
    let len = filler.metadata().unwrap().len();
    filler.set_len(len.saturating_sub(free_bytes)).unwrap();
    filler
}

#[track_caller]
fn assert_is_full_disk(error: &Error) {
    let kind = error.io_error().map(std::io::Error::kind);
    assert_eq!(kind, Some(ErrorKind::StorageFull), "{error}");
}

#[test]
#[ignore = "mounts a file system; .ci/run runs it"]
fn an_edit_on_a_full_disk_is_taken_back_and_works_once_there_is_room() {
    let Some(disk) = child_path() else {
        return run_on_small_disk(
            "an_edit_on_a_full_disk_is_taken_back_and_works_once_there_is_room",
        );
    };
    let path = disk.join("run.h5");
    let mut failures = 0;
    for variant in Variant::ALL {
        fs::copy(variant.empty_file(), &path).unwrap();
        let mut archive = variant.options().edit(&path).unwrap();
        let mut content = Content::default();
        for step in 0..2 * CYCLE {
            let reader = Archive::open(&path).unwrap();
            for free_pages in (0..).map(|round| round * round) {
                let _filler = fill(&disk, free_pages * 4096);
                let Err(error) = content.apply(step, &mut archive) else {
                    break;
                };
                assert_is_full_disk(&error);
                assert!(archive.get::<Content>("").unwrap() == content);
                assert!(serde_hdf5::from_file::<Content>(&path).unwrap() == content);
                failures += 1;
            }
            assert!(reader.get::<Content>("").unwrap() == content);
            content = content.after(step);
        }

        let _filler = fill(&disk, 0);
        if let Err(error) = archive.close() {
            assert_is_full_disk(&error);
        }
        assert!(serde_hdf5::from_file::<Content>(&path).unwrap() == content);
    }
    assert!(failures > 100, "only {failures} edits failed");
}

#[test]
#[ignore = "mounts a file system; .ci/run runs it"]
fn a_checkpoint_on_a_full_disk_leaves_the_old_one() {
    let Some(disk) = child_path() else {
        return run_on_small_disk("a_checkpoint_on_a_full_disk_leaves_the_old_one");
    };
    let folder = disk.join("run");
    let checkpoints = Checkpoints::open(&folder).unwrap().keep_last(1);
    let value = (vec![7u32; 100_000], vec!["text".to_owned(); 3000]);
    checkpoints.save(1, &value).unwrap();
    checkpoints.wait().unwrap();

    for free_bytes in (0..400_000).step_by(4096) {
        let _filler = fill(&disk, free_bytes);
        assert_is_full_disk(&checkpoints.save(2, &value).unwrap_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
    assert_eq!(checkpoints.latest().unwrap(), Some((1, value)));
}
