//! A [`Value`] as a node, so that types load from it as they would from its file.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::save::sparse_shape;
use super::{Value, to_value};
use crate::array::Tensor;
use crate::base::depth::{Depth, with_stack};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::size;
use crate::format::{Form, Nothing};
use crate::node::conventions::{self, Enclosing};
use crate::node::{
    Body, IndexOrder, Mark, Member, Node, RecordKind, SharedValues, Sharing, SparseParts, TypeNames,
};

/// HDF5 has no more axes, so sequences that nest deeper are not saved as one array either.
const MAX_AXES: usize = 32;

pub(super) fn convert(value: &Value, depth: Depth) -> Result<Node> {
    let mut converter = NodeConverter {
        root: value,
        loaded: Rc::default(),
        shared: HashMap::new(),
    };
    converter.node(value, depth)
}

struct NodeConverter<'r> {
    root: &'r Value,
    loaded: Rc<SharedValues>,
    /// The shared values that have been converted, by their address.
    shared: HashMap<*const Value, Node>,
}

/// Nested sequences whose lengths agree on every level, as a file would hold them in one dataset.
struct Rectangle<'a> {
    shape: Vec<usize>,
    elements: Vec<&'a Value>,
}

impl Enclosing for NodeConverter<'_> {
    /// Only arrays of references ask, and a `Value` does not hold their targets.
    fn group_has(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn root_has(&self, attribute: &str) -> Result<bool> {
        Ok(matches!(self.root, Value::Struct(members) if members.contains_key(attribute)))
    }
}

impl NodeConverter<'_> {
    fn node(&mut self, value: &Value, depth: Depth) -> Result<Node> {
        with_stack(|| self.node_on_this_stack(value, depth))
    }

    fn node_on_this_stack(&mut self, value: &Value, depth: Depth) -> Result<Node> {
        Ok(match value {
            Value::Sequence(items) => self.sequence(items, depth)?,
            Value::Struct(fields) => Node::record(RecordKind::Group, self.members(fields, depth)?),
            Value::Map(entries) => {
                let depth = depth.container()?;
                let keys = self.nodes(entries.iter().map(|(key, _)| key), depth)?;
                let values = self.nodes(entries.iter().map(|(_, value)| value), depth)?;
                Node::map(Node::tuple(keys), Node::tuple(values))
            }
            Value::Some(inner) => Body::Some(self.node(inner, depth.wrapper()?)?).into(),
            Value::Object { name, value } => {
                let mark = Mark::Type(TypeNames::new(name.clone(), []));
                self.node(value, depth.wrapper()?)?.marked(mark)
            }
            Value::Versioned { version, value } => {
                let mark = Mark::Version(*version);
                self.node(value, depth.wrapper()?)?.marked(mark)
            }
            Value::Attributed { value, attributes } => {
                let attributes = self.members(attributes, depth)?;
                let node = self.node(value, depth.sequence()?)?;
                let node = conventions::interpreted(node, &attributes, self)?;
                let record = Node::record(RecordKind::Fields, attributes);
                node.marked(Mark::Attributes(record))
            }
            Value::Shared(inner) => self.shared(inner, depth)?,
            Value::Labelled { value, .. } => self.node(value, depth)?,
            Value::Embedded(_) => convert(&to_value(value)?, depth)?,
            _ => leaf(value),
        })
    }

    fn nodes<'a>(
        &mut self,
        values: impl IntoIterator<Item = &'a Value>,
        depth: Depth,
    ) -> Result<Vec<Node>> {
        values
            .into_iter()
            .map(|value| self.node(value, depth))
            .collect()
    }

    fn members(&mut self, fields: &IndexMap<String, Value>, depth: Depth) -> Result<Vec<Member>> {
        let mut members = Vec::with_capacity(fields.len());
        for (name, value) in fields {
            let node = self.node(value, depth.container()?)?;
            members.push(Member::new(name.as_str(), node));
        }
        Ok(members)
    }

    fn sequence(&mut self, items: &[Value], mut depth: Depth) -> Result<Node> {
        let Some(Rectangle { shape, elements }) = Rectangle::of(items) else {
            return Ok(Node::tuple(self.nodes(items, depth.sequence()?)?));
        };
        for _axis in &shape {
            depth = depth.sequence()?;
        }
        let elements = self.nodes(elements, depth)?;
        let elements = Node::generated(move |row| Ok(elements[row].clone()));
        Ok(Node::plain_array(&shape, elements, None))
    }

    fn shared(&mut self, inner: &Arc<Value>, depth: Depth) -> Result<Node> {
        let address = Arc::as_ptr(inner);
        if let Some(node) = self.shared.get(&address) {
            return Ok(node.clone());
        }
        let sharing = Sharing::new((0, address.addr() as u64), &self.loaded);
        let node = self.node(inner, depth.wrapper()?)?;
        let node = node.marked(Mark::Shared(sharing));
        self.shared.insert(address, node.clone());
        Ok(node)
    }
}

impl<'a> Rectangle<'a> {
    /// `None` if the sequences are ragged or empty, or if tensors are among their elements.
    fn of(items: &'a [Value]) -> Option<Self> {
        let mut rectangle = Self {
            shape: vec![items.len()],
            elements: items.iter().collect(),
        };
        while let Value::Sequence(first) = rectangle.elements.first()? {
            if rectangle.shape.len() == MAX_AXES {
                return None;
            }
            rectangle = rectangle.with_axis(first.len())?;
        }
        let is_array = |value: &&Value| matches!(value, Value::Sequence(_) | Value::Tensor(_));
        if rectangle.elements.iter().any(is_array) {
            return None;
        }
        Some(rectangle)
    }

    /// The rectangle one level further in, if every element is a sequence of `len` items.
    fn with_axis(mut self, len: usize) -> Option<Self> {
        let mut elements = Vec::new();
        for element in self.elements {
            match element {
                Value::Sequence(items) if items.len() == len => elements.extend(items),
                _ => return None,
            }
        }
        self.shape.push(len);
        self.elements = elements;
        Some(self)
    }
}

#[inline(never)]
fn leaf(value: &Value) -> Node {
    match value {
        Value::Unit => Node::nothing(Nothing::Unit),
        Value::String(text) => Node::text(text),
        Value::Link(path) => Node::dangling_link(path.clone()),
        Value::Bytes(bytes) => Body::Bytes(Node::vector(ElementType::U8, bytes)).into(),
        Value::Tensor(tensor) => array(tensor.form, tensor),
        Value::Sparse {
            dim,
            indices,
            values,
        } => {
            let parts = SparseParts {
                dim: Node::size(*dim),
                indices: Node::vector(ElementType::U64, &size::to_bytes(indices)),
                values: array(Form::Plain, values),
            };
            Node::sparse(sparse_shape(values).form, parts, IndexOrder::AsStored)
        }
        _ => match value.as_number() {
            Some((ty, bytes)) => Node::numbers(ty, bytes.to_vec()),
            None => Node::nothing(Nothing::None),
        },
    }
}

fn array(form: Form, tensor: &Tensor) -> Node {
    let elements = Node::numbers(tensor.element_type(), tensor.as_bytes().to_vec());
    Node::array(form, tensor.shape(), elements, 0, None)
}
