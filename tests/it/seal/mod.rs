//! The seal: any damage gives an error or the right value, at little cost, and other tools still work.

#[cfg(target_os = "linux")]
mod cost;
mod damage;
mod edits;
mod old;
mod other_tools;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_hdf5::{Archive, ErrorKind, Result};
use test_support::python::Scratch;

const LEN: u32 = 100_000;

/// Three arrays, each of which takes many blocks.
fn tensors() -> BTreeMap<&'static str, Vec<u32>> {
    let tensor = |first: u32| (first..first + LEN).collect();
    BTreeMap::from([("a", tensor(0)), ("b", tensor(1)), ("c", tensor(2))])
}

/// Those arrays, with a flipped bit in the middle of `b`.
fn with_damage_in_b() -> Scratch {
    let file = Scratch::saved(&tensors());
    flip_bit_in(&file, "b");
    file
}

/// Flips a bit in the middle of a contiguous dataset, which h5py finds.
pub fn flip_bit_in(file: &Scratch, dataset: &str) {
    let script = format!("d = f['{dataset}']; print(d.id.get_offset() + d.nbytes // 2)");
    flip_bit_at(file, file.check(&script).trim().parse().unwrap());
}

pub fn flip_bit_at(path: impl AsRef<Path>, offset: usize) {
    let mut bytes = fs::read(&path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn is_sealed(path: impl AsRef<Path>) -> bool {
    let archive = Archive::open(path).unwrap();
    archive.verify().unwrap();
    archive.is_sealed().unwrap()
}

#[track_caller]
fn assert_broken_at<T>(result: Result<T>, path: &str) {
    let error = result.err().expect("the damage went unnoticed");
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Seal, path),
        "{error}"
    );
}
