//! A row must fit the earlier ones however the sequence is stored, and an edit's path has no empty name.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, ErrorKind};
use serde_json::json;
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    step: u32,
    losses: Vec<f32>,
    note: Option<String>,
}

fn row(step: u32) -> Row {
    Row {
        step,
        losses: vec![0.5; step as usize],
        note: (step == 1).then(|| "first".into()),
    }
}

#[test]
fn a_row_of_another_type_is_refused_by_a_sequence_of_groups() {
    #[serde_hdf5::storage(version = 2, from = Row)]
    #[derive(Serialize, Deserialize)]
    struct NewRow {
        step: u32,
    }
    impl From<Row> for NewRow {
        fn from(Row { step, .. }: Row) -> Self {
            Self { step }
        }
    }
    let file = Scratch::new();
    let mut archive = Archive::create(&file).unwrap();
    archive.put("log", &[row(1), row(2)]).unwrap();

    let misfits = [
        (json!(3.5), "/log"),
        (json!("text"), "/log"),
        (json!(null), "/log"),
        (json!([1, 2]), "/log"),
        (json!({"step": "three"}), "/log/step"),
        (json!({"step": 2.5}), "/log/step"),
        (json!({"step": -1}), "/log/step"),
        (json!({"losses": 0.5}), "/log/losses"),
        (json!({"losses": [0.1]}), "/log/losses"),
        (json!({"losses": [[0.5]]}), "/log/losses"),
        (json!({"losses": ["low"]}), "/log/losses/0"),
        (json!({"note": 7}), "/log/note"),
    ];
    for (misfit, path) in misfits {
        let error = archive.append("log", &misfit).unwrap_err();
        assert_eq!(
            (error.kind(), error.path()),
            (ErrorKind::Mismatch, path),
            "{misfit}"
        );
    }
    #[derive(Serialize)]
    struct Other {
        other: u8,
    }
    let error = archive.append("log", &Other { other: 1 }).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Mismatch, "/log"));
    let error = archive.append("log", &NewRow { step: 3 }).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Version);

    archive.extend("log", [row(0), row(9)]).unwrap();
    archive.close().unwrap();
    let log: Vec<Row> = Archive::open(&file).unwrap().get("log").unwrap();
    assert_eq!(log, [row(1), row(2), row(0), row(9)]);
}

#[track_caller]
fn assert_each_follows_each<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned>(
    rows: &[T],
) {
    let options = serde_hdf5::Options::new().sync(false);
    let options = options.layout("log", serde_hdf5::Layout::Groups);
    // Unit variants alone are saved as one dataset, so the last row, which may be one, starts none.
    for first in &rows[..rows.len() - 1] {
        let file = Scratch::new();
        let mut archive = options.create(&file).unwrap();
        archive.put("log", &vec![first]).unwrap();
        archive.extend("log", rows).unwrap();
        let expected = [std::slice::from_ref(first), rows].concat();
        assert_eq!(archive.get::<Vec<T>>("log").unwrap(), expected);
    }
}

#[test]
fn values_of_one_type_fit_however_each_is_stored() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Layer {
        Relu,
        Dense { weights: Vec<Vec<f32>> },
        Stack(Vec<Layer>),
        Named(u8, String),
    }
    let dense = |weights: &[&[f32]]| Layer::Dense {
        weights: weights.iter().map(|row| row.to_vec()).collect(),
    };
    assert_each_follows_each(&[
        dense(&[&[0.1], &[0.2]]),
        dense(&[&[0.1], &[]]),
        dense(&[]),
        Layer::Stack(vec![Layer::Relu]),
        Layer::Stack(vec![dense(&[&[0.5]]); 100]),
        Layer::Named(1, "one".into()),
        Layer::Relu,
    ]);

    let counts = |len: u32| BTreeMap::from_iter((0..len).map(|n| (n.to_string(), row(n % 3))));
    assert_each_follows_each(&[
        (counts(0), vec![]),
        (counts(2), vec![row(1)]),
        (counts(99), vec![row(2); 99]),
    ]);
}

#[test]
fn an_edit_refuses_an_empty_name() {
    let users = BTreeMap::from([("", vec![1]), ("ada", vec![2])]);
    let file = Scratch::saved(&BTreeMap::from([("users", users)]));
    let mut archive = Archive::edit(&file).unwrap();
    for path in ["users/", "/users/", "users//ada", "//users", "users/ada/"] {
        let refusals = [
            archive.remove(path),
            archive.put(path, &5),
            archive.append(path, &5),
            archive.truncate(path, 0),
        ];
        for refusal in refusals {
            assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Invalid, "{path}");
        }
    }
    archive.remove("/users/$=").unwrap();
    archive.close().unwrap();
    file.check("assert list(f['users']) == ['ada'] and list(f['users/ada']) == [2]");
}

#[test]
fn tagged_variants_options_and_json_fit_one_another() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind", content = "content")]
    enum Event {
        Losses(Vec<f32>),
        Note(String),
        Stop,
    }
    assert_each_follows_each(&[
        Event::Losses(vec![0.5]),
        Event::Note("a".into()),
        Event::Stop,
    ]);
    assert_each_follows_each(&[Some(row(1)), Some(row(2)), None]);
    assert_each_follows_each(&[0, 1].map(|n| BTreeMap::from([(n.to_string(), vec![n])])));
    assert_each_follows_each(&[
        json!({"loss": 0, "all": [1, 2]}),
        json!({"loss": 0.25, "all": [0.5]}),
        json!({"loss": -1, "all": []}),
    ]);
}
