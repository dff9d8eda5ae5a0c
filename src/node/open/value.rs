//! An object as a lone value or as a column, with the marks that its attributes give it.

use std::cell::Cell;
use std::rc::Rc;

use super::cells::null_dataset;
use super::dialect::Evidence;
use super::forms;
use super::object::OpenObject;
use super::opener::Opener;
use super::structure::{Multiplicity, Structure};
use crate::base::element::{ByteFloat, ElementType};
use crate::base::error::{Result, bail};
use crate::format::{Form, GroupKind, names};
use crate::node::conventions::{self, Attributes, Enclosing, matlab};
use crate::node::graph::{Body, Mark, Member, MemberPlace, Node, RecordKind, TypeNames};
use crate::node::numbers::Numbers;
use crate::node::origin::{Dialect, Origin, StoredAs};
use crate::node::shared::Sharing;
use crate::parse::{Dataset, Object, Target};

impl Opener {
    /// An object as a lone value.
    pub(crate) fn value(&self, object: Object) -> Result<Node> {
        let mut object = OpenObject::new(object)?;
        let evidence = self.evidence(&object)?;
        if evidence == Evidence::Filetype {
            object.attributes.retain(|name| name != names::FILETYPE);
        }
        let mut opener = self.given(evidence);
        // A row number never leads out of the lone value that it is part of.
        opener.claimed_rows = None;

        let origin = Rc::new(opener.origin(&object, StoredAs::Lone));
        let node = if opener.is_ours() && object.has(names::SHARED) {
            // Only the first holder opens the content. The others cost one object each.
            let sharing = Sharing::new(object.object.identity(), &self.shared);
            let origin = origin.clone();
            Node::cached(move || opener.content(&object, evidence, &origin))
                .marked(Mark::Shared(sharing))
        } else {
            opener.content(&object, evidence, &origin)?
        };
        Ok(node.marked(Mark::Origin(origin)))
    }

    /// The value behind a link of a group.
    pub(crate) fn link(&self, group: &Rc<Object>, name: &str) -> Node {
        let opener = self.through_link(group, name);
        let link = opener.link.clone().expect("it has just been set");
        Node::reopened(move || {
            if let Some(object) = link.group.follow(&link.name)? {
                return opener.value(object);
            }
            Ok(Node::dangling_link(match link.group.link(&link.name)? {
                Some(Target::Soft(path)) => path.to_string(),
                _ => link.name.clone(),
            }))
        })
    }

    pub(super) fn origin(&self, object: &OpenObject, arrangement: StoredAs) -> Origin {
        Origin {
            object: object.object.clone(),
            dataset: object.dataset.clone(),
            link: self.link.clone(),
            dialect: self.dialect,
            arrangement: Cell::new(arrangement),
        }
    }

    /// Everything of a lone value that lies inside its origin and its sharing.
    fn content(&self, object: &OpenObject, evidence: Evidence, origin: &Origin) -> Result<Node> {
        let structure = self.structure(object)?;
        let rows = self.own_rows(object, structure)?;
        let mut node = match rows {
            Some(rows) => self.sequence_of_rows(object, structure, rows)?,
            None => self.structured(object, structure, Multiplicity::Lone)?,
        };
        origin
            .arrangement
            .set(self.arrangement(object, structure, rows)?);

        if evidence == Evidence::Markers && rows.is_some() {
            node = self.also_as_columns(object, structure, node)?;
        }
        node = self.with_dataset_attributes(object, node)?;
        node = self.with_label(object, node)?;
        if self.dialect == Dialect::Foreign || evidence == Evidence::Markers {
            node = self.with_markers(object, node)?;
        }
        Ok(node)
    }

    pub(super) fn structure(&self, object: &OpenObject) -> Result<Structure> {
        let mut structure = Structure {
            form: Form::Plain,
            kind: None,
        };
        if self.is_ours() {
            structure.form = object.form()?;
            if object.is_group() {
                structure.kind = object.kind()?;
            }
        }
        Ok(structure)
    }

    fn arrangement(
        &self,
        object: &OpenObject,
        structure: Structure,
        rows: Option<usize>,
    ) -> Result<StoredAs> {
        Ok(match structure.kind {
            _ if rows.is_some() => StoredAs::Columns,
            Some(GroupKind::Tree) => StoredAs::Columns,
            None | Some(GroupKind::Sequence) if self.has_masks(object)? => StoredAs::MaskedMembers,
            None | Some(GroupKind::Sequence) => StoredAs::Lone,
            Some(_) => StoredAs::FixedMembers,
        })
    }

    /// A column as the lone sequence of its rows.
    pub(super) fn sequence_of_rows(
        &self,
        object: &OpenObject,
        structure: Structure,
        rows: usize,
    ) -> Result<Node> {
        let column = self.structured(object, structure, Multiplicity::Rows(rows))?;
        let is_packed = matches!(column.as_body(), Some(Body::Sparse(_)));
        let sequence = column.into_sequence(rows, Some(object.object.budget()));
        // Packed sparse vectors can also be had as the matrix that they are.
        if is_packed && let Some(matrix) = self.marked_matrix(object, Form::Sparse)? {
            let matrix = Node::from(Body::Compressed(Box::new(matrix)));
            return Ok(sequence.marked(Mark::AsStruct(matrix)));
        }
        Ok(sequence)
    }

    /// An object as a column of `rows` rows.
    pub(super) fn column(&self, object: &OpenObject, rows: usize) -> Result<Node> {
        let column = self.structured(object, self.structure(object)?, Multiplicity::Rows(rows))?;
        self.with_label(object, column)
    }

    fn with_label(&self, object: &OpenObject, node: Node) -> Result<Node> {
        if self.is_ours()
            && object.object.operation().reads_labels
            && let Some(label) = object.any_text(names::LABEL)?
        {
            return Ok(node.marked(Mark::Label(label)));
        }
        Ok(node)
    }

    /// An object by its structure, with its type and its version.
    fn structured(
        &self,
        object: &OpenObject,
        structure: Structure,
        multiplicity: Multiplicity,
    ) -> Result<Node> {
        let mut node = match &object.dataset {
            Some(dataset) => self.dataset(object, dataset, structure.form, multiplicity)?,
            None if object.is_group() => {
                let opener = self.inside(&object.object)?;
                opener.group(object, structure, multiplicity)?
            }
            None => Body::NamedType.into(),
        };
        if let Some(version) = self.version(object)? {
            node = node.marked(Mark::Version(version));
        }
        if let Some(name) = self.type_name(object)? {
            node = node.marked(Mark::Type(TypeNames::new(name, [])));
        }
        Ok(node)
    }

    fn dataset(
        &self,
        object: &OpenObject,
        dataset: &Rc<Dataset>,
        form: Form,
        multiplicity: Multiplicity,
    ) -> Result<Node> {
        let shape = &dataset.extent.shape[..];
        let row_shape = match (multiplicity, shape) {
            (Multiplicity::Lone, _) if dataset.extent.null => return Ok(null_dataset(dataset)),
            (Multiplicity::Lone, _) => shape,
            (Multiplicity::Rows(rows), [len, row_shape @ ..]) if rows == *len => row_shape,
            (Multiplicity::Rows(rows), _) => bail!(
                Malformed,
                "a column of shape {shape:?} stands where {rows} rows are expected"
            ),
        };
        let budget = Some(object.object.budget());
        let rows_of = |elements| Node::plain_array(row_shape, elements, budget);
        Ok(match form {
            Form::Sparse | Form::SprsVector => {
                rows_of(self.sparse_references(object, dataset, form)?)
            }
            Form::Shared => rows_of(self.shared_references(dataset)?),
            Form::Tuple => rows_of(self.elements(dataset)?.formed(form, forms::tuples)),
            Form::Row if multiplicity != Multiplicity::Lone => self.row_numbers(dataset)?,
            Form::Bytes | Form::Text | Form::Link => {
                forms::apply(form, rows_of(self.elements(dataset)?))?
            }
            _ => {
                let elements = self.declared_elements(object, dataset)?;
                Node::array(form, row_shape, elements, 0, budget)
            }
        })
    }

    /// The elements of a dataset, as 8-bit floats if they are bytes that are declared to be such.
    fn declared_elements(&self, object: &OpenObject, dataset: &Rc<Dataset>) -> Result<Node> {
        if self.dialect != Dialect::Raw
            && dataset.datatype.element() == Some(ElementType::U8)
            && let Some(name) = object.any_text(names::SAFETENSORS_DTYPE)?
            && let Some(float) = ByteFloat::named_in_safetensors(&name)
        {
            let numbers = Numbers::in_dataset(float.ty, dataset.clone(), self.author());
            return Ok(Body::Numbers(numbers).into());
        }
        self.elements(dataset)
    }

    /// Adds the attributes of anything but a group, whose attributes are among its members.
    pub(super) fn with_dataset_attributes(&self, object: &OpenObject, node: Node) -> Result<Node> {
        if object.is_group() {
            return self.unless_matlab_handle(object, node);
        }
        let attributes = self.attribute_members(object)?;
        let mut node = node;
        if self.applies_conventions {
            let enclosing = EnclosingObjects {
                object: &object.object,
                group: self.link.as_ref().map(|link| &*link.group),
            };
            node = conventions::interpreted(node, &attributes, &enclosing)?;
        }
        Ok(node.with_attributes(attributes))
    }

    fn unless_matlab_handle(&self, group: &OpenObject, node: Node) -> Result<Node> {
        if !self.applies_conventions || self.is_ours() || !group.has(matlab::OBJECT) {
            return Ok(node);
        }
        let attributes = self.attribute_members(group)?;
        Ok(match matlab::refusal_of_handle(Attributes(&attributes))? {
            Some(refusal) => node.marked(Mark::Meaning(refusal)),
            None => node,
        })
    }

    /// Keeps the attributes that were taken for markers within reach of those who name them.
    fn with_markers(&self, object: &OpenObject, node: Node) -> Result<Node> {
        let mut markers = Vec::new();
        for stored in &object.attributes {
            if self.attribute_name(object, stored)?.is_none() {
                markers.push(self.attribute_member(object, stored, stored.as_str().into()));
            }
        }
        if markers.is_empty() {
            return Ok(node);
        }
        Ok(node.marked(Mark::Markers(Node::record(RecordKind::Fields, markers))))
    }

    /// The attributes that are not markers, as lone values.
    pub(super) fn attribute_members(&self, object: &OpenObject) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for stored in &object.attributes {
            if let Some(name) = self.attribute_name(object, stored)? {
                members.push(self.attribute_member(object, stored, name));
            }
        }
        Ok(members)
    }

    fn attribute_member(&self, object: &OpenObject, stored: &str, name: Rc<str>) -> Member {
        let opener = self.clone();
        let object = object.object.clone();
        let stored = stored.to_owned();
        let node = Node::reopened(move || opener.attribute(&object, &stored));
        Member {
            place: MemberPlace::Attribute,
            ..Member::new(name, node)
        }
    }
}

struct EnclosingObjects<'a> {
    object: &'a Object,
    /// The target of a reference has none.
    group: Option<&'a Object>,
}

impl Enclosing for EnclosingObjects<'_> {
    fn group_has(&self, attribute: &str) -> Result<bool> {
        self.group
            .map_or(Ok(false), |group| group.has_attribute(attribute))
    }

    fn root_has(&self, attribute: &str) -> Result<bool> {
        self.object
            .uncounted()
            .file_root()?
            .has_attribute(attribute)
    }
}
