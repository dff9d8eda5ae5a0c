//! A type's parameters at run time.

use std::any::TypeId;

use super::merge::{Slot, Verdict};
use super::path::join;
use super::text::{self, TextDeserializer};
use crate::base::error::Result;
use crate::format::names;
use crate::value::Value;

/// Lists, gets and sets a type's parameters by their saved names. [Derive](macro@crate::Reflect)
/// it. It also lets [`load_into`](crate::load_into()) change the type in place.
///
/// A path goes through fields that derive it too, and through options, boxes, vectors, arrays,
/// tuples, maps, [`Shared`](crate::Shared) values and trait objects of those.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use serde_hdf5::{Reflect, Value};
///
/// #[derive(Serialize, Deserialize, Reflect)]
/// struct Adam {
///     /// The step size.
///     rate: f32,
///     betas: (f32, f32),
/// }
///
/// let mut adam = Adam { rate: 0.1, betas: (0.9, 0.999) };
/// assert_eq!(adam.parameters()[0].description, "The step size.");
///
/// adam.set_parameter("rate", 0.5.into())?;
/// adam.set_parameter_from_str("betas/0", "0.8")?;
/// assert_eq!(adam.parameter("rate")?, Value::F32(0.5));
/// assert_eq!(adam.betas, (0.8, 0.999));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub trait Reflect {
    /// Every field, each followed by the fields inside it.
    ///
    /// The elements of a sequence or a tuple are not listed themselves, although paths reach them.
    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        self.list_parameters("", &mut parameters);
        parameters
    }

    /// The value of the parameter at a path such as `kernel/width`. The empty path is the whole.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if the path leads nowhere, as it does through a
    /// `None`, past the end of a sequence, or into another variant than the one that is held.
    /// Otherwise it fails as [`to_value`](crate::to_value) does.
    fn parameter(&self, path: &str) -> Result<Value>;

    /// Changes a parameter, converting the value as a load does.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if the path leads nowhere, or into a type that does
    /// not implement this trait. [`Invalid`](crate::ErrorKind::Invalid) if it has an empty name, as
    /// `layers/` does. Otherwise it fails as [`from_value`](crate::from_value) does. An error changes
    /// nothing.
    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()>;

    /// Changes a parameter to what a text says, such as an argument of a command line.
    ///
    /// The parameter's own type decides how the text is read:
    ///
    /// | Type | Text |
    /// |---|---|
    /// | number, `bool`, `char` | `3`, `1_000`, `1e-3`, `true`, `TRUE`, `x` |
    /// | string | the text as it is, so `007` stays `007` |
    /// | option | `None`, `none` or `null`; anything else is the content, and `"none"` is that word |
    /// | sequence, tuple | `[1, 2]`, `(1, 2)` or `1,2` |
    /// | matrix, array | `[[1, 2], [3, 4]]` |
    /// | struct, map | `{rate: 0.1, name: "a, b"}` |
    /// | enum, trait object | `Constant`, or `{Decay: {rate: 0.9}}` |
    ///
    /// Inside brackets, a string needs single or double quotes if it has commas, brackets or outer
    /// spaces. `1,000` is an error, since it may be one number or two.
    ///
    /// ```
    /// # use serde::{Deserialize, Serialize};
    /// # use serde_hdf5::Reflect;
    /// #[derive(Default, Serialize, Deserialize, Reflect)]
    /// struct Config {
    ///     run: String,
    ///     clip: Option<f32>,
    ///     widths: Vec<u32>,
    /// }
    ///
    /// let mut config = Config::default();
    /// for argument in ["run=007", "clip=1e-3", "widths=[64, 32]"] {
    ///     let (path, text) = argument.split_once('=').unwrap();
    ///     config.set_parameter_from_str(path, text)?;
    /// }
    /// assert_eq!(config.run, "007");
    /// assert_eq!(config.clip, Some(0.001));
    /// assert_eq!(config.widths, [64, 32]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// In an impl that is written by hand, the parameter's present value stands for its type.
    ///
    /// # Errors
    ///
    /// As [`Reflect::set_parameter`], and [`Mismatch`](crate::ErrorKind::Mismatch) or
    /// [`Range`](crate::ErrorKind::Range) if the text is no value of the type. An error changes
    /// nothing.
    fn set_parameter_from_str(&mut self, path: &str, text: &str) -> Result<()> {
        let present = self.parameter(path)?;
        let first_error = match text::parse_like(&present, text) {
            Ok(value) => match self.set_parameter(path, value) {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
            Err(error) => error.within(path),
        };

        // A `Value` does not show that its type is an option, and `None` does not show of what.
        let second_guess = if TextDeserializer::new(text).is_none() {
            Value::None
        } else if present == Value::None {
            Value::from(text)
        } else {
            return Err(first_error);
        };
        self.set_parameter(path, second_guess).or(Err(first_error))
    }

    /// Changes a parameter in either way, so that a container follows a path with one method.
    #[doc(hidden)]
    fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
        match value {
            NewValue::Value(value) => self.set_parameter(path, value.clone()),
            NewValue::Text(text) => self.set_parameter_from_str(path, text),
        }
    }

    /// Adds the parameters inside this value, whose own path is `prefix`.
    #[doc(hidden)]
    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>);

    /// Whether no value of this type has parameters inside it.
    #[doc(hidden)]
    fn is_leaf(&self) -> bool {
        false
    }

    /// Takes a walk of `load_into` through the parts of this value.
    #[doc(hidden)]
    fn merge_parts(&mut self, _: Slot<'_>) -> Result<Verdict>
    where
        Self: 'static,
    {
        Ok(Verdict::Opaque)
    }

    /// The type of this value, or of the object if it is a trait object.
    #[doc(hidden)]
    fn concrete_type(&self) -> TypeId {
        typeid::of::<Self>()
    }
}

/// Expands to the two public setters of [`Reflect`], for an impl that defines `assign_parameter`.
#[doc(hidden)]
#[macro_export]
macro_rules! __setters_that_assign {
    () => {
        fn set_parameter(&mut self, path: &str, value: $crate::Value) -> $crate::Result<()> {
            let value = $crate::__private::NewValue::Value(&value);
            value.assign_to(self, path)
        }

        fn set_parameter_from_str(&mut self, path: &str, text: &str) -> $crate::Result<()> {
            let value = $crate::__private::NewValue::Text(text);
            value.assign_to(self, path)
        }
    };
}

/// What a parameter is being set to.
#[derive(Clone, Copy)]
pub enum NewValue<'a> {
    Value(&'a Value),
    Text(&'a str),
}

impl NewValue<'_> {
    /// Sets the parameter at a path that the user has given.
    pub fn assign_to<T: ?Sized + Reflect>(self, target: &mut T, path: &str) -> Result<()> {
        names::check_has_no_empty_name(path)?;
        target.assign_parameter(path, self)
    }

    /// Whether an option that is set to this takes it as its content.
    ///
    /// If so, the content of a `Some` is set in place, which keeps a shared value tied.
    pub(super) fn is_content_of_option(self) -> bool {
        match self {
            Self::Value(value) => !matches!(value, Value::None | Value::Unit | Value::Some(_)),
            Self::Text(text) => !TextDeserializer::new(text).is_none(),
        }
    }
}

/// One of [`Reflect::parameters`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name as saved, after the names of the parameters that it is in.
    pub path: String,
    /// Its type as the field declares it.
    pub type_name: &'static str,
    /// The field's doc comment.
    pub description: &'static str,
}

/// Adds a field to the list, and returns its path.
pub fn list_field(
    parameters: &mut Vec<Parameter>,
    prefix: &str,
    name: &str,
    type_name: &'static str,
    description: &'static str,
) -> String {
    let path = join(prefix, name);
    parameters.push(Parameter {
        path: path.clone(),
        type_name,
        description,
    });
    path
}
