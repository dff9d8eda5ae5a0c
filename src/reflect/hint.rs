//! Passing a field's storage hint to our serializer. Other formats see only the field.

use serde::Serialize;

use crate::base::error::Result;
use crate::options::Hint;
use crate::ser::{self, Native, Serializer};

/// Serializes a field under its hint.
#[inline]
pub fn hinted<T: ?Sized + Serialize, S: serde::Serializer>(
    hint: Hint,
    value: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match ser::if_ours(serializer, |ours| ours.hinted(hint, value)) {
        Ok(outcome) => outcome,
        Err(other) => ser::send_hinted(hint, value, other),
    }
}

/// The same for a field with a `serialize_with` function, which is given once for each serializer.
#[inline]
pub fn hinted_with<T, S: serde::Serializer>(
    hint: Hint,
    value: &T,
    serializer: S,
    with_ours: impl Fn(&T, &mut Serializer) -> Result<()>,
    with_other: impl FnOnce(&T, S) -> Result<S::Ok, S::Error>,
) -> Result<S::Ok, S::Error> {
    let field = Native(|ours: &mut Serializer| with_ours(value, ours));
    match ser::if_ours(serializer, |ours| ours.hinted(hint, &field)) {
        Ok(outcome) => outcome,
        Err(other) => with_other(value, other),
    }
}
