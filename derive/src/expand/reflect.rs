//! `#[derive(Reflect)]`.
//!
//! Each method is a `match` on `self`, with one arm for a struct and one for each variant of an
//! enum. An arm finds the field that the path starts with, and hands it the rest of the path.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, Generics, LitStr, Variant, parse_quote};

use super::access::{Access, Branch, dispatch, field_access};
use super::merge;
use crate::parse::case::Named;
use crate::parse::serde::SerdeAttributes;
use crate::private;

/// The access to a struct or a variant, whose fields `pattern` binds.
struct Arm {
    pattern: TokenStream,
    access: Access,
}

pub fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let private = private();
    let arms = arms(input)?;
    let patterns: Vec<_> = arms.iter().map(|arm| &arm.pattern).collect();
    let lists = arms.iter().map(|arm| &arm.access.list);
    let gets = arms.iter().map(|arm| &arm.access.get);
    let sets = arms.iter().map(|arm| &arm.access.set);

    let merge_parts = merge::method(input)?;

    // A type that lacks serde's traits is reported at its name, but the variables are ours.
    let name = &input.ident;
    let span = name.span().resolved_at(Span::call_site());
    let get_whole = quote_spanned!(span=> ::serde_hdf5::to_value::<Self>(self));
    let set_whole = quote_spanned!(span=> #private::set_whole::<Self>(self, value));

    let generics = with_serde_bounds(&input.generics);
    let (parameters, arguments, where_clause) = generics.split_for_impl();
    Ok(quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #private::{AsLeaf as _, AsReflect as _, AsSharedLeaf as _};

            #[automatically_derived]
            #[allow(unused_variables, unreachable_code, unreachable_patterns)]
            #[allow(unused_braces, clippy::all)]
            impl #parameters ::serde_hdf5::Reflect for #name #arguments #where_clause {
                #private::setters_that_assign!();

                fn list_parameters(
                    &self,
                    prefix: &str,
                    parameters: &mut ::std::vec::Vec<::serde_hdf5::Parameter>,
                ) {
                    match self { #(#patterns => { #lists })* }
                }

                fn parameter(&self, path: &str) -> ::serde_hdf5::Result<::serde_hdf5::Value> {
                    if #private::is_whole(path) {
                        return #get_whole;
                    }
                    match self { #(#patterns => { #gets })* }
                }

                fn assign_parameter(
                    &mut self,
                    path: &str,
                    value: #private::NewValue<'_>,
                ) -> ::serde_hdf5::Result<()> {
                    if #private::is_whole(path) {
                        return #set_whole;
                    }
                    match self { #(#patterns => { #sets })* }
                }

                #merge_parts
            }
        };
    })
}

fn with_serde_bounds(generics: &Generics) -> Generics {
    let private = private();
    let mut bounded = generics.clone();
    if generics.params.is_empty() {
        return bounded;
    }
    let serde_traits = quote!(#private::serde::Serialize + #private::serde::de::DeserializeOwned);
    let predicates = &mut bounded.make_where_clause().predicates;
    for parameter in generics.type_params() {
        let name = &parameter.ident;
        predicates.push(parse_quote!(#name: #serde_traits + 'static));
    }
    predicates.push(parse_quote!(Self: #serde_traits));
    bounded
}

fn arms(input: &DeriveInput) -> syn::Result<Vec<Arm>> {
    let serde = SerdeAttributes::of(&input.attrs);
    match &input.data {
        Data::Struct(data) => {
            let container = Container {
                constructor: quote!(Self),
                rename_rule: serde.text("rename_all"),
                is_transparent: serde.has("transparent"),
                variant: None,
            };
            Ok(vec![container.arm(&data.fields)?])
        }
        Data::Enum(data) => {
            let variants = data.variants.iter();
            variants
                .map(|variant| variant_arm(&serde, variant))
                .collect()
        }
        Data::Union(data) => Err(Error::new(
            data.union_token.span,
            "a union has no parameters to list",
        )),
    }
}

fn variant_arm(enum_serde: &SerdeAttributes, variant: &Variant) -> syn::Result<Arm> {
    let serde = SerdeAttributes::of(&variant.attrs);
    let ident = &variant.ident;
    let name = serde.saved_name(
        ident,
        enum_serde.text("rename_all").as_ref(),
        Named::Variant,
    );
    let container = Container {
        constructor: quote!(Self::#ident),
        rename_rule: serde
            .text("rename_all")
            .or(enum_serde.text("rename_all_fields")),
        is_transparent: false,
        variant: Some(name.clone()),
    };
    let arm = container.arm(&variant.fields)?;
    if variant.fields.is_empty() {
        return Ok(arm);
    }

    // serde saves the data under `content`, in the enum's own place, or under the variant's name.
    let data_name = if let Some(content) = enum_serde.text("content") {
        content.value()
    } else if enum_serde.has_any(&["tag", "untagged"]) || serde.has("untagged") {
        return Ok(arm);
    } else {
        name
    };
    let data = Branch {
        name: data_name,
        access: arm.access,
    };
    Ok(Arm {
        pattern: arm.pattern,
        access: dispatch(&[data.unlisted()], &[], container.variant.as_deref()),
    })
}

/// A struct or a variant, as far as it decides the paths of its fields.
struct Container {
    constructor: TokenStream,
    rename_rule: Option<LitStr>,
    is_transparent: bool,
    /// The saved name of the variant that it is.
    variant: Option<String>,
}

impl Container {
    fn arm(&self, fields: &Fields) -> syn::Result<Arm> {
        let constructor = &self.constructor;
        let mut bindings = Vec::new();
        let mut branches = Vec::new();
        let mut flattened = Vec::new();
        let mut list = TokenStream::new();
        for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let serde = SerdeAttributes::of(&field.attrs);
            if serde.has_any(&["skip", "skip_serializing", "skip_deserializing"]) {
                continue;
            }
            let binding = format_ident!("__field{index}");
            let access = field_access(field, &serde, &binding)?;

            // The one field of a newtype is saved in the place of the whole.
            let is_newtype = field.ident.is_none() && fields.len() == 1;
            if is_newtype || self.is_transparent {
                let pattern = quote!(#constructor { #member: #binding, .. });
                return Ok(Arm { pattern, access });
            }

            bindings.push(quote!(#member: #binding));
            if serde.has("flatten") {
                list.extend(access.list.clone());
                flattened.push(access);
                continue;
            }
            let name = match &field.ident {
                Some(ident) => serde.saved_name(ident, self.rename_rule.as_ref(), Named::Field),
                None => branches.len().to_string(),
            };
            let branch = Branch { name, access }.listed_as(field);
            list.extend(branch.access.list.clone());
            branches.push(branch);
        }

        // Named and flattened fields are listed together, in the order of their declaration.
        let access = dispatch(&branches, &flattened, self.variant.as_deref());
        Ok(Arm {
            pattern: quote!(#constructor { #(#bindings,)* .. }),
            access: Access { list, ..access },
        })
    }
}
