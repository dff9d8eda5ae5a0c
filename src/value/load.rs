//! From a node to a [`Value`], keeping what serde's data model has no place for.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Value;
use crate::array::{Tensor, check_indices};
use crate::depth::Depth;
use crate::error::Result;
use crate::format::{Form, Nothing, names};
use crate::h5::Padding;
use crate::node::{At, Dense, Items, Mark, Node, Numbers, present};

pub(super) fn value(at: At, depth: Depth) -> Result<Value> {
    crate::depth::with_stack(|| value_here(at, depth))
}

fn value_here(at: At, depth: Depth) -> Result<Value> {
    let at = at.resolve()?;
    match &*at.node {
        Node::Marked(mark, inner) => marked(mark, &at, at.beside(inner), depth),
        Node::Record(_) => fields(at, depth).map(Value::Struct),
        Node::Some(inner) => value(at.beside(inner), depth.wrapper()?).map(Value::some),
        Node::Map(..) => entries(&at, depth.container()?),
        Node::Array(_) | Node::List(_) | Node::Tuple(_) | Node::Shape(_) => sequence(&at, depth),
        Node::Compressed(_) => value(present::as_saved(&at)?.expect("a matrix has a struct"), depth),
        Node::Ambiguous(link) => value(at.beside(link), depth),
        Node::Link(link) => match (link.path)()? {
            Some(path) => Ok(Value::Link(path)),
            None => value(At::new(link.target.clone(), 0), depth.wrapper()?),
        },
        _ => leaf(&at),
    }
}

#[inline(never)]
fn leaf(at: &At) -> Result<Value> {
    Ok(match &*at.node {
        Node::Nothing(Nothing::None) | Node::Null => Value::None,
        Node::Numbers(numbers) => number(numbers, at.row)?,
        Node::Labels(numbers, _) if at.text_bytes()?.is_none() => number(numbers, at.row)?,
        Node::Sparse(sparse) => {
            let [dim, indices, values] = sparse.parts.each_ref().map(|part| at.beside(part));
            let indices = numbers(indices)?.into_vec().map_err(|error| error.malformed("an index"))?;
            let (dim, mut values) = (dim.number()?, numbers(values)?);
            let (indices, order) = sorted(indices);
            if let Some(order) = order.filter(|order| order.len() == values.len()) {
                let size = values.element_type().size();
                let bytes: Vec<_> =
                    order.iter().flat_map(|position| &values.as_bytes()[position * size..][..size]).copied().collect();
                values = Tensor::from_bytes(values.element_type(), [order.len()], &bytes)?;
            }
            check_indices(dim, &indices, values.len()).map_err(|error| error.malformed("a sparse vector"))?;
            values.form = sparse.form;
            Value::Sparse { dim, indices, values }
        }
        Node::Text(..) | Node::Labels(..) | Node::Bytes(..) | Node::Raw(..) => {
            let bytes = at.bytes()?.ok_or_else(|| at.mismatch("bytes"))?;
            match (&*at.node, at.text_bytes()?.unwrap_or(&bytes)) {
                (Node::Bytes(Form::Bytes, _) | Node::Raw(..), _) => Value::Bytes(bytes.into()),
                // Text would drop what follows the terminator, which may be data.
                (Node::Text(_, Some(Padding::Terminated)), text)
                    if bytes[text.len()..].iter().any(|&byte| byte != 0) =>
                {
                    Value::Bytes(bytes.into())
                }
                (_, text) => std::str::from_utf8(text).map_or_else(|_| Value::Bytes(bytes.to_vec()), Value::from),
            }
        }
        _ => Value::Unit,
    })
}

/// The indices in increasing order, and where each came from if they had to move.
fn sorted(indices: Vec<usize>) -> (Vec<usize>, Option<Vec<usize>>) {
    if indices.is_sorted() {
        return (indices, None);
    }
    let mut order: Vec<_> = (0..indices.len()).collect();
    order.sort_by_key(|&position| indices[position]);
    (order.iter().map(|&position| indices[position]).collect(), Some(order))
}

fn number(numbers: &Numbers, row: usize) -> Result<Value> {
    let bytes = &mut [0; 16][..numbers.ty.size()];
    numbers.read(row..row + 1, numbers.ty, bytes)?;
    Value::number(numbers.ty, bytes)
}

fn tensor(dense: &Dense) -> Option<Result<Tensor>> {
    dense.numbers().map(|numbers| Tensor::from_words(numbers.ty, dense.shape.clone(), numbers.words(dense.range())?))
}

fn numbers(at: At) -> Result<Tensor> {
    let at = at.bare()?;
    at.dense()?.as_ref().and_then(tensor).unwrap_or_else(|| Err(at.mismatch("an array of numbers")))
}

#[inline(never)]
fn marked(mark: &Mark, at: &At, inner: At, depth: Depth) -> Result<Value> {
    let content = || value(inner.clone(), depth.wrapper()?);
    Ok(match mark {
        // Groups that stand for one another nest without being containers.
        Mark::Origin(_) | Mark::Also(_) => content()?,
        Mark::Type(names) => Value::Object { name: names[0].clone(), value: Box::new(content()?) },
        Mark::Version(version) => Value::Versioned { version: *version, value: Box::new(content()?) },
        Mark::Attributes(record) => {
            Value::Attributed { value: Box::new(content()?), attributes: fields(at.beside(record).bare()?, depth)? }
        }
        Mark::Shared(identity, loaded) => {
            let known =
                || loaded.borrow().get(identity)?.iter().find_map(|value| value.downcast_ref::<Arc<Value>>().cloned());
            if known().is_none() {
                let value = Arc::new(content()?);
                // A reference to a shared object says so, and so does the object.
                if known().is_none() {
                    loaded.borrow_mut().entry(*identity).or_default().push(Box::new(value));
                }
            }
            Value::Shared(known().expect("just loaded"))
        }
    })
}

fn fields(at: At, depth: Depth) -> Result<IndexMap<String, Value>> {
    let (Node::Record(record), depth) = (&*at.node, depth.container()?) else { return Err(at.mismatch("a group")) };
    let mut fields = IndexMap::new();
    for field in at.fields(record)? {
        fields.insert(
            field.name.to_string(),
            value(at.beside(&field.node), depth).map_err(|error| error.within(names::escape(&field.name)))?,
        );
    }
    Ok(fields)
}

#[inline(never)]
fn entries(at: &At, depth: Depth) -> Result<Value> {
    let (keys, values) = at.entries()?.expect("it is a map");
    let keys = elements(&keys, depth).map_err(|error| error.within(names::KEYS))?;
    Ok(Value::map(
        keys.into_iter().zip(elements(&values, depth).map_err(|error| error.within(names::VALUES))?).collect(),
    ))
}

#[inline(never)]
fn sequence(at: &At, depth: Depth) -> Result<Value> {
    let is_array = matches!(*at.node, Node::Array(_));
    let items = if is_array { None } else { at.items()? };
    if let Some(dense) = (is_array || items.as_ref().is_some_and(|items| items.numbers().is_some()))
        .then(|| at.dense())
        .transpose()?
        .flatten()
    {
        if let Some(tensor) = tensor(&dense) {
            return tensor.map(|tensor| Value::tensor(dense.form, tensor));
        }
        if dense.shape.is_empty() {
            return value(At::new(dense.leaf, dense.start), depth.wrapper()?);
        }
    }
    let items = items.map_or_else(|| at.items(), |items| Ok(Some(items)))?.expect("it is a sequence");
    at.spend(&items)?;
    elements(&items, depth.container()?).map(Value::Sequence)
}

fn elements(items: &Items, depth: Depth) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for index in 0..items.len {
        values.push(value(items.get(index), depth).map_err(|error| error.within(index))?);
    }
    Ok(values)
}
