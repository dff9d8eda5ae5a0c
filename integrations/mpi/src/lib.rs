#![doc = include_str!("../README.md")]

mod context;
mod error;
mod inventory;
mod load;
mod mpi_io;
mod part;
mod save;
mod sharded;
mod split;
mod team;
mod tiling;
mod walk;

pub use error::{Error, Result};
pub use load::{load, load_with};
/// The bindings that the communicators come from.
pub use mpi;
pub use save::{save, save_with};
pub use sharded::Sharded;
pub use split::Split;
