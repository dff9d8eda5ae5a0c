//! Complex numbers: h5py's, and compounds whose names say which part is which.

use super::graph::{Node, RecordNode};
use super::numbers::{Author, Numbers};
use crate::base::element::{Class, ElementType};
use crate::base::error::Result;

const REAL_NAMES: [&str; 3] = ["r", "re", "real"];
const IMAGINARY_NAMES: [&str; 4] = ["i", "im", "imag", "imaginary"];

/// The columns of the two parts of complex numbers.
pub(super) struct ComplexParts<'a> {
    pub real: &'a Node,
    pub imaginary: &'a Node,
}

/// Which of two names is that of a real part, if the other is that of an imaginary part.
pub(super) fn real_position([first, second]: [&str; 2]) -> Option<usize> {
    if is_among(first, &REAL_NAMES) && is_among(second, &IMAGINARY_NAMES) {
        return Some(0);
    }
    if is_among(second, &REAL_NAMES) && is_among(first, &IMAGINARY_NAMES) {
        return Some(1);
    }
    None
}

fn is_among(name: &str, spellings: &[&str]) -> bool {
    spellings
        .iter()
        .any(|spelling| name.eq_ignore_ascii_case(spelling))
}

/// The parts of a record that consists of a real and an imaginary part, in either order.
pub(super) fn parts_of_record(record: &RecordNode) -> Option<ComplexParts<'_>> {
    let [first, second] = &record.members[..] else {
        return None;
    };
    let real = real_position([&first.name, &second.name])?;
    // An integer `i` beside a float `r` is more likely an index and a radius.
    let first_class = first.node.as_numbers()?.ty.class();
    let second_class = second.node.as_numbers()?.ty.class();
    if first_class != second_class || first.has.is_some() || second.has.is_some() {
        return None;
    }
    Some(ComplexParts {
        real: &record.members[real].node,
        imaginary: &record.members[1 - real].node,
    })
}

/// A column of the real and then the imaginary part of one row, if the numbers are complex.
pub(super) fn parts_of_number(numbers: &Numbers, row: usize) -> Result<Option<Node>> {
    let Some(part) = numbers.ty.part() else {
        return Ok(None);
    };
    let mut bytes = vec![0; numbers.ty.size()];
    numbers.read(row..row + 1, numbers.ty, &mut bytes)?;
    Ok(Some(Node::numbers(part, bytes)))
}

impl ComplexParts<'_> {
    /// One row as a column of one complex number, if the parts are floats.
    pub(super) fn join(&self, row: usize) -> Result<Option<Numbers>> {
        let mut widest = ElementType::F32;
        for part in [self.real, self.imaginary] {
            match part.as_numbers() {
                Some(numbers) if numbers.ty.class() != Class::Float => return Ok(None),
                Some(numbers) if numbers.ty.size() > widest.size() => widest = ElementType::F64,
                Some(_) => {}
                None => return Ok(None),
            }
        }
        let number = if widest == ElementType::F32 {
            let parts: [f32; 2] = [self.real.get(row)?, self.imaginary.get(row)?];
            single(ElementType::Complex64, bytemuck::bytes_of(&parts))
        } else {
            let parts: [f64; 2] = [self.real.get(row)?, self.imaginary.get(row)?];
            single(ElementType::Complex128, bytemuck::bytes_of(&parts))
        };
        Ok(Some(number))
    }
}

fn single(ty: ElementType, bytes: &[u8]) -> Numbers {
    Numbers::in_memory(ty, bytes.to_vec(), Author::OtherTool)
}
