#![doc = include_str!("../README.md")]

mod builder;
mod fields;
mod lookup;
mod tensor;
mod var_map;

pub use builder::var_builder;
pub use fields::{Tensors, deserialize, serialize};
pub use var_map::load_var_map;
#[cfg(feature = "save")]
pub use var_map::save_var_map;
