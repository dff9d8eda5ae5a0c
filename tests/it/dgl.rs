#![cfg(feature = "dgl")]
//! DGL's graph files, against ones that DGL wrote.

use std::fs;
use std::path::{Path, PathBuf};

use serde_hdf5::dgl::{self, Compressed, Coo, GraphFile, HeteroGraph, NodeType, Relation, Tensors};
use serde_hdf5::{ErrorKind, Tensor};
use serde_json::{Value, json};
use test_support::python::Scratch;

use crate::fixtures;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/dgl")
        .join(name)
}

fn graph(change: impl FnOnce(&mut Relation)) -> serde_hdf5::Result<HeteroGraph> {
    let mut relation = Relation::from_coo("n", "e", "n", Coo::new(vec![1i64, 0], vec![2i64, 1]));
    change(&mut relation);
    HeteroGraph::new(vec![NodeType::new("n", 3)], vec![relation])
}

#[test]
fn written_bytes_are_dgls_own() {
    let scratch = Scratch::new();
    let path = fixture("homo_csr_restricted.bin");
    dgl::write(&scratch, &dgl::read(&path).unwrap()).unwrap();
    let mut expected = fs::read(path).unwrap();
    expected[32..4096].fill(0);
    assert!(fs::read(&scratch).unwrap() == expected);
}

#[test]
fn graph_is_readable_in_h5py_and_is_checked_on_load() {
    let graph = dgl::read_graph(fixture("hetero_all_formats_i32.bin"), 0).unwrap();
    assert_eq!(
        graph.relations()[2].edges().unwrap(),
        [(2, 0), (0, 1), (1, 2), (0, 1)]
    );
    let scratch = Scratch::saved(&graph);
    let seen = scratch.check(
        "r = f['relations/2']; print(r.attrs['name'], r['coo/sources'][:], r['csr/indptr'].dtype)",
    );
    assert_eq!(seen.trim(), "follows [2 0 1 0] int32");
    assert_eq!(scratch.load::<HeteroGraph>(), graph);
    scratch.edit("f['relations/2/coo/sources'][0] = 9");
    assert!(
        scratch
            .error::<HeteroGraph>()
            .to_string()
            .contains("entry 0 is 9, which is outside 0..5")
    );
}

#[test]
fn many_graphs_survive_hdf5_and_load_by_index() {
    let mut file = dgl::read(fixture("multi_with_labels.bin")).unwrap();
    file.graphs = file.graphs.iter().cycle().take(100).cloned().collect();
    let scratch = Scratch::saved(&file);
    assert_eq!(scratch.load::<GraphFile>(), file);
    dgl::write(&scratch, &file).unwrap();
    assert_eq!(dgl::read_graph(&scratch, 99).unwrap(), file.graphs[99]);
    assert_eq!(
        dgl::read_graph(&scratch, 100).unwrap_err().kind(),
        ErrorKind::Range
    );
}

#[test]
fn tensor_file_is_read_and_told_from_graphs() {
    let tensors = dgl::read_tensors(fixture("tensor_dict.bin")).unwrap();
    assert_eq!(tensors["ids"].as_slice::<i64>().unwrap(), [-65, 9, 16, -1]);
    assert_eq!(
        dgl::read(fixture("tensor_dict.bin")).unwrap_err().kind(),
        ErrorKind::Mismatch
    );
}

#[test]
fn invalid_graphs_are_refused() {
    let refused = |cause: &str, change: fn(&mut Relation)| {
        let error = graph(change).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    };
    refused("no node type `x`", |r| r.source_type = "x".into());
    refused("at least one of", |r| r.coo = None);
    refused("other ids", |r| {
        r.coo = Some(Coo::new(vec![0i64], vec![0i32]))
    });
    refused("said to be sorted", |r| {
        r.coo.as_mut().unwrap().sources_sorted = true
    });
    refused("two edges have the id 1", |r| {
        r.coo.as_mut().unwrap().edge_ids = Some(vec![1i64, 1].into())
    });
    refused("different edges", |r| {
        r.csr = Some(Compressed::new(vec![0i64, 1, 2, 2], vec![1i64, 2]))
    });
    refused("there are 2 edges", |r| {
        _ = r.data.insert("w".into(), vec![0.5f32].into())
    });
}

#[test]
fn coo_is_written_in_the_order_of_its_edge_ids() {
    let scratch = Scratch::new();
    let graph = graph(|r| r.coo.as_mut().unwrap().edge_ids = Some(vec![1i64, 0].into()));
    dgl::write(&scratch, &GraphFile::new(vec![graph.unwrap()])).unwrap();
    let coo = Coo::new(vec![0i64, 1], vec![1i64, 2]);
    assert_eq!(
        dgl::read_graph(&scratch, 0).unwrap().relations()[0].coo,
        Some(coo)
    );
}

#[test]
fn tensor_that_dgl_would_change_leaves_the_old_file() {
    let scratch = Scratch::new();
    fs::write(&scratch, "old").unwrap();
    for tensor in [vec![true].into(), Tensor::new([], vec![1.0f32]).unwrap()] {
        let error =
            dgl::write_tensors(&scratch, &Tensors::from([("t".into(), tensor)])).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Unsupported, "/t"));
        assert_eq!(fs::read(&scratch).unwrap(), b"old");
    }
}

#[test]
fn every_truncation_names_file_and_offset() {
    let scratch = Scratch::new();
    let bytes = fs::read(fixture("homo_csr_restricted.bin")).unwrap();
    for len in (0..40).chain(4090..bytes.len()) {
        fs::write(&scratch, &bytes[..len]).unwrap();
        for error in [
            dgl::read(&scratch).unwrap_err(),
            dgl::read_graph(&scratch, 0).unwrap_err(),
        ] {
            assert_eq!(error.file(), Some(&*scratch.path));
            assert!(error.message().contains("at offset"), "{error}");
        }
    }
}

/// A tensor as the fixtures' JSON describes it.
fn describe_tensor(tensor: &Tensor) -> Value {
    let name = tensor.element_type().name();
    let values = if name.contains('f') {
        json!(tensor.clone().into_vec::<f64>().unwrap())
    } else {
        json!(tensor.clone().into_vec::<i64>().unwrap())
    };
    json!({"dtype": numpy_name(name), "shape": tensor.shape(), "values": values})
}

fn numpy_name(name: &str) -> String {
    name.replace('i', "int")
        .replace('u', "uint")
        .replace('f', "float")
}

fn describe(tensors: &Tensors) -> Value {
    let described = tensors
        .iter()
        .map(|(name, tensor)| (name.clone(), describe_tensor(tensor)));
    described.collect()
}

fn describe_nodes(nodes: &NodeType) -> Value {
    json!({"name": nodes.name, "num_nodes": nodes.count, "data": describe(&nodes.data)})
}

fn describe_relation(relation: &Relation) -> Value {
    let (sources, destinations): (Vec<_>, Vec<_>) = relation.edges().unwrap().into_iter().unzip();
    json!({
        "src_type": relation.source_type,
        "name": relation.name,
        "dst_type": relation.destination_type,
        "num_edges": sources.len(),
        "src": sources,
        "dst": destinations,
        "data": describe(&relation.data),
    })
}

fn stored_formats(relation: &Relation) -> Value {
    let mut formats = Vec::new();
    if relation.coo.is_some() {
        formats.push("coo");
    }
    if relation.csr.is_some() {
        formats.push("csr");
    }
    if relation.csc.is_some() {
        formats.push("csc");
    }
    json!(formats)
}

fn assert_graph_is(graph: &HeteroGraph, expected: &Value, path: &Path) {
    assert_eq!(
        numpy_name(graph.id_type().name()),
        expected["idtype"],
        "{path:?}"
    );
    let node_types: Value = graph.node_types().iter().map(describe_nodes).collect();
    assert_eq!(node_types, expected["node_types"], "{path:?}");
    let relations: Value = graph.relations().iter().map(describe_relation).collect();
    assert_eq!(relations, expected["edge_types"], "{path:?}");

    for relation in graph.relations() {
        assert_eq!(
            stored_formats(relation),
            expected["formats_stored"],
            "{path:?}"
        );
        let mut allowed = relation.allowed_formats.clone();
        allowed.sort_by_key(|format| format!("{format:?}"));
        assert_eq!(json!(allowed), expected["formats_allowed"], "{path:?}");
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_give_their_values_and_convert_both_ways() {
    for (path, expected) in fixtures::shared("dgl", "bin", 12) {
        let copy = Scratch::new();
        if let Some(expected) = expected.get("tensors") {
            dgl::write_tensors(&copy, &dgl::read_tensors(&path).unwrap()).unwrap();
            assert_eq!(describe(&dgl::read_tensors(&copy).unwrap()), *expected);
            continue;
        }

        let file = dgl::read(&path).unwrap();
        let expected_graphs = expected["graphs"].as_array().unwrap();
        assert_eq!(describe(&file.labels), expected["labels"]);
        assert_eq!(file.graphs.len(), expected_graphs.len());
        for (index, graph) in file.graphs.iter().enumerate() {
            assert_graph_is(graph, &expected_graphs[index], &path);
            assert_eq!(dgl::read_graph(&path, index).unwrap(), *graph);
        }

        dgl::write(&copy, &Scratch::saved(&file).load()).unwrap();
        assert_eq!(dgl::read(&copy).unwrap(), file, "{path:?}");
    }
}
