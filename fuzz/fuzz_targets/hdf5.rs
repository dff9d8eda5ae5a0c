//! Loads any bytes as an HDF5 file. Any error is fine; a panic, a hang or a huge allocation is a
//! finding. With `--cfg fuzzing` the parser and the seal take every checksum for right.

#![no_main]

use std::io::Cursor;

use serde_hdf5::{Archive, Value, from_slice};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = from_slice::<Value>(file);
    let _ = Archive::from_reader(Cursor::new(file.to_vec())).and_then(|archive| archive.verify());
});
