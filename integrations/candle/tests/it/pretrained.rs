//! A real model from Hugging Face.

use candle_core::Device::Cpu;
use candle_core::{DType, Tensor};
use serde::Deserialize;
use serde_hdf5::{Archive, Options, safetensors};
use serde_hdf5_candle::var_builder;
use test_support::python::{self, Scratch};

#[derive(Deserialize)]
struct Bert {
    encoder: Encoder,
}

#[derive(Deserialize)]
struct Encoder {
    layer: Vec<Layer>,
}

#[derive(Deserialize)]
struct Layer {
    #[serde(rename = "attention.self.query")]
    query: Dense,
}

#[derive(Deserialize)]
struct Dense {
    #[serde(with = "serde_hdf5_candle")]
    weight: Tensor,
}

#[track_caller]
fn assert_same(ours: &Tensor, theirs: &Tensor, name: &str) {
    assert_eq!((ours.dtype(), ours.dims()), (theirs.dtype(), theirs.dims()));
    let bits = |tensor: &Tensor| -> Vec<u64> {
        let flat = tensor.flatten_all().unwrap().to_dtype(DType::F64).unwrap();
        let numbers = flat.to_vec1::<f64>().unwrap();
        numbers.into_iter().map(f64::to_bits).collect()
    };
    assert!(bits(ours) == bits(theirs), "{name}");
}

#[test]
#[ignore = "it downloads a model"]
fn all_minilm_has_the_same_tensors_as_in_its_safetensors_file() {
    let file = Scratch::new();
    let original = python::run(
        &file.path,
        r#"
        from huggingface_hub import hf_hub_download
        print(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), end="")
        "#,
    );
    safetensors::import(&original, &file, &Options::new()).unwrap();
    let expected = candle_core::safetensors::load(&original, &Cpu).unwrap();

    let archive = Archive::open(&file).unwrap();
    assert_eq!(archive.members("").unwrap().len(), expected.len());
    let builder = var_builder(archive, DType::F32, &Cpu);
    for (name, theirs) in &expected {
        let ours = builder.get_unchecked_dtype(name, theirs.dtype()).unwrap();
        assert_same(&ours, theirs, name);
    }

    let layers = file.load::<Bert>().encoder.layer;
    assert_eq!(layers.len(), 6);
    for (number, layer) in layers.iter().enumerate() {
        let name = format!("encoder.layer.{number}.attention.self.query.weight");
        assert_same(&layer.query.weight, &expected[&name], &name);
    }
}
