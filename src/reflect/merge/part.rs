//! One value of the file, or a collection that has been put together from several.

use std::rc::Rc;

use super::members::Members;
use super::path::{Name, Path};
use crate::base::depth::with_stack;
use crate::base::error::{Error, Result, error};
use crate::node::{Bare, Body, Cursor, Member, Node, RecordKind, Resolved};

/// A sequence that starts with so many strings is taken for an array of them. A file can declare more
/// items than could ever be looked at.
const SAMPLED_ITEMS: usize = 1024;

/// What the file has for a part of the value. None of its data has been read.
#[derive(Clone)]
pub(super) struct Part {
    /// Where it is in the file.
    pub path: Path,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Stored(Cursor),
    Assembled(Rc<Members>, Assembly),
}

/// How a collection came about that the file does not have as it is.
#[derive(Clone)]
pub(super) enum Assembly {
    /// A rename has taken members out of this stored collection, or has put some into it.
    Renamed(Cursor),
    /// Its members have one dotted prefix, or have been renamed to one path.
    Gathered,
    /// It is what is left of a collection for a flattened field, or beside an enum's tag.
    Remainder,
}

impl Part {
    pub(super) fn root(cursor: Cursor) -> Self {
        Self::stored(Path::default(), cursor)
    }

    pub(super) fn stored(path: Path, cursor: Cursor) -> Self {
        let content = Content::Stored(cursor);
        Self { path, content }
    }

    pub(super) fn assembled(members: Members, assembly: Assembly) -> Self {
        Self {
            path: members.path.clone(),
            content: Content::Assembled(Rc::new(members), assembly),
        }
    }

    /// Opens its object, so that the questions that follow do not each open it again.
    pub(super) fn opened(self) -> Result<Self> {
        let Content::Stored(cursor) = &self.content else {
            return Ok(self);
        };
        let value = self.locate(cursor.clone().unambiguous().resolve())?;
        Ok(Self::stored(self.path, value.into()))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.within(&self.path)
    }

    pub(super) fn locate<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.blame(error))
    }

    pub(super) fn assembly(&self) -> Option<&Assembly> {
        match &self.content {
            Content::Stored(_) => None,
            Content::Assembled(_, assembly) => Some(assembly),
        }
    }

    pub(super) fn is_gathered(&self) -> bool {
        matches!(self.assembly(), Some(Assembly::Gathered))
    }

    pub(super) fn is_remainder(&self) -> bool {
        matches!(self.assembly(), Some(Assembly::Remainder))
    }

    /// Whether it stands for no value of the file at all.
    pub(super) fn is_nothing(&self) -> bool {
        matches!(&self.content, Content::Assembled(members, _) if members.is_empty())
    }

    /// The stored value that it is, or that renames have made it from, with its marks.
    pub(super) fn original(&self) -> Result<Option<Resolved>> {
        match &self.content {
            Content::Stored(cursor) | Content::Assembled(_, Assembly::Renamed(cursor)) => {
                self.locate(cursor.clone().resolve()).map(Some)
            }
            Content::Assembled(..) => Ok(None),
        }
    }

    /// The stored value that it is.
    pub(super) fn bare(&self) -> Result<Option<Bare>> {
        match &self.content {
            Content::Stored(cursor) => self.locate(cursor.clone().bare()).map(Some),
            Content::Assembled(..) => Ok(None),
        }
    }

    /// The version that it was saved with, if its type declared one.
    pub(super) fn version(&self) -> Result<Option<u32>> {
        match self.original()? {
            Some(value) => Ok(self.locate(value.marks())?.version),
            None => Ok(None),
        }
    }

    /// The name of its type, if it is a trait object.
    pub(super) fn type_name(&self) -> Result<Option<String>> {
        match self.original()? {
            Some(value) => Ok(self.locate(value.marks())?.type_name.map(str::to_owned)),
            None => Ok(None),
        }
    }

    /// Whether its members have names, as those of a struct or a map do.
    pub(super) fn is_keyed(&self) -> Result<bool> {
        let Some(value) = self.bare()? else {
            return Ok(true);
        };
        Ok(matches!(value.body(), Body::Record(_) | Body::Map(_)))
    }

    /// The shape of a scalar, an array or a sparse vector. Any other sequence shows only its length.
    pub(super) fn shape(&self) -> Result<Option<Vec<usize>>> {
        match self.bare()? {
            Some(value) => self.locate(shape_of(&value)),
            None => Ok(None),
        }
    }

    /// What it is, if it is a sequence.
    pub(super) fn sequence_kind(&self) -> Result<Option<SequenceKind>> {
        match self.bare()? {
            Some(value) => self.locate(sequence_kind_of(&value)),
            None => Ok(None),
        }
    }

    /// Its first element, if it is a stored sequence that has one.
    pub(super) fn first_item(&self) -> Result<Option<Self>> {
        if let Some(value) = self.bare()?
            && let Some(items) = self.locate(value.sequence())?
            && items.len() > 0
        {
            let path = self.path.join(Name::Position(0));
            return Ok(Some(Self::stored(path, items.get(0))));
        }
        Ok(None)
    }

    /// Where a load of all of it starts.
    pub(super) fn cursor(&self) -> Cursor {
        match &self.content {
            Content::Stored(cursor) => cursor.clone(),
            Content::Assembled(..) => Cursor::lone(self.node()),
        }
    }

    /// It as a lone value, which can be a member of another.
    pub(super) fn node(&self) -> Node {
        let members = match &self.content {
            Content::Stored(cursor) => return cursor.clone().unambiguous().into_lone(),
            Content::Assembled(members, _) => members,
        };
        let mut fields = Vec::new();
        for (name, member) in members.in_order() {
            fields.push(Member::new(name.clone(), with_stack(|| member.node())));
        }
        Node::record(RecordKind::Group, fields)
    }

    /// Fails if a rename has changed it. Another version, type or variant means something only as it
    /// is stored.
    pub(super) fn check_is_unchanged(&self) -> Result<()> {
        if let Some(Assembly::Renamed(_)) = self.assembly() {
            return Err(self.blame(error!(
                Mismatch,
                "a rename reaches into this, but it has another version, type or variant than the \
                 value's, and can only be loaded as a whole"
            )));
        }
        Ok(())
    }

    /// Adds the paths in the file of all that it is made of.
    pub(super) fn list_paths(&self, paths: &mut Vec<String>) {
        match &self.content {
            Content::Stored(_) => paths.push(self.path.to_string()),
            Content::Assembled(members, _) => members.list_paths(paths),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SequenceKind {
    /// An array of numbers or of strings. Its length is a part of its shape.
    Array,
    /// Anything else, such as layers or the rows of a table.
    Other,
}

fn sequence_kind_of(value: &Bare) -> Result<Option<SequenceKind>> {
    match value.body() {
        Body::Array(_) | Body::List(_) => {}
        Body::Tuple(_) => return Ok(Some(SequenceKind::Other)),
        _ => return Ok(None),
    }
    let Some(items) = value.sequence()? else {
        return Ok(None);
    };
    let array = value.stored_array()?;
    if array.is_some_and(|array| array.stored_numbers().is_some()) {
        return Ok(Some(SequenceKind::Array));
    }
    for index in 0..items.len().min(SAMPLED_ITEMS) {
        if !is_text(&items.get(index).bare()?) {
            return Ok(Some(SequenceKind::Other));
        }
    }
    Ok(Some(SequenceKind::Array))
}

fn is_text(value: &Bare) -> bool {
    matches!(
        value.body(),
        Body::Text(_) | Body::Utf8(_) | Body::Labels(_)
    )
}

fn shape_of(value: &Bare) -> Result<Option<Vec<usize>>> {
    if is_text(value) {
        return Ok(Some(Vec::new()));
    }
    if let Some(array) = value.stored_array()? {
        return Ok(Some(array.shape));
    }
    Ok(match value.body() {
        Body::Compressed(matrix) => Some(matrix.shape.into()),
        Body::Sparse(vector) => Some(vec![value.beside(&vector.parts.dim).number()?]),
        Body::List(_) | Body::Tuple(_) => value.sequence()?.map(|items| vec![items.len()]),
        _ => None,
    })
}
