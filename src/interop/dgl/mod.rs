//! DGL's graphs, and the files of `dgl.save_graphs` and `save_tensors`.
//!
//! ```
//! use serde_hdf5::dgl::{self, Coo, GraphFile, HeteroGraph, NodeType, Relation};
//! # let folder = tempfile::tempdir()?;
//! # let bin = folder.path().join("graphs.bin");
//! # let h5 = folder.path().join("graphs.h5");
//!
//! let mut users = NodeType::new("user", 3);
//! users.data.insert("age".into(), vec![31i32, 27, 45].into());
//! let edges = Coo::new(vec![0i64, 1], vec![1i64, 2]);
//! let follows = Relation::from_coo("user", "follows", "user", edges);
//! let graph = HeteroGraph::new(vec![users], vec![follows])?;
//! dgl::write(&bin, &GraphFile::new(vec![graph]))?;
//!
//! let graph = dgl::read_graph(&bin, 0)?;
//! assert_eq!(graph.relations()[0].edges()?, [(0, 1), (1, 2)]);
//! serde_hdf5::to_file(&h5, &graph)?;
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

mod decode_graph;
mod decoder;
mod edges;
mod encode_graph;
mod encoder;
mod graph;
mod read;
mod relation;
mod wire;
mod write;

pub use edges::{Compressed, Coo, Format};
pub use graph::{GraphFile, HeteroGraph, NodeType, Tensors};
pub use read::{read, read_graph, read_tensors};
pub use relation::Relation;
pub use write::{write, write_tensors, write_tensors_with, write_with};
