//! Reading a part of a file, beside reading the whole. `scripts/bench` writes the files with h5py.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use serde_hdf5::{Archive, Layout, Matrix, Options};
use serde_json::Value;

use crate::measure::Run;
use crate::scale::time_load;

const TENSORS: usize = 100_000;

/// The peer's name is the name of a file, a colon, and what is done with the file.
pub fn measure(run: &Run<'_>) -> Value {
    let (name, task) = run.peer.split_once(": ").unwrap();
    let path = run.path.with_file_name(name);
    if name == "100,000 tensors" {
        save_tensors(&path);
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
        other => panic!("no task is called {other}"),
    }
}

fn save_tensors(path: &Path) {
    let tensor = |number: usize| (format!("layer{number}"), vec![number as f32; 4]);
    let tensors: BTreeMap<_, _> = (0..TENSORS).map(tensor).collect();
    let options = Options::new().sync(false).layout("", Layout::Groups);
    options.to_file(path, &tensors).unwrap();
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
