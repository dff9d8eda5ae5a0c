#![cfg(any(feature = "dgl", feature = "recordio", feature = "systemds"))]
//! The files in `../shared/fixtures` that other tools wrote.

use std::fs;
use std::path::{Path, PathBuf};

/// Each file of a folder that has this extension, with the values in the JSON file beside it.
#[track_caller]
pub fn shared(folder: &str, extension: &str, at_least: usize) -> Vec<(PathBuf, serde_json::Value)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures");
    let mut fixtures = Vec::new();
    for file in fs::read_dir(root.join(folder)).unwrap() {
        let path = file.unwrap().path();
        if path.extension().unwrap() == extension {
            let json = fs::read(path.with_extension("json")).unwrap();
            fixtures.push((path, serde_json::from_slice(&json).unwrap()));
        }
    }
    assert!(fixtures.len() >= at_least);
    fixtures
}
