//! Reading what the user wrote: the arguments of our attributes, and serde's own attributes.

pub mod case;
pub mod hint;
pub mod object;
pub mod serde;
pub mod storage;
pub mod text;

use syn::punctuated::Punctuated;
use syn::{Meta, MetaList, Token};

/// The comma-separated items of a list such as `serde(a, b = "c")` or `derive(A, B)`.
pub fn list_items(list: &MetaList) -> syn::Result<Vec<Meta>> {
    let items = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
    Ok(items.into_iter().collect())
}

/// Whether a path such as `serde::Serialize` ends in this name.
pub fn ends_in(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}
