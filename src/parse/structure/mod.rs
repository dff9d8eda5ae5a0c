//! The structures of the "HDF5 File Format Specification", version 4.0.
//!
//! Each file names the section that it implements, and reads the fields in that section's order.
//! Where the specification is unclear, libhdf5's behaviour decides.

pub(super) mod btree1;
pub(super) mod btree2;
pub(super) mod cache_image;
pub(super) mod checksum;
pub(super) mod extensible_array;
pub(super) mod fixed_array;
pub(super) mod fractal_heap;
#[cfg(saving)]
pub(super) mod free_space;
pub(super) mod global_heap;
pub(super) mod local_heap;
pub(crate) mod lookup3;
pub(super) mod message;
pub(super) mod object_header;
pub(super) mod reference;
pub(super) mod selection;
pub(super) mod shared_message;
pub(super) mod superblock;
pub(super) mod symbol_table;
pub(super) mod virtual_mappings;
