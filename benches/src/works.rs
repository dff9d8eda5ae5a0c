//! The values that are saved and loaded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Compression, ElementType, Layout, Matrix, Options, SparseVector, Tensor};
use serde_json::Value;

use crate::by_hand;
use crate::measure::Run;

/// A square of this side is 256 MiB of `f32`.
pub const SIDE: usize = 8192;

pub fn floats(len: usize) -> Vec<f32> {
    (0..len).map(|n| n as f32).collect()
}

#[serde_hdf5::object]
trait Layer {}

#[derive(Serialize, Deserialize)]
struct Dense {
    weights: Vec<f32>,
}

#[serde_hdf5::object]
impl Layer for Dense {}

#[derive(Serialize, Deserialize)]
struct Record {
    id: u64,
    feature: u32,
    threshold: f64,
    weight: f32,
    child: Option<u32>,
}

fn records(len: u32) -> Vec<Record> {
    (0..len)
        .map(|n| Record {
            id: n.into(),
            feature: n % 64,
            threshold: n.into(),
            weight: 0.5,
            child: (n % 3 > 0).then_some(n),
        })
        .collect()
}

#[derive(Serialize, Deserialize)]
struct Node {
    feature: u32,
    threshold: f64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

fn tree(nodes: u32) -> Option<Box<Node>> {
    let rest = nodes.checked_sub(1)?;
    Some(Box::new(Node { feature: nodes, threshold: 0.5, left: tree(rest / 3), right: tree(rest - rest / 3) }))
}

#[derive(Default, Serialize, Deserialize)]
#[rustfmt::skip]
struct Config {
    a: f64, b: f64, c: f64, d: f64, e: f64, f: f64, g: f64, h: f64,
    i: i64, j: i64, k: i64, l: i64, m: i64, n: i64,
    o: bool, p: bool, q: bool, r: String, s: String, t: String,
}

/// `scripts/bench` leaves the inputs that the Python peer shares beside the file.
fn input(run: &Run<'_>, name: &str) -> std::path::PathBuf {
    run.path.with_file_name(name)
}

pub fn measure(work: &str, run: &Run<'_>) -> Value {
    let (plain, big) = (Options::new(), || floats(SIDE * SIDE));
    let sparse = || {
        (0..20_000)
            .map(|n| SparseVector::new(100_000, (0..50).map(|k| n + 999 * k).collect(), floats(50)).unwrap())
            .collect::<Vec<_>>()
    };
    let ragged = |len: u32| (0..len).map(|n| (0..n % 20).collect()).collect::<Vec<Vec<u32>>>();
    let gpt2 = || {
        by_hand::read_safetensors(&input(run, "gpt2.safetensors"), |view| {
            Tensor::from_bytes(ElementType::F32, view.shape(), view.data()).unwrap()
        })
    };
    let normal = || bytemuck::pod_collect_to_vec::<u8, f32>(&std::fs::read(input(run, "normal.f32")).unwrap());
    match (work, run.peer) {
        ("vec", "plain file") => by_hand::plain(run, &big()),
        ("vec", "hdf5-metno") => by_hand::dense(run, &big()),
        ("vec", "safetensors") => by_hand::safetensors(run, &BTreeMap::from([("value".into(), big().into())])),
        ("vec", _) => run.serde(&big(), plain),
        ("matrix", _) => run.serde(&Matrix::new(SIDE, SIDE, big()).unwrap(), plain),
        ("tensor", _) => run.serde(&Tensor::new([SIDE, SIDE], big()).unwrap(), plain),
        ("object", _) => run.serde(&(Box::new(Dense { weights: big() }) as Box<dyn Layer>), plain),
        ("ndarray", _) => run.serde(&ndarray::Array2::from_shape_vec((SIDE, SIDE), big()).unwrap(), plain),
        ("nalgebra", _) => run.serde(&nalgebra::DMatrix::from_vec(SIDE, SIDE, big()), plain),
        ("gpt2", "safetensors") => by_hand::safetensors(run, &gpt2()),
        ("gpt2", _) => run.serde(&gpt2(), plain),
        ("records", _) => run.serde(&records(1_000_000), plain),
        ("records x10", _) => run.serde(&records(10_000_000), plain),
        ("ragged", _) => run.serde(&ragged(100_000), plain),
        ("ragged x10", _) => run.serde(&ragged(1_000_000), plain),
        ("tree", _) => run.serde(&tree(100_000), plain),
        ("forest", _) => run.serde(&serde_hdf5_models::forest(100), plain),
        ("sparse", "hdf5-metno") => by_hand::sparse(run, &sparse()),
        ("sparse", _) => run.serde(&sparse(), plain),
        ("packed", _) => run.serde(&sparse(), plain.layout("", Layout::Packed)),
        ("gzip", _) => run.serde(&normal(), plain.compression(Compression::Gzip(4))),
        ("zstd", _) => run.serde(&normal(), plain.compression(Compression::Zstd(3))),
        ("config", _) => {
            run.serde(&Config { r: "adam".into(), s: "adam".into(), t: "adam".into(), ..Config::default() }, plain)
        }
        _ => panic!("no work is called {work}"),
    }
}
