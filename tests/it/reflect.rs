//! Trait objects, parameters, hints, shared values and upgrades.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Matrix, Options, Reflect, Shared, SparseVector, Value, from_slice, to_vec};

use crate::columns::{Row, rows};
use crate::model::convert;
use crate::python::Scratch;

#[serde_hdf5::object]
trait Kernel: Debug + Send + Sync {}

#[derive(Debug, Serialize, Deserialize, Reflect)]
struct Gaussian {
    /// How far it reaches.
    #[serde(rename = "width")]
    sigma: f64,
    #[serde(skip)]
    #[allow(dead_code, reason = "seen through `Debug`")]
    cache: u8,
}

#[derive(Debug, Serialize, Deserialize)]
struct Linear;

#[derive(Debug, Serialize, Deserialize, Reflect)]
struct Dense<T> {
    weights: Vec<T>,
}

#[derive(Debug, Serialize, Deserialize, Reflect)]
struct Scaled(Box<dyn Kernel>);

#[serde_hdf5::object(name = "Rbf", alias = "OldRbf")]
impl Kernel for Gaussian {}
#[serde_hdf5::object]
impl Kernel for Linear {}
#[serde_hdf5::object]
impl Kernel for Scaled {}
#[serde_hdf5::object(instances(Dense<f32>, Dense<f64>))]
impl<T: Debug + Send + Sync> Kernel for Dense<T> {}

fn gaussian(sigma: f64) -> Box<dyn Kernel> {
    Box::new(Gaussian { sigma, cache: 0 })
}

fn kernels() -> Vec<Box<dyn Kernel>> {
    vec![
        gaussian(2.0),
        Box::new(Linear),
        Box::new(Dense { weights: vec![1f32] }),
        Box::new(Dense { weights: vec![1f64] }),
        Box::new(Scaled(gaussian(3.0))),
    ]
}

/// Round-trips through our format, a `Value`, JSON and bincode.
#[track_caller]
fn everywhere<T: Serialize + DeserializeOwned + Debug>(value: &T) {
    let copies: [T; 4] = [
        convert(value).unwrap(),
        convert(convert::<Value>(value).unwrap()).unwrap(),
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap(),
        bincode::deserialize(&bincode::serialize(value).unwrap()).unwrap(),
    ];
    copies.iter().for_each(|copy| assert_eq!(format!("{copy:?}"), format!("{value:?}")));
}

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
    Scratch::saved(&kernels()).check(r#"assert f["0"].attrs["$type"] == "Rbf" and f["0"].attrs["width"] == 2 and f["3"].attrs["$type"] == "Dense<f64>""#);

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Buffered {
        Svm { kernels: Vec<Box<dyn Kernel>> },
    }
    let buffered = Buffered::Svm { kernels: kernels() };
    assert_eq!(format!("{:?}", convert::<Buffered>(&buffered).unwrap()), format!("{buffered:?}"));
}

#[test]
fn names_aliases_and_their_errors() {
    let names: Vec<_> = serde_hdf5::registered_types::<dyn Kernel>().iter().map(|registered| registered.name).collect();
    assert_eq!(names, ["Dense<f32>", "Dense<f64>", "Linear", "Rbf", "Scaled"]);
    let file = Scratch::saved(&kernels());
    file.edit(r#"f["0"].attrs["$type"] = "OldRbf""#);
    assert_eq!(format!("{:?}", file.load::<Vec<Box<dyn Kernel>>>()), format!("{:?}", kernels()));
    file.edit(r#"f["2"].attrs["$type"] = "Poly""#);
    let error = file.error::<Vec<Box<dyn Kernel>>>();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Registry, "/2"));
    assert!(error.to_string().contains(&format!("as `Poly`; the registered names are {names:?}")));
    assert!(
        to_vec(&Dense { weights: vec![1u8] } as &dyn Kernel)
            .unwrap_err()
            .to_string()
            .contains("Dense<u8>` is not registered")
    );

    #[serde_hdf5::object]
    trait Clash {}
    #[serde_hdf5::object(name = "Same")]
    impl Clash for Linear {}
    #[serde_hdf5::object(name = "Same")]
    impl Clash for Gaussian {}
    let same = Value::Object { name: "Same".into(), value: Box::new(Value::Unit) };
    for error in [to_vec(&Linear as &dyn Clash).err(), convert::<Box<dyn Clash>>(same).err()] {
        assert!(error.unwrap().to_string().contains("by several types: it::reflect::Gaussian, it::reflect::Linear"));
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

#[derive(Debug, Serialize, Deserialize, Reflect)]
#[serde(rename_all = "camelCase")]
struct Svm {
    /// The penalty.
    soft_margin: f32,
    kernel: Box<dyn Kernel>,
    others: Vec<Shared<dyn Kernel>>,
    tied: [Shared<f64>; 0],
    left: Shared<ndarray::Array1<f32>>,
    right: Shared<ndarray::Array1<f32>>,
    #[serde(with = "serde_bytes")]
    raw: Vec<u8>,
    schedule: Schedule,
    #[serde(flatten)]
    dense: Dense<u8>,
}

#[derive(Debug, Serialize, Deserialize, Reflect)]
enum Schedule {
    Constant,
    Decay { rate: f64 },
}

fn svm() -> Svm {
    let (left, kernel) = (Shared::new(ndarray::arr1(&[1.0])), Shared::from_box(gaussian(5.0)));
    Svm {
        soft_margin: 1.0,
        kernel: Box::new(Gaussian { sigma: 2.0, cache: 9 }),
        others: vec![kernel.clone(), kernel],
        tied: [],
        right: left.clone(),
        left,
        raw: vec![1],
        schedule: Schedule::Decay { rate: 0.9 },
        dense: Dense { weights: vec![3] },
    }
}

#[test]
fn parameters_are_listed_as_saved() {
    let parameters = svm().parameters();
    let paths: Vec<_> = parameters.iter().map(|parameter| &*parameter.path).collect();
    let expected = "softMargin kernel kernel/width others others/0/width others/1/width tied left right raw schedule schedule/Decay/rate weights";
    assert_eq!(paths.join(" "), expected);
    assert_eq!(
        (parameters[1].type_name, parameters[2].type_name, parameters[2].description),
        ("Box<dyn Kernel>", "f64", "How far it reaches.")
    );
    let file = Scratch::saved(&svm());
    for path in paths {
        assert!(
            svm().parameter(path).is_ok() && serde_hdf5::Archive::open(&file).unwrap().entry(path).is_ok(),
            "{path}"
        );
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
        assert!(path.starts_with(&svm.set_parameter(path, value).unwrap_err().path()[1..]));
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
    changes.into_iter().for_each(|(path, value)| svm.set_parameter(path, value).unwrap());
    assert_eq!(format!("{:?}", svm.kernel), "Gaussian { sigma: 4.0, cache: 9 }");
    assert_eq!(svm.parameter("others/1/width").unwrap(), Value::F64(6.0));
    assert_eq!((svm.right.read().to_vec(), &svm.raw, &svm.dense.weights), (vec![7.0, 8.0], &vec![2], &vec![5]));
    svm.set_parameter("kernel", serde_hdf5::to_value(&Linear as &dyn Kernel).unwrap()).unwrap();
    assert_eq!(format!("{:?} {:?}", svm.kernel, svm.schedule), "Linear Constant");
}

#[test]
fn hints_choose_the_storage_and_belong_to_their_type() {
    #[serde_hdf5::storage]
    #[derive(Debug, Serialize, Deserialize)]
    struct Hinted<T> {
        /// The learning rate.
        #[hdf5(dataset)]
        rate: f64,
        #[hdf5(attribute)]
        sizes: Vec<T>,
        #[hdf5(gzip = 6, chunk = [16, 50])]
        weights: Matrix<f32>,
        #[hdf5(compound)]
        table: Vec<(u8, f32)>,
        #[hdf5(groups)]
        apart: Vec<Vec<u8>>,
        #[hdf5(packed)]
        sparse: Vec<SparseVector<f32>>,
        #[hdf5(gzip = 1)]
        #[serde(with = "serde_bytes")]
        raw: Vec<u8>,
    }
    let weights = Matrix::new(200, 120, (0..24_000).map(|n| n as f32).collect()).unwrap();
    let sparse = vec![SparseVector::new(2, vec![1], vec![1.0]).unwrap()];
    let value = Hinted {
        rate: 0.1,
        sizes: vec![1u8],
        weights,
        table: vec![(1, 2.0)],
        apart: vec![vec![1], vec![2]],
        sparse,
        raw: vec![0; 5000],
    };
    everywhere(&value);
    Scratch::saved_with(&Options::new().descriptions(true), &value).check(
        r#"
        assert f["rate"][()] == 0.1 and f.attrs["$doc.rate"] == "The learning rate." and f.attrs["sizes"].tolist() == [1]
        w = f["weights"]
        assert (w.compression_opts, w.chunks) == (6, (16, 50)) and (w[:].ravel() == np.arange(24000)).all()
        assert f["apart/1"][0] == 2 and f["sparse"].attrs["encoding-type"] == "csr_matrix" and f["raw"].compression == "gzip"
        assert f["table"].dtype.names == ("0", "1")
        "#,
    );

    mod one {
        #[serde_hdf5::storage]
        #[derive(serde::Serialize)]
        pub struct Config {
            #[hdf5(dataset)]
            pub x: u8,
            #[hdf5(compound)]
            pub rows: Vec<super::Row>,
        }
    }
    #[derive(Serialize)]
    struct Config {
        x: u8,
    }
    let both = (one::Config { x: 1, rows: rows(2) }, Config { x: 2 });
    Scratch::saved(&both).check(r#"assert f["0/x"][()] == 1 and f["1"].attrs["x"] == 2 and f["0/rows"]["id"][1] == 1"#);
}

#[test]
fn shared_values_are_stored_once_and_are_one_again() {
    let weights = Shared::new(vec![0.5f32; 100_000]);
    let features = Shared::new(vec![SparseVector::new(3, vec![1], vec![1.0]).unwrap()]);
    let scales = [Shared::new(1u8), Shared::new(2)];
    let column: Vec<_> = (0..1000).map(|n| (Some(scales[n % 2].clone()), weights.clone(), Shared::new(n))).collect();
    let value = (column, weights, [features.clone(), features], scales);
    let file = Scratch::saved(&value);
    assert!(file.size() < 450_000 && file.objects() < 25, "{} bytes, {} objects", file.size(), file.objects());
    file.check(r#"assert f[f["0/1"][999]] == f["1"] and f["2/0"] == f["2/1"] and f["0/2"][999] == 999"#);
    for file in [Scratch::saved(&file.load::<Value>()), file] {
        let loaded = [file.load(), value.clone()].into_iter().next().unwrap();
        assert!(loaded == value && loaded.0[7].1.ptr_eq(&loaded.1) && loaded.2[0].ptr_eq(&loaded.2[1]));
        assert!(loaded.0[7].0.as_ref().unwrap().ptr_eq(&loaded.3[1]) && !loaded.3[0].ptr_eq(&loaded.3[1]));
    }
    let svm: Svm = convert(svm()).unwrap();
    assert!(svm.others[0].ptr_eq(&svm.others[1]));
    std::thread::spawn(move || everywhere(&svm.others)).join().unwrap();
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
    let mut link = Shared::new(Link { next: None, weight: 1 });
    link.write().next = Some(link.clone());
    assert_eq!(to_vec(&link).unwrap_err().kind(), ErrorKind::Cycle);
    assert!(
        serde_json::to_string(&link).is_err()
            && link.parameters().len() == 2
            && format!("{link:?}").contains("Shared(..)")
    );
    assert_eq!(link.set_parameter("next/weight", 2.into()).unwrap_err().kind(), ErrorKind::Cycle);
    let mut guard = link.write();
    guard.next = None;
    assert_eq!(to_vec(&link).unwrap_err().kind(), ErrorKind::Cycle);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct V1 {
    size: u8,
}

#[serde_hdf5::storage(version = 2, from = V1)]
#[derive(Clone, Debug, Serialize, Deserialize)]
struct V2 {
    width: u8,
}

#[serde_hdf5::storage(version = 3, from = V2)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Reflect)]
#[serde(deny_unknown_fields)]
struct V3 {
    /// Twice the old width.
    #[serde(rename = "w")]
    width: u16,
}

impl From<V1> for V2 {
    fn from(old: V1) -> Self {
        Self { width: old.size + 1 }
    }
}

impl TryFrom<V2> for V3 {
    type Error = &'static str;

    fn try_from(old: V2) -> Result<Self, Self::Error> {
        if old.width == 0 { Err("a width of 0") } else { Ok(Self { width: 2 * u16::from(old.width) }) }
    }
}

#[test]
fn old_versions_load_through_the_chain_wherever_they_are() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Buffered<T> {
        Holder { inner: T },
    }
    fn check<T: Clone + Serialize>(old: T) {
        let new = V3 { width: 4 };
        assert_eq!(convert::<V3>(&old).unwrap(), new);
        assert_eq!(convert::<Vec<Option<V3>>>(vec![Some(&old); 100]).unwrap(), vec![Some(new.clone()); 100]);
        let compound = Options::new().layout("", serde_hdf5::Layout::Compound).to_vec(&vec![&old; 3]).unwrap();
        assert_eq!(from_slice::<Vec<V3>>(&compound).unwrap()[2], new);
        assert_eq!(*convert::<Shared<V3>>(Shared::new(serde_hdf5::to_value(&old).unwrap())).unwrap().read(), new);
        assert_eq!(
            convert::<Buffered<V3>>(Buffered::Holder { inner: &old }).unwrap(),
            Buffered::Holder { inner: new.clone() }
        );
        assert_eq!(serde_json::from_value::<V3>(serde_json::to_value(&old).unwrap()).unwrap(), new);
    }
    check(V1 { size: 1 });
    check(V2 { width: 2 });
    check(V3 { width: 4 });
    everywhere(&vec![V3 { width: 1 }]);
    assert!(convert::<V3>(V2 { width: 0 }).unwrap_err().to_string().contains("a width of 0"));
    let error = convert::<(V2,)>((V3 { width: 1 },)).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (ErrorKind::Version, "/0: the file has version 3 of `V2`, and this program knows version 2".into())
    );
}

#[test]
fn a_versioned_type_can_be_generic_recursive_or_an_enum() {
    #[serde_hdf5::storage(version = 1)]
    #[derive(Debug, Serialize, Deserialize)]
    enum List<T> {
        End,
        Item {
            #[hdf5(dataset)]
            value: T,
            next: Box<List<T>>,
        },
    }
    everywhere(&(0..35u8).fold(List::End, |next, value| List::Item { value, next: Box::new(next) }));
    let long = (0..100u8).fold(List::End, |next, value| List::Item { value, next: Box::new(next) });
    assert_eq!(format!("{:?}", convert::<List<u8>>(&long).unwrap()), format!("{long:?}"));
}

#[test]
fn misuse_of_a_macro_points_at_the_users_line() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn a_type_without_a_version_refuses_a_later_one() {
    #[derive(Debug, Deserialize)]
    struct Plain {
        #[serde(rename = "width")]
        _width: u8,
    }
    let errors = [
        convert::<Plain>(V2 { width: 1 }).unwrap_err(),
        convert::<Vec<Plain>>([V2 { width: 1 }].to_vec()).unwrap_err(),
    ];
    assert!(
        errors
            .iter()
            .all(|error| error.to_string().ends_with("version 2 of `Plain`, and this program knows version 1"))
    );
}

#[test]
fn nested_and_optional_holders_stay_tied() {
    type Inner = Shared<ndarray::Array1<f32>>;
    let inner: Inner = Shared::new(ndarray::arr1(&[1.0]));
    for len in [2, 70] {
        let outers: Vec<_> = (0..len).map(|_| Shared::new(Some(inner.clone()))).collect();
        let (outers, inner): (Vec<Shared<Option<Inner>>>, Inner) = convert((outers, &inner)).unwrap();
        assert!(!outers[0].ptr_eq(&outers[1]) && outers[1].read().as_ref().unwrap().ptr_eq(&inner));
    }

    #[derive(Serialize, Deserialize, Reflect)]
    struct Layer {
        bias: Option<Inner>,
    }
    Layer { bias: Some(inner.clone()) }.set_parameter("bias", vec![2f32].into()).unwrap();
    assert_eq!(inner.read()[0], 2.0);
}
