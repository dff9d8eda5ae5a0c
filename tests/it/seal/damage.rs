//! Changed bytes, through every way of reading.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{Cursor, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, ErrorKind, Options, Region, Result, Value, from_file, from_slice};
use test_support::python::Scratch;

use super::{LEN, assert_broken_at, tensors, with_damage_in_b};
use crate::hostile::{Everything, everything};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Small {
    rate: f64,
    name: String,
    weights: Vec<f32>,
    rows: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    number: u32,
    note: String,
}

fn small() -> Small {
    let step = |number| Step {
        number,
        note: format!("step {number}"),
    };
    Small {
        rate: 1.5,
        name: "small".into(),
        weights: (0..300).map(|n| n as f32 / 7.0).collect(),
        rows: (0..5).map(step).collect(),
    }
}

/// The same value as a log, whose writer is still there.
fn log_of_small(path: &Path) -> Archive {
    let value = small();
    let mut log = Options::new().sync(false).create(path).unwrap();
    log.put("rate", &value.rate).unwrap();
    log.put("name", &value.name).unwrap();
    log.put("weights", &value.weights).unwrap();
    for row in &value.rows {
        log.append("rows", row).unwrap();
    }
    log
}

/// Whether a read has failed. Otherwise it must have given the right value.
#[track_caller]
fn has_failed<T: PartialEq + Debug>(read: Result<T>, right: T) -> bool {
    match read {
        Ok(value) => assert_eq!(value, right),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Seal, "{error}");
            return true;
        }
    }
    false
}

fn assert_parts_are_right_or_fail(archive: &Archive, right: &Small) {
    let slice = || archive.entry("weights")?.slice(&Region::new([100], [10]));
    let gather = || archive.entry("rows")?.gather(&[3, 1]);
    let rows = vec![right.rows[3].clone(), right.rows[1].clone()];
    has_failed(archive.get("rate"), right.rate);
    has_failed(archive.get("name"), right.name.clone());
    has_failed(archive.get("rows/4/note"), right.rows[4].note.clone());
    has_failed(slice(), right.weights[100..110].to_vec());
    has_failed(gather(), rows);
}

/// Runs `check` while one byte of a file after another, so many apart, has one bit flipped.
fn with_flips(path: &Path, step: usize, mut check: impl FnMut()) {
    let mut file = File::options().write(true).open(path).unwrap();
    let mut write = |offset: usize, byte: u8| {
        file.seek(SeekFrom::Start(offset as u64)).unwrap();
        file.write_all(&[byte]).unwrap();
    };
    let bytes = fs::read(path).unwrap();
    for (offset, &byte) in bytes.iter().enumerate().step_by(step) {
        write(offset, byte ^ (1 << (offset % 8)));
        check();
        write(offset, byte);
    }
}

fn assert_flips_are_noticed(path: &Path, step: usize) {
    let right = small();
    let mut failed_loads = 0;
    with_flips(path, step, || {
        failed_loads += usize::from(has_failed(from_file(path), small()));
        let verified = Archive::open(path).and_then(|archive| {
            assert_parts_are_right_or_fail(&archive, &right);
            archive.verify()
        });
        assert!(has_failed(verified, ()));
    });
    assert!(failed_loads >= size_of_val(&*right.weights) / step);
    assert_eq!(from_file::<Small>(path).unwrap(), right);
}

#[test]
fn every_flip_in_a_file_gives_an_error_or_the_right_value() {
    assert_flips_are_noticed(&Scratch::saved(&small()).path, 1);
}

fn closed_log() -> Scratch {
    let file = Scratch::new();
    log_of_small(&file.path).close().unwrap();
    file
}

#[test]
fn a_flip_in_a_log_gives_an_error_or_the_right_value() {
    assert_flips_are_noticed(&closed_log().path, 31);
}

#[test]
#[ignore = "takes minutes; .ci/run runs it"]
fn so_does_every_flip_in_a_log() {
    assert_flips_are_noticed(&closed_log().path, 1);
}

/// A copy of a log is what a kill would leave of it.
fn left_by_a_kill(is_synced: bool) -> Scratch {
    let live = Scratch::new();
    let mut log = log_of_small(&live.path);
    if is_synced {
        log.sync().unwrap();
    }
    let left = Scratch::new();
    fs::copy(&live, &left).unwrap();
    left
}

#[test]
fn a_flip_in_the_log_of_a_killed_writer_gives_an_error_or_the_right_value() {
    const STEP: usize = 97;
    let left = left_by_a_kill(true);
    let mut failed_loads = 0;
    with_flips(&left.path, STEP, || match from_file::<Small>(&left) {
        Ok(value) => assert_eq!(value, small()),
        Err(_) => failed_loads += 1,
    });
    assert!(failed_loads >= size_of_val(&*small().weights) / STEP);
}

/// All of this log is from after the last sync, so each byte of it can be put right.
#[test]
fn a_flip_in_unsynced_changes_is_not_taken_for_a_power_cut() {
    const JOURNAL_FOOTER_BYTES: usize = 120;
    let left = left_by_a_kill(false);
    let recovered = Scratch::new();
    let sound = fs::read(&left).unwrap();
    fs::copy(&left, &recovered).unwrap();
    serde_hdf5::recover(&recovered).unwrap();
    let closed = fs::read(&recovered).unwrap();

    let anywhere = (0..sound.len() - JOURNAL_FOOTER_BYTES).step_by(331);
    let in_trailer = (closed.len() - 1500..closed.len()).step_by(11);
    let in_saved_pages =
        (closed.len()..sound.len() - JOURNAL_FOOTER_BYTES).filter(|&at| sound[at] != 0);
    for offset in anywhere
        .chain(in_trailer)
        .chain(in_saved_pages.step_by(331))
    {
        let mut bytes = sound.clone();
        bytes[offset] ^= (offset % 255) as u8 + 1;
        assert_eq!(from_slice::<Small>(&bytes).unwrap(), small(), "{offset}");
        fs::write(&recovered, bytes).unwrap();
        Options::new().sync(false).recover(&recovered).unwrap();
        assert!(fs::read(&recovered).unwrap() == closed, "{offset}");
    }
}

#[test]
fn no_change_to_any_kind_of_value_gives_another_value() {
    let (options, value) = everything();
    let sealed = options.to_vec(&value).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let mut bytes = sealed.clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(..sealed.len())] ^= random.u8(1..);
        }
        has_failed(from_slice::<Everything>(&bytes), everything().1);
    }
}

#[test]
fn a_file_that_was_cut_short_or_added_to_is_refused() {
    let file = Scratch::saved(&small());
    let bytes = fs::read(&file).unwrap();
    file.edit("");
    let data_bytes = file.size() as usize;
    for len in 0..bytes.len() {
        let failure = from_slice::<Small>(&bytes[..len]).err();
        let expected = match len.cmp(&data_bytes) {
            std::cmp::Ordering::Less => Some(ErrorKind::Hdf5),
            // This is how another tool leaves it.
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Greater => Some(ErrorKind::Seal),
        };
        assert_eq!(failure.map(|error| error.kind()), expected, "{len}");
    }
    assert_broken_at(from_slice::<Small>(&[&bytes[..], b"\n"].concat()), "/");
}

#[test]
fn the_error_names_the_damaged_path_and_the_rest_loads() {
    let file = with_damage_in_b();
    let error = file.error::<Value>();
    assert_eq!(error.file(), Some(&*file.path));
    assert!(error.to_string().contains("`Options::seal(false)`"));
    assert_broken_at(from_file::<Value>(&file), "/b");

    let bytes = fs::read(&file).unwrap();
    assert_broken_at(from_slice::<Value>(&bytes), "/b");
    assert_broken_at(serde_hdf5::from_reader::<Value>(Cursor::new(&bytes)), "/b");
    for archive in [
        Archive::open(&file),
        Archive::from_reader(Cursor::new(bytes)),
    ] {
        let archive = archive.unwrap();
        assert_broken_at(archive.get::<Vec<u32>>("b"), "/b");
        for name in ["a", "c"] {
            assert!(archive.get::<Vec<u32>>(name).unwrap() == tensors()[name]);
        }
        assert_eq!(archive.get::<u32>("b/0").unwrap(), 1);
        assert_eq!(archive.get::<u32>("b/99999").unwrap(), LEN);
    }
}

#[test]
fn a_damaged_key_gives_no_entry_another_name() {
    let words = (0..3000).map(|number| (format!("word{number:05}"), number));
    let mut bytes = serde_hdf5::to_vec(&BTreeMap::from_iter(words)).unwrap();
    let key = bytes.windows(9).position(|text| text == b"word02000");
    bytes[key.unwrap()] ^= 1;

    let archive = Archive::from_reader(Cursor::new(bytes)).unwrap();
    let mut failures = 0;
    for (number, member) in archive.entry("").unwrap().members().unwrap().enumerate() {
        let name = member.map(|member| member.name().to_owned());
        failures += usize::from(has_failed(name, format!("word{number:05}")));
    }
    assert!(failures > 0);
}

#[test]
fn damaged_numbers_can_be_read_on_purpose() {
    let unchecked = Options::new().seal(false).open(with_damage_in_b());
    let middle: u32 = unchecked.unwrap().get("b/50000").unwrap();
    assert_eq!(middle, tensors()["b"][50_000] ^ 1);
}

#[test]
fn a_map_is_checked_on_request() {
    let file = with_damage_in_b();
    let archive = Archive::open(&file).unwrap();
    // SAFETY: nothing changes the file any more.
    let map = |name| unsafe { archive.entry(name).unwrap().map::<u32>() }.unwrap();
    let (sound, damaged) = (map("a"), map("b"));
    drop(archive);
    sound.verify().unwrap();
    assert_broken_at(damaged.verify(), "/b");
    assert_eq!(damaged.verify().unwrap_err().file(), Some(&*file.path));
}

#[test]
fn a_load_can_demand_a_seal() {
    let demanding = Options::new().seal(true);
    let sealed = Scratch::saved(&small());
    assert_eq!(demanding.from_file::<Small>(&sealed).unwrap(), small());

    let plain = Scratch::saved_with(&Options::new().seal(false), &small());
    assert_eq!(plain.load::<Small>(), small());
    assert_broken_at(demanding.from_file::<Small>(&plain), "/");
}
