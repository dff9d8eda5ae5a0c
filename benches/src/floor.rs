//! The least that libhdf5 needs to make an object for each sparse vector.

use std::ffi::CString;
use std::fs;
use std::path::Path;

use hdf5_metno as hdf5;
use hdf5_metno_sys::h5d::{H5Dclose, H5Dcreate2, H5Dwrite};
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5s::H5S_ALL;
use serde_json::{Value, json};

use crate::by_hand::SparseEntry;
use crate::measure::{Run, best};

/// Three calls into C for each vector, with one type, one shape and one buffer for all. It makes no
/// references, so there is nothing to load.
pub fn datasets(run: &Run<'_>, count: usize, entries_in_each: usize) -> Value {
    let names: Vec<_> = (0..count)
        .map(|number| CString::new(number.to_string()).unwrap())
        .collect();
    let entries = vec![SparseEntry::default(); entries_in_each];
    let remove_old_file = || {
        // There is none before the first round.
        let _ = fs::remove_file(&run.path);
    };
    let saving = best(remove_old_file, || save(&run.path, &names, &entries));
    json!({ "save": saving.milliseconds })
}

fn save(path: &Path, names: &[CString], entries: &[SparseEntry]) {
    let file = hdf5::File::create(path).unwrap();
    let datatype = hdf5::Datatype::from_type::<SparseEntry>().unwrap();
    let space = hdf5::Dataspace::try_new(entries.len()).unwrap();
    for name in names {
        // SAFETY: no other thread uses libhdf5, and the buffer has the dataset's type and shape.
        unsafe {
            let dataset = H5Dcreate2(
                file.id(),
                name.as_ptr(),
                datatype.id(),
                space.id(),
                H5P_DEFAULT,
                H5P_DEFAULT,
                H5P_DEFAULT,
            );
            let buffer = entries.as_ptr().cast();
            let written = H5Dwrite(
                dataset,
                datatype.id(),
                H5S_ALL,
                H5S_ALL,
                H5P_DEFAULT,
                buffer,
            );
            assert!(written >= 0 && H5Dclose(dataset) >= 0);
        }
    }
    file.close().unwrap();
}
