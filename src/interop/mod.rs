//! Other systems' files, each behind its feature.
//!
//! No format depends on another. They share `input` and `output`, which open and write plain files.

#[cfg(feature = "dgl")]
pub mod dgl;
#[cfg(any(feature = "dgl", feature = "recordio", feature = "safetensors"))]
mod input;
#[cfg(any(
    feature = "dgl",
    feature = "recordio",
    feature = "safetensors",
    feature = "systemds"
))]
mod output;
#[cfg(feature = "recordio")]
pub mod recordio;
#[cfg(feature = "safetensors")]
pub mod safetensors;
#[cfg(any(
    feature = "dgl",
    feature = "recordio",
    feature = "shogun",
    feature = "systemds"
))]
mod settings;
#[cfg(feature = "shogun")]
pub mod shogun;
#[cfg(feature = "systemds")]
pub mod systemds;
