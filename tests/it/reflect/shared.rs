//! Shared values.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Reflect, Shared, SparseVector, Value, to_vec};
use test_support::python::Scratch;

use super::{Svm, convert, everywhere, svm};

/// Loads a file as the type of `_model`, which is too long to spell.
fn load_like<T: DeserializeOwned>(file: &Scratch, _model: &T) -> T {
    file.load()
}

#[test]
fn shared_values_are_stored_once_and_are_one_again() {
    let weights = Shared::new(vec![0.5f32; 100_000]);
    let features = Shared::new(vec![SparseVector::new(3, vec![1], vec![1.0]).unwrap()]);
    let scales = [Shared::new(1u8), Shared::new(2)];
    let column: Vec<_> = (0..1000)
        .map(|n| (Some(scales[n % 2].clone()), weights.clone(), Shared::new(n)))
        .collect();
    let value = (column, weights, [features.clone(), features], scales);
    let file = Scratch::saved(&value);
    assert!(
        file.size() < 450_000 && file.objects() < 25,
        "{} bytes, {} objects",
        file.size(),
        file.objects()
    );
    file.check(
        r#"assert f[f["0/1"][999]] == f["1"] and f["2/0"] == f["2/1"] and f["0/2"][999] == 999"#,
    );
    for file in [Scratch::saved(&file.load::<Value>()), file] {
        let loaded = load_like(&file, &value);
        assert!(loaded == value);
        let (column, weights, features, scales) = loaded;
        let (scale_in_column, weights_in_column, _) = &column[7];
        assert!(weights_in_column.ptr_eq(&weights));
        assert!(features[0].ptr_eq(&features[1]));
        assert!(scale_in_column.as_ref().unwrap().ptr_eq(&scales[1]));
        assert!(!scales[0].ptr_eq(&scales[1]));
    }
    let svm: Svm = convert(svm()).unwrap();
    assert!(svm.others[0].ptr_eq(&svm.others[1]));
    std::thread::spawn(move || everywhere(&svm.others))
        .join()
        .unwrap();
}

#[test]
fn a_temporary_holder_is_not_mistaken_for_an_earlier_one() {
    struct Fresh;
    impl Serialize for Fresh {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((0..10).map(Shared::new))
        }
    }
    assert!(convert::<Vec<i32>>(Fresh).unwrap().into_iter().eq(0..10));
}

#[test]
fn a_cycle_is_an_error_everywhere() {
    #[derive(Debug, Serialize, Deserialize, Reflect)]
    struct Link {
        next: Option<Shared<Link>>,
        weight: u8,
    }
    let mut link = Shared::new(Link {
        next: None,
        weight: 1,
    });
    link.write().next = Some(link.clone());
    assert_eq!(to_vec(&link).unwrap_err().kind(), ErrorKind::Cycle);
    let error = serde_json::to_string(&link).unwrap_err();
    assert!(error.to_string().contains("contains itself"), "{error}");
    assert_eq!(link.parameters().len(), 2);
    assert!(format!("{link:?}").contains("Shared(..)"));
    assert_eq!(
        link.set_parameter("next/weight", 2.into())
            .unwrap_err()
            .kind(),
        ErrorKind::Cycle
    );
    let mut guard = link.write();
    guard.next = None;
    assert_eq!(to_vec(&link).unwrap_err().kind(), ErrorKind::Cycle);
}

#[test]
fn nested_and_optional_holders_stay_tied() {
    type Inner = Shared<ndarray::Array1<f32>>;
    let inner: Inner = Shared::new(ndarray::arr1(&[1.0]));
    for len in [2, 70] {
        let outers: Vec<_> = (0..len).map(|_| Shared::new(Some(inner.clone()))).collect();
        let (outers, inner): (Vec<Shared<Option<Inner>>>, Inner) =
            convert((outers, &inner)).unwrap();
        assert!(!outers[0].ptr_eq(&outers[1]));
        assert!(outers[1].read().as_ref().unwrap().ptr_eq(&inner));
    }

    #[derive(Serialize, Deserialize, Reflect)]
    struct Layer {
        bias: Option<Inner>,
    }
    Layer {
        bias: Some(inner.clone()),
    }
    .set_parameter("bias", vec![2f32].into())
    .unwrap();
    assert_eq!(inner.read()[0], 2.0);
}
