//! MATLAB's axes, text, empty arrays, sparse matrices and objects.

use super::{Attributes, Enclosing};
use crate::base::element::{ElementType, count};
use crate::base::error::{Result, bail, error};
use crate::base::limits::ROW_COST;
use crate::format::{Form, names};
use crate::node::cursor::{Bare, Cursor};
use crate::node::graph::{
    ArrayNode, Body, Mark, MatlabArray, Member, Node, NumberColumn, RecordNode,
};
use crate::node::numbers::Numbers;
use crate::node::transposed::reversed_position;

const CLASS: &str = "MATLAB_class";
/// The flag of an empty array, whose dataset holds the array's dimensions in place of data.
const EMPTY: &str = "MATLAB_empty";
/// The kind of an object.
pub(in crate::node) const OBJECT: &str = "MATLAB_object_decode";
/// The one kind that holds its fields as a struct does. The others hold a handle.
const OLD_STYLE_OBJECT: u64 = 2;
/// The number of a sparse matrix's rows.
const SPARSE: &str = "MATLAB_sparse";
const CHAR_CLASS: &str = "char";
/// More dimensions than any array has.
const MAX_DIMENSIONS: usize = 64;

/// The fields of an array of structs are arrays of references, and only their group has a class.
pub(super) fn has_written(
    stored: &Node,
    attributes: Attributes<'_>,
    enclosing: &dyn Enclosing,
) -> Result<bool> {
    let Some(Body::Array(array)) = stored.as_body() else {
        return Ok(false);
    };
    if attributes.has(CLASS) || attributes.has(EMPTY) {
        return Ok(true);
    }
    let may_be_field = array.shape.len() > 1 && array.elements.as_numbers().is_none();
    Ok(may_be_field && enclosing.group_has(CLASS)?)
}

/// A lone array with the meaning that MATLAB gives it.
pub(super) fn interpreted(stored: Node, attributes: Attributes<'_>) -> Result<Node> {
    let Some(Body::Array(array)) = stored.as_body() else {
        return Ok(stored);
    };
    let class = attributes.text(CLASS)?;
    let has_integers = array
        .elements
        .as_numbers()
        .is_some_and(|numbers| numbers.ty.is_integer());
    if has_integers && attributes.natural(EMPTY)?.is_some_and(|flag| flag != 0) {
        let dimensions = stored.clone();
        let empty = Node::cached(move || empty_array(&dimensions, class.as_deref()));
        return Ok(stored.marked(Mark::Meaning(empty)));
    }
    if let Some(refusal) = refusal_of_handle(attributes)? {
        return Ok(stored.marked(Mark::Meaning(refusal)));
    }

    let mut array = array.clone();
    let mut kind = MatlabArray::Elements;
    if has_integers && class.as_deref() == Some(CHAR_CLASS) {
        kind = MatlabArray::Chars;
        // One line reads the same in either order, so what is stored is that string too.
        if let [_] | [_, 1] = array.shape[..] {
            array.matlab = Some(MatlabArray::Line);
        }
    }
    let stored = Node::from(Body::Array(array.clone()));
    let meaning = Node::cached(move || with_own_axes(&array, kind));
    Ok(stored.marked(Mark::Meaning(meaning)))
}

/// An error that waits for a typed load, if the attributes are those of an object that is a handle.
pub(in crate::node) fn refusal_of_handle(attributes: Attributes<'_>) -> Result<Option<Node>> {
    if matches!(attributes.natural(OBJECT)?, None | Some(OLD_STYLE_OBJECT)) {
        return Ok(None);
    }
    let class = attributes.text(CLASS)?.unwrap_or_default();
    Ok(Some(Node::reopened(move || {
        bail!(
            Unsupported,
            "this is an object of MATLAB's class `{class}`, whose content only MATLAB can decode; \
             convert it to numbers, characters or a struct before saving"
        )
    })))
}

/// The parts of a sparse matrix under the names that anndata gives them, if the group is one.
pub(in crate::node) fn csc_members(group: &RecordNode) -> Result<Option<Vec<Member>>> {
    let members = Attributes(&group.members);
    let (Some(rows), Some(offsets)) = (members.natural(SPARSE)?, members.find("jc")) else {
        return Ok(None);
    };
    let offset_count = offsets
        .clone()
        .bare()?
        .vector()?
        .map_or(0, |offsets| offsets.len());
    let shape = [rows, offset_count.saturating_sub(1) as u64];
    // A matrix of zeros has neither indices nor values.
    let part = |name, ty| {
        members
            .find(name)
            .map_or_else(|| Node::vector(ty, &[]), |part| part.node)
    };
    Ok(Some(vec![
        Member::new(
            names::SHAPE,
            Node::vector(ElementType::U64, bytemuck::bytes_of(&shape)),
        ),
        Member::new(names::INDPTR, offsets.node),
        Member::new(names::INDICES, part("ir", ElementType::U64)),
        Member::new(names::DATA, part("data", ElementType::F64)),
    ]))
}

/// MATLAB stores an array column after column, which HDF5 shows as the same axes in reverse.
fn with_own_axes(stored: &ArrayNode, kind: MatlabArray) -> Result<Node> {
    let shape = Vec::from_iter(stored.shape.iter().rev().copied());
    let (elements, start) = match NumberColumn::of(&stored.elements) {
        _ if is_vector(&shape) => (stored.elements.clone(), stored.start),
        Some(column) => {
            let numbers = Numbers::transposed(column, stored.start, &stored.shape);
            (Body::Numbers(numbers).into(), 0)
        }
        None => (reordered_elements(stored, shape.clone())?, 0),
    };
    let array = ArrayNode {
        matlab: Some(kind),
        ..ArrayNode::new(Form::Plain, &shape, elements, start, stored.budget.as_ref())
    };
    Ok(Body::Array(array).into())
}

/// They are found in their stored order, in which each page of the dataset is read once.
fn reordered_elements(stored: &ArrayNode, own_shape: Vec<usize>) -> Result<Node> {
    let len = stored.element_count();
    if let Some(budget) = &stored.budget {
        budget.spend(len, ROW_COST)?;
    }
    let find = |row| Cursor::new(stored.elements.clone(), stored.start + row).resolve();
    let elements: Vec<_> = (0..len).map(find).collect::<Result<_>>()?;
    Ok(Node::indirect(move |position| {
        let element = &elements[reversed_position(position, &own_shape)];
        Ok(Cursor::from(element.clone()).into_row())
    }))
}

fn is_vector(shape: &[usize]) -> bool {
    shape.iter().filter(|&&len| len != 1).count() <= 1
}

fn empty_array(dimensions: &Node, class: Option<&str>) -> Result<Node> {
    let mut shape = Vec::new();
    if let Some(stored) = Cursor::lone(dimensions.clone()).bare()?.vector()?
        && let Some(run) = stored.numbers()
        && run.range.len() <= MAX_DIMENSIONS
    {
        shape = run.numbers.vec(run.range)?;
    }
    if count(&shape) != Some(0) {
        shape = vec![0, 0];
    }
    let elements = Node::numbers(element_type(class), Vec::new());
    let matlab = match class {
        Some(CHAR_CLASS) => MatlabArray::EmptyChars,
        _ => MatlabArray::Empty,
    };
    let empty = ArrayNode {
        matlab: Some(matlab),
        ..ArrayNode::new(Form::Plain, &shape, elements, 0, None)
    };
    Ok(Body::Array(empty).into())
}

/// The type that the elements of a class are stored in.
fn element_type(class: Option<&str>) -> ElementType {
    match class {
        Some("single") => ElementType::F32,
        Some("int8") => ElementType::I8,
        Some("int16") => ElementType::I16,
        Some("int32") => ElementType::I32,
        Some("int64") => ElementType::I64,
        Some("uint8" | "logical") => ElementType::U8,
        Some("uint16" | CHAR_CLASS) => ElementType::U16,
        Some("uint32") => ElementType::U32,
        Some("uint64") => ElementType::U64,
        _ => ElementType::F64,
    }
}

/// Whether an array is one string: characters in one line, or nothing at all.
pub(in crate::node) fn is_string(array: &ArrayNode) -> bool {
    match array.matlab {
        Some(MatlabArray::Chars) => is_vector(&array.shape),
        Some(MatlabArray::Line | MatlabArray::Empty | MatlabArray::EmptyChars) => true,
        Some(MatlabArray::Elements) | None => false,
    }
}

impl Bare {
    /// Whether it is an array whose axes are MATLAB's, and not the stored ones.
    pub(crate) fn has_matlab_axes(&self) -> bool {
        matches!(self.body(), Body::Array(array) if array.matlab.is_some())
    }

    /// The value for a reader that takes items by their position. As in MATLAB, one position in a
    /// row vector is that of an element.
    pub(crate) fn for_positions(self) -> Self {
        match self.body() {
            Body::Array(row) if row.matlab.is_some() && matches!(row.shape[..], [1, _]) => {
                let (elements, budget) = (row.elements.clone(), row.budget.as_ref());
                let vector = ArrayNode::new(row.form, &row.shape[1..], elements, row.start, budget);
                self.with_body(Body::Array(vector))
            }
            _ => self,
        }
    }

    /// The value's text if it is a line of characters, for a visitor that gives no hint.
    pub(crate) fn matlab_text(&self) -> Option<String> {
        match self.body() {
            Body::Array(array) if is_string(array) && array.matlab != Some(MatlabArray::Empty) => {
                // What cannot be had as text is given as numbers.
                string(array).ok()
            }
            _ => None,
        }
    }
}

/// All characters of an array, line after line.
pub(in crate::node) fn string(array: &ArrayNode) -> Result<String> {
    decode(code_units(array)?)
}

/// A matrix of characters as the sequence of its lines, or `None` for any other array.
pub(in crate::node) fn lines(array: &ArrayNode) -> Result<Option<Node>> {
    let (line_count, line_len) = match (array.matlab, &array.shape[..]) {
        (Some(MatlabArray::Line), _) | (Some(MatlabArray::Chars), [_]) => {
            (1, array.element_count())
        }
        (Some(MatlabArray::Chars), &[line_count, line_len]) => (line_count, line_len),
        (Some(MatlabArray::Chars), shape) => bail!(
            Mismatch,
            "expected a matrix of characters, found an array of shape {shape:?}"
        ),
        _ => return Ok(None),
    };
    let units = code_units(array)?;
    let lines = Node::generated(move |line| {
        let line_units = &units[line * line_len..][..line_len];
        Ok(Node::text(&decode(line_units.iter().copied())?))
    });
    let budget = array.budget.as_ref();
    Ok(Some(Node::plain_array(&[line_count], lines, budget)))
}

fn code_units(array: &ArrayNode) -> Result<Vec<u32>> {
    match array.elements.as_numbers() {
        Some(numbers) => numbers.vec(array.start..array.start + array.element_count()),
        None => Ok(Vec::new()),
    }
}

/// MATLAB writes UTF-16. Some other writers of its format store whole code points in 32 bits.
fn decode(units: impl IntoIterator<Item = u32>) -> Result<String> {
    let not_text = || {
        error!(
            Mismatch,
            "expected a string, found characters that are not UTF-16; load them as numbers"
        )
    };
    let mut utf16 = Vec::new();
    for unit in units {
        match u16::try_from(unit) {
            Ok(unit) => utf16.push(unit),
            Err(_) => {
                let character = char::from_u32(unit).ok_or_else(not_text)?;
                utf16.extend_from_slice(character.encode_utf16(&mut [0; 2]));
            }
        }
    }
    String::from_utf16(&utf16).map_err(|_| not_text())
}
