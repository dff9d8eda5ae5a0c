//! Finding, for each member of one value, its counterpart in the other.

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde_hdf5::{ElementType, Entry, Error, ErrorKind, Result, Value};

/// What a member has in common with its counterpart.
#[derive(PartialEq, Eq, Hash)]
enum Label {
    /// The name of a field, a position, or a key that is a string.
    Name(String),
    /// Any other key of a map, as [`spell_key`] writes it.
    Key(String),
}

impl Label {
    fn of(member: &Entry<'_>) -> Result<Self> {
        match member.key::<Value>()? {
            None | Some(Value::String(_)) => Ok(Self::Name(member.name().into())),
            Some(key) => Ok(Self::Key(spell_key(&key))),
        }
    }
}

/// A text that two keys share exactly if they are equal, whichever layout each is stored in.
fn spell_key(key: &Value) -> String {
    match key {
        Value::Tensor(tensor) => {
            spell_array(tensor.element_type(), tensor.shape(), tensor.as_bytes())
        }
        Value::Sequence(items) => {
            let items: Vec<String> = items.iter().map(spell_key).collect();
            format!("[{}]", items.join(","))
        }
        Value::Struct(fields) => {
            let mut text = String::from("{");
            for (name, field) in fields {
                text += &format!("{name:?}:{},", spell_key(field));
            }
            text + "}"
        }
        Value::Map(entries) => {
            let mut text = String::from("map{");
            for (key, value) in entries {
                text += &format!("{}:{},", spell_key(key), spell_key(value));
            }
            text + "}"
        }
        Value::Sparse {
            dim,
            indices,
            values,
        } => {
            let values = spell_key(&Value::Tensor(values.clone()));
            format!("sparse({dim},{indices:?},{values})")
        }
        Value::Some(inner) => format!("some({})", spell_key(inner)),
        Value::Object { name, value } => format!("{name:?}({})", spell_key(value)),
        Value::Versioned { version, value } => format!("v{version}({})", spell_key(value)),
        Value::Attributed { value, attributes } => {
            let attributes = spell_key(&Value::Struct(attributes.clone()));
            format!("{}@{attributes}", spell_key(value))
        }
        Value::Shared(inner) => spell_key(inner),
        // The rest are leaves, whose debug form has their type and every digit.
        leaf => format!("{leaf:?}"),
    }
}

/// Spells an array as nested lists, because another layout may store it as a list of its rows.
fn spell_array(element_type: ElementType, shape: &[usize], bytes: &[u8]) -> String {
    if shape == [0] {
        return "[]".into();
    }
    if shape.len() < 2 || bytes.is_empty() {
        return format!("{element_type}{shape:?}{bytes:?}");
    }
    let mut rows = Vec::new();
    for row in bytes.chunks(bytes.len() / shape[0]) {
        rows.push(spell_array(element_type, &shape[1..], row));
    }
    format!("[{}]", rows.join(","))
}

/// The members of one side that have no counterpart yet, and those that could not be opened.
///
/// Two values usually list their members in the same order, so that hardly any have to wait.
#[derive(Default)]
pub struct Unpaired<'a> {
    /// A map may hold one key several times. Those entries are paired in their order.
    waiting: IndexMap<Label, VecDeque<Entry<'a>>>,
    /// The errors of members that link back to an enclosing group.
    pub cycles: Vec<Error>,
    pub unread: Vec<Error>,
}

/// A member of one side, with its counterpart from the other side.
pub struct Counterparts<'a> {
    pub arrived: Entry<'a>,
    pub waited: Entry<'a>,
}

impl<'a> Unpaired<'a> {
    /// Takes in this side's next member, and returns it if its counterpart waits on the other side.
    pub fn offer(
        &mut self,
        member: Result<Entry<'a>>,
        other_side: &mut Self,
    ) -> Result<Option<Counterparts<'a>>> {
        let arrived = match member {
            Ok(member) => member,
            Err(error) => {
                self.set_aside(error);
                return Ok(None);
            }
        };
        let label = Label::of(&arrived)?;
        if let Some(waited) = other_side.take(&label) {
            return Ok(Some(Counterparts { arrived, waited }));
        }
        self.waiting.entry(label).or_default().push_back(arrived);
        Ok(None)
    }

    fn set_aside(&mut self, error: Error) {
        if error.kind() == ErrorKind::Cycle {
            self.cycles.push(error);
        } else {
            self.unread.push(error);
        }
    }

    fn take(&mut self, label: &Label) -> Option<Entry<'a>> {
        let queue = self.waiting.get_mut(label)?;
        let first = queue.pop_front();
        if queue.is_empty() {
            self.waiting.swap_remove(label);
        }
        first
    }

    /// The members whose counterparts never came.
    pub fn left_over(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.waiting.values().flatten()
    }
}
