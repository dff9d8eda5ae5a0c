//! The code inside the methods of `Reflect`, which follows a path one name at a time.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Field, Ident};

use crate::parse::serde::SerdeAttributes;
use crate::parse::text::{doc_comment, type_text};
use crate::private;

/// The code that lists, gets and sets the parameters inside one value.
///
/// `list` uses the variables `prefix` and `parameters`, `get` uses `path`, and `set` uses `path`
/// and `value`.
pub struct Access {
    pub list: TokenStream,
    pub get: TokenStream,
    pub set: TokenStream,
}

/// Something that the first name of a path can lead to.
pub struct Branch {
    pub name: String,
    pub access: Access,
}

impl Branch {
    /// Makes it list itself as this field, and then the parameters inside it.
    pub fn listed_as(mut self, field: &Field) -> Self {
        let private = private();
        let name = &self.name;
        let ty = type_text(&field.ty);
        let description = doc_comment(&field.attrs);
        let inside = &self.access.list;
        self.access.list = quote!({
            let prefix = &#private::list_field(parameters, prefix, #name, #ty, #description);
            #inside
        });
        self
    }

    /// Makes it list only the parameters inside it, with its name in their paths.
    pub fn unlisted(mut self) -> Self {
        let private = private();
        let name = &self.name;
        let inside = &self.access.list;
        self.access.list = quote!({
            let prefix = &#private::join(prefix, #name);
            #inside
        });
        self
    }
}

/// The access to the field that `binding` refers to.
pub fn field_access(
    field: &Field,
    serde: &SerdeAttributes,
    binding: &Ident,
) -> syn::Result<Access> {
    let private = private();
    let mut access = typed_access(&field.ty, binding);
    if let Some(serialize) = serde.serialize_function()? {
        // The function decides what is saved, so the type's own parameters may not be there.
        access.list = TokenStream::new();
        access.get =
            quote!(#private::get_with(path, |serializer| #serialize(#binding, serializer)));
    }
    if let Some(deserialize) = serde.deserialize_function()? {
        // A closure cannot be generic, so there is one for a `Value` and one for text.
        let get = &access.get;
        access.set = quote! {
            if #private::is_whole(path) {
                #private::set_whole_with(
                    #binding,
                    value,
                    |deserializer| #deserialize(deserializer),
                    |deserializer| #deserialize(deserializer),
                )
            } else {
                let __whole = { let path = ""; #get };
                ::core::result::Result::Err(#private::cannot_set_inside_with(__whole, path))
            }
        };
    }
    Ok(access)
}

/// The access to a value of this type that `binding` refers to.
///
/// A tuple or an array is taken apart here, so that its elements need not implement `Reflect`.
fn typed_access(ty: &syn::Type, binding: &Ident) -> Access {
    let private = private();
    // A type that lacks serde's traits is reported where it is named, but the variables are ours.
    let span = ty.span().resolved_at(Span::call_site());
    // Method lookup on the probe picks the best way in that the type has.
    let probe = quote_spanned!(span=> (&&&#private::TypeProbe::of(&*#binding)));
    let whole = Access {
        list: quote_spanned!(span=> #probe.list(#binding, prefix, parameters);),
        get: quote_spanned!(span=> #probe.get(#binding, path)),
        set: quote_spanned!(span=> #probe.set(#binding, path, value)),
    };
    let elements = match ty {
        syn::Type::Tuple(tuple) if !tuple.elems.is_empty() => tuple_elements(tuple, binding),
        syn::Type::Array(array) if type_text(&array.len) != "0" => array_elements(array, binding),
        _ => return whole,
    };
    let Access { list, get, set } = elements;
    let get_whole = whole.get;
    let set_whole = whole.set;
    Access {
        list,
        get: quote!(if #private::is_whole(path) { #get_whole } else { #get }),
        set: quote!(if #private::is_whole(path) { #set_whole } else { #set }),
    }
}

fn tuple_elements(tuple: &syn::TypeTuple, binding: &Ident) -> Access {
    let mut elements = Vec::new();
    let mut branches = Vec::new();
    for (index, ty) in tuple.elems.iter().enumerate() {
        let element = format_ident!("{binding}_{index}");
        let branch = Branch {
            name: index.to_string(),
            access: typed_access(ty, &element),
        };
        branches.push(branch.unlisted());
        elements.push(element);
    }
    let Access { list, get, set } = dispatch(&branches, &[], None);
    let take_apart = quote!(let (#(#elements,)*) = #binding;);
    Access {
        list: quote!({ #take_apart #list }),
        get: quote!({ #take_apart #get }),
        set: quote!({ #take_apart #set }),
    }
}

fn array_elements(array: &syn::TypeArray, binding: &Ident) -> Access {
    let private = private();
    let element = format_ident!("{binding}_element");
    let Access { list, get, set } = typed_access(&array.elem, &element);
    Access {
        list: quote! {
            for (index, #element) in #binding.iter().enumerate() {
                let prefix = &#private::join_index(prefix, index);
                #list
            }
        },
        get: quote!(#private::in_element(#binding.iter(), path, |#element, path| #get)),
        set: quote!(#private::in_element(#binding.iter_mut(), path, |#element, path| #set)),
    }
}

/// The access that passes a path on to the branch of its first name, or else to the flattened
/// field that has this name.
pub fn dispatch(branches: &[Branch], flattened: &[Access], variant: Option<&str>) -> Access {
    let private = private();
    let names: Vec<_> = branches.iter().map(|branch| &branch.name).collect();
    let variant = match variant {
        Some(name) => quote!(::core::option::Option::Some(#name)),
        None => quote!(::core::option::Option::None),
    };

    let choose = |code: fn(&Access) -> &TokenStream| {
        let mut otherwise =
            quote!(::core::result::Result::Err(__step.unknown(&[#(#names),*], #variant)));
        for field in flattened.iter().rev() {
            otherwise = try_flattened(field, code(field), &otherwise);
        }
        let bodies = branches.iter().map(|branch| code(&branch.access));
        quote!({
            let __step = #private::Step::first(path);
            match __step.name() {
                #(#names => {
                    let path = __step.rest();
                    __step.locate(#bodies)
                })*
                _ => #otherwise,
            }
        })
    };
    let lists = branches.iter().map(|branch| &branch.access.list);
    Access {
        list: quote!(#(#lists)*),
        get: choose(|access| &access.get),
        set: choose(|access| &access.set),
    }
}

/// Code that runs `attempt` on a flattened field, and then `otherwise` if the name was not its own.
///
/// An attempt can also find something missing further in, or in the new value. So the name is
/// another field's only if this one cannot even read it.
fn try_flattened(field: &Access, attempt: &TokenStream, otherwise: &TokenStream) -> TokenStream {
    let private = private();
    let get = &field.get;
    quote!({
        let __outcome = #attempt;
        let __is_unknown = #private::is_not_found(&__outcome) && {
            let path = __step.segment();
            #private::is_not_found(&#get)
        };
        if __is_unknown { #otherwise } else { __outcome }
    })
}
