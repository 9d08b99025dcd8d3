//! The first few of any number of items.

use std::collections::BTreeMap;

/// Keeps the items with the lowest keys. Of two with equal keys, the one that was offered first wins.
pub struct Top<K, T> {
    limit: usize,
    offered: u64,
    items: BTreeMap<(K, u64), T>,
}

impl<K: Ord, T> Top<K, T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, offered: 0, items: BTreeMap::new() }
    }

    /// Whether an item with this key would be kept.
    pub fn has_room_for(&self, key: &K) -> bool {
        self.items.len() < self.limit || self.items.last_key_value().is_some_and(|((last, _), _)| key < last)
    }

    /// `item` is called only if the item is kept.
    pub fn offer(&mut self, key: K, item: impl FnOnce() -> T) {
        self.offered += 1;
        if self.has_room_for(&key) {
            self.items.insert((key, self.offered), item());
            if self.items.len() > self.limit {
                self.items.pop_last();
            }
        }
    }

    /// How many items there were, kept or not.
    pub fn offered(&self) -> u64 {
        self.offered
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.items.retain(|_, item| keep(item));
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.values_mut()
    }
}
