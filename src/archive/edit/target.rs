//! One member of a group, as the target of an edit.
//!
//! A new value takes the space of an old object, unless its large arrays are in the file already.
//! Any other is built under a spare name, [`names::STAGE`], and then takes the place of the old one.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;

use super::editing::Editing;
use super::references::References;
use super::unlink::unlink;
use crate::base::error::{Result, bail};
use crate::column::{Shown, View};
use crate::format::names::{self, Beside};
use crate::format::text_attribute;
use crate::format::version::{self, FormatVersion};
use crate::h5::Editor;
use crate::layout::{self, EarlyArrays, Host, Top};
use crate::node::Waypoint;
use crate::options::{Layout, Options};
use crate::parse::{Dataset, Object, ObjectKind};
use crate::ser::Serializer;

/// A member of a group. It may not exist yet.
pub(super) struct Target {
    pub(super) group: Editor,
    /// Its name in HDF5.
    pub(super) name: String,
    /// Whether the group is in our layout.
    pub(super) host: Host,
    pub(super) role: MemberRole,
    pub(super) references: Arc<References>,
}

/// What a member is to its group.
pub(super) enum MemberRole {
    /// A field of one of our structs.
    Field,
    /// An element of a sequence, but not its last one.
    InnerElement,
    /// The last element of a sequence, or a member of somebody else's group.
    Other,
}

impl Target {
    pub(super) fn in_group(editing: &Editing, parent: &Waypoint, name: &str) -> Result<Self> {
        let Some(parent) = parent.editable_group(name)? else {
            bail!(
                Unsupported,
                "this is part of an array, of columns or of a keyed map, which can only be replaced as a whole"
            );
        };
        let group = Editor::open(editing.file()?, &parent.object)?;
        let host = if parent.ours {
            Host::Ours
        } else {
            Host::Foreign
        };
        let escape = escape_for(&parent.object);
        let role = match host {
            _ if parent.is_sequence => role_in_sequence(&group, name)?,
            Host::Ours => MemberRole::Field,
            Host::Foreign => MemberRole::Other,
        };
        // Names are escaped only in our own layout.
        let name = match host {
            Host::Ours if names::fits(name) => escape(name).into_owned(),
            Host::Foreign if names::fits(name) && names::is_valid_in_hdf5(name) => name.to_owned(),
            _ => bail!(Invalid, "HDF5 cannot have this as the name of a member"),
        };

        let target = Self {
            group,
            name,
            host,
            role,
            references: editing.references()?.clone(),
        };
        target.check_name_is_unambiguous()?;
        target.check_neighbour_is_ours(&parent.object)?;
        target.check_name_is_stored_as_it_is(&parent.object)?;
        Ok(target)
    }

    /// The value of a file, if that is a sequence in our layout.
    pub(super) fn whole_file(editing: &Editing, root: &Object) -> Result<Option<Self>> {
        let filetype = text_attribute(root, names::FILETYPE)?;
        if !version::is_ours(&filetype.unwrap_or_default())? {
            return Ok(None);
        }
        let name = if root.has_attribute(names::ROWS)? || layout::is_sequence_of_groups(root)? {
            Editor::ITSELF
        } else if layout::is_wrapper(root)? {
            names::VALUE
        } else {
            return Ok(None);
        };
        Ok(Some(Self {
            group: Editor::open(editing.file()?, root)?,
            name: name.to_owned(),
            host: Host::Ours,
            role: MemberRole::Other,
            references: editing.references()?.clone(),
        }))
    }

    fn check_name_is_unambiguous(&self) -> Result<()> {
        let name = match self.name.strip_prefix(names::AS_ATTRIBUTE) {
            Some(rest) if !rest.is_empty() => rest,
            _ => &self.name,
        };
        if self.group.has_link(name)? && self.group.has_attribute(name)? {
            bail!(
                Unsupported,
                "the group has both an attribute and a member of this name, and neither is edited"
            );
        }
        Ok(())
    }

    /// The targets of our references go with their member. Another tool may have used that name itself.
    fn check_neighbour_is_ours(&self, group: &Object) -> Result<()> {
        let neighbour = Beside::Referenced.of(&self.name);
        if self.is_ours() || !group.has_link(&neighbour)? {
            return Ok(());
        }
        match group.follow(&self.name)? {
            Some(member) if member.has_attribute(names::FORM)? => Ok(()),
            _ => bail!(
                Unsupported,
                "an edit here would remove the member `{neighbour}`"
            ),
        }
    }

    /// A name that is not UTF-8 is shown with escapes, which libhdf5 would take for another name.
    fn check_name_is_stored_as_it_is(&self, group: &Object) -> Result<()> {
        let is_shown = group.has_link(&self.name)? || group.has_attribute(&self.name)?;
        if is_shown && !self.exists()? {
            bail!(
                Unsupported,
                "a member whose name is not UTF-8 is not edited"
            );
        }
        Ok(())
    }

    /// An enum is a group of one member, and would no longer load with two.
    pub(super) fn check_is_not_a_second_variant(&self) -> Result<()> {
        let group = self.group.parsed()?;
        if !group.has_comment(names::VARIANT_COMMENT) || self.exists()? {
            return Ok(());
        }
        for stored in [group.attributes()?, group.link_names()?].concat() {
            let is_format_marker = stored == names::FILETYPE && group.is_root();
            if let Some(variant) = names::unescape(&stored)
                && !is_format_marker
            {
                bail!(
                    Mismatch,
                    "this is inside an enum whose variant is `{variant}`; put the whole enum to change it"
                );
            }
        }
        Ok(())
    }

    pub(super) fn is_ours(&self) -> bool {
        self.host == Host::Ours
    }

    pub(super) fn exists(&self) -> Result<bool> {
        self.group.has_member(&self.name)
    }

    /// Its object, unless it is missing or is an attribute.
    pub(super) fn object(&self) -> Result<Option<Object>> {
        self.group.parsed_member(&self.name)
    }

    pub(super) fn create_group(&self) -> Result<Object> {
        self.check_is_not_a_second_variant()?;
        Editor::new(self.group.as_builder().create_group(&self.name)?)?.parsed()
    }

    pub(super) fn remove(&self) -> Result<()> {
        if !self.exists()? {
            bail!(NotFound, "there is no such member");
        }
        if let MemberRole::InnerElement = self.role {
            bail!(
                Unsupported,
                "only the last element of a sequence can be removed"
            );
        }
        self.group
            .remove_attribute(&Beside::Description.of(&self.name))?;
        self.remove_from_order()?;
        self.remove_value()
    }

    pub(super) fn remove_value(&self) -> Result<()> {
        self.group.remove_attribute(&self.name)?;
        self.remove_links()
    }

    fn remove_links(&self) -> Result<()> {
        self.unlink(&self.name)?;
        self.unlink(&Beside::Referenced.of(&self.name))
    }

    fn unlink(&self, name: &str) -> Result<()> {
        unlink(&self.group, name, self.host, &self.references)
    }

    /// Stores a value here, and returns the version of the format that it needs. `path` is what layout
    /// rules are matched against.
    pub(super) fn put<T: ?Sized + Serialize>(
        &self,
        value: &T,
        path: &str,
        options: &Options,
    ) -> Result<FormatVersion> {
        self.check_is_not_a_second_variant()?;
        let mut options = options.clone();
        // A scalar that was a dataset stays one, because other programs may look for it there.
        if self.is_scalar_dataset().unwrap_or(false) {
            options = options.layout(path, Layout::Dataset);
        }
        let early = Rc::new(EarlyArrays::new(self.group.as_builder(), &options)?);
        let serializer = Serializer::of(value, Some(early.clone()), &options)?;
        self.store(serializer.only_value()?, &early, path, &options)
    }

    /// Does the same with a value that has been serialized. Its large arrays may be among `early`.
    pub(super) fn store(
        &self,
        value: View<'_>,
        early: &EarlyArrays,
        path: &str,
        options: &Options,
    ) -> Result<FormatVersion> {
        let version = value.store.format_version();
        if self.name == Editor::ITSELF {
            self.clear_root(None)?;
            self.group.remove_attribute(names::FILETYPE)?;
            layout::write(value, early, Top::Root(self.group.as_builder()), options)?;
            return Ok(version);
        }
        // A plain scalar needs no markers, so it can stay an attribute in anybody's file.
        let host = if is_plain_scalar(value) {
            Host::Ours
        } else {
            self.host
        };

        let write_into = |group: &Editor| {
            let top = Top::Member {
                group: group.as_builder(),
                name: &self.name,
                path: path.trim_end_matches('/'),
                host,
            };
            layout::write(value, early, top, options)
        };

        // libhdf5 forgets its free space when it closes the file, so the old object's is used at once.
        if early.is_empty() && self.group.has_link(&self.name)? {
            self.keep_position()?;
            self.remove_links()?;
            self.group.as_builder().erase_before_reuse()?;
            write_into(&self.group)?;
            return Ok(version);
        }
        self.with_stage(|spare| {
            let stage = Editor::new(self.group.as_builder().create_group(spare)?)?;
            write_into(&stage)?;
            self.take_value_from(&stage)?;
            stage.close()
        })?;
        Ok(version)
    }

    fn is_scalar_dataset(&self) -> Result<bool> {
        match self.object()? {
            Some(object) if object.kind() == ObjectKind::Dataset => {
                Ok(Dataset::new(object, None)?.extent.shape.is_empty())
            }
            _ => Ok(false),
        }
    }

    /// Runs `change` with a spare name that is free, and frees it again.
    pub(super) fn with_stage(&self, change: impl FnOnce(&str) -> Result<()>) -> Result<()> {
        let mut spare = names::STAGE.to_owned();
        if self.is_ours() {
            // An edit of the first release may have left something there when it was killed.
            self.group.remove_link(&spare)?;
            self.group.remove_attribute(&spare)?;
        }
        // In another tool's group, any name may be a member's.
        while spare == self.name || self.group.has_member(&spare)? {
            spare.push('$');
        }
        change(&spare)?;
        self.group.remove_spare_link(&spare)
    }

    /// Moves the member of the same name from `stage` to here.
    fn take_value_from(&self, stage: &Editor) -> Result<()> {
        let staged = stage.parsed()?;
        let is_attribute = staged.has_attribute(&self.name)?;
        if is_attribute && self.group.overwrite_attribute(&self.name, &staged)? {
            return Ok(());
        }
        let links = staged.link_names()?;
        self.keep_position()?;
        self.remove_value()?;
        if is_attribute {
            return self.group.replace_attribute(&self.name, &staged);
        }
        for link in links {
            stage.move_link(&link, &self.group, &link)?;
        }
        Ok(())
    }

    /// Removes all that the root holds of the file's value, but for the link `spared`.
    pub(super) fn clear_root(&self, spared: Option<&str>) -> Result<()> {
        let root = self.group.parsed()?;
        let links = root.link_names()?;
        for attribute in root.attributes()? {
            if ![names::FILETYPE, names::METRIC].contains(&&*attribute) {
                self.group.remove_attribute(&attribute)?;
            }
        }
        for link in links {
            if Some(&*link) != spared {
                self.unlink(&link)?;
            }
        }
        Ok(())
    }

    /// Keeps a field that is about to be replaced in its position.
    pub(super) fn keep_position(&self) -> Result<()> {
        if matches!(self.role, MemberRole::Field) && self.exists()? {
            layout::keep_position(&self.group, &self.name)?;
        }
        Ok(())
    }

    /// The marker must not give away the name of a field that has been removed.
    fn remove_from_order(&self) -> Result<()> {
        if !matches!(self.role, MemberRole::Field) {
            return Ok(());
        }
        let listed = text_attribute(&self.group.parsed()?, names::ORDER)?.unwrap_or_default();
        let mut order: Vec<_> = listed.split(names::ORDER_SEPARATOR).collect();
        let Some(position) = order.iter().position(|name| *name == self.name) else {
            return Ok(());
        };
        order.remove(position);
        self.group
            .set_text_attribute(names::ORDER, &order.join(names::ORDER_SEPARATOR))
    }
}

/// How the names of a group in our layout are escaped.
fn escape_for(group: &Object) -> fn(&str) -> Cow<'_, str> {
    if group.is_root() {
        names::escape_in_root
    } else {
        names::escape
    }
}

/// An element can be replaced, or added just after the last one.
fn role_in_sequence(sequence: &Editor, name: &str) -> Result<MemberRole> {
    let len = layout::count_numbered(sequence)?;
    match names::index(name) {
        Some(index) if index < len.saturating_sub(1) => Ok(MemberRole::InnerElement),
        Some(index) if index <= len => Ok(MemberRole::Other),
        _ => bail!(
            Range,
            "a sequence of {len} elements has no place of this name"
        ),
    }
}

fn is_plain_scalar(value: View<'_>) -> bool {
    match value.show() {
        Shown::None | Shown::Unit => true,
        Shown::Numbers(grid) => grid.row_shape.is_empty(),
        Shown::Text(text) => !text.contains('\0'),
        _ => false,
    }
}
