//! DGL's graphs, and the files of `dgl.save_graphs` and `save_tensors`.
//!
//! ```
//! use serde_hdf5::dgl::{self, Coo, GraphFile, HeteroGraph, NodeType, Relation};
//! # let folder = tempfile::tempdir()?;
//! # let (bin, h5) = (folder.path().join("graphs.bin"), folder.path().join("graphs.h5"));
//!
//! let mut users = NodeType::new("user", 3);
//! users.data.insert("age".into(), vec![31i32, 27, 45].into());
//! let follows = Relation::from_coo("user", "follows", "user", Coo::new(vec![0i64, 1], vec![1i64, 2]));
//! dgl::write(&bin, &GraphFile::new(vec![HeteroGraph::new(vec![users], vec![follows])?]))?;
//!
//! let graph = dgl::read_graph(&bin, 0)?;
//! assert_eq!(graph.relations()[0].edges()?, [(0, 1), (1, 2)]);
//! serde_hdf5::to_file(&h5, &graph)?;
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

mod edges;
mod graph;
mod input;
mod read;
mod wire;
mod write;

pub use edges::{Compressed, Coo, Format};
pub use graph::{GraphFile, HeteroGraph, NodeType, Relation, Tensors};
pub use read::{read, read_graph, read_tensors};
pub use write::{write, write_tensors};
