//! Saving and loading trait objects, and reaching their parameters.
//!
//! In our files an object is its value with a mark that names its type. In other formats it is a
//! map of one entry, from that name to the value.
//!
//! Throughout, `Trait` is the plain `dyn` type, such as `dyn Kernel`. `Dyn` is the one that is
//! being loaded, which may add `Send` or `Sync`.

use std::any::{Any, type_name};
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::ser::{self, SerializeMap};

use super::merge::{Slot, Verdict};
use super::parameters::NewValue;
use super::path::no_such_parameter_because;
use super::registry::{Registration, Registry, Upcast};
use super::{Parameter, Reflect, leaf};
use crate::base::error::{Result, bail};
use crate::de::{self as our_de, Deserializer, OBJECT};
use crate::ser::{self as our_ser, Annotation, Serializer};
use crate::value::Value;

/// No type implements this. It carries the compiler's message for a box that cannot be loaded.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be loaded, because its trait does not allow for `Send` or `Sync`",
    label = "write `#[serde_hdf5::object(send, sync)]` on the trait",
    note = "or list `Send` and `Sync` among the trait's own supertraits, as in `trait Kernel: Send + Sync`"
)]
pub trait LoadableObject<'de>: Sized {}

/// Saves an object, whose type has the Rust name `concrete`.
pub fn serialize_object<Trait: ?Sized + 'static, S: ser::Serializer>(
    value: &dyn Any,
    concrete: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let save_marked = |ours: &mut Serializer| {
        let registration = registration_to_save::<Trait>(value, concrete)?;
        ours.mark(&Annotation::Type(registration.name.into()));
        (registration.save)(value, ours)
    };
    let other = match our_ser::if_ours(serializer, save_marked) {
        Ok(outcome) => return outcome,
        Err(other) => other,
    };
    let registration =
        registration_to_save::<Trait>(value, concrete).map_err(ser::Error::custom)?;
    let mut map = other.serialize_map(Some(1))?;
    map.serialize_entry(registration.name, (registration.erase)(value))?;
    map.end()
}

fn registration_to_save<Trait: ?Sized + 'static>(
    value: &dyn Any,
    concrete: &str,
) -> Result<&'static Registration> {
    let registry = Registry::of::<Trait>();
    let Some(registration) = registry.find_type_of(value) else {
        bail!(Registry, "{}", unregistered::<Trait>(concrete));
    };
    // A name that two types have could be saved, but never loaded.
    registry.find_name(&[registration.name])
}

/// What to say about an object whose type is an instance that its generic impl does not list.
fn unregistered<Trait: ?Sized>(concrete: &str) -> String {
    format!(
        "`{concrete}` is not registered for `{}`; \
         list it in `#[serde_hdf5::object(instances(..))]`",
        type_name::<Trait>()
    )
}

pub fn deserialize_object<'de, Trait, Dyn, D>(deserializer: D) -> Result<Box<Dyn>, D::Error>
where
    Trait: ?Sized + 'static,
    Dyn: ?Sized + 'static,
    D: de::Deserializer<'de>,
{
    match our_de::if_ours(deserializer, load_marked::<Trait, Dyn>) {
        Ok(outcome) => outcome,
        Err(other) => other.deserialize_newtype_struct(OBJECT, ObjectVisitor::<Trait, Dyn>::NEW),
    }
}

fn load_marked<Trait: ?Sized + 'static, Dyn: ?Sized + 'static>(
    deserializer: Deserializer,
) -> Result<Box<Dyn>> {
    let is_registered = |name: &str| Registry::of::<Trait>().find_name(&[name]).is_ok();
    deserializer.load_object(type_name::<Trait>(), is_registered, |names, content| {
        let stored = StoredType::find::<Trait, Dyn>(names)?;
        let value = (stored.registration.load)(content)?;
        Ok(stored.upcast.apply(value))
    })
}

/// The type that a stored name stands for, once it is known to fit the box that is being loaded.
#[derive(Clone, Copy)]
struct StoredType {
    registration: &'static Registration,
    upcast: Upcast,
}

impl StoredType {
    fn find<Trait: ?Sized + 'static, Dyn: ?Sized + 'static>(names: &[String]) -> Result<Self> {
        let registration = Registry::of::<Trait>().find_name(names)?;
        let Some(upcast) = registration.upcast_to::<Dyn>() else {
            bail!(
                Registry,
                "the stored type `{}` cannot be loaded as `{}`, because it is not `Send` or not \
                 `Sync`; load it as `{}`",
                (registration.type_name)(),
                type_name::<Dyn>(),
                type_name::<Trait>()
            );
        };
        Ok(Self {
            registration,
            upcast,
        })
    }
}

/// Loads a value of the type from another format.
impl<'de> DeserializeSeed<'de> for StoredType {
    type Value = Box<dyn Any>;

    fn deserialize<D: de::Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<Self::Value, D::Error> {
        let mut erased = <dyn erased_serde::Deserializer>::erase(deserializer);
        (self.registration.load_erased)(&mut erased).map_err(de::Error::custom)
    }
}

/// Takes an object in the form that other formats have.
struct ObjectVisitor<Trait: ?Sized, Dyn: ?Sized>(PhantomData<Trait>, PhantomData<Dyn>);

impl<Trait: ?Sized, Dyn: ?Sized> ObjectVisitor<Trait, Dyn> {
    const NEW: Self = Self(PhantomData, PhantomData);
}

impl<'de, Trait: ?Sized + 'static, Dyn: ?Sized + 'static> Visitor<'de>
    for ObjectVisitor<Trait, Dyn>
{
    type Value = Box<Dyn>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trait_name = type_name::<Trait>();
        write!(f, "a map from a type's name to an object of `{trait_name}`")
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let Some(name) = map.next_key::<String>()? else {
            return Err(de::Error::invalid_length(0, &self));
        };
        let stored = StoredType::find::<Trait, Dyn>(&[name]).map_err(de::Error::custom)?;
        let value = map.next_value_seed(stored)?;
        Ok(stored.upcast.apply(value))
    }
}

/// The object's parameters, if its type has any.
fn as_reflect<Trait: ?Sized + 'static>(object: &dyn Any) -> Option<&dyn Reflect> {
    let registration = Registry::of::<Trait>().find_type_of(object)?;
    (registration.reflect)(object)
}

pub fn list_object_parameters<Trait: ?Sized + 'static>(
    object: &dyn Any,
    prefix: &str,
    parameters: &mut Vec<Parameter>,
) {
    if let Some(reflect) = as_reflect::<Trait>(object) {
        reflect.list_parameters(prefix, parameters);
    }
}

/// Gets a parameter of an object. If its type has none, the path is followed through
/// `serializable`.
pub fn object_parameter<Trait: ?Sized + 'static>(
    object: &dyn Any,
    serializable: &dyn erased_serde::Serialize,
    path: &str,
) -> Result<Value> {
    match as_reflect::<Trait>(object) {
        Some(reflect) => reflect.parameter(path),
        None => leaf::get(serializable, path),
    }
}

/// Goes through the parts of an object, if its type lets them be reached.
pub fn merge_object<Trait: ?Sized + 'static>(
    object: &mut dyn Any,
    slot: Slot<'_>,
) -> Result<Verdict> {
    let registration = Registry::of::<Trait>().find_type_of(object);
    match registration.and_then(|registration| (registration.reflect_mut)(object)) {
        Some(reflect) => reflect.merge_parts(slot),
        None => Ok(Verdict::Opaque),
    }
}

/// Sets a parameter of an object, whose type has the Rust name `concrete`.
pub fn assign_object_parameter<Trait: ?Sized + 'static>(
    object: &mut dyn Any,
    concrete: &str,
    path: &str,
    value: NewValue<'_>,
) -> Result<()> {
    let Some(registration) = Registry::of::<Trait>().find_type_of(object) else {
        let reason = unregistered::<Trait>(concrete);
        return Err(no_such_parameter_because(reason).within(path));
    };
    let Some(reflect) = (registration.reflect_mut)(object) else {
        let reason = format!("`{concrete}` does not derive `Reflect`");
        return Err(no_such_parameter_because(reason).within(path));
    };
    reflect.assign_parameter(path, value)
}
