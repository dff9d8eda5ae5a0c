//! Seeded random files of every `libver`, chunk index and kind of storage load as h5py reads them.
//!
//! The files use the filters of the features `zstd`, `lz4` and `bzip2`.

#![cfg(all(feature = "zstd", feature = "lz4", feature = "bzip2"))]

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_hdf5::{Archive, ElementType, Entry, EntryKind, Region, Tensor, Value};
use serde_json::json;
use test_support::python::{self, Scratch};

const FILES: usize = 18;

/// What h5py has read from a file, by path.
#[derive(Deserialize)]
struct Expected {
    members: BTreeMap<String, Vec<String>>,
    values: BTreeMap<String, Vec<serde_json::Value>>,
}

#[test]
fn random_files_load_and_copy_as_h5py_reads_them() {
    let scratch = Scratch::new();
    python::write_random_files(scratch.folder.path(), FILES, "large");
    let mut all_bytes = Vec::new();
    for seed in 0..FILES {
        let path = scratch.beside(&format!("{seed}.h5"));
        let expected = fs::read(path.with_extension("json")).unwrap();
        let expected: Expected = serde_json::from_slice(&expected).unwrap();
        check(&path, &expected);

        let options = serde_hdf5::Options::new().sync(false);
        options.repack(&path, &scratch).unwrap();
        check(&scratch.path, &expected);
        all_bytes.extend(fs::read(path).unwrap());
    }

    // The seeds must reach every structure that has a signature.
    let signatures = "TREE SNOD HEAP GCOL OHDR OCHK BTIN BTLF FHIB FHDB FADB EASB EADB SMTB";
    let all_bytes = String::from_utf8_lossy(&all_bytes);
    for signature in signatures.split(' ') {
        assert!(all_bytes.contains(signature), "{signature}");
    }
}

fn check(file: &Path, expected: &Expected) {
    let archive = Archive::open(file).unwrap();
    for (path, names) in &expected.members {
        let members = archive.members(path).unwrap();
        // The attributes come first, and their names start with `a`.
        let links = members
            .iter()
            .map(Entry::name)
            .filter(|name| !name.starts_with('a'));
        assert!(links.eq(names), "{}: {path}", file.display());
    }
    let mut random = fastrand::Rng::with_seed(1);
    for (path, leaves) in &expected.values {
        let entry = archive.entry(path).unwrap();
        let mut found = Vec::new();
        flatten(entry.get().unwrap(), &mut found);
        assert!(found == *leaves, "{}: {path}", file.display());
        if entry.kind() == EntryKind::Array {
            check_random_box(&entry, leaves, &mut random);
        }
    }
}

fn check_random_box(entry: &Entry<'_>, leaves: &[serde_json::Value], random: &mut fastrand::Rng) {
    let shape = entry.shape().unwrap();
    let leaves_per_element = leaves.len() / shape.iter().product::<usize>();
    let mut offsets = Vec::new();
    let mut counts = Vec::new();
    let mut strides = Vec::new();
    let mut elements = vec![0];
    for len in shape {
        let offset = random.usize(0..len);
        let stride = random.usize(1..=3);
        let count = random.usize(1..=(len - offset).div_ceil(stride));
        let positions = |outer: usize| (0..count).map(move |n| outer * len + offset + n * stride);
        elements = elements.into_iter().flat_map(positions).collect();
        offsets.push(offset);
        counts.push(count);
        strides.push(stride);
    }

    let region = Region::new(offsets, counts).stride(strides);
    let found = tensor_leaves(entry.slice_tensor(&region).unwrap());
    let expected = elements
        .into_iter()
        .flat_map(|element| &leaves[element * leaves_per_element..][..leaves_per_element]);
    assert!(found.iter().eq(expected), "{entry:?}: {region:?}");
}

/// The numbers and the strings of a value, in row-major order and field by field.
fn flatten(value: Value, leaves: &mut Vec<serde_json::Value>) {
    match value {
        Value::Attributed { value, .. } => flatten(*value, leaves),
        Value::Sequence(items) => items.into_iter().for_each(|item| flatten(item, leaves)),
        Value::Struct(fields) => fields
            .into_values()
            .for_each(|field| flatten(field, leaves)),
        Value::Tensor(tensor) => leaves.extend(tensor_leaves(tensor)),
        Value::String(text) => leaves.push(json!(text)),
        Value::Bool(truth) => leaves.push(json!(f64::from(truth))),
        number => leaves.push(json!(serde_hdf5::from_value::<f64>(&number).unwrap())),
    }
}

fn tensor_leaves(tensor: Tensor) -> Vec<serde_json::Value> {
    let part_type = match tensor.element_type() {
        ElementType::Bool => ElementType::U8,
        ElementType::Complex64 => ElementType::F32,
        ElementType::Complex128 => ElementType::F64,
        other => other,
    };
    let bytes = tensor.as_bytes();
    let parts = Tensor::from_bytes(part_type, [bytes.len() / part_type.size()], bytes).unwrap();
    let numbers = parts.into_vec::<f64>().unwrap();
    numbers.into_iter().map(|number| json!(number)).collect()
}
