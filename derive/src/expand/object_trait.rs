//! `#[object]` on a trait: serde's traits and `Reflect` for its `dyn` types.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Error, Generics, Ident, ItemTrait, TraitItem, TypeParamBound, parse_quote};

use super::{require_static, with_de_lifetime};
use crate::parse::ends_in;
use crate::parse::object::{AutoTraits, TraitArguments};
use crate::private;

/// A hidden method of the trait, which returns the name of the concrete type. Its own name is what
/// the compiler says about an impl that lacks the attribute.
pub fn marker_method() -> Ident {
    let name = "add_the_attribute_serde_hdf5_object_to_this_impl";
    Ident::new(name, Span::call_site())
}

impl AutoTraits {
    /// `dyn Trait`, `dyn Trait + Send` and so on are four types, and each needs impls of its own.
    #[rustfmt::skip]
    pub const COMBINATIONS: [Self; 4] = [
        Self { send: false, sync: false },
        Self { send: true, sync: false },
        Self { send: false, sync: true },
        Self { send: true, sync: true },
    ];

    fn includes(self, other: Self) -> bool {
        (self.send || !other.send) && (self.sync || !other.sync)
    }
}

/// Expands to further bounds, such as `+ Send + Sync`.
impl ToTokens for AutoTraits {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if self.send {
            tokens.extend(quote!(+ ::core::marker::Send));
        }
        if self.sync {
            tokens.extend(quote!(+ ::core::marker::Sync));
        }
    }
}

pub fn expand(arguments: &TraitArguments, mut item: ItemTrait) -> syn::Result<TokenStream> {
    check_has_one_dyn_type(&item)?;

    // A trait that promises neither must ask for these impls. Its author may have written
    // `Deserialize` for `Box<dyn Trait + Send>` by hand, and ours would conflict with that.
    let loadable_with = AutoTraits {
        send: arguments.loadable_with.send || has_supertrait(&item, "Send"),
        sync: arguments.loadable_with.sync || has_supertrait(&item, "Sync"),
    };

    let mut impls = Vec::new();
    for auto_traits in AutoTraits::COMBINATIONS {
        let object = DynType::new(&item, auto_traits);
        impls.push(object.serialize());
        if loadable_with.includes(auto_traits) {
            impls.push(object.upcast());
            impls.push(object.deserialize());
        } else {
            impls.push(object.explain_missing_deserialize());
        }
        // The compiler implements a supertrait for the `dyn` type by itself.
        if !has_supertrait(&item, "Reflect") {
            impls.push(object.reflect());
        }
    }

    let marker_method = marker_method();
    item.supertraits.push(parse_quote!(::core::any::Any));
    item.colon_token.get_or_insert_default();
    item.items.push(parse_quote! {
        #[doc(hidden)]
        fn #marker_method(&self) -> &'static str;
    });
    Ok(quote!(#item #(#impls)*))
}

fn check_has_one_dyn_type(item: &ItemTrait) -> syn::Result<()> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        let message = "a trait with a lifetime cannot be loaded as an owned object";
        return Err(Error::new_spanned(lifetime, message));
    }
    for member in &item.items {
        if let TraitItem::Type(associated) = member {
            let message =
                "a trait with an associated type has no single `dyn` type; use a type parameter";
            return Err(Error::new_spanned(associated, message));
        }
    }
    Ok(())
}

fn has_supertrait(item: &ItemTrait, name: &str) -> bool {
    item.supertraits.iter().any(|bound| match bound {
        TypeParamBound::Trait(supertrait) => ends_in(&supertrait.path, name),
        _ => false,
    })
}

/// One of the four `dyn` types of a trait.
struct DynType {
    generics: Generics,
    /// What follows `dyn`, such as `Layer<T> + Send`.
    bounds: TokenStream,
    /// The `dyn` type without auto traits, under which the impls are registered.
    base: TokenStream,
}

impl DynType {
    fn new(item: &ItemTrait, auto_traits: AutoTraits) -> Self {
        let mut generics = item.generics.clone();
        require_static(&mut generics);
        let name = &item.ident;
        let (_, arguments, _) = item.generics.split_for_impl();
        Self {
            generics,
            bounds: quote!(#name #arguments #auto_traits),
            base: quote!(dyn #name #arguments),
        }
    }

    fn serialize(&self) -> TokenStream {
        let private = private();
        let Self { bounds, base, .. } = self;
        let (parameters, _, where_clause) = self.generics.split_for_impl();
        let marker_method = marker_method();
        quote! {
            impl #parameters #private::serde::Serialize for dyn #bounds #where_clause {
                fn serialize<__S: #private::serde::Serializer>(
                    &self,
                    serializer: __S,
                ) -> ::core::result::Result<__S::Ok, __S::Error> {
                    let concrete = self.#marker_method();
                    #private::serialize_object::<#base, __S>(self, concrete, serializer)
                }
            }
        }
    }

    /// Lets each impl's registration find out whether its type can become this `dyn` type.
    fn upcast(&self) -> TokenStream {
        let private = private();
        let bounds = &self.bounds;
        let mut generics = self.generics.clone();
        generics.params.push(parse_quote!(__Concrete: #bounds));
        let (parameters, _, where_clause) = generics.split_for_impl();
        quote! {
            impl #parameters #private::UpcastFrom<__Concrete> for dyn #bounds #where_clause {
                fn upcast_from(value: ::std::boxed::Box<__Concrete>) -> ::std::boxed::Box<Self> {
                    value
                }
            }
        }
    }

    fn deserialize(&self) -> TokenStream {
        let private = private();
        let Self { bounds, base, .. } = self;
        let generics = with_de_lifetime(&self.generics);
        let (parameters, _, where_clause) = generics.split_for_impl();
        quote! {
            impl #parameters #private::serde::Deserialize<'de> for ::std::boxed::Box<dyn #bounds>
            #where_clause
            {
                fn deserialize<__D: #private::serde::Deserializer<'de>>(
                    deserializer: __D,
                ) -> ::core::result::Result<Self, __D::Error> {
                    #private::deserialize_object::<#base, dyn #bounds, __D>(deserializer)
                }
            }
        }
    }

    /// An impl that never applies, and is there for the compiler's message.
    ///
    /// With no impl for the box, the compiler tries serde's own for `Box<T>` and arrives here. It
    /// then reports the unmet bound `LoadableObject`, whose message says what to add to the trait.
    fn explain_missing_deserialize(&self) -> TokenStream {
        let private = private();
        let bounds = &self.bounds;
        let mut generics = with_de_lifetime(&self.generics);
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(Self: #private::LoadableObject<'de>));
        // `Deserialize` requires this. Without the `for`, a bound that is plainly false is an
        // error.
        predicates.push(parse_quote!(for<'never> Self: ::core::marker::Sized));
        let (parameters, _, where_clause) = generics.split_for_impl();
        quote! {
            #[doc(hidden)]
            impl #parameters #private::serde::Deserialize<'de> for dyn #bounds #where_clause {
                fn deserialize<__D: #private::serde::Deserializer<'de>>(
                    _: __D,
                ) -> ::core::result::Result<Self, __D::Error> {
                    ::core::unreachable!("no type implements `LoadableObject`")
                }
            }
        }
    }

    fn reflect(&self) -> TokenStream {
        let private = private();
        let Self { bounds, base, .. } = self;
        let (parameters, _, where_clause) = self.generics.split_for_impl();
        let marker_method = marker_method();
        quote! {
            impl #parameters ::serde_hdf5::Reflect for dyn #bounds #where_clause {
                #private::setters_that_assign!();

                fn parameter(&self, path: &str) -> ::serde_hdf5::Result<::serde_hdf5::Value> {
                    #private::object_parameter::<#base>(self, &self, path)
                }

                fn assign_parameter(
                    &mut self,
                    path: &str,
                    value: #private::NewValue<'_>,
                ) -> ::serde_hdf5::Result<()> {
                    let concrete = self.#marker_method();
                    #private::assign_object_parameter::<#base>(self, concrete, path, value)
                }

                fn list_parameters(
                    &self,
                    prefix: &str,
                    parameters: &mut ::std::vec::Vec<::serde_hdf5::Parameter>,
                ) {
                    #private::list_object_parameters::<#base>(self, prefix, parameters)
                }

                fn merge_parts(
                    &mut self,
                    slot: #private::Slot<'_>,
                ) -> ::serde_hdf5::Result<#private::Verdict> {
                    #private::merge_object::<#base>(self, slot)
                }

                fn concrete_type(&self) -> ::core::any::TypeId {
                    <dyn ::core::any::Any as ::core::any::Any>::type_id(self)
                }
            }
        }
    }
}
