//! Other crates' models, saved and loaded with no annotation: each predicts as it did before.

use linfa::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Saves and loads a model, and compares what `predict` makes of both.
fn check<M: Serialize + DeserializeOwned, P: PartialEq>(
    name: &str,
    model: &M,
    predict: impl Fn(&M) -> P,
) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.h5");
    serde_hdf5::to_file(&path, model)?;
    let loaded: M = serde_hdf5::from_file(&path)?;
    assert!(predict(&loaded) == predict(model), "{name} changed");
    println!("{name:28} {:>8} bytes, identical", path.metadata()?.len());
    Ok(())
}

#[typetag::serde(tag = "type")]
trait Layer: std::fmt::Debug {}

#[derive(Debug, Serialize, Deserialize)]
struct Dense {
    weights: ndarray::Array2<f32>,
    scale: f32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Bias(Vec<f32>);

#[typetag::serde]
impl Layer for Dense {}
#[typetag::serde]
impl Layer for Bias {}

fn main() -> Outcome {
    check_smartcore()?;
    check_linfa()?;
    check_petgraph()?;
    check_typetag()
}

fn check_smartcore() -> Outcome {
    let (images, _) = serde_hdf5_models::digits();
    let forest = serde_hdf5_models::forest(10);
    check("smartcore forest", &forest, |forest| {
        forest.predict(&images).ok()
    })
}

fn check_linfa() -> Outcome {
    let iris = linfa_datasets::iris();
    let versicolor = iris.clone().map_targets(|&species| species == 1);
    let diabetes = linfa_datasets::diabetes();
    let wine = linfa_datasets::winequality();

    let linear = linfa_linear::LinearRegression::new().fit(&diabetes)?;
    check("linfa linear", &linear, |model| {
        model.predict(diabetes.records())
    })?;

    let logistic = linfa_logistic::LogisticRegression::default().fit(&versicolor)?;
    check("linfa logistic", &logistic, |model| {
        model.predict_probabilities(iris.records())
    })?;

    let multinomial = linfa_logistic::MultiLogisticRegression::default()
        .max_iterations(20)
        .fit(&iris)?;
    check("linfa multinomial logistic", &multinomial, |model| {
        model.predict_probabilities(iris.records())
    })?;

    let tree = linfa_trees::DecisionTree::params().fit(&wine)?;
    check("linfa tree", &tree, |model| model.predict(wine.records()))?;

    let svm = linfa_svm::Svm::<f64, bool>::params()
        .gaussian_kernel(2.0)
        .fit(&versicolor)?;
    check("linfa SVM", &svm, |model| model.predict(iris.records()))?;

    let k_means = linfa_clustering::KMeans::params(3).fit(&iris)?;
    check("linfa k-means", &k_means, |model| {
        model.predict(iris.records())
    })
}

fn check_petgraph() -> Outcome {
    let edges = (0..500).map(|n| (n, n * 7 % 500, n as f32));
    let mut graph = petgraph::stable_graph::StableGraph::<u32, f32>::from_edges(edges);
    graph.remove_node(0.into());
    check("petgraph", &graph, |graph| format!("{graph:?}"))
}

fn check_typetag() -> Outcome {
    let layers: Vec<Box<dyn Layer>> = vec![
        Box::new(Dense {
            weights: ndarray::Array2::eye(3),
            scale: 0.5,
        }),
        Box::new(Bias(vec![1.0])),
    ];
    check("typetag objects", &layers, |layers| format!("{layers:?}"))
}

#[test]
fn models_predict_identically() -> Outcome {
    main()
}
