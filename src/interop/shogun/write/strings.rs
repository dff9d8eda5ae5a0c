//! Shogun's strings, which are sequences of any primitive.

use super::annotated::Annotated;
use super::grid::Grid;
use super::{cannot_hold, stored};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::h5::{Builder, Data};
use crate::value::Value;

/// The type that Shogun stores its `char` as.
const CHAR: ElementType = ElementType::I8;

struct ShogunString<'a> {
    ty: ElementType,
    bytes: &'a [u8],
}

impl<'a> ShogunString<'a> {
    fn of(cell: &'a Value) -> Result<Self> {
        match cell.content() {
            Value::String(text) => Ok(Self {
                ty: CHAR,
                bytes: text.as_bytes(),
            }),
            Value::Bytes(bytes) => Ok(Self { ty: CHAR, bytes }),
            Value::Tensor(tensor) if tensor.shape().len() == 1 => Ok(Self {
                ty: tensor.element_type(),
                bytes: tensor.as_bytes(),
            }),
            _ => Err(cannot_hold("a sequence of matrices or of mixed values")),
        }
    }
}

/// Writes a parameter whose cells are strings, as one dataset of variable-length sequences.
pub(super) fn write(
    group: &Builder,
    name: &str,
    parameter: &Annotated<'_>,
    grid: &Grid<'_>,
) -> Result<()> {
    let mut strings = Vec::new();
    for position in grid.file_order() {
        strings.push(ShogunString::of(&grid.cells[position])?);
    }

    // An empty string fits any type, so its own counts only if nothing else tells.
    let filled = strings.iter().filter(|string| !string.bytes.is_empty());
    let ty = match (
        parameter.element_type(filled.map(|string| string.ty))?,
        strings.first(),
    ) {
        (Some(ty), _) => ty,
        (None, Some(first)) => first.ty,
        (None, None) => CHAR,
    };

    let data = Data::sequences(
        stored::datatype(ty)?,
        strings.iter().map(|string| string.bytes),
    )?;
    stored::write_dataset(group, name, &grid.shape, &data)
}
