//! A column that is read without the group that says how long it is.
//!
//! That happens when part of a table is copied elsewhere, or is asked for by itself. The column is
//! then the sequence of its rows, and its own parts must tell how many those are.

use std::collections::HashMap;
use std::rc::Rc;

use super::columns::ColumnGroup;
use super::forms;
use super::length::{Masks, mask_owner};
use super::object::OpenObject;
use super::opener::Opener;
use super::structure::Structure;
use crate::base::error::Result;
use crate::format::{Form, GroupKind, names};
use crate::node::graph::{Mark, Member, Node, RecordKind};
use crate::node::origin::{Dialect, StoredAs};
use crate::parse::Object;

impl Opener {
    /// The number of rows of an object that is a column by its own markers.
    pub(super) fn own_rows(
        &self,
        object: &OpenObject,
        structure: Structure,
    ) -> Result<Option<usize>> {
        if !self.is_ours() {
            return Ok(None);
        }
        if let Some(rows) = object.number_marker(names::ROWS)? {
            return Ok(Some(rows));
        }
        match structure.kind {
            Some(GroupKind::List | GroupKind::Map | GroupKind::Enum | GroupKind::Mixed) => {
                object.count_rows()
            }
            _ => Ok(None),
        }
    }

    /// Whether some link of a group is named like the mask of another member.
    pub(super) fn has_masks(&self, group: &OpenObject) -> Result<bool> {
        if self.dialect == Dialect::Raw {
            return Ok(false);
        }
        for link in group.links()? {
            if let Some(owner) = mask_owner(link)
                && group.all_names()?.contains(owner)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes each member of a lone group that has masks beside it the sequence of its rows.
    pub(super) fn apply_masks(&self, group: &OpenObject, members: &mut Vec<Member>) -> Result<()> {
        if !self.has_masks(group)? {
            return Ok(());
        }
        let mut replacements: HashMap<Rc<str>, Option<Node>> = HashMap::new();
        for link in group.links()? {
            if let Some(stored) = mask_owner(link)
                && !replacements.contains_key(link.as_str())
                && group.all_names()?.contains(stored)
                && let Some(name) = self.user_name(stored, |_| false)
                && let Some(masks) = Masks::beside(&group.object, stored)?
            {
                for mask in &masks.names {
                    replacements.insert(mask.as_str().into(), None);
                }
                let sequence = self.masked_sequence(&group.object, stored, masks);
                replacements.insert(name, Some(sequence));
            }
        }
        members.retain_mut(|member| match replacements.get(&member.name) {
            None => true,
            Some(Some(sequence)) => {
                member.node = sequence.clone();
                true
            }
            // In our layout the masks' names are reserved, and this is a user's escaped name.
            Some(None) => self.is_ours(),
        });
        Ok(())
    }

    /// A member as the sequence of its rows, if it has masks beside it.
    pub(super) fn member_with_masks(
        &self,
        group: &Rc<Object>,
        stored: &str,
    ) -> Result<Option<Node>> {
        let masks = Masks::beside(group, stored)?;
        Ok(masks.map(|masks| self.masked_sequence(group, stored, masks)))
    }

    fn masked_sequence(&self, group: &Rc<Object>, stored: &str, masks: Masks) -> Node {
        let opener = self.in_dialect(Dialect::Ours);
        let group = group.clone();
        let stored = stored.to_owned();
        Node::reopened(move || {
            let object = OpenObject::member_of(&group, &stored)?;
            let mut links = masks.names.clone();
            if object.is_some() {
                links.push(stored.clone());
            }
            let columns = ColumnGroup::new(&opener, &group, &links);
            let column = columns.masked_column(&stored, masks.rows)?;
            let sequence = column.into_sequence(masks.rows, Some(group.budget()));
            match object {
                Some(object) => opener.as_object(&object, sequence),
                None => Ok(sequence),
            }
        })
    }

    /// A member of a group of columns as the sequence of its rows, if that differs from the lone
    /// value that the member would be.
    pub(super) fn member_of_columns(&self, group: &Object, stored: &str) -> Result<Option<Node>> {
        let Some(column) = OpenObject::member_of(group, stored)? else {
            return Ok(None);
        };
        let structure = self.structure(&column)?;
        let reads_the_same_alone = if column.is_group() {
            forms::is_sparse(structure.form)
        } else {
            let has_type = column.has(names::TYPE) || column.has(names::VERSION);
            !has_type && matches!(structure.form, Form::Plain | Form::Row)
        };
        if reads_the_same_alone || column.has(names::ROWS) {
            return Ok(None);
        }
        let Some(rows) = column.count_rows()? else {
            return Ok(None);
        };
        let sequence = self.sequence_of_rows(&column, structure, rows)?;
        let sequence = self.also_as_columns(&column, structure, sequence)?;
        self.as_object(&column, sequence).map(Some)
    }

    /// Lets a struct of sequences load from a table too, as it would if no marker were obeyed.
    pub(super) fn also_as_columns(
        &self,
        table: &OpenObject,
        structure: Structure,
        sequence: Node,
    ) -> Result<Node> {
        if !table.is_group() || structure.kind.is_some() || structure.form != Form::Plain {
            return Ok(sequence);
        }
        let members = self.inside(&table.object)?.members(table)?;
        let columns = Node::record(RecordKind::Group, members);
        Ok(sequence.marked(Mark::AsStruct(columns)))
    }

    /// The sequence of a column's rows, with the attributes and the origin of the column's object.
    fn as_object(&self, column: &OpenObject, sequence: Node) -> Result<Node> {
        let origin = Rc::new(self.origin(column, StoredAs::Columns));
        let sequence = self.with_dataset_attributes(column, sequence)?;
        Ok(sequence.marked(Mark::Origin(origin)))
    }
}
