//! The arguments of `#[storage]`, and the derives that follow it.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{DeriveInput, LitInt, Type};

use super::{ends_in, list_items};

#[derive(Default)]
pub struct StorageArguments {
    pub version: Option<LitInt>,
    /// The type of the version before this one.
    pub previous: Option<Type>,
}

impl StorageArguments {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut arguments = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("version") {
                arguments.version = Some(meta.value()?.parse()?);
            } else if meta.path.is_ident("from") {
                arguments.previous = Some(meta.value()?.parse()?);
            } else {
                return Err(meta.error(
                    "expected `version = N` or `from = PreviousType`; \
                     hints go on fields, as `#[hdf5(...)]`",
                ));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(arguments)
    }
}

/// Which of the derives that matter to `#[storage]` an item has.
#[derive(Clone, Copy, Default)]
pub struct Derives {
    pub serialize: bool,
    pub deserialize: bool,
    pub reflect: bool,
}

impl Derives {
    pub fn of(item: &DeriveInput) -> syn::Result<Self> {
        let mut derives = Self::default();
        for attribute in &item.attrs {
            if !attribute.path().is_ident("derive") {
                continue;
            }
            for derive in list_items(attribute.meta.require_list()?)? {
                derives.serialize |= ends_in(derive.path(), "Serialize");
                derives.deserialize |= ends_in(derive.path(), "Deserialize");
                derives.reflect |= ends_in(derive.path(), "Reflect");
            }
        }
        Ok(derives)
    }
}
