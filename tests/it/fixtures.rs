#![cfg(any(feature = "dgl", feature = "recordio", feature = "systemds"))]
//! The files in `../shared/fixtures` that other tools wrote.

use std::fs;
use std::path::{Path, PathBuf};

/// Each file of a folder that has this extension, with the values in the JSON file beside it.
#[track_caller]
pub fn shared(folder: &str, extension: &str, at_least: usize) -> Vec<(PathBuf, serde_json::Value)> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures").join(folder)).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == extension);
    let with_values = |path: PathBuf| {
        let values = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        (path, values)
    };
    let fixtures: Vec<_> = paths.map(with_values).collect();
    assert!(fixtures.len() >= at_least);
    fixtures
}
