//! The Rust types that Python's files load into.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub epoch: u32,
    pub loss: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Stop,
    Scale(f32),
    Swap(u8, String),
    Move { x: i8, y: i8 },
}

#[serde_hdf5::object]
pub trait Kernel: Debug {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Gaussian {
    pub width: f64,
}

#[serde_hdf5::object(name = "Rbf")]
impl Kernel for Gaussian {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Linear;

#[serde_hdf5::object]
impl Kernel for Linear {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Polynomial(pub Vec<f32>);

#[serde_hdf5::object]
impl Kernel for Polynomial {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Switch(pub bool);

#[serde_hdf5::object]
impl Kernel for Switch {}

#[derive(Serialize, Deserialize)]
pub struct Square {
    size: u32,
}

#[serde_hdf5::storage(version = 2, from = Square)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub inputs: u32,
    pub outputs: u32,
}

impl From<Square> for Shape {
    fn from(old: Square) -> Self {
        Self {
            inputs: old.size,
            outputs: old.size,
        }
    }
}
