//! `load_into` changes a value in place: what it keeps, and how much memory it takes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::Debug;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, LoadReport, Options, Reflect, Shared, load_into};
use test_support::allocator::peak_during;
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
struct Dense {
    weights: Array1<f32>,
    #[serde(skip)]
    device: u8,
}

/// A layer that is on a device, which a plain load would forget.
fn dense(weight: f32) -> Dense {
    Dense {
        weights: Array1::from_elem(2, weight),
        device: 7,
    }
}

/// Loads the file of `make(1.0)` into `make(0.0)`, which must then be equal to the former.
#[track_caller]
fn assert_becomes_saved<T>(make: impl Fn(f32) -> T)
where
    T: Reflect + Serialize + serde::de::DeserializeOwned + Debug + PartialEq + 'static,
{
    let mut value = make(0.0);
    let report = load_into(Scratch::saved(&make(1.0)), &mut value).unwrap();
    assert_eq!(report, LoadReport::default());
    assert_eq!(value, make(1.0));
}

#[test]
fn skipped_fields_survive_in_any_container() {
    type ByDepth = HashMap<u32, Dense>;

    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(transparent)]
    struct Parameter {
        value: f32,
        #[serde(skip)]
        gradient: f32,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Pair(Dense, #[serde(skip)] u8, Dense);

    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Model {
        groups: Vec<Dense>,
        columns: Vec<Dense>,
        optional: Option<Box<Dense>>,
        fixed: [Dense; 2],
        by_name: BTreeMap<String, Dense>,
        by_depth: ByDepth,
        ordered: indexmap::IndexMap<(u8, u8), VecDeque<Dense>>,
        mixed: (Array1<f32>, Dense),
        pair: Pair,
        numbers: Vec<Parameter>,
    }
    assert_becomes_saved(|weight| Model {
        groups: vec![dense(weight); 2],
        columns: vec![dense(weight); 100],
        optional: Some(Box::new(dense(weight))),
        fixed: [dense(weight), dense(weight)],
        by_name: [("a/b".into(), dense(weight))].into(),
        by_depth: (0..100).map(|depth| (depth, dense(weight))).collect(),
        ordered: [((1, 2), [dense(weight)].into())].into(),
        mixed: (dense(weight).weights, dense(weight)),
        pair: Pair(dense(weight), 7, dense(weight)),
        numbers: Vec::from_iter([weight; 3].map(|value| Parameter {
            value,
            gradient: 0.5,
        })),
    });
}

#[test]
fn skipped_fields_survive_in_the_same_variant_however_it_is_tagged() {
    macro_rules! check {
        ($($tagging:meta),*) => {{
            #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
            #[serde($($tagging),*)]
            enum Block {
                Plain(Dense),
                Scaled {
                    scale: f32,
                    #[serde(skip)]
                    calls: u32,
                },
            }
            assert_becomes_saved(|weight| {
                let scaled = Block::Scaled { scale: weight, calls: 3 };
                vec![Block::Plain(dense(weight)), scaled]
            });

            let mut block = Block::Plain(dense(0.0));
            let file = Scratch::saved(&Block::Scaled { scale: 2.0, calls: 3 });
            assert_eq!(load_into(&file, &mut block).unwrap(), LoadReport::default());
            assert_eq!(block, Block::Scaled { scale: 2.0, calls: 0 });
        }};
    }
    check!(rename_all = "snake_case");
    check!(tag = "kind");
    check!(tag = "kind", content = "settings");
    check!(untagged);
}

#[test]
fn skipped_fields_survive_under_versions_hints_and_flatten() {
    #[derive(Deserialize)]
    struct Old {}
    #[serde_hdf5::storage(version = 2, from = Old)]
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Versioned {
        layer: Dense,
    }
    impl From<Old> for Versioned {
        fn from(_: Old) -> Self {
            Self { layer: dense(-1.0) }
        }
    }
    #[serde_hdf5::storage]
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Model {
        /// It has a description.
        #[hdf5(gzip = 1)]
        hinted: Dense,
        versioned: Versioned,
        #[serde(flatten)]
        flattened: Dense,
        #[serde(flatten)]
        versioned_and_flattened: Versioned,
    }
    assert_becomes_saved(|weight| Model {
        hinted: dense(weight),
        versioned: Versioned {
            layer: dense(weight),
        },
        flattened: dense(weight),
        versioned_and_flattened: Versioned {
            layer: dense(weight),
        },
    });
}

#[test]
fn flattened_fields_share_out_the_members() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Clip {
        clip: f32,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(tag = "kind")]
    enum Rule {
        Sgd,
        Adam { beta: f32 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Foreign {
        decay: f32,
        warmup: u32,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Optimizer {
        #[serde(flatten)]
        clip: Option<Clip>,
        #[serde(flatten)]
        rule: Rule,
        #[serde(flatten)]
        foreign: Foreign,
        #[serde(flatten)]
        others: BTreeMap<String, f32>,
        rate: f32,
    }
    let optimizer = |rule, decay, others, rate| Optimizer {
        clip: None,
        rule,
        foreign: Foreign { decay, warmup: 5 },
        others,
        rate,
    };
    let file = Scratch::written("f.attrs.update(kind='Adam', beta=0.5, decay=2, rate=3, seed=4)");
    let mut value = optimizer(Rule::Sgd, 0.0, BTreeMap::new(), 0.0);
    let report = load_into(&file, &mut value).unwrap();
    let others = BTreeMap::from([("seed".to_owned(), 4.0)]);
    assert_eq!(value, optimizer(Rule::Adam { beta: 0.5 }, 2.0, others, 3.0));
    assert_eq!(report.missing, ["/warmup"]);
    assert_eq!(report.unused, [""; 0]);

    let file = Scratch::written("f.attrs.update(clip=1, noise=2)");
    let report = load_into(&file, &mut value).unwrap();
    assert_eq!(value.clip, Some(Clip { clip: 1.0 }));
    assert_eq!(report.unused, ["/noise"]);
}

#[test]
fn a_trait_object_is_entered_only_if_the_file_has_its_type() {
    macro_rules! check {
        ($($supertrait:ident)?) => {{
            #[serde_hdf5::object]
            trait Layer: Debug $(+ $supertrait)? {}

            #[derive(Debug, Serialize, Deserialize, Reflect)]
            struct First(Dense);
            #[serde_hdf5::object]
            impl Layer for First {}

            #[derive(Debug, Serialize, Deserialize, Reflect)]
            struct Second(Dense);
            #[serde_hdf5::object]
            impl Layer for Second {}

            #[derive(Debug, Serialize, Deserialize, Reflect)]
            struct Around(Box<dyn Layer>);
            #[serde_hdf5::object]
            impl Layer for Around {}

            let first = |layer| Box::new(First(layer)) as Box<dyn Layer>;
            let second = |layer| Box::new(Second(layer)) as Box<dyn Layer>;
            let around = |layer| Box::new(Around(Box::new(First(layer)))) as Box<dyn Layer>;
            let file = Scratch::saved(&[first, second, around].map(|make| make(dense(1.0))));
            let mut layers = [first, first, around].map(|make| make(dense(0.0)));
            assert_eq!(load_into(&file, &mut layers).unwrap(), LoadReport::default());

            let new = Dense { device: 0, ..dense(1.0) };
            let expected = [first(dense(1.0)), second(new), around(dense(1.0))];
            assert_eq!(format!("{layers:?}"), format!("{expected:?}"));
        }};
    }
    check!();
    check!(Reflect);
}

#[test]
fn aliases_and_fields_that_a_save_leaves_out_are_found() {
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(rename_all(deserialize = "UPPERCASE"))]
    struct Norm {
        #[serde(alias = "gamma")]
        weight: f32,
        #[serde(skip_serializing_if = "Option::is_none")]
        bias: Option<Vec<f32>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        mean: Option<f32>,
        #[serde(skip_serializing)]
        secret: u8,
        #[serde(skip_deserializing)]
        calls: u8,
    }
    let file = Scratch::written("f['BIAS'] = [2]; f.attrs.update(gamma=1, secret=3, calls=4)");
    let mut norm = Norm::default();
    let report = load_into(&file, &mut norm).unwrap();
    let expected = Norm {
        weight: 1.0,
        bias: Some(vec![2.0]),
        secret: 3,
        ..Norm::default()
    };
    assert_eq!(norm, expected);
    assert_eq!(report.missing, [""; 0]);
    assert_eq!(report.unused, ["/calls"]);
}

#[test]
fn a_field_loads_through_its_own_functions() {
    mod as_text {
        use serde::{Deserialize, Deserializer, Serializer};

        pub fn serialize<S: Serializer>(number: &f32, to: S) -> Result<S::Ok, S::Error> {
            to.collect_str(number)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f32, D::Error> {
            Ok(String::deserialize(from)?.parse().unwrap())
        }
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(from = "[f32; 1]", into = "[f32; 1]")]
    struct Converted {
        value: f32,
    }
    impl From<[f32; 1]> for Converted {
        fn from([value]: [f32; 1]) -> Self {
            Self { value }
        }
    }
    impl From<Converted> for [f32; 1] {
        fn from(converted: Converted) -> Self {
            [converted.value]
        }
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Model {
        #[serde(with = "as_text")]
        rate: f32,
        #[serde(with = "serde_bytes")]
        key: Vec<u8>,
        converted: Converted,
        #[cfg(feature = "nalgebra")]
        matrices: Vec<nalgebra::DMatrix<f32>>,
        #[cfg(feature = "nalgebra")]
        #[serde(with = "serde_hdf5::with::nalgebra")]
        fixed: nalgebra::Matrix2x3<f32>,
        settings: serde_json::Value,
    }
    assert_becomes_saved(|rate| Model {
        rate,
        key: vec![rate as u8; 2],
        converted: [rate].into(),
        #[cfg(feature = "nalgebra")]
        matrices: vec![nalgebra::DMatrix::from_fn(2, 3, |row, _| rate * row as f32)],
        #[cfg(feature = "nalgebra")]
        fixed: nalgebra::Matrix2x3::from_fn(|_, col| rate * col as f32),
        settings: serde_json::json!({"rate": rate, "steps": [1, "two"]}),
    });
}

#[derive(Debug, Serialize, Deserialize, Reflect)]
struct Tied {
    embedding: Shared<Array1<f32>>,
    blocks: Vec<Shared<Dense>>,
    output: Option<Shared<Array1<f32>>>,
    last: Vec<u8>,
}

fn tied(weight: f32) -> Tied {
    let embedding = Shared::new(dense(weight).weights);
    Tied {
        output: Some(embedding.clone()),
        embedding,
        blocks: vec![Shared::new(dense(weight)); 2],
        last: vec![weight as u8],
    }
}

#[test]
fn a_handle_outside_the_value_sees_the_new_weights() {
    let file = Scratch::saved(&tied(1.0));
    let mut model = tied(0.0);
    model.output = None;
    let embedding = model.embedding.clone();
    let block = model.blocks[1].clone();
    assert_eq!(load_into(&file, &mut model).unwrap(), LoadReport::default());

    assert_eq!(*embedding.read(), dense(1.0).weights);
    assert_eq!(*block.read(), dense(1.0));
    assert!(block.ptr_eq(&model.blocks[0]));
    assert!(embedding.ptr_eq(&model.output.unwrap()));
}

#[test]
fn a_late_error_leaves_shared_values_unchanged() {
    let mut saved = tied(1.0);
    saved.last.push(1);
    let mut model = tied(0.0);
    let error = load_into(Scratch::saved(&saved), &mut model).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Mismatch, "/last"));
    assert_eq!(format!("{model:?}"), format!("{:?}", tied(0.0)));
}

#[test]
fn a_write_to_a_shared_value_during_the_load_is_an_error() {
    thread_local!(static BLOCK: Shared<Dense> = Shared::new(dense(0.0)));

    fn meddle<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
        BLOCK.with(|block| block.write().device = 1);
        u8::deserialize(from)
    }
    #[derive(Serialize, Deserialize, Reflect)]
    struct Model(Shared<Dense>, #[serde(deserialize_with = "meddle")] u8);

    let file = Scratch::saved(&Model(Shared::new(dense(1.0)), 1));
    let mut model = Model(BLOCK.with(Shared::clone), 0);
    let error = load_into(&file, &mut model).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Invalid, "/0"));
    assert_eq!((model.0.read().weights[0], model.1), (0.0, 0));
}

#[test]
fn a_shared_value_that_cannot_be_reached_is_not_untied() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Hidden {
        weights: Shared<Vec<f32>>,
    }
    #[derive(Debug, Serialize, Deserialize, Reflect)]
    struct Model {
        hidden: Hidden,
    }
    let model = |weight| Model {
        hidden: Hidden {
            weights: Shared::new(vec![weight]),
        },
    };
    let error = load_into(Scratch::saved(&model(1.0)), &mut model(0.0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.path(), "/hidden");
    assert!(error.message().contains("derive `Reflect`"), "{error}");
}

#[test]
fn the_limits_count_for_the_whole_load() {
    let layers = || BTreeMap::from_iter((0..10).map(|n| (n.to_string(), vec![0u8; 1000])));
    let options = Options::new().max_bytes(5000);
    let error = options.load_into(Scratch::saved(&layers()), &mut layers());
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);
}

/// Asserts that loading takes no more than `bytes`, and a constant for the reader's pages.
#[track_caller]
fn assert_takes_at_most<T>(bytes: usize, file: &Scratch, value: &mut T)
where
    T: Reflect + Serialize + serde::de::DeserializeOwned + 'static,
{
    let (peak, report) = peak_during(|| load_into(file, value));
    assert_eq!(report.unwrap().unused, [""; 0]);
    assert!(peak <= bytes + (1 << 20), "{peak} bytes for {bytes}");
}

#[test]
fn arrays_take_one_more_copy_of_those_that_are_loaded() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Model {
        tensors: BTreeMap<String, Array2<f32>>,
    }
    const ARRAY_BYTES: usize = 2 << 20;
    let model = |count: usize, weight| {
        // Only serde's calls give the elements of an array that is not in row-major order.
        let transposed = || Array2::from_elem((1024, 512), weight).reversed_axes();
        let array = |n: usize| (n.to_string(), transposed());
        let tensors = (0..count).map(array).collect();
        Model { tensors }
    };
    for count in [1, 4] {
        let file = Scratch::saved(&model(count, 1.0));
        let mut value = model(4, 0.0);
        assert_takes_at_most(count * ARRAY_BYTES, &file, &mut value);
        assert_eq!(value.tensors["0"][(511, 1023)], 1.0);
    }
}

#[test]
fn a_foreign_type_keeps_the_large_parts_that_the_file_lacks() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Foreign {
        loaded: Array1<f32>,
        kept: Array1<f32>,
        log: Vec<std::ops::Range<u64>>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Model(Foreign);

    let large = |weight| Array1::from_elem(100_000, weight);
    let model = |loaded, others: f32| {
        Model(Foreign {
            loaded: large(loaded),
            kept: large(others),
            log: (0..50_000).map(|step| step..others as u64).collect(),
        })
    };
    let mut value = model(0.0, 2.0);
    let file = Scratch::saved(&BTreeMap::from([("loaded", large(1.0))]));
    let report = load_into(&file, &mut value).unwrap();
    assert_eq!(report.missing, ["/kept", "/log"]);
    assert!(value == model(1.0, 2.0));

    let report = load_into(Scratch::saved(&model(3.0, 4.0)), &mut value).unwrap();
    assert_eq!(report, LoadReport::default());
    assert!(value == model(3.0, 4.0));
}

#[test]
fn a_table_takes_one_more_copy() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Row {
        step: u64,
        loss: Option<f32>,
        position: [f64; 2],
    }
    const ROWS: usize = 100_000;
    let row = |step| Row {
        step,
        loss: Some(step as f32),
        position: [step as f64, 0.5],
    };
    let saved = Vec::from_iter((0..ROWS as u64).map(row));
    let mut rows = vec![row(0); ROWS];
    assert_takes_at_most(size_of_val(&*saved), &Scratch::saved(&saved), &mut rows);
    assert!(rows == saved);
}

#[test]
fn a_holder_that_is_filled_is_tied_to_one_that_comes_after_it() {
    #[derive(Serialize, Deserialize, Reflect)]
    struct Model {
        head: Option<Shared<Vec<f32>>>,
        embedding: Shared<Vec<f32>>,
    }
    let weights = Shared::new(vec![1.0]);
    let file = Scratch::saved(&Model {
        head: Some(weights.clone()),
        embedding: weights,
    });
    let outside = Shared::new(vec![0.0]);
    let mut model = Model {
        head: None,
        embedding: outside.clone(),
    };
    load_into(&file, &mut model).unwrap();
    assert!(Shared::ptr_eq(&model.head.unwrap(), &outside));
    assert_eq!(*outside.read(), [1.0]);
}

#[test]
fn a_deserialize_that_is_written_by_hand_is_called() {
    #[derive(Debug, PartialEq, Serialize, Reflect)]
    struct Norm {
        scale: f32,
        #[serde(skip)]
        inverse: f32,
    }
    impl<'de> Deserialize<'de> for Norm {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            #[derive(Deserialize)]
            struct Stored {
                scale: f32,
            }
            let Stored { scale } = Stored::deserialize(deserializer)?;
            Ok(Self {
                scale,
                inverse: 1.0 / scale,
            })
        }
    }
    assert_becomes_saved(|step| Norm {
        scale: 2.0 + 2.0 * step,
        inverse: 1.0 / (2.0 + 2.0 * step),
    });
}

#[test]
fn a_transparent_type_is_its_saved_field() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    #[serde(transparent)]
    struct Cached {
        #[serde(skip_serializing, default)]
        cache: u32,
        value: f32,
    }
    assert_becomes_saved(|value| Cached { cache: 7, value });
}
