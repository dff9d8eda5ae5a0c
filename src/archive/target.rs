//! One member of a group as the target of an edit.

use std::rc::Rc;

use crate::error::{Result, bail};
use crate::format::names::{self, Beside};
use crate::format::{GroupKind, version};
use crate::h5::{Data, Kind, Object};
use crate::node::{At, Node, Origin, text_attribute};
use crate::options::Options;
use crate::ser::{Appending, Serializer, Shown, Top};

/// A member of a group, which may not exist yet.
pub(super) struct Target {
    pub group: Rc<Object>,
    /// Its name in HDF5.
    pub name: String,
    pub ours: bool,
    /// The group's members in order, if that order is part of the value.
    order: Option<Vec<String>>,
    /// Whether the group is a sequence of which this is not the last element.
    pub has_successor: bool,
}

impl Target {
    pub(super) fn in_group(parent: &At, name: &str) -> Result<Self> {
        let bare = parent.clone().bare()?;
        let origin = parent.origin();
        let is_group = |origin: &&Rc<Origin>| !origin.columns && origin.object.kind() == Kind::Group;
        let kind = origin
            .filter(|origin| origin.ours)
            .map(|origin| text_attribute(&origin.object, names::KIND))
            .transpose()?
            .flatten();
        let (Some(origin), None | Some(Some(GroupKind::Sequence)), Node::Record(_) | Node::Tuple(_)) =
            (origin.filter(is_group), kind.map(|kind| GroupKind::named(&kind)), &*bare.node)
        else {
            bail!(
                Unsupported,
                "this is part of an array, of columns or of a keyed map, which can only be replaced as a whole"
            );
        };
        let group = origin.object.clone();
        if group.is_in_other_file() {
            bail!(External, "this is in another file, which is not edited through a link");
        }
        let is_root = group.find("/")?.map(|root| root.address()).transpose()? == Some(group.address()?);
        let escape = |name: &str| if is_root { names::escape_in_root(name) } else { names::escape(name) }.into_owned();
        let (order, has_successor) = match (&*bare.node, names::index(name)) {
            (Node::Tuple(items), Some(index)) if index <= items.len() => (None, index + 1 < items.len()),
            (Node::Tuple(items), _) => bail!(Range, "a sequence of {} elements has no place of this name", items.len()),
            (Node::Record(record), _) => {
                (origin.ours.then(|| record.fields.iter().map(|field| escape(&field.name)).collect()), false)
            }
            _ => unreachable!("checked above"),
        };
        let is_valid = !matches!(name, "" | ".") && !name.contains(['/', '\0']);
        if !names::fits(name) || !origin.ours && !is_valid {
            bail!(Invalid, "HDF5 cannot have this as the name of a member");
        }
        let name = if origin.ours { escape(name) } else { name.into() };
        let own = name.strip_prefix(names::AS_ATTRIBUTE).filter(|own| !own.is_empty()).unwrap_or(&name);
        if group.has_link(own)? && group.has_attribute(own)? {
            bail!(Unsupported, "the group has both an attribute and a member of this name, and neither is edited");
        }
        Ok(Self { group, name, ours: origin.ours, order, has_successor })
    }

    pub(super) fn exists(&self) -> Result<bool> {
        Ok(self.group.has_link(&self.name)? || self.group.has_attribute(&self.name)?)
    }

    pub(super) fn remove_links(&self) -> Result<()> {
        self.group.remove_link(&self.name).and_then(|()| self.group.remove_link(&Beside::Referenced.of(&self.name)))
    }

    /// Keeps a replaced member in its position. libhdf5 never frees a string, so the marker is
    /// written only when it must be.
    fn keep_order(&self) -> Result<()> {
        let Some(order) = self.order.as_ref().filter(|order| order.iter().rev().skip(1).any(|name| *name == self.name))
        else {
            return Ok(());
        };
        let listed = text_attribute(&self.group, names::ORDER)?;
        if listed.is_some_and(|listed| listed.split(names::ORDER_SEPARATOR).any(|name| name == self.name)) {
            return Ok(());
        }

        self.group.remove_attribute(names::ORDER)?;
        self.group.write_attribute(names::ORDER, Some(&[]), &Data::text([order.join(names::ORDER_SEPARATOR)])?)
    }

    /// Builds the value in a group of its own, and moves it here only once it is whole.
    pub(super) fn replace(&self, serializer: &Serializer, path: &str) -> Result<()> {
        self.group.remove_link(names::STAGE).and_then(|()| self.group.remove_attribute(names::STAGE))?;
        let (stage, name) = (self.group.create_group(names::STAGE)?, &*self.name);
        let swap = || {
            let is_scalar =
                matches!(serializer.view()?.show(), Shown::None | Shown::Unit | Shown::Number(..) | Shown::Text(_));
            let holds_nul = matches!(serializer.view()?.show(), Shown::Text(text) if text.contains('\0'));
            serializer.write(Top::Member {
                group: &stage,
                name,
                path,
                stands_alone: !self.ours && (!is_scalar || holds_nul),
            })?;
            // The new value is on the disk before the old one goes.
            self.group.flush()?;
            self.keep_order()?;
            if stage.has_attribute(name)? {
                return stage.give_attribute(name, &self.group, names::STAGE).and_then(|()| self.remove_links());
            }
            self.remove_links().and_then(|()| self.group.remove_attribute(name))?;
            stage.links()?.iter().try_for_each(|link| stage.move_link(link, &self.group, link))
        };
        let result = swap();
        result.and(stage.close()).and(self.group.remove_link(names::STAGE))
    }

    pub(super) fn append(&self, batch: &Serializer, replaces_empty: bool, options: &Options) -> Result<()> {
        if self.exists()? && !replaces_empty {
            if !self.group.has_link(&self.name)? {
                bail!(Unsupported, "an attribute cannot grow");
            }
            return Appending::run(batch.view()?, &self.group, &self.name, options)?.close();
        }
        self.group.remove_link(names::STAGE)?;
        let object = Appending::run(batch.view()?, &self.group, names::STAGE, options)?;
        if !self.ours && object.has_attribute(names::ROWS)? {
            object.write_attribute(names::INNER_FILETYPE, Some(&[]), &Data::text([version::CURRENT])?)?;
        }
        object.close().and_then(|()| self.keep_order())?;
        self.remove_links().and_then(|()| self.group.remove_attribute(&self.name))?;
        self.group.move_link(names::STAGE, &self.group, &self.name)
    }
}
