//! Cutting a sequence back, and appending to one that was saved whole.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Compression, ErrorKind, Layout, Matrix, Options, Shared};
use test_support::python::Scratch;

use super::history::{Variant, record};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Train,
    Test,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    step: u64,
    loss: Option<f32>,
    never: Option<u8>,
    phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

fn flat(step: u32) -> Flat {
    Flat {
        step: step.into(),
        loss: step.is_multiple_of(2).then_some(0.5),
        never: None,
        phase: [Phase::Train, Phase::Test][step as usize % 2].clone(),
        note: (step % 5 == 2).then(|| format!("note {step}")),
    }
}

#[serde_hdf5::storage(version = 1)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nested {
    same_length: Vec<f32>,
    fixed: [u8; 3],
    pair: (u32, String),
    inner: Vec<Flat>,
    matrix: Matrix<i16>,
    metrics: BTreeMap<String, f64>,
    optional_items: Vec<Option<u8>>,
}

fn nested(step: u32) -> Nested {
    Nested {
        same_length: vec![step as f32; if step < 100 { 2 } else { 3 }],
        fixed: [step as u8; 3],
        pair: (step, step.to_string()),
        inner: (0..step % 3).map(flat).collect(),
        matrix: Matrix::new(2, 2, vec![step as i16; 4]).unwrap(),
        metrics: BTreeMap::from([("auc".into(), 0.5), ("f1".into(), step.into())]),
        optional_items: vec![(!step.is_multiple_of(4)).then_some(1); step as usize % 3],
    }
}

/// Saves rows whole or appends them, in a member or as the whole file, and then grows and cuts them.
#[track_caller]
fn assert_grows_and_shrinks<T>(row: fn(u32) -> T)
where
    T: Debug + PartialEq + Serialize + DeserializeOwned,
{
    for (len, path, is_cut_first) in [
        (3, "log", false),
        (100, "log", false),
        (100, "log", true),
        (3, "", true),
        (100, "", false),
        (100, "", true),
    ] {
        let mut rows: Vec<T> = (0..len).map(row).collect();
        let file = match path {
            "" => Scratch::saved(&rows),
            _ => Scratch::saved(&BTreeMap::from([(path, &rows)])),
        };
        let mut archive = Options::new().sync(false).edit(&file).unwrap();
        let first_len = rows.len() - usize::from(is_cut_first);
        for (kept, added) in [(first_len, 200..205), (first_len + 2, 300..301), (0, 7..9)] {
            archive.truncate(path, kept).unwrap();
            rows.truncate(kept);
            assert_eq!(archive.get::<Vec<T>>(path).unwrap(), rows);
            for step in added {
                archive.append(path, &row(step)).unwrap();
                rows.push(row(step));
            }
            assert_eq!(archive.get::<Vec<T>>(path).unwrap(), rows);
        }
        archive.close().unwrap();
        let loaded: Vec<T> = Archive::open(&file).unwrap().get(path).unwrap();
        assert_eq!(loaded, rows);
    }
}

#[test]
fn saved_numbers_and_arrays_grow_and_shrink() {
    assert_grows_and_shrinks(|step| step as f32);
    assert_grows_and_shrinks(|step| vec![[step as u16; 2]; 3]);
    assert_grows_and_shrinks(|step| Matrix::new(1, 2, vec![step; 2]).unwrap());
    assert_grows_and_shrinks(|step| vec![step; step as usize % 4]);
}

#[test]
fn saved_text_grows_and_shrinks() {
    assert_grows_and_shrinks(|step| "word".repeat(step as usize % 7));
    assert_grows_and_shrinks(|step| flat(step).phase);
}

#[test]
fn saved_records_grow_and_shrink() {
    assert_grows_and_shrinks(flat);
    assert_grows_and_shrinks(record);
    assert_grows_and_shrinks(nested);
    assert_grows_and_shrinks(|step| (step, step.to_string()));
}

#[test]
fn a_saved_sequence_keeps_its_place_type_compression_and_attributes() {
    #[derive(Serialize)]
    struct Run {
        losses: Vec<f32>,
        log: Vec<Flat>,
        small: [u8; 2],
        last: Vec<u8>,
    }
    let run = Run {
        losses: vec![0.5; 5000],
        log: (0..3).map(flat).collect(),
        small: [1, 2],
        last: vec![1],
    };
    let options = Options::new().compression(Compression::Gzip(3));
    let file = Scratch::saved_with(&options.layout("small", Layout::Attribute), &run);
    file.edit("f['losses'].attrs['unit'] = 'nats'");

    let mut archive = Archive::edit(&file).unwrap();
    archive.append("losses", &0.25f64).unwrap();
    archive.append("log", &flat(3)).unwrap();
    archive.append("small", &3).unwrap();
    let members = archive.members("").unwrap();
    let names: Vec<_> = members.iter().map(|member| member.name()).collect();
    assert_eq!(names, ["losses", "log", "small", "last"]);
    drop(archive);
    file.check(
        r#"
        losses = f["losses"]
        assert (losses.dtype, len(losses), losses[-1]) == ("f4", 5001, 0.25)
        assert (losses.compression_opts, losses.attrs["unit"]) == (3, "nats")
        assert list(f["log/step"]) == [0, 1, 2, 3] and f["log"].attrs["$rows"] == 4
        assert list(f["small"]) == [1, 2, 3] and f["small"].dtype == "u1"
        "#,
    );
}

#[test]
fn a_row_that_does_not_fit_a_saved_sequence_leaves_the_bytes_as_they_were() {
    let file = Scratch::saved(&BTreeMap::from([("log", vec![flat(0), flat(1)])]));
    let before = std::fs::read(&file).unwrap();
    let mut archive = Archive::edit(&file).unwrap();
    let error = archive.append("log", &1.5).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Mismatch, "/log"));
    archive.close().unwrap();
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn truncate_says_what_it_cannot_do() {
    let file = Variant::OldH5py.empty_file();
    file.edit(
        r#"
        f["fixed"] = [1, 2, 3]
        f.create_dataset("growing", data=[1, 2, 3], maxshape=(None,), compression=4)
        f.attrs["rate"] = 0.5
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    for (path, rows, kind) in [
        ("growing", 4, ErrorKind::Range),
        ("fixed", 1, ErrorKind::Unsupported),
        ("rate", 0, ErrorKind::Mismatch),
        ("missing", 0, ErrorKind::NotFound),
    ] {
        let error = archive.truncate(path, rows).unwrap_err();
        assert_eq!((error.kind(), error.path()), (kind, &*format!("/{path}")));
    }
    archive.truncate("growing", 1).unwrap();
    archive.close().unwrap();
    file.check("assert list(f['growing']) == [1] and list(f['fixed']) == [1, 2, 3]");
}

#[test]
fn an_empty_list_in_the_first_new_row_does_not_decide_the_type_of_its_items() {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Frame {
        boxes: Vec<[f32; 4]>,
        labels: Vec<(String, f32)>,
    }
    for different_lengths in [1, 3] {
        let frame = |number: usize| Frame {
            boxes: vec![[number as f32; 4]; 1 + number % different_lengths],
            labels: vec![("cat".into(), 0.5); 1 + number % different_lengths],
        };
        let mut frames = Vec::from_iter((0..65).map(frame));
        let file = Scratch::saved(&BTreeMap::from([("frames", &frames)]));
        let mut archive = Archive::edit(&file).unwrap();
        for row in [Frame::default(), frame(7), frame(8)] {
            archive.append("frames", &row).unwrap();
            frames.push(row);
        }
        assert_eq!(archive.get::<Vec<Frame>>("frames").unwrap(), frames);
    }
}

#[test]
fn rows_that_hold_shared_values_stay_tied_when_they_are_cut() {
    let (kept, dropped) = (Shared::new(vec![1.0]), Shared::new(vec![2.0]));
    let rows = [vec![(1, kept.clone()); 33], vec![(2, dropped); 33]].concat();
    let file = Scratch::saved(&(kept, rows));
    Archive::edit(&file).unwrap().truncate("1", 2).unwrap();

    type Weights = Shared<Vec<f64>>;
    let (outside, rows): (Weights, Vec<(i32, Weights)>) = file.load();
    assert_eq!(rows.len(), 2);
    assert!(rows.iter().all(|(_, held)| Shared::ptr_eq(held, &outside)));
    file.check("assert [list(v) for v in f['1/$refs.1'].values()] == [[1.0]]");
}
