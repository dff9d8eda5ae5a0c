//! A failed sync, missing locks, a slow rename and odd permissions never end in `Ok` with a loss or a
//! leak. Each test runs itself as a child, behind `faults.c`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_hdf5::{Archive, Checkpoints, ErrorKind, Options};
use test_support::python::{self, Scratch};

use super::trace::compile_beside;
use crate::safety::{child_command, child_path, finish};

fn child_with(fault: &str, test: &str, file: &Scratch) -> Command {
    let mut child = child_command(&format!("training::system_faults::{test}"), &file.path);
    child.env("LD_PRELOAD", compile_beside(file, "faults"));
    child.env(fault, file.beside("trigger"));
    child
}

fn run_with(fault: &str, test: &str, file: &Scratch) {
    finish(child_with(fault, test, file).spawn().unwrap());
}

fn fail_next_sync(path: &Path) {
    fs::write(path.with_file_name("trigger"), "").unwrap();
}

fn has_journal(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap();
    bytes[bytes.len() - 120..].starts_with(b"serde-hdf5 undo")
}

fn mode_of(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_failed_sync_sticks_to_its_writer() {
    if let Some(path) = child_path() {
        let mut archive = Archive::create(&path).unwrap();
        archive.append("log", &1).unwrap();
        fail_next_sync(&path);
        let first = archive.sync().unwrap_err();
        assert_eq!(first.io_error().unwrap().raw_os_error(), Some(libc::EIO));
        for later in [archive.sync(), archive.append("log", &2), archive.close()] {
            let error = later.unwrap_err();
            assert!(error.message().contains("an earlier sync"), "{error}");
        }
        return;
    }
    let file = Scratch::new();
    run_with("FAIL_SYNC", "a_failed_sync_sticks_to_its_writer", &file);
    assert!(has_journal(&file.path));

    Archive::edit(&file).unwrap().close().unwrap();
    file.check("assert list(f['log']) == [1]");
}

#[test]
fn a_checkpoint_that_was_not_synced_pushes_out_no_other_and_is_reported() {
    if let Some(path) = child_path() {
        let checkpoints = Checkpoints::open(&path).unwrap().keep_last(1);
        checkpoints.save(1, &1).unwrap();
        checkpoints.wait().unwrap();
        fail_next_sync(&path);
        checkpoints.save(2, &2).unwrap();
        assert_eq!(checkpoints.wait().unwrap_err().kind(), ErrorKind::Io);
        assert_eq!(checkpoints.steps().unwrap(), [1]);

        // A step that is saved again keeps its old file until the new one is on the disk.
        fail_next_sync(&path);
        assert_eq!(checkpoints.save(1, &7).unwrap_err().kind(), ErrorKind::Io);
        fail_next_sync(&path);
        return checkpoints.save(3, &3).unwrap();
    }
    let folder = Scratch::new();
    let test = "a_checkpoint_that_was_not_synced_pushes_out_no_other_and_is_reported";
    let output = child_with("FAIL_SYNC", test, &folder).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{report}");
    assert!(
        report.contains("step-00000003.h5: Input/output"),
        "{report}"
    );
    let checkpoints = Checkpoints::open(&folder).unwrap();
    assert_eq!(checkpoints.latest().unwrap(), Some((1, 1)));
}

#[test]
fn an_exit_right_after_a_save_loses_no_checkpoint() {
    if let Some(path) = child_path() {
        let checkpoints = Checkpoints::open(path).unwrap().keep_last(1);
        checkpoints.save(2, &vec![2u8; 1 << 20]).unwrap();
        std::process::exit(0);
    }
    let folder = Scratch::new();
    Checkpoints::open(&folder).unwrap().save(1, &1).unwrap();
    let test = "an_exit_right_after_a_save_loses_no_checkpoint";
    let output = child_with("STALL_SYNC", test, &folder).output().unwrap();
    assert!(output.status.success());

    let checkpoints = Checkpoints::open(&folder).unwrap();
    assert_eq!(checkpoints.steps().unwrap(), [1, 2]);
    assert!(checkpoints.latest().unwrap() == Some((2, vec![2u8; 1 << 20])));
}

#[test]
fn without_locks_a_file_and_a_folder_still_have_one_writer() {
    let test = "without_locks_a_file_and_a_folder_still_have_one_writer";
    if let Some(path) = child_path() {
        let open_both = || {
            let checkpoints = Checkpoints::open(path.with_file_name("run")).unwrap();
            (Archive::edit(&path), checkpoints.save(1, &1), checkpoints)
        };
        let (archive, saved, _checkpoints) = open_both();
        let mut archive = archive.unwrap();
        saved.unwrap();
        archive.append("log", &1).unwrap();

        let (second_editor, second_saver, _) = open_both();
        let refusals = [
            second_editor.map(drop),
            second_saver,
            Archive::edit_copy(&path).map(drop),
            serde_hdf5::to_file(&path, &0),
        ];
        for refusal in refusals {
            let error = refusal.unwrap_err();
            assert!(error.message().contains(".lock`"), "{error}");
        }
        if std::env::var_os("HANG").is_some() {
            eprintln!();
            std::thread::sleep(Duration::from_secs(600));
        }
        return archive.close().unwrap();
    }
    let file = Scratch::saved(&BTreeMap::from([("rate", 0.5)]));
    let mut killed = child_with("NO_LOCKS", test, &file);
    let mut killed = killed.env("HANG", "1").spawn().unwrap();
    let mut first_byte = [0];
    let reports = killed.stderr.as_mut().unwrap();
    reports.read_exact(&mut first_byte).unwrap();
    killed.kill().unwrap();
    killed.wait().unwrap();

    // The lock files of the killed writer keep nobody out.
    run_with("NO_LOCKS", test, &file);
    file.check("assert list(f['log']) == [1, 1]");
    let names = fs::read_dir(&file.folder).unwrap();
    let mut names = names.map(|entry| entry.unwrap().path());
    assert!(!names.any(|name| name.extension().is_some_and(|end| end == "lock")));
}

#[test]
fn no_writer_starts_under_a_save_whose_rename_is_slow() {
    if let Some(path) = child_path() {
        return serde_hdf5::to_file(path, "slow").unwrap();
    }
    for file in [Scratch::new(), Scratch::saved("old")] {
        let test = "no_writer_starts_under_a_save_whose_rename_is_slow";
        let slow_save = child_with("DELAY_RENAME", test, &file).spawn().unwrap();
        while !file.beside("trigger").exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        let writer = Archive::create(&file);
        fs::remove_file(file.beside("trigger")).unwrap();
        finish(slow_save);
        assert_eq!(writer.unwrap_err().kind(), ErrorKind::Io);
        assert_eq!(file.load::<String>(), "slow");
    }
}

#[test]
fn the_replacement_of_a_private_file_is_never_public() {
    if let Some(path) = child_path() {
        serde_hdf5::to_file(&path, &BTreeMap::from([("w", [2.0])])).unwrap();
        Archive::edit_copy(&path).unwrap().close().unwrap();
        return serde_hdf5::repack(&path, &path).unwrap();
    }
    let file = Scratch::saved(&1);
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    let test = "the_replacement_of_a_private_file_is_never_public";
    run_with("ONLY_PRIVATE", test, &file);
    assert_eq!(mode_of(&file.path), 0o600);
}

#[test]
fn a_file_that_is_made_private_during_an_edit_of_its_copy_stays_so() {
    let file = Scratch::saved(&BTreeMap::from([("w", 1)]));
    let copy = Archive::edit_copy(&file).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    copy.close().unwrap();
    assert_eq!(mode_of(&file.path), 0o600);
}

#[test]
fn a_read_only_file_is_not_replaced_and_a_umask_can_make_one() {
    if let Some(path) = child_path() {
        // SAFETY: the calls take no pointers. The first fails for anyone but root, who may write anything.
        unsafe {
            libc::setuid(65534);
            libc::umask(0o277);
        }
        serde_hdf5::to_file(&path, &BTreeMap::from([("w", 1)])).unwrap();
        let refusals = [
            serde_hdf5::to_file(&path, &2),
            serde_hdf5::repack(&path, &path),
            Archive::edit_copy(&path).map(drop),
        ];
        for refusal in refusals {
            let cause = refusal.unwrap_err().io_error().unwrap().kind();
            assert_eq!(cause, std::io::ErrorKind::PermissionDenied);
        }
        return;
    }
    let file = Scratch::new();
    fs::set_permissions(&file.folder, Permissions::from_mode(0o777)).unwrap();
    let test = "training::system_faults::a_read_only_file_is_not_replaced_and_a_umask_can_make_one";
    finish(child_command(test, &file.path).spawn().unwrap());
    assert_eq!(mode_of(&file.path), 0o400);
    file.check("assert f.attrs['w'] == 1");
}

#[test]
#[ignore = "it needs user namespaces, and a file system with access control lists"]
fn a_list_that_names_an_unmapped_group_is_carried_over_without_it() {
    if let Some(path) = child_path() {
        return Options::new().to_file(path, &2).unwrap();
    }
    let file = Scratch::saved(&1);
    let functions = r#"
import os, struct
ATTRIBUTE, NOBODY = "system.posix_acl_access", 2**32 - 1
def encode(entries):
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
owner, group, mask = (1, 6, NOBODY), (4, 4, NOBODY), (16, 4, NOBODY)
"#;
    let run = |script: &str| python::run(&file.path, &format!("{functions}{script}"));
    // All may read the file, but for the members of one group.
    run(
        "os.setxattr(path, ATTRIBUTE, encode([owner, group, (8, 0, 4321), mask, (32, 4, NOBODY)]))",
    );

    let test =
        "training::system_faults::a_list_that_names_an_unmapped_group_is_carried_over_without_it";
    let mut child = child_command(test, &file.path);
    // SAFETY: the call takes no pointers.
    let enter_namespace = || match unsafe { libc::unshare(libc::CLONE_NEWUSER) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    };
    // SAFETY: the function makes one system call.
    finish(unsafe { child.pre_exec(enter_namespace) }.spawn().unwrap());
    assert_eq!(file.load::<u8>(), 2);
    run("assert os.getxattr(path, ATTRIBUTE) == encode([owner, group, mask, (32, 0, NOBODY)])");
}
