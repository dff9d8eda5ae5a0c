//! The seal of a file that is edited.

use std::collections::BTreeMap;
use std::fs;

use serde_hdf5::{Archive, ErrorKind, Options, Value, from_file, recover};
use test_support::python::Scratch;

use super::{
    LEN, assert_broken_at, flip_bit_at, flip_bit_in, is_sealed, tensors, with_damage_in_b,
};

#[test]
fn a_file_under_edit_and_one_left_by_a_kill_are_checked() {
    let file = Scratch::saved(&tensors());
    let mut writer = Archive::edit(&file).unwrap();
    writer.append("log", &1).unwrap();
    assert!(is_sealed(&file));
    flip_bit_in(&file, "b");
    let left = file.beside("left.h5");
    fs::copy(&file, &left).unwrap();

    assert_broken_at(writer.get::<Vec<u32>>("b"), "/b");
    assert_broken_at(from_file::<Value>(&file), "/b");
    assert_broken_at(from_file::<Value>(&left), "/b");
    assert!(recover(&left).unwrap());
    assert_broken_at(from_file::<Value>(&left), "/b");
}

#[test]
fn no_edit_seals_damage_that_was_there() {
    for open in [Archive::edit, Archive::edit_copy] {
        let file = with_damage_in_b();
        let mut writer = open(file.path.clone()).unwrap();
        writer.put("a", &[1, 2]).unwrap();
        writer.append("c", &7u32).unwrap();
        writer.put("more", &vec![3u32; 2_000_000]).unwrap();
        assert_broken_at(writer.append("b", &7u32), "/b");
        writer.close().unwrap();

        let archive = Archive::open(&file).unwrap();
        assert_broken_at(archive.get::<Vec<u32>>("b"), "/b");
        assert_eq!(archive.get::<u32>(&format!("c/{LEN}")).unwrap(), 7);
        assert_broken_at(serde_hdf5::repack(&file, &file), "/b");
    }
}

#[test]
fn replacing_a_damaged_value_mends_the_file() {
    let file = with_damage_in_b();
    let mut writer = Archive::edit(&file).unwrap();
    writer.put("b", &tensors()["b"]).unwrap();
    writer.close().unwrap();
    assert!(is_sealed(&file));
    assert!(file.load::<BTreeMap<String, Vec<u32>>>()["b"] == tensors()["b"]);
}

#[test]
fn an_edit_beside_damage_anywhere_fails_or_keeps_all_values_right() {
    let value = BTreeMap::from([("a", vec![1u32; 200]), ("b", vec![2; 200])]);
    let sound = serde_hdf5::to_vec(&value).unwrap();
    let file = Scratch::new();
    let mut finished_edits = 0;
    for offset in (0..sound.len()).step_by(13) {
        fs::write(&file, &sound).unwrap();
        flip_bit_at(&file, offset);
        let edit = || {
            let mut writer = Options::new().sync(false).edit(&file)?;
            writer.put("c", &vec![3u32; 200])?;
            writer.close()
        };
        match edit() {
            Ok(()) => finished_edits += 1,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Seal, "{offset}: {error}"),
        }
        for (name, right) in &value {
            match Archive::open(&file).and_then(|archive| archive.get::<Vec<u32>>(name)) {
                Ok(loaded) => assert_eq!(loaded, *right, "{offset}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Seal, "{offset}: {error}"),
            }
        }
    }
    assert!(finished_edits > 0);
}

#[test]
fn our_files_are_sealed_by_an_edit_and_those_of_other_tools_on_request() {
    let edit = |file: &Scratch, options: Options| {
        let mut writer = options.edit(file).unwrap();
        writer.put("rate", &0.5).unwrap();
        writer.close().unwrap();
        file.check("assert f.attrs['rate'] == 0.5 and f['a'][2] == 2");
        is_sealed(file)
    };
    let ours = Scratch::saved(&tensors());
    assert!(!edit(&ours, Options::new().seal(false)));
    assert!(edit(&ours, Options::new()));

    let theirs = Scratch::written("f['a'] = np.arange(9)");
    assert!(!edit(&theirs, Options::new()));
    assert!(edit(&theirs, Options::new().seal(true)));
    assert!(edit(&theirs, Options::new()));
}

/// A program such as `cat` copies a file from its start to its end, while the writer goes on.
#[test]
fn a_copy_of_a_live_file_is_one_whole_state_or_an_error() {
    let file = Scratch::new();
    let mut writer = Archive::create(&file).unwrap();
    let mut states = Vec::new();
    for round in 0..8u32 {
        writer.put("weights", &vec![round; 20_000]).unwrap();
        states.push(fs::read(&file).unwrap());
        writer.sync().unwrap();
        states.push(fs::read(&file).unwrap());
    }

    let mut random = fastrand::Rng::with_seed(43);
    let mut refusals = 0;
    for _ in 0..2000 {
        let mut copy = Vec::new();
        let mut state = random.usize(..states.len());
        while let Some(page) = states[state].chunks(4096).nth(copy.len().div_ceil(4096)) {
            copy.extend(page);
            if random.usize(..20) == 0 {
                state = random.usize(state..states.len());
            }
        }
        match serde_hdf5::from_slice::<BTreeMap<String, Vec<u32>>>(&copy) {
            Ok(loaded) => assert!(loaded["weights"] == vec![loaded["weights"][0]; 20_000]),
            Err(_) => refusals += 1,
        }
    }
    assert!((1..2000).contains(&refusals), "{refusals}");
}

#[test]
fn only_a_file_without_a_writer_is_recovered() {
    let file = Scratch::saved(&tensors());
    let saved = fs::read(&file).unwrap();
    assert!(!recover(&file).unwrap());
    assert!(fs::read(&file).unwrap() == saved);

    let mut writer = Archive::edit(&file).unwrap();
    writer.put("rate", &0.5).unwrap();
    assert!(!Archive::open(&file).unwrap().needs_recovery());
    assert_eq!(recover(&file).unwrap_err().kind(), ErrorKind::Io);

    let left = file.beside("left.h5");
    fs::copy(&file, &left).unwrap();
    assert!(Archive::open(&left).unwrap().needs_recovery());
    assert!(recover(&left).unwrap());
    assert!(!Archive::open(&left).unwrap().needs_recovery());
    assert!(is_sealed(&left));
}
