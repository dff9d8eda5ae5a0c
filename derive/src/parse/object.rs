//! The arguments of `#[object]`.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, LitStr, Token, Type};

/// Which of `Send` and `Sync` are meant.
#[derive(Clone, Copy, Default)]
pub struct AutoTraits {
    pub send: bool,
    pub sync: bool,
}

/// The arguments on a trait.
#[derive(Default)]
pub struct TraitArguments {
    /// What a loaded box may promise, although the trait does not require it of every impl.
    pub loadable_with: AutoTraits,
}

impl TraitArguments {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut arguments = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("send") {
                arguments.loadable_with.send = true;
            } else if meta.path.is_ident("sync") {
                arguments.loadable_with.sync = true;
            } else {
                return Err(
                    meta.error("a trait takes only `send` and `sync`; names go on each impl")
                );
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(arguments)
    }
}

/// The arguments on an impl.
#[derive(Default)]
pub struct ImplArguments {
    pub name: Option<LitStr>,
    pub aliases: Vec<LitStr>,
    pub instances: Vec<Instance>,
}

impl ImplArguments {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut arguments = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("name") && arguments.name.is_none() {
                arguments.name = Some(parse_name(meta.value()?)?);
            } else if meta.path.is_ident("alias") {
                arguments.aliases.push(parse_name(meta.value()?)?);
            } else if meta.path.is_ident("instances") {
                let list;
                syn::parenthesized!(list in meta.input);
                let instances = list.parse_terminated(Instance::parse, Token![,])?;
                arguments.instances.extend(instances);
            } else {
                return Err(meta.error(
                    "expected one `name = \"...\"`, `alias = \"...\"` or `instances(Type<A>, ...)`",
                ));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(arguments)
    }
}

/// One type that a generic impl registers: `Dense<f32>`, or `Dense<f32> = "name" | "alias"`.
pub struct Instance {
    pub ty: Type,
    /// Its name and then its aliases, or nothing.
    pub names: Vec<LitStr>,
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let ty = input.parse()?;
        let mut names = Vec::new();
        if input.peek(Token![=]) {
            input.parse::<Token![=]>()?;
            let given =
                Punctuated::<_, Token![|]>::parse_separated_nonempty_with(input, parse_name)?;
            names.extend(given);
        }
        Ok(Self { ty, names })
    }
}

/// Parses a name that a type can be saved under.
fn parse_name(input: ParseStream<'_>) -> syn::Result<LitStr> {
    let name: LitStr = input.parse()?;
    let text = name.value();
    if text.is_empty() || text.contains('\0') {
        let message = "a type's name cannot be empty or hold NUL";
        return Err(Error::new_spanned(name, message));
    }
    Ok(name)
}
