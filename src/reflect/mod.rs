//! Objects that know their name and their parameters, and files that outlive the code.
//!
//! | Feature | Files |
//! |---|---|
//! | trait objects | `registry`, `object` |
//! | parameters | `parameters`, `path`, `leaf`, `containers`, and `text` for values given as text |
//! | loading into a value that exists | `merge` |
//! | tied values | `shared` |
//! | `#[storage]` | `hint`, `version` |
//!
//! The macros only generate calls into these files, through [`private`]. Where generated code must
//! find out which traits a user's type has, it uses the probes in `probe`.

#![allow(
    missing_docs,
    reason = "what the macros call is public, but not part of the API"
)]

mod containers;
mod hint;
mod leaf;
mod merge;
mod object;
mod parameters;
mod path;
mod probe;
mod registry;
mod shared;
mod text;
mod version;

pub use merge::LoadReport;
pub(crate) use merge::{MergeSettings, merge};
pub use parameters::{Parameter, Reflect};
pub use registry::{RegisteredType, registered_types};
pub use shared::Shared;

/// What the macros' output refers to. It is not part of the API.
pub mod private {
    pub use {erased_serde, inventory, serde};

    pub use super::hint::{hinted, hinted_with};
    pub use super::leaf::{cannot_set_inside_with, get_with, set_whole, set_whole_with};
    pub use super::merge::{Field, Slot, Tagging, Verdict};
    pub use super::object::{
        LoadableObject, assign_object_parameter, deserialize_object, list_object_parameters,
        merge_object, object_parameter, serialize_object,
    };
    pub use super::parameters::{NewValue, list_field};
    pub use super::path::{Step, in_element, is_not_found, is_whole, join, join_index};
    pub use super::probe::{
        AsLeaf, AsReflect, AsSharedLeaf, CanUpcast, CannotUpcast, HasItems, HasNoParts,
        HasNoVersion, HasParts, HasVersion, IsReflect, NotReflect, TypeProbe, UpcastFrom,
        UpcastProbe,
    };
    pub use super::registry::Registration;
    pub use super::version::{Versioned, deserialize_versioned, serialize_versioned, upgrade};
    pub use crate::__setters_that_assign as setters_that_assign;
    pub use crate::options::Hint;
}
