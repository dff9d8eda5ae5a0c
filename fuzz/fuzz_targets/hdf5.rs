//! Loads any bytes as an HDF5 file. Any error is fine; a panic, a hang or a huge allocation is a
//! finding. With `--cfg fuzzing` the parser takes every checksum for right.

#![no_main]

use serde_hdf5::{Value, from_slice};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = from_slice::<Value>(file);
});
