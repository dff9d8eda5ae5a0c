//! Listing, getting and setting parameters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Reflect, Shared, Value};
use test_support::python::Scratch;

use super::{Dense, Gaussian, Kernel, Linear, Schedule, assert_says, svm};

#[test]
fn parameters_are_listed_as_saved() {
    let parameters = svm().parameters();
    let paths: Vec<_> = parameters
        .iter()
        .map(|parameter| &*parameter.path)
        .collect();
    let expected = "softMargin kernel kernel/width others others/0/width others/1/width tied left right raw schedule schedule/Decay/rate weights";
    assert_eq!(paths.join(" "), expected);
    assert_eq!(parameters[1].type_name, "Box<dyn Kernel>");
    assert_eq!(parameters[2].type_name, "f64");
    assert_eq!(parameters[2].description, "How far it reaches.");

    let file = Scratch::saved(&svm());
    let archive = serde_hdf5::Archive::open(&file).unwrap();
    for path in paths {
        svm().parameter(path).unwrap();
        assert_eq!(archive.entry(path).unwrap().path(), format!("/{path}"));
    }
}

#[test]
fn parameters_are_set_by_path_or_not_at_all() {
    let mut svm = svm();
    let before = format!("{svm:?}");
    let refusals = [
        ("kernel/wide", 1.0.into()),
        ("kernel/width", "x".into()),
        ("softMargin", 1e300.into()),
        ("others/2/width", 1.0.into()),
        ("left/data", 1.0.into()),
        ("nothing", Value::None),
    ];
    for (path, value) in refusals {
        let error = svm.set_parameter(path, value).unwrap_err();
        assert!(path.starts_with(&error.path()[1..]), "{error}");
    }
    assert_eq!(format!("{svm:?}"), before);

    let changes = [
        ("kernel/width", 4.into()),
        ("others/0/width", 6.0.into()),
        ("left", vec![7f32, 8.0].into()),
        ("raw", vec![2u8].into()),
        ("weights", vec![5].into()),
        ("schedule", "Constant".into()),
    ];
    for (path, value) in changes {
        svm.set_parameter(path, value).unwrap();
    }
    assert_eq!(
        format!("{:?}", svm.kernel),
        "Gaussian { sigma: 4.0, cache: 9 }"
    );
    assert_eq!(svm.parameter("others/1/width").unwrap(), Value::F64(6.0));
    assert_eq!(svm.right.read().to_vec(), [7.0, 8.0]);
    assert_eq!(svm.raw, [2]);
    assert_eq!(svm.dense.weights, [5]);

    svm.set_parameter(
        "kernel",
        serde_hdf5::to_value(&Linear as &dyn Kernel).unwrap(),
    )
    .unwrap();
    assert_eq!(
        format!("{:?} {:?}", svm.kernel, svm.schedule),
        "Linear Constant"
    );
}

/// A type that does not derive `Reflect`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Opaque {
    rate: f32,
}

#[test]
fn a_path_into_what_is_not_there_now_says_so() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Model {
        kernel: Option<Gaussian>,
        boxed: Option<Box<dyn Kernel>>,
        opaque: Option<Opaque>,
        shared: Option<Shared<Opaque>>,
        inside_shared: Shared<Option<Opaque>>,
        #[serde(deserialize_with = "Option::deserialize")]
        custom: Option<Gaussian>,
        layers: Vec<Gaussian>,
        opaque_layers: Vec<Opaque>,
        numbers: Vec<f32>,
        heads: BTreeMap<String, Gaussian>,
        opaque_heads: BTreeMap<String, Opaque>,
        schedule: Schedule,
    }
    let mut model = Model {
        kernel: None,
        boxed: None,
        opaque: None,
        shared: None,
        inside_shared: Shared::new(None),
        custom: None,
        layers: Vec::new(),
        opaque_layers: Vec::new(),
        numbers: vec![1.0, 2.0],
        heads: BTreeMap::new(),
        opaque_heads: BTreeMap::new(),
        schedule: Schedule::Constant,
    };
    for (path, reason) in [
        ("kernel/width", "is `None`"),
        ("boxed/width", "is `None`"),
        ("opaque/rate", "is `None`"),
        ("shared/rate", "is `None`"),
        ("inside_shared/rate", "is `None`"),
        ("custom/width", "is `None`"),
        ("layers/0/width", "the sequence is empty"),
        ("opaque_layers/0/rate", "the sequence is empty"),
        ("numbers/2", "the last element is 1"),
        ("heads/a/width", "the map is empty"),
        ("opaque_heads/a/rate", "the map is empty"),
        ("schedule/Decay/rate", "holds the variant `Constant`"),
    ] {
        let errors = [
            model.parameter(path).unwrap_err(),
            model.set_parameter(path, 1.0.into()).unwrap_err(),
            model.set_parameter_from_str(path, "1").unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
            assert_says(&error, reason);
            assert!(!error.message().contains("derive"), "{error}");
        }
    }

    model.opaque = Some(Opaque::default());
    let error = model.set_parameter("opaque/rate", 1.0.into()).unwrap_err();
    assert_says(&error, "does not derive `Reflect`");

    model.custom = Some(Gaussian {
        sigma: 1.0,
        cache: 0,
    });
    let error = model.set_parameter("custom/width", 1.0.into()).unwrap_err();
    assert_says(
        &error,
        "a `deserialize_with` function is set only as a whole",
    );

    model.boxed = Some(Box::new(Dense { weights: vec![1u8] }));
    let error = model
        .set_parameter("boxed/weights", vec![2u8].into())
        .unwrap_err();
    assert_says(&error, "is not registered");
}

#[test]
fn paths_reach_the_elements_of_tuples_and_arrays() {
    type Betas = (f32, f32);

    #[derive(Serialize, Deserialize, Reflect)]
    struct Model {
        betas: (f32, f32),
        strides: [[u8; 2]; 2],
        aliased: Option<Betas>,
        milestones: Vec<(u32, [f64; 1])>,
        mixed: (Opaque, Gaussian),
        tied: [Shared<Opaque>; 2],
    }
    let tied = Shared::new(Opaque::default());
    let mut model = Model {
        betas: (0.9, 0.999),
        strides: [[1, 1], [1, 1]],
        aliased: Some((0.0, 0.0)),
        milestones: vec![(10, [0.1])],
        mixed: (
            Opaque::default(),
            Gaussian {
                sigma: 1.0,
                cache: 0,
            },
        ),
        tied: [tied.clone(), tied],
    };
    let paths: Vec<_> = model
        .parameters()
        .into_iter()
        .map(|found| found.path)
        .collect();
    assert_eq!(
        paths.join(" "),
        "betas strides aliased milestones mixed mixed/1/width tied"
    );

    let opaque = serde_hdf5::to_value(&Opaque { rate: 2.0 }).unwrap();
    for (path, value) in [
        ("betas/0", Value::F32(0.5)),
        ("strides/1/0", Value::U8(2)),
        ("aliased/1", Value::F32(0.25)),
        ("milestones/0/1/0", Value::F64(0.01)),
        ("mixed/0", opaque.clone()),
        ("mixed/1/width", Value::F64(3.0)),
        ("tied/0", opaque),
    ] {
        model.set_parameter(path, value.clone()).unwrap();
        assert_eq!(model.parameter(path).unwrap(), value, "{path}");
    }
    assert_eq!(model.betas, (0.5, 0.999));
    assert_eq!(model.strides, [[1, 1], [2, 1]]);
    assert_eq!(model.aliased, Some((0.0, 0.25)));
    assert_eq!(model.milestones, [(10, [0.01])]);
    assert_eq!(model.tied[1].read().rate, 2.0);

    for path in ["betas/2", "betas/00", "strides/2", "aliased/x"] {
        let error = model.set_parameter(path, 1.into()).unwrap_err();
        assert_eq!(
            (error.kind(), &error.path()[1..]),
            (ErrorKind::NotFound, path)
        );
    }
    model
        .set_parameter("betas", vec![0.1f32, 0.2].into())
        .unwrap();
    assert_eq!(model.betas, (0.1, 0.2));
}

#[test]
fn a_flattened_field_answers_only_for_its_own_names() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Inner {
        opaque: Opaque,
    }
    #[derive(Serialize, Deserialize, Reflect)]
    struct Outer {
        #[serde(flatten)]
        first: Inner,
        #[serde(flatten)]
        second: Dense<u8>,
    }
    let mut outer = Outer {
        first: Inner {
            opaque: Opaque::default(),
        },
        second: Dense { weights: vec![1] },
    };
    outer.set_parameter("weights", vec![7].into()).unwrap();
    assert_eq!(outer.second.weights, [7]);

    let empty = Value::Struct(Default::default());
    assert_says(
        &outer.set_parameter("opaque", empty).unwrap_err(),
        "missing field `rate`",
    );
    assert_says(
        &outer.parameter("other").unwrap_err(),
        "/other: there is no such parameter",
    );
}

#[test]
fn a_path_enters_a_generic_field_whose_type_is_bound() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Bound<T: Reflect> {
        weights: Vec<T>,
    }
    let mut bound = Bound { weights: vec![1u8] };
    bound.set_parameter("weights/0", 2.into()).unwrap();
    assert_eq!(bound.weights, [2]);

    let mut unbound = Dense { weights: vec![1u8] };
    let error = unbound.set_parameter("weights/0", 2.into()).unwrap_err();
    assert_says(&error, "needs the bound `T: Reflect`");
}

#[test]
fn nested_sequences_set_an_ndarray_field() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Layer {
        weights: ndarray::Array2<f32>,
    }
    let mut layer = Layer {
        weights: ndarray::Array2::zeros((1, 1)),
    };
    let expected = ndarray::arr2(&[[1.0, 2.0], [3.0, 4.0]]);

    let as_arrays = Value::Sequence(vec![vec![1f32, 2.0].into(), vec![3f32, 4.0].into()]);
    let from_json: Value = serde_json::from_str("[[1, 2.0], [3, 4]]").unwrap();
    let saved = serde_hdf5::to_value(&vec![vec![1.0, 2.0], vec![3.0, 4.0]]).unwrap();
    for rows in [as_arrays, from_json, saved] {
        layer.weights.fill(0.0);
        layer.set_parameter("weights", rows).unwrap();
        assert_eq!(layer.weights, expected);
    }

    let ragged: Value = serde_json::from_str("[[1], [3, 4]]").unwrap();
    let error = layer.set_parameter("weights", ragged).unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Mismatch, "/weights")
    );
    assert_eq!(layer.weights, expected);
}

#[test]
fn the_derive_works_on_a_type_that_a_macro_declares() {
    macro_rules! declare {
        ($name:ident, $($field_type:tt)*) => {
            #[derive(Default, Serialize, Deserialize, Reflect)]
            struct $name {
                betas: $($field_type)*,
            }
        };
    }
    declare!(Adam, (f32, f32));

    let mut adam = Adam::default();
    adam.set_parameter("betas/1", 0.5.into()).unwrap();
    assert_eq!(adam.betas, (0.0, 0.5));
}
