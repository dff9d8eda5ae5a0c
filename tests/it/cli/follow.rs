//! `dump --follow` beside a writer.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_hdf5::Archive;
use serde_json::{Value, json};
use test_support::python::Scratch;

use super::{program, run};

#[test]
fn new_rows_are_printed_as_json_lines() {
    let row = |step: u32, note: &str| json!({ "step": step, "note": note, "tags": ["a", "b"] });
    let file = Scratch::new();
    let mut writer = Archive::create(&file).unwrap();
    let mut follower = program(file.folder.path());
    follower.args(["dump", "model.h5", "log", "--follow"]);
    follower.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut follower = follower.spawn().unwrap();
    let mut notices = BufReader::new(follower.stderr.take().unwrap()).lines();
    let mut notice = || notices.next().unwrap().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();

    assert!(notice().contains("waiting"));
    for step in 0..3 {
        writer.append("log", &row(step, "two\n  lines")).unwrap();
        assert_eq!(next(), row(step, "two\n  lines"));
    }
    writer.truncate("log", 1).unwrap();
    let again = [1, 2, 3].map(|step| row(step, "again"));
    writer.extend("log", &again).unwrap();
    assert_eq!([next(), next(), next()], again);
    assert!(notice().ends_with("cut back to 1 rows"));
    // The last of the rows that take their place may be as it was.
    writer
        .put(
            "log",
            &[
                row(0, "new"),
                row(1, "new"),
                row(2, "new"),
                again[2].clone(),
                row(4, "new"),
            ],
        )
        .unwrap();
    assert_eq!(next(), row(0, "new"));
    follower.kill().unwrap();
    follower.wait().unwrap();

    assert_eq!(run(&file, "dump model.h5 log/3").json(), again[2]);
    run(&file, "verify model.h5").assert_has(0, "");
    run(&file, "dump model.h5 --follow").assert_has(2, "only a sequence can be followed");
}
