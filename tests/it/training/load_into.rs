//! Loading a file into a model that differs from it.

use std::collections::BTreeMap;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, LoadInto, LoadReport, Shared, load_into};

use crate::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Activation {
    Relu,
    Leaky { slope: f32 },
    Clipped { top: f32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
        let report = load_into(&file, &mut deeper).unwrap();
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
    let error = load_into(&file, &mut tuned).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    assert_eq!(error.path(), "/head/weights");
    assert_eq!(error.file(), Some(&*file.path));
    assert!(error.message().contains("[10, 2], found [1000, 2]"));
    assert_eq!(tuned, model(1, 10, 0.0));

    let skipping = LoadInto::new().skip_wrong_shapes(true);
    let report = skipping.load(&file, &mut tuned).unwrap();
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
    let error = load_into(&file, &mut value).unwrap_err();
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
    let report = renaming.load(&file, &mut value).unwrap();

    let first = |layer: &Layer| layer.weights[(0, 0)];
    let loaded = [&value.layers[0], &value.layers[1], &value.head].map(first);
    assert_eq!(loaded, [2.0, 0.1, 4.0]);
    let unused = ["/optimizer", "/module/header", "/module/head/weights"];
    assert_eq!(report.unused, unused);
    assert_eq!(report.missing.len(), 8);
}

#[test]
fn tied_weights_stay_tied_whichever_holder_the_file_has() {
    #[derive(Serialize, Deserialize)]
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
    #[derive(Serialize, Deserialize)]
    struct Old {
        percent: f32,
    }
    #[serde_hdf5::storage(version = 2, from = Old)]
    #[derive(Serialize, Deserialize)]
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
    load_into(&file, &mut value).unwrap();
    assert_eq!((value.0.share, value.1.share), (0.5, 0.25));
}

#[test]
fn a_rename_does_not_hide_another_version_or_variant() {
    #[serde_hdf5::storage(version = 2, from = Layer)]
    #[derive(Debug, Serialize, Deserialize)]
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
    idle.load(&old, &mut value).unwrap();
    assert_eq!(value.bias, None);

    let inside = LoadInto::new().rename("weights", "w");
    let error = inside.load(&old, &mut upgraded()).unwrap_err();
    assert!(error.message().contains("another version"), "{error}");

    let newer = Scratch::saved(&upgraded());
    let error = load_into(&newer, &mut layer(1, 0.0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Version);

    let mut clipped = layer(1, 0.0);
    clipped.activation = Activation::Clipped { top: 6.0 };
    inside.load(&old, &mut clipped).unwrap();
    assert_eq!(clipped.activation, Activation::Leaky { slope: 1.0 });
}

#[test]
fn an_empty_collection_takes_what_is_renamed_into_it() {
    let file = Scratch::written("f['old/a'] = [1]; f['new/b'] = [2]");
    let mut value = BTreeMap::from([("new".to_owned(), BTreeMap::<String, Vec<u8>>::new())]);
    let renaming = LoadInto::new().rename("old", "new");
    assert_reports(&renaming.load(&file, &mut value).unwrap(), [&[], &[], &[]]);
    assert_eq!(Vec::from_iter(value["new"].values()), [&[1], &[2]]);
}

#[test]
fn an_empty_list_in_the_file_takes_nothing_away() {
    let mut value = model(1, 2, 0.0);
    let report = load_into(Scratch::saved(&model(0, 2, 1.0)), &mut value).unwrap();
    assert_reports(&report, [&["/layers/0"], &[], &[]]);
    assert_eq!(value.layers, [layer(3, 0.0)]);
}

#[test]
fn entries_are_matched_by_keys_of_any_type() {
    let file = Scratch::saved(&BTreeMap::from([((1, 1), vec![7]), ((2, 0), vec![8])]));
    let mut value = BTreeMap::from([((0, 1), vec![0]), ((1, 1), vec![0])]);
    let report = load_into(&file, &mut value).unwrap();
    assert_reports(&report, [&["/0"], &["/1"], &[]]);
    assert_eq!(Vec::from_iter(value.into_values()), [[0], [7]]);

    let file = Scratch::saved(&BTreeMap::from([(true, vec![7, 7])]));
    let error = load_into(&file, &mut BTreeMap::from([(true, vec![0])])).unwrap_err();
    assert!(
        error.message().contains("expected the shape [1]"),
        "{error}"
    );
}

#[test]
fn another_variant_of_a_tagged_enum_replaces_the_values() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Optimizer {
        Sgd { rate: f32 },
        Adam { rate: f32, beta: f32 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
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
    let report = load_into(Scratch::saved(&saved), &mut value).unwrap();
    assert_reports(&report, [&[], &[], &[]]);
    assert_eq!(value, saved);
}
