//! A Shogun file as nodes, repaired where its writer's faults allow.

use std::rc::Rc;

use super::*;
use crate::error::{Result, bail, error};
use crate::format::{Form, Nothing};
use crate::h5::{Dataset, Kind, Object, Type};
use crate::node::{At, Field, Mark, Node, Origin, RecordKind, Source, Sparse, present, text_attribute};
use crate::options::Options;

#[derive(Clone)]
struct Reader {
    source: Source,
    unwritten_as_zeros: bool,
}

pub(crate) fn root(root: Object, options: &Options) -> Result<Rc<Node>> {
    let (reader, root) =
        (Reader { source: Source::new(false), unwritten_as_zeros: options.unwritten_as_zeros }, Rc::new(root));
    Ok(origin(&root, None, reader.parameters(&root)?))
}

fn origin(object: &Rc<Object>, dataset: Option<Rc<Dataset>>, node: Rc<Node>) -> Rc<Node> {
    Node::marked(Mark::Origin(Rc::new(Origin { object: object.clone(), dataset, ours: false, columns: false })), node)
}

fn with_attributes(attributes: Vec<Field>, node: Rc<Node>) -> Rc<Node> {
    if attributes.is_empty() {
        node
    } else {
        Node::marked(Mark::Attributes(Node::record(RecordKind::Ours, attributes)), node)
    }
}

/// What the layout says about strings or sparse lists that their value may not show.
fn structure(name: &str, primitive: Option<ElementType>, rank: usize) -> Vec<Field> {
    let primitive = primitive.and_then(primitive_name).map(|name| Field::new(PRIMITIVE, Node::text(&name)));
    [Field::new(STRUCTURE, Node::text(name)), Field::new(RANK, Node::number(rank as u8))]
        .into_iter()
        .chain(primitive)
        .collect()
}

/// The logical shape of a dataset, whose axes Shogun stores in reverse.
fn logical_shape(dataset: &Dataset) -> Result<Vec<usize>> {
    match dataset.extent.shape.len() {
        _ if dataset.extent.null => Ok(vec![0]),
        0..=2 => Ok(dataset.extent.shape.iter().rev().copied().collect()),
        rank => bail!(Malformed, "Shogun has no arrays of rank {rank}"),
    }
}

impl Reader {
    /// An object's parameters; what is bookkeeping becomes an attribute.
    fn parameters(&self, group: &Rc<Object>) -> Result<Rc<Node>> {
        let (reader, mut fields, mut hidden) =
            (Self { source: self.source.inside(group)?, ..*self }, Vec::new(), Vec::new());
        for name in group.links()?.into_iter().filter(|name| !name.starts_with('$')) {
            let list = if name == VERSION_PARAMETER { &mut hidden } else { &mut fields };
            let (reader, group) = (reader.clone(), group.clone());
            list.push(Field::new(name.clone(), Node::lazy(move || reader.parameter(&group, &name))));
        }
        if hidden.is_empty() {
            hidden.push(Field::new(VERSION_PARAMETER, Node::nothing(Nothing::None)));
        }
        Ok(with_attributes(hidden, Node::record(RecordKind::Ours, fields)))
    }

    fn parameter(&self, parent: &Rc<Object>, name: &str) -> Result<Rc<Node>> {
        let object = Rc::new(
            parent.follow_if_linked(name)?.ok_or_else(|| error!(Malformed, "the element `{name}` is missing"))?,
        );
        if object.kind() != Kind::Dataset {
            return Ok(origin(
                &object,
                None,
                if object.has_attribute(IS_CONTAINER)? { self.container(&object)? } else { self.object(&object)? },
            ));
        }
        let dataset = Rc::new(Dataset::new(object.share()?, None)?);
        let node = match dataset.datatype.ty() {
            Type::Compound(members) if members.iter().any(|member| member.0 == FEATURES_PTR) => {
                self.sparse(parent, name, &dataset)?
            }
            _ => self.array(&dataset)?,
        };
        Ok(origin(&object, Some(dataset), node))
    }

    fn object(&self, group: &Rc<Object>) -> Result<Rc<Node>> {
        if group.has_attribute(IS_NULL)? {
            return Ok(Node::nothing(Nothing::None));
        }
        let name = text_attribute(group, INSTANCE_NAME)?
            .ok_or_else(|| error!(Malformed, "an object has no `{INSTANCE_NAME}`"))?;
        let names = match text_attribute(group, GENERIC_NAME)? {
            Some(generic) => {
                let in_rust = primitive_named(&generic).map(|ty| format!("{name}<{ty}>"));
                [format!("{name}<{generic}>")].into_iter().chain(in_rust).chain([name]).collect()
            }
            None => vec![name],
        };
        Ok(Node::marked(Mark::Type(names), self.parameters(group)?))
    }

    fn container(&self, group: &Rc<Object>) -> Result<Rc<Node>> {
        let mut shape = Vec::new();
        for length in LENGTHS.into_iter().filter(|length| group.has_attribute(length).unwrap_or(true)) {
            shape.push(self.source.attribute(group, length)?.get::<usize>(0).map_err(|error| error.malformed(length))?);
        }
        if shape.is_empty() || crate::element::count(&shape) != Some(group.links()?.len()) {
            bail!(Malformed, "a container of shape {shape:?} has {} objects", group.links()?.len());
        }
        let (reader, parent, extent) =
            (Self { source: self.source.inside(group)?, ..*self }, group.clone(), shape.clone());
        let cells = Node::indirect(move |index| {
            Ok((reader.parameter(&parent, &cell_name(&crate::h5::unravel(&extent, index)))?, 0))
        });
        let kind = text_attribute(group, CONTAINER_TYPE)?.map(|kind| Field::new(CONTAINER_TYPE, Node::text(&kind)));
        Ok(with_attributes(
            kind.into_iter().collect(),
            Node::array(Form::Plain, &shape, cells, 0, Some(group.access())),
        ))
    }

    fn never_written(&self, what: &str) -> Result<()> {
        if !self.unwritten_as_zeros {
            bail!(
                Malformed,
                "Shogun declared these {what} and never wrote them; `Options::unwritten_as_zeros` loads them as zeros or empty"
            );
        }
        Ok(())
    }

    /// Plain values and strings.
    fn array(&self, dataset: &Rc<Dataset>) -> Result<Rc<Node>> {
        let (shape, primitive) = (
            logical_shape(dataset)?,
            if let Type::Sequence(item) = dataset.datatype.ty() { item.element() } else { None },
        );
        // An empty scalar string is left without storage too, and nothing is lost there.
        if dataset.extent.len() > 0 && dataset.stored_bytes() == 0 && !(primitive.is_some() && shape.is_empty()) {
            self.never_written(if primitive.is_some() {
                "strings (it drops them all when the last is empty)"
            } else {
                "numbers"
            })?;
        }
        let mut cells = self.source.elements(dataset)?;
        if let [rows, columns] = shape[..] {
            cells = present::transposed(cells, 0, [columns, rows]);
        }
        let node = Node::array(Form::Plain, &shape, cells, 0, Some(dataset.object.access()));
        Ok(if primitive.is_some() {
            with_attributes(structure(STRUCTURES[0], primitive, shape.len()), node)
        } else {
            node
        })
    }

    /// The cells are found by name: in a matrix, the table's references are scrambled.
    fn sparse(&self, parent: &Rc<Object>, name: &str, table: &Rc<Dataset>) -> Result<Rc<Node>> {
        let (shape, lists) = (logical_shape(table)?, parent.follow_if_linked(&lists_of(name))?.map(Rc::new));
        let mut attributes = structure(STRUCTURES[1], None, shape.len());
        let first = (table.extent.len() > 0).then(|| At::new(self.source.elements(table)?, 0).bare()).transpose()?;
        if first.map(|first| first.member(VEC_INDEX)).transpose()?.flatten().is_some() {
            // In the order of the table, which is the order to write it back in.
            let column = At::new(
                Node::array(Form::Plain, &[table.extent.len()], self.source.elements(table)?, 0, Some(parent.access())),
                0,
            )
            .member(VEC_INDEX)?;
            attributes.extend(column.map(|column| Field::new(VEC_INDEX, column.node)));
        }
        let (reader, extent, dim) = (self.clone(), shape.clone(), self.dimension(parent, name)?);
        let cells = Node::indirect(move |index| {
            let cell = lists
                .as_ref()
                .map(|lists| lists.follow_if_linked(&cell_name(&crate::h5::unravel(&extent, index))))
                .transpose()?
                .flatten();
            Ok((reader.entries(cell, dim)?, 0))
        });
        Ok(with_attributes(attributes, Node::array(Form::Plain, &shape, cells, 0, Some(parent.access()))))
    }

    /// The dimension that Shogun's own classes keep beside a sparse parameter.
    fn dimension(&self, parent: &Rc<Object>, name: &str) -> Result<Option<usize>> {
        let names = [format!("{name}.num_features"), "num_features".into()];
        let found = names.iter().find(|name| parent.has_link(name).unwrap_or(false));
        Ok(found.and_then(|name| self.source.link(parent, name).get(0).ok()))
    }

    /// One sparse list: a sequence of entries, which can also be had as a sparse vector.
    fn entries(&self, cell: Option<Object>, dim: Option<usize>) -> Result<Rc<Node>> {
        let (len, columns, primitive) = match cell.map(|cell| Dataset::new(cell, None)).transpose()? {
            Some(dataset) => {
                let (len, object) = (dataset.extent.len(), Rc::new(dataset.object.share()?));
                let crate::h5::Cells::Record(members) = dataset.cells(0..len)? else {
                    bail!(Malformed, "a sparse list is not a compound")
                };
                if !members.iter().map(|member| &member.0).eq(ENTRY) {
                    bail!(Malformed, "a sparse list has other members than {ENTRY:?}");
                }
                let primitive = if let crate::h5::Cells::Numbers(ty, _) = members[1].1 { Some(ty) } else { None };
                (len, members.into_iter().map(|member| self.source.cells(&object, member.1)).collect(), primitive)
            }
            None => self
                .never_written("sparse lists")
                .map(|()| (0, vec![Node::numbers(ElementType::I32, Vec::new()); 2], None))?,
        };
        let sequence = |cells| Node::array(Form::Plain, &[len], cells, 0, None);
        let entries = sequence(Node::record(
            RecordKind::Compound,
            ENTRY.into_iter().zip(&columns).map(|(name, column)| Field::new(name, column.clone())),
        ));
        let highest = (0..len)
            .map(|row| columns[0].get::<i64>(row))
            .try_fold(-1, |highest, index| index.map(|index| index.max(highest)))?;
        let dim = Node::number(dim.unwrap_or(highest.saturating_add(1) as usize));
        let node = Node::marked(
            Mark::Also(Sparse::node(Form::Sparse, [dim, sequence(columns[0].clone()), sequence(columns[1].clone())])),
            entries,
        );
        // An empty list shows its primitive nowhere else.
        Ok(with_attributes(
            primitive
                .filter(|_| len == 0)
                .and_then(primitive_name)
                .map(|name| Field::new(PRIMITIVE, Node::text(&name)))
                .into_iter()
                .collect(),
            node,
        ))
    }
}
