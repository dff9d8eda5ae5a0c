//! Leaves: values that know nothing of parameters, and are read and replaced through serde.
//!
//! A path may read inside a leaf, but a leaf is set only as a whole. Changing a part would mean
//! saving and loading the rest, which would reset its skipped fields and untie its shared values.

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parameters::NewValue;
use super::path::{self, Step, is_whole};
use super::text::TextDeserializer;
use crate::base::error::{Error, Result};
use crate::de::Deserializer;
use crate::format::names;
use crate::ser::{Native, Serializer};
use crate::value::{Value, to_value};

/// Reads a leaf, or a part of it.
pub(super) fn get<T: ?Sized + Serialize>(leaf: &T, path: &str) -> Result<Value> {
    let whole = to_value(leaf)?;
    if is_whole(path) {
        return Ok(whole);
    }
    if let Some(part) = whole.get(path) {
        return Ok(part.clone());
    }
    let error = explain_absence(&whole, path).unwrap_or_else(path::no_such_parameter);
    Err(error.within(path))
}

/// Reads a field that has a `serialize_with` function.
pub fn get_with(path: &str, serialize: impl Fn(&mut Serializer) -> Result<()>) -> Result<Value> {
    get(&Native(serialize), path)
}

/// Replaces a leaf. A path that leads inside it is an error.
pub(super) fn set<T: Serialize + DeserializeOwned>(
    leaf: &mut T,
    path: &str,
    value: NewValue<'_>,
) -> Result<()> {
    if is_whole(path) {
        return set_whole(leaf, value);
    }
    let reason = format!(
        "`{}` has none, or does not derive `Reflect`; \
         a generic field also needs the bound `T: Reflect`",
        type_name::<T>()
    );
    Err(cannot_set_inside(to_value(leaf), path, &reason))
}

/// Replaces a value with one that its `Deserialize` makes.
pub fn set_whole<T: DeserializeOwned>(target: &mut T, value: NewValue<'_>) -> Result<()> {
    set_whole_with(target, value, Deserializer::load, |text| {
        T::deserialize(text)
    })
}

/// Replaces a value with one that a `deserialize_with` function makes.
pub fn set_whole_with<T>(
    target: &mut T,
    value: NewValue<'_>,
    from_value: impl FnOnce(Deserializer) -> Result<T>,
    from_text: impl FnOnce(TextDeserializer<'_>) -> Result<T>,
) -> Result<()> {
    *target = match value {
        NewValue::Value(value) => from_value(value.deserializer()?)?,
        NewValue::Text(text) => from_text(TextDeserializer::new(text))?,
    };
    Ok(())
}

/// The error for setting a part of a field that has a `deserialize_with` function.
pub fn cannot_set_inside_with(whole: Result<Value>, path: &str) -> Error {
    let reason = "a field with a `deserialize_with` function is set only as a whole";
    cannot_set_inside(whole, path, reason)
}

/// The error for setting a part of a leaf whose present value is `whole`.
///
/// It gives `reason` only if the part is there, since otherwise no change of the type would help.
fn cannot_set_inside(whole: Result<Value>, path: &str, reason: &str) -> Error {
    if let Ok(whole) = whole
        && let Some(error) = explain_absence(&whole, path)
    {
        return error.within(path);
    }
    path::no_such_parameter_because(reason).within(path)
}

/// Says so if a path leads nowhere because of what a value holds now, and not because of its type.
fn explain_absence(whole: &Value, path: &str) -> Option<Error> {
    let mut holder = whole;
    let mut rest = path;
    while !is_whole(rest) {
        let step = Step::first(rest);
        let Some(member) = holder.get(step.segment()) else {
            return explain_missing_member(holder, step.name());
        };
        holder = member;
        rest = step.rest();
    }
    None
}

fn explain_missing_member(holder: &Value, name: &str) -> Option<Error> {
    let len = match holder.content() {
        Value::None => return Some(path::inside_none()),
        Value::Map(entries) if entries.is_empty() => return Some(path::not_in_map(0)),
        Value::Struct(members) if members.is_empty() => return Some(path::not_in_map(0)),
        Value::Sequence(elements) => elements.len(),
        Value::Tensor(tensor) => *tensor.shape().first()?,
        _ => return None,
    };
    if names::index(name)? < len {
        return None;
    }
    Some(path::not_in_sequence(len))
}
