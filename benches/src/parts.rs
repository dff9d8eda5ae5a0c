//! Reading a part of a file, beside reading the whole. `scripts/bench` writes some files with h5py.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use serde_hdf5::table::Table;
use serde_hdf5::{Archive, Layout, Matrix, Options};
use serde_json::Value;

use crate::measure::Run;
use crate::scale::time_load;
use crate::small::{Flat, flat_records};

const TENSORS: usize = 100_000;
const RECORDS: usize = 1_000_000;
const BATCH_LEN: usize = 256;
const BATCHES: usize = 1000;

/// The peer's name is the name of a file, a colon, and what is done with the file.
pub fn measure(run: &Run<'_>) -> Value {
    let (name, task) = run.peer.split_once(": ").unwrap();
    let path = run.path.with_file_name(name);
    match name {
        "100,000 tensors" => save_tensors(&path),
        "1M records" => save_records(&path),
        "1M appended records" => append_records(&path),
        _ => {}
    }
    match task {
        "open and get one" => one_tensor(&path),
        "whole" => time_load(|| {
            let whole: Matrix<f32> = Archive::open(&path).unwrap().get("x").unwrap();
            assert!(whole.rows() > 0);
        }),
        "30 random rows" => random_rows(&path),
        "row by row" => time_load(|| {
            let archive = Archive::open(&path).unwrap();
            for row in archive.entry("x").unwrap().iter::<Vec<f32>>().unwrap() {
                assert!(!row.unwrap().is_empty());
            }
        }),
        "one column" => time_load(|| load_floats(&path, "log/threshold")),
        "a bare array of its size" => time_load(|| load_floats(&path, "array")),
        "as a table" => time_load(|| {
            let table: Table = Archive::open(&path).unwrap().get("log").unwrap();
            assert_eq!(table.len(), RECORDS);
        }),
        "1,000 batches of 256 in order" => batches(&path, (0..RECORDS).collect()),
        "1,000 batches of 256, shuffled" => {
            let mut rows: Vec<_> = (0..RECORDS).collect();
            fastrand::Rng::with_seed(0).shuffle(&mut rows);
            batches(&path, rows)
        }
        other => panic!("no task is called {other}"),
    }
}

fn save_tensors(path: &Path) {
    let tensor = |number: usize| (format!("layer{number}"), vec![number as f32; 4]);
    let tensors: BTreeMap<_, _> = (0..TENSORS).map(tensor).collect();
    let options = Options::new().sync(false).layout("", Layout::Groups);
    options.to_file(path, &tensors).unwrap();
}

fn save_records(path: &Path) {
    #[derive(serde::Serialize)]
    struct Contents {
        log: Vec<Flat>,
        array: Vec<f64>,
    }
    let contents = Contents {
        log: flat_records(RECORDS as u32),
        array: vec![0.5; RECORDS],
    };
    Options::new().sync(false).to_file(path, &contents).unwrap();
}

fn append_records(path: &Path) {
    let mut archive = Options::new().sync(false).create(path).unwrap();
    archive.extend("log", flat_records(RECORDS as u32)).unwrap();
    archive.close().unwrap();
}

fn load_floats(path: &Path, name: &str) {
    let floats: Vec<f64> = Archive::open(path).unwrap().get(name).unwrap();
    assert_eq!(floats.len(), RECORDS);
}

/// Each round opens the file again, so that it starts with nothing in memory.
fn batches(path: &Path, rows: Vec<usize>) -> Value {
    time_load(|| {
        let archive = Archive::open(path).unwrap();
        let log = archive.entry("log").unwrap();
        for batch in rows.chunks(BATCH_LEN).take(BATCHES) {
            assert_eq!(log.gather::<Flat>(batch).unwrap().len(), BATCH_LEN);
        }
    })
}

fn one_tensor(path: &Path) -> Value {
    time_load(|| {
        let tensor: Vec<f32> = Archive::open(path).unwrap().get("layer77777").unwrap();
        assert_eq!(tensor[0], 77_777.0);
    })
}

fn random_rows(path: &Path) -> Value {
    let random = RefCell::new(fastrand::Rng::with_seed(0));
    time_load(|| {
        let archive = Archive::open(path).unwrap();
        let entry = archive.entry("x").unwrap();
        for _ in 0..30 {
            let row = random.borrow_mut().usize(0..entry.len().unwrap());
            assert_eq!(entry.rows::<Vec<f32>>(row..=row).unwrap().len(), 1);
        }
    })
}
