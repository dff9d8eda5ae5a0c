//! A value with several holders, which stays one value through a save and a load.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde::{Deserialize, Serialize};

use crate::base::error::{Result, bail};
use crate::de::{self, Deserializer};
use crate::ser::{self, Serializer};

/// A value with several holders, such as tied weights. It is stored once, and is one allocation
/// again after loading.
///
/// ```
/// use serde_hdf5::Shared;
///
/// let weights = Shared::new(vec![1.0f32, 2.0]);
/// let bytes = serde_hdf5::to_vec(&(weights.clone(), weights))?;
///
/// let (encoder, decoder): (Shared<Vec<f32>>, Shared<Vec<f32>>) = serde_hdf5::from_slice(&bytes)?;
/// encoder.write()[0] = 5.0;
/// assert_eq!(decoder.read()[0], 5.0);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// Holders stay tied under `flatten`, in tagged and untagged enums, and behind wrappers such as typetag
/// and serde_path_to_error. A holder that is itself flattened, or is all that an internally tagged
/// variant holds, has no place of its own in the file. If the value has another holder, the save fails.
///
/// Other formats store a copy for each holder.
pub struct Shared<T: ?Sized>(Arc<Allocation<T>>);

struct Allocation<T: ?Sized> {
    content: RwLock<Box<T>>,
    /// It changes only under the lock for writing.
    write_count: AtomicU64,
}

impl<T> Shared<T> {
    /// A value with one holder so far. Cloning makes more.
    pub fn new(value: T) -> Self {
        Self::from_box(Box::new(value))
    }
}

impl<T: ?Sized> Shared<T> {
    /// The same as [`Shared::new`] for a trait object:
    /// `Shared::<dyn Kernel>::from_box(Box::new(kernel))`.
    pub fn from_box(value: Box<T>) -> Self {
        Self(Arc::new(Allocation {
            content: RwLock::new(value),
            write_count: AtomicU64::new(0),
        }))
    }

    /// Locks the value for reading, as [`RwLock::read`] does. Poisoning is ignored.
    pub fn read(&self) -> impl Deref<Target = T> {
        ContentGuard {
            lock: self.lock_for_reading(),
            _entered: None,
        }
    }

    /// Locks the value for changing it for all holders, as [`RwLock::write`] does. Poisoning is
    /// ignored.
    pub fn write(&self) -> impl DerefMut<Target = T> {
        let lock = self.lock_for_writing();
        self.count_write();
        ContentGuard {
            lock,
            _entered: Some(Entered::note(self.address())),
        }
    }

    /// Whether two holders have the same value.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Locks the value for reading, unless this thread is inside it already.
    pub(super) fn enter(&self) -> Result<impl Deref<Target = T>> {
        Entered::refuse(self.address())?;
        Ok(ContentGuard {
            lock: self.lock_for_reading(),
            _entered: Some(Entered::note(self.address())),
        })
    }

    /// Changes the box that holds the value, unless this thread is inside it already.
    pub(super) fn change(&self, change: impl FnOnce(&mut Box<T>) -> Result<()>) -> Result<()> {
        self.visit_mut(|content| {
            self.count_write();
            change(content)
        })?
    }

    /// The same for a visit that needs that access and changes nothing.
    pub(super) fn visit_mut<R>(&self, visit: impl FnOnce(&mut Box<T>) -> R) -> Result<R> {
        Entered::refuse(self.address())?;
        let mut content = self.lock_for_writing();
        let _entered = Entered::note(self.address());
        Ok(visit(&mut content))
    }

    /// How often the value has been locked in order to change it.
    pub(super) fn write_count(&self) -> u64 {
        self.0.write_count.load(Relaxed)
    }

    fn count_write(&self) {
        self.0.write_count.fetch_add(1, Relaxed);
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn lock_for_reading(&self) -> RwLockReadGuard<'_, Box<T>> {
        self.0
            .content
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_for_writing(&self) -> RwLockWriteGuard<'_, Box<T>> {
        self.0
            .content
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

thread_local! {
    /// The addresses of the values that this thread is walking through or is changing.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// A note, for as long as it lives, that this thread is inside a shared value.
///
/// Meeting that value again would recurse for ever, or wait for a lock that this thread holds.
struct Entered {
    address: usize,
}

impl Entered {
    fn note(address: usize) -> Self {
        ENTERED.with_borrow_mut(|entered| entered.push(address));
        Self { address }
    }

    /// Fails if this thread is inside the value at this address.
    fn refuse(address: usize) -> Result<()> {
        if ENTERED.with_borrow(|entered| entered.contains(&address)) {
            bail!(
                Cycle,
                "a shared value contains itself, or this thread has it locked for writing"
            );
        }
        Ok(())
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // A guard may be dropped after the thread's locals are, and then there is no note to
        // remove.
        let _ = ENTERED.try_with(|entered| {
            entered.borrow_mut().retain(|&other| other != self.address);
        });
    }
}

/// A lock's guard that leads past the box, to the value.
struct ContentGuard<Lock> {
    lock: Lock,
    _entered: Option<Entered>,
}

impl<T: ?Sized, Lock: Deref<Target = Box<T>>> Deref for ContentGuard<Lock> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.lock
    }
}

impl<T: ?Sized, Lock: DerefMut<Target = Box<T>>> DerefMut for ContentGuard<Lock> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.lock
    }
}

/// Makes another holder of the same value.
impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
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
        if self.ptr_eq(other) {
            return true;
        }
        match (self.enter(), other.enter()) {
            (Ok(own), Ok(other)) => *own == *other,
            _ => false,
        }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.enter() {
            Ok(content) => f.debug_tuple("Shared").field(&&*content).finish(),
            Err(_) => f.write_str("Shared(..)"),
        }
    }
}

impl<T: ?Sized + Serialize + 'static> Serialize for Shared<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The serializer keeps a holder, so that no other value can take this address during the
        // save.
        let save_once = |ours: &mut Serializer| {
            ours.shared(
                self.address(),
                || Box::new(self.clone()),
                |ours| ours.wrapped(&*self.enter()?),
            )
        };
        match ser::if_ours(serializer, save_once) {
            Ok(outcome) => outcome,
            Err(other) => {
                let content = self.enter().map_err(serde::ser::Error::custom)?;
                ser::send_shared(self.address(), || Rc::new(self.clone()), &*content, other)
            }
        }
    }
}

impl<'de, T: ?Sized + 'static> Deserialize<'de> for Shared<T>
where
    Box<T>: Deserialize<'de>,
{
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let load_once = |ours: Deserializer| {
            ours.load_shared(|content| Box::deserialize(content).map(Self::from_box))
        };
        match de::if_ours(deserializer, load_once) {
            Ok(outcome) => outcome,
            Err(other) => de::load_holder(other, Self::from_box),
        }
    }
}
