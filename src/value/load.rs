//! From a node to a [`Value`], keeping what serde's data model has no place for.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Value;
use crate::array::{Tensor, check_indices};
use crate::base::depth::{Depth, with_stack};
use crate::base::error::Result;
use crate::format::{Nothing, names};
use crate::node::{
    Bare, Body, Cursor, MapView, Mark, Numbers, Resolved, SequenceView, SparseNode, Wrapped,
    Wrapper, present,
};

/// The size of the largest element type.
const MAX_ELEMENT_BYTES: usize = 16;

pub(super) fn value(cursor: Cursor, depth: Depth) -> Result<Value> {
    with_stack(|| {
        let resolved = cursor.resolve()?;
        if let Some(holder) = resolved.holder() {
            let shared = holder.load(|content| value(content, depth.wrapper()?).map(Arc::new))?;
            return Ok(Value::Shared(shared));
        }
        match resolved {
            Resolved::Bare(bare) => bare_value(&bare, depth),
            Resolved::Wrapped(wrapped) => wrapped_value(&wrapped, depth),
        }
    })
}

#[inline(never)]
fn wrapped_value(wrapped: &Wrapped, depth: Depth) -> Result<Value> {
    let (mark, inner) = match wrapped.wrapper() {
        Wrapper::Marked { mark, inner } => (mark, wrapped.beside(inner)),
        Wrapper::Ambiguous(member) => return value(wrapped.beside(member), depth),
        Wrapper::Link(link) => {
            return match (link.path)()? {
                Some(path) => Ok(Value::Link(path)),
                None => value(wrapped.inner()?, depth.wrapper()?),
            };
        }
    };
    Ok(match mark {
        Mark::Type(names) => Value::Object {
            name: names.stored().to_owned(),
            value: Box::new(value(inner, depth.wrapper()?)?),
        },
        Mark::Version(version) => Value::Versioned {
            version: *version,
            value: Box::new(value(inner, depth.wrapper()?)?),
        },
        Mark::Attributes(record) => Value::Attributed {
            value: Box::new(value(inner, depth.sequence()?)?),
            attributes: fields(&wrapped.beside(record).bare()?, depth)?,
        },
        // The other marks are the reader's own, so the writer counted no level for them.
        _ => value(inner, depth)?,
    })
}

fn bare_value(bare: &Bare, depth: Depth) -> Result<Value> {
    if let Some(map) = bare.map()? {
        return entries(&map, depth.container()?);
    }
    match bare.body() {
        Body::Record(_) => fields(bare, depth).map(Value::Struct),
        Body::Some(inner) => value(bare.beside(inner), depth.wrapper()?).map(Value::some),
        Body::Array(_) | Body::List(_) | Body::Tuple(_) | Body::Shape(_) => sequence(bare, depth),
        Body::Compressed(_) => match present::as_saved(bare)? {
            Some(saved) => bare_value(&saved, depth),
            None => Err(bare.mismatch("a value")),
        },
        _ => leaf(bare),
    }
}

#[inline(never)]
fn leaf(bare: &Bare) -> Result<Value> {
    match bare.body() {
        Body::Nothing(Nothing::None) | Body::Null(_) => Ok(Value::None),
        Body::Numbers(numbers) => number(numbers, bare.row()),
        Body::Labels(labels) => match labels.label(bare.row())? {
            Some(label) => Ok(label.into()),
            None => number(&labels.numbers, bare.row()),
        },
        Body::Text(_) => match bare.text() {
            Ok(Some(text)) => Ok(Value::String(text.into_owned())),
            _ => bytes(bare).map(Value::Bytes),
        },
        Body::Utf8(_) => match String::from_utf8(bytes(bare)?) {
            Ok(text) => Ok(Value::String(text)),
            Err(not_text) => Ok(Value::Bytes(not_text.into_bytes())),
        },
        Body::Bytes(_) | Body::RawBytes(_) => bytes(bare).map(Value::Bytes),
        Body::Sparse(sparse) => sparse_vector(bare, sparse),
        _ => Ok(Value::Unit),
    }
}

fn bytes(bare: &Bare) -> Result<Vec<u8>> {
    match bare.bytes()? {
        Some(bytes) => Ok(bytes.into_owned()),
        None => Err(bare.mismatch("bytes")),
    }
}

fn number(numbers: &Numbers, row: usize) -> Result<Value> {
    let bytes = &mut [0; MAX_ELEMENT_BYTES][..numbers.ty.size()];
    numbers.read(row..row + 1, numbers.ty, bytes)?;
    Value::number(numbers.ty, bytes)
}

fn sparse_vector(bare: &Bare, sparse: &SparseNode) -> Result<Value> {
    let parts = present::ordered_parts(bare, sparse)?;
    let dim = Cursor::lone(parts.dim).number()?;
    let indices = tensor(Cursor::lone(parts.indices))?.into_vec()?;
    let mut values = tensor(Cursor::lone(parts.values))?;
    check_indices(dim, &indices, values.len())
        .map_err(|error| error.malformed("a sparse vector"))?;
    values.form = sparse.form;
    Ok(Value::Sparse {
        dim,
        indices,
        values,
    })
}

fn tensor(cursor: Cursor) -> Result<Tensor> {
    let bare = cursor.bare()?;
    match bare.number_array()? {
        Some(numbers) => numbers.tensor(),
        None => Err(bare.mismatch("an array of numbers")),
    }
}

fn fields(record: &Bare, depth: Depth) -> Result<IndexMap<String, Value>> {
    if record.record().is_none() {
        return Err(record.mismatch("a group"));
    }
    let depth = depth.container()?;
    let mut fields = IndexMap::new();
    for member in record.present_members()? {
        let field = value(record.beside(&member.node), depth)
            .map_err(|error| error.within(names::escape(&member.name)))?;
        fields.insert(member.name.to_string(), field);
    }
    Ok(fields)
}

#[inline(never)]
fn entries(map: &MapView, depth: Depth) -> Result<Value> {
    let keys = items(&map.keys, depth).map_err(|error| error.within(names::KEYS))?;
    let values = items(&map.values, depth).map_err(|error| error.within(names::VALUES))?;
    Ok(Value::map(keys.into_iter().zip(values).collect()))
}

#[inline(never)]
fn sequence(bare: &Bare, depth: Depth) -> Result<Value> {
    if let Some(array) = bare.stored_array()?
        && let Some(numbers) = array.stored_numbers()
    {
        return Ok(Value::tensor(array.form, numbers.tensor()?));
    }
    if let Some(element) = bare.element_without_axes() {
        return value(element, depth.wrapper()?);
    }
    let Some(view) = bare.sequence()? else {
        return Err(bare.mismatch("a sequence"));
    };
    bare.charge(&view)?;
    items(&view, depth.sequence()?).map(Value::Sequence)
}

fn items(view: &SequenceView, depth: Depth) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for index in 0..view.len() {
        let item = value(view.get(index), depth);
        values.push(item.map_err(|error| error.within(index))?);
    }
    Ok(values)
}
