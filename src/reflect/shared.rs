//! A value with several holders, which stays one value through a save and a load.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, PoisonError, RwLock};

use serde::{Deserialize, Serialize};

use crate::de::Deserializer;
use crate::error::{Result, bail};
use crate::node::{At, Mark, Node};

/// A value with several holders, such as tied weights. It is stored once, and is one allocation
/// again after loading. Other formats store a copy for each holder.
///
/// ```
/// use serde_hdf5::Shared;
///
/// let weights = Shared::new(vec![1.0f32, 2.0]);
/// let bytes = serde_hdf5::to_vec(&(weights.clone(), weights))?;
/// let (encoder, decoder): (Shared<Vec<f32>>, Shared<Vec<f32>>) = serde_hdf5::from_slice(&bytes)?;
/// encoder.write()[0] = 5.0;
/// assert_eq!(decoder.read()[0], 5.0);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub struct Shared<T: ?Sized>(Arc<RwLock<Box<T>>>);

thread_local! {
    /// The values that this thread is inside of or is changing. Locking one again could deadlock.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// A lock's guard, which also notes that this thread has it.
struct Guard<G> {
    guard: G,
    address: Option<usize>,
}

impl<G> Guard<G> {
    fn entered(guard: G, address: usize) -> Self {
        ENTERED.with_borrow_mut(|entered| entered.push(address));
        Self { guard, address: Some(address) }
    }
}

impl<G> Drop for Guard<G> {
    fn drop(&mut self) {
        if self.address.is_some() {
            // A guard may be dropped after the thread's locals are.
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().retain(|&address| Some(address) != self.address));
        }
    }
}

impl<T: ?Sized, G: Deref<Target = Box<T>>> Deref for Guard<G> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T: ?Sized, G: DerefMut<Target = Box<T>>> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

impl<T> Shared<T> {
    /// A value with one holder so far; `clone` makes more.
    pub fn new(value: T) -> Self {
        Self::from_box(Box::new(value))
    }
}

impl<T: ?Sized> Shared<T> {
    /// The same for a trait object: `Shared::<dyn Kernel>::from_box(Box::new(kernel))`.
    pub fn from_box(value: Box<T>) -> Self {
        Self(Arc::new(RwLock::new(value)))
    }

    /// Locks the value for reading, as [`RwLock::read`] does.
    pub fn read(&self) -> impl Deref<Target = T> {
        Guard { guard: self.0.read().unwrap_or_else(PoisonError::into_inner), address: None }
    }

    /// Locks the value for changing it for all holders, as [`RwLock::write`] does.
    pub fn write(&self) -> impl DerefMut<Target = T> {
        Guard::entered(self.0.write().unwrap_or_else(PoisonError::into_inner), self.address())
    }

    /// Whether two holders have the same value.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn check_not_entered(&self) -> Result<()> {
        if ENTERED.with_borrow(|entered| entered.contains(&self.address())) {
            bail!(Cycle, "a shared value contains itself, or this thread has it locked for writing");
        }
        Ok(())
    }

    /// Locks the value for reading, unless that would be inside itself.
    pub(super) fn enter(&self) -> Result<impl Deref<Target = T>> {
        self.check_not_entered()?;
        Ok(Guard::entered(self.0.read().unwrap_or_else(PoisonError::into_inner), self.address()))
    }

    /// Changes the box that holds the value, unless that would be inside itself.
    pub(super) fn change(&self, change: impl FnOnce(&mut Box<T>) -> Result<()>) -> Result<()> {
        self.check_not_entered()?;
        change(&mut Guard::entered(self.0.write().unwrap_or_else(PoisonError::into_inner), self.address()).guard)
    }
}

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Shared<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// Compares the values. One that contains itself equals only itself.
impl<T: ?Sized + PartialEq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.ptr_eq(other) || matches!((self.enter(), other.enter()), (Ok(one), Ok(other)) if *one == *other)
    }
}

impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.enter() {
            Ok(value) => f.debug_tuple("Shared").field(&&*value).finish(),
            Err(_) => f.write_str("Shared(..)"),
        }
    }
}

impl<T: ?Sized + Serialize + 'static> Serialize for Shared<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        crate::ser::if_ours(serializer, |ours| {
            ours.shared(self.address(), || Box::new(self.clone()), |ours| ours.wrapped(&*self.enter()?))
        })
        .unwrap_or_else(|other| self.enter().map_err(serde::ser::Error::custom)?.serialize(other))
    }
}

/// The sharing mark of a resolved object, if it has one.
fn past_origin(at: At) -> At {
    match &*at.node {
        Node::Marked(Mark::Origin(_), inner) if matches!(**inner, Node::Marked(Mark::Shared(..), _)) => {
            at.beside(inner)
        }
        _ => at,
    }
}

impl<'de, T: ?Sized + 'static> Deserialize<'de> for Shared<T>
where
    Box<T>: Deserialize<'de>,
{
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let native = |ours: Deserializer| {
            let (at, depth) = (ours.at.resolve()?, ours.depth.wrapper()?);
            // Only the outermost mark is this holder's; one further in belongs to the value.
            let at = past_origin(at);
            let load = |at| Box::deserialize(Deserializer::at(at, depth)).map(Self::from_box);
            let Node::Marked(Mark::Shared(identity, loaded), inner) = &*at.node else { return load(at) };
            if let Some(known) = loaded
                .borrow()
                .get(identity)
                .and_then(|known| known.iter().find_map(|value| value.downcast_ref::<Self>()))
            {
                return Ok(known.clone());
            }
            // A reference to a shared object says so, and then the object does again.
            let content = past_origin(at.beside(inner).resolve()?);
            let value = match &*content.node {
                Node::Marked(Mark::Shared(again, _), inner) if again == identity => load(content.beside(inner))?,
                _ => load(content)?,
            };
            loaded.borrow_mut().entry(*identity).or_default().push(Box::new(value.clone()));
            Ok(value)
        };
        crate::de::if_ours(deserializer, native).unwrap_or_else(|other| Box::deserialize(other).map(Self::from_box))
    }
}
