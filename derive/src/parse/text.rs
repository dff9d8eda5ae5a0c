//! Source code as text: string literals, doc comments and the spelling of types.

use quote::ToTokens;
use syn::{Attribute, Expr, Lit, LitStr, Meta};

/// The literal that an expression is, if it is a string.
pub fn string_literal(expr: &Expr) -> Option<&LitStr> {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text),
        _ => None,
    }
}

/// The doc comment among these attributes, with each line trimmed.
pub fn doc_comment(attributes: &[Attribute]) -> String {
    let mut lines = Vec::new();
    for attribute in attributes {
        if let Meta::NameValue(item) = &attribute.meta
            && item.path.is_ident("doc")
            && let Some(line) = string_literal(&item.value)
        {
            lines.push(line.value().trim().to_owned());
        }
    }
    lines.join("\n").trim().to_owned()
}

/// A type as a person would write it. Saved names come from this, so it must never change.
pub fn type_text(ty: &impl ToTokens) -> String {
    let spaced = ty.to_token_stream().to_string();
    let mut text = String::new();
    for token in spaced.split_whitespace() {
        if text.ends_with(is_word_character) && token.starts_with(is_word_character) {
            text.push(' ');
        }
        text.push_str(token);
    }
    text.replace(',', ", ")
        .replace(';', "; ")
        .replace('+', " + ")
}

/// Whether a type has this identifier anywhere in it.
pub fn mentions(ty: &syn::Type, name: &syn::Ident) -> bool {
    let text = ty.to_token_stream().to_string();
    let mut words = text.split(|c| !is_word_character(c));
    words.any(|word| name == word)
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
