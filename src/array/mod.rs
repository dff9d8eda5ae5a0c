//! Arrays that need no other crate, and what the arrays of other crates look like to serde.

pub(crate) mod crates;
mod matrix;
mod sparse;
mod tensor;
pub(crate) mod transpose;
mod view;
pub(crate) mod words;

pub use matrix::Matrix;
pub use sparse::SparseVector;
pub(crate) use sparse::check_indices;
pub use tensor::Tensor;
pub use view::TensorView;
