//! `#[derive(Reflect)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, LitStr, parse_quote};

use crate::parse::{Serde, doc_comment, type_text};

/// The three methods' bodies for one struct or variant, whose fields `pattern` binds.
struct Arm {
    pattern: TokenStream,
    list: TokenStream,
    get: TokenStream,
    set: TokenStream,
}

pub fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let (serde, private) = (Serde::of(&input.attrs), quote!(::serde_hdf5::__private));
    let rule = serde.text("rename_all");
    let arms = match &input.data {
        Data::Struct(data) => vec![arm(quote!(Self), &data.fields, rule.as_ref(), serde.has("transparent"))?],
        Data::Enum(data) => {
            let variant = |variant: &syn::Variant| {
                let (own, ident) = (Serde::of(&variant.attrs), &variant.ident);
                let inner = arm(
                    quote!(Self::#ident),
                    &variant.fields,
                    own.text("rename_all").or(serde.text("rename_all_fields")).as_ref(),
                    false,
                )?;
                // The data is under the variant's name, under `content`, or in the enum's own place.
                let inline = serde.has("tag") || serde.has("untagged") || own.has("untagged");
                let name = serde
                    .text("content")
                    .map(|content| content.value())
                    .or((!inline).then(|| own.saved_name(ident, rule.as_ref(), true)));
                Ok(match name.filter(|_| !variant.fields.is_empty()) {
                    Some(name) => nested(&name, inner),
                    None => inner,
                })
            };
            data.variants.iter().map(variant).collect::<syn::Result<_>>()?
        }
        Data::Union(data) => return Err(Error::new(data.union_token.span, "a union has no parameters to list")),
    };
    let mut generics = input.generics.clone();
    let (ident, arguments) = (&input.ident, input.generics.split_for_impl().1);
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(
            parse_quote!(#parameter: #private::serde::Serialize + #private::serde::de::DeserializeOwned + 'static),
        );
    }
    if !input.generics.params.is_empty() {
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: #private::serde::Serialize + #private::serde::de::DeserializeOwned));
    }
    let (bounds, _, conditions) = generics.split_for_impl();
    let cases = |body: fn(&Arm) -> &TokenStream| {
        arms.iter().map(move |arm| (&arm.pattern, body(arm))).map(|(pattern, body)| quote!(#pattern => { #body }))
    };
    let (list, get, set) = (cases(|arm| &arm.list), cases(|arm| &arm.get), cases(|arm| &arm.set));
    let (whole, set_whole) = (
        quote_spanned!(ident.span()=> ::serde_hdf5::to_value::<Self>(self)),
        quote_spanned!(ident.span()=> #private::set_leaf::<Self>(self, path, value)),
    );
    Ok(quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #private::{AsLeaf as _, AsReflect as _, AsShared as _};

            #[automatically_derived]
            #[allow(unused_variables, unreachable_code, clippy::all)]
            impl #bounds ::serde_hdf5::Reflect for #ident #arguments #conditions {
                fn list_parameters(&self, prefix: &str, parameters: &mut ::std::vec::Vec<::serde_hdf5::Parameter>) {
                    match self { #(#list)* }
                }

                fn parameter(&self, path: &str) -> ::serde_hdf5::Result<::serde_hdf5::Value> {
                    if #private::split_path(path).is_none() {
                        return #whole;
                    }
                    match self { #(#get)* }
                }

                fn set_parameter(&mut self, path: &str, value: ::serde_hdf5::Value) -> ::serde_hdf5::Result<()> {
                    if #private::split_path(path).is_none() {
                        return #set_whole;
                    }
                    match self { #(#set)* }
                }
            }
        };
    })
}

/// A variant's data, one name further down.
fn nested(name: &str, Arm { pattern, list, get, set }: Arm) -> Arm {
    let private = quote!(::serde_hdf5::__private);
    let enter = |body| {
        quote! {
            match #private::split_path(path) {
                ::core::option::Option::Some((name, path)) if name == #name => #private::under(#name, (|| { #body })()),
                other => ::core::result::Result::Err(#private::no_parameter(&other.unwrap_or_default().0, &[#name])),
            }
        }
    };
    Arm { pattern, list: quote!(let prefix = &#private::join(prefix, #name); #list), get: enter(get), set: enter(set) }
}

fn arm(path: TokenStream, fields: &Fields, rule: Option<&LitStr>, transparent: bool) -> syn::Result<Arm> {
    let private = quote!(::serde_hdf5::__private);
    let (mut bindings, mut names, mut lists, mut gets, mut sets) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut flat_gets, mut flat_sets) = (Vec::new(), Vec::new());
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let (serde, binding) = (Serde::of(&field.attrs), format_ident!("__field{index}"));
        if ["skip", "skip_serializing", "skip_deserializing"].iter().any(|skip| serde.has(skip)) {
            continue;
        }
        bindings.push(quote!(#member: #binding));
        let probe = quote_spanned!(field.ty.span()=> (&&&#private::Probe::of(&*#binding)));
        let (mut list, mut get, mut set) = (
            quote_spanned!(field.ty.span()=> #probe.list(#binding, prefix, parameters);),
            quote_spanned!(field.ty.span()=> #probe.get(#binding, path)),
            quote_spanned!(field.ty.span()=> #probe.set(#binding, path, value)),
        );
        if let Some(serialize) = serde.function("serialize")? {
            (list, get) = (quote!(), quote!(#private::get_with(path, |serializer| #serialize(#binding, serializer))));
        }
        if let Some(deserialize) = serde.function("deserialize")? {
            set = quote!(#private::set_with(#binding, path, value, |deserializer| #deserialize(deserializer)));
        }
        if transparent || field.ident.is_none() && fields.len() == 1 {
            return Ok(Arm { pattern: quote!(#path { #member: #binding, .. }), list, get, set });
        }
        if serde.has("flatten") {
            lists.push(list);
            flat_gets.push(get);
            flat_sets.push(set);
            continue;
        }
        let name =
            field.ident.as_ref().map_or_else(|| names.len().to_string(), |ident| serde.saved_name(ident, rule, false));
        let (ty, description) = (type_text(&field.ty), doc_comment(&field.attrs));
        lists.push(quote!({ let prefix = &#private::list_field(parameters, prefix, #name, #ty, #description); #list }));
        gets.push(get);
        sets.push(set);
        names.push(name);
    }
    let dispatch = |own: &[TokenStream], flattened: &[TokenStream], keep: TokenStream| {
        quote! {
            let (name, rest) = #private::split_path(path).unwrap_or_default();
            #(if name == #names {
                let path = rest;
                return #private::under(#names, #own);
            })*
            #(match { #keep #flattened } {
                ::core::result::Result::Err(error) if #private::is_unknown(&error, &name) => {}
                found => return found,
            })*
            ::core::result::Result::Err(#private::no_parameter(&name, &[#(#names),*]))
        }
    };
    Ok(Arm {
        pattern: quote!(#path { #(#bindings,)* .. }),
        list: quote!(#(#lists)*),
        get: dispatch(&gets, &flat_gets, quote!()),
        set: dispatch(&sets, &flat_sets, quote!(let value = value.clone();)),
    })
}
