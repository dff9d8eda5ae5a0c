//! Many small things: the number of objects follows the type, and not the data.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Layout, Matrix, Options, SparseVector, Tensor};
use serde_json::json;
use test_support::python::Scratch;

use crate::model::{Activation, Layer, round_trip};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: u64,
    pub name: String,
    pub cut: Option<f64>,
    pub side: Side,
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub note: Option<u8>,
}

pub fn rows(len: u64) -> Vec<Row> {
    let row = |id| Row {
        id,
        name: format!("row {id}"),
        cut: (id % 3 > 0).then_some(id as f64),
        side: [Side::Left, Side::Right][id as usize % 2],
        note: (id % 2 == 1).then_some(7),
    };
    (0..len).map(row).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub feature: u32,
    pub left: Option<Box<Tree>>,
    pub right: Option<Box<Tree>>,
    pub after: f32,
}

/// A lopsided tree with this many nodes.
pub fn tree(nodes: u32) -> Tree {
    let child = |nodes| (nodes > 0).then(|| Box::new(tree(nodes)));
    Tree {
        feature: nodes,
        left: child((nodes - 1) / 3),
        right: child(nodes - 1 - (nodes - 1) / 3),
        after: nodes as f32 / 2.0,
    }
}

/// Checks the round trip, the number of objects, and the size as a multiple of bincode's.
#[track_caller]
fn compact<T: Serialize + DeserializeOwned + PartialEq>(value: &T, times_bincode: f64) -> Scratch {
    let file = Scratch::saved(value);
    assert!(file.load::<T>() == *value);
    assert!(file.objects() < 50, "{} objects", file.objects());
    let ratio = file.size() as f64 / bincode::serialized_size(value).unwrap() as f64;
    assert!(ratio <= times_bincode, "{ratio} times bincode's size");
    file
}

#[test]
fn flat_records_drop_into_pandas() {
    for len in [4, 5000] {
        Scratch::saved(&BTreeMap::from([("nodes", rows(len))])).check(&format!(
            r#"
            import pandas
            table = pandas.DataFrame({{name: column[:] for name, column in f["nodes"].items()}})
            assert len(table) == {len}
            assert table["id"].dtype == "u8"
            assert table["name"][3] == b"row 3"
            assert table["cut"][:3].isna().tolist() == [True, False, False]
            assert (~table["$some.cut"][:3]).tolist() == [True, False, False]
            assert h5py.check_enum_dtype(f["nodes/side"].dtype) == dict(Left=0, Right=1)
            assert table["side"][1] == 1
            assert table["$has.note"][:2].tolist() == [False, True]
            assert table["note"][1] == 7
            "#
        ));
    }
}

#[test]
fn every_layout_loads_into_the_same_type() {
    for layout in [Layout::Groups, Layout::Columns, Layout::Compound] {
        let options = Options::new().layout("nodes", layout);
        let file = Scratch::saved_with(&options, &BTreeMap::from([("nodes", rows(70))]));
        assert_eq!(file.load::<BTreeMap<String, Vec<Row>>>()["nodes"], rows(70));
        let archive = Archive::open(&file).unwrap();
        assert_eq!(archive.get::<f64>("nodes/68/cut").unwrap(), 68.0);
        file.check(match layout {
            Layout::Groups => r#"assert f["nodes/68"].attrs["cut"] == 68"#,
            Layout::Columns => r#"assert f["nodes/cut"][68] == 68"#,
            _ => r#"assert f["nodes"].shape == (70,) and f["nodes"][68]["cut"] == 68"#,
        });
    }
}

#[test]
fn a_million_records_and_ragged_rows_stay_small() {
    #[derive(PartialEq, Serialize, Deserialize)]
    struct Node {
        feature: usize,
        cut: Option<f64>,
        left: Option<usize>,
    }
    fn nodes(len: usize, split_every: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        for n in 0..len {
            let is_split = n % split_every == 1;
            nodes.push(Node {
                feature: n,
                cut: is_split.then_some(0.5),
                left: is_split.then_some(n),
            });
        }
        nodes
    }
    compact(&nodes(1_000_000, 2), 1.5);
    compact(&nodes(100_000, 20), 1.5);

    let ragged: Vec<Vec<u32>> = (0..100_000).map(|n| (0..n % 9).collect()).collect();
    compact(&ragged, 1.5);
}

#[test]
fn large_maps_are_keys_and_values() {
    let mut vocabulary = BTreeMap::new();
    for n in 0..50_000u32 {
        let suffix_len = if n % 999 == 0 { 40 } else { 2 };
        vocabulary.insert(format!("{n}{}", "w".repeat(suffix_len)), n);
    }
    compact(&vocabulary, 1.1).check(r#"assert f["values"].shape == (50000,)"#);

    let mut embeddings = BTreeMap::new();
    for n in 0..100_000 {
        embeddings.insert(format!("word{n}"), vec![n as f32; 8]);
    }
    compact(&embeddings, 1.1).check(
        r#"
        assert f["values"].shape == (100000, 8)
        assert f["keys"][0] == b"word0"
        "#,
    );
}

#[test]
fn nested_data_and_mixed_rows_are_columns_too() {
    #[derive(PartialEq, Serialize, Deserialize)]
    struct Deep {
        edge: Option<(u32, u32, f32)>,
        activation: Activation,
        rows: Vec<Row>,
        patch: Matrix<u8>,
        sparse: SparseVector<f32>,
    }
    let activations = [
        Activation::Relu,
        Activation::Leaky(0.1),
        Activation::Clamp(1.0, 2.0),
        Activation::Elu { alpha: 1.0 },
    ];
    let deep = |n: usize| {
        let height = n % 3;
        let mut rows = rows(2 + 2 * height as u64);
        for row in &mut rows {
            row.note = Some(1);
        }
        Deep {
            edge: (n > 0).then_some((n as u32, n as u32, 0.5)),
            activation: activations[n % 4].clone(),
            rows,
            patch: Matrix::new(height, 2, vec![1; height * 2]).unwrap(),
            sparse: SparseVector::new(5 + n, vec![4], vec![1.0]).unwrap(),
        }
    };
    compact(&(0..5000).map(deep).collect::<Vec<_>>(), 1.5);

    let json = |n| match n % 3 {
        0 => json!({"id": n, "tags": ["a", n]}),
        1 => json!({"id": -0.5, "more": null}),
        _ => json!("text"),
    };
    compact(&(0..20_000).map(json).collect::<Vec<_>>(), 1.5);
}

#[test]
fn heavy_elements_and_maps_of_tensors_stay_groups() {
    let layer = Layer {
        weights: Matrix::new(128, 129, vec![0.5; 128 * 129]).unwrap(),
        bias: vec![1.0],
        activation: Activation::Relu,
    };
    let mut tensors = BTreeMap::new();
    for n in 0..100 {
        tensors.insert(format!("t{n}"), Tensor::from(vec![n]));
    }
    let value = (vec![layer; 100], tensors);
    Scratch::saved(&value).check(
        r#"
        assert f["0/99/weights"].shape == (128, 129)
        assert f["1/t99"][0] == 99
        "#,
    );

    let file = Scratch::saved_with(&Options::new().layout("0", Layout::Columns), &value);
    file.check(r#"assert f["0/weights"].shape == (100, 128, 129)"#);
    assert!(value == file.load());
    assert!(
        file.size() < 128 * 129 * 4 * 110,
        "they were not written twice"
    );
}

#[test]
fn one_large_row_does_not_make_an_object_of_every_row() {
    let mut rows = Vec::new();
    for n in 0..50_000 {
        let len = if n < 2 { 100_000 } else { n % 5 };
        rows.push((n, vec![1u8; len]));
    }
    compact(&rows, 1.5);
}

#[test]
fn trees_are_one_table() {
    compact(&tree(100_000), 4.0).check(
        r#"
        assert f["nodes/feature"][0] == 100000
        assert f["nodes/left"][0] == 1
        assert f["nodes/after"].shape == (100000,)
        "#,
    );
    Scratch::saved(&tree(5)).check(r#"assert f["right"].attrs["feature"] == 3"#);
    round_trip((1..200).map(tree).collect::<Vec<_>>());
}

#[test]
fn trees_of_enums_and_tuples_are_one_table_too() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Expression {
        Zero,
        Leaf(f64),
        Sum(Vec<Expression>),
        Pair {
            left: Box<Expression>,
            right: Box<Expression>,
        },
    }
    fn grow(depth: u8) -> Expression {
        match depth {
            0 => Expression::Zero,
            1 => Expression::Leaf(1.0),
            _ if depth.is_multiple_of(2) => Expression::Sum(vec![grow(depth - 1), grow(depth - 2)]),
            _ => Expression::Pair {
                left: grow(depth - 1).into(),
                right: grow(depth - 2).into(),
            },
        }
    }
    compact(&grow(20), 4.0);

    #[derive(PartialEq, Serialize, Deserialize)]
    struct Unnamed(f64, Option<Box<Unnamed>>, Option<Box<Unnamed>>);
    fn unnamed(depth: u8) -> Option<Box<Unnamed>> {
        let below = depth.checked_sub(1)?;
        let node = Unnamed(depth.into(), unnamed(below), unnamed(below));
        Some(Box::new(node))
    }
    compact(&unnamed(13), 4.0);
}

#[test]
fn packed_vectors_are_a_matrix_that_scipy_slices() {
    let mut vectors = Vec::new();
    for n in 0..300 {
        let len = n % 3;
        let indices = (n..n + len).collect();
        vectors.push(SparseVector::new(400, indices, vec![n as f32; len]).unwrap());
    }
    let options = Options::new().layout("x", Layout::Packed);
    let file = Scratch::saved_with(&options, &BTreeMap::from([("x", &vectors)]));
    file.check(
        r#"
        import anndata
        x = anndata.io.read_elem(f["x"])
        assert x.shape == (300, 400)
        assert x[2:3, 2:5].toarray().tolist() == [[2, 2, 0]]
        "#,
    );
    let loaded: BTreeMap<String, Vec<SparseVector<f32>>> = file.load();
    assert_eq!(loaded["x"], vectors);
    round_trip(vectors);
}

#[test]
fn ndarray_is_a_dataset_and_a_look_alike_is_not() {
    let element = |(a, b, c): (usize, usize, usize)| (a * 10_000 + b * 100 + c) as f64;
    let big = ndarray::Array3::from_shape_fn((30, 40, 50), element).reversed_axes();
    let file = Scratch::saved(&big);
    file.check(r#"assert f["value"].shape == (50, 40, 30) and f["value"][1, 2, 3] == 30201"#);
    assert_eq!(file.load::<ndarray::ArrayD<f64>>(), big.clone().into_dyn());
    assert_eq!(file.load::<Vec<Vec<Vec<f32>>>>()[1][2][3], 30201.0);
    let error = file.error::<ndarray::Array2<f64>>().to_string();
    assert!(error.ends_with("expected a 2-D array, found a 3-D one of shape [50, 40, 30]"));
    round_trip(ndarray::arr2(&[["a".to_string(), "b".into()]]));

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Array {
        v: u8,
        dim: Vec<usize>,
        data: Vec<f32>,
    }
    for (v, len) in [(1, 5), (2, 6), (1, 60_000)] {
        let look_alike = Array {
            v,
            dim: vec![2, 3],
            data: vec![1.0; len],
        };
        Scratch::saved(&look_alike)
            .check(r#"assert f["dim"][:].tolist() == [2, 3] and f["data"].ndim == 1"#);
        round_trip(vec![
            Array {
                v: 1,
                dim: vec![1],
                data: vec![1.0],
            },
            look_alike.clone(),
            look_alike,
        ]);
    }
}

#[test]
fn empty_tensors_keep_their_type_in_columns() {
    let growing: Vec<Tensor> = (0..70).map(|len| vec![0f32; len].into()).collect();
    round_trip(growing);

    let mut alternating = Vec::new();
    for _ in 0..35 {
        alternating.push(Tensor::from(Vec::<i8>::new()));
        alternating.push(Tensor::from(vec![1f32]));
    }
    round_trip(alternating);
}

#[test]
fn structs_that_resemble_arrays_or_markers_come_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Matrix {
        rows: usize,
        cols: usize,
        #[serde(alias = "values")]
        data: Vec<f64>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Sparse {
        Csr {
            nrows: usize,
            ncols: usize,
            row_offsets: Vec<usize>,
            col_indices: Vec<usize>,
            values: Vec<f64>,
        },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Element {
        id: u32,
        #[serde(rename = "$value", default, skip_serializing_if = "Option::is_none")]
        body: Option<u8>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct NotComplex {
        r: f32,
        i: f32,
    }
    round_trip(Matrix {
        rows: 1,
        cols: 2,
        data: vec![1.0, 2.0],
    });
    for row_offsets in [vec![0, 1], vec![1, 2]] {
        round_trip(Sparse::Csr {
            nrows: 1,
            ncols: 3,
            row_offsets,
            col_indices: vec![1],
            values: vec![5.0],
        });
    }
    round_trip(Element { id: 1, body: None });
    round_trip(ndarray::Array2::from_elem((100, 100), Some(1.0)));
    let compound = Options::new().layout("", Layout::Compound);
    let file = Scratch::saved_with(&compound, &vec![NotComplex { r: 1.0, i: 2.0 }]);
    file.check(r#"assert f["i"][0] == 2"#);
}
