//! Objects that know their name and their parameters, and files that outlive the code.

#![allow(missing_docs, reason = "what the macros call is public, but not part of the API")]

mod containers;
mod object;
mod parameters;
mod registry;
mod shared;
mod storage;

pub use parameters::{Parameter, Reflect};
pub use registry::{RegisteredType, registered_types};
pub use shared::Shared;

/// What the macros' output refers to. Not part of the API.
pub mod private {
    pub use {erased_serde, inventory, serde};

    pub use super::object::{
        deserialize_object, list_object_parameters, object_parameter, serialize_object, set_object_parameter,
    };
    pub use super::parameters::{
        AsLeaf, AsReflect, AsShared, MaybeReflect, NotReflect, Probe, get_with, is_unknown, join, list_field,
        no_parameter, set_leaf, set_with, split_path, under,
    };
    pub use super::registry::Registration;
    pub use super::storage::{Versioned, deserialize_versioned, hinted, hinted_with, serialize_versioned, upgrade};
    pub use crate::options::Hint;
}
