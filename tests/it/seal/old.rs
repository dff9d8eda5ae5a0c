//! Files with the seal that was one digest of all their bytes.

use std::fs;

use serde_hdf5::{Archive, Options, from_file};
use test_support::python::Scratch;

use super::{assert_broken_at, flip_bit_at, is_sealed};
use crate::golden::golden_path;

const NAMES: [&str; 2] = ["1/sealed.h5", "2/sealed.h5"];

fn copy_of(name: &str) -> Scratch {
    let file = Scratch::new();
    fs::copy(golden_path(name), &file).unwrap();
    file
}

fn has_old_seal(file: &Scratch) -> bool {
    fs::read(file).unwrap().starts_with(b"serde-hdf5 seal")
}

#[test]
fn damage_is_still_noticed_and_never_moved_under_a_new_seal() {
    for name in NAMES {
        let file = copy_of(name);
        flip_bit_at(&file, file.size() as usize - 1);
        let damaged = fs::read(&file).unwrap();
        assert_broken_at(from_file::<Vec<u32>>(&file), "/");
        assert_broken_at(Archive::edit(&file), "/");
        assert_broken_at(serde_hdf5::repack(&file, &file), "/");
        assert!(fs::read(&file).unwrap() == damaged);
    }
}

#[test]
fn the_first_edit_moves_a_file_to_the_new_seal() {
    for name in NAMES {
        let file = copy_of(name);
        assert!(has_old_seal(&file) && is_sealed(&file));
        let mut writer = Archive::edit(&file).unwrap();
        writer.append("", &5000u32).unwrap();
        assert!(!has_old_seal(&file) && is_sealed(&file));
        writer.close().unwrap();

        let loaded: Vec<u32> = Options::new().seal(true).from_file(&file).unwrap();
        assert!(loaded.into_iter().eq(0..=5000));
        file.edit("f['value'][0] = 9");
        assert_eq!(file.load::<Vec<u32>>()[0], 9);
    }
}

#[test]
fn a_repack_does_too() {
    let file = copy_of(NAMES[1]);
    serde_hdf5::repack(&file, &file).unwrap();
    assert!(!has_old_seal(&file) && is_sealed(&file));
    file.check("assert f.userblock_size == 0 and f['value'][4999] == 4999");
}
