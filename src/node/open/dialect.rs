//! Whether markers count on an object, and which of its names are members.
//!
//! An object means the same wherever it stands. So in another tool's file, an object with a marker
//! that only our layout can have given it is read as ours, with everything inside it. The markers
//! that another tool might use as names of its own, and those that sit beside a member, count one
//! by one if they are well formed. All other names there are members, even if they start with `$`.

use std::rc::Rc;

use super::object::OpenObject;
use super::opener::Opener;
use super::reserved::{is_reserved, owner};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, version};
use crate::node::origin::Dialect;
use crate::parse::Type;

/// Why an object is read in the dialect that it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// It says nothing, and is read like the group that holds it.
    Inherited,
    /// Its `$filetype` names a format.
    InnerFiletype(Dialect),
    /// It is the root of one of our files, or a copy of such a root.
    Filetype,
    /// It stands in another tool's file, and has one of our markers.
    Markers,
}

impl Opener {
    pub(super) fn evidence(&self, object: &OpenObject) -> Result<Evidence> {
        if self.dialect == Dialect::Raw {
            return Ok(Evidence::Inherited);
        }
        if let Some(filetype) = object.any_text(names::INNER_FILETYPE)? {
            if version::is_ours(&filetype)? {
                return Ok(Evidence::InnerFiletype(Dialect::Ours));
            }
            return Ok(Evidence::InnerFiletype(Dialect::Foreign));
        }
        if self.dialect == Dialect::Ours {
            return Ok(Evidence::Inherited);
        }
        if object.is_group()
            && let Some(filetype) = object.any_text(names::FILETYPE)?
            && version::is_ours(&filetype)?
        {
            return Ok(Evidence::Filetype);
        }
        if has_layout_marker(object)? {
            return Ok(Evidence::Markers);
        }
        Ok(Evidence::Inherited)
    }

    /// The opener for an object of which this is known.
    pub(super) fn given(&self, evidence: Evidence) -> Self {
        self.in_dialect(match evidence {
            Evidence::Inherited => self.dialect,
            Evidence::InnerFiletype(dialect) => dialect,
            Evidence::Filetype | Evidence::Markers => Dialect::Ours,
        })
    }

    /// The registered name of the object's type, if it is a trait object.
    pub(super) fn type_name(&self, object: &OpenObject) -> Result<Option<String>> {
        match self.dialect {
            Dialect::Ours => object.text_marker(names::TYPE),
            Dialect::Foreign => object.any_text(names::TYPE),
            Dialect::Raw => Ok(None),
        }
    }

    /// The version that the object's type declared.
    pub(super) fn version(&self, object: &OpenObject) -> Result<Option<u32>> {
        match self.dialect {
            Dialect::Ours => object.number_marker(names::VERSION),
            Dialect::Foreign => object.any_number(names::VERSION),
            Dialect::Raw => Ok(None),
        }
    }

    /// The user's name for an attribute, unless the attribute is a marker.
    pub(super) fn attribute_name(
        &self,
        object: &OpenObject,
        stored: &str,
    ) -> Result<Option<Rc<str>>> {
        if self.dialect != Dialect::Foreign || !is_reserved(stored) {
            return Ok(self.user_name(stored, |_| false));
        }
        let all_names = object.all_names()?;
        let is_taken = |name: &str| all_names.contains(name);
        let is_marker = match stored {
            names::TYPE => self.type_name(object)?.is_some(),
            names::VERSION => self.version(object)?.is_some(),
            _ => owner(Beside::Description, stored).is_some_and(is_taken),
        };
        if is_marker {
            return Ok(None);
        }
        Ok(self.user_name(stored, is_taken))
    }

    /// The user's name for a link, unless the link belongs to our layout.
    pub(super) fn link_name(&self, group: &OpenObject, stored: &str) -> Result<Option<Rc<str>>> {
        if self.dialect != Dialect::Foreign || !is_reserved(stored) {
            return Ok(self.user_name(stored, |_| false));
        }
        let all_names = group.all_names()?;
        let is_taken = |name: &str| all_names.contains(name);
        // `to_group` leaves the targets of a dataset's references beside it in any file.
        if owner(Beside::Referenced, stored).is_some_and(is_taken) {
            return Ok(None);
        }
        Ok(self.user_name(stored, is_taken))
    }

    /// The user's name for a stored one, unless that is reserved in this dialect.
    ///
    /// `is_taken` tells whether a name is stored beside this one.
    pub(super) fn user_name(
        &self,
        stored: &str,
        is_taken: impl Fn(&str) -> bool,
    ) -> Option<Rc<str>> {
        match self.dialect {
            Dialect::Ours => names::unescape(stored).map(Rc::from),
            Dialect::Foreign if is_reserved(stored) => match names::unescape(stored) {
                // Only a name that we would have escaped just so is one that we did escape.
                Some(name) if names::escape_in_root(&name) == stored && !is_taken(&name) => {
                    Some(name.into())
                }
                _ => Some(stored.into()),
            },
            Dialect::Foreign | Dialect::Raw => Some(stored.into()),
        }
    }
}

/// Whether the object has a marker that only our layout can have given it.
fn has_layout_marker(object: &OpenObject) -> Result<bool> {
    // This one comes first, so that a further holder of a shared value reads no other marker.
    if object.any_number::<bool>(names::SHARED)?.is_some() {
        return Ok(true);
    }
    if let Some(form) = object.any_form()?
        && can_have_form(object, form)?
    {
        return Ok(true);
    }
    if let Some(rows) = object.any_number(names::ROWS)?
        && can_have_rows(object, rows)?
    {
        return Ok(true);
    }
    if !object.is_group() {
        return Ok(false);
    }
    if let Some(kind) = object.any_kind()?
        && can_be_of_kind(object, kind)?
    {
        return Ok(true);
    }
    match object.any_text(names::ORDER)? {
        Some(order) => lists_a_member(object, &order),
        None => Ok(false),
    }
}

/// Whether the object has the type or the members that a form needs.
///
/// A group that has a `$kind` beside its `$form` is recognised by its kind.
fn can_have_form(object: &OpenObject, form: Form) -> Result<bool> {
    let Some(dataset) = &object.dataset else {
        return match form {
            Form::Attributed => has_members(object, &[names::VALUE, names::ATTRIBUTES]),
            _ => has_members(object, &[names::SHAPE, names::DATA]),
        };
    };
    let ty = dataset.datatype.ty();
    Ok(match form {
        Form::Plain | Form::Attributed | Form::SprsMatrix | Form::NalgebraSparse => false,
        Form::Bytes | Form::Text => dataset.datatype.element() == Some(ElementType::U8),
        Form::Link => matches!(ty, Type::Text | Type::FixedText(_)),
        Form::Shared | Form::Sparse | Form::SprsVector => dataset.datatype.is_object_reference(),
        Form::Tuple => matches!(ty, Type::Compound(_)),
        _ => dataset.datatype.element().is_some(),
    })
}

/// Whether a group has the members that a kind needs.
fn can_be_of_kind(group: &OpenObject, kind: GroupKind) -> Result<bool> {
    match kind {
        GroupKind::Value | GroupKind::Some => has_members(group, &[names::VALUE]),
        GroupKind::Map => has_members(group, &[names::KEYS, names::VALUES]),
        GroupKind::List => has_members(group, &[names::OFFSETS, names::ITEMS]),
        GroupKind::Enum | GroupKind::Mixed => has_members(group, &[names::TAG]),
        GroupKind::Tree => has_members(group, &[names::NODES]),
        GroupKind::Sequence => {
            let can_be_item = |link: &String| names::index(link).is_some() || is_reserved(link);
            Ok(group.links()?.iter().all(can_be_item))
        }
    }
}

fn has_members(group: &OpenObject, members: &[&str]) -> Result<bool> {
    for name in members {
        if !group.object.has_link(name)? && !group.object.has_attribute(name)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether the object can be a column of this many rows.
fn can_have_rows(object: &OpenObject, rows: usize) -> Result<bool> {
    if !object.is_group() {
        return Ok(object.first_axis() == Some(rows));
    }
    let links = object.links()?;
    if links.is_empty() {
        return has_only_null_attributes(object);
    }
    for link in links {
        if let Some(member) = OpenObject::member_of(&object.object, link)?
            && can_be_column(&member, rows)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn can_be_column(member: &OpenObject, rows: usize) -> Result<bool> {
    if let Some(counted) = member.count_rows()? {
        return Ok(counted == rows);
    }
    // Trees and structs without data do not show how many they are.
    let is_tree = member.any_kind()? == Some(GroupKind::Tree);
    let has_no_data = member.links()?.is_empty() && has_only_null_attributes(member)?;
    Ok(member.is_group() && (is_tree || has_no_data))
}

/// Whether each attribute but `$rows` is null, as a column of nones or of units is.
fn has_only_null_attributes(group: &OpenObject) -> Result<bool> {
    for name in &group.attributes {
        if name != names::ROWS && !group.object.read_attribute(name)?.0.null {
            return Ok(false);
        }
    }
    Ok(true)
}

fn lists_a_member(group: &OpenObject, order: &str) -> Result<bool> {
    // Our `$order` joins two names at least, since it says how attributes and links interleave.
    let Some((first, _)) = order.split_once(names::ORDER_SEPARATOR) else {
        return Ok(false);
    };
    has_members(group, &[first])
}
