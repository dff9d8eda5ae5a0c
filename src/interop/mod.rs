//! Other systems' files, each a leaf behind its feature.

#[cfg(feature = "dgl")]
pub mod dgl;
#[cfg(any(feature = "dgl", feature = "recordio", feature = "safetensors", feature = "systemds"))]
mod output;
#[cfg(feature = "recordio")]
pub mod recordio;
#[cfg(feature = "safetensors")]
pub mod safetensors;
#[cfg(feature = "shogun")]
pub mod shogun;
#[cfg(feature = "systemds")]
pub mod systemds;
