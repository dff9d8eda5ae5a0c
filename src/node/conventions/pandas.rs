//! pandas' fixed format, which stores an empty array as one placeholder element.

use super::Attributes;
use crate::base::element::{ElementType, count};
use crate::base::error::{IfReadable, Result};
use crate::node::cursor::Cursor;
use crate::node::graph::{Body, Node};

/// NumPy's name for the type of an empty array.
const VALUE_TYPE: &str = "value_type";
const SHAPE: &str = "shape";

/// The empty array that `stored` stands for, if it is such a placeholder.
pub(super) fn empty_array(stored: &Node, attributes: Attributes<'_>) -> Result<Option<Node>> {
    let Some(Body::Array(placeholder)) = stored.as_body() else {
        return Ok(None);
    };
    if placeholder.element_count() != 1 || !attributes.has(SHAPE) {
        return Ok(None);
    }
    let Some(value_type) = attributes.text(VALUE_TYPE)? else {
        return Ok(None);
    };
    let mut shape = match attributes.text(SHAPE)? {
        Some(pickle) => pickled_integers(&pickle),
        None => match attributes.find(SHAPE) {
            Some(shape) => integers(shape).ok_if_readable()?.unwrap_or_default(),
            None => Vec::new(),
        },
    };
    // pandas transposes every other array, so that a frame's rows come first.
    shape.reverse();
    if shape.len() != placeholder.shape.len() || count(&shape) != Some(0) {
        return Ok(None);
    }
    let elements = Node::numbers(element_type(&value_type), Vec::new());
    let budget = placeholder.budget.as_ref();
    Ok(Some(Node::plain_array(&shape, elements, budget)))
}

/// PyTables pickles a tuple as text, with a line such as `I2` or `L2L` for each integer.
fn pickled_integers(pickle: &str) -> Vec<usize> {
    let integer = |line: &str| {
        let digits = line.trim_start_matches('(').strip_prefix(['I', 'L'])?;
        digits.trim_end_matches('L').parse().ok()
    };
    pickle.lines().filter_map(integer).collect()
}

fn integers(attribute: Cursor) -> Result<Vec<usize>> {
    match attribute.bare()?.number_array()? {
        Some(array) => array.numbers().vec(array.range()),
        None => Ok(Vec::new()),
    }
}

/// Dates and objects have no element type, and no element needs one.
fn element_type(numpy_name: &str) -> ElementType {
    let name = numpy_name.replace("uint", "u").replace("int", "i");
    ElementType::named(&name.replace("float", "f")).unwrap_or(ElementType::F64)
}
