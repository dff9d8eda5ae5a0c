//! Finding one value by its path, without touching the others.

use std::borrow::Cow;
use std::rc::Rc;

use super::cursor::{Bare, Cursor, Resolved};
use super::graph::{Body, CachedNode, Node, Redirect};
use crate::base::error::{IfReadable, Result, bail};
use crate::format::names;
use crate::parse::Type;

impl Cursor {
    /// The field, entry, element or attribute of this name, if there is one.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Self>> {
        self.clone().resolve()?.find_stored(name)
    }

    /// The value here as a lone value, which can be a member of any other.
    pub(crate) fn into_lone(self) -> Node {
        /// No table has a row of this number.
        const EXTRA_ROW: usize = usize::MAX;

        let row = self.context.row;
        let Some(table) = self.context.table else {
            return self.node.repeated(row);
        };
        // A value inside a tree finds its children in the tree's table, which only a tree can bring
        // along. So it becomes one more row of that table.
        let node = self.node;
        let extended = Node::indirect(move |number| match number {
            EXTRA_ROW => Ok(node.clone().row(row)),
            _ => Ok(table.get()?.clone().row(number)),
        });
        let extended = CachedNode::new(move || Ok(extended.clone()));
        Node::from(Redirect::Tree(Rc::new(extended))).repeated(EXTRA_ROW)
    }

    /// A map's key as it would appear in a path, if it is text or a number.
    pub(crate) fn key_text(self) -> Result<Option<String>> {
        let key = self.bare()?;
        if let Body::Numbers(numbers) = key.body() {
            return Ok(Some(numbers.number(key.row())?.to_string()));
        }
        // Bytes that are not UTF-8 have no place in a path.
        Ok(key.text().ok_if_readable()?.flatten().map(Cow::into_owned))
    }
}

impl Resolved {
    /// What a read finds under a name: what is stored so, or else all that has it as a dotted prefix.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Cursor>> {
        if let Some(stored) = self.find_stored(name)? {
            return Ok(Some(stored));
        }
        if !self.may_have_part(name) {
            return Ok(None);
        }
        let below = self.clone().bare()?.below_dotted_prefix(name)?;
        Ok(below.map(Cursor::from))
    }

    /// A field, an entry or an element; or else an attribute, as `name` or `@name`.
    fn find_stored(&self, name: &str) -> Result<Option<Cursor>> {
        if self.may_have_part(name)
            && let Some(part) = self.clone().bare()?.for_positions().part(name)?
        {
            return Ok(Some(part.unambiguous()));
        }
        let attribute = name.strip_prefix(names::AS_ATTRIBUTE).unwrap_or(name);
        let marks = self.marks()?;
        for record in [marks.attributes, marks.markers].into_iter().flatten() {
            if let Some(found) = self.beside(record).bare()?.part(attribute)? {
                return Ok(Some(found.unambiguous()));
            }
        }
        Ok(None)
    }

    /// Looking for a field reads a dataset's first element. Where the type shows that there is no
    /// such field, an attribute can be found although the elements cannot be read.
    fn may_have_part(&self, name: &str) -> bool {
        let Some(dataset) = self.origin().and_then(|origin| origin.dataset.as_ref()) else {
            return true;
        };
        if names::index(name).is_some() {
            return true;
        }
        let mut datatype = &dataset.datatype;
        while let Type::Array(_, item) | Type::Sequence(item) = datatype.ty() {
            datatype = item;
        }
        match datatype.ty() {
            Type::Compound(fields) => fields.iter().any(|field| {
                let stored = field.name.as_str();
                stored == name
                    || names::after_dotted_prefix(stored, name).is_some()
                    || names::unescape(stored).as_deref() == Some(name)
            }),
            Type::Reference(_) => true,
            _ => false,
        }
    }
}

impl Bare {
    /// The field, entry or element of this name.
    pub(super) fn part(&self, name: &str) -> Result<Option<Cursor>> {
        let index = names::index(name);
        match self.body() {
            Body::Record(record) => match record.member(name) {
                Some(member) if self.as_ref().has(member)? => Ok(Some(self.beside(&member.node))),
                _ => Ok(None),
            },
            Body::Compressed(_) if index.is_none() => self.as_stored_group().part(name),
            Body::Map(_) => self.entry(name),
            _ => {
                let Some(items) = self.sequence()? else {
                    return Ok(None);
                };
                match index {
                    Some(index) if index < items.len() => Ok(Some(items.get(index))),
                    Some(index) => bail!(
                        Range,
                        "the index {index} is out of bounds for {} elements",
                        items.len()
                    ),
                    None => self.field_column(name, items),
                }
            }
        }
    }

    fn entry(&self, key: &str) -> Result<Option<Cursor>> {
        let Some(map) = self.map()? else {
            return Ok(None);
        };
        for index in 0..map.len() {
            if map.keys.get(index).key_text()?.as_deref() == Some(key) {
                return Ok(Some(map.values.get(index)));
            }
        }
        Ok(None)
    }
}
