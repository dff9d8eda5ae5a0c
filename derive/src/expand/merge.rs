//! The method of `Reflect` by which `load_into` reaches a type's fields.
//!
//! It only describes the type as serde sees it. Each piece of code here has a `slot` in scope, and
//! evaluates to a verdict.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, ExprPath, Field, Fields, GenericArgument, Ident, LitStr,
    PathArguments, Type, Variant,
};

use crate::parse::case::Named;
use crate::parse::ends_in;
use crate::parse::serde::{Direction, SerdeAttributes};
use crate::private;

const OWN_FUNCTIONS: &[&str] = &["with", "serialize_with", "deserialize_with"];

/// How many levels of a field's type are probed beyond those that its declaration shows. The type may
/// be an alias for a container.
const HIDDEN_LEVELS: usize = 3;

/// It is empty for a type that serde converts to another, whose fields are not what is stored.
pub fn method(input: &DeriveInput) -> syn::Result<TokenStream> {
    let private = private();
    let serde = SerdeAttributes::of(&input.attrs);
    if serde.has_any(&["from", "try_from", "into", "remote"]) {
        return Ok(TokenStream::new());
    }
    let mut body = match &input.data {
        Data::Struct(data) => struct_body(input, &serde, &data.fields)?,
        Data::Enum(data) => enum_body(&serde, data.variants.iter())?,
        Data::Union(_) => return Ok(TokenStream::new()),
    };
    if let Some(name) = requested_name(input, &serde) {
        // A type with a version has the `Deserialize` of our own macro.
        body = quote! {
            let mut content = |slot: #private::Slot<'_>| { #body };
            if (&&#private::TypeProbe::<Self>::NEW).declares_version() {
                content(slot)
            } else {
                slot.if_derived::<Self>(#name, &mut content)
            }
        };
    }
    Ok(quote! {
        fn merge_parts(
            &mut self,
            slot: #private::Slot<'_>,
        ) -> ::serde_hdf5::Result<#private::Verdict>
        where
            Self: 'static,
        {
            #[allow(unused_imports)]
            use #private::{
                HasItems as _, HasNoParts as _, HasNoVersion as _, HasParts as _, HasVersion as _,
            };
            #body
        }
    })
}

/// The name by which a derived `Deserialize` asks for the type, unless it asks for its content.
fn requested_name(input: &DeriveInput, serde: &SerdeAttributes) -> Option<String> {
    let has = |attributes: &[Attribute], name| SerdeAttributes::of(attributes).has(name);
    let asks_for_content = match &input.data {
        Data::Struct(data) => {
            serde.has("transparent") || data.fields.iter().any(|field| has(&field.attrs, "flatten"))
        }
        Data::Enum(data) => {
            serde.has_any(&["tag", "untagged"])
                || data
                    .variants
                    .iter()
                    .any(|variant| has(&variant.attrs, "untagged"))
        }
        Data::Union(_) => true,
    };
    if asks_for_content {
        return None;
    }
    let names = serde.all_names(&input.ident, |_| None, Named::Variant);
    names.last().cloned()
}

fn struct_body(
    input: &DeriveInput,
    serde: &SerdeAttributes,
    fields: &Fields,
) -> syn::Result<TokenStream> {
    let private = private();
    let bindings = bindings(fields);
    let take_apart = quote!(let Self { #bindings } = self;);

    // Such a type is stored as its content, and the version there is the content's.
    if serde.has("transparent") || is_newtype(fields) {
        let mut loaded = loaded_fields(fields);
        let is_content = |field: &Field| {
            let is_saved = !SerdeAttributes::of(&field.attrs).has("skip_serializing");
            !is_phantom(&field.ty) && (is_saved || fields.len() == 1)
        };
        let content = match loaded.find(|(field, _)| is_content(field)) {
            Some((field, binding)) => merge_field(field, &binding)?,
            None => verdict(quote!(Opaque)),
        };
        return Ok(quote!(#take_apart #content));
    }

    let rule_for = |direction| serde.text_for(direction, "rename_all");
    let mut content = merge_fields(fields, &rule_for)?;
    if let Some(tag) = serde.text("tag") {
        let names = serde.all_names(&input.ident, |_| None, Named::Variant);
        let tagging = quote!(#private::Tagging::Internal { tag: #tag });
        content = quote!(slot.variant(#tagging, &[#(#names),*], &mut |slot| #content));
    }
    Ok(versioned(&quote!({ #take_apart #content })))
}

fn enum_body<'a>(
    serde: &SerdeAttributes,
    variants: impl Iterator<Item = &'a Variant>,
) -> syn::Result<TokenStream> {
    let mut arms = Vec::new();
    let mut has_untagged = false;
    for variant in variants {
        let ident = &variant.ident;
        let bindings = bindings(&variant.fields);
        let content = merge_variant(serde, variant)?;
        arms.push(quote!(Self::#ident { #bindings } => #content,));
        has_untagged |= is_untagged(serde, variant);
    }
    let mut body = quote!(match self { #(#arms)* });
    if has_untagged {
        let other_type = verdict(quote!(OtherType));
        body = quote!(if slot.has_other_variant_than::<Self>(self) { #other_type } else { #body });
    }
    if serde.has("untagged") {
        return Ok(body);
    }
    Ok(versioned(&body))
}

fn merge_variant(enum_serde: &SerdeAttributes, variant: &Variant) -> syn::Result<TokenStream> {
    let private = private();
    let serde = SerdeAttributes::of(&variant.attrs);
    if matches!(variant.fields, Fields::Unit) || serde.has_any(&["skip", "skip_deserializing"]) {
        return Ok(verdict(quote!(OtherType)));
    }
    if serde.has_any(OWN_FUNCTIONS) {
        return Ok(verdict(quote!(Opaque)));
    }

    let rule_for = |direction| {
        let own_rule = serde.text_for(direction, "rename_all");
        own_rule.or(enum_serde.text_for(direction, "rename_all_fields"))
    };
    let content = match loaded_fields(&variant.fields).next() {
        Some((field, binding)) if is_newtype(&variant.fields) => merge_field(field, &binding)?,
        _ => merge_fields(&variant.fields, &rule_for)?,
    };
    if is_untagged(enum_serde, variant) {
        return Ok(content);
    }

    let tagging = match (enum_serde.text("tag"), enum_serde.text("content")) {
        (Some(tag), Some(content)) => quote!(Adjacent { tag: #tag, content: #content }),
        (Some(tag), None) => quote!(Internal { tag: #tag }),
        (None, _) => quote!(External),
    };
    let rule_for = |direction| enum_serde.text_for(direction, "rename_all");
    let names = serde.all_names(&variant.ident, rule_for, Named::Variant);
    Ok(quote!(slot.variant(#private::Tagging::#tagging, &[#(#names),*], &mut |slot| #content)))
}

fn versioned(content: &TokenStream) -> TokenStream {
    let private = private();
    let version = quote!((&&#private::TypeProbe::<Self>::NEW).version());
    quote!(slot.versioned(#version, &mut |slot| #content))
}

fn merge_fields(
    fields: &Fields,
    rule_for: &dyn Fn(Direction) -> Option<LitStr>,
) -> syn::Result<TokenStream> {
    let private = private();
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for (field, binding) in loaded_fields(fields) {
        let serde = SerdeAttributes::of(&field.attrs);
        let merge = merge_field(field, &binding)?;
        match &field.ident {
            Some(ident) if !serde.has("flatten") => {
                let names = serde.all_names(ident, rule_for, Named::Field);
                let is_left_out = is_left_out(&serde, &binding)?;
                named.push(quote! {
                    #private::Field::new(&[#(#names),*], #is_left_out, &mut |slot| #merge)
                });
            }
            _ => unnamed.push(quote!(&mut |slot| #merge)),
        }
    }
    Ok(match fields {
        Fields::Named(_) => quote!(slot.fields(&mut [#(#named),*], &mut [#(#unnamed),*])),
        Fields::Unnamed(_) => quote!(slot.tuple(&mut [#(#unnamed),*])),
        Fields::Unit => verdict(quote!(Opaque)),
    })
}

/// An expression for whether a save would leave the field out.
fn is_left_out(serde: &SerdeAttributes, binding: &Ident) -> syn::Result<TokenStream> {
    if serde.has("skip_serializing") {
        return Ok(quote!(true));
    }
    let Some(predicate) = serde.text("skip_serializing_if") else {
        return Ok(quote!(false));
    };
    let predicate: ExprPath = predicate.parse()?;
    Ok(quote!(#predicate(&*#binding)))
}

fn merge_field(field: &Field, binding: &Ident) -> syn::Result<TokenStream> {
    let private = private();
    let serde = SerdeAttributes::of(&field.attrs);
    let is_saved = !serde.has("skip_serializing");
    if is_saved && !serde.has_any(OWN_FUNCTIONS) {
        return Ok(merge_value(&field.ty, binding));
    }

    let serialize = quote!(#private::serde::Serialize::serialize);
    let save = match serde.serialize_function()? {
        // Like a `None`, a field that is never saved takes whatever the file has.
        _ if !is_saved => quote!(#serialize(&::core::option::Option::<()>::None, __serializer)),
        Some(function) => quote!(#function(__value, __serializer)),
        None => quote!(#serialize(__value, __serializer)),
    };
    let (parts, load) = match serde.deserialize_function()? {
        // The function decides what is stored, so the type's own parts may not be there.
        Some(function) => (probed_parts(0), quote!(#function)),
        None => (
            probed_parts(levels(&field.ty) + HIDDEN_LEVELS),
            quote!(#private::serde::Deserialize::deserialize),
        ),
    };
    Ok(quote! {
        slot.merge_with(
            &mut *#binding,
            #parts,
            |__value, __serializer| #save,
            |__deserializer| #load(__deserializer),
        )
    })
}

/// A tuple is taken apart here, so that its elements need not implement `Reflect`.
fn merge_value(ty: &Type, binding: &Ident) -> TokenStream {
    let parts = match ty {
        Type::Tuple(tuple) if !tuple.elems.is_empty() => {
            let positions = 0..tuple.elems.len();
            let elements =
                Vec::from_iter(positions.map(|index| format_ident!("{binding}_{index}")));
            let typed = tuple.elems.iter().zip(&elements);
            let merges = typed.map(|(ty, element)| merge_value(ty, element));
            quote!(|(#(#elements,)*), slot| slot.tuple(&mut [#(&mut |slot| #merges),*]))
        }
        _ => probed_parts(levels(ty) + HIDDEN_LEVELS),
    };
    // A type that lacks serde's traits is reported where it is named, but the variables are ours.
    let span = ty.span().resolved_at(Span::call_site());
    quote_spanned!(span=> slot.merge(&mut *#binding, #parts))
}

/// A closure that goes through a value's parts in the best way that its type has. For a container it
/// holds another such closure, down to so many `levels`.
fn probed_parts(levels: usize) -> TokenStream {
    let private = private();
    let opaque = verdict(quote!(Opaque));
    let mut parts = quote!(|_, _| #opaque);
    for _ in 0..levels {
        let probe = quote!((&&&#private::TypeProbe::of(&*value)));
        parts = quote!(|value, slot| #probe.merge_parts(value, slot, #parts));
    }
    parts
}

/// How many types a type's declaration shows inside one another, not counting the innermost.
fn levels(ty: &Type) -> usize {
    let arguments = match ty {
        Type::Array(array) => return 1 + levels(&array.elem),
        Type::Slice(slice) => return levels(&slice.elem),
        Type::Group(group) => return levels(&group.elem),
        Type::Path(path) => path.path.segments.last().map(|last| &last.arguments),
        _ => None,
    };
    let Some(PathArguments::AngleBracketed(list)) = arguments else {
        return 0;
    };
    let inner_levels = list.args.iter().map(|argument| match argument {
        GenericArgument::Type(inner) => levels(inner),
        _ => 0,
    });
    1 + inner_levels.max().unwrap_or(0)
}

fn verdict(name: TokenStream) -> TokenStream {
    let private = private();
    quote!(::core::result::Result::Ok(#private::Verdict::#name))
}

/// The inside of a pattern that binds the fields that serde loads.
fn bindings(fields: &Fields) -> TokenStream {
    let mut pattern = TokenStream::new();
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        if is_loaded(field) {
            let name = binding(index);
            pattern.extend(quote!(#member: #name,));
        }
    }
    quote!(#pattern ..)
}

fn binding(index: usize) -> Ident {
    format_ident!("__field{index}")
}

/// The fields that serde loads, each with the variable that it is bound to.
fn loaded_fields(fields: &Fields) -> impl Iterator<Item = (&Field, Ident)> {
    let bound = fields.iter().zip((0..).map(binding));
    bound.filter(|(field, _)| is_loaded(field))
}

fn is_loaded(field: &Field) -> bool {
    !SerdeAttributes::of(&field.attrs).has_any(&["skip", "skip_deserializing"])
}

fn is_newtype(fields: &Fields) -> bool {
    matches!(fields, Fields::Unnamed(_)) && fields.len() == 1
}

fn is_untagged(enum_serde: &SerdeAttributes, variant: &Variant) -> bool {
    enum_serde.has("untagged") || SerdeAttributes::of(&variant.attrs).has("untagged")
}

fn is_phantom(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if ends_in(&path.path, "PhantomData"))
}
