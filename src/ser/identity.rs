//! Values that are known by their Rust type, and not by what they tell serde.
//!
//! Each function compares a generic type with a list of concrete ones. In an optimised build those
//! comparisons are constants, and only the matching branch is left.

use super::Serializer;
use crate::base::cast::{self, LifetimeFree};
use crate::base::element::{Element, ElementType, for_each_element};
use crate::base::error::Result;

/// Pushes a `Vec` or a slice of numbers, or of `Vec`s of numbers, without visiting its elements.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn push_if_slice<I: IntoIterator>(
    serializer: &mut Serializer,
    items: &I,
) -> Option<Result<()>> {
    macro_rules! try_element {
        ($element:ty) => {
            if cast::same::<I::Item, &$element>() {
                let numbers = as_slice::<I, $element>(items)?;
                return Some(
                    serializer.push_slice(<$element>::TYPE, bytemuck::cast_slice(numbers)),
                );
            }
            if cast::same::<I::Item, &Vec<$element>>() {
                let rows = as_slice::<I, Vec<$element>>(items)?;
                return Some(push_rows(serializer, rows));
            }
        };
    }
    for_each_element!(try_element);
    None
}

#[inline(always)]
fn as_slice<I, T: LifetimeFree>(items: &I) -> Option<&[T]> {
    match cast::borrowed::<I, Vec<T>>(items) {
        Some(vec) => Some(vec),
        None => cast::borrowed::<I, [T]>(items),
    }
}

fn push_rows<T: Element>(serializer: &mut Serializer, rows: &[Vec<T>]) -> Result<()> {
    serializer.push_slices(T::TYPE, rows.iter().map(|row| bytemuck::cast_slice(row)))
}

/// The type and the bytes of a value that is a number, so that the caller can do what its
/// `Serialize` would. Left to itself, the compiler inlines only some of those.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn as_number<T: ?Sized>(value: &T) -> Option<(ElementType, &[u8])> {
    macro_rules! try_element {
        ($element:ty) => {
            if let Some(number) = cast::borrowed::<T, $element>(value) {
                return Some((<$element>::TYPE, bytemuck::bytes_of(number)));
            }
        };
    }
    // The size rules most types out at once, which keeps unoptimised builds quick.
    if size_of_val(value) <= size_of::<u128>() {
        for_each_element!(try_element);
    }
    None
}

/// Pushes a complex number or a nalgebra matrix, which to serde are tuples like any other, or a
/// large ndarray, which would give its elements one by one.
#[cfg_attr(not(debug_assertions), inline(always))]
#[allow(unused_variables, reason = "all kinds are behind features")]
pub(super) fn push_if_known<T: ?Sized>(
    serializer: &mut Serializer,
    value: &T,
) -> Option<Result<()>> {
    #[cfg(feature = "complex")]
    {
        macro_rules! try_complex {
            ($complex:ty) => {
                if let Some(number) = cast::borrowed::<T, $complex>(value) {
                    serializer.push_number(<$complex>::TYPE, bytemuck::bytes_of(number));
                    return Some(Ok(()));
                }
            };
        }
        try_complex!(num_complex::Complex32);
        try_complex!(num_complex::Complex64);
    }

    #[cfg(feature = "ndarray")]
    if super::ndarray::may_be_from_ndarray::<T>()
        && let Some(pushed) = super::ndarray::push_if_owned(serializer, cast::Erased::new(value))
    {
        return Some(pushed);
    }

    // These are the sizes of a reference, a vector and a matrix.
    #[cfg(feature = "nalgebra")]
    if matches!(size_of_val(value), 8 | 32 | 40) {
        macro_rules! try_matrix {
            ($matrix:ty) => {
                if let Some(matrix) = cast::borrowed::<T, $matrix>(value) {
                    return Some(serializer.nalgebra(matrix));
                }
            };
        }
        macro_rules! try_element {
            ($element:ty) => {
                try_matrix!(nalgebra::DMatrix<$element>);
                try_matrix!(nalgebra::DVector<$element>);
                try_matrix!(nalgebra::RowDVector<$element>);
            };
        }
        crate::array::crates::for_each_nalgebra_element!(try_element);
    }
    None
}

#[cfg(feature = "nalgebra")]
impl Serializer {
    /// Pushes a nalgebra matrix from its own memory.
    pub(crate) fn nalgebra<T, R, C, S>(
        &mut self,
        matrix: &nalgebra::Matrix<T, R, C, S>,
    ) -> Result<()>
    where
        T: Element,
        R: nalgebra::Dim,
        C: nalgebra::Dim,
        S: nalgebra::RawStorage<T, R, C> + nalgebra::IsContiguous,
    {
        use super::arrays::{ElementOrder, NewArray};
        use crate::column::ArrayType;
        use crate::format::Form;

        let form = match (R::try_to_usize(), C::try_to_usize()) {
            (None, None) => Form::Nalgebra,
            (None, Some(_)) => Form::NalgebraFixedColumns,
            (Some(_), None) => Form::NalgebraFixedRows,
            (Some(_), Some(_)) => Form::NalgebraFixed,
        };
        let is_column_vector = C::try_to_usize() == Some(1);
        let shape = if is_column_vector {
            vec![matrix.nrows()]
        } else {
            vec![matrix.nrows(), matrix.ncols()]
        };
        let array = NewArray::at(
            self.slot,
            ArrayType {
                form,
                element: T::TYPE,
                shape,
            },
        );
        self.push_array(
            array,
            ElementOrder::ByColumns,
            bytemuck::cast_slice(matrix.as_slice()),
        )
    }
}
