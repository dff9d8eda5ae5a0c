//! Any bytes as a DGL file: reading never panics, and what is read can be written and read again.

#![no_main]

use std::fs;
use std::path::Path;

use serde_hdf5::{ErrorKind, dgl};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.bin");
    let copy = folder.path().join("out.bin");
    fs::write(&path, bytes).unwrap();
    check_graphs(&path, &copy);
    check_tensors(&path, &copy);
});

fn check_graphs(path: &Path, copy: &Path) {
    let singles = [0, 1, 3].map(|index| (index, dgl::read_graph(path, index)));
    let file = match dgl::read(path) {
        Ok(file) => file,
        Err(error) => {
            assert_eq!(error.file(), Some(path), "{error}");
            assert!(error.to_string().contains("at offset"), "{error}");
            return;
        }
    };
    for (index, single) in singles {
        assert_eq!(single.ok().as_ref(), file.graphs.get(index));
    }
    match dgl::write(copy, &file) {
        Ok(()) => assert_same(&file, &dgl::read(copy).unwrap()),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}"),
    }
}

fn check_tensors(path: &Path, copy: &Path) {
    if let Ok(tensors) = dgl::read_tensors(path)
        && dgl::write_tensors(copy, &tensors).is_ok()
    {
        assert_eq!(dgl::read_tensors(copy).unwrap(), tensors);
    }
}

/// `==` would not do, since the writer puts COO entries in the order of their edge ids.
fn assert_same(first: &dgl::GraphFile, second: &dgl::GraphFile) {
    assert_eq!(first.labels, second.labels);
    assert_eq!(first.graphs.len(), second.graphs.len());
    for (first, second) in first.graphs.iter().zip(&second.graphs) {
        assert_eq!(first.node_types(), second.node_types());
        assert_eq!(first.relations().len(), second.relations().len());
        for (first, second) in first.relations().iter().zip(second.relations()) {
            assert_eq!(first.edges().unwrap(), second.edges().unwrap());
            let mut first = first.clone();
            first.coo.clone_from(&second.coo);
            assert_eq!(&first, second);
        }
    }
}
