//! JSON output: stored values, and the reports of `--json`.

mod elements;
mod keys;
mod syntax;
mod writer;

pub use self::syntax::print;
pub use self::writer::{Inexact, JsonWriter};
