//! A field's `#[hdf5(...)]` attributes and its doc comment.

use std::ops::RangeInclusive;

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{Error, Expr, ExprArray, Field, Lit, LitInt};

use super::serde::SerdeAttributes;
use super::text::doc_comment;

/// What is said about one field. Each part is the expression that `serde_hdf5` takes for it.
#[derive(Default)]
pub struct FieldHint {
    pub layout: Option<TokenStream>,
    pub compression: Option<TokenStream>,
    pub chunk: Option<TokenStream>,
    pub description: Option<TokenStream>,
}

impl FieldHint {
    /// The hint on a field, or `None` if nothing is said about it.
    pub fn of(field: &Field) -> syn::Result<Option<Self>> {
        let mut hint = Self::default();
        for attribute in &field.attrs {
            if attribute.path().is_ident("hdf5") {
                attribute.parse_nested_meta(|item| hint.add(&item))?;
            }
        }
        let chooses_storage =
            hint.layout.is_some() || hint.compression.is_some() || hint.chunk.is_some();

        let serde = SerdeAttributes::of(&field.attrs);
        if let Some(conflict) = serde.find_any(&["flatten", "skip", "skip_serializing"]) {
            if chooses_storage {
                let message = "a field that is not stored under its own name takes no hint";
                return Err(Error::new_spanned(conflict, message));
            }
            return Ok(None);
        }

        let description = doc_comment(&field.attrs);
        if !description.is_empty() {
            hint.description = Some(quote!(#description));
        } else if !chooses_storage {
            return Ok(None);
        }
        Ok(Some(hint))
    }

    /// Takes in one item of the attribute, such as `gzip = 4`.
    fn add(&mut self, item: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let name = match item.path.get_ident() {
            Some(ident) => ident.to_string(),
            None => String::new(),
        };
        let layout = quote!(::serde_hdf5::Layout);
        let compression = quote!(::serde_hdf5::Compression);
        let earlier = match name.as_str() {
            "attribute" => self.layout.replace(quote!(#layout::Attribute)),
            "dataset" => self.layout.replace(quote!(#layout::Dataset)),
            "groups" => self.layout.replace(quote!(#layout::Groups)),
            "columns" => self.layout.replace(quote!(#layout::Columns)),
            "compound" => self.layout.replace(quote!(#layout::Compound)),
            "packed" => self.layout.replace(quote!(#layout::Packed)),
            "gzip" => {
                let level = parse_level(item, &name, 0..=9)?;
                self.compression.replace(quote!(#compression::Gzip(#level)))
            }
            "zstd" => {
                let level = parse_level(item, &name, 1..=22)?;
                self.compression.replace(quote!(#compression::Zstd(#level)))
            }
            "uncompressed" => self.compression.replace(quote!(#compression::None)),
            "chunk" => {
                let shape = parse_chunk_shape(item)?;
                self.chunk.replace(quote!(&#shape))
            }
            _ => {
                return Err(item.error(
                    "expected `attribute`, `dataset`, `groups`, `columns`, `compound`, `packed`, \
                     `gzip = N`, `zstd = N`, `uncompressed` or `chunk = [N, ...]`",
                ));
            }
        };
        if earlier.is_some() {
            return Err(item.error("this contradicts an earlier hint on the field"));
        }
        Ok(())
    }
}

fn parse_level(
    item: &ParseNestedMeta<'_>,
    codec: &str,
    levels: RangeInclusive<u8>,
) -> syn::Result<u8> {
    let literal: LitInt = item.value()?.parse()?;
    if let Ok(level) = literal.base10_parse()
        && levels.contains(&level)
    {
        return Ok(level);
    }
    let lowest = levels.start();
    let highest = levels.end();
    let message = format!("{codec} takes a level from {lowest} to {highest}");
    Err(Error::new_spanned(literal, message))
}

fn parse_chunk_shape(item: &ParseNestedMeta<'_>) -> syn::Result<ExprArray> {
    let shape: ExprArray = item.value()?.parse()?;
    if shape.elems.is_empty() || shape.elems.iter().any(is_zero) {
        let message = "a chunk has at least one axis, and none of length 0";
        return Err(Error::new_spanned(shape, message));
    }
    Ok(shape)
}

fn is_zero(len: &Expr) -> bool {
    let Expr::Lit(literal) = len else {
        return false;
    };
    matches!(&literal.lit, Lit::Int(len) if len.base10_digits() == "0")
}
