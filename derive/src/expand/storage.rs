//! `#[storage]`: hints on fields, and a version on the type.
//!
//! A derive cannot change serde's impls, so this attribute rewrites the item before serde sees it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Error, Field, parse_quote};

use super::{hints, version};
use crate::parse::storage::{Derives, StorageArguments};
use crate::parse::{ends_in, list_items};

pub fn expand(arguments: &StorageArguments, mut item: DeriveInput) -> syn::Result<TokenStream> {
    let derives = Derives::of(&item)?;
    if !derives.serialize && !derives.deserialize {
        let message =
            "`#[serde_hdf5::storage]` must come before `#[derive(Serialize, Deserialize)]`";
        return Err(Error::new_spanned(&item.ident, message));
    }

    let mut original = item.clone();
    let hint_functions = hints::expand(&mut item, derives)?;
    let Some(number) = &arguments.version else {
        if let Some(previous) = &arguments.previous {
            let message = "`from` needs the version that this type is: `version = N`";
            return Err(Error::new_spanned(previous, message));
        }
        return Ok(quote!(#item #hint_functions));
    };

    // A versioned type gets serde's traits from us, so it no longer derives them.
    let versioned = version::expand(item, derives, number, arguments.previous.as_ref())?;
    remove_serde_derives(&mut original)?;
    remove_attributes(&mut original, "hdf5");
    // Without a derive that declares it, `#[serde]` is an unknown attribute.
    if !derives.reflect {
        remove_attributes(&mut original, "serde");
    }
    Ok(quote!(#original #hint_functions #versioned))
}

/// The item to keep after a mistake, without the attributes that only this macro understands.
pub fn fallback(item: TokenStream) -> TokenStream {
    let Ok(mut item) = syn::parse2::<DeriveInput>(item.clone()) else {
        return item;
    };
    remove_attributes(&mut item, "hdf5");
    item.into_token_stream()
}

/// The fields of a struct, or those of all variants of an enum.
pub fn fields_mut(item: &mut DeriveInput) -> Vec<&mut Field> {
    match &mut item.data {
        Data::Struct(data) => data.fields.iter_mut().collect(),
        Data::Enum(data) => {
            let variants = data.variants.iter_mut();
            variants.flat_map(|variant| &mut variant.fields).collect()
        }
        Data::Union(_) => Vec::new(),
    }
}

/// Filters the attributes of the item, its variants and its fields.
pub fn retain_attributes(item: &mut DeriveInput, keep: impl Fn(&Attribute) -> bool) {
    item.attrs.retain(&keep);
    if let Data::Enum(data) = &mut item.data {
        for variant in &mut data.variants {
            variant.attrs.retain(&keep);
        }
    }
    for field in fields_mut(item) {
        field.attrs.retain(&keep);
    }
}

fn remove_attributes(item: &mut DeriveInput, name: &str) {
    retain_attributes(item, |attribute| !attribute.path().is_ident(name));
}

fn remove_serde_derives(item: &mut DeriveInput) -> syn::Result<()> {
    for attribute in &mut item.attrs {
        if !attribute.path().is_ident("derive") {
            continue;
        }
        let mut derives = list_items(attribute.meta.require_list()?)?;
        derives.retain(|derive| !ends_in(derive.path(), "Serialize"));
        derives.retain(|derive| !ends_in(derive.path(), "Deserialize"));
        *attribute = parse_quote!(#[derive(#(#derives),*)]);
    }
    Ok(())
}
