//! Reading doc comments and serde's own attributes.

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, LitStr, Meta, Token};

/// The items of all `#[serde(...)]` attributes.
pub struct Serde(pub Vec<Meta>);

pub fn items(attribute: &Attribute) -> syn::Result<Vec<Meta>> {
    Ok(attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?.into_iter().collect())
}

pub fn string(expr: &Expr) -> Option<&LitStr> {
    if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = expr { Some(text) } else { None }
}

impl Serde {
    /// serde itself reports an attribute that does not parse.
    pub fn of(attributes: &[Attribute]) -> Self {
        Self(
            attributes
                .iter()
                .filter(|attribute| attribute.path().is_ident("serde"))
                .filter_map(|attribute| items(attribute).ok())
                .flatten()
                .collect(),
        )
    }

    pub fn find(&self, name: &str) -> Option<&Meta> {
        self.0.iter().find(|item| item.path().is_ident(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The text of `name = "..."`, or of `name(serialize = "...")`.
    pub fn text(&self, name: &str) -> Option<LitStr> {
        match self.find(name)? {
            Meta::NameValue(item) => string(&item.value).cloned(),
            Meta::List(list) => {
                Self(list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?.into_iter().collect())
                    .text("serialize")
            }
            Meta::Path(_) => None,
        }
    }

    /// The function that `with`, or `serialize_with` or `deserialize_with`, names.
    pub fn function(&self, direction: &str) -> syn::Result<Option<syn::ExprPath>> {
        let Some(module) = self.text("with") else {
            return self.text(&format!("{direction}_with")).map(|path| path.parse()).transpose();
        };
        let mut path: syn::ExprPath = module.parse()?;
        path.path.segments.push(syn::Ident::new(direction, module.span()).into());
        Ok(Some(path))
    }

    /// The name that a field or a variant is saved under, given its container's `rename_all`.
    pub fn saved_name(&self, ident: &syn::Ident, rule: Option<&LitStr>, is_variant: bool) -> String {
        use syn::ext::IdentExt;
        let name = ident.unraw().to_string();
        self.text("rename")
            .map(|renamed| renamed.value())
            .or_else(|| rule.map(|rule| recase(&name, &rule.value(), is_variant)))
            .unwrap_or(name)
    }
}

/// serde takes fields to be in snake case and variants in Pascal case.
fn recase(name: &str, rule: &str, is_variant: bool) -> String {
    let capitalised = |word: &str| {
        word.chars().take(1).map(|c| c.to_ascii_uppercase()).chain(word.chars().skip(1)).collect::<String>()
    };
    let (pascal, snake): (String, String) = if is_variant {
        let separated = name.char_indices().flat_map(|(at, c)| {
            (at > 0 && c.is_uppercase()).then_some('_').into_iter().chain([c.to_ascii_lowercase()])
        });
        (name.into(), separated.collect())
    } else {
        (name.split('_').map(capitalised).collect(), name.into())
    };
    match rule {
        "lowercase" if is_variant => name.to_ascii_lowercase(),
        "UPPERCASE" => name.to_ascii_uppercase(),
        "PascalCase" => pascal,
        "camelCase" => pascal.chars().take(1).map(|c| c.to_ascii_lowercase()).chain(pascal.chars().skip(1)).collect(),
        "SCREAMING_SNAKE_CASE" => snake.to_ascii_uppercase(),
        "kebab-case" => snake.replace('_', "-"),
        "SCREAMING-KEBAB-CASE" => snake.to_ascii_uppercase().replace('_', "-"),
        _ => snake,
    }
}

pub fn doc_comment(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| {
        string(&attribute.meta.require_name_value().ok().filter(|item| item.path.is_ident("doc"))?.value)
            .map(LitStr::value)
    };
    attributes.iter().filter_map(line).map(|line| line.trim().to_owned()).collect::<Vec<_>>().join("\n").trim().into()
}

/// A type as a person would write it. Saved names come from this, so it must never change.
pub fn type_text(ty: &impl ToTokens) -> String {
    let (spaced, mut text) = (ty.to_token_stream().to_string(), String::new());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    for token in spaced.split_whitespace() {
        if text.ends_with(is_word) && token.starts_with(is_word) {
            text.push(' ');
        }
        text.push_str(token);
    }
    text.replace(',', ", ").replace(';', "; ").replace('+', " + ")
}
