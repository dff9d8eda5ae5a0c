//! Datasets and attributes of any HDF5 type as nodes.

use std::cell::RefCell;
use std::rc::Rc;

use super::paging::Paging;
use super::{Field, Link, Masked, Node, Numbers, RecordKind, Source};
use crate::element::ElementType;
use crate::error::{Result, bail};
use crate::format::names::{self, Beside};
use crate::format::{Form, Nothing};
use crate::h5::{Address, Cells, Dataset, Object, Type};

impl Source {
    pub(crate) fn attribute(&self, object: &Rc<Object>, name: &str) -> Result<Rc<Node>> {
        let (extent, cells) = object.read_attribute(name)?;
        if extent.null {
            return Ok(self.null(if let Cells::Labels(_, _, labels) = &cells { labels } else { &[] }));
        }
        Ok(Node::array(Form::Plain, &extent.shape, self.cells(object, cells), 0, Some(object.access())))
    }

    /// What a null dataspace means, given the members of its enum type.
    pub(super) fn null(&self, labels: &[(String, crate::element::Number)]) -> Rc<Node> {
        let nothing = if let [(name, _)] = labels { Nothing::named(name) } else { None };
        Rc::new(nothing.map_or(Node::Null, Node::Nothing))
    }

    /// The elements of a dataset in row-major order, read as they are needed.
    pub(crate) fn elements(&self, dataset: &Rc<Dataset>) -> Result<Rc<Node>> {
        if let Some(ty) = dataset.datatype.element() {
            return Ok(Rc::new(Node::Numbers(Numbers::in_dataset(ty, dataset.clone(), self.ours))));
        }
        let (source, object) = (self.clone(), Rc::new(dataset.object.share()?));
        Ok(paged(dataset, move |_, cells| source.cells(&object, cells)))
    }

    /// `object` is any object of the file that references among the cells point into.
    pub(crate) fn cells(&self, object: &Rc<Object>, cells: Cells) -> Rc<Node> {
        let (access, numbers) = (Some(object.access()), |ty, bytes| Numbers::in_memory(ty, bytes, self.ours));
        match cells {
            Cells::Numbers(ty, bytes) => Rc::new(Node::Numbers(numbers(ty, bytes))),
            Cells::Labels(ty, bytes, labels) => Rc::new(Node::Labels(numbers(ty, bytes), labels)),
            Cells::Text(strings, padding) => Rc::new(Node::Text(strings, padding)),
            Cells::Record(members) => {
                self.compound(members.into_iter().map(|(name, cells)| (name, self.cells(object, cells))).collect())
            }
            Cells::Arrays(shape, items) => Node::array(Form::Plain, &shape, self.cells(object, *items), 0, access),
            Cells::Sequences(offsets, items) => Node::lists(&offsets, self.cells(object, *items), access),
            Cells::Opaque(size, bytes) => Rc::new(Node::Bytes(
                Form::Bytes,
                Node::array(Form::Plain, &[size], Node::numbers(ElementType::U8, bytes), 0, None),
            )),
            Cells::References(addresses) => {
                let (source, object) = (self.clone(), object.clone());
                Node::indirect(move |row| Ok((source.reference(&object, addresses[row]), 0)))
            }
        }
    }

    fn compound(&self, members: Vec<(String, Rc<Node>)>) -> Rc<Node> {
        if !self.ours {
            return Node::record(RecordKind::Compound, members.into_iter().map(|(name, node)| Field::new(name, node)));
        }
        let mask = |beside: Beside, name: &str| {
            members.iter().find(|member| member.0 == beside.of(name)).map(|member| member.1.clone())
        };
        let field = |(name, inner): &(String, Rc<Node>)| {
            let node =
                mask(Beside::Some, name).map_or_else(|| inner.clone(), |mask| Masked::node(mask, None, inner.clone()));
            Some(Field { has: mask(Beside::Has, name), ..Field::new(names::unescape(name)?, node) })
        };
        Node::record(RecordKind::Compound, members.iter().filter_map(field))
    }

    fn reference(&self, object: &Rc<Object>, address: Address) -> Rc<Node> {
        if address == 0 {
            return Node::nothing(Nothing::None);
        }
        let (source, near, also_near) = (self.clone(), object.clone(), object.clone());
        Rc::new(Node::Link(Link {
            path: Box::new(move || near.path_of(address)),
            target: Node::lazy(move || source.value(also_near.referenced(address)?)),
        }))
    }

    /// A column of the objects that a dataset of references points to, each made a node by `open`.
    pub(super) fn references(
        &self,
        dataset: &Rc<Dataset>,
        open: impl Fn(usize, Address) -> Result<Rc<Node>> + 'static,
    ) -> Result<Rc<Node>> {
        if !matches!(dataset.datatype.ty(), Type::Reference) {
            bail!(Malformed, "expected object references, found {}", dataset.datatype);
        }
        let open = Rc::new(open);
        Ok(paged(dataset, move |first, cells| {
            let (Cells::References(addresses), open) = (cells, open.clone()) else {
                unreachable!("the type was checked")
            };
            Node::indirect(move |row| Ok((open(first + row, addresses[row])?, 0)))
        }))
    }
}

/// A column that reads a page of the dataset at a time, and has `build` make a node of it and of its first row.
fn paged(dataset: &Rc<Dataset>, build: impl Fn(usize, Cells) -> Rc<Node> + 'static) -> Rc<Node> {
    let (dataset, page) = (dataset.clone(), RefCell::new((Paging::default(), Rc::new(Node::Null))));
    Node::indirect(move |row| {
        let (paging, node) = &mut *page.borrow_mut();
        if !paging.held.contains(&row) {
            if row >= dataset.extent.len() {
                bail!(Malformed, "{} elements are needed, and {} are stored", row + 1, dataset.extent.len());
            }
            let next = paging.next(&dataset, row..row + 1);
            *node = build(next.start, dataset.cells(next.clone())?);
            paging.held = next;
        }
        Ok((node.clone(), row - paging.held.start))
    })
}

impl Masked {
    pub(super) fn node(mask: Rc<Node>, positions: Option<Vec<usize>>, inner: Rc<Node>) -> Rc<Node> {
        Rc::new(Node::Masked(Self { mask, positions, inner, none: Node::nothing(Nothing::None) }))
    }
}
