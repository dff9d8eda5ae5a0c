//! Other tools' conventions: complex numbers, vectors, strings, episodes and SciPy.

mod frames;
mod matlab;
mod netcdf;

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{Array2, Array3, arr2};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use serde_hdf5::{Archive, ElementType, ErrorKind, Matrix, SparseVector, Tensor, Value};
use serde_json::json;
use test_support::python::Scratch;

/// Loads a value, and checks that it loads alike from the `Value` of the same place.
#[track_caller]
fn get<T: DeserializeOwned + PartialEq>(file: impl AsRef<Path>, path: &str) -> T {
    let archive = Archive::open(file).unwrap();
    let loaded: T = archive.get(path).unwrap();
    let value: Value = archive.get(path).unwrap();
    assert!(serde_hdf5::from_value::<T>(&value).unwrap() == loaded);
    loaded
}

/// Loads a value that a `Value` cannot stand for, such as the targets of references.
#[track_caller]
fn get_from_file<T: DeserializeOwned>(file: impl AsRef<Path>, path: &str) -> T {
    Archive::open(file).unwrap().get(path).unwrap()
}

/// A dataset as it is stored.
#[derive(Deserialize)]
struct Stored<T> {
    #[serde(rename = "$value")]
    value: T,
}

/// How serde sees `num_complex::Complex64`.
type Complex = (f64, f64);

#[test]
fn complex_parts_are_found_by_name() {
    let file = Scratch::written(
        r#"
        for n, names in enumerate([("imag", "real"), ("i", "r"), ("IM", "Re")]):
            data = np.array([(2.0, 1.0)], [(name, "f8") for name in names])
            f[f"swapped/{n}"] = data; f["swapped"].attrs[f"one{n}"] = data[0]
        f["row"] = np.array([[(2, 1), (4, 3)]], [("imag", "f4"), ("real", "f4")])
        f["unnamed"] = np.array([(2.0, 1.0)], [("y", "f8"), ("x", "f8")])
        f["index_and_radius"] = np.array([(2, 1.0)], [("i", "i4"), ("r", "f8")])
        "#,
    );
    for n in 0..3 {
        let array = format!("swapped/{n}");
        assert_eq!(get::<Vec<Complex>>(&file, &array), [(1.0, 2.0)]);
        assert_eq!(
            get::<Complex>(&file, &format!("swapped/one{n}")),
            (1.0, 2.0)
        );
        let tensor: Tensor = get(&file, &array);
        assert_eq!(tensor.element_type(), ElementType::Complex128);
        assert_eq!(
            tensor.as_bytes(),
            [1f64, 2.0].map(f64::to_le_bytes).concat()
        );
    }
    assert_eq!(get::<Vec<Complex>>(&file, "row"), [(1.0, 2.0), (3.0, 4.0)]);
    assert_eq!(get::<Array2<Complex>>(&file, "row")[(0, 1)], (3.0, 4.0));
    for path in ["unnamed", "index_and_radius"] {
        assert_eq!(get_from_file::<Vec<Complex>>(&file, path), [(2.0, 1.0)]);
    }
}

#[test]
#[cfg(all(feature = "complex", feature = "nalgebra"))]
fn complex_parts_are_found_by_name_for_array_types() {
    use num_complex::Complex64;

    let file = Scratch::written(
        r#"f["z"] = np.array([[(2.0, 1.0), (4.0, 3.0)]], [("imag", "f8"), ("real", "f8")])"#,
    );
    let second = Complex64::new(3.0, 4.0);
    assert_eq!(get::<Vec<Complex64>>(&file, "z")[1], second);
    assert_eq!(get::<Matrix<Complex64>>(&file, "z")[(0, 1)], second);
    assert_eq!(
        get::<nalgebra::DMatrix<Complex64>>(&file, "z")[(0, 1)],
        second
    );
}

#[test]
fn one_row_or_one_column_is_a_vector_of_any_kind_of_element() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Side {
        Left,
        Right,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Point {
        x: u8,
    }
    let file = Scratch::written(
        r#"
        f["a"] = [[1.0, 2.0]]; f["b"] = [[3.0], [4.0], [5.0]]; f["c"] = [[6.0]]
        for name, shape in ("row", (1, 3)), ("column", (3, 1)):
            g = f.create_group(name)
            g["text"] = np.array([b"a", b"b", b"c"]).reshape(shape)
            g["sides"] = np.array([1, 0, 1], h5py.enum_dtype(dict(Left=0, Right=1))).reshape(shape)
            g["points"] = np.array([(1,), (2,), (3,)], [("x", "u1")]).reshape(shape)
            g["complex"] = np.array([1j, 2j, 3j]).reshape(shape)
            g["numbers"] = np.array([1, 2, 3]).reshape(shape)
            g["cells"] = np.array([f[n].ref for n in "cab"], h5py.ref_dtype).reshape(shape)
        "#,
    );
    for group in ["row", "column"] {
        let path = |name| format!("{group}/{name}");
        assert_eq!(get::<Vec<char>>(&file, &path("text")), ['a', 'b', 'c']);
        assert_eq!(get::<Vec<String>>(&file, &path("text")), ["a", "b", "c"]);
        let sides: Vec<Side> = get(&file, &path("sides"));
        assert_eq!(sides, [Side::Right, Side::Left, Side::Right]);
        let points: Vec<Point> = get(&file, &path("points"));
        assert_eq!(points, [1, 2, 3].map(|x| Point { x }));
        let complex: Vec<Complex> = get(&file, &path("complex"));
        assert_eq!(complex, [(0.0, 1.0), (0.0, 2.0), (0.0, 3.0)]);
        let numbers: Vec<Option<u8>> = get(&file, &path("numbers"));
        assert_eq!(numbers, [Some(1), Some(2), Some(3)]);
        let cells: Vec<Vec<f64>> = get_from_file(&file, &path("cells"));
        assert_eq!(cells, [vec![6.0], vec![1.0, 2.0], vec![3.0, 4.0, 5.0]]);
    }
    // A type with as many levels as the array still gets them all.
    assert_eq!(get::<Vec<Vec<u8>>>(&file, "row/numbers"), [[1, 2, 3]]);
    assert_eq!(
        get::<Vec<Vec<u8>>>(&file, "column/numbers"),
        [[1], [2], [3]]
    );
    assert_eq!(get::<Vec<[u8; 3]>>(&file, "row/numbers"), [[1, 2, 3]]);
    assert_eq!(
        get::<Vec<Vec<String>>>(&file, "row/text"),
        [["a", "b", "c"]]
    );
}

#[test]
fn text_ends_at_its_terminator_and_bytes_do_not() {
    let file = Scratch::written(
        r#"
        t = h5py.h5t.C_S1.copy(); t.set_size(8); t.set_strpad(h5py.h5t.STR_NULLTERM)
        d = h5py.h5d.create(f.id, b"name", t, h5py.h5s.create(h5py.h5s.SCALAR))
        d.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array(b"abc\0old\0", "S8"), t)
        assert f["name"][()] == b"abc"
        "#,
    );
    assert_eq!(get::<Value>(&file, "name"), "abc".into());
    assert_eq!(get::<String>(&file, "name"), "abc");
    assert_eq!(get_from_file::<ByteBuf>(&file, "name"), b"abc\0old\0");
    assert_eq!(get_from_file::<Vec<u8>>(&file, "name"), b"abc\0old\0");
}

#[test]
fn a_string_with_a_null_dataspace_is_empty() {
    let file = Scratch::written(
        r#"f.attrs["TITLE"] = h5py.Empty("S1"); f["title"] = h5py.Empty("S1"); f["x"] = h5py.Empty("f4")"#,
    );
    for path in ["TITLE", "title"] {
        assert_eq!(get_from_file::<String>(&file, path), "");
        assert_eq!(get::<Option<String>>(&file, path), None);
    }
    let number = Archive::open(&file).unwrap().get::<String>("x");
    assert_eq!(number.unwrap_err().kind(), ErrorKind::Mismatch);
}

#[test]
fn nested_sequences_in_a_value_load_as_arrays() {
    fn load<T: DeserializeOwned>(json: serde_json::Value) -> serde_hdf5::Result<T> {
        serde_hdf5::from_value(&serde_json::from_value(json).unwrap())
    }
    let mixed: Array2<f64> = load(json!([[1, 2.5], [-3, 4]])).unwrap();
    assert_eq!(mixed, arr2(&[[1.0, 2.5], [-3.0, 4.0]]));
    let cube: Array3<u8> = load(json!([[[1], [2]], [[3], [4]]])).unwrap();
    assert_eq!(cube[(1, 0, 0)], 3);
    let names: Matrix<String> = load(json!([["a"], ["b"]])).unwrap();
    assert_eq!(names[(1, 0)], "b");
    assert_eq!(load::<Tensor>(json!([[1, 2]])).unwrap().shape(), [1, 2]);
    assert_eq!(load::<Array2<f64>>(json!([[], []])).unwrap().dim(), (2, 0));
    let ragged = load::<Array2<f64>>(json!([[1], [2, 3]]));
    assert_eq!(ragged.unwrap_err().kind(), ErrorKind::Mismatch);

    let plane = Value::Sequence(vec![vec![1u8, 2].into(), vec![3u8, 4].into()]);
    let planes = Value::Sequence(vec![plane.clone(), plane]);
    let cube: Array3<f32> = serde_hdf5::from_value(&planes).unwrap();
    assert_eq!(cube[(1, 1, 0)], 3.0);
}

/// The fields of sprs's matrix, whose own tests are in `examples/models/`.
#[derive(PartialEq, Deserialize)]
struct CsMat {
    storage: String,
    nrows: usize,
    ncols: usize,
    indptr: Vec<usize>,
    indices: Vec<usize>,
    data: Vec<f64>,
}

#[test]
fn scipys_entries_are_sorted_and_their_duplicates_added() {
    let file = Scratch::written(
        r#"
        import anndata, scipy.sparse as sp
        m = sp.csr_matrix(([1, 2, 4, 8], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
        anndata.io.write_elem(f, "X", m)
        assert f["X/indices"][:].tolist() == [2, 0, 2, 1] and m.toarray().tolist() == [[2, 0, 5], [0, 8, 0]]
        "#,
    );
    let matrix: CsMat = get(&file, "X");
    assert_eq!(matrix.indptr, [0, 2, 3]);
    assert_eq!(matrix.indices, [0, 2, 1]);
    assert_eq!(matrix.data, [2.0, 5.0, 8.0]);
    let rows: Vec<SparseVector<u8>> = get(&file, "X");
    assert_eq!(
        rows[0],
        SparseVector::new(3, vec![0, 2], vec![2, 5]).unwrap()
    );
    assert_eq!(get::<Vec<u8>>(&file, "X/indices"), [2, 0, 2, 1]);
}

#[derive(Debug, Deserialize)]
struct Episode {
    actions: Array2<f64>,
}

fn episodes() -> Scratch {
    Scratch::written(
        r#"
        for n in 0, 2: f[f"data/demo_{n}/actions"] = [[n, 1.0], [2.0, 3.0]]
        f["data"].attrs.update(total=4, env="lift")
        "#,
    )
}

#[test]
fn a_field_can_take_the_other_members_of_a_group() {
    #[derive(Debug, Deserialize)]
    struct Demonstrations {
        total: u8,
        #[serde(rename = "$members")]
        episodes: BTreeMap<String, Episode>,
    }
    let file = episodes();
    let data: Demonstrations = get_from_file(&file, "data");
    assert_eq!(data.total, 4);
    assert!(data.episodes.keys().eq(["demo_0", "demo_2"]));
    assert_eq!(data.episodes["demo_2"].actions[(0, 0)], 2.0);

    file.edit(r#"del f["data/demo_2/actions"]"#);
    let error = Archive::open(&file).unwrap().get::<Demonstrations>("data");
    assert_eq!(error.unwrap_err().path(), "/data/demo_2");
}

#[test]
fn a_map_or_flatten_that_fails_names_the_place_and_the_way() {
    #[derive(Debug, Deserialize)]
    struct Flattened {
        #[serde(rename = "total")]
        _total: u8,
        #[serde(rename = "env")]
        _env: String,
        #[serde(flatten)]
        _episodes: BTreeMap<String, Episode>,
    }
    let file = episodes();
    let archive = Archive::open(&file).unwrap();

    let error = archive
        .get::<BTreeMap<String, Episode>>("data")
        .unwrap_err();
    assert_eq!(error.path(), "/data/total");
    assert!(error.message().contains("`$members`"), "{error}");

    let error = archive.get::<Flattened>("data").unwrap_err();
    assert_eq!(error.path(), "/data");
    assert!(error.message().contains("`demo_0/actions`"), "{error}");
    assert!(error.message().contains("`$members`"), "{error}");
}
