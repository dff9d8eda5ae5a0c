//! All the links of a group or all the attributes of an object, to be found by name.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Name;

/// Up to this many items, a search finds a name faster than a hash does.
const MAX_SEARCHED_ITEMS: usize = 16;

pub(super) trait Named {
    fn name(&self) -> &Name;
}

pub(super) struct Listing<Item> {
    items: Vec<Item>,
    /// The position after the last item that was found. Most loads ask for the items in order.
    next: AtomicUsize,
    positions: OnceLock<HashMap<String, usize>>,
}

impl<Item: Named> Listing<Item> {
    pub(super) fn new(items: Vec<Item>) -> Self {
        Self {
            items,
            next: AtomicUsize::new(0),
            positions: OnceLock::new(),
        }
    }

    pub(super) fn items(&self) -> &[Item] {
        &self.items
    }

    pub(super) fn find(&self, name: &str) -> Option<&Item> {
        let has_name = |item: &Item| item.name().as_str() == name;
        if self.items.len() <= MAX_SEARCHED_ITEMS {
            return self.items.iter().find(|item| has_name(item));
        }
        let mut position = self.next.load(Relaxed);
        if !self.items.get(position).is_some_and(has_name) {
            position = *self.positions().get(name)?;
        }
        self.next.store(position + 1, Relaxed);
        Some(&self.items[position])
    }

    fn positions(&self) -> &HashMap<String, usize> {
        self.positions.get_or_init(|| {
            let names = self.items.iter().map(|item| item.name().to_string());
            names.zip(0..).collect()
        })
    }
}
