//! The layout as data: every fact that the writer and the reader share. See `docs/format.md`.

mod markers;
pub(crate) mod names;
pub(crate) mod version;

pub(crate) use markers::{Form, GroupKind, Nothing};

/// A collection of up to this many elements is stored as a group.
pub(crate) const FEW: usize = 64;
/// An array of this many bytes is large: it goes to the file as soon as it is met.
pub(crate) const LARGE: usize = 64 << 10;
/// A longer collection is still a group if its large arrays weigh this much for each element.
pub(crate) const HEAVY: usize = 8 << 10;
