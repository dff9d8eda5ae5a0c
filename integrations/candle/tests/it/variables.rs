//! `VarMap` and `VarBuilder`.

use candle_core::Device::Cpu;
use candle_core::{DType, Tensor};
use candle_nn::{Linear, VarBuilder, VarMap};
use serde_hdf5::Archive;
use serde_hdf5_candle::{load_var_map, save_var_map, var_builder};
use test_support::allocator::peak_during;
use test_support::python::Scratch;

fn trainable() -> (VarMap, Linear) {
    let variables = VarMap::new();
    let builder = VarBuilder::from_varmap(&variables, DType::F32, &Cpu);
    let head = candle_nn::linear(3, 2, builder.pp("head")).unwrap();
    (variables, head)
}

fn bias(layer: &Linear) -> Vec<f32> {
    layer.bias().unwrap().to_vec1().unwrap()
}

fn builder(file: &Scratch) -> VarBuilder<'static> {
    var_builder(Archive::open(file).unwrap(), DType::F32, &Cpu)
}

#[test]
fn a_load_sets_the_variables_that_the_model_holds() {
    let (variables, saved) = trainable();
    let file = Scratch::new();
    save_var_map(&file, &variables).unwrap();
    file.check(
        "assert list(f) == ['head.bias', 'head.weight'] and f['head.weight'].shape == (2, 3)",
    );

    let (mut variables, loaded) = trainable();
    load_var_map(&file, &mut variables).unwrap();
    assert_eq!(bias(&loaded), bias(&saved));
    let rows = |layer: &Linear| layer.weight().to_vec2::<f32>().unwrap();
    assert_eq!(rows(&loaded), rows(&saved));

    let error = load_var_map(&file, &mut VarMap::new()).unwrap_err();
    assert!(error.to_string().contains("has no variables"), "{error}");
}

#[test]
fn a_load_that_does_not_fit_names_the_tensor_and_sets_nothing() {
    for (script, cause) in [
        ("pass", "cannot find tensor head.weight"),
        (
            "f['head.weight'] = np.ones((3, 2), 'f4')",
            "`head.weight`: expected the shape [2, 3], found [3, 2]",
        ),
        (
            "f['head.weight'] = np.ones((2, 3))",
            "`head.weight`: expected f32, found f64",
        ),
        (
            "f['head.weight'] = 'text'",
            "`head.weight`: it is not an array",
        ),
    ] {
        let file = Scratch::written(&format!("f['head.bias'] = np.ones(2, 'f4'); {script}"));
        let (mut variables, head) = trainable();
        let before = bias(&head);
        let error = load_var_map(&file, &mut variables).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("model.h5"),
            "{error}"
        );
        assert_eq!(bias(&head), before);
    }
}

#[test]
fn a_builder_finds_dotted_and_nested_names() {
    let file = Scratch::written("f['a.b.c'] = [1.0]; f['x/y.z/0'] = [2]; f['$=p%2Fq'] = [3]");
    let builder = builder(&file);
    for (name, expected) in [("a.b.c", 1.0), ("x.y.z.0", 2.0), ("p/q", 3.0)] {
        assert!(builder.contains_tensor(name));
        let tensor = builder.get(1, name).unwrap();
        assert_eq!(tensor.to_vec1::<f32>().unwrap(), [expected]);
    }
    for name in ["a.b", "x", "x/y.z/0", "a.b.c.1", "a.b.c.d", ""] {
        assert!(!builder.contains_tensor(name), "{name}");
    }
    let error = builder.pp("a.b").get(2, "c").unwrap_err().to_string();
    assert!(error.contains("`a.b.c`: expected the shape [2]"), "{error}");
}

#[test]
fn a_builder_reads_only_the_tensor_that_is_asked_for() {
    const TENSOR_BYTES: usize = 4 << 20;
    let file = Scratch::written("for name in 'abcd': f[name] = np.ones(1 << 20, 'f4')");
    let (peak, tensor) = peak_during(|| -> Tensor { builder(&file).get(1 << 20, "c").unwrap() });
    assert_eq!(tensor.elem_count(), 1 << 20);
    assert!(peak < TENSOR_BYTES * 5 / 4, "{peak}");
}
