//! The macros of [serde-hdf5](https://docs.rs/serde-hdf5), which re-exports and documents them.

mod object;
mod parse;
mod reflect;
mod storage;

use proc_macro::TokenStream;

/// Makes the objects of a trait serializable. It goes on the trait and on each impl.
#[proc_macro_attribute]
pub fn object(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    object::expand(arguments.into(), item.clone())
        .unwrap_or_else(|error| with_error(&error, object::fallback(item)))
        .into()
}

/// Gives a type's fields storage hints and descriptions, and the type a version.
#[proc_macro_attribute]
pub fn storage(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    storage::expand(arguments.into(), item.clone())
        .unwrap_or_else(|error| with_error(&error, storage::fallback(item)))
        .into()
}

/// Derives `Reflect` for a struct with named fields or an enum.
#[proc_macro_derive(Reflect, attributes(serde))]
pub fn reflect(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(|item| reflect::expand(&item)).unwrap_or_else(|error| error.to_compile_error()).into()
}

/// Keeping the item keeps the compiler from reporting every use of it too.
fn with_error(error: &syn::Error, item: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
    error.to_compile_error().into_iter().chain(item).collect()
}
