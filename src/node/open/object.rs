//! An open object, and its attributes as markers.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

use crate::base::element::{Element, convert};
use crate::base::error::{Result, bail, error};
use crate::format::{Form, GroupKind, names, text_attribute};
use crate::parse::{Cells, Dataset, Object, ObjectKind};

/// The attributes that tell an object's dialect, and whether a group is more than its members.
const STRUCTURE_MARKERS: [&str; 8] = [
    names::FILETYPE,
    names::INNER_FILETYPE,
    names::KIND,
    names::FORM,
    names::ROWS,
    names::SHARED,
    names::ORDER,
    names::ENCODING_TYPE,
];

/// An object with the names of its attributes.
pub(super) struct OpenObject {
    pub object: Rc<Object>,
    pub dataset: Option<Rc<Dataset>>,
    pub attributes: Vec<String>,
    links: OnceCell<Vec<String>>,
    all_names: OnceCell<HashSet<String>>,
}

impl OpenObject {
    pub(super) fn new(object: Object) -> Result<Self> {
        let attributes = object.attributes()?;
        Self::with_attributes(object, attributes)
    }

    /// The object as if it had no attributes but those that say what it is. Unlike listing them all,
    /// this takes no longer for a large group.
    pub(super) fn with_markers_only(object: Object) -> Result<Self> {
        let mut markers = Vec::new();
        for marker in STRUCTURE_MARKERS {
            if object.has_attribute(marker)? {
                markers.push(marker.to_owned());
            }
        }
        Self::with_attributes(object, markers)
    }

    fn with_attributes(object: Object, attributes: Vec<String>) -> Result<Self> {
        let mut dataset = None;
        if object.kind() == ObjectKind::Dataset {
            dataset = Some(Rc::new(Dataset::new(object.clone(), None)?));
        }
        Ok(Self {
            attributes,
            object: Rc::new(object),
            dataset,
            links: OnceCell::new(),
            all_names: OnceCell::new(),
        })
    }

    /// The member of `group` that has this name, unless there is none or it leads nowhere.
    pub(super) fn member_of(group: &Object, name: &str) -> Result<Option<Self>> {
        match group.follow(name)? {
            Some(object) => Self::new(object).map(Some),
            None => Ok(None),
        }
    }

    pub(super) fn is_group(&self) -> bool {
        self.object.kind() == ObjectKind::Group
    }

    /// The names of a group's links. Any other object has none.
    pub(super) fn links(&self) -> Result<&[String]> {
        if let Some(links) = self.links.get() {
            return Ok(links);
        }
        let links = self.object.link_names()?;
        Ok(self.links.get_or_init(|| links))
    }

    /// The stored names of its links and its attributes.
    pub(super) fn all_names(&self) -> Result<&HashSet<String>> {
        let links = self.links()?;
        let collect = || links.iter().chain(&self.attributes).cloned().collect();
        Ok(self.all_names.get_or_init(collect))
    }

    /// The length of a dataset's first axis.
    pub(super) fn first_axis(&self) -> Option<usize> {
        self.dataset.as_ref()?.extent.shape.first().copied()
    }

    pub(super) fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|name| name == attribute)
    }

    /// An attribute that is one string, or `None` if it is missing or is anything else.
    pub(super) fn any_text(&self, name: &str) -> Result<Option<String>> {
        if !self.has(name) {
            return Ok(None);
        }
        text_attribute(&self.object, name)
    }

    /// An attribute that is one number which `T` holds, or `None` if it is anything else.
    pub(super) fn any_number<T: Element>(&self, name: &str) -> Result<Option<T>> {
        if !self.has(name) {
            return Ok(None);
        }
        let (extent, cells) = self.object.read_attribute(name)?;
        let (Cells::Numbers(ty, bytes) | Cells::Labels(ty, bytes, _)) = cells else {
            return Ok(None);
        };
        if extent.len() != 1 {
            return Ok(None);
        }
        let mut raw: T::Raw = bytemuck::Zeroable::zeroed();
        match convert(ty, &bytes, T::TYPE, bytemuck::bytes_of_mut(&mut raw)) {
            Ok(()) => Ok(Some(T::from_raw(raw))),
            Err(_) => Ok(None),
        }
    }

    /// Its `$kind`, or `None` if that is missing or is none of ours.
    pub(super) fn any_kind(&self) -> Result<Option<GroupKind>> {
        let name = self.any_text(names::KIND)?;
        Ok(name.as_deref().and_then(GroupKind::named))
    }

    /// Its `$form`, or `None` if that is missing or is none of ours.
    pub(super) fn any_form(&self) -> Result<Option<Form>> {
        let name = self.any_text(names::FORM)?;
        Ok(name.as_deref().and_then(Form::named))
    }

    /// A marker that must be one string if it is there.
    pub(super) fn text_marker(&self, marker: &str) -> Result<Option<String>> {
        let text = self.any_text(marker)?;
        if text.is_none() && self.has(marker) {
            bail!(Malformed, "the attribute `{marker}` is not one string");
        }
        Ok(text)
    }

    /// A marker that must be one number if it is there.
    pub(super) fn number_marker<T: Element>(&self, marker: &str) -> Result<Option<T>> {
        let number = self.any_number(marker)?;
        if number.is_none() && self.has(marker) {
            bail!(
                Malformed,
                "the attribute `{marker}` is not valid: expected one {}",
                T::TYPE
            );
        }
        Ok(number)
    }

    pub(super) fn kind(&self) -> Result<Option<GroupKind>> {
        self.named_marker(names::KIND, GroupKind::named)
    }

    pub(super) fn form(&self) -> Result<Form> {
        let form = self.named_marker(names::FORM, Form::named)?;
        Ok(form.unwrap_or(Form::Plain))
    }

    fn named_marker<T>(&self, marker: &str, look_up: fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(name) = self.text_marker(marker)? else {
            return Ok(None);
        };
        match look_up(&name) {
            Some(known) => Ok(Some(known)),
            // A later version of the format may have added it.
            None => Err(error!(
                Unsupported,
                "the marker `{marker}` has the unknown value `{name}`"
            )),
        }
    }
}
