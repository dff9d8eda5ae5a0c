#![doc = include_str!("../README.md")]

mod data;
mod error;
mod module;
mod optimizer;
mod restore;
mod running;
mod tree;

pub use error::{Error, Result};
pub use module::{ModuleState, load_module, save_module};
pub use optimizer::{OptimizerState, load_optimizer, save_optimizer};
