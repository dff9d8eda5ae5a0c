//! Trait objects.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Reflect, Shared, Value, registered_types, to_vec};
use test_support::python::Scratch;

use super::{Dense, Gaussian, Kernel, Linear, assert_says, convert, everywhere, gaussian, kernels};

#[test]
fn trait_objects_go_anywhere() {
    kernels().iter().for_each(everywhere);
    everywhere(&(
        kernels(),
        Some(Box::new(Linear) as Box<dyn Kernel + Send>),
        BTreeMap::from([("k".to_string(), gaussian(1.0))]),
    ));
    let many: Vec<_> = (0..100).flat_map(|_| kernels()).collect();
    everywhere(&many);
    assert!(Scratch::saved(&many).objects() < 20);
    Scratch::saved(&kernels()).check(
        r#"
        assert f["0"].attrs["$type"] == "Rbf" and f["0"].attrs["width"] == 2
        assert f["3"].attrs["$type"] == "Dense<f64>"
        "#,
    );

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Buffered {
        Svm { kernels: Vec<Box<dyn Kernel>> },
    }
    let buffered = Buffered::Svm { kernels: kernels() };
    assert_eq!(
        format!("{:?}", convert::<Buffered>(&buffered).unwrap()),
        format!("{buffered:?}")
    );
}

#[test]
fn names_aliases_and_their_errors() {
    let names: Vec<_> = serde_hdf5::registered_types::<dyn Kernel>()
        .iter()
        .map(|registered| registered.name)
        .collect();
    assert_eq!(
        names,
        ["Dense<f32>", "Dense<f64>", "Linear", "Rbf", "Scaled"]
    );
    let file = Scratch::saved(&kernels());
    file.edit(r#"f["0"].attrs["$type"] = "OldRbf""#);
    assert_eq!(
        format!("{:?}", file.load::<Vec<Box<dyn Kernel>>>()),
        format!("{:?}", kernels())
    );
    file.edit(r#"f["2"].attrs["$type"] = "Poly""#);
    let error = file.error::<Vec<Box<dyn Kernel>>>();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Registry, "/2"));
    assert_says(
        &error,
        &format!("as `Poly`; the registered names are {names:?}"),
    );
    let error = to_vec(&Dense { weights: vec![1u8] } as &dyn Kernel).unwrap_err();
    assert_says(&error, "Dense<u8>` is not registered");

    #[serde_hdf5::object]
    trait Clash {}
    #[serde_hdf5::object(name = "Same")]
    impl Clash for Linear {}
    #[serde_hdf5::object(name = "Same")]
    impl Clash for Gaussian {}
    let same = Value::Object {
        name: "Same".into(),
        value: Box::new(Value::Unit),
    };
    for error in [
        to_vec(&Linear as &dyn Clash).err(),
        convert::<Box<dyn Clash>>(same).err(),
    ] {
        assert_says(
            &error.unwrap(),
            "by several types: it::reflect::Gaussian, it::reflect::Linear",
        );
    }
}

#[test]
fn a_generic_trait_registers_for_each_instance() {
    #[serde_hdf5::object]
    trait Layer<T>: Debug + Reflect {}
    #[serde_hdf5::object(instances(Dense<f32> = "dense" | "fc", Dense<i8> = "dense"))]
    impl<T: Debug + Serialize + DeserializeOwned> Layer<T> for Dense<T> {}
    let layer = Box::new(Dense { weights: vec![1i8] }) as Box<dyn Layer<i8>>;
    everywhere(&layer);
    assert_eq!(layer.parameters()[0].path, "weights");
}

/// A trait that requires neither `Send` nor `Sync`, with an impl for each combination.
#[serde_hdf5::object(send, sync)]
trait Metric: Debug {}

#[derive(Debug, Serialize, Deserialize)]
struct OnlySend(Cell<u8>);

#[derive(Debug, Serialize, Deserialize)]
struct OnlySync(PhantomData<std::sync::MutexGuard<'static, u8>>);

#[derive(Debug, Serialize, Deserialize)]
struct Neither(Rc<u8>);

#[derive(Debug, Serialize, Deserialize, Reflect)]
struct Sum {
    terms: Vec<Box<dyn Metric + Send + Sync>>,
}

#[serde_hdf5::object]
impl Metric for Gaussian {}
#[serde_hdf5::object]
impl Metric for Sum {}
#[serde_hdf5::object]
impl Metric for OnlySend {}
#[serde_hdf5::object]
impl Metric for OnlySync {}
#[serde_hdf5::object]
impl Metric for Neither {}

fn names_of<Trait: ?Sized + 'static>() -> Vec<&'static str> {
    let types = registered_types::<Trait>();
    types.iter().map(|registered| registered.name).collect()
}

#[test]
fn boxes_that_are_send_or_sync_load_without_those_supertraits() {
    #[derive(Debug, Serialize, Deserialize, Reflect)]
    struct Model {
        both: Box<dyn Metric + Send + Sync>,
        send: Box<dyn Metric + Send>,
        sync: Box<dyn Metric + Sync>,
        tied: [Shared<dyn Metric + Sync + Send>; 2],
    }
    let gaussian = || {
        Box::new(Gaussian {
            sigma: 1.0,
            cache: 0,
        })
    };
    let tied = Shared::<dyn Metric + Send + Sync>::from_box(gaussian());
    let model = Model {
        both: Box::new(Sum {
            terms: vec![gaussian()],
        }),
        send: Box::new(OnlySend(Cell::new(3))),
        sync: Box::new(OnlySync(PhantomData)),
        tied: [tied.clone(), tied],
    };
    everywhere(&model);

    let file = Scratch::saved(&model);
    file.check(r#"assert f["both"].attrs["$type"] == "Sum" and f["tied/0"] == f["tied/1"]"#);
    let mut loaded: Model = file.load();
    loaded
        .set_parameter("both/terms/0/width", 2.0.into())
        .unwrap();
    loaded.set_parameter("tied/0/width", 3.0.into()).unwrap();
    assert_eq!(
        loaded.parameter("both/terms/0/width").unwrap(),
        Value::F64(2.0)
    );
    assert_eq!(loaded.parameter("tied/1/width").unwrap(), Value::F64(3.0));
}

#[test]
fn a_box_takes_only_the_types_that_keep_its_promise() {
    assert_eq!(names_of::<dyn Metric>().len(), 5);
    assert_eq!(
        names_of::<dyn Metric + Send>(),
        ["Gaussian", "OnlySend", "Sum"]
    );
    assert_eq!(
        names_of::<dyn Metric + Sync>(),
        ["Gaussian", "OnlySync", "Sum"]
    );
    assert_eq!(names_of::<dyn Metric + Send + Sync>(), ["Gaussian", "Sum"]);
    assert_eq!(
        names_of::<dyn Kernel + Send + Sync>(),
        names_of::<dyn Kernel>()
    );

    let metrics: [Box<dyn Metric>; 1] = [Box::new(Neither(Rc::new(1)))];
    everywhere(&metrics);
    let error = convert::<Vec<Box<dyn Metric + Send>>>(&metrics).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Registry, "/0"));
    assert_says(
        &error,
        "Neither` cannot be loaded as `dyn it::reflect::objects::Metric + core::marker::Send`",
    );

    let json = serde_json::to_string(&metrics).unwrap();
    let error = serde_json::from_str::<Vec<Box<dyn Metric + Sync>>>(&json).unwrap_err();
    assert!(
        error.to_string().contains("Neither` cannot be loaded as"),
        "{error}"
    );
}

#[test]
fn a_generic_trait_loads_send_through_the_supertrait_of_its_supertrait() {
    trait Threaded: Debug + Send + Sync {}
    impl Threaded for Dense<f32> {}

    #[serde_hdf5::object(send, sync)]
    trait Layer<T, const N: usize>: Threaded {}
    #[serde_hdf5::object]
    impl Layer<f32, 1> for Dense<f32> {}

    let layer: Box<dyn Layer<f32, 1> + Send + Sync> = Box::new(Dense {
        weights: vec![1f32],
    });
    everywhere(&layer);
}

#[test]
fn a_handwritten_impl_for_a_send_box_does_not_conflict() {
    #[serde_hdf5::object]
    trait Plain: Debug {}
    #[serde_hdf5::object]
    impl Plain for Linear {}

    impl<'de> Deserialize<'de> for Box<dyn Plain + Send> {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Box::<dyn Plain>::deserialize(deserializer)?;
            Ok(Box::new(Linear))
        }
    }
    everywhere(&(Box::new(Linear) as Box<dyn Plain + Send>));
}
