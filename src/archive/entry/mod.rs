//! One value in an open file, and the way from it to the values inside it.

mod describe;
mod load;

pub use describe::{EntryKind, Storage};
pub(super) use load::{gather, in_file_order};

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::Archive;
use crate::base::depth::Depth;
use crate::base::error::{Error, Result, error};
use crate::base::limits::Budget;
use crate::de::Deserializer;
use crate::format::names;
use crate::node::{
    Bare, Body, Cursor, MapView, Mark, Opener, Resolved, SequenceView, Shortcut, Wrapper,
};
use crate::value::Value;

/// A value in an [`Archive`]. Making one reads no array data.
///
/// ```
/// use serde_hdf5::{Archive, EntryKind};
/// # use std::collections::BTreeMap;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.h5");
///
/// serde_hdf5::to_file(&path, &BTreeMap::from([("loss", vec![0.9, 0.5, 0.3])]))?;
///
/// let archive = Archive::open(&path)?;
/// let loss = archive.entry("loss")?;
/// assert_eq!(loss.kind(), EntryKind::Array);
/// assert_eq!(loss.len(), Some(3));
/// assert_eq!(loss.rows::<f64>(1..)?, [0.5, 0.3]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone)]
pub struct Entry<'a> {
    place: EntryPlace<'a>,
    /// The value with its marks.
    value: Resolved,
    /// The value as it is stored inside its marks. A link is not followed.
    content: Resolved,
}

/// Where an entry is.
#[derive(Clone)]
struct EntryPlace<'a> {
    archive: &'a Archive,
    budget: Arc<Budget>,
    name: String,
    /// Empty for the root, and else with a slash before each name.
    path: String,
    /// The key that it has in a map which is stored as keys and values.
    key: Option<Cursor>,
    depth: Depth,
}

/// The members of an entry, none of which has been opened.
enum MemberList {
    Fields(Vec<(Rc<str>, Cursor)>),
    Entries(MapView),
    Items(SequenceView),
}

impl<'a> EntryPlace<'a> {
    fn locate(&self, error: Error) -> Error {
        self.archive.locate(error.within(&self.path))
    }

    fn child(&self, name: String, depth: Result<Depth>) -> Result<Self> {
        Ok(Self {
            archive: self.archive,
            budget: self.budget.clone(),
            path: format!("{}/{}", self.path, names::escape(&name)),
            name,
            key: None,
            depth: depth.map_err(|error| self.locate(error))?,
        })
    }

    /// The entry for the value that is here.
    fn open(self, cursor: Cursor) -> Result<Entry<'a>> {
        let value = cursor.unambiguous().resolve();
        let value = value.map_err(|error| self.locate(error))?;
        let content = inside_marks(value.clone(), self.depth);
        let content = content.map_err(|error| self.locate(error))?;
        Ok(Entry {
            place: self,
            value,
            content,
        })
    }
}

fn inside_marks(mut value: Resolved, mut depth: Depth) -> Result<Resolved> {
    while let Resolved::Wrapped(wrapped) = &value
        && let Wrapper::Marked { mark, inner } = wrapped.wrapper()
    {
        // References to shared values can lead in a circle. Nothing else here can.
        if let Mark::Shared(_) = mark {
            depth = depth.wrapper()?;
        }
        value = wrapped.beside(inner).unambiguous().resolve()?;
    }
    Ok(value)
}

impl<'a> Entry<'a> {
    /// The entry at a path from the root. As far as it can, it passes groups without listing them.
    pub(super) fn at(archive: &'a Archive, path: &str) -> Result<Self> {
        let root = archive.root().map_err(|error| archive.locate(error))?;
        let mut place = EntryPlace {
            archive,
            budget: root.budget().clone(),
            name: String::new(),
            path: String::new(),
            key: None,
            depth: archive.options.depth(),
        };
        let mut names = names::segments(path).peekable();

        let own_value = archive.options.value_of_other_format(&root);
        let value = match own_value.map_err(|error| archive.locate(error))? {
            Some(value) => value,
            None => {
                let mut shortcut = Shortcut::from_root(root);
                if !archive.options.applies_conventions {
                    shortcut = shortcut.without_conventions();
                }
                while let Some(name) = names.peek()
                    && let Ok(depth) = place.depth.container()
                    && let Some(member) = shortcut.member(name)
                {
                    place = place.child(name.to_string(), Ok(depth))?;
                    shortcut = member;
                    names.next();
                }
                shortcut.into_value()
            }
        };
        names.try_fold(place.open(value)?, |entry, name| entry.member(&name))
    }

    /// Adds the file and this entry's path to an error.
    pub(super) fn located<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.place.locate(error))
    }

    /// What errors call the file.
    pub(super) fn file_name(&self) -> Option<&std::path::Path> {
        self.place.archive.path.as_deref()
    }

    pub(super) fn is_editable(&self) -> bool {
        self.place.archive.is_editable()
    }

    /// The value with its marks.
    pub(super) fn cursor(&self) -> Cursor {
        self.value.clone().into()
    }

    /// Runs one read, under limits of its own.
    pub(super) fn read<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.located(self.place.budget.separately(read))
    }

    /// The value as it is stored, or what it points to if it is a link.
    pub(super) fn stored(&self) -> Result<Bare> {
        self.content.clone().stored()
    }

    /// The value whose items a position stands for. For an array, that is what its writer means.
    pub(super) fn indexed(&self) -> Result<Bare> {
        let stored = self.stored()?;
        match stored.body() {
            Body::Array(_) => Ok(self.meant()?.for_positions()),
            _ => Ok(stored),
        }
    }

    /// The value that a typed load gets.
    pub(super) fn meant(&self) -> Result<Bare> {
        self.value.clone().bare()
    }

    /// Its field name, its key as text, or its position.
    pub fn name(&self) -> &str {
        &self.place.name
    }

    /// Its path from the root, as [`Archive::get`] takes it.
    pub fn path(&self) -> &str {
        if self.place.path.is_empty() {
            "/"
        } else {
            &self.place.path
        }
    }

    pub(crate) fn archive(&self) -> &'a Archive {
        self.place.archive
    }

    /// The value at a path below this one.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if a name on the path does not exist, and
    /// [`Range`](crate::ErrorKind::Range) if a position lies past the end of its sequence. It also
    /// fails if an object on the way cannot be opened.
    pub fn entry(&self, path: &str) -> Result<Self> {
        let mut entry = self.clone();
        for name in names::segments(path) {
            entry = entry.member(&name)?;
        }
        Ok(entry)
    }

    fn member(&self, name: &str) -> Result<Self> {
        let depth = match names::index(name) {
            Some(_) => self.depth_of_items(),
            None => self.place.depth.container(),
        };
        let place = self.place.child(name.to_owned(), depth)?;
        match self.value.find(name) {
            Ok(Some(cursor)) => place.open(cursor),
            Ok(None) => Err(place.locate(error!(NotFound, "there is no such member"))),
            Err(error) => Err(place.locate(error)),
        }
    }

    fn depth_of_items(&self) -> Result<Depth> {
        match &self.content {
            Resolved::Bare(sequence) => sequence.as_ref().depth_of_items(self.place.depth),
            Resolved::Wrapped(_) => self.place.depth.sequence(),
        }
    }

    /// The fields of a struct, the values of a map, or the elements of a sequence, opened one by one.
    ///
    /// A member that cannot be opened gives an error, and the others still follow.
    ///
    /// # Errors
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if the entry is not a collection.
    pub fn members(&self) -> Result<impl ExactSizeIterator<Item = Result<Self>> + use<'a>> {
        let list = self.located(self.member_list())?;
        let len = match &list {
            MemberList::Fields(fields) => fields.len(),
            MemberList::Entries(map) => map.len(),
            MemberList::Items(items) => items.len(),
        };
        let parent = self.clone();
        Ok((0..len).map(move |index| parent.listed_member(&list, index)))
    }

    /// The names, keys or positions of its members, none of which is opened.
    pub(super) fn keys(&self) -> Result<Vec<Value>> {
        self.read(|| match self.member_list()? {
            MemberList::Fields(fields) => Ok(fields
                .iter()
                .map(|(name, _)| Value::from(&**name))
                .collect()),
            MemberList::Entries(map) => {
                let key = |index| Deserializer::at(map.keys.get(index), self.place.depth).load();
                (0..map.len()).map(key).collect()
            }
            MemberList::Items(items) => {
                self.place.budget.spend(items.len(), size_of::<Value>())?;
                Ok((0..items.len()).map(Value::from).collect())
            }
        })
    }

    fn member_list(&self) -> Result<MemberList> {
        let value = self.indexed()?;
        // What a link points to is walked only as a sequence, so that a walk cannot go in a circle.
        if let Resolved::Bare(_) = self.content {
            let group = value.as_stored_group();
            if group.record().is_some() {
                let mut fields = Vec::new();
                for member in group.present_members()? {
                    fields.push((member.name.clone(), group.beside(&member.node)));
                }
                return Ok(MemberList::Fields(fields));
            }
            if let Some(map) = value.map()? {
                return Ok(MemberList::Entries(map));
            }
        }
        match value.sequence()? {
            Some(items) => Ok(MemberList::Items(items)),
            None => Err(value.mismatch("a sequence")),
        }
    }

    fn listed_member(&self, list: &MemberList, index: usize) -> Result<Self> {
        let parent = &self.place;
        match list {
            MemberList::Fields(fields) => {
                let (name, cursor) = &fields[index];
                let place = parent.child(name.to_string(), parent.depth.container())?;
                place.open(cursor.clone())
            }
            MemberList::Entries(map) => {
                let key = map.keys.get(index);
                let key_text = self.read(|| key.clone().key_text())?;
                let name = key_text.unwrap_or_else(|| index.to_string());
                let mut place = parent.child(name, parent.depth.container())?;
                place.key = Some(key);
                place.open(map.values.get(index))
            }
            MemberList::Items(items) => {
                let place = parent.child(index.to_string(), self.depth_of_items())?;
                place.open(items.get(index))
            }
        }
    }

    /// The attributes of a dataset. Those of a group are among its members.
    ///
    /// # Errors
    /// It fails if one of them cannot be read.
    pub fn attributes(&self) -> Result<Vec<Self>> {
        let Some(record) = self.located(self.value.marks())?.attributes else {
            return Ok(Vec::new());
        };
        let record = self.place.clone().open(self.value.beside(record))?;
        record.members()?.collect()
    }

    /// Its HDF5 object as h5py sees it, or `None` if it is no object of its own.
    ///
    /// Columns, masks and markers are then members like any other, and no convention is applied.
    ///
    /// # Errors
    /// It fails if the object cannot be opened again.
    pub fn raw(&self) -> Result<Option<Self>> {
        let Some(origin) = self.value.origin() else {
            return Ok(None);
        };
        let object = (*origin.object).clone();
        let node = self.located(Opener::raw().value(object))?;
        self.place.clone().open(Cursor::lone(node)).map(Some)
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("path", &self.path())
            .field("kind", &self.kind())
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
