//! Our layout as data: every fact that the writer and the reader share. See `docs/format.md`.

pub(crate) mod arrangement;
pub(crate) mod json;
mod markers;
pub(crate) mod names;
pub(crate) mod survey;
pub(crate) mod version;

pub(crate) use markers::{Form, GroupKind, Nothing, text_attribute};
