//! The WebAssembly side of `index.html`, which loads the demo's forest and classifies a digit.
//!
//! JavaScript and Rust pass all bytes through one buffer, so no generated glue is needed.

use std::cell::RefCell;
use std::error::Error;

use smartcore::ensemble::random_forest_classifier::RandomForestClassifier;
use smartcore::linalg::basic::matrix::DenseMatrix;

type Forest = RandomForestClassifier<f32, u32, DenseMatrix<f32>, Vec<u32>>;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
    static FOREST: RefCell<Option<Forest>> = RefCell::default();
}

/// Gives the buffer a length, and returns its address.
#[unsafe(no_mangle)]
pub extern "C" fn buffer(len: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(len, 0);
        buffer.as_mut_ptr()
    })
}

/// Loads the HDF5 file in the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn load() -> isize {
    answer(|file| {
        FOREST.set(Some(serde_hdf5::from_slice(file)?));
        Ok(0)
    })
}

/// Returns the digit that the buffer's 64 pixels show. Each is from 0 to 16.
#[unsafe(no_mangle)]
pub extern "C" fn classify() -> isize {
    answer(|pixels| {
        let pixels: Vec<f32> = pixels.iter().map(|&pixel| pixel.into()).collect();
        let image = DenseMatrix::new(1, 64, pixels, false)?;
        FOREST.with_borrow(|forest| {
            let forest = forest.as_ref().ok_or("no forest has been loaded")?;
            Ok(forest.predict(&image)?[0] as isize)
        })
    })
}

/// Runs `work` on the buffer. An error's message goes there, and its negated length is returned.
fn answer(work: impl FnOnce(&[u8]) -> Result<isize, Box<dyn Error>>) -> isize {
    match work(&BUFFER.take()) {
        Ok(number) => number,
        Err(error) => {
            let message = error.to_string();
            let len = message.len() as isize;
            BUFFER.set(message.into_bytes());
            -len
        }
    }
}
