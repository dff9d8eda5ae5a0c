//! Saving and loading trait objects: marked in our files, and a map of one entry in other formats.

use std::any::{Any, type_name};
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::ser::{self, SerializeMap};

use super::parameters::{UNKNOWN, get_leaf};
use super::registry::{Registration, Registry};
use super::{Parameter, Reflect};
use crate::de::{Deserializer, OBJECT};
use crate::error::{Result, error};
use crate::format::names;
use crate::node::{Mark, Node};
use crate::value::Value;

fn registration<Trait: ?Sized + 'static>(value: &dyn Any, concrete: &str) -> Result<&'static Registration> {
    let registry = Registry::of::<Trait>();
    let unregistered = || {
        error!(
            Registry,
            "`{concrete}` is not registered for `{}`; list it in `#[serde_hdf5::object(instances(..))]`",
            type_name::<Trait>()
        )
    };
    // A name that two types have could be saved, but never loaded.
    registry.named(&[registry.of_value(value).ok_or_else(unregistered)?.name], type_name::<Trait>())
}

pub fn serialize_object<Trait: ?Sized + 'static, S: ser::Serializer>(
    value: &dyn Any,
    concrete: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let native = |ours: &mut crate::ser::Serializer| {
        let registration = registration::<Trait>(value, concrete)?;
        ours.mark(&crate::ser::Mark::Type(registration.name.into()));
        (registration.save)(value, ours)
    };
    crate::ser::if_ours(serializer, native).unwrap_or_else(|other| {
        let registration = registration::<Trait>(value, concrete).map_err(ser::Error::custom)?;
        let mut map = other.serialize_map(Some(1))?;
        map.serialize_entry(registration.name, (registration.erase)(value))?;
        map.end()
    })
}

pub fn deserialize_object<'de, Trait: ?Sized + 'static, D: de::Deserializer<'de>>(
    deserializer: D,
) -> Result<Box<Trait>, D::Error> {
    crate::de::if_ours(deserializer, native::<Trait>)
        .unwrap_or_else(|other| other.deserialize_newtype_struct(OBJECT, Portable::<Trait>(PhantomData)))
}

fn boxed<Trait: ?Sized + 'static>(registration: &Registration, value: Box<dyn Any>) -> Box<Trait> {
    *(registration.upcast)(value).downcast().expect("registered for this trait")
}

fn native<Trait: ?Sized + 'static>(deserializer: Deserializer) -> Result<Box<Trait>> {
    let (at, depth) = (deserializer.at.until(|mark| matches!(mark, Mark::Type(_)))?, deserializer.depth.wrapper()?);
    let load = |names: &[String], node| {
        let registration = Registry::of::<Trait>().named(names, type_name::<Trait>())?;
        (registration.load)(Deserializer::at(at.beside(node), depth)).map(|value| boxed(registration, value))
    };
    match &*at.node {
        Node::Marked(Mark::Type(names), inner) => load(names, inner),
        // The form of other formats, which another serializer in between has passed on.
        Node::Record(record) if matches!(at.fields(record)?[..], [field] if !field.is_attribute || Registry::of::<Trait>().named(&[&field.name], "").is_ok()) =>
        {
            let field = at.fields(record)?[0];
            load(&[field.name.to_string()], &field.node).map_err(|error| error.within(names::escape(&field.name)))
        }
        _ => Err(at.mismatch(format_args!("an object of `{}` with the name of its type", type_name::<Trait>()))),
    }
}

struct Portable<Trait: ?Sized>(PhantomData<Trait>);

impl<'de, Trait: ?Sized + 'static> Visitor<'de> for Portable<Trait> {
    type Value = Box<Trait>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a map from a type's name to an object of `{}`", type_name::<Trait>())
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let name: String = map.next_key()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        let registration = Registry::of::<Trait>().named(&[name], type_name::<Trait>()).map_err(de::Error::custom)?;
        map.next_value_seed(Erased(registration)).map(|value| boxed(registration, value))
    }
}

struct Erased(&'static Registration);

impl<'de> DeserializeSeed<'de> for Erased {
    type Value = Box<dyn Any>;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        (self.0.load_erased)(&mut <dyn erased_serde::Deserializer>::erase(deserializer)).map_err(de::Error::custom)
    }
}

/// The object's parameters, if its type derives them.
fn reflect<Trait: ?Sized + 'static>(value: &dyn Any) -> Option<&dyn Reflect> {
    (Registry::of::<Trait>().of_value(value)?.reflect)(value)
}

pub fn list_object_parameters<Trait: ?Sized + 'static>(value: &dyn Any, prefix: &str, parameters: &mut Vec<Parameter>) {
    reflect::<Trait>(value).inspect(|reflect| reflect.list_parameters(prefix, parameters));
}

pub fn object_parameter<Trait: ?Sized + 'static>(
    value: &dyn Any,
    object: &dyn erased_serde::Serialize,
    path: &str,
) -> Result<Value> {
    reflect::<Trait>(value).map_or_else(|| get_leaf(object, path), |reflect| reflect.parameter(path))
}

pub fn set_object_parameter<Trait: ?Sized + 'static>(
    object: &mut dyn Any,
    concrete: &str,
    path: &str,
    value: Value,
) -> Result<()> {
    let reflect = Registry::of::<Trait>().of_value(object).and_then(|registration| (registration.reflect_mut)(object));
    reflect
        .ok_or_else(|| error!(NotFound, "{UNKNOWN}: `{concrete}` does not derive `Reflect`").within(path))?
        .set_parameter(path, value)
}
