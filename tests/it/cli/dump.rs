//! The command `dump`.

use std::collections::BTreeMap;

use serde_bytes::Bytes;
use test_support::python::Scratch;

use super::sample::model;
use super::{assert_snapshot, run, transcript};

#[test]
fn dump_writes_values_and_parts() {
    let scratch = Scratch::saved(&model(0.5, 1));
    let lines = [
        "dump model.h5 layers/0/activation",
        "dump model.h5 embedding",
        "dump model.h5 history --slice :2",
        "dump model.h5 support/0",
        "dump model.h5 layers/0/weights --slice 1:3,-2:",
        "dump model.h5 layers/0/weights --slice 32",
        "dump model.h5 name --slice 0",
    ];
    assert_snapshot("dump", &transcript(&scratch, &lines));
}

#[test]
fn maps_are_objects_only_if_their_keys_can_be_names() {
    let by_pair = BTreeMap::from([((1, 2), Bytes::new(b"ab"))]);
    let by_number = BTreeMap::from([(3, ())]);
    let scratch = Scratch::saved(&(by_pair, by_number));
    assert_snapshot("dump-maps", &transcript(&scratch, &["dump model.h5"]));
}

#[test]
fn slices_are_numpys() {
    let scratch = Scratch::written("f['a'] = np.arange(60).reshape(3, 4, 5)");
    let slices = [
        "1",
        "-1,2,0",
        "...,::-2",
        "::-1,1:3",
        "5:,0",
        "0,...,-9:2",
        ":,3:0:-1,::3",
        "1:1:-1",
        ":,9:",
    ];
    let script = slices.map(|slice| format!("print(f['a'][:][{slice}].tolist())"));
    let printed = scratch.check(&script.join("\n"));
    for (slice, expected) in slices.iter().zip(printed.lines()) {
        let expected: serde_json::Value = serde_json::from_str(expected).unwrap();
        let found = run(&scratch, &format!("dump model.h5 a --slice {slice}"));
        assert_eq!(found.json(), expected, "{slice}");
    }
}
