//! The model that the snapshots and the manual show.

use serde::{Deserialize, Serialize};
use serde_hdf5::{Matrix, Shared, SparseVector};

#[serde_hdf5::object]
trait Activation {}

#[derive(Serialize, Deserialize)]
struct LeakyRelu {
    slope: f64,
}

#[serde_hdf5::object]
impl Activation for LeakyRelu {}

#[derive(Serialize)]
struct Layer {
    weights: Matrix<f32>,
    activation: Box<dyn Activation>,
}

#[derive(Serialize)]
struct Step {
    epoch: u32,
    loss: Option<f64>,
}

#[derive(Serialize)]
pub struct Model {
    pub name: &'static str,
    rate: f64,
    embedding: Shared<Vec<f32>>,
    output: Shared<Vec<f32>>,
    layers: Vec<Layer>,
    history: Vec<Step>,
    support: Vec<SparseVector<f64>>,
}

pub fn model(rate: f64, layer_count: usize) -> Model {
    let mut elements = Vec::new();
    for row in 0..32 {
        for column in 0..64 {
            elements.push((row * column) as f32 * rate as f32);
        }
    }
    let weights = Matrix::new(32, 64, elements).unwrap();
    let layer = |_| Layer {
        weights: weights.clone(),
        activation: Box::new(LeakyRelu { slope: 0.1 }),
    };
    let step = |epoch| Step {
        epoch,
        loss: (epoch > 0).then(|| rate / f64::from(epoch)),
    };
    let tied = Shared::new(vec![0.5, f32::NAN, 2.0]);
    Model {
        name: "demo",
        rate,
        embedding: tied.clone(),
        output: tied,
        layers: (0..layer_count).map(layer).collect(),
        history: (0..1000).map(step).collect(),
        support: vec![SparseVector::new(9, vec![1, 4], vec![0.5, 2.0]).unwrap(); 2],
    }
}
