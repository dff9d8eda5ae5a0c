//! Objects as nodes: by their markers in our files, and as they are in anyone else's.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::at::in_order;
use super::{At, Field, Link, Mark, Node, RecordKind, SharedValues};
use crate::error::{Error, Result, bail, error};
use crate::format::{Form, GroupKind, names, version};
use crate::h5::{self, Cells, Dataset, Kind, Object, Type};

/// How to read the objects at one place in a file.
#[derive(Clone, Default)]
pub(crate) struct Source {
    /// Whether markers count.
    pub ours: bool,
    /// Whether they never do, even in a value that says it is ours.
    pub(super) raw: bool,
    pub(super) shared: Rc<SharedValues>,
    /// The group and the name that the object was opened by.
    pub(super) opened_as: Option<Rc<(Rc<Object>, String)>>,
    pub(super) ancestors: Option<Rc<Ancestor>>,
    /// For each row of the enclosing tree, whether something points to it.
    pub(super) claimed: Option<Rc<RefCell<Vec<bool>>>>,
}

pub(super) struct Ancestor {
    identity: (u64, u64),
    depth: usize,
    parent: Option<Rc<Ancestor>>,
}

/// The object that a value was read from.
pub(crate) struct Origin {
    pub object: Rc<Object>,
    pub dataset: Option<Rc<Dataset>>,
    pub ours: bool,
    /// Whether it holds its elements as columns.
    pub columns: bool,
}

/// An object with the names of its attributes.
pub(super) struct Opened {
    pub object: Rc<Object>,
    pub dataset: Option<Rc<Dataset>>,
    pub attributes: Vec<String>,
}

/// An attribute that is one string, or `None` if it is missing or anything else.
pub(crate) fn text_attribute(object: &Object, name: &str) -> Result<Option<String>> {
    let Some((extent, Cells::Text(strings, padding))) =
        object.has_attribute(name)?.then(|| object.read_attribute(name)).transpose()?
    else {
        return Ok(None);
    };
    let at = At::new(Rc::new(Node::Text(strings, padding)), 0);
    Ok(if extent.len() == 1 { at.text().ok().flatten().map(String::from) } else { None })
}

impl Opened {
    pub(super) fn new(object: Object) -> Result<Self> {
        let dataset =
            (object.kind() == Kind::Dataset).then(|| Dataset::new(object.share()?, None).map(Rc::new)).transpose()?;
        Ok(Self { attributes: object.attributes()?, object: Rc::new(object), dataset })
    }

    pub(super) fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|name| name == attribute)
    }

    pub(super) fn text(&self, marker: &str) -> Result<Option<String>> {
        self.has(marker)
            .then(|| {
                text_attribute(&self.object, marker)?
                    .ok_or_else(|| error!(Malformed, "the attribute `{marker}` is not one string"))
            })
            .transpose()
    }

    pub(super) fn attribute(&self, name: &str) -> Result<Option<At>> {
        self.has(name).then(|| Source::default().attribute(&self.object, name).map(|node| At::new(node, 0))).transpose()
    }

    pub(super) fn number<T: crate::Element>(&self, marker: &str) -> Result<Option<T>> {
        let invalid = |error: Error| error.malformed(format_args!("the attribute `{marker}`"));
        self.attribute(marker)?.map(|at| at.number().map_err(invalid)).transpose()
    }

    fn named<T>(&self, marker: &str, lookup: fn(&str) -> Option<T>) -> Result<Option<T>> {
        self.text(marker)?
            .map(|name| {
                lookup(&name).ok_or_else(|| error!(Malformed, "the marker `{marker}` has the unknown value `{name}`"))
            })
            .transpose()
    }
}

/// Only wrappers nest without the deserializer counting them.
const MAX_GROUP_DEPTH: usize = 4096;

impl Source {
    pub(crate) fn new(ours: bool) -> Self {
        Self { ours, ..Self::default() }
    }

    /// Reads everything as plain HDF5, markers included.
    pub(crate) fn raw() -> Self {
        Self { raw: true, ..Self::default() }
    }

    /// The root group of a file of ours, where `filetype` is not a member.
    pub(crate) fn root(&self, root: Object) -> Result<Rc<Node>> {
        let mut opened = Opened::new(root)?;
        opened.attributes.retain(|name| !self.ours || name != names::FILETYPE);
        self.lone(opened)
    }

    pub(crate) fn value(&self, object: Object) -> Result<Rc<Node>> {
        self.lone(Opened::new(object)?)
    }

    /// The source for the members of a group.
    pub(crate) fn inside(&self, group: &Object) -> Result<Self> {
        let identity = group.identity()?;
        let depth = self.ancestors.as_ref().map_or(0, |parent| parent.depth + 1);
        if std::iter::successors(self.ancestors.as_ref(), |ancestor| ancestor.parent.as_ref())
            .any(|ancestor| ancestor.identity == identity)
        {
            bail!(Cycle, "this link or reference leads back to a group that contains it");
        }
        if depth > MAX_GROUP_DEPTH {
            bail!(Limit, "groups are nested more than {MAX_GROUP_DEPTH} deep");
        }
        Ok(Self {
            ancestors: Some(Rc::new(Ancestor { identity, depth, parent: self.ancestors.clone() })),
            opened_as: None,
            ..self.clone()
        })
    }

    fn lone(&self, opened: Opened) -> Result<Rc<Node>> {
        let inner_filetype = if self.raw { None } else { opened.text(names::INNER_FILETYPE).unwrap_or(None) };
        let ours = inner_filetype.map(|filetype| version::is_ours(&filetype)).transpose()?.unwrap_or(self.ours);
        let source = Self { ours, claimed: None, ..self.clone() };
        let rows = if ours { opened.number::<usize>(names::ROWS)? } else { None };
        let mut node = source.object(&opened, rows)?;
        if let Some(rows) = rows {
            // Packed vectors can also be had as the matrix that they are.
            let packed = matches!(*node, Node::Sparse(_))
                .then(|| source.compressed(&opened, Form::Sparse, None))
                .transpose()?
                .flatten();
            node = Node::lists(&[0, rows], node, Some(opened.object.access()));
            if let Some(matrix) = packed {
                node = Node::marked(Mark::Also(matrix), node);
            }
        }
        if opened.dataset.is_some() || opened.object.kind() == Kind::Datatype {
            let attributes: Vec<_> =
                opened.attributes.iter().filter_map(|name| source.attribute_field(&opened.object, name)).collect();
            if !attributes.is_empty() {
                node = Node::marked(Mark::Attributes(Node::record(RecordKind::Ours, attributes)), node);
            }
        }
        if ours && opened.has(names::SHARED) {
            node = Node::marked(Mark::Shared(opened.object.identity()?, self.shared.clone()), node);
        }
        let columns = rows.is_some() || ours && opened.text(names::KIND)?.as_deref() == Some(GroupKind::Tree.name());
        Ok(Node::marked(
            Mark::Origin(Rc::new(Origin { object: opened.object, dataset: opened.dataset, ours, columns })),
            node,
        ))
    }

    /// An object as a lone value, or as a column of `rows` rows.
    pub(super) fn object(&self, opened: &Opened, rows: Option<usize>) -> Result<Rc<Node>> {
        let form = if self.ours { opened.named(names::FORM, Form::named)?.unwrap_or(Form::Plain) } else { Form::Plain };
        let mut node = match &opened.dataset {
            Some(dataset) => self.dataset(opened, dataset, form, rows)?,
            None if opened.object.kind() == Kind::Datatype => Rc::new(Node::NamedType),
            None => self.inside(&opened.object)?.group(opened, form, rows)?,
        };
        if self.ours {
            let marks = [
                opened.number(names::VERSION)?.map(Mark::Version),
                opened.text(names::TYPE)?.map(|name| Mark::Type(vec![name])),
            ];
            node = marks.into_iter().flatten().fold(node, |node, mark| Node::marked(mark, node));
        }
        Ok(node)
    }

    fn dataset(&self, opened: &Opened, dataset: &Rc<Dataset>, form: Form, rows: Option<usize>) -> Result<Rc<Node>> {
        let (shape, access) = (&dataset.extent.shape[..], Some(opened.object.access()));
        let shape = match (rows, shape.split_first()) {
            (None, _) if dataset.extent.null => {
                return Ok(self.null(if let Type::Labels(_, labels) = dataset.datatype.ty() { labels } else { &[] }));
            }
            (None, _) => shape,
            (Some(rows), Some((&len, row_shape))) if rows == len => row_shape,
            (Some(rows), _) => bail!(Malformed, "a column of shape {shape:?} stands where {rows} rows are expected"),
        };
        let plain = |elements| Node::array(Form::Plain, shape, elements, 0, access);
        Ok(match form {
            Form::Sparse | Form::SprsVector => plain(self.sparse_references(opened, dataset, form)?),
            Form::Shared => plain(self.shared_references(dataset)?),
            Form::Tuple => plain(super::columns::tuples(self.elements(dataset)?)),
            Form::Row if rows.is_some() => self.row_numbers(dataset)?,
            Form::Bytes | Form::Text | Form::Link => self.formed(form, plain(self.elements(dataset)?))?,
            _ => Node::array(form, shape, self.elements(dataset)?, 0, access),
        })
    }

    fn group(&self, opened: &Opened, form: Form, rows: Option<usize>) -> Result<Rc<Node>> {
        if let Some(matrix) = self.compressed(opened, form, rows)? {
            return Ok(matrix);
        }
        let kind = if self.ours { opened.named(names::KIND, GroupKind::named)? } else { None };
        if kind == Some(GroupKind::Tree) {
            return self.tree(opened, rows.unwrap_or(1));
        }
        let node = match rows {
            Some(rows) => self.column_group(opened, kind, rows)?,
            None => self.shaped(kind, self.members(opened)?)?,
        };
        self.formed(form, node)
    }

    /// What a group of this kind makes of its members.
    pub(super) fn shaped(&self, kind: Option<GroupKind>, fields: Vec<Field>) -> Result<Rc<Node>> {
        let member = |name| required(&fields, name);
        Ok(match kind {
            None => Node::record(if self.ours { RecordKind::Ours } else { RecordKind::Group }, fields),
            Some(GroupKind::Value) => member(names::VALUE)?,
            Some(GroupKind::Some) => Rc::new(Node::Some(member(names::VALUE)?)),
            Some(GroupKind::Map) => Rc::new(Node::Map(member(names::KEYS)?, member(names::VALUES)?)),
            Some(GroupKind::Sequence) => {
                let numbered = fields.iter().filter(|field| !field.is_attribute || names::index(&field.name).is_some());
                let members = in_order(numbered.map(|field| (&*field.name, field.node.clone())));
                Rc::new(Node::Tuple(members.ok_or_else(|| {
                    error!(Malformed, "the members of a sequence are not numbered 0, 1, 2 and so on without a gap")
                })?))
            }
            Some(kind) => bail!(Malformed, "a group of kind `{}` stands outside any column", kind.name()),
        })
    }

    /// Applies the forms that are not those of a dense dataset.
    fn formed(&self, form: Form, node: Rc<Node>) -> Result<Rc<Node>> {
        let field = |name| {
            if let Node::Record(record) = &*node {
                required(&record.fields, name)
            } else {
                Err(error!(Malformed, "the form `{}` needs a group", form.name()))
            }
        };
        Ok(match form {
            Form::Plain => node,
            Form::Bytes | Form::Text => Rc::new(Node::Bytes(form, node)),
            Form::Attributed => Node::marked(Mark::Attributes(field(names::ATTRIBUTES)?), field(names::VALUE)?),
            Form::Link => Node::indirect(move |row| {
                let at = At::new(node.clone(), row).bare()?;
                Ok((dangling(at.text()?.ok_or_else(|| at.mismatch("a path"))?.into()), 0))
            }),
            _ => super::columns::arrays(form, node),
        })
    }

    /// The user's name for a member, unless the member is one of our markers.
    pub(super) fn name_of(&self, stored: &str) -> Option<Rc<str>> {
        if self.ours { names::unescape(stored).map(Rc::from) } else { Some(stored.into()) }
    }

    fn attribute_field(&self, object: &Rc<Object>, stored: &str) -> Option<Field> {
        let (source, object, name) = (self.clone(), object.clone(), stored.to_owned());
        Some(Field {
            is_attribute: true,
            ..Field::new(self.name_of(stored)?, Node::lazy(move || source.attribute(&object, &name)))
        })
    }

    /// The value behind a link of a group.
    pub(crate) fn link(&self, group: &Rc<Object>, name: &str) -> Rc<Node> {
        let (source, group, name) = (self.clone(), group.clone(), name.to_owned());
        Node::lazy(move || match group.follow(&name)? {
            Some(object) => {
                Self { opened_as: Some(Rc::new((group.clone(), name.clone()))), ..source.clone() }.value(object)
            }
            None => Ok(dangling(if let h5::Link::Soft(path) = group.link(&name)? { path } else { name.clone() })),
        })
    }

    /// The attributes and links of a group, as lone values.
    pub(super) fn members(&self, opened: &Opened) -> Result<Vec<Field>> {
        let mut fields: Vec<_> =
            opened.attributes.iter().filter_map(|name| self.attribute_field(&opened.object, name)).collect();
        let attributes: HashMap<_, _> =
            fields.iter().enumerate().map(|(position, field)| (field.name.clone(), position)).collect();
        for stored in opened.object.links()? {
            let Some(name) = self.name_of(&stored) else { continue };
            let node = self.link(&opened.object, &stored);
            match attributes.get(&name) {
                Some(&position) => {
                    fields[position].name = format!("{}{name}", names::AS_ATTRIBUTE).into();
                    fields.push(Field::new(name, Rc::new(Node::Ambiguous(node))));
                }
                None => fields.push(Field::new(name, node)),
            }
        }
        self.ordered(opened, fields)
    }

    /// Puts members in their written order. Those that the marker does not list go last.
    pub(super) fn ordered(&self, opened: &Opened, mut fields: Vec<Field>) -> Result<Vec<Field>> {
        if let Some(order) = if self.ours { opened.text(names::ORDER)? } else { None } {
            let positions: HashMap<_, _> =
                order.split(names::ORDER_SEPARATOR).filter_map(names::unescape).zip(0usize..).collect();
            fields.sort_by_key(|field| positions.get(&*field.name).copied().unwrap_or(usize::MAX));
        }
        let mut seen = HashSet::new();
        match fields.iter().find(|field| !seen.insert(&field.name)) {
            Some(twice) => bail!(Malformed, "two members stand for the name `{}`", twice.name),
            None => Ok(fields),
        }
    }
}

pub(super) fn required(fields: &[Field], name: &str) -> Result<Rc<Node>> {
    fields
        .iter()
        .find(|field| &*field.name == name)
        .map(|field| field.node.clone())
        .ok_or_else(|| error!(Malformed, "the member `{name}` is missing"))
}

/// A link that has a path and nothing at its end.
pub(crate) fn dangling(path: String) -> Rc<Node> {
    let shown = path.clone();
    let target = Node::lazy(move || Err(error!(NotFound, "the link to `{shown}` leads nowhere")));
    Rc::new(Node::Link(Link { path: Box::new(move || Ok(Some(path.clone()))), target }))
}
