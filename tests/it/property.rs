//! Seeded round trips of arbitrary values, in every layout.

use std::cell::RefCell;

use fastrand::Rng;
use serde::de::DeserializeSeed;
use serde_hdf5::{Compression, Layout, Options, Value};

use crate::arbitrary::{Any, any};
use crate::python;

thread_local!(static EXPECTED: RefCell<Option<Any>> = const { RefCell::new(None) });

/// Loads only as the value in `EXPECTED`.
struct Expected;

impl<'de> serde::Deserialize<'de> for Expected {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        EXPECTED
            .with_borrow(|expected| DeserializeSeed::deserialize(expected.as_ref().unwrap(), deserializer))
            .map(|()| Self)
    }
}

/// `SERDE_HDF5_CASES` asks for a longer run.
fn cases(usual: u64) -> impl Iterator<Item = (u64, Any, Options)> {
    let count = std::env::var("SERDE_HDF5_CASES").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|seed| {
        let value = any(&mut Rng::with_seed(seed), &mut Rng::with_seed(!seed), 2 + seed as u8 % 4, &mut 1500);
        let options = match seed % 11 {
            0 => Options::new().layout("**", Layout::Groups),
            1 | 2 => Options::new().layout("**", Layout::Columns),
            3 => Options::new().layout("**", Layout::Compound).layout("**", Layout::Dataset),
            4 => Options::new().layout("**", Layout::Packed).layout("**", Layout::Attribute),
            5 => Options::new().compression(Compression::Gzip(1)).seal(true),
            _ => Options::new(),
        };
        (seed, value, options)
    })
}

#[test]
fn arbitrary_values_come_back_equal() {
    for (seed, value, options) in cases(1500) {
        EXPECTED.set(Some(value.clone()));
        let bytes = options.to_vec(&value).unwrap_or_else(|error| panic!("seed {seed}, saving: {error}"));
        assert!(options.to_vec(&value).unwrap() == bytes, "seed {seed}: two saves differ");
        let untyped: Value =
            serde_hdf5::from_slice(&bytes).unwrap_or_else(|error| panic!("seed {seed}, loading a Value: {error}"));
        let ways = [
            ("loading", serde_hdf5::from_slice::<Expected>(&bytes)),
            ("from the Value", serde_hdf5::from_value(&untyped)),
            ("from the Value's file", serde_hdf5::to_vec(&untyped).and_then(|bytes| serde_hdf5::from_slice(&bytes))),
            ("through to_value", serde_hdf5::to_value(&value).and_then(|value| serde_hdf5::from_value(&value))),
        ];
        for (way, result) in ways {
            result.unwrap_or_else(|error| panic!("seed {seed}, {way}: {error}"));
        }
    }
}

#[test]
fn a_reader_written_from_the_specification_agrees() {
    let folder = tempfile::tempdir().unwrap();
    let mut count = 0;
    for (seed, value, options) in cases(600) {
        options.sync(false).to_file(folder.path().join(format!("{seed}.h5")), &value).unwrap();
        std::fs::write(folder.path().join(format!("{seed}.json")), value.logical().to_string()).unwrap();
        count += 1;
    }
    assert_eq!(
        python::run(folder.path(), "import compare_reader; print(compare_reader.compare(path))").trim(),
        count.to_string()
    );
}
