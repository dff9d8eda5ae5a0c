//! A tensor whose elements stay where they are.

use serde::{Serialize, Serializer};

use super::Tensor;
use super::tensor::check_elements;
use crate::base::element::{Element, ElementType};
use crate::base::error::Result;

/// A borrowed row-major array, which saves exactly as a [`Tensor`] does and loads as one.
///
/// A large one goes from its owner's memory straight to the file.
///
/// ```
/// use serde_hdf5::{Tensor, TensorView};
///
/// let weights = [0.5f32; 6];
/// let bytes = serde_hdf5::to_vec(&TensorView::new(&[2, 3], &weights)?)?;
///
/// let loaded: Tensor = serde_hdf5::from_slice(&bytes)?;
/// assert_eq!(loaded.shape(), [2, 3]);
/// assert_eq!(loaded.as_slice::<f32>()?, weights);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename = "Tensor")]
pub struct TensorView<'a> {
    dtype: ElementType,
    shape: &'a [usize],
    #[serde(serialize_with = "serialize_bytes")]
    data: &'a [u8],
}

fn serialize_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> TensorView<'a> {
    /// A view of elements.
    ///
    /// # Errors
    /// It fails unless the shape has as many elements as `data`.
    pub fn new<T: Element>(shape: &'a [usize], data: &'a [T]) -> Result<Self> {
        Self::from_bytes(T::TYPE, shape, bytemuck::cast_slice(data))
    }

    /// A view of little-endian bytes, which need not be aligned.
    ///
    /// # Errors
    /// It fails unless the bytes fill the shape exactly, or if a bool is neither 0 nor 1.
    pub fn from_bytes(
        element_type: ElementType,
        shape: &'a [usize],
        bytes: &'a [u8],
    ) -> Result<Self> {
        check_elements(element_type, shape, bytes)?;
        Ok(Self {
            dtype: element_type,
            shape,
            data: bytes,
        })
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.dtype
    }

    /// The length of each axis. It is empty for a scalar.
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The elements as little-endian bytes.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.data
    }
}

impl<'a> From<&'a Tensor> for TensorView<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self {
            dtype: tensor.element_type(),
            shape: tensor.shape(),
            data: tensor.as_bytes(),
        }
    }
}
