//! The types behind each trait, gathered from every crate in the program.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Reflect;
use crate::de::Deserializer;
use crate::error::{Result, bail};
use crate::ser::Serializer;

/// One type as an object of one trait. Its functions are compiled for our own serializer and
/// deserializer, which keeps the typed paths inside the object.
pub struct Registration {
    pub(super) name: &'static str,
    aliases: &'static [&'static str],
    of_trait: fn() -> TypeId,
    concrete: fn() -> (TypeId, &'static str),
    pub(super) save: fn(&dyn Any, &mut Serializer) -> Result<()>,
    pub(super) erase: fn(&dyn Any) -> &dyn erased_serde::Serialize,
    pub(super) load: fn(Deserializer) -> Result<Box<dyn Any>>,
    pub(super) load_erased: fn(&mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<Box<dyn Any>>,
    /// From a box of the type to a box that holds a box of the trait.
    pub(super) upcast: fn(Box<dyn Any>) -> Box<dyn Any>,
    pub(super) reflect: fn(&dyn Any) -> Option<&dyn Reflect>,
    pub(super) reflect_mut: fn(&mut dyn Any) -> Option<&mut dyn Reflect>,
}

inventory::collect!(Registration);

impl Registration {
    pub const fn new<Trait: ?Sized + 'static, T: Serialize + DeserializeOwned + 'static>(
        name: &'static str,
        aliases: &'static [&'static str],
        upcast: fn(Box<dyn Any>) -> Box<dyn Any>,
        reflect: fn(&dyn Any) -> Option<&dyn Reflect>,
        reflect_mut: fn(&mut dyn Any) -> Option<&mut dyn Reflect>,
    ) -> Self {
        fn concrete<T: 'static>(value: &dyn Any) -> &T {
            value.downcast_ref().expect("found by its type id")
        }
        Self {
            name,
            aliases,
            of_trait: TypeId::of::<Trait>,
            concrete: || (TypeId::of::<T>(), std::any::type_name::<T>()),
            save: |value, serializer| serializer.wrapped(concrete::<T>(value)),
            erase: |value| concrete::<T>(value),
            load: |deserializer| T::deserialize(deserializer).map(|value| Box::new(value) as _),
            load_erased: |deserializer| erased_serde::deserialize::<T>(deserializer).map(|value| Box::new(value) as _),
            upcast,
            reflect,
            reflect_mut,
        }
    }
}

#[derive(Default)]
pub(super) struct Registry {
    by_type: HashMap<TypeId, &'static Registration>,
    by_name: HashMap<&'static str, Vec<&'static Registration>>,
}

impl Registry {
    pub(super) fn of<Trait: ?Sized + 'static>() -> &'static Self {
        static NONE: LazyLock<Registry> = LazyLock::new(Registry::default);
        static ALL: LazyLock<HashMap<TypeId, Registry>> = LazyLock::new(|| {
            let mut all = HashMap::<_, Registry>::new();
            for registration in inventory::iter::<Registration> {
                let registry = all.entry((registration.of_trait)()).or_default();
                registry.by_type.insert((registration.concrete)().0, registration);
                for name in registration.aliases.iter().chain([&registration.name]) {
                    let known = registry.by_name.entry(name).or_default();
                    if known.iter().all(|other| (other.concrete)().0 != (registration.concrete)().0) {
                        known.push(registration);
                    }
                }
            }
            all
        });
        ALL.get(&TypeId::of::<Trait>()).unwrap_or(&NONE)
    }

    pub(super) fn of_value(&self, value: &dyn Any) -> Option<&'static Registration> {
        self.by_type.get(&value.type_id()).copied()
    }

    /// The type under the first of these names that has one.
    pub(super) fn named<S: AsRef<str>>(&self, names: &[S], trait_name: &str) -> Result<&'static Registration> {
        match names.iter().find_map(|name| self.by_name.get_key_value(name.as_ref())) {
            Some((_, only)) if only.len() == 1 => Ok(only[0]),
            Some((name, several)) => {
                let mut types: Vec<_> = several.iter().map(|registration| (registration.concrete)().1).collect();
                types.sort_unstable();
                bail!(
                    Registry,
                    "the name `{name}` is registered for `{trait_name}` by several types: {}",
                    types.join(", ")
                )
            }
            None => {
                let registered: Vec<_> = self.list().iter().map(|registered| registered.name).collect();
                bail!(
                    Registry,
                    "no type is registered for `{trait_name}` as `{}`; the registered names are {registered:?}",
                    names[0].as_ref()
                )
            }
        }
    }

    fn list(&self) -> Vec<RegisteredType> {
        let describe = |found: &&Registration| RegisteredType {
            name: found.name,
            aliases: found.aliases,
            type_name: (found.concrete)().1,
        };
        let mut types: Vec<_> = self.by_type.values().map(describe).collect();
        types.sort_by_key(|registered| (registered.name, registered.type_name));
        types
    }
}

/// A type that [`object`](crate::object) has registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisteredType {
    /// The name that it is saved under.
    pub name: &'static str,
    /// Other names that it loads from.
    pub aliases: &'static [&'static str],
    /// Its path in Rust.
    pub type_name: &'static str,
}

/// The types that are registered for a trait, by name: `registered_types::<dyn Kernel>()`.
pub fn registered_types<Trait: ?Sized + 'static>() -> Vec<RegisteredType> {
    Registry::of::<Trait>().list()
}
