//! Keeping the parts of a file that were used last.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::error::Result;

/// What an entry takes besides its value.
const ENTRY_BYTES: usize = 64;

/// Values that are kept until they take too much memory.
///
/// There are two generations. When the newer one is full, it becomes the older one, and whatever
/// has not been used since the last such turn is dropped.
pub(super) struct Cache<Key, Value> {
    generation_bytes: usize,
    generations: Mutex<Generations<Key, Value>>,
}

struct Generations<Key, Value> {
    newer: HashMap<Key, Arc<Value>>,
    newer_bytes: usize,
    older: HashMap<Key, Arc<Value>>,
}

/// A value that knows how much memory it takes.
pub(super) trait Weighed {
    fn memory_bytes(&self) -> usize;
}

impl Weighed for Vec<u8> {
    fn memory_bytes(&self) -> usize {
        self.len()
    }
}

impl<Key: Hash + Eq, Value: Weighed> Cache<Key, Value> {
    /// A cache that holds about `max_bytes`.
    pub(super) fn new(max_bytes: usize) -> Self {
        let generations = Generations {
            newer: HashMap::new(),
            newer_bytes: 0,
            older: HashMap::new(),
        };
        Self {
            generation_bytes: max_bytes / 2,
            generations: Mutex::new(generations),
        }
    }

    /// The value for `key`. If it is not kept, `load` makes it, while other threads can go on.
    pub(super) fn get(&self, key: Key, load: impl FnOnce() -> Result<Value>) -> Result<Arc<Value>> {
        let mut generations = self.generations();
        if let Some(value) = generations.newer.get(&key) {
            return Ok(value.clone());
        }
        let older_value = generations.older.remove(&key);
        drop(generations);

        let value = match older_value {
            Some(value) => value,
            None => Arc::new(load()?),
        };
        self.insert(key, value.clone());
        Ok(value)
    }

    fn insert(&self, key: Key, value: Arc<Value>) {
        let mut generations = self.generations();
        if generations.newer_bytes > self.generation_bytes {
            generations.older = std::mem::take(&mut generations.newer);
            generations.newer_bytes = 0;
        }
        generations.newer_bytes += value.memory_bytes() + ENTRY_BYTES;
        generations.newer.insert(key, value);
    }

    pub(super) fn clear(&self) {
        let mut generations = self.generations();
        generations.newer.clear();
        generations.newer_bytes = 0;
        generations.older.clear();
    }

    fn generations(&self) -> MutexGuard<'_, Generations<Key, Value>> {
        self.generations
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
