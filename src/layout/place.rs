//! A place in the file that is about to get a value, and the markers that go with it.

use std::cell::RefCell;
use std::collections::HashMap;

use super::early::{EarlyArrays, dataset_options};
use super::style::Style;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::column::{Annotation, View};
use crate::format::arrangement::Arrangement;
use crate::format::names::{self, Beside};
use crate::format::version::FormatVersion;
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::{Builder, Data, DatasetOptions, GrowingDataset, LibraryType};
use crate::options::{Hint, Layout, Options};
use crate::parse::Address;

/// What all parts of one layout share.
pub(super) struct Job<'a> {
    pub options: &'a Options,
    pub early: &'a EarlyArrays,
    /// Where each shared value has been stored, by its number.
    pub shared_addresses: RefCell<HashMap<usize, Address>>,
    /// Writes one value. The elements of a collection and the shared values of a column come back to
    /// it through this pointer, so that the modules need not import each other.
    write_lone: WriteLone,
}

type WriteLone = fn(View<'_>, Place<'_>) -> Result<Placed>;

impl<'a> Job<'a> {
    pub(super) fn new(options: &'a Options, early: &'a EarlyArrays, write_lone: WriteLone) -> Self {
        Self {
            options,
            early,
            shared_addresses: RefCell::default(),
            write_lone,
        }
    }
}

/// An attribute that says what an object stands for. They are listed from the outermost meaning to
/// the innermost, which is the order in which a load applies them.
#[derive(Clone, Copy)]
pub(super) enum Marker<'a> {
    Filetype(FormatVersion),
    Shared,
    Label(&'a str),
    /// The object holds this many rows as columns. The markers after it are about each row.
    Rows(usize),
    Type(&'a str),
    Version(u32),
    Form(Form),
}

impl Marker<'_> {
    fn rank(self) -> u8 {
        match self {
            Self::Filetype(_) => 0,
            Self::Shared => 1,
            Self::Label(_) => 2,
            Self::Rows(_) => 3,
            Self::Type(_) => 4,
            Self::Version(_) => 5,
            Self::Form(_) => 6,
        }
    }

    pub(super) fn write(self, object: &Builder) -> Result<()> {
        match self {
            Self::Filetype(version) => {
                object.write_text_attribute(names::INNER_FILETYPE, version.filetype())
            }
            Self::Shared => {
                let truth = Data::numbers(ElementType::Bool, &[1])?;
                object.write_attribute(names::SHARED, Some(&[]), &truth)
            }
            Self::Label(label) => object.write_text_attribute(names::LABEL, label),
            Self::Rows(rows) => object.write_count_attribute(names::ROWS, rows as u64),
            Self::Type(name) => object.write_text_attribute(names::TYPE, name),
            Self::Version(version) => object.write_count_attribute(names::VERSION, version.into()),
            Self::Form(form) => object.write_text_attribute(names::FORM, form.name()),
        }
    }
}

/// The data of `None` or of a unit: no elements, of an enum type that has this one name.
pub(super) fn nothing_data(nothing: Nothing) -> Result<Data<'static>> {
    let datatype = LibraryType::labels(ElementType::U8, &[(nothing.name(), 0)])?;
    Ok(Data::new(datatype, Vec::new()))
}

/// What a value has become in its group.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placed {
    Attribute,
    Link,
}

/// A name in a group that has no value yet. Each method that takes `self` writes the value.
pub(super) struct Place<'a> {
    pub job: &'a Job<'a>,
    pub parent: &'a Builder,
    /// It is `None` for the root, where the value is to be `parent` itself.
    pub name: Option<String>,
    /// The path that layout rules are matched against.
    pub path: String,
    pub hint: Hint,
    /// The markers that the value's object is to get.
    pub markers: Vec<Marker<'a>>,
    pub may_be_attribute: bool,
    /// How a column is encoded here. In any style but the compact one, its datasets can grow.
    pub style: Style,
    /// How many fillers a dataset that can grow has before its data. They stand for earlier rows.
    pub fillers: usize,
}

impl<'a> Place<'a> {
    pub(super) fn root(job: &'a Job<'a>, root: &'a Builder) -> Self {
        Self {
            name: None,
            ..Self::member(job, root, String::new(), String::new())
        }
    }

    pub(super) fn member(
        job: &'a Job<'a>,
        parent: &'a Builder,
        name: String,
        path: String,
    ) -> Self {
        Self {
            job,
            parent,
            name: Some(name),
            path,
            hint: Hint::default(),
            markers: Vec::new(),
            may_be_attribute: true,
            style: Style::Compact,
            fillers: 0,
        }
    }

    /// The layout among `choices` that a rule asks for, or else the field's hint.
    pub(super) fn requested(&self, choices: &[Layout]) -> Option<Layout> {
        let by_rule = self.job.options.layout_at(&self.path, choices);
        let by_hint = self.hint.layout.filter(|layout| choices.contains(layout));
        by_rule.or(by_hint)
    }

    /// The arrangement that is asked for, for a map or a tree.
    pub(super) fn requested_arrangement(&self) -> Option<Arrangement> {
        self.requested(&[Layout::Groups, Layout::Columns])?
            .arrangement()
    }

    pub(super) fn dataset_options(&self) -> DatasetOptions<'static> {
        dataset_options(self.hint, self.job.options)
    }

    /// Applies a field's hint. Its description is written at once, beside the value.
    pub(super) fn with_hint(mut self, hint: Hint) -> Result<Self> {
        if self.hint.description.is_none()
            && let Some(description) = hint.description
            && let Some(name) = &self.name
        {
            self.parent
                .write_text_attribute(&Beside::Description.of(name), description)?;
        }
        let description = self.hint.description.or(hint.description);
        self.hint = Hint {
            description,
            ..hint.inside(self.hint)
        };
        Ok(self)
    }

    /// Writes one value here.
    pub(super) fn value(self, value: View<'_>) -> Result<Placed> {
        (self.job.write_lone)(value, self)
    }

    /// Runs `write` with what an annotation asks for: a marker, or a hint.
    pub(super) fn annotated(
        self,
        annotation: &'a Annotation,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<Placed> {
        match annotation {
            Annotation::Type(name) => self.marked(Marker::Type(name), write),
            Annotation::Version(version) => self.marked(Marker::Version(*version), write),
            Annotation::Label(label) => self.marked(Marker::Label(label), write),
            Annotation::Form(form) => self.marked(Marker::Form(*form), write),
            Annotation::Hint(hint) => write(self.with_hint(*hint)?),
        }
    }

    /// Runs `write` with one more marker.
    ///
    /// One object can have markers only in the order of [`Marker`]. If this one would break that
    /// order, a wrapping group takes the earlier ones.
    pub(super) fn marked(
        mut self,
        marker: Marker<'a>,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<Placed> {
        if let Marker::Form(Form::Plain) = marker {
            return write(self);
        }
        let breaks_order = self
            .markers
            .last()
            .is_some_and(|last| last.rank() >= marker.rank());
        if breaks_order {
            return self.wrapped(GroupKind::Value, |inner| {
                write(Place {
                    markers: vec![marker],
                    ..inner
                })
            });
        }
        self.markers.push(marker);
        write(self)
    }

    /// Makes a group of this kind, and runs `write` for its only member, `value`.
    ///
    /// The group is no part of the user's paths, so the member keeps this place's path and hint.
    pub(super) fn wrapped(
        self,
        kind: GroupKind,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<Placed> {
        let group = self.create_group(Some(kind))?;
        let mut inner = Place::member(self.job, &group, names::VALUE.into(), self.path);
        inner.hint = Hint {
            description: None,
            ..self.hint
        };
        inner.style = self.style;
        write(inner)?;
        group.close()?;
        Ok(Placed::Link)
    }

    /// Creates the group here, with the markers. At the root, it marks the root group.
    pub(super) fn create_group(&self, kind: Option<GroupKind>) -> Result<Builder> {
        let group = match &self.name {
            Some(name) => self.parent.create_group(name)?,
            None => self.parent.share()?,
        };
        self.write_markers(&group)?;
        if let Some(kind) = kind {
            group.write_text_attribute(names::KIND, kind.name())?;
        }
        Ok(group)
    }

    fn write_markers(&self, object: &Builder) -> Result<()> {
        for marker in &self.markers {
            marker.write(object)?;
        }
        Ok(())
    }

    /// The name for a value that is not a group.
    ///
    /// The root has no name and must be a group, so it is turned into a wrapper of such a value.
    pub(super) fn take_name(&mut self) -> Result<String> {
        if self.name.is_none() {
            self.parent
                .write_text_attribute(names::KIND, GroupKind::Value.name())?;
        }
        Ok(self.name.get_or_insert_with(|| names::VALUE.into()).clone())
    }

    /// Has `create` make a dataset in the given group and under the given name, and then marks it.
    pub(super) fn dataset_made_by(
        mut self,
        create: impl FnOnce(&Builder, &str) -> Result<Builder>,
    ) -> Result<Placed> {
        let name = self.take_name()?;
        self.finish_dataset(create(self.parent, &name)?)
    }

    pub(super) fn dataset(mut self, shape: &[usize], data: &Data<'_>) -> Result<Placed> {
        let name = self.take_name()?;
        self.finish_dataset(self.write_dataset(&name, shape, data)?)
    }

    fn finish_dataset(&self, dataset: Builder) -> Result<Placed> {
        self.write_markers(&dataset)?;
        dataset.close()?;
        Ok(Placed::Link)
    }

    /// Writes a dataset under any name in the same group, stored as one here would be.
    pub(super) fn write_dataset(
        &self,
        name: &str,
        shape: &[usize],
        data: &Data<'_>,
    ) -> Result<Builder> {
        let options = self.dataset_options();
        if self.style == Style::Compact {
            return self.parent.write_dataset(name, shape, data, options);
        }
        let mut dataset =
            GrowingDataset::create(self.parent, name, data.datatype(), &shape[1..], options)?;
        dataset.resize(self.fillers)?;
        dataset.add_rows(shape[0], data)?;
        Ok(dataset.into_editor().into_builder())
    }

    /// Whether an array of this rank becomes an attribute. By default only a scalar does.
    pub(super) fn takes_attribute(&self, rank: usize) -> bool {
        // An attribute cannot have attributes, so a marked value is a dataset.
        if !self.may_be_attribute || !self.markers.is_empty() {
            return false;
        }
        match self.requested(&[Layout::Attribute, Layout::Dataset]) {
            Some(layout) => layout == Layout::Attribute,
            None => rank == 0,
        }
    }

    /// Writes an attribute or a dataset, as [`Place::takes_attribute`] decides.
    pub(super) fn leaf(self, shape: &[usize], data: &Data<'_>) -> Result<Placed> {
        if self.takes_attribute(shape.len()) {
            return self.attribute(Some(shape), data);
        }
        self.dataset(shape, data)
    }

    /// Writes `None` or a unit.
    pub(super) fn nothing(self, nothing: Nothing) -> Result<Placed> {
        let data = nothing_data(nothing)?;
        if self.takes_attribute(0) {
            return self.attribute(None, &data);
        }
        self.dataset_made_by(|parent, name| parent.create_null_dataset(name, data.datatype()))
    }

    /// Writes an attribute. A `shape` of `None` gives it a null dataspace.
    pub(super) fn attribute(mut self, shape: Option<&[usize]>, data: &Data<'_>) -> Result<Placed> {
        let name = self.take_name()?;
        self.parent.write_attribute(&name, shape, data)?;
        Ok(Placed::Attribute)
    }

    /// Runs `write` for a dataset of references, which has the given form.
    pub(super) fn for_references(
        self,
        form: Form,
        write: impl FnOnce(Place<'_>) -> Result<Placed>,
    ) -> Result<Placed> {
        let write = |place: Place<'_>| place.marked(Marker::Form(form), write);
        // The targets go in a group beside the dataset. The other holders of a shared value link to
        // one object only, so that object must be a group around both.
        let is_shared = self
            .markers
            .iter()
            .any(|marker| matches!(marker, Marker::Shared));
        if is_shared {
            self.wrapped(GroupKind::Value, write)
        } else {
            write(self)
        }
    }

    /// The place beside a dataset of references, for the group of the objects that they point to.
    pub(super) fn for_targets(&mut self) -> Result<Self> {
        let name = Beside::Referenced.of(&self.take_name()?);
        Ok(Self {
            hint: self.hint,
            ..Self::member(self.job, self.parent, name, self.path.clone())
        })
    }
}
