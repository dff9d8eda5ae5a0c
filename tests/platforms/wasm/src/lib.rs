//! Describing what a file loads as, in the same way on this machine and in WebAssembly.
//!
//! `write-cases` stores each file with this machine's description. `compare.mjs` then has the
//! WebAssembly build describe it too.

use std::cell::RefCell;
use std::fmt::Debug;
use std::io::Cursor;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Matrix, Options, Result, Shared, SparseVector, Value};
use xxhash_rust::xxh3::xxh3_64;

#[serde_hdf5::object]
pub trait Kernel: Debug {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Gaussian {
    pub centre: Vec<f32>,
}

#[serde_hdf5::object]
impl Kernel for Gaussian {}

/// A value with trait objects, and with sizes in all the places that a type can have them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    pub kernels: Vec<Box<dyn Kernel>>,
    pub weights: Shared<Matrix<f64>>,
    pub support: Vec<SparseVector<f32>>,
    pub ragged: Vec<Vec<usize>>,
    pub offsets: Vec<isize>,
}

/// A line for each way to load the file, with a digest of the value or the kind of the error.
pub fn describe(file: &[u8]) -> String {
    // A damaged file may declare a large array, which is not worth the time.
    let options = Options::new().max_bytes(16 << 20);
    let through_archive = options
        .open_reader(Cursor::new(file.to_vec()))
        .and_then(|archive: Archive| archive.get::<Value>(""));
    let model = options.from_slice::<Model>(file);
    let model_as_value = match &model {
        Ok(model) => outcome(serde_hdf5::to_value(model)),
        Err(_) => "error before".into(),
    };
    let as_value = options.from_slice::<Value>(file);
    let lines = [
        outcome(as_value),
        outcome(through_archive),
        outcome(model),
        model_as_value,
    ];
    lines.join("\n")
}

fn outcome(result: Result<impl Debug>) -> String {
    match result {
        Ok(value) => format!("value {:x}", xxh3_64(format!("{value:?}").as_bytes())),
        Err(error) => format!("error {:?}", error.kind()),
    }
}

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
}

/// Gives the buffer that JavaScript shares a length, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn buffer(len: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(len, 0);
        buffer.as_mut_ptr()
    })
}

/// Replaces the file in the buffer with its description, and returns the length of that.
#[unsafe(no_mangle)]
pub extern "C" fn describe_buffer() -> usize {
    let description = describe(&BUFFER.take());
    let len = description.len();
    BUFFER.set(description.into_bytes());
    len
}
