//! Another tool's references, as links to their targets.

use std::rc::Rc;

use super::cells::opaque;
use super::opener::Opener;
use crate::base::error::Result;
use crate::format::{Nothing, names};
use crate::node::graph::{LinkNode, Node, Wrapper};
use crate::parse::{Address, Object, Reference, ReferencedPart};

impl Opener {
    /// A classic reference to an object in the file of `near`.
    pub(super) fn reference(&self, near: &Rc<Object>, address: Address) -> Node {
        if address == 0 {
            return Node::nothing(Nothing::None);
        }
        let path = {
            let near = near.clone();
            Box::new(move || near.path_of(address))
        };
        let target = {
            let opener = self.clone();
            let near = near.clone();
            Node::reopened(move || opener.value(near.referenced(address)?))
        };
        Wrapper::Link(LinkNode { path, target }).into()
    }

    /// A reference as HDF5 1.12 has revised them. One to a region is its `stored` bytes, as a classic
    /// one is.
    pub(super) fn revised_reference(
        &self,
        near: &Rc<Object>,
        reference: &Reference,
        stored: &[u8],
    ) -> Result<Node> {
        let attribute = match &reference.part {
            ReferencedPart::Whole => None,
            ReferencedPart::Attribute(name) => Some(name.to_string()),
            ReferencedPart::Region(_) => return Ok(opaque(stored.len(), stored.to_vec())),
        };
        let mut prefix = String::new();
        let mut near = near.clone();
        if let Some(file) = &reference.file {
            prefix = format!("{file}:");
            near = Rc::new(near.other_file("a reference", file)?);
        }
        let address = reference.object;

        let path = {
            let near = near.clone();
            let attribute = attribute.clone();
            Box::new(move || {
                let path = near.path_of(address)?;
                Ok(path.map(|path| whole_path(&prefix, &path, attribute.as_deref())))
            })
        };
        let opener = self.clone();
        let target = Node::reopened(move || {
            let object = near.referenced(address)?;
            match &attribute {
                Some(name) => opener.attribute(&Rc::new(object), name),
                None => opener.value(object),
            }
        });
        Ok(Wrapper::Link(LinkNode { path, target }).into())
    }
}

fn whole_path(file_prefix: &str, object: &str, attribute: Option<&str>) -> String {
    let Some(attribute) = attribute else {
        return format!("{file_prefix}{object}");
    };
    let object = object.trim_end_matches('/');
    format!("{file_prefix}{object}/{}{attribute}", names::AS_ATTRIBUTE)
}
