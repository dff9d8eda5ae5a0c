//! `#[object]` on a trait, and on an impl of it.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Item, ItemImpl, ItemTrait, LitStr, Token, Type, parse_quote};

use crate::parse::type_text;

pub fn expand(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    match syn::parse2(item)? {
        Item::Trait(_) if !arguments.is_empty() => {
            Err(Error::new_spanned(arguments, "names go on each impl; the trait takes no arguments"))
        }
        Item::Trait(item) => on_trait(item),
        Item::Impl(item) => on_impl(&Arguments::parse(arguments)?, item),
        other => {
            Err(Error::new_spanned(other, "`#[serde_hdf5::object]` goes on a trait and on its impls, not on the type"))
        }
    }
}

/// The item with the hidden method, so that only the real mistake is reported.
pub fn fallback(item: TokenStream) -> TokenStream {
    match syn::parse2(item.clone()) {
        Ok(Item::Impl(mut item)) if item.trait_.is_some() => {
            item.items.push(marker_method());
            quote!(#item)
        }
        _ => item,
    }
}

/// Its name is the compiler's message for an impl that lacks the attribute.
fn marker_method() -> syn::ImplItem {
    parse_quote! {
        fn add_the_attribute_serde_hdf5_object_to_this_impl(&self) -> &'static str {
            ::core::any::type_name::<Self>()
        }
    }
}

fn on_trait(mut item: ItemTrait) -> syn::Result<TokenStream> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return Err(Error::new_spanned(lifetime, "a trait with a lifetime cannot be loaded as an owned object"));
    }
    if let Some(associated) = item.items.iter().find(|member| matches!(member, syn::TraitItem::Type(_))) {
        return Err(Error::new_spanned(
            associated,
            "a trait with an associated type has no single `dyn` type; use a type parameter",
        ));
    }
    let has_supertrait = |name: &str| {
        item.supertraits.iter().any(|bound| matches!(bound, syn::TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == name)))
    };
    let (is_send, is_sync, is_reflect) = (has_supertrait("Send"), has_supertrait("Sync"), has_supertrait("Reflect"));
    item.supertraits.push(parse_quote!(::core::any::Any));
    item.colon_token.get_or_insert_default();
    item.items.push(parse_quote! {
        #[doc(hidden)]
        fn add_the_attribute_serde_hdf5_object_to_this_impl(&self) -> &'static str;
    });

    let mut generics = item.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
    let (ident, (bounds, arguments, conditions)) = (&item.ident, generics.split_for_impl());
    let mut with_de = generics.clone();
    with_de.params.insert(0, parse_quote!('de));
    let (bounds_de, private) = (with_de.split_for_impl().0, quote!(::serde_hdf5::__private));
    let markers = [
        (quote!(), true),
        (quote!(+ Send), is_send),
        (quote!(+ Sync), is_sync),
        (quote!(+ Send + Sync), is_send && is_sync),
    ];
    let impls = markers.into_iter().map(|(markers, loadable)| {
        let (base, object) = (quote!(dyn #ident #arguments), quote!(dyn #ident #arguments #markers));
        // Only a supertrait promises that whichever type is loaded has the marker.
        let deserialize = loadable.then(|| quote! {
            impl #bounds_de #private::serde::Deserialize<'de> for ::std::boxed::Box<#object> #conditions {
                fn deserialize<__D: #private::serde::Deserializer<'de>>(deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                    #private::deserialize_object::<#base, __D>(deserializer).map(|object| object as Self)
                }
            }
        });
        let reflect = (!is_reflect).then(|| quote! {
            impl #bounds ::serde_hdf5::Reflect for #object #conditions {
                fn parameter(&self, path: &str) -> ::serde_hdf5::Result<::serde_hdf5::Value> {
                    #private::object_parameter::<#base>(self, &self, path)
                }
                fn set_parameter(&mut self, path: &str, value: ::serde_hdf5::Value) -> ::serde_hdf5::Result<()> {
                    let concrete = self.add_the_attribute_serde_hdf5_object_to_this_impl();
                    #private::set_object_parameter::<#base>(self, concrete, path, value)
                }
                fn list_parameters(&self, prefix: &str, parameters: &mut ::std::vec::Vec<::serde_hdf5::Parameter>) {
                    #private::list_object_parameters::<#base>(self, prefix, parameters)
                }
            }
        });
        quote! {
            impl #bounds #private::serde::Serialize for #object #conditions {
                fn serialize<__S: #private::serde::Serializer>(&self, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                    #private::serialize_object::<#base, __S>(self, self.add_the_attribute_serde_hdf5_object_to_this_impl(), serializer)
                }
            }
            #deserialize
            #reflect
        }
    });
    Ok(quote!(#item #(#impls)*))
}

#[derive(Default)]
struct Arguments {
    name: Option<LitStr>,
    aliases: Vec<LitStr>,
    instances: Vec<Instance>,
}

/// `Dense<f32>`, or `Dense<f32> = "name"`, or `Dense<f32> = "name" | "alias"`.
struct Instance {
    ty: Type,
    names: Vec<LitStr>,
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (ty, named) = (input.parse()?, input.parse::<Option<Token![=]>>()?.is_some());
        let names = named
            .then(|| syn::punctuated::Punctuated::<LitStr, Token![|]>::parse_separated_nonempty(input))
            .transpose()?;
        Ok(Self { ty, names: names.into_iter().flatten().collect() })
    }
}

impl Arguments {
    fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut arguments = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("name") && arguments.name.is_none() {
                arguments.name = Some(meta.value()?.parse()?);
            } else if meta.path.is_ident("alias") {
                arguments.aliases.push(meta.value()?.parse()?);
            } else if meta.path.is_ident("instances") {
                let list;
                syn::parenthesized!(list in meta.input);
                arguments.instances.extend(list.parse_terminated(Instance::parse, Token![,])?);
            } else {
                return Err(meta.error("expected one `name = \"...\"`, `alias = \"...\"` or `instances(Type<A>, ...)`"));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        let names = arguments
            .name
            .iter()
            .chain(&arguments.aliases)
            .chain(arguments.instances.iter().flat_map(|instance| &instance.names));
        match names.into_iter().find(|name| name.value().is_empty() || name.value().contains('\0')) {
            Some(name) => Err(Error::new_spanned(name, "a type's name cannot be empty or hold NUL")),
            None => Ok(arguments),
        }
    }
}

fn last_segment(ty: &Type) -> syn::Result<&syn::PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => Ok(path.path.segments.last().expect("a path is not empty")),
        _ => Err(Error::new_spanned(ty, "only a named type can be registered")),
    }
}

/// Replaces the impl's type parameters with an instance's arguments.
struct Substitute(Vec<(String, syn::GenericArgument)>);

impl VisitMut for Substitute {
    fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
        match self.0.iter().find(|(generic, _)| *generic == type_text(argument)) {
            Some((_, concrete)) => *argument = concrete.clone(),
            None => syn::visit_mut::visit_generic_argument_mut(self, argument),
        }
    }
}

fn on_impl(arguments: &Arguments, mut item: ItemImpl) -> syn::Result<TokenStream> {
    let Some((_, trait_path, _)) = &item.trait_ else {
        return Err(Error::new_spanned(
            &item.self_ty,
            "`#[serde_hdf5::object]` goes on `impl Trait for Type`, not on an inherent impl",
        ));
    };
    let own = [Instance { ty: (*item.self_ty).clone(), names: Vec::new() }];
    let instances = match (item.generics.params.is_empty(), &arguments.instances[..]) {
        (true, []) => &own[..],
        (true, [first, ..]) => return Err(Error::new_spanned(&first.ty, "`instances` is for a generic impl")),
        (false, []) => {
            return Err(Error::new_spanned(
                &item.generics,
                "a generic impl registers per instance: add `instances(Type<f32>, Type<f64>)`",
            ));
        }
        (false, instances) => instances,
    };
    let generic_arguments = |segment: &syn::PathSegment| {
        if let syn::PathArguments::AngleBracketed(list) = &segment.arguments {
            list.args.iter().cloned().collect()
        } else {
            Vec::new()
        }
    };
    let mut registrations = Vec::new();
    for Instance { ty, names } in instances {
        let segment = last_segment(ty)?;
        // A given name replaces the type's own; the arguments of an instance still follow it.
        let suffix = if arguments.instances.is_empty() && arguments.name.is_some() {
            String::new()
        } else {
            type_text(&segment.arguments)
        };
        let base = arguments
            .name
            .as_ref()
            .map_or_else(|| syn::ext::IdentExt::unraw(&segment.ident).to_string(), LitStr::value);
        let name = names.first().map_or_else(|| format!("{base}{suffix}"), LitStr::value);
        let alias_suffix = if arguments.instances.is_empty() { "" } else { &suffix };
        let aliases = arguments
            .aliases
            .iter()
            .map(|alias| format!("{}{alias_suffix}", alias.value()))
            .chain(names.iter().skip(1).map(LitStr::value));
        let mut of_trait = trait_path.clone();
        Substitute(
            generic_arguments(last_segment(&item.self_ty)?)
                .iter()
                .map(type_text)
                .zip(generic_arguments(segment))
                .collect(),
        )
        .visit_path_mut(&mut of_trait);
        let private = quote!(::serde_hdf5::__private);
        let new = quote_spanned!(ty.span()=> #private::Registration::new::<dyn #of_trait, #ty>);
        registrations.push(quote! {
            #private::inventory::submit! {{
                #[allow(unused_imports)]
                use #private::{MaybeReflect as _, NotReflect as _};
                #new(
                    #name,
                    &[#(#aliases),*],
                    |value| ::std::boxed::Box::new(value.downcast::<#ty>().expect("just loaded") as ::std::boxed::Box<dyn #of_trait>),
                    |value| value.downcast_ref::<#ty>().and_then(|value| (&&#private::Probe::of(value)).reflect(value)),
                    |value| value.downcast_mut::<#ty>().and_then(|value| (&&#private::Probe::of(&*value)).reflect_mut(value)),
                )
            }}
        });
    }
    item.generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
    item.items.push(marker_method());
    Ok(quote!(#item #(#registrations)*))
}
