//! A folder of checkpoints: rotation, damage, rewinds, its one saver and temporary files.

use std::fs;
use std::path::Path;
use std::sync::Barrier;

use serde::Serialize;
use serde_hdf5::{Better, Checkpoints, ErrorKind, Options};
use test_support::python;

use crate::safety::{child_path, spawn};

fn weights(step: u64) -> Vec<u64> {
    vec![step; 10_000]
}

fn save_all(checkpoints: &Checkpoints, steps: impl IntoIterator<Item = u64>) {
    for step in steps {
        checkpoints.save(step, &weights(step)).unwrap();
    }
    checkpoints.wait().unwrap();
}

fn names_in(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    let name = |file: std::io::Result<fs::DirEntry>| file.unwrap().file_name();
    let mut names: Vec<_> = files
        .map(|file| name(file).into_string().unwrap())
        .collect();
    // On Windows, the saver's claim is a file.
    names.retain(|name| !(cfg!(windows) && name.ends_with(".lock")));
    names.sort();
    names
}

fn flip_last_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn the_last_ones_are_kept_as_plain_sealed_files_and_other_files_are_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("runs/1");
    let checkpoints = Checkpoints::open(&folder).unwrap().keep_last(2);
    assert_eq!(checkpoints.latest::<Vec<u64>>().unwrap(), None);
    for other in ["log.h5", "step-1.h5", "notes.tmp"] {
        fs::write(folder.join(other), "mine").unwrap();
    }
    save_all(&checkpoints, [9, 10, 99, 100_000_000]);

    assert_eq!(checkpoints.steps().unwrap(), [99, 100_000_000]);
    assert_eq!(names_in(&folder).len(), 5);
    let path = folder.join("step-00000099.h5");
    let loaded: Vec<u64> = Options::new().seal(true).from_file(&path).unwrap();
    assert_eq!(loaded, weights(99));
    python::run(&path, "assert h5py.File(path)['value'][-1] == 99");
}

#[test]
fn the_best_ones_are_remembered_from_run_to_run() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let checkpoints = Checkpoints::open(&folder).unwrap();
        checkpoints.keep_last(1).keep_best(2, Better::Higher)
    };
    for (step, metric) in (1..).zip([0.5, f64::NAN, 0.9, 0.7, 0.7, 0.1]) {
        open().save_with_metric(step, &[step], metric).unwrap();
    }
    let checkpoints = open();
    save_all(&checkpoints, [7]);
    assert_eq!(checkpoints.steps().unwrap(), [3, 4, 7]);
    assert_eq!(checkpoints.best().unwrap(), Some((3, [3u64])));

    flip_last_byte(&checkpoints.path(3));
    assert_eq!(checkpoints.best().unwrap(), Some((4, [4u64])));
}

#[test]
fn damage_is_passed_over_and_a_wrong_type_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::open(&folder).unwrap();
    checkpoints.save(1, "an older type").unwrap();
    save_all(&checkpoints, [20, 30, 40]);
    flip_last_byte(&checkpoints.path(30));
    fs::write(checkpoints.path(40), "").unwrap();

    let checkpoints = checkpoints.keep_last(1);
    assert_eq!(checkpoints.latest().unwrap(), Some((20, weights(20))));
    assert_eq!(checkpoints.damaged(), [30, 40]);
    let error = checkpoints.latest::<String>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    assert_eq!(error.file(), Some(&*checkpoints.path(20)));

    // The damaged ones have higher steps, and must not push out the only whole one.
    save_all(&checkpoints, [25]);
    assert_eq!(checkpoints.steps().unwrap(), [25, 30, 40]);
    save_all(&checkpoints, [40]);
    assert_eq!(checkpoints.steps().unwrap(), [40]);
    assert_eq!(checkpoints.latest().unwrap(), Some((40, weights(40))));
}

#[test]
fn a_save_that_fails_at_its_rename_keeps_the_old_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::open(&folder).unwrap().keep_last(1);
    save_all(&checkpoints, [1]);
    let blocked = checkpoints.path(2);
    let block_the_path = Pausing(|| fs::create_dir(&blocked).unwrap());

    let error = checkpoints.save(2, &block_the_path).unwrap_err();
    assert_eq!(
        (error.kind(), error.file()),
        (ErrorKind::Io, Some(&*blocked))
    );
    fs::remove_dir(blocked).unwrap();
    assert_eq!(names_in(folder.path()), ["step-00000001.h5"]);
    assert_eq!(checkpoints.latest().unwrap(), Some((1, weights(1))));
}

#[test]
fn a_new_run_saves_below_an_old_one_only_after_a_rewind() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Checkpoints::open(&folder).unwrap().keep_last(2);
    for _ in 0..2 {
        save_all(&open(), [200, 300]);
        let new_run = open();
        for step in [10, 200, 250] {
            let error = new_run.save(step, &0).unwrap_err();
            assert_eq!(error.remedy(), Some("Checkpoints::rewind"), "{error}");
        }
        assert_eq!(new_run.latest().unwrap(), Some((300, weights(300))));

        new_run.rewind(0).unwrap();
        save_all(&new_run, [10, 20, 30]);
        assert_eq!(new_run.steps().unwrap(), [20, 30]);
    }
    let superseded = folder.path().join("superseded");
    let expected = ["200.2", "200", "300.2", "300"].map(|step| format!("step-00000{step}.h5"));
    assert_eq!(names_in(&superseded), expected);
    let set_aside = Checkpoints::open(superseded).unwrap().latest().unwrap();
    assert_eq!(set_aside, Some((300, weights(300))));
}

#[test]
fn a_later_checkpoint_is_an_obstacle_only_while_it_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::open(&folder).unwrap();
    save_all(&checkpoints, [30]);
    let whole = fs::read(checkpoints.path(30)).unwrap();
    fs::write(checkpoints.path(30), &whole[..1000]).unwrap();
    save_all(&checkpoints, [10]);

    fs::write(checkpoints.path(30), whole).unwrap();
    let error = checkpoints.save(20, &0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn a_folder_has_one_saver_and_any_number_of_readers() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| Checkpoints::open(&folder).unwrap().keep_last(1));
    save_all(&first, [1]);
    for refusal in [second.save(2, &0), second.rewind(0)] {
        let error = refusal.unwrap_err();
        assert!(error.message().contains("one saver"), "{error}");
    }
    assert_eq!(second.latest().unwrap(), Some((1, weights(1))));

    drop(first);
    save_all(&second, [2]);
    assert_eq!(names_in(folder.path()), ["step-00000002.h5"]);
}

#[test]
fn a_step_that_is_saved_again_keeps_its_metric() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::open(&folder).unwrap();
    let checkpoints = checkpoints.keep_best(1, Better::Lower);
    checkpoints.save_with_metric(2, "first", 0.1).unwrap();
    checkpoints.save(2, "again").unwrap();
    checkpoints.save_with_metric(3, "worse", 0.5).unwrap();
    assert_eq!(checkpoints.best().unwrap(), Some((2, "again".to_string())));
}

/// Calls a function in the middle of its save.
struct Pausing<F>(F);

impl<F: Fn()> Serialize for Pausing<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0();
        serializer.serialize_u8(7)
    }
}

#[test]
fn temporary_files_go_only_once_their_writers_are_gone() {
    if let Some(folder) = child_path() {
        let hang = Pausing(|| {
            eprintln!();
            std::thread::sleep(std::time::Duration::from_secs(600));
        });
        return Checkpoints::open(folder).unwrap().save(1, &hang).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let test = "training::checkpoints::temporary_files_go_only_once_their_writers_are_gone";
    let mut other_process = spawn(test, folder.path());
    std::io::Read::read_exact(other_process.stderr.as_mut().unwrap(), &mut [0]).unwrap();

    let barrier = Barrier::new(2);
    let names_while_paused = std::thread::scope(|scope| {
        let pause = Pausing(|| {
            barrier.wait();
            barrier.wait();
        });
        let path = Checkpoints::open(&folder).unwrap().path(2);
        scope.spawn(move || serde_hdf5::to_file(path, &pause).unwrap());
        barrier.wait();
        Checkpoints::open(&folder).unwrap();
        let names = names_in(folder.path());
        barrier.wait();
        names
    });
    other_process.kill().unwrap();
    other_process.wait().unwrap();
    assert_eq!(names_while_paused.len(), 2);

    let checkpoints = Checkpoints::open(&folder).unwrap();
    assert_eq!(names_in(folder.path()), ["step-00000002.h5"]);
    assert_eq!(checkpoints.latest().unwrap(), Some((2, 7)));
}

#[test]
fn a_damaged_best_does_not_push_out_the_best_whole_one() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        Checkpoints::open(&folder)
            .unwrap()
            .keep_best(1, Better::Lower)
    };
    open().save_with_metric(1, &weights(1), 0.1).unwrap();
    flip_last_byte(&open().path(1));

    let checkpoints = open();
    checkpoints.save_with_metric(2, &weights(2), 0.2).unwrap();
    checkpoints.save_with_metric(3, &weights(3), 0.9).unwrap();
    assert_eq!(checkpoints.best().unwrap(), Some((2, weights(2))));
    assert_eq!(checkpoints.damaged(), [1]);
}

#[test]
fn a_folder_of_only_damaged_checkpoints_is_not_a_new_run() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = Checkpoints::open(&folder).unwrap();
    save_all(&checkpoints, [1, 2]);
    flip_last_byte(&checkpoints.path(1));
    flip_last_byte(&checkpoints.path(2));
    let error = checkpoints.latest::<Vec<u64>>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Seal);
    assert_eq!(checkpoints.damaged(), [1, 2]);
}

/// On Windows, a folder cannot be removed while it has a saver.
#[test]
#[cfg(unix)]
fn a_folder_that_is_made_anew_has_one_saver_too() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("run");
    let old_run = Checkpoints::open(&folder).unwrap().keep_last(1);
    old_run.save(100, "old").unwrap();
    old_run.wait().unwrap();

    std::fs::remove_dir_all(&folder).unwrap();
    let new_run = Checkpoints::open(&folder).unwrap();
    new_run.save(10, "new").unwrap();
    let error = old_run.save(200, "old").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.message().contains("another `Checkpoints`"), "{error}");
    assert_eq!(new_run.steps().unwrap(), [10]);
}
