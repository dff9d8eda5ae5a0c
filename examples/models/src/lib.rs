//! The forest that the demo, the tests and the benchmarks share.

use smartcore::ensemble::random_forest_classifier::{
    RandomForestClassifier, RandomForestClassifierParameters,
};
use smartcore::linalg::basic::matrix::DenseMatrix;

pub type Forest = RandomForestClassifier<f32, u32, DenseMatrix<f32>, Vec<u32>>;

/// The UCI optical digits (E. Alpaydin and C. Kaynak), as smartcore ships them.
pub fn digits() -> (DenseMatrix<f32>, Vec<u32>) {
    let digits = smartcore::dataset::digits::load_dataset();
    let images = DenseMatrix::new(digits.num_samples, digits.num_features, digits.data, false)
        .expect("the data is rectangular");
    let labels = digits.target.iter().map(|&digit| digit as u32).collect();
    (images, labels)
}

/// A forest of this many trees, trained on [`digits`].
pub fn forest(trees: u16) -> Forest {
    let (images, labels) = digits();
    let parameters = RandomForestClassifierParameters::default().with_n_trees(trees);
    Forest::fit(&images, &labels, parameters).expect("the data is valid")
}

/// A trait that the tests implement from another crate.
#[serde_hdf5::object]
pub trait Classifier {
    fn classify(&self, images: &DenseMatrix<f32>) -> Vec<u32>;
}
