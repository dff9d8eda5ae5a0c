//! The n-bit filter, which stores only those bits of an element that its datatype uses.
//!
//! The filter's parameters describe the datatype once more: its class, its size, and then what the
//! class needs.

use std::ops::Range;

use super::bits::BitReader;

const NUMBER: usize = 1;
const ARRAY: usize = 2;
const COMPOUND: usize = 3;
/// Any other type, which keeps all its bits.
const UNCHANGED: usize = 4;

const MAX_NESTING: usize = 32;

/// Which bits of an element are stored.
struct Packing {
    size: usize,
    parts: Parts,
}

enum Parts {
    Number {
        is_big_endian: bool,
        bits: Range<usize>,
    },
    Array(Box<Packing>),
    /// Each member comes with its offset.
    Compound(Vec<(usize, Packing)>),
    Unchanged,
}

/// Returns the number of bytes written, or `None` if the input is damaged or the output too short.
pub(super) fn undo(parameters: &[u32], input: &[u8], output: &mut [u8]) -> Option<usize> {
    let [_count, uses_all_bits, elements, description @ ..] = parameters else {
        return None;
    };
    if *uses_all_bits != 0 {
        output.get_mut(..input.len())?.copy_from_slice(input);
        return Some(input.len());
    }

    let packing = Packing::parse(&mut description.iter(), 0)?;
    let output = output.get_mut(..packing.size.checked_mul(*elements as usize)?)?;
    output.fill(0);
    let mut stream = BitReader::new(input);
    for element in output.chunks_exact_mut(packing.size) {
        packing.unpack(&mut stream, element)?;
    }
    Some(output.len())
}

impl Packing {
    /// Every packing that this returns stores at least one bit, so that unpacking it makes progress.
    fn parse(parameters: &mut std::slice::Iter<'_, u32>, depth: usize) -> Option<Self> {
        let next = |parameters: &mut std::slice::Iter<'_, u32>| Some(*parameters.next()? as usize);
        let class = next(parameters)?;
        let size = next(parameters)?;
        if size == 0 || depth > MAX_NESTING {
            return None;
        }
        let parts = match class {
            NUMBER => {
                let is_big_endian = next(parameters)? == 1;
                let precision = next(parameters)?;
                let offset = next(parameters)?;
                let bits = offset..offset.checked_add(precision)?;
                if bits.is_empty() || bits.end > size.checked_mul(8)? {
                    return None;
                }
                Parts::Number {
                    is_big_endian,
                    bits,
                }
            }
            ARRAY => {
                let item = Self::parse(parameters, depth + 1)?;
                if !size.is_multiple_of(item.size) {
                    return None;
                }
                Parts::Array(Box::new(item))
            }
            COMPOUND => {
                let mut members = Vec::new();
                for _ in 0..next(parameters)? {
                    let offset = next(parameters)?;
                    members.push((offset, Self::parse(parameters, depth + 1)?));
                }
                if members.is_empty() {
                    return None;
                }
                Parts::Compound(members)
            }
            UNCHANGED => Parts::Unchanged,
            _ => return None,
        };
        Some(Self { size, parts })
    }

    fn unpack(&self, stream: &mut BitReader<'_>, element: &mut [u8]) -> Option<()> {
        match &self.parts {
            Parts::Number {
                is_big_endian,
                bits,
            } => {
                unpack_number(stream, bits, element)?;
                if *is_big_endian {
                    element.reverse();
                }
            }
            Parts::Array(item) => {
                for target in element.chunks_exact_mut(item.size) {
                    item.unpack(stream, target)?;
                }
            }
            Parts::Compound(members) => {
                for (offset, member) in members {
                    member.unpack(stream, element.get_mut(*offset..offset + member.size)?)?;
                }
            }
            Parts::Unchanged => {
                for byte in element {
                    *byte = stream.take(8)? as u8;
                }
            }
        }
        Some(())
    }
}

/// Fills some bits of a little-endian number, from the most significant one down.
fn unpack_number(stream: &mut BitReader<'_>, bits: &Range<usize>, number: &mut [u8]) -> Option<()> {
    for byte in (bits.start / 8..bits.end.div_ceil(8)).rev() {
        let low = bits.start.max(8 * byte);
        let high = bits.end.min(8 * byte + 8);
        number[byte] = (stream.take(high - low)? << (low % 8)) as u8;
    }
    Some(())
}
