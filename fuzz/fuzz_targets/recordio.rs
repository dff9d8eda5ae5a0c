//! Any bytes as a `.rec` file, as an index and as one record: reading never panics, and what is
//! read is written back byte for byte.

#![no_main]

use serde_hdf5::recordio::{IndexReader, IndexWriter, Reader, Writer};
use serde_hdf5::{Error, Result};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (path, copy) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&path, bytes).unwrap();
    let placed = |error: Error| assert!(error.file() == Some(&path) && error.to_string().contains("offset"), "{error}");
    let rewrite = |write: &dyn Fn(&mut Writer)| {
        let mut writer = Writer::create(&copy).unwrap();
        write(&mut writer);
        writer.finish().unwrap();
        std::fs::read(&copy).unwrap()
    };

    match Reader::open(&path).unwrap().raw().collect::<Result<Vec<_>>>() {
        Ok(all) => assert_eq!(rewrite(&|to| all.iter().for_each(|one| _ = to.write_raw(one).unwrap())), bytes),
        Err(error) => placed(error),
    }
    match Reader::open(&path).unwrap().images().collect::<Result<Vec<_>>>() {
        Ok(all) => assert_eq!(rewrite(&|to| all.iter().for_each(|one| _ = to.write_image(one).unwrap())), bytes),
        Err(error) => placed(error),
    }
    match IndexReader::open(&path).unwrap().collect::<Result<Vec<_>>>() {
        Ok(entries) => {
            let (mut writer, mut reader) = (IndexWriter::create(&copy).unwrap(), Reader::open(&path).unwrap());
            for entry in &entries {
                writer.write(&entry.key, entry.offset).unwrap();
                reader.seek(entry.offset).and_then(|()| reader.read_image()).map_or_else(placed, drop);
            }
            writer.finish().unwrap();
            assert_eq!(IndexReader::open(&copy).unwrap().collect::<Result<Vec<_>>>().unwrap(), entries);
        }
        Err(error) => placed(error),
    }

    rewrite(&|to| _ = to.write_raw(bytes).unwrap());
    assert_eq!(Reader::open(&copy).unwrap().raw().collect::<Result<Vec<_>>>().unwrap(), [bytes]);
});
