//! Loading a file into a model that differs from it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use ndarray::Array2;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, LoadInto, LoadReport, Reflect, Shared, load_into};
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
enum Activation {
    Relu,
    Leaky { slope: f32 },
    Clipped { top: f32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
struct Layer {
    weights: Array2<f32>,
    bias: Option<Vec<f32>>,
    activation: Activation,
}

fn layer(rows: usize, fill: f32) -> Layer {
    Layer {
        weights: Array2::from_elem((rows, 2), fill),
        bias: Some(vec![fill; rows]),
        activation: Activation::Leaky { slope: fill },
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
struct Model {
    layers: Vec<Layer>,
    head: Layer,
    losses: Vec<f32>,
    by_class: BTreeMap<u32, f64>,
}

fn model(layers: usize, classes: usize, fill: f32) -> Model {
    Model {
        layers: vec![layer(3, fill); layers],
        head: layer(classes, fill),
        losses: Vec::new(),
        by_class: BTreeMap::from([(7, fill.into())]),
    }
}

/// It does not ask for `T: Reflect`, and so treats any value as it would another crate's.
#[derive(Serialize, Deserialize, Reflect)]
struct Foreign<T>(T);

/// Loads into the value, and checks that the same comes of it if its parts cannot be reached.
#[track_caller]
fn load<T>(loader: &LoadInto, file: &Scratch, value: &mut T) -> serde_hdf5::Result<LoadReport>
where
    T: Reflect + Serialize + DeserializeOwned + Clone + Debug + PartialEq + 'static,
{
    let mut foreign = Foreign(value.clone());
    let rebuilt = loader.load(file, &mut foreign);
    let in_place = loader.load(file, value);
    assert_eq!(format!("{rebuilt:?}"), format!("{in_place:?}"));
    assert_eq!(foreign.0, *value);
    in_place
}

#[track_caller]
fn assert_reports(report: &LoadReport, [missing, unused, skipped]: [&[&str]; 3]) {
    assert_eq!(report.missing, missing);
    assert_eq!(report.unused, unused);
    assert_eq!(report.skipped, skipped);
}

#[test]
fn the_file_replaces_what_it_has_and_the_rest_stays() {
    // The layers are groups in the first file, and columns in the second.
    for saved_layers in [2, 70] {
        let mut saved = model(saved_layers, 5, 1.0);
        saved.layers[0].activation = Activation::Relu;
        saved.layers[1].activation = Activation::Clipped { top: 6.0 };
        saved.head.bias = None;
        saved.losses = vec![0.9, 0.4];
        saved.by_class.insert(8, 1.0);
        let file = Scratch::saved(&saved);

        let mut deeper = model(saved_layers + 1, 5, 0.0);
        let report = load(&LoadInto::new(), &file, &mut deeper).unwrap();
        let new_layer = format!("/layers/{saved_layers}");
        assert_reports(&report, [&[&new_layer], &["/by_class/8"], &[]]);
        saved.layers.push(layer(3, 0.0));
        saved.by_class.remove(&8);
        assert_eq!(deeper, saved);
    }
}

#[test]
fn a_wrong_shape_is_an_error_unless_it_is_to_be_skipped() {
    let file = Scratch::saved(&model(2, 1000, 1.0));
    let mut tuned = model(1, 10, 0.0);
    let error = load(&LoadInto::new(), &file, &mut tuned).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    assert_eq!(error.path(), "/head/weights");
    assert_eq!(error.file(), Some(&*file.path));
    assert!(error.message().contains("[10, 2], found [1000, 2]"));
    assert_eq!(tuned, model(1, 10, 0.0));

    let skipping = LoadInto::new().skip_wrong_shapes(true);
    let report = load(&skipping, &file, &mut tuned).unwrap();
    let skipped = ["/head/weights", "/head/bias"];
    assert_reports(&report, [&[], &["/layers/1"], &skipped]);
    assert_eq!(tuned.layers, [layer(3, 1.0)]);
    assert_eq!(tuned.head.weights, layer(10, 0.0).weights);
}

#[test]
fn a_wrong_type_leaves_the_value_unchanged() {
    let file = Scratch::written(
        r#"
        f["layers/0/weights"] = np.ones((3, 2))
        f["head/bias"] = ["a", "b"]
        "#,
    );
    let mut value = model(1, 2, 0.0);
    let error = load(&LoadInto::new(), &file, &mut value).unwrap_err();
    assert!(error.path().starts_with("/head/bias"), "{error}");
    assert_eq!(error.file(), Some(&*file.path));
    assert_eq!(value, model(1, 2, 0.0));
}

#[test]
fn paths_are_renamed_by_prefix() {
    let file = Scratch::written(
        r#"
        f["module/blocks/0/weights"] = np.full((3, 2), 0.1)
        f["module/blocks/1/weights"] = np.full((3, 2), 2)
        f["module/head/weights"] = np.full((5, 2), 3)
        f["module/header"] = [1]
        f["ema/weights"] = np.full((5, 2), 4)
        f["optimizer/moments"] = [0.5]
        "#,
    );
    let mut value = model(2, 5, 0.0);
    let renaming = LoadInto::new()
        .rename("module", "")
        .rename("module/blocks/0", "layers/1")
        .rename("module/blocks/1", "layers/0")
        .rename("ema", "head");
    let report = load(&renaming, &file, &mut value).unwrap();

    let first = |layer: &Layer| layer.weights[(0, 0)];
    let loaded = [&value.layers[0], &value.layers[1], &value.head].map(first);
    assert_eq!(loaded, [2.0, 0.1, 4.0]);
    let unused = ["/optimizer", "/module/header", "/module/head/weights"];
    assert_eq!(report.unused, unused);
    assert_eq!(report.missing.len(), 8);
}

#[test]
fn tied_weights_stay_tied_whichever_holder_the_file_has() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Tied {
        embedding: Shared<Vec<f32>>,
        output: Shared<Vec<f32>>,
    }
    for name in ["embedding", "output"] {
        let file = Scratch::saved(&BTreeMap::from([(name, [1.0f32, 2.0])]));
        let embedding = Shared::new(vec![0.0; 2]);
        let mut tied = Tied {
            output: embedding.clone(),
            embedding,
        };
        let report = load_into(&file, &mut tied).unwrap();
        assert_reports(&report, [&[], &[], &[]]);
        assert_eq!(*tied.embedding.read(), [1.0, 2.0]);
        assert!(Shared::ptr_eq(&tied.embedding, &tied.output));
    }
}

#[test]
fn an_old_version_is_upgraded() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Old {
        percent: f32,
    }
    #[serde_hdf5::storage(version = 2, from = Old)]
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct New {
        share: f32,
    }
    impl From<Old> for New {
        fn from(old: Old) -> Self {
            let share = old.percent / 100.0;
            Self { share }
        }
    }
    let file = Scratch::saved(&(Old { percent: 50.0 }, New { share: 0.25 }));
    let mut value = (New { share: 0.0 }, New { share: 0.0 });
    load(&LoadInto::new(), &file, &mut value).unwrap();
    assert_eq!((value.0.share, value.1.share), (0.5, 0.25));
}

#[test]
fn a_rename_does_not_hide_another_version_or_variant() {
    #[serde_hdf5::storage(version = 2, from = Layer)]
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Upgraded {
        bias: Option<Vec<f32>>,
    }
    impl From<Layer> for Upgraded {
        fn from(_: Layer) -> Self {
            Self { bias: None }
        }
    }
    let upgraded = || Upgraded {
        bias: Some(vec![0.0]),
    };
    let old = Scratch::saved(&layer(1, 1.0));
    let mut value = upgraded();
    let idle = LoadInto::new().rename("x", "y");
    load(&idle, &old, &mut value).unwrap();
    assert_eq!(value.bias, None);

    let inside = LoadInto::new().rename("weights", "w");
    let error = load(&inside, &old, &mut upgraded()).unwrap_err();
    assert!(error.message().contains("another version"), "{error}");

    let newer = Scratch::saved(&upgraded());
    let error = load(&LoadInto::new(), &newer, &mut layer(1, 0.0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Version);

    let mut clipped = layer(1, 0.0);
    clipped.activation = Activation::Clipped { top: 6.0 };
    load(&inside, &old, &mut clipped).unwrap();
    assert_eq!(clipped.activation, Activation::Leaky { slope: 1.0 });
}

#[test]
fn an_empty_collection_takes_what_is_renamed_into_it() {
    let file = Scratch::written("f['old/a'] = [1]; f['new/b'] = [2]");
    let mut value = BTreeMap::from([("new".to_owned(), BTreeMap::<String, Vec<u8>>::new())]);
    let renaming = LoadInto::new().rename("old", "new");
    assert_reports(
        &load(&renaming, &file, &mut value).unwrap(),
        [&[], &[], &[]],
    );
    assert_eq!(Vec::from_iter(value["new"].values()), [&[1], &[2]]);
}

#[test]
fn an_empty_list_in_the_file_takes_nothing_away() {
    let mut value = model(1, 2, 0.0);
    let report = load(
        &LoadInto::new(),
        &Scratch::saved(&model(0, 2, 1.0)),
        &mut value,
    )
    .unwrap();
    assert_reports(&report, [&["/layers/0"], &[], &[]]);
    assert_eq!(value.layers, [layer(3, 0.0)]);
}

#[test]
fn entries_are_matched_by_keys_of_any_type() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Keyed<K: Ord>(BTreeMap<K, Vec<i32>>);

    let file = Scratch::saved(&BTreeMap::from([((1, 1), vec![7]), ((2, 0), vec![8])]));
    let mut value = Keyed(BTreeMap::from([((0, 1), vec![0]), ((1, 1), vec![0])]));
    let report = load(&LoadInto::new(), &file, &mut value).unwrap();
    assert_reports(&report, [&["/0"], &["/1"], &[]]);
    assert_eq!(Vec::from_iter(value.0.into_values()), [[0], [7]]);

    let file = Scratch::saved(&BTreeMap::from([(true, vec![7, 7])]));
    let mut value = Keyed(BTreeMap::from([(true, vec![0])]));
    let error = load(&LoadInto::new(), &file, &mut value).unwrap_err();
    assert!(
        error.message().contains("expected the shape [1]"),
        "{error}"
    );
}

#[test]
fn another_variant_of_a_tagged_enum_replaces_the_values() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(tag = "kind")]
    enum Optimizer {
        Sgd { rate: f32 },
        Adam { rate: f32, beta: f32 },
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(tag = "kind", content = "settings")]
    enum Schedule {
        Flat { rate: f32 },
        Decay { rate: f32, steps: u32 },
    }
    let saved = (
        Optimizer::Adam {
            rate: 0.1,
            beta: 0.9,
        },
        Schedule::Decay {
            rate: 0.2,
            steps: 5,
        },
    );
    let mut value = (Optimizer::Sgd { rate: 0.0 }, Schedule::Flat { rate: 0.0 });
    let report = load(&LoadInto::new(), &Scratch::saved(&saved), &mut value).unwrap();
    assert_reports(&report, [&[], &[], &[]]);
    assert_eq!(value, saved);
}

#[test]
fn a_file_that_matches_nothing_is_an_error() {
    let file = Scratch::saved(&BTreeMap::from([("module", model(1, 2, 1.0))]));
    let mut value = model(1, 2, 0.0);
    let error = load(&LoadInto::new(), &file, &mut value).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(error.file(), Some(&*file.path));
    assert_eq!(error.remedy(), Some("LoadInto::rename"));
    let lists = "wants /layers, /head, /losses and 1 more, and the file has /module;";
    assert!(error.message().contains(lists), "{error}");

    // A group of the right name holds nothing by itself.
    let file = Scratch::written("f['head/kernel'] = [1.0]");
    let error = load(&LoadInto::new(), &file, &mut value).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(value, model(1, 2, 0.0));
}

#[test]
fn a_table_keeps_the_columns_and_rows_that_the_file_lacks() {
    #[derive(Serialize)]
    struct Saved {
        step: u32,
        tags: Vec<String>,
        seconds: f32,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Row {
        step: u64,
        tags: Vec<String>,
        note: Option<String>,
    }
    let tags = |step: u32| vec![step.to_string(); step as usize % 3];
    let saved = |step| Saved {
        step,
        tags: tags(step),
        seconds: 0.5,
    };
    let row = |number: u32, step: u32| Row {
        step: step.into(),
        tags: tags(step),
        note: Some(format!("row {number}")),
    };
    let file = Scratch::saved(&Vec::from_iter((0..100).map(saved)));
    let mut rows = Vec::from_iter((0..101).map(|number| row(number, 0)));
    let report = load(&LoadInto::new(), &file, &mut rows).unwrap();

    let mut expected = Vec::from_iter((0..100).map(|number| row(number, number)));
    expected.push(row(100, 0));
    assert_eq!(rows, expected);
    assert_eq!(report.missing[99..], ["/99/note", "/100"]);
    assert_eq!(report.unused[99..], ["/99/seconds"]);
}

#[test]
fn a_tree_that_is_stored_as_columns_is_merged_node_by_node() {
    #[derive(Serialize)]
    struct Saved {
        split: u32,
        children: Vec<Saved>,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Tree {
        split: u32,
        visits: Option<u32>,
        children: Vec<Tree>,
    }
    fn saved(depth: u32) -> Saved {
        let children = (0..depth).map(saved).collect();
        let split = depth + 1;
        Saved { split, children }
    }
    fn unvisited(depth: u32) -> Tree {
        Tree {
            split: depth + 1,
            visits: None,
            children: (0..depth).map(unvisited).collect(),
        }
    }
    let file = Scratch::saved(&saved(8));
    file.check("assert f.attrs['$kind'] == 'tree'");

    let stump = |visits| Tree {
        split: 0,
        visits: Some(visits),
        children: Vec::new(),
    };
    let mut tree = stump(100);
    tree.children = (0..8).map(stump).collect();
    load(&LoadInto::new(), &file, &mut tree).unwrap();

    let mut expected = unvisited(8);
    expected.visits = Some(100);
    for (child, visits) in expected.children.iter_mut().zip(0..) {
        child.visits = Some(visits);
    }
    assert_eq!(tree, expected);
}

#[test]
fn arrays_of_any_type_are_held_to_their_shapes() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Arrays {
        rows: Vec<Vec<f32>>,
        ragged: Vec<Vec<u8>>,
        names: Vec<String>,
        pairs: Vec<(f32, f32)>,
        queue: std::collections::VecDeque<i8>,
        matrix: serde_hdf5::Matrix<f32>,
        tensor: serde_hdf5::Tensor,
        bytes: serde_bytes::ByteBuf,
    }
    let arrays = |len: usize, fill: u8| Arrays {
        rows: vec![vec![fill.into(); len]; 2],
        ragged: vec![vec![fill], vec![fill; len]],
        names: vec![fill.to_string(); len],
        pairs: vec![(fill.into(), 0.5); len],
        queue: vec![fill as i8; len].into(),
        matrix: serde_hdf5::Matrix::new(len, 1, vec![fill.into(); len]).unwrap(),
        tensor: vec![fill; len].into(),
        bytes: vec![fill; len].into(),
    };
    let file = Scratch::saved(&arrays(3, 1));
    let mut same = arrays(3, 0);
    let report = load(&LoadInto::new(), &file, &mut same).unwrap();
    assert_reports(&report, [&[], &[], &[]]);
    assert_eq!(same, arrays(3, 1));

    let mut longer = arrays(4, 0);
    let skipping = LoadInto::new().skip_wrong_shapes(true);
    let report = load(&skipping, &file, &mut longer).unwrap();
    let skipped = "/rows /ragged/1 /names /pairs /queue /matrix /tensor";
    assert_eq!(report.skipped.join(" "), skipped);
    let mut expected = arrays(4, 0);
    expected.ragged[0][0] = 1;
    expected.bytes = vec![1; 3].into();
    assert_eq!(longer, expected);
}

#[test]
fn a_long_map_is_matched_in_little_more_memory_than_it_has() {
    let counts = |words: std::ops::Range<u32>, count: u64| {
        BTreeMap::from_iter(words.map(|word| (format!("word {word}"), count + u64::from(word))))
    };
    let file = Scratch::saved(&counts(1..50_001, 7));
    let mut vocabulary = counts(0..50_000, 0);
    let load = || serde_hdf5::load_into(&file, &mut vocabulary).unwrap();
    let (peak, report) = test_support::allocator::peak_during(load);
    assert!(peak < 50_000 * 120, "{peak}");
    assert_eq!(report.missing, ["/word 0"]);
    assert_eq!(report.unused, ["/word 50000"]);
    assert_eq!(vocabulary.remove("word 0"), Some(0));
    assert_eq!(vocabulary, counts(1..50_000, 7));
}
