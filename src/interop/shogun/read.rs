//! A Shogun file as nodes, repaired where its writer's faults allow.

use std::rc::Rc;

use super::{
    CONTAINER_TYPE, ENTRY, FEATURES_PTR, GENERIC_NAME, INSTANCE_NAME, IS_CONTAINER, IS_NULL,
    LENGTHS, PRIMITIVE, RANK, STRUCTURE, STRUCTURES, VEC_INDEX, VERSION_PARAMETER, cell_name,
    lists_of, primitive_name, primitive_named,
};
use crate::base::element::{ElementType, count};
use crate::base::error::{IfReadable, Result, bail, error};
use crate::base::region::unravel;
use crate::base::size;
use crate::format::{Form, Nothing, text_attribute};
use crate::node::{
    Cursor, IndexOrder, Mark, Member, Node, Opener, Origin, RecordKind, SparseParts, TypeNames,
    present,
};
use crate::options::Options;
use crate::parse::{Cells, Dataset, Object, ObjectKind, Type};

const STRING_STRUCTURE: &str = STRUCTURES[0];
const SPARSE_STRUCTURE: &str = STRUCTURES[1];

/// Opens the parameters at one place in a Shogun file.
#[derive(Clone)]
struct ParameterReader {
    opener: Opener,
    unwritten_as_zeros: bool,
}

/// The entries of one sparse list, as two columns.
struct SparseList {
    len: usize,
    indices: Node,
    values: Node,
    primitive: Option<ElementType>,
}

/// The value of a whole file.
pub(crate) fn root(root: Object, options: &Options) -> Result<Cursor> {
    let reader = ParameterReader {
        opener: Opener::foreign(),
        unwritten_as_zeros: options.unwritten_as_zeros,
    };
    let root = Rc::new(root);
    let parameters = reader.parameters(&root)?;
    Ok(Cursor::lone(with_origin(parameters, root, None)))
}

impl ParameterReader {
    fn inside(&self, group: &Object) -> Result<Self> {
        Ok(Self {
            opener: self.opener.inside(group)?,
            unwritten_as_zeros: self.unwritten_as_zeros,
        })
    }

    /// An object's parameters. The one that is only bookkeeping becomes an attribute.
    fn parameters(&self, group: &Rc<Object>) -> Result<Node> {
        let reader = self.inside(group)?;
        let mut parameters = Vec::new();
        let mut version = Member::new(VERSION_PARAMETER, Node::nothing(Nothing::None));
        for name in group.link_names()? {
            // Such a group holds the lists of a sparse parameter.
            if name.starts_with('$') {
                continue;
            }
            let parameter = Member::new(name.as_str(), reader.lazy_parameter(group, &name));
            if name == VERSION_PARAMETER {
                version = parameter;
            } else {
                parameters.push(parameter);
            }
        }
        Ok(Node::record(RecordKind::Fields, parameters).with_attributes(vec![version]))
    }

    fn lazy_parameter(&self, parent: &Rc<Object>, name: &str) -> Node {
        let reader = self.clone();
        let parent = parent.clone();
        let name = name.to_owned();
        Node::reopened(move || reader.parameter(&parent, &name))
    }

    fn parameter(&self, parent: &Rc<Object>, name: &str) -> Result<Node> {
        let Some(object) = parent.follow(name)? else {
            bail!(Malformed, "the element `{name}` is missing");
        };
        let object = Rc::new(object);
        if object.kind() != ObjectKind::Dataset {
            let node = if object.has_attribute(IS_CONTAINER)? {
                self.container(&object)?
            } else {
                self.object(&object)?
            };
            return Ok(with_origin(node, object, None));
        }
        let dataset = Rc::new(Dataset::new(Object::clone(&object), None)?);
        let node = if has_member(&dataset, FEATURES_PTR) {
            self.sparse(parent, name, &dataset)?
        } else {
            self.array(&dataset)?
        };
        Ok(with_origin(node, object, Some(dataset)))
    }

    /// An instance of one of Shogun's classes, or a null pointer.
    fn object(&self, group: &Rc<Object>) -> Result<Node> {
        if group.has_attribute(IS_NULL)? {
            return Ok(Node::nothing(Nothing::None));
        }
        let Some(class) = text_attribute(group, INSTANCE_NAME)? else {
            bail!(Malformed, "an object has no `{INSTANCE_NAME}`");
        };
        let names = type_names(class, text_attribute(group, GENERIC_NAME)?);
        Ok(self.parameters(group)?.marked(Mark::Type(names)))
    }

    /// A vector or a matrix of objects, each of which is a group named after its position.
    fn container(&self, group: &Rc<Object>) -> Result<Node> {
        let mut shape = Vec::new();
        for axis in LENGTHS {
            if group.has_attribute(axis)? {
                let len = self.opener.attribute(group, axis)?.get::<usize>(0);
                shape.push(len.map_err(|error| error.malformed(axis))?);
            }
        }
        let stored = group.links()?.len();
        if shape.is_empty() || count(&shape) != Some(stored) {
            bail!(
                Malformed,
                "a container of shape {shape:?} has {stored} objects"
            );
        }

        let cells = {
            let reader = self.inside(group)?;
            let group = group.clone();
            let shape = shape.clone();
            Node::generated(move |index| {
                reader.parameter(&group, &cell_name(&unravel(&shape, index)))
            })
        };
        let mut attributes = Vec::new();
        if let Some(kind) = text_attribute(group, CONTAINER_TYPE)? {
            attributes.push(Member::new(CONTAINER_TYPE, Node::text(&kind)));
        }
        let array = Node::plain_array(&shape, cells, Some(group.budget()));
        Ok(array.with_attributes(attributes))
    }

    /// Plain values and strings.
    fn array(&self, dataset: &Rc<Dataset>) -> Result<Node> {
        let shape = logical_shape(dataset)?;
        let char_type = match dataset.datatype.ty() {
            Type::Sequence(item) => item.element(),
            _ => None,
        };
        if dataset.extent.len() > 0 && dataset.stored_bytes()? == 0 {
            match char_type {
                // An empty scalar string is left without storage too, and nothing is lost there.
                Some(_) if shape.is_empty() => {}
                Some(_) => {
                    self.allow_unwritten("strings (it drops them all when the last is empty)")?
                }
                None => self.allow_unwritten("numbers")?,
            }
        }

        let mut cells = self.opener.elements(dataset)?;
        if let [rows, columns] = shape[..] {
            cells = present::transposed(cells, 0, [columns, rows]);
        }
        let array = Node::plain_array(&shape, cells, Some(dataset.object.budget()));
        let Some(char_type) = char_type else {
            return Ok(array);
        };
        let mut attributes = structure_attributes(STRING_STRUCTURE, &shape);
        attributes.extend(primitive_attribute(char_type));
        Ok(array.with_attributes(attributes))
    }

    /// Sparse lists. They are found by name, because in a matrix the table's references to them
    /// are scrambled.
    fn sparse(&self, parent: &Rc<Object>, name: &str, table: &Rc<Dataset>) -> Result<Node> {
        let shape = logical_shape(table)?;
        let mut attributes = structure_attributes(SPARSE_STRUCTURE, &shape);
        if has_member(table, VEC_INDEX) {
            // These stay in the order of the table, which is the order to write them back in.
            let rows = self.opener.elements(table)?;
            let rows = Node::plain_array(&[table.extent.len()], rows, Some(parent.budget()));
            if let Some(column) = Cursor::lone(rows).find(VEC_INDEX)? {
                attributes.push(Member::new(VEC_INDEX, column.bare()?.column()));
            }
        }

        let cells = {
            let reader = self.clone();
            let lists = parent.follow(&lists_of(name))?;
            let dim = self.dimension(parent, name)?;
            let shape = shape.clone();
            Node::generated(move |index| {
                let list = reader.sparse_list(lists.as_ref(), &unravel(&shape, index))?;
                list.into_node(dim)
            })
        };
        let array = Node::plain_array(&shape, cells, Some(parent.budget()));
        Ok(array.with_attributes(attributes))
    }

    /// The dimension that Shogun's own classes keep beside a sparse parameter.
    fn dimension(&self, parent: &Rc<Object>, name: &str) -> Result<Option<usize>> {
        for candidate in [&format!("{name}.num_features"), "num_features"] {
            if parent.has_link(candidate)? {
                return self.opener.link(parent, candidate).get(0).ok_if_readable();
            }
        }
        Ok(None)
    }

    /// The list at `position`, from the group that holds the lists of one parameter.
    fn sparse_list(&self, lists: Option<&Object>, position: &[usize]) -> Result<SparseList> {
        let cell = match lists {
            Some(lists) => lists.follow(&cell_name(position))?,
            None => None,
        };
        let Some(cell) = cell else {
            self.allow_unwritten("sparse lists")?;
            let empty = Node::numbers(ElementType::I32, Vec::new());
            return Ok(SparseList {
                len: 0,
                indices: empty.clone(),
                values: empty,
                primitive: None,
            });
        };

        let dataset = Dataset::new(cell, None)?;
        let len = dataset.extent.len();
        let Cells::Record(members) = dataset.cells(0..len)? else {
            bail!(Malformed, "a sparse list is not a compound");
        };
        let has_entry_names = members.iter().map(|(name, _)| name).eq(ENTRY);
        let [(_, indices), (_, values)] = match <[_; 2]>::try_from(members) {
            Ok(members) if has_entry_names => members,
            _ => bail!(Malformed, "a sparse list has other members than {ENTRY:?}"),
        };
        let primitive = match values {
            Cells::Numbers(ty, _) => Some(ty),
            _ => None,
        };
        let object = Rc::new(dataset.object.clone());
        Ok(SparseList {
            len,
            indices: self.opener.cells(&object, indices),
            values: self.opener.cells(&object, values),
            primitive,
        })
    }

    /// Fails unless the user has agreed to get zeros for what Shogun never wrote.
    fn allow_unwritten(&self, what: &str) -> Result<()> {
        if self.unwritten_as_zeros {
            return Ok(());
        }
        // The file is as Shogun left it, and its other parameters load, so it is not damaged.
        let error = error!(
            Unsupported,
            "Shogun declared these {what} and never wrote them; \
             `Options::unwritten_as_zeros` loads them as zeros or empty"
        );
        Err(error.with_remedy("Options::unwritten_as_zeros"))
    }
}

impl SparseList {
    /// A sequence of entries, which can also be had as a sparse vector.
    fn into_node(self, dim: Option<usize>) -> Result<Node> {
        let mut highest_index = -1;
        for row in 0..self.len {
            highest_index = self.indices.get::<i64>(row)?.max(highest_index);
        }
        let dim = match dim {
            Some(dim) => dim,
            None => size::checked(highest_index.saturating_add(1) as u64)?,
        };

        let sequence = |column: Node| Node::plain_array(&[self.len], column, None);
        let parts = SparseParts {
            dim: Node::size(dim),
            indices: sequence(self.indices.clone()),
            values: sequence(self.values.clone()),
        };
        let vector = Node::sparse(Form::Sparse, parts, IndexOrder::AsStored);

        let [index_name, value_name] = ENTRY;
        let members = vec![
            Member::new(index_name, self.indices.clone()),
            Member::new(value_name, self.values.clone()),
        ];
        let entries = sequence(Node::record(RecordKind::Compound, members));

        // An empty list shows its primitive nowhere else.
        let mut attributes = Vec::new();
        if self.len == 0
            && let Some(primitive) = self.primitive
        {
            attributes.extend(primitive_attribute(primitive));
        }
        let entries = entries.marked(Mark::AsStruct(vector));
        Ok(entries.with_attributes(attributes))
    }
}

fn with_origin(node: Node, object: Rc<Object>, dataset: Option<Rc<Dataset>>) -> Node {
    node.marked(Mark::Origin(Rc::new(Origin::foreign(object, dataset))))
}

/// A generic class may be registered with Shogun's name for its parameter, with Rust's, or bare.
fn type_names(class: String, generic: Option<String>) -> TypeNames {
    let Some(generic) = generic else {
        return TypeNames::new(class, []);
    };
    let stored = format!("{class}<{generic}>");
    let mut others = Vec::new();
    if let Some(ty) = primitive_named(&generic) {
        others.push(format!("{class}<{ty}>"));
    }
    others.push(class);
    TypeNames::new(stored, others)
}

/// What the layout says about strings or sparse lists that their value may not show.
fn structure_attributes(structure: &str, shape: &[usize]) -> Vec<Member> {
    vec![
        Member::new(STRUCTURE, Node::text(structure)),
        Member::new(RANK, Node::number(shape.len() as u8)),
    ]
}

fn primitive_attribute(ty: ElementType) -> Option<Member> {
    Some(Member::new(PRIMITIVE, Node::text(&primitive_name(ty)?)))
}

/// Whether a dataset is of compounds that have this member.
fn has_member(dataset: &Dataset, member: &str) -> bool {
    match dataset.datatype.ty() {
        Type::Compound(fields) => fields.iter().any(|field| field.name.as_str() == member),
        _ => false,
    }
}

/// The logical shape of a dataset, whose axes Shogun stores in reverse.
fn logical_shape(dataset: &Dataset) -> Result<Vec<usize>> {
    let stored = &dataset.extent.shape;
    if dataset.extent.null {
        return Ok(vec![0]);
    }
    if stored.len() > 2 {
        bail!(Unsupported, "Shogun has no arrays of rank {}", stored.len());
    }
    Ok(stored.iter().rev().copied().collect())
}
