//! Rows of JSON, whose numbers have whichever type their values ask for.

use std::collections::BTreeMap;

use serde_hdf5::ErrorKind;
use serde_json::{Value, json};
use test_support::python::Scratch;

use super::{appended, create, edit};

fn metrics() -> Vec<Value> {
    vec![
        json!({"step": 0, "loss": 0, "delta": 1, "best": null, "last": 5}),
        json!({"step": 1, "loss": null, "delta": -1, "best": 0.5, "last": null}),
        json!({"step": 2, "loss": 0.25, "delta": 2, "best": 1, "last": 7, "new": true}),
    ]
}

#[test]
fn numbers_widen_and_may_be_null_in_one_column() {
    let together = Scratch::new();
    create(&together).extend("log", metrics()).unwrap();
    let saved_first = Scratch::saved(&BTreeMap::from([("log", vec![&metrics()[0]; 65])]));
    edit(&saved_first).truncate("log", 1).unwrap();
    edit(&saved_first).extend("log", &metrics()[1..]).unwrap();

    for file in [appended(&metrics()), together, saved_first] {
        file.check(
            r#"
            log = f["log"]
            assert [log[name].dtype for name in ["step", "loss", "delta", "best", "last"]] == ["u8", "f8", "i8", "f8", "u8"]
            assert np.array_equal(log["loss"], [0, np.nan, 0.25], equal_nan=True)
            assert np.array_equal(log["best"], [np.nan, 0.5, 1], equal_nan=True)
            assert list(log["delta"]) == [1, -1, 2] and list(log["$some.last"]) == [True, False, True]
            "#,
        );
        let loaded: Vec<Value> = edit(&file).get("log").unwrap();
        let expected = [
            r#"{"step":0,"loss":0.0,"delta":1,"best":null,"last":5}"#,
            r#"{"step":1,"loss":null,"delta":-1,"best":0.5,"last":null}"#,
            r#"{"step":2,"loss":0.25,"delta":2,"best":1.0,"last":7,"new":true}"#,
        ];
        assert_eq!(
            Vec::from_iter(loaded.iter().map(Value::to_string)),
            expected
        );
    }
}

#[test]
fn bare_numbers_and_those_in_arrays_widen_too() {
    let file = appended(&[json!(1), json!(-1), json!(null), json!(0.5)]);
    let loaded: Vec<Option<f64>> = edit(&file).get("log").unwrap();
    assert_eq!(loaded, [Some(1.0), Some(-1.0), None, Some(0.5)]);

    let file = appended(&[json!([0, 1]), json!([0.5, 1.5]), json!([2, 2.5]), json!([])]);
    let loaded: Vec<Vec<f64>> = edit(&file).get("log").unwrap();
    assert_eq!(
        loaded,
        [vec![0.0, 1.0], vec![0.5, 1.5], vec![2.0, 2.5], vec![]]
    );
    file.check("assert f['log/items'].dtype == 'f8'");
}

#[test]
fn widening_that_would_round_is_an_error() {
    let odd = (1u64 << 53) + 1;
    for (earlier, later) in [
        (json!(odd), json!(0.5)),
        (json!(0.5), json!(odd)),
        (json!(u64::MAX), json!(-1)),
    ] {
        let first = json!({"id": earlier});
        let file = appended(&[&first]);
        let mut archive = edit(&file);
        let error = archive.append("log", &json!({"id": later})).unwrap_err();
        assert_eq!(
            (error.kind(), error.path()),
            (ErrorKind::Range, "/log/id"),
            "{error}"
        );
        assert_eq!(archive.get::<Vec<Value>>("log").unwrap(), [first]);
    }
}

#[test]
fn kinds_differ_where_one_call_shows_that_they_may() {
    let log = [
        json!({"a": 1}),
        json!({"a": 2}),
        json!({"a": "text"}),
        json!({"a": [true]}),
    ];
    let file = appended(&log[..1]);
    let mut archive = edit(&file);
    let error = archive.append("log", &log[2]).unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Mismatch, "/log/a")
    );
    archive.extend("log", &log[1..3]).unwrap();
    archive.append("log", &log[3]).unwrap();
    assert_eq!(archive.get::<Vec<Value>>("log").unwrap(), log);
}

#[test]
fn rows_that_began_as_groups_become_plain_columns() {
    let file = Scratch::saved(&BTreeMap::from([("log", metrics())]));
    edit(&file)
        .extend("log", metrics().iter().cycle().take(99))
        .unwrap();
    file.check(
        r#"
        assert np.array_equal(f["log/loss"], [0, np.nan, 0.25] * 34, equal_nan=True)
        assert list(f["log/delta"]) == [1, -1, 2] * 34
        "#,
    );
}
