//! Other crates' arrays: h5py sees the logical shape, and each loads into all the others.

#[allow(dead_code, reason = "shared with the main crate's tests")]
use std::fmt::Debug;

use nalgebra::{DMatrix, DVector, Matrix2x3, RowDVector};
use nalgebra_sparse::{CscMatrix, CsrMatrix};
use num_complex::{Complex32, Complex64};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Layout, Matrix, Options, SparseVector, Tensor, Value};
use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use sprs::{CsMat, CsVec};
use test_support::python::Scratch;

/// Round-trips alone, in columns, through a `Value`, and where serde gives no hints.
#[track_caller]
fn round_trips<T: Serialize + DeserializeOwned + PartialEq + Debug + Clone>(value: &T) -> Scratch {
    #[derive(Serialize, Deserialize, PartialEq)]
    struct Inner<T> {
        value: T,
    }
    #[derive(Serialize, Deserialize, PartialEq)]
    #[serde(untagged)]
    enum Outer<T> {
        Flattened {
            #[serde(flatten)]
            inner: Inner<T>,
        },
    }
    let outer = || Outer::Flattened {
        inner: Inner {
            value: value.clone(),
        },
    };
    let file = Scratch::saved(&outer());
    assert!(file.load::<Outer<T>>() == outer());
    assert!(file.load::<Inner<T>>().value == *value);

    let as_columns = Options::new().layout("", Layout::Columns);
    let columns = Scratch::saved_with(&as_columns, &vec![outer(), outer()]);
    assert!(columns.load::<Vec<Outer<T>>>() == [outer(), outer()]);
    assert!(columns.load::<Vec<Inner<T>>>()[1].value == *value);

    assert!(Scratch::saved(&file.load::<Value>()).load::<Outer<T>>() == outer());
    file
}

fn get<T: DeserializeOwned>(file: &Scratch) -> T {
    serde_hdf5::Archive::open(file)
        .unwrap()
        .get("value")
        .unwrap()
}

/// burn's `TensorData`, which is too heavy to depend on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TensorData {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    shape: Vec<usize>,
    dtype: DType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum DType {
    F64,
    Bool(BoolStore),
    QFloat(u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum BoolStore {
    Native,
}

#[test]
fn dense_matrices_have_their_logical_shape_and_load_into_each_other() {
    // The larger size streams to the file, and needs a second visit where the order comes last.
    for (rows, cols) in [(2, 3), (130, 70)] {
        let at = |row: usize, col: usize| (row * 1000 + col) as f64;
        let by_rows: Vec<_> = (0..rows * cols).map(|n| at(n / cols, n % cols)).collect();
        let ours = Matrix::new(rows, cols, by_rows.clone()).unwrap();
        let nalgebra = DMatrix::from_fn(rows, cols, at);
        let ndarray = ndarray::Array2::from_shape_fn((rows, cols), |(row, col)| at(row, col));
        let faer = faer::Mat::from_fn(rows, cols, at);
        let smartcore = [
            (by_rows.clone(), false),
            (nalgebra.as_slice().to_vec(), true),
        ]
        .map(|(values, order)| DenseMatrix::new(rows, cols, values, order).unwrap());
        let burn = TensorData {
            bytes: Tensor::from(by_rows).as_bytes().to_vec(),
            shape: vec![rows, cols],
            dtype: DType::F64,
        };
        let files = [
            round_trips(&ours),
            round_trips(&nalgebra),
            round_trips(&ndarray),
            round_trips(&faer),
            round_trips(&smartcore[0]),
            round_trips(&smartcore[1]),
            round_trips(&burn),
        ];
        for file in files {
            file.check(&format!(r#"assert f["value"].dtype == "f8" and (f["value"][:] == np.add.outer(np.arange({rows}) * 1000, np.arange({cols}))).all()"#));
            assert!(ours == get(&file));
            assert!(nalgebra == get::<DMatrix<f64>>(&file));
            assert!(ndarray == get::<ndarray::Array2<f64>>(&file));
            assert!(burn == get(&file));
            assert!(faer == get::<faer::Mat<f64>>(&file));
            assert!(Tensor::from(ours.clone()) == get(&file));
            assert!(*get::<DenseMatrix<f64>>(&file).get((1, 2)) == 1002.0);
            assert!(get::<Vec<Vec<f32>>>(&file)[1][2] == 1002.0);
        }
    }
}

#[test]
fn burns_bools_are_bools_and_quantized_data_stays_bytes() {
    let data = |dtype, len| TensorData {
        bytes: vec![1; len],
        shape: vec![len],
        dtype,
    };
    round_trips(&data(DType::Bool(BoolStore::Native), 2))
        .check(r#"assert f["value"][:].tolist() == [True, True] and f["value"].dtype == bool"#);
    round_trips(&data(DType::QFloat(8), 70_000))
        .check(r#"assert f["value/bytes"].shape == (70000,)"#);
}

#[test]
fn nalgebras_vectors_and_fixed_sizes() {
    let vector = round_trips(&DVector::from_vec(vec![1f32, 2.0]));
    vector.check(r#"assert f["value"].shape == (2,)"#);
    assert_eq!(get::<Vec<f32>>(&vector), [1.0, 2.0]);
    assert_eq!(get::<RowDVector<f32>>(&vector)[1], 2.0);
    round_trips(&RowDVector::from_vec(vec![1f32, 2.0]))
        .check(r#"assert f["value"].shape == (1, 2)"#);
    // Not recognised, and still exact.
    round_trips(&(
        Matrix2x3::new(1, 2, 3, 4, 5, 6),
        DMatrix::from_element(2, 1, 1u16),
        (vec![1.0, 2.0], 2usize, 1usize),
    ));

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Camera(#[serde(with = "serde_hdf5::with::nalgebra")] Matrix2x3<i16>);
    let camera = Camera(Matrix2x3::new(1, 2, 3, 4, 5, 6));
    round_trips(&camera).check(r#"assert f["value"][:].tolist() == [[1, 2, 3], [4, 5, 6]]"#);
    assert_eq!(
        bincode::deserialize::<Camera>(&bincode::serialize(&camera).unwrap()).unwrap(),
        camera
    );
    assert!(
        Scratch::saved(&[[1, 2], [3, 4], [5, 6]])
            .error::<Camera>()
            .to_string()
            .contains("a matrix of shape [2, 3]")
    );
}

#[test]
fn complex_and_half_numbers_are_numpys() {
    let z = Complex64::new(1.0, -2.0);
    round_trips(&z).check(r#"assert f.attrs["value"] == 1 - 2j"#);
    round_trips(&vec![Complex32::i()])
        .check(r#"assert f["value"].dtype == "c8" and f["value"][0] == 1j"#);
    for file in [
        round_trips(&ndarray::Array2::from_elem((90, 80), z)),
        round_trips(&DMatrix::from_element(90, 80, z)),
    ] {
        file.check(r#"assert f["value"].shape == (90, 80) and f["value"][1, 2] == 1 - 2j"#);
    }
    round_trips(&ndarray::Array2::from_elem((300, 200), half::bf16::ONE))
        .check(r#"assert f["value"].shape == (300, 200) and f["value"][1, 2] == 1"#);
}

#[test]
fn sparse_matrices_are_anndatas() {
    let sprs = CsMat::new((3, 4), vec![0, 1, 1, 3], vec![0, 1, 3], vec![1.0, 2.0, 3.0]);
    let csr =
        CsrMatrix::try_from_csr_data(3, 4, vec![0, 1, 1, 3], vec![0, 1, 3], vec![1.0, 2.0, 3.0])
            .unwrap();
    let csc = CscMatrix::from(&csr);
    let by_rows = [round_trips(&sprs), round_trips(&csr)];
    let by_columns = [round_trips(&sprs.to_csc()), round_trips(&csc)];
    for file in by_rows.iter().chain(&by_columns) {
        file.check(r#"import anndata; assert anndata.io.read_elem(f["value"])[1:, :2].toarray().tolist() == [[0, 0], [0, 2]] and f["value/indices"].dtype == "i8""#);
        assert_eq!(get::<CsMat<f64>>(file).to_csr(), sprs);
    }
    assert!(
        by_rows.iter().all(|file| csr == get(file))
            && by_columns.iter().all(|file| csc == get(file))
    );
    assert_eq!(
        get::<Vec<SparseVector<f64>>>(&by_rows[0])[2].indices(),
        [1, 3]
    );
    Scratch::saved(&sprs.slice_outer(2..)).check(r#"assert f["indptr"][:].tolist() == [0, 2]"#);

    let vector = CsVec::new(5, vec![4], vec![1.5]);
    let file = round_trips(&vector);
    file.check(r#"assert f[f["value"][()]][0].tolist() == (4, 1.5)"#);
    assert_eq!(
        get::<SparseVector<f64>>(&file),
        SparseVector::new(5, vec![4], vec![1.5]).unwrap()
    );
    let packed = Scratch::saved_with(
        &Options::new().layout("", Layout::Packed),
        &vec![vector.clone(); 3],
    );
    assert!(
        packed.load::<Vec<CsVec<f64>>>()[2] == vector
            && packed.load::<CsMat<f64>>().shape() == (3, 5)
    );
}

#[test]
fn scipys_unsorted_and_duplicate_entries_load() {
    let written = |class: &str| {
        Scratch::written(&format!(
            r#"
            import anndata, scipy.sparse as sp
            matrix = sp.{class}(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
            anndata.io.write_elem(f, "value", matrix)
            assert f["value/indices"][:].tolist() == [1, 0, 1]
            "#
        ))
    };
    let by_rows = written("csr_matrix");
    let sprs = CsMat::new((2, 2), vec![0, 2, 2], vec![0, 1], vec![2.0, 5.0]);
    assert_eq!(get::<CsMat<f64>>(&by_rows), sprs);
    assert_eq!(get::<CsrMatrix<f64>>(&by_rows).values(), [2.0, 5.0]);
    assert_eq!(get::<Vec<CsVec<f64>>>(&by_rows)[0].data(), [2.0, 5.0]);

    let by_columns = written("csc_matrix");
    assert_eq!(get::<CsMat<f64>>(&by_columns), sprs.transpose_into());
    assert_eq!(get::<CscMatrix<f64>>(&by_columns).row_indices(), [0, 1]);
}

#[test]
fn the_digits_forest_is_half_of_json() {
    let forest = serde_hdf5_models::forest(100);
    let file = Scratch::saved(&forest);
    let json = serde_json::to_vec(&forest).unwrap();
    assert!(
        2 * file.size() <= json.len() as u64,
        "{} bytes against {}",
        file.size(),
        json.len()
    );
    assert!(
        file.objects() < 50
            && serde_json::to_vec(&file.load::<serde_hdf5_models::Forest>()).unwrap() == json
    );
}

#[test]
fn a_forest_is_an_object_of_another_crates_trait() {
    use serde_hdf5_models::{Classifier, Forest, digits, forest};

    #[derive(Serialize, Deserialize)]
    struct Trees(Forest);

    #[serde_hdf5::object]
    impl Classifier for Trees {
        fn classify(&self, images: &DenseMatrix<f32>) -> Vec<u32> {
            self.0.predict(images).unwrap()
        }
    }
    let trained: Box<dyn Classifier> = Box::new(Trees(forest(2)));
    let images = digits().0;
    assert_eq!(
        Scratch::saved(&trained)
            .load::<Box<dyn Classifier>>()
            .classify(&images),
        trained.classify(&images)
    );
}
