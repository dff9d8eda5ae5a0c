//! Saving ndarray's owned arrays straight from their memory.
//!
//! This is only quicker. An array of another version of ndarray, a view, or one whose elements are
//! not in row-major order goes through serde, and gives the same file.

use ndarray::{ArcArray, Array, ArrayRef, Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};

use super::Serializer;
use super::arrays::{ElementOrder, NewArray};
use crate::base::cast::{Erased, LifetimeFree};
use crate::base::element::{Element, for_each_element};
use crate::base::error::Result;
use crate::base::region::MAX_RANK;
use crate::column::ArrayType;
use crate::format::Form;
use crate::format::arrangement::LARGE_ARRAY_BYTES;

/// A first test, which is a constant in an optimised build. It goes by the type's name, whose text Rust
/// does not promise, so a wrong answer must cost nothing but time.
#[inline(always)]
pub(super) fn may_be_from_ndarray<T: ?Sized>() -> bool {
    let name = std::any::type_name::<T>();
    name.starts_with("ndarray::") || name.starts_with("&ndarray::")
}

/// Pushes the value if it is a large array that owns its elements, in row-major order.
pub(super) fn push_if_owned(serializer: &mut Serializer, value: Erased<'_>) -> Option<Result<()>> {
    let (ty, bytes) = elements_of_any_type(value)?;
    if bytes.len() < LARGE_ARRAY_BYTES || ty.shape.len() > MAX_RANK {
        return None;
    }
    let array = NewArray::at(serializer.slot, ty);
    Some(serializer.push_array(array, ElementOrder::ByRows, bytes))
}

type Elements<'a> = (ArrayType, &'a [u8]);

fn elements_of_any_type(value: Erased<'_>) -> Option<Elements<'_>> {
    macro_rules! try_element {
        ($element:ty) => {
            if let Some(elements) = elements_of_any_rank::<$element>(value) {
                return Some(elements);
            }
        };
    }
    for_each_element!(try_element);
    None
}

fn elements_of_any_rank<T: Element>(value: Erased<'_>) -> Option<Elements<'_>> {
    elements::<T, Ix1>(value)
        .or_else(|| elements::<T, Ix2>(value))
        .or_else(|| elements::<T, Ix3>(value))
        .or_else(|| elements::<T, Ix4>(value))
        .or_else(|| elements::<T, Ix5>(value))
        .or_else(|| elements::<T, Ix6>(value))
        .or_else(|| elements::<T, IxDyn>(value))
}

fn elements<T: Element, D: Dimension + LifetimeFree>(value: Erased<'_>) -> Option<Elements<'_>> {
    let array: &ArrayRef<T, D> = match value.borrowed::<Array<T, D>>() {
        Some(array) => array,
        None => value.borrowed::<ArcArray<T, D>>()?,
    };
    let bytes = bytemuck::cast_slice(array.as_slice()?);
    let ty = ArrayType {
        form: Form::Ndarray,
        element: T::TYPE,
        shape: array.shape().to_vec(),
    };
    Some((ty, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_still_names_arrays_after_their_crate() {
        assert!(may_be_from_ndarray::<Array<f32, Ix2>>());
        assert!(may_be_from_ndarray::<&ArcArray<u8, IxDyn>>());
        assert!(!may_be_from_ndarray::<Vec<Array<f32, Ix2>>>());
    }
}
