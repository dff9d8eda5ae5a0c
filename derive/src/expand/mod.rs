//! The generated code, with one file for each thing that is expanded.

mod access;
mod hints;
mod merge;
pub mod object_impl;
pub mod object_trait;
pub mod reflect;
pub mod storage;
mod version;

use syn::{Generics, parse_quote};

/// These generics with serde's lifetime `'de` in front.
fn with_de_lifetime(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    generics.params.insert(0, parse_quote!('de));
    generics
}

/// Bounds every type parameter by `'static`, which a type needs to have a `TypeId`.
fn require_static(generics: &mut Generics) {
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!('static));
    }
}
