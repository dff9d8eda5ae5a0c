//! Finding one value by its path, without touching the others.

use std::borrow::Cow;

use super::{At, Node};
use crate::error::{Result, error};
use crate::format::names;

impl At {
    /// For a resolved value: a field, an entry, an element, or an attribute as `name` or `@name`.
    pub(crate) fn member(&self, name: &str) -> Result<Option<Self>> {
        let (bare, attribute) = (self.clone().bare()?, name.strip_prefix(names::AS_ATTRIBUTE).unwrap_or(name));
        let own = || self.attributes().map_or(Ok(None), |attributes| attributes.bare()?.part(attribute));
        Ok(bare.part(name)?.map_or_else(own, |found| Ok(Some(found)))?.map(Self::unambiguous))
    }

    /// The link, where its attribute is offered too under a name of its own.
    pub(crate) fn unambiguous(self) -> Self {
        if let Node::Ambiguous(link) = &*self.node { self.beside(link) } else { self }
    }

    fn part(&self, name: &str) -> Result<Option<Self>> {
        match &*self.node {
            Node::Record(record) => {
                let Some(field) = record.fields.iter().find(|field| &*field.name == name) else { return Ok(None) };
                Ok(self.has(field)?.then(|| self.beside(&field.node)))
            }
            Node::Compressed(matrix) if names::index(name).is_none() => self.beside(&matrix.group).part(name),
            Node::Map(..) => {
                let (keys, values) = self.entries()?.expect("it is a map");
                for index in 0..keys.len {
                    if keys.get(index).key_text()?.as_deref() == Some(name) {
                        return Ok(Some(values.get(index)));
                    }
                }
                Ok(None)
            }
            _ => {
                let Some(items) = self.items()? else { return Ok(None) };
                match names::index(name) {
                    Some(index) if index < items.len => Ok(Some(items.get(index))),
                    Some(index) => Err(error!(Range, "the index {index} is out of bounds for {} elements", items.len)),
                    None => self.column(name, items),
                }
            }
        }
    }

    /// One field of all the records of a sequence that is stored as columns, as `nodes/threshold`.
    fn column(&self, name: &str, items: super::Items) -> Result<Option<Self>> {
        let is_rows = matches!(*self.node, Node::List(_) | Node::Array(_)) && items.len > 0;
        let first = is_rows.then(|| items.get(0).bare()).transpose()?;
        if !first.as_ref().is_some_and(|first| matches!(&*first.node, Node::Record(record) if record.fields.iter().any(|field| &*field.name == name))) {
            return Ok(None);
        }
        let (name, len) = (name.to_owned(), items.len);
        let cells = Node::indirect(move |row| {
            let cell = items.get(row).bare()?.part(&name)?.map(Self::resolve).transpose()?;
            Ok(cell.map_or_else(|| (Node::nothing(crate::format::Nothing::None), 0), |cell| (cell.node, cell.row)))
        });
        let access =
            if let Node::List(super::List { access, .. }) | Node::Array(super::Array { access, .. }) = &*self.node {
                access.as_ref()
            } else {
                None
            };
        Ok(Some(Self::new(Node::lists(&[0, len], cells, access), 0)))
    }

    /// A map's key as it would appear in a path, if it is text or a number.
    pub(crate) fn key_text(self) -> Result<Option<String>> {
        let key = self.bare()?;
        match &*key.node {
            Node::Numbers(numbers) => numbers.number(key.row).map(|number| Some(number.to_string())),
            _ => Ok(key.text().ok().flatten().map(Cow::into_owned)),
        }
    }
}
