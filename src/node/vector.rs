//! Arrays that have more axes than the loading type: 1×n and n×1 as a vector, 1×1 as its element.
//!
//! MATLAB has no arrays of less than two axes, and other tools' users write such arrays too.
//!
//! An n×1 array needs little help, since each of its rows is an array of one element, and that is
//! also the element. A 1×n array is a sequence of one row until that row is asked for as something
//! that only its elements can be. Then the row *spreads*: its first element is given in its place,
//! and the sequence goes on with the others.

use std::rc::Rc;

use super::borrowed::BareRef;
use super::conventions::matlab;
use super::cursor::{Bare, Cursor, Resolved};
use super::graph::{ArrayNode, Body, Mark, RowRange, SoleItem, Wrapper};
use super::scalar::MAX_UNWRAPPED;
use super::sequence::{ItemSource, ItemsRef, SequenceView};
use crate::array::crates::is_nalgebra;
use crate::base::error::{Error, Result};
use crate::format::Form;

/// The items of a sequence whose type is known to hold scalars.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scalars {
    Numbers,
    Strings,
}

/// What is known of a tuple that is asked for.
#[derive(Clone, Copy)]
pub(crate) enum TupleRequest {
    /// Two floats, which is how serde sees a complex number.
    FloatPair,
    /// So many items of unknown types.
    Items(usize),
}

impl TupleRequest {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::FloatPair => 2,
            Self::Items(len) => len,
        }
    }
}

impl SequenceView {
    /// Lets the only item of `array`, whose items these are, spread if it may need to.
    #[inline]
    pub(crate) fn let_spread(&mut self, array: &Bare) -> Result<Option<Rc<SoleItem>>> {
        match array.body() {
            Body::Array(array) if self.len == 1 => self.mark_sole_item(array),
            _ => Ok(None),
        }
    }

    fn mark_sole_item(&mut self, array: &ArrayNode) -> Result<Option<Rc<SoleItem>>> {
        let element_count = array.element_count();
        if element_count == 0 || (element_count == 1 && array.elements.as_numbers().is_some()) {
            return Ok(None);
        }
        let item = self.get(0).resolve().map_err(|error| error.within(0))?;
        let may_be_vector = match &item {
            Resolved::Bare(item) => matches!(item.body(), Body::Array(_) | Body::List(_)),
            Resolved::Wrapped(item) => matches!(item.wrapper(), Wrapper::Link(_)),
        };
        // The item is kept as it was found, so that it is not opened a second time.
        let Cursor { mut node, context } = item.into();
        let mut sole = None;
        if may_be_vector {
            let item = sole.insert(Rc::new(SoleItem::default()));
            node = node.marked(Mark::Sole(item.clone()));
        }
        self.items = ItemSource::Rows(node);
        self.context = context;
        Ok(sole)
    }
}

impl<'a> ItemsRef<'a> {
    /// The elements of the only item if that has spread, and else the same items.
    #[cold]
    pub(crate) fn after_spread(self, sole: &'a SoleItem) -> Self {
        match sole.rest.get() {
            Some(RowRange { node, rows }) => Self::rows(self.context, node, rows.clone()),
            None => self,
        }
    }
}

impl BareRef<'_> {
    /// Whether the value is a sequence to which none of this module's conventions applies, nor those
    /// of MATLAB and nalgebra. Its items are then the same whatever type asks for them.
    #[inline(always)]
    pub(crate) fn is_plain_sequence(self) -> bool {
        match self.body() {
            Body::List(_) | Body::Tuple(_) => true,
            Body::Array(array) => {
                let is_vector = matches!(array.shape[..], [len] if len != 1);
                is_vector && array.form == Form::Plain && array.matlab.is_none()
            }
            _ => false,
        }
    }
}

impl SoleItem {
    /// Hands the elements of `vector` to the enclosing sequence, and returns the first of them.
    fn spread(&self, vector: &Bare, elements: &SequenceView) -> Result<Bare> {
        vector.charge(elements)?;
        if let Some(column) = elements.column() {
            let start = elements.context.row;
            self.rest.get_or_init(|| RowRange {
                node: column.clone(),
                rows: start..start + elements.len(),
            });
        }
        elements.get(0).bare()
    }
}

impl Resolved {
    /// The way back to the enclosing sequence, if this value is its only item and may spread.
    #[inline(always)]
    pub(crate) fn sole_item(&self) -> Option<Rc<SoleItem>> {
        match self.outermost_mark()? {
            Mark::Sole(sole) => Some(sole.clone()),
            _ => None,
        }
    }

    /// Given this value's `bare` form, the value for a type that asks for one thing.
    pub(crate) fn scalar_of(&self, bare: Bare) -> Result<Bare> {
        bare.scalar_or_spread(self.sole_item())
    }

    /// The value for a type that asks for a struct. A sole row of references stands for their targets,
    /// which may each be a whole array.
    pub(crate) fn for_struct(self) -> Result<Bare> {
        let sole = self.sole_item();
        let bare = self.bare()?;
        if let Some(sole) = sole
            && let Some(elements) = bare.spreadable_elements()?
            && let Resolved::Wrapped(first) = elements.get(0).resolve()?
            && matches!(first.wrapper(), Wrapper::Link(_))
        {
            return sole.spread(&bare, &elements);
        }
        Ok(bare)
    }

    /// The value for a type that asks for a sequence of scalars.
    #[inline]
    pub(crate) fn for_vector(self, scalars: Scalars) -> Result<Bare> {
        let sole = self.sole_item();
        let bare = self.bare()?;
        match bare.body() {
            Body::Array(array) if array.element_count() == 1 || array.matlab.is_some() => {
                bare.find_vector(scalars, sole)
            }
            _ if sole.is_some() => bare.find_vector(scalars, sole),
            _ => Ok(bare),
        }
    }

    /// The value for a type that asks for a tuple.
    #[inline]
    pub(crate) fn for_tuple(self, request: TupleRequest) -> Result<Bare> {
        let sole = self.sole_item();
        let bare = self.bare()?;
        match bare.body() {
            Body::Array(_) | Body::Shape(_) => bare.find_tuple(request, sole),
            _ => Ok(bare),
        }
    }
}

impl Bare {
    /// The value as one thing. If it is a `sole` item and a vector, that is its first element.
    #[inline]
    pub(crate) fn scalar_or_spread(self, sole: Option<Rc<SoleItem>>) -> Result<Self> {
        let scalar = self.scalar()?;
        if let Some(sole) = sole
            && !scalar.is_text()
            && let Some(elements) = scalar.spreadable_elements()?
        {
            return sole.spread(&scalar, &elements)?.scalar();
        }
        Ok(scalar)
    }

    /// The elements of a vector that has any.
    fn spreadable_elements(&self) -> Result<Option<SequenceView>> {
        if !matches!(self.body(), Body::Array(_) | Body::List(_)) {
            return Ok(None);
        }
        let elements = self.vector()?;
        Ok(elements.filter(|elements| elements.len() > 0))
    }

    /// Whether the value is a sequence of `scalars`, and cannot be one of them.
    fn is_vector_of(&self, scalars: Scalars) -> bool {
        let is_sequence = matches!(self.body(), Body::Array(_) | Body::List(_));
        is_sequence && !(scalars == Scalars::Strings && self.is_text())
    }

    fn find_vector(mut self, scalars: Scalars, sole: Option<Rc<SoleItem>>) -> Result<Self> {
        if let Some(sole) = sole
            && let Some(elements) = self.spreadable_elements()?
            && holds_vectors(&elements, scalars)?
        {
            self = sole.spread(&self, &elements)?;
        }
        // A cell array of one cell stands for the vector in that cell.
        for _ in 0..MAX_UNWRAPPED {
            match self.only_element()? {
                Some(element) if element.is_vector_of(scalars) => self = element,
                _ => break,
            }
        }
        if scalars == Scalars::Strings
            && let Body::Array(array) = self.body()
            && let Some(lines) = matlab::lines(array)?
        {
            return self.context.cursor(&lines, 0).bare();
        }
        Ok(self)
    }

    fn find_tuple(mut self, request: TupleRequest, sole: Option<Rc<SoleItem>>) -> Result<Self> {
        let len = request.len();
        if let Some(sole) = sole
            && let Some(elements) = self.spreadable_elements()?
            && self.holds_tuples(&elements, request)?
        {
            self = sole.spread(&self, &elements)?;
        }
        for _ in 0..MAX_UNWRAPPED {
            match self.body() {
                Body::Shape(shape) if shape.len() != len => return shape_of_rank(shape, len),
                Body::Array(array) if is_nalgebra(array.form) => break,
                Body::Array(array) if len != 1 && array.shape.first() == Some(&1) => {}
                _ => break,
            }
            match self.only_row()? {
                Some(row) => self = row,
                None => break,
            }
        }
        Ok(self)
    }

    /// Whether the tuple that is asked for is each of this vector's `elements`, and not the vector.
    fn holds_tuples(&self, elements: &SequenceView, request: TupleRequest) -> Result<bool> {
        if let TupleRequest::Items(len) = request {
            let own_len = self.sequence()?.map(|items| items.len());
            if elements.len() == len || own_len == Some(len) {
                return Ok(false);
            }
        }
        Ok(elements.get(0).scalar()?.sequence()?.is_some())
    }

    /// The first item of a sequence, if that item is a sequence too.
    fn only_row(&self) -> Result<Option<Self>> {
        let Some(rows) = self.sequence()? else {
            return Ok(None);
        };
        if rows.len() != 1 {
            return Ok(None);
        }
        let row = rows.get(0).bare()?;
        Ok(row.sequence()?.and(Some(row)))
    }
}

/// Whether any of the elements is itself a vector, as the cells of a cell array may be.
fn holds_vectors(elements: &SequenceView, scalars: Scalars) -> Result<bool> {
    for index in 0..elements.len() {
        match elements.get(index).resolve()? {
            // Elements that are stored in the array itself are all of one kind.
            Resolved::Bare(element) => return Ok(element.scalar()?.is_vector_of(scalars)),
            element => {
                if element.bare()?.scalar()?.is_vector_of(scalars) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// A shape with as many axes of length 1 dropped as it takes to reach `rank`.
fn shape_of_rank(shape: &[usize], rank: usize) -> Result<Bare> {
    let mut fitted = shape.to_vec();
    while fitted.len() > rank
        && let Some(axis) = fitted.iter().position(|&len| len == 1)
    {
        fitted.remove(axis);
    }
    // An empty sequence does not show how many axes it would have, and nor does MATLAB's `[]`.
    if rank > 0 && (shape == [0] || shape == [0, 0]) {
        fitted.resize(rank, 0);
    }
    if fitted.len() != rank {
        return Err(Error::mismatch(
            format_args!("a {rank}-D array"),
            format_args!("a {}-D one of shape {shape:?}", shape.len()),
        ));
    }
    Ok(Bare::lone(Body::Shape(fitted)))
}
