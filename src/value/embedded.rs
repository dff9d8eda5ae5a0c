//! A value inside a [`Value`] that stays in its own type.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::{Value, to_value};
use crate::array::TensorView;
use crate::base::error::{Result, bail};
use crate::column::ArrayType;
use crate::format::Form;
use crate::options::{Hint, Layout};
use crate::ser::{Native, Serializer};

/// Anything that serializes, as a part of a [`Value`]. Cloning it is cheap.
///
/// It is serialized only when the `Value` is. So an array can stay in its owner's memory, or be made
/// when its turn comes.
///
/// ```
/// use std::sync::Arc;
///
/// use serde_hdf5::{Embedded, Matrix, Value};
///
/// let weights = Arc::new(Matrix::new(1, 2, vec![0.5f32, 1.5])?);
/// let value = Value::Sequence(vec!["dense".into(), Embedded::new(weights.clone()).into()]);
///
/// let bytes = serde_hdf5::to_vec(&value)?;
/// let (_, loaded): (String, Matrix<f32>) = serde_hdf5::from_slice(&bytes)?;
/// assert_eq!(loaded, *weights);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// Two are equal if they would load as equal `Value`s.
#[derive(Clone)]
pub struct Embedded(Arc<dyn Content>);

trait Content: Any + Send + Sync {
    fn push(&self, serializer: &mut Serializer) -> Result<()>;
}

impl<T: Serialize + Any + Send + Sync> Content for T {
    fn push(&self, serializer: &mut Serializer) -> Result<()> {
        self.serialize(serializer)
    }
}

/// What gives the elements of an array to a function, for as long as that runs.
struct Lender<F> {
    form: Form,
    lend: F,
}

impl<F> Content for Lender<F>
where
    F: Fn(&mut dyn FnMut(TensorView<'_>) -> Result<()>) -> Result<()> + Any + Send + Sync,
{
    fn push(&self, serializer: &mut Serializer) -> Result<()> {
        (self.lend)(&mut |view| {
            let ty = ArrayType {
                form: self.form,
                element: view.element_type(),
                shape: view.shape().to_vec(),
            };
            serializer.push_row_major(ty, view.as_bytes())
        })
    }
}

/// A value with a layout of its own.
struct LaidOut(Layout, Value);

impl Content for LaidOut {
    fn push(&self, serializer: &mut Serializer) -> Result<()> {
        let hint = Hint {
            layout: Some(self.0),
            ..Hint::default()
        };
        // A struct's own fields would take the hint, so its entries go as a map.
        let content =
            Native(|serializer: &mut Serializer| super::save::as_collection(&self.1, serializer));
        serializer.hinted(hint, &content)
    }
}

impl Embedded {
    /// A value that [`Embedded::downcast`] can give back.
    pub fn new<T: Serialize + Any + Send + Sync>(value: Arc<T>) -> Self {
        Self(value)
    }

    /// An array whose elements are somebody else's. When it is saved, `lend` must call its argument
    /// once, with a view of them. The array gets one of the [forms](crate::Tensor::form).
    ///
    /// ```
    /// use serde_hdf5::{Embedded, TensorView, Value};
    ///
    /// let squares = Embedded::array("plain", |save| save(TensorView::new(&[3], &[1u8, 4, 9])?))?;
    /// assert_eq!(serde_hdf5::from_value::<Vec<u8>>(&Value::from(squares))?, [1, 4, 9]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if no array has a form of this name.
    pub fn array(
        form: &str,
        lend: impl Fn(&mut dyn FnMut(TensorView<'_>) -> Result<()>) -> Result<()> + Any + Send + Sync,
    ) -> Result<Self> {
        match Form::named(form) {
            Some(form) if form.is_of_arrays() => Ok(Self(Arc::new(Lender { form, lend }))),
            _ => bail!(Invalid, "an array cannot have the form `{form}`"),
        }
    }

    /// A collection that is stored in this layout, as if it were a field with that hint.
    pub fn in_layout(layout: Layout, collection: Value) -> Self {
        Self(Arc::new(LaidOut(layout, collection)))
    }

    /// What it holds, if that is a `T`.
    ///
    /// # Errors
    /// Otherwise it gives itself back.
    pub fn downcast<T: Any + Send + Sync>(self) -> Result<Arc<T>, Self> {
        let content: Arc<dyn Any + Send + Sync> = self.0.clone();
        content.downcast().map_err(|_| self)
    }

    pub(super) fn push(&self, serializer: &mut Serializer) -> Result<()> {
        self.0.push(serializer)
    }
}

impl From<Embedded> for Value {
    fn from(embedded: Embedded) -> Self {
        Self::Embedded(embedded)
    }
}

impl PartialEq for Embedded {
    fn eq(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|embedded| to_value(&Value::from(embedded.clone())));
        matches!((own, other), (Ok(own), Ok(other)) if own == other)
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Embedded").finish_non_exhaustive()
    }
}
