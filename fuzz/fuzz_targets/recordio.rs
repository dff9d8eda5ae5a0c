//! Any bytes as a `.rec` file, as an index and as one record: reading never panics, and what is
//! read is written back byte for byte.

#![no_main]

use std::fs;
use std::path::Path;

use serde_hdf5::recordio::{IndexReader, IndexWriter, Reader, Writer};
use serde_hdf5::{Error, Result};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in");
    let copy = folder.path().join("out");
    fs::write(&path, bytes).unwrap();
    check_as_raw_records(&path, &copy, bytes);
    check_as_images(&path, &copy, bytes);
    check_as_index(&path, &copy);
    check_as_one_record(&copy, bytes);
});

fn assert_names_file_and_offset(error: &Error, path: &Path) {
    assert_eq!(error.file(), Some(path), "{error}");
    assert!(error.to_string().contains("offset"), "{error}");
}

fn check_as_raw_records(path: &Path, copy: &Path, bytes: &[u8]) {
    let records: Result<Vec<_>> = Reader::open(path).unwrap().raw().collect();
    let records = match records {
        Ok(records) => records,
        Err(error) => return assert_names_file_and_offset(&error, path),
    };
    let mut writer = Writer::create(copy).unwrap();
    for record in &records {
        writer.write_raw(record).unwrap();
    }
    writer.finish().unwrap();
    assert_eq!(fs::read(copy).unwrap(), bytes);
}

fn check_as_images(path: &Path, copy: &Path, bytes: &[u8]) {
    let images: Result<Vec<_>> = Reader::open(path).unwrap().images().collect();
    let images = match images {
        Ok(images) => images,
        Err(error) => return assert_names_file_and_offset(&error, path),
    };
    let mut writer = Writer::create(copy).unwrap();
    for image in &images {
        writer.write_image(image).unwrap();
    }
    writer.finish().unwrap();
    assert_eq!(fs::read(copy).unwrap(), bytes);
}

/// The same file also serves as the records that the index points into.
fn check_as_index(path: &Path, copy: &Path) {
    let entries: Result<Vec<_>> = IndexReader::open(path).unwrap().collect();
    let entries = match entries {
        Ok(entries) => entries,
        Err(error) => return assert_names_file_and_offset(&error, path),
    };
    let mut writer = IndexWriter::create(copy).unwrap();
    let mut reader = Reader::open(path).unwrap();
    for entry in &entries {
        writer.write(&entry.key, entry.offset).unwrap();
        let image = reader.seek(entry.offset).and_then(|()| reader.read_image());
        if let Err(error) = image {
            assert_names_file_and_offset(&error, path);
        }
    }
    writer.finish().unwrap();
    let copied: Result<Vec<_>> = IndexReader::open(copy).unwrap().collect();
    assert_eq!(copied.unwrap(), entries);
}

fn check_as_one_record(copy: &Path, bytes: &[u8]) {
    let mut writer = Writer::create(copy).unwrap();
    writer.write_raw(bytes).unwrap();
    writer.finish().unwrap();
    let records: Result<Vec<_>> = Reader::open(copy).unwrap().raw().collect();
    assert_eq!(records.unwrap(), [bytes]);
}
