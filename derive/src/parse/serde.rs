//! serde's own attributes, which our macros must agree with.

use syn::ext::IdentExt;
use syn::{Attribute, ExprPath, Ident, LitStr, Meta};

use super::case::{self, Named};
use super::list_items;
use super::text::string_literal;

/// The items of all `#[serde(...)]` attributes on a type, a variant or a field.
pub struct SerdeAttributes {
    pub items: Vec<Meta>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Serialize,
    Deserialize,
}

impl SerdeAttributes {
    /// An attribute that does not parse is passed over, because serde itself reports it.
    pub fn of(attributes: &[Attribute]) -> Self {
        let mut items = Vec::new();
        for attribute in attributes {
            if let Meta::List(list) = &attribute.meta
                && list.path.is_ident("serde")
                && let Ok(parsed) = list_items(list)
            {
                items.extend(parsed);
            }
        }
        Self { items }
    }

    fn find(&self, name: &str) -> Option<&Meta> {
        self.items.iter().find(|item| item.path().is_ident(name))
    }

    /// The item of the first of these names that is present.
    pub fn find_any(&self, names: &[&str]) -> Option<&Meta> {
        names.iter().find_map(|name| self.find(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.find_any(names).is_some()
    }

    /// The text of `name = "..."`, or of `name(serialize = "...")`.
    pub fn text(&self, name: &str) -> Option<LitStr> {
        self.text_for(Direction::Serialize, name)
    }

    /// The same for either direction.
    pub fn text_for(&self, direction: Direction, name: &str) -> Option<LitStr> {
        match self.find(name)? {
            Meta::NameValue(item) => string_literal(&item.value).cloned(),
            Meta::List(list) => {
                let items = list_items(list).ok()?;
                Self { items }.text(match direction {
                    Direction::Serialize => "serialize",
                    Direction::Deserialize => "deserialize",
                })
            }
            Meta::Path(_) => None,
        }
    }

    /// The function that `with` or `serialize_with` names.
    pub fn serialize_function(&self) -> syn::Result<Option<ExprPath>> {
        self.function("serialize", "serialize_with")
    }

    /// The function that `with` or `deserialize_with` names.
    pub fn deserialize_function(&self) -> syn::Result<Option<ExprPath>> {
        self.function("deserialize", "deserialize_with")
    }

    fn function(&self, name_in_module: &str, attribute: &str) -> syn::Result<Option<ExprPath>> {
        if let Some(module) = self.text("with") {
            let mut function: ExprPath = module.parse()?;
            let name = Ident::new(name_in_module, module.span());
            function.path.segments.push(name.into());
            return Ok(Some(function));
        }
        match self.text(attribute) {
            Some(function) => Ok(Some(function.parse()?)),
            None => Ok(None),
        }
    }

    /// The name that a field or a variant is saved under, given its container's `rename_all` rule.
    pub fn saved_name(&self, ident: &Ident, rule: Option<&LitStr>, named: Named) -> String {
        self.name_for(Direction::Serialize, ident, rule, named)
    }

    /// Its saved name, and then the other names that it loads from. `rule_for` gives the rule.
    pub fn all_names(
        &self,
        ident: &Ident,
        rule_for: impl Fn(Direction) -> Option<LitStr>,
        named: Named,
    ) -> Vec<String> {
        let mut names = Vec::new();
        for direction in [Direction::Serialize, Direction::Deserialize] {
            names.push(self.name_for(direction, ident, rule_for(direction).as_ref(), named));
        }
        names.dedup();
        for item in &self.items {
            if let Meta::NameValue(item) = item
                && item.path.is_ident("alias")
                && let Some(alias) = string_literal(&item.value)
            {
                names.push(alias.value());
            }
        }
        names
    }

    fn name_for(
        &self,
        direction: Direction,
        ident: &Ident,
        rule: Option<&LitStr>,
        named: Named,
    ) -> String {
        if let Some(renamed) = self.text_for(direction, "rename") {
            return renamed.value();
        }
        let name = ident.unraw().to_string();
        match rule {
            Some(rule) => case::apply(&rule.value(), &name, named),
            None => name,
        }
    }
}
