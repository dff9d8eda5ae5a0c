//! Giving the rows that have no value a filler, so that a dataset has an element for each row.

use std::borrow::Cow;

use crate::base::element::{Class, ElementType, convert};
use crate::base::error::Result;
use crate::base::memory;

/// Spreads numbers over the entries of a mask. A float's filler is NaN, so that a row without a
/// value stands out, and any other is zero.
pub(crate) fn spread_numbers<'a>(
    ty: ElementType,
    packed: &'a [u8],
    mask: Option<&[u8]>,
) -> Result<Cow<'a, [u8]>> {
    let mut filler = [0; 16];
    let filler = &mut filler[..ty.size()];
    if ty.class() == Class::Float {
        // We cannot convert to a long double, so its filler stays zero.
        let _ = convert(ElementType::F64, &f64::NAN.to_le_bytes(), ty, filler);
    }
    spread(packed.into(), filler, mask)
}

/// Spreads elements of the size of `filler` over the entries of a mask.
pub(crate) fn spread<'a>(
    packed: Cow<'a, [u8]>,
    filler: &[u8],
    mask: Option<&[u8]>,
) -> Result<Cow<'a, [u8]>> {
    let Some(mask) = mask else {
        return Ok(packed);
    };
    let spread_sized = match filler.len() {
        1 => spread_sized::<1>,
        2 => spread_sized::<2>,
        4 => spread_sized::<4>,
        8 => spread_sized::<8>,
        _ => spread_sized::<16>,
    };
    let mut target = memory::zeroed(mask.len() * filler.len())?;
    spread_sized(&packed, filler, mask, &mut target);
    Ok(target.into())
}

/// With the size a constant, and no branch on the mask, this runs at the speed of memory.
fn spread_sized<const N: usize>(packed: &[u8], filler: &[u8], mask: &[u8], target: &mut [u8]) {
    let (packed, _) = packed.as_chunks::<N>();
    let (target, _) = target.as_chunks_mut::<N>();
    let filler = filler
        .first_chunk::<N>()
        .expect("the filler is one element");
    let mut next = 0;
    for (element, &is_present) in target.iter_mut().zip(mask) {
        let choices = [filler, packed.get(next).unwrap_or(filler)];
        *element = *choices[usize::from(is_present & 1)];
        next += usize::from(is_present);
    }
}
