//! Hints on fields. Each hinted field gets a `serialize_with` function that passes its hint on.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Field, Generics, Ident, Meta, parse_quote};

use super::storage::fields_mut;
use crate::parse::hint::FieldHint;
use crate::parse::serde::SerdeAttributes;
use crate::parse::storage::Derives;
use crate::parse::text::mentions;
use crate::private;

/// Rewrites the attributes of the item's fields, and returns the functions that they then name.
pub fn expand(item: &mut DeriveInput, derives: Derives) -> syn::Result<TokenStream> {
    let owner = Owner {
        name: item.ident.clone(),
        generics: item.generics.clone(),
        has_serde_bound: SerdeAttributes::of(&item.attrs).has("bound"),
    };

    let mut functions = Vec::new();
    for (index, field) in fields_mut(item).into_iter().enumerate() {
        let hint = FieldHint::of(field)?;
        remove_attribute(field, "hdf5");
        if let Some(hint) = hint
            && derives.serialize
        {
            let function = format_ident!("__serde_hdf5_hint_{index}");
            functions.push(owner.define_function(&function, field, &hint)?);
            owner.serialize_through(&function, field)?;
        }
    }

    let name = &owner.name;
    let (parameters, arguments, where_clause) = owner.generics.split_for_impl();
    Ok(quote! {
        #[doc(hidden)]
        impl #parameters #name #arguments #where_clause {
            #(#functions)*
        }
    })
}

/// The type whose fields have the hints.
struct Owner {
    name: Ident,
    generics: Generics,
    /// Whether the user has written the bounds of serde's impls by hand.
    has_serde_bound: bool,
}

impl Owner {
    /// `T: Serialize,` for each type parameter that the field's type mentions.
    fn serialize_bounds(&self, field: &Field) -> TokenStream {
        let private = private();
        let mut bounds = TokenStream::new();
        for parameter in self.generics.type_params() {
            let name = &parameter.ident;
            if mentions(&field.ty, name) {
                bounds.extend(quote!(#name: #private::serde::Serialize,));
            }
        }
        bounds
    }

    fn define_function(
        &self,
        function: &Ident,
        field: &Field,
        hint: &FieldHint,
    ) -> syn::Result<TokenStream> {
        let private = private();
        let hint = hint_expression(hint);
        let body = match SerdeAttributes::of(&field.attrs).serialize_function()? {
            // A closure cannot be generic, so there is one for our serializer and one for any
            // other.
            Some(serialize) => quote! {
                #private::hinted_with(
                    #hint,
                    value,
                    serializer,
                    |value, serializer| #serialize(value, serializer),
                    |value, serializer| #serialize(value, serializer),
                )
            },
            None => quote!(#private::hinted(#hint, value, serializer)),
        };
        let ty = &field.ty;
        let bounds = self.serialize_bounds(field);
        Ok(quote! {
            #[inline]
            #[allow(clippy::all)]
            fn #function<__S: #private::serde::Serializer>(
                value: &#ty,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error>
            where
                #bounds
            {
                #body
            }
        })
    }

    /// Makes `function` the field's `serialize_with`, and keeps what else its attributes say.
    fn serialize_through(&self, function: &Ident, field: &mut Field) -> syn::Result<()> {
        let serde = SerdeAttributes::of(&field.attrs);
        let mut items: Vec<Meta> = serde.items.clone();
        items.retain(|item| !item.path().is_ident("with"));
        items.retain(|item| !item.path().is_ident("serialize_with"));

        // `with` named a function for each direction, and the one that loads is still wanted.
        if serde.has("with")
            && let Some(deserialize) = serde.deserialize_function()?
        {
            let deserialize = quote!(#deserialize).to_string();
            items.push(parse_quote!(deserialize_with = #deserialize));
        }

        // serde infers no bounds from a field that has a `serialize_with`.
        let bounds = self.serialize_bounds(field);
        if !bounds.is_empty() && !self.has_serde_bound && !serde.has("bound") {
            let bounds = bounds.to_string();
            items.push(parse_quote!(bound(serialize = #bounds)));
        }

        let owner = &self.name;
        let (_, arguments, _) = self.generics.split_for_impl();
        let turbofish = arguments.as_turbofish();
        let serialize = quote!(#owner #turbofish::#function).to_string();
        items.push(parse_quote!(serialize_with = #serialize));

        remove_attribute(field, "serde");
        field.attrs.push(parse_quote!(#[serde(#(#items),*)]));
        Ok(())
    }
}

fn remove_attribute(field: &mut Field, name: &str) {
    field
        .attrs
        .retain(|attribute| !attribute.path().is_ident(name));
}

fn hint_expression(hint: &FieldHint) -> TokenStream {
    let private = private();
    let layout = option_expression(hint.layout.as_ref());
    let compression = option_expression(hint.compression.as_ref());
    let chunk = option_expression(hint.chunk.as_ref());
    let description = option_expression(hint.description.as_ref());
    quote! {
        #private::Hint {
            layout: #layout,
            compression: #compression,
            chunk: #chunk,
            description: #description,
        }
    }
}

fn option_expression(value: Option<&TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
