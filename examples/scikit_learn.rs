//! Loads the forest that `scikit_learn.py` has trained, and reproduces its predictions bit for bit.
//!
//! ```sh
//! python examples/scikit_learn.py forest.h5
//! cargo run --example scikit_learn -- forest.h5
//! ```

use std::env;
use std::error::Error;

use serde::Deserialize;
use serde_hdf5::Matrix;

/// The model, some images that it has not seen, and what scikit-learn made of them.
#[derive(Deserialize)]
struct Export {
    model: Model,
    images: Matrix<f64>,
    probabilities: Matrix<f64>,
}

#[derive(Deserialize)]
struct Model {
    mean: Vec<f64>,
    scale: Vec<f64>,
    trees: Vec<Vec<Node>>,
}

#[derive(Deserialize)]
enum Node {
    Split {
        feature: usize,
        threshold: f64,
        left: usize,
        right: usize,
    },
    /// The probability of each digit.
    Leaf([f64; 10]),
}

impl Model {
    fn predict(&self, image: &[f64]) -> [f64; 10] {
        let mut features = Vec::new();
        for (index, pixel) in image.iter().enumerate() {
            // scikit-learn's trees round their input to `f32`.
            features.push(((pixel - self.mean[index]) / self.scale[index]) as f32);
        }

        let mut sums = [0.0; 10];
        for tree in &self.trees {
            for (sum, probability) in sums.iter_mut().zip(leaf_for(tree, &features)) {
                *sum += probability;
            }
        }
        sums.map(|sum| sum / self.trees.len() as f64)
    }
}

fn leaf_for(tree: &[Node], features: &[f32]) -> [f64; 10] {
    let mut index = 0;
    loop {
        match tree[index] {
            Node::Leaf(probabilities) => return probabilities,
            Node::Split {
                feature,
                threshold,
                left,
                right,
            } => {
                let goes_left = f64::from(features[feature]) <= threshold;
                index = if goes_left { left } else { right };
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let Some(path) = env::args_os().nth(1) else {
        return Err("name the file that examples/scikit_learn.py has saved".into());
    };
    let export: Export = serde_hdf5::from_file(path)?;

    let count = export.images.rows();
    assert!(count > 0);
    for row in 0..count {
        let ours = export.model.predict(export.images.row(row));
        assert_eq!(ours, export.probabilities.row(row), "image {row}");
    }
    println!("The probabilities for all {count} images are identical to scikit-learn's.");
    Ok(())
}
