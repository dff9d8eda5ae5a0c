//! What systems differ in: long and foreign names, and files that are in use.

use std::fs;

use serde_hdf5::{Archive, Checkpoints, hdf5};
use test_support::python::Scratch;

#[test]
fn a_long_path_in_several_scripts_serves_every_kind_of_work() {
    let scratch = Scratch::new();
    let mut folder = scratch.beside("données");
    for _ in 0..6 {
        folder.push("模型 🦀 Ωμέγα ".repeat(4) + "end");
    }
    fs::create_dir_all(&folder).unwrap();
    let path = folder.join("größe.h5");
    assert!(path.to_str().unwrap().chars().count() > 260);

    let weights = vec![0.5f32; 50_000];
    for _ in 0..2 {
        serde_hdf5::to_file(&path, &weights).unwrap();
    }
    let mut archive = Archive::edit(&path).unwrap();
    archive.append("", &1.5f32).unwrap();
    archive.close().unwrap();
    serde_hdf5::repack(&path, &path).unwrap();
    let loaded: Vec<f32> = serde_hdf5::from_file(&path).unwrap();
    assert_eq!(loaded[49_999..], [0.5, 1.5]);

    let checkpoints = Checkpoints::open(folder.join("étapes")).unwrap();
    checkpoints.save(3, &weights).unwrap();
    checkpoints.wait().unwrap();
    assert_eq!(checkpoints.latest().unwrap(), Some((3, weights)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_save_replaces_a_file_that_is_open_and_mapped() {
    let file = Scratch::saved(&vec![1u32; 50_000]);
    let reader = Archive::open(&file).unwrap();
    // SAFETY: the file is only replaced.
    let mapped = unsafe { reader.entry("").unwrap().map::<u32>() }.unwrap();

    serde_hdf5::to_file(&file, &vec![2u32; 3]).unwrap();
    assert_eq!(file.load::<Vec<u32>>(), [2, 2, 2]);
    assert_eq!(reader.get::<Vec<u32>>("").unwrap(), vec![1; 50_000]);
    assert!(mapped.iter().all(|&number| number == 1));

    drop(mapped);
    drop(reader);
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1);
}

#[test]
fn we_and_libhdf5_keep_out_each_others_writers() {
    let file = Scratch::saved(&vec![1u32; 3]);
    let ours = Archive::edit(&file).unwrap();
    let refusal = hdf5::File::open_rw(&file).unwrap_err().to_string();
    assert!(refusal.contains("unable to lock"), "{refusal}");
    ours.close().unwrap();

    let theirs = hdf5::File::open_rw(&file).unwrap();
    let error = Archive::edit(&file).unwrap_err();
    assert!(error.message().contains("one writer"), "{error}");
    theirs.close().unwrap();
}
