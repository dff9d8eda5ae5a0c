//! One step of a walk: deciding what becomes of a part of the value, or carrying that out.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::discard::Discard;
use super::part::Part;
use super::path::{Name, Path};
use super::rebuild::{self, Source};
use super::staged::{Action, Staged};
use super::{LoadReport, Merge, compare};
use crate::base::depth::with_stack;
use crate::base::error::{Error, ErrorKind, Result};
use crate::column::ArraySink;
use crate::de::Deserializer;
use crate::node::Cursor;
use crate::ser::{Native, Serializer};

/// The place of one part of the value in a walk.
pub struct Slot<'a>(pub(super) Walk<'a>);

pub(super) enum Walk<'a> {
    Reading(Reading<'a>),
    Writing(&'a mut Staged),
}

/// A place in the first walk.
pub(super) struct Reading<'a> {
    pub merge: &'a mut Merge,
    pub staged: &'a mut Staged,
    /// What the file has there.
    pub stored: Option<Part>,
    /// Where it is in the value.
    pub path: Path,
}

/// What a value says to the file's part. With any but `Merged`, it has staged and reported nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// It has gone through its own parts.
    Merged,
    /// It is a leaf of the file's shape, or an empty collection, and is to be replaced.
    Replace,
    /// It is `None`, and takes whatever the file has.
    Vacant,
    /// The file has another version, type or variant, which can only be loaded as a whole.
    OtherType,
    /// It cannot tell. What it gives to serde is to be compared with the file.
    Opaque,
}

/// Goes through the parts of a value, as [`Reflect::merge_parts`](crate::Reflect::merge_parts) does.
pub type MergeParts<T> = fn(&mut T, Slot<'_>) -> Result<Verdict>;

/// How a value is saved and loaded as a whole.
struct Serde<T> {
    save: fn(&T, &mut Serializer) -> Result<()>,
    load: fn(Deserializer) -> Result<T>,
}

impl<'a> Slot<'a> {
    /// The root of the first walk.
    pub(super) fn reading(
        merge: &'a mut Merge,
        staged: &'a mut Staged,
        stored: Part,
    ) -> Result<Self> {
        Ok(Self(Walk::Reading(Reading {
            merge,
            staged,
            stored: Some(stored.opened()?),
            path: Path::default(),
        })))
    }

    /// Any place in the second walk.
    pub(super) fn writing(staged: &'a mut Staged) -> Self {
        Self(Walk::Writing(staged))
    }

    /// Merges the value that is at this place.
    pub fn merge<T: Serialize + DeserializeOwned + 'static>(
        self,
        value: &mut T,
        parts: MergeParts<T>,
    ) -> Result<Verdict> {
        self.merge_by(value, parts)
    }

    /// The same for a way into the value that needs more than a function's address.
    pub(super) fn merge_by<T: Serialize + DeserializeOwned + 'static>(
        self,
        value: &mut T,
        parts: impl FnOnce(&mut T, Slot<'_>) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let serde = Serde {
            save: |value: &T, serializer| serializer.wrapped(value),
            load: Deserializer::load,
        };
        self.step(value, parts, &serde)
    }

    /// The same for a field that has its own functions for serde.
    pub fn merge_with<T: 'static>(
        self,
        value: &mut T,
        parts: MergeParts<T>,
        save: fn(&T, &mut Serializer) -> Result<()>,
        load: fn(Deserializer) -> Result<T>,
    ) -> Result<Verdict> {
        self.step(value, parts, &Serde { save, load })
    }

    /// The verdict of a scalar or an array of this shape, which spares it a copy in most cases.
    pub(crate) fn leaf(self, shape: &[usize]) -> Result<Verdict> {
        if let Walk::Reading(reading) = self.0
            && let Some(stored) = reading.stored
            && stored.shape()?.as_deref() == Some(shape)
        {
            return Ok(Verdict::Replace);
        }
        Ok(Verdict::Opaque)
    }

    fn step<T: 'static>(
        self,
        value: &mut T,
        parts: impl FnOnce(&mut T, Slot<'_>) -> Result<Verdict>,
        serde: &Serde<T>,
    ) -> Result<Verdict> {
        with_stack(|| match self.0 {
            Walk::Reading(mut reading) => {
                let open = reading.staged.open_action();
                let verdict = parts(value, reading.same_place())?;
                let action = reading.act_on(verdict, value, serde)?;
                reading.staged.decide(open, action);
                Ok(Verdict::Merged)
            }
            Walk::Writing(staged) => match staged.next_action() {
                Action::Keep => Ok(Verdict::Merged),
                Action::Replace => {
                    *value = staged.next_value();
                    Ok(Verdict::Merged)
                }
                Action::Enter => parts(value, Slot::writing(staged)),
            },
        })
    }
}

impl Reading<'_> {
    pub(super) fn same_place(&mut self) -> Slot<'_> {
        self.place(self.stored.clone(), self.path.clone())
    }

    /// The same place in the value, with another part of the file.
    pub(super) fn with_part(&mut self, stored: Part) -> Result<Slot<'_>> {
        Ok(self.place(Some(stored.opened()?), self.path.clone()))
    }

    pub(super) fn member(&mut self, name: Name, stored: Option<Part>) -> Result<Slot<'_>> {
        let stored = stored.map(Part::opened).transpose()?;
        Ok(self.place(stored, self.path.join(name)))
    }

    fn place(&mut self, stored: Option<Part>, path: Path) -> Slot<'_> {
        Slot(Walk::Reading(Reading {
            merge: self.merge,
            staged: self.staged,
            stored,
            path,
        }))
    }

    pub(super) fn unused(&mut self) -> &mut Vec<String> {
        &mut self.merge.report.unused
    }

    pub(super) fn deserializer(&self, cursor: Cursor) -> Deserializer {
        Deserializer::start(cursor, &self.merge.settings.options)
    }

    fn act_on<T: 'static>(
        &mut self,
        verdict: Verdict,
        own: &T,
        serde: &Serde<T>,
    ) -> Result<Action> {
        if verdict == Verdict::Merged {
            return Ok(Action::Enter);
        }
        let Some(stored) = self.stored.take() else {
            self.merge.report.missing.push(self.path.to_string());
            return Ok(Action::Keep);
        };
        if verdict == Verdict::OtherType {
            stored.check_is_unchanged()?;
        }
        let loaded = match verdict {
            Verdict::Opaque => self.rebuild(own, &stored, serde)?,
            _ => stored.locate(self.load_whole(verdict, &stored, serde))?,
        };
        let Some(loaded) = loaded else {
            return Ok(Action::Keep);
        };
        self.merge.has_loaded |= !stored.is_nothing();
        self.staged.push_value(loaded);
        Ok(Action::Replace)
    }

    fn load_whole<T>(
        &mut self,
        verdict: Verdict,
        stored: &Part,
        serde: &Serde<T>,
    ) -> Result<Option<T>> {
        let loaded = (serde.load)(self.deserializer(stored.cursor()));
        if !stored.is_remainder() || verdict == Verdict::Replace {
            return loaded.map(Some);
        }
        // A flattened value is shown the members of its neighbours too, and only serde knows which of
        // them it has taken.
        match loaded {
            Ok(loaded) => {
                let copy = self.copy_of(&loaded, serde, None)?;
                compare::list_members_not_in(copy.view()?, stored, self.unused())?;
                Ok(Some(loaded))
            }
            Err(error) if verdict == Verdict::Vacant && error.kind() == ErrorKind::NotFound => {
                stored.list_paths(self.unused());
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn copy_of<T>(
        &self,
        value: &T,
        serde: &Serde<T>,
        sink: Option<Rc<dyn ArraySink>>,
    ) -> Result<Serializer> {
        let value = Native(|serializer: &mut Serializer| (serde.save)(value, serializer));
        Serializer::of(&value, sink, &self.merge.settings.options)
    }

    /// Where the new value comes from, and the report on that.
    fn source_of<T>(
        &self,
        own: &T,
        stored: &Part,
        serde: &Serde<T>,
        replaced_whole: &[String],
    ) -> Result<(Source, LoadReport)> {
        let compare = |sink| {
            let mut attempt = Merge::new(self.merge.settings.clone());
            let copy = self.copy_of(own, serde, sink);
            let copy = copy.map_err(|error| error.within(&self.path))?;
            let source = rebuild::merge(copy, stored, &self.path, replaced_whole, &mut attempt)?;
            Ok((source, attempt.report))
        };
        // Most values are replaced or kept as a whole, and for that the shapes of their arrays are enough.
        let discard = Rc::new(Discard::default());
        match compare(Some(discard.clone())) {
            Ok((Source::Both(_), _)) | Err(_) if discard.is_used() => compare(None),
            outcome => outcome,
        }
    }

    /// Builds a value anew from its own parts and the file's. It is `None` if the file has none of them.
    fn rebuild<T>(&mut self, own: &T, stored: &Part, serde: &Serde<T>) -> Result<Option<T>> {
        let mut replaced_whole = Vec::new();
        loop {
            let (source, report) = self.source_of(own, stored, serde, &replaced_whole)?;
            let outcome = match source {
                Source::Own => Ok(None),
                Source::File(_) => self.load_whole(Verdict::Opaque, stored, serde),
                Source::Both(node) => (serde.load)(self.deserializer(Cursor::lone(node))).map(Some),
            };
            let error = match outcome {
                Ok(loaded) => {
                    self.merge.add_report(report);
                    return Ok(loaded);
                }
                Err(error) => error,
            };
            // An enum with `#[serde(tag)]` looks like a struct. If the file has another variant, the
            // merge has given that variant's tag to the fields of the value's.
            let place = self.place_of(&error);
            if error.kind() != ErrorKind::NotFound || replaced_whole.contains(&place) {
                return Err(stored.blame(error));
            }
            replaced_whole.push(place);
        }
    }

    /// The path in the value at which the load of this part has failed.
    fn place_of(&self, error: &Error) -> String {
        let own_path = self.path.to_string();
        match (own_path.as_str(), error.path()) {
            ("/", path) | (path, "/") => path.to_owned(),
            (above, below) => format!("{above}{below}"),
        }
    }
}
