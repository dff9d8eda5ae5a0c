//! MATLAB's axes, text, empty arrays and objects.

use std::path::Path;

use ndarray::{Array1, Array3, Array4, arr2};
use serde::Deserialize;
use serde_hdf5::{Archive, ElementType, ErrorKind, Matrix, Options, Region, Tensor, Value, hdf5};
use serde_json::json;
use test_support::python::Scratch;

use super::{Complex, CsMat, Stored, get, get_from_file};

/// A file as MATLAB's `save -v7.3` would write it.
fn matlab_file() -> Scratch {
    Scratch::written(
        r#"
        def put(name, data, cls, **flags):
            f[name] = data
            f[name].attrs.update(MATLAB_class=np.bytes_(cls), **flags)
            return f[name].ref
        def chars(*lines):
            return np.array([np.frombuffer(line.encode("utf-16-le"), "u2") for line in lines]).T
        nothing = put("empty", np.array([0, 3], "u8"), "single", MATLAB_empty=np.uint8(1))
        put("empty_text", np.array([0, 0], "u8"), "char", MATLAB_empty=np.uint8(1))
        text = put("text", chars("né 😀"), "char")
        letter = put("letter", chars("x"), "char")
        put("lines", chars("ab", "cd", "ef"), "char")
        pair = put("pair", [[1.0], [2.0]], "double")
        put("words", np.array([[text, nothing, letter]], h5py.ref_dtype), "cell")
        put("vectors", np.array([[nothing], [pair]], h5py.ref_dtype), "cell")

        def own(name, array, cls="double"):
            return put(name, np.asarray(array).T, cls)
        square = own("square", [[1.0, 2.0], [3.0, 4.0]])
        wide = own("wide", [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        own("four_axes", np.arange(120, dtype="i2").reshape(2, 3, 4, 5), "int16")
        own("complex", np.array([[(1, 2), (3, 4)], [(5, 6), (7, 8)]], [("real", "f8"), ("imag", "f8")]))
        own("matrices", np.array([[square, wide]], h5py.ref_dtype), "cell")
        own("grid", np.array([[text, letter], [nothing, text]], h5py.ref_dtype), "cell")
        f["structs/name"] = f["grid"][:]
        f["structs"].attrs["MATLAB_class"] = np.bytes_("struct")
        put("when", np.array([[0xDD000000, 2, 1, 1, 1, 1]], "u4"), "datetime", MATLAB_object_decode=3)
        "#,
    )
}

#[test]
fn an_array_has_matlabs_own_axes() {
    let file = matlab_file();
    let wide = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    assert_eq!(
        get::<Vec<Vec<f64>>>(&file, "square"),
        [[1.0, 2.0], [3.0, 4.0]]
    );
    assert_eq!(get::<[[f64; 3]; 2]>(&file, "wide"), wide);
    assert_eq!(get::<ndarray::Array2<f64>>(&file, "wide"), arr2(&wide));
    assert_eq!(get::<Matrix<f32>>(&file, "wide").row(1), [4.0, 5.0, 6.0]);
    assert_eq!(get::<serde_json::Value>(&file, "wide"), json!(wide));
    assert_eq!(get::<Tensor>(&file, "four_axes").shape(), [2, 3, 4, 5]);
    assert!(
        get::<Array4<i16>>(&file, "four_axes")
            .into_iter()
            .eq(0..120)
    );
    assert_eq!(get::<Matrix<Complex>>(&file, "complex")[(0, 1)], (3.0, 4.0));
    assert_eq!(get::<Vec<f64>>(&file, "pair"), [1.0, 2.0]);
    #[cfg(feature = "nalgebra")]
    assert_eq!(get::<nalgebra::DMatrix<f64>>(&file, "wide")[(0, 2)], 3.0);

    for path in ["grid", "structs/name"] {
        let cells: Vec<Vec<String>> = get_from_file(&file, path);
        assert_eq!(cells, [["né 😀", "x"], ["", "né 😀"]]);
    }
    let matrices: Vec<Matrix<f64>> = get_from_file(&file, "matrices");
    assert_eq!((matrices.len(), matrices[1].row(0)), (2, &wide[0][..]));
    let matrices: Vec<ndarray::Array2<f64>> = get_from_file(&file, "matrices");
    assert_eq!(matrices[1], arr2(&wide));
    let elements: Vec<Vec<Matrix<f64>>> = get_from_file(&file, "matrices");
    assert_eq!(elements[0][1].row(1), wide[1]);
}

#[test]
fn an_array_of_several_blocks_has_them_too() {
    let file = Scratch::written(
        r#"
        for n, shape in enumerate([(700, 800, 3), (3, 800, 700)]):
            f[f"a{n}"] = np.arange(1680000.0).reshape(shape).T
            f[f"a{n}"].attrs["MATLAB_class"] = np.bytes_("double")
        "#,
    );
    for path in ["a0", "a1"] {
        let array: Array3<f64> = get_from_file(&file, path);
        assert!(array.into_iter().eq((0..1_680_000).map(f64::from)));
    }
}

#[test]
fn positions_are_matlabs_and_the_stored_array_stays_within_reach() {
    let file = matlab_file();
    let archive = Archive::open(&file).unwrap();
    let wide = archive.entry("wide").unwrap();
    assert_eq!(archive.get::<f64>("wide/0/2").unwrap(), 3.0);
    assert_eq!(wide.rows::<[f64; 3]>(1..).unwrap(), [[4.0, 5.0, 6.0]]);
    assert_eq!((wide.len(), wide.members().unwrap().len()), (Some(2), 2));
    let row_vector = archive.entry("pair").unwrap();
    assert_eq!(row_vector.rows::<f64>(..).unwrap(), [1.0, 2.0]);
    assert_eq!(archive.get::<f64>("matrices/1/1/0").unwrap(), 4.0);

    let stored = [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]];
    assert_eq!(wide.get::<Stored<[[f64; 2]; 3]>>().unwrap().value, stored);
    assert_eq!(
        wide.raw().unwrap().unwrap().get::<[[f64; 2]; 3]>().unwrap(),
        stored
    );
    let value: Value = wide.get().unwrap();
    assert_eq!(value.as_tensor().unwrap().shape(), [3, 2]);
    assert_eq!(wide.shape().unwrap(), [3, 2]);
    assert_eq!(
        wide.slice::<f64>(&Region::new([2, 0], [1, 2])).unwrap(),
        stored[2]
    );
    assert_eq!(
        archive.get::<Stored<String>>("text").unwrap().value,
        "né 😀"
    );
}

#[test]
fn a_sparse_matrix_is_stored_by_columns() {
    let file = Scratch::written(
        r#"
        f["m/data"] = [5.0, 7.0]; f["m/ir"] = np.array([1, 0], "u8"); f["m/jc"] = np.array([0, 1, 1, 2], "u8")
        f["m"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(2))
        "#,
    );
    let matrix: CsMat = get(&file, "m");
    assert_eq!(
        (&*matrix.storage, matrix.nrows, matrix.ncols),
        ("CSC", 2, 3)
    );
    assert_eq!((matrix.indices, matrix.data), (vec![1, 0], vec![5.0, 7.0]));
}

#[test]
fn an_object_is_an_error_that_names_its_class() {
    #[derive(Deserialize)]
    struct Others {
        letter: char,
    }
    let file = matlab_file();
    let archive = Archive::open(&file).unwrap();
    let error = archive.get::<Vec<f64>>("when").unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Unsupported, "/when")
    );
    assert!(error.message().contains("`datetime`"), "{error}");
    assert_eq!(
        archive.get::<Stored<Vec<u32>>>("when").unwrap().value.len(),
        6
    );
    assert_eq!(file.load::<Others>().letter, 'x');
}

#[test]
fn matlabs_empty_arrays_are_empty() {
    let file = matlab_file();
    assert!(get::<Vec<f64>>(&file, "empty").is_empty());
    assert!(get::<Vec<Vec<f64>>>(&file, "empty").is_empty());
    assert!(get::<Array1<f64>>(&file, "empty_text").is_empty());
    assert_eq!(get::<String>(&file, "empty_text"), "");
    assert_eq!(get::<serde_json::Value>(&file, "empty"), json!([]));
    let tensor: Tensor = get(&file, "empty");
    assert_eq!(tensor.element_type(), ElementType::F32);
    assert_eq!(tensor.shape(), [0, 3]);
    let vectors: Vec<Vec<f64>> = get_from_file(&file, "vectors");
    assert_eq!(vectors, [vec![], vec![1.0, 2.0]]);

    // An entry describes the dataset as h5py shows it, and loads what it means.
    let archive = Archive::open(&file).unwrap();
    let entry = archive.entry("empty").unwrap();
    assert_eq!(entry.shape(), Some(vec![2]));
    assert_eq!(entry.iter::<f64>().unwrap().len(), 0);
}

#[test]
fn matlabs_characters_are_text_and_still_numbers() {
    let file = matlab_file();
    assert_eq!(get::<String>(&file, "text"), "né 😀");
    assert_eq!(get::<serde_json::Value>(&file, "text"), json!("né 😀"));
    assert_eq!(get::<Vec<u16>>(&file, "text").len(), 5);
    assert_eq!(get::<char>(&file, "letter"), 'x');
    assert_eq!(get::<u16>(&file, "letter"), 120);
    assert_eq!(get::<Vec<String>>(&file, "lines"), ["ab", "cd", "ef"]);
    assert_eq!(
        get_from_file::<Vec<String>>(&file, "words"),
        ["né 😀", "", "x"]
    );
    let several_lines = Archive::open(&file).unwrap().get::<String>("lines");
    assert_eq!(several_lines.unwrap_err().kind(), ErrorKind::Mismatch);
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn files_that_matlab_wrote_load() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures");
    let arrays = fixtures.join("ecosystem/matlab73_array.mat");
    assert!(get::<Vec<f64>>(&arrays, "empty").is_empty());
    assert_eq!(get::<String>(&arrays, "string"), "string");

    assert_eq!(get::<Vec<Vec<f64>>>(&arrays, "a1x2"), [[1.0, 2.0]]);
    assert_eq!(get::<Vec<Vec<f64>>>(&arrays, "a2x1"), [[1.0], [2.0]]);
    assert_eq!(
        get::<Vec<Vec<f64>>>(&arrays, "a2x2"),
        [[1.0, 3.0], [4.0, 2.0]]
    );

    let sparse = fixtures.join("ecosystem/matlab73_sparse.mat");
    let eye: CsMat = get(&sparse, "sparse_eye");
    assert_eq!((eye.nrows, eye.ncols, eye.data), (20, 20, vec![1.0; 20]));
    assert!(get::<CsMat>(&sparse, "sparse_zeros").data.is_empty());

    let corpus = fixtures.join("corpus/MAT.jl");
    let complex: Vec<Complex> = get(corpus.join("complex.mat"), "imaginary");
    assert_eq!(complex[..3], [(1.0, 0.0), (-1.0, 0.0), (1.0, 1.0)]);
    let cells: Vec<String> = get_from_file(corpus.join("empty_cells.mat"), "empty_cells");
    assert_eq!(cells, ["", "test", ""]);
    let lines: Vec<String> = get(corpus.join("char_unicode.mat"), "e");
    assert_eq!(lines, ["AB", "😀"]);
    for (file, path, class) in [
        ("struct_table_datetime.mat", "s/testTable", "`table`"),
        ("function_handles.mat", "sin", "`function_handle`"),
    ] {
        let archive = Archive::open(corpus.join(file)).unwrap();
        let error = archive.get::<serde_json::Value>(path).unwrap_err();
        assert!(error.message().contains(class), "{error}");
    }
}

#[test]
fn without_conventions_every_door_gives_the_stored_axes() {
    #[derive(Deserialize)]
    struct Workspace {
        wide: Vec<Vec<f64>>,
    }

    let file = matlab_file();
    let stored = [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]];
    let options = Options::new().conventions(false);
    assert_eq!(options.from_file::<Workspace>(&file).unwrap().wide, stored);
    let archive = options.open(&file).unwrap();
    assert_eq!(archive.get::<Vec<Vec<f64>>>("wide").unwrap(), stored);
    let root = hdf5::File::open(&file).unwrap();
    let wide: Vec<Vec<f64>> = options.from_group(&root, "wide").unwrap();
    assert_eq!(wide, stored);
}
