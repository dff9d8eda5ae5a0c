//! MATLAB's conventions for empty arrays and for text, which a dataset's attributes announce.
//!
//! They apply to typed loads. `Value` and `Entry` show the dataset and its attributes as stored.

use super::cursor::{Bare, Cursor};
use super::graph::{ArrayNode, Body, Mark, MatlabArray, Member, Node};
use crate::base::element::{ElementType, count};
use crate::base::error::{Result, bail, error};
use crate::format::Form;

const CLASS: &str = "MATLAB_class";
/// The flag of an empty array, whose dataset holds the array's dimensions in place of data.
const EMPTY: &str = "MATLAB_empty";
const CHAR_CLASS: &str = "char";
/// More dimensions than any array has.
const MAX_DIMENSIONS: usize = 64;

/// A lone array with the meaning that its attributes give it.
pub(crate) fn interpreted(stored: Node, attributes: &[Member]) -> Result<Node> {
    let Some(Body::Array(array)) = stored.as_body() else {
        return Ok(stored);
    };
    let Some(numbers) = array.elements.as_numbers() else {
        return Ok(stored);
    };
    if !numbers.ty.is_integer() {
        return Ok(stored);
    }
    let class = class_name(attributes)?;
    if is_flagged_empty(attributes)? {
        let dimensions = stored.clone();
        let empty = Node::cached(move || empty_array(&dimensions, class.as_deref()));
        return Ok(stored.marked(Mark::Meaning(empty)));
    }
    if class.as_deref() != Some(CHAR_CLASS) {
        return Ok(stored);
    }
    let chars = ArrayNode {
        matlab: Some(MatlabArray::Chars),
        ..array.clone()
    };
    Ok(Body::Array(chars).into())
}

fn attribute(attributes: &[Member], name: &str) -> Result<Option<Bare>> {
    match attributes.iter().find(|member| &*member.name == name) {
        Some(member) => Cursor::lone(member.node.clone()).scalar().map(Some),
        None => Ok(None),
    }
}

fn class_name(attributes: &[Member]) -> Result<Option<String>> {
    let Some(class) = attribute(attributes, CLASS)? else {
        return Ok(None);
    };
    // A class that is no text is none that this module knows.
    Ok(class.text().ok().flatten().map(String::from))
}

fn is_flagged_empty(attributes: &[Member]) -> Result<bool> {
    let Some(flag) = attribute(attributes, EMPTY)? else {
        return Ok(false);
    };
    Ok(Cursor::from(flag)
        .number::<u64>()
        .is_ok_and(|flag| flag != 0))
}

fn empty_array(dimensions: &Node, class: Option<&str>) -> Result<Node> {
    let mut shape = Vec::new();
    if let Some(stored) = Cursor::lone(dimensions.clone()).bare()?.vector()?
        && let Some(run) = stored.numbers()
        && run.range.len() <= MAX_DIMENSIONS
    {
        shape = run.numbers.vec(run.range)?;
    }
    // MATLAB's axes are in the opposite order to HDF5's, so that all its arrays come transposed.
    shape.reverse();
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
pub(super) fn is_string(array: &ArrayNode) -> bool {
    match array.matlab {
        Some(MatlabArray::Chars) => array.shape.iter().filter(|&&len| len != 1).count() <= 1,
        Some(MatlabArray::Empty | MatlabArray::EmptyChars) => true,
        None => false,
    }
}

impl Bare {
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

/// All characters of an array, in their stored order.
pub(super) fn string(array: &ArrayNode) -> Result<String> {
    decode(code_units(array)?)
}

/// A matrix of characters as the sequence of its lines, or `None` for any other array.
pub(super) fn lines(array: &ArrayNode) -> Result<Option<Node>> {
    if array.matlab != Some(MatlabArray::Chars) {
        return Ok(None);
    }
    // The matrix is transposed, so each of its lines is a column here.
    let line_count = match array.shape[..] {
        [_] => 1,
        [_, line_count] => line_count,
        _ => bail!(
            Mismatch,
            "expected a matrix of characters, found an array of shape {:?}",
            array.shape
        ),
    };
    let units = code_units(array)?;
    let lines = Node::generated(move |line| {
        let line_units = units.iter().copied().skip(line).step_by(line_count);
        Ok(Node::text(&decode(line_units)?))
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
