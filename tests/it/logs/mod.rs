//! A log takes any row that a save takes, and gives it back as a save would.

mod arbitrary;
mod json;
mod memory;
mod typed;

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_hdf5::{Archive, Layout, Options};
use test_support::python::Scratch;

fn create(file: &Scratch) -> Archive {
    Options::new().sync(false).create(file).unwrap()
}

fn edit(file: &Scratch) -> Archive {
    Options::new().sync(false).edit(file).unwrap()
}

/// A file whose `log` has been appended to row by row.
#[track_caller]
fn appended<T: Serialize>(rows: &[T]) -> Scratch {
    let file = Scratch::new();
    let mut archive = create(&file);
    for row in rows {
        archive.append("log", row).unwrap();
    }
    archive.close().unwrap();
    file
}

/// Makes a log of the rows in every way that there is, and cuts it back to every length.
#[track_caller]
fn assert_logs<T: Debug + PartialEq + Serialize + DeserializeOwned>(rows: &[T]) {
    let columns = Options::new().layout("log", Layout::Columns);
    for saved in 0..=rows.len() {
        for batch_len in [1, rows.len()] {
            let file = Scratch::saved_with(&columns, &BTreeMap::from([("log", &rows[..saved])]));
            let mut archive = edit(&file);
            for batch in rows[saved..].chunks(batch_len) {
                archive.extend("log", batch).unwrap();
            }
            assert_eq!(archive.get::<Vec<T>>("log").unwrap(), rows, "{saved} saved");

            let kept = (saved + batch_len) % rows.len();
            archive.truncate("log", kept).unwrap();
            assert_eq!(archive.get::<Vec<T>>("log").unwrap(), rows[..kept]);
            archive.extend("log", rows.iter().rev()).unwrap();
            let loaded: Vec<T> = archive.get("log").unwrap();
            let expected: Vec<_> = rows[..kept].iter().chain(rows.iter().rev()).collect();
            assert_eq!(Vec::from_iter(&loaded), expected);
        }
    }
}
