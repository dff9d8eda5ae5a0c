//! Types that say too little to serde, and are known by their type id.

use super::Serializer;
use super::column::Id;
use crate::cast;
use crate::element::{Element, ElementType, for_each_common_element, for_each_element};
use crate::error::Result;

impl Serializer {
    /// Pushes a `Vec` or slice of numbers, or of `Vec`s of them, without visiting the elements.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn collection_by_identity<I: IntoIterator>(&mut self, items: &I) -> Option<Result<()>> {
        macro_rules! try_element {
            ($element:ty) => {
                if cast::same::<I::Item, &$element>() {
                    return as_slice::<I, $element>(items)
                        .map(|slice| self.slice(<$element>::TYPE, bytemuck::cast_slice(slice)));
                }
                if cast::same::<I::Item, &Vec<$element>>() {
                    return as_slice::<I, Vec<$element>>(items).map(|rows| self.rows_of(rows));
                }
            };
        }
        for_each_element!(try_element);
        None
    }

    fn rows_of<T: Element>(&mut self, rows: &[Vec<T>]) -> Result<()> {
        self.rows(T::TYPE, rows.iter().map(|row| bytemuck::cast_slice(row)))
    }

    /// Pushes a number or an optional one, as serde's own impl would have it pushed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn shortcut<T: ?Sized>(&mut self, slot: Id, value: &T) -> bool {
        let columns = &mut self.store.columns;
        macro_rules! try_element {
            ($element:ty) => {
                if let Some(number) = cast::borrowed::<T, $element>(value) {
                    columns.push_numbers(slot, <$element>::TYPE, bytemuck::bytes_of(number));
                    return true;
                }
                if let Some(option) = cast::borrowed::<T, Option<$element>>(value) {
                    let content = columns.push_optional(slot, option.is_some());
                    if let Some(number) = option {
                        columns.push_numbers(content, <$element>::TYPE, bytemuck::bytes_of(number));
                    }
                    return true;
                }
            };
        }
        if size_of_val(value) <= 16 {
            for_each_common_element!(try_element);
        }
        false
    }

    /// Pushes a complex number or a nalgebra matrix, which serde sees as tuples.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[allow(unused_variables, unused_macros, reason = "both are behind features")]
    pub(super) fn by_identity<T: ?Sized>(&mut self, value: &T) -> Option<Result<()>> {
        macro_rules! try_complex {
            ($complex:ty) => {
                if let Some(number) = cast::borrowed::<T, $complex>(value) {
                    self.store.columns.push_numbers(self.slot, <$complex>::TYPE, bytemuck::bytes_of(number));
                    return Some(Ok(()));
                }
            };
        }
        #[cfg(feature = "complex")]
        for_each_element!(try_complex: num_complex::Complex32, num_complex::Complex64);

        macro_rules! try_matrices {
            ($element:ty) => {
                try_matrices!(nalgebra::DMatrix<$element>, nalgebra::DVector<$element>, nalgebra::RowDVector<$element>);
            };
            ($($matrix:ty),+) => {$(
                if let Some(matrix) = cast::borrowed::<T, $matrix>(value) {
                    return Some(self.nalgebra(matrix));
                }
            )+};
        }
        // The size rules most types out at once, which keeps unoptimised builds quick.
        #[cfg(feature = "nalgebra")]
        if matches!(size_of_val(value), 8 | 32 | 40) {
            crate::array::crates::for_each_nalgebra_element!(try_matrices);
        }
        None
    }

    #[cfg(feature = "nalgebra")]
    pub(crate) fn nalgebra<T, R, C, S>(&mut self, matrix: &nalgebra::Matrix<T, R, C, S>) -> Result<()>
    where
        T: Element,
        R: nalgebra::Dim,
        C: nalgebra::Dim,
        S: nalgebra::RawStorage<T, R, C> + nalgebra::IsContiguous,
    {
        use crate::format::Form;
        let form = match (R::try_to_usize(), C::try_to_usize()) {
            (None, None) => Form::Nalgebra,
            (None, Some(_)) => Form::NalgebraFixedColumns,
            (Some(_), None) => Form::NalgebraFixedRows,
            (Some(_), Some(_)) => Form::NalgebraFixed,
        };
        let shape = [matrix.nrows(), matrix.ncols()];
        let rank = if C::try_to_usize() == Some(1) { 1 } else { 2 };
        self.array(self.slot, form, T::TYPE, &shape[..rank], bytemuck::cast_slice(matrix.as_slice()))
    }
}

/// The type and the bytes of a value that is a number.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn number<T: ?Sized>(value: &T) -> Option<(ElementType, &[u8])> {
    macro_rules! try_element {
        ($element:ty) => {
            if let Some(number) = cast::borrowed::<T, $element>(value) {
                return Some((<$element>::TYPE, bytemuck::bytes_of(number)));
            }
        };
    }
    for_each_element!(try_element);
    None
}

#[inline(always)]
fn as_slice<I, T: 'static>(items: &I) -> Option<&[T]> {
    cast::borrowed::<I, [T]>(items).or_else(|| cast::borrowed::<I, Vec<T>>(items).map(Vec::as_slice))
}
