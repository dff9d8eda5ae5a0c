//! Modules for `#[serde(with = "...")]`, for types that cannot be recognised on their own.

/// Stores any owned nalgebra matrix of numbers as an array of its logical shape.
///
/// `DMatrix`, `DVector` and `RowDVector` of the usual element types are stored so without it. In
/// other formats, the matrix keeps nalgebra's own form.
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Camera {
///     #[serde(with = "serde_hdf5::with::nalgebra")]
///     projection: nalgebra::Matrix3x4<f64>,
/// }
///
/// let camera = Camera { projection: nalgebra::Matrix3x4::identity() };
/// let value: serde_hdf5::Value = serde_hdf5::from_slice(&serde_hdf5::to_vec(&camera)?)?;
/// let projection = value.get("projection").and_then(|value| value.as_tensor());
/// assert_eq!(projection.unwrap().shape(), [3, 4]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[cfg(feature = "nalgebra")]
pub mod nalgebra {
    use nalgebra::allocator::Allocator;
    use nalgebra::{DefaultAllocator, Dim, OMatrix, Scalar};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::base::element::Element;
    use crate::base::error::Result;
    use crate::node::Body;
    use crate::{de, ser};

    /// For `serialize_with`.
    ///
    /// # Errors
    /// It fails if the serializer does.
    pub fn serialize<T, R, C, S>(
        matrix: &OMatrix<T, R, C>,
        serializer: S,
    ) -> Result<S::Ok, S::Error>
    where
        T: Element + Scalar,
        R: Dim,
        C: Dim,
        S: Serializer,
        DefaultAllocator: Allocator<R, C>,
        OMatrix<T, R, C>: Serialize,
    {
        ser::if_ours(serializer, |ours| ours.nalgebra(matrix))
            .unwrap_or_else(|other| matrix.serialize(other))
    }

    /// For `deserialize_with`.
    ///
    /// # Errors
    /// It fails if the stored array does not have the sizes that the type fixes, or if `T` cannot
    /// hold one of its numbers.
    pub fn deserialize<'de, T, R, C, D>(deserializer: D) -> Result<OMatrix<T, R, C>, D::Error>
    where
        T: Element + Scalar,
        R: Dim,
        C: Dim,
        D: Deserializer<'de>,
        DefaultAllocator: Allocator<R, C>,
        OMatrix<T, R, C>: Deserialize<'de>,
    {
        de::if_ours(deserializer, load).unwrap_or_else(Deserialize::deserialize)
    }

    fn load<'de, T, R, C>(deserializer: de::Deserializer) -> Result<OMatrix<T, R, C>>
    where
        T: Element + Scalar,
        R: Dim,
        C: Dim,
        DefaultAllocator: Allocator<R, C>,
        OMatrix<T, R, C>: Deserialize<'de>,
    {
        let value = deserializer.cursor().clone().bare()?;
        if let Some(array) = value.number_array()?
            && let Some([rows, cols]) = matrix_shape::<R, C>(&array.shape)
        {
            let elements = array.by_columns([rows, cols]).vec(0..rows * cols)?;
            let rows = R::from_usize(rows);
            let cols = C::from_usize(cols);
            return Ok(OMatrix::from_vec_generic(rows, cols, elements));
        }
        if matches!(value.body(), Body::Array(array) if array.shape.len() != 1) {
            let wanted = format!("a matrix of shape [{}, {}]", size::<R>(), size::<C>());
            return Err(value.mismatch(wanted));
        }
        // It was saved without this module, in nalgebra's own form.
        Deserialize::deserialize(deserializer)
    }

    /// The rows and columns of an array of this shape, if the matrix type can have them.
    fn matrix_shape<R: Dim, C: Dim>(shape: &[usize]) -> Option<[usize; 2]> {
        match *shape {
            [rows, cols] if allows::<R>(rows) && allows::<C>(cols) => Some([rows, cols]),
            [len] if allows::<R>(len) && allows::<C>(1) => Some([len, 1]),
            [len] if allows::<R>(1) && allows::<C>(len) => Some([1, len]),
            _ => None,
        }
    }

    fn allows<D: Dim>(len: usize) -> bool {
        D::try_to_usize().is_none_or(|fixed| fixed == len)
    }

    fn size<D: Dim>() -> String {
        match D::try_to_usize() {
            Some(len) => len.to_string(),
            None => "any".into(),
        }
    }
}
