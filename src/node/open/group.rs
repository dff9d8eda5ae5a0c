//! A group as a value: its members, and what its kind makes of them.

use std::collections::{HashMap, HashSet};

use super::forms;
use super::object::OpenObject;
use super::opener::Opener;
use super::structure::{Multiplicity, Structure, of_kind};
use crate::base::error::{ErrorKind, Result, bail};
use crate::format::{Form, GroupKind, names};
use crate::node::graph::{Body, CompressedNode, Member, Node, RecordKind, Wrapper};
use crate::node::origin::Dialect;
use crate::node::sparse::{SparseGroup, is_by_rows};

impl Opener {
    /// A group, for which this is the opener of the members.
    pub(super) fn group(
        &self,
        group: &OpenObject,
        Structure { form, kind }: Structure,
        multiplicity: Multiplicity,
    ) -> Result<Node> {
        if let Some(matrix) = self.marked_matrix(group, form)? {
            return matrix_or_rows(matrix, multiplicity);
        }
        let node = match (kind, multiplicity) {
            (Some(GroupKind::Tree), Multiplicity::Lone) => return self.tree(group, 1),
            (Some(GroupKind::Tree), Multiplicity::Rows(roots)) => return self.tree(group, roots),
            (_, Multiplicity::Rows(rows)) => self.column_group(group, kind, rows)?,
            (Some(kind), Multiplicity::Lone) => of_kind(kind, &self.members(group)?)?,
            (None, Multiplicity::Lone) => self.lone_struct(group, form)?,
        };
        forms::apply(form, node)
    }

    fn lone_struct(&self, group: &OpenObject, form: Form) -> Result<Node> {
        let members = self.members(group)?;
        if form == Form::Plain
            && let Some(matrix) = self.anndata_matrix(group, &members)?
        {
            return Ok(Body::Compressed(Box::new(matrix)).into());
        }
        let kind = match self.dialect {
            Dialect::Ours => RecordKind::Group,
            Dialect::Foreign | Dialect::Raw => RecordKind::ForeignGroup,
        };
        Ok(Node::record(kind, members))
    }

    /// The group as a sparse matrix, if its `form` says that it is one.
    pub(super) fn marked_matrix(
        &self,
        group: &OpenObject,
        form: Form,
    ) -> Result<Option<CompressedNode>> {
        if !forms::is_sparse(form) {
            return Ok(None);
        }
        let encoding = group.any_text(names::ENCODING_TYPE)?;
        let Some(by_rows) = encoding.as_deref().and_then(is_by_rows) else {
            bail!(
                Malformed,
                "a sparse group has no valid `{}`",
                names::ENCODING_TYPE
            );
        };
        let mut dims = None;
        if group.object.has_link(names::DIM)? {
            dims = Some(self.link(&group.object, names::DIM));
        }
        let sparse = SparseGroup {
            form,
            by_rows,
            members: self.members(group)?,
            dims,
            budget: Some(group.object.budget().clone()),
        };
        sparse.into_matrix().map(Some)
    }

    /// The group as a sparse matrix, if anndata wrote it as one.
    fn anndata_matrix(
        &self,
        group: &OpenObject,
        members: &[Member],
    ) -> Result<Option<CompressedNode>> {
        // We give `$order` to every struct that has both attributes and links. Such a group is the
        // user's struct, whatever its fields are called.
        let is_saved_struct = self.is_ours() && group.has(names::ORDER);
        if is_saved_struct || self.dialect == Dialect::Raw {
            return Ok(None);
        }
        let encoding = group.any_text(names::ENCODING_TYPE)?;
        let Some(by_rows) = encoding.as_deref().and_then(is_by_rows) else {
            return Ok(None);
        };
        if group.links()?.is_empty() {
            return Ok(None);
        }
        let sparse = SparseGroup {
            form: Form::Plain,
            by_rows,
            members: members.to_vec(),
            dims: None,
            budget: Some(group.object.budget().clone()),
        };
        match sparse.into_matrix() {
            Ok(matrix) => Ok(Some(matrix)),
            // It is a sound group still. A type that asks for a matrix is told what is wrong.
            Err(error) if error.kind() == ErrorKind::Malformed => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The attributes and links of a group, as lone values.
    pub(super) fn members(&self, group: &OpenObject) -> Result<Vec<Member>> {
        let mut members = self.attribute_members(group)?;
        let mut attributes = HashMap::new();
        for (position, attribute) in members.iter().enumerate() {
            attributes.insert(attribute.name.clone(), position);
        }
        let attribute_count = members.len();
        members.extend(self.link_members(group)?);
        self.apply_masks(group, &mut members)?;

        for link in attribute_count..members.len() {
            if let Some(&attribute) = attributes.get(&members[link].name) {
                let name = &members[link].name;
                members[attribute].name = format!("{}{name}", names::AS_ATTRIBUTE).into();
                members[link].node = Wrapper::Ambiguous(members[link].node.clone()).into();
            }
        }
        self.put_in_order(group, &mut members)?;
        Ok(members)
    }

    fn link_members(&self, group: &OpenObject) -> Result<Vec<Member>> {
        let links = group.links()?;
        let mut members = Vec::with_capacity(links.len());
        for stored in links {
            if let Some(name) = self.link_name(group, stored)? {
                members.push(Member::new(name, self.link(&group.object, stored)));
            }
        }
        Ok(members)
    }

    /// Puts members in their written order. Those that `$order` does not list go last.
    pub(super) fn put_in_order(&self, group: &OpenObject, members: &mut [Member]) -> Result<()> {
        if self.is_ours()
            && let Some(order) = group.text_marker(names::ORDER)?
        {
            let listed = order.split(names::ORDER_SEPARATOR);
            let positions: HashMap<_, _> = listed.filter_map(names::unescape).zip(0..).collect();
            members.sort_by_key(|member| *positions.get(&*member.name).unwrap_or(&usize::MAX));
        }
        let mut seen = HashSet::new();
        for member in members.iter() {
            if !seen.insert(&member.name) {
                bail!(
                    Unsupported,
                    "two members stand for the name `{}`",
                    member.name
                );
            }
        }
        Ok(())
    }
}

fn matrix_or_rows(matrix: CompressedNode, multiplicity: Multiplicity) -> Result<Node> {
    match multiplicity {
        Multiplicity::Lone => Ok(Body::Compressed(Box::new(matrix)).into()),
        Multiplicity::Rows(rows) if matrix.by_rows && matrix.shape[0] == rows => Ok(matrix.lines),
        Multiplicity::Rows(rows) => bail!(
            Malformed,
            "a sparse matrix of shape {:?} stands where {rows} rows in CSR form are expected",
            matrix.shape
        ),
    }
}
