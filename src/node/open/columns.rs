//! A group of columns. Every length, offset and tag is checked before it is used.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::object::OpenObject;
use super::opener::Opener;
use super::structure::of_kind;
use crate::base::error::{Result, bail};
use crate::base::size;
use crate::format::GroupKind;
use crate::format::names::{self, Beside};
use crate::node::distribution::{Distribution, TagColumn};
use crate::node::graph::{Body, ChoiceNode, Member, Node, RecordKind, Redirect};
use crate::parse::Object;

/// A group whose members are columns.
pub(super) struct ColumnGroup {
    opener: Opener,
    group: Rc<Object>,
    links: HashSet<String>,
}

/// The offsets of ragged rows.
struct Offsets {
    column: Node,
    item_count: usize,
}

impl Opener {
    /// A group as a column of `rows` rows.
    pub(super) fn column_group(
        &self,
        group: &OpenObject,
        kind: Option<GroupKind>,
        rows: usize,
    ) -> Result<Node> {
        let columns = ColumnGroup::new(self, &group.object, group.links()?);
        let stored_names = self.column_names(group, &columns)?;
        match kind {
            Some(GroupKind::List) => Ok(columns.lists(&columns.offsets(rows)?, names::ITEMS)),
            Some(GroupKind::Map) => {
                let offsets = columns.offsets(rows)?;
                let keys = columns.lists(&offsets, names::KEYS);
                let values = columns.lists(&offsets, names::VALUES);
                Ok(Node::map(keys, values))
            }
            Some(GroupKind::Mixed) => columns.mixed(stored_names.len(), rows),
            Some(GroupKind::Enum) => columns.enums(&stored_names, rows),
            _ => {
                let mut members = Vec::new();
                for stored in stored_names {
                    members.push(columns.member(stored, rows));
                }
                self.put_in_order(group, &mut members)?;
                match kind {
                    Some(kind) => of_kind(kind, &members),
                    None => Ok(Node::record(RecordKind::Fields, members)),
                }
            }
        }
    }

    /// The stored names of the user's columns in a group.
    fn column_names<'a>(
        &self,
        group: &'a OpenObject,
        columns: &ColumnGroup,
    ) -> Result<Vec<&'a str>> {
        let is_users = |name: &str| names::unescape(name).is_some();
        let mut stored_names = Vec::new();
        for name in &group.attributes {
            if !is_users(name) || columns.links.contains(name) {
                continue;
            }
            // Only a none or a unit is a column. Any other attribute is a note that someone added.
            if columns.constant(name)?.is_some() {
                stored_names.push(name.as_str());
            }
        }
        let links = group.links()?.iter().map(String::as_str);
        stored_names.extend(links.filter(|name| is_users(name)));
        Ok(stored_names)
    }
}

impl ColumnGroup {
    /// `links` are those of the group's links that the columns may use.
    pub(super) fn new(opener: &Opener, group: &Rc<Object>, links: &[String]) -> Rc<Self> {
        Rc::new(Self {
            opener: opener.clone(),
            group: group.clone(),
            links: links.iter().cloned().collect(),
        })
    }

    pub(super) fn open(&self, name: &str) -> Result<OpenObject> {
        if self.links.contains(name)
            && let Some(object) = self.group.follow(name)?
        {
            return OpenObject::new(object);
        }
        bail!(Malformed, "the member `{name}` is missing")
    }

    /// A column that the layout itself needs, such as offsets or a mask.
    fn layout_column(&self, name: &str, rows: usize) -> Result<Node> {
        self.open(name)
            .and_then(|object| self.opener.column(&object, rows))
            .map_err(|error| error.during(format_args!("in `{name}`")))
    }

    /// The column that an attribute stands for, if it is a none or a unit.
    fn constant(&self, name: &str) -> Result<Option<Node>> {
        let node = self.opener.attribute(&self.group, name)?;
        match node.as_body() {
            Some(Body::Nothing(_)) => Ok(Some(node)),
            _ => Ok(None),
        }
    }

    fn mask_name(&self, role: Beside, stored: &str) -> Option<String> {
        let name = role.of(stored);
        self.links.contains(&name).then_some(name)
    }

    /// A member with the masks beside it. Nothing is opened until a row is asked for.
    fn member(self: &Rc<Self>, stored: &str, rows: usize) -> Member {
        let name = names::unescape(stored).unwrap_or(stored.into());
        let mut member = Member::new(name, self.lazy_column(stored, rows));
        if let Some(mask) = self.mask_name(Beside::Has, stored) {
            let columns = self.clone();
            member.has = Some(Node::cached(move || columns.layout_column(&mask, rows)));
        }
        member
    }

    fn lazy_column(self: &Rc<Self>, stored: &str, rows: usize) -> Node {
        let columns = self.clone();
        let stored = stored.to_owned();
        Node::cached(move || columns.masked_column(&stored, rows))
    }

    /// A member's column, with none wherever a mask says that a row has no value.
    pub(super) fn masked_column(&self, stored: &str, rows: usize) -> Result<Node> {
        if !self.links.contains(stored) {
            if self.group.has_attribute(stored)?
                && let Some(constant) = self.constant(stored)?
            {
                return Ok(constant);
            }
            bail!(
                Malformed,
                "the column `{stored}` is missing, or is an attribute"
            );
        }
        let object = self.open(stored)?;
        let some = self.mask_name(Beside::Some, stored);
        let Some(mask) = some.or_else(|| self.mask_name(Beside::Has, stored)) else {
            return self.opener.column(&object, rows);
        };
        let mask = self.layout_column(&mask, rows)?;
        // A dataset as long as its mask has filler in the rows without a value.
        if object.first_axis() == Some(rows) {
            return Ok(self.opener.column(&object, rows)?.masked(mask, None));
        }
        let distribution =
            Distribution::new(TagColumn::Mask(mask.clone()), rows, self.group.budget())?;
        let values = self.opener.column(&object, distribution.part_lens[1])?;
        Ok(values.masked(mask, Some(distribution)))
    }

    fn offsets(&self, rows: usize) -> Result<Offsets> {
        let column = self.layout_column(names::OFFSETS, rows.saturating_add(1))?;
        let first = column.get::<i64>(0)?;
        let last = column.get::<i64>(rows)?;
        if first != 0 || last < 0 {
            bail!(
                Malformed,
                "the offsets run from {first} to {last}, and must start at 0 and not decrease"
            );
        }
        let item_count = size::checked(last as u64)?;
        Ok(Offsets { column, item_count })
    }

    /// The column each of whose rows is a range of the member `items`.
    fn lists(self: &Rc<Self>, offsets: &Offsets, items: &str) -> Node {
        Node::list(
            offsets.column.clone(),
            self.lazy_column(items, offsets.item_count),
            offsets.item_count,
            Some(self.group.budget()),
        )
    }

    /// A column whose tags give the number of the member that has each row.
    fn mixed(self: &Rc<Self>, part_count: usize, rows: usize) -> Result<Node> {
        let tags = TagColumn::Positions(self.layout_column(names::TAG, rows)?, part_count);
        let distribution = Distribution::new(tags, rows, self.group.budget())?;
        let mut parts = Vec::with_capacity(part_count);
        for (number, &part_len) in distribution.part_lens.iter().enumerate() {
            parts.push(self.lazy_column(&number.to_string(), part_len));
        }
        Ok(Redirect::Choice(ChoiceNode {
            distribution,
            parts,
        })
        .into())
    }

    /// A column whose tags name a variant. One with data has a member of that name.
    fn enums(self: &Rc<Self>, stored_names: &[&str], rows: usize) -> Result<Node> {
        self.group.budget().spend(rows, size_of::<u32>())?;
        let tags = TagColumn::of_variants(self.layout_column(names::TAG, rows)?);
        let distribution = Distribution::new(tags, rows, self.group.budget())?;
        let mut with_data = HashMap::new();
        for stored in stored_names {
            if let Some(variant) = names::unescape(stored) {
                with_data.insert(variant, *stored);
            }
        }

        let variants = distribution.variants().unwrap_or_default();
        let mut parts = Vec::with_capacity(variants.len());
        for ((variant, _), &part_len) in variants.iter().zip(&distribution.part_lens) {
            let variant = variant.as_str();
            parts.push(match with_data.get(variant) {
                Some(stored) => {
                    let data = Member::new(variant, self.lazy_column(stored, part_len));
                    Node::record(RecordKind::Fields, vec![data])
                }
                None => Node::text(variant),
            });
        }
        Ok(Redirect::Choice(ChoiceNode {
            distribution,
            parts,
        })
        .into())
    }
}
