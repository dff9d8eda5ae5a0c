//! The bytes that are read and written for the seal, in files of very different sizes.

use std::collections::BTreeMap;

use serde_hdf5::{Archive, Options};
use test_support::io_counts::IoCounts;
use test_support::python::Scratch;

const TENSOR_BYTES: usize = 1 << 20;

fn file_of(tensor_count: usize) -> Scratch {
    let tensor = serde_bytes::ByteBuf::from(vec![1; TENSOR_BYTES]);
    let tensors = (0..tensor_count).map(|number| (format!("w{number}"), &tensor));
    Scratch::saved(&BTreeMap::from([("model", BTreeMap::from_iter(tensors))]))
}

/// The bytes that this thread reads and writes for `work`, as the system counts them.
fn bytes_moved_by(work: impl FnOnce()) -> usize {
    let before = IoCounts::of_thread();
    work();
    let after = IoCounts::of_thread();
    (after.read - before.read + after.written - before.written) as usize
}

#[test]
fn reads_and_edits_cost_little_however_large_the_file_is() {
    let options = Options::new().threads(1).sync(false);
    for tensor_count in [2, 200] {
        let file = file_of(tensor_count);
        let opening = bytes_moved_by(|| drop(options.open(&file).unwrap()));
        assert!(opening < 100 << 10, "{opening}");

        let reading = bytes_moved_by(|| {
            let archive = options.open(&file).unwrap();
            archive.get::<Vec<u8>>("model/w1").unwrap();
        });
        let extra = reading - TENSOR_BYTES;
        assert!(extra < 256 << 10, "{extra}");

        let editing = bytes_moved_by(|| {
            let mut writer = options.edit(&file).unwrap();
            writer.put("rate", &0.5).unwrap();
            writer.append("log", &1).unwrap();
            writer.close().unwrap();
        });
        assert!(editing < 1 << 20, "{editing}");
        Archive::open(&file).unwrap().verify().unwrap();
    }
}

#[test]
fn the_seal_takes_a_thousandth_of_a_large_file() {
    let file = file_of(32);
    let sealed_bytes = file.size();
    file.edit("");
    assert!(sealed_bytes - file.size() < sealed_bytes / 1000);
}
