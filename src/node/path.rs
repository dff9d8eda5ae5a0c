//! Finding one value by its path, without touching the others.

use std::borrow::Cow;

use super::cursor::{Bare, Cursor, Resolved};
use super::graph::{Body, Node};
use super::sequence::SequenceView;
use crate::base::error::{Result, bail};
use crate::format::{Nothing, names};
use crate::parse::Type;

impl Cursor {
    /// The field, entry, element or attribute of this name, if there is one.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Self>> {
        self.clone().resolve()?.find(name)
    }

    /// A map's key as it would appear in a path, if it is text or a number.
    pub(crate) fn key_text(self) -> Result<Option<String>> {
        let key = self.bare()?;
        if let Body::Numbers(numbers) = key.body() {
            return Ok(Some(numbers.number(key.row())?.to_string()));
        }
        // Bytes that are not UTF-8 have no place in a path.
        Ok(key.text().ok().flatten().map(Cow::into_owned))
    }
}

impl Resolved {
    /// A field, an entry or an element; or else an attribute, as `name` or `@name`.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Cursor>> {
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
                stored == name || names::unescape(stored).as_deref() == Some(name)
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
                    None => self.field_of_all(name, items),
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

    /// One field of all the records of a sequence that is stored as columns, as `nodes/threshold`.
    fn field_of_all(&self, name: &str, records: SequenceView) -> Result<Option<Cursor>> {
        let budget = match self.body() {
            Body::List(list) => list.budget.as_ref(),
            Body::Array(array) => array.budget.as_ref(),
            _ => return Ok(None),
        };
        let len = records.len();
        if len == 0 {
            return Ok(None);
        }
        let first = records.get(0).bare()?;
        if first
            .record()
            .and_then(|first| first.member(name))
            .is_none()
        {
            return Ok(None);
        }

        let name = name.to_owned();
        let column = Node::indirect(move |row| {
            let Some(field) = records.get(row).bare()?.part(&name)? else {
                return Ok(Node::nothing(Nothing::None).row(0));
            };
            Ok(Cursor::from(field.resolve()?).into_row())
        });
        Ok(Some(Cursor::lone(column.into_sequence(len, budget))))
    }
}
