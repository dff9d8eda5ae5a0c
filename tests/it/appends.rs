//! What an edit may add to a stored value, and what it refuses because the value would change.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Error, ErrorKind, Matrix, Options, Value};
use test_support::python::Scratch;

fn edit(file: &Scratch) -> Archive {
    Options::new().sync(false).edit(file).unwrap()
}

fn empty_file() -> Scratch {
    Scratch::saved(&BTreeMap::<String, ()>::new())
}

/// The error of appending `later` after `earlier`. The log must still be just the earlier row.
#[track_caller]
fn refusal<T>(earlier: T, later: impl Serialize) -> Error
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let file = empty_file();
    let mut archive = edit(&file);
    archive.append("log", &earlier).unwrap();
    let error = archive.append("log", &later).unwrap_err();
    assert_eq!(archive.get::<Vec<T>>("log").unwrap(), [earlier]);
    error
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct OldStep {
    loss: f32,
}

#[serde_hdf5::storage(version = 2, from = OldStep)]
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    loss: f32,
}

impl From<OldStep> for Step {
    fn from(old: OldStep) -> Self {
        Self {
            loss: old.loss * 100.0,
        }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Wrap<T> {
    inner: T,
}

#[test]
fn a_row_of_another_version_is_refused_wherever_the_type_stands() {
    let old = || OldStep { loss: 0.5 };
    let new = || Step { loss: 50.0 };
    let percent = || Value::Versioned {
        version: 2,
        value: Box::new(50f32.into()),
    };
    let errors = [
        refusal(new(), old()),
        refusal(old(), new()),
        refusal(Wrap { inner: new() }, Wrap { inner: old() }),
        refusal(vec![new()], vec![old()]),
        refusal((1, new()), (1, old())),
        refusal(percent(), 0.5f32),
        refusal(Wrap { inner: percent() }, Wrap { inner: 0.5f32 }),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Version, "{error}");
    }
}

#[test]
fn a_row_with_a_new_metric_is_taken() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct WithAccuracy {
        loss: f32,
        accuracy: Option<f32>,
    }
    let file = empty_file();
    let mut archive = edit(&file);
    let later = WithAccuracy {
        loss: 0.25,
        accuracy: Some(0.75),
    };
    archive.append("log", &OldStep { loss: 0.5 }).unwrap();
    archive.append("log", &later).unwrap();

    let earlier = WithAccuracy {
        loss: 0.5,
        accuracy: None,
    };
    assert_eq!(
        archive.get::<Vec<WithAccuracy>>("log").unwrap(),
        [earlier, later]
    );
}

#[test]
fn a_second_variant_is_not_put_into_an_enum() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Kernel {
        Rbf { width: f64 },
        Linear(f64),
    }
    for kernel in [Kernel::Rbf { width: 2.0 }, Kernel::Linear(3.0)] {
        let model = Wrap { inner: kernel };
        let file = Scratch::saved(&model);
        serde_hdf5::repack(&file, &file).unwrap();
        let mut archive = edit(&file);
        let errors = [
            archive.put("inner/Cubic", &1.0).unwrap_err(),
            archive.put("inner/Cubic/degree", &3).unwrap_err(),
            archive.append("inner/Cubic", &3).unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}");
        }
        assert_eq!(archive.get::<Wrap<Kernel>>("").unwrap(), model);
    }

    // The variant's own data can be replaced, also where the enum is the whole file.
    let file = Scratch::saved(&Kernel::Linear(3.0));
    let mut archive = edit(&file);
    archive.put("Linear", &4.0).unwrap();
    let error = archive.put("Rbf/width", &1.0).unwrap_err();
    assert!(error.message().contains("variant is `Linear`"), "{error}");
    assert_eq!(archive.get::<Kernel>("").unwrap(), Kernel::Linear(4.0));

    // A struct of one field looks the same to h5py, and takes more fields.
    let file = Scratch::saved(&BTreeMap::from([("Rbf", 2.0)]));
    edit(&file).put("Linear", &3.0).unwrap();
    assert_eq!(file.load::<BTreeMap<String, f64>>().len(), 2);
}

#[test]
fn an_empty_dataset_keeps_its_type_shape_and_attributes() {
    let file = Scratch::written(
        r#"
        f["points"] = np.zeros((0, 3), "f4")
        f["points"].attrs["unit"] = "mm"
        f["names"] = np.zeros(0, "S4")
        "#,
    );
    let mut archive = edit(&file);
    let errors = [
        archive.append("points", &[1i8, 2]).unwrap_err(),
        archive.append("points", &1.0f32).unwrap_err(),
        archive.append("points", "text").unwrap_err(),
        archive
            .append("points", &OldStep { loss: 0.5 })
            .unwrap_err(),
        archive.append("points", &[0.1f64; 3]).unwrap_err(),
        archive.append("names", &7).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}");
    }
    assert_eq!(archive.entry("points").unwrap().shape().unwrap(), [0, 3]);

    archive.append("points", &[1i8, 2, 3]).unwrap();
    archive.append("names", "a long name").unwrap();
    archive.close().unwrap();
    file.check(
        r#"
        assert sorted(f) == ["names", "points"]
        assert f["points"].dtype == "f4" and f["points"][:].tolist() == [[1, 2, 3]]
        assert dict(f["points"].attrs) == {"unit": "mm"}
        assert f["names"][0] == b"a long name"
        "#,
    );
}

#[test]
fn an_empty_sequence_of_unknown_type_takes_any_row() {
    let file = Scratch::saved(&(Vec::<OldStep>::new(), Matrix::<f32>::default()));
    let mut archive = edit(&file);
    archive.append("0", &OldStep { loss: 0.5 }).unwrap();
    archive.append("1", &[1.0f32, 2.0]).unwrap();

    let (steps, matrix): (Vec<OldStep>, Matrix<f32>) = archive.get("").unwrap();
    assert_eq!(steps, [OldStep { loss: 0.5 }]);
    assert_eq!(matrix, Matrix::new(1, 2, vec![1.0, 2.0]).unwrap());
}

#[track_caller]
fn assert_extends<T>(rows: Vec<T>)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let file = empty_file();
    let mut archive = edit(&file);
    archive.extend("together", &rows).unwrap();
    for row in &rows {
        archive.append("apart", row).unwrap();
    }
    assert_eq!(archive.get::<Vec<T>>("together").unwrap(), rows);
    assert_eq!(archive.get::<Vec<T>>("apart").unwrap(), rows);
}

#[test]
fn extend_takes_whatever_append_takes() {
    let metrics = |first: u32, count: u32| -> HashMap<String, u32> {
        (first..first + count)
            .map(|n| (format!("metric {n}"), n))
            .collect()
    };
    // Each map lists its keys in an order of its own.
    assert_extends((0..20).map(|_| metrics(0, 6)).collect());
    // Together these have more keys than one batch of records can have.
    assert_extends((0..3).map(|row| metrics(row * 100, 100)).collect());

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Count {
        Small(u8),
        Large(u64),
    }
    assert_extends(vec![
        Count::Large(1000),
        Count::Small(1),
        Count::Large(2000),
    ]);
}

#[test]
fn a_type_inside_itself_is_appended() {
    assert_extends(vec![
        Wrap {
            inner: Wrap { inner: 1u8 },
        },
        Wrap {
            inner: Wrap { inner: 2 },
        },
    ]);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Node {
        children: Vec<Node>,
    }
    let leaf = || Node {
        children: Vec::new(),
    };
    let parent = |children| Node { children };
    assert_extends(vec![
        leaf(),
        parent(vec![leaf(), parent(vec![leaf()])]),
        leaf(),
    ]);
}

#[test]
fn a_batch_that_fails_late_is_taken_back_whole() {
    let file = empty_file();
    let mut archive = edit(&file);
    archive.append("log", &(1u8, 1u8, "one")).unwrap();
    let rows = [(2, 2, "two"), (3, 300, "three")];
    let error = archive.extend("log", rows).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Range, "/log/1"));
    archive.close().unwrap();
    file.check(r#"assert f["log"].attrs["$rows"] == 1 and f["log/0"][:].tolist() == [1]"#);
}
