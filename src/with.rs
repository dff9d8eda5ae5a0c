//! Helpers for `#[serde(with = "...")]`, for types that cannot be recognised on their own.

/// Stores any owned nalgebra matrix of numbers as an array of its logical shape.
///
/// `DMatrix`, `DVector` and `RowDVector` of the usual element types need no helper.
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Camera {
///     #[serde(with = "serde_hdf5::with::nalgebra")]
///     projection: nalgebra::Matrix3x4<f64>,
/// }
/// ```
#[cfg(feature = "nalgebra")]
pub mod nalgebra {
    use nalgebra::allocator::Allocator;
    use nalgebra::{DefaultAllocator, Dim, OMatrix, Scalar};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Element;
    use crate::node::{Node, present};

    /// For `serialize_with`.
    pub fn serialize<T, R, C, S>(matrix: &OMatrix<T, R, C>, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Element + Scalar,
        R: Dim,
        C: Dim,
        S: Serializer,
        DefaultAllocator: Allocator<R, C>,
        OMatrix<T, R, C>: Serialize,
    {
        crate::ser::if_ours(serializer, |ours| ours.nalgebra(matrix)).unwrap_or_else(|other| matrix.serialize(other))
    }

    /// For `deserialize_with`.
    pub fn deserialize<'de, T, R, C, D>(deserializer: D) -> Result<OMatrix<T, R, C>, D::Error>
    where
        T: Element + Scalar,
        R: Dim,
        C: Dim,
        D: Deserializer<'de>,
        DefaultAllocator: Allocator<R, C>,
        OMatrix<T, R, C>: Deserialize<'de>,
    {
        let native = |ours: crate::Deserializer| {
            let (at, fixed) = (ours.at.clone().bare()?, [R::try_to_usize(), C::try_to_usize()]);
            let fits = |shape: &[usize; 2]| {
                shape.iter().zip(fixed).all(|(&len, fixed)| fixed.is_none_or(|fixed| fixed == len))
            };
            let dense = at.dense()?.filter(|dense| dense.numbers().is_some());
            let shape = dense.as_ref().and_then(|dense| match dense.shape[..] {
                [rows, cols] => Some([rows, cols]).filter(fits),
                [len] => [[len, 1], [1, len]].into_iter().find(fits),
                _ => None,
            });
            match dense.zip(shape) {
                Some((dense, [rows, cols])) => {
                    let Node::Numbers(by_columns) = &*present::transposed(dense.leaf, dense.start, [rows, cols]) else {
                        unreachable!("they are numbers")
                    };
                    Ok(OMatrix::from_vec_generic(
                        R::from_usize(rows),
                        C::from_usize(cols),
                        by_columns.vec(0..rows * cols)?,
                    ))
                }
                None if matches!(&*at.node, Node::Array(array) if array.shape.len() != 1) => {
                    let [rows, cols] = fixed.map(|fixed| fixed.map_or("any".into(), |len| len.to_string()));
                    Err(at.mismatch(format_args!("a matrix of shape [{rows}, {cols}]")))
                }
                // It was saved without the helper.
                None => Deserialize::deserialize(ours),
            }
        };
        crate::de::if_ours(deserializer, native).unwrap_or_else(Deserialize::deserialize)
    }
}
