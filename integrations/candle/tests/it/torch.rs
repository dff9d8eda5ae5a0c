//! A file that the Python package has saved from PyTorch.

use candle_core::Device::Cpu;
use candle_core::{DType, Module, Tensor};
use serde_hdf5::Archive;
use serde_hdf5_candle::var_builder;
use test_support::python::{self, Scratch};

#[test]
#[ignore = "scripts/integrations installs the Python package that it needs"]
fn a_layer_from_a_training_state_computes_what_it_did_in_pytorch() {
    let file = Scratch::new();
    let script = r#"
        import serde_hdf5, torch
        model = torch.nn.Sequential(torch.nn.Linear(3, 2)).bfloat16()
        expected = torch.ones(1, 3) @ model[0].weight.float().T + model[0].bias.float()
        serde_hdf5.save(path, {"model": model.state_dict(), "expected": expected[0]})
    "#;
    python::run(&file.path, script);

    let archive = Archive::open(&file).unwrap();
    let expected: Vec<f32> = archive.get("expected").unwrap();
    let builder = var_builder(archive, DType::F32, &Cpu).pp("model");
    let layer = candle_nn::linear(3, 2, builder.pp("0")).unwrap();
    let input = Tensor::ones((1, 3), DType::F32, &Cpu).unwrap();
    let output = layer.forward(&input).unwrap().to_vec2::<f32>().unwrap();
    for (found, expected) in output[0].iter().zip(expected) {
        assert!((found - expected).abs() < 1e-6, "{found} and {expected}");
    }
}
