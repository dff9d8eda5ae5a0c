//! A [`Value`] as a node, so that types load from it as from a file.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Value;
use crate::array::Tensor;
use crate::depth::Depth;
use crate::element::ElementType;
use crate::error::Result;
use crate::format::{Form, Nothing};
use crate::node::{Field, Mark, Node, RecordKind, SharedValues, Sparse, dangling};
use crate::options::Options;

pub(super) fn of(value: &Value) -> Result<Rc<Node>> {
    Converter::default().node(value, Options::new().depth())
}

#[derive(Default)]
struct Converter {
    loaded: Rc<SharedValues>,
    shared: HashMap<*const Value, Rc<Node>>,
}

fn array(form: Form, ty: ElementType, shape: &[usize], bytes: &[u8]) -> Rc<Node> {
    Node::array(form, shape, Node::numbers(ty, bytes.to_vec()), 0, None)
}

fn tensor(form: Form, tensor: &Tensor) -> Rc<Node> {
    array(form, tensor.element_type(), tensor.shape(), tensor.as_bytes())
}

impl Converter {
    fn node(&mut self, value: &Value, depth: Depth) -> Result<Rc<Node>> {
        crate::depth::with_stack(|| self.node_here(value, depth))
    }

    fn node_here(&mut self, value: &Value, depth: Depth) -> Result<Rc<Node>> {
        Ok(match value {
            Value::Sequence(items) => self.tuple(items.iter(), depth)?,
            Value::Struct(fields) => self.record(fields, depth)?,
            Value::Map(entries) => Rc::new(Node::Map(
                self.tuple(entries.iter().map(|entry| &entry.0), depth)?,
                self.tuple(entries.iter().map(|entry| &entry.1), depth)?,
            )),
            Value::Some(inner) => Rc::new(Node::Some(self.node(inner, depth.wrapper()?)?)),
            Value::Object { name, value } => self.marked(Mark::Type(vec![name.clone()]), value, depth)?,
            Value::Versioned { version, value } => self.marked(Mark::Version(*version), value, depth)?,
            Value::Attributed { value, attributes } => {
                self.record(attributes, depth).and_then(|record| self.marked(Mark::Attributes(record), value, depth))?
            }
            Value::Shared(inner) => {
                let address = Arc::as_ptr(inner);
                if !self.shared.contains_key(&address) {
                    let node =
                        self.marked(Mark::Shared((0, address.addr() as u64), self.loaded.clone()), inner, depth)?;
                    self.shared.insert(address, node);
                }
                self.shared[&address].clone()
            }
            _ => leaf(value),
        })
    }

    fn marked(&mut self, mark: Mark, value: &Value, depth: Depth) -> Result<Rc<Node>> {
        Ok(Node::marked(mark, self.node(value, depth.wrapper()?)?))
    }

    fn tuple<'a>(&mut self, items: impl Iterator<Item = &'a Value>, depth: Depth) -> Result<Rc<Node>> {
        Ok(Rc::new(Node::Tuple(items.map(|item| self.node(item, depth.container()?)).collect::<Result<_>>()?)))
    }

    fn record(&mut self, fields: &IndexMap<String, Value>, depth: Depth) -> Result<Rc<Node>> {
        let fields =
            fields.iter().map(|(name, value)| Ok(Field::new(name.as_str(), self.node(value, depth.container()?)?)));
        Ok(Node::record(RecordKind::Ours, fields.collect::<Result<Vec<_>>>()?))
    }
}

#[inline(never)]
fn leaf(value: &Value) -> Rc<Node> {
    match value {
        Value::Unit => Node::nothing(Nothing::Unit),
        Value::String(text) => Node::text(text),
        Value::Link(path) => dangling(path.clone()),
        Value::Bytes(bytes) => {
            Rc::new(Node::Bytes(Form::Bytes, array(Form::Plain, ElementType::U8, &[bytes.len()], bytes)))
        }
        Value::Tensor(values) => tensor(values.form, values),
        Value::Sparse { dim, indices, values } => {
            let indices = array(Form::Plain, ElementType::U64, &[indices.len()], bytemuck::cast_slice(indices));
            Sparse::node(
                super::save::sparse_shape(values).form,
                [Node::number(*dim), indices, tensor(Form::Plain, values)],
            )
        }
        _ => value
            .as_number()
            .map_or_else(|| Node::nothing(Nothing::None), |(ty, bytes)| Node::numbers(ty, bytes.to_vec())),
    }
}
