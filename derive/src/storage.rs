//! `#[storage]`: hints on fields, and a version on the type.
//!
//! A derive cannot change serde's impls, so this rewrites the item before serde sees it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Field, LitInt, Meta, Type, parse_quote};

use crate::parse::{Serde, doc_comment, items};

fn fields_mut(item: &mut DeriveInput) -> Vec<&mut Field> {
    match &mut item.data {
        Data::Struct(data) => data.fields.iter_mut().collect(),
        Data::Enum(data) => data.variants.iter_mut().flat_map(|variant| &mut variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

fn strip(item: &mut DeriveInput, keep: impl Fn(&Attribute) -> bool) {
    item.attrs.retain(&keep);
    if let Data::Enum(data) = &mut item.data {
        data.variants.iter_mut().for_each(|variant| variant.attrs.retain(&keep));
    }
    fields_mut(item).into_iter().for_each(|field| field.attrs.retain(&keep));
}

/// The item without our attributes, so that only the real mistake is reported.
pub fn fallback(item: TokenStream) -> TokenStream {
    let Ok(mut item) = syn::parse2::<DeriveInput>(item.clone()) else { return item };
    strip(&mut item, |attribute| !attribute.path().is_ident("hdf5"));
    item.into_token_stream()
}

/// Whether the item derives `name`. With `remove`, it no longer does.
fn derived(item: &mut DeriveInput, name: &str, remove: bool) -> syn::Result<bool> {
    let mut found = false;
    for attribute in item.attrs.iter_mut().filter(|attribute| attribute.path().is_ident("derive")) {
        let (wanted, others): (Vec<_>, Vec<_>) = items(attribute)?
            .into_iter()
            .partition(|derive| derive.path().segments.last().is_some_and(|last| last.ident == name));
        found |= !wanted.is_empty();
        if remove {
            *attribute = parse_quote!(#[derive(#(#others),*)]);
        }
    }
    Ok(found)
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut item: DeriveInput = syn::parse2(item.clone())
        .map_err(|_| Error::new_spanned(item, "`#[serde_hdf5::storage]` goes on a struct or an enum"))?;
    let (mut version, mut previous) = (None::<LitInt>, None::<Type>);
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("version") {
            version = Some(meta.value()?.parse()?);
        } else if meta.path.is_ident("from") {
            previous = Some(meta.value()?.parse()?);
        } else {
            return Err(
                meta.error("expected `version = N` or `from = PreviousType`; hints go on fields, as `#[hdf5(...)]`")
            );
        }
        Ok(())
    });
    parser.parse2(arguments)?;
    let serializes = derived(&mut item, "Serialize", false)?;
    if !serializes && !derived(&mut item, "Deserialize", false)? {
        return Err(Error::new_spanned(
            &item.ident,
            "`#[serde_hdf5::storage]` must come before `#[derive(Serialize, Deserialize)]`",
        ));
    }
    let mut original = item.clone();
    let hints = hints(&mut item, serializes)?;
    let Some(version) = version else {
        return match previous {
            Some(previous) => {
                Err(Error::new_spanned(previous, "`from` needs the version that this type is: `version = N`"))
            }
            None => Ok(quote!(#item #hints)),
        };
    };
    let versioned = versioned(item, &version, previous.as_ref())?;
    let keeps_serde = derived(&mut original, "Reflect", false)?;
    ["Serialize", "Deserialize"].iter().try_for_each(|name| derived(&mut original, name, true).map(drop))?;
    strip(&mut original, |attribute| {
        !attribute.path().is_ident("hdf5") && (keeps_serde || !attribute.path().is_ident("serde"))
    });
    Ok(quote!(#original #hints #versioned))
}

/// The `Hint` that a field's `#[hdf5(...)]` and doc comment make, if any.
fn hint(field: &Field) -> syn::Result<Option<TokenStream>> {
    let (mut layout, mut compression, mut chunk) = (None, None, None);
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("hdf5")) {
        attribute.parse_nested_meta(|meta| {
            let name = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
            let level = |levels: std::ops::RangeInclusive<u8>| {
                let level: LitInt = meta.value()?.parse()?;
                level.base10_parse().ok().filter(|level| levels.contains(level)).ok_or_else(|| Error::new_spanned(level, format!("{name} takes a level from {} to {}", levels.start(), levels.end())))
            };
            let (slot, value) = match &*name {
                "attribute" | "dataset" | "groups" | "columns" | "compound" | "packed" => {
                    let variant = format_ident!("{}{}", name[..1].to_uppercase(), &name[1..]);
                    (&mut layout, quote!(::serde_hdf5::Layout::#variant))
                }
                "gzip" => (&mut compression, level(0..=9).map(|level| quote!(::serde_hdf5::Compression::Gzip(#level)))?),
                "zstd" => (&mut compression, level(1..=22).map(|level| quote!(::serde_hdf5::Compression::Zstd(#level)))?),
                "uncompressed" => (&mut compression, quote!(::serde_hdf5::Compression::None)),
                "chunk" => {
                    let shape: syn::ExprArray = meta.value()?.parse()?;
                    let is_zero = |len: &&syn::Expr| matches!(len, syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(len), .. }) if len.base10_digits() == "0");
                    if shape.elems.is_empty() || shape.elems.iter().any(|len| is_zero(&len)) {
                        return Err(Error::new_spanned(shape, "a chunk has at least one axis, and none of length 0"));
                    }
                    (&mut chunk, quote!(&#shape))
                }
                _ => return Err(meta.error("expected `attribute`, `dataset`, `groups`, `columns`, `compound`, `packed`, `gzip = N`, `zstd = N`, `uncompressed` or `chunk = [N, ...]`")),
            };
            slot.replace(value).map_or(Ok(()), |_| Err(meta.error("this contradicts an earlier hint on the field")))
        })?;
    }
    let (serde, hinted) = (Serde::of(&field.attrs), layout.is_some() || compression.is_some() || chunk.is_some());
    if let Some(other) = ["flatten", "skip", "skip_serializing"].iter().find_map(|name| serde.find(name)) {
        return if hinted {
            Err(Error::new_spanned(other, "a field that is not stored under its own name takes no hint"))
        } else {
            Ok(None)
        };
    }
    let description = Some(doc_comment(&field.attrs)).filter(|text| !text.is_empty()).map(|text| quote!(#text));
    let wanted = hinted || description.is_some();
    let [layout, compression, chunk, description] = [layout, compression, chunk, description].map(|part| {
        part.map_or(quote!(::core::option::Option::None), |part| quote!(::core::option::Option::Some(#part)))
    });
    Ok(wanted.then(|| quote!(::serde_hdf5::__private::Hint { layout: #layout, compression: #compression, chunk: #chunk, description: #description })))
}

/// Routes each hinted field through a function of its own, and returns those functions.
fn hints(item: &mut DeriveInput, serializes: bool) -> syn::Result<TokenStream> {
    let (ident, generics, private) = (item.ident.clone(), item.generics.clone(), quote!(::serde_hdf5::__private));
    let (bounds, arguments, conditions) = generics.split_for_impl();
    let (turbofish, has_bound) = (arguments.as_turbofish(), Serde::of(&item.attrs).has("bound"));
    let mut functions = Vec::new();
    for (index, field) in fields_mut(item).into_iter().enumerate() {
        let hint = hint(field)?;
        field.attrs.retain(|attribute| !attribute.path().is_ident("hdf5"));
        let Some(hint) = hint.filter(|_| serializes) else { continue };
        let (serde, ty, function) =
            (Serde::of(&field.attrs), field.ty.clone(), format_ident!("__serde_hdf5_hint_{index}"));
        let mentions = |tokens: String, name: &syn::Ident| {
            tokens.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| name == word)
        };
        let needed: Vec<_> = generics
            .type_params()
            .map(|parameter| &parameter.ident)
            .filter(|name| mentions(quote!(#ty).to_string(), name))
            .collect();
        let needs = quote!(#(#needed: #private::serde::Serialize,)*);
        let body = match serde.function("serialize")? {
            Some(serialize) => {
                quote!(#private::hinted_with(#hint, value, serializer, |value, serializer| #serialize(value, serializer), |value, serializer| #serialize(value, serializer)))
            }
            None => quote!(#private::hinted(#hint, value, serializer)),
        };
        functions.push(quote! {
            #[inline]
            #[allow(clippy::all)]
            fn #function<__S: #private::serde::Serializer>(value: &#ty, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> where #needs { #body }
        });
        let mut kept: Vec<Meta> = serde
            .0
            .iter()
            .filter(|item| !item.path().is_ident("with") && !item.path().is_ident("serialize_with"))
            .cloned()
            .collect();
        if let Some(deserialize) =
            serde.function("deserialize")?.filter(|_| serde.has("with")).map(|path| quote!(#path).to_string())
        {
            kept.push(parse_quote!(deserialize_with = #deserialize));
        }
        if !needed.is_empty() && !has_bound && !serde.has("bound") {
            let needs = needs.to_string();
            kept.push(parse_quote!(bound(serialize = #needs)));
        }
        let path = quote!(#ident #turbofish::#function).to_string();
        field.attrs.retain(|attribute| !attribute.path().is_ident("serde"));
        field.attrs.push(parse_quote!(#[serde(#(#kept,)* serialize_with = #path)]));
    }
    Ok(quote!(#[doc(hidden)] impl #bounds #ident #arguments #conditions { #(#functions)* }))
}

/// serde's impls go on a hidden twin of the item, and the item's own add the version.
fn versioned(mut twin: DeriveInput, version: &LitInt, previous: Option<&Type>) -> syn::Result<TokenStream> {
    let (number, serde): (u32, _) = (version.base10_parse()?, Serde::of(&twin.attrs));
    let is_newtype = matches!(&twin.data, Data::Struct(data) if matches!(&data.fields, syn::Fields::Unnamed(fields) if fields.unnamed.len() == 1));
    match (number, previous) {
        (0, _) => return Err(Error::new_spanned(version, "versions start at 1")),
        (1, Some(previous)) => return Err(Error::new_spanned(previous, "version 1 has no previous version")),
        (2.., None) => {
            return Err(Error::new_spanned(
                version,
                format!("version {number} needs `from = Type`, the type of version {}", number - 1),
            ));
        }
        _ if is_newtype || ["transparent", "untagged", "remote"].iter().any(|name| serde.has(name)) => {
            return Err(Error::new_spanned(
                &twin.ident,
                "a type that is stored as its content cannot have a version of its own; give it a named field",
            ));
        }
        _ => {}
    }
    let (ident, private) =
        (std::mem::replace(&mut twin.ident, format_ident!("__Twin")), quote!(::serde_hdf5::__private));
    let (serializes, deserializes) =
        (derived(&mut twin, "Serialize", false)?, derived(&mut twin, "Deserialize", false)?);
    strip(&mut twin, |attribute| attribute.path().is_ident("serde") || attribute.path().is_ident("cfg"));
    let (name, serde_path) = (syn::ext::IdentExt::unraw(&ident).to_string(), quote!(#private::serde).to_string());
    let rename = (!serde.has("rename")).then(|| quote!(rename = #name,));
    let krate = (!serde.has("crate")).then(|| quote!(crate = #serde_path,));
    let derives = [
        serializes.then(|| quote!(#private::serde::Serialize)),
        deserializes.then(|| quote!(#private::serde::Deserialize)),
    ]
    .into_iter()
    .flatten();

    let (bounds, arguments, _) = twin.generics.split_for_impl();
    let parameters: Vec<_> = twin.generics.type_params().map(|parameter| &parameter.ident).collect();
    let own: Vec<_> = twin.generics.where_clause.iter().flat_map(|clause| &clause.predicates).collect();
    let mut with_de = twin.generics.clone();
    with_de.params.insert(0, parse_quote!('de));
    let (bounds_de, turbofish) = (with_de.split_for_impl().0, arguments.as_turbofish());
    let serialize = serializes.then(|| quote! {
        impl #bounds #private::serde::Serialize for #ident #arguments where #(#own,)* #(#parameters: #private::serde::Serialize,)* {
            fn serialize<__S: #private::serde::Serializer>(&self, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                #private::serialize_versioned(#number, &__Content(self), serializer)
            }
        }
        struct __Content<'a, T>(&'a T);
        impl #bounds #private::serde::Serialize for __Content<'_, #ident #arguments> where #(#own,)* #(#parameters: #private::serde::Serialize,)* {
            fn serialize<__S: #private::serde::Serializer>(&self, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __Twin #turbofish::serialize(self.0, serializer)
            }
        }
    });
    let older = previous.map(|previous| {
        let load = match number {
            2 => quote_spanned!(previous.span()=> <#previous as #private::serde::Deserialize>::deserialize(deserializer)),
            _ => quote_spanned! {previous.span()=> {
                const { ::core::assert!(<#previous as #private::Versioned>::VERSION == #number - 1, "`from` must name the type of the version just before this one") };
                <#previous as #private::Versioned>::load(version, deserializer)
            }},
        };
        quote_spanned!(previous.span()=> if version < #number { return #load.and_then(#private::upgrade::<#previous, Self, __D::Error>); })
    });
    let deserialize = deserializes.then(|| quote! {
        impl #bounds_de #private::Versioned<'de> for #ident #arguments where #(#own,)* #(#parameters: #private::serde::Deserialize<'de>,)* {
            const VERSION: u32 = #number;
            const NAME: &'static str = #name;
            #[allow(unused_variables)]
            fn load<__D: #private::serde::Deserializer<'de>>(version: u32, deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                #older
                __Twin #turbofish::deserialize(deserializer)
            }
        }
        impl #bounds_de #private::serde::Deserialize<'de> for #ident #arguments where #(#own,)* #(#parameters: #private::serde::Deserialize<'de>,)* {
            fn deserialize<__D: #private::serde::Deserializer<'de>>(deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                #private::deserialize_versioned(deserializer)
            }
        }
    });
    let remote = ident.to_string();
    Ok(quote! {
        const _: () = {
            #[derive(#(#derives),*)]
            #[serde(#rename #krate remote = #remote)]
            #[allow(dead_code)]
            #twin
            #serialize
            #deserialize
        };
    })
}
