//! What the shared values of one load have been loaded as.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A number for the file, and the address of the object in it.
pub(super) type ObjectIdentity = (u64, u64);

/// The shared values that one load has met.
#[derive(Default)]
pub(crate) struct SharedValues(RefCell<HashMap<ObjectIdentity, LoadedValue>>);

#[derive(Default)]
struct LoadedValue {
    /// One handle for each Rust type that the value has been loaded as.
    handles: Vec<Box<dyn Any>>,
    /// Whether an `Option` that holds the value is simply `Some` of it.
    is_present: bool,
}

/// One shared value among those of a load.
#[derive(Clone)]
pub(crate) struct Sharing {
    pub(super) identity: ObjectIdentity,
    values: Rc<SharedValues>,
}

impl Sharing {
    pub(crate) fn new(identity: ObjectIdentity, values: &Rc<SharedValues>) -> Self {
        Self {
            identity,
            values: values.clone(),
        }
    }

    pub(crate) fn is_of_same_load(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.values, &other.values)
    }

    /// The handle of this type that was remembered last, if there is one.
    pub(crate) fn handle<T: Any + Clone>(&self) -> Option<T> {
        let values = self.values.0.borrow();
        let handles = &values.get(&self.identity)?.handles;
        handles
            .iter()
            .rev()
            .find_map(|any| any.downcast_ref())
            .cloned()
    }

    pub(crate) fn remember(&self, handle: impl Any) {
        let mut values = self.values.0.borrow_mut();
        let loaded = values.entry(self.identity).or_default();
        loaded.handles.push(Box::new(handle));
    }

    /// Notes that the value is neither none, a unit nor a nested option.
    pub(super) fn note_present(&self) {
        let mut values = self.values.0.borrow_mut();
        values.entry(self.identity).or_default().is_present = true;
    }

    pub(super) fn is_known_present(&self) -> bool {
        let values = self.values.0.borrow();
        values
            .get(&self.identity)
            .is_some_and(|loaded| loaded.is_present)
    }
}
