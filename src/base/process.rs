//! What `fork` does to a value. The child gets a copy that shares the parent's open files and locks,
//! and has none of its threads.

use std::sync::OnceLock;

use super::error::{Result, bail};
use super::system;

/// One process, to be told from those that `fork` makes of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        Self(system::process_id())
    }

    pub(crate) fn is_current(self) -> bool {
        self == Self::current()
    }

    /// Fails in any other process than this one, which has started to write something.
    pub(crate) fn check_is_current(self) -> Result<()> {
        if !self.is_current() {
            bail!(
                Invalid,
                "this writer was inherited through `fork`, and only the process that opened it may use it"
            );
        }
        Ok(())
    }
}

/// A value that only the process which made it may use. In a child it is not even dropped, since that
/// would flush, unlock or remove what the parent still works on.
pub(crate) struct ProcessBound<T> {
    /// It is `None` only once this is being dropped or taken apart.
    value: Option<T>,
    owner: Process,
}

impl<T> ProcessBound<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: Some(value),
            owner: Process::current(),
        }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        !self.owner.is_current()
    }

    pub(crate) fn get(&self) -> Result<&T> {
        self.owner.check_is_current()?;
        Ok(self.value.as_ref().expect("it has not been dropped"))
    }

    pub(crate) fn get_mut(&mut self) -> Result<&mut T> {
        self.owner.check_is_current()?;
        Ok(self.value.as_mut().expect("it has not been dropped"))
    }

    pub(crate) fn into_inner(mut self) -> Result<T> {
        self.owner.check_is_current()?;
        Ok(self.value.take().expect("it has not been dropped"))
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A value of which each process makes its own, such as one that depends on threads.
///
/// It is a list with an entry for each ancestor, and has no lock that a lost thread could be holding.
pub(crate) struct PerProcess<T>(OnceLock<Box<(ProcessBound<T>, Self)>>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            let new_entry = || Box::new((ProcessBound::new(make()), Self::new()));
            let (value, rest) = &**list.0.get_or_init(new_entry);
            match value.get() {
                Ok(own) => return own,
                Err(_) => list = rest,
            }
        }
    }
}
