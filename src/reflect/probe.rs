//! How generated code finds out which traits a user's type has.
//!
//! Rust has no specialisation, but method lookup does the same for a concrete type. A call on
//! `&&&probe` tries the impls for `&&Probe`, `&Probe` and `Probe` in this order, and takes the
//! first whose bounds hold. So the most specific impl is the one with the most references.

use std::any::Any;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::merge::{Container, MergeParts, Slot, Verdict};
use super::parameters::NewValue;
use super::path::is_whole;
use super::registry::Upcast;
use super::version::{FIRST_VERSION, Versioned};
use super::{Parameter, Reflect, Shared, leaf};
use crate::base::error::Result;
use crate::value::Value;

/// Stands for the type of a field, or for a registered type.
pub struct TypeProbe<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> TypeProbe<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

/// Declares one way into a field. All have the same methods, so that one call fits whichever wins.
macro_rules! field_access {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub trait $name<T> {
            fn list(&self, _field: &T, _prefix: &str, _parameters: &mut Vec<Parameter>) {}
            fn get(&self, field: &T, path: &str) -> Result<Value>;
            fn set(&self, field: &mut T, path: &str, value: NewValue<'_>) -> Result<()>;
        }
    };
}

field_access! {
    /// The first choice for a field: its type has parameters of its own.
    AsReflect
}

field_access! {
    /// The second choice: a shared leaf, which is replaced inside its allocation to stay tied.
    AsSharedLeaf
}

field_access! {
    /// The last choice: any type that has serde's traits.
    AsLeaf
}

impl<T: Reflect> AsReflect<T> for &&TypeProbe<T> {
    fn list(&self, field: &T, prefix: &str, parameters: &mut Vec<Parameter>) {
        field.list_parameters(prefix, parameters);
    }

    fn get(&self, field: &T, path: &str) -> Result<Value> {
        field.parameter(path)
    }

    fn set(&self, field: &mut T, path: &str, value: NewValue<'_>) -> Result<()> {
        field.assign_parameter(path, value)
    }
}

impl<T: Serialize + DeserializeOwned> AsSharedLeaf<Shared<T>> for &TypeProbe<Shared<T>> {
    fn get(&self, field: &Shared<T>, path: &str) -> Result<Value> {
        leaf::get(&*field.enter()?, path)
    }

    fn set(&self, field: &mut Shared<T>, path: &str, value: NewValue<'_>) -> Result<()> {
        field.change(|content| leaf::set(&mut **content, path, value))
    }
}

impl<T: Serialize + DeserializeOwned + 'static> AsSharedLeaf<Option<Shared<T>>>
    for &TypeProbe<Option<Shared<T>>>
{
    fn get(&self, field: &Option<Shared<T>>, path: &str) -> Result<Value> {
        match field {
            Some(shared) => leaf::get(&Some(&*shared.enter()?), path),
            None => leaf::get(field, path),
        }
    }

    fn set(&self, field: &mut Option<Shared<T>>, path: &str, value: NewValue<'_>) -> Result<()> {
        let is_for_content = !is_whole(path) || value.is_content_of_option();
        match field {
            Some(shared) if is_for_content => {
                shared.change(|content| leaf::set(&mut **content, path, value))
            }
            _ => leaf::set(field, path, value),
        }
    }
}

impl<T: Serialize + DeserializeOwned> AsLeaf<T> for TypeProbe<T> {
    fn get(&self, field: &T, path: &str) -> Result<Value> {
        leaf::get(field, path)
    }

    fn set(&self, field: &mut T, path: &str, value: NewValue<'_>) -> Result<()> {
        leaf::set(field, path, value)
    }
}

/// The first choice for a merge: the type goes through its own parts.
pub trait HasParts<T> {
    fn merge_parts(&self, value: &mut T, slot: Slot<'_>, _: MergeParts<()>) -> Result<Verdict>
    where
        T: 'static;
}

impl<T: Reflect> HasParts<T> for &&TypeProbe<T> {
    fn merge_parts(&self, value: &mut T, slot: Slot<'_>, _: MergeParts<()>) -> Result<Verdict>
    where
        T: 'static,
    {
        value.merge_parts(slot)
    }
}

/// The second choice: it is a container, and `items` probes what it holds.
pub trait HasItems<T: Container> {
    fn merge_parts(
        &self,
        value: &mut T,
        slot: Slot<'_>,
        items: MergeParts<T::Item>,
    ) -> Result<Verdict>
    where
        T: 'static,
    {
        value.merge_items(slot, items)
    }
}

impl<T: Container> HasItems<T> for &TypeProbe<T> {}

/// The last choice: only serde knows its parts.
pub trait HasNoParts<T> {
    fn merge_parts(&self, _: &mut T, _: Slot<'_>, _: MergeParts<()>) -> Result<Verdict> {
        Ok(Verdict::Opaque)
    }
}

impl<T> HasNoParts<T> for TypeProbe<T> {}

/// The first choice for a type's version: it declares one.
pub trait HasVersion {
    fn version(&self) -> u32;

    fn declares_version(&self) -> bool {
        true
    }
}

impl<T: Versioned<'static>> HasVersion for &TypeProbe<T> {
    fn version(&self) -> u32 {
        T::VERSION
    }
}

/// The last choice: it does not.
pub trait HasNoVersion {
    fn version(&self) -> u32 {
        FIRST_VERSION
    }

    fn declares_version(&self) -> bool {
        false
    }
}

impl<T> HasNoVersion for TypeProbe<T> {}

/// The first choice for a registered type: it has parameters.
pub trait IsReflect {
    fn reflect<'a>(&self, value: &'a dyn Any) -> Option<&'a dyn Reflect>;
    fn reflect_mut<'a>(&self, value: &'a mut dyn Any) -> Option<&'a mut (dyn Reflect + 'static)>;
}

impl<T: Reflect + 'static> IsReflect for &TypeProbe<T> {
    fn reflect<'a>(&self, value: &'a dyn Any) -> Option<&'a dyn Reflect> {
        Some(value.downcast_ref::<T>()?)
    }

    fn reflect_mut<'a>(&self, value: &'a mut dyn Any) -> Option<&'a mut (dyn Reflect + 'static)> {
        Some(value.downcast_mut::<T>()?)
    }
}

/// The last choice for a registered type: it has no parameters.
pub trait NotReflect {
    fn reflect<'a>(&self, _: &'a dyn Any) -> Option<&'a dyn Reflect> {
        None
    }

    fn reflect_mut<'a>(&self, _: &'a mut dyn Any) -> Option<&'a mut (dyn Reflect + 'static)> {
        None
    }
}

impl<T> NotReflect for TypeProbe<T> {}

/// Implemented by `#[object]` for each `dyn` type that loads, from every type that meets its
/// bounds.
pub trait UpcastFrom<Concrete> {
    fn upcast_from(value: Box<Concrete>) -> Box<Self>;
}

/// Stands for a registered type, and for a `dyn` type such as `dyn Kernel + Send`.
pub struct UpcastProbe<Dyn: ?Sized, Concrete>(PhantomData<(Concrete, Box<Dyn>)>);

impl<Dyn: ?Sized, Concrete> UpcastProbe<Dyn, Concrete> {
    pub const NEW: Self = Self(PhantomData);
}

/// The first choice: the registered type can be loaded as the `dyn` type.
pub trait CanUpcast {
    fn probe_upcast(&self) -> Option<Upcast>;
}

impl<Dyn, Concrete> CanUpcast for &UpcastProbe<Dyn, Concrete>
where
    Dyn: ?Sized + UpcastFrom<Concrete> + 'static,
    Concrete: 'static,
{
    fn probe_upcast(&self) -> Option<Upcast> {
        Some(Upcast::new::<Dyn, Concrete>())
    }
}

/// The last choice: it cannot, as when it is not `Send`.
pub trait CannotUpcast {
    fn probe_upcast(&self) -> Option<Upcast> {
        None
    }
}

impl<Dyn: ?Sized, Concrete> CannotUpcast for UpcastProbe<Dyn, Concrete> {}
