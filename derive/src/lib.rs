//! The macros of [serde-hdf5](https://docs.rs/serde-hdf5), which re-exports and documents them.
//!
//! `parse` reads what the user wrote, and `expand` has one file for each thing that is generated.
//! The generated code is thin: its logic lives in `serde_hdf5::__private`.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Item};

use crate::parse::object::{ImplArguments, TraitArguments};
use crate::parse::storage::StorageArguments;

/// Makes the objects of a trait serializable. It goes on the trait and on each impl.
#[proc_macro_attribute]
pub fn object(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    match expand_object(arguments.into(), item.clone()) {
        Ok(expanded) => expanded.into(),
        Err(error) => report(&error, expand::object_impl::fallback(item)),
    }
}

/// Gives a type's fields storage hints and descriptions, and the type a version.
#[proc_macro_attribute]
pub fn storage(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    match expand_storage(arguments.into(), item.clone()) {
        Ok(expanded) => expanded.into(),
        Err(error) => report(&error, expand::storage::fallback(item)),
    }
}

/// Derives `Reflect` for a struct or an enum.
#[proc_macro_derive(Reflect, attributes(serde))]
pub fn reflect(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = syn::parse_macro_input!(item as DeriveInput);
    match expand::reflect::expand(&item) {
        Ok(expanded) => expanded.into(),
        Err(error) => error.to_compile_error().into(),
    }
}

fn expand_object(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    match syn::parse2(item)? {
        Item::Trait(item) => expand::object_trait::expand(&TraitArguments::parse(arguments)?, item),
        Item::Impl(item) => expand::object_impl::expand(&ImplArguments::parse(arguments)?, item),
        other => Err(Error::new_spanned(
            other,
            "`#[serde_hdf5::object]` goes on a trait and on its impls, not on the type",
        )),
    }
}

fn expand_storage(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let Ok(parsed) = syn::parse2(item.clone()) else {
        let message = "`#[serde_hdf5::storage]` goes on a struct or an enum";
        return Err(Error::new_spanned(item, message));
    };
    expand::storage::expand(&StorageArguments::parse(arguments)?, parsed)
}

/// Reports a mistake and keeps the item, so that the compiler does not report every use of it too.
fn report(error: &Error, item: TokenStream) -> proc_macro::TokenStream {
    let mut tokens = error.to_compile_error();
    tokens.extend(item);
    tokens.into()
}

/// The path of the hidden module that generated code calls into.
fn private() -> TokenStream {
    quote!(::serde_hdf5::__private)
}
