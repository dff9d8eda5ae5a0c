//! A type's parameters at run time.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Shared;
use crate::error::{Error, Result, error};
use crate::format::names;
use crate::value::{Value, to_value};

pub(super) const UNKNOWN: &str = "there is no such parameter";

/// Lists, gets and sets a type's parameters by their saved names. Derive it.
///
/// A path goes through fields that derive it too, and through options, boxes, vectors, maps,
/// [`Shared`] values and trait objects of those.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use serde_hdf5::{Reflect, Value};
///
/// #[derive(Serialize, Deserialize, Reflect)]
/// struct Sgd {
///     /// The step size.
///     rate: f32,
/// }
///
/// let mut sgd = Sgd { rate: 0.1 };
/// assert_eq!(sgd.parameters()[0].description, "The step size.");
/// sgd.set_parameter("rate", 0.5.into())?;
/// assert_eq!(sgd.parameter("rate")?, Value::F32(0.5));
/// assert!(sgd.set_parameter("rate", "fast".into()).is_err());
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub trait Reflect {
    /// Every parameter, each followed by those inside it.
    fn parameters(&self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        self.list_parameters("", &mut parameters);
        parameters
    }

    /// The value of the parameter at a path such as `kernel/width`.
    fn parameter(&self, path: &str) -> Result<Value>;

    /// Changes a parameter, converting the value as a load does. An error changes nothing.
    fn set_parameter(&mut self, path: &str, value: Value) -> Result<()>;

    /// Adds the parameters inside this value, whose own path is `prefix`.
    #[doc(hidden)]
    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>);

    /// Whether no value of this type has parameters inside it.
    #[doc(hidden)]
    fn is_leaf(&self) -> bool {
        false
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

/// The first name of a path, and the rest.
pub fn split_path(path: &str) -> Option<(std::borrow::Cow<'_, str>, &str)> {
    let path = path.trim_start_matches('/');
    names::segments(path).next().map(|first| (first, path.split_once('/').map_or("", |(_, rest)| rest)))
}

/// The path of a member.
pub fn join(prefix: &str, name: &str) -> String {
    if prefix.is_empty() { names::escape(name).into() } else { format!("{prefix}/{}", names::escape(name)) }
}

/// Adds a field, and returns its path.
pub fn list_field(
    parameters: &mut Vec<Parameter>,
    prefix: &str,
    name: &str,
    type_name: &'static str,
    description: &'static str,
) -> String {
    parameters.push(Parameter { path: join(prefix, name), type_name, description });
    join(prefix, name)
}

/// Puts a member's name in front of an error's path.
pub fn under<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(names::escape(name)))
}

pub fn no_parameter(name: &str, known: &[&str]) -> Error {
    let known = if known.is_empty() { String::new() } else { format!("; there are {known:?}") };
    error!(NotFound, "{UNKNOWN}{known}").within(names::escape(name))
}

/// Whether a flattened field does not know the first name of a path.
pub fn is_unknown(error: &Error, name: &str) -> bool {
    error.kind() == crate::ErrorKind::NotFound
        && error.path().trim_start_matches('/') == names::escape(name)
        && error.cause().starts_with(UNKNOWN)
}

/// Reads a field that has a `serialize_with` function.
pub fn get_with(path: &str, serialize: impl Fn(&mut crate::Serializer) -> Result<()>) -> Result<Value> {
    get_leaf(&crate::ser::Native(serialize), path)
}

/// Replaces a field that has a `deserialize_with` function.
pub fn set_with<T>(
    field: &mut T,
    path: &str,
    value: Value,
    deserialize: impl FnOnce(crate::Deserializer) -> Result<T>,
) -> Result<()> {
    if split_path(path).is_some() {
        return Err(error!(
            NotFound,
            "{UNKNOWN}: `{}` has none, or does not derive `Reflect`",
            std::any::type_name::<T>()
        )
        .within(path));
    }
    deserialize(value.deserializer()?).map(|value| *field = value)
}

/// Reads inside a value that does not derive [`Reflect`], which is harmless.
pub(super) fn get_leaf<T: ?Sized + Serialize>(leaf: &T, path: &str) -> Result<Value> {
    let whole = to_value(leaf)?;
    if split_path(path).is_none() {
        Ok(whole)
    } else {
        whole.get(path).cloned().ok_or_else(|| error!(NotFound, "{UNKNOWN}").within(path))
    }
}

/// Replaces a whole value. Changing a part through serde would reset its skipped fields and untie it.
pub fn set_leaf<T: DeserializeOwned>(leaf: &mut T, path: &str, value: Value) -> Result<()> {
    set_with(leaf, path, value, |deserializer| T::deserialize(deserializer))
}

/// Stands for a field's type. Method lookup on `&&&Probe` picks the most specific of three traits.
pub struct Probe<T: ?Sized>(std::marker::PhantomData<T>);

impl<T: ?Sized> Probe<T> {
    pub fn of(_: &T) -> Self {
        Self(std::marker::PhantomData)
    }
}

macro_rules! access_trait {
    ($($name:ident),*) => {$(
        pub trait $name<T> {
            fn list(&self, _: &T, _prefix: &str, _parameters: &mut Vec<Parameter>) {}
            fn get(&self, field: &T, path: &str) -> Result<Value>;
            fn set(&self, field: &mut T, path: &str, value: Value) -> Result<()>;
        }
    )*};
}

access_trait!(AsReflect, AsShared, AsLeaf);

impl<T: Reflect> AsReflect<T> for &&Probe<T> {
    fn list(&self, field: &T, prefix: &str, parameters: &mut Vec<Parameter>) {
        field.list_parameters(prefix, parameters);
    }

    fn get(&self, field: &T, path: &str) -> Result<Value> {
        field.parameter(path)
    }

    fn set(&self, field: &mut T, path: &str, value: Value) -> Result<()> {
        field.set_parameter(path, value)
    }
}

impl<T: Serialize + DeserializeOwned> AsShared<Shared<T>> for &Probe<Shared<T>> {
    fn get(&self, field: &Shared<T>, path: &str) -> Result<Value> {
        get_leaf(&*field.enter()?, path)
    }

    fn set(&self, field: &mut Shared<T>, path: &str, value: Value) -> Result<()> {
        field.change(|inner| set_leaf(&mut **inner, path, value))
    }
}

impl<T: Serialize + DeserializeOwned + 'static> AsShared<Option<Shared<T>>> for &Probe<Option<Shared<T>>> {
    fn get(&self, field: &Option<Shared<T>>, path: &str) -> Result<Value> {
        get_leaf(&field.as_ref().map(Shared::enter).transpose()?.as_deref(), path)
    }

    fn set(&self, field: &mut Option<Shared<T>>, path: &str, value: Value) -> Result<()> {
        match field {
            Some(shared) if !matches!(value, Value::None | Value::Unit | Value::Some(_)) => {
                shared.change(|inner| set_leaf(&mut **inner, path, value))
            }
            _ => set_leaf(field, path, value),
        }
    }
}

impl<T: Serialize + DeserializeOwned> AsLeaf<T> for Probe<T> {
    fn get(&self, field: &T, path: &str) -> Result<Value> {
        get_leaf(field, path)
    }

    fn set(&self, field: &mut T, path: &str, value: Value) -> Result<()> {
        set_leaf(field, path, value)
    }
}

/// The same choice for a registered type, on `&Probe`.
pub trait MaybeReflect<T> {
    fn reflect<'a>(&self, value: &'a T) -> Option<&'a dyn Reflect>;
    fn reflect_mut<'a>(&self, value: &'a mut T) -> Option<&'a mut dyn Reflect>;
}

impl<T: Reflect> MaybeReflect<T> for &Probe<T> {
    fn reflect<'a>(&self, value: &'a T) -> Option<&'a dyn Reflect> {
        Some(value)
    }

    fn reflect_mut<'a>(&self, value: &'a mut T) -> Option<&'a mut dyn Reflect> {
        Some(value)
    }
}

pub trait NotReflect<T> {
    fn reflect<'a>(&self, _: &'a T) -> Option<&'a dyn Reflect> {
        None
    }

    fn reflect_mut<'a>(&self, _: &'a mut T) -> Option<&'a mut dyn Reflect> {
        None
    }
}

impl<T> NotReflect<T> for Probe<T> {}
