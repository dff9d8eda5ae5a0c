//! How a type that says more than serde can finds out that the deserializer is ours.

use std::cell::Cell;

use super::{CursorDeserializer, Deserializer};
use crate::base::cast;
use crate::base::error::{Error, Result};

thread_local! {
    static PROBE: Cell<AdapterProbe> = const { Cell::new(AdapterProbe::Idle) };
}

/// A question to our deserializer behind an adapter, whose type hides it.
///
/// `is_human_readable` is the one call that adapters pass on without using up the deserializer,
/// so it carries the question.
#[derive(Default)]
enum AdapterProbe {
    #[default]
    Idle,
    Asking,
    Answered(Deserializer),
}

/// Runs `ours` if `deserializer` is this crate's, and gives it back if it is another.
///
/// Behind an adapter, ours counts only for a shared value, which would otherwise come untied.
#[inline]
pub(crate) fn if_ours<'de, D: serde::Deserializer<'de>, T>(
    deserializer: D,
    ours: impl FnOnce(Deserializer) -> Result<T>,
) -> Result<Result<T, D::Error>, D> {
    let native = match cast::shortened::<D, CursorDeserializer<'static>>(&deserializer) {
        Some(&borrowed) => Deserializer::from(borrowed),
        None => match cast::owned::<D, Deserializer>(deserializer) {
            Ok(native) => native,
            Err(other) => shared_value_behind(&other).ok_or(other)?,
        },
    };
    let result = native.answer(ours);
    Ok(result.map_err(into_error_of))
}

/// Our error as the error type of the deserializer in use, which is most often the same.
fn into_error_of<E: serde::de::Error>(error: Error) -> E {
    if cast::same::<E, Error>() {
        return cast::returned(error).expect("the types are the same");
    }
    E::custom(error)
}

/// Whether `adapter` wraps our deserializer.
pub(super) fn is_behind<'de>(adapter: &impl serde::Deserializer<'de>) -> bool {
    deserializer_behind(adapter).is_some()
}

fn deserializer_behind<'de>(adapter: &impl serde::Deserializer<'de>) -> Option<Deserializer> {
    // While a thread ends, its locals may be gone. The adapter is then taken for another format.
    PROBE
        .try_with(|probe| probe.set(AdapterProbe::Asking))
        .ok()?;
    adapter.is_human_readable();
    match PROBE.take() {
        AdapterProbe::Answered(inner) => Some(inner),
        AdapterProbe::Idle | AdapterProbe::Asking => None,
    }
}

/// Our deserializer, if `adapter` wraps it and it stands at a shared value.
fn shared_value_behind<'de>(adapter: &impl serde::Deserializer<'de>) -> Option<Deserializer> {
    let inner = deserializer_behind(adapter)?;
    // If the value cannot be opened, the request that follows reports why.
    let value = inner.cursor.as_ref().resolve().ok()?;
    value.holder()?;
    Some(Deserializer::at(value.into(), inner.depth()))
}

impl CursorDeserializer<'_> {
    /// Makes itself known if [`if_ours`] is asking through an adapter.
    pub(super) fn answer_probe(self) {
        let _ = PROBE.try_with(|probe| match probe.take() {
            AdapterProbe::Asking => probe.set(AdapterProbe::Answered(self.into())),
            other => probe.set(other),
        });
    }
}
