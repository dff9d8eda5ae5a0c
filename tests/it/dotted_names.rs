//! Flat groups whose names, such as `layers.0.weight`, spell a nested value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, ErrorKind, Layout, LoadInto, Options, Reflect, Shared, Tensor};
use test_support::python::Scratch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
#[serde(deny_unknown_fields)]
struct Linear {
    weight: Vec<i64>,
    bias: Option<Vec<i64>>,
}

fn linear(weight: i64) -> Linear {
    Linear {
        weight: vec![weight],
        bias: None,
    }
}

/// A file with a dataset for each name, which holds the name's position.
fn flat(names: &[&str]) -> Scratch {
    Scratch::written(&format!(
        "for position, name in enumerate({names:?}): f[name] = [position]"
    ))
}

#[test]
fn they_load_into_structs_sequences_and_maps() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Block {
        #[serde(rename = "self.query")]
        query: Linear,
        output: Option<Linear>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Model {
        blocks: Vec<Block>,
        sequential: BTreeMap<usize, Linear>,
        pair: [Linear; 2],
        #[serde(rename = "blocks.norm")]
        norm: Vec<i64>,
    }

    let file = flat(&[
        "blocks.1.self.query.weight",
        "blocks.0.self.query.weight",
        "blocks.0.output.weight",
        "sequential.0.weight",
        "sequential.2.weight",
        "pair.0.weight",
        "pair.1.weight",
        "blocks.norm",
        "unknown.weight",
    ]);
    let block = |query, output: Option<i64>| Block {
        query: linear(query),
        output: output.map(linear),
    };
    let expected = Model {
        blocks: vec![block(1, Some(2)), block(0, None)],
        sequential: BTreeMap::from([(0, linear(3)), (2, linear(4))]),
        pair: [linear(5), linear(6)],
        norm: vec![7],
    };
    assert_eq!(file.load::<Model>(), expected);
    assert_eq!(file.load::<BTreeMap<String, Tensor>>().len(), 9);
}

#[test]
fn layers_are_in_the_order_of_their_numbers() {
    let names = Vec::from_iter((0..12).map(|number| format!("{number}.weight")));
    let file = flat(&Vec::from_iter(names.iter().map(String::as_str)));
    assert_eq!(
        file.load::<Vec<Linear>>(),
        Vec::from_iter((0..12).map(linear))
    );
}

#[test]
fn a_tensor_may_be_the_prefix_of_another() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Quantized {
        weight: [u8; 1],
        #[serde(rename = "weight.scale")]
        scale: f32,
    }
    #[derive(Deserialize)]
    struct Model<T> {
        head: T,
    }

    let file = flat(&["head.weight", "head.weight.scale"]);
    let expected = Quantized {
        weight: [0],
        scale: 1.0,
    };
    assert_eq!(file.load::<Model<Quantized>>().head, expected);
    let by_name = file.load::<Model<BTreeMap<String, Tensor>>>().head;
    assert_eq!(Vec::from_iter(by_name.keys()), ["weight", "weight.scale"]);
}

#[test]
fn an_error_names_the_place_in_the_value() {
    #[derive(Deserialize)]
    struct Model {
        #[serde(rename = "layers")]
        _layers: Vec<Linear>,
    }

    let error = flat(&["layers.0.weight", "layers.1.bias"]).error::<Model>();
    assert_eq!(error.path(), "/layers/1");
    assert!(error.message().starts_with("missing field `weight`"));

    let error = flat(&["layers.0.weight", "layers.2.weight"]).error::<Model>();
    assert_eq!(error.path(), "/layers");
    assert!(error.message().contains("`1` is missing"), "{error}");
}

#[test]
fn load_into_takes_them_and_renames_by_their_prefixes() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Reflect)]
    struct Model {
        layers: Vec<Linear>,
        pooler: Option<Linear>,
        head: Linear,
    }

    let file = flat(&[
        "bert.layers.0.weight",
        "bert.layers.1.weight",
        "bert.pooler.weight",
        "cls.weight",
    ]);
    let mut model = Model {
        layers: vec![linear(-1); 2],
        pooler: Some(linear(-1)),
        head: linear(-1),
    };
    let loader = LoadInto::new().rename("bert", "");
    let report = loader.load(&file, &mut model).unwrap();
    let expected = Model {
        layers: vec![linear(0), linear(1)],
        pooler: Some(linear(2)),
        head: linear(-1),
    };
    assert_eq!(model, expected);
    assert_eq!(report.unused, ["/cls.weight"]);
    assert!(report.missing.contains(&"/head".to_owned()));
}

#[test]
fn dotted_columns_and_scalars_load_into_nested_structs() {
    #[derive(Serialize)]
    struct Flat {
        #[serde(rename = "petal.width")]
        width: u8,
        #[serde(rename = "place.room.x")]
        x: u8,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Room {
        x: u8,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Place {
        room: Room,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Nested {
        #[serde(rename = "petal.width")]
        width: u8,
        place: Option<Place>,
    }

    let flat = |x| Flat { width: 9, x };
    let nested = |x| Nested {
        width: 9,
        place: Some(Place { room: Room { x } }),
    };
    assert_eq!(Scratch::saved(&flat(1)).load::<Nested>(), nested(1));
    for layout in [Layout::Columns, Layout::Compound] {
        let options = Options::new().layout("", layout);
        let table = Scratch::saved_with(&options, &vec![flat(1), flat(2)]);
        assert_eq!(table.load::<Vec<Nested>>(), [nested(1), nested(2)]);
    }
}

#[test]
fn a_part_of_a_model_loads_as_tensors_under_their_whole_names() {
    #[derive(Deserialize)]
    struct StateDict {
        #[serde(rename = "$members")]
        tensors: BTreeMap<String, Tensor>,
    }
    #[derive(Deserialize)]
    struct Model {
        encoder: StateDict,
    }

    let file = flat(&["encoder.0.weight", "encoder.norm.bias", "head.weight"]);
    let tensors = file.load::<Model>().encoder.tensors;
    assert_eq!(Vec::from_iter(tensors.keys()), ["0.weight", "norm.bias"]);
}

#[test]
fn a_path_finds_a_dotted_prefix() {
    let file = flat(&[
        "model/encoder.layer.0.weight",
        "model/encoder.layer.0.bias",
        "model/encoder.layer.1.weight",
        "model/encoder.layer.10x.weight",
        "model/head",
        "model/head.scale",
    ]);
    let archive = Archive::open(&file).unwrap();
    let first = Linear {
        weight: vec![0],
        bias: Some(vec![1]),
    };
    assert_eq!(
        archive.get::<Linear>("model/encoder.layer.0").unwrap(),
        first
    );
    assert_eq!(
        archive.get::<Linear>("model/encoder/layer/1").unwrap(),
        linear(2)
    );
    assert_eq!(
        archive
            .get::<[i64; 1]>("model/encoder/layer.0/bias")
            .unwrap(),
        [1]
    );
    assert_eq!(archive.get::<[i64; 1]>("model/head").unwrap(), [4]);

    let layers = archive.entry("model/encoder.layer").unwrap();
    assert_eq!(
        (layers.path(), layers.len()),
        ("/model/encoder.layer", Some(4))
    );
    let tensors: BTreeMap<String, Tensor> = layers.get().unwrap();
    let names = ["0.bias", "0.weight", "1.weight", "10x.weight"];
    assert_eq!(Vec::from_iter(tensors.keys()), names);

    let error = archive.entry("model/encoder.layer.10").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(error.path(), "/model/encoder.layer.10");
}

#[test]
fn an_edit_takes_a_dotted_prefix_for_a_name_of_its_own() {
    let file = Scratch::saved(&BTreeMap::from([("head.weight", [1]), ("head.bias", [2])]));
    let mut archive = Archive::edit(&file).unwrap();
    assert_eq!(
        archive.remove("head").unwrap_err().kind(),
        ErrorKind::NotFound
    );
    archive.put("head", &[3, 4]).unwrap();
    archive.close().unwrap();
    file.check("assert sorted(f) == ['head', 'head.bias', 'head.weight']");
}

#[test]
fn a_long_state_dict_is_a_group_of_its_tensors() {
    fn check<T: Serialize>(tensor: impl Fn(usize) -> T) {
        let named = (0..200).map(|layer| (format!("layer.{layer}.weight"), tensor(layer)));
        let file = Scratch::saved(&BTreeMap::from([("model", BTreeMap::from_iter(named))]));
        file.check(
            r#"
            assert len(f["model"]) == 200
            assert f["model/layer.7.weight"][()].flat[0] == 7
            "#,
        );
        let archive = Archive::open(&file).unwrap();
        let layer: BTreeMap<String, Tensor> = archive.get("model/layer.7").unwrap();
        assert_eq!(layer["weight"].as_slice::<f32>().unwrap()[0], 7.0);
    }
    let vector = |layer: usize| ndarray::Array1::from_elem(3, layer as f32);
    check(vector);
    check(|layer| ndarray::Array1::from_elem(2000, layer as f32));
    check(|layer| Some(Shared::new(vector(layer))));
    #[cfg(feature = "nalgebra")]
    check(|layer| nalgebra::DVector::from_element(3, layer as f32));

    // Each of these has two holders.
    let tensor = |layer: usize| Shared::new(Tensor::from(vec![layer as f32]));
    let tied = Vec::from_iter((0..100).map(tensor));
    check(|layer| tied[layer % 100].clone());
}

#[test]
fn an_edit_through_a_dotted_prefix_is_refused() {
    let file = Scratch::written("f['layers.0.weight'] = [1.0]");
    let mut archive = serde_hdf5::Archive::edit(&file).unwrap();
    let error = archive.put("layers.0/weight", &[2.0]).unwrap_err();
    assert!(
        error.message().contains("a member `layers.0.weight`"),
        "{error}"
    );
    assert_eq!(archive.get::<Vec<f64>>("layers.0/weight").unwrap(), [1.0]);
}
