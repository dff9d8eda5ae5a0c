//! HDF5 objects as nodes: by their markers where they have any, and otherwise as they are.
//!
//! | Module | Job |
//! |---|---|
//! | `object` | an open object, and its attributes as markers |
//! | `opener` | what is known at one place in a file |
//! | `reserved`, `length` | our layout's names; the length that a column shows |
//! | `dialect` | whether markers count on an object, and which of its names are members |
//! | `cells`, `foreign_references` | the elements of datasets and attributes |
//! | `structure`, `forms`, `group`, `value` | an object as a lone value or as a column |
//! | `columns`, `tree`, `references` | the layouts that spread a sequence over several objects |
//! | `sparse_targets` | the sparse vectors that references point to |
//! | `detached` | a column that is read without the group that says how long it is |
//! | `start`, `shortcut`, `edit` | what the front door, an archive and the editor ask for |

mod cells;
mod columns;
mod detached;
mod dialect;
mod edit;
mod foreign_references;
mod forms;
mod group;
mod length;
mod object;
mod opener;
mod references;
mod reserved;
mod shortcut;
mod sparse_targets;
mod start;
mod structure;
mod tree;
mod value;

pub(crate) use edit::Waypoint;
pub(crate) use opener::Opener;
pub(crate) use shortcut::Shortcut;
pub(crate) use start::{member_value, root_value};
