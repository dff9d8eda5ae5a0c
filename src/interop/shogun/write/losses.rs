//! What a value has that Shogun's layout has no place for, and that would be lost without a word.

use std::collections::HashSet;
use std::sync::Arc;

use super::cannot_hold;
use crate::base::depth::with_stack;
use crate::base::error::Result;
use crate::format::names;
use crate::interop::shogun::OWN_ATTRIBUTES;
use crate::value::Value;

pub(super) fn check_nothing_is_lost(value: &Value) -> Result<()> {
    check(value, &mut HashSet::new())
}

/// `shared` has the shared values that have been met.
fn check(value: &Value, shared: &mut HashSet<*const Value>) -> Result<()> {
    with_stack(|| match value {
        // A load would take it for the first version, and upgrade it again.
        Value::Versioned { version: 2.., .. } => Err(cannot_hold("the version of a type")),
        Value::Shared(content) if !shared.insert(Arc::as_ptr(content)) => {
            Err(cannot_hold("a second holder of a shared value"))
        }
        Value::Shared(content) => check(content, shared),
        Value::Versioned { value, .. } | Value::Object { value, .. } => check(value, shared),
        Value::Attributed { value, attributes } => {
            let is_foreign = |name: &&String| !OWN_ATTRIBUTES.contains(&name.as_str());
            match attributes.keys().find(is_foreign) {
                Some(name) => Err(cannot_hold("this attribute").within(names::escape(name))),
                None => check(value, shared),
            }
        }
        Value::Struct(fields) => fields.iter().try_for_each(|(name, field)| {
            check(field, shared).map_err(|error| error.within(names::escape(name)))
        }),
        Value::Sequence(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check(item, shared).map_err(|error| error.within(index))),
        _ => Ok(()),
    })
}
