//! The scale-offset filter. It stores each number's distance from the chunk's minimum, in as few
//! bits as the largest distance needs. Floats are first multiplied by a power of ten and rounded.

use super::bits::BitReader;

/// A chunk starts with the bits of each distance, the size of the minimum, the minimum, and padding.
const HEADER_BYTES: usize = 21;
const MINIMUM_OFFSET: usize = 5;

/// The two values of the first parameter that libhdf5 implements.
const DECIMAL_FLOATS: u32 = 0;
const INTEGERS: u32 = 2;

/// What the filter's parameters say.
struct Settings {
    scaling: Scaling,
    elements: usize,
    element_size: usize,
    is_big_endian: bool,
    /// The bits of the dataset's fill value. The largest distance stands for it.
    fill_value: Option<u64>,
}

enum Scaling {
    /// The writer may have asked for a number of bits.
    Integer { requested_bits: usize },
    /// So many digits after the decimal point are kept.
    Decimal { digits: i32 },
}

impl Settings {
    fn parse(parameters: &[u32]) -> Option<Self> {
        let [method, factor, elements, _class, size, rest @ ..] = parameters else {
            return None;
        };
        let [_sign, order, has_fill_value, fill_low, fill_high, ..] = rest else {
            return None;
        };
        let scaling = match (*method, size) {
            (INTEGERS, 1 | 2 | 4 | 8) => Scaling::Integer {
                requested_bits: *factor as usize,
            },
            (DECIMAL_FLOATS, 4 | 8) => Scaling::Decimal {
                digits: *factor as i32,
            },
            _ => return None,
        };
        let fill_value = u64::from(*fill_high) << 32 | u64::from(*fill_low);
        Some(Self {
            scaling,
            elements: *elements as usize,
            element_size: *size as usize,
            is_big_endian: *order == 1,
            fill_value: (*has_fill_value == 1).then_some(fill_value),
        })
    }

    /// The bits of the number that lies `distance` above the one whose bits are `minimum`.
    fn restore(&self, distance: u64, minimum: u64) -> u64 {
        match self.scaling {
            Scaling::Integer { .. } => minimum.wrapping_add(distance),
            // The arithmetic is done in the stored type, so that it rounds as libhdf5's does.
            Scaling::Decimal { digits } if self.element_size == size_of::<f32>() => {
                let distance = distance as f32 / 10f32.powf(digits as f32);
                (distance + f32::from_bits(minimum as u32)).to_bits().into()
            }
            Scaling::Decimal { digits } => {
                let distance = distance as f64 / 10f64.powf(digits.into());
                (distance + f64::from_bits(minimum)).to_bits()
            }
        }
    }
}

/// Only integers are kept exactly, and only if the filter may choose the number of bits.
pub(super) fn is_lossless(parameters: &[u32]) -> bool {
    parameters.starts_with(&[INTEGERS, 0])
}

/// Returns the number of bytes written, or `None` if the input is damaged or the output too short.
pub(super) fn undo(parameters: &[u32], input: &[u8], output: &mut [u8]) -> Option<usize> {
    let settings = Settings::parse(parameters)?;
    let size = settings.element_size;
    let output = output.get_mut(..settings.elements.checked_mul(size)?)?;
    if let Scaling::Integer { requested_bits } = settings.scaling
        && requested_bits == 8 * size
    {
        output.copy_from_slice(input.get(..output.len())?);
        return Some(output.len());
    }

    let (header, packed) = input.split_at_checked(HEADER_BYTES)?;
    let bits = u32::from_le_bytes(*header.first_chunk()?) as usize;
    let minimum = u64::from_le_bytes(*header[MINIMUM_OFFSET..].first_chunk()?);
    if bits > 8 * size {
        return None;
    }
    if bits == 8 * size {
        // Nothing could be saved, so the numbers are stored whole.
        output.copy_from_slice(packed.get(..output.len())?);
    } else {
        let largest_distance = (1 << bits) - 1;
        let mut stream = BitReader::new(packed);
        for element in output.chunks_exact_mut(size) {
            let distance = stream.take(bits)?;
            let number = match settings.fill_value {
                Some(fill_value) if distance == largest_distance => fill_value,
                _ => settings.restore(distance, minimum),
            };
            element.copy_from_slice(&number.to_le_bytes()[..size]);
        }
    }

    if settings.is_big_endian {
        output.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    Some(output.len())
}
