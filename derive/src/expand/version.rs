//! A version on a type.
//!
//! serde's derives go on a hidden twin of the item, as a `remote` definition of it. The item's own
//! impls deal with the version, and leave the content to the twin.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, LitInt, Type, parse_quote};

use super::storage::retain_attributes;
use super::with_de_lifetime;
use crate::parse::serde::SerdeAttributes;
use crate::parse::storage::Derives;
use crate::private;

pub fn expand(
    item: DeriveInput,
    derives: Derives,
    version: &LitInt,
    previous: Option<&Type>,
) -> syn::Result<TokenStream> {
    let number = checked_number(version, previous)?;
    check_has_place_for_version(&item)?;

    let mut impls = Vec::new();
    if derives.serialize {
        impls.push(serialize(&item, number));
    }
    if derives.deserialize {
        impls.push(deserialize(&item, number, previous));
    }
    let twin = twin(item, derives);
    Ok(quote! {
        const _: () = {
            #twin
            #(#impls)*
        };
    })
}

/// The version's number, once it is known to have a previous type exactly if it needs one.
fn checked_number(version: &LitInt, previous: Option<&Type>) -> syn::Result<u32> {
    let number: u32 = version.base10_parse()?;
    match (number, previous) {
        (0, _) => Err(Error::new_spanned(version, "versions start at 1")),
        (1, Some(previous)) => Err(Error::new_spanned(
            previous,
            "version 1 has no previous version",
        )),
        (2.., None) => {
            let before = number - 1;
            let message =
                format!("version {number} needs `from = Type`, the type of version {before}");
            Err(Error::new_spanned(version, message))
        }
        _ => Ok(number),
    }
}

fn check_has_place_for_version(item: &DeriveInput) -> syn::Result<()> {
    let is_newtype = match &item.data {
        Data::Struct(data) => matches!(data.fields, Fields::Unnamed(_)) && data.fields.len() == 1,
        _ => false,
    };
    let serde = SerdeAttributes::of(&item.attrs);
    if is_newtype || serde.has_any(&["transparent", "untagged", "remote"]) {
        return Err(Error::new_spanned(
            &item.ident,
            "a type that is stored as its content cannot have a version of its own; \
             give it a named field",
        ));
    }
    Ok(())
}

fn twin(mut item: DeriveInput, derives: Derives) -> TokenStream {
    let private = private();
    let mut derived = Vec::new();
    if derives.serialize {
        derived.push(quote!(#private::serde::Serialize));
    }
    if derives.deserialize {
        derived.push(quote!(#private::serde::Deserialize));
    }

    let serde = SerdeAttributes::of(&item.attrs);
    let remote = item.ident.to_string();
    let mut settings = vec![quote!(remote = #remote)];
    if !serde.has("rename") {
        let name = item.ident.unraw().to_string();
        settings.push(quote!(rename = #name));
    }
    if !serde.has("crate") {
        let serde_path = quote!(#private::serde).to_string();
        settings.push(quote!(crate = #serde_path));
    }

    item.ident = format_ident!("__Twin");
    retain_attributes(&mut item, |attribute| {
        attribute.path().is_ident("serde") || attribute.path().is_ident("cfg")
    });
    quote! {
        #[derive(#(#derived),*)]
        #[serde(#(#settings),*)]
        #[allow(dead_code)]
        #item
    }
}

/// These generics, with `bound` required of every type parameter.
fn with_bound(generics: &Generics, bound: &TokenStream) -> Generics {
    let mut bounded = generics.clone();
    for parameter in generics.type_params() {
        let name = &parameter.ident;
        let predicates = &mut bounded.make_where_clause().predicates;
        predicates.push(parse_quote!(#name: #bound));
    }
    bounded
}

fn serialize(item: &DeriveInput, number: u32) -> TokenStream {
    let private = private();
    let name = &item.ident;
    let generics = with_bound(&item.generics, &quote!(#private::serde::Serialize));
    let (parameters, arguments, where_clause) = generics.split_for_impl();
    let turbofish = arguments.as_turbofish();
    quote! {
        impl #parameters #private::serde::Serialize for #name #arguments #where_clause {
            fn serialize<__S: #private::serde::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                #private::serialize_versioned(#number, &__Content(self), serializer)
            }
        }

        struct __Content<'a, T>(&'a T);

        impl #parameters #private::serde::Serialize for __Content<'_, #name #arguments>
        #where_clause
        {
            fn serialize<__S: #private::serde::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                __Twin #turbofish::serialize(self.0, serializer)
            }
        }
    }
}

fn deserialize(item: &DeriveInput, number: u32, previous: Option<&Type>) -> TokenStream {
    let private = private();
    let name = &item.ident;
    let name_text = name.unraw().to_string();
    let (_, arguments, _) = item.generics.split_for_impl();
    let turbofish = arguments.as_turbofish();
    let generics = with_bound(&item.generics, &quote!(#private::serde::Deserialize<'de>));
    let generics = with_de_lifetime(&generics);
    let (parameters, _, where_clause) = generics.split_for_impl();
    let load_older = previous.map(|previous| load_older(number, previous));
    quote! {
        impl #parameters #private::Versioned<'de> for #name #arguments #where_clause {
            const VERSION: u32 = #number;
            const NAME: &'static str = #name_text;

            #[allow(unused_variables)]
            fn load<__D: #private::serde::Deserializer<'de>>(
                version: u32,
                deserializer: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                #load_older
                __Twin #turbofish::deserialize(deserializer)
            }
        }

        impl #parameters #private::serde::Deserialize<'de> for #name #arguments #where_clause {
            fn deserialize<__D: #private::serde::Deserializer<'de>>(
                deserializer: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                #private::deserialize_versioned(deserializer)
            }
        }
    }
}

/// A statement that loads any older version as the previous type, and returns it upgraded.
fn load_older(number: u32, previous: &Type) -> TokenStream {
    let private = private();
    // Version 1 need not declare itself, so it may be any type.
    let load_previous = if number == 2 {
        quote_spanned! {previous.span()=>
            <#previous as #private::serde::Deserialize>::deserialize(deserializer)
        }
    } else {
        quote_spanned! {previous.span()=> {
            const {
                ::core::assert!(
                    <#previous as #private::Versioned>::VERSION == #number - 1,
                    "`from` must name the type of the version just before this one",
                )
            };
            <#previous as #private::Versioned>::load(version, deserializer)
        }}
    };
    quote_spanned! {previous.span()=>
        if version < #number {
            return #load_previous.and_then(#private::upgrade::<#previous, Self, __D::Error>);
        }
    }
}
