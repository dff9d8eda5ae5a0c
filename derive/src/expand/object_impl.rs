//! `#[object]` on an impl: one registration for each type that the impl covers.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, GenericArgument, ItemImpl, PathArguments, PathSegment, Type, parse_quote};

use super::object_trait::marker_method;
use super::require_static;
use crate::parse::object::{AutoTraits, ImplArguments, Instance};
use crate::parse::text::type_text;
use crate::private;

pub fn expand(arguments: &ImplArguments, mut item: ItemImpl) -> syn::Result<TokenStream> {
    let Some((_, trait_path, _)) = &item.trait_ else {
        let message =
            "`#[serde_hdf5::object]` goes on `impl Trait for Type`, not on an inherent impl";
        return Err(Error::new_spanned(&item.self_ty, message));
    };
    check_instances(arguments, &item)?;

    let mut registrations = Vec::new();
    if arguments.instances.is_empty() {
        let names = SavedNames::of_type(arguments, &item.self_ty)?;
        registrations.push(registration(&item.self_ty, trait_path, &names));
    }
    for instance in &arguments.instances {
        let names = SavedNames::of_instance(arguments, instance)?;
        let mut concrete_trait = trait_path.clone();
        Substitution::new(&item.self_ty, &instance.ty)?.visit_path_mut(&mut concrete_trait);
        registrations.push(registration(&instance.ty, &concrete_trait, &names));
    }

    require_static(&mut item.generics);
    add_marker_method(&mut item);
    Ok(quote!(#item #(#registrations)*))
}

/// The item to keep after a mistake. An impl gets the hidden method, which it would also lack.
pub fn fallback(item: TokenStream) -> TokenStream {
    match syn::parse2::<ItemImpl>(item.clone()) {
        Ok(mut item) if item.trait_.is_some() => {
            add_marker_method(&mut item);
            quote!(#item)
        }
        _ => item,
    }
}

fn add_marker_method(item: &mut ItemImpl) {
    let marker_method = marker_method();
    item.items.push(parse_quote! {
        fn #marker_method(&self) -> &'static str {
            ::core::any::type_name::<Self>()
        }
    });
}

/// Checks that instances are listed exactly if the impl is generic.
fn check_instances(arguments: &ImplArguments, item: &ItemImpl) -> syn::Result<()> {
    let is_generic = !item.generics.params.is_empty();
    match arguments.instances.first() {
        Some(first) if !is_generic => Err(Error::new_spanned(
            &first.ty,
            "`instances` is for a generic impl",
        )),
        None if is_generic => Err(Error::new_spanned(
            &item.generics,
            "a generic impl registers per instance: add `instances(Type<f32>, Type<f64>)`",
        )),
        _ => Ok(()),
    }
}

/// The name that a type is saved under, and the others that it loads from.
struct SavedNames {
    name: String,
    aliases: Vec<String>,
}

impl SavedNames {
    /// The names for an impl that is not generic. Given names are taken as they are.
    fn of_type(arguments: &ImplArguments, ty: &Type) -> syn::Result<Self> {
        let segment = last_segment(ty)?;
        let name = match &arguments.name {
            Some(name) => name.value(),
            None => format!("{}{}", segment.ident.unraw(), type_text(&segment.arguments)),
        };
        let aliases = arguments
            .aliases
            .iter()
            .map(|alias| alias.value())
            .collect();
        Ok(Self { name, aliases })
    }

    /// The names for one instance. Its type arguments follow the names that the whole impl has.
    fn of_instance(arguments: &ImplArguments, instance: &Instance) -> syn::Result<Self> {
        let segment = last_segment(&instance.ty)?;
        let suffix = type_text(&segment.arguments);
        let name = if let Some(own_name) = instance.names.first() {
            own_name.value()
        } else if let Some(impl_name) = &arguments.name {
            format!("{}{suffix}", impl_name.value())
        } else {
            format!("{}{suffix}", segment.ident.unraw())
        };

        let mut aliases = Vec::new();
        for impl_alias in &arguments.aliases {
            aliases.push(format!("{}{suffix}", impl_alias.value()));
        }
        for own_alias in instance.names.iter().skip(1) {
            aliases.push(own_alias.value());
        }
        Ok(Self { name, aliases })
    }
}

/// Submits a type to the registry.
///
/// The probes must be expanded here, where the type is concrete. Generic code in the library could
/// not ask whether it is `Send`, `Sync` or `Reflect`.
fn registration(ty: &Type, trait_path: &syn::Path, names: &SavedNames) -> TokenStream {
    let private = private();
    let SavedNames { name, aliases } = names;
    let upcasts = AutoTraits::COMBINATIONS.map(|auto_traits| {
        quote!((&&#private::UpcastProbe::<dyn #trait_path #auto_traits, #ty>::NEW).probe_upcast())
    });
    // With this span, a type that lacks serde's traits is reported where it is named.
    let new = quote_spanned!(ty.span()=> #private::Registration::new::<#ty>);
    quote! {
        #private::inventory::submit! {{
            #[allow(unused_imports)]
            use #private::{CanUpcast as _, CannotUpcast as _, IsReflect as _, NotReflect as _};
            #new(
                #name,
                &[#(#aliases),*],
                || [#(#upcasts),*],
                |value| (&&#private::TypeProbe::<#ty>::NEW).reflect(value),
                |value| (&&#private::TypeProbe::<#ty>::NEW).reflect_mut(value),
            )
        }}
    }
}

fn last_segment(ty: &Type) -> syn::Result<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => Ok(path.path.segments.last().expect("a path is not empty")),
        _ => Err(Error::new_spanned(
            ty,
            "only a named type can be registered",
        )),
    }
}

fn generic_arguments(ty: &Type) -> syn::Result<Vec<GenericArgument>> {
    match &last_segment(ty)?.arguments {
        PathArguments::AngleBracketed(list) => Ok(list.args.iter().cloned().collect()),
        _ => Ok(Vec::new()),
    }
}

/// Replaces an impl's type parameters with the arguments of one instance.
///
/// For `impl<T> Layer<T> for Dense<T>` and `Dense<f32>`, it turns `Layer<T>` into `Layer<f32>`.
struct Substitution {
    parameters: Vec<GenericArgument>,
    arguments: Vec<GenericArgument>,
}

impl Substitution {
    fn new(generic: &Type, instance: &Type) -> syn::Result<Self> {
        Ok(Self {
            parameters: generic_arguments(generic)?,
            arguments: generic_arguments(instance)?,
        })
    }
}

impl VisitMut for Substitution {
    fn visit_generic_argument_mut(&mut self, found: &mut GenericArgument) {
        for (parameter, argument) in self.parameters.iter().zip(&self.arguments) {
            if type_text(parameter) == type_text(found) {
                *found = argument.clone();
                return;
            }
        }
        visit_mut::visit_generic_argument_mut(self, found);
    }
}
