//! A place in the file that is about to get a value, and the markers that go with it.

use super::{Job, Top};
use crate::element::ElementType;
use crate::error::Result;
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, Nothing, version};
use crate::h5::{Data, Datatype, Object, Storage};
use crate::options::{Hint, Layout};
use crate::ser::arrays::storage;

/// A group that tracks the order of its attributes can create 65,535 of them.
const MAX_ATTRIBUTES: usize = 50_000;

/// The markers of one object, from the outermost meaning to the innermost.
#[derive(Clone, Copy)]
pub(super) enum Marker<'a> {
    Filetype,
    Shared,
    Rows(usize),
    Type(&'a str),
    Version(u32),
    Form(Form),
}

impl Marker<'_> {
    fn rank(self) -> u8 {
        match self {
            Self::Filetype => 0,
            Self::Shared => 1,
            Self::Rows(_) => 2,
            Self::Type(_) => 3,
            Self::Version(_) => 4,
            Self::Form(_) => 5,
        }
    }

    fn write(self, object: &Object) -> Result<()> {
        match self {
            Self::Filetype => text_attribute(object, names::INNER_FILETYPE, version::CURRENT),
            Self::Shared => object.write_attribute(names::SHARED, Some(&[]), &Data::numbers(ElementType::Bool, &[1])?),
            Self::Rows(rows) => object.set_counter(names::ROWS, rows as u64),
            Self::Type(name) => text_attribute(object, names::TYPE, name),
            Self::Version(version) => object.set_counter(names::VERSION, version.into()),

            Self::Form(form) => text_attribute(object, names::FORM, form.name()),
        }
    }
}

pub(super) fn text_attribute(object: &Object, name: &str, text: &str) -> Result<()> {
    object.write_attribute(name, Some(&[]), &Data::text([text])?)
}

pub(super) fn nothing(nothing: Nothing) -> Result<Data<'static>> {
    Ok(Data::new(Datatype::labels(ElementType::U8, &[(nothing.name(), 0)])?, Vec::new()))
}

/// What a value became in its group.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placed {
    Attribute,
    Link,
}

pub(super) struct Place<'a> {
    pub job: &'a Job<'a>,
    pub parent: &'a Object,
    /// `None` if the value is to be `parent` itself, the root.
    name: Option<String>,
    path: String,
    pub hint: Hint,
    markers: Vec<Marker<'a>>,
    attribute_allowed: bool,
}

impl<'a> Place<'a> {
    pub(super) fn top(job: &'a Job<'a>, top: Top<'a>) -> Result<Self> {
        let (parent, name, path, markers) = match top {
            Top::Root(root) => {
                text_attribute(root, names::FILETYPE, version::CURRENT)?;
                (root, None, "", Vec::new())
            }
            Top::Member { group, name, path, stands_alone } => {
                (group, Some(name.into()), path, stands_alone.then_some(Marker::Filetype).into_iter().collect())
            }
        };
        Ok(Self { job, parent, name, path: path.into(), hint: Hint::default(), markers, attribute_allowed: true })
    }

    /// The layout among `choices` that a rule or the field's hint asks for.
    pub(super) fn wants(&self, choices: &[Layout]) -> Option<Layout> {
        self.job.options.layout_at(&self.path, choices).or(self.hint.layout.filter(|layout| choices.contains(layout)))
    }

    pub(super) fn storage(&self) -> Storage<'static> {
        storage(self.hint, self.job.options)
    }

    pub(super) fn hinted(self, hint: Hint) -> Result<Self> {
        if let Some((description, name)) =
            hint.description.filter(|_| self.hint.description.is_none()).zip(self.name.as_deref())
        {
            text_attribute(self.parent, &Beside::Description.of(name), description)?;
        }
        let description = self.hint.description.or(hint.description);
        Ok(Self { hint: Hint { description, ..hint.over(self.hint) }, ..self })
    }

    /// Adds a marker. If the object has one that belongs further in, a group takes the earlier ones.
    pub(super) fn marked(
        mut self,
        marker: Marker<'a>,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<Placed> {
        if let Marker::Form(Form::Plain) = marker {
            return write(self);
        }
        if self.markers.last().is_some_and(|last| last.rank() >= marker.rank()) {
            return self.wrapped(GroupKind::Value, |place| write(Place { markers: vec![marker], ..place }));
        }
        self.markers.push(marker);
        write(self)
    }

    /// A group of this kind around one member, `value`.
    pub(super) fn wrapped(self, kind: GroupKind, write: impl FnOnce(Place<'_>) -> Result<Placed>) -> Result<Placed> {
        let (path, hint) = (self.path.clone(), Hint { description: None, ..self.hint });
        let group = self.group(Some(kind))?;
        write(Place { path, hint, ..group.place(names::VALUE.into()) })?;
        group.finish()
    }

    /// Runs `write` at a place that has a name, which the root does not.
    pub(super) fn named(self, write: impl FnOnce(Place<'_>, &str) -> Result<Placed>) -> Result<Placed> {
        let name = match self.name.clone() {
            Some(name) => name,
            None => text_attribute(self.parent, names::KIND, GroupKind::Value.name()).map(|()| names::VALUE.into())?,
        };
        write(Self { name: Some(name.clone()), ..self }, &name)
    }

    pub(super) fn for_an_object(self) -> Self {
        Self { attribute_allowed: false, ..self }
    }

    pub(super) fn is_unmarked(&self) -> bool {
        self.markers.is_empty()
    }

    pub(super) fn group(self, kind: Option<GroupKind>) -> Result<Group<'a>> {
        let object = self.name.as_ref().map_or_else(|| self.parent.share(), |name| self.parent.create_group(name))?;
        self.markers.iter().try_for_each(|marker| marker.write(&object))?;
        kind.map(|kind| text_attribute(&object, names::KIND, kind.name())).transpose()?;
        let Self { job, path, hint, name, .. } = self;
        Ok(Group {
            job,
            object,
            path,
            hint: hint.inherited(),
            is_root: name.is_none(),
            ordered: kind.is_none(),
            members: Vec::new(),
        })
    }

    /// Makes a dataset with `create`, and marks and closes it.
    pub(super) fn dataset_by(self, create: impl FnOnce(&Object, &str) -> Result<Object>) -> Result<Placed> {
        self.named(|place, name| {
            let dataset = create(place.parent, name)?;
            place.markers.iter().try_for_each(|marker| marker.write(&dataset))?;
            dataset.close().map(|()| Placed::Link)
        })
    }

    pub(super) fn dataset(self, shape: &[usize], data: &Data<'_>) -> Result<Placed> {
        let storage = self.storage();
        self.dataset_by(|parent, name| parent.write_dataset(name, shape, data, storage))
    }

    /// Whether an array of this rank becomes an attribute.
    pub(super) fn takes_attribute(&self, rank: usize) -> bool {
        let usual = if rank == 0 { Layout::Attribute } else { Layout::Dataset };
        self.attribute_allowed
            && self.is_unmarked()
            && self.wants(&[Layout::Attribute, Layout::Dataset]).unwrap_or(usual) == Layout::Attribute
    }

    /// An attribute or a dataset; `shape` is `None` for a null dataspace.
    pub(super) fn leaf(self, shape: Option<&[usize]>, data: &Data<'_>) -> Result<Placed> {
        match shape {
            _ if self.takes_attribute(shape.map_or(0, <[usize]>::len)) => {
                self.named(|place, name| place.parent.write_attribute(name, shape, data).map(|()| Placed::Attribute))
            }
            Some(shape) => self.dataset(shape, data),
            None => self.dataset_by(|parent, name| parent.create_null_dataset(name, data.datatype())),
        }
    }

    /// Runs `write` at a place for a dataset of references of this form.
    pub(super) fn for_references(
        self,
        form: Form,
        write: impl FnOnce(Place<'_>, &str) -> Result<Placed>,
    ) -> Result<Placed> {
        let shared = self.markers.iter().any(|marker| matches!(marker, Marker::Shared));
        let write = |place: Place<'_>| place.marked(Marker::Form(form), |place| place.named(write));
        // Other holders link to this object alone, so the targets must be inside it and not beside it.
        if shared { self.wrapped(GroupKind::Value, write) } else { write(self) }
    }

    /// The group beside a dataset of references, for the objects that they point to.
    pub(super) fn referenced(&self, name: &str) -> Result<Group<'a>> {
        Self { name: Some(Beside::Referenced.of(name)), path: self.path.clone(), markers: Vec::new(), ..*self }
            .group(None)
    }
}

pub(super) struct Group<'a> {
    job: &'a Job<'a>,
    pub object: Object,
    path: String,
    hint: Hint,
    is_root: bool,
    /// Whether the order of its members is part of the value.
    ordered: bool,
    members: Vec<(String, Placed)>,
}

impl Group<'_> {
    /// The place for a member of this HDF5 name.
    pub(super) fn place(&self, name: String) -> Place<'_> {
        let (path, attribute_allowed) = (format!("{}/{name}", self.path), self.members.len() < MAX_ATTRIBUTES);
        Place {
            job: self.job,
            parent: &self.object,
            name: Some(name),
            path,
            hint: self.hint,
            markers: Vec::new(),
            attribute_allowed,
        }
    }

    /// Writes the member for a user's name.
    pub(super) fn member(&mut self, name: &str, write: impl FnOnce(Place<'_>) -> Result<Placed>) -> Result<()> {
        let name = if self.is_root { names::escape_in_root(name) } else { names::escape(name) };
        let placed = write(self.place(name.to_string())).map_err(|error| error.within(&name))?;
        self.members.push((name.into(), placed));
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Placed> {
        // Links and attributes each keep their own order, but not how the two interleave.
        if self.ordered && self.members.windows(2).any(|pair| pair[0].1 != pair[1].1) {
            let order: Vec<_> = self.members.iter().map(|member| member.0.as_str()).collect();
            text_attribute(&self.object, names::ORDER, &order.join(names::ORDER_SEPARATOR))?;
        }
        self.object.close().map(|()| Placed::Link)
    }
}
