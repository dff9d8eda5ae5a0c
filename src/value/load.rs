//! From a node to a [`Value`], keeping what serde's data model has no place for.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Value;
use crate::array::{Tensor, check_indices};
use crate::base::depth::{Depth, with_stack};
use crate::base::error::Result;
use crate::format::{Nothing, names};
use crate::node::{
    Bare, Body, Cursor, MapView, Mark, Numbers, Origin, Resolved, SequenceView, SparseNode,
    Wrapped, Wrapper, present,
};

/// The size of the largest element type.
const MAX_ELEMENT_BYTES: usize = 16;

/// What makes an outline of a load. It has its own way with some values.
pub(crate) trait Outliner {
    /// What stands in the outline for a value, unless that is loaded as usual.
    fn stand_in(&self, value: &Bare, around: Surroundings<'_>) -> Result<Option<Value>>;
}

/// What is known of a value from the way to it.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub depth: Depth,
    /// The object that it has to itself.
    pub origin: Option<&'a Origin>,
    /// Whether it has a label, or is an item of sequences that have one.
    pub is_labelled: bool,
    /// Whether it is a part of what another tool means by a stored value.
    pub is_meant: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Loader<'a> {
    around: Surroundings<'a>,
    /// With one, other tools' conventions are followed too.
    outliner: Option<&'a dyn Outliner>,
}

impl<'a> Loader<'a> {
    pub(super) fn plain(depth: Depth) -> Self {
        let around = Surroundings {
            depth,
            origin: None,
            is_labelled: false,
            is_meant: false,
        };
        Self {
            around,
            outliner: None,
        }
    }

    pub(crate) fn outlining(depth: Depth, outliner: &'a dyn Outliner) -> Self {
        Self {
            outliner: Some(outliner),
            ..Self::plain(depth)
        }
    }

    fn in_wrapper(mut self) -> Result<Self> {
        self.around.depth = self.around.depth.wrapper()?;
        Ok(self)
    }

    fn in_sequence(mut self) -> Result<Self> {
        self.around.depth = self.around.depth.sequence()?;
        self.around.origin = None;
        Ok(self)
    }

    fn in_container(mut self) -> Result<Self> {
        self.around.depth = self.around.depth.container()?;
        self.around.origin = None;
        self.around.is_labelled = false;
        Ok(self)
    }

    pub(crate) fn value(self, cursor: Cursor) -> Result<Value> {
        with_stack(|| {
            let resolved = cursor.resolve()?;
            let mut loader: Loader<'_> = self;
            loader.around.origin = resolved.origin().or(self.around.origin);
            if let Some(holder) = resolved.holder() {
                let load = |content| loader.in_wrapper()?.value(content).map(Arc::new);
                return holder.load(load).map(Value::Shared);
            }
            match &resolved {
                Resolved::Bare(bare) => loader.bare(bare),
                Resolved::Wrapped(wrapped) => loader.wrapped(wrapped),
            }
        })
    }

    #[inline(never)]
    fn wrapped(mut self, wrapped: &Wrapped) -> Result<Value> {
        let (mark, inner) = match wrapped.wrapper() {
            Wrapper::Marked { mark, inner } => (mark, wrapped.beside(inner)),
            Wrapper::Ambiguous(member) => return self.value(wrapped.beside(member)),
            Wrapper::Link(link) => {
                // MATLAB stores the content of a cell behind a reference.
                if !self.around.is_meant
                    && let Some(path) = (link.path)()?
                {
                    return Ok(Value::Link(path));
                }
                return self.in_wrapper()?.value(wrapped.inner()?);
            }
        };
        Ok(match mark {
            Mark::Type(names) => Value::Object {
                name: names.stored().to_owned(),
                value: Box::new(self.in_wrapper()?.value(inner)?),
            },
            Mark::Version(version) => Value::Versioned {
                version: *version,
                value: Box::new(self.in_wrapper()?.value(inner)?),
            },
            Mark::Label(label) => {
                self.around.is_labelled = true;
                Value::Labelled {
                    label: label.clone(),
                    value: Box::new(self.value(inner)?),
                }
            }
            Mark::Meaning(_) if self.outliner.is_some() => {
                self.around.is_meant = true;
                self.value(wrapped.inner()?)?
            }
            // Saved beside the meaning, the attributes would have their convention applied again.
            Mark::Attributes(_) if self.outliner.is_some() && has_meaning(&inner)? => {
                self.value(inner)?
            }
            Mark::Attributes(record) => {
                let mut of_content = self;
                of_content.around.depth = self.around.depth.sequence()?;
                Value::Attributed {
                    value: Box::new(of_content.value(inner)?),
                    attributes: self.fields(&wrapped.beside(record).bare()?)?,
                }
            }
            // The other marks are the reader's own, so the writer counted no level for them.
            _ => self.value(inner)?,
        })
    }

    fn bare(self, bare: &Bare) -> Result<Value> {
        if let Some(outliner) = self.outliner
            && let Some(stand_in) = outliner.stand_in(bare, self.around)?
        {
            return Ok(stand_in);
        }
        if let Some(map) = bare.map()? {
            return self.in_container()?.entries(&map);
        }
        match bare.body() {
            Body::Record(_) => self.fields(bare).map(Value::Struct),
            Body::Some(inner) => self
                .in_wrapper()?
                .value(bare.beside(inner))
                .map(Value::some),
            Body::Array(_) | Body::List(_) | Body::Tuple(_) | Body::Shape(_) => self.sequence(bare),
            Body::Compressed(_) => match present::as_saved(bare)? {
                Some(saved) => self.bare(&saved),
                None => Err(bare.mismatch("a value")),
            },
            _ => leaf(bare),
        }
    }

    fn fields(self, record: &Bare) -> Result<IndexMap<String, Value>> {
        if record.record().is_none() {
            return Err(record.mismatch("a group"));
        }
        let loader = self.in_container()?;
        let mut fields = IndexMap::new();
        for member in record.present_members()? {
            let field = loader.value(record.beside(&member.node));
            let field = field.map_err(|error| error.within(names::escape(&member.name)))?;
            fields.insert(member.name.to_string(), field);
        }
        Ok(fields)
    }

    #[inline(never)]
    fn entries(self, map: &MapView) -> Result<Value> {
        let keys = self
            .items(&map.keys)
            .map_err(|error| error.within(names::KEYS))?;
        let values = self
            .items(&map.values)
            .map_err(|error| error.within(names::VALUES))?;
        Ok(Value::map(keys.into_iter().zip(values).collect()))
    }

    #[inline(never)]
    fn sequence(self, bare: &Bare) -> Result<Value> {
        if let Some(array) = bare.stored_array()?
            && let Some(numbers) = array.stored_numbers()
        {
            return Ok(Value::tensor(array.form, numbers.tensor()?));
        }
        if let Some(element) = bare.element_without_axes() {
            return self.in_wrapper()?.value(element);
        }
        let Some(view) = bare.sequence()? else {
            return Err(bare.mismatch("a sequence"));
        };
        bare.charge(&view)?;
        self.in_sequence()?.items(&view).map(Value::Sequence)
    }

    fn items(self, view: &SequenceView) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for index in 0..view.len() {
            let item = self.value(view.get(index));
            values.push(item.map_err(|error| error.within(index))?);
        }
        Ok(values)
    }
}

fn has_meaning(value: &Cursor) -> Result<bool> {
    let Resolved::Wrapped(wrapped) = value.clone().resolve()? else {
        return Ok(false);
    };
    let Wrapper::Marked { mark, .. } = wrapped.wrapper() else {
        return Ok(false);
    };
    Ok(matches!(mark, Mark::Meaning(_)))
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
