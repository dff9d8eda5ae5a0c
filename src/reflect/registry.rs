//! The types behind each trait, gathered from every crate in the program.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Reflect;
use super::probe::UpcastFrom;
use crate::base::error::{Error, Result, error};
use crate::de::Deserializer;
use crate::ser::Serializer;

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

/// The types that a box of a trait can be loaded with, sorted by name.
///
/// For `dyn Trait + Send` these are the types that are `Send`, and likewise for `Sync`. There are
/// none if [`object`](crate::object) has not made that box loadable.
///
/// ```
/// #[serde_hdf5::object]
/// trait Kernel {}
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Gaussian;
///
/// #[serde_hdf5::object(name = "Rbf")]
/// impl Kernel for Gaussian {}
///
/// let types = serde_hdf5::registered_types::<dyn Kernel>();
/// assert_eq!(types[0].name, "Rbf");
/// ```
pub fn registered_types<Trait: ?Sized + 'static>() -> Vec<RegisteredType> {
    Registry::of::<Trait>().list()
}

/// One type as an object of one trait.
///
/// `save` and `load` are compiled for our own serializer and deserializer, so that the arrays
/// inside an object keep their fast paths. Every other format goes through erased-serde.
pub struct Registration {
    pub(super) name: &'static str,
    aliases: &'static [&'static str],
    type_id: fn() -> TypeId,
    pub(super) type_name: fn() -> &'static str,
    pub(super) save: fn(&dyn Any, &mut Serializer) -> Result<()>,
    pub(super) load: fn(Deserializer) -> Result<Box<dyn Any>>,
    pub(super) erase: fn(&dyn Any) -> &dyn erased_serde::Serialize,
    pub(super) load_erased:
        fn(&mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<Box<dyn Any>>,
    /// One for each combination of `Send` and `Sync` that the type can be loaded with.
    upcasts: fn() -> [Option<Upcast>; 4],
    pub(super) reflect: fn(&dyn Any) -> Option<&dyn Reflect>,
    pub(super) reflect_mut: fn(&mut dyn Any) -> Option<&mut (dyn Reflect + 'static)>,
}

inventory::collect!(Registration);

impl Registration {
    pub const fn new<T: Serialize + DeserializeOwned + 'static>(
        name: &'static str,
        aliases: &'static [&'static str],
        upcasts: fn() -> [Option<Upcast>; 4],
        reflect: fn(&dyn Any) -> Option<&dyn Reflect>,
        reflect_mut: fn(&mut dyn Any) -> Option<&mut (dyn Reflect + 'static)>,
    ) -> Self {
        Self {
            name,
            aliases,
            type_id: TypeId::of::<T>,
            type_name: type_name::<T>,
            save: |value, serializer| serializer.wrapped(concrete::<T>(value)),
            load: |deserializer| Ok(Box::new(T::deserialize(deserializer)?)),
            erase: |value| concrete::<T>(value),
            load_erased: |deserializer| Ok(Box::new(erased_serde::deserialize::<T>(deserializer)?)),
            upcasts,
            reflect,
            reflect_mut,
        }
    }

    /// How a loaded value becomes a `Box<Dyn>`, if the type meets the bounds of `Dyn`.
    pub(super) fn upcast_to<Dyn: ?Sized + 'static>(&self) -> Option<Upcast> {
        let mut upcasts = (self.upcasts)().into_iter().flatten();
        upcasts.find(|upcast| upcast.target == TypeId::of::<Dyn>())
    }
}

/// The names that a type is saved under or loads from, for whichever trait.
pub(super) fn names_of(concrete: TypeId) -> impl Iterator<Item = &'static str> {
    let all = inventory::iter::<Registration>.into_iter();
    let own = all.filter(move |registration| (registration.type_id)() == concrete);
    own.flat_map(|own| [own.name].into_iter().chain(own.aliases.iter().copied()))
}

fn concrete<T: 'static>(value: &dyn Any) -> &T {
    value
        .downcast_ref()
        .expect("the registration was found by the value's type")
}

/// Turns a box of one registered type into a box of one `dyn` type.
#[derive(Clone, Copy)]
pub struct Upcast {
    target: TypeId,
    /// The result holds a `Box<Dyn>`, since a box of `Any` cannot hold an unsized value directly.
    convert: fn(Box<dyn Any>) -> Box<dyn Any>,
}

impl Upcast {
    pub(super) fn new<Dyn, Concrete>() -> Self
    where
        Dyn: ?Sized + UpcastFrom<Concrete> + 'static,
        Concrete: 'static,
    {
        Self {
            target: TypeId::of::<Dyn>(),
            convert: |value| {
                let value = value.downcast().expect("the same registration loaded it");
                Box::new(Dyn::upcast_from(value))
            },
        }
    }

    pub(super) fn apply<Dyn: ?Sized + 'static>(self, value: Box<dyn Any>) -> Box<Dyn> {
        let converted = (self.convert)(value);
        *converted
            .downcast()
            .expect("the upcast was found by its target")
    }
}

/// The registrations of one `dyn` type.
#[derive(Default)]
struct Registrations {
    by_type: HashMap<TypeId, &'static Registration>,
    /// Names and aliases. More than one type under a name is an error when the name is used.
    by_name: HashMap<&'static str, Vec<&'static Registration>>,
}

impl Registrations {
    /// Those of every `dyn` type in the program, by its type id.
    fn gather_all() -> HashMap<TypeId, Self> {
        let mut all = HashMap::<TypeId, Self>::new();
        for registration in inventory::iter::<Registration> {
            for upcast in (registration.upcasts)().into_iter().flatten() {
                all.entry(upcast.target).or_default().add(registration);
            }
        }
        all
    }

    fn add(&mut self, registration: &'static Registration) {
        let type_id = (registration.type_id)();
        self.by_type.insert(type_id, registration);
        for name in registration.aliases.iter().chain([&registration.name]) {
            let claimants = self.by_name.entry(name).or_default();
            let is_repeated = claimants.iter().any(|other| (other.type_id)() == type_id);
            if !is_repeated {
                claimants.push(registration);
            }
        }
    }
}

/// Looks up the types of one trait.
pub(super) struct Registry {
    trait_name: &'static str,
    types: &'static Registrations,
}

impl Registry {
    pub(super) fn of<Trait: ?Sized + 'static>() -> Self {
        static ALL: LazyLock<HashMap<TypeId, Registrations>> =
            LazyLock::new(Registrations::gather_all);
        static EMPTY: LazyLock<Registrations> = LazyLock::new(Registrations::default);
        Self {
            trait_name: type_name::<Trait>(),
            types: ALL.get(&TypeId::of::<Trait>()).unwrap_or(&EMPTY),
        }
    }

    pub(super) fn find_type_of(&self, value: &dyn Any) -> Option<&'static Registration> {
        self.types.by_type.get(&value.type_id()).copied()
    }

    /// The type under the first of these names that has one. There must be at least one name.
    pub(super) fn find_name(&self, names: &[impl AsRef<str>]) -> Result<&'static Registration> {
        for name in names {
            let name = name.as_ref();
            let Some(claimants) = self.types.by_name.get(name) else {
                continue;
            };
            return match claimants[..] {
                [only] => Ok(only),
                _ => Err(self.ambiguous(name, claimants)),
            };
        }
        Err(self.unknown(names[0].as_ref()))
    }

    fn ambiguous(&self, name: &str, claimants: &[&Registration]) -> Error {
        let mut types: Vec<_> = claimants.iter().map(|found| (found.type_name)()).collect();
        types.sort_unstable();
        error!(
            Registry,
            "the name `{name}` is registered for `{}` by several types: {}",
            self.trait_name,
            types.join(", ")
        )
    }

    fn unknown(&self, name: &str) -> Error {
        let known: Vec<_> = self.list().iter().map(|found| found.name).collect();
        error!(
            Registry,
            "no type is registered for `{}` as `{name}`; the registered names are {known:?}",
            self.trait_name
        )
    }

    fn list(&self) -> Vec<RegisteredType> {
        let mut types = Vec::new();
        for registration in self.types.by_type.values() {
            types.push(RegisteredType {
                name: registration.name,
                aliases: registration.aliases,
                type_name: (registration.type_name)(),
            });
        }
        types.sort_by_key(|registered| (registered.name, registered.type_name));
        types
    }
}
