//! A stored value, read lazily.
//!
//! Our layout, plain HDF5, Shogun's files and `Value` all become [`Node`]s, so that there is one
//! deserializer with one set of conversions and errors.
//!
//! Every node is a column, and a value is a node with a row number. A lone value is row 0. A value
//! is looked at in three steps, each of which has a type:
//!
//! 1. A [`Cursor`] only says where the value is. Making one opens nothing.
//! 2. [`Cursor::resolve`] opens the object and follows masks, tags and row numbers. The
//!    [`Resolved`] value still has its marks, such as its type's name and its attributes.
//! 3. [`Resolved::bare`] takes those off. A [`Bare`] value can be viewed as text, a sequence, a map
//!    or an array.
//!
//! The modules build on one another in this order:
//!
//! | Modules | Job |
//! |---|---|
//! | `numbers`, `transposed`, `paging`, `paged`, `text`, `origin`, `shared` | what the leaves and the marks hold |
//! | `graph`, `build`, `distribution` | the kinds of node, and making them |
//! | `cursor`, `borrowed`, `marks` | from a place to a bare value |
//! | `describe`, `scalar`, `sequence`, `record`, `array`, `vector`, `touch` | the views of a bare value |
//! | `complex`, `sparse`, `dotted`, `present`, `field`, `path` | other crates' shapes, and paths |
//! | `conventions` | what MATLAB, netCDF, pandas and anndata mean by what they store |
//! | `open` | HDF5 objects as nodes |
//!
//! Only `open`, `origin`, `numbers`, `paging` and `paged` read from a file.

mod array;
mod borrowed;
mod build;
mod complex;
pub(crate) mod conventions;
mod cursor;
mod describe;
mod distribution;
mod dotted;
mod field;
mod graph;
mod marks;
mod numbers;
mod open;
mod origin;
mod paged;
mod paging;
mod path;
pub(crate) mod present;
mod record;
mod scalar;
mod sequence;
mod shared;
mod sparse;
mod text;
mod touch;
mod transposed;
mod vector;

pub(crate) use array::{ArrayView, NumberArray};
pub(crate) use borrowed::{BareRef, ContextRef, CursorRef};
pub(crate) use cursor::{Bare, Cursor, Peeled, Resolved, Wrapped};
pub(crate) use distribution::DealtRows;
pub(crate) use graph::{
    ArrayNode, Body, ChoiceNode, IndexOrder, ListNode, Mark, MaskedNode, Member, MemberPlace, Node,
    RecordKind, RecordNode, Redirect, RowPlan, SoleItem, SparseNode, SparseParts, TypeNames,
    Wrapper,
};
pub(crate) use marks::{Holder, Marks};
pub(crate) use numbers::{Author, Numbers};
pub(crate) use open::{Opener, Shortcut, Waypoint, member_value, root_value};
pub(crate) use origin::Origin;
pub(crate) use record::MapView;
pub(crate) use sequence::{ItemsRef, SequenceView};
pub(crate) use shared::{SharedValues, Sharing};
pub(crate) use text::{LabelColumn, TextColumn};
pub(crate) use vector::{Scalars, TupleRequest};
