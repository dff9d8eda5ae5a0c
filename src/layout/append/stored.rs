//! The outermost level of a stored column.

use super::fixed_size;
use crate::base::element::ElementType;
use crate::base::error::{Result, bail};
use crate::column::{Annotation, View};
use crate::format::survey::count_attribute;
use crate::format::{Form, GroupKind, names, text_attribute};
use crate::h5::{Editor, GrowingDataset};
use crate::parse::{Dataset, Object, ObjectKind};

/// The version of a type that does not say.
const FIRST_VERSION: usize = 1;

pub(super) struct Stored {
    pub marks: Marks,
    pub object: StoredObject,
}

pub(super) enum StoredObject {
    /// It has at least one axis.
    Dataset(Box<GrowingDataset>),
    Group(Editor, Option<GroupKind>),
}

/// What the markers of one object say about each of its rows.
#[derive(PartialEq)]
pub(super) struct Marks {
    pub type_name: Option<String>,
    pub version: Option<usize>,
    pub form: Form,
}

impl Stored {
    pub(super) fn open(editor: Editor) -> Result<Self> {
        let parsed = editor.parsed()?;
        let marks = Marks::of_object(&parsed)?;
        let object = match parsed.kind() {
            ObjectKind::Group => StoredObject::Group(editor, kind_of(&parsed)?),
            _ => StoredObject::Dataset(Box::new(open_dataset(editor)?)),
        };
        Ok(Self { marks, object })
    }

    pub(super) fn parsed(&self) -> Result<Object> {
        match &self.object {
            StoredObject::Dataset(dataset) => Ok(dataset.as_dataset().object.clone()),
            StoredObject::Group(group, _) => group.parsed(),
        }
    }

    pub(super) fn dataset(&self) -> Option<&Dataset> {
        match &self.object {
            StoredObject::Dataset(dataset) => Some(dataset.as_dataset()),
            StoredObject::Group(..) => None,
        }
    }

    pub(super) fn is_group_of(&self, wanted: Option<GroupKind>) -> bool {
        matches!(self.object, StoredObject::Group(_, kind) if kind == wanted)
    }

    /// Whether each row is one number or string, with nothing said about it.
    pub(super) fn is_plain_scalars(&self) -> bool {
        let has_one_axis = |dataset: &Dataset| dataset.extent.shape.len() == 1;
        self.marks.is_empty() && self.dataset().is_some_and(has_one_axis)
    }

    /// Whether it is what no rows of an unknown type are saved as. One with chunks has had rows.
    pub(super) fn is_untyped(&self) -> bool {
        self.dataset().is_some_and(|dataset| {
            dataset.extent.shape[0] == 0
                && dataset.chunk().is_none()
                && dataset.datatype.element() == Some(ElementType::F64)
        })
    }
}

/// Opens an object that must be a dataset with rows.
pub(super) fn open_dataset(editor: Editor) -> Result<GrowingDataset> {
    if editor.parsed()?.kind() != ObjectKind::Dataset {
        bail!(
            Malformed,
            "a column is neither a group nor a dataset where one is needed"
        );
    }
    let dataset = GrowingDataset::new(editor)?;
    if dataset.as_dataset().extent.shape.is_empty() {
        return Err(fixed_size());
    }
    Ok(dataset)
}

impl Marks {
    const NONE: Self = Self {
        type_name: None,
        version: None,
        form: Form::Plain,
    };

    fn of_object(object: &Object) -> Result<Self> {
        let form = text_attribute(object, names::FORM)?;
        Ok(Self {
            type_name: text_attribute(object, names::TYPE)?,
            version: count_attribute(object, names::VERSION)?,
            form: form.as_deref().and_then(Form::named).unwrap_or(Form::Plain),
        })
    }

    /// The markers that the outermost object of some rows would get, and the rows inside those.
    pub(super) fn of_rows(rows: View<'_>) -> (Self, View<'_>) {
        let mut marks = Self::NONE;
        let mut rows = rows.narrow();
        // An object has its markers in one order. Any other is that of an object inside it.
        while let Some(annotation) = rows.annotation() {
            let has_form = marks.form != Form::Plain;
            match annotation {
                Annotation::Hint(_) | Annotation::Label(_) | Annotation::Form(Form::Plain) => {}
                Annotation::Type(name) if marks.is_empty() => {
                    marks.type_name = Some(name.to_string());
                }
                Annotation::Version(version) if marks.version.is_none() && !has_form => {
                    marks.version = Some(*version as usize);
                }
                Annotation::Form(form) if !has_form => marks.form = *form,
                _ => break,
            }
            rows = rows.inner().narrow();
        }
        (marks, rows)
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub(super) fn version(&self) -> usize {
        self.version.unwrap_or(FIRST_VERSION)
    }
}

/// The kind of a group. It is `None` for a struct, and for anything but a group.
pub(super) fn kind_of(object: &Object) -> Result<Option<GroupKind>> {
    if object.kind() != ObjectKind::Group {
        return Ok(None);
    }
    let Some(name) = text_attribute(object, names::KIND)? else {
        return Ok(None);
    };
    match GroupKind::named(&name) {
        Some(kind) => Ok(Some(kind)),
        None => bail!(Unsupported, "a group is of the unknown kind {name:?}"),
    }
}
