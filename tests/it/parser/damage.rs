//! Damaged files give an error or a value, and never a panic. `scripts/fuzz` searches much longer.

#[path = "../../../src/parse/structure/lookup3.rs"]
mod lookup3;

use std::fs;
use std::ops::Range;
use std::panic::catch_unwind;

use serde_hdf5::{ErrorKind, Options, Value};
use test_support::python::{self, Scratch};

use crate::hostile::everything;

const CHECKSUM_BYTES: usize = 4;
/// The structures that end with a checksum.
const SIGNATURES: &str = "OHDR OCHK BTHD BTIN BTLF FRHP FHIB FAHD FADB EAHD EAIB EASB EADB SMTB";
/// The search for a checksum gives up after this many bytes.
const MAX_STRUCTURE_BYTES: usize = 1000;

/// The bytes that the checksums of a sound file cover. Each checksum follows its bytes.
fn checked_ranges(file: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (start, signature) in file.windows(4).enumerate() {
        let is_structure = SIGNATURES
            .split(' ')
            .any(|known| known.as_bytes() == signature);
        if !is_structure && signature != b"\x89HDF" {
            continue;
        }
        let last_end = (start + MAX_STRUCTURE_BYTES).min(file.len() - CHECKSUM_BYTES);
        let ends_here = |&end: &usize| file[end..].starts_with(&checksum(&file[start..end]));
        ranges.extend((start + 8..=last_end).find(ends_here).map(|end| start..end));
    }
    ranges
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    lookup3::hash(bytes).to_le_bytes()
}

/// Sets one field to a value at an edge, and repairs any checksum over it.
fn damage(file: &mut [u8], checked: &[Range<usize>], random: &mut fastrand::Rng) {
    // Most bytes of a small file are unused zeros, so the field is chosen beside one that is not.
    let mut position = random.usize(0..file.len());
    while file[position] == 0 {
        position = random.usize(0..file.len());
    }
    let width = [1, 1, 2, 4, 8][random.usize(0..5)];
    let position = (position + random.usize(0..3)).min(file.len() - width);
    let top_bit = 1u64 << (8 * width - 1);
    let old = u64::from(file[position]);
    let inside_file = random.u64(0..file.len() as u64);
    let edges = [
        0,
        1,
        old + 1,
        old.wrapping_sub(1),
        top_bit - 1,
        top_bit,
        u64::MAX,
        inside_file,
    ];
    let value = edges[random.usize(0..edges.len())];
    file[position..][..width].copy_from_slice(&value.to_le_bytes()[..width]);

    for range in checked.iter().filter(|range| range.contains(&position)) {
        let repaired = checksum(&file[range.clone()]);
        file[range.end..][..CHECKSUM_BYTES].copy_from_slice(&repaired);
    }
}

#[test]
fn no_field_at_an_edge_makes_a_load_panic() {
    const RANDOM_FILES: usize = 12;
    const TRIES_PER_FILE: u64 = 300;

    let scratch = Scratch::new();
    python::write_random_files(scratch.folder.path(), RANDOM_FILES, "small");
    let read = |seed| fs::read(scratch.beside(&format!("{seed}.h5"))).unwrap();
    let mut files: Vec<_> = (0..RANDOM_FILES).map(read).collect();
    let (options, value) = everything();
    files.push(options.seal(false).to_vec(&value).unwrap());

    let mut refused = 0;
    for (number, file) in files.iter().enumerate() {
        let checked = checked_ranges(file);
        for seed in 0..TRIES_PER_FILE {
            let mut damaged = file.clone();
            damage(&mut damaged, &checked, &mut fastrand::Rng::with_seed(seed));
            // A low limit keeps it quick to fill an array whose shape has grown.
            let load = || {
                Options::new()
                    .max_bytes(4 << 20)
                    .from_slice::<Value>(&damaged)
            };
            let Ok(result) = catch_unwind(load) else {
                panic!("the file {number} with the damage {seed}");
            };
            refused += u64::from(result.is_err());
        }
    }
    assert!(
        refused > files.len() as u64 * TRIES_PER_FILE / 4,
        "{refused}"
    );
}

#[test]
fn every_checksum_is_checked() {
    let scratch = Scratch::new();
    python::run(
        &scratch.path,
        r#"
        with h5py.File(path, "w", libver="latest") as f:
            for number in range(60):
                f[f"link {number}"] = h5py.SoftLink("/fixed")
            f.create_dataset("fixed", data=np.arange(6), chunks=(2,))
            f.create_dataset("growing", data=np.arange(300), chunks=(1,), maxshape=(None,))
            f.create_dataset("plane", data=np.eye(9), chunks=(1, 1), maxshape=(None, None))
        "#,
    );
    let file = fs::read(&scratch).unwrap();
    serde_hdf5::from_slice::<Value>(&file).unwrap();
    let mut positions: Vec<_> = checked_ranges(&file)
        .iter()
        .map(|range| range.end)
        .collect();
    // A block of a fractal heap has its checksum inside it.
    let blocks = file
        .windows(4)
        .enumerate()
        .filter(|(_, bytes)| bytes == b"FHDB");
    positions.extend(blocks.map(|(start, _)| start + 30));
    assert!(positions.len() > 20);

    for position in positions {
        let mut damaged = file.clone();
        damaged[position] ^= 1;
        let error = serde_hdf5::from_slice::<Value>(&damaged).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Hdf5);
        assert!(error.message().contains("fails its checksum"), "{error}");
    }
}

#[test]
fn a_cut_file_is_called_truncated() {
    let unsealed = Options::new().seal(false);
    let file = unsealed.to_vec(&vec!["some", "text"]).unwrap();
    for len in (100..file.len()).step_by(97) {
        let error = serde_hdf5::from_slice::<Value>(&file[..len]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Hdf5);
        assert!(error.message().contains("truncated"), "{error}");
    }
}

#[test]
fn a_damaged_key_does_not_pass_for_a_chunk_that_was_never_written() {
    let scratch = Scratch::written("f.create_dataset('x', data=np.arange(1, 41), chunks=(10,))");
    let mut file = fs::read(&scratch).unwrap();
    // The node's header has 24 bytes, each entry 32, and a key's first coordinate follows 8.
    let node = file
        .windows(5)
        .position(|bytes| bytes == b"TREE\x01")
        .unwrap();
    let second_corner = node + 24 + 32 + 8;
    assert_eq!(file[second_corner], 10);
    for corner in [0, 11, 30] {
        file[second_corner] = corner;
        let error = serde_hdf5::from_slice::<Value>(&file).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Hdf5, "/x"));
    }
}

#[test]
fn a_damaged_key_between_two_nodes_is_noticed() {
    let scratch = Scratch::written("f.create_dataset('x', data=np.arange(1, 201), chunks=(1,))");
    let mut file = fs::read(&scratch).unwrap();
    let root = file
        .windows(6)
        .position(|bytes| bytes == b"TREE\x01\x01")
        .unwrap();
    file[root + 24 + 32 + 8] += 4;
    let error = serde_hdf5::from_slice::<Value>(&file).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Hdf5, "/x"));
}

#[test]
fn a_damaged_shape_does_not_scramble_the_rows() {
    for layout in ["COMPACT", "CONTIGUOUS"] {
        let scratch = Scratch::written(&format!(
            r#"
            dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            dcpl.set_layout(h5py.h5d.{layout})
            f.create_dataset("x", data=np.ones((3, 5)), dcpl=dcpl)
            "#
        ));
        let mut file = fs::read(&scratch).unwrap();
        let shape = [3u64.to_le_bytes(), 5u64.to_le_bytes()].concat();
        let start = file.windows(16).position(|bytes| bytes == shape).unwrap();
        file[start + 8] = 4;
        let error = serde_hdf5::from_slice::<Value>(&file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed, "{layout}");
    }
}
