//! The elements of datasets and attributes, of any HDF5 type, as nodes.

use std::collections::HashMap;
use std::rc::Rc;

use super::opener::Opener;
use super::reserved::{is_flag_type, is_reserved, owner};
use crate::base::element::{ElementType, Number};
use crate::base::error::{Result, bail};
use crate::format::Nothing;
use crate::format::names::Beside;
use crate::node::graph::{Body, Member, Node, NullType, RecordKind};
use crate::node::numbers::Numbers;
use crate::node::origin::Dialect;
use crate::node::text::{LabelColumn, TextColumn};
use crate::parse::{Cells, Dataset, Object, Type};

impl Opener {
    /// An attribute as a lone value.
    pub(crate) fn attribute(&self, object: &Rc<Object>, name: &str) -> Result<Node> {
        let (extent, cells) = object.read_attribute(name)?;
        if extent.null {
            return Ok(match &cells {
                Cells::Labels(_, _, labels) => null_enum(labels),
                Cells::Text(..) => Body::Null(NullType::Text).into(),
                _ => Body::Null(NullType::Other).into(),
            });
        }
        let elements = self.cells(object, cells);
        let budget = Some(object.budget());
        Ok(Node::plain_array(&extent.shape, elements, budget))
    }

    /// The elements of a dataset in row-major order, read as they are needed.
    pub(crate) fn elements(&self, dataset: &Rc<Dataset>) -> Result<Node> {
        if let Some(ty) = dataset.datatype.element() {
            let numbers = Numbers::in_dataset(ty, dataset.clone(), self.author());
            return Ok(Body::Numbers(numbers).into());
        }
        if let Type::Labels(base, members) = dataset.datatype.ty()
            && let Some(ty) = base.element()
        {
            let labels = LabelColumn {
                numbers: Numbers::in_dataset(ty, dataset.clone(), self.author()),
                members: members.clone(),
            };
            return Ok(Body::Labels(labels).into());
        }
        let opener = self.clone();
        let object = Rc::new(dataset.object.clone());
        Ok(Node::paged(dataset, move |_, cells| {
            opener.cells(&object, cells)
        }))
    }

    /// Elements in memory as a column. References among them point into the file of `near`.
    pub(crate) fn cells(&self, near: &Rc<Object>, cells: Cells) -> Node {
        let budget = Some(near.budget());
        match cells {
            Cells::Numbers(ty, bytes) => {
                Body::Numbers(Numbers::in_memory(ty, bytes, self.author())).into()
            }
            Cells::Labels(ty, bytes, members) => {
                let numbers = Numbers::in_memory(ty, bytes, self.author());
                Body::Labels(LabelColumn { numbers, members }).into()
            }
            Cells::Text(strings, padding) => Body::Text(TextColumn::new(strings, padding)).into(),
            Cells::Record(members) => {
                let mut stored = Vec::with_capacity(members.len());
                for (name, cells) in members {
                    stored.push(Member::new(name, self.cells(near, cells)));
                }
                Node::record(RecordKind::Compound, self.compound_members(stored))
            }
            Cells::Arrays(shape, items) => {
                Node::plain_array(&shape, self.cells(near, *items), budget)
            }
            Cells::Sequences(offsets, items) => {
                Node::list_at(&offsets, self.cells(near, *items), budget)
            }
            Cells::Opaque(size, bytes) => opaque(size, bytes),
            // A copy has lost the paths of their targets, and some of the references themselves.
            Cells::References(_) | Cells::RevisedReferences(..) if near.file().is_excerpt() => {
                Node::generated(|_| {
                    bail!(
                        Unsupported,
                        "another tool's references cannot be read from a split file, \
                         nor inside an iteration over a file that is open for writing"
                    )
                })
            }
            Cells::References(addresses) => {
                let opener = self.clone();
                let near = near.clone();
                Node::generated(move |row| Ok(opener.reference(&near, addresses[row])))
            }
            Cells::RevisedReferences(references, stored) => {
                let opener = self.clone();
                let near = near.clone();
                Node::generated(move |row| match &references[row] {
                    Some(reference) => opener.revised_reference(&near, reference, stored.get(row)),
                    None => Ok(Node::nothing(Nothing::None)),
                })
            }
        }
    }

    /// The members of a compound under their user's names, with their masks applied.
    fn compound_members(&self, stored: Vec<Member>) -> Vec<Member> {
        if self.dialect == Dialect::Raw || !stored.iter().any(|member| is_reserved(&member.name)) {
            return stored;
        }
        let columns: HashMap<&str, &Node> = stored
            .iter()
            .map(|member| (&*member.name, &member.node))
            .collect();
        let mask = |role: Beside, name: &str| {
            let column = columns.get(&*role.of(name))?;
            let can_be_mask = self.is_ours() || holds_flags(column);
            can_be_mask.then(|| Node::clone(column))
        };
        let is_mask = |name: &str| {
            [Beside::Some, Beside::Has].into_iter().any(|role| {
                owner(role, name)
                    .is_some_and(|owner| columns.contains_key(owner) && mask(role, owner).is_some())
            })
        };

        let mut members = Vec::new();
        for member in &stored {
            if is_mask(&member.name) {
                continue;
            }
            let Some(name) = self.user_name(&member.name, |name| columns.contains_key(name)) else {
                continue;
            };
            let mut node = member.node.clone();
            if let Some(mask) = mask(Beside::Some, &member.name) {
                node = node.masked(mask, None);
            }
            members.push(Member {
                has: mask(Beside::Has, &member.name),
                ..Member::new(name, node)
            });
        }
        members
    }
}

/// A column of elements that mean nothing to us, each of `size` bytes.
pub(super) fn opaque(size: usize, bytes: Vec<u8>) -> Node {
    let bytes = Node::numbers(ElementType::U8, bytes);
    Body::Bytes(Node::plain_array(&[size], bytes, None)).into()
}

fn holds_flags(column: &Node) -> bool {
    column
        .as_numbers()
        .is_some_and(|numbers| is_flag_type(numbers.ty))
}

/// A dataset that has a null dataspace.
pub(super) fn null_dataset(dataset: &Dataset) -> Node {
    match dataset.datatype.ty() {
        Type::Labels(_, labels) => null_enum(labels),
        Type::Text | Type::FixedText(_) => Body::Null(NullType::Text).into(),
        _ => Body::Null(NullType::Other).into(),
    }
}

/// A null dataspace is our none or unit if its type is an enum of just that name.
fn null_enum(labels: &[(String, Number)]) -> Node {
    if let [(name, _)] = labels
        && let Some(nothing) = Nothing::named(name)
    {
        return Node::nothing(nothing);
    }
    Body::Null(NullType::Other).into()
}
