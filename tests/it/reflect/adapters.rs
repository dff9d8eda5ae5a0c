//! What saves, loads, with its ties and its version: under `flatten`, in tagged enums, and behind
//! wrappers around the serializer.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Deserializer, ErrorKind, Matrix, Serializer, Shared, Value, hdf5};
use test_support::python::Scratch;

use super::{assert_says, convert};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tied<T: 'static> {
    embedding: Shared<T>,
    head: Shared<T>,
    other: Shared<T>,
}

impl<T: Clone> Tied<T> {
    fn new(content: T) -> Self {
        let embedding = Shared::new(content.clone());
        Self {
            head: embedding.clone(),
            embedding,
            other: Shared::new(content),
        }
    }

    #[track_caller]
    fn assert_is_tied(&self) {
        assert!(self.embedding.ptr_eq(&self.head));
        assert!(!self.embedding.ptr_eq(&self.other));
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat<T> {
    step: u32,
    #[serde(flatten)]
    rest: T,
}

fn flat<T>(rest: T) -> Flat<T> {
    Flat { step: 7, rest }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged<T> {
    Model(T),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "content")]
enum Adjacent<T> {
    Model(T),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<T> {
    Other { unrelated: bool },
    Model(T),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Newtype<T>(T);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Neighbours<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum External<T> {
    Model { model: T },
}

/// Loads a value from its file, from a `Value`, and from the file of that.
#[track_caller]
fn copies<T: Serialize + DeserializeOwned + PartialEq>(value: T) -> [T; 3] {
    let untyped: Value = convert(&value).unwrap();
    let copies: [T; 3] = [
        convert(&value).unwrap(),
        serde_hdf5::from_value(&untyped).unwrap(),
        convert(&untyped).unwrap(),
    ];
    assert!(copies.iter().all(|copy| *copy == value));
    copies
}

#[track_caller]
fn assert_stays_tied<T: Clone + PartialEq + Serialize + DeserializeOwned + 'static>(content: T) {
    let tied = || Tied::new(content.clone());
    for copy in copies(flat(tied())) {
        copy.rest.assert_is_tied();
    }
    for Tagged::Model(copy) in copies(Tagged::Model(tied())) {
        copy.assert_is_tied();
    }
    for Adjacent::Model(copy) in copies(Adjacent::Model(tied())) {
        copy.assert_is_tied();
    }
    for copy in copies(flat(External::Model { model: tied() })) {
        let External::Model { model } = copy.rest;
        model.assert_is_tied();
    }
    for copy in copies(Untagged::Model(flat(Tagged::Model(tied())))) {
        let Untagged::Model(Flat { rest, .. }) = copy else {
            panic!("it is the other variant")
        };
        let Tagged::Model(model) = rest;
        model.assert_is_tied();
    }
}

#[test]
fn ties_hold_wherever_serde_buffers() {
    assert_stays_tied(vec![0.5f32, 1.5]);
    assert_stays_tied(Matrix::new(1, 2, vec![1u8, 2]).unwrap());
    assert_stays_tied(3u8);
    assert_stays_tied(Newtype(None::<u8>));
    assert_stays_tied("text".to_owned());
    assert_stays_tied(Some(vec![(1u8, 2.0f64)]));
    assert_stays_tied(BTreeMap::from([("a".to_owned(), Shared::new(1u8))]));
}

#[test]
fn a_tie_holds_across_the_edge_of_a_buffer_and_across_rows() {
    let tied = Tied::new(vec![1.0f32]);
    let rows = Vec::from_iter((0..200).map(|_| flat(tied.clone())));
    let value = (tied.head.clone(), rows, tied.other.clone());
    for (before, rows, after) in copies(value) {
        rows[199].rest.assert_is_tied();
        assert!(before.ptr_eq(&rows[0].rest.head) && before.ptr_eq(&rows[199].rest.head));
        assert!(after.ptr_eq(&rows[100].rest.other));
    }
}

#[test]
fn a_buffered_type_without_holders_loads_a_tied_file() {
    type Plain = Flat<BTreeMap<String, Vec<f32>>>;
    let plain: Plain = convert(flat(Tied::new(vec![1.0f32]))).unwrap();
    assert_eq!(plain.rest["embedding"], [1.0]);
    assert_eq!(plain.rest["head"], [1.0]);
}

#[test]
fn no_data_is_dropped_where_serde_swallows_an_error() {
    #[derive(Serialize, Deserialize)]
    struct Extra<T> {
        extra: T,
    }
    type Plain = Option<Extra<Vec<u8>>>;
    let first = Tied::new(vec![1u8]);
    let extra = first.head.clone();
    let second = Extra { extra };
    let file = Scratch::saved(&Neighbours { first, second });

    let mixed: Neighbours<Tied<Vec<u8>>, Plain> = file.load();
    mixed.first.assert_is_tied();
    assert_eq!(mixed.second.unwrap().extra, [1]);

    let held = Deserializer::open(&file).unwrap();
    let error = Neighbours::<(), Plain>::deserialize(held).err().unwrap();
    assert_says(&error, "`Shared`");
}

#[test]
fn a_holder_without_a_place_of_its_own_fails_the_save_if_it_has_a_twin() {
    let content = Shared::new(BTreeMap::from([("a".to_owned(), 1u8)]));
    copies(flat(content.clone()));

    let error = serde_hdf5::to_vec(&(flat(content.clone()), content.clone())).unwrap_err();
    assert_says(&error, "would come untied");
    let error = serde_hdf5::to_vec(&(content.clone(), Tagged::Model(content))).unwrap_err();
    assert_says(&error, "would come untied");
}

#[test]
fn ties_hold_behind_serde_path_to_error() {
    let scratch = Scratch::new();
    let file = scratch.open_with_libhdf5(hdf5::OpenMode::Create);
    let mut serializer = Serializer::new(&file, "model").unwrap();
    serde_path_to_error::serialize(&flat(Tied::new(vec![1u8])), &mut serializer).unwrap();
    serializer.finish().unwrap();

    let deserializer = Deserializer::new(&file, "model").unwrap();
    let loaded: Flat<Tied<Vec<u8>>> = serde_path_to_error::deserialize(deserializer).unwrap();
    loaded.rest.assert_is_tied();
    drop(file);
    scratch.check("assert f['model/embedding'] == f['model/head'] != f['model/other']");
}

#[serde_hdf5::storage]
#[derive(Serialize, Deserialize)]
struct Decoder {
    tied: Tied<Vec<f32>>,
    #[hdf5(gzip = 4)]
    mask: Vec<u8>,
}

/// Defines a test for one of typetag's ways of tagging.
macro_rules! typetag_test {
    ($name:ident, $content:literal, $($tagging:tt)*) => {
        #[test]
        fn $name() {
            #[typetag::serde($($tagging)*)]
            trait Layer {
                fn tied(&self) -> &Tied<Vec<f32>>;
            }
            #[typetag::serde]
            impl Layer for Decoder {
                fn tied(&self) -> &Tied<Vec<f32>> {
                    &self.tied
                }
            }

            let tied = Tied::new(vec![1.0]);
            let outside = tied.head.clone();
            let mask = vec![0; 5000];
            let layer: Box<dyn Layer> = Box::new(Decoder { tied, mask });
            let file = Scratch::saved(&(layer, outside));
            file.check(concat!("assert f['0/", $content, "mask'].compression == 'gzip'"));

            let (layer, outside): (Box<dyn Layer>, Shared<Vec<f32>>) = file.load();
            layer.tied().assert_is_tied();
            assert!(outside.ptr_eq(&layer.tied().embedding));
        }
    };
}

typetag_test!(ties_and_hints_hold_behind_an_external_typetag, "Decoder/",);
typetag_test!(
    ties_and_hints_hold_behind_an_internal_typetag,
    "",
    tag = "type"
);
typetag_test!(
    ties_and_hints_hold_behind_an_adjacent_typetag,
    "value/",
    tag = "type",
    content = "value"
);

#[test]
fn other_formats_see_no_notes_while_a_save_runs() {
    struct AsJson(Tied<u8>);
    impl Serialize for AsJson {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let erased: &dyn erased_serde::Serialize = &self.0;
            let texts = [
                serde_json::to_string(&self.0),
                serde_json::to_string(erased),
            ];
            texts.map(Result::unwrap).serialize(serializer)
        }
    }
    let texts: [String; 2] = convert(AsJson(Tied::new(1))).unwrap();
    assert_eq!(texts, [r#"{"embedding":1,"head":1,"other":1}"#; 2]);
}

#[test]
fn a_name_that_a_flattened_field_repeats_fails_the_save() {
    let metrics = |name: &str| BTreeMap::from([(name.to_owned(), 0.5)]);
    let file = Scratch::saved(&flat(metrics("loss")));
    let many = Vec::from_iter((0..100).map(|n| flat(metrics(if n < 99 { "a" } else { "step" }))));
    let refusals = [
        (serde_hdf5::to_file(&file, &flat(metrics("step"))), "/step"),
        (serde_hdf5::to_file(&file, &flat(flat(()))), "/step"),
        (serde_hdf5::to_file(&file, &many), "/99/step"),
        (
            serde_hdf5::to_file(&file, &Tagged::Model(metrics("kind"))),
            "/kind",
        ),
    ];
    for (refusal, path) in refusals {
        let error = refusal.unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Invalid, path));
    }
    assert_eq!(
        file.load::<Flat<BTreeMap<String, f64>>>(),
        flat(metrics("loss"))
    );
}

#[derive(Serialize, Deserialize)]
struct InPercent {
    rate: f64,
}

#[serde_hdf5::storage(version = 2, from = InPercent)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rate {
    rate: f64,
}

impl From<InPercent> for Rate {
    fn from(old: InPercent) -> Self {
        Self {
            rate: old.rate / 100.0,
        }
    }
}

#[test]
fn a_version_holds_wherever_serde_buffers() {
    let rate = || Rate { rate: 0.5 };
    copies(flat(rate()));
    copies(Tagged::Model(rate()));
    copies(Untagged::Model(rate()));
    copies(flat(External::Model { model: rate() }));
    copies(Neighbours {
        first: flat(()),
        second: rate(),
    });
    let upgraded: Flat<Rate> = convert(flat(InPercent { rate: 50.0 })).unwrap();
    assert_eq!(upgraded.rest, rate());
}

#[test]
fn a_version_holds_behind_typetag() {
    #[typetag::serde(tag = "type")]
    trait Schedule: std::fmt::Debug {}
    #[typetag::serde]
    impl Schedule for Rate {}

    let loaded: Box<dyn Schedule> = convert(&Rate { rate: 0.5 } as &dyn Schedule).unwrap();
    assert_eq!(format!("{loaded:?}"), "Rate { rate: 0.5 }");
}

#[test]
fn an_old_flattened_value_does_not_take_its_neighbours_version() {
    #[derive(Serialize, Deserialize)]
    struct OldClip {
        clip: f64,
    }
    #[serde_hdf5::storage(version = 2, from = OldClip)]
    #[derive(Debug, Serialize, Deserialize)]
    struct Clip {
        clip: Option<f64>,
    }
    impl From<OldClip> for Clip {
        fn from(old: OldClip) -> Self {
            let clip = Some(old.clip);
            Self { clip }
        }
    }
    let (first, second) = (OldClip { clip: 0.1 }, Rate { rate: 0.5 });
    let error = convert::<Neighbours<Clip, Rate>>(Neighbours { first, second }).unwrap_err();
    assert_says(&error, "both its own fields and a version");
}

#[test]
fn a_flattened_version_that_a_neighbour_would_take_fails_the_save() {
    let first = Rate { rate: 0.5 };
    let second = BTreeMap::from([("loss".to_owned(), 1.0)]);
    let error = serde_hdf5::to_vec(&Neighbours { first, second }).unwrap_err();
    assert_says(&error, "a type with a version cannot be flattened beside");
}
