//! Tensors as fields of derived types.

use std::collections::HashMap;

use candle_core::Device::Cpu;
use candle_core::{CpuStorage, DType, Storage, Tensor};
use serde::{Deserialize, Serialize};
use serde_hdf5_candle::Tensors;
use test_support::allocator::peak_during;
use test_support::python::Scratch;

#[derive(Serialize, Deserialize)]
struct Model<T: Tensors> {
    #[serde(with = "serde_hdf5_candle")]
    w: T,
}

fn round_trip<T: Tensors>(w: T) -> (Scratch, T) {
    let file = Scratch::saved(&Model { w });
    let loaded: Model<T> = file.load();
    (file, loaded.w)
}

fn counting() -> Tensor {
    Tensor::new(&[[0u8, 1, 2], [3, 4, 5]], &Cpu).unwrap()
}

fn numbers(tensor: &Tensor) -> Vec<f64> {
    let flat = tensor.to_dtype(DType::F64).unwrap().flatten_all().unwrap();
    flat.to_vec1().unwrap()
}

#[test]
fn every_type_of_number_comes_back() {
    for (dtype, read_in_numpy) in [
        (DType::U8, "view('u1')"),
        (DType::U32, "view('u4')"),
        (DType::I16, "view('i2')"),
        (DType::I32, "view('i4')"),
        (DType::I64, "view('i8')"),
        (DType::F16, "view('f2')"),
        (DType::BF16, "astype('f4')"),
        (DType::F32, "view('f4')"),
        (DType::F64, "view('f8')"),
        (DType::F8E4M3, "view(ml_dtypes.float8_e4m3fn)"),
    ] {
        let (file, loaded) = round_trip(counting().to_dtype(dtype).unwrap());
        assert_eq!((loaded.dtype(), loaded.dims()), (dtype, &[2, 3][..]));
        let as_f32 = loaded.to_dtype(DType::F32).unwrap();
        assert_eq!(numbers(&as_f32), numbers(&counting()));
        file.check(&format!(
            "import ml_dtypes; assert f['w'][:].{read_in_numpy}.tolist() == [[0, 1, 2], [3, 4, 5]]"
        ));
    }
}

#[test]
fn types_that_candle_only_stores_come_back() {
    let bytes = [1, 128, 255];
    for (dtype, shape) in [
        (DType::F8E8M0, [3, 1]),
        (DType::F6E2M3, [2, 2]),
        (DType::F6E3M2, [1, 4]),
        (DType::F4, [2, 3]),
    ] {
        let saved = Tensor::from_raw_buffer(&bytes, dtype, &shape, &Cpu).unwrap();
        let (file, loaded) = round_trip(saved);
        file.check("assert list(f['w'][:].tobytes()) == [1, 128, 255]");
        assert_eq!((loaded.dtype(), loaded.dims()), (dtype, &shape[..]));
        let (storage, _) = loaded.storage_and_layout();
        let Storage::Cpu(
            CpuStorage::F8E8M0(stored)
            | CpuStorage::F6E2M3(stored)
            | CpuStorage::F6E3M2(stored)
            | CpuStorage::F4(stored),
        ) = &*storage
        else {
            panic!("{dtype:?} has another storage");
        };
        assert_eq!(stored[..], bytes);
    }
}

#[test]
fn a_view_saves_its_own_elements() {
    let whole = counting();
    for view in [
        whole.t().unwrap(),
        whole.get(1).unwrap(),
        whole.narrow(1, 1, 2).unwrap(),
        whole.narrow(0, 2, 0).unwrap(),
        whole.get(1).unwrap().get(2).unwrap(),
        whole.broadcast_left(2).unwrap(),
    ] {
        let (_, loaded) = round_trip(view.clone());
        assert_eq!(loaded.dims(), view.dims());
        assert_eq!(numbers(&loaded), numbers(&view));
    }
}

#[test]
fn collections_nest() {
    let layers = vec![None, Some(counting())];
    let (file, loaded) = round_trip(HashMap::from([("a.b".to_owned(), layers)]));
    file.check("assert f['w/a.b/1'].shape == (2, 3)");
    assert!(loaded["a.b"][0].is_none());
    assert_eq!(
        numbers(loaded["a.b"][1].as_ref().unwrap()),
        numbers(&counting())
    );

    // So many small tensors are stored as columns.
    let (_, loaded) = round_trip(vec![counting(); 100]);
    assert_eq!(numbers(&loaded[99]), numbers(&counting()));
}

#[test]
fn a_type_that_candle_lacks_is_widened_or_refused() {
    for (array, dtype, expected) in [
        ("[True]", DType::U8, 1.0),
        ("np.array([-7], 'i1')", DType::I16, -7.0),
        ("np.array([65535], 'u2')", DType::U32, 65535.0),
        ("np.uint64(9)", DType::I64, 9.0),
    ] {
        let loaded: Model<Tensor> = Scratch::written(&format!("f['w'] = {array}")).load();
        assert_eq!(
            (loaded.w.dtype(), numbers(&loaded.w)),
            (dtype, vec![expected])
        );
    }
    for array in ["[1j]", "np.array([2**63], 'u8')", "'text'"] {
        let file = Scratch::written(&format!("f['w/head'] = {array}"));
        let error = file.error::<Model<HashMap<String, Tensor>>>();
        assert_eq!(error.path(), "/w/head", "{error}");
    }
}

#[test]
fn tensors_on_the_cpu_are_not_copied() {
    const TENSOR_BYTES: usize = 4 << 20;
    let tensor = |_| Tensor::ones(1 << 20, DType::F32, &Cpu).unwrap();
    let model = Model {
        w: Vec::from_iter((0..4).map(tensor)),
    };
    let (extra, file) = peak_during(|| Scratch::saved(&model));
    assert!(extra < TENSOR_BYTES / 4, "{extra}");

    let (peak, loaded) = peak_during(|| file.load::<Model<Vec<Tensor>>>());
    assert!(
        peak < loaded.w.len() * TENSOR_BYTES + TENSOR_BYTES / 4,
        "{peak}"
    );
}
