#![cfg(feature = "recordio")]
//! MXNet's record files, against ones that MXNet wrote.

use std::fs;
use std::path::{Path, PathBuf};

use serde_hdf5::recordio::{self, Content, ImageRecord, IndexReader, Reader, Writer};
use serde_hdf5::{Archive, Options, Result};
use serde_json::json;

use crate::fixtures;
use crate::python::Scratch;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/mxnet").join(name)
}

/// Converts to HDF5, and checks that converting back gives the same bytes.
#[track_caller]
fn converted(rec: &Path, index: Option<&Path>, content: Content) -> Scratch {
    let (scratch, options) = (Scratch::new(), Options::new().sync(false));
    let (new_rec, new_index) = (scratch.path.with_extension("rec"), scratch.path.with_extension("idx"));
    let len = recordio::import(rec, index, &scratch, content, &options).unwrap();
    assert_eq!(recordio::export(&scratch, &new_rec, index.map(|_| &*new_index), &options).unwrap(), len);
    assert!(fs::read(new_rec).unwrap() == fs::read(rec).unwrap(), "{rec:?}");
    assert_eq!(fs::read(new_index).ok(), index.map(|index| fs::read(index).unwrap()));
    scratch
}

#[test]
fn multi_part_and_raw_records_convert_byte_for_byte() {
    converted(&fixture("magic_in_payload.rec"), Some(&fixture("magic_in_payload.idx")), Content::Image);
    let scratch = converted(&fixture("raw_records.rec"), None, Content::Raw);
    let seen = scratch.check("p = f['records/payload']; print(p['offsets'][:4], bytes(p['items'][:9]).hex())");
    assert_eq!(seen.trim(), "[0 5 9 9] 68656c6c6f0a23d7ce");
}

#[test]
fn keys_of_any_kind_are_kept() {
    let (index, lines) = (Scratch::new(), IndexReader::open(fixture("multi_label.idx")).unwrap());
    let offsets: Vec<_> = lines.map(|entry| entry.unwrap().offset).collect();
    for (key, kind) in [("-4", "i"), ("18446744073709551615", "u"), ("007", "O"), ("é cat", "O")] {
        fs::write(&index, offsets.iter().map(|offset| format!("{key}\t{offset}\n")).collect::<String>()).unwrap();
        let scratch = converted(&fixture("multi_label.rec"), Some(&index.path), Content::Image);
        assert_eq!(scratch.check("print(f['keys'].dtype.kind)").trim(), kind);
    }
}

#[test]
fn labels_that_first_come_in_a_later_batch_are_kept() {
    let rec = Scratch::new();
    let record = |id: u64| {
        let labels = if id == 9 { vec![1.0, -0.0] } else { vec![] };
        ImageRecord { label: 2.5, labels, id, id2: u64::MAX, payload: vec![id as u8; 1 << 20] }
    };
    let mut writer = Writer::create(&rec).unwrap();
    (0..15).for_each(|id| _ = writer.write_image(&record(id)).unwrap());
    writer.finish().unwrap();
    let scratch = converted(&rec.path, None, Content::Image);
    assert!(Archive::open(&scratch).unwrap().get::<ImageRecord>("records/9").unwrap() == record(9));
}

#[test]
fn wrong_index_leaves_the_old_file() {
    let (scratch, index) = (Scratch::new(), Scratch::new());
    fs::write(&scratch, "old").unwrap();
    for (text, cause) in [("0\t0\n", "ends before"), ("0\t4\n", "found 4"), ("0\t0\r\n", "lost"), ("0\t0", "newline")] {
        fs::write(&index, text).unwrap();
        let rec = fixture("multi_label.rec");
        let error = recordio::import(rec, Some(&index.path), &scratch, Content::Image, &Options::new()).unwrap_err();
        assert!(error.file() == Some(&index.path) && error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read(&scratch).unwrap(), b"old");
        assert_eq!(fs::read_dir(&scratch.folder).unwrap().count(), 1);
    }
}

#[test]
fn truncation_inside_a_record_names_file_and_offset() {
    let (scratch, bytes) = (Scratch::new(), fs::read(fixture("magic_in_payload.rec")).unwrap());
    let starts: Vec<_> =
        IndexReader::open(fixture("magic_in_payload.idx")).unwrap().map(|e| e.unwrap().offset).collect();
    for len in 0..bytes.len() {
        fs::write(&scratch, &bytes[..len]).unwrap();
        match Reader::open(&scratch).unwrap().images().collect::<Result<Vec<_>>>() {
            Ok(records) => assert_eq!(starts[records.len()], len as u64),
            Err(error) => assert!(error.file() == Some(&scratch.path) && error.to_string().contains("at offset")),
        }
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_give_their_values_and_convert_both_ways() {
    for (path, expected) in fixtures::shared("mxnet", "rec", 8) {
        let content = if expected["kind"] == "raw" { Content::Raw } else { Content::Image };
        let index = Some(path.with_extension("idx")).filter(|index| index.exists());
        let mut entries = index.as_ref().map(|index| IndexReader::open(index).unwrap());
        let (mut reader, scratch) = (Reader::open(&path).unwrap(), converted(&path, index.as_deref(), content));
        let archive = Archive::open(&scratch).unwrap();
        for (number, expected) in expected["records"].as_array().unwrap().iter().enumerate() {
            if let Some(entry) = entries.as_mut().map(|entries| entries.next().unwrap().unwrap()) {
                assert_eq!((entry.key, json!(entry.offset)), (expected["key"].to_string(), expected["offset"].clone()));
                reader.seek(entry.offset).unwrap();
            }
            let payload = if content == Content::Raw {
                reader.read_raw().unwrap().unwrap()
            } else {
                let record = reader.read_image().unwrap().unwrap();
                assert_eq!(
                    json!([record.flag(), record.all_labels(), record.id, record.id2]),
                    json!([expected["flag"], expected["labels"], expected["id"], expected["id2"]])
                );
                assert_eq!(archive.get::<ImageRecord>(&format!("records/{number}")).unwrap(), record);
                record.payload
            };
            assert_eq!(payload.len(), expected["payload_len"]);
            match expected.get("payload_hex") {
                Some(hex) => assert_eq!(payload.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), *hex),
                None => assert_eq!(payload.iter().copied().map(u64::from).sum::<u64>(), expected["payload_byte_sum"]),
            }
        }
        assert_eq!(reader.read_raw().unwrap(), None);
    }
}
